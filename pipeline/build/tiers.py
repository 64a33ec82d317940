"""A draft's segments: new ones come last, and are merged so that each is larger than all that follow it."""

import shutil
from collections.abc import Collection
from typing import Any

from photolode.core.types import Progress
from photolode.pipeline.index import merging, segment
from photolode.pipeline.index.segment import Segment
from photolode.pipeline.storage.drafts import Draft
from photolode.pipeline.storage.store import Stored
from photolode.pipeline.storage.streaming import StreamedFile

_ROOM = 2  # times its size must be free for a merge, or a smaller one is made
_SHOWN_BYTES = 1 << 28  # a smaller merge is too brief for a stage of its own


class Tiers:
    def __init__(self, draft: Draft, progress: Progress) -> None:
        self._draft, self._store, self._progress = draft, draft.store, progress
        self._files = segment.in_order(draft.files)
        self.segments = list(map(self._mapped, self._files))

    def __len__(self) -> int:
        """Its rows."""
        return sum(map(len, self.segments))

    def append(self, new: Segment, dropped: Collection[str], **notes: Any) -> None:
        """The draft loses its files of the `dropped` kinds, and takes the `notes`, in the same change."""
        self._put(len(self._files), [new.write(self._store, len(self))], dropped, **notes)

    def merge(self) -> None:
        """As far as the rule asks, and the disk has room. One that the draft has begun is completed."""
        begun, names = self._draft.notes.get("merge"), [stored.name for stored in self._files]
        if begun:
            first = names.index(begun["from"])
        elif len(names) < 2 or (first := self._first_that_fits()) == len(names) - 1:
            return
        else:
            for stored in self._files[first:]:  # the new file's checksums would vouch for any damage
                self._store.read(stored)
        parts = self.segments[first:]
        meta = {"first_row": self._files[first].meta["first_row"], "photos": sum(map(len, parts))}
        file = StreamedFile(self._store, segment.KIND, merging.merged(parts), meta, begun)
        is_long = sum(stored.size for stored in self._files[first:]) >= _SHOWN_BYTES

        def after_piece(stage: str, done: int, total: int) -> None:
            if self._draft.is_due:
                bookmark = file.bookmark()
                self._draft.change(merge=bookmark | {"from": names[first]}, partial=bookmark["name"])
                self._draft.save()
            if is_long:
                self._progress(stage, done, total)

        self._put(first, [file.write(after_piece)])

    def _first_that_fits(self) -> int:
        first = merging.first_to_merge(list(map(len, self.segments)))
        free = shutil.disk_usage(self._store.folder).free
        while first < len(self._files) - 1 and _ROOM * sum(own.size for own in self._files[first:]) > free:
            first += 1
        return first

    def _put(self, first: int, files: list[Stored], dropped: Collection[str] = (), **notes: Any) -> None:
        """In the place of the segments from `first` on."""
        self._files[first:], self.segments[first:] = files, map(self._mapped, files)
        self._draft.change([segment.KIND, *dropped], self._files, merge=None, partial=None, **notes)

    def _mapped(self, stored: Stored) -> Segment:
        return Segment.read(self._store, stored, verify=False)
