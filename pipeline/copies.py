"""Whether one picture is a copy of another, or of a part of it.

Features say where it would lie. They cannot tell a copy from the next shot on a tripod, so the pixels decide.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from photolode.core.types import Array
from photolode.pipeline.verify import Match

_MOST_ERROR = 0.8  # pixels, the median; a hand-held camera never returns so exactly
_WORKING_SIDE = 800  # at which features were found
_OVERHANG = 0.015  # of a side, by which a fitted edge may miss
_COMPARED_SIDE = 400
_BLUR, _WINDOW = 1.5, 11  # pixels
# Compression spoils a picture evenly, and a person who moved spoils one spot.
_ALLOWED, _UNEVENNESS, _MOST_TYPICAL = 4.0, 3.0, 5.0  # grey levels, a ratio, grey levels


@dataclass(frozen=True)
class Placement:
    """A shift, a scale for each axis and quarter turns, in shares of each picture's longer side."""

    map: Array  # (3, 3)

    @property
    def reversed(self) -> "Placement":
        return Placement(np.linalg.inv(self.map))

    def fits(self, part: tuple[int, int], whole: tuple[int, int]) -> bool:
        """Whether a picture of the size `part` then lies within one of the size `whole`."""
        corners = self.map[:2] @ np.array([(0, 0, max(part)), (*part, max(part))]).T / max(part)
        return bool(np.abs(corners.T * max(whole) / whole - 0.5).max() <= 0.5 + _OVERHANG)


IN_PLACE = Placement(np.eye(3))


def placement_of(match: Match, ours: int = _WORKING_SIDE, theirs: int = _WORKING_SIDE) -> Placement | None:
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
    pixel = max(np.abs(scale).max() / min(ours, _WORKING_SIDE), 1 / min(theirs, _WORKING_SIDE))
    if np.median(errors) > _MOST_ERROR * pixel or np.abs(scale).min() < 1e-3:
        return None
    found = np.diag([0.0, 0, 1])
    found[[0, 1], order], found[:2, 2] = scale, goal - centre * scale
    return Placement(found)


def shows_the_same(part: Array, whole: Array, placement: Placement) -> bool:
    """Of two RGB pictures, where `placement` carries `part` into `whole`."""
    difference = _difference(part, whole, placement)
    typical = np.median(difference)
    return bool(typical <= _MOST_TYPICAL and difference.max() <= _ALLOWED + _UNEVENNESS * typical)


def detail(pixels: Array) -> int:
    """The bytes that a fine JPEG of it takes."""
    return len(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 98])[1])


def _difference(part: Array, whole: Array, placement: Placement) -> Array:
    """The mean in each window, at a size that both pictures reach."""
    share = np.abs(placement.map[:2, :2]).max()
    side = min(max(part.shape[:2]), share * max(whole.shape[:2]), _COMPARED_SIDE)
    (ours, from_ours), (theirs, from_theirs) = _reduced(part, side), _reduced(whole, side / share)
    carry = np.linalg.inv(from_theirs) @ placement.map @ from_ours
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    theirs = cv2.warpAffine(
        theirs, carry[:2], ours.shape[1::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    difference = np.abs(cv2.GaussianBlur(ours - theirs, (0, 0), _BLUR))
    # Codecs keep colour far more coarsely than brightness.
    weighted = np.maximum(difference[..., 0], 0.4 * difference[..., 1:].max(axis=2))
    inner = weighted[2:-2, 2:-2] if min(weighted.shape) > 4 else weighted
    return cv2.blur(inner, (_WINDOW, _WINDOW))


def _reduced(pixels: Array, side: float) -> tuple[Array, Array]:
    """As luma and chroma; and the map from its pixels' numbers to shares of the longer side."""
    extent = np.array(pixels.shape[1::-1]) / max(pixels.shape[:2])
    size = np.maximum(np.round(extent * side), 1).astype(int)
    small = cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb), size.tolist(), interpolation=cv2.INTER_AREA)
    x, y = extent / size
    return small.astype(np.float32), np.array([[x, 0, x / 2], [0, y, y / 2], [0, 0, 1]])
