"""Fast spatial matching (Philbin, Chum, Isard, Sivic & Zisserman 2007).

Tentative matches share a word and have close signatures. A feature has a position, size and angle,
so one match is a whole hypothesis: a similarity transform. All are tried, with no sampling, and
each new best is refitted to its inliers as an affine map. A point of either photo counts once.

Tolerances are shares of an ordinary photo's longer side. In a panorama they keep their size in pixels, and
so are divided by its `FeatureTable.length`.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from photolode.core.jit import kernel, subroutine
from photolode.core.segmented_array import SegmentedArray
from photolode.core.simd import Vector, at, bits, fma, load, lowest_bit, popcount, prefetch, splat
from photolode.core.threads import for_blocks, share
from photolode.core.topk import EMPTY, index_of, offer
from photolode.core.types import F32, F64, I16, I32, I64, U64, Bools, Ints
from photolode.indexing.vocabulary import runs
from photolode.pipeline.features.table import FINEST, WORD_SHIFT, FeatureTable

VERIFIED = 9  # inliers from which two photos count as showing one thing
FIRM = 15  # from which one pair alone is proof

_MAX_HAMMING = 56  # of 128 bits; each bit of a short signature counts twice
_MOST_MATCHES = 320  # the closest by signature; a multiple of _LANES
MOST_ENTRIES = 65_535  # of either photo
_GUESS_TOLERANCE = 0.05  # in shares of a photo's longer side
_FIT_TOLERANCE = 0.018
_MAX_TURN_COSINE = math.cos(math.radians(30))  # how far a match's own rotation may differ from the map's
_MAX_OCTAVES = 0.8  # and its own change of size
_MAX_STRETCH = 3.0  # of an affine map, along one axis against the other
_REFITS = 3
_MARGIN = 0.02
_LANES, _AHEAD = 16, 16
_TURNS = np.exp(1j * np.pi / 128 * np.arange(256)).astype(np.complex64).view(np.float32).reshape(-1, 2)

# The rows of the match table: both positions, the match's own rotation and its change of size; how close
# its signatures are; and 1 over the number of matches that compete for its points.
_X, _Y, _U, _V, _COS, _SIN, _OCTAVES, _CLOSE, _ALONE = range(9)
# What a `Match` tells beside its count. Windows and letters repeat, so their matches are not `alone`.
TRAITS = "tentative", "close", "alone", "query spread", "photo spread"
_NO_TRAITS = np.zeros(len(TRAITS), np.float32)
_HALF_CLOSE = 36  # bits


@dataclass(frozen=True)
class Match:
    """Positions are in shares of each photo's longer side."""

    points: F32  # (inliers, 4) float32: x and y in the query, then in the photo
    map: F64  # (2, 3): affine, from the query to the photo
    traits: F32 = field(default_factory=_NO_TRAITS.view)  # as `TRAITS` names them

    def __len__(self) -> int:
        return len(self.points)

    @property
    def box(self) -> F32:
        """x1, y1, x2, y2 in the query, around the inliers but for a stray one."""
        ordered, strays = np.sort(self.points[:, :2], axis=0), len(self.points) // 12
        return np.concatenate([ordered[strays] - _MARGIN, ordered[-1 - strays] + _MARGIN])

    def carry(self, positions: F64) -> F64:
        return positions @ self.map[:, :2].T + self.map[:, 2]

    def mirrored(self, width: float) -> "Match":
        """For the query flipped from left to right."""
        flip = np.array([[-1, 0, width], [0, 1, 0], [0, 0, 1]])
        return Match(np.c_[width - self.points[:, 0], self.points[:, 1:]], self.map @ flip, self.traits)


class Matcher:
    """A query's features, ready to be verified against stored photos."""

    def __init__(self, query: FeatureTable, words: int) -> None:
        """`query` is one photo, whose features may each appear under several words."""
        own = (query.keys[:MOST_ENTRIES] >> WORD_SHIFT).clip(0, words - 1)
        starts, entry_of = runs(own)[:-1], np.zeros(words, np.uint16)  # a word's first, counted from 1
        entry_of[own[starts]] = starts + 1
        self._query = query.keys, query.signatures, entry_of, (np.diff(own, append=-1) == 0).view(np.uint8)

    def verify(self, tables: SegmentedArray, rows: Ints) -> list[Match]:
        """`tables` are from `FeatureTable.segmented`."""
        inliers, maps = np.zeros(len(rows), np.int32), np.zeros((len(rows), 2, 3))
        points = np.empty((len(rows), _MOST_MATCHES, 4), np.float32)
        traits = np.zeros((len(rows), len(TRAITS)), np.float32)
        (holders, own), photos = tables.locate(rows), (self._query, tables.parts)
        for_blocks(
            lambda i: _verify(*photos, holders[i], own[i], inliers[i], maps[i], points[i], traits[i]),
            len(rows),
            share(len(rows), 32) // 2,
        )
        return list(
            map(Match, [found[:n].copy() for found, n in zip(points, inliers, strict=True)], maps, traits)
        )


@subroutine
def _collect(
    query: tuple[Ints, ...], keys: I64, signatures: U64, pending: I64, close: I64, heap: I64
) -> None:
    """Keep the closest matches; an index holds the query's entry above the photo's feature, 16 bits each.

    Nothing branches on a word or a distance. Each round takes one more entry of every shared word.
    """
    _, query_signatures, entry_of, continues = query
    heap[:] = EMPTY
    count, width = 0, signatures.shape[1]
    for feature in range(min(len(keys), MOST_ENTRIES)):
        word = min(np.uint64(at(keys, feature)) >> np.uint64(WORD_SHIFT), np.uint64(len(entry_of) - 1))
        first = at(entry_of, int(word)) - 1
        pending[np.uint64(count)] = first << 16 | feature
        count += first >= 0
    while count:
        left = found = 0
        for i in range(count):
            pair = at(pending, i)
            entry, feature = pair >> 16, pair & 0xFFFF
            prefetch(signatures, width * (at(pending, i + _AHEAD) & 0xFFFF))
            ours, theirs, last = width * entry, width * feature, width - 1
            low = popcount(at(signatures, theirs) ^ at(query_signatures, ours))
            distance = low + popcount(at(signatures, theirs + last) ^ at(query_signatures, ours + last))
            close[np.uint64(found)] = np.int64(distance) << 32 | pair
            pending[np.uint64(left)] = pair + 0x1_0000
            found, left = found + (distance <= _MAX_HAMMING), left + at(continues, entry)
        for i in range(found):
            offer(heap, at(close, i))
        count = left


@subroutine
def _length(keys: Ints) -> float:
    """As `FeatureTable.length`."""
    finest = FINEST
    for i in range(len(keys)):
        finest = max(finest, at(keys, i) >> 8 & 255)
    return 2.0 ** ((finest - FINEST) / 16)


@subroutine
def _tabulate(
    heap: I64, query_keys: Ints, keys: I64, lengths: tuple[float, float], matches: F32, cells: I64
) -> int:
    """Fill the match table, and the grid cell of each match's point in either photo; return the count."""
    count = 0
    for key in heap:
        if key != EMPTY:
            ours, theirs = query_keys[index_of(key) >> 16], keys[index_of(key) & 0xFFFF]
            for side, frame in enumerate((ours, theirs)):
                x, y = frame >> 28 & 4095, frame >> 16 & 4095
                matches[_X + 2 * side, count], matches[_Y + 2 * side, count] = (
                    (x + 0.5) / 4096,
                    (y + 0.5) / 4096,
                )
                # The grid repeats along a long picture.
                cells[side, count] = (int(x * lengths[side]) >> 5 & 127) << 7 | int(
                    y * lengths[side]
                ) >> 5 & 127
            matches[_COS, count], matches[_SIN, count] = (
                _TURNS[theirs - ours & 255, 0],
                _TURNS[theirs - ours & 255, 1],
            )
            matches[_OCTAVES, count] = ((ours >> 8 & 255) - (theirs >> 8 & 255)) / 16
            matches[_CLOSE, count] = 1 / (1 + ((key >> 32) / _HALF_CLOSE) ** 8)
            count += 1
    matches[_OCTAVES, count:] = 100  # the padding agrees with no map
    return count


@subroutine
def _count_rivals(matches: F32, count: int, cells: I64, claims: I16) -> None:
    """`claims` are all zero, before and after."""
    for step in (1, -1):
        for i in range(count):
            claims[0, cells[0, i]] += step
            claims[1, cells[1, i]] += step
        for i in range(count * (step > 0)):
            matches[_ALONE, i] = 1 / (claims[0, cells[0, i]] + claims[1, cells[1, i]] - 1)


@subroutine
def _extent(x: F32, y: F32, chosen: I64) -> float:
    """The geometric mean of the points' deviations along their two axes: next to 0 for a line of them."""
    mx = my = xx = xy = yy = 0.0
    for i in chosen:
        mx, my, xx, xy, yy = mx + x[i], my + y[i], xx + x[i] ** 2, xy + x[i] * y[i], yy + y[i] ** 2
    n = len(chosen)
    return (max((xx - mx * mx / n) * (yy - my * my / n) - (xy - mx * my / n) ** 2, 0) / n**2) ** 0.25


@subroutine
def _report(matches: F32, chosen: I64, out_points: F32, out_traits: F32) -> None:
    close = alone = 0.0
    for inlier, i in enumerate(chosen):
        for column in range(4):
            out_points[inlier, column] = matches[column, i]
        close, alone = close + matches[_CLOSE, i], alone + matches[_ALONE, i]
    out_traits[1], out_traits[2] = close, alone
    out_traits[3] = _extent(matches[_X], matches[_Y], chosen)
    out_traits[4] = _extent(matches[_U], matches[_V], chosen)


@subroutine
def _spread(value: float) -> Vector:
    return splat(np.float32(value), _LANES)


@subroutine
def _agreeing(
    matches: F32,
    count: int,
    model: tuple[float, ...],
    tolerance: float,
    lengths: tuple[float, float],
    out: I64,
) -> int:
    """List in `out` the matches that the map (a, b, tx, c, d, ty) carries; return how many."""
    a, b, tx, c, d, ty = model
    area = a * d - b * c
    if not a * a + b * b + c * c + d * d < area * (_MAX_STRETCH + 1 / _MAX_STRETCH):
        return 0  # mirrored, collapsed or stretched too far
    # The tolerance holds in whichever photo shows the thing larger.
    reach = _spread(tolerance**2 * min(area / lengths[0] ** 2, 1 / lengths[1] ** 2))
    least_turn = _spread(_MAX_TURN_COSINE * math.sqrt((a + d) ** 2 + (c - b) ** 2))
    octaves = _spread(0.5 * math.log2(area))
    found = 0
    for first in range(0, count, _LANES):
        x, y = load(matches[_X], first, _LANES), load(matches[_Y], first, _LANES)
        du = fma(_spread(a), x, fma(_spread(b), y, _spread(tx))) - load(matches[_U], first, _LANES)
        dv = fma(_spread(c), x, fma(_spread(d), y, _spread(ty))) - load(matches[_V], first, _LANES)
        turn = _spread(a + d) * load(matches[_COS], first, _LANES)
        turn = fma(_spread(c - b), load(matches[_SIN], first, _LANES), turn)
        growth = load(matches[_OCTAVES], first, _LANES) - octaves
        passed = bits(fma(du, du, dv * dv) < reach) & bits(least_turn < turn)
        passed &= bits(growth * growth < _spread(_MAX_OCTAVES**2))
        while passed:
            out[found] = first + lowest_bit(passed)
            found, passed = found + 1, passed & passed - 1
    return found


@subroutine
def _distinct(chosen: I64, count: int, cells: I64, taken: Bools) -> int:
    """Cut `chosen` down to matches that share no point. SIFT often gives one point several angles."""
    kept = 0
    for i in range(count):
        ours, theirs = cells[0, chosen[i]], cells[1, chosen[i]]
        if not taken[0, ours] and not taken[1, theirs]:
            taken[0, ours] = taken[1, theirs] = True
            chosen[kept] = chosen[i]
            kept += 1
    for i in range(kept):
        taken[0, cells[0, chosen[i]]] = taken[1, cells[1, chosen[i]]] = False
    return kept


@subroutine
def _fit_affine(matches: F32, chosen: I64) -> tuple[float, ...]:
    """Least squares, pulled slightly to the best similarity so that points on a line still give a map."""
    mx = my = mu = mv = 0.0
    for i in chosen:
        mx, my, mu, mv = mx + matches[_X, i], my + matches[_Y, i], mu + matches[_U, i], mv + matches[_V, i]
    mx, my, mu, mv = mx / len(chosen), my / len(chosen), mu / len(chosen), mv / len(chosen)
    xx = xy = yy = xu = yu = xv = yv = 0.0
    for i in chosen:
        x, y, u, v = matches[_X, i] - mx, matches[_Y, i] - my, matches[_U, i] - mu, matches[_V, i] - mv
        xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
        xu, yu, xv, yv = xu + x * u, yu + y * u, xv + x * v, yv + y * v
    pull = 1e-3
    cos, sin = pull * (xu + yv), pull * (xv - yu)
    xx, yy = xx + pull * (xx + yy), yy + pull * (xx + yy)
    xu, yu, xv, yv = xu + cos, yu - sin, xv + sin, yv + cos
    det = xx * yy - xy * xy
    a, b = (xu * yy - yu * xy) / det, (yu * xx - xu * xy) / det
    c, d = (xv * yy - yv * xy) / det, (yv * xx - xv * xy) / det
    return a, b, mu - a * mx - b * my, c, d, mv - c * mx - d * my


@subroutine
def _best_map(
    matches: F32,
    count: int,
    lengths: tuple[float, float],
    cells: I64,
    chosen: I64,
    taken: Bools,
    out: F64,
    out_chosen: I64,
) -> int:
    best, best_guess = 0, 2
    model: tuple[float, ...]
    for i in range(count):
        scale = 2.0 ** matches[_OCTAVES, i]
        cos, sin, x, y = scale * matches[_COS, i], scale * matches[_SIN, i], matches[_X, i], matches[_Y, i]
        model = cos, -sin, matches[_U, i] - cos * x + sin * y, sin, cos, matches[_V, i] - sin * x - cos * y
        found = _agreeing(matches, count, model, _GUESS_TOLERANCE, lengths, chosen)
        if found > best_guess:
            found = _distinct(chosen, found, cells, taken)
        if found <= best_guess:
            continue
        best_guess = found - 1 if found < 8 else found  # weak guesses often tie, and one of them may grow
        for _ in range(_REFITS):
            model = _fit_affine(matches, chosen[:found])
            found = _agreeing(matches, count, model, _FIT_TOLERANCE, lengths, chosen)
            found = _distinct(chosen, found, cells, taken)
            if found > best:
                best = found
                out[0, 0], out[0, 1], out[0, 2], out[1, 0], out[1, 1], out[1, 2] = model
                for inlier in range(found):
                    out_chosen[inlier] = chosen[inlier]
            if found < 3:
                break
    return best


@kernel
def _verify(
    query: tuple[Ints, ...],
    tables: Any,
    holders: I64,
    rows: I64,
    out_inliers: I32,
    out_maps: F64,
    out_points: F32,
    out_traits: F32,
) -> None:
    heap, chosen = np.empty(_MOST_MATCHES, np.int64), np.empty(_MOST_MATCHES, np.int64)
    inlying, claims = np.empty(_MOST_MATCHES, np.int64), np.zeros((2, 128 * 128), np.int16)
    matches, cells = np.zeros((9, _MOST_MATCHES), np.float32), np.empty((2, _MOST_MATCHES), np.int64)
    taken = np.zeros((2, 128 * 128), np.bool_)
    pending, close = np.empty(MOST_ENTRIES + _AHEAD, np.int64), np.empty(MOST_ENTRIES, np.int64)
    query_length = _length(query[0])
    for photo in range(len(rows)):
        offsets, keys, signatures = tables[holders[photo]]
        start, end = offsets[rows[photo]], offsets[rows[photo] + 1]
        own = keys[start:end]
        _collect(query, own, signatures[start:end], pending, close, heap)
        lengths = query_length, _length(own)
        count = _tabulate(heap, query[0], own, lengths, matches, cells)
        found = _best_map(matches, count, lengths, cells, chosen, taken, out_maps[photo], inlying)
        out_inliers[photo], out_traits[photo, 0] = found, count
        if found:
            _count_rivals(matches, count, cells, claims)
            _report(matches, inlying[:found], out_points[photo], out_traits[photo])
