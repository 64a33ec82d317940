"""Where one picture would lie in another, by their features, if both were one shot. See also `overlay`."""

from dataclasses import dataclass

import numpy as np

from photolode.core.types import F64, Floats
from photolode.pipeline.features.verification import Match
from photolode.pipeline.media.decode import Box

_MOST_ERROR = 0.8  # pixels, the median; a hand-held camera never returns so exactly
WORKING_SIDE = 800  # pixels, as the quality standard finds its features
_OVERHANG = 0.015  # of a side, by which a fitted edge may miss
_MOST_STRETCH = 1.03
_EDGE_ERROR = 2.0  # pixels of the coarser picture, by which two frames may differ and be one


@dataclass(frozen=True)
class Placement:
    """A shift, a scale and quarter turns, in shares of each picture's longer side."""

    map: Floats  # (3, 3)

    @property
    def reversed(self) -> "Placement":
        return Placement(np.linalg.inv(self.map))

    @property
    def scale(self) -> float:
        return float(np.abs(self.map[:2, :2]).max())

    def carry(self, box: Box, part: tuple[int, int], whole: tuple[int, int]) -> F64:
        """Its least and greatest corner, from a picture of the size `part` to one of `whole`, in pixels."""
        corners = np.reshape(box, (2, 2)) / max(part) @ self.map[:2, :2].T + self.map[:2, 2]
        return np.sort(corners * max(whole), axis=0)

    def fits(self, part: tuple[int, int], whole: tuple[int, int]) -> bool:
        """Whether a picture of the size `part` then lies within one of the size `whole`."""
        return bool(np.abs(self.carry((0, 0, *part), part, whole) / whole - 0.5).max() <= 0.5 + _OVERHANG)

    def fills(self, part: tuple[int, int], whole: tuple[int, int]) -> bool:
        """Whether the two then have one frame."""
        pixel = max(whole) / min(max(part), max(whole), WORKING_SIDE)
        return bool(
            np.abs(self.carry((0, 0, *part), part, whole) - [(0, 0), whole]).max() <= _EDGE_ERROR * pixel
        )

    @property
    def is_turned(self) -> bool:
        return bool(self.map[0, 0] <= 0 or self.map[1, 1] <= 0)


IN_PLACE = Placement(np.eye(3))


def placement_of(match: Match, ours: int = WORKING_SIDE, theirs: int = WORKING_SIDE) -> Placement | None:
    """None unless the points agree on one to a pixel. `ours` and `theirs` are the longer sides."""
    source, target = match.points[:, :2].astype(float), match.points[:, 2:].astype(float)
    order = [0, 1] if abs(match.map[0, 0]) > abs(match.map[0, 1]) else [1, 0]
    source, kept = source[:, order], np.ones(len(source), bool)
    for _ in range(3):
        centre, goal = source[kept].mean(axis=0), target[kept].mean(axis=0)
        spread = np.maximum(np.square(source[kept] - centre).sum(axis=0), 1e-12)
        scale = ((source[kept] - centre) * (target[kept] - goal)).sum(axis=0) / spread
        errors = np.hypot(*((source - centre) * scale + goal - target).T)
        kept = errors <= 2 * np.median(errors)
    pixel = max(np.abs(scale).max() / min(ours, WORKING_SIDE), 1 / min(theirs, WORKING_SIDE))
    if (
        np.median(errors) > _MOST_ERROR * pixel
        or not np.abs(scale).max() < _MOST_STRETCH * np.abs(scale).min()
    ):
        return None
    found = np.diag([0.0, 0, 1])
    found[[0, 1], order], found[:2, 2] = scale, goal - centre * scale
    return Placement(found)
