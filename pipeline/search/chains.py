"""Follow likely pairs from the photos that surely match a query to those that are too far off to match it.

A chain holds only as far as one and the same part of each photo takes part in it. A photo of two buildings
thus leads from neither to the other.
"""

from dataclasses import dataclass

import numpy as np

from photolode.core.types import F64, I64, Floats
from photolode.pipeline.index.links import Links, area, carried

# Logarithms of odds: from which a pair is a link, and from which a photo leads on.
LINKED, SURE = 1.0, 2.0

_HOPS = 3
_LEAST_OVERLAP = 0.4  # of the part that a link shares, for a chain that goes on
_MOST_ODDS = 8.0


@dataclass(frozen=True)
class Chains:
    """For each photo, the best chain that ends in it. One without any has 0 `hops`."""

    hops: I64
    odds: F64  # the logarithm, for its weakest link
    overlap: F64  # how much of the last link's part is the query's
    boxes: F64  # (photos, 4): where the query's thing is
    maps: F64  # (photos, 2, 3): from the query
    support: F64  # the overlaps of all chains that end in it, summed
    links: F64  # the number of its links, to any photo

    @property
    def strength(self) -> F64:
        return self.odds * self.overlap


def follow(links: Links, odds: Floats, boxes: Floats, maps: Floats) -> Chains:
    """`links` run both ways, between photos that are numbered as in the other arguments, or to -1 for others.

    Those are of each photo's own match with the query; its box lies in the photo.
    """
    count = len(odds)
    found = Chains(
        np.zeros(count, np.int64),
        np.zeros(count),
        np.zeros(count),
        np.zeros((count, 4)),
        np.zeros((count, 2, 3)),
        np.zeros(count),
        np.bincount(links.rows[links.rows[:, 0] >= 0, 0], minlength=count).astype(float),
    )
    links, leading = links.subset(links.rows.min(axis=1) >= 0), odds >= SURE
    reached, odds, boxes, maps = leading.copy(), np.minimum(odds, _MOST_ODDS), boxes.copy(), maps.copy()
    for hop in range(1, _HOPS + 1):
        own = links.subset(leading[links.rows[:, 0]])
        sources, targets = own.rows.T
        shared = np.c_[
            np.maximum(boxes[sources], own.boxes)[:, :2], np.minimum(boxes[sources], own.boxes)[:, 2:]
        ]
        overlap = area(shared) / np.sqrt(area(own.boxes) * np.minimum(area(own.boxes), area(boxes[sources])))
        weakest = np.minimum(odds[sources], own.odds)
        found.support[:] += np.bincount(targets, overlap / hop, count)
        order = np.argsort(-overlap * weakest, kind="stable")
        best = order[np.unique(targets[order], return_index=True)[1]]
        best = best[overlap[best] * weakest[best] > found.strength[targets[best]] + 1e-3]
        best = best[~reached[targets[best]] | (hop == 1)]
        ends, onward = targets[best], own.maps[best].astype(float)
        found.hops[ends], found.odds[ends], found.overlap[ends] = hop, weakest[best], overlap[best]
        found.boxes[ends], found.maps[ends] = (
            carried(shared[best], onward),
            onward[:, :, :2] @ maps[sources[best]],
        )
        found.maps[ends, :, 2] += onward[:, :, 2]
        leading = ~reached & (found.odds >= SURE) & (found.overlap >= _LEAST_OVERLAP)
        odds[leading], boxes[leading], maps[leading] = (
            found.odds[leading],
            found.boxes[leading],
            found.maps[leading],
        )
        reached |= leading
    return found


def ties(links: Links, first: int, count: int) -> F64:
    """For each photo, the odds of the weakest link on its best way to the `first`; 0 if there is none."""
    links, found = links.subset(links.rows.min(axis=1) >= 0), np.zeros(count)
    found[first] = _MOST_ODDS
    for _ in range(_HOPS + 1):
        np.maximum.at(found, links.rows[:, 1], np.minimum(found[links.rows[:, 0]], links.odds))
    return found
