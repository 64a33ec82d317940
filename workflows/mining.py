"""Mine landmarks, and read them back with their views, places and dates."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
from sqlite_utils import Database

from photolode.core.errors import InputError, warn
from photolode.core.types import Array, Progress
from photolode.pipeline import catalog, places
from photolode.pipeline.landmarks import RECONSTRUCTION, Member, replace_landmarks
from photolode.pipeline.store import ARRAYS, CACHE, get_setting, live_files, set_setting
from photolode.workflows.reader import Reader
from photolode.workflows.results import Landmark, Place, View

if TYPE_CHECKING:
    from photolode.pipeline.corpus import Corpus

METHODS = ("graph", "iqmeans")


@dataclass
class Group:
    """A landmark by its photos' ids, the most central first."""

    id: int
    name: str | None
    photos: list[int] = field(default_factory=list)
    by_view: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    dates: list[str] = field(default_factory=list)
    positions: list[tuple[float, float]] = field(default_factory=list)

    @property
    def views(self) -> list[list[int]]:
        return sorted(self.by_view.values(), key=len, reverse=True)

    @property
    def first_taken(self) -> str | None:
        return min(self.dates, default=None)

    @property
    def last_taken(self) -> str | None:
        return max(self.dates, default=None)

    @cached_property
    def place(self) -> Place | None:
        return place_of(self.positions)


def miner(
    corpus: "Corpus | None", method: str | None
) -> Callable[["Corpus", Progress], tuple[list[Array], Array]]:
    """What finds the landmarks. Without a `method`, the best that the corpus allows."""
    unverified = corpus and corpus.has_vectors_only
    if method not in (None, *METHODS):
        raise InputError(f"method must be graph or iqmeans, got {method!r}")
    if method == "graph" and unverified:
        raise InputError("the method graph needs verified matches, and --quality fast keeps none")
    if method == "iqmeans" or unverified:
        from photolode.pipeline.mine_vectors import find_landmarks
    else:
        from photolode.pipeline.mine import find_landmarks
    return find_landmarks


def mine(reader: Reader, method: str | None, min_size: int, progress: Progress) -> list[Landmark]:
    find_landmarks = miner(reader.corpus(), method)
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


def read_groups(db: Database, min_size: int, only: Iterable[int] | None = None) -> list[Group]:
    """As last mined, without the photos that have gone since; largest first."""
    chosen = "" if only is None else "AND landmark IN (SELECT value FROM json_each(?))"
    found: dict[int, Group] = {}
    for landmark, name, photo, view, taken, north, east in db.execute(
        "SELECT landmark, name, photo, view, taken, latitude, longitude FROM landmark_photos "
        "JOIN landmarks ON landmarks.id = landmark JOIN photos ON photos.id = photo "
        f"WHERE NOT dormant {chosen} AND EXISTS (SELECT 1 FROM files WHERE files.photo = photos.id) "
        "ORDER BY rank",
        [] if only is None else [json.dumps(list(only))],
    ):
        group = found.get(landmark) or found.setdefault(landmark, Group(landmark, name))
        group.photos.append(photo)
        group.by_view[view].append(photo)
        if taken:
            group.dates.append(taken)
        if north is not None:
            group.positions.append((north, east))
    large = (group for group in found.values() if len(group.photos) >= max(min_size, 2))
    return sorted(large, key=lambda group: (-len(group.photos), group.id))


def read_landmarks(db: Database, min_size: int, only: Iterable[int] | None = None) -> list[Landmark]:
    """Those groups, with a path for each photo."""
    groups = read_groups(db, min_size, only)
    copies = catalog.paths_of(db, [photo for group in groups for photo in group.photos])
    path = {photo: paths[0] for photo, paths in copies.items()}
    return [
        Landmark(
            id=group.id,
            name=group.name,
            iconic=path[group.photos[0]],
            paths=[path[photo] for photo in group.photos],
            views=[View(iconic=path[view[0]], paths=[path[photo] for photo in view]) for view in group.views],
            place=group.place,
            first_taken=group.first_taken,
            last_taken=group.last_taken,
        )
        for group in groups
    ]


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
