"""The table `photos`, with a row for each distinct content, and what made their descriptions."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING

from sqlite_utils import Database

from photolode.pipeline.media.statements import Statement, as_position
from photolode.pipeline.models.presets import DescriberSettings
from photolode.pipeline.storage import tags
from photolode.pipeline.storage.store import get_setting, set_setting

if TYPE_CHECKING:
    from photolode.pipeline.models.describe import Description

_DESCRIBED = "width", "height", "features", "camera"
_SHOWN = """SELECT photo FROM files WHERE photo
    UNION ALL SELECT photo FROM frames WHERE EXISTS (SELECT 1 FROM files WHERE files.photo = video)"""


def describer(db: Database) -> DescriberSettings | None:
    """None before the first `index`."""
    return _settings(db, "describer")


def next_describer(db: Database) -> DescriberSettings | None:
    """That of another model or quality, which takes over once it has described every photo."""
    return _settings(db, "next_describer")


def is_first_pass(db: Database) -> bool:
    """Whether today's describer only stands in for the next, which is the one that was asked for."""
    return bool(get_setting(db, "first_pass"))


def text_describer(db: Database) -> DescriberSettings | None:
    """None unless the collection keeps vectors for words."""
    return _settings(db, "text")


def _settings(db: Database, name: str) -> DescriberSettings | None:
    return DescriberSettings.from_json(recorded) if (recorded := get_setting(db, name)) else None


def add(
    db: Database, settings: DescriberSettings, described: Iterable[tuple[int, str, "Description"]]
) -> None:
    """Each photo's id, SHA-256 and description. A known one keeps its date and position for now."""
    set_setting(db, "describer", asdict(settings))
    rows, said = [], []
    for n, digest, seen in described:
        own = seen.metadata
        facts = own.camera, own.taken, own.latitude, own.longitude
        rows.append((n, digest, seen.width, seen.height, len(seen.local.frames), *facts))
        plain = Statement("exif", own.taken, position=as_position(own.latitude or 0, own.longitude or 0))
        said.append((n, [plain] if own.statements is None else own.statements))
    db.conn.executemany(
        f"INSERT INTO photos (id, sha256, {', '.join(_DESCRIBED)}, taken, latitude, longitude) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET "
        + ", ".join(f"{column} = excluded.{column}" for column in _DESCRIBED),
        rows,
    )
    tags.keep_embedded(db, said)


def set_feature_counts(db: Database, counts: Mapping[int, int]) -> None:
    db.conn.executemany(
        "UPDATE photos SET features = ? WHERE id = ?", [(n, photo) for photo, n in counts.items()]
    )


def any_described(db: Database) -> bool:
    return db.execute("SELECT 1 FROM photos").fetchone() is not None


def last_id(db: Database) -> int:
    """An id is never used again."""
    return db.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = 'photos'").fetchone()[0] or 0


def digests(db: Database) -> dict[int, str]:
    return dict(db.execute("SELECT id, sha256 FROM photos").fetchall())


def feature_counts(db: Database) -> dict[int, int]:
    return dict(db.execute("SELECT id, features FROM photos").fetchall())


def shown(db: Database) -> set[int]:
    """Those that a file shows, with all the frames of videos."""
    return {photo for (photo,) in db.execute(_SHOWN)}


def unshown(db: Database) -> list[int]:
    return [photo for (photo,) in db.execute(f"SELECT id FROM photos EXCEPT SELECT * FROM ({_SHOWN})")]


def digests_and_sizes(db: Database, ids: Iterable[int]) -> dict[int, tuple[str, tuple[int, int]]]:
    query = "SELECT id, sha256, width, height FROM photos WHERE id IN (SELECT value FROM json_each(?))"
    return {n: (digest, (w, h)) for n, digest, w, h in db.execute(query, [json.dumps(list(ids))])}


def longer_than(db: Database, ratio: float) -> Mapping[int, tuple[int, int]]:
    """The width and height of those with one side over `ratio` times the other."""
    query = "SELECT id, width, height FROM photos WHERE max(width, height) > ? * min(width, height)"
    return {photo: (width, height) for photo, width, height in db.execute(query, [ratio])}


def whereabouts(db: Database) -> Iterable[tuple[int, str | None, float | None, float | None]]:
    """The id, time, latitude and longitude of those that have any."""
    return db.execute(
        "SELECT id, taken, latitude, longitude FROM photos WHERE coalesce(taken, latitude) NOT NULL"
    )


def unchecked(db: Database) -> Mapping[int, tuple[int, int]]:
    """The width and height of those that the index has as format 1 described them."""
    rows = db.execute("SELECT id, width, height FROM photos JOIN unchecked_photos ON photo = id")
    return {photo: (width, height) for photo, width, height in rows}


def with_old_descriptions(db: Database) -> set[int]:
    return {photo for (photo,) in db.execute("SELECT photo FROM unchecked_photos WHERE format = 1")}


def mark_descriptions_forgotten(db: Database, photos: Iterable[int]) -> None:
    db.conn.executemany("UPDATE unchecked_photos SET format = 2 WHERE photo = ?", [(n,) for n in photos])


def mark_checked(db: Database, photos: Iterable[int]) -> None:
    db.conn.executemany("DELETE FROM unchecked_photos WHERE photo = ?", [(n,) for n in photos])
