"""A checksummed copy of the database, by which damage to it is found and undone.

SQLite keeps no checksums, so a flipped bit in a row would go unseen. A writer therefore ends by
copying the database's pages. Each commit gives the database a new stamp, and records the stamp of the
copy of that moment. A database with the copy's stamp must equal it; one that records the copy's stamp
is ahead of it, because a writer is at work or was stopped; any other is damaged.
"""

import os
import uuid
from collections import Counter
from contextlib import suppress
from enum import Enum
from pathlib import Path

import numpy as np
import xxhash
from sqlite_utils import Database

from photolode.core import arrayfile
from photolode.core.atomic import replacing
from photolode.core.errors import FormatError, NotFoundError
from photolode.pipeline.storage.frozen import Frozen, pages_of

NAME = "collection.copy"
KIND = "database"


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


def write(database: Path, db: Database, files: list[str]) -> None:
    """`files` are the array files that this state needs."""
    own, pages = stamps(db)[0], db.conn.serialize()
    meta = {"stamp": own, "xxh3": xxhash.xxh3_64_hexdigest(pages), "files": files}
    arrayfile.write(database.with_name(NAME), KIND, {"pages": np.frombuffer(pages, np.uint8)}, meta, database)


def format_of(copy: arrayfile.ArrayFile) -> int:
    """`PRAGMA user_version`, from the database's header."""
    return int.from_bytes(copy.arrays["pages"][60:64].tobytes(), "big")


def compare(db: Database, copy: arrayfile.ArrayFile | None) -> Standing:
    own, copied = stamps(db)
    if copy is None:
        return Standing.UNCOPIED if copied else Standing.AHEAD
    if own != copy.meta["stamp"]:
        return Standing.AHEAD if copied == copy.meta["stamp"] else Standing.UNLIKE
    if xxhash.xxh3_64_hexdigest(pages_of(db)) == copy.meta["xxh3"]:
        return Standing.SAME
    # A VACUUM, or a user's own index or view, must not lock them out.
    kept = Frozen(copy.arrays["pages"].data)
    tables = kept.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    asked = [(f"SELECT * FROM {table}", ()) for (table,) in tables]
    asked += [("SELECT sql FROM sqlite_master WHERE name = ?", table) for table in tables]
    alike = all(Counter(db.execute(*query)) == Counter(kept.execute(*query)) for query in asked)
    return Standing.TOUCHED if alike else Standing.UNLIKE


def restore(copy: arrayfile.ArrayFile, database: Path) -> None:
    """Put the copy in the database's place, and keep what was there under the ending `.damaged`."""
    with replacing(database, like=copy.path) as partial:
        partial.write_bytes(copy.arrays["pages"].data)
        for ending in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                os.replace(f"{database}{ending}", f"{database}.damaged{ending}")
