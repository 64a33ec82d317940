"""SIFT's Gaussian pyramid and the extrema of its differences (Lowe 2004, sections 3 and 4).

The picture is enlarged first; Lowe doubles it. An octave is made a band of rows at a time, each layer
trailing the one that it blurs, so the work stays in the cache. Only the layers that keypoints are
described on are held whole. The others are rings of their latest rows.
"""

import math
from dataclasses import dataclass

import numpy as np

from photolode.core.distance import new_block
from photolode.core.jit import kernel, subroutine
from photolode.core.lanemath import maximum, minimum
from photolode.core.simd import absolute, at, bits, fma, load, lowest_bit, prefetch, select, splat, store
from photolode.core.types import F32, I32, I64, U8

SIGMA, STEPS = 1.6, 3  # the blur of an octave's first layer, and the layers that double it
LAYERS = STEPS + 3
_RAW = LAYERS  # the enlarged picture, which counts as blurred by 1
_BORDER, _MOVES = 5, 4  # pixels without keypoints; how often the search for an exact place may move
_EDGE_RATIO = 10
_BAND, _RING = 8, 64  # rows
_WIDE, _LANES, _MARGIN = 64, 16, 16
_SPARE = 128  # floats past the last row, for the last vector's reach


def _blurs() -> tuple[F32, I64]:
    """For each layer, half of the filter that makes it from the one before, and its radius."""
    sigmas = np.sqrt(np.diff(np.square([1, *SIGMA * 2 ** (np.arange(LAYERS) / STEPS)])))[:, None]
    radii, offsets = np.ceil(3.2 * sigmas), np.arange(_MARGIN)
    taps = np.exp(-0.5 * (offsets / sigmas) ** 2) * (offsets <= radii)
    return (taps / (2 * taps.sum(1, keepdims=True) - 1)).astype(np.float32), radii.astype(np.int64).ravel()


_TAPS, _RADII = _blurs()
_LEADS = _MOVES + 1 + _RADII.sum() - np.append(_RADII.cumsum(), 0)  # rows ahead of the search


@dataclass(frozen=True)
class Pyramid:
    values: F32  # float32
    shapes: I64  # (octaves, 3): height, width, and the floats from row to row
    layers: I64  # (octaves, LAYERS + 1, 2): where each starts in `values`, and the mask of its row numbers


def detect(pixels: U8, zoom: float, contrast: float, size_power: float, room: F32) -> tuple[Pyramid, F32]:
    """The pyramid of (h, w, 3) RGB `pixels`, in the float32 `room` if that is large enough; and its extrema.

    These are (n, 6): octave, layer, then x, y and blur in the octave's pixels, and strength. They are ordered
    by that strength times their size to the `size_power`: a large one is still there in a view from afar.
    """
    shapes, layers, size = _layout(*(round(zoom * side) for side in pixels.shape[:2]))
    pyramid = Pyramid(room if len(room) >= size else np.zeros(size, np.float32), shapes, layers)
    found = np.empty((pixels.size // 12 + 64, 6), np.float32)  # one for four pixels; noise has one for thirty
    aligned = layers + np.array([-pyramid.values.ctypes.data % 64 // 4, 0])
    rows = new_block(2 + 4 * (LAYERS - 1), shapes[:, 2].max(initial=0) + 2 * _WIDE)  # `lines`, then `gaps`
    least = contrast * 255 / STEPS
    count = _detect(np.ascontiguousarray(pixels), zoom, shapes, aligned, least, rows, pyramid.values, found)
    merit = found[:count, 5] * (found[:count, 4] * 2 ** found[:count, 0]) ** size_power
    found = found[np.argsort(-merit, kind="stable")]
    repeated = np.append(False, (found[1:] == found[:-1]).all(axis=1))[: len(found)]
    return Pyramid(pyramid.values, shapes, aligned), found[~repeated]


def _layout(height: int, width: int) -> tuple[I64, I64, int]:
    shapes, layers, size = [], [], 0
    while min(height, width) > 2 * _BORDER + 2:
        stride = -(-width // _WIDE) * _WIDE + _LANES  # no power of two, or a column would share a cache set
        shapes.append((height, width, stride))
        for layer in range(LAYERS + 1):
            whole = 1 <= layer <= STEPS or height <= _RING
            layers.append((size, -1 if whole else _RING - 1))
            size += stride * (height if whole else _RING)
        height, width = (height + 1) // 2, (width + 1) // 2
    return (
        np.array(shapes, np.int64).reshape(-1, 3),
        np.array(layers, np.int64).reshape(-1, LAYERS + 1, 2),
        size + _SPARE,
    )


@subroutine
def _row(layers: I64, layer: int, y: int, stride: int) -> int:
    return at(layers, 2 * layer) + (y & at(layers, 2 * layer + 1)) * stride


@subroutine
def _reflected(index: int, length: int) -> int:
    return length - 1 - abs(length - 1 - abs(index))


@subroutine
def _source(place: int, zoom: float, length: int) -> tuple[int, float]:
    """The pixel before a place of the enlarged picture, and the share of the next."""
    exact = min(max((place + 0.5) / zoom - 0.5, 0), length - 1)
    before = min(int(exact), length - 2)
    return before, exact - before


@subroutine
def _enlarge(pixels: U8, y: int, zoom: float, columns: I32, shares: F32, line: F32, out: F32) -> None:
    """Row `y` of the enlarged grey picture. `columns` and `shares` are its pixels' `_source`."""
    height, width = pixels.shape[:2]
    above, share = _source(y, zoom, height)
    first, lower = 3 * width * above, np.float32(share / 1000)
    for x in range(width):
        i, j = first + 3 * x, first + 3 * (width + x)
        top = np.int32(299 * at(pixels, i) + 587 * at(pixels, i + 1) + 114 * at(pixels, i + 2))
        bottom = np.int32(299 * at(pixels, j) + 587 * at(pixels, j + 1) + 114 * at(pixels, j + 2))
        line[x] = np.float32(top) * np.float32(1 / 1000) + np.float32(np.int32(bottom - top)) * lower
    for x in range(len(columns)):
        left = at(line, at(columns, x))
        out[x] = left + (at(line, at(columns, x) + 1) - left) * at(shares, x)


@subroutine
def _blur_down(values: F32, rows: I64, taps: F32, radius: int, width: int, lines: F32) -> None:
    """Two rows, from those that start at `rows[:2 * radius + 2]`. Each of these is read once."""
    for x in range(0, width, _WIDE):
        above, below = (
            load(values, at(rows, radius) + x, _WIDE),
            load(values, at(rows, radius + 1) + x, _WIDE),
        )
        first, second = above * at(taps, 0), below * at(taps, 0)
        for k in range(1, radius + 1):
            tap, higher = splat(at(taps, k), _WIDE), load(values, at(rows, radius - k) + x, _WIDE)
            first, lower = fma(higher + below, tap, first), load(values, at(rows, radius + 1 + k) + x, _WIDE)
            second, above, below = fma(above + lower, tap, second), higher, lower
        store(lines[0], _MARGIN + x, first)
        store(lines[1], _MARGIN + x, second)


@subroutine
def _blur_across(line: F32, taps: F32, radius: int, width: int, values: F32, target: int, ahead: int) -> None:
    """Into the row at `target`. Meanwhile the one `ahead`, which is written next, comes into the cache."""
    for k in range(1, radius + 1):
        line[_MARGIN - k], line[_MARGIN + width - 1 + k] = line[_MARGIN + k], line[_MARGIN + width - 1 - k]
    for x in range(_MARGIN, _MARGIN + width, _WIDE):
        for i in range(0, _WIDE, _LANES):
            prefetch(values, ahead + x + i - _MARGIN)
        sums = load(line, x, _WIDE) * at(taps, 0)
        for k in range(1, radius + 1):
            sums = fma(load(line, x - k, _WIDE) + load(line, x + k, _WIDE), splat(at(taps, k), _WIDE), sums)
        store(values, target + x - _MARGIN, sums)


@subroutine
def _differences(values: F32, layers: I64, y: int, shape: I64, gaps: F32) -> None:
    """Row `y` of each difference, into the ring `gaps`: (differences, 4, floats)."""
    _, width, stride = shape
    for layer in range(LAYERS - 1):
        low, high = _row(layers, layer, y, stride), _row(layers, layer + 1, y, stride)
        target = (4 * layer + (y & 3)) * gaps.shape[2]
        for x in range(0, width, _LANES):
            store(gaps, target + x, load(values, high + x, _LANES) - load(values, low + x, _LANES))


@subroutine
def _peaks(gaps: F32, layer: int, y: int, x: int, least: float) -> int:
    """The bits of those _LANES pixels from `x` that are strong, and extreme among their 26 neighbours."""
    floats = gaps.shape[2]
    own = load(gaps, (4 * layer + (y & 3)) * floats + x, _LANES)
    low, high = own, own
    # The six nearest leave few vectors with a candidate.
    for other, row, column in ((0, -1, 0), (0, 1, 0), (0, 0, -1), (0, 0, 1), (-1, 0, 0), (1, 0, 0)):
        neighbour = load(gaps, (4 * (layer + other) + ((y + row) & 3)) * floats + x + column, _LANES)
        low, high = minimum(low, neighbour), maximum(high, neighbour)
    passed = bits(least < absolute(own)) & bits(select(own < 0, own - low, high - own) <= 0)
    if passed:
        for other in range(layer - 1, layer + 2):
            for row in range(y - 1, y + 2):
                start = (4 * other + (row & 3)) * floats + x
                for column in range(start - 1, start + 2):
                    neighbour = load(gaps, column, _LANES)
                    low, high = minimum(low, neighbour), maximum(high, neighbour)
        passed &= bits(select(own < 0, own - low, high - own) <= 0)
    return passed


@subroutine
def _gap(values: F32, layers: I64, stride: int, layer: int, y: int, x: int) -> float:
    low, high = _row(layers, layer, y, stride), _row(layers, layer + 1, y, stride)
    return np.float64(at(values, high + x) - at(values, low + x))


@subroutine
def _refine(values: F32, layers: I64, shape: I64, s: int, y: int, x: int, least: float, out: F32) -> bool:
    """Move to the peak of a quadratic fit. Keep it in `out[1:]` unless it is weak or lies on an edge."""
    height, width, stride = shape
    first_y = y
    for _ in range(_MOVES + 1):
        own = _gap(values, layers, stride, s, y, x)
        left, right = _gap(values, layers, stride, s, y, x - 1), _gap(values, layers, stride, s, y, x + 1)
        up, down = _gap(values, layers, stride, s, y - 1, x), _gap(values, layers, stride, s, y + 1, x)
        fine, coarse = _gap(values, layers, stride, s - 1, y, x), _gap(values, layers, stride, s + 1, y, x)
        gx, gy, gs = (right - left) / 2, (down - up) / 2, (coarse - fine) / 2
        xx, yy, ss = left + right - 2 * own, up + down - 2 * own, fine + coarse - 2 * own
        xy = xs = ys = 0.0
        for a, b in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
            xy += a * b / 4 * _gap(values, layers, stride, s, y + a, x + b)
            xs += a * b / 4 * _gap(values, layers, stride, s + a, y, x + b)
            ys += a * b / 4 * _gap(values, layers, stride, s + a, y + b, x)
        minor_x, minor_y, minor_s = yy * ss - ys * ys, xs * ys - xy * ss, xy * ys - xs * yy
        cross, flat = xy * xs - xx * ys, xx * yy - xy * xy
        scale = -1 / (xx * minor_x + xy * minor_y + xs * minor_s)
        dx = scale * (minor_x * gx + minor_y * gy + minor_s * gs)
        dy = scale * (minor_y * gx + (xx * ss - xs * xs) * gy + cross * gs)
        ds = scale * (minor_s * gx + cross * gy + flat * gs)
        if not abs(dx) + abs(dy) + abs(ds) < width:
            return False
        if max(abs(dx), abs(dy), abs(ds)) < 0.5:
            out[1], out[2], out[3], out[4] = s, x + dx, y + dy, SIGMA * math.exp2((s + ds) / STEPS)
            out[5] = abs(own + (gx * dx + gy * dy + gs * ds) / 2)
            return out[5] >= least and (xx + yy) ** 2 * _EDGE_RATIO < (_EDGE_RATIO + 1) ** 2 * flat
        x, y, s = x + round(dx), y + round(dy), s + round(ds)
        inside = _BORDER <= x < width - _BORDER and _BORDER <= y < height - _BORDER
        if not (inside and 1 <= s <= STEPS and abs(y - first_y) <= _MOVES):
            return False
    return False


@kernel
def _detect(
    pixels: U8, zoom: float, shapes: I64, layers: I64, least: float, out_rows: F32, out_values: F32, out: F32
) -> int:
    widest = shapes[0, 1] if len(shapes) else 0
    columns, shares = np.empty(widest, np.int32), np.empty(widest, np.float32)
    for x in range(widest):
        columns[x], shares[x] = _source(x, zoom, pixels.shape[1])
    lines, gaps = out_rows[:2], out_rows[2:].reshape(LAYERS - 1, 4, -1)
    rows, count = np.empty(2 * _MARGIN, np.int64), 0
    for octave in range(len(shapes)):
        own, shape = layers[octave], shapes[octave]
        height, width, stride = shape
        for top in range(-_RING + _BAND, height, _BAND):
            for step in range(0 if octave else -1, LAYERS):
                layer = _RAW if step < 0 else step
                source, radius = layer - 1 if layer else _RAW, _RADII[max(step, 0)]
                begin = max(top + _LEADS[layer], 0)
                for y in range(begin, min(top + _BAND + _LEADS[layer], height)):
                    target = _row(own, layer, y, stride)
                    if layer == _RAW:
                        _enlarge(pixels, y, zoom, columns, shares, lines[0], out_values[target:])
                    elif octave and not layer:
                        start = _row(layers[octave - 1], STEPS, 2 * y, shapes[octave - 1, 2])
                        for x in range(width):
                            store(out_values, target + x, load(out_values, start + 2 * x, 1))
                    else:
                        taps, line = _TAPS[layer], (y - begin) % 2
                        if line == 0:
                            for k in range(2 * radius + 2):
                                rows[k] = _row(own, source, _reflected(y + k - radius, height), stride)
                            _blur_down(out_values, rows, taps, radius, width, lines)
                        ahead = _row(own, layer, y + 1, stride)
                        _blur_across(lines[line], taps, radius, width, out_values, target, ahead)
            for y in range(max(top, _BORDER - 2), min(top + _BAND, height - _BORDER)):
                _differences(out_values, own, y + 1, shape, gaps)
                for layer in range(1, STEPS + 1 if y >= _BORDER else 1):
                    for first in range(0, width - _BORDER, _LANES):
                        passed = _peaks(gaps, layer, y, first, 0.8 * least)
                        while passed:
                            x, passed = first + lowest_bit(passed), passed & passed - 1
                            if _BORDER <= x < width - _BORDER and count < len(out):
                                out[count, 0] = octave
                                count += _refine(out_values, own, shape, layer, y, x, least, out[count])
    return count
