"""4-bit ADC with the tables in registers (André, Kermarrec & Le Scouarnec 2015).

Codes are interleaved in groups of 64, so that one byte shuffle looks a block up for a register
of codes. The tables are rounded down to bytes, which makes their sum a lower bound: only codes
that it cannot rule out are summed in float32, and the result is that of plain ADC.
"""

import numpy as np

from photolode.core.adc import fill_table, sum_nibbles
from photolode.core.checks import floats
from photolode.core.cpu import PATH
from photolode.core.jit import kernel, subroutine
from photolode.core.simd import bits, load, lookup, lowest_bit, splat, view
from photolode.core.threads import for_blocks
from photolode.core.topk import distance_of, new_heaps, offer, pack, results
from photolode.core.types import Array

GROUP = 64
_BYTES = 4 * PATH.floats
_SHORTS = _BYTES // 2
_STRIPE = 256  # groups that a batch of queries scans while they are in the cache


def interleave(codes: Array) -> Array:
    """(n, bytes) to (groups, bytes, GROUP), padded with zeros."""
    padded = np.pad(codes, ((0, -len(codes) % GROUP), (0, 0)))
    return np.ascontiguousarray(padded.reshape(-1, GROUP, codes.shape[1]).transpose(0, 2, 1))


def deinterleave(groups: Array, n: int) -> Array:
    return groups.transpose(0, 2, 1).reshape(-1, groups.shape[1])[:n]


def search(queries: Array, codebooks: Array, groups: Array, n: int, k: int) -> tuple[Array, Array]:
    """The `k` nearest of the `n` codes in `groups`, as `topk.results` gives them."""
    heaps = new_heaps(len(queries), k)
    for_blocks(
        lambda rows: _search(floats(queries[rows]), codebooks, groups, n, heaps[rows]), len(queries), 16
    )
    return results(heaps)


@subroutine
def _round_down(table: Array, out: Array) -> tuple[float, float]:
    """Fill `out` with bytes whose sum s bounds a distance from below by floor + s * step; return those."""
    floor, spread = 0.0, 1e-30
    for block in range(len(table)):
        least, most = np.inf, 0.0
        for entry in range(16):
            least, most = min(least, table[block, entry]), max(most, table[block, entry])
        floor, spread = floor + least, max(spread, most - least)
    step = spread / min(255, 65_535 // len(table))
    for block in range(len(table)):
        least = np.inf
        for entry in range(16):
            least = min(least, table[block, entry])
        for entry in range(16):
            out[block, entry] = int((table[block, entry] - least) / step)
    return floor, step


@subroutine
def _limit(heap: Array, floor: float, step: float) -> np.uint16:
    """The largest sum that may still enter the heap, with slack for the rounding of float32 sums."""
    return np.uint16(min(max((distance_of(heap[0]) * 1.0001 - floor) / step + 1, 0.0), 65_535.0))


@kernel
def _search(queries: Array, codebooks: Array, groups: Array, n: int, out_heaps: Array) -> None:
    m, width = len(codebooks), groups.shape[1]
    tables = np.empty((len(queries), m, 16), np.float32)
    small = np.zeros((len(queries), 2 * width, 16), np.uint8)
    scales = np.empty((len(queries), 2))
    for q in range(len(queries)):
        fill_table(queries[q], codebooks, tables[q])
        scales[q, 0], scales[q, 1] = _round_down(tables[q], small[q])
    nibble, four, eight = (
        splat(np.uint8(15), _BYTES),
        splat(np.uint16(4), _SHORTS),
        splat(np.uint16(8), _SHORTS),
    )
    for stripe in range(0, len(groups), _STRIPE):
        for q in range(len(queries)):
            table, bytes_table, heap = tables[q], small[q], out_heaps[q]
            limit = splat(_limit(heap, scales[q, 0], scales[q, 1]), _SHORTS)
            for first in range(stripe * GROUP, min((stripe + _STRIPE) * GROUP, n), _BYTES):
                start = (first & -GROUP) * width + (first & GROUP - 1)
                # A 16-bit lane sums two codes: `odd` the upper one, `both` the two, wrapping around.
                both = odd = splat(np.uint16(0), _SHORTS)
                for j in range(width):
                    codes = load(groups, start + j * GROUP, _BYTES)
                    upper = view(view(codes, np.uint16) >> four, np.uint8)
                    low = view(lookup(load(bytes_table, 32 * j, 16), codes & nibble), np.uint16)
                    high = view(lookup(load(bytes_table, 32 * j + 16, 16), upper & nibble), np.uint16)
                    both = both + low + high
                    odd = odd + (low >> eight) + (high >> eight)
                even = both - odd * splat(np.uint16(256), _SHORTS)
                passed = bits(even <= limit) | bits(odd <= limit) << 32
                while passed:
                    bit = lowest_bit(passed)
                    passed &= passed - 1
                    lane = 2 * (bit & 31) + (bit >> 5)
                    if first + lane < n:
                        offer(heap, pack(sum_nibbles(table, m, groups, start + lane, GROUP), first + lane))
                        limit = splat(_limit(heap, scales[q, 0], scales[q, 1]), _SHORTS)
