"""RootSIFT: SIFT (Lowe 2004) under the Hellinger kernel (Arandjelović & Zisserman 2012)."""

from dataclasses import dataclass

import numpy as np

from photolode.core.types import F32, U8, Bools, Ints
from photolode.pipeline.media.elongation import is_long

_rooms: list[F32] = []  # of earlier pyramids: fresh memory takes longer to map than to fill


@dataclass(frozen=True)
class SiftSettings:
    side: int = 800  # pixels; larger photos are reduced to it, and long ones to a multiple
    features: int = 2000  # the strongest are kept
    contrast: float = 0.02  # half of OpenCV's threshold, so that dim photos get features too
    zoom: float = 2  # by which a picture of the full `side` is enlarged first; a smaller one by up to 2
    size_power: float = 0  # a feature's strength counts times its size to this power


@dataclass(frozen=True)
class LocalFeatures:
    frames: F32  # (n, 4) float32: x, y and diameter as shares of the longer side; angle in radians
    descriptors: U8  # (n, 128) uint8: RootSIFT times 512

    def subset(self, kept: Bools | Ints | slice) -> "LocalFeatures":
        return LocalFeatures(self.frames[kept], self.descriptors[kept])

    def mirrored(self, width: float) -> "LocalFeatures":
        """As if the picture, `width` shares wide, had been flipped from left to right.

        In a feature's own frame that reverses the rows of its 4 x 4 cells and the sense of its 8 directions.
        """
        x, y, size, angle = self.frames.T
        frames = np.stack([width - x, y, size, (np.pi - angle) % (2 * np.pi)], axis=1)
        order = np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()
        return LocalFeatures(frames, np.ascontiguousarray(self.descriptors[:, order]))


NO_FEATURES = LocalFeatures(np.empty((0, 4), np.float32), np.empty((0, 128), np.uint8))


def extract(pixels: U8, settings: SiftSettings) -> LocalFeatures:
    """The features of (h, w, 3) RGB `pixels`, strongest first. A longer picture gets more, in proportion."""
    from photolode.pipeline.features import patches, scalespace

    try:
        room = _rooms.pop()
    except IndexError:
        room = np.empty(0, np.float32)
    longer, is_row = max(pixels.shape[:2]), is_long(*pixels.shape[:2])
    zoom = float(min(2, settings.zoom * max(settings.side / longer, 1)))
    pyramid, extrema = scalespace.detect(pixels, zoom, settings.contrast, settings.size_power, room)
    most = settings.features * max(longer, settings.side) // settings.side if is_row else settings.features
    frames, descriptors = patches.describe(pyramid, extrema, most)
    _rooms.append(pyramid.values if longer <= settings.side else room)  # a panorama's is too large to keep
    frames[:, :3] /= longer * zoom
    return LocalFeatures(frames, descriptors)
