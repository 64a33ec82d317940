"""Where a collection's photos were taken: by their GPS, or by their matches with photos that have it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from photolode.core.types import Array
from photolode.pipeline.features.verification import VERIFIED
from photolode.pipeline.index.snapshot import Snapshot
from photolode.pipeline.search.ranking import are_verified
from photolode.workflows.landmarks.recognition import witnessed
from photolode.workflows.reading.reader import Reader

_WITNESSES = 10  # with most inliers
_MOST_PILES = 500


@dataclass(frozen=True)
class Atlas:
    ids: Array
    degrees: Array  # (n, 2): latitude and longitude
    uncertainty: Array  # metres; NaN for a photo's own GPS

    @classmethod
    def read(cls, reader: Reader) -> Self:
        with reader.store.transaction() as db:
            query = "SELECT id, latitude, longitude, NULL FROM photos WHERE latitude IS NOT NULL"
            rows = db.execute(f"{query} AND id IN (SELECT photo FROM files) ORDER BY id").fetchall()
        table = np.array(rows, float).reshape(-1, 4)
        if len(table) and (snapshot := reader.snapshot()):
            table = np.vstack([table, *_estimates(snapshot, table[:, 0], table[:, 1:3])])
        return cls(table[:, 0].astype(np.int64), table[:, 1:3], table[:, 3])

    def subset(self, chosen: Array) -> Self:
        return type(self)(self.ids[chosen], self.degrees[chosen], self.uncertainty[chosen])

    def within(self, south_west: tuple[float, float], north_east: tuple[float, float]) -> Self:
        inside = (self.degrees >= south_west) & (self.degrees <= north_east)
        return self.subset(np.logical_and(*inside.T))

    def piles(self, cell: float) -> list[Array]:
        """The places of the photos that lie together on a map, largest first. `cell` is in world widths."""
        if not len(self.ids):
            return []
        points = _mercator(self.degrees) / cell
        _, label, sizes = np.unique(np.floor(points) @ [1, 1j], return_inverse=True, return_counts=True)
        cells = np.split(np.argsort(label, kind="stable"), sizes.cumsum()[:-1])
        centres = np.empty((0, 2))
        piles: list[list[Array]] = []
        for n in np.argsort(-sizes, kind="stable")[:_MOST_PILES]:  # those across a cell's edge would overlap
            centre = points[cells[n]].mean(axis=0)
            if len(near := np.flatnonzero(np.abs(centres - centre).max(axis=1) < 0.8)):
                piles[near[0]].append(cells[n])
            else:
                centres = np.vstack([centres, centre])
                piles.append([cells[n]])
        return list(map(np.concatenate, piles))


def _mercator(degrees: Array) -> Array:
    north, east = np.radians(degrees).T
    return np.stack([east, np.arcsinh(np.tan(north.clip(-1.4844, 1.4844)))], axis=1) / (2 * np.pi)


def _estimates(snapshot: Snapshot, ids: Array, degrees: Array) -> list[tuple[int, float, float, float]]:
    """As `locate` would give, from the matches that indexing found. `ids` have GPS, and ascend."""
    placed, pairs = np.isin(snapshot.ids, ids), snapshot.pairs
    useful = (pairs.inliers >= VERIFIED) & np.not_equal(*placed[pairs.rows].T)
    pairs = pairs.subset(useful).among(snapshot.live)
    ends = np.where(placed[pairs.rows[:, :1]], pairs.rows[:, ::-1], pairs.rows)  # the one without GPS first
    order, found = np.lexsort((-pairs.inliers, ends[:, 0])), []
    for own in np.split(order, np.flatnonzero(np.diff(ends[order, 0])) + 1) if len(order) else ():
        row, own = ends[own[:1], 0], own[:_WITNESSES]
        own = own[are_verified(snapshot, snapshot.vectors.take(row)[0], ends[own, 1], pairs.inliers[own])]
        positions = degrees[np.searchsorted(ids, snapshot.ids[ends[own, 1]])]
        if len(own) and (at := witnessed(positions, pairs.inliers[own].tolist())):
            found.append((snapshot.ids[row[0]], at.latitude, at.longitude, at.spread))
    return found
