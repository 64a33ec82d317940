"""The tables `roots` and `files`: which path shows which photo. Callers see absolute paths only."""

import json
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from sqlite_utils import Database

from photolode.pipeline.media.scan import Entry


class Photo(NamedTuple):
    id: int
    paths: list[Path]  # every copy, those that are there now first
    sha256: str
    width: int
    height: int
    taken: str | None
    camera: str | None
    position: tuple[float, float] | None  # latitude and longitude


_FILES = "FROM files JOIN roots ON roots.id = files.root"
_SHOWN = "id IN (SELECT photo FROM files)"


def roots(db: Database) -> list[str]:
    return sorted(os.fsdecode(path) for (path,) in db.execute("SELECT path FROM roots"))


def entries(db: Database, photo: int | None = None) -> dict[str, Entry]:
    """Of every file, or of one photo's."""
    chosen, values = ("", []) if photo is None else ("WHERE photo = ?", [photo])
    rows = db.execute(
        f"SELECT roots.path, files.path, size, mtime_ns, photo, reason {_FILES} {chosen}", values
    )
    return {_absolute(root, path): Entry(os.fsdecode(root), *rest) for root, path, *rest in rows}


def counts(db: Database) -> tuple[int, int]:
    """Of the distinct photos, and of the files that show them."""
    return db.execute("SELECT count(DISTINCT photo), count(photo) FROM files").fetchone()


def files_digest(db: Database) -> int:
    """It changes when a path comes to show another photo. It holds only within this process."""
    return sum(map(hash, db.execute(f"SELECT roots.path, files.path, photo {_FILES}")))


def photo_with(db: Database, sha256: str) -> int | None:
    found = db.execute(f"SELECT id FROM photos WHERE sha256 = ? AND {_SHOWN}", [sha256]).fetchone()
    return found[0] if found else None


def days(db: Database) -> list[tuple[int, str | None]]:
    """Each photo with the day it was taken: the newest first, and the undated last."""
    query = f"SELECT id, substr(taken, 1, 10) FROM photos WHERE {_SHOWN} ORDER BY taken DESC, id"
    return db.execute(query).fetchall()


def positions(db: Database) -> list[tuple[int, float, float]]:
    """The id, latitude and longitude of each photo with GPS, by rising id."""
    query = f"SELECT id, latitude, longitude FROM photos WHERE latitude IS NOT NULL AND {_SHOWN} ORDER BY id"
    return db.execute(query).fetchall()


def folders(db: Database) -> dict[str, list[int]]:
    """The photos that lie directly in each folder."""
    found = defaultdict(list)
    for root, path, photo in db.execute(f"SELECT roots.path, files.path, photo {_FILES} WHERE photo"):
        found[root, os.fsdecode(path).rpartition("/")[0]].append(photo)
    return {_absolute(*key): own for key, own in found.items()}


def photos_in(entries: Mapping[str, Entry]) -> set[int]:
    return {entry.photo for entry in entries.values() if entry.photo}


def roots_with_photos(db: Database) -> set[str]:
    query = "SELECT path FROM roots WHERE EXISTS (SELECT 1 FROM files WHERE root = roots.id AND photo)"
    return {os.fsdecode(path) for (path,) in db.execute(query)}


def skipped(db: Database) -> list[tuple[str, str]]:
    rows = db.execute(f"SELECT roots.path, files.path, reason {_FILES} WHERE photo IS NULL")
    return sorted((_absolute(root, path), reason) for root, path, reason in rows)


def paths_of(db: Database, photos: Iterable[int]) -> dict[int, list[Path]]:
    """Every copy of each photo, those that are there now first. A photo without a file is left out."""
    query = f"SELECT photo, roots.path, files.path {_FILES} WHERE photo IN (SELECT value FROM json_each(?))"
    found = defaultdict(list)
    for photo, root, path in db.execute(query, [json.dumps(list(photos))]):
        found[photo].append(Path(_absolute(root, path)))
    for paths in found.values():
        if len(paths) > 1:
            paths.sort(key=lambda path: (not os.path.exists(path), path))
    return dict(found)


def photos(db: Database, ids: Iterable[int]) -> dict[int, Photo]:
    """A photo without a file is left out."""
    paths = paths_of(db, ids)
    rows = db.execute(
        "SELECT id, sha256, width, height, taken, camera, latitude, longitude FROM photos "
        "WHERE id IN (SELECT value FROM json_each(?))",
        [json.dumps(list(paths))],
    )
    return {
        n: Photo(n, paths[n], sha256, width, height, taken, camera, None if north is None else (north, east))
        for n, sha256, width, height, taken, camera, north, east in rows
    }


def update(
    db: Database, roots: Collection[str], before: Mapping[str, Entry], after: Mapping[str, Entry]
) -> None:
    """Make these the `roots`, and turn the entries `before` into those `after`, writing only what differs."""
    db.conn.executemany(
        "INSERT OR IGNORE INTO roots (path) VALUES (?)", [(_storable(r),) for r in sorted(roots)]
    )
    root_ids = {os.fsdecode(path): number for number, path in db.execute("SELECT id, path FROM roots")}

    def key(path: str, entry: Entry) -> tuple[int, str | bytes]:
        return root_ids[entry.root], _storable(Path(path).relative_to(entry.root).as_posix())

    db.conn.executemany(
        "DELETE FROM files WHERE root = ? AND path = ?",
        (key(path, entry) for path, entry in before.items() if after.get(path) != entry),
    )
    db.conn.executemany(
        "INSERT INTO files VALUES (?, ?, ?, ?, ?, ?)",
        ((*key(path, entry), *entry[1:]) for path, entry in after.items() if before.get(path) != entry),
    )
    db.conn.executemany("DELETE FROM roots WHERE id = ?", [(root_ids[r],) for r in root_ids.keys() - roots])


def _absolute(root: str | bytes, path: str | bytes) -> str:
    return os.path.normpath(os.path.join(os.fsdecode(root), os.fsdecode(path)))


def _storable(path: str) -> str | bytes:
    """sqlite3 refuses the text that stands for a name which is not UTF-8."""
    try:
        path.encode()
    except UnicodeEncodeError:
        return os.fsencode(path)
    return path
