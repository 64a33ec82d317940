"""Descriptions on disk: what an interrupted run resumes from, and a vocabulary is retrained on."""

from collections.abc import Iterable, Mapping

import numpy as np

from photolode.core.types import Array
from photolode.pipeline.describe import Description
from photolode.pipeline.sift import LocalFeatures
from photolode.pipeline.store import CACHE, Store, Stored

KIND = "descriptions"


def write_batch(store: Store, described: Mapping[int, Description]) -> Stored:
    batch = described.values()
    arrays = {
        "offsets": np.cumsum([0] + [len(photo.local.frames) for photo in batch]),
        "frames": np.concatenate([photo.local.frames for photo in batch]),
        "descriptors": np.concatenate([photo.local.descriptors for photo in batch]),
        "vectors": np.stack([photo.vector for photo in batch]),
    }
    return store.write(KIND, arrays, {"photos": list(described)}, CACHE)


class DescriptionCache:
    """The batches are mapped one at a time: an archive has more of them than a process may open."""

    def __init__(self, store: Store, files: Iterable[Stored], wanted: Iterable[int]) -> None:
        """Find the `wanted` photos. A batch that is gone or damaged is simply not there."""
        self._store = store
        self._places: dict[int, tuple[Stored, int]] = {}
        self._open: tuple[Stored, dict[str, Array]] | None = None
        self.lost: list[Stored] = []
        wanted = set(wanted)
        for stored in files:
            if stored.kind == KIND and not wanted.isdisjoint(stored.meta["photos"]):
                if store.is_whole(stored):
                    self._places |= {photo: (stored, row) for row, photo in enumerate(stored.meta["photos"])}
                else:
                    self.lost.append(stored)

    def __contains__(self, photo: int) -> bool:
        return photo in self._places

    def __getitem__(self, photo: int) -> tuple[LocalFeatures, Array]:
        """Its local features and global vector, as copies that keep no file open."""
        stored, row = self._places[photo]
        current = self._open
        if not current or current[0] is not stored:
            current = self._open = stored, self._store.read(stored, verify=False).arrays
        arrays = current[1]
        own = slice(*arrays["offsets"][row : row + 2])
        return LocalFeatures(arrays["frames"][own].copy(), arrays["descriptors"][own].copy()), arrays[
            "vectors"
        ][row].copy()
