"""Shrink or enlarge a picture by Keys' cubic, which widens as it shrinks. The result is Pillow's `BICUBIC`
but for rounding, in a fifth of the time."""

from functools import lru_cache

import numpy as np

from photolode.core.jit import kernel
from photolode.core.lanemath import maximum, minimum
from photolode.core.simd import as_bytes, as_floats, at, fma, load, splat, store
from photolode.core.types import F32, I64, U8

_LANES = 64


def resized(pixels: U8, width: int, height: int) -> U8:
    """Of (h, w, 3) pixels."""
    out = np.empty(3 * width * height + 1, np.uint8)  # a pixel is written as four bytes
    _resize(
        np.ascontiguousarray(pixels), *_taps(pixels.shape[0], height), *_taps(pixels.shape[1], width), out
    )
    return out[:-1].reshape(height, width, 3)


@lru_cache(64)
def _taps(old: int, new: int) -> tuple[I64, F32]:
    """For each new pixel, the first old one that it reads, and the shares of those from there on."""
    spread, middles = max(old / new, 1), (np.arange(new) + 0.5) * old / new
    count = min(int(4 * spread) + 1, old)
    firsts = (middles - 2 * spread + 0.5).astype(np.int64).clip(0, old - count)
    t = np.abs(firsts[:, None] + np.arange(count) + 0.5 - middles[:, None]) / spread
    shares = np.where(t < 1, (1.5 * t - 2.5) * t * t + 1, -0.5 * (t - 1) * np.minimum(t - 2, 0) ** 2)
    return firsts, (shares / shares.sum(axis=1, keepdims=True)).astype(np.float32)


@kernel
def _resize(pixels: U8, tops: I64, down: F32, lefts: I64, across: F32, out: U8) -> None:
    size = 3 * pixels.shape[1]
    line, whole = np.zeros(size + 1, np.float32), size - size % _LANES
    darkest, lightest = splat(np.float32(0), 4), splat(np.float32(255), 4)
    for y in range(len(tops)):
        start, shares = tops[y] * size, down[y]
        for i in range(0, whole, _LANES):
            sums = splat(np.float32(0), _LANES)
            for k in range(len(shares)):
                row = as_floats(load(pixels, start + k * size + i, _LANES))
                sums = fma(row, splat(at(shares, k), _LANES), sums)
            store(line, i, sums)
        line[whole:] = 0
        for k in range(len(shares)):
            for i in range(whole, size):
                line[i] += at(shares, k) * np.float32(at(pixels, start + k * size + i))
        for x in range(len(lefts)):
            colour, first = splat(np.float32(0.5), 4), 3 * at(lefts, x)
            for k in range(across.shape[1]):
                colour = fma(
                    load(line, first + 3 * k, 4), splat(at(across, x * across.shape[1] + k), 4), colour
                )
            store(out, 3 * (y * len(lefts) + x), as_bytes(minimum(maximum(colour, darkest), lightest)))
