"""Which file still holds a photo, and why none does."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

from sqlite_utils import Database

from photolode.core.errors import NotFoundError, failure
from photolode.pipeline.compute.decoder import Decoder
from photolode.pipeline.media.cloud import is_in_cloud
from photolode.pipeline.media.decode import UnreadablePhoto
from photolode.pipeline.media.digests import digest_of, frame_digest
from photolode.pipeline.media.scan import Entry, inside, is_as_indexed, offline_disks, offline_roots
from photolode.pipeline.storage import catalog
from photolode.pipeline.storage.catalog import Photo
from photolode.pipeline.storage.store import Store, get_setting


def offline_folders(db: Database) -> list[str]:
    """The roots, and the disks under those, that are missing or empty now."""
    roots = offline_roots(catalog.roots(db), catalog.roots_with_photos(db))
    return roots + [disk for disk in offline_disks(get_setting(db, "disks") or {}) if not inside(disk, roots)]


def sources(store: Store, decoder: Decoder, photos: Sequence[Photo]) -> Iterator[Path | NotFoundError]:
    """A file for each photo, or the cause. What has taken a photo's place since is not the collection's."""
    with store.transaction() as db:
        entries = catalog.entries(db, [photo.id for photo in photos])

    @cache
    def offline() -> list[str]:
        with store.transaction() as db:
            return offline_folders(db)

    def source(photo: Photo) -> Path | NotFoundError:
        faults = []
        for path in map(str, photo.paths):
            if not (fault := _fault(decoder, path, photo, entries.get(path), offline)):
                return Path(path)
            faults.append(f"{path} {fault}")
        return NotFoundError(faults[0])

    return map(source, photos)


def _fault(
    decoder: Decoder, path: str, photo: Photo, entry: Entry | None, offline: Callable[[], list[str]]
) -> str | None:
    if is_in_cloud(path):
        return "is only in the cloud"
    changed = "has changed since it was indexed"
    try:
        os.stat(path)
        if not os.path.isfile(path):
            return changed
        if entry and photo.id in entry.photos and is_as_indexed(path, entry) and os.access(path, os.R_OK):
            return None
        digest = digest_of(decoder, path)
        return None if photo.sha256 in (digest, frame_digest(digest, photo.second or 0)) else changed
    except UnreadablePhoto:
        return changed
    except OSError as error:
        if away := [folder for folder in offline() if path.startswith(os.path.join(folder, ""))]:
            return f"is offline, as {away[0]} is missing or empty"
        is_gone = isinstance(error, FileNotFoundError | NotADirectoryError)
        return "has been moved or deleted" if is_gone else f"cannot be read: {failure(error)}"
