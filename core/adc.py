"""Asymmetric distance computation over product codes (Jégou, Douze & Schmid 2011).

A query's table holds its squared distance to every sub-centroid, and a code costs one look-up per
block. 8-bit codes take a byte per block; 4-bit codes hold block 2j in the low half of byte j and
block 2j + 1 in the high half.
"""

import numpy as np

from photolode.core.checks import floats
from photolode.core.jit import kernel, subroutine
from photolode.core.simd import at, eight_bytes, fma, load, splat, store
from photolode.core.threads import for_blocks
from photolode.core.topk import distance_of, new_heaps, offer, pack, results
from photolode.core.types import Array, Float32

_STRIPE = 16_384  # codes that a batch of queries scans while they are in the cache


@subroutine
def fill_table(query: Array, codebooks: Array, out: Array) -> None:
    """query: (m * width,). codebooks: (m, width, k), a sub-centroid per column, k 16 or 256. out: (m, k)."""
    m, width, k = codebooks.shape
    for block in range(m):
        for first in range(0, k, 16):
            sums = splat(np.float32(0), 16)
            for i in range(block * width, (block + 1) * width):
                gap = load(codebooks, i * k + first, 16) - splat(at(query, i), 16)
                sums = fma(gap, gap, sums)
            store(out, block * k + first, sums)


@subroutine
def _sum_eight(table: Array, base: int, code: int) -> Float32:
    """Eight blocks from one 64-bit load."""
    return (
        (at(table, base + (code & 255)) + at(table, base + 256 + (code >> 8 & 255)))
        + (at(table, base + 512 + (code >> 16 & 255)) + at(table, base + 768 + (code >> 24 & 255)))
    ) + (
        (at(table, base + 1024 + (code >> 32 & 255)) + at(table, base + 1280 + (code >> 40 & 255)))
        + (at(table, base + 1536 + (code >> 48 & 255)) + at(table, base + 1792 + (code >> 56 & 255)))
    )


@subroutine
def sum_bytes(table: Array, m: int, codes: Array, offset: int) -> Float32:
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
def sum_nibbles(table: Array, m: int, codes: Array, offset: int, step: int) -> Float32:
    """The distance of the 4-bit code whose bytes lie `step` apart from `offset`, from an (m, 16) table."""
    distance = np.float32(0)
    for block in range(m):
        distance += at(table, block * 16 + (at(codes, offset + (block >> 1) * step) >> (block & 1) * 4 & 15))
    return distance


def search(queries: Array, codebooks: Array, codes: Array, k: int) -> tuple[Array, Array]:
    """The `k` nearest of (n, m) 8-bit `codes`, as `topk.results` gives them."""
    heaps = new_heaps(len(queries), k)
    for_blocks(lambda rows: _search(floats(queries[rows]), codebooks, codes, heaps[rows]), len(queries), 16)
    return results(heaps)


@subroutine
def _scan(table: Array, m: int, codes: Array, first: int, last: int, heap: Array) -> None:
    bound = distance_of(heap[0])
    for row in range(first, last):
        distance = sum_bytes(table, m, codes, row * m)
        if distance < bound:
            offer(heap, pack(distance, row))
            bound = distance_of(heap[0])


@kernel
def _search(queries: Array, codebooks: Array, codes: Array, out_heaps: Array) -> None:
    n, m = codes.shape
    tables = np.empty((len(queries), m, 256), np.float32)
    for q in range(len(queries)):
        fill_table(queries[q], codebooks, tables[q])
    for first in range(0, n, _STRIPE):
        last = min(first + _STRIPE, n)
        for q in range(len(queries)):
            if m == 8:  # a constant lets LLVM unroll the common sizes
                _scan(tables[q], 8, codes, first, last, out_heaps[q])
            elif m == 16:
                _scan(tables[q], 16, codes, first, last, out_heaps[q])
            else:
                _scan(tables[q], m, codes, first, last, out_heaps[q])
