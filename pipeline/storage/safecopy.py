"""A checksummed copy of the database, by which damage to it is found and undone.

SQLite keeps no checksums, so a flipped bit in a row would go unseen. A writer therefore ends by
copying the database's pages. Each commit gives the database a new stamp, and records the stamp of the
copy of that moment. A database with the copy's stamp must equal it; one that records the copy's stamp
is ahead of it, because a writer is at work or was stopped; any other is damaged.

Nothing vouches for the pages of a database that is ahead. So a stamp ends in a checksum of the user's names.
"""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum
from functools import partial
from pathlib import Path

import xxhash
from sqlite_utils import Database

from photolode.core import arrayfile
from photolode.core.atomic import replacing
from photolode.core.errors import FormatError, NotFoundError
from photolode.core.windows import once_free
from photolode.pipeline.storage.database import Damaged
from photolode.pipeline.storage.pages import Pages

NAME = "collection.copy"
KIND = "database"
_NAMES = "SELECT id, name FROM landmarks WHERE name IS NOT NULL"  # it must hold in every format


class Standing(Enum):
    """How a database stands to its copy."""

    SAME = "same"
    AHEAD = "ahead"
    TOUCHED = "its bytes have changed since Photolode wrote it, though its tables are whole"
    UNLIKE = "its tables are not as Photolode left them"
    UNCOPIED = "uncopied"


@dataclass(frozen=True)
class Copy:
    """What its header says. It keeps no mapping, under which Windows could not replace the file."""

    stamp: str
    digest: str  # of the pages, when they were written
    files: list[str]  # the array files that this state needs
    format: int
    pages: Pages


def read(folder: Path, verify: bool = False) -> Copy | None:
    """None if it is missing or damaged. Only `verify` reads more than its header."""
    with suppress(FormatError, FileNotFoundError):
        return _read(folder / NAME, verify)
    return None


def damage(folder: Path) -> str | None:
    """What is wrong with any byte of the copy."""
    try:
        _read(folder / NAME, verify=True)
    except NotFoundError:
        return "it is missing"
    except FormatError as error:
        return arrayfile.cause_of(error, folder / NAME)
    return None


def stamps(db: Database) -> tuple[str, str | None]:
    """Its own, and that of the copy at its last commit."""
    return db.execute("SELECT own, copied FROM stamps").fetchone() or ("", "")


@contextmanager
def stamping(db: Database, database: Path) -> Iterator[None]:
    """Around all else in a transaction that writes."""
    db.execute("UPDATE stamps SET copied = NULL")  # takes SQLite's lock, so the copy stays
    require_names(db, database)
    copy = read(database.parent)
    yield
    own = f"{uuid.uuid4().hex}-{rows_digest(db, _NAMES)}"
    db.execute("UPDATE stamps SET own = ?, copied = ?", [own, copy and copy.stamp])


def require_names(db: Database, database: Path) -> None:
    """Raise unless they are those of the last commit. A stamp of format 1 does not tell."""
    if str(stamps(db)[0]).partition("-")[2] not in ("", rows_digest(db, _NAMES)):
        raise Damaged(database, Standing.UNLIKE.value)


def rows_digest(db: Database, query: str, *values: str) -> str:
    """A checksum of the rows, whatever their order."""
    total = sum(xxhash.xxh3_64_intdigest(repr(row).encode()) for row in db.execute(query, values))
    return f"{total % 2**64:016x}"


def write(database: Path, db: Database, files: list[str]) -> None:
    """`db` must hold SQLite's lock for writing. `files` are the array files that this state needs."""
    require_names(db, database)
    own, pages = stamps(db)[0], Pages.of(database)
    if not any(own.encode() in chunk for chunk in pages):
        return  # the log ends in a commit that failed; the next one overwrites it
    digest = xxhash.xxh3_64()

    def preamble() -> bytes:
        array = {"dtype": "|u1", "shape": [pages.size], "offset": 0, "xxh3": digest.hexdigest()}
        meta = {"stamp": own, "xxh3": digest.hexdigest(), "files": files}
        return arrayfile.preamble(KIND, meta, {"pages": array}, pages.size)

    with replacing(database.with_name(NAME), like=database) as new, new.open("wb") as file:
        file.seek(len(preamble()))
        for chunk in pages:
            digest.update(chunk)
            file.write(chunk)
        file.seek(0)
        file.write(preamble())


def restore(copy: Copy, database: Path) -> None:
    """Put the copy in the database's place, and keep what was there under the ending `.damaged`."""
    with replacing(database, like=copy.pages.path) as new, new.open("wb") as file:
        file.writelines(copy.pages)
        file.flush()
        for ending in ("", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                once_free(partial(os.replace, f"{database}{ending}", f"{database}.damaged{ending}"))


def _read(path: Path, verify: bool) -> Copy:
    with arrayfile.opened(path, KIND) as (header, file):
        version = int.from_bytes(file.read(64)[60:], "big")  # `PRAGMA user_version`, in SQLite's header
    meta, pages = header.meta, Pages(path, header.size, header.start)
    if verify and pages.digest() != meta["xxh3"]:
        raise FormatError(f"{path} is damaged: its array 'pages' fails its checksum")
    return Copy(meta["stamp"], meta["xxh3"], meta["files"], version, pages)
