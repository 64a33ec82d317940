"""4-bit ADC with the tables in registers (André, Kermarrec & Le Scouarnec 2015).

Codes are interleaved in groups of 64, so that one byte shuffle looks a block up for a register of
codes. The tables are rounded down to 7 bits, which makes their sum a lower bound: only codes that it
cannot rule out are summed in float32, and the result is that of plain ADC. A *rough* scan, for a
shortlist that will be ranked again, rounds to nearest and ranks by the rounded sums themselves,
unless those are so small that the rounding matters, as when one far centroid has set the step.
"""

import numpy as np

from photolode.core.adc import fill_table, sum_nibbles
from photolode.core.checks import floats
from photolode.core.cpu import PATH
from photolode.core.jit import kernel, subroutine
from photolode.core.simd import (
    as_bytes,
    bits,
    fma,
    load,
    lookup,
    lowest_bit,
    select,
    smallest,
    splat,
    store,
    view,
)
from photolode.core.threads import for_blocks
from photolode.core.topk import Nearest, distance_of, new_heaps, offer, pack, results
from photolode.core.types import F32, I64, U8, U16, Reals

GROUP = 64
_BYTES = 4 * PATH.floats
_SHORTS = _BYTES // 2
_STRIPE = 256 * GROUP  # codes that a batch of queries scans while they are in the cache
_TRUSTED = 20  # a rough sum stands for its distance from so many times its error

Tables = tuple[F32, U8, F32]
"""Float tables, their rounded forms, and the floor and step of each."""


def interleave(codes: U8) -> U8:
    """(n, bytes) to (groups, bytes, GROUP), padded with zeros."""
    padded = np.pad(codes, ((0, -len(codes) % GROUP), (0, 0)))
    return np.ascontiguousarray(padded.reshape(-1, GROUP, codes.shape[1]).transpose(0, 2, 1))


def codes_at(groups: U8, rows: I64) -> U8:
    return groups[rows // GROUP, :, rows % GROUP]


def search(queries: Reals, codebooks: F32, groups: U8, n: int, k: int, rough: bool = False) -> Nearest:
    """The `k` nearest of the `n` codes in `groups`."""
    heaps = new_heaps(len(queries), k)

    def work(rows: slice) -> None:
        tables = query_tables(queries[rows], codebooks, rough)
        _search(tables, groups, n, rough, heaps[rows], np.empty(GROUP, np.uint16))

    for_blocks(work, len(queries), 16)
    return results(heaps)


def new_tables(count: int, m: int) -> Tables:
    small = np.zeros((count, m + m % 2, 16), np.uint8)
    return np.empty((count, m, 16), np.float32), small, np.empty((count, 2), np.float32)


def query_tables(queries: Reals, codebooks: F32, rough: bool) -> Tables:
    tables = new_tables(len(queries), len(codebooks))
    _fill(floats(queries), codebooks, rough, tables)
    return tables


@kernel
def _fill(queries: F32, codebooks: F32, rough: bool, out: Tables) -> None:
    for q in range(len(queries)):
        fill_table(queries[q], codebooks, out[0][q])
        round_table(out, q, rough)


@subroutine
def round_table(tables: Tables, slot: int, rough: bool) -> None:
    """From a float table make bytes whose sum s stands for the distance floor + s * step."""
    table, small = tables[0][slot], tables[1][slot]
    floor, below = np.float32(0), splat(np.float32(-1e-30), 16)
    for block in range(len(table)):
        entries = load(table, 16 * block, 16)
        gaps = splat(smallest(entries), 16) - entries
        floor, below = floor + smallest(entries), select(gaps < below, gaps, below)
    step = -smallest(below) / np.float32(min(127, 65_535 // len(table)))
    scale, half = splat(np.float32(1) / step, 16), splat(np.float32(0.5 * rough), 16)
    for block in range(len(table)):
        entries = load(table, 16 * block, 16)
        store(small, 16 * block, as_bytes(fma(entries - splat(smallest(entries), 16), scale, half)))
    tables[2][slot, 0], tables[2][slot, 1] = floor, step


@subroutine
def _limit(heap: I64, floor: float, step: float, noise: float) -> np.uint16:
    """The largest sum that may still enter the heap, with slack for the rounding of float32 sums."""
    limit = max((distance_of(heap[0]) * 1.0001 - floor) / step, 0.0)
    return np.uint16(min(limit + 3 * noise if limit < _TRUSTED * noise else limit, 65_535.0))


@subroutine
def scan(
    tables: Tables, slot: int, groups: U8, start: int, end: int, rough: bool, heap: I64, sums: U16
) -> None:
    """Offer `heap` the codes from `start` to `end`. `sums` is GROUP uint16 of scratch."""
    table, small, floor, step = tables[0][slot], tables[1][slot], tables[2][slot, 0], tables[2][slot, 1]
    noise = rough * (len(table) / 12) ** 0.5  # the standard deviation of a rough sum's error
    width, limit = groups.shape[1], _limit(heap, floor, step, noise)
    nibble = splat(np.uint8(15), _BYTES)
    four = splat(np.uint16(4), _SHORTS)
    eight = splat(np.uint16(8), _SHORTS)
    for first in range(start & -_BYTES, end, _BYTES):
        place = (first & -GROUP) * width + (first & GROUP - 1)
        # A 16-bit lane sums two codes: `odd` the upper one, `both` the two, wrapping around.
        both = odd = splat(np.uint16(0), _SHORTS)
        for j in range(width):
            codes = load(groups, place + j * GROUP, _BYTES)
            upper = view(view(codes, np.uint16) >> four, np.uint8)
            low = lookup(load(small, 32 * j, 16), codes & nibble)
            pair = view(low + lookup(load(small, 32 * j + 16, 16), upper & nibble), np.uint16)
            both, odd = both + pair, odd + (pair >> eight)
        even = both - odd * splat(np.uint16(256), _SHORTS)
        passed = bits(even <= splat(limit, _SHORTS)) | bits(odd <= splat(limit, _SHORTS)) << 32
        if passed:
            store(sums, 0, even)
            store(sums, 32, odd)
        while passed:
            bit = lowest_bit(passed)
            passed &= passed - 1
            lane = 2 * (bit & 31) + (bit >> 5)
            if sums[bit] <= limit and start <= first + lane < end:
                if rough and sums[bit] >= _TRUSTED * noise:
                    distance = floor + step * np.float32(sums[bit])
                else:
                    distance = sum_nibbles(table, len(table), groups, place + lane, GROUP)
                offer(heap, pack(distance, first + lane))
                limit = _limit(heap, floor, step, noise)


@kernel
def _search(tables: Tables, groups: U8, n: int, rough: bool, out_heaps: I64, out_sums: U16) -> None:
    for start in range(0, n, _STRIPE):
        for q in range(len(out_heaps)):
            scan(tables, q, groups, start, min(start + _STRIPE, n), rough, out_heaps[q], out_sums)
