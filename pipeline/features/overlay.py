"""Lay one picture over another at its `Placement`, and compare their pixels.

Features cannot tell a copy from the next shot on a tripod, so the pixels decide.
"""

from enum import IntEnum

import cv2
import numpy as np

from photolode.core.types import F32, F64, U8
from photolode.pipeline.features.placement import WORKING_SIDE, Placement

_COMPARED_SIDE = 400
_BLUR, _WINDOW = 1.5, 11  # pixels
# Compression spoils a picture evenly, and a person who moved spoils one spot.
_ALLOWED, _UNEVENNESS, _MOST_TYPICAL = 4.0, 3.0, 5.0  # grey levels, a ratio, grey levels
_FINE_BLUR, _FINE_ALLOWED, _FINE_UNEVENNESS = 0.7, 14.0, 4.0
_LEAST_CORRELATION, _LEAST_STRUCTURE = 0.75, 0.25  # the latter in grey levels
_MOST_GAIN = 1.1  # of detail, by the noise of a compression
_SEAM = 2.5  # times the steps beside it


class Likeness(IntEnum):
    NONE, ROUGH, CLOSE = range(3)  # ROUGH: but for a spot, such as a signature or a passer-by


def likeness(part: U8, whole: U8, placement: Placement) -> Likeness:
    """Of two RGB pictures, where `placement` carries `part` into `whole`. Their tones may differ."""
    coarse, fine = (overlaid(part, whole, placement, side) for side in (_COMPARED_SIDE, WORKING_SIDE))
    if not _agree_in_structure(coarse[0][..., 0], coarse[1][..., 0]):
        return Likeness.NONE
    for adjust in (lambda a, b: (a, b), _recoloured, lambda a, b: _recoloured(b, a)):
        if _agree_in_areas(*adjust(*coarse)) and _agree_in_details(*(p[..., 0] for p in adjust(*fine))):
            return Likeness.CLOSE
    return Likeness.ROUGH


def is_inset(part: U8, whole: U8, placement: Placement) -> bool:
    """Whether `whole` was built around `part`, as a border, a screen or a collage is.

    Then its brightness jumps along the part's edges, while a crop's edges cut through the scene.
    """
    sizes = [(pixels.shape[1], pixels.shape[0]) for pixels in (part, whole)]
    corners = placement.carry((0, 0, *sizes[0]), *sizes).round().clip(0, sizes[1]).astype(int)
    grey, seams = cv2.cvtColor(whole, cv2.COLOR_RGB2GRAY).astype(np.float32), []
    for lines, edges, (start, end) in ((grey.T, *corners.T), (grey, *corners.T[::-1])):
        steps = np.abs(lines[2:, start:end] - lines[:-2, start:end]).mean(
            axis=1
        )  # across each line but the outer
        for edge, inward in zip(edges, (1, -1), strict=True):
            if 1 < edge < len(lines) - 1:
                beside = steps[(edge + inward * np.arange(4, 12)).clip(0, len(steps) - 1)]
                seams.append(steps[max(edge - 3, 0) : edge + 1].max() > _SEAM * np.median(beside) + 2)
    return 2 * sum(seams) > len(seams)


def has_more_detail(large: U8, small: U8) -> bool:
    """Of two RGB pictures of one area: whether the larger shows anything finer."""

    def detail(pixels: U8) -> float:
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.int16)
        return float(sum(np.abs(np.diff(grey, axis=axis)).mean() for axis in (0, 1)))

    enlarged = np.asarray(cv2.resize(small, large.shape[1::-1], interpolation=cv2.INTER_LANCZOS4), np.uint8)
    return detail(large) > _MOST_GAIN * detail(enlarged)


def _recoloured(ours: F32, theirs: F32) -> tuple[F32, F32]:
    """`ours`, and `theirs` under the smooth change of all colours that brings it nearest."""

    def terms(pixels: F32) -> F32:
        y, u, v = np.moveaxis(pixels / 128 - 1, -1, 0)
        return np.stack([y**0, y, u, v, y * y, y * u, y * v, u * u, u * v, v * v, y * y * y], axis=-1)

    wanted, given = (blurred(pixels, _BLUR)[::4, ::4].reshape(-1, 3) for pixels in (ours, theirs))
    return ours, (terms(theirs) @ np.linalg.lstsq(terms(given), wanted, rcond=1e-3)[0]).clip(0, 255)


def _agree_in_areas(ours: F32, theirs: F32) -> bool:
    difference = np.abs(blurred(ours - theirs, _BLUR))
    # Codecs keep colour far more coarsely than brightness.
    weighted = np.maximum(difference[..., 0], 0.4 * difference[..., 1:].max(axis=2))
    means = cv2.blur(weighted, (_WINDOW, _WINDOW))
    typical = np.median(means)
    return bool(typical <= _MOST_TYPICAL and means.max() <= _ALLOWED + _UNEVENNESS * typical)


def _agree_in_structure(ours: F32, theirs: F32) -> bool:
    """Any two night skies are within a few grey levels of each other."""
    a, b = (blurred(grey, _BLUR) - blurred(grey, 4 * _BLUR) for grey in (ours, theirs))
    return bool((a * b).mean() > _LEAST_CORRELATION * max(a.std() * b.std(), _LEAST_STRUCTURE**2))


def _agree_in_details(ours: F32, theirs: F32) -> bool:
    """A digit or a bird. Each pixel may take any value that the other picture has within one pixel of it."""
    a, b = (blurred(grey, _FINE_BLUR) for grey in (ours, theirs))
    square = np.ones((3, 3), np.uint8)
    beyond = [np.maximum(x - cv2.dilate(y, square), cv2.erode(y, square) - x) for x, y in ((a, b), (b, a))]
    excess = np.maximum(*beyond).clip(0)
    return bool(excess.max() <= _FINE_ALLOWED + _FINE_UNEVENNESS * np.quantile(excess, 0.995))


def blurred(pixels: F32, sigma: float) -> F32:
    return np.asarray(cv2.GaussianBlur(pixels, (0, 0), sigma), np.float32)


def overlaid(part: U8, whole: U8, placement: Placement, most: int) -> tuple[F32, F32]:
    """In the frame of `part` without its rim, at a size that both pictures reach."""
    share = placement.scale
    side = min(max(part.shape[:2]), share * max(whole.shape[:2]), most)
    (ours, from_ours), (theirs, from_theirs) = _reduced(part, side), _reduced(whole, side / share)
    carry = np.linalg.inv(from_theirs) @ placement.map @ from_ours
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    carried = cv2.warpAffine(
        theirs, carry[:2], ours.shape[1::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    inner = slice(2, -2) if min(ours.shape[:2]) > 4 else slice(None)
    return ours[inner, inner], np.asarray(carried[inner, inner], np.float32)


def _reduced(pixels: U8, side: float) -> tuple[F32, F64]:
    """As luma and chroma; and the map from its pixels' numbers to shares of the longer side."""
    extent = np.array(pixels.shape[1::-1]) / max(pixels.shape[:2])
    size = np.maximum(np.round(extent * side), 1).astype(int)
    small = cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb), size.tolist(), interpolation=cv2.INTER_AREA)
    x, y = extent / size
    return small.astype(np.float32), np.array([[x, 0, x / 2], [0, y, y / 2], [0, 0, 1]])
