"""What every embedder shares: it gives one unit vector for a whole picture.

To add one, subclass `Embedder` in a file of its own, and give it a line in `registry.MODELS`.
"""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from photolode.core.types import F32, U8
from photolode.pipeline.features.patch_codes import MOST_PATCHES, NO_PATCHES, Patches
from photolode.pipeline.models.weights import Weights


class Seen(NamedTuple):
    vector: F32  # of unit length
    patches: Patches = NO_PATCHES


class Seeing(ABC):
    """All that describing asks of a model."""

    uses_torch = True

    @abstractmethod
    def resized(self, pixels: U8) -> U8:
        """The picture as `see` takes it."""

    @abstractmethod
    def see(self, pictures: Sequence[U8]) -> list[Seen]:
        """What it makes of each."""


class Embedder(Seeing):
    evidence_share: ClassVar[float]  # how much its vectors count beside the local features, from 0 to 1
    takes_any_size: ClassVar[bool] = True  # so that a lower quality is quicker
    mean: ClassVar[F32] = np.array([0.485, 0.456, 0.406], np.float32)  # these two are ImageNet's
    deviation: ClassVar[F32] = np.array([0.229, 0.224, 0.225], np.float32)

    stride: int  # a picture's sides are made multiples of it

    def __init__(self, weights: Weights, area: int, device: str | None) -> None:
        """Pictures are resized to about `area` pixels. `device` is torch's, or None for the CPU."""
        self._area = area
        self.load(weights, device)
        self.dimension = len(self(np.zeros((1, 1, 3), np.uint8), 1))  # misshapen weights show only in use

    @staticmethod
    @abstractmethod
    def recognises(tensors: Mapping[str, str], config: Mapping[str, Any]) -> bool:
        """Whether a user's model is this kind of network. Both are as `Weights` gives them."""

    @abstractmethod
    def load(self, weights: Weights, device: str | None) -> None:
        """Read the weights, and set `stride`."""

    @abstractmethod
    def forward(self, images: F32) -> F32:
        """From (n, h, w, 3) normalised images to (n, dimension) vectors of any length.

        A transformer may give (n, 1 + patches, dimension): the vector, then a token for each patch of
        `stride` pixels, row by row. Search then matches those too.
        """

    def __call__(self, pixels: U8, area: int | None = None) -> F32:
        """The unit vector of (h, w, 3) RGB pixels."""
        return self.embed([self.resized(pixels, area)])[0]

    def resized(self, pixels: U8, area: int | None = None) -> U8:
        """The picture as `embed` takes it. It keeps its aspect."""
        from photolode.pipeline.models import resampling  # it loads numba

        cells, aspect = max((area or self._area) / self.stride**2, 1), pixels.shape[1] / pixels.shape[0]
        aspect = min(max(aspect, 1 / cells), cells)
        width, height = (round(math.sqrt(cells * ratio)) * self.stride for ratio in (aspect, 1 / aspect))
        return resampling.resized(pixels, width, height)

    def embed(self, pictures: Sequence[U8]) -> list[F32]:
        """The unit vectors of `resized` pictures."""
        return [seen.vector for seen in self.see(pictures)]

    def see(self, pictures: Sequence[U8]) -> list[Seen]:
        """Likewise, with their patches. Pictures of one shape make a batch."""
        alike = defaultdict(list)
        found: dict[int, Seen] = {}
        for n, picture in enumerate(pictures):
            alike[picture.shape].append(n)
        for (height, width, _), batch in alike.items():
            # By whole rows, since NumPy is slow over an axis of three.
            images = np.array([pictures[n] for n in batch], np.float32).reshape(-1, 3 * width)
            images -= np.tile(255 * self.mean, width)
            images /= np.tile(255 * self.deviation, width)
            outputs = self.forward(images.reshape(-1, height, width, 3))
            tokens = outputs.reshape(len(batch), -1, outputs.shape[-1])
            vectors = unit(tokens[:, 0])
            grid = height // self.stride, width // self.stride, -1
            for n, vector, own in zip(batch, vectors, tokens[:, 1:], strict=True):
                patches = Patches.of(own.reshape(grid)) if 0 < len(own) <= MOST_PATCHES else NO_PATCHES
                found[n] = Seen(vector, patches)
        return [found[n] for n in range(len(pictures))]


def unit(vectors: F32) -> F32:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
