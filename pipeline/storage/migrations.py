"""The steps from the database of format 1, which `schema.sql` declares, to today's.

A step is a function under `@step(N)`, where N is the format that it reaches. It is one transaction of plain
SQL, since a collection that cannot be written takes it in a temporary copy. A new database takes the steps
too, so that it is the same as one that has grown old.

Add one, if need be an empty one, for any new setting, kind of file or array too. A writer removes the files
that it does not know, and rebuilds those that it cannot read, so an older one must refuse the collection.
"""

import sqlite3
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from importlib.resources import files

from sqlite_utils import Database

Step = Callable[[Database], None]
STEPS: dict[int, Step] = {}


def step(number: int) -> Callable[[Step], Step]:
    return lambda function: STEPS.setdefault(number, function)


def migrate(start: int, transaction: Callable[[], AbstractContextManager[Database]]) -> None:
    """Take a database from the format `start` to today's, each step in a `transaction` of its own."""
    for number in range(start + 1, FORMAT + 1):
        with transaction() as db:
            STEPS[number](db)
            db.execute(f"PRAGMA user_version = {number}")


def new_database() -> bytearray:
    """The file of an empty collection."""
    schema = (files(__package__) / "schema.sql").read_text("utf-8")
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(f"PRAGMA page_size = 4096; {schema}")
        migrate(1, Database(connection, execute_plugins=False).atomic)
        pages = bytearray(connection.serialize())
    pages[18:20] = b"\2\2"  # WAL mode, as SQLite's file format spells it
    return pages


@step(2)
def keep_named_photos(db: Database) -> None:
    """A name gets its own list of photos, which outlasts their rows; and the files are looked at again."""
    db.execute(
        """CREATE TABLE named_photos (
    landmark INTEGER NOT NULL REFERENCES landmarks (id) ON DELETE CASCADE,
    sha256 TEXT NOT NULL,
    rank INTEGER NOT NULL,  -- these two as in landmark_photos
    view INTEGER NOT NULL,
    vouched INTEGER NOT NULL,  -- 1: it was in the landmark when the user named that
    layout BLOB,  -- these two are its signature, by which the picture is known in another file
    vector BLOB,
    PRIMARY KEY (landmark, sha256)
)"""
    )
    db.execute("CREATE INDEX named_photos_by_content ON named_photos (sha256)")
    # Format 1 gave a photo's rank to whatever took its path, so only the first of a rank is vouched for.
    db.execute(
        """INSERT INTO named_photos (landmark, sha256, rank, view, vouched)
        SELECT landmark, sha256, rank, view,
            row_number() OVER (PARTITION BY landmark, rank ORDER BY landmark_photos.rowid) = 1
        FROM landmark_photos JOIN landmarks ON landmarks.id = landmark JOIN photos ON photos.id = photo
        WHERE name IS NOT NULL"""
    )
    db.execute("DELETE FROM landmark_photos WHERE landmark IN (SELECT id FROM landmarks WHERE dormant)")
    db.execute("DELETE FROM landmarks WHERE dormant AND name IS NULL")

    # Format 1 kept no patches, and misread or refused some kinds of file. The next `index` looks again.
    db.execute(
        """CREATE TABLE unchecked_photos (
    photo INTEGER PRIMARY KEY REFERENCES photos (id) ON DELETE CASCADE,
    format INTEGER NOT NULL  -- of its cached description, if it has one
)"""
    )
    db.execute("INSERT INTO unchecked_photos SELECT id, 1 FROM photos")
    db.execute("UPDATE files SET mtime_ns = NULL WHERE photo IS NULL")


@step(3)
def curate(db: Database) -> None:
    """The user's corrections and accepted positions, the tags from outside EXIF, videos, and drafts."""
    for statement in (files(__package__) / "format3.sql").read_text("utf-8").split(";\n"):
        db.execute(statement)


FORMAT = max(STEPS)
