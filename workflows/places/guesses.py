"""The positions that matches and a camera's other photos give, and the choice among all sources."""

import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from photolode.core.types import F64, I64, Bools, Floats, Ints
from photolode.pipeline.geo.places import on_globe
from photolode.pipeline.geo.tracks import LONGEST_GAP, Track
from photolode.workflows.places.facts import Facts, parted
from photolode.workflows.places.results import SOURCES, WITHIN, Source
from photolode.workflows.reading.reader import Reader

if TYPE_CHECKING:
    from photolode.pipeline.index.snapshot import Snapshot

_AT_ODDS = 2  # times the sum of their uncertainties, from which two guesses disagree


@dataclass(frozen=True)
class Guesses:
    """A photo may have several."""

    rows: I64  # of `Facts`
    points: F64  # (n, 3): metres from the Earth's centre
    uncertainty: F64  # metres
    sources: I64  # places in `SOURCES`
    witnesses: I64  # the id of the photo that each rests on most, or 0

    @classmethod
    def of(cls, source: Source, rows: Ints, points: Floats, metres: Floats, witnesses: Ints | int) -> Self:
        sources, ids = np.full(len(rows), SOURCES.index(source)), np.full(len(rows), witnesses, np.int64)
        return cls(np.asarray(rows, np.int64), np.asarray(points), np.asarray(metres), sources, ids)

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        nothing = cls.of("track", np.empty(0, int), np.empty((0, 3)), np.empty(0), 0)
        return cls(*map(np.concatenate, zip(*(vars(own).values() for own in (nothing, *parts)), strict=True)))

    @property
    def degrees(self) -> F64:
        x, y, z = self.points.T
        return np.degrees(np.c_[np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]).round(7)

    def subset(self, chosen: Bools | Ints) -> Self:
        return type(self)(*(values[chosen] for values in vars(self).values()))

    def settled(self, within: float) -> tuple[Self, I64]:
        """Each photo's most certain one, the most certain first; and the rows whose guesses disagree."""
        known = self.subset(self.uncertainty <= max(within, WITHIN))  # a vague one casts no doubt
        known = known.subset(np.lexsort((known.uncertainty, known.rows)))
        best = np.searchsorted(known.rows, known.rows)
        apart = np.linalg.norm(known.points - known.points[best], axis=1)
        will_do = known.uncertainty[best] <= within
        at_odds = np.unique(
            known.rows[will_do & (apart > _AT_ODDS * (known.uncertainty + known.uncertainty[best]))]
        )
        found = known.subset(will_do & (best == np.arange(len(best))) & ~np.isin(known.rows, at_odds))
        return found.subset(np.argsort(found.uncertainty, kind="stable")), at_odds


_remembered: weakref.WeakKeyDictionary[Reader, tuple["weakref.ref[Snapshot]", int, Guesses]]
_remembered = weakref.WeakKeyDictionary()


def by_matches(reader: Reader, facts: Facts) -> Guesses:
    """For the photos without a tagged position. Accepting one changes nothing here, so the last are kept."""
    if facts.are_tagged.all() or not facts.are_tagged.any() or not (snapshot := reader.snapshot()):
        return Guesses.join([])
    if snapshot.preset.defers_features:  # its pairs rest on the network's word alone
        return Guesses.join([])
    key, known = hash((facts.ids.tobytes(), facts.tagged.tobytes())), _remembered.get(reader)
    if not known or known[0]() is not snapshot or known[1] != key:
        known = _remembered[reader] = weakref.ref(snapshot), key, _matched(snapshot, facts)
    return known[2]


def _matched(snapshot: "Snapshot", facts: Facts) -> Guesses:
    from photolode.pipeline.geo.matches import matched

    rows = np.searchsorted(facts.ids, snapshot.ids).clip(max=len(facts.ids) - 1)
    # Two receipts or screenshots match wherever they were made.
    live = snapshot.live & (facts.ids[rows] == snapshot.ids) & ~snapshot.vectors.documents()
    found = np.array(list(matched(snapshot.pairs, live, facts.tagged[rows]))).reshape(-1, 5)
    own, witnesses = rows[found[:, [0, 4]].T.astype(int)]
    return Guesses.of("matches", own, on_globe(found[:, 1:3]), found[:, 3], facts.ids[witnesses])


def by_camera(facts: Facts) -> Guesses:
    """A camera's photos with GPS are a track for its others. Times with and without a zone are not mixed."""
    rows = np.flatnonzero(facts.are_moments & (facts.cameras > 0))
    has_zone, are_tagged, found = ~np.isnan(facts.utc), facts.are_tagged, []
    times = np.where(has_zone, facts.utc, facts.clocks)
    rows = rows[np.argsort(times[rows], kind="stable")]
    for own in parted(rows, 2 * facts.cameras[rows] + has_zone[rows]):
        known, asked = own[are_tagged[own]], own[~are_tagged[own]]
        if len(known) and len(asked):
            # A position that was typed in may be a scan's, and says nothing of the next scan.
            track = Track(times[known], on_globe(facts.tagged[known]))
            points, metres = track.at(times[asked], slack=1, ends=facts.are_fixes[known])
            nearest = known[np.searchsorted((track.times[1:] + track.times[:-1]) / 2, times[asked])]
            guesses = Guesses.of("camera", asked, points, metres, facts.ids[nearest])
            found.append(
                guesses.subset(np.isfinite(metres) & (np.abs(times[asked] - times[nearest]) <= LONGEST_GAP))
            )
    return Guesses.join(found)
