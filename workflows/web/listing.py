"""What the pages list: the photos by date and by folder, and the landmarks. It is read once a commit."""

import os
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

import numpy as np

from photolode.core.errors import NotFoundError
from photolode.core.types import Array
from photolode.pipeline.storage import catalog
from photolode.pipeline.storage.landmarks import unknown_landmark
from photolode.pipeline.storage.store import Store
from photolode.workflows.landmarks.mining import Group, read_groups
from photolode.workflows.web.schemas import Filter, Folder


class Timeline(NamedTuple):
    """The newest photo first, and the undated last."""

    ids: Array
    days: Array  # datetime64


class Listing:
    def __init__(self, store: Store) -> None:
        self._store = store

    @cached_property
    def timeline(self) -> Timeline:
        with self._store.transaction() as db:
            rows = db.execute(
                "SELECT id, substr(taken, 1, 10) FROM photos WHERE id IN (SELECT photo FROM files) "
                "ORDER BY taken DESC, id"
            ).fetchall()
        return Timeline(
            np.array([row[0] for row in rows], np.int64), np.array([row[1] for row in rows], "M8[D]")
        )

    def select(self, wanted: Filter) -> Timeline:
        ids, days = self.timeline
        kept = np.ones(len(ids), bool)
        if wanted.folder:
            kept &= np.isin(ids, self._all_below(wanted.folder))
        if wanted.landmark:
            kept &= np.isin(ids, self.landmark(wanted.landmark).photos)
        if wanted.since:
            kept &= days >= np.datetime64(wanted.since)
        if wanted.until:
            kept &= days <= np.datetime64(wanted.until)
        return Timeline(ids[kept], days[kept])

    def folders_in(self, parent: str | None) -> list[Folder]:
        """Those with photos at any depth. Without a parent, the indexed folders that lie in no other."""
        if parent:
            below = self._below(parent)
            inner = {os.path.join(parent, name): np.concatenate(own) for name, own in below.items() if name}
        else:
            with self._store.transaction() as db:
                roots = list(map(_spelt, catalog.roots_with_photos(db)))
            outer = [r for r in roots if not any(r != o and r.startswith(os.path.join(o, "")) for o in roots)]
            inner = {root: self._all_below(root) for root in outer}
        return [
            Folder(path=path, name=os.path.basename(path) or path, photos=_distinct(inner[path]))
            for path in sorted(inner, key=str.casefold)
        ]

    @cached_property
    def landmarks(self) -> dict[int, Group]:
        """Largest first."""
        with self._store.transaction() as db:
            return {group.id: group for group in read_groups(db, 2)}

    def landmark(self, number: int) -> Group:
        if number not in self.landmarks:
            raise unknown_landmark(number)
        return self.landmarks[number]

    @cached_property
    def files_digest(self) -> int:
        """It changes only when the files do, while a listing is also outdated by a new name."""
        with self._store.transaction() as db:
            rows = db.execute("SELECT roots.path, files.path, photo FROM files JOIN roots ON id = root")
            return sum(map(hash, rows))

    @cached_property
    def _folders(self) -> dict[str, Array]:
        with self._store.transaction() as db:
            found = catalog.folders(db)
        return {os.path.join(_spelt(folder), ""): np.array(own) for folder, own in found.items()}

    def _all_below(self, parent: str) -> Array:
        return np.concatenate([own for inner in self._below(parent).values() for own in inner])

    def _below(self, parent: str) -> dict[str, list[Array]]:
        """The photos in each of its folders, by name, and under "" its own."""
        start, found = os.path.join(parent, ""), defaultdict(list)
        for folder, own in self._folders.items():
            if folder.startswith(start):
                found[folder[len(start) :].partition(os.sep)[0]].append(own)
        if not found:
            raise NotFoundError(f"the collection has no photos in the folder {parent}")
        return found


def _distinct(ids: Array) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(ids))))


def _spelt(path: str) -> str:
    """So that an address can hold it, even if it is no Unicode."""
    return os.fsencode(path).decode(errors="backslashreplace")
