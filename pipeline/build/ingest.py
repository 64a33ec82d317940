"""Read new files: know each by its content, describe what is not yet known, and keep that on disk.

Checkpoints add photos and their descriptions but no files, so that search sees none of it yet. An
interrupted run thus leaves the last good collection, and the next one describes only the rest.

A video's first frame, which has the file's digest, is described last. So a video that is known is whole.
"""

import os
import time
from collections.abc import Callable, Container, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeVar

from sqlite_utils import Database

from photolode.core.errors import failure
from photolode.core.threads import batches, imap
from photolode.core.types import Progress
from photolode.pipeline.compute.decoder import Decoder
from photolode.pipeline.compute.executor import Executor
from photolode.pipeline.media.containers import Frame, Recording, is_video
from photolode.pipeline.media.decode import UnreadablePhoto
from photolode.pipeline.media.digests import digest_of, frame_digest
from photolode.pipeline.media.key_frames import key_frames
from photolode.pipeline.media.metadata import Metadata
from photolode.pipeline.media.scan import Entry, time_of
from photolode.pipeline.media.video import PATIENCE
from photolode.pipeline.models.describe import Describer, Description, Draft
from photolode.pipeline.storage import catalog, descriptions, hashed_files, photos
from photolode.pipeline.storage.catalog import Photo
from photolode.pipeline.storage.frames import add as add_video
from photolode.pipeline.storage.frames import by_video
from photolode.pipeline.storage.previews import Previews
from photolode.pipeline.storage.store import Change, Store

J = TypeVar("J")
T = TypeVar("T")
Arrived = Callable[[Photo], None]  # told of each photo that is read, long before it can be searched

CHECKPOINT_SECONDS = 30
TURN = 2048  # photos; a count and not a time, so that the index is the same on a slow machine and a fast one
_CHECKPOINT_FEATURES, _LEAST_FEATURES = 1_000_000, 100  # in memory at once; what any photo counts as
_HASHED_TOGETHER, _DESCRIBED_TOGETHER = 64, 8  # files in a worker's shard


class _Job(NamedTuple):
    path: str
    digest: str
    entry: Entry
    second: float | None = None  # of a frame
    is_later: bool = False  # than its video's first


class Ingest:
    def __init__(
        self, store: Store, describer: Describer, executor: Executor, progress: Progress, staged: bool = False
    ) -> None:
        """`staged` descriptions are kept apart, and nothing else is recorded."""
        self._staged = staged
        self._store, self._describer, self._executor, self._progress = store, describer, executor, progress
        self.described, self._previews = 0, Previews(store, describer.decoder)
        with store.transaction() as db:
            self._ids = {digest: photo for photo, digest in photos.digests(db).items()}
            self._last_id, self._frames = photos.last_id(db), by_video(db)
            self._hashed_before = hashed_files.read(db)
        self._newly_hashed: list[tuple[str, Entry, str]] = []
        self._begun: dict[str, tuple[Recording, list[_Job]]] = {}  # new videos with their frames, by digest
        self._later: dict[str, Exception | None] = {}  # the digests of later frames, with what went wrong

    def recognise(self, files: Mapping[str, Entry]) -> dict[str, Entry]:
        """Those of `files` that show a known photo or cannot be read. Nothing is described."""
        found = {}
        with closing(self._hashed(files)) as hashed:
            for done, (path, digest) in enumerate(hashed, 1):
                if not isinstance(digest, str):
                    found[path] = _skipped(files[path], digest)
                elif digest in self._ids:
                    found[path] = self._showing(files[path], digest)
                self._progress("Reading", done, len(files))
        return found

    def read(
        self,
        files: Mapping[str, Entry],
        again: bool = False,
        arrived: Arrived | None = None,
        frames: Container[int] = (),
        turn: Callable[[], None] = lambda: None,
    ) -> dict[str, Entry]:
        """Each of `files` with its photo or its reason.

        `again` describes known photos too, and of known videos these `frames`.
        `turn` is called before the first description and after every `TURN`, once those are stored.
        """
        digests: dict[str, str | Exception] = {}
        undescribed: dict[str, Exception] = {}  # by digest, since copies fail alike
        videos: list[_Job] = []  # they wait for the photos, which are much quicker
        finished = 0

        def step(by: int = 1) -> None:
            nonlocal finished
            finished += by
            self._progress("Describing", finished, len(files))

        def unknown(hashed: Iterable[tuple[str, str | Exception]]) -> Iterator[_Job]:
            seen = set() if again else set(self._ids)
            for path, digest in hashed:
                digests[path] = digest
                if isinstance(digest, str) and digest not in seen:
                    seen.add(digest)
                    if is_video(path):
                        videos.append(_Job(path, digest, files[path]))
                    else:
                        yield _Job(path, digest, files[path])
                    continue
                if arrived and isinstance(digest, str) and digest in self._ids:
                    with self._store.transaction() as db:
                        known = catalog.photos_at(db, {self._ids[digest]: [Path(path)]})
                    for photo in known.values():  # as one that a stopped run has described
                        arrived(photo)
                step()

        def of_videos() -> Generator[_Job, None, None]:
            for video in (video for video in videos if video.digest in self._ids):
                known = self._frames[self._ids[video.digest]]
                jobs = _frame_jobs(video, [second for _, second in known])
                yield from (job for job in jobs if self._ids[job.digest] in frames)
            decoder = self._describer.decoder
            choose = partial(_attempts, partial(_key_frames, decoder), decoder=decoder)
            new = [video for video in videos if video.digest not in self._ids]
            with closing(self._executor.stream(choose, new, 1)) as chosen:
                for video, found in chosen:
                    if isinstance(found, Exception):
                        undescribed[video.digest] = found
                        step()
                        continue
                    self._begun[video.digest] = found[0], (jobs := _frame_jobs(video, found[1]))
                    yield from (job for job in reversed(jobs) if job.digest not in self._ids)

        # Hashing runs just ahead of describing, so that a file is read from the disk once.
        with (
            closing(self._hashed(files, again)) as hashed,
            closing(of_videos()) as afterwards,
            closing(self._describe(chain(unknown(hashed), afterwards), turn)) as outcomes,
        ):
            for job, result in outcomes:
                if isinstance(result, Exception):
                    undescribed[job.digest] = result
                elif arrived and not job.is_later:
                    arrived(_as_photo(self._ids[job.digest], job, result))
                step(not job.is_later)

        def outcome(entry: Entry, digest: str | Exception) -> Entry:
            if isinstance(digest, str) and digest in self._ids:
                return self._showing(entry, digest)
            return _skipped(entry, undescribed[digest] if isinstance(digest, str) else digest)

        return {path: outcome(entry, digests[path]) for path, entry in files.items()}

    def _showing(self, entry: Entry, digest: str) -> Entry:
        return entry._replace(photo=self._ids[digest], frames=self._frames.get(self._ids[digest], ()))

    def _hashed(
        self, files: Mapping[str, Entry], again: bool = False
    ) -> Generator[tuple[str, str | Exception], None, None]:
        """Unless they are to be described `again`, those that an interrupted run has read come first."""
        known = (
            {}
            if again
            else {path: own for path, entry in files.items() if (own := self._as_before(path, entry))}
        )
        yield from known.items()
        decoder, due = self._describer.decoder, time.monotonic() + 2 * CHECKPOINT_SECONDS
        job = partial(_attempts, partial(digest_of, decoder), decoder=decoder)
        with closing(
            self._executor.stream(job, (p for p in files if p not in known), _HASHED_TOGETHER)
        ) as hashed:
            for path, digest in hashed:
                if isinstance(digest, FileNotFoundError | PermissionError):
                    self._executor.failed_to_open(path)
                if self._staged and isinstance(digest, str) and digest not in self._ids:
                    digest = OSError("it has changed")
                if isinstance(digest, str) and not again:
                    self._newly_hashed.append((path, files[path], digest))
                if time.monotonic() > due:  # files that have only moved bring about no other checkpoint
                    due = time.monotonic() + 2 * CHECKPOINT_SECONDS
                    with self._store.commit() as db:
                        self._keep_hashes(db)
                yield path, digest

    def _as_before(self, path: str, entry: Entry) -> str | None:
        """The digest of a described photo, if the file has the size and time that it had then."""
        size, mtime_ns, digest = self._hashed_before.get(path, (None, None, ""))
        return digest if digest in self._ids and (size, mtime_ns) == (entry.size, entry.mtime_ns) else None

    def _keep_hashes(self, db: Database) -> None:
        hashed_files.add(db, self._newly_hashed)
        self._newly_hashed = []

    def _describe(
        self, jobs: Iterator[_Job], turn: Callable[[], None]
    ) -> Generator[tuple[_Job, Description | Exception], None, None]:
        """Describe and store each; yield it, and the description or what went wrong."""
        if not (first := next(jobs, None)):  # a run without news loads no network
            return
        self._describer.settle()
        turn()
        describer = Describer(self._describer.settings, self._describer.decoder, self._executor.device)
        results = self._executor.stream(
            partial(_described, describer), chain([first], jobs), _DESCRIBED_TOGETHER
        )
        batch: dict[str, Description] = {}
        is_coarse = bool(describer.settings.preset.indexed_side)
        due, features, left = time.monotonic() + CHECKPOINT_SECONDS, 0, TURN
        try:
            with closing(results):
                for job, described in results:
                    digest, result = job.digest, self._unless_broken(job, described)
                    if isinstance(result, Description):
                        if digest not in self._ids:
                            self._ids[digest] = self._last_id = self._last_id + 1
                        if digest in self._begun:
                            own = self._begun[digest][1]
                            self._frames[self._ids[digest]] = tuple(
                                (self._ids[f.digest], f.second or 0) for f in own
                            )
                        batch[digest] = result
                        self._previews.keep(digest, result.thumbnail, is_coarse)
                        features += max(len(result.local.frames), _LEAST_FEATURES)
                        left -= 1
                    if not left or features >= _CHECKPOINT_FEATURES or time.monotonic() > due:
                        full, batch, features = batch, {}, 0
                        self._checkpoint(full)
                        del full
                        if not left:
                            left = TURN
                            turn()
                        due = time.monotonic() + CHECKPOINT_SECONDS
                    yield job, result
        finally:  # also on Ctrl-C
            self._checkpoint(batch)

    def _unless_broken(self, job: _Job, result: Description | Exception) -> Description | Exception:
        """A new video fails with any of its frames."""
        if job.is_later:
            self._later[job.digest] = result if isinstance(result, Exception) else None
        frames = self._begun[job.digest][1] if job.digest in self._begun else []
        return next(filter(None, (self._later.get(frame.digest) for frame in frames)), result)

    def _checkpoint(self, batch: Mapping[str, Description]) -> None:
        if not batch:
            return
        cached = {self._ids[d]: descriptions.Cached(p.local, p.vector, p.patches) for d, p in batch.items()}
        stored = descriptions.write_batch(
            self._store, cached, descriptions.STAGED if self._staged else descriptions.KIND
        )
        with self._store.commit(Change(added=[stored])) as db:
            self._keep_hashes(db)
            if not self._staged:
                photos.add(db, self._describer.settings, ((self._ids[d], d, own) for d, own in batch.items()))
            for digest in batch.keys() & self._begun.keys():
                add_video(db, self._begun.pop(digest)[0], self._frames[self._ids[digest]])
        self.described += sum(digest not in self._later for digest in batch)


def _key_frames(decoder: Decoder, video: _Job) -> tuple[Recording, list[float]]:
    return decoder.run(key_frames, video.path, patience=PATIENCE)


def _frame_jobs(video: _Job, seconds: list[float]) -> list[_Job]:
    later = (
        video._replace(digest=frame_digest(video.digest, s), second=s, is_later=True) for s in seconds[1:]
    )
    return [video._replace(second=seconds[0]), *later]


def _as_photo(number: int, job: _Job, seen: Description) -> Photo:
    tags = seen.metadata
    position = None if tags.latitude is None or tags.longitude is None else (tags.latitude, tags.longitude)
    photo = Photo(
        number, [Path(job.path)], job.digest, seen.width, seen.height, tags.taken, tags.camera, position
    )
    return photo if job.second is None else photo._replace(second=job.second, video=number)


def _described(
    describer: Describer, jobs: Iterable[_Job]
) -> Generator[tuple[_Job, Description | Exception], None, None]:
    """While a GPU completes one batch, the pool begins the next."""

    def begin(job: _Job) -> Draft:
        draft = describer.begin(job.path if job.second is None else Frame(job.path, job.second))
        if job.is_later:  # the first frame alone has the video's date and position
            draft = draft._replace(description=replace(draft.description, metadata=Metadata()))
        now = os.stat(job.path)
        if (now.st_size, time_of(now)) != (job.entry.size, job.entry.mtime_ns):
            raise OSError("it changed while it was read")
        return draft

    with (
        describer.one_thread_each(),
        closing(_attempts(begin, jobs, describer.decoder, describer.batch)) as begun,
    ):
        for batch in batches(begun, describer.batch):
            done = iter(describer.complete([draft for _, draft in batch if isinstance(draft, Draft)]))
            yield from ((job, next(done) if isinstance(draft, Draft) else draft) for job, draft in batch)


def _attempts(
    work: Callable[[J], T], jobs: Iterable[J], decoder: Decoder, ahead: int = 0
) -> Generator[tuple[J, T | Exception], None, None]:
    """Each job with its result, or with an error that costs its file alone."""

    def attempt(job: J) -> tuple[J, T | Exception]:
        try:
            return job, work(job)
        except (UnreadablePhoto, OSError, MemoryError) as error:
            return job, error.with_traceback(None)

    return imap(attempt, jobs, decoder.interrupt, ahead)


def _skipped(entry: Entry, error: Exception) -> Entry:
    if isinstance(error, UnreadablePhoto):
        return entry._replace(reason=str(error))
    # Not the content's fault: without a time, the next run tries the file again.
    reason = failure(error) if isinstance(error, OSError) else "out of memory"
    return entry._replace(mtime_ns=None, reason=reason)
