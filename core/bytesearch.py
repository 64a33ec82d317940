"""Exact nearest centres for vectors of bytes, such as SIFT's, in integers alone.

The tile's sums are made to be keys: a squared distance above the centre's place in its piece of a cell.
Each lane keeps its smallest keys in order by minima and maxima, so nothing branches on a distance.
Coordinates are multiplied as scaled int16s, or as they are where the CPU has a dot product of bytes.
"""

from collections.abc import Callable

import numpy as np

from photolode.core.cpu import PATH
from photolode.core.distance import BLOCK, ROWS, Factors, new_block, six_from, tile
from photolode.core.jit import kernel, subroutine
from photolode.core.lanemath import maximum, minimum
from photolode.core.screen import sort_visitors
from photolode.core.simd import Vector, at, load, splat, store, view
from photolode.core.threads import for_blocks, share
from photolode.core.topk import Nearest, new_heaps, offer, pack, results
from photolode.core.types import I16, I32, I64, U8, U32, Ints

MOST_COLUMNS = 128  # a key then has 31 bits
_PLACES = 256
_PIECE = _PLACES // ROWS * ROWS
_CENTER_SCALE, _POINT_SCALE = 128, -4  # both fit an int16, and their product is -2 * _PLACES
_NO_KEY = -(1 << 31)  # lanes compare as unsigned
_IN_BYTES = bool(PATH.byte_dot or PATH.mixed_dot)
_MIDDLE = 128  # from which the points are counted where one side must be signed
_NOTHING: Factors = np.zeros(ROWS, np.int32) if PATH.mixed_dot else np.zeros(ROWS, np.uint32)


class ByteCenters:
    def __init__(self, centers: U8, cell_of: Ints | None = None, cells: int = 1) -> None:
        """(k, d) uint8 centres, each in one of so many `cells`."""
        cell_of = np.zeros(len(centers), int) if cell_of is None else cell_of
        sizes, order = np.bincount(cell_of, minlength=cells), np.argsort(cell_of, kind="stable")
        offsets = np.append(0, (sizes + -sizes % ROWS).cumsum())  # of whole tiles
        places = np.arange(len(centers)) - (sizes.cumsum() - sizes).repeat(sizes)
        slots = offsets[:-1].repeat(sizes) + places
        members, starts = np.zeros(offsets[-1], np.int32), np.full(offsets[-1], _NO_KEY, np.int32)
        rows, norms = _prepared(centers[order], _CENTER_SCALE)
        if PATH.mixed_dot:
            norms -= 2 * _PLACES * _MIDDLE * centers[order].sum(axis=1, dtype=np.int32)
        factors = np.zeros((offsets[-1], rows.shape[1]), rows.dtype)
        factors[slots], members[slots], starts[slots] = rows, order, norms + places % _PIECE
        self._table = factors, starts, members, offsets

    def nearest(self, x: U8, k: int, cells: I64 | None = None) -> Nearest:
        """The `k` nearest within each row's (n, probes) int64 `cells`."""
        visits, heaps = np.zeros((len(x), 1), np.int64) if cells is None else cells, new_heaps(len(x), k)

        def work(rows: slice) -> None:
            points, norms = _prepared(x[rows], _POINT_SCALE)
            if PATH.mixed_dot:
                points = (points.view(np.uint32) ^ np.uint32(0x0101_0101 * _MIDDLE)).view(np.int32)
            block = new_block(points.shape[1]).view(points.dtype)
            _search(points, norms, visits[rows], self._table, heaps[rows], block)

        for_blocks(work, len(x), min(share(len(x), 512), 8192))
        return results(heaps)


def _prepared(x: U8, scale: int) -> tuple[Factors, I32]:
    """The rows as `tile` takes them, and their squared norms as keys."""
    (count, d), norms = x.shape, np.empty(len(x), np.int32)
    if _IN_BYTES:
        _widen(np.ascontiguousarray(x), 1, padded := np.zeros((count, d + -d % 4), np.uint8), norms)
        return padded.view(np.uint32), norms
    _widen(np.ascontiguousarray(x), scale, shorts := np.zeros((count, d + d % 2), np.int16), norms)
    return shorts.view(np.int32), norms


@kernel
def _widen(x: U8, scale: int, out: I16 | U8, out_norms: I32) -> None:
    for row in range(len(x)):
        source, target, norm = x[row], out[row], np.int32(0)
        for i in range(len(source)):
            target[i] = source[i] * scale
            norm = np.int32(norm + np.int32(source[i]) * np.int32(source[i]))
        out_norms[row] = norm * _PLACES


@subroutine
def _keys_of_shorts(block: I32, centers: I32, first: int, starts: I32) -> tuple[Vector, ...]:
    """For ROWS centres from the `first`, without the points' own norms."""
    return tile(block, centers, six_from(first, first + ROWS), starts)


@subroutine
def _key(dots: Vector, starts: I32, center: int) -> Vector:
    return at(starts, center) - view(dots, np.int32) * (2 * _PLACES)


@subroutine
def _keys_of_bytes(block: Factors, centers: U32, first: int, starts: I32) -> tuple[Vector, ...]:
    a, b, c, d, e, f = tile(block, centers[first:], six_from(0, ROWS), _NOTHING)
    return (
        _key(a, starts, first),
        _key(b, starts, first + 1),
        _key(c, starts, first + 2),
        _key(d, starts, first + 3),
        _key(e, starts, first + 4),
        _key(f, starts, first + 5),
    )


_keys: Callable[..., tuple[Vector, ...]] = _keys_of_bytes if _IN_BYTES else _keys_of_shorts


@subroutine
def _keep(best: I32, sums: tuple[Vector, ...], own: Vector) -> None:
    """Sort a tile's keys into the ascending rows of `best`."""
    a, b, c, d, e, f = sums
    a, b, c, d, e, f = a + own, b + own, c + own, d + own, e + own, f + own
    for rank in range(len(best)):
        held = load(best, rank * BLOCK, BLOCK)
        held, a = minimum(held, a), maximum(held, a)
        held, b = minimum(held, b), maximum(held, b)
        held, c = minimum(held, c), maximum(held, c)
        held, d = minimum(held, d), maximum(held, d)
        held, e = minimum(held, e), maximum(held, e)
        held, f = minimum(held, f), maximum(held, f)
        store(best, rank * BLOCK, held)


@subroutine
def _offer_lane(best: I32, lane: int, members: I32, first: int, heap: I64) -> None:
    for rank in range(len(best)):
        key = at(best, rank * BLOCK + lane)
        if key < 0:
            return
        packed = pack(key >> 8, at(members, first + (key & _PLACES - 1)))
        if packed >= heap[0]:
            return
        offer(heap, packed)


@kernel
def _search(
    points: Factors,
    norms: I32,
    cells: I64,
    table: tuple[Factors, I32, I32, I64],
    out_heaps: I64,
    out_block: Factors,
) -> None:
    """Cell by cell, so that the rows which visit one fill the lanes together."""
    centers, starts, members, offsets = table
    visitor_offsets, visitors = np.zeros(len(offsets) + 1, np.int64), np.empty(cells.size, np.int32)
    sort_visitors(cells, visitor_offsets, visitors)
    own, best = np.zeros(BLOCK, np.int32), np.empty((min(out_heaps.shape[1], _PIECE), BLOCK), np.int32)
    width = points.shape[1]
    for cell in range(len(offsets) - 1):
        for top in range(visitor_offsets[cell], visitor_offsets[cell + 1], BLOCK):
            lanes = min(BLOCK, visitor_offsets[cell + 1] - top)
            for lane in range(lanes):
                row = visitors[top + lane]
                own[lane] = norms[row]
                for i in range(width):
                    store(out_block, i * BLOCK + lane, load(points, row * width + i, 1))
            for piece in range(offsets[cell], offsets[cell + 1], _PIECE):
                for rank in range(len(best)):
                    store(best, rank * BLOCK, splat(np.int32(-1), BLOCK))
                for first in range(piece, min(piece + _PIECE, offsets[cell + 1]), ROWS):
                    _keep(best, _keys(out_block, centers, first, starts), load(own, 0, BLOCK))
                for lane in range(lanes):
                    _offer_lane(best, lane, members, piece, out_heaps[visitors[top + lane]])
