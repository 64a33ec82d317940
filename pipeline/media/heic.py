"""HEIC, decoded by libheif. It cannot decode at a smaller size, but a file's thumbnail is often enough."""

import io
import math
from importlib import import_module
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, UnidentifiedImageError

from photolode.pipeline.media import depth
from photolode.pipeline.media.heic_thumbnails import thumbnail_files
from photolode.pipeline.media.metadata import attempt
from photolode.pipeline.media.raw_heic import HEIC

_FACTORS = 8, 4, 2  # as a JPEG's
_SRGB = {"color_primaries": 1, "transfer_characteristics": 13}  # as a picture is taken that states none


class Heic(depth.DecodedApart):
    """Upright: the container's orientation holds, and that of EXIF and XMP is reset."""

    format = "HEIF"

    def __init__(self, file: BinaryIO) -> None:
        super().__init__()
        self._library: Any = import_module(HEIC.installed_module or HEIC.module)
        self._library.options.DECODE_THREADS = 1  # each core has a file of its own
        file.seek(0)
        self._content, self._factor = file.read(), 1
        try:
            self._picture, self.is_animated = self._primary(self._content)
        except (OSError, ValueError, SyntaxError, RuntimeError, EOFError):
            raise UnidentifiedImageError from None
        self._size, self._mode, self.info = self._picture.size, self._picture.mode, self._picture.info
        self.bits = self.info["bit_depth"]
        attempt(self._library.set_orientation, self.info)

    def draft(self, mode: str | None, size: tuple[int, int] | None) -> None:
        """Become smaller, though no smaller than `size`."""
        if not size or self._is_loaded:
            return
        self._picture = attempt(self._thumbnail, size) or self._picture
        width, height = self._picture.size
        most = min(width // size[0], height // size[1]) if self.mode == "RGB" else 1
        self._factor = next((factor for factor in _FACTORS if factor <= most), 1)
        self._size = math.ceil(width / self._factor), math.ceil(height / self._factor)

    def decoded(self) -> Image.Image:
        picture, factor = self._picture, self._factor
        data, (width, height), stride = picture.data, picture.size, picture.stride
        del self._picture  # `picture` owns `data`, and must outlive it
        if factor == 1:
            return Image.frombytes(picture.mode, (width, height), data, "raw", picture.mode, stride)
        # The rows are averaged where they lie: copying them all into Pillow would take several times as long.
        rows = np.frombuffer(data, np.uint8, height * stride).reshape(height, stride)
        means = np.empty((math.ceil(height / factor), stride), np.uint8)
        for mean, top in zip(means, range(0, height, factor), strict=True):
            own = rows[top : top + factor]
            mean[:] = (own.sum(axis=0, dtype=np.uint16) + len(own) // 2) // len(own)
        squat = Image.frombytes("RGB", (width, len(means)), means.data, "raw", "RGB", stride)
        return squat.reduce((factor, 1))

    def _primary(self, content: bytes) -> tuple[Any, bool]:
        """And whether there are further pictures."""
        found = self._library.open_heif(io.BytesIO(content), convert_hdr_to_8bit=True, remove_stride=False)
        return found[found.primary_index], len(found) > 1

    def _thumbnail(self, size: tuple[int, int]) -> Any:
        """The smallest of at least this `size` that has the picture's shape and colours, decoded."""
        for content in thumbnail_files(self._content, self.size, max(size)):
            own, _ = self._primary(content)
            has_shape = abs(own.size[0] * self.height - own.size[1] * self.width) <= max(self.size)
            if has_shape and _colours(own) == _colours(self._picture):
                own.load()
                return own
        return None


def _colours(picture: Any) -> tuple[Any, ...]:
    coding = picture.info.get("nclx_profile", _SRGB)
    return picture.mode, picture.info.get("icc_profile"), *map(coding.get, _SRGB)
