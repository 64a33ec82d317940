"""What every embedder shares: it gives one unit vector for a whole picture.

To add one, subclass `Embedder` in a file of its own, and give it a line in `registry.MODELS`.
"""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Container, Sequence
from typing import ClassVar

import numpy as np
from PIL import Image

from photolode.core.types import F32, U8
from photolode.pipeline.models.weights import Weights


class Embedder(ABC):
    evidence_share: ClassVar[float]  # how much its vectors count beside the local features, from 0 to 1
    mean: ClassVar[F32] = np.array([0.485, 0.456, 0.406], np.float32)  # these two are ImageNet's
    deviation: ClassVar[F32] = np.array([0.229, 0.224, 0.225], np.float32)

    stride: int  # a picture's sides are made multiples of it
    uses_torch = True

    def __init__(self, weights: Weights, area: int, device: str | None) -> None:
        """Pictures are resized to about `area` pixels. `device` is torch's, or None for the CPU."""
        self._area = area
        self.load(weights, device)
        self.dimension = len(self(np.zeros((1, 1, 3), np.uint8), 1))  # misshapen weights show only in use

    @staticmethod
    @abstractmethod
    def recognises(tensors: Container[str]) -> bool:
        """Whether a user's folder holds this kind of network, going by the names of its tensors."""

    @abstractmethod
    def load(self, weights: Weights, device: str | None) -> None:
        """Read the weights, and set `stride`."""

    @abstractmethod
    def forward(self, images: F32) -> F32:
        """From (n, h, w, 3) normalised images to (n, dimension) vectors of any length."""

    def __call__(self, pixels: U8, area: int | None = None) -> F32:
        """The unit vector of (h, w, 3) RGB pixels."""
        return self.embed([self.resized(pixels, area)])[0]

    def resized(self, pixels: U8, area: int | None = None) -> U8:
        """The picture as `embed` takes it. It keeps its aspect."""
        cells, aspect = max((area or self._area) / self.stride**2, 1), pixels.shape[1] / pixels.shape[0]
        aspect = min(max(aspect, 1 / cells), cells)
        width, height = (round(math.sqrt(cells * ratio)) * self.stride for ratio in (aspect, 1 / aspect))
        return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC))

    def embed(self, pictures: Sequence[U8]) -> list[F32]:
        """The unit vectors of `resized` pictures. Those of one shape make a batch."""
        alike = defaultdict(list)
        found: dict[int, F32] = {}
        for n, picture in enumerate(pictures):
            alike[picture.shape].append(n)
        for batch in alike.values():
            images = np.array([pictures[n] for n in batch], np.float32)
            images /= 255
            vectors = self.forward((images - self.mean) / self.deviation)
            vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
            found.update(zip(batch, vectors, strict=True))
        return [found[n] for n in range(len(pictures))]
