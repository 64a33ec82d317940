"""Pixels of any depth, colour space and transparency as 8-bit RGB.

Cameras and scanners keep 10, 12 or 14 bits in 16, so white is set by the depth that is in use.
"""

import math
import re
import sys
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageChops, ImageFile

from photolode.core.types import Array

_STRIP_PIXELS = 4_000_000
_WHITES = 1, 255, 1023, 4095, 16383, 65535
_DEEP_COLOUR = re.compile(r"(RGB[AX]?;16)([LBN])")


def reduced(image: Image.Image, factor: int) -> Image.Image:
    """RGB and `factor` times smaller. It works in strips, so that a huge photo is in memory only once."""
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


def with_low_bytes(image: ImageFile.ImageFile, reopen: Callable[[], ImageFile.ImageFile]) -> Image.Image:
    """Of 16-bit colour Pillow keeps the high bytes, which for 12 bits in 16 are nearly black.

    Read again in the other byte order, the file gives the low ones.
    """
    modes = [tile.args[0] if isinstance(tile.args, tuple) else tile.args for tile in image.tile]
    if not modes or not (deep := _DEEP_COLOUR.fullmatch(str(modes[0]))):
        return image
    peak = max(np.ravel(image.getextrema())[:6])
    if peak >= 64:
        return image
    little = deep[2] == "L" or (deep[2] == "N" and sys.byteorder == "little")
    swapped, low = deep[1] + ("B" if little else "L"), reopen()
    low.tile = [
        tile._replace(args=(swapped, *tile.args[1:]) if isinstance(tile.args, tuple) else swapped)
        for tile in low.tile
    ]
    scale = 255 / _white(256 * int(peak) + 255)
    high = image.convert("RGB").point(lambda value: min(round(256 * value * scale), 255))
    return ImageChops.add(high, low.convert("RGB").point(lambda value: round(value * scale)))


def _white(peak: float) -> float:
    return next((top for top in _WHITES if peak <= top), peak)


def _levels(grey: Image.Image) -> Array:
    return np.nan_to_num(np.asarray(grey, np.float32), posinf=0).clip(min=0)
