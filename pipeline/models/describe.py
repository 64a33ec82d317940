"""From a photo file to its local features and its global vector, under settings that a collection records."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from photolode.core.errors import InputError
from photolode.core.threads import serially
from photolode.core.types import Array
from photolode.pipeline.compute import devices
from photolode.pipeline.compute.decoder import Decoder
from photolode.pipeline.features import sift
from photolode.pipeline.media.decode import Box, Picture, decode
from photolode.pipeline.media.elongation import MOST, is_long, tiles
from photolode.pipeline.media.metadata import Metadata
from photolode.pipeline.models import weights

if TYPE_CHECKING:
    from photolode.pipeline.models.network import Network

_NO_VECTOR = np.empty(0, np.float32)
_GLANCE = 200  # pixels on the longer side, for the network of the quality "fast" alone
_BATCH = 64
_AGGREGATED_WEIGHT = 0.12  # as a ResNet's: they add little to the words that they are made from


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
        if quality == "fast":
            return cls(model, quality, network_area=112 * 112)
        return cls(model, quality)

    @property
    def defers_features(self) -> bool:
        """Whether a photo's local features wait until a query needs them."""
        return self.quality == "fast"

    @property
    def vector_weight(self) -> float:
        """The global vectors' share of the evidence, as the index is built."""
        if self.model in weights.AGGREGATED:
            return _AGGREGATED_WEIGHT
        return 1 if self.defers_features else self.network_weight

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return replace(cls(**stored), local=sift.SiftSettings(**stored["local"]))

    def with_model(self, model: str) -> Self:
        """The same weights under another name or folder."""
        if model != self.model and (
            {model, self.model}.intersection(weights.WITHOUT_WEIGHTS)
            or weights.digest(model) != self.weights_sha256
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
    vector: Array  # float32 of unit length; empty without a network
    metadata: Metadata
    part_vectors: Sequence[Array] = ()  # of a long query's tiles


class Draft(NamedTuple):
    description: Description
    views: list[Array]  # that the network has yet to see


class Describer:
    """Many threads may call one. numba and torch are imported only when there is something to describe."""

    def __init__(self, settings: DescriberSettings, decoder: Decoder, device: str = "cpu") -> None:
        """`device` is one of `options.DEVICES`."""
        self.settings, self.decoder, self._device = settings, decoder, device
        self._network: Network | None = None
        self._lock, self._settled = threading.RLock(), settings.model in weights.WITHOUT_WEIGHTS

    def settle(self) -> None:
        """Check the weights against the settings, or record them there. They are downloaded if need be."""
        with self._lock:
            if self._settled:
                return
            from photolode.pipeline.models.network import share_of

            digest = weights.digest(self.settings.model)
            if self.settings.weights_sha256 not in (None, digest):
                raise InputError(
                    f"the weights of {self.settings.model} are not those that this collection was made with; "
                    "index with --model FOLDER, a folder that holds those"
                )
            share = share_of(self.settings.model)
            self.settings = replace(self.settings, weights_sha256=digest, network_weight=share)
            self._settled = True

    def __call__(self, path: str, box: Box | None = None) -> Description:
        """In full, as for a query."""
        picture = self._decoded(path, self.settings.local.side, box)
        vectors = _vectors(self._loaded(), picture)
        whole = _description(picture, sift.extract(picture.pixels, self.settings.local), _pooled(vectors))
        return replace(whole, part_vectors=vectors) if len(vectors) > 1 else whole

    def features(self, path: str) -> sift.LocalFeatures:
        picture = self._decoded(path, self.settings.local.side)
        return sift.extract(picture.pixels, self.settings.local)

    def begin(self, path: str) -> Draft:
        """The CPU's part of what the index keeps of a photo."""
        deferred, network = self.settings.defers_features, self._loaded()
        picture = self._decoded(path, _GLANCE if deferred else self.settings.local.side)
        local = sift.NO_FEATURES if deferred else sift.extract(picture.pixels, self.settings.local)
        if network and self.batch > 1:
            return Draft(_description(picture, local, _NO_VECTOR), _views(network, picture))
        return Draft(_description(picture, local, _pooled(_vectors(network, picture))), [])

    @property
    def batch(self) -> int:
        """The drafts that are worth completing together."""
        return _BATCH if devices.resolve(self._device) else 1

    def complete(self, drafts: Sequence[Draft]) -> list[Description]:
        pictures = [view for _, views in drafts for view in views]
        vectors = iter(network.vectors(pictures) if (network := self._loaded()) else ())
        return [
            replace(own, vector=_pooled([next(vectors) for _ in views])) if views else own
            for own, views in drafts
        ]

    @contextmanager
    def one_thread_each(self) -> Iterator[None]:
        """For describing on the pool, where a photo per core beats all cores on one photo."""
        with ExitStack() as restore:
            if (network := self._loaded()) and network.uses_torch:
                import torch

                restore.callback(torch.set_num_threads, torch.get_num_threads())
                torch.set_num_threads(1)
            yield

    def _decoded(self, path: str, side: int, box: Box | None = None) -> Picture:
        return self.decoder.run(decode, path, side, box, MOST * side)

    def _loaded(self) -> "Network | None":
        with self._lock:
            if not self._network and self.settings.model not in weights.WITHOUT_WEIGHTS:
                from photolode.pipeline.models.network import Network

                self.settle()
                with serially():  # threads of the pool may be waiting for the lock
                    device = devices.resolve(self._device)
                    self._network = Network(self.settings.model, self.settings.network_area, device)
            return self._network


def _views(network: "Network", picture: Picture) -> list[Array]:
    """Squeezed into one view, a long picture would look like none of its parts."""
    parts = tiles(picture.pixels) if is_long(picture.width, picture.height) else [picture.pixels]
    return [network.resized(part) for part in parts]


def _vectors(network: "Network | None", picture: Picture) -> list[Array]:
    return network.vectors(_views(network, picture)) if network else [_NO_VECTOR]


def _pooled(vectors: Sequence[Array]) -> Array:
    if len(vectors) == 1:
        return vectors[0]
    total = np.sum(vectors, axis=0)
    return total / max(float(np.linalg.norm(total)), 1e-12)


def _description(picture: Picture, local: sift.LocalFeatures, vector: Array) -> Description:
    height, width = picture.pixels.shape[:2]
    extent = width / max(width, height), height / max(width, height)
    return Description(picture.width, picture.height, extent, local, vector, picture.metadata)
