"""The steps from the database of format 1, which `schema.sql` declares, to today's.

A new database takes them too, so that it is the same as one that has grown old. Each step is one
transaction of plain SQL, since a collection that cannot be written takes it in memory.
"""

from sqlite_utils import Database, Migrations

# Raise it for any new setting, kind of file or array, too. A writer removes the files that it does not know,
# and rebuilds those that it cannot read, so an older one must refuse the whole collection.
FORMAT = 2
MIGRATIONS = Migrations("photolode")


@MIGRATIONS()
def format_2(db: Database) -> None:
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

    # Format 1 misread or refused some kinds of file. The next `index` that reaches them looks again.
    db.execute(
        """CREATE TABLE unchecked_photos (
    photo INTEGER PRIMARY KEY REFERENCES photos (id) ON DELETE CASCADE,
    format INTEGER NOT NULL  -- under which it was read
)"""
    )
    db.execute("INSERT INTO unchecked_photos SELECT id, 1 FROM photos")
    db.execute("UPDATE files SET mtime_ns = NULL WHERE photo IS NULL")
    db.execute("PRAGMA user_version = 2")
