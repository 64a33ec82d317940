"""From a file to upright 8-bit RGB pixels of a working size.

Pillow's limits are process-wide, so these functions run in the worker processes of `decoder`.
"""

import errno
import hashlib
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from photolode.core.errors import InputError
from photolode.core.types import Array

Box: TypeAlias = tuple[float, float, float, float]

MAX_PIXELS = 400_000_000
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "AVIF", "GIF", "BMP", "PPM", "JPEG2000")

_STRIP_PIXELS = 4_000_000
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class UnreadablePhoto(InputError):
    """The file's content is no photo that can be decoded. The message is the reason alone."""


@dataclass(frozen=True)
class Picture:
    pixels: Array  # (h, w, 3) uint8
    width: int  # of the whole photo as displayed, before any crop or reduction
    height: int


def fingerprint(path: str) -> str:
    """The SHA-256 of a photo's bytes. Other files are refused from their header, unread."""
    with _opened(path), open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def decode(path: str, side: int, box: Box | None = None) -> Picture:
    """The photo, or its `box` in displayed pixels, reduced until no side exceeds `side`."""
    try:
        return _decode(path, side, box)
    except UnreadablePhoto as damage:
        # A file that is cut short often holds most of its picture.
        ImageFile.LOAD_TRUNCATED_IMAGES = True
        try:
            picture = _decode(path, side, box)
        finally:
            ImageFile.LOAD_TRUNCATED_IMAGES = False
        if np.ptp(picture.pixels, axis=(0, 1)).max() == 0:
            raise damage
        return picture


@contextmanager
def _opened(path: str) -> Iterator[Image.Image]:
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size == 0:
            raise UnreadablePhoto("empty file")
        try:
            with Image.open(file, formats=FORMATS) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise UnreadablePhoto(
                        f"{image.width} x {image.height} pixels, above the limit of "
                        f"{MAX_PIXELS // 1_000_000} megapixels"
                    )
                yield image
        except UnidentifiedImageError:
            raise UnreadablePhoto("not an image in a supported format") from None
        except (InputError, MemoryError):
            raise
        except Exception as error:  # Pillow's plugins raise many types on damaged data
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                raise  # the disk failed; EINVAL is a seek to an offset that damaged content gave
            raise UnreadablePhoto(f"damaged image: {error}") from None


def _decode(path: str, side: int, box: Box | None) -> Picture:
    with _opened(path) as stored:
        turn = _turn(stored)
        sideways = turn in tuple(_TO_UPRIGHT[tag] for tag in (5, 6, 7, 8))
        width, height = stored.size[::-1] if sideways else stored.size
        x1, y1, x2, y2 = _clipped(box, width, height) if box else (0, 0, width, height)
        scale = min(1.0, side / max(x2 - x1, y2 - y1))
        stored.draft("RGB", (math.ceil(stored.width * scale), math.ceil(stored.height * scale)))
        image = _reduced(stored, max(1, int(max(stored.size) / (2 * scale * max(width, height)))))
        if turn is not None:
            image = image.transpose(turn)
        sx, sy = image.width / width, image.height / height
        size = max(1, round((x2 - x1) * scale)), max(1, round((y2 - y1) * scale))
        region = x1 * sx, y1 * sy, min(x2 * sx, image.width), min(y2 * sy, image.height)
        image = image.resize(size, Image.Resampling.BICUBIC, region)
        return Picture(np.asarray(image), width, height)


def _turn(image: Image.Image) -> Image.Transpose | None:
    if image.format == "TIFF":  # Pillow turns these itself, and reports their displayed size
        return None
    if image.format == "PNG":  # its EXIF may follow the pixels, whose damage must not pass for that of EXIF
        image.load()
    try:
        return _TO_UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # broken EXIF never costs the photo
        return None


def _clipped(box: Box, width: int, height: int) -> tuple[int, int, int, int]:
    """Whole pixels. Boxes that were drawn or rescaled often overshoot an edge by one."""
    x1, y1, x2, y2 = box
    if (
        x1 < -1
        or y1 < -1
        or x2 > width + 1
        or y2 > height + 1
        or x1 >= width
        or y1 >= height
        or min(x2, y2) <= 0
    ):
        shown = ",".join(f"{value:g}" for value in box)
        raise InputError(f"the box {shown} reaches outside the photo, which is {width} x {height} pixels")
    return (
        max(0, math.floor(x1)),
        max(0, math.floor(y1)),
        min(width, math.ceil(x2)),
        min(height, math.ceil(y2)),
    )


def _reduced(image: Image.Image, factor: int) -> Image.Image:
    """RGB and `factor` times smaller. It works in strips, so that a huge photo is in memory only once."""
    rows = factor * max(1, _STRIP_PIXELS // (factor * image.width))
    boxes = [(0, top, image.width, min(top + rows, image.height)) for top in range(0, image.height, rows)]
    white = None
    if image.mode.startswith(("I", "F")):  # go by the depth in use: cameras keep 10, 12 or 14 bits in 16
        peak = max(float(_levels(image.crop(box)).max()) for box in boxes)
        white = next((top for top in (1, 255, 1023, 4095, 16383, 65535) if peak <= top), peak)
    result = Image.new("RGB", (math.ceil(image.width / factor), math.ceil(image.height / factor)))
    for box in boxes:
        strip = image.crop(box)
        if white:
            strip = Image.fromarray((_levels(strip) * (255 / white)).round().astype(np.uint8))
        if strip.has_transparency_data:
            strip = Image.alpha_composite(Image.new("RGBA", strip.size, "white"), strip.convert("RGBA"))
        result.paste(strip.convert("RGB").reduce(factor), (0, box[1] // factor))
    return result


def _levels(grey: Image.Image) -> Array:
    return np.nan_to_num(np.asarray(grey, np.float32), posinf=0).clip(min=0)
