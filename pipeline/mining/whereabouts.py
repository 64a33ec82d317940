"""Where and when the photos were taken, and what that says of two groups being one landmark.

No set with labels has both, so these constants are reasoned and not learnt.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

import numpy as np

from photolode.core.types import F64, I64, Bools, Floats, Ints
from photolode.pipeline.geo.places import on_globe

APART = 50_000  # metres from which not even a mountain is taken for one landmark
_ONE_SPOT, _AROUND = 100, 500  # metres
_ONE_VISIT = 600  # seconds
_TOGETHER = 0.7  # what either adds to the logarithm of the odds
_STRAY_FIX = 3.0  # the most that one photo's position takes from it


@dataclass(frozen=True)
class Whereabouts:
    """Of each row; NaN where it is not known."""

    places: F64  # (rows, 3): metres from the Earth's centre
    times: F64  # (rows,): seconds, by the camera's clock

    @classmethod
    def of(cls, ids: I64, tags: Iterable[tuple[int, str | None, float | None, float | None]]) -> Self:
        """`tags` are each photo's id, time, latitude and longitude."""
        known = {photo: (north, east, _seconds(taken)) for photo, taken, north, east in tags}
        table = np.array([known.get(photo, (None,) * 3) for photo in ids.tolist()], float).reshape(-1, 3)
        return cls(on_globe(table[:, :2]), table[:, 2])

    def are_apart(self, rows: Ints) -> Bools:
        """For (n, 2) rows."""
        return np.linalg.norm(np.subtract(*self.places[rows.T]), axis=1) > APART

    def are_astray(self, labels: Ints) -> Bools:
        """The rows that lie `APART` from most of their group."""
        return np.linalg.norm(self.places - _medians(self.places, labels)[0][labels], axis=1) > APART

    def divided(self, rows: Ints) -> list[Ints]:
        """A group in parts that do not lie `APART`, each in its order. Stray fixes stay with the first."""
        parts, rest = list[Ints](), rows[~np.isnan(self.places[rows, 0])]
        while len(rest):
            near = np.linalg.norm(self.places[rest] - self.places[rest[0]], axis=1) <= APART
            parts, rest = parts + [rest[near]] * (int(near.sum()) > 1), rest[~near]
        return [rows[~np.isin(rows, np.concatenate(parts[1:]))], *parts[1:]] if len(parts) > 1 else [rows]

    def odds(self, labels: Ints, a: Ints, b: Ints) -> F64:
        """What to add to the logarithm of the odds that the groups `a` and `b` are one."""
        (places, counts), (times, _) = _medians(self.places, labels), _medians(self.times[:, None], labels)
        metres = np.linalg.norm(places[a] - places[b], axis=1)
        against = np.where(metres > APART, np.inf, 1.5 * np.log(np.fmax(metres / _AROUND, 1)))
        is_stray = (np.minimum(counts[a], counts[b]) == 1) & (np.maximum(counts[a], counts[b]) > 2)
        together = (metres < _ONE_SPOT).astype(float) + (np.abs(times[a] - times[b])[:, 0] < _ONE_VISIT)
        return _TOGETHER * together - np.where(is_stray, np.minimum(against, _STRAY_FIX), against)


def _medians(values: Floats, labels: Ints) -> tuple[F64, I64]:
    """Of each group's known rows, by column; and their number."""
    known = ~np.isnan(values[:, 0])
    counts = np.bincount(labels[known], minlength=labels.max() + 1)
    middles, found = (
        (counts.cumsum() - (counts + 1) // 2)[counts > 0],
        np.full((len(counts), values.shape[1]), np.nan),
    )
    for column, own in enumerate(values[known].T):
        found[counts > 0, column] = own[np.lexsort((own, labels[known]))][middles]
    return found, counts


def _seconds(taken: str | None) -> float | None:
    """A date without a time of day tells of no visit."""
    if not taken or not re.search(r"T\d\d:\d\d", taken):
        return None
    return datetime.fromisoformat(taken).replace(tzinfo=UTC).timestamp()
