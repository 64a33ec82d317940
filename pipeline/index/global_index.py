"""The global vectors' index: multi-LOPQ sized to the collection, or none while a plain scan is faster."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from photolode.core.threads import blocks
from photolode.core.types import F32, I64
from photolode.indexing.factory import create_index, restore_index, traits_of
from photolode.indexing.lopq import points_for_local_model
from photolode.indexing.storable import contents_of
from photolode.indexing.vectorindex import VectorIndex
from photolode.pipeline.storage.store import Store, Stored

SCAN_UP_TO = 8192  # photos
TRAINING_VECTORS = 500_000
RERANKED = 2  # times the photos wanted are fetched by their codes, then ranked exactly

_DIM = 128
_BLOCKS = {4: 64, 8: 32}  # by bits: 32 bytes a photo either way
_HEADROOM = 2  # cells are uneven, so the mean one needs more than a local model's minimum


class GlobalIndex:
    """Its ids are a vector set's rows. Only a writer changes one, and never one that a reader has."""

    def __init__(self, lopq: VectorIndex, trained_on: int, file: Stored | None = None) -> None:
        self.lopq, self.trained_on, self._file = lopq, trained_on, file

    @classmethod
    def read(cls, store: Store, stored: Stored) -> Self:
        return cls(restore_index(store.read(stored)), stored.meta["trained_on"], stored)

    def saved(self, store: Store, kind: str, about: dict[str, Any]) -> Stored:
        """Its file, which is written unless there is one that is up to date. `about` goes into its meta."""
        if not self._file or self._file.meta | about != self._file.meta:
            arrays, meta = contents_of(self.lopq)
            meta |= about | {"trained_on": self.trained_on, "local_share": self.lopq.local_share}
            self._file = store.write(kind, arrays, meta)
        return self._file

    def search(self, vectors: F32, count: int) -> I64:
        """(vectors, count) rows, by their codes alone."""
        size = len(self.lopq)
        return self.lopq.search(vectors, min(count, size), candidates=candidates_for(size, count))[1]

    def clear(self) -> None:
        """For when the rows change. What it has learnt stays."""
        self.lopq.remove(np.arange(len(self.lopq)))
        self._file = None

    def extend(self, take: Callable[[I64], F32], size: int) -> None:
        missing = np.arange(len(self.lopq), size)
        for part in blocks(len(missing), 65_536):
            self.lopq.add(take(missing[part]), ids=missing[part])
            self._file = None


def covering(
    index: GlobalIndex | None, take: Callable[[I64], F32], size: int, choice: str
) -> GlobalIndex | None:
    """For `size` rows, whose vectors `take` gives: this index extended, or a new one once they double."""
    if choice == "scan" or (choice == "auto" and size <= SCAN_UP_TO):
        return None
    if index is None or 2 * index.trained_on <= min(size, TRAINING_VECTORS):
        rows = np.random.default_rng(0).permutation(size)[:TRAINING_VECTORS]
        index = GlobalIndex(_trained(take(rows)), len(rows))
    index.extend(take, size)
    return index


def spec_for(count: int, dim: int) -> str:
    """The finest grid whose rows and columns still get models of their own from `count` vectors."""
    kept = min(_DIM, dim // 4 * 4)

    def side_bits(bits: int) -> int:
        side = min(count / (_HEADROOM * points_for_local_model(kept // 2, bits)), math.sqrt(count))
        return int(math.log2(max(side, 1)))

    bits = 8 if side_bits(8) >= 5 else 4
    return f"PCA{kept},IMI2x{side_bits(bits)},LOPQ{math.gcd(_BLOCKS[bits], kept)}x{bits}"


def _trained(sample: F32) -> VectorIndex:
    index = create_index(spec_for(*sample.shape), sample.shape[1])
    least = traits_of(index.spec, index.dim).least_points
    return index.fit(np.resize(sample, (least, sample.shape[1])) if len(sample) < least else sample)


def candidates_for(count: int, wanted: int) -> int:
    """How many codes a search measures."""
    return max(4 * wanted, round(20 * math.sqrt(count)))
