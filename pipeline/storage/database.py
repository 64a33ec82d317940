"""Connections to a collection's database, also where it cannot be written, and its faults in plain words."""

import errno
import os
import shutil
import sqlite3
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from photolode.core.errors import WRITE_FAULTS, FormatError, PhotolodeError, UnwritableError
from photolode.pipeline.storage.frozen import Frozen, last_commit

LOWEST_SQLITE = 3, 35
PAGE_BYTES = 4096

_MOST_BYTES = 500_000 * PAGE_BYTES  # SQLite hands out at most 2 GB at once, and the copy needs that
_DAMAGE = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR
_NO_WRITING = sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL
_LEAST_ROOM = 1 << 16  # bytes, for the index of SQLite's log and a commit
_SETTINGS = "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON"

# `last_commit` needs the file to itself in this process. A connection that is already open shares its
# index with the next, which thus cannot fail; this keeps one from being opened meanwhile.
_opening = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_opening.acquire, after_in_parent=_opening.release, after_in_child=_opening.release
    )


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


class DatabaseFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._frozen: tuple[object, Frozen] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path,)

    @contextmanager
    def for_writing(self) -> Iterator[Database]:
        with self._explaining(writing=True):
            with _opening:
                connection = self._connect()
            with closing(connection):
                connection.execute(f"PRAGMA max_page_count = {_MOST_BYTES // PAGE_BYTES}")
                yield Database(connection, execute_plugins=False)

    @contextmanager
    def for_reading(self) -> Iterator[Database]:
        """The file itself or, where SQLite would have to write to read it, its last commit in memory."""
        with self._explaining(writing=False):
            while (found := self._connect_or_freeze()) is None:
                pass  # a writer is at work, so there now is an index, or soon is rest
            if isinstance(found, Frozen):
                yield found
            else:
                with closing(found):
                    found.executescript("PRAGMA query_only = ON; PRAGMA temp_store = MEMORY")
                    yield Database(found, execute_plugins=False)

    def write_fault(self) -> int | None:
        """The error number of what would stop a write now. SQLite does not tell it."""
        try:
            with tempfile.TemporaryFile(dir=self.path.parent) as trial:
                trial.write(bytes(_LEAST_ROOM))
        except OSError as error:
            return error.errno if error.errno in WRITE_FAULTS else None
        own = [Path(f"{self.path}{ending}") for ending in ("", "-wal", "-shm")]
        return errno.EACCES if any(not os.access(path, os.W_OK) and path.exists() for path in own) else None

    def _connect(self) -> sqlite3.Connection:
        if not self.path.is_file():
            raise Damaged(self.path, "it is missing")
        connection = sqlite3.connect(f"{self.path.as_uri()}?mode=rw", uri=True, timeout=30)
        try:
            connection.executescript(f"{_SETTINGS}; PRAGMA user_version")  # the first read opens the log
        except BaseException:
            connection.close()
            raise
        return connection

    def _connect_or_freeze(self) -> sqlite3.Connection | Frozen | None:
        with _opening:
            try:
                connection, self._frozen = self._connect(), None
                return connection
            except sqlite3.OperationalError as error:
                if _code(error) not in _NO_WRITING:
                    raise
            state = self._state()
            if not self._frozen or self._frozen[0] != state:
                self._frozen = None
                if (pages := last_commit(self.path)) is None:
                    return None
                self._frozen = state, Frozen(pages).freeze()
            return self._frozen[1]

    def _state(self) -> list[tuple[int, int, int]]:
        """It changes with each commit. Where the clock is too coarse for that, a writer's new copy tells."""
        found = []
        for path in sorted(self.path.parent.glob(f"{self.path.stem}.*")):
            with suppress(FileNotFoundError):
                if (status := path.stat()).st_size and not path.name.endswith("-shm"):
                    found.append((status.st_ino, status.st_size, status.st_mtime_ns))
        return found

    @contextmanager
    def _explaining(self, writing: bool) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError:  # SQLite's message quoted the damage
            raise Damaged(self.path, "its schema is malformed") from None
        except sqlite3.DatabaseError as error:
            if _code(error) in _DAMAGE:
                raise Damaged(self.path, " ".join(str(error).split())) from error
            if writing and _code(error) in _NO_WRITING:
                fault = self.write_fault()
                # SQLite says "full" also of a database at its largest, and has by now given back its log.
                if _code(error) == sqlite3.SQLITE_FULL and shutil.disk_usage(self.path).free < _MOST_BYTES:
                    fault = fault or errno.ENOSPC
                if fault:
                    raise UnwritableError.at(self.path.parent, fault) from error
            raise PhotolodeError(f"cannot use {self.path}: {error}") from error


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 255
