"""Find the features of a picture that lie on a watermark, logo, date stamp or frame.

A mark verifies like any object, but it is pasted on: its points agree to a pixel under a mere shift and
scale, while the rest of the two pictures has nothing in common. Each photo that matches in that way votes
against the features it matched, and each that matches in another way votes for them. Nothing is learnt
or stored, so a mark is known in a query too, as soon as two photos of the collection bear it.
"""

from collections.abc import Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from photolode.core.jit import kernel, subroutine
from photolode.core.simd import popcount
from photolode.core.types import F32, F64, I16, Bools, Floats
from photolode.pipeline.features.sift import LocalFeatures
from photolode.pipeline.features.verification import Match
from photolode.pipeline.index.snapshot import Snapshot

_LEAST_INLIERS = 6
_RIGID = 0.0012  # the error of a pasted mark's points, in shares of the longer side
_STORED = 1 / 4096  # nor is a position known any better in a long picture
_LEAST_RIGID, _RIGID_SHARE = 5, 0.35
_COVERED = 0.5  # of the shared picture that a copy's or a burst's points reach
_ALIKE, _UNLIKE = 0.75, 0.25  # the network's word for one scene, and for two
_CELLS = 128
_VOTES, _LEAST_CELLS = 2, 3
_REACH = 5  # cells across, around a marked one


def on_marks(
    local: LocalFeatures, matches: Mapping[int, Match], said: Mapping[int, int], length: float
) -> Bools:
    """A mask of the features in `local`, from their `matches` and what the `witnesses` have `said`.

    `length` is the picture's `FeatureTable.length`.
    """
    positions, cells = local.frames[:, :2].astype(float), round(_CELLS * length)
    shape = np.ceil(positions.max(axis=0, initial=0) * cells).astype(int).clip(_CELLS, cells)
    against, backing = np.zeros((2, *shape), np.int16)
    for row, votes in said.items():
        _vote(matches[row].points, cells, votes or 1, against if votes else backing)
    marked = (against >= _VOTES) & (against > backing)
    if np.count_nonzero(marked) < _LEAST_CELLS:
        return np.zeros(len(positions), bool)
    places = np.minimum((positions * cells).astype(int).clip(0), shape - 1)
    around = sliding_window_view(np.pad(marked, _REACH // 2), (_REACH, _REACH))
    return np.asarray(around[tuple(places.T)].any(axis=(1, 2)))


def witnesses(
    snapshot: Snapshot, local: LocalFeatures, vector: F32, matches: Mapping[int, Match], length: float
) -> dict[int, int]:
    """The rows that have a say, each with its votes for a mark; 0 for one whose match is of the scene."""
    positions, found = np.ascontiguousarray(local.frames[:, :2], np.float64), {}
    rows = [row for row, match in matches.items() if len(match.points) >= _LEAST_INLIERS]
    likeness = (
        snapshot.vectors.likeness(vector, np.array(rows, int))
        if snapshot.has_network
        else np.full(len(rows), 0.5)
    )
    for row, alike in zip(rows, likeness.tolist(), strict=True):
        match, votes = matches[row], 0
        if alike < _ALIKE and _is_pasted(snapshot, row, match, length):
            covered, shared = _coverage(
                match.points, match.carry(positions), snapshot.local.features(row).positions
            )
            if covered < _COVERED or (alike < _UNLIKE and shared > 0.5):
                # In the very same place of both pictures, one witness is enough.
                in_place = np.abs(match.points[:, :2] - match.points[:, 2:]).mean() < _RIGID
                votes = _VOTES if in_place else 1
        if votes or alike >= _UNLIKE:
            found[row] = votes
    return found


def _is_pasted(snapshot: Snapshot, row: int, match: Match, length: float) -> bool:
    """The row's own length is looked up only for the few matches that pass without it."""
    ours = max(_RIGID / length, _STORED)
    if not _is_rigid(match.points, match.map, ours, _RIGID):
        return False
    theirs = max(_RIGID / snapshot.local.features(row).length, _STORED)
    return theirs == _RIGID or _is_rigid(match.points, match.map, ours, theirs)


@kernel
def _vote(points: F32, cells: int, votes: int, out: I16) -> None:
    """A match's points lie in distinct cells."""
    for i in range(len(points)):
        x, y = int(points[i, 0] * cells), int(points[i, 1] * cells)
        out[min(x, out.shape[0] - 1), min(y, out.shape[1] - 1)] += votes


@kernel
def _is_rigid(points: F32, affine: F64, ours: float, theirs: float) -> bool:
    """Whether much of a match is, given the error that `ours` and `theirs` allow in either picture.

    A loose affine map also gathers other lines or repeats of a mark.
    Each point in turn is held fast, with no scale, and with the one that a fairly distant point gives.
    """
    if max(abs(affine[0, 1]), abs(affine[1, 0])) > 0.5 * affine[0, 0] or affine[1, 1] <= 0:
        return False
    some = points[:: len(points) // 32 + 1]
    count, apart = len(some), np.empty((5, len(some)), np.float32)
    x, y, u, v, lengths = apart[0], apart[1], apart[2], apart[3], apart[4]
    for held in range(count):
        for i in range(count):
            for column in range(4):
                apart[column, i] = some[i, column] - some[held, column]
            lengths[i] = x[i] * x[i] + y[i] * y[i]
        far = held
        for i in range(count):
            nearer = 0
            for j in range(count):
                nearer += lengths[j] < lengths[i]
            if nearer <= count * 2 // 3 and lengths[i] > lengths[far]:
                far = i
        for scale in (1.0, np.float64(u[far] * x[far] + v[far] * y[far]) / lengths[far]):
            agreeing, reach = 0, max(ours * scale, theirs) ** 2
            for i in range(count):
                agreeing += (u[i] - scale * x[i]) ** 2 + (v[i] - scale * y[i]) ** 2 < reach
            if agreeing >= max(_LEAST_RIGID, _RIGID_SHARE * count):
                return True
    return False


@subroutine
def _bounds(points: F64) -> tuple[float, float, float, float]:
    left, top, right, bottom = np.inf, np.inf, -np.inf, -np.inf
    for i in range(len(points)):
        left, right = min(left, points[i, 0]), max(right, points[i, 0])
        top, bottom = min(top, points[i, 1]), max(bottom, points[i, 1])
    return left, top, right, bottom


@subroutine
def _filled(points: Floats, box: tuple[float, float, float, float]) -> int:
    """A bit for each of 5 x 5 cells within the box, its border aside, that holds a point."""
    (left, top, width, height), cells = box, 0
    for i in range(len(points)):
        x, y = ((points[i, 0] - left) / width - 0.1) / 0.16, ((points[i, 1] - top) / height - 0.1) / 0.16
        if 0 <= x < 5 and 0 <= y < 5:
            cells |= 1 << 5 * int(x) + int(y)
    return cells


@kernel
def _coverage(points: F32, ours: F64, theirs: F64) -> tuple[float, float]:
    """How much of the pictures' overlap has inliers; and how much of the larger picture that overlap is.

    `ours` are carried into the other picture. A copy or the next shot overlaps most of the smaller one. A
    logo in opposite corners overlaps only itself.
    """
    a, b = _bounds(ours), _bounds(theirs)
    left, top = max(a[0], b[0]), max(a[1], b[1])
    box = left, top, max(min(a[2], b[2]) - left, 1e-6), max(min(a[3], b[3]) - top, 1e-6)
    areas = (a[2] - a[0]) * (a[3] - a[1]) + 1e-12, (b[2] - b[0]) * (b[3] - b[1]) + 1e-12
    if box[2] * box[3] < min(areas) / 3:
        return 0.0, 0.0
    either = popcount(_filled(ours, box) | _filled(theirs, box))
    return popcount(_filled(points[:, 2:], box)) / max(either, 1), box[2] * box[3] / max(areas)
