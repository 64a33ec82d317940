"""Descriptions on disk: what an interrupted run resumes from, and a vocabulary is retrained on."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, Self

import numpy as np

from photolode.core.arrayfile import ArrayFile, grouped
from photolode.core.types import F32
from photolode.pipeline.features.patch_codes import NO_PATCHES, Patches, PatchTable
from photolode.pipeline.features.sift import LocalFeatures
from photolode.pipeline.storage.store import CACHE, Store, Stored

KIND = "descriptions"
STAGED = "staged descriptions"  # by a model or quality that has yet to take over
MOST_WAITING = 8192  # photos; a run indexes so many and drops their descriptions, before it describes more


class Cached(NamedTuple):
    local: LocalFeatures
    vector: F32
    patches: Patches = NO_PATCHES


def write_batch(store: Store, described: Mapping[int, Cached], kind: str = KIND) -> Stored:
    features, vectors, patches = zip(*described.values(), strict=True)
    arrays = {
        "offsets": np.cumsum([0] + [len(local.frames) for local in features]),
        "frames": np.concatenate([local.frames for local in features]),
        "descriptors": np.concatenate([local.descriptors for local in features]),
        "vectors": np.stack(vectors),
        **grouped({"patches": PatchTable.of(patches)}),
    }
    return store.write(kind, arrays, {"photos": list(described)}, CACHE)


def compacted(store: Store, batches: Iterable[Stored], live: set[int]) -> Iterator[Stored]:
    """Batches that hold the `live` photos of these, and no others."""
    for stored in batches:
        if live.issuperset(stored.meta["photos"]):
            yield stored
            continue
        found = DescriptionCache(store, [stored], live, stored.kind)
        if kept := [photo for photo in stored.meta["photos"] if photo in live and photo in found]:
            yield write_batch(store, {photo: found[photo] for photo in kept}, stored.kind)


class DescriptionCache:
    """The batches are mapped one at a time: an archive has more of them than a process may open."""

    def __init__(
        self, store: Store, files: Iterable[Stored], wanted: Iterable[int], kind: str = KIND
    ) -> None:
        """Find the `wanted` photos. A batch that is gone or damaged is simply not there."""
        self._store = store
        self._places: dict[int, tuple[Stored, int]] = {}
        self._open: tuple[Stored, ArrayFile] | None = None
        self.lost: list[Stored] = []
        wanted = set(wanted)
        for stored in files:
            if stored.kind == kind and not wanted.isdisjoint(stored.meta["photos"]):
                if store.is_whole(stored):
                    self._places |= {photo: (stored, row) for row, photo in enumerate(stored.meta["photos"])}
                else:
                    self.lost.append(stored)

    def part(self, photos: Iterable[int]) -> Self:
        part = type(self)(self._store, (), ())
        part._places = {photo: self._places[photo] for photo in photos}
        return part

    def __contains__(self, photo: int) -> bool:
        return photo in self._places

    def feature_counts(self) -> dict[int, int]:
        batches = {stored.name: stored for stored, _ in self._places.values()}
        counts = {
            name: np.diff(self._store.read(stored, verify=False).arrays["offsets"]).tolist()
            for name, stored in batches.items()
        }
        return {photo: counts[stored.name][row] for photo, (stored, row) in self._places.items()}

    def __getitem__(self, photo: int) -> Cached:
        """As copies that keep no file open."""
        stored, row = self._places[photo]
        current = self._open
        if not current or current[0] is not stored:
            current = self._open = stored, self._store.read(stored, verify=False)
        arrays = current[1].arrays
        own = slice(*arrays["offsets"][row : row + 2])
        local = LocalFeatures(arrays["frames"][own].copy(), arrays["descriptors"][own].copy())
        return Cached(local, arrays["vectors"][row].copy(), patches_in(current[1]).photo(row))


def patches_in(file: ArrayFile) -> PatchTable:
    """Of a batch or a segment. Those of format 1 have none."""
    if "patches/codes" in file.arrays:
        return file.group(PatchTable, "patches")
    return PatchTable.blank(len(file.arrays["vectors"]))
