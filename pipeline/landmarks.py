"""Landmarks as groups of photos, and their tables, whose ids and names outlast mining again."""

import json
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from sqlite_utils import Database

from photolode.core.errors import InputError, NotFoundError
from photolode.core.types import Array
from photolode.pipeline.catalog import Entry

MAX_NAME = 500
RECONSTRUCTION = "reconstruction"  # the kind of array file that holds a landmark's 3D model

_LIVE = "FROM landmark_photos JOIN landmarks ON id = landmark WHERE NOT dormant"
_AMONG = "IN (SELECT value FROM json_each(?))"


class Member(NamedTuple):
    photo: int
    view: int


def ranked_groups(labels: Array, centrality: Array) -> list[Array]:
    """The places of each label from 0 up that occurs twice or more, most central first."""
    order = np.lexsort((-centrality, labels))[np.count_nonzero(labels < 0) :]
    return [group for group in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(group) > 1]


def replace_landmarks(db: Database, groups: Sequence[Sequence[Member]]) -> set[int]:
    """Store groups, each with its iconic photo first; return their ids.

    An old id passes to the group that shares most photos with it, and is never used for another landmark.
    A named one chooses first, but only a group that holds half of it, or half of which it holds. If there
    is none it lies dormant, and chooses again next time.
    """
    names = dict(db.execute("SELECT id, name FROM landmarks WHERE name IS NOT NULL").fetchall())
    old = db.execute("SELECT photo, landmark FROM landmark_photos").fetchall()
    group_of = {photo: n for n, group in enumerate(groups) for photo, _ in group}
    sizes = Counter(landmark for _, landmark in old)
    shared = Counter((group_of[photo], landmark) for photo, landmark in old if photo in group_of)
    heirs: dict[int, int] = {}
    inherited: set[int] = set()
    for n, landmark in sorted(shared, key=lambda pair: (pair[1] not in names, -shared[pair], pair)):
        fits = landmark not in names or 2 * shared[n, landmark] >= min(sizes[landmark], len(groups[n]))
        if fits and n not in heirs and landmark not in inherited:
            heirs[n] = landmark
            inherited.add(landmark)
    db.execute("DELETE FROM landmarks WHERE name IS NULL")
    db.conn.executemany("DELETE FROM landmarks WHERE id = ?", [(landmark,) for landmark in inherited])
    db.execute("UPDATE landmarks SET dormant = 1")
    stored = set()
    for n, group in enumerate(groups):
        values = [heirs.get(n), names.get(heirs.get(n))]
        [(landmark,)] = db.execute("INSERT INTO landmarks VALUES (?, ?, 0) RETURNING id", values).fetchall()
        db.conn.executemany(
            "INSERT INTO landmark_photos VALUES (?, ?, ?, ?)",
            [(photo, landmark, rank, view) for rank, (photo, view) in enumerate(group)],
        )
        stored.add(landmark)
    return stored


def members_of(db: Database, only: Iterable[int] | None = None) -> dict[int, list[Member]]:
    """Of every landmark, or `only` of these: the photos that a file still shows, most central first."""
    chosen, values = ("", []) if only is None else (f"AND landmark {_AMONG}", [json.dumps(list(only))])
    shown = "EXISTS (SELECT 1 FROM files WHERE files.photo = landmark_photos.photo)"
    query = f"SELECT landmark, photo, view {_LIVE} {chosen} AND {shown} ORDER BY rank"
    found = defaultdict(list)
    for landmark, *member in db.execute(query, values):
        found[landmark].append(Member(*member))
    return dict(found)


def landmarks_of(db: Database, photos: Sequence[int]) -> dict[int, int]:
    return dict(
        db.execute(f"SELECT photo, landmark {_LIVE} AND photo {_AMONG}", [json.dumps(photos)]).fetchall()
    )


def unknown_landmark(landmark: int) -> NotFoundError:
    return NotFoundError(f"there is no landmark {landmark}; `photolode mine` lists them")


def follow_edits(db: Database, before: Mapping[str, Entry], after: Mapping[str, Entry]) -> None:
    """A file with new content of the same size in pixels, as after tagging, stays in its landmarks."""
    db.conn.executemany(
        """INSERT INTO landmark_photos SELECT :new, landmark, rank, view FROM landmark_photos
        WHERE photo = :old AND NOT EXISTS (SELECT 1 FROM landmark_photos WHERE photo = :new)
        AND (SELECT count(DISTINCT width * height) FROM photos WHERE id IN (:old, :new)) = 1""",
        [
            {"old": old.photo, "new": new.photo}
            for path, new in after.items()
            if (old := before.get(path)) and old.photo and new.photo and old.photo != new.photo
        ],
    )


def named_photos(db: Database) -> set[int]:
    query = "SELECT photo FROM landmark_photos JOIN landmarks ON id = landmark WHERE name IS NOT NULL"
    return {photo for (photo,) in db.execute(query)}


def name_landmark(db: Database, landmark: int, name: str | None) -> str | None:
    """Return the name as stored. None, or a blank one, takes the name away."""
    name = (name or "").strip() or None
    if name and len(name) > MAX_NAME:
        raise InputError(f"a name has at most {MAX_NAME} characters, not {len(name):,}")
    if name and any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise InputError(f"the name {name!r} holds a control character, or bytes that are no text")
    if (
        landmark >= 2**63
        or not db.execute("UPDATE landmarks SET name = ? WHERE id = ?", [name, landmark]).rowcount
    ):
        raise unknown_landmark(landmark)
    return name
