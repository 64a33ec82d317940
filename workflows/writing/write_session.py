"""What every writer does: take the last commit, change it in memory, and make that live in one step."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

from photolode.core.errors import warn
from photolode.core.types import Progress
from photolode.pipeline.build.ingest import Ingest
from photolode.pipeline.build.options import Options
from photolode.pipeline.compute.decoder import Decoder
from photolode.pipeline.compute.executor import Executor
from photolode.pipeline.media import raw_heic
from photolode.pipeline.media.exclusions import Exclusions
from photolode.pipeline.media.scan import Entry, disks_under, inside, offline_disks, offline_roots, scan
from photolode.pipeline.models.describe import Describer, DescriberSettings
from photolode.pipeline.storage import catalog
from photolode.pipeline.storage.names import Succession
from photolode.pipeline.storage.store import (
    ARRAYS,
    Change,
    Store,
    Stored,
    get_setting,
    live_files,
    set_setting,
)
from photolode.workflows.landmarks.mining import take_layouts

ReadFiles = Callable[[Mapping[str, Entry]], dict[str, Entry]]


class WriteSession:
    """It needs the lock. `roots`, `disks`, `excluded`, `options` and `describer` may be changed."""

    def __init__(
        self, store: Store, decoder: Decoder, progress: Progress, executor: Executor | None = None
    ) -> None:
        self.store, self.decoder, self.progress, self._executor = (
            store,
            decoder,
            progress,
            executor or Executor("cpu"),
        )
        with store.transaction() as db:
            self.roots, self.entries = set(catalog.roots(db)), catalog.entries(db)
            self.files = live_files(db, ARRAYS)
            self.options = Options(**get_setting(db, "options") or {})
            self.excluded = Exclusions(get_setting(db, "excluded") or ())
            self.disks: dict[str, str] = get_setting(db, "disks") or {}
            self._overdue = bool(get_setting(db, "retraining_overdue"))
            recorded = get_setting(db, "describer")
        settings = DescriberSettings.from_json(recorded) if recorded else DescriberSettings()
        self.describer = Describer(settings, decoder)
        self._saved, self._built_with = recorded and self._state(), self.options

    @cached_property
    def ingest(self) -> Ingest:
        return Ingest(self.store, self.describer, self._executor, self.progress)

    def look(self, folders: Collection[str], known: Mapping[str, Entry], read: ReadFiles) -> dict[str, Entry]:
        """The entries after a walk of the roots in `folders`, with new and changed files as `read` gives."""
        wanted = {root for root in self.roots if inside(root, folders)}
        offline = offline_roots(wanted, {entry.root for entry in known.values() if entry.photo})
        unplugged = [
            disk
            for disk in offline_disks(self.disks)
            if inside(disk, wanted) and not inside(disk, offline)
            if not self.excluded.cover(disk, max((r for r in self.roots if inside(disk, [r])), key=len))
        ]
        for root in offline + unplugged:
            warn(f"the photo folder {root} is missing or empty; its photos stay, as offline")
        found = scan(wanted.difference(offline), self.roots, known, unplugged, self.excluded, self.progress)
        settled = {None} | {extra.reason for extra in raw_heic.EXTRAS if extra.is_installed}
        unread = {
            path: entry._replace(reason=None)
            for path, entry in found.items()
            if not entry.photo
            and entry.reason in settled
            and entry.root in wanted
            and entry.root not in offline
        }
        found = {path: entry for path, entry in found.items() if path not in unread} | read(unread)
        # A fault that may pass, such as a bad cable, must not cost a photo that is already known.
        faulty = [p for p, entry in found.items() if entry.mtime_ns is None and p in known and known[p].photo]
        if faulty:
            example = f"{faulty[0]}: {found[faulty[0]].reason}"
            warn(f"{len(faulty):,} known files cannot be read now and stay as they were, such as {example}")
        found |= {path: known[path]._replace(root=found[path].root) for path in faulty}
        photos = [path for path, entry in found.items() if entry.photo]
        away = {
            d: k
            for d, k in self.disks.items()
            if d in unplugged or inside(d, offline) or not inside(d, wanted)
        }
        self.disks = {d: k for d, k in away.items() if any(path.startswith(d + os.sep) for path in photos)}
        self.disks |= disks_under(self.roots, photos)
        return found

    def finish(
        self,
        entries: dict[str, Entry],
        damaged: Sequence[Stored] = (),
        dropped: Collection[int] = (),
        redescribed: Collection[int] = (),
    ) -> None:
        """Make the searchable files suit `entries`, keep nothing of the `dropped` photos, and commit.

        The `redescribed` photos are indexed anew.
        """
        change, succession, before = Change(), None, catalog.photos_in(self.entries)
        news = damaged or dropped or redescribed or before != catalog.photos_in(entries)
        if news or self._overdue or self.options != self._built_with:
            from photolode.pipeline.build.refresh import refresh  # numba is slow to import, and news is rare
            from photolode.pipeline.mining.following import follow

            change, self._overdue = refresh(
                self.store,
                entries,
                self.ingest,
                self.options,
                damaged,
                set(dropped),
                set(redescribed),
                self._executor,
                self.progress,
            )
            succession = follow(self.store, self.describer, before, entries, change, damaged)
        self.commit(entries, change, succession)
        take_layouts(self.store, lambda: self.describer, self.store.commit)

    def commit(self, entries: dict[str, Entry], change: Change, succession: Succession | None = None) -> None:
        """If anything has changed. The searchable files must already suit `entries`."""
        state = self._state()
        if state != self._saved or entries != self.entries or change != Change():
            with self.store.commit(change) as db:
                catalog.update(db, self.roots, self.entries, entries)
                if succession:
                    succession.record(db)
                for name, value in state[1].items():
                    set_setting(db, name, value)
            self._saved, self.entries = state, entries

    def visibly_damaged(self) -> list[Stored]:
        """What shows without reading the arrays."""
        damaged = [stored for stored in self.files if not self.store.is_whole(stored, verify=False)]
        if damaged:
            warn(f"{self.store.folder / damaged[0].name} is missing or damaged; rebuilding it")
        return damaged

    def _state(self) -> tuple[set[str], dict[str, Any]]:
        return set(self.roots), {
            "describer": asdict(self.describer.settings),
            "options": asdict(self.options),
            "excluded": list(self.excluded.patterns),
            "disks": dict(self.disks),
            "retraining_overdue": self._overdue,
        }
