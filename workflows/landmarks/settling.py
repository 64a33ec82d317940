"""From what a miner has found to the stored landmarks: the user's names and corrections have their say."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from sqlite_utils import Database

from photolode.core.types import Ints
from photolode.pipeline.index.snapshot import Snapshot
from photolode.pipeline.mining.constraints import Constraints
from photolode.pipeline.mining.guesses import guesses
from photolode.pipeline.mining.heirs import with_names
from photolode.pipeline.mining.steering import steered
from photolode.pipeline.storage.corrections import OF_LANDMARKS, corrected_ids, read_corrections
from photolode.pipeline.storage.landmarks import (
    Member,
    as_mined,
    keep_guesses,
    replace_landmarks,
    settled_photos,
)
from photolode.pipeline.storage.names import read_names, renew_lists
from photolode.pipeline.storage.store import Store


def settle(
    store: Store, db: Database, snapshot: Snapshot | None, ids: Mapping[int, Iterable[int]] | None = None
) -> None:
    """Each of the `ids` goes to the landmark with most of its photos, unless a name stands in the way."""
    names, rules = read_names(db), read_constraints(db)
    groups, named, replacements = (
        with_names(snapshot, *_as_rows(snapshot, as_mined(db)), names, settled_photos(db))
        if snapshot
        else ([], {}, [])
    )
    if snapshot and rules.newest:
        groups, named = steered(snapshot, groups, named, {own.landmark: own.vouched for own in names}, rules)
    group_of = {photo: n for n, group in enumerate(groups) for photo, _ in group}
    # Corrections may have made a landmark of a name's photos, though no mined group holds most of them.
    carried = set(named.values())
    for name in (name for name in names if rules.newest and name.landmark not in carried):
        for n, count in Counter(group_of[own] for own in name.vouched if own in group_of).most_common(1):
            if 2 * count > max(name.listed_vouched, len(groups[n])):
                named.setdefault(n, name.landmark)
    for landmark, photos in (ids or {}).items():
        if all(landmark != name.landmark for name in names):
            for n, _ in Counter(group_of[own] for own in photos if own in group_of).most_common(1):
                named.setdefault(n, landmark)
    replace_landmarks(db, groups, named)
    renew_lists(db, replacements)
    keep_guesses(db, guesses(store, db))


def read_constraints(db: Database) -> Constraints:
    return Constraints.of(read_corrections(db, OF_LANDMARKS), corrected_ids(db))


def _as_rows(snapshot: Snapshot, groups: Sequence[Sequence[Member]]) -> tuple[list[Ints], Ints]:
    """As a miner gives them, without the photos that have gone since."""
    live = np.flatnonzero(snapshot.live)
    row_of = dict(zip(snapshot.ids[live].tolist(), live.tolist(), strict=True))
    found, view_of = list[Ints](), -1 - np.arange(len(snapshot.live))
    for group in groups:
        if len(kept := [(row_of[photo], view) for photo, view in group if photo in row_of]) > 1:
            rows, views = np.array(kept).T
            view_of[rows] = views
            found.append(rows)
    return found, view_of
