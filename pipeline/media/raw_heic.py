"""HEIC and camera RAW, whose decoders may be missing: how to know such a file, and how to read RAW."""

import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import islice
from typing import Any, BinaryIO

from PIL import Image
from PIL.ExifTags import Base

from photolode.pipeline.media import isoboxes, tiff
from photolode.pipeline.media.metadata import attempt, upright


@dataclass(frozen=True)
class Extra:
    format: str
    module: str
    package: str
    fallback: str | None = None  # a module that serves without it

    @property
    def reason(self) -> str:
        """Why such a file is skipped without it. Collections store these words, and look for them later."""
        return f"{self.format} needs {self.package}"

    @property
    def installed_module(self) -> str | None:
        return next((name for name in (self.module, self.fallback) if name and find_spec(name)), None)

    @property
    def is_installed(self) -> bool:
        return self.installed_module is not None


# pi-heif comes with Photolode, but gets no new releases. So pillow-heif is used where it is installed, and
# alone for the rare parts of the format, in which several of libheif's flaws have been found.
HEIC = Extra("HEIC", "pillow_heif", "pillow-heif", "pi_heif")
RARE_HEIC = Extra("animated or composed HEIC", "pillow_heif", "pillow-heif")
RAW = Extra("camera RAW", "rawpy", "rawpy")
EXTRAS = HEIC, RARE_HEIC, RAW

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
_JPEG_START = re.compile(rb"\xff\xd8\xff[\xc4\xdb\xe0-\xef\xfe]")
_MOST_JPEGS, _MOST_JPEG_BYTES, _MOST_PREVIEW_PIXELS = 256, 1 << 26, 250_000_000
_ORIENTATIONS = {3: 3, 5: 8, 6: 6}  # EXIF's, by LibRaw's "flip"


def extra_for(file: BinaryIO) -> Extra | None:
    """Many RAW files are TIFFs, of which Pillow would show a thumbnail."""
    start = file.read(64)
    if _HEIC_START.match(start):
        return HEIC if isoboxes.is_as_cameras_write(file) else RARE_HEIC
    if _RAW_START.match(start):
        return RAW
    if start.startswith(_TIFF_STARTS) and (tags := attempt(_tiff_tags, file)):
        thumbnail_first = Base.SubIFDs in tags and attempt(tags.get, Base.NewSubfileType) == 1
        mosaic = attempt(tags.get, Base.PhotometricInterpretation) == _COLOUR_FILTER_ARRAY
        by_camera = Base.Make in tags and (thumbnail_first or file.name.lower().endswith(_RAW_ENDINGS))
        return RAW if Base.DNGVersion in tags or mosaic or by_camera else None
    return None


def _tiff_tags(file: BinaryIO) -> Image.Exif:
    file.seek(0)
    tags = Image.Exif()
    tags.load_from_fp(file)
    return tags


class RawPhoto:
    """Developed by LibRaw with the camera's white balance, or where that fails, the largest embedded preview.

    Either is upright. `size` and `bits` are settled by `unpack`.
    """

    format = "RAW"

    def __init__(self, file: BinaryIO) -> None:
        import rawpy

        self._file, self._flip, self.bits = file, 0, 8
        self._preview: Image.Image | None = None
        file.seek(0)
        try:
            self._raw: Any = rawpy.imread(file)
            sizes = self._raw.sizes
        except rawpy.LibRawError as error:
            self._fall_back(error)
            return
        self._flip, self.size = sizes.flip, (sizes.width, sizes.height)[:: -1 if sizes.flip & 4 else 1]

    def unpack(self) -> None:
        """Only now does it show that LibRaw lacks the compression, or that the data are damaged."""
        import rawpy

        if not self._preview:
            try:
                self.bits = int(self._raw.white_level).bit_length()  # rawpy unpacks to learn it
            except rawpy.LibRawError as error:
                self._fall_back(error)

    def developed(self, half: bool) -> Image.Image:
        return self._preview or Image.fromarray(self._raw.postprocess(half_size=half, use_camera_wb=True))

    def getexif(self) -> Image.Exif:
        """The file's own where it is a TIFF, or else its preview's."""
        if tags := attempt(_tiff_tags, self._file):
            return tags
        preview = self._preview or Image.open(io.BytesIO(self._raw.extract_thumb().data), formats=["JPEG"])
        return preview.getexif()

    def _fall_back(self, error: Exception) -> None:
        self._file.seek(0)
        data = self._file.read()
        places = sorted(_previews(data), key=lambda place: place[0], reverse=True)
        loaded = (attempt(_preview_at, data, place, True) for _, place in places)
        if not (preview := next(filter(None, loaded), None)):
            raise OSError(os.fsdecode(error.args[0]))
        outer = attempt(lambda: _tiff_tags(self._file)[Base.Orientation]) or _ORIENTATIONS.get(self._flip)
        turn = outer or attempt(lambda: preview.getexif()[Base.Orientation])
        # A sensor is wider than high, so a preview that is not has been turned already.
        self._preview = upright(preview, None if turn in (6, 8) and preview.height > preview.width else turn)
        self.size = self._preview.size


def _previews(data: bytes) -> Iterator[tuple[int, Any]]:
    """The pixels and place of each. Makers keep JPEGs in private structures, so all bytes are searched."""
    pages = attempt(tiff.pages_of, io.BytesIO(data)) or []
    tiles = {offset for page in pages if len(page.dataoffsets) > 1 for offset in page.dataoffsets}
    starts = (found.start() for found in _JPEG_START.finditer(data) if found.start() not in tiles)
    for place in [*islice(starts, _MOST_JPEGS), *pages]:
        image = attempt(_preview_at, data, place, False)
        if image and image.mode == "RGB" and image.width * image.height <= _MOST_PREVIEW_PIXELS:
            yield image.width * image.height, place


def _preview_at(data: bytes, place: Any, load: bool) -> Image.Image:
    """`place` is the offset of a JPEG, or a page of tifffile's."""
    image: Image.Image
    if isinstance(place, int):
        length = _MOST_JPEG_BYTES if load else 1 << 20
        image = Image.open(io.BytesIO(data[place : place + length]), formats=["JPEG"])
    else:
        image = tiff.TiffPage(place, io.BytesIO(data))
    if load:
        image.load()
    return image
