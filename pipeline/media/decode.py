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
from photolode.core.types import U8
from photolode.pipeline.media import depth, isoboxes, jpegxl, raw_heic, tiff, video
from photolode.pipeline.media.containers import Frame, Source, container_of
from photolode.pipeline.media.elongation import elongation, is_long
from photolode.pipeline.media.embedded import with_statements
from photolode.pipeline.media.errors import IsVideo, UnreadablePhoto
from photolode.pipeline.media.heic import Heic
from photolode.pipeline.media.metadata import (
    Metadata,
    attempt,
    focal_35mm,
    upright,
    xmp_orientation,
)
from photolode.pipeline.media.raw_heic import RawPhoto

Box: TypeAlias = tuple[float, float, float, float]

MAX_PIXELS = 400_000_000
MAX_BYTES = 4_000_000_000
THUMBNAIL, LARGE = 480, 1920  # pixels on a preview's longer side
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "PPM", "JPEG2000")  # those that Pillow reads alone

_LONGEST_PREVIEW = 6  # a panorama gets up to so many times the side that was asked for
_MOST_HASTY_STEP = 1.5  # after the decoder's own reduction, so small a step needs no filter against aliasing
_MOST_PROFILE_BYTES = 16_000  # a display's has a few hundred
_STARTS = re.compile(rb"\xff\xd8\xff|\x89PNG|II[*+]\0|MM\0[*+]|RIFF....WEBP|....ftypavi", re.DOTALL)
_EXIF = re.compile(rb"\xff\xd8.*?\xff\xe1..Exif|....ftypavi.*?infe.{8,10}Exif", re.DOTALL)  # up to its name


@dataclass(frozen=True)
class Picture:
    pixels: U8  # (h, w, 3) uint8
    width: int  # of the whole photo as displayed, before any crop or reduction
    height: int
    metadata: Metadata
    focal_35mm: int | None  # the focal length that would give this view on 35 mm film
    is_first_of_several: bool  # pages or frames
    bits: int  # of a channel, in the file
    is_cut_short: bool = False  # or else damaged, so that it was decoded only leniently


@dataclass(frozen=True)
class Preview:
    jpeg: bytes
    width: int  # of the photo as displayed
    height: int


def fingerprint(path: str) -> str:
    """The SHA-256 of a photo's bytes. Other files are refused from their header, unread."""
    with lenient(), opened(path), open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def decode(path: Source, side: int, box: Box | None = None, longest: int = 0, hasty: bool = False) -> Picture:
    """The photo, or its `box` in displayed pixels, reduced until no side exceeds `side`.

    A panorama or a scrolling screenshot may have `side` for each photo that it counts as, up to `longest`.
    `hasty` pixels serve features as well as the others, but not a comparison pixel by pixel.
    """
    if isinstance(path, Frame):
        return _decode_frame(path, side, box, longest)
    try:
        return _decode(path, side, box, longest, hasty)
    except UnreadablePhoto as damage:
        with lenient():  # a file that is cut short often holds most of its picture
            picture = _decode(path, side, box, longest, hasty)
        if np.ptp(picture.pixels, axis=(0, 1)).max() == 0:
            raise damage
        return replace(picture, is_cut_short=True)


def preview(path: Source, side: int) -> Preview:
    """What any browser can show."""
    picture = decode(path, side, longest=_LONGEST_PREVIEW * side)
    return Preview(_jpeg(Image.fromarray(picture.pixels), path), picture.width, picture.height)


def decode_with_thumbnail(path: Source, side: int, longest: int) -> tuple[Picture, bytes]:
    """As `decode`, and a JPEG from the same pixels: decoding them again would cost many times as much."""
    picture, most = decode(path, side, longest=longest, hasty=True), THUMBNAIL
    if is_long(picture.width, picture.height):
        most = min(round(most * elongation(picture.width, picture.height)), _LONGEST_PREVIEW * most)
    return picture, _jpeg(Image.fromarray(_shrunk(picture.pixels, most)), path)


def _shrunk(pixels: U8, most: int) -> U8:
    """Blurred against aliasing and then sampled, in half the time of Pillow's filters."""
    if (step := max(pixels.shape[:2]) / most) <= 1:
        return pixels
    import cv2

    taps, size = 2 * round(0.6 * step) + 1, [max(1, round(side / step)) for side in pixels.shape[1::-1]]
    return np.asarray(cv2.resize(cv2.GaussianBlur(pixels, (taps, taps), step / 3), size), np.uint8)


def _jpeg(image: Image.Image, path: Source) -> bytes:
    """Of the metadata in the photo at `path` it keeps the colour profile alone."""
    profile = None
    if not isinstance(path, Frame):
        with lenient(), opened(path) as photo:
            if not isinstance(photo, RawPhoto) and photo.mode in ("RGB", "RGBA"):
                profile = photo.info.get("icc_profile")
    fits = isinstance(profile, bytes) and len(profile) <= _MOST_PROFILE_BYTES
    image.save(file := io.BytesIO(), "JPEG", quality=80, optimize=True, icc_profile=profile if fits else None)
    return file.getvalue()


@contextmanager
def lenient() -> Iterator[None]:
    """Pillow then also passes over a PNG's damaged or huge metadata."""
    ImageFile.LOAD_TRUNCATED_IMAGES = True
    try:
        yield
    finally:
        ImageFile.LOAD_TRUNCATED_IMAGES = False


@contextmanager
def opened(path: str) -> Iterator[Image.Image | RawPhoto]:
    with open(path, "rb") as file:
        if not (size := os.fstat(file.fileno()).st_size):
            raise UnreadablePhoto("empty file")
        extra = raw_heic.extra_for(file)
        if not extra and container_of(file):
            raise IsVideo("a video, not a photo")
        if size > MAX_BYTES:
            raise UnreadablePhoto(f"{size / 1e9:.1f} GB, above the limit of {MAX_BYTES / 1e9:.0f} GB")
        if extra and not extra.is_installed:
            raise UnreadablePhoto(extra.reason)
        try:
            photo = RawPhoto(file) if extra is raw_heic.RAW else _image(file, heic=bool(extra))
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
        except tiff.UnsupportedTiff as kind:
            raise UnreadablePhoto(f"a kind of TIFF that is not supported: {kind}") from None
        except (InputError, MemoryError):
            raise
        except Exception as error:  # the decoders raise many types on damaged data
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                raise  # the disk failed; EINVAL is a seek to an offset that damaged content gave
            raise UnreadablePhoto(f"damaged image: {error}") from None


def _image(file: BinaryIO, heic: bool = False) -> Image.Image:
    file.seek(0)
    start = file.read(16)
    if tiff.START.match(start):
        return tiff.open_tiff(file)
    if jpegxl.START.match(start):
        return jpegxl.JpegXl(file)
    if (heic or start[4:11] == b"ftypavi") and (damage := isoboxes.damage(file)):
        raise OSError(damage)
    if heic:
        return Heic(file)
    try:
        return Image.open(file, formats=FORMATS)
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


def _decode(path: str, side: int, box: Box | None, longest: int, hasty: bool) -> Picture:
    with opened(path) as photo, open(path, "rb") as again:
        stored, bits = _unpacked(photo, again)
        exif = attempt(photo.getexif) or Image.Exif()
        metadata, tag = with_statements(photo, exif), _turn_left(photo, exif)
        width, height = stored.size[::-1] if tag in (5, 6, 7, 8) else stored.size
        part, scale = _part_and_scale(width, height, side, box, longest)
        if isinstance(stored, RawPhoto):
            stored = stored.developed(half=scale <= 0.5)
        stored.draft("RGB", (math.ceil(stored.width * scale), math.ceil(stored.height * scale)))
        image = depth.reduced(stored, max(1, int(max(stored.size) / (2 * scale * max(width, height)))))
        pixels = _cut(upright(image, tag), width, height, part, scale, hasty and not box)
        # An MPO's other pictures are previews.
        several = photo.format != "MPO" and bool(attempt(getattr, photo, "is_animated"))
        return Picture(pixels, width, height, metadata, attempt(focal_35mm, exif), several, bits)


def _decode_frame(frame: Frame, side: int, box: Box | None, longest: int) -> Picture:
    still, metadata = video.still_of(frame)
    width, height = still.size
    part, scale = _part_and_scale(width, height, side, box, longest)
    pixels = _cut(still.shown(scale), width, height, part, scale)
    return Picture(pixels, width, height, metadata, None, False, still.bits)


def _part_and_scale(width: int, height: int, side: int, box: Box | None, longest: int) -> tuple[Box, float]:
    x1, y1, x2, y2 = clipped(box, width, height) if box else (0, 0, width, height)
    if is_long(width, height):
        side = max(side, min(round(side * elongation(x2 - x1, y2 - y1)), longest))
    return (x1, y1, x2, y2), min(1.0, side / max(x2 - x1, y2 - y1))


def _cut(image: Image.Image, width: int, height: int, part: Box, scale: float, hasty: bool = False) -> U8:
    """`image` is the whole photo, upright and perhaps reduced. `hasty` is for a `part` that is all of it."""
    (x1, y1, x2, y2), sx, sy = part, image.width / width, image.height / height
    size = max(1, round((x2 - x1) * scale)), max(1, round((y2 - y1) * scale))
    if hasty and sx < 1 and 1 < sx / scale <= _MOST_HASTY_STEP:
        import cv2

        return np.asarray(cv2.resize(np.asarray(image), size, interpolation=cv2.INTER_LINEAR), np.uint8)
    if size == image.size == (x2 - x1, y2 - y1) == (width, height):
        return np.asarray(image)
    region = x1 * sx, y1 * sy, min(x2 * sx, image.width), min(y2 * sy, image.height)
    return np.asarray(image.resize(size, Image.Resampling.BICUBIC, region))


def _unpacked(photo: Image.Image | RawPhoto, file: BinaryIO) -> tuple[Image.Image | RawPhoto, int]:
    """What to take the pixels from, with its size settled; and the bits of a channel."""
    if isinstance(photo, RawPhoto):
        photo.unpack()
        return photo, photo.bits
    bits = depth.bits_of(photo, file)
    if photo.format != "PNG":
        return photo, bits
    photo.load()  # its EXIF may follow the pixels, whose damage must not pass for that of EXIF
    return (attempt(depth.at_full_depth, photo, file) or photo) if bits == 16 else photo, bits


def _turn_left(photo: Image.Image | RawPhoto, exif: Image.Exif) -> int | None:
    """The orientation that remains to be applied. That of RAW, HEIC and JPEG XL is their decoders' work."""
    if isinstance(photo, RawPhoto) or photo.format in ("HEIF", "JXL"):
        return None
    tag = attempt(exif.get, ExifTags.Base.Orientation)
    if tag and photo.format == "TIFF" and not isinstance(photo, tiff.TiffPage):
        photo.load()  # Pillow turns it now. Of a turn in XMP, its size knew nothing so far.
        return None
    return tag or xmp_orientation(photo)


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
