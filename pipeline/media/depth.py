"""Pixels of any depth, colour space and transparency as 8-bit RGB.

Cameras and scanners keep 10, 12 or 14 bits in 16, so white is set by the depth that is in use.
"""

import math
import re
from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from photolode.core.types import F32, Floats, Reals

_STRIP_PIXELS = 4_000_000
_WHITES = 1, 255, 1023, 4095, 16383, 65535
_BRIGHTEST = 16  # floats up to this are highlights above a white of 1, and no 8-bit levels
_AV1_DEPTH = re.compile(rb"av1C..(.)", re.DOTALL)
_JPEG_2000_DEPTH = re.compile(rb"\xff\x4f\xff\x51.{38}(.)", re.DOTALL)


class DecodedApart(Image.Image):
    """A Pillow image whose pixels another library decodes, when they are first needed."""

    bits: int  # of a channel, in the file
    is_animated = False
    _is_loaded = False

    def decoded(self) -> Image.Image:
        raise NotImplementedError

    def load(self) -> Any:
        if not self._is_loaded:
            image = self.decoded()
            self.im, self._mode, self._size, self._is_loaded = image.im, image.mode, image.size, True
        return super().load()


def reduced(image: Image.Image, factor: int) -> Image.Image:
    """RGB and `factor` times smaller. It works in strips, so that a huge photo is in memory only once."""
    image.load()  # only then is its mode certain
    if image.mode == "RGB" and not image.has_transparency_data:
        return image.reduce(factor) if factor > 1 else image
    rows = factor * max(1, _STRIP_PIXELS // (factor * image.width))
    boxes = [(0, top, image.width, min(top + rows, image.height)) for top in range(0, image.height, rows)]
    white = None
    if image.mode.startswith(("I", "F")):
        white = _white(max(float(_levels(image.crop(box)).max()) for box in boxes))
    result = Image.new("RGB", (math.ceil(image.width / factor), math.ceil(image.height / factor)))
    for box in boxes:
        strip = image.crop(box)
        if white:
            strip = Image.fromarray((_levels(strip) * (255 / white)).round().astype(np.uint8))
        if strip.has_transparency_data:
            strip = Image.alpha_composite(Image.new("RGBA", strip.size, "white"), strip.convert("RGBA"))
        result.paste(strip.convert("RGB").reduce(factor), (0, box[1] // factor))
    return result


def as_image(samples: Reals, mode: str, shown: Callable[[F32], Floats]) -> Image.Image:
    """`shown` takes a float32 strip of the (h, w, n) `samples` to the channels of `mode`, from 0 to 1."""
    height, width = samples.shape[:2]
    image, rows = Image.new(mode, (width, height)), max(1, _STRIP_PIXELS // 4 // width)
    for top in range(0, height, rows):
        strip = shown(np.nan_to_num(samples[top : top + rows].astype(np.float32), posinf=0, neginf=0))
        levels = (strip.clip(0, 1) * 255).round().astype(np.uint8)
        image.paste(Image.frombytes(mode, (width, len(levels)), levels.tobytes()), (0, top))
    return image


def range_of(samples: Reals, bits: int) -> tuple[float, float]:
    """Black and white for these (h, w, n) samples, which have `bits` in the file."""
    if samples.dtype.kind in "ub" and bits < 16:
        return 0, 2**bits - 1
    if samples.dtype.kind == "f":
        step = math.isqrt(samples.size // _STRIP_PIXELS) + 1
        some = np.nan_to_num(samples[::step, ::step].astype(np.float32), posinf=0, neginf=0)
        low, high = np.percentile(some, (1, 99)).tolist()
        top = max(high, -low)
        white = 1 if top < 1.25 else top if top < _BRIGHTEST else _white(top)
    else:
        low, high = float(samples.min()), float(samples.max())
        most = min(2**bits - 1, np.iinfo(samples.dtype.name).max)
        white = _white(max(high, -low - 1))
        white = most if white > most / 4 or (white > _WHITES[-1] and white > most / 256) else white
    # Signed samples have grey at zero, unless just a few of them fall slightly below black.
    return (-white if low < -abs(high) / 8 else 0), white


def in_srgb(linear: F32) -> F32:
    """Light from 0 to 1 under sRGB's curve."""
    linear = linear.clip(0, 1)
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def at_full_depth(png: Image.Image, file: BinaryIO) -> Image.Image:
    """Of a PNG's 16-bit colour Pillow keeps the high bytes, which for 12 bits in 16 are nearly black."""
    if png.mode not in ("RGB", "RGBA") or max(np.ravel(png.getextrema())[:6]) >= 64:
        return png
    import imagecodecs

    file.seek(0)
    samples = np.atleast_3d(imagecodecs.png_decode(file.read()))
    colours = samples[..., : 3 if samples.shape[2] > 2 else 1]
    white = _white(float(colours.max()))
    return as_image(colours, "RGB" if colours.shape[2] == 3 else "L", lambda strip: strip / white)


def bits_of(image: Image.Image, file: BinaryIO) -> int:
    """Of a channel in the file, before `image` is loaded. Pillow reduces most deep formats silently."""
    if isinstance(image, DecodedApart):
        return image.bits
    file.seek(0)
    if image.format == "PNG" and image.mode != "P":
        return file.read(25)[24]
    if image.format == "AVIF" and (found := _AV1_DEPTH.search(file.read(1 << 16))):
        return {0x40: 10, 0x60: 12}.get(found[1][0] & 0x60, 8)
    if image.format == "JPEG2000" and (found := _JPEG_2000_DEPTH.search(file.read(1 << 20))):
        return (found[1][0] & 127) + 1
    if image.format == "PPM" and image.mode == "RGB":
        arguments = image.tile[0].args  # type: ignore[attr-defined]
        return int(arguments[1]).bit_length() if isinstance(arguments, tuple) else 8
    return image.info.get("bit_depth") or {"1": 1, "I": 16, "F": 32}.get(image.mode[0], 8)


def _white(peak: float) -> float:
    return next((top for top in _WHITES if peak <= top), peak)


def _levels(grey: Image.Image) -> F32:
    return np.nan_to_num(np.asarray(grey, np.float32), posinf=0).clip(min=0)
