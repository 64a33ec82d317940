"""Asymmetric distance computation over product codes (Jégou, Douze & Schmid 2011).

A query's table holds its squared distance to every sub-centroid, and a code costs one look-up per
block. 8-bit codes take a byte per block; 4-bit codes hold block 2j in the low half of byte j and
block 2j + 1 in the high half.
"""

from typing import Any

import numpy as np

from photolode.core.checks import floats
from photolode.core.distance import new_block, row_times_matrix
from photolode.core.jit import kernel, subroutine
from photolode.core.simd import at, bits, eight_bytes, fma, load, lowest_bit, splat, store
from photolode.core.threads import for_blocks
from photolode.core.topk import Nearest, distance_of, new_heaps, offer, pack, results
from photolode.core.types import F32, I64, U8, U32, Float32, Reals

_LANES = 16  # queries that scan together
_FEW_QUERIES = 4  # fewer are faster one by one

CellModels = tuple[F32, F32, F32, I64, I64]
"""The fields of `CellQuantizers`."""


@subroutine
def span(offsets: U32, cell: int) -> tuple[Any, Any]:
    """A cell's first row and its end, as signed numbers."""
    return np.int64(offsets[cell]), np.int64(offsets[cell + 1])


@subroutine
def fill_table(query: F32, codebooks: F32, out: F32) -> None:
    """query: (m * width,). codebooks: (m, width, k), a sub-centroid per column, k 16 or 256. out: (m, k)."""
    m, width, k = codebooks.shape
    for block in range(m):
        if k == 16:
            narrow = splat(np.float32(0), 16)
            for i in range(block * width, (block + 1) * width):
                gap = load(codebooks, i * k, 16) - splat(at(query, i), 16)
                narrow = fma(gap, gap, narrow)
            store(out, block * k, narrow)
        for first in range(0, k - 63, 64):
            wide = splat(np.float32(0), 64)
            for i in range(block * width, (block + 1) * width):
                gaps = load(codebooks, i * k + first, 64) - splat(at(query, i), 64)
                wide = fma(gaps, gaps, wide)
            store(out, block * k + first, wide)


@subroutine
def fill_cell_table(query: F32, cells: CellModels, cell: int, scratch: F32, out: F32) -> None:
    """The table of a query's residual. scratch: (2, d)."""
    centers, rotations, codebooks, rotation_of, codebook_of = cells
    residual, center = scratch[0], centers[cell]
    for i in range(len(query)):
        residual[i] = query[i] - center[i]
    if len(rotations):
        row_times_matrix(residual, rotations[rotation_of[cell]], scratch[1])
    fill_table(scratch[min(len(rotations), 1)], codebooks[codebook_of[cell]], out)


@subroutine
def _sum_eight(table: F32, base: int, code: int) -> Float32:
    """Eight blocks from one 64-bit load."""
    return (
        (at(table, base + (code & 255)) + at(table, base + 256 + (code >> 8 & 255)))
        + (at(table, base + 512 + (code >> 16 & 255)) + at(table, base + 768 + (code >> 24 & 255)))
    ) + (
        (at(table, base + 1024 + (code >> 32 & 255)) + at(table, base + 1280 + (code >> 40 & 255)))
        + (at(table, base + 1536 + (code >> 48 & 255)) + at(table, base + 1792 + (code >> 56 & 255)))
    )


@subroutine
def sum_bytes(table: F32, m: int, codes: U8, offset: int) -> Float32:
    """The distance of the 8-bit code that starts at byte `offset`, from an (m, 256) table."""
    if m == 8:
        return _sum_eight(table, 0, eight_bytes(codes, offset))
    distance, block = np.float32(0), 0
    while block + 8 <= m:
        distance += _sum_eight(table, block * 256, eight_bytes(codes, offset + block))
        block += 8
    while block < m:
        distance += at(table, block * 256 + at(codes, offset + block))
        block += 1
    return distance


@subroutine
def sum_nibbles(table: F32, m: int, codes: U8, offset: int, step: int) -> Float32:
    """The distance of the 4-bit code whose bytes lie `step` apart from `offset`, from an (m, 16) table."""
    distance = np.float32(0)
    for block in range(m):
        distance += at(table, block * 16 + (at(codes, offset + (block >> 1) * step) >> (block & 1) * 4 & 15))
    return distance


@subroutine
def _scan(table: F32, m: int, codes: U8, first: int, last: int, heap: I64) -> None:
    bound = distance_of(heap[0])
    for row in range(first, last):
        distance = sum_bytes(table, m, codes, row * m)
        if distance <= bound:
            offer(heap, pack(distance, row))
            bound = distance_of(heap[0])


@subroutine
def scan(table: F32, codes: U8, first: int, last: int, heap: I64) -> None:
    """Offer `heap` the 8-bit `codes[first:last]`."""
    if len(table) == 8:  # a constant lets LLVM unroll the common sizes
        _scan(table, 8, codes, first, last, heap)
    elif len(table) == 16:
        _scan(table, 16, codes, first, last, heap)
    else:
        _scan(table, len(table), codes, first, last, heap)


def search(queries: Reals, codebooks: F32, codes: U8, k: int) -> Nearest:
    """The `k` nearest of (n, m) 8-bit `codes`."""
    heaps = new_heaps(len(queries), k)

    def work(rows: slice) -> None:
        part = floats(queries[rows])
        if len(part) < _FEW_QUERIES:
            _search_each(part, codebooks, codes, heaps[rows])
        else:
            _search_together(part, codebooks, codes, heaps[rows], new_block(256 * len(codebooks), _LANES))

    for_blocks(work, len(queries), _LANES)
    return results(heaps)


@kernel
def _search_each(queries: F32, codebooks: F32, codes: U8, out_heaps: I64) -> None:
    table = np.empty((len(codebooks), 256), np.float32)
    for q in range(len(queries)):
        fill_table(queries[q], codebooks, table)
        scan(table, codes, 0, len(codes), out_heaps[q])


@subroutine
def _scan_together(tables: F32, m: int, codes: U8, bounds: F32, heaps: I64) -> None:
    for row in range(len(codes)):
        sums = load(tables, at(codes, row * m) * _LANES, _LANES)
        for block in range(1, m):
            sums = sums + load(tables, (256 * block + at(codes, row * m + block)) * _LANES, _LANES)
        passed = bits(sums < load(bounds, 0, _LANES))
        while passed:
            lane = lowest_bit(passed)
            passed &= passed - 1
            store(bounds, _LANES, sums)
            offer(heaps[lane], pack(bounds[_LANES + lane], row))
            bounds[lane] = distance_of(heaps[lane, 0])


@kernel
def _search_together(queries: F32, codebooks: F32, codes: U8, out_heaps: I64, out_tables: F32) -> None:
    """A table's entry is a cache line with a lane for each query, so that one look-up serves them all."""
    m = len(codebooks)
    table = np.empty(m * 256, np.float32)
    bounds = np.full(2 * _LANES, -np.inf, np.float32)  # unused lanes never pass; the upper half is scratch
    for q in range(len(queries)):
        fill_table(queries[q], codebooks, table)
        for entry in range(len(table)):
            out_tables[entry, q] = table[entry]
        bounds[q] = np.inf
    if m == 8:
        _scan_together(out_tables, 8, codes, bounds, out_heaps)
    else:
        _scan_together(out_tables, m, codes, bounds, out_heaps)
