"""TIFF. Pillow reads the plain 8-bit kinds, and misreads many others without a word: tifffile takes those."""

import re
from collections.abc import Iterator
from enum import Enum
from functools import partial
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
from PIL import Image
from PIL.ExifTags import Base

from photolode.core.types import F32, F64, Reals
from photolode.pipeline.media import depth
from photolode.pipeline.media.metadata import attempt

START = re.compile(rb"II[*+]\0|MM\0[*+]")

# PhotometricInterpretation
_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB, _PALETTE, _CMYK, _YCBCR, _LAB, _ICC_LAB = 0, 1, 2, 3, 5, 6, 8, 9
_MODES = {
    **dict.fromkeys([_MIN_IS_WHITE, _MIN_IS_BLACK], "L"),
    **dict.fromkeys([_RGB, _PALETTE, _YCBCR], "RGB"),
    **dict.fromkeys([_LAB, _ICC_LAB], "LAB"),
    _CMYK: "CMYK",
}
# Compression
_NONE, _JPEGS = 1, (6, 7, 33007, 34892)
_COMMON = _NONE, 2, 3, 4, 5, 6, 7, 8, 32773, 32946  # also fax, LZW, JPEG, PackBits and Deflate
_APERIO_YCBCR, _LOSSY_JPEG_2000 = 33003, 33004
_PREMULTIPLIED, _STRAIGHT = 1, 2  # ExtraSamples that are alpha
_MOST_PAGES = 64  # among which the picture is sought
_FROM_YCBCR = np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]], np.float32)
_IMAGEJ_COLOURS = (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1), (0, 1, 1), (1, 0, 1), (1, 1, 0)


class UnsupportedTiff(Exception):
    """The file is sound for all we know. The message names what it has that cannot be decoded."""


def open_tiff(file: BinaryIO) -> Image.Image:
    """Its first picture that is no thumbnail. `file` must stay open."""
    every = [own for own in attempt(pages_of, file) or () if _area(own)]
    pages = [own for own in every if own.photometric in _MODES]
    page = next((own for own in pages if not own.is_reduced), None) or max(pages, key=_area, default=None)
    file.seek(0)
    if page is None and every and isinstance(every[0].photometric, Enum):
        raise UnsupportedTiff(f"its colours are stored as {every[0].photometric.name}")
    if page is None:  # Pillow forgives some broken tags, or else names the fault
        return Image.open(file, formats=["TIFF"])
    if (count := _composite_channels(page)) > 1:
        return _Composite(pages, count, file)
    for_pillow = _is_plain(page) or (_is_common_deep(page) and _is_cut_short(page))  # it shows what is left
    if for_pillow and (image := attempt(Image.open, file, "r", ["TIFF"])):
        return image
    return TiffPage(page, file, several=sum(not own.is_reduced for own in pages) > 1)


def pages_of(file: BinaryIO) -> list[Any]:
    """tifffile's pages, with those that hang from another."""
    import tifffile

    def each() -> Iterator[Any]:
        for page in tifffile.TiffFile(file, offset=0, is_ome=False, is_scanimage=False).pages:
            yield page
            yield from page.pages or ()

    return list(islice(each(), _MOST_PAGES))


def _area(page: Any) -> int:
    return int(page.imagewidth * page.imagelength)


def _is_cut_short(page: Any) -> bool:
    return bool(np.add(page.dataoffsets, page.databytecounts).max() > page.parent.filehandle.size)


def _is_common(page: Any) -> bool:
    return (
        page.offset == page.parent.pages.first.offset
        and page.sampleformat == 1
        and page.compression in _COMMON
        and not (page.parent.is_bigtiff and page.parent.byteorder == ">")
        and (page.planarconfig == 1 or page.samplesperpixel == 1)
    )


def _is_common_deep(page: Any) -> bool:
    is_grey_or_rgb = page.photometric in (_MIN_IS_BLACK, _RGB) and not page.extrasamples
    return _is_common(page) and page.bitspersample == 16 and is_grey_or_rgb


def _is_plain(page: Any) -> bool:
    extras = tuple(page.extrasamples)
    return (
        _is_common(page)
        and page.bitspersample in (1, 2, 4, 8)
        and (page.bitspersample == 8 or page.samplesperpixel == 1)
        and (not extras or (page.photometric == _RGB and extras in ((_PREMULTIPLIED,), (_STRAIGHT,))))
        and page.photometric != _ICC_LAB
        and (page.photometric != _YCBCR or page.compression != _NONE)
    )


def _composite_channels(page: Any) -> int:
    """How many pages ImageJ lays over each other."""
    said = page.imagej_description or ""
    found = re.search(r"^channels=([2-7])$", said, re.MULTILINE)
    return int(found[1]) if found and "mode=composite" in said and page.samplesperpixel == 1 else 1


def _samples(page: Any) -> Reals:
    """As (h, w, n)."""
    import tifffile

    if _is_cut_short(page):
        raise OSError("it is cut short")
    if isinstance(page.compression, Enum) and page.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise UnsupportedTiff(f"it is compressed with {page.compression.name}")
    try:
        stored = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # planes, rows, columns, samples in a plane
    except NotImplementedError as error:
        is_float_24 = page.bitspersample == 24 and page.predictor != 1
        raise UnsupportedTiff("it has 24-bit floats with a predictor" if is_float_24 else error) from None
    return stored[0] if len(stored) == 1 else np.moveaxis(stored[..., 0], 0, -1)


def _is_ycbcr(page: Any, samples: Reals) -> bool:
    """Whether the decoder has left them so. libvips and Aperio put YCbCr into JPEG 2000 and call it RGB.

    No tag tells it from true RGB, but Cb has far less detail than Y, unlike green and red.
    """
    is_from_vips = page.compression == _LOSSY_JPEG_2000 and not page.software  # it signs no file
    if (is_from_vips or page.compression == _APERIO_YCBCR) and page.photometric in (_RGB, _YCBCR):
        rows = samples[:: len(samples) // 256 + 1].astype(np.float32)
        detail = np.abs(np.diff(rows, axis=1)).sum(axis=(0, 1))
        return len(detail) == 3 and bool(detail[1] < 0.7 * detail[0])
    return page.photometric == _YCBCR and (page.compression not in _JPEGS or page.planarconfig != 1)


class TiffPage(depth.DecodedApart):
    """As stored: its orientation is in its EXIF or XMP, like a JPEG's."""

    format = "TIFF"

    def __init__(self, page: Any, file: BinaryIO, several: bool = False) -> None:
        super().__init__()
        self._page, self._file, self.is_animated = page, file, several
        self._size, self._mode = (page.imagewidth, page.imagelength), _MODES[page.photometric]
        self.bits = int(np.max(page.bitspersample))
        self._profile = page.tags.valueof(Base.InterColorProfile)
        if self._profile and page.dtype.kind != "f":
            self.info["icc_profile"] = self._profile
        if xmp := page.tags.valueof(Base.XMLPacket):
            self.info["xmp"] = xmp.encode() if isinstance(xmp, str) else bytes(xmp)

    @property
    def suits_pillow(self) -> bool:
        """Whether Pillow, too, knows what its samples mean."""
        return _is_common_deep(self._page)

    def getexif(self) -> Image.Exif:
        """The file's first page has the camera's tags, also where it is a thumbnail."""
        tiff, exif = self._page.parent, Image.Exif()
        exif.bigtiff, exif.endian = tiff.is_bigtiff, tiff.byteorder
        attempt(exif.load_from_fp, self._file, tiff.pages.first.offset)
        if turn := self._page.tags.valueof(Base.Orientation):
            exif[Base.Orientation] = int(turn)
        return exif

    def decoded(self) -> Image.Image:
        page, samples = self._page, _samples(self._page)
        if page.photometric == _PALETTE:
            colours = page.colormap.T / (255 if page.colormap.max() < 256 else 65535)
            return depth.as_image(samples, "RGB", lambda strip: colours[strip[..., 0].astype(int)])
        if self.mode == "LAB":
            return depth.as_image(samples[..., :3], "LAB", self._lab)
        count = Image.getmodebands(self.mode)
        black, white = depth.range_of(samples[..., :count], self.bits)
        kind = next((kind for kind in page.extrasamples[:1] if samples.shape[2] > count), None)
        has_alpha = kind in (_PREMULTIPLIED, _STRAIGHT)
        opaque = depth.range_of(samples[..., count : count + 1], self.bits)[1] if has_alpha else 1
        is_ycbcr = _is_ycbcr(page, samples)

        def shown(strip: F32) -> F32:
            colours = (strip[..., :count] - black) / (white - black)
            if is_ycbcr:
                colours = (colours - np.array([0, 128, 128], np.float32) / 255) @ _FROM_YCBCR
            if not has_alpha:
                return self._colours(colours)
            alpha, paper = (strip[..., count : count + 1] / opaque).clip(0, 1), float(self.mode != "CMYK")
            straight = colours / np.maximum(alpha, 1e-6) if kind == _PREMULTIPLIED else colours
            return alpha * self._colours(straight) + (1 - alpha) * paper

        return depth.as_image(samples, self.mode, shown)

    def _colours(self, values: F32) -> F32:
        page = self._page
        if page.photometric == _MIN_IS_WHITE:
            return 1 - values
        if self._profile and page.dtype.kind == "f" and self.mode == "RGB":  # editors keep these linear
            import imagecodecs

            srgb, own = imagecodecs.cms_profile("srgb"), np.ascontiguousarray(values, np.float32)
            convert = partial(imagecodecs.cms_transform, colorspace="rgb", outcolorspace="rgb")
            converted = attempt(convert, own, self._profile, srgb)
            return values if converted is None else converted
        return values

    def _lab(self, strip: F32) -> F32:
        """Pillow takes a and b as signed bytes."""
        if self._page.dtype.kind == "f":
            lightness, chroma = strip[..., :1] / 100, strip[..., 1:]
        else:
            lightness, chroma = strip[..., :1] / (2**self.bits - 1), strip[..., 1:] / 2 ** (self.bits - 8)
            chroma -= 128 * (self._page.photometric == _ICC_LAB)
        return np.concatenate([lightness, chroma.round() % 256 / 255], axis=2)


class _Composite(TiffPage):
    """ImageJ keeps a page for each channel, and adds them up in their colours and display ranges."""

    def __init__(self, pages: list[Any], count: int, file: BinaryIO) -> None:
        if len(pages) < count:
            raise OSError(f"it has {len(pages)} of its {count} channels")
        super().__init__(pages[0], file, several=len(pages) > count)
        self._channels, self._mode = pages[:count], "RGB"

    @property
    def suits_pillow(self) -> bool:
        return False

    def decoded(self) -> Image.Image:
        samples, count = np.dstack([_samples(page) for page in self._channels]), len(self._channels)
        said = self._page.tags.valueof("IJMetadata") or {}
        tables, ranges = said.get("LUTs", ()), said.get("Ranges", ())
        if np.shape(tables) != (count, 3, 256):
            tables = np.multiply.outer(_IMAGEJ_COLOURS[:count], np.arange(256))
        if len(ranges) != 2 * count:
            ranges = depth.range_of(samples, self.bits) * count
        black, white = np.reshape(ranges, (count, 2)).T.astype(np.float32)

        def shown(strip: F32) -> F64:
            levels = ((strip - black) / np.maximum(white - black, 1e-9)).clip(0, 1)
            steps = (255 * levels).round().astype(np.uint8)
            return np.sum([table.T[steps[..., n]] for n, table in enumerate(tables)], axis=0) / 255

        return depth.as_image(samples, "RGB", shown)
