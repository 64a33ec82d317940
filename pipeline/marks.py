"""Find the features of a picture that lie on a watermark, logo, date stamp or frame.

A mark verifies like any object, but it is pasted on: its points agree to a pixel under a mere shift and
scale, while the rest of the two pictures has nothing in common. Each photo that matches in that way votes
against the features it matched, and each that matches in another way votes for them. Nothing is learnt
or stored, so a mark is known in a query too, as soon as two photos of the collection bear it.
"""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from photolode.core.types import Array
from photolode.pipeline.corpus import Corpus
from photolode.pipeline.sift import LocalFeatures
from photolode.pipeline.verify import Match

_LEAST_INLIERS = 6
_RIGID = 0.0012  # the error of a pasted mark's points, in shares of the longer side
_LEAST_RIGID, _RIGID_SHARE = 5, 0.35
_COVERED = 0.5  # of the shared picture that a copy's or a burst's points reach
_ALIKE, _UNLIKE = 0.75, 0.25  # the network's word for one scene, and for two
_CELLS = 128
_VOTES, _LEAST_CELLS = 2, 3
_REACH = 5  # cells across, around a marked one


def on_marks(corpus: Corpus, local: LocalFeatures, vector: Array, matches: Mapping[int, Match]) -> Array:
    """A mask of the features in `local`, from their `matches` with rows of the corpus."""
    positions = local.frames[:, :2]
    rows = [row for row, match in matches.items() if len(match) >= _LEAST_INLIERS]
    likeness = corpus.likeness(vector, np.array(rows, int)) if len(vector) else np.full(len(rows), 0.5)
    against, backing = np.zeros((2, _CELLS, _CELLS), np.int16)
    for row, alike in zip(rows, likeness, strict=True):
        match, votes = matches[row], 0
        if alike < _ALIKE and _is_rigid(match):
            covered, shared = _coverage(match, positions, corpus.features(row).positions)
            if covered < _COVERED or (alike < _UNLIKE and shared > 0.5):
                # In the very same place of both pictures, one witness is enough.
                in_place = np.abs(match.points[:, :2] - match.points[:, 2:]).mean() < _RIGID
                votes = _VOTES if in_place else 1
        cells = _cells(match.points[:, :2])
        against[cells] += votes
        backing[cells] += not votes and alike >= _UNLIKE
    marked = (against >= _VOTES) & (against > backing)
    if np.count_nonzero(marked) < _LEAST_CELLS:
        return np.zeros(len(positions), bool)
    return ndimage.maximum_filter(marked, _REACH)[_cells(positions)]


def _is_rigid(match: Match) -> bool:
    """Whether much of it is. A loose affine map also gathers other lines or repeats of a mark."""
    (a, b, _), (c, d, _) = match.map.tolist()
    if max(abs(b), abs(c)) > 0.5 * a or d <= 0:
        return False
    ours, theirs = np.ascontiguousarray(match.points[:: len(match) // 32 + 1]).view(np.complex64).T
    spans, moves = ours - ours[:, None], theirs - theirs[:, None]
    far = np.arange(len(ours)), np.abs(spans).argsort(axis=1)[:, len(ours) * 2 // 3]
    scales = np.stack([np.ones(len(ours)), (moves[far] / spans[far]).real])[..., None]
    agreeing = np.abs(moves - scales * spans) < _RIGID * np.maximum(scales, 1)
    return agreeing.sum(axis=2).max() >= max(_LEAST_RIGID, _RIGID_SHARE * len(ours))


def _coverage(match: Match, ours: Array, theirs: Array) -> tuple[float, float]:
    """How much of the pictures' overlap has inliers, its border aside; and how much of the larger that is.

    A copy or the next shot overlaps most of the smaller one. A logo in opposite corners overlaps only itself.
    """
    ours = match.carry(ours)
    low, high = np.maximum(ours.min(0), theirs.min(0)), np.minimum(ours.max(0), theirs.max(0))
    extent = np.maximum(high - low, 1e-6)

    def filled(points: Array) -> int:
        cells = np.floor(((points - low) / extent - 0.1) / 0.8 * 5)
        return len(np.unique(cells[((cells >= 0) & (cells < 5)).all(axis=1)] @ [5, 1]))

    smaller, whole = sorted(np.ptp(points, axis=0).prod() + 1e-12 for points in (ours, theirs))
    if extent.prod() < smaller / 3:
        return 0, 0
    return filled(match.points[:, 2:]) / max(filled(np.concatenate([ours, theirs])), 1), extent.prod() / whole


def _cells(positions: Array) -> tuple[Array, ...]:
    return tuple((positions * _CELLS).astype(int).clip(0, _CELLS - 1).T)
