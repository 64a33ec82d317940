"""The table `hashed_files`: what an unfinished run has read, so that the next need not read it again."""

import os
from collections.abc import Iterable

from sqlite_utils import Database

from photolode.pipeline.media.scan import Entry

Hashed = tuple[int | None, int | None, str]  # a file's size, time and SHA-256


def add(db: Database, files: Iterable[tuple[str, Entry, str]]) -> None:
    """Each a path, its entry and its SHA-256."""
    rows = ((os.fsencode(path), entry.size, entry.mtime_ns, digest) for path, entry, digest in files)
    db.conn.executemany("INSERT OR REPLACE INTO hashed_files VALUES (?, ?, ?, ?)", rows)


def read(db: Database) -> dict[str, Hashed]:
    """By path."""
    rows = db.execute("SELECT path, size, mtime_ns, sha256 FROM hashed_files")
    return {os.fsdecode(path): (size, time, digest) for path, size, time, digest in rows}


def clear_settled(db: Database) -> None:
    """Keep only those of photos that are described, and that no file shows yet."""
    db.execute(
        """DELETE FROM hashed_files WHERE NOT EXISTS (
            SELECT 1 FROM photos WHERE photos.sha256 = hashed_files.sha256
            AND NOT EXISTS (SELECT 1 FROM files WHERE photo = photos.id))"""
    )
