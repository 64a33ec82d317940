"""Whether two matched pictures are one shot, however one of them was cut, turned, toned or marked.

Spare copies ask far more, that nothing be lost. This only tells a copy from the next shot. A camera that has
moved shows something new at an edge of each picture, and an edit never does.
"""

from typing import NamedTuple

import cv2
import numpy as np

from photolode.core.types import F32, U8, Floats
from photolode.pipeline.features.overlay import Likeness, blurred, likeness, overlaid
from photolode.pipeline.features.placement import IN_PLACE, WORKING_SIDE, Placement, placement_of
from photolode.pipeline.features.verification import FIRM, VERIFIED, Match

_MOST_ERROR = 0.8  # pixels, the median
_LEAST_SIDE = 16  # pixels of what both show
_RIM = 0.2  # of a tilted picture's sides, where its corners may be empty
_SAME_SHAPE, _NEARLY_ALL = 0.03, 0.9
_EDGE, _BLANK = 3, 3.0  # pixels; grey levels about the median
# Fine detail is compared in windows. Under a mark the rest agrees almost exactly, and between shots less.
_FINE, _WINDOW, _SOFTENINGS = 0.8, 15, (0.6, 1.0, 1.5, 2.2)
_AGREEING, _CLEARLY_AGREEING, _MOST_OF_THE_MIDDLE, _LEAST_WINDOWS = 0.965, 0.95, 0.7, 30


class Shared(NamedTuple):
    ours: float  # the share of each picture's area that both show
    theirs: float
    is_marked: bool  # whether they differ in places


def shared_shot(ours: U8, theirs: U8, match: Match) -> Shared | None:
    """Of two RGB pictures of the working size, and the match from ours to theirs."""
    sizes = [(pixels.shape[1], pixels.shape[0]) for pixels in (ours, theirs)]
    is_same_shape = abs(np.log(np.divide(*sizes[0]) / np.divide(*sizes[1]))) < _SAME_SHAPE
    if not is_same_shape and _is_stretched(ours, theirs):
        return Shared(1, 1, False)
    placed = placement_of(match, *map(max, sizes)) if len(match) >= VERIFIED else None
    if placed and (placed.fits(*sizes) or placed.reversed.fits(*sizes[::-1])):
        found = _compared(ours, theirs, placed, 0, True)
        has_moved = (
            found and sizes[0] == sizes[1] and min(found[:2]) > _NEARLY_ALL and not placed.fills(*sizes)
        )
        return None if has_moved else found
    if len(match) >= FIRM and (tilted := _affine(match, *map(max, sizes))):
        adds_nothing = _adds_nothing(ours, theirs, tilted) or _adds_nothing(theirs, ours, tilted.reversed)
        return _compared(ours, theirs, tilted, _RIM, False) if adds_nothing else None
    if len(match) < 2 * FIRM and is_same_shape:
        return _compared(ours, theirs, IN_PLACE, 0, False)  # sky or a thumbnail has few features
    return None


def _is_stretched(ours: U8, theirs: U8) -> bool:
    """As the pictures of a training set are, which few features survive."""
    size = np.minimum(ours.shape[1::-1], theirs.shape[1::-1]).tolist()
    a, b = (
        np.asarray(cv2.resize(own, size, interpolation=cv2.INTER_AREA), np.uint8) for own in (ours, theirs)
    )
    return min(size) >= _LEAST_SIDE and likeness(a, b, IN_PLACE) is Likeness.CLOSE


def _affine(match: Match, ours: int, theirs: int) -> Placement | None:
    source, target = np.c_[match.points[:, :2], np.ones(len(match))], match.points[:, 2:].astype(float)
    kept = np.ones(len(source), bool)
    for _ in range(3):
        fitted = np.linalg.lstsq(source[kept], target[kept])[0].T
        errors = np.hypot(*(source @ fitted.T - target).T)
        kept = errors <= 2 * np.median(errors)
    found = Placement(np.r_[fitted, [[0, 0, 1]]])
    is_flat = abs(np.linalg.det(found.map)) < 1e-4
    return None if is_flat or np.median(errors) > _MOST_ERROR * max(found.scale / ours, 1 / theirs) else found


def _adds_nothing(ours: U8, theirs: U8, placed: Placement) -> bool:
    """Whether ours lies well within theirs, or is blank where it does not, as a tilt leaves its corners."""
    rows, columns = np.indices(ours.shape[:2])[:, ::2, ::2]
    points = _carried(placed, np.stack([columns, rows], axis=-1) / max(ours.shape[:2])) * max(
        theirs.shape[:2]
    )
    beyond = np.maximum(-points, points - theirs.shape[1::-1]).max(axis=-1)
    if not (outside := beyond > _EDGE).any():
        return bool((beyond < -_EDGE).mean() > 0.99)
    grey = ours[::2, ::2].mean(axis=-1)[outside]
    is_plain = np.quantile(np.abs(grey - np.median(grey)), 0.8) <= _BLANK
    return bool(is_plain and abs(np.arctan2(placed.map[1, 0], placed.map[0, 0])) > np.radians(1))


def _compared(ours: U8, theirs: U8, placed: Placement, rim: float, may_be_marked: bool) -> Shared | None:
    size, other = (np.array(pixels.shape[1::-1]) for pixels in (ours, theirs))
    corners = _carried(placed.reversed, np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * other / other.max())
    low, high = ((size.max() * own).clip(0, size) for own in (corners.min(axis=0), corners.max(axis=0)))
    inset = rim * (high - low)
    (x1, y1), (x2, y2) = np.ceil(low + inset).astype(int), (high - inset + 1e-6).astype(int)
    if min(x2 - x1, y2 - y1) < _LEAST_SIDE:
        return None
    side, part = max(x2 - x1, y2 - y1), np.ascontiguousarray(ours[y1:y2, x1:x2])
    within = Placement(placed.map @ np.array([[side, 0, x1], [0, side, y1], [0, 0, size.max()]]) / size.max())
    alike = likeness(part, theirs, within)
    if alike is not Likeness.CLOSE and not (may_be_marked and _share_details(part, theirs, within, alike)):
        return None
    area = float((high - low).prod())
    there = area * abs(np.linalg.det(placed.map)) * (other.max() / size.max()) ** 2
    return Shared(float(area / size.prod()), min(float(there / other.prod()), 1), alike is not Likeness.CLOSE)


def _share_details(part: U8, whole: U8, placed: Placement, alike: Likeness) -> bool:
    """In most of the places that have any; and in the middle, if a frame or a logo outweighs the rest."""
    a, b = _equally_sharp(*(own[..., 0] for own in overlaid(part, whole, placed, WORKING_SIDE)))
    a, b = (blurred(grey, _FINE) - blurred(grey, 3 * _FINE) for grey in (a, b))
    step = _WINDOW // 2
    aa, bb, ab = (cv2.blur(own, (_WINDOW, _WINDOW))[step::step, step::step] for own in (a * a, b * b, a * b))
    energy, correlation = np.maximum(aa, bb), ab / np.sqrt(np.maximum(aa * bb, 1e-6))
    if alike is Likeness.ROUGH and (rich := energy >= max(float(np.median(energy)), 1)).any():
        return bool(np.median(correlation[rich]) >= _AGREEING)
    middle = tuple(slice(n // 5, n - n // 5) for n in energy.shape)
    telling = correlation[middle][energy[middle] >= 1]
    return len(telling) >= _LEAST_WINDOWS and bool(
        (telling >= _CLEARLY_AGREEING).mean() >= _MOST_OF_THE_MIDDLE
    )


def _equally_sharp(a: F32, b: F32) -> tuple[F32, F32]:
    def sharpness(grey: F32) -> float:
        soft = blurred(grey, 1)
        return float(np.abs(grey - soft).mean() / max(np.abs(soft - blurred(grey, 3)).mean(), 1e-6))

    soft, sharp = sorted((a, b), key=sharpness)
    wanted, choices = sharpness(soft), (sharp, *(blurred(sharp, sigma) for sigma in _SOFTENINGS))
    return soft, min(choices, key=lambda own: abs(sharpness(own) - wanted))


def _carried(placed: Placement, points: Floats) -> Floats:
    return points @ placed.map[:2, :2].T + placed.map[:2, 2]
