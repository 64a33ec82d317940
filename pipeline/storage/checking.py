"""Whether the database is as Photolode left it, found out without reading it where that can be.

To compare it with its copy, all of it must be read. Whoever has done so notes the outcome in the seal, with
the file's fingerprint, and readers take that word while the fingerprint is the same. Any write changes it,
but a disk's silent fault does not: so writers and `verify` are `thorough`, and take nobody's word.
"""

import os
import sqlite3
from contextlib import suppress
from pathlib import Path

from sqlite_utils import Database

from photolode.core.atomic import replacing, trial_file
from photolode.core.errors import FormatError
from photolode.pipeline.storage import safecopy
from photolode.pipeline.storage.database import Damaged, DatabaseFile, fingerprint, format_of
from photolode.pipeline.storage.frozen import Frozen
from photolode.pipeline.storage.migrations import FORMAT
from photolode.pipeline.storage.pages import Pages
from photolode.pipeline.storage.safecopy import Copy, Standing, rows_digest

SEAL = "collection.seal"  # a cache: without it, the next reader compares and makes a new one


def check(file: DatabaseFile, thorough: bool) -> Standing:
    """Raise unless the database is of a known format, and whole as far as its copy tells."""
    folder = file.path.parent
    while True:
        copy = safecopy.read(folder)
        try:
            with file.for_reading() as db, db.atomic():
                _check_format(db, file.path, copy)
                stamps, standing = safecopy.stamps(db), _standing(db, file.path, copy, thorough)
            if standing is not Standing.TOUCHED:
                return standing
            with file.for_reading() as db:
                if safecopy.stamps(db) == stamps:  # else the changed bytes were a commit's: look again
                    return standing
        except Damaged:
            if safecopy.read(folder) == copy:  # else a writer ended meanwhile
                with suppress(OSError):
                    (folder / SEAL).unlink()
                raise


def _check_format(db: Database, path: Path, copy: Copy | None) -> None:
    if (version := format_of(db)) < 1:
        raise Damaged(path, "it is empty, or is no collection's database")
    if copy and version != copy.format <= FORMAT:
        with suppress(sqlite3.DatabaseError):
            if safecopy.stamps(db)[0] == copy.stamp:
                raise Damaged(path, f"it has format {version}, though nothing has migrated it")
    if version > FORMAT:
        raise FormatError(
            f"{path.parent} has format {version} and this Photolode reads {FORMAT}; upgrade Photolode"
        )


def _standing(db: Database, path: Path, copy: Copy | None, thorough: bool) -> Standing:
    own, copied = safecopy.stamps(db)
    if copy and own == copy.stamp:
        return _sealed_or_compared(db, path, copy, thorough)
    if copy and copied != copy.stamp:
        raise Damaged(path, Standing.UNLIKE.value)
    if thorough:
        _check_structure(db, path)
        safecopy.require_names(db, path)
    return Standing.UNCOPIED if copied and not copy else Standing.AHEAD


def _sealed_or_compared(db: Database, path: Path, copy: Copy, thorough: bool) -> Standing:
    seal, mark, sealed = path.with_name(SEAL), fingerprint(path), None
    texts = {s: f"{s.name} {copy.digest} {mark}\n".encode() for s in (Standing.SAME, Standing.TOUCHED)}
    with suppress(OSError):
        found = seal.read_bytes()
        sealed = next((standing for standing, text in texts.items() if text == found), None)
    if sealed and not thorough:
        return sealed
    now, standing = _time_in(path.parent), _compare(db, path, copy)
    # A write in the same tick of the disk's clock as the last one would leave the file's times as they are.
    if standing is not sealed and now and now not in mark and fingerprint(path) == mark:
        with suppress(OSError), replacing(seal, like=path) as partial:
            partial.write_bytes(texts[standing])
    return standing


def _compare(db: Database, path: Path, copy: Copy) -> Standing:
    if Pages.of(path).digest() == copy.digest:
        return Standing.SAME
    # A VACUUM, or a user's own index or view, must not lock them out.
    kept, _ = Frozen.of(copy.pages)
    for (table,) in kept.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
        for query in (["SELECT sql FROM sqlite_master WHERE name = ?", table], [f'SELECT * FROM "{table}"']):
            if rows_digest(db, *query) != rows_digest(kept, *query):
                raise Damaged(path, Standing.UNLIKE.value)
    _check_structure(db, path)
    return Standing.TOUCHED


def _check_structure(db: Database, path: Path) -> None:
    (verdict,) = db.execute("PRAGMA integrity_check(1)").fetchone()
    if verdict != "ok":
        raise Damaged(path, " ".join(verdict.split()))


def _time_in(folder: Path) -> int | None:
    """Now, by the clock of the folder's disk. None if nothing can be written there."""
    with suppress(OSError), trial_file(folder) as trial:
        return os.fstat(trial.fileno()).st_mtime_ns
    return None
