"""The steps from the database of format 1, which `schema.sql` declares, to today's.

A new database takes them too, so that it is the same as one that has grown old. Each step is one transaction.
"""

from sqlite_utils import Database, Migrations

FORMAT = 2
MIGRATIONS = Migrations("photolode")


@MIGRATIONS()
def format_2(db: Database) -> None:
    """A name gets its own list of photos, which outlasts their rows."""
    db.execute(
        """CREATE TABLE named_photos (
    landmark INTEGER NOT NULL REFERENCES landmarks (id) ON DELETE CASCADE,
    sha256 TEXT NOT NULL,
    rank INTEGER NOT NULL,  -- these two as in landmark_photos
    view INTEGER NOT NULL,
    vouched INTEGER NOT NULL,  -- 1: it was in the landmark when the user named that
    signature BLOB,  -- to know the picture in another file; taken when the photo leaves
    PRIMARY KEY (landmark, sha256)
)"""
    )
    db.execute("CREATE INDEX named_photos_by_content ON named_photos (sha256)")
    db.execute(
        """INSERT INTO named_photos SELECT landmark, sha256, rank, view, 1, NULL FROM landmark_photos
        JOIN landmarks ON landmarks.id = landmark JOIN photos ON photos.id = photo WHERE name IS NOT NULL"""
    )
    db.execute("PRAGMA user_version = 2")
