"""The global vectors' index: multi-LOPQ sized to the collection, or none while a plain scan is faster.

Its codes lie in tiers, each a file with a run of rows, so that new photos do not lay out the others anew.
The first file also holds the model, which all share.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from photolode.core.arrayfile import ArrayFile
from photolode.core.threads import blocks
from photolode.core.types import F32, I64, AnyArray
from photolode.indexing.factory import create_index, restore_index, traits_of
from photolode.indexing.lopq import points_for_local_model
from photolode.indexing.storable import contents_of
from photolode.indexing.vectorindex import FILE_KIND, VectorIndex
from photolode.pipeline.index.merging import Lists, MergedLists, first_to_merge
from photolode.pipeline.storage.store import Store, Stored
from photolode.pipeline.storage.streaming import Pieces, StreamedFile

CODES = "vector codes"  # the kind of the later tiers' files
KINDS = FILE_KIND, CODES
SCAN_UP_TO = 8192  # photos
TRAINING_VECTORS = 500_000
RERANKED = 2  # times the photos wanted are fetched by their codes, then ranked exactly

_DIM = 128
_BLOCKS = {4: 64, 8: 32}  # by bits: 32 bytes a photo either way
_HEADROOM = 2  # cells are uneven, so the mean one needs more than a local model's minimum
_TIER_RATIO = 8  # each tier costs a search of its own, while codes are quick to write again
_ENCODED_TOGETHER = 65_536


class _Tier(NamedTuple):
    file: Stored
    entries: Mapping[str, AnyArray]
    lopq: VectorIndex


@dataclass(frozen=True, eq=False)
class GlobalIndex:
    """Its ids are a vector set's rows."""

    blank: ArrayFile  # the model, without any rows
    tiers: Sequence[_Tier] = ()

    def __len__(self) -> int:
        return sum(len(tier.lopq) for tier in self.tiers)

    @classmethod
    def read(cls, store: Store, files: Sequence[Stored]) -> Self | None:
        """If there is one among these files. It ends where one of its tiers is lacking."""
        if not (first := next((stored for stored in files if stored.kind == FILE_KIND), None)):
            return None
        index, later = cls._first(store, first), {s.meta["first_row"]: s for s in files if s.kind == CODES}
        while stored := later.get(len(index)):
            index = index._with(store, stored)
        return index

    @classmethod
    def trained(cls, sample: F32) -> Self:
        lopq = create_index(spec_for(*sample.shape), sample.shape[1])
        least = traits_of(lopq.spec, lopq.dim).least_points
        lopq.fit(np.resize(sample, (least, sample.shape[1])) if len(sample) < least else sample)
        arrays, meta = contents_of(lopq)
        meta |= {"trained_on": len(sample), "local_share": lopq.local_share}
        return cls(ArrayFile(Path(), FILE_KIND, meta, arrays, 0))

    @property
    def files(self) -> list[Stored]:
        return [tier.file for tier in self.tiers]

    @property
    def lopq(self) -> VectorIndex:
        """Of the first tier."""
        return self.tiers[0].lopq

    def search(self, vectors: F32, count: int) -> I64:
        """(vectors, count) rows, by their codes alone."""
        found = [
            lopq.search(vectors, min(count, len(lopq)), candidates=candidates_for(len(lopq), count))
            for *_, lopq in self.tiers
        ]
        if len(found) == 1:
            return found[0][1]
        distances, rows = map(np.hstack, zip(*found, strict=True))
        return np.take_along_axis(rows, np.argsort(distances, axis=1, kind="stable")[:, :count], 1)

    def within(self, store: Store, rows: int) -> Self:
        """Without the tiers that reach beyond so many rows. What it has learnt stays, in a file."""
        if count := sum(end <= rows for end in accumulate(len(tier.lopq) for tier in self.tiers)):
            return replace(self, tiers=self.tiers[:count])
        return self._first(store, store.write(FILE_KIND, self.blank.arrays, self.blank.meta))

    def extended(self, store: Store, take: Callable[[I64], F32], size: int) -> Self:
        """To `size` rows, whose vectors `take` gives. It writes files, which are not yet live."""
        index, start = self, len(self)
        for part in blocks(size - start, _ENCODED_TOGETHER):
            rows = np.arange(start + part.start, start + part.stop)
            new, _ = contents_of(restore_index(self.blank).add(take(rows), ids=rows))
            first = first_to_merge([*(len(tier.lopq) for tier in index.tiers), len(rows)], _TIER_RATIO)
            arrays = _merged([*(tier.entries for tier in index.tiers[first:]), new])
            index = replace(index, tiers=index.tiers[:first])
            if first:
                file = StreamedFile(store, CODES, arrays, {"first_row": len(index)})
            else:
                model = {name: Pieces.whole(self.blank.arrays[name]) for name in self.blank.meta["model"]}
                meta = self.blank.meta | {"next_id": start + part.stop}
                file = StreamedFile(store, FILE_KIND, model | arrays, meta)
            stored = file.write()
            index = index._with(store, stored) if first else self._first(store, stored)
        return index

    @classmethod
    def _first(cls, store: Store, stored: Stored) -> Self:
        file = store.read(stored)
        lopq, arrays = restore_index(file), file.arrays
        none = {"offsets": np.zeros_like(arrays["offsets"])} | {n: arrays[n][:0] for n in ("codes", "ids")}
        return cls(replace(file, arrays=arrays | none), [_Tier(stored, arrays, lopq)])

    def _with(self, store: Store, stored: Stored) -> Self:
        file = store.read(stored)
        lopq = restore_index(replace(self.blank, path=file.path, arrays=self.blank.arrays | file.arrays))
        return replace(self, tiers=[*self.tiers, _Tier(stored, file.arrays, lopq)])


def covering(
    store: Store, index: GlobalIndex | None, take: Callable[[I64], F32], size: int, choice: str
) -> GlobalIndex | None:
    """For `size` rows, whose vectors `take` gives: this index extended, or a new one once they double."""
    if choice == "scan" or (choice == "auto" and size <= SCAN_UP_TO):
        return None
    if index is None or 2 * index.blank.meta["trained_on"] <= min(size, TRAINING_VECTORS):
        index = GlobalIndex.trained(take(np.random.default_rng(0).permutation(size)[:TRAINING_VECTORS]))
    return index.extended(store, take, size)


def spec_for(count: int, dim: int) -> str:
    """The finest grid whose rows and columns still get models of their own from `count` vectors."""
    kept = min(_DIM, dim // 4 * 4)

    def side_bits(bits: int) -> int:
        side = min(count / (_HEADROOM * points_for_local_model(kept // 2, bits)), math.sqrt(count))
        return int(math.log2(max(side, 1)))

    bits = 8 if side_bits(8) >= 5 else 4
    return f"PCA{kept},IMI2x{side_bits(bits)},LOPQ{math.gcd(_BLOCKS[bits], kept)}x{bits}"


def _merged(parts: Sequence[Mapping[str, AnyArray]]) -> dict[str, Pieces]:
    cells = np.arange(len(parts[0]["offsets"]) - 1)
    lists = MergedLists([Lists(cells, part["offsets"]) for part in parts], len(cells))
    offsets = Pieces.whole(np.append(0, lists.sizes.cumsum()).astype(np.uint32))
    return {"offsets": offsets} | {name: lists.column([p[name] for p in parts]) for name in ("codes", "ids")}


def candidates_for(count: int, wanted: int) -> int:
    """How many codes a search measures."""
    return max(4 * wanted, round(20 * math.sqrt(count)))
