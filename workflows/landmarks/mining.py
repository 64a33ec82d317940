"""Mine and name landmarks, and read them back with their views, places and dates."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
from sqlite_utils import Database

from photolode.core.errors import InputError, PhotolodeError, UnwritableError, warn
from photolode.core.types import Bools, Ints, Progress
from photolode.pipeline.geo import places
from photolode.pipeline.geo.gazetteer import name_at
from photolode.pipeline.mining.ahead import Commit, take_layouts
from photolode.pipeline.mining.whereabouts import Whereabouts
from photolode.pipeline.storage import catalog, photos
from photolode.pipeline.storage.frames import all_frames
from photolode.pipeline.storage.landmarks import (
    Member,
    described_members,
    guesses_of,
    keep_mined,
)
from photolode.pipeline.storage.names import Succession, name_landmark
from photolode.pipeline.storage.positions import standing
from photolode.pipeline.storage.store import ARRAYS, get_setting, live_files, set_setting
from photolode.workflows.choices import MINING_METHODS
from photolode.workflows.reading.reader import Reader
from photolode.workflows.reading.scope import EVERYTHING, Scope
from photolode.workflows.results import Landmark, Place, View

if TYPE_CHECKING:
    from photolode.pipeline.index.snapshot import Snapshot

MiningState = Literal["never", "outdated", "current"]
Miner = Callable[["Snapshot", Bools, Whereabouts, Progress], tuple[list[Ints], Ints]]


@dataclass
class Group:
    """A landmark by its photos' ids, the most central first."""

    id: int
    name: str | None
    guess: str | None = None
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
        if not self.positions:
            return None
        found = places.estimate(np.array(self.positions), np.ones(len(self.positions)))
        return Place(
            latitude=round(found.latitude, 7),
            longitude=round(found.longitude, 7),
            radius=round(found.spread, 1),
            photos=int(found.used.sum()),
            name=name_at(found.latitude, found.longitude),
        )


def miner(snapshot: "Snapshot | None", method: str | None) -> Miner:
    """What finds the landmarks. Without a `method`, the best that the snapshot allows."""
    from photolode.pipeline.mining import by_graph, by_patches

    is_fast = snapshot and snapshot.preset.defers_features
    unverified = snapshot and is_fast and not by_patches.suits(snapshot)
    if method not in (None, *MINING_METHODS):
        raise InputError(f"method must be graph or iqmeans, got {method!r}")
    if method == "graph" and unverified:
        raise InputError(
            "the method graph needs verified matches, or the default network's patches; --quality fast "
            "has kept neither in this collection"
        )
    if method == "iqmeans" or unverified:
        from photolode.pipeline.mining.by_vectors import find_landmarks

        return find_landmarks
    return by_patches.find_landmarks if is_fast else by_graph.find_landmarks


def mine(reader: Reader, method: str | None, min_size: int, progress: Progress) -> list[Landmark]:
    _refuse_first_pass(reader)
    find_landmarks = miner(reader.snapshot(), method)
    with reader.store.writing():
        landmarks = _mine(reader, find_landmarks, reader.store.commit, min_size, progress)
        take_layouts(reader.store, reader.describer, reader.store.commit)
    return landmarks


def grouped(
    reader: Reader, snapshot: "Snapshot", find_landmarks: Miner, progress: Progress
) -> tuple[list[Ints], Ints]:
    """What a miner finds, before names and corrections have their say."""
    _refuse_first_pass(reader)
    return find_landmarks(snapshot, *minable(reader, snapshot), progress)


def _refuse_first_pass(reader: Reader) -> None:
    """Vectors alone would give worse landmarks than were asked for, and names would stick to those."""
    with reader.store.transaction() as db:
        if photos.is_first_pass(db):
            raise PhotolodeError(
                "landmarks wait for the second pass of `photolode index`; if that is not running, run it "
                "again, and it goes on or says which files it needs"
            )


def minable(reader: Reader, snapshot: "Snapshot") -> tuple[Bools, Whereabouts]:
    """The rows of the photos that are neither documents nor a video's frames; and where all were taken."""
    with reader.store.transaction() as db:
        where = Whereabouts.of(snapshot.ids, photos.whereabouts(db))
        stills = snapshot.live & np.isin(snapshot.ids, all_frames(db), invert=True)
    return stills & ~snapshot.vectors.documents(), where


def _mine(
    reader: Reader, find_landmarks: Miner, commit: Commit, min_size: int, progress: Progress
) -> list[Landmark]:
    from photolode.pipeline.mining.following import catch_up
    from photolode.workflows.landmarks.settling import settle

    snapshot, succession, groups = reader.snapshot(), Succession(), []
    if snapshot:
        found, view_of = grouped(reader, snapshot, find_landmarks, progress)
        groups = [map(Member, snapshot.ids[rows].tolist(), view_of[rows].tolist()) for rows in found]
        succession = catch_up(reader.store, reader.describer())
    with commit() as db:  # the names and corrections are read here, since one may be given at any time
        succession.record(db)
        keep_mined(db, groups)
        settle(reader.store, db, snapshot)
        set_setting(db, "mined", _state(db))
        return read_landmarks(db, min_size)


def give_name(reader: Reader, landmark: int, name: str | None) -> str | None:
    """Return the name as stored. None, or a blank one, takes the name away."""
    with reader.store.amending() as db:
        stored = name_landmark(db, landmark, name)
    take_layouts(reader.store, reader.describer, reader.store.amending)
    return stored


def ensure_mined(reader: Reader, progress: Progress) -> None:
    """For what builds on landmarks. Only the first mining is done unasked: a later one would change them."""
    if (state := mining_state(reader)) == "never":
        try:
            mine(reader, None, 2, progress)
        except UnwritableError:  # the landmarks then last only as long as this reader
            _mine(reader, miner(reader.snapshot(), None), reader.store.drafting, 2, progress)
    elif state == "outdated":
        warn("the photos have changed since they were mined; `photolode mine` takes that up")


def mining_state(reader: Reader) -> MiningState:
    with reader.store.transaction() as db:
        mined = get_setting(db, "mined")
        return "never" if mined is None else "current" if mined == _state(db) else "outdated"


def read_groups(
    db: Database, min_size: int, only: Iterable[int] | None = None, scope: Scope = EVERYTHING
) -> list[Group]:
    """As last mined, without the photos that have gone since; largest first."""
    found: dict[int, Group] = {}
    sizes, accepted = Counter[int](), standing(db)
    guesses, within = guesses_of(db), None if scope.photos is None else set(scope.photos.tolist())
    for landmark, name, photo, view, taken, north, east in described_members(db, only):
        sizes[landmark] += 1
        if within is not None and photo not in within:
            continue
        group = found.get(landmark) or found.setdefault(
            landmark, Group(landmark, name, guesses.get(landmark))
        )
        group.photos.append(photo)
        group.by_view[view].append(photo)
        if taken:
            group.dates.append(taken)
        if north is not None:
            group.positions.append((north, east))
        elif at := accepted.get(photo):
            group.positions.append((at.latitude, at.longitude))
    large = (group for group in found.values() if sizes[group.id] >= max(min_size, 2))
    return sorted(large, key=lambda group: (-len(group.photos), group.id))


def read_landmarks(
    db: Database, min_size: int, only: Iterable[int] | None = None, scope: Scope = EVERYTHING
) -> list[Landmark]:
    """Those groups, with a path for each photo."""
    groups = read_groups(db, min_size, only, scope)
    copies = catalog.paths_of(db, [photo for group in groups for photo in group.photos])
    path = {photo: next(filter(scope.has_file, paths), paths[0]) for photo, paths in copies.items()}
    return [
        Landmark(
            id=group.id,
            name=group.name,
            guess=group.guess,
            iconic=path[group.photos[0]],
            paths=[path[photo] for photo in group.photos],
            views=[View(iconic=path[view[0]], paths=[path[photo] for photo in view]) for view in group.views],
            place=group.place,
            first_taken=group.first_taken,
            last_taken=group.last_taken,
        )
        for group in groups
    ]


def _state(db: Database) -> list[str]:
    """The summary is written anew whenever the searchable photos change."""
    return [stored.name for stored in live_files(db, ARRAYS) if stored.kind == "summary"]


def is_mined(db: Database) -> bool:
    """Whether the last mining saw today's photos."""
    return bool(get_setting(db, "mined") == _state(db))


def count_as_mined(db: Database) -> None:
    """For a writer that has brought back just the photos which it saw."""
    set_setting(db, "mined", _state(db))
