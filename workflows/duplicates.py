"""`duplicates`: the files that hold one shot, with the best first. It only reads."""

import os
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from photolode.core.errors import warn
from photolode.core.threads import imap
from photolode.core.types import Array, Progress
from photolode.pipeline import catalog
from photolode.pipeline.copies import WORKING_SIDE, detail, middle
from photolode.pipeline.corpus import Corpus
from photolode.pipeline.decode import Box, UnreadablePhoto, decode
from photolode.pipeline.duplicates import find_sources
from photolode.pipeline.scan import as_found
from photolode.workflows.reader import Reader
from photolode.workflows.results import Copy, DuplicateGroup


class _Files:
    """The photos by row, and what of them can be read now."""

    def __init__(self, reader: Reader, corpus: Corpus) -> None:
        self._decoder = reader.decoder
        with reader.store.transaction() as db:
            by_id, self._entries = catalog.photos(db, corpus.ids[corpus.live].tolist()), catalog.entries(db)
        self.photos = {row: by_id[n] for row, n in enumerate(corpus.ids.tolist()) if n in by_id}
        self.unread: set[Path] = set()

    def paths(self, row: int) -> list[Path]:
        """A file that is gone or has changed is nobody's backup, and a link to a file is no second one."""
        found: dict[object, Path] = {}
        for path in sorted(
            self.photos[row].paths, key=lambda path: (path.is_symlink(), len(path.name), path)
        ):
            entry = self._entries[str(path)]
            if os.path.exists(path) and as_found(str(path), entry) == entry:
                status = path.stat()
                found.setdefault((status.st_dev, status.st_ino or path), path)
            else:
                self.unread.add(path)
        return list(found.values())

    def pixels(self, row: int, box: Box | None) -> Array | None:
        for path in self.paths(row):
            with suppress(UnreadablePhoto, OSError):
                picture = self._decoder.run(decode, str(path), WORKING_SIDE, box)
                return None if picture.is_first_of_several else picture.pixels
            self.unread.add(path)
        return None

    def size(self, row: int) -> int:
        return self._entries[str(self.photos[row].paths[0])].size or 0

    def area(self, row: int) -> int:
        return self.photos[row].width * self.photos[row].height

    def quality(self, row: int) -> tuple[int, ...]:
        return self.area(row), self.size(row), -self.photos[row].id

    def fidelity(self, row: int) -> tuple[float, ...]:
        """Among copies of one size. A poor one saved again makes a large file, but has lost detail."""
        photo = self.photos[row]
        pixels = self.pixels(row, middle(photo.width, photo.height))
        return bool(photo.camera), 0 if pixels is None else detail(pixels), -self.size(row), -photo.id


def find_duplicates(
    reader: Reader, progress: Progress, warn: Callable[[str], None] = warn
) -> list[DuplicateGroup]:
    """Those with most bytes to spare first."""
    if not (corpus := reader.corpus()):
        return []
    files = _Files(reader, corpus)
    sources = find_sources(corpus, files.photos, files.quality, lru_cache(64)(files.pixels), progress)
    members: dict[int, dict[int, bool]] = defaultdict(dict)  # whether each is cropped, by its first source
    for row in [row for row, photo in files.photos.items() if len(photo.paths) > 1] + list(sources):
        first, cropped = row, False
        while first in sources:
            first, cropped = sources[first].row, cropped or sources[first].cropped
        members[first] |= {first: False, row: cropped}
    groups = []
    for done, group in enumerate(imap(lambda own: _group(files, own), members.values()), 1):
        if len(group.copies) > 1:
            groups.append(group)
        progress("Ranking", done, len(members))
    if unread := files.unread:
        warn(f"left out, as offline, changed or unreadable: {len(unread):,} files, such as {min(unread)}")
    return sorted(groups, key=lambda group: -group.spare_bytes)


def _group(files: _Files, cropped: dict[int, bool]) -> DuplicateGroup:
    area = max(files.area(row) for row in cropped if not cropped[row])
    full = [row for row in cropped if not cropped[row] and files.area(row) == area]
    best = max(full, key=files.fidelity) if len(full) > 1 else full[0]
    copies: list[Copy] = []
    for row in [best, *sorted(cropped.keys() - {best}, key=files.quality, reverse=True)]:
        if row in full:
            kind = "exact" if row == best else "recompressed"
        else:
            kind = "cropped" if cropped[row] else "resized"
        photo = files.photos[row]
        for path in files.paths(row):
            copies.append(
                Copy(
                    id=photo.id,
                    path=path,
                    kind=kind if copies else "best",
                    width=photo.width,
                    height=photo.height,
                    bytes=files.size(row),
                )
            )
    return DuplicateGroup(copies=copies, spare_bytes=sum(copy.bytes for copy in copies[1:]))
