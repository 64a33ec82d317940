"""Read new files: know each by its content, describe what is not yet known, and keep that on disk.

Checkpoints add photos and their descriptions but no files, so that search sees none of it yet. An
interrupted run thus leaves the last good collection, and the next one describes only the rest.
"""

import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import asdict, astuple
from itertools import chain
from typing import TypeVar

from photolode.core.threads import imap
from photolode.core.types import Progress
from photolode.pipeline import cache
from photolode.pipeline.catalog import Entry
from photolode.pipeline.decode import UnreadablePhoto, fingerprint
from photolode.pipeline.decoder import Decoder
from photolode.pipeline.describe import Describer, Description
from photolode.pipeline.scan import failure, time_of
from photolode.pipeline.store import Change, Store, set_setting

J = TypeVar("J")
T = TypeVar("T")

CHECKPOINT_SECONDS = 30
CHECKPOINT_PHOTOS = 512


class Ingest:
    def __init__(self, store: Store, describer: Describer, decoder: Decoder, progress: Progress) -> None:
        self._store, self._describer, self._decoder, self._progress = store, describer, decoder, progress
        self.described = 0
        with store.transaction() as db:
            self._ids: dict[str, int] = dict(db.execute("SELECT sha256, id FROM photos").fetchall())
            last = db.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = 'photos'").fetchone()[0]
        self._last_id: int = last or 0

    def recognise(self, files: Mapping[str, Entry]) -> dict[str, Entry]:
        """Those of `files` that show a known photo or cannot be read. Nothing is described."""
        found = {}
        with closing(self._hashed(files)) as hashed:
            for done, (path, digest) in enumerate(hashed, 1):
                if not isinstance(digest, str):
                    found[path] = _skipped(files[path], digest)
                elif digest in self._ids:
                    found[path] = files[path]._replace(photo=self._ids[digest])
                self._progress("Reading", done, len(files))
        return found

    def read(self, files: Mapping[str, Entry], again: bool = False) -> dict[str, Entry]:
        """Each of `files` with its photo or its reason. `again` describes known photos too."""
        digests: dict[str, str | Exception] = {}
        undescribed: dict[str, Exception] = {}  # by digest, since copies fail alike
        finished = 0

        def step() -> None:
            nonlocal finished
            finished += 1
            self._progress("Describing", finished, len(files))

        def unknown(hashed: Iterable[tuple[str, str | Exception]]) -> Iterator[tuple[str, str]]:
            seen = set() if again else set(self._ids)
            for path, digest in hashed:
                digests[path] = digest
                if isinstance(digest, str) and digest not in seen:
                    seen.add(digest)
                    yield path, digest
                else:
                    step()

        # Hashing runs just ahead of describing, so that a file is read from the disk once.
        with (
            closing(self._hashed(files)) as hashed,
            closing(self._describe(unknown(hashed), files)) as outcomes,
        ):
            for digest, error in outcomes:
                if error:
                    undescribed[digest] = error
                step()

        def outcome(entry: Entry, digest: str | Exception) -> Entry:
            if isinstance(digest, str) and digest in self._ids:
                return entry._replace(photo=self._ids[digest])
            return _skipped(entry, undescribed[digest] if isinstance(digest, str) else digest)

        return {path: outcome(entry, digests[path]) for path, entry in files.items()}

    def _hashed(self, paths: Iterable[str]) -> Generator[tuple[str, str | Exception], None, None]:
        return _attempts(lambda path: self._decoder.run(fingerprint, path), paths, self._decoder)

    def _describe(
        self, jobs: Iterator[tuple[str, str]], files: Mapping[str, Entry]
    ) -> Generator[tuple[str, Exception | None], None, None]:
        """Describe and store each (path, digest); yield the digest and what went wrong."""

        def describe(job: tuple[str, str]) -> Description:
            description, then, now = self._describer(job[0]), files[job[0]], os.stat(job[0])
            if (now.st_size, time_of(now)) != (then.size, then.mtime_ns):
                raise OSError("it changed while it was read")
            return description

        if not (first := next(jobs, None)):  # a run without news loads no network
            return
        batch: dict[str, Description] = {}
        due = time.monotonic() + CHECKPOINT_SECONDS
        try:
            with (
                self._describer.one_thread_each(),
                closing(_attempts(describe, chain([first], jobs), self._decoder)) as results,
            ):
                for (_, digest), result in results:
                    if isinstance(result, Description):
                        batch[digest] = result
                    if len(batch) >= CHECKPOINT_PHOTOS or time.monotonic() > due:
                        full, batch, due = batch, {}, time.monotonic() + CHECKPOINT_SECONDS
                        self._checkpoint(full)
                    yield digest, result if isinstance(result, Exception) else None
        finally:  # also on Ctrl-C
            self._checkpoint(batch)

    def _checkpoint(self, batch: Mapping[str, Description]) -> None:
        if not batch:
            return
        for digest in batch:
            if digest not in self._ids:
                self._ids[digest] = self._last_id = self._last_id + 1
        stored = cache.write_batch(self._store, {self._ids[d]: (p.local, p.vector) for d, p in batch.items()})
        with self._store.commit(Change(added=[stored])) as db:
            set_setting(db, "describer", asdict(self._describer.settings))
            db.conn.executemany(
                "INSERT INTO photos VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) "
                "ON CONFLICT (id) DO UPDATE SET features = excluded.features",
                [
                    (self._ids[d], d, p.width, p.height, len(p.local.frames), *astuple(p.metadata))
                    for d, p in batch.items()
                ],
            )
        self.described += len(batch)


def _attempts(
    work: Callable[[J], T], jobs: Iterable[J], decoder: Decoder
) -> Generator[tuple[J, T | Exception], None, None]:
    """Each job with its result, or with an error that costs its file alone."""

    def attempt(job: J) -> tuple[J, T | Exception]:
        try:
            return job, work(job)
        except (UnreadablePhoto, OSError, MemoryError) as error:
            return job, error.with_traceback(None)

    return imap(attempt, jobs, decoder.interrupt)


def _skipped(entry: Entry, error: Exception) -> Entry:
    if isinstance(error, UnreadablePhoto):
        return entry._replace(reason=str(error))
    # Not the content's fault: without a time, the next run tries the file again.
    reason = failure(error) if isinstance(error, OSError) else "out of memory"
    return entry._replace(mtime_ns=None, reason=reason)
