"""Match two pictures patch by patch, and find the upright map that most of the matches agree on.

A match is a pair of patches that are each other's nearest. It is *supported* by the matches around it that
keep their places beside it (Bian et al. 2017), which holds for a street in depth as for a flat wall.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from photolode.core.jit import kernel, subroutine
from photolode.core.segmented_array import SegmentedArray
from photolode.core.simd import at, popcount
from photolode.core.threads import for_blocks, share
from photolode.core.types import F32, F64, I32, I64, U8, U32, U64, Bools, Ints
from photolode.pipeline.features.patch_codes import BITS, MOST_PATCHES, WORDS, Patches, PatchTable
from photolode.pipeline.features.verification import Match

_AROUND = 2  # patches to each side that may support a match
_LEAST_SUPPORT = 2  # of a match that takes part in the map
_GUESSES, _REFITS = 24, 2
_TOLERANCE = 0.09  # in shares of the longer side: about a patch and a half
_MOST_ZOOM = 4.0


@dataclass(frozen=True)
class PatchMatches:
    """A row for each photo, and a column for each patch of the query."""

    present: Bools  # (photos,): whether it has patches at all
    alike: F32  # the nearest patch's share of equal bits, as a correlation from -1 to 1
    mutual: Bools  # whether the two are each other's nearest
    inlying: Bools
    targets: F32  # (photos, patches, 2): where the nearest patch lies
    maps: F64  # (photos, 2, 3), as a `Match`'s

    def match(self, photo: int, query: Patches) -> Match:
        points = np.concatenate([query.positions, self.targets[photo]], axis=1, dtype=np.float32)
        return Match(points[self.inlying[photo]], self.maps[photo])


def segmented(tables: Sequence[PatchTable]) -> SegmentedArray:
    """Like `PatchTable.join` without a copy."""
    parts = [(table.offsets, table.columns, table.codes) for table in tables]
    return SegmentedArray(parts, [len(table.columns) for table in tables])


def match_patches(query: Patches, tables: SegmentedArray, rows: Ints) -> PatchMatches:
    """`tables` are from `segmented`."""
    shape = len(rows), len(query)
    found = PatchMatches(
        np.zeros(len(rows), bool),
        np.zeros(shape, np.float32),
        np.zeros(shape, bool),
        np.zeros(shape, bool),
        np.zeros((*shape, 2), np.float32),
        np.zeros((len(rows), 2, 3)),
    )
    if len(query):
        (holders, own), photos, outs = tables.locate(rows), (query.codes, tables.parts), vars(found).values()
        for_blocks(
            lambda i: _match(*photos, holders[i], own[i], *(out[i] for out in outs)),
            len(rows),
            share(len(rows), 32) // 2,
        )
    return found


@subroutine
def _nearest(ours: U64, theirs: U64, count: int, forth: U32, back: U32) -> None:
    """Each gets its distance above its nearest patch, 16 bits each. `theirs` has a row for each word."""
    back[:count] = 0xFFFF_FFFF
    first, second, third, fourth = theirs[0], theirs[1], theirs[2], theirs[3]
    for i in range(ours.size // WORDS):
        a, b, c, d = at(ours, 4 * i), at(ours, 4 * i + 1), at(ours, 4 * i + 2), at(ours, 4 * i + 3)
        best = np.uint32(0xFFFF_FFFF)
        for j in range(count):
            low = popcount(a ^ at(first, j)) + popcount(b ^ at(second, j))
            key = np.uint32(np.uint32(low + popcount(c ^ at(third, j)) + popcount(d ^ at(fourth, j))) << 16)
            best = min(best, np.uint32(key | np.uint32(j)))
            back[np.uint64(j)] = min(at(back, j), np.uint32(key | np.uint32(i)))
        forth[i] = best


@subroutine
def _count_support(places: I32, rows: int, columns: int, out: U8) -> None:
    """`places` holds the column and the row of each patch's match, or a place far outside."""
    for y in range(rows):
        for x in range(columns):
            u, v = places[0, y * columns + x], places[1, y * columns + x]
            if u >= 0:
                count = 0
                for row in range(max(y - _AROUND, 0), min(y + _AROUND + 1, rows)):
                    for column in range(max(x - _AROUND, 0), min(x + _AROUND + 1, columns)):
                        du = at(places[0], row * columns + column) - u - (column - x)
                        dv = at(places[1], row * columns + column) - v - (row - y)
                        count += (abs(du) <= 1) & (abs(dv) <= 1)
                out[y * columns + x] = count


@subroutine
def _agreeing(points: F32, count: int, model: tuple[float, float, float], out: Bools) -> int:
    zoom, dx, dy = model
    reach, found = np.float32((_TOLERANCE * math.sqrt(zoom)) ** 2), 0
    z, tx, ty = np.float32(zoom), np.float32(dx), np.float32(dy)
    for i in range(count):
        du, dv = z * at(points[0], i) + tx - at(points[2], i), z * at(points[1], i) + ty - at(points[3], i)
        near = du * du + dv * dv < reach
        out[np.uint64(i)] = near
        found += near
    return found


@subroutine
def _fitted(points: F32, count: int, chosen: Bools) -> tuple[float, float, float]:
    """The zoom and the shift, by least squares."""
    n = x = y = u = v = own = mixed = 0.0
    for i in range(count):
        if chosen[i]:
            n, x, y, u, v = n + 1, x + points[0, i], y + points[1, i], u + points[2, i], v + points[3, i]
            own += points[0, i] ** 2 + points[1, i] ** 2
            mixed += points[0, i] * points[2, i] + points[1, i] * points[3, i]
    zoom = (mixed - (x * u + y * v) / n + 1e-4) / (own - (x * x + y * y) / n + 1e-4)
    zoom = min(max(zoom, 1 / _MOST_ZOOM), _MOST_ZOOM)
    return zoom, (u - zoom * x) / n, (v - zoom * y) / n


@subroutine
def _best_map(points: F32, count: int, out_chosen: Bools) -> tuple[float, float, float]:
    """Each guess comes from two matches that lie a third of the list apart."""
    best, model = 0, (1.0, 0.0, 0.0)
    for i in range(0, count, count // _GUESSES + 1):
        j = (i + count // 3 + 1) % count
        ours = math.hypot(points[0, i] - points[0, j], points[1, i] - points[1, j])
        theirs = math.hypot(points[2, i] - points[2, j], points[3, i] - points[3, j])
        zoom = min(max((theirs + 1e-3) / (ours + 1e-3), 1 / _MOST_ZOOM), _MOST_ZOOM)
        guess = zoom, points[2, i] - zoom * points[0, i], points[3, i] - zoom * points[1, i]
        found = _agreeing(points, count, guess, out_chosen)
        if found > best:
            best, model = found, guess
    for refits in range(_REFITS + 1):
        if _agreeing(points, count, model, out_chosen) > 0 and refits < _REFITS:
            model = _fitted(points, count, out_chosen)
    return model


@kernel
def _match(
    query: U64,
    tables: Any,
    holders: I64,
    photos: I64,
    out_present: Bools,
    out_alike: F32,
    out_mutual: Bools,
    out_inlying: Bools,
    out_targets: F32,
    out_maps: F64,
) -> None:
    ours, side = query.size // WORDS, max(query.shape[0], query.shape[1])
    theirs, back = np.empty((WORDS, MOST_PATCHES), np.uint64), np.empty(MOST_PATCHES, np.uint32)
    forth, places, support = (
        np.empty(ours, np.uint32),
        np.empty((2, ours), np.int32),
        np.empty(ours, np.uint8),
    )
    points, sources, chosen = (
        np.empty((4, ours), np.float32),
        np.empty(ours, np.int64),
        np.empty(ours, np.bool_),
    )
    for n in range(len(photos)):
        offsets, widths, every = tables[holders[n]]
        codes, columns = every[offsets[photos[n]] : offsets[photos[n] + 1]][:MOST_PATCHES], widths[photos[n]]
        if not len(codes):
            continue
        out_present[n], rows = True, len(codes) // columns
        for j in range(len(codes)):
            for word in range(WORDS):
                theirs[word, j] = codes[j, word]
        _nearest(query, theirs, len(codes), forth, back)
        for i in range(ours):
            j = forth[i] & 0xFFFF
            v, u = divmod(np.int64(j), np.int64(columns))
            out_alike[n, i] = 1 - 2 * (forth[i] >> 16) / BITS
            out_targets[n, i, 0] = (u + 0.5) / max(rows, columns)
            out_targets[n, i, 1] = (v + 0.5) / max(rows, columns)
            out_mutual[n, i] = back[j] & 0xFFFF == i
            places[0, i], places[1, i] = u if out_mutual[n, i] else -MOST_PATCHES, v
        _count_support(places, query.shape[0], query.shape[1], support)
        count = 0
        for i in range(ours):
            if out_mutual[n, i] and support[i] > _LEAST_SUPPORT:
                y, x = divmod(i, query.shape[1])
                points[0, count], points[1, count] = (x + 0.5) / side, (y + 0.5) / side
                points[2, count], points[3, count] = out_targets[n, i, 0], out_targets[n, i, 1]
                sources[count] = i
                count += 1
        zoom, out_maps[n, 0, 2], out_maps[n, 1, 2] = _best_map(points, count, chosen)
        out_maps[n, 0, 0] = out_maps[n, 1, 1] = zoom
        for i in range(count):
            out_inlying[n, sources[i]] = chosen[i]
