"""A segment: all that search needs of a run of photos, in one file.

A photo's *row* is its place among all segments' photos. Rows change only in a compaction or a rebuild.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from photolode.core.arrayfile import grouped
from photolode.core.types import F32, F64, I64
from photolode.indexing.postings import Postings
from photolode.pipeline.features.patch_codes import PatchTable
from photolode.pipeline.features.table import FeatureTable
from photolode.pipeline.index.links import Links
from photolode.pipeline.index.pairs import Pairs
from photolode.pipeline.storage.descriptions import patches_in
from photolode.pipeline.storage.store import Store, Stored

KIND = "segment"
MOST_PHOTOS = 2048  # in a new one, which is built in memory; `merging` makes larger ones
MOST_VECTORS = 32_768  # the same, for photos without local features

# Nearly all of a segment's bytes. Any values in them are safe to search, so they can be mapped unread.
_BULK = (
    "postings/rows",
    "postings/counts",
    "postings/signatures",
    "features/keys",
    "features/signatures",
    "patches/codes",
)


@dataclass(frozen=True)
class Segment:
    postings: Postings  # its `ids` are the photos' ids
    features: FeatureTable
    vectors: F32  # (photos, d) float32; d is 0 without a model
    pairs: Pairs  # what these photos found, among themselves and the earlier ones
    patches: PatchTable
    links: Links  # of the surest among those pairs

    def __len__(self) -> int:
        return len(self.vectors)

    @cached_property
    def vector_sum(self) -> F64:
        return self.vectors.sum(axis=0, dtype=np.float64)

    @classmethod
    def of_vectors(cls, ids: I64, vectors: F32) -> Self:
        """Of photos without local features."""
        signatures, none = np.empty((0, 2), np.uint64), np.empty(0, np.uint16)
        postings = Postings.invert(ids, np.empty(0, np.int32), none, none, signatures)
        features = FeatureTable(np.zeros(len(ids) + 1, np.int64), np.empty(0, np.int64), signatures)
        return cls(postings, features, vectors, Pairs.join([]), PatchTable.blank(len(ids)), Links.join([]))

    def write(self, store: Store, first_row: int) -> Stored:
        arrays = grouped(
            {
                "postings": self.postings,
                "features": self.features,
                "pairs": self.pairs,
                "patches": self.patches,
                "links": self.links,
            }
        )
        return store.write(
            KIND, arrays | {"vectors": self.vectors}, {"first_row": first_row, "photos": len(self)}
        )

    @classmethod
    def read(cls, store: Store, stored: Stored, verify: bool) -> Self:
        """Without `verify`, its bulk is not checked. One of format 1 has no confidences or links."""
        file = store.read(stored, trusted=() if verify else _BULK)
        is_judged = "links/rows" in file.arrays
        return cls(
            file.group(Postings, "postings"),
            file.group(FeatureTable, "features"),
            file.arrays["vectors"],
            file.group(Pairs, "pairs") if is_judged else Pairs.by_inliers(**file.group(dict, "pairs")),
            patches_in(file),
            file.group(Links, "links") if is_judged else Links.join([]),
        )


def photos_in(store: Store, files: Sequence[Stored]) -> set[int]:
    return {photo for stored in in_order(files) for photo in ids_in(store, stored).tolist()}


def ids_in(store: Store, stored: Stored) -> I64:
    """The photo in each of its rows."""
    return _checked(store, stored, "postings/ids")


def feature_counts(store: Store, files: Sequence[Stored]) -> dict[int, int]:
    """By photo."""
    counts: dict[int, int] = {}
    for stored in in_order(files):
        ids, offsets = ids_in(store, stored), _checked(store, stored, "features/offsets")
        counts.update(zip(ids.tolist(), np.diff(offsets).tolist(), strict=True))
    return counts


def _checked(store: Store, stored: Stored, name: str) -> I64:
    """One array, without reading the others."""
    return store.read(stored, trusted=store.read(stored, verify=False).arrays.keys() - {name}).arrays[name]


def in_order(files: Sequence[Stored]) -> list[Stored]:
    return sorted((stored for stored in files if stored.kind == KIND), key=lambda s: s.meta["first_row"])
