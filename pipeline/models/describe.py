"""From a photo file to its local features and its global vector, under settings that a collection records."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from photolode.core.threads import beside, serially
from photolode.core.types import F32, U8
from photolode.pipeline.compute import devices
from photolode.pipeline.compute.decoder import Decoder
from photolode.pipeline.features import sift
from photolode.pipeline.features.patch_codes import NO_PATCHES, Patches
from photolode.pipeline.media.containers import Source
from photolode.pipeline.media.decode import Box, Picture, decode, decode_with_thumbnail
from photolode.pipeline.media.elongation import MOST, is_long, tiles
from photolode.pipeline.media.metadata import Metadata
from photolode.pipeline.models import function, registry
from photolode.pipeline.models.embedder import Seeing, Seen
from photolode.pipeline.models.presets import DescriberSettings

_UNSEEN = Seen(np.empty(0, np.float32))
_BATCH = 64


@dataclass(frozen=True)
class Description:
    width: int  # of the whole photo, as displayed
    height: int
    extent: tuple[float, float]  # the width and height of the part described, in shares of its longer side
    local: sift.LocalFeatures
    vector: F32  # float32 of unit length; empty without a network
    metadata: Metadata
    part_vectors: Sequence[F32] = ()  # of a long query's tiles
    patches: Patches = NO_PATCHES  # a long picture has none
    thumbnail: bytes = b""  # a JPEG, of a photo that is being indexed
    settings: DescriberSettings | None = None  # that it was made under, if it is a query's


class Draft(NamedTuple):
    description: Description
    views: list[U8]  # that the network has yet to see


class Describer:
    """Many threads may call one. numba and torch are imported only when there is something to describe."""

    def __init__(self, settings: DescriberSettings, decoder: Decoder, device: str = "cpu") -> None:
        """`device` is one of `devices.DEVICES`."""
        self.settings, self.decoder, self._device = settings, decoder, device
        self._embedder: Seeing | None = None
        self._lock, self._settled = threading.RLock(), not settings.has_weights

    def settle(self) -> None:
        """Check the weights against the settings, or record them there."""
        with self._lock:
            if not self._settled:
                self.settings, self._settled = self.settings.with_weights(), True

    def load(self) -> None:
        """Raise now what the first photo would."""
        self._loaded()

    def __call__(self, path: Source, box: Box | None = None) -> Description:
        """In full, as for a query."""
        with nullcontext(self._loaded) if self._embedder else beside(self._loaded) as loaded:
            picture = self._decoded(path, self.settings.local.side, box)
            local = sift.extract(picture.pixels, self.settings.local)
            parts = _seen(loaded(), picture)
        whole = self._with(_description(picture, local), parts)
        own = [part.vector for part in parts] if len(parts) > 1 else []
        return replace(whole, part_vectors=own, settings=self.settings)

    def features(self, path: Source) -> sift.LocalFeatures:
        picture = self._decoded(path, self.settings.local.side)
        return sift.extract(picture.pixels, self.settings.local)

    def begin(self, path: Source, vector_alone: bool = False) -> Draft:
        """The CPU's part of what the index keeps of a photo."""
        embedder, side, local = self._loaded(), self._indexed_side, sift.NO_FEATURES
        if vector_alone:
            picture, thumbnail = self._decoded(path, side), b""
        else:
            picture, thumbnail = self.decoder.run(decode_with_thumbnail, path, side, MOST * side)
        if not (vector_alone or self.settings.preset.defers_features):
            local = sift.extract(picture.pixels, self.settings.local)
        begun = replace(_description(picture, local), thumbnail=thumbnail)
        if embedder and self.batch > 1:
            return Draft(begun, _views(embedder, picture))
        return Draft(self._with(begun, _seen(embedder, picture)), [])

    @property
    def batch(self) -> int:
        """The drafts that are worth completing together."""
        return _BATCH if devices.resolve(self._device) else 1

    def complete(self, drafts: Sequence[Draft]) -> list[Description]:
        pictures = [view for _, views in drafts for view in views]
        seen = iter(embedder.see(pictures) if (embedder := self._loaded()) else ())
        return [self._with(own, [next(seen) for _ in views]) if views else own for own, views in drafts]

    @contextmanager
    def one_thread_each(self) -> Iterator[None]:
        """For describing on the pool, where a photo per core beats all cores on one photo."""
        with ExitStack() as restore:
            if (embedder := self._loaded()) and embedder.uses_torch:
                import torch

                restore.callback(torch.set_num_threads, torch.get_num_threads())
                torch.set_num_threads(1)
            yield

    def _with(self, description: Description, parts: Sequence[Seen]) -> Description:
        vector, patches = _pooled(parts)
        kept = patches if self.settings.keeps_patches else NO_PATCHES
        return replace(description, vector=vector, patches=kept)

    def _decoded(self, path: Source, side: int, box: Box | None = None) -> Picture:
        """With the very pixels that indexing takes, so that a photo finds itself with a full score."""
        return self.decoder.run(partial(decode, hasty=True), path, side, box, MOST * side)

    @property
    def _indexed_side(self) -> int:
        return self.settings.preset.indexed_side or self.settings.local.side

    def _loaded(self) -> Seeing | None:
        with self._lock:
            if not self._embedder and self.settings.has_weights:
                self.settle()
                with serially():  # threads of the pool may be waiting for the lock
                    self._embedder = self._load()
            return self._embedder

    def _load(self) -> Seeing:
        own = self.settings
        if own.fingerprint:
            return function.matching(own.model, own.fingerprint)
        return registry.load(own.model, own.network_area, devices.resolve(self._device))


def _views(embedder: Seeing, picture: Picture) -> list[U8]:
    """Squeezed into one view, a long picture would look like none of its parts."""
    parts = tiles(picture.pixels) if is_long(picture.width, picture.height) else [picture.pixels]
    return [embedder.resized(part) for part in parts]


def _seen(embedder: Seeing | None, picture: Picture) -> list[Seen]:
    return embedder.see(_views(embedder, picture)) if embedder else [_UNSEEN]


def _pooled(parts: Sequence[Seen]) -> Seen:
    if len(parts) == 1:
        return parts[0]
    total = np.sum([part.vector for part in parts], axis=0)
    return Seen(total / max(float(np.linalg.norm(total)), 1e-12))


def _description(picture: Picture, local: sift.LocalFeatures) -> Description:
    height, width = picture.pixels.shape[:2]
    extent = width / max(width, height), height / max(width, height)
    return Description(picture.width, picture.height, extent, local, _UNSEEN.vector, picture.metadata)
