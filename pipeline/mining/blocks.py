"""How well one picture's brightness accounts for another's, in JPEG's blocks of 8 x 8 cosines.

Saving a JPEG rounds each cosine to a multiple of its step. So a source lies within half a step of its
copy, anywhere; and whatever is made from a JPEG gathers at those multiples, on its *grid*.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import cv2
import numpy as np
from PIL import Image

from photolode.core.types import F32, F64, I64, U8, Floats

Window: TypeAlias = tuple[int, int, int, int]  # x1, y1, x2, y2
Render: TypeAlias = Callable[[Window], F32]

KERNELS = Image.Resampling.LANCZOS, Image.Resampling.BICUBIC, Image.Resampling.BILINEAR

_WINDOW = 640  # pixels a side, from which the statistics are taken
_STRIP = 256  # rows at a time, where the whole picture is compared
_CLEAR = 1.5  # steps; smaller cosines tell nothing, since all pictures gather at zero
_LEAST_STEPS = 3, 5, 10, 20  # finer steps drown in the rounding of pixels; coarser ones outlast more noise
_LEAST_COSINES = 30

_ONE_WAY = np.cos(np.pi / 16 * np.outer(np.arange(8), 2 * np.arange(8) + 1)) / 2
_ONE_WAY[0] /= np.sqrt(2)
_DCT = np.kron(_ONE_WAY, _ONE_WAY).T.astype(np.float32)
_FINE = np.add.outer(np.arange(8), np.arange(8)).ravel()[1:] >= 4


@dataclass(frozen=True)
class Fit:
    """Of a picture, and the best rendering of it from another. Amounts are RMS, in grey levels."""

    excess: float  # what the picture has beyond the rendering and its own rounding
    novelty: float  # the same, if the rendering may also be sharpened or softened
    texture: float  # the picture's own variation within blocks
    sharpness: float  # its fine detail, as a multiple of that of a plain rendering
    roundings: I64  # (63,), by frequency: its cosines that are large enough to show how they were rounded
    misses: I64  # those of them that the rendering's do not round to
    missed: float | None  # their share, where the steps are coarse; None if there are too few
    grid: float  # how the rendering gathers on the picture's grid: 0 for not at all, 1 for exactly
    certainty: float  # of that, in standard errors
    render: Render


def fit(picture: U8, steps: F32, other: U8) -> Fit:
    """`picture` and `other` are (h, w) uint8 of one frame. `steps`: (64,), zeros unless it is a JPEG."""
    window = _busiest(picture)
    pixels = _blocks(part_of(picture, window))
    kept = (pixels.min(axis=1) > 0) & (pixels.max(axis=1) < 255)  # clipping moves a block off the grid
    kept |= kept.mean() < 0.1
    own, steps = (pixels[kept] @ _DCT)[:, 1:], steps[1:]

    def cosines(rendered: F32) -> F32:
        return (_blocks(rendered)[kept] @ _DCT)[:, 1:]

    def excess(rendered: F32) -> float:
        return _rms(_beyond(own, rendered, steps))

    renders = _renderers(other, picture.shape)
    found = [cosines(render(window)) for render in renders]
    nearest = int(np.argmin(list(map(excess, found))))
    terms = np.stack([cosines(term) for term in _terms(renders[nearest], window)], axis=-1)
    clear = np.abs(found[nearest]) >= _CLEAR * steps
    weights = np.linalg.lstsq(terms[clear], own[clear], rcond=None)[0]
    filtered, rendered, render = terms @ weights, found[nearest], renders[nearest]
    if len(renders) > 1 and excess(filtered) < excess(rendered):  # a resize may also sharpen, soften or shift
        rendered, render = filtered, partial(_filtered, render, weights)
    certainty, grid = max(_gathering(found[nearest], steps), _gathering(filtered, steps))
    novel = min(_beyond(own, rendered, steps), _beyond(own, filtered, steps), key=_rms)
    rounded = (np.abs(rendered) >= _CLEAR * steps) & (steps > 1)
    roundings, misses = (
        rounded.sum(axis=0),
        (rounded & (np.abs(own - rendered) > steps / 2 + 0.5)).sum(axis=0),
    )
    count = roundings[coarse := steps >= _LEAST_STEPS[1]].sum()
    return Fit(
        excess=excess(rendered),
        novelty=_rms(novel),
        texture=_rms(own),
        sharpness=_rms(own[:, _FINE]) / max(_rms(found[0][:, _FINE]), 0.1),
        roundings=roundings,
        misses=misses,
        missed=float(misses[coarse].sum() / count) if count >= 2 * _LEAST_COSINES else None,
        grid=grid,
        certainty=certainty,
        render=render,
    )


def excess_by_block(picture: U8, steps: F32, render: Render) -> F64:
    """`Fit.excess` for every block of the picture, those that its edges cut included."""
    height, width = picture.shape
    found = []
    for top in range(0, height, _STRIP):
        window = 0, top, width, min(top + _STRIP, height)
        own, rendered = (_blocks(part) @ _DCT for part in (part_of(picture, window), render(window)))
        found.append(np.sqrt(np.square(_beyond(own, rendered, steps)).mean(axis=1)))
    return np.concatenate(found)


def _beyond(own: F32, rendered: F32, steps: F32) -> F64:
    """Encoders that save bytes round towards zero, by up to a whole step."""
    return (np.abs(own - rendered) - np.where(np.abs(own) < np.abs(rendered), 1, 0.5) * steps).clip(0)


def _gathering(rendered: F32, steps: F32) -> tuple[float, float]:
    """The certainty and the strength."""
    multiples = np.abs(rendered) / np.maximum(steps, 1)
    found = [(0.0, 0.0)]
    for least in _LEAST_STEPS:
        chosen = multiples[(multiples >= _CLEAR) & (steps >= least)]
        if (distinct := len(np.unique(chosen))) >= _LEAST_COSINES:  # a drawing repeats a few blocks
            strength = float(np.cos(2 * np.pi * chosen).mean())
            found.append((strength * (2 * distinct) ** 0.5, strength))
    return max(found)


def _renderers(other: U8, shape: tuple[int, ...]) -> list[Render]:
    """The ways in which programs resize. The first keeps most detail without inventing any."""
    if other.shape == shape:
        return [partial(part_of, other)]
    down, across = np.divide(other.shape, shape)

    def around(window: Window) -> tuple[U8, tuple[float, float, float, float]]:
        """The part of `other` that any kernel reaches, and the window's place in it."""
        scale = np.array([across, down])
        corners, reach = np.reshape(window, (2, 2)) * scale, 4 * np.maximum(scale, 1)
        (left, top), (right, bottom) = (corners + np.outer([-1, 1], reach)).clip(0).astype(int)
        inside = np.minimum(corners, other.shape[::-1]) - (left, top)
        return other[top:bottom, left:right], tuple(inside.ravel().tolist())

    def filtered(kernel: Image.Resampling, gamma: float, window: Window) -> F32:
        near, box = around(window)
        if gamma != 1:
            near = np.power(np.arange(256), gamma, dtype=np.float32)[near]
        resized = Image.fromarray(near).resize((window[2] - window[0], window[3] - window[1]), kernel, box)
        return np.asarray(resized, np.float32).clip(0, 255**gamma) ** (1 / gamma)

    def sampled(kernel: int, window: Window) -> F32:
        near, (x, y, _, _) = around(window)
        carry = np.array([[across, 0, x + (across - 1) / 2], [0, down, y + (down - 1) / 2]])
        flags, size = kernel | cv2.WARP_INVERSE_MAP, (window[2] - window[0], window[3] - window[1])
        return cv2.warpAffine(near, carry, size, flags=flags, borderMode=cv2.BORDER_REPLICATE).astype(
            np.float32
        )

    def averaged(window: Window) -> F32:
        near, box = around(window)
        for start, end, count in zip(box[:2], box[2:], np.subtract(window[2:], window[:2]), strict=True):
            sums = np.pad(near.cumsum(axis=1, dtype=np.float64), [(0, 0), (1, 0)])
            edges = np.linspace(start, end, count + 1)
            whole = edges.astype(int).clip(max=near.shape[1] - 1)
            near = (np.diff(sums[:, whole] + near[:, whole] * (edges - whole)) * count / (end - start)).T
        return near.astype(np.float32)

    plain = [cv2.INTER_LINEAR, cv2.INTER_CUBIC] if max(other.shape) < 2**15 - 1 else []  # OpenCV's limit
    return [
        *(partial(filtered, kernel, 1) for kernel in (*KERNELS, Image.Resampling.NEAREST)),
        partial(filtered, KERNELS[0], 2.2),  # in linear light
        averaged,
        *(partial(sampled, kernel) for kernel in plain),
    ]


def _terms(render: Render, window: Window) -> list[F32]:
    """Their sums are the rendering under any mild filter, and with its size rounded in another way."""
    x1, y1, x2, y2 = window
    rendered, (y, x) = render(window), np.ogrid[y1:y2, x1:x2]
    blurred = [np.asarray(cv2.GaussianBlur(rendered, (0, 0), sigma), np.float32) for sigma in (0.6, 1.5)]
    across, down = (np.asarray(cv2.Sobel(rendered, -1, *d, ksize=1), np.float32) for d in ((1, 0), (0, 1)))
    stretched = [slope * np.float32(place / _WINDOW) for slope, place in ((across, x), (down, y))]
    return [rendered, *(rendered - soft for soft in blurred), across, down, *stretched]


def _filtered(render: Render, weights: F32, window: Window) -> F32:
    return np.stack(_terms(render, window), axis=-1) @ weights


def _busiest(picture: U8) -> Window:
    """Whole blocks."""
    height, width = (length // 8 * 8 or length for length in picture.shape)
    windows = {
        (x, y, min(x + _WINDOW, width), min(y + _WINDOW, height))
        for x in (max(width - _WINDOW, 0) * n // 32 * 8 for n in range(5))
        for y in (max(height - _WINDOW, 0) * n // 32 * 8 for n in range(5))
    }
    return max(
        sorted(windows),
        key=lambda w: np.abs(np.diff(picture[w[1] : w[3] : 8, w[0] : w[2]].astype(int))).sum(),
    )


def part_of(picture: U8, window: Window) -> F32:
    x1, y1, x2, y2 = window
    return picture[y1:y2, x1:x2].astype(np.float32)


def _blocks(pixels: F32) -> F32:
    """(n, 64). The last row and column are repeated to fill a block, as encoders do."""
    filled = np.pad(pixels, [(0, -length % 8) for length in pixels.shape], "edge")
    return filled.reshape(-1, 8, filled.shape[1] // 8, 8).swapaxes(1, 2).reshape(-1, 64)


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.square(values).mean()))
