"""Squared distances and matrix products, from one row at a time to a tile that fills the registers.

In a tile, BLOCK points are transposed so that each lane is a point, and ROWS centres are
broadcast a coordinate at a time. The ROWS x BLOCK sums never leave the registers.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from photolode.core.checks import direct, floats
from photolode.core.cpu import PATH
from photolode.core.jit import kernel, subroutine
from photolode.core.simd import Vector, add_times, as_floats, at, fma, load, splat, store, total
from photolode.core.threads import for_blocks, share
from photolode.core.types import F32, I32, Direct, Float32, Ints, Reals

Factors: TypeAlias = NDArray[np.float32 | np.int32 | np.uint32]

ROWS = 6
BLOCK = PATH.floats * PATH.tile
_LANES = PATH.floats
_PAIR = 2 * _LANES


@subroutine
def squared_distance(a: F32, i: int, b: Direct, j: int) -> Float32:
    """Between rows `a[i]` and `b[j]` of a float32 matrix and a float32 or uint8 one."""
    d = a.shape[1]
    whole = d - d % _PAIR
    wide = splat(np.float32(0), _PAIR)
    for column in range(0, whole, _PAIR):
        gap = load(a, i * d + column, _PAIR) - as_floats(load(b, j * d + column, _PAIR))
        wide = fma(gap, gap, wide)
    result = total(wide)
    while whole + 4 <= d:
        short = load(a, i * d + whole, 4) - as_floats(load(b, j * d + whole, 4))
        result += total(short * short)
        whole += 4
    while whole < d:
        step = at(a, i * d + whole) - np.float32(at(b, j * d + whole))
        result += step * step
        whole += 1
    return result


@subroutine
def row_times_matrix(row: F32, matrix: F32, out: F32) -> None:
    """`out[:] = row @ matrix`."""
    d, width = matrix.shape
    whole = 0
    while whole + 64 <= width:  # enough independent sums to hide the latency of each
        wide = splat(np.float32(0), 64)
        for i in range(d):
            wide = fma(splat(at(row, i), 64), load(matrix, i * width + whole, 64), wide)
        store(out, whole, wide)
        whole += 64
    while whole + 16 <= width:
        narrow = splat(np.float32(0), 16)
        for i in range(d):
            narrow = fma(splat(at(row, i), 16), load(matrix, i * width + whole, 16), narrow)
        store(out, whole, narrow)
        whole += 16
    out[whole:] = 0
    if whole < width:
        for i in range(d):
            for j in range(whole, width):
                out[j] += row[i] * matrix[i, j]


@subroutine
def six_from(first: int, last: int) -> tuple[int, ...]:
    """ROWS indices; past `last`, that one repeats."""
    return (
        first,
        min(first + 1, last),
        min(first + 2, last),
        min(first + 3, last),
        min(first + 4, last),
        min(first + 5, last),
    )


@subroutine
def tile(block: Factors, rows: Factors, chosen: tuple[int, ...], start: Factors) -> tuple[Vector, ...]:
    """`start[r] + rows[r] @ block` for each of the ROWS `chosen` r.

    block: (d, BLOCK). rows: (n, d). start: (n,). All are of one type that `add_times` takes.
    """
    d = rows.shape[1]
    r0, r1, r2, r3, r4, r5 = chosen
    s0, s1, s2 = splat(at(start, r0), BLOCK), splat(at(start, r1), BLOCK), splat(at(start, r2), BLOCK)
    s3, s4, s5 = splat(at(start, r3), BLOCK), splat(at(start, r4), BLOCK), splat(at(start, r5), BLOCK)
    for i in range(d):
        lanes = load(block, i * BLOCK, BLOCK)
        s0 = add_times(s0, lanes, at(rows, r0 * d + i))
        s1 = add_times(s1, lanes, at(rows, r1 * d + i))
        s2 = add_times(s2, lanes, at(rows, r2 * d + i))
        s3 = add_times(s3, lanes, at(rows, r3 * d + i))
        s4 = add_times(s4, lanes, at(rows, r4 * d + i))
        s5 = add_times(s5, lanes, at(rows, r5 * d + i))
    return s0, s1, s2, s3, s4, s5


@subroutine
def store_tile(out: F32 | I32, sums: tuple[Vector, ...]) -> None:
    """Into (ROWS, BLOCK). A loop over the tuple would push the sums out of the registers."""
    store(out, 0, sums[0])
    store(out, BLOCK, sums[1])
    store(out, 2 * BLOCK, sums[2])
    store(out, 3 * BLOCK, sums[3])
    store(out, 4 * BLOCK, sums[4])
    store(out, 5 * BLOCK, sums[5])


def new_block(d: int, lanes: int = BLOCK, zeroed: bool = True) -> F32:
    """(d, lanes) scratch, as for `tile`, aligned so that no load straddles two cache lines."""
    room = (np.zeros if zeroed else np.empty)(d * lanes + 16, np.float32)
    skip = -room.ctypes.data % 64 // 4
    return room[skip : skip + d * lanes].reshape(d, lanes)


def distances_to(x: Reals, centers: F32, labels: Ints) -> F32:
    """The squared distance from each row to the float32 centre that its label names."""
    out = np.empty(len(x), np.float32)
    for_blocks(lambda rows: _distances_to(direct(x[rows]), centers, labels[rows], out[rows]), len(x), 16_384)
    return out


@kernel
def _distances_to(x: Direct, centers: F32, labels: Ints, out: F32) -> None:
    for row in range(len(x)):
        out[row] = squared_distance(centers, labels[row], x, row)


def matmul(x: Reals, matrix: Reals) -> F32:
    """`x @ matrix` in float32 on the shared pool. BLAS would start threads of its own inside ours."""
    d, width = matrix.shape
    out = np.empty((len(x), width), np.float32)
    matrix = floats(matrix)
    if len(x) == 1:  # a tile would first copy the matrix
        _row_times(floats(x), matrix, out)
        return out
    size = min(share(len(x), 512), 4096)
    for_blocks(lambda rows: _matmul(floats(x[rows]), matrix, out[rows], new_block(d)), len(x), size)
    return out


@kernel
def _row_times(x: F32, matrix: F32, out: F32) -> None:
    row_times_matrix(x[0], matrix, out[0])


@kernel
def _matmul(x: F32, matrix: F32, out: F32, out_block: F32) -> None:
    n, width = out.shape
    zeros = np.zeros(n, np.float32)
    sums = np.empty((ROWS, BLOCK), np.float32)
    for first in range(0, width, BLOCK):
        columns = min(BLOCK, width - first)
        for i in range(len(matrix)):
            for j in range(columns):
                out_block[i, j] = at(matrix, i * width + first + j)
        for top in range(0, n, ROWS):
            store_tile(sums, tile(out_block, x, six_from(top, n - 1), zeros))
            for r in range(min(ROWS, n - top)):
                if columns == BLOCK:
                    store(out, (top + r) * width + first, load(sums, r * BLOCK, BLOCK))
                else:
                    for j in range(columns):
                        out[top + r, first + j] = sums[r, j]
