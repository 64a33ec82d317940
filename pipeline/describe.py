"""From a photo file to its local features and its global vector, under settings that a collection records."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

import cv2
import numpy as np

from photolode.core.errors import InputError
from photolode.core.types import Array
from photolode.pipeline import sift, weights
from photolode.pipeline.decode import Box, decode
from photolode.pipeline.decoder import Decoder
from photolode.pipeline.metadata import Metadata


@dataclass(frozen=True)
class DescriberSettings:
    """All that decides a description. Descriptions under different settings are never mixed."""

    model: str = weights.DEFAULT_MODEL
    quality: str = "standard"
    weights_sha256: str | None = None  # these two are set once the weights are first used
    network_weight: float = 0.0
    network_area: int = 224 * 224  # pixels
    local: sift.SiftSettings = field(default_factory=sift.SiftSettings)

    @classmethod
    def of(cls, model: str, quality: str) -> Self:
        if quality == "high":
            return cls(model, quality, network_area=364 * 364, local=sift.SiftSettings(1024, 4000))
        return cls(model, quality)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return replace(cls(**stored), local=sift.SiftSettings(**stored["local"]))

    def with_model(self, model: str) -> Self:
        """The same weights under another name or folder."""
        if model != self.model and (
            weights.NO_MODEL in (model, self.model) or weights.digest(model) != self.weights_sha256
        ):
            raise InputError(
                f"this collection was made with the model {self.model} and cannot mix in {model}; "
                "index into a new collection"
            )
        return replace(self, model=model)


@dataclass(frozen=True)
class Description:
    width: int  # of the whole photo, as displayed
    height: int
    extent: tuple[float, float]  # the width and height of the part described, in shares of its longer side
    local: sift.LocalFeatures
    vector: Array  # float32 of unit length; empty without a model
    metadata: Metadata


class Describer:
    """Many threads may call one. torch is imported only when a network is needed."""

    def __init__(self, settings: DescriberSettings, decoder: Decoder) -> None:
        self.settings, self._decoder = settings, decoder
        self._network: Any = None
        self._lock = threading.Lock()

    def load(self) -> None:
        """Load the network now, downloading its weights if need be."""
        with self._lock:
            if self._network or self.settings.model == weights.NO_MODEL:
                return
            digest = weights.digest(self.settings.model)
            if self.settings.weights_sha256 not in (None, digest):
                raise InputError(
                    f"the weights of {self.settings.model} are not those that this collection was made with; "
                    "index with --model FOLDER, a folder that holds those"
                )
            from photolode.pipeline.network import Network

            self._network = Network(self.settings.model, self.settings.network_area)
            self.settings = replace(self.settings, weights_sha256=digest, network_weight=self._network.weight)

    def __call__(self, path: str, box: Box | None = None) -> Description:
        picture = self._decoder.run(decode, path, self.settings.local.side, box)
        self.load()
        local = sift.extract(picture.pixels, self.settings.local)
        vector = self._network(picture.pixels) if self._network else np.empty(0, np.float32)
        height, width = picture.pixels.shape[:2]
        extent = width / max(width, height), height / max(width, height)
        return Description(picture.width, picture.height, extent, local, vector, picture.metadata)

    @contextmanager
    def one_thread_each(self) -> Iterator[None]:
        """For describing on the pool, where a photo per core beats all cores on one photo."""
        self.load()
        with ExitStack() as restore:
            restore.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(1)
            if self._network:
                import torch

                restore.callback(torch.set_num_threads, torch.get_num_threads())
                torch.set_num_threads(1)
            yield
