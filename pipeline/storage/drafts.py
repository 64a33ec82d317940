"""A draft: the files that an unfinished run has written, from which the next run goes on.

A setting lists them, and not the table `arrays`, so no reader sees them. Like a cache they only save time:
a draft that has lost a file, or was made for something else, counts as none.
"""

import json
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from sqlite_utils import Database

from photolode.core.errors import FormatError, PhotolodeError
from photolode.pipeline.storage.database import Damaged
from photolode.pipeline.storage.store import (
    ARRAYS,
    DRAFTS,
    Store,
    Stored,
    get_setting,
    live_files,
    set_setting,
)

# A collection has at most one of each: its index with more photos; a new index in its place; and that of
# another model or quality. The last two can wait while the first is made live.
EXTENSION, REBUILD, SWITCH = "extension", "rebuild", "switch"
CHECKPOINT_SECONDS = 30

_CHECKED_BYTES = 1 << 28  # a larger file is checked as a live segment is: when it is merged


class Draft:
    """For the writer. Its `files` and `notes` agree after each `change`, so it can be saved at any time."""

    def __init__(self, store: Store, name: str, basis: dict[str, Any]) -> None:
        """`basis` is all that its files rest on, as JSON."""
        self.store, self.name, self._basis = store, name, json.loads(json.dumps(basis))
        self.files: list[Stored] = []
        self.notes: dict[str, Any] = {}
        self._is_saved, self._due = True, time.monotonic() + CHECKPOINT_SECONDS
        with store.transaction() as db:
            found = (get_setting(db, DRAFTS) or {}).get(name)
        if found and found["basis"] == self._basis:
            files = [Stored(**own) for own in found["files"]]
            if all(store.is_whole(own, verify=own.size < _CHECKED_BYTES) for own in self._own(files)):
                self.files, self.notes = files, found["notes"]

    def of_kind(self, *kinds: str) -> list[Stored]:
        return [stored for stored in self.files if stored.kind in kinds]

    def change(self, kinds: Collection[str] = (), files: Iterable[Stored] = (), **notes: Any) -> None:
        """Put the `files` in the place of those of these `kinds`. The note "partial" names one more file."""
        files = [*(stored for stored in self.files if stored.kind not in kinds), *files]
        self.files, self.notes, self._is_saved = files, self.notes | notes, False

    def clear(self) -> None:
        self.files, self.notes, self._is_saved = [], {}, False

    @property
    def is_due(self) -> bool:
        return time.monotonic() > self._due

    def save_if_due(self) -> None:
        if self.is_due:
            self.save()

    def save(self) -> None:
        """Call it only when all the files in `arrays/` that are still needed are live or in the draft."""
        if not self._is_saved:
            names = [stored.name for stored in self.files] + list(filter(None, [self.notes.get("partial")]))
            own = {"basis": self._basis, "files": list(map(vars, self.files)), "notes": self.notes}
            with self.store.commit() as db:
                set_setting(db, DRAFTS, (get_setting(db, DRAFTS) or {}) | {self.name: own | {"names": names}})
            self._is_saved = True
            self.store.sweep([ARRAYS])
        self._due = time.monotonic() + CHECKPOINT_SECONDS

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Save it if the block is interrupted, as by Ctrl-C. If one of its files is damaged, drop it."""
        try:
            yield
        except Damaged as error:
            if not any(self.store.folder / stored.name == error.path for stored in self._own(self.files)):
                raise
            self.clear()
            self.save()
            raise FormatError(
                f"{error.path} is damaged: {error.reason}; it held unfinished work, which `index` will redo"
            ) from None
        except BaseException:
            with suppress(PhotolodeError, OSError):
                self.save()
            raise

    def _own(self, files: list[Stored]) -> list[Stored]:
        """Those that are not live, and so unknown to a repair."""
        with self.store.transaction() as db:
            live = {stored.name for stored in live_files(db, ARRAYS)}
        return [stored for stored in files if stored.name not in live]


def files_of(db: Database, name: str) -> list[Stored]:
    """As the draft of that name was last saved."""
    return [Stored(**own) for own in (get_setting(db, DRAFTS) or {}).get(name, {}).get("files", ())]


def discard(db: Database, names: Collection[str]) -> None:
    """Their files go with the next sweep, unless the same commit makes them live."""
    if (drafts := get_setting(db, DRAFTS)) and drafts.keys() & set(names):
        set_setting(db, DRAFTS, {name: own for name, own in drafts.items() if name not in names})
