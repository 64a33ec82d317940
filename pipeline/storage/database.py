"""Connections to a collection's database, also where it cannot be written, and its faults in plain words."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import xxhash
from sqlite_utils import Database

from photolode.core.atomic import trial_file
from photolode.core.errors import WRITE_FAULTS, BusyError, FormatError, PhotolodeError, UnwritableError
from photolode.pipeline.storage.frozen import SMALL, Frozen, connect_immutable, uri_of
from photolode.pipeline.storage.pages import Pages, close_unneeded, connecting, log_of

LOWEST_SQLITE = 3, 35

_DAMAGE = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR
_NO_WRITING = sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL
_LEAST_ROOM = 1 << 16  # bytes, for the index of SQLite's log and a commit
_SYNCED = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON"  # without the second, macOS does not flush
_SETTINGS = f"{_SYNCED}; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON"
_READ_ONLY = "PRAGMA query_only = ON; PRAGMA temp_store = MEMORY"


class Damaged(FormatError):
    """One of a collection's files is not as it was written."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path} is damaged: {reason}; `photolode verify --repair` rebuilds it")
        self.path, self.reason = path, reason

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, self.reason)


def require_sqlite() -> None:
    if sqlite3.sqlite_version_info < LOWEST_SQLITE:
        lack = f"is older than {LOWEST_SQLITE[0]}.{LOWEST_SQLITE[1]}"
    elif not hasattr(sqlite3.Connection, "serialize"):
        lack = "was built without sqlite3_serialize, which is standard from 3.36"
    else:
        return
    raise PhotolodeError(f"this Python's SQLite {sqlite3.sqlite_version} {lack}; use one with a newer SQLite")


def format_of(db: Database) -> int:
    return db.execute("PRAGMA user_version").fetchone()[0]


def digest_of(db: Database, lines: str) -> str:
    """Of a query's column `line`. SQLite joins its rows, so that other threads can run meanwhile."""
    [joined] = db.execute(f"SELECT CAST(group_concat(line, char(10)) AS BLOB) FROM ({lines})").fetchone()
    return xxhash.xxh3_64_hexdigest(joined or b"")


def fingerprint(database: Path) -> list[int]:
    """Numbers that change when anyone writes to the database or its log, or puts another in its place."""
    status = database.stat()
    found = [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    with suppress(FileNotFoundError):
        if (log := log_of(database).stat()).st_size:  # readers make an empty one
            found += [log.st_ino, log.st_size, log.st_mtime_ns]
    return found


class DatabaseFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._frozen: tuple[object, Frozen] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path,)

    @contextmanager
    def for_writing(self) -> Iterator[Database]:
        with self._explaining(writing=True), _using(self._connect()) as db:
            yield db

    @contextmanager
    def for_reading(self) -> Iterator[Database]:
        """It sees the last commit, also where nothing can be written."""
        with self._explaining(writing=False):
            while (found := self._reader()) is None:
                pass  # a writer is at work, so there now is an index of the log, or soon is rest
            with found as db:
                yield db

    def write_fault(self) -> int | None:
        """The error number of what would stop a write now. SQLite does not tell it."""
        try:
            with trial_file(self.path.parent) as trial:
                trial.write(bytes(_LEAST_ROOM))
        except OSError as error:
            return error.errno if error.errno in WRITE_FAULTS else None
        own = [Path(f"{self.path}{ending}") for ending in ("", "-wal", "-shm")]
        return errno.EACCES if any(not os.access(path, os.W_OK) and path.exists() for path in own) else None

    def _connect(self) -> sqlite3.Connection:
        if not self.path.is_file():
            raise Damaged(self.path, "it is missing")
        with connecting:
            connection = sqlite3.connect(f"{uri_of(self.path)}?mode=rw", uri=True, timeout=30)
            try:
                connection.executescript(f"{_SETTINGS}; PRAGMA user_version")  # the first read opens the log
            except BaseException:
                connection.close()
                raise
        return connection

    def _reader(self) -> AbstractContextManager[Database] | None:
        """SQLite reads through an index of the log, which it must first write. These are the ways around."""
        try:
            connection, self._frozen = self._connect(), None
            return _using(connection, _READ_ONLY)
        except sqlite3.OperationalError as error:
            if _result_code(error) not in _NO_WRITING:
                raise
        mark = fingerprint(self.path)
        # Where the clock is too coarse to tell of a commit, the new file of its copy does.
        state = mark, [copy.stat().st_ino for copy in self.path.parent.glob("*.copy")]
        if (frozen := self._frozen) and frozen[0] == state:
            return nullcontext(frozen[1])
        pages = Pages.of(self.path)
        if pages.size > SMALL and not pages.logged:
            return self._unlocked(mark)
        db, digest = Frozen.of(pages)
        if Pages.of(self.path).digest() != digest:
            return None
        self._frozen = state, db.freeze()
        return nullcontext(db)

    @contextmanager
    def _unlocked(self, mark: list[int]) -> Iterator[Database]:
        """The file itself. No lock keeps out a user who can write, so what was read may prove worthless."""
        try:
            with _using(connect_immutable(self.path), _READ_ONLY) as db:
                yield db
        finally:
            if fingerprint(self.path)[:4] != mark[:4]:  # its log does not matter
                raise BusyError(f"another run wrote to {self.path.parent} meanwhile; try again when it ends")

    @contextmanager
    def _explaining(self, writing: bool) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError:  # SQLite's message quoted the damage
            raise Damaged(self.path, "its schema is malformed") from None
        except sqlite3.DatabaseError as error:
            if _result_code(error) in _DAMAGE:
                raise Damaged(self.path, " ".join(str(error).split())) from error
            if writing and _result_code(error) in _NO_WRITING:
                fault = self.write_fault()
                if _result_code(error) == sqlite3.SQLITE_FULL:  # it has by now given back its log's space
                    fault = fault or errno.ENOSPC
                if fault:
                    raise UnwritableError.at(self.path.parent, fault) from error
            raise PhotolodeError(f"cannot use {self.path}: {error}") from error


@contextmanager
def _using(connection: sqlite3.Connection, settings: str = "") -> Iterator[Database]:
    try:
        with closing(connection):
            connection.executescript(settings)
            yield Database(connection, execute_plugins=False)
    finally:
        close_unneeded()


def _result_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 255
