"""RootSIFT: SIFT (Lowe 2004) under the Hellinger kernel (Arandjelović & Zisserman 2012)."""

from dataclasses import dataclass

import cv2
import numpy as np

from photolode.core.types import Array

BYTE_SCALE = 512  # unit-norm values above 0.5 are rare, so this fills a byte


@dataclass(frozen=True)
class SiftSettings:
    side: int = 800  # pixels; larger photos are reduced to it
    features: int = 2000  # the strongest are kept
    contrast: float = 0.02  # half of OpenCV's threshold, so that dim photos get features too


@dataclass(frozen=True)
class LocalFeatures:
    frames: Array  # (n, 4) float32: x, y and diameter as shares of the longer side; angle in radians
    descriptors: Array  # (n, 128) uint8: RootSIFT times BYTE_SCALE

    def subset(self, kept: Array | slice) -> "LocalFeatures":
        return LocalFeatures(self.frames[kept], self.descriptors[kept])

    def mirrored(self, width: float) -> "LocalFeatures":
        """As if the picture, `width` shares wide, had been flipped from left to right.

        In a feature's own frame that reverses the rows of its 4 x 4 cells and the sense of its 8 directions.
        """
        x, y, size, angle = self.frames.T
        frames = np.stack([width - x, y, size, (np.pi - angle) % (2 * np.pi)], axis=1)
        order = np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()
        return LocalFeatures(frames, np.ascontiguousarray(self.descriptors[:, order]))


def root_sift(descriptors: Array) -> Array:
    """Divide by the L1 norm and take square roots; a zero row stays zero."""
    return np.sqrt(descriptors / np.maximum(descriptors.sum(axis=1, keepdims=True), 1e-12))


def extract(pixels: Array, settings: SiftSettings) -> LocalFeatures:
    """The features of (h, w, 3) RGB `pixels`."""
    sift = cv2.SIFT.create(settings.features, contrastThreshold=settings.contrast)
    points, found = sift.detectAndCompute(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), None)
    if not points:
        return LocalFeatures(np.empty((0, 4), np.float32), np.empty((0, 128), np.uint8))
    rows = np.array([(*p.pt, p.size, p.angle, -p.response) for p in points], np.float32)
    # OpenCV keeps every tie with the weakest, which on a regular pattern is without bound.
    keep = np.lexsort(rows.T)[: settings.features]
    unit = 1 / max(pixels.shape[:2])
    frames = rows[keep, :4] * np.array([unit, unit, unit, np.pi / 180], np.float32)
    descriptors = (root_sift(found[keep]) * BYTE_SCALE).round().clip(0, 255).astype(np.uint8)
    return LocalFeatures(frames, descriptors)
