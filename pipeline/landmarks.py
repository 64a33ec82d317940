"""Landmarks as groups of photos, and their tables, whose ids outlast mining again."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from sqlite_utils import Database

from photolode.core.types import Array


def ranked_groups(labels: Array, centrality: Array) -> list[Array]:
    """The places of each label from 0 up that occurs twice or more, most central first."""
    order = np.lexsort((-centrality, labels))[np.count_nonzero(labels < 0) :]
    return [group for group in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(group) > 1]


def replace_landmarks(db: Database, groups: Sequence[Sequence[int]]) -> list[int]:
    """Store groups of photo ids, each with its iconic photo first; return their landmark ids.

    An old id passes to the group that shares most photos with it. No id is ever used for another landmark.
    """
    old = dict(db.execute("SELECT photo, landmark FROM landmark_photos").fetchall())
    shared = Counter((n, old[photo]) for n, group in enumerate(groups) for photo in group if photo in old)
    heirs: dict[int, int] = {}
    inherited: set[int] = set()
    for (n, landmark), _ in sorted(shared.items(), key=lambda item: (-item[1], item[0])):
        if n not in heirs and landmark not in inherited:
            heirs[n] = landmark
            inherited.add(landmark)
    db.execute("DELETE FROM landmarks")
    ids = []
    for n, group in enumerate(groups):
        inserted = db.execute("INSERT INTO landmarks VALUES (?, ?) RETURNING id", [heirs.get(n), group[0]])
        ids.append(inserted.fetchone()[0])
        db.conn.executemany(
            "INSERT INTO landmark_photos VALUES (?, ?)", [(photo, ids[-1]) for photo in group]
        )
    return ids
