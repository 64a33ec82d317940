"""`duplicates`: the files that hold one shot, with the best first. It only reads."""

import os
import warnings
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from photolode.core.types import Array, Progress
from photolode.pipeline import catalog
from photolode.pipeline.catalog import Photo
from photolode.pipeline.decode import UnreadablePhoto, decode
from photolode.pipeline.duplicates import find_sources
from photolode.pipeline.scan import as_found
from photolode.workflows.reader import Reader
from photolode.workflows.results import Copy, Duplicates

_SIDE = 800


def find_duplicates(reader: Reader, progress: Progress) -> list[Duplicates]:
    """Those with most bytes to spare first."""
    if not (corpus := reader.corpus()):
        return []
    rows = np.flatnonzero(corpus.live)
    with reader.store.transaction() as db:
        by_id, entries = catalog.photos(db, corpus.ids[rows].tolist()), catalog.entries(db)
    photos = {
        row: by_id[n] for row, n in zip(rows.tolist(), corpus.ids[rows].tolist(), strict=True) if n in by_id
    }
    unread: set[Path] = set()

    def files(row: int) -> list[Path]:
        """A file that is gone or has changed is nobody's backup, and a link to a file is no second one."""
        found: dict[object, Path] = {}
        for path in sorted(photos[row].paths, key=lambda path: (path.is_symlink(), len(path.name), path)):
            entry = entries[str(path)]
            if os.path.exists(path) and as_found(str(path), entry) == entry:
                status = path.stat()
                found.setdefault((status.st_dev, status.st_ino or path), path)
            else:
                unread.add(path)
        return list(found.values())

    @lru_cache(64)
    def pixels(row: int) -> Array | None:
        for path in files(row):
            with suppress(UnreadablePhoto, OSError):
                return reader.decoder.run(decode, str(path), _SIDE).pixels
            unread.add(path)
        return None

    def size(row: int) -> int:
        return entries[str(photos[row].paths[0])].size or 0

    def quality(row: int) -> tuple[int, ...]:
        photo = photos[row]
        return photo.width * photo.height, bool(photo.camera), size(row), -photo.id

    sources = find_sources(corpus, photos, quality, pixels, progress)
    members: dict[int, list[tuple[int, str]]] = defaultdict(list)
    for row in sorted(sources, key=quality, reverse=True):
        best, cropped = row, False
        while best in sources:
            best, cropped = sources[best].row, cropped or sources[best].cropped
        members[best].append((row, "cropped" if cropped else _kind(photos[row], photos[best])))
    groups = []
    for best in sorted({*members, *(row for row in photos if len(photos[row].paths) > 1)} - sources.keys()):
        copies: list[Copy] = []
        for row, kind in [(best, "exact"), *members[best]]:
            photo = photos[row]
            for path in files(row):
                copies.append(
                    Copy(photo.id, path, kind if copies else "best", photo.width, photo.height, size(row))
                )
        if len(copies) > 1:
            groups.append(Duplicates(copies, sum(copy.bytes for copy in copies[1:])))
    if unread:
        message = f"left out, as offline, changed or unreadable: {len(unread):,} files, such as {min(unread)}"
        warnings.warn(message, stacklevel=2)
    return sorted(groups, key=lambda group: -group.spare_bytes)


def _kind(copy: Photo, best: Photo) -> str:
    return "recompressed" if copy.width * copy.height == best.width * best.height else "resized"
