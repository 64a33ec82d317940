"""Mine landmarks, and read them back with their views, places and dates."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from sqlite_utils import Database

from photolode.core.errors import InputError, warn
from photolode.core.types import Progress
from photolode.pipeline import catalog, places
from photolode.pipeline.landmarks import RECONSTRUCTION, Member, members_of, replace_landmarks
from photolode.pipeline.store import ARRAYS, CACHE, get_setting, live_files, set_setting
from photolode.workflows.reader import Reader
from photolode.workflows.results import Landmark, Place, View


def mine(reader: Reader, method: str | None, min_size: int, progress: Progress) -> list[Landmark]:
    """Without a `method`, the best that the collection allows."""
    unverified = (corpus := reader.corpus()) and corpus.has_vectors_only
    method = ("iqmeans" if unverified else "graph") if method is None else method
    if method == "graph":
        if unverified:
            raise InputError("the method graph needs verified matches, and --quality fast keeps none")
        from photolode.pipeline.mine import find_landmarks
    elif method == "iqmeans":
        from photolode.pipeline.mine_vectors import find_landmarks
    else:
        raise InputError(f"method must be graph or iqmeans, got {method!r}")
    with reader.store.writing():
        groups: list[list[Member]] = []
        if corpus := reader.corpus():
            found, view_of = find_landmarks(corpus, progress)
            groups = [list(map(Member, corpus.ids[rows].tolist(), view_of[rows].tolist())) for rows in found]
        with reader.store.commit() as db:
            kept = replace_landmarks(db, sorted(groups, key=len, reverse=True))
            set_setting(db, "mined", _state(db))
            for stored in live_files(db, CACHE):
                if stored.kind == RECONSTRUCTION and stored.meta["landmark"] not in kept:
                    db.table("arrays").delete(stored.name)
            return read_landmarks(db, min_size)


def ensure_mined(reader: Reader, progress: Progress) -> None:
    """For what builds on landmarks. Only the first mining is done unasked: a later one would change them."""
    with reader.store.transaction() as db:
        state = mining_state(db)
    if state == "never":
        mine(reader, None, 2, progress)
    elif state == "outdated":
        warn("the photos have changed since they were mined; `photolode mine` takes that up")


def mining_state(db: Database) -> Literal["never", "outdated", "current"]:
    mined = get_setting(db, "mined")
    return "never" if mined is None else "current" if mined == _state(db) else "outdated"


def read_landmarks(db: Database, min_size: int, only: Iterable[int] | None = None) -> list[Landmark]:
    """As last mined, without the photos that have gone since; largest first."""
    members = members_of(db, only)
    photos = catalog.photos(db, [member.photo for group in members.values() for member in group])
    names = dict(db.execute("SELECT id, name FROM landmarks WHERE name IS NOT NULL").fetchall())
    found = []
    for landmark, group in members.items():
        if len(own := [photos[member.photo] for member in group]) < max(min_size, 2):
            continue
        views = defaultdict(list)
        for member, photo in zip(group, own, strict=True):
            views[member.view].append(photo.paths[0])
        dates = [photo.taken for photo in own if photo.taken]
        found.append(
            Landmark(
                id=landmark,
                name=names.get(landmark),
                iconic=own[0].paths[0],
                paths=[photo.paths[0] for photo in own],
                views=[
                    View(iconic=paths[0], paths=paths)
                    for paths in sorted(views.values(), key=len, reverse=True)
                ],
                place=place_of([photo.position for photo in own if photo.position]),
                first_taken=min(dates, default=None),
                last_taken=max(dates, default=None),
            )
        )
    return sorted(found, key=lambda landmark: (-len(landmark.paths), landmark.id))


def place_of(positions: Sequence[tuple[float, float]]) -> Place | None:
    if not positions:
        return None
    found = places.estimate(np.array(positions), np.ones(len(positions)))
    return Place(
        latitude=round(found.latitude, 7),
        longitude=round(found.longitude, 7),
        radius=round(found.spread, 1),
        photos=int(found.used.sum()),
    )


def _state(db: Database) -> list[str]:
    """The summary is written anew whenever the searchable photos change."""
    return [stored.name for stored in live_files(db, ARRAYS) if stored.kind == "summary"]
