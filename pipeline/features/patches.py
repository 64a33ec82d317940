"""SIFT's orientations and descriptors (Lowe 2004, sections 5 and 6), from a keypoint's layer of the pyramid.

Both read gradients on a square grid that is scaled and turned to the keypoint. Its samples lie closer
than the layer's blur, and every keypoint's weights are the same, so histograms are sums of vectors.
"""

import math

import numpy as np

from photolode.core.jit import kernel, subroutine
from photolode.core.lanemath import maximum, minimum, turns
from photolode.core.simd import (
    absolute,
    as_bytes,
    as_floats,
    as_ints,
    at,
    fma,
    load,
    select,
    splat,
    square_root,
    store,
    total,
)
from photolode.core.types import F32, I32, I64, U8
from photolode.pipeline.features.scalespace import Pyramid

BYTE_SCALE = 512  # unit-norm values above 0.5 are rare, so this fills a byte

_SIDE, _LANES = 20, 16  # gradients across the grid
_PITCH = _SIDE + 1  # samples across it
_GRADIENTS = -(-_SIDE * _PITCH // _LANES) * _LANES  # with a useless one at each row's end
_SAMPLES = _GRADIENTS + 2 * _LANES
_BINS, _SECOND_PEAK = 36, 0.8
_ORIENTING_STEP, _DESCRIBING_STEP = 9 / _SIDE, 15 / _SIDE  # in units of the keypoint's blur
_CLIP = 0.2

_ROWS, _COLUMNS = (np.stack(np.divmod(np.arange(_SAMPLES), _PITCH)) - _SIDE / 2).astype(np.float32)
_WINDOW = np.exp(-((_ROWS + 0.5) ** 2 + (_COLUMNS + 0.5) ** 2) * _ORIENTING_STEP**2 / (2 * 1.5**2))
_IN_CELLS = (np.arange(_SIDE)[:, None] + 0.5) * 5 / _SIDE - 2.5  # each gradient's place, from the middle
# Its share in each of the four cells across, under a Gaussian of half the descriptor's width.
_SHARES = np.maximum(1 - np.abs(_IN_CELLS - np.arange(-1.5, 2)), 0) * np.exp(-(_IN_CELLS**2) / 8)
_ACROSS, _DOWN = _SHARES.repeat(8, axis=1).astype(np.float32), _SHARES.astype(np.float32, order="C")
_DIRECTIONS = (1 - np.arange(8, dtype=np.float32) / 8).copy()  # in turns; they run against the clock


def describe(pyramid: Pyramid, extrema: F32, most: int) -> tuple[F32, U8]:
    """Up to `most` features of the first `extrema`: their frames, in the enlarged pixels; and RootSIFT."""
    frames, descriptors = np.empty((most, 4), np.float32), np.empty((most, 128), np.uint8)
    count = _describe(pyramid.values, pyramid.shapes, pyramid.layers, extrema, frames, descriptors)
    return frames[:count], descriptors[:count]


@subroutine
def _gradients(
    layer: F32, shape: I64, x: float, y: float, cos: float, sin: float, places: I32, work: F32
) -> None:
    """Leave their directions in `work[0]` and their sizes in `work[1]`. Those off the picture have none."""
    height, width, stride = shape
    across, down, inside, samples = work[0], work[1], work[2], work[3]
    for i in range(0, _SAMPLES, _LANES):
        u, v = load(_COLUMNS, i, _LANES), load(_ROWS, i, _LANES)
        free_x, free_y, zero = u * cos - v * sin + x, u * sin + v * cos + y, splat(np.float32(0), _LANES)
        held_x = minimum(maximum(free_x, zero), zero + (width - 1.01))
        held_y = minimum(maximum(free_y, zero), zero + (height - 1.01))
        left, top = as_ints(held_x), as_ints(held_y)
        store(places, i, top * stride + left)
        store(across, i, held_x - as_floats(left))
        store(down, i, held_y - as_floats(top))
        store(inside, i, select(absolute(free_x - held_x) + absolute(free_y - held_y) < 0.5, zero + 1, zero))
    for i in range(_PITCH * _PITCH):
        upper, lower = load(layer, at(places, i), 2), load(layer, at(places, i) + stride, 2)
        store(work[4], 2 * i, fma(lower - upper, splat(at(down, i), 2), upper))
    for i in range(_PITCH * _PITCH):
        first = at(work[4], 2 * i)
        samples[i] = first + (at(work[4], 2 * i + 1) - first) * across[i]
    for i in range(0, _GRADIENTS, _LANES):
        falling = load(samples, i + _PITCH + 1, _LANES) - load(samples, i, _LANES)
        rising = load(samples, i + 1, _LANES) - load(samples, i + _PITCH, _LANES)
        gu, gv = falling + rising, falling - rising
        seen = load(inside, i, _LANES) * load(inside, i + _PITCH + 1, _LANES)
        store(work[0], i, turns(gv, gu))
        store(work[1], i, square_root(gu * gu + gv * gv) * seen)


@subroutine
def _orientations(directions: F32, sizes: F32, votes: F32, out: F32) -> int:
    """The angles of the histogram's peaks; return how many. `votes` is (3, _BINS + 4) scratch."""
    votes[:] = 0
    for row in range(_SIDE):
        for i in range(row * _PITCH, row * _PITCH + _SIDE):
            slot = np.uint32(np.int32(at(directions, i) * np.float32(_BINS) + np.float32(2.5)))
            votes[i & 1, slot] += at(sizes, i) * at(_WINDOW, i)  # in turns, so that fewer sums wait
    plain, smooth, highest = votes[0], votes[2], np.float32(0)
    for i in range(2, _BINS + 3):
        plain[i] += votes[1, i]
    plain[2] += plain[_BINS + 2]
    plain[0], plain[1], plain[_BINS + 2], plain[_BINS + 3] = (
        plain[_BINS],
        plain[_BINS + 1],
        plain[2],
        plain[3],
    )
    for i in range(_BINS):
        smooth[i + 1] = plain[i] + plain[i + 4] + 4 * (plain[i + 1] + plain[i + 3]) + 6 * plain[i + 2]
        highest = max(highest, smooth[i + 1])
    smooth[0], smooth[_BINS + 1], count = smooth[_BINS], smooth[1], 0
    for i in range(_BINS):
        before, own, after = smooth[i], smooth[i + 1], smooth[i + 2]
        if before < own >= after and own >= _SECOND_PEAK * highest:
            out[count] = (
                (i + 0.5 * (before - after) / (before - 2 * own + after)) % _BINS * 2 * math.pi / _BINS
            )
            count += 1
    return count


@subroutine
def _root_sift(directions: F32, sizes: F32, cells: F32, out: U8) -> None:
    """Clipped as SIFT is, divided by the L1 norm, and the square roots taken."""
    cells[:] = 0
    for row in range(_SIDE):
        sums, zero = splat(np.float32(0), 32), splat(np.float32(0), 8)
        for column in range(_SIDE):
            away = absolute(load(_DIRECTIONS, 0, 8) - at(directions, row * _PITCH + column))
            shares = maximum(1 - 8 * minimum(away, 1 - away), zero) * at(sizes, row * _PITCH + column)
            sums = fma(splat(shares, 32), load(_ACROSS, 32 * column, 32), sums)
        for cell in range(4):
            store(cells, 32 * cell, load(cells, 32 * cell, 32) + sums * at(_DOWN, 4 * row + cell))
    found = load(cells, 0, 128)
    found = minimum(found, splat(np.float32(_CLIP * math.sqrt(total(found * found))), 128))
    found = square_root(found * (1 / max(total(found), 1e-20))) * BYTE_SCALE + 0.5
    store(out, 0, as_bytes(minimum(found, splat(np.float32(255), 128))))


@kernel
def _describe(
    values: F32, shapes: I64, layers: I64, extrema: F32, out_frames: F32, out_descriptors: U8
) -> int:
    places, work = np.empty(_SAMPLES, np.int32), np.zeros((5, 2 * _SAMPLES), np.float32)
    votes, angles = np.empty((3, _BINS + 4), np.float32), np.empty(_BINS, np.float32)
    cells, count = np.empty(128, np.float32), 0
    for i in range(len(extrema)):
        octave, x, y, blur = int(extrema[i, 0]), extrema[i, 2], extrema[i, 3], extrema[i, 4]
        layer, shape, unit = (
            values[layers[octave, int(extrema[i, 1]), 0] :],
            shapes[octave],
            2.0**octave,
        )
        _gradients(layer, shape, x, y, blur * _ORIENTING_STEP, 0.0, places, work)
        for angle in angles[: _orientations(work[0], work[1], votes, angles)]:
            if count == len(out_frames):
                return count
            step, frame = blur * _DESCRIBING_STEP, out_frames[count]
            _gradients(layer, shape, x, y, step * math.cos(angle), step * math.sin(angle), places, work)
            _root_sift(work[0], work[1], cells, out_descriptors[count])
            frame[0], frame[1], frame[2], frame[3] = x * unit + 0.5, y * unit + 0.5, 2 * blur * unit, angle
            count += 1
    return count
