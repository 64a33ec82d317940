"""A collection's folder: `collection.db`, its copy, and array files that never change once written.

There is one writer, under an OS lock. It writes and syncs new files, one transaction makes them
live, and only then are the old ones removed. A reader takes the file list from one transaction.
"""

import json
import os
import sqlite3
import uuid
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

import filelock
from sqlite_utils import Database

from photolode.core import arrayfile
from photolode.core.atomic import replacing
from photolode.core.errors import BusyError, FormatError, InputError, NotFoundError, PhotolodeError
from photolode.core.types import Array, StrPath
from photolode.pipeline import safecopy
from photolode.pipeline.safecopy import Standing

# Raise it for any new setting, kind of file or array, too. A writer removes the files that it does not know,
# and rebuilds those that it cannot read, so an older one must refuse the whole collection.
FORMAT = 1
DATABASE = "collection.db"
ARRAYS, CACHE = "arrays", "cache"  # what search needs; what can be made again from the photos

_DAMAGE = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR


class Damaged(FormatError):
    """One of a collection's files is not as it was written."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path} is damaged: {reason}; `photolode verify --repair` rebuilds it")
        self.path, self.reason = path, reason

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, self.reason)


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


class Store:
    def __init__(self, folder: StrPath) -> None:
        """It looks at nothing; `open` does."""
        self.folder = Path(os.path.expanduser(folder)).resolve()
        self.database = self.folder / DATABASE

    @classmethod
    def open(cls, folder: StrPath, create: bool = False) -> Self:
        store = cls(folder)
        if create and not store.exists():
            store._create()
        store.require()
        store.check()
        return store

    def exists(self) -> bool:
        return self.database.is_file() or (self.folder / safecopy.NAME).is_file()

    def require(self) -> None:
        if not self.exists():
            raise NotFoundError(
                f"there is no collection at {self.folder}; index a folder of photos to make one"
            )

    def check(self, thorough: bool = False) -> Standing:
        """Raise unless the database is of this format, and whole as far as its copy tells.

        `thorough` has SQLite check one that the copy does not vouch for.
        """
        while True:
            copy = safecopy.read(self.folder)
            with self.transaction() as db:
                if (version := db.execute("PRAGMA user_version").fetchone()[0]) != FORMAT:
                    raise self._other_format(version, db, copy)
                standing = safecopy.compare(db, copy)
                if standing is Standing.TOUCHED or (thorough and standing is not Standing.SAME):
                    (verdict,) = db.execute("PRAGMA integrity_check(1)").fetchone()
                    if verdict != "ok":
                        raise Damaged(self.database, " ".join(verdict.split()))
            if standing is not Standing.UNLIKE:
                return standing
            if (now := safecopy.read(self.folder)) and copy and now.checksum == copy.checksum:
                raise Damaged(self.database, standing.value)  # else writers ended meanwhile: look again

    @contextmanager
    def transaction(self) -> Iterator[Database]:
        """One consistent view, on a connection of its own."""
        with self.reading() as db, db.atomic():
            yield db

    @contextmanager
    def reading(self) -> Iterator[Database]:
        """A connection for several views, each an `atomic` block or one statement."""
        with self._connected() as db:
            db.execute("PRAGMA query_only = ON")
            yield db

    @contextmanager
    def locked(self, wait: bool = False) -> Iterator[None]:
        try:
            held = filelock.FileLock(self.folder / ".lock").acquire(blocking=wait)
        except filelock.Timeout:
            raise BusyError(f"another run is writing to {self.folder}; try again when it ends") from None
        with held:
            yield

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
                held.enter_context(self.writing())
            except BusyError:
                self.check(thorough=True)
            yield held.enter_context(self.commit())

    @contextmanager
    def revising(self) -> Iterator[None]:
        """For the holder of the lock: clear up before and after, and bring the copy up to date."""
        self.check(thorough=True)
        self._sweep()
        try:
            yield
        except BaseException:
            with suppress(PhotolodeError, OSError):  # a full disk gets its space back
                self._sweep()
                self._renew_copy()
            raise
        self._renew_copy()
        self._sweep()

    def write(
        self, kind: str, arrays: Mapping[str, Array], meta: dict[str, Any], place: str = ARRAYS
    ) -> Stored:
        """A new file, which is not live until `commit` adds it."""
        (self.folder / place).mkdir(exist_ok=True)
        name = f"{place}/{kind.replace(' ', '-')}-{uuid.uuid4().hex}.bin"
        checksum = arrayfile.write(self.folder / name, kind, arrays, meta)
        return Stored(name, kind, (self.folder / name).stat().st_size, checksum, meta)

    def read(self, stored: Stored, verify: bool = True, trusted: Container[str] = ()) -> arrayfile.ArrayFile:
        path = self.folder / stored.name
        try:
            file = arrayfile.read(path, stored.kind, verify, trusted)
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
        with self._connected() as db:
            db.execute(f"PRAGMA max_page_count = {safecopy.MOST_PAGES}")
            with db.atomic():
                safecopy.stamp(db, self.folder)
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
                        self.thumbnail(digest).unlink(missing_ok=True)
                        self.features(digest).unlink(missing_ok=True)

    def thumbnail(self, digest: str) -> Path:
        """Where that of the photo with this SHA-256 is cached."""
        return self.folder / CACHE / "thumbnails" / digest[:2] / f"{digest}.jpg"

    def features(self, digest: str) -> Path:
        """Where the quality "fast" caches its local features."""
        return self.folder / CACHE / "features" / digest[:2] / f"{digest}.bin"

    def _create(self) -> None:
        if self.folder.exists() and (not self.folder.is_dir() or any(self.folder.glob("[!.]*"))):
            raise InputError(f"{self.folder} exists and is no collection; choose a new or empty folder")
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.locked():
            if self.exists():
                return
            with closing(sqlite3.connect(":memory:")) as new, replacing(self.database) as partial:
                schema = (files(__package__) / "schema.sql").read_text("utf-8")
                new.executescript(f"PRAGMA page_size = 4096; {schema} PRAGMA user_version = {FORMAT};")
                pages = bytearray(new.serialize())
                pages[18:20] = b"\2\2"  # WAL mode, as SQLite's file format spells it
                partial.write_bytes(pages)
            self._renew_copy()

    def _other_format(self, version: int, db: Database, copy: arrayfile.ArrayFile | None) -> FormatError:
        cause = f"has format {version} and this Photolode reads {FORMAT}"
        if version < 1:
            return Damaged(self.database, "it is empty, or is no collection's database")
        if copy and _format_of(copy) == FORMAT:
            with suppress(sqlite3.DatabaseError):
                if safecopy.stamps(db)[0] == copy.meta["stamp"]:  # so no Photolode has migrated it
                    return Damaged(self.database, f"it {cause}, though no newer one has written to it")
        return FormatError(f"{self.folder} {cause}; upgrade Photolode")

    def restore_database(self) -> None:
        if not (copy := safecopy.read(self.folder, verify=True)):
            raise FormatError(
                f"{self.database} and its copy are both damaged; index the photos into a new collection"
            )
        if _format_of(copy) != FORMAT:
            raise FormatError(f"{self.folder} has format {_format_of(copy)}; upgrade Photolode to repair it")
        safecopy.restore(copy, self.database)

    def _renew_copy(self) -> None:
        copy = safecopy.read(self.folder)
        with self._connected() as db:
            db.conn.execute("BEGIN IMMEDIATE")  # keeps `amending` out; closing rolls it back
            if not copy or copy.meta["stamp"] != safecopy.stamps(db)[0]:
                safecopy.write(self.folder, db, [stored.name for stored in live_files(db)])

    def _sweep(self) -> None:
        """Remove the files that neither the database nor its copy lists."""
        copy = safecopy.read(self.folder)
        with self.transaction() as db:
            kept = {stored.name for stored in live_files(db)} | set(copy.meta["files"] if copy else ())
        patterns = [f"{place}/{name}" for place in (ARRAYS, CACHE) for name in ("*.bin", ".*.partial")]
        for path in [path for pattern in (*patterns, ".*.partial") for path in self.folder.glob(pattern)]:
            if path.relative_to(self.folder).as_posix() not in kept:
                with suppress(PermissionError):  # on Windows a reader may have it mapped
                    path.unlink()

    @contextmanager
    def _connected(self) -> Iterator[Database]:
        path = self.database
        if not path.is_file():
            raise Damaged(path, "it is missing")
        try:
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=30)) as connection:
                connection.executescript("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")
                yield Database(connection, execute_plugins=False)
        except UnicodeDecodeError:  # SQLite's message quoted the damage
            raise Damaged(path, "its schema is malformed") from None
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 255 in _DAMAGE:
                raise Damaged(path, " ".join(str(error).split())) from error
            raise PhotolodeError(f"cannot use {path}: {error}") from error


def _format_of(copy: arrayfile.ArrayFile) -> int:
    """`PRAGMA user_version`, from the database's header."""
    return int.from_bytes(copy.arrays["pages"][60:64].tobytes(), "big")


def live_files(db: Database, place: str = "") -> list[Stored]:
    """All of them, or those in ARRAYS or CACHE."""
    rows = db.query("SELECT * FROM arrays WHERE name LIKE ? ORDER BY name", [f"{place}%"])
    return [Stored(**row | {"meta": json.loads(row["meta"])}) for row in rows]


def get_setting(db: Database, name: str) -> Any:
    row = db.execute("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
    return json.loads(row[0]) if row else None


def set_setting(db: Database, name: str, value: Any) -> None:
    db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", [name, json.dumps(value)])
