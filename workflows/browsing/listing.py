"""What the pages list: the photos by date and by folder, and the landmarks. It is read once a commit."""

import os
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from photolode.core.errors import NotFoundError
from photolode.core.types import I64
from photolode.pipeline.storage import catalog
from photolode.pipeline.storage.landmarks import landmarks_of, unknown_landmark
from photolode.workflows.browsing import results
from photolode.workflows.landmarks.mining import Group, read_groups
from photolode.workflows.reading.reader import Reader
from photolode.workflows.results import Skipped

Timeline = tuple[I64, NDArray[np.datetime64]]  # photos and their days: the newest first, and the undated last


class Listing:
    """Where a method takes `wanted`, that is the filter of `select`."""

    def __init__(self, reader: Reader) -> None:
        self._reader, self._store = reader, reader.store

    def select(
        self,
        folder: str | None = None,
        since: date | None = None,
        until: date | None = None,
        landmark: int | None = None,
    ) -> Timeline:
        ids, days = self._timeline
        kept = np.ones(len(ids), bool)
        if folder:
            kept &= np.isin(ids, self._all_below(folder))
        if landmark:
            kept &= np.isin(ids, self.group(landmark).photos)
        if since:
            kept &= days >= np.datetime64(since)
        if until:
            kept &= days <= np.datetime64(until)
        return ids[kept], days[kept]

    def photos(self, offset: int, limit: int, **wanted: Any) -> results.PhotoCards:
        ids, _ = self.select(**wanted)
        found = self._reader.photos(shown := ids[offset:][:limit].tolist())
        return results.PhotoCards(len(ids), [_photo_card(found[n]) for n in shown if n in found])

    def months(self, **wanted: Any) -> results.Months:
        _, days = self.select(**wanted)
        keys, counts = np.unique(days.astype("M8[M]").view(int), return_counts=True)
        names = [None if np.isnat(month) else str(month) for month in keys.view("M8[M]")]
        return results.Months(list(map(results.Month, names, counts.tolist()))[::-1])

    def neighbours(self, photo: int, **wanted: Any) -> results.Neighbours:
        ids, _ = self.select(**wanted)
        return results.Neighbours(
            previous=next(iter(ids[:-1][ids[1:] == photo].tolist()), None),
            next=next(iter(ids[1:][ids[:-1] == photo].tolist()), None),
        )

    def photo(self, number: int) -> results.Photo:
        found = self._reader.photo(number)
        with self._store.transaction() as db:
            landmark = landmarks_of(db, [number]).get(number)
            size = next((entry.size for entry in catalog.entries(db, number).values()), None)
        group = self._groups.get(landmark) if landmark else None
        latitude, longitude = found.position or (None, None)
        return results.Photo(
            **vars(_photo_card(found)),
            paths=found.paths,
            offline=not os.path.exists(found.paths[0]),
            bytes=size,
            camera=found.camera,
            latitude=latitude,
            longitude=longitude,
            landmark=group.id if group else None,
            landmark_name=group.name if group else None,
        )

    def skipped(self, offset: int, limit: int) -> results.SkippedFiles:
        with self._store.transaction() as db:
            found = catalog.skipped(db)
        files = [Skipped(path=Path(path), reason=reason) for path, reason in found[offset:][:limit]]
        return results.SkippedFiles(len(found), files)

    def folders(self, parent: str | None) -> results.Folders:
        """Those with photos at any depth. Without a parent, the indexed folders that lie in no other."""
        if parent:
            below = self._below(parent)
            inner = {os.path.join(parent, name): np.concatenate(own) for name, own in below.items() if name}
        else:
            with self._store.transaction() as db:
                roots = list(map(_spelt, catalog.roots_with_photos(db)))
            outer = [r for r in roots if not any(r != o and r.startswith(os.path.join(o, "")) for o in roots)]
            inner = {root: self._all_below(root) for root in outer}
        paths = sorted(inner, key=str.casefold)
        return results.Folders(
            [results.Folder(p, os.path.basename(p) or p, _distinct(inner[p])) for p in paths]
        )

    def landmarks(self, min_size: int, offset: int, limit: int) -> results.LandmarkCards:
        found = [group for group in self._groups.values() if len(group.photos) >= min_size]
        return results.LandmarkCards(len(found), list(map(_landmark_card, found[offset:][:limit])))

    def landmarks_within(self, bounds: results.Bounds) -> Iterator[results.LandmarkCard]:
        south, west, north, east = bounds
        for group in self._groups.values():
            if (at := group.place) and south <= at.latitude <= north and west <= at.longitude <= east:
                yield _landmark_card(group)

    def landmark(self, number: int) -> results.Landmark:
        group = self.group(number)
        return results.Landmark(**vars(_landmark_card(group)), view_ids=group.views)

    def group(self, landmark: int) -> Group:
        if landmark not in self._groups:
            raise unknown_landmark(landmark)
        return self._groups[landmark]

    @cached_property
    def files_digest(self) -> int:
        """It changes only when the files do, while a listing is also outdated by a new name."""
        with self._store.transaction() as db:
            return catalog.files_digest(db)

    @cached_property
    def _timeline(self) -> Timeline:
        with self._store.transaction() as db:
            rows = catalog.days(db)
        return np.array([row[0] for row in rows], np.int64), np.array([row[1] for row in rows], "M8[D]")

    @cached_property
    def _groups(self) -> dict[int, Group]:
        """The landmarks, largest first."""
        with self._store.transaction() as db:
            return {group.id: group for group in read_groups(db, 2)}

    @cached_property
    def _folders(self) -> dict[str, I64]:
        with self._store.transaction() as db:
            found = catalog.folders(db)
        return {os.path.join(_spelt(folder), ""): np.array(own) for folder, own in found.items()}

    def _all_below(self, parent: str) -> I64:
        return np.concatenate([own for inner in self._below(parent).values() for own in inner])

    def _below(self, parent: str) -> dict[str, list[I64]]:
        """The photos in each of its folders, by name, and under "" its own."""
        start, found = os.path.join(parent, ""), defaultdict(list)
        for folder, own in self._folders.items():
            if folder.startswith(start):
                found[folder[len(start) :].partition(os.sep)[0]].append(own)
        if not found:
            raise NotFoundError(f"the collection has no photos in the folder {parent}")
        return found


def _photo_card(photo: catalog.Photo) -> results.PhotoCard:
    return results.PhotoCard(photo.id, photo.paths[0], photo.width, photo.height, photo.taken)


def _landmark_card(group: Group) -> results.LandmarkCard:
    count, iconic = len(group.photos), group.photos[0]
    return results.LandmarkCard(
        group.id, group.name, count, iconic, group.place, group.first_taken, group.last_taken
    )


def _distinct(ids: I64) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(ids))))


def _spelt(path: str) -> str:
    """So that an address can hold it, even if it is no Unicode."""
    return os.fsencode(path).decode(errors="backslashreplace")
