"""HEIC and camera RAW, whose decoders are installed apart: how to know such a file, and how to read RAW."""

import io
import re
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, BinaryIO

from PIL import Image
from PIL.ExifTags import Base

from photolode.pipeline.metadata import attempt


@dataclass(frozen=True)
class Extra:
    format: str
    module: str
    package: str

    @property
    def reason(self) -> str:
        """Why such a file is skipped without it."""
        return f"{self.format} needs {self.package}"

    @property
    def is_installed(self) -> bool:
        return find_spec(self.module) is not None


HEIC, RAW = EXTRAS = Extra("HEIC", "pillow_heif", "pillow-heif"), Extra("camera RAW", "rawpy", "rawpy")

_HEIC_START = re.compile(rb"....ftyp(hei[cxms]|hev[cxms]|m[is]f1(....){1,8}?he(i[cxms]|v[cxms]))", re.DOTALL)
# Canon's three, Olympus, Panasonic, Fujifilm, Minolta
_RAW_START = re.compile(
    rb"II\*\0....CR|....ftypcrx |II....HEAPCCDR|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD-RAW|\0MRM", re.DOTALL
)
_TIFF_STARTS = b"II*\0", b"MM\0*"
_RAW_ENDINGS = (
    ".nef",
    ".nrw",
    ".arw",
    ".sr2",
    ".srf",
    ".pef",
    ".srw",
    ".3fr",
    ".erf",
    ".dcr",
    ".kdc",
    ".iiq",
)
_COLOUR_FILTER_ARRAY = 32803


def extra_for(file: BinaryIO) -> Extra | None:
    """Many RAW files are TIFFs, of which Pillow would show a thumbnail."""
    start = file.read(64)
    if _HEIC_START.match(start):
        return HEIC
    if _RAW_START.match(start):
        return RAW
    if start.startswith(_TIFF_STARTS) and (tags := attempt(_tiff_tags, file)):
        thumbnail_first = Base.SubIFDs in tags and attempt(tags.get, Base.NewSubfileType) == 1
        mosaic = attempt(tags.get, Base.PhotometricInterpretation) == _COLOUR_FILTER_ARRAY
        by_camera = Base.Make in tags and (thumbnail_first or file.name.lower().endswith(_RAW_ENDINGS))
        return RAW if Base.DNGVersion in tags or mosaic or by_camera else None
    return None


class RawPhoto:
    """Developed by LibRaw, upright and with the camera's white balance."""

    def __init__(self, file: BinaryIO) -> None:
        import rawpy

        file.seek(0)
        self._file, self._raw = file, rawpy.imread(file)
        sizes: Any = self._raw.sizes
        self.size = (sizes.height, sizes.width) if sizes.flip & 4 else (sizes.width, sizes.height)

    def developed(self, half: bool) -> Image.Image:
        return Image.fromarray(self._raw.postprocess(half_size=half, use_camera_wb=True))

    def getexif(self) -> Image.Exif:
        """The file's own where it is a TIFF, or else its preview's."""
        tags = attempt(_tiff_tags, self._file)
        return tags or Image.open(io.BytesIO(self._raw.extract_thumb().data), formats=["JPEG"]).getexif()


def _tiff_tags(file: BinaryIO) -> Image.Exif:
    file.seek(0)
    tags = Image.Exif()
    tags.load_from_fp(file)
    return tags
