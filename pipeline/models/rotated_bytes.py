"""Rows of floats as bytes, for dot products.

In a transformer a few channels dwarf the others, and would take all of a byte's range. So both sides of a
product are first turned by the same rotation, which spreads each channel over its group and leaves the
product as it was: random signs, then a Hadamard transform (Ashkboos et al. 2024).
"""

import numpy as np

from photolode.core.jit import kernel
from photolode.core.lanemath import maximum
from photolode.core.simd import absolute, as_bytes, fma, hadamard, load, smallest, splat, store
from photolode.core.types import F32, I32, U8, U32

GROUP = 128  # channels that are mixed; a row is a whole number of groups
ZERO = 128  # as an unsigned byte

_LANES = 64
# Without them, the mean of a group would gather in one channel. These are the digits of a fixed number.
_SIGNS = np.unpackbits(np.frombuffer(bytes.fromhex("243f6a8885a308d313198a2e03707344"), np.uint8))
_SIGNS = ((2.0 * _SIGNS - 1) / GROUP**0.5).astype(np.float32)


def unsigned(x: F32) -> tuple[U32, F32]:
    """Four bytes in each number, counted from `ZERO`; and each row's unit."""
    found, units = np.empty(x.shape, np.uint8), np.empty(len(x), np.float32)
    _round(x, found, units)
    return found.view(np.uint32), units


def signed(x: F32) -> tuple[I32, F32, I32]:
    """Likewise, counted from 0; and each row's sum."""
    found, units = unsigned(x)
    sums = np.empty(len(x), np.int32)
    _center(found.view(np.uint8), sums)
    return found.view(np.int32), units, sums


@kernel
def _round(x: F32, out: U8, out_units: F32) -> None:
    width = x.shape[1]
    turned = np.empty(width, np.float32)
    for row in range(len(x)):
        for i in range(0, width, GROUP):
            store(turned, i, hadamard(load(x, row * width + i, GROUP) * load(_SIGNS, 0, GROUP)))
        largest = splat(np.float32(1e-20), _LANES)
        for i in range(0, width, _LANES):
            largest = maximum(largest, absolute(load(turned, i, _LANES)))
        out_units[row] = unit = smallest(0 - largest) / np.float32(-127)
        scale, middle = splat(np.float32(1) / unit, _LANES), splat(np.float32(ZERO + 0.5), _LANES)
        for i in range(0, width, _LANES):
            store(out, row * width + i, as_bytes(fma(load(turned, i, _LANES), scale, middle)))


@kernel
def _center(out: U8, out_sums: I32) -> None:
    for row in range(len(out)):
        own, found = out[row], np.int32(0)
        for i in range(len(own)):
            found = np.int32(found + own[i])
            own[i] ^= ZERO
        out_sums[row] = found - ZERO * len(own)
