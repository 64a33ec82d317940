"""Exact nearest centres through a screen of int16s, which multiply twice as many at a time as floats.

Each vector is moved to the centres' origin, scaled to a norm of `_NORM` and rounded. That changes a dot
product by at most `slack`, so the tile gives a lower bound of every distance. Only centres that the
bound cannot rule out are measured in float32, and the result is that of measuring all.
"""

import math

import numpy as np

from photolode.core.distance import BLOCK, ROWS, new_block, six_from, squared_distance, store_tile, tile
from photolode.core.jit import kernel, subroutine
from photolode.core.simd import as_floats, at, bits, fma, load, lowest_bit, splat, store
from photolode.core.topk import distance_of, offer, pack
from photolode.core.types import F32, I16, I32, I64, Ints

_NORM = 32_000.0  # a coordinate then fits an int16, and a dot product an int32
_SAFE = 0.49999  # half, less float32's error in a squared norm

Rounded = tuple[I32, F32, F32]
"""(n, ⌈d / 2⌉) int32 pairs of coordinates; each row's unit; half its squared norm, or a little less."""

Prepared = tuple[I32, F32, F32, I32]
"""The centres' `Rounded`, and a `slack` for each."""


def rounded(x: F32, origin: F32) -> Rounded:
    shorts = np.zeros((len(x), x.shape[1] + x.shape[1] % 2), np.int16)
    units, half_norms = np.empty(len(x), np.float32), np.empty(len(x), np.float32)
    _round(x, origin, shorts, units, half_norms)
    return shorts.view(np.int32), units, half_norms


def slack(dim: int) -> int:
    """Each side's rounding error has a norm of at most √dim / 2."""
    return math.ceil(_NORM * math.sqrt(dim)) + dim


def search(
    x: F32, origin: F32, centers: F32, prepared: Prepared, cells: tuple[I64, I64, I32], base: int, heaps: I64
) -> None:
    """Offer each row's heap the centres of its cells, numbered from `base`."""
    points = rounded(x, origin)
    _search(x, points, centers, prepared, *cells, base, heaps, new_block(points[0].shape[1]).view(np.int32))


@kernel
def _round(x: F32, origin: F32, out: I16, out_units: F32, out_half_norms: F32) -> None:
    d = x.shape[1]
    for row in range(len(x)):
        source, target, norm = x[row], out[row], np.float32(0)
        for i in range(d):
            norm += (source[i] - origin[i]) ** 2
        out_half_norms[row] = norm * _SAFE
        out_units[row] = np.sqrt(np.maximum(norm, 1e-24)) / _NORM
        scale = np.float32(1) / out_units[row]
        for i in range(d):
            target[i] = np.int32(np.rint((source[i] - origin[i]) * scale))


@subroutine
def sort_visitors(cells: Ints, offsets: I64, visitors: I32) -> None:
    """A counting sort: the rows that visit cell c become `visitors[offsets[c]:offsets[c + 1]]`.

    cells: (rows, probes), where -1 is none. offsets: zeros, two more than there are cells.
    """
    for i in range(cells.size):
        if at(cells, i) >= 0:
            offsets[at(cells, i) + 2] += 1
    for cell in range(2, len(offsets)):
        offsets[cell] += offsets[cell - 1]
    for row in range(len(cells)):
        for cell in cells[row]:
            if cell >= 0:
                visitors[offsets[cell + 1]] = row
                offsets[cell + 1] += 1


@kernel
def _search(
    x: F32,
    points: Rounded,
    centers: F32,
    prepared: Prepared,
    cells: I64,
    offsets: I64,
    members: I32,
    base: int,
    out_heaps: I64,
    out_block: I32,
) -> None:
    """Cell by cell, so that the rows which visit one fill the lanes together."""
    pairs, units, own = points
    center_pairs, center_units, half_norms, slacks = prepared
    visitor_offsets, visitors = np.zeros(len(offsets) + 1, np.int64), np.empty(cells.size, np.int32)
    sort_visitors(cells, visitor_offsets, visitors)
    scales, bounds = np.zeros(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    found, width = np.empty((ROWS, BLOCK), np.int32), pairs.shape[1]
    for cell in range(len(offsets) - 1):
        end = offsets[cell + 1]
        for top in range(visitor_offsets[cell], visitor_offsets[cell + 1], BLOCK):
            bounds[:] = -np.inf  # so that unused lanes never pass
            for lane in range(min(BLOCK, visitor_offsets[cell + 1] - top)):
                row = visitors[top + lane]
                for i in range(width):
                    store(out_block, i * BLOCK + lane, load(pairs, row * width + i, 1))
                scales[lane], bounds[lane] = -units[row], distance_of(out_heaps[row, 0]) * 0.5 - own[row]
            for first in range(offsets[cell], end, ROWS):
                a, b, c, d, e, f = six_from(first, end - 1)
                chosen = (
                    at(members, a),
                    at(members, b),
                    at(members, c),
                    at(members, d),
                    at(members, e),
                    at(members, f),
                )
                store_tile(found, tile(out_block, center_pairs, chosen, slacks))
                for r in range(min(ROWS, end - first)):
                    center = at(members, first + r)
                    dots = as_floats(load(found, r * BLOCK, BLOCK)) * splat(at(center_units, center), BLOCK)
                    least = fma(dots, load(scales, 0, BLOCK), splat(at(half_norms, center), BLOCK))
                    passed = bits(least <= load(bounds, 0, BLOCK))
                    while passed:
                        lane = lowest_bit(passed)
                        passed &= passed - 1
                        row = visitors[top + lane]
                        offer(out_heaps[row], pack(squared_distance(x, row, centers, center), base + center))
                        bounds[lane] = distance_of(out_heaps[row, 0]) * 0.5 - own[row]
