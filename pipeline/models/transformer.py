"""A transformer's layers as kernels, on (tokens, width) float32.

Dense layers multiply in 16-bit integers, twice as many at a time as floats. Each row of either side has
its own scale, which leaves an error of about one part in 4,000: less than half precision's.
In `rotated_bytes` they multiply twice as many again, with an error of about one part in 100.
"""

import math

import numpy as np

from photolode.core.checks import floats
from photolode.core.cpu import PATH
from photolode.core.distance import BLOCK, ROWS, Factors, new_block, six_from, store_tile, tile
from photolode.core.jit import kernel, subroutine
from photolode.core.lanemath import gelu, minimum, power_of_two
from photolode.core.screen import rounded
from photolode.core.simd import Vector, as_floats, at, fma, load, splat, store, total
from photolode.core.threads import for_blocks, share
from photolode.core.types import F32, I32
from photolode.pipeline.models import rotated_bytes
from photolode.pipeline.models.attention import HEAD

PLAIN, GELU, TANH_GELU, _ADD = range(4)


class Dense:
    def __init__(self, weight: F32, bias: F32, scale: F32 | float = 1, *, in_bytes: bool = False) -> None:
        """`scale * (x @ weight.T + bias)`. Only a layer that `suits_bytes` may be `in_bytes`."""
        self._in_bytes, self._origin = in_bytes, np.zeros(weight.shape[1], np.float32)
        if in_bytes:
            packed, units, sums = rotated_bytes.signed(floats(weight))
            starts = sums * -rotated_bytes.ZERO
        else:
            (packed, units, _), starts = (
                rounded(floats(weight), self._origin),
                np.zeros(len(weight), np.int32),
            )
        panels = new_block(packed.size // BLOCK).view(np.int32).reshape(-1, packed.shape[1], BLOCK)
        panels[:] = packed.reshape(len(panels), BLOCK, -1).transpose(0, 2, 1)
        self._weights = panels, starts, floats(units * scale), floats(bias * scale)

    def __call__(self, x: F32, activation: int = PLAIN) -> F32:
        return self._into(new_block(len(x), len(self._weights[1]), zeroed=False), x, activation)

    def add_to(self, out: F32, x: F32) -> None:
        self._into(out, x, _ADD)

    def _into(self, out: F32, x: F32, mode: int) -> F32:
        packed, units = rotated_bytes.unsigned(x) if self._in_bytes else rounded(x, self._origin)[:2]
        count = len(self._weights[0])
        for_blocks(
            lambda own: _dense(packed, units, *self._weights, own.start, own.stop, mode, out),
            count,
            share(count, 1),
        )
        return out


def suits_bytes(width: int) -> bool:
    """Whether a layer with so many inputs is quicker in bytes on this CPU."""
    return bool(PATH.mixed_dot) and width % rotated_bytes.GROUP == 0


def layer_norm(x: F32, scale_and_bias: tuple[F32, F32], epsilon: float) -> F32:
    scale, bias = scale_and_bias
    _layer_norm(x, scale, bias, epsilon, out := new_block(len(x), x.shape[1], zeroed=False))
    return out


@subroutine
def _tanh_gelu(x: Vector) -> Vector:
    """x (1 + tanh u) / 2, which is x / (1 + exp -2u)."""
    power = x * (1 + 0.044715 * x * x) * (-2 * math.sqrt(2 / math.pi) * math.log2(math.e))
    return x / (1 + power_of_two(minimum(power, x * 0 + 100)))


@kernel
def _dense(
    packed: Factors,
    units: F32,
    panels: I32,
    starts: I32,
    scales: F32,
    bias: F32,
    first: int,
    last: int,
    mode: int,
    out: F32,
) -> None:
    n, width = out.shape
    zeros, sums = np.zeros(n, np.int32), np.empty((ROWS, BLOCK), np.int32)
    for panel in range(first, last):
        column, block = panel * BLOCK, panels[panel]
        for top in range(0, n, ROWS):
            store_tile(sums, tile(block, packed, six_from(top, n - 1), zeros))
            for row in range(top, min(top + ROWS, n)):
                whole = load(sums, (row - top) * BLOCK, BLOCK) + load(starts, column, BLOCK)
                found = fma(
                    as_floats(whole) * at(units, row), load(scales, column, BLOCK), load(bias, column, BLOCK)
                )
                if mode == _ADD:
                    found = found + load(out, row * width + column, BLOCK)
                elif mode == GELU:
                    found = gelu(found)
                elif mode == TANH_GELU:
                    found = _tanh_gelu(found)
                store(out, row * width + column, found)


@kernel
def _layer_norm(x: F32, scale: F32, bias: F32, epsilon: float, out: F32) -> None:
    width = x.shape[1]
    for start in range(0, x.size, width):
        sums = squares = splat(np.float32(0), HEAD)
        for i in range(0, width, HEAD):
            sums = sums + load(x, start + i, HEAD)
        mean = total(sums) / width
        for i in range(0, width, HEAD):
            gap = load(x, start + i, HEAD) - mean
            squares = fma(gap, gap, squares)
        unit = 1 / math.sqrt(total(squares) / width + epsilon)
        for i in range(0, width, HEAD):
            standard = (load(x, start + i, HEAD) - mean) * unit
            store(out, start + i, fma(standard, load(scale, i, HEAD), load(bias, i, HEAD)))
