"""A collection's folder: `collection.db`, its copy, and array files that never change once written.

There is one writer, under an OS lock. It writes and syncs new files, one transaction makes them
live, and only then are the old ones removed. A reader takes the file list from one transaction.
"""

import json
import os
import uuid
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import filelock
from sqlite_utils import Database

from photolode.core import arrayfile
from photolode.core.atomic import replacing
from photolode.core.errors import (
    WRITE_FAULTS,
    BusyError,
    FormatError,
    InputError,
    NotFoundError,
    PhotolodeError,
    UnwritableError,
    warn,
)
from photolode.core.types import AnyArray, StrPath
from photolode.core.windows import discard
from photolode.pipeline.media.scan import DATABASE
from photolode.pipeline.storage import checking, privacy, safecopy
from photolode.pipeline.storage.database import Damaged, DatabaseFile, format_of, require_sqlite
from photolode.pipeline.storage.frozen import Frozen
from photolode.pipeline.storage.migrations import FORMAT, migrate, new_database
from photolode.pipeline.storage.safecopy import Standing

_LOCK, _UNASKED = ".lock", ".unasked"
ARRAYS, CACHE = "arrays", "cache"  # what search needs; what can be made again from the photos
THUMBNAILS, FEATURES = f"{CACHE}/thumbnails", f"{CACHE}/features"
DRAFTS = "drafts"  # the setting that lists the files of unfinished runs

_PATIENCE = 1.0  # seconds that a writer waits for the lock, which a reader may hold to migrate


@dataclass(frozen=True)
class Stored:
    """A row of the table `arrays`."""

    name: str
    kind: str
    size: int
    checksum: int
    meta: dict[str, Any]


@dataclass(frozen=True)
class Change:
    added: Sequence[Stored] = ()
    removed: Sequence[Stored] = ()
    forgotten: Sequence[int] = ()  # photos of which nothing is left in the files that stay

    @classmethod
    def between(cls, old: Sequence[Stored], new: Sequence[Stored], forgotten: Sequence[int] = ()) -> Self:
        return cls([s for s in new if s not in old], [s for s in old if s not in new], forgotten or ())


class Store:
    def __init__(self, folder: StrPath) -> None:
        """It looks at nothing; `open` does."""
        self.folder = Path(os.path.expanduser(folder)).resolve()
        self.database = self.folder / DATABASE
        self._file, self._is_unasked = DatabaseFile(self.database), False
        self._draft: tuple[object, Frozen] | None = None  # with the stamps of the commit that it rests on

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.folder,)

    @classmethod
    def open(cls, folder: StrPath, create: bool = False) -> Self:
        """One of an older format is migrated: on disk, or in a draft while it cannot be written."""
        store = cls(folder)
        if create and not store.exists():
            store._create()
        store.require()
        store.check()
        if store._format() < FORMAT:
            with suppress(PhotolodeError, OSError), store._locked(0), store.revising():
                pass
        return store

    def exists(self) -> bool:
        try:
            return self.database.is_file() or (self.folder / safecopy.NAME).is_file()
        except PermissionError:
            raise PhotolodeError(
                f"you have no permission to read {self.folder}; a collection is private to its owner"
            ) from None

    def require(self) -> None:
        """Raise unless there is a collection. If it is this user's, see that it is private."""
        require_sqlite()
        if not self.exists():
            raise NotFoundError(
                f"there is no collection at {self.folder}; index a folder of photos to make one"
            )
        if os.name == "posix" and self.database.is_file() and self.database.stat().st_uid == os.geteuid():
            parts = [
                *self.folder.glob("collection.*"),
                *(self.folder / n for n in (_LOCK, _UNASKED, ARRAYS, CACHE)),
            ]
            privacy.make_private(self.folder, parts)

    def require_writable(self) -> None:
        """For a long job that writes only at its end."""
        if fault := self._file.write_fault():
            raise UnwritableError.at(self.folder, fault)

    def check(self, thorough: bool = False) -> Standing:
        """Raise unless the database is of a known format, and whole as far as its copy tells.

        It reads little of a database that nobody has touched; `thorough` reads all of it in any case.
        """
        return checking.check(self._file, thorough)

    def version(self) -> str:
        """The stamp of the last commit. Each commit draws a new one."""
        with self._file.for_reading() as db:
            return str(safecopy.stamps(db)[0])

    @contextmanager
    def transaction(self) -> Iterator[Database]:
        """One consistent view, on a connection of its own."""
        with self.reading() as db, db.atomic():
            yield db

    @contextmanager
    def reading(self) -> Iterator[Database]:
        """A connection for several views, each an `atomic` block or one statement."""
        with self._file.for_reading() as db:
            draft = self._draft
            if draft and draft[0] != safecopy.stamps(db):
                draft = self._draft = None
            if draft:
                db = draft[1]
            elif format_of(db) < FORMAT:
                with self._drafting(db) as db:
                    pass
            yield db

    @contextmanager
    def drafting(self) -> Iterator[Database]:
        """In place of a commit that cannot be written: a change that only this object's readers see.

        It lasts until the next real commit.
        """
        with self._file.for_reading() as stored, self._drafting(stored) as db:
            yield db

    @contextmanager
    def locked(self, wait: bool = False) -> Iterator[None]:
        """It always waits for a writer that is `unasked`, since the user cannot plan around that."""
        with ExitStack() as held:
            try:
                held.enter_context(self._locked(-1 if wait else _PATIENCE))
            except BusyError:
                if self._is_unasked:
                    raise
                # On Windows a lock's file goes with its holder, who may have ended just now.
                is_followed = (self.folder / _UNASKED).exists()
                held.enter_context(self._locked_after_the_unasked() if is_followed else self._locked(0))
            yield

    @contextmanager
    def unasked(self) -> Iterator[None]:
        """For a writer that nobody has started: a server that follows the folders."""
        with self._locked(-1, _UNASKED):
            self._is_unasked = True
            try:
                yield
            finally:
                self._is_unasked = False

    @contextmanager
    def writing(self, wait: bool = False) -> Iterator[None]:
        """Be the one writer."""
        with self.locked(wait), self.revising():
            yield

    @contextmanager
    def amending(self) -> Iterator[Database]:
        """A commit of rows that no run keeps in memory, such as names. It may pass a writer at work."""
        with ExitStack() as held:
            try:
                held.enter_context(self._locked(_PATIENCE if self._format() < FORMAT else 0))
                held.enter_context(self.revising())
            except BusyError:
                if self._format() < FORMAT:  # that writer may be an older Photolode, which cannot read ours
                    raise
                self.check(thorough=True)
            yield held.enter_context(self.commit())

    @contextmanager
    def revising(self) -> Iterator[None]:
        """For the holder of the lock: migrate, clear up before and after, and bring the copy up to date."""
        self.check(thorough=True)
        self.sweep()
        try:
            if self._format() < FORMAT:
                migrate(self._format(), self.commit)
                self.renew_copy()
            yield
        except BaseException as error:
            if not (isinstance(error, Damaged) and error.path == self.database):
                with suppress(PhotolodeError, OSError):  # a full disk gets its space back
                    self.sweep()
                    self.renew_copy()
            raise
        self.renew_copy()
        self.sweep()

    def write(
        self, kind: str, arrays: Mapping[str, AnyArray], meta: dict[str, Any], place: str = ARRAYS
    ) -> Stored:
        """A new file, which is not live until `commit` adds it."""
        self.make_folder(self.folder / place)
        name = f"{place}/{kind.replace(' ', '-')}-{uuid.uuid4().hex}.bin"
        checksum = arrayfile.write(self.folder / name, kind, arrays, meta, like=self.database)
        return Stored(name, kind, (self.folder / name).stat().st_size, checksum, meta)

    def read(self, stored: Stored, verify: bool = True, trusted: Container[str] = ()) -> arrayfile.ArrayFile:
        path = self.folder / stored.name
        try:
            file = arrayfile.read(path, stored.kind, verify, trusted, lasting=True)
        except FormatError as error:
            raise Damaged(path, arrayfile.cause_of(error, path)) from None
        except NotFoundError:
            raise Damaged(path, "it is missing") from None
        if file.checksum != stored.checksum:
            raise Damaged(path, "it is not the file that this collection wrote")
        return file

    def is_whole(self, stored: Stored, verify: bool = True) -> bool:
        try:
            self.read(stored, verify)
        except Damaged:
            return False
        return True

    @contextmanager
    def commit(self, change: Change = Change()) -> Iterator[Database]:
        """Change the live files, and whatever the block changes, in one transaction."""
        with self._file.for_writing() as db, db.atomic(), safecopy.stamping(db, self.database):
            db.conn.executemany(
                "DELETE FROM arrays WHERE name = ?", [(file.name,) for file in change.removed]
            )
            db.table("arrays").insert_all(
                vars(stored) | {"meta": json.dumps(stored.meta)} for stored in change.added
            )
            yield db
            for photo in change.forgotten:
                query = "DELETE FROM photos WHERE id = ? RETURNING sha256"
                for (digest,) in db.execute(query, [photo]).fetchall():
                    self.uncache(digest)

    def thumbnail(self, digest: str, coarse: bool = False) -> Path:
        """Where that of the photo with this SHA-256 is cached. The quality fast makes a `coarse` one."""
        return self.folder / THUMBNAILS / digest[:2] / f"{digest}{'.coarse' * coarse}.jpg"

    def features(self, digest: str) -> Path:
        """Where the quality "fast" caches its local features."""
        return self.folder / FEATURES / digest[:2] / f"{digest}.bin"

    def uncache(self, digest: str) -> None:
        for path in (self.thumbnail(digest), self.thumbnail(digest, coarse=True), self.features(digest)):
            discard(path)

    def make_folder(self, folder: Path) -> None:
        """One in the collection. Write files there `like` the database, and they are as private as that."""
        privacy.make_folder(folder, like=self.database)

    def restore_database(self) -> None:
        if not (copy := safecopy.read(self.folder, verify=True)):
            raise FormatError(
                f"{self.database} and its copy are both damaged; index the photos into a new collection"
            )
        if copy.format > FORMAT:
            raise FormatError(f"{self.folder} has format {copy.format}; upgrade Photolode to repair it")
        safecopy.restore(copy, self.database)

    def renew_copy(self, verify: bool = False) -> None:
        """If it is behind; with `verify`, also if any of its bytes is damaged."""
        copy = safecopy.read(self.folder, verify)
        with self._file.for_writing() as db:
            db.conn.execute("BEGIN IMMEDIATE")  # keeps `amending` out; closing rolls it back
            if not copy or copy.stamp != safecopy.stamps(db)[0]:
                safecopy.write(self.database, db, [stored.name for stored in live_files(db)])
        with suppress(PhotolodeError):
            self.check()  # which seals it, so that the next reader need not compare the two

    def sweep(self, places: Sequence[str] = (ARRAYS, CACHE)) -> None:
        """For the writer: remove the files that neither the database, its copy nor a draft lists."""
        copy = safecopy.read(self.folder)
        with self._file.for_reading() as db:
            kept = {stored.name for stored in live_files(db)} | set(copy.files if copy else ())
            kept |= {name for draft in (get_setting(db, DRAFTS) or {}).values() for name in draft["names"]}
        patterns = [f"{place}/{name}" for place in places for name in ("*.bin", ".*.partial")]
        for path in [path for pattern in (*patterns, ".*.partial") for path in self.folder.glob(pattern)]:
            if path.relative_to(self.folder).as_posix() not in kept:
                with suppress(PermissionError):  # on Windows a reader may have it mapped
                    path.unlink()

    def _create(self) -> None:
        require_sqlite()
        if self.folder.exists() and (not self.folder.is_dir() or any(self.folder.glob("[!.]*"))):
            if self.exists():  # another process has just made it
                return
            raise InputError(f"{self.folder} exists and is no collection; choose a new or empty folder")
        with self._explaining():
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
        privacy.make_private(self.folder, ())
        with self.locked():
            if self.exists():
                return
            with replacing(self.database) as partial:
                privacy.make_private(self.folder, [partial])
                partial.write_bytes(new_database())
            self.renew_copy()
        if privacy.is_open(self.database):
            warn(f"the disk of {self.folder} keeps no permissions, so other users can read the collection")

    @contextmanager
    def _locked_after_the_unasked(self) -> Iterator[None]:
        with ExitStack() as held:
            with ExitStack() as turn:  # which keeps the next unasked writer from getting in first
                try:
                    turn.enter_context(self._locked(0, _UNASKED))
                except BusyError:
                    warn("a server is indexing new photos in this collection; waiting until it has them")
                    turn.enter_context(self._locked(-1, _UNASKED))
                held.enter_context(self._locked(0))
            yield

    @contextmanager
    def _locked(self, seconds: float, name: str = _LOCK) -> Iterator[None]:
        mode = self.database.stat().st_mode & 0o666 | 0o600 if self.database.is_file() else 0o600
        with self._explaining():
            try:
                held = filelock.FileLock(self.folder / name, mode=mode).acquire(timeout=seconds)
            except filelock.Timeout:
                raise BusyError(f"another run is writing to {self.folder}; try again when it ends") from None
            with held:
                yield

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """Say in plain words why this folder cannot be written."""
        try:
            yield
        except OSError as error:
            path = Path(str(error.filename))
            if error.errno in WRITE_FAULTS and (
                path.is_relative_to(self.folder) or path in self.folder.parents
            ):
                raise UnwritableError.at(self.folder, error.errno) from error
            raise

    @contextmanager
    def _drafting(self, stored: Database) -> Iterator[Database]:
        draft = Frozen.like(stored.conn)
        stamps = safecopy.stamps(draft)
        migrate(format_of(draft), draft.atomic)
        with draft.atomic():
            yield draft
        self._draft = stamps, draft.freeze()

    def _format(self) -> int:
        with self._file.for_reading() as db:
            return format_of(db)


def live_files(db: Database, place: str = "") -> list[Stored]:
    """All of them, or those in ARRAYS or CACHE."""
    rows = db.query("SELECT * FROM arrays WHERE name LIKE ? ORDER BY name", [f"{place}%"])
    return [Stored(**row | {"meta": json.loads(row["meta"])}) for row in rows]


def get_setting(db: Database, name: str) -> Any:
    row = db.execute("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
    return json.loads(row[0]) if row else None


def set_setting(db: Database, name: str, value: Any) -> None:
    db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", [name, json.dumps(value)])
