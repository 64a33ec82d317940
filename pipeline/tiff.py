"""TIFF. Pillow reads the plain 8-bit kinds, and misreads many others without a word: tifffile takes those."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
from PIL import Image
from PIL.ExifTags import Base

from photolode.core.types import Array
from photolode.pipeline import depth
from photolode.pipeline.metadata import attempt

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
_PREMULTIPLIED, _STRAIGHT = 1, 2  # ExtraSamples that are alpha
_MOST_PAGES = 64  # among which the picture is sought
_FROM_YCBCR = np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]], np.float32)


def open_tiff(file: BinaryIO) -> Image.Image:
    """Its first picture that is no thumbnail. `file` must stay open."""
    pages = [own for own in attempt(pages_of, file) or () if own.photometric in _MODES and _area(own)]
    page = next((own for own in pages if not own.is_reduced), None) or max(pages, key=_area, default=None)
    file.seek(0)
    if page is None:  # Pillow forgives some broken tags, or else names the fault
        return Image.open(file, formats=["TIFF"])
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
        page = self._page
        if _is_cut_short(page):
            raise OSError("it is cut short")
        stored = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # planes, rows, columns, samples in a plane
        samples = stored[0] if len(stored) == 1 else np.moveaxis(stored[..., 0], 0, -1)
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

        def shown(strip: Array) -> Array:
            colours = (strip[..., :count] - black) / (white - black)
            if not has_alpha:
                return self._colours(colours)
            alpha, paper = (strip[..., count : count + 1] / opaque).clip(0, 1), float(self.mode != "CMYK")
            straight = colours / np.maximum(alpha, 1e-6) if kind == _PREMULTIPLIED else colours
            return alpha * self._colours(straight) + (1 - alpha) * paper

        return depth.as_image(samples, self.mode, shown)

    def _colours(self, values: Array) -> Array:
        page = self._page
        if page.photometric == _MIN_IS_WHITE:
            return 1 - values
        if page.photometric == _YCBCR and (page.compression not in _JPEGS or page.planarconfig != 1):
            return (values - np.array([0, 128, 128], np.float32) / 255) @ _FROM_YCBCR
        if self._profile and page.dtype.kind == "f" and self.mode == "RGB":  # editors keep these linear
            import imagecodecs

            srgb, own = imagecodecs.cms_profile("srgb"), np.ascontiguousarray(values, np.float32)
            convert = partial(imagecodecs.cms_transform, colorspace="rgb", outcolorspace="rgb")
            converted = attempt(convert, own, self._profile, srgb)
            return values if converted is None else converted
        return values

    def _lab(self, strip: Array) -> Array:
        """Pillow takes a and b as signed bytes."""
        if self._page.dtype.kind == "f":
            lightness, chroma = strip[..., :1] / 100, strip[..., 1:]
        else:
            lightness, chroma = strip[..., :1] / (2**self.bits - 1), strip[..., 1:] / 2 ** (self.bits - 8)
            chroma -= 128 * (self._page.photometric == _ICC_LAB)
        return np.concatenate([lightness, chroma.round() % 256 / 255], axis=2)
