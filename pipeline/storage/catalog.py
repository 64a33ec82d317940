"""The tables `roots` and `files`: which path shows which photo. Callers see absolute paths only."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from sqlite_utils import Database

from photolode.pipeline.media.cloud import IN_CLOUD
from photolode.pipeline.media.containers import VIDEO, Frame, Source
from photolode.pipeline.media.live_photos import LIVE, namesakes
from photolode.pipeline.media.scan import Entry
from photolode.pipeline.media.statements import SIDECAR
from photolode.pipeline.storage import frames
from photolode.pipeline.storage.database import digest_of


class Photo(NamedTuple):
    id: int
    paths: list[Path]  # every copy, those that are there now first
    sha256: str
    width: int
    height: int
    taken: str | None
    camera: str | None
    position: tuple[float, float] | None  # latitude and longitude
    second: float | None = None  # of a frame, whose paths, date, camera and position are its video's
    video: int | None = None  # the id of that video's first frame

    def within(self, path: Path) -> Source:
        """What to decode, given a file that holds it."""
        return str(path) if self.second is None else Frame(str(path), self.second)


_FILES = "FROM files JOIN roots ON roots.id = files.root"
_SHOWN = "id IN (SELECT photo FROM files)"  # a video counts as one photo, its first frame
_WITH_FRAMES = (
    "(SELECT coalesce(video, value) AS held, value AS id FROM json_each(?) LEFT JOIN frames ON photo = value)"
)
_NOT_SKIPPED = LIVE, VIDEO.reason, SIDECAR, IN_CLOUD  # though they show no photo


def roots(db: Database) -> list[str]:
    return sorted(os.fsdecode(path) for (path,) in db.execute("SELECT path FROM roots"))


def entries(db: Database, photos: Iterable[int] | None = None) -> dict[str, Entry]:
    """Of every file, or of these photos' files."""
    if photos is None:
        return _entries(db, "", [])
    return _entries(db, f"WHERE photo IN (SELECT held FROM {_WITH_FRAMES})", [json.dumps(list(photos))])


def entry_at(db: Database, root: str, path: str) -> Entry | None:
    chosen = "WHERE roots.path = ? AND files.path = ?"
    return _entries(db, chosen, [_storable(root), _relative(path, root)]).get(path)


def has_files_in(db: Database, root: str, folder: str) -> bool:
    """At any depth. `folder` lies below `root`."""
    start = os.fsencode(_relative(folder, root)) + b"/"
    query = f"SELECT 1 {_FILES} WHERE roots.path = ? AND substr(CAST(files.path AS BLOB), 1, ?) = ?"
    return db.execute(query, [_storable(root), len(start), start]).fetchone() is not None


def counts(db: Database) -> tuple[int, int]:
    """Of the distinct photos, and of the files that show them."""
    return db.execute("SELECT count(DISTINCT photo), count(photo) FROM files").fetchone()


def files_digest(db: Database) -> str:
    """It changes with the roots, and when a path comes, goes or shows another photo."""
    files = "SELECT root || ' ' || path || ' ' || coalesce(photo, reason) AS line FROM files"
    return digest_of(db, f"{files} UNION ALL SELECT id || ' ' || path FROM roots")


def photo_with(db: Database, sha256: str) -> int | None:
    found = db.execute(f"SELECT id FROM photos WHERE sha256 = ? AND {_SHOWN}", [sha256]).fetchone()
    return found[0] if found else None


def times(db: Database) -> str:
    """Each photo's id, and its time in seconds by the camera's clock or else "nan", between spaces.

    As one text it is made while other threads run, and numpy reads it many times as fast as rows.
    """
    seconds = "coalesce(strftime('%s', substr(taken, 1, 19)), 'nan')"
    query = f"SELECT group_concat(id || ' ' || {seconds}, ' ') FROM photos WHERE {_SHOWN}"
    return db.execute(query).fetchone()[0] or ""


def folders(db: Database) -> dict[str, list[int]]:
    """The photos that lie directly in each folder."""
    found = defaultdict(list)
    for root, paths, ids in listing(db):
        for path, photo in zip(paths, ids, strict=True):
            found[root, path.rpartition(b"/")[0]].append(photo)
    return {_absolute(*key): own for key, own in found.items()}


def listing(db: Database) -> Iterator[tuple[str, list[bytes], list[int]]]:
    """Each root, with the paths of its photos' files from there, and their photos."""
    paths = "CAST(group_concat(files.path, '//') AS BLOB)"  # as one text, for the reason that `times` gives
    query = f"SELECT roots.path, {paths}, json_group_array(photo) {_FILES} WHERE photo GROUP BY root"
    for root, joined, ids in db.execute(query):
        yield os.fsdecode(root), joined.split(b"//"), json.loads(ids)


def cameras(db: Database) -> dict[str, int]:
    """With their numbers of photos, the largest first."""
    query = f"SELECT camera, count(*) FROM photos WHERE camera NOT NULL AND {_SHOWN} GROUP BY 1"
    return dict(db.execute(f"{query} ORDER BY 2 DESC, 1").fetchall())


def taken_with(
    db: Database, since: str | None, until: str | None, cameras: Sequence[str] | None
) -> list[int]:
    """The photos of that time, to the second, and of those cameras. None is any."""
    query = """SELECT json_group_array(id) FROM photos
        WHERE (:since IS NULL OR taken || 'T00:00:00' >= :since)
        AND (:until IS NULL OR substr(taken, 1, 19) <= :until)
        AND (:cameras = 'null' OR camera IN (SELECT value FROM json_each(:cameras)))"""
    return list(
        json.loads(
            db.execute(query, {"since": since, "until": until, "cameras": json.dumps(cameras)}).fetchone()[0]
        )
    )


def photos_in(entries: Mapping[str, Entry]) -> set[int]:
    """With all the frames of videos."""
    later = (photo for entry in entries.values() if entry.frames and entry.photo for photo, _ in entry.frames)
    return {entry.photo for entry in entries.values() if entry.photo}.union(later)


def roots_with_photos(db: Database) -> set[str]:
    query = "SELECT path FROM roots WHERE EXISTS (SELECT 1 FROM files WHERE root = roots.id AND photo)"
    return {os.fsdecode(path) for (path,) in db.execute(query)}


def skipped(db: Database) -> list[tuple[str, str]]:
    chosen = "WHERE photo IS NULL AND reason NOT IN (SELECT value FROM json_each(?))"
    rows = db.execute(f"SELECT roots.path, files.path, reason {_FILES} {chosen}", [json.dumps(_NOT_SKIPPED)])
    return sorted((_absolute(root, path), reason) for root, path, reason in rows)


def unread_videos(db: Database) -> int:
    """The files that wait for the extra."""
    return _count_with(db, VIDEO.reason)


def in_cloud(db: Database) -> int:
    """The files that wait for their download."""
    return _count_with(db, IN_CLOUD)


def live_clips(db: Database, photo: int) -> dict[str, Entry]:
    """The clips beside this photo's files, if it is a Live Photo."""
    found: dict[str, Entry] = {}
    for path, entry in entries(db, [photo]).items():
        name = os.path.splitext(Path(path).relative_to(entry.root).as_posix())[0]
        # Every letter case of ASCII; other characters stand for any run of bytes.
        pattern = re.sub(r"[^\0-~]+", "%", name) + "%"
        chosen = "WHERE photo IS NULL AND reason = ? AND roots.path = ? AND CAST(files.path AS TEXT) LIKE ?"
        clips = _entries(db, chosen, [LIVE, _storable(entry.root), pattern])
        found |= {clip: clips[clip] for clip in namesakes([path, *clips])}
    return found


def paths_of(db: Database, photos: Iterable[int]) -> dict[int, list[Path]]:
    """Every copy of each photo, those that are there now first. A photo without a file is left out."""
    query = f"""SELECT wanted.id, roots.path, files.path FROM {_WITH_FRAMES} AS wanted
        CROSS JOIN files ON files.photo = held JOIN roots ON roots.id = files.root"""
    found = defaultdict(list)
    for photo, root, path in db.execute(query, [json.dumps(sorted(set(photos)))]):
        found[photo].append(Path(_absolute(root, path)))
    for paths in found.values():
        if len(paths) > 1:
            paths.sort(key=lambda path: (not os.path.exists(path), path))
    return dict(found)


def photos(db: Database, ids: Iterable[int]) -> dict[int, Photo]:
    """A photo without a file is left out."""
    return photos_at(db, paths_of(db, ids))


def photos_at(db: Database, paths: Mapping[int, list[Path]]) -> dict[int, Photo]:
    """Described photos, whether or not these paths of theirs are recorded yet."""
    rows = db.execute(
        """SELECT own.id, own.sha256, own.width, own.height, whole.taken, whole.camera,
            whole.latitude, whole.longitude, second, video
        FROM photos AS own LEFT JOIN frames ON photo = own.id
        JOIN photos AS whole ON whole.id = coalesce(video, own.id)
        WHERE own.id IN (SELECT value FROM json_each(?))""",
        [json.dumps(list(paths))],
    )
    return {
        n: Photo(n, paths[n], *facts, None if north is None else (north, east), second, video)  # type: ignore[call-arg]
        for n, *facts, north, east, second, video in rows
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
        return root_ids[entry.root], _relative(path, entry.root)

    db.conn.executemany(
        "DELETE FROM files WHERE root = ? AND path = ?",
        (key(path, entry) for path, entry in before.items() if after.get(path) != entry),
    )
    db.conn.executemany(
        "INSERT INTO files VALUES (?, ?, ?, ?, ?, ?)",
        ((*key(path, entry), *entry[1:5]) for path, entry in after.items() if before.get(path) != entry),
    )
    db.conn.executemany("DELETE FROM roots WHERE id = ?", [(root_ids[r],) for r in root_ids.keys() - roots])


def _count_with(db: Database, reason: str) -> int:
    return db.execute("SELECT count(*) FROM files WHERE photo IS NULL AND reason = ?", [reason]).fetchone()[0]


def _entries(db: Database, chosen: str, values: list[str | bytes]) -> dict[str, Entry]:
    query = f"SELECT roots.path, files.path, size, mtime_ns, photo, reason {_FILES} {chosen}"
    rows = db.execute(query, values)
    found = {_absolute(root, path): Entry(os.fsdecode(root), *rest) for root, path, *rest in rows}
    if videos := frames.by_video(db, photos_in(found) if chosen else None):
        found |= {p: e._replace(frames=videos[e.photo]) for p, e in found.items() if e.photo in videos}
    return found


def _relative(path: str, root: str) -> str | bytes:
    return _storable(Path(path).relative_to(root).as_posix())


def _absolute(root: str | bytes, path: str | bytes) -> str:
    return os.path.normpath(os.path.join(os.fsdecode(root), os.fsdecode(path)))


def _storable(path: str) -> str | bytes:
    """sqlite3 refuses the text that stands for a name which is not UTF-8."""
    try:
        path.encode()
    except UnicodeEncodeError:
        return os.fsencode(path)
    return path
