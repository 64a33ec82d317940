"""A checksummed copy of the database, by which damage to it is found and undone.

SQLite keeps no checksums, so a flipped bit in a row would go unseen. A writer therefore ends by
copying the database's pages. Each commit gives the database a new stamp, and records the stamp of the
copy of that moment. A database with the copy's stamp must equal it; one that records the copy's stamp
is ahead of it, because a writer is at work or was stopped; any other is damaged.
"""

import os
import sqlite3
import uuid
from contextlib import closing, suppress
from enum import Enum
from pathlib import Path

import numpy as np
import xxhash
from sqlite_utils import Database

from photolode.core import arrayfile
from photolode.core.atomic import replacing
from photolode.core.errors import FormatError, NotFoundError

NAME = "collection.copy"
KIND = "database"
MOST_PAGES = 500_000  # of 4 KB: SQLite hands out at most 2 GB at once


class Standing(Enum):
    """How a database stands to its copy."""

    SAME = "same"
    AHEAD = "ahead"
    TOUCHED = "its bytes have changed since Photolode wrote it, though its tables are whole"
    UNLIKE = "its tables are not as Photolode left them"
    UNCOPIED = "uncopied"


def read(folder: Path, verify: bool = False) -> arrayfile.ArrayFile | None:
    try:
        return arrayfile.read(folder / NAME, KIND, verify)
    except (FormatError, NotFoundError):
        return None


def stamp(db: Database, folder: Path) -> None:
    db.execute("UPDATE stamps SET own = ?", [uuid.uuid4().hex])  # takes SQLite's lock, so the copy stays
    copy = read(folder)
    db.execute("UPDATE stamps SET copied = ?", [copy and copy.meta["stamp"]])


def stamps(db: Database) -> tuple[str | None, str | None]:
    return db.execute("SELECT own, copied FROM stamps").fetchone() or ("", "")


def write(folder: Path, db: Database, files: list[str]) -> None:
    """`files` are the array files that this state needs."""
    own, pages = stamps(db)[0], db.conn.serialize()
    meta = {"stamp": own, "xxh3": xxhash.xxh3_64_hexdigest(pages), "files": files}
    arrayfile.write(folder / NAME, KIND, {"pages": np.frombuffer(pages, np.uint8)}, meta)


def compare(db: Database, copy: arrayfile.ArrayFile | None) -> Standing:
    own, copied = stamps(db)
    if copy is None:
        return Standing.UNCOPIED if copied else Standing.AHEAD
    if own != copy.meta["stamp"]:
        return Standing.AHEAD if copied == copy.meta["stamp"] else Standing.UNLIKE
    if xxhash.xxh3_64_hexdigest(db.conn.serialize()) == copy.meta["xxh3"]:
        return Standing.SAME
    # A VACUUM, or a user's own index or view, must not lock them out.
    with closing(opened(copy)) as kept:
        tables = kept.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        asked = [(f"SELECT * FROM {table} ORDER BY 1, 2", ()) for (table,) in tables]
        asked += [("SELECT sql FROM sqlite_master WHERE name = ?", table) for table in tables]
        alike = all(db.execute(*query).fetchall() == kept.execute(*query).fetchall() for query in asked)
    return Standing.TOUCHED if alike else Standing.UNLIKE


def opened(copy: arrayfile.ArrayFile) -> sqlite3.Connection:
    pages, connection = copy.arrays["pages"].copy(), sqlite3.connect(":memory:")
    pages[18:20] = 1  # a database in memory cannot be in WAL mode
    connection.deserialize(pages.data)
    return connection


def restore(copy: arrayfile.ArrayFile, database: Path) -> None:
    """Put the copy in the database's place, and keep what was there under the ending `.damaged`."""
    with replacing(database) as partial:
        partial.write_bytes(copy.arrays["pages"].data)
        for ending in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                os.replace(f"{database}{ending}", f"{database}.damaged{ending}")
