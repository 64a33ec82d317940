"""Read new files: know each by its content, describe what is not yet known, and keep that on disk.

Checkpoints add photos and their descriptions but no files, so that search sees none of it yet.
A run that is interrupted thus leaves the last good collection, and the next one describes only the rest.
"""

import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import asdict
from itertools import chain
from typing import TypeVar

from photolode.core.threads import imap
from photolode.core.types import Progress
from photolode.pipeline import cache
from photolode.pipeline.catalog import Entry
from photolode.pipeline.decode import UnreadablePhoto, fingerprint
from photolode.pipeline.decoder import Decoder
from photolode.pipeline.describe import Describer, Description
from photolode.pipeline.scan import failure
from photolode.pipeline.store import Change, Store, set_setting

T = TypeVar("T")

CHECKPOINT_SECONDS = 30
CHECKPOINT_PHOTOS = 512


class Ingest:
    def __init__(self, store: Store, describer: Describer, decoder: Decoder, progress: Progress) -> None:
        self._store, self._describer, self._decoder, self._progress = store, describer, decoder, progress
        self.described = 0
        with store.transaction() as db:
            self._ids: dict[str, int] = dict(db.execute("SELECT sha256, id FROM photos").fetchall())
            self._last_id = (
                db.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = 'photos'").fetchone()[0] or 0
            )

    def read(self, files: Mapping[str, Entry], again: bool = False) -> dict[str, Entry]:
        """Each of `files` with its photo or its reason. `again` describes known photos too."""
        digests: dict[str, str] = {}
        failed: dict[str, Entry] = {}
        claimed: dict[str, str] = {}  # the path from which each digest is described
        finished = 0

        def step() -> None:
            nonlocal finished
            finished += 1
            self._progress("Describing", finished, len(files))

        def unknown() -> Iterator[str]:
            for path, found in hashed:
                if isinstance(found, Exception):
                    failed[path] = _skipped(files[path], found)
                else:
                    digests[path] = found
                    if (again or found not in self._ids) and claimed.setdefault(found, path) == path:
                        yield path
                        continue
                step()

        def describe(path: str) -> Description:
            description, now = self._describer(path), os.stat(path)
            if (now.st_size, now.st_mtime_ns) != (files[path].size, files[path].mtime_ns):
                raise OSError("it changed while it was read")
            return description

        with ExitStack() as stack:
            hashed = stack.enter_context(
                closing(_attempts(lambda p: self._decoder.run(fingerprint, p), files))
            )
            new = unknown()
            if first := next(new, None):  # the network loads only now, so that a run without news needs none
                stack.enter_context(self._describer.one_thread_each())
                batch: dict[str, Description] = {}
                due = time.monotonic() + CHECKPOINT_SECONDS
                stack.callback(self._checkpoint, batch)  # also on Ctrl-C
                for path, result in stack.enter_context(closing(_attempts(describe, chain([first], new)))):
                    if isinstance(result, Exception):
                        failed[path] = _skipped(files[path], result)
                    else:
                        batch[digests[path]] = result
                    if len(batch) >= CHECKPOINT_PHOTOS or time.monotonic() > due:
                        self._checkpoint(batch)
                        due = time.monotonic() + CHECKPOINT_SECONDS
                    step()

        def outcome(path: str) -> Entry:
            if path in failed:
                return failed[path]
            if digests[path] in self._ids:
                return files[path]._replace(photo=self._ids[digests[path]])
            twin = failed[claimed[digests[path]]]  # a copy of a file that could not be decoded
            return files[path]._replace(reason=twin.reason, mtime_ns=twin.mtime_ns and files[path].mtime_ns)

        return {path: outcome(path) for path in files}

    def _checkpoint(self, pending: dict[str, Description]) -> None:
        batch = pending.copy()
        pending.clear()
        if not batch:
            return
        fresh = {
            digest: self._last_id + n for n, digest in enumerate((d for d in batch if d not in self._ids), 1)
        }
        ids = {digest: fresh.get(digest) or self._ids[digest] for digest in batch}
        stored = cache.write_batch(self._store, {ids[digest]: photo for digest, photo in batch.items()})
        with self._store.commit(Change(added=[stored])) as db:
            set_setting(db, "describer", asdict(self._describer.settings))
            db.conn.executemany(
                "INSERT INTO photos VALUES (?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET features = excluded.features",
                [
                    (ids[d], d, photo.width, photo.height, len(photo.local.frames))
                    for d, photo in batch.items()
                ],
            )
        self._ids |= fresh
        self._last_id += len(fresh)
        self.described += len(batch)


def _attempts(
    work: Callable[[str], T], paths: Iterable[str]
) -> Generator[tuple[str, T | Exception], None, None]:
    """Each path with its result, or with the error that costs this file alone."""

    def attempt(path: str) -> tuple[str, T | Exception]:
        try:
            return path, work(path)
        except (UnreadablePhoto, OSError, MemoryError) as error:
            return path, error.with_traceback(None)

    return imap(attempt, paths)


def _skipped(entry: Entry, error: Exception) -> Entry:
    if isinstance(error, UnreadablePhoto):
        return entry._replace(reason=str(error))
    # Not the content's fault: without a time, the next run tries the file again.
    return entry._replace(
        mtime_ns=None, reason=failure(error) if isinstance(error, OSError) else "out of memory"
    )
