"""What a photo file holds besides its picture, and how that picture is encoded. It runs in a decoder."""

import hashlib
import io
import mmap
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageCms
from PIL.ExifTags import IFD, Base

from photolode.core.types import U8
from photolode.pipeline.media.decode import opened
from photolode.pipeline.media.depth import bits_of
from photolode.pipeline.media.filetags import Tags, read_tags
from photolode.pipeline.media.isoboxes import boxes
from photolode.pipeline.media.metadata import attempt
from photolode.pipeline.media.raw_heic import RawPhoto

RAW = "RAW"

_LOSSLESS = ("PNG", "TIFF", "BMP", "PPM")
_EXPOSURE = Base.ExposureTime, Base.FNumber, Base.ISOSpeedRatings, Base.ExposureBiasValue
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xff\xd0-\xd8]")
_USUAL_SEGMENTS = b"JF", b"Exif", b"http://ns.adobe.com/xap", b"ICC_", b"Photoshop", b"Adobe", b"Ducky"
_USUAL_BOXES = (
    b"ftyp",
    b"meta",
    b"mdat",
    b"free",
    b"JXL ",
    b"jxlc",
    b"jxlp",
    b"jxll",
    b"jbrd",
    b"brob",
    b"Exif",
    b"xml ",
)
_CLIP = re.compile(rb"ftyp(?:mp4|isom|qt)|mpvd|moov")
_SAME_COLOUR = 3  # levels, by which a profile may differ from sRGB and still be a spelling of it


@dataclass(frozen=True)
class Contents:
    format: str  # as Pillow names it, or RAW
    bits: int = 8  # of a channel
    is_lossless: bool = False
    tables: tuple[tuple[int, ...], ...] = ()  # a JPEG's quantisation steps: brightness, then colour
    profile: bytes | None = None  # ICC; None for sRGB
    tags: Tags = field(default_factory=dict)
    attachments: dict[str, str] = field(default_factory=dict)  # what each is in words, by its SHA-256
    declared_size: tuple[int, ...] = ()  # the sides that EXIF gives, the shorter first
    exposure: dict[int, float] = field(default_factory=dict)  # by EXIF tag

    @property
    def has_known_loss(self) -> bool:
        """Whether the file tells how far its compression may have moved a pixel."""
        return self.is_lossless or bool(self.tables)


def read_contents(path: str) -> Contents:
    with (
        opened(path) as photo,
        open(path, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        exif = attempt(photo.getexif) or Image.Exif()  # a PNG's may follow its pixels, as may its text
        inner = attempt(exif.get_ifd, IFD.Exif) or {}
        exposure = {int(tag): value for tag in _EXPOSURE if (value := attempt(float, inner.get(tag)))}
        if isinstance(photo, RawPhoto):
            return Contents(RAW, exposure=exposure)
        kind = "JPEG" if photo.format == "MPO" else str(photo.format)
        sides = [inner.get(tag) for tag in (Base.ExifImageWidth, Base.ExifImageHeight)]
        parts = list(_attachments(kind, file, data))
        if photo.info.get("depth_images") or photo.info.get("aux"):
            parts.append(("a depth or gain map", data[:]))
        return Contents(
            kind,
            bits_of(photo, file),
            _is_lossless(photo, data),
            tuple(map(tuple, getattr(photo, "quantization", {}).values())),
            _profile(photo),
            read_tags(photo, exif),
            {hashlib.sha256(part).hexdigest(): name for name, part in parts},
            tuple(sorted(side for side in sides if isinstance(side, int))),
            exposure,
        )


def converted(pixels: U8, profile: bytes | None, to: bytes | None) -> U8:
    """(h, w, 3) uint8, from one of the `Contents`' profiles to another."""
    ends = [io.BytesIO(end) if end else ImageCms.createProfile("sRGB") for end in (profile, to)]
    return np.asarray(ImageCms.profileToProfile(Image.fromarray(pixels), *ends))  # type: ignore[arg-type]


def _profile(photo: Image.Image) -> bytes | None:
    if not (profile := photo.info.get("icc_profile")):
        return None
    cube = (51 * np.indices((6, 6, 6), np.uint8)).reshape(3, 1, -1).T.copy()
    shown = attempt(converted, cube, profile, None)
    return None if shown is None or np.abs(shown - cube.astype(int)).max() <= _SAME_COLOUR else profile


def _is_lossless(photo: Image.Image, data: mmap.mmap) -> bool:
    if photo.format == "WEBP":
        return not frame_length(data)
    return photo.format in _LOSSLESS and "jpeg" not in str(photo.info.get("compression"))


def _attachments(kind: str, file: BinaryIO, data: mmap.mmap) -> Iterator[tuple[str, bytes]]:
    """The parts that are neither the picture nor its tags."""
    end = len(data)
    if kind == "JPEG":
        place = 2
        while (found := _JPEG_MARKER.search(data, place)) and (marker := found[0][1]) != 0xD9:
            place = found.end() + int.from_bytes(data[found.end() : found.end() + 2])
            body = data[found.end() + 2 : place]
            if 0xE0 <= marker <= 0xEF and not body.startswith(_USUAL_SEGMENTS):
                yield "data of its camera or editor", body
        end = found.end() if found else end
    elif kind == "PNG":
        end = 8
        while end < len(data) and data[end + 4 : end + 8] != b"IEND":
            end += 12 + int.from_bytes(data[end : end + 4])
        end += 12
    elif data[4:8] in (b"ftyp", b"JXL "):
        end = max(
            (last for _, _, last in takewhile(lambda box: box[0] in _USUAL_BOXES, boxes(file))), default=0
        )
    if (rest := data[end:]).strip(b"\0\xff\r\n "):
        further = "a further picture, such as a gain map" if b"\xff\xd8\xff" in rest else "appended data"
        yield "a motion clip" if _CLIP.search(rest) else further, rest


def frame_length(webp: bytes | mmap.mmap) -> int:
    """The bytes of a WebP's lossy picture; 0 if it has none."""
    place = 12
    while place < len(webp) and webp[place : place + 4] != b"VP8 ":
        place += 8 + (int.from_bytes(webp[place + 4 : place + 8], "little") + 1) // 2 * 2
    return int.from_bytes(webp[place + 4 : place + 8], "little")
