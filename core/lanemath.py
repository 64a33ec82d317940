"""Functions of `simd`'s vectors that no instruction gives."""

import math

import numpy as np

from photolode.core.jit import subroutine
from photolode.core.simd import Vector, absolute, as_ints, nearest_whole, select, view


@subroutine
def minimum(a: Vector, b: Vector) -> Vector:
    return select(a < b, a, b)


@subroutine
def maximum(a: Vector, b: Vector) -> Vector:
    return select(b < a, a, b)


@subroutine
def power_of_two(x: Vector) -> Vector:
    """Within 4 parts in a million, for x up to 127. Below -100 it stays at that."""
    x = maximum(x, x * 0 - 100)
    whole = nearest_whole(x)
    rest = x - whole
    near = 1 + rest * (0.69312420 + rest * (0.24022349 + rest * (0.05590643 + rest * 0.00967101)))
    return view(view(near, np.int32) + as_ints(whole) * (1 << 23), np.float32)


@subroutine
def gelu(x: Vector) -> Vector:
    """x Φ(x), with erf within 3e-7 by Abramowitz & Stegun's 7.1.28."""
    size = absolute(x)
    z = size * math.sqrt(0.5)
    base = 0.0092705272 + z * (0.0001520143 + z * (0.0002765672 + z * 0.0000430638))
    tail = 1 / (1 + z * (0.0705230784 + z * (0.0422820123 + z * base)))
    for _ in range(4):
        tail = tail * tail
    return 0.5 * (x + size - size * tail)


@subroutine
def turns(y: Vector, x: Vector) -> Vector:
    """The direction of (x, y) in whole turns, from 0 to 1, within a hundredth of a degree."""
    across, along = absolute(y), absolute(x)
    ratio = minimum(across, along) / (maximum(across, along) + 1e-20)
    square = ratio * ratio
    found = ratio * (0.15912117 + square * (-0.05185397 + square * (0.02476102 - square * 0.00705473)))
    found = select(along < across, 0.25 - found, found)
    found = select(x < 0, 0.5 - found, found)
    return select(y < 0, 1 - found, found)
