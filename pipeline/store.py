"""A collection's folder: `collection.db`, and array files that never change once written.

There is one writer, under an OS lock. It writes and syncs new files, one transaction makes them
live, and only then are the old ones removed. A reader takes the file list from one transaction.
"""

import json
import os
import sqlite3
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import filelock
from sqlite_utils import Database

from photolode.core import arrayfile
from photolode.core.errors import FormatError, InputError, NotFoundError, PhotolodeError
from photolode.core.types import Array, StrPath

FORMAT = 1
DATABASE = "collection.db"
ARRAYS, CACHE = "arrays", "cache"  # what search needs; what can be made again from the photos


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
    def __init__(self, folder: StrPath, create: bool = False) -> None:
        self.folder = Path(os.path.expanduser(folder)).resolve()
        if not (self.folder / DATABASE).is_file():
            if not create:
                raise self._absent()
            if self.folder.exists() and (not self.folder.is_dir() or any(self.folder.glob("[!.]*"))):
                raise InputError(f"{self.folder} exists and is no collection; choose a new or empty folder")
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / DATABASE).touch()
        with self._connected() as db:
            version = db.execute("PRAGMA user_version").fetchone()[0]
            if version == 0 and not db.table_names():  # new, or its creation was interrupted
                if not create:
                    raise self._absent()
                with self._locked():
                    db.execute("PRAGMA journal_mode = WAL")
                    schema = (files(__package__) / "schema.sql").read_text("utf-8")
                    db.executescript(f"BEGIN; {schema} PRAGMA user_version = {FORMAT}; COMMIT;")
            elif version != FORMAT:
                raise FormatError(
                    f"{self.folder} has format {version} and this Photolode reads {FORMAT}; upgrade Photolode"
                )

    @contextmanager
    def transaction(self) -> Iterator[Database]:
        """One consistent view, on a connection of its own. Changes need `writing`."""
        with self._connected() as db, db.atomic():
            yield db

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the one writer. Before and after, files that are not live are removed."""
        with self._locked():
            self._sweep()
            yield
            self._sweep()

    def write(
        self, kind: str, arrays: Mapping[str, Array], meta: dict[str, Any], place: str = ARRAYS
    ) -> Stored:
        """A new file, which is not live until `commit` adds it."""
        (self.folder / place).mkdir(exist_ok=True)
        name = f"{place}/{kind.replace(' ', '-')}-{uuid.uuid4().hex}.bin"
        checksum = arrayfile.write(self.folder / name, kind, arrays, meta)
        return Stored(name, kind, (self.folder / name).stat().st_size, checksum, meta)

    def read(self, stored: Stored, verify: bool = True) -> arrayfile.ArrayFile:
        try:
            file = arrayfile.read(self.folder / stored.name, stored.kind, verify)
            if file.checksum != stored.checksum:
                raise FormatError(f"{self.folder / stored.name} is not the file that this collection wrote")
        except FormatError as error:
            raise FormatError(f"{error}; delete it and index again to rebuild it") from None
        except NotFoundError as error:
            raise NotFoundError(f"{error}; index again to rebuild it") from None
        return file

    def is_whole(self, stored: Stored, verify: bool = True) -> bool:
        try:
            self.read(stored, verify)
        except (FormatError, NotFoundError):
            return False
        return True

    @contextmanager
    def commit(self, change: Change) -> Iterator[Database]:
        """Change the live files, and whatever the block changes, in one transaction."""
        with self.transaction() as db:
            db.conn.executemany(
                "DELETE FROM arrays WHERE name = ?", [(file.name,) for file in change.removed]
            )
            db.table("arrays").insert_all(
                vars(stored) | {"meta": json.dumps(stored.meta)} for stored in change.added
            )
            yield db
            db.conn.executemany("DELETE FROM photos WHERE id = ?", [(photo,) for photo in change.forgotten])

    def _absent(self) -> NotFoundError:
        return NotFoundError(f"there is no collection at {self.folder}; index a folder of photos to make one")

    def _sweep(self) -> None:
        with self.transaction() as db:
            live = {self.folder / stored.name for stored in live_files(db)}
        for place in (ARRAYS, CACHE):
            for path in {
                *(self.folder / place).glob("*.bin"),
                *(self.folder / place).glob(".*.partial"),
            } - live:
                with suppress(PermissionError):  # on Windows a reader may have it mapped
                    path.unlink()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            held = filelock.FileLock(self.folder / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise PhotolodeError(f"another run is writing to {self.folder}; try again when it ends") from None
        with held:
            yield

    @contextmanager
    def _connected(self) -> Iterator[Database]:
        path = self.folder / DATABASE
        try:
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=30)) as connection:
                connection.executescript("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")
                yield Database(connection, execute_plugins=False)
        except sqlite3.DatabaseError as error:
            raise PhotolodeError(f"cannot use {path}: {error}") from error


def live_files(db: Database, place: str = "") -> list[Stored]:
    """All of them, or those in ARRAYS or CACHE."""
    rows = db.query("SELECT * FROM arrays WHERE name LIKE ? ORDER BY name", [f"{place}%"])
    return [Stored(**row | {"meta": json.loads(row["meta"])}) for row in rows]


def get_setting(db: Database, name: str) -> Any:
    row = db.execute("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
    return json.loads(row[0]) if row else None


def set_setting(db: Database, name: str, value: Any) -> None:
    db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", [name, json.dumps(value)])
