"""From a file to upright 8-bit RGB pixels of a working size.

Pillow's limits are process-wide, so these functions run in the worker processes of `decoder`.
"""

import errno
import hashlib
import io
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import BinaryIO, TypeAlias

import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from photolode.core.errors import InputError
from photolode.core.types import Array
from photolode.pipeline import depth, extras
from photolode.pipeline.extras import RawPhoto
from photolode.pipeline.metadata import Metadata, attempt, focal_35mm, read_metadata

Box: TypeAlias = tuple[float, float, float, float]

MAX_PIXELS = 400_000_000
MAX_BYTES = 4_000_000_000
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "AVIF", "GIF", "BMP", "PPM", "JPEG2000")

_MOST_PROFILE_BYTES = 16_000  # a display's has a few hundred
_STARTS = re.compile(rb"\xff\xd8\xff|\x89PNG|II\*\0|MM\0\*|RIFF....WEBP|....ftypavi", re.DOTALL)
_EXIF = re.compile(rb"\xff\xd8.*?\xff\xe1..Exif|....ftypavi.*?infe.{8,10}Exif", re.DOTALL)  # up to its name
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
    metadata: Metadata
    focal_35mm: int | None  # the focal length that would give this view on 35 mm film
    is_first_of_several: bool  # pages or frames
    bits: int = 8  # of a channel, in the file
    is_cut_short: bool = False  # or else damaged, so that it was decoded only leniently


@dataclass(frozen=True)
class Preview:
    jpeg: bytes
    width: int  # of the photo as displayed
    height: int


def fingerprint(path: str) -> str:
    """The SHA-256 of a photo's bytes. Other files are refused from their header, unread."""
    with _lenient(), opened(path), open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def decode(path: str, side: int, box: Box | None = None) -> Picture:
    """The photo, or its `box` in displayed pixels, reduced until no side exceeds `side`."""
    try:
        return _decode(path, side, box)
    except UnreadablePhoto as damage:
        with _lenient():  # a file that is cut short often holds most of its picture
            picture = _decode(path, side, box)
        if np.ptp(picture.pixels, axis=(0, 1)).max() == 0:
            raise damage
        return replace(picture, is_cut_short=True)


def preview(path: str, side: int) -> Preview:
    """What any browser can show. Of the metadata it keeps the colour profile alone."""
    picture, profile = decode(path, side), None
    with _lenient(), opened(path) as photo:
        if not isinstance(photo, RawPhoto) and photo.mode in ("RGB", "RGBA"):
            profile = photo.info.get("icc_profile")
    fits = isinstance(profile, bytes) and len(profile) <= _MOST_PROFILE_BYTES
    Image.fromarray(picture.pixels).save(
        file := io.BytesIO(), "JPEG", quality=80, optimize=True, icc_profile=profile if fits else None
    )
    return Preview(file.getvalue(), picture.width, picture.height)


@contextmanager
def _lenient() -> Iterator[None]:
    """Pillow then also passes over a PNG's damaged or huge metadata."""
    ImageFile.LOAD_TRUNCATED_IMAGES = True
    try:
        yield
    finally:
        ImageFile.LOAD_TRUNCATED_IMAGES = False


@contextmanager
def opened(path: str) -> Iterator[ImageFile.ImageFile | RawPhoto]:
    with open(path, "rb") as file:
        if not (size := os.fstat(file.fileno()).st_size):
            raise UnreadablePhoto("empty file")
        if size > MAX_BYTES:
            raise UnreadablePhoto(f"{size / 1e9:.1f} GB, above the limit of {MAX_BYTES / 1e9:.0f} GB")
        extra = extras.extra_for(file)
        if extra and not extra.is_installed:
            raise UnreadablePhoto(extra.reason)
        try:
            photo = RawPhoto(file) if extra is extras.RAW else _image(file, heic=extra is extras.HEIC)
            if math.prod(photo.size) > MAX_PIXELS:
                raise UnreadablePhoto(
                    f"{photo.size[0]} x {photo.size[1]} pixels, above the limit of "
                    f"{MAX_PIXELS // 1_000_000} megapixels"
                )
            yield photo
        except UnidentifiedImageError:
            file.seek(0)
            known = _STARTS.match(file.read(16))
            raise UnreadablePhoto(
                "damaged image: it is cut short, or of a kind that cannot be decoded"
                if known
                else "not an image in a supported format"
            ) from None
        except (InputError, MemoryError):
            raise
        except Exception as error:  # the decoders raise many types on damaged data
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                raise  # the disk failed; EINVAL is a seek to an offset that damaged content gave
            raise UnreadablePhoto(f"damaged image: {error}") from None


def _image(file: BinaryIO, heic: bool = False) -> ImageFile.ImageFile:
    if heic:
        import pillow_heif

        pillow_heif.register_heif_opener(decode_threads=1)
    try:
        return Image.open(file, formats=["HEIF"] if heic else FORMATS)
    except (OSError, ValueError, RuntimeError):
        file.seek(0)
        if not (exif := _EXIF.match(file.read(1 << 18))):
            raise
    # Pillow opens no JPEG or AVIF whose EXIF it cannot parse. Under another name it is passed over.
    file.seek(0)
    image = Image.open(
        io.BytesIO(data := file.read().replace(exif[0], exif[0][:-1] + b"_", 1)), formats=FORMATS
    )
    if image.format == "JPEG":  # its other fields may still be sound
        length = int.from_bytes(data[exif.end() - 6 : exif.end() - 4], "big")
        image.info["exif"] = b"Exif" + data[exif.end() : exif.end() + length - 6]
    return image


def _decode(path: str, side: int, box: Box | None) -> Picture:
    with opened(path) as photo, open(path, "rb") as again:
        stored = photo if isinstance(photo, RawPhoto) else depth.with_low_bytes(photo, lambda: _image(again))
        kind = None if isinstance(photo, RawPhoto) else photo.format
        if kind == "PNG":  # its EXIF may follow the pixels, whose damage must not pass for that of EXIF
            photo.load()  # type: ignore[union-attr]
        exif = attempt(photo.getexif) or Image.Exif()
        metadata = read_metadata(exif)
        # LibRaw and Pillow's TIFF reader turn the picture themselves, and report its displayed size.
        tag = None if kind in (None, "TIFF") else attempt(exif.get, ExifTags.Base.Orientation)
        width, height = stored.size[::-1] if tag in (5, 6, 7, 8) else stored.size
        x1, y1, x2, y2 = clipped(box, width, height) if box else (0, 0, width, height)
        scale = min(1.0, side / max(x2 - x1, y2 - y1))
        if isinstance(stored, RawPhoto):
            stored = stored.developed(half=scale <= 0.5)
        stored.draft("RGB", (math.ceil(stored.width * scale), math.ceil(stored.height * scale)))
        image = depth.reduced(stored, max(1, int(max(stored.size) / (2 * scale * max(width, height)))))
        if tag in _TO_UPRIGHT:
            image = image.transpose(_TO_UPRIGHT[tag])
        sx, sy = image.width / width, image.height / height
        size = max(1, round((x2 - x1) * scale)), max(1, round((y2 - y1) * scale))
        region = x1 * sx, y1 * sy, min(x2 * sx, image.width), min(y2 * sy, image.height)
        image = image.resize(size, Image.Resampling.BICUBIC, region)
        pixels = np.asarray(image)
        several = kind != "MPO" and bool(attempt(getattr, photo, "is_animated"))  # MPO's others are previews
        return Picture(pixels, width, height, metadata, attempt(focal_35mm, exif), several)


def clipped(box: Box, width: int, height: int) -> tuple[int, int, int, int]:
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
