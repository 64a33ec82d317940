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
_RIGID = 0.0012  # the median error of a pasted mark's points, in shares of the longer side
_COVERED = 0.5  # of the shared picture that a copy's or a burst's points reach
_ALIKE, _UNLIKE = 0.75, 0.25  # the network's word for one scene, and for two
_CELLS = 128
_VOTES = 2


def on_marks(corpus: Corpus, local: LocalFeatures, vector: Array, matches: Mapping[int, Match]) -> Array:
    """A mask of the features in `local`, from their `matches` with rows of the corpus."""
    positions = local.frames[:, :2]
    rigid = [row for row, match in matches.items() if len(match) >= _LEAST_INLIERS and _is_rigid(match)]
    likeness = corpus.likeness(vector, np.array(rigid, int)) if len(vector) else np.full(len(rigid), 0.5)
    votes = {}
    for row, alike in zip(rigid, likeness, strict=True):
        if alike < _ALIKE:
            covered, shared = _coverage(matches[row], positions, corpus.features(row).positions)
            if covered < _COVERED or (alike < _UNLIKE and shared > 0.5):
                # In the very same place of both pictures, one witness is enough.
                in_place = np.abs(matches[row].points[:, :2] - matches[row].points[:, 2:]).mean() < _RIGID
                votes[row] = _VOTES if in_place else 1
    if sum(votes.values()) < _VOTES:
        return np.zeros(len(positions), bool)
    against, backing = np.zeros((2, _CELLS, _CELLS))
    for row, match in matches.items():
        if len(match) >= _LEAST_INLIERS:
            (against if row in votes else backing)[_cells(match.points[:, :2])] += votes.get(row, 1)
    marked = ndimage.binary_dilation((against >= _VOTES) & (against > backing), np.ones((3, 3)))
    return marked[_cells(positions)]


def _is_rigid(match: Match) -> bool:
    (a, b, _), (c, d, _) = match.map.tolist()
    if max(abs(b), abs(c), abs(a - d)) > 0.15 * a:
        return False
    centred = match.points - match.points.mean(axis=0)
    ours, theirs = centred[:, :2], centred[:, 2:]
    scale = (ours * theirs).sum() / np.square(ours).sum()
    return np.median(np.hypot(*(theirs - scale * ours).T)) < _RIGID * max(scale, 1)


def _coverage(match: Match, ours: Array, theirs: Array) -> tuple[float, float]:
    """How much of what the pictures share has inliers, its border aside; and the lesser share that is."""
    ours = match.carry(ours)
    low, high = np.maximum(ours.min(0), theirs.min(0)), np.minimum(ours.max(0), theirs.max(0))
    extent = np.maximum(high - low, 1e-6)

    def filled(points: Array) -> int:
        cells = np.floor(((points - low) / extent - 0.1) / 0.8 * 5)
        return len(np.unique(cells[((cells >= 0) & (cells < 5)).all(axis=1)] @ [5, 1]))

    whole = max(np.ptp(ours, axis=0).prod(), np.ptp(theirs, axis=0).prod(), 1e-12)
    return filled(match.points[:, 2:]) / max(filled(np.concatenate([ours, theirs])), 1), extent.prod() / whole


def _cells(positions: Array) -> tuple[Array, ...]:
    return tuple((positions * _CELLS).astype(int).clip(0, _CELLS - 1).T)
