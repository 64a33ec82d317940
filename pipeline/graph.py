"""The match graph, and diffusion over it (Zhou et al. 2003; Iscen, Tolias, Avrithis, Furon & Chum 2017)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from photolode.core.jit import kernel
from photolode.core.simd import at
from photolode.core.topk import largest
from photolode.core.types import Array
from photolode.pipeline.verify import VERIFIED

NEIGHBOURS = 20  # an unverified pair is an edge when each photo is among this many best of the other
SHARPNESS = 3  # an edge weighs its evidence to this power

_MOST_VERIFIED = 100  # a verified pair is an edge when it is among this many best of either photo
_ALWAYS_MATCHED = 5  # a finer matcher may verify what ours did not
_ALPHA = 0.9
# Added to each degree. Without it, normalising makes the one weak edge of two lone photos as strong
# as any, and a little score that reaches them echoes between the two.
_LEAK = 0.3**SHARPNESS
_STEPS, _TOLERANCE = 50, 1e-5  # of the conjugate gradients
_REACH = 2000  # photos; diffusion sees no more, whatever the collection's size


@dataclass(frozen=True)
class Pairs:
    """Photos that were compared and found alike."""

    rows: Array  # (n, 2) int32
    inliers: Array  # (n,) int32
    evidence: Array  # (n,) float32, from 0 to 1

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        nothing = np.empty((0, 2), np.int32), np.empty(0, np.int32), np.empty(0, np.float32)
        return cls(*map(np.concatenate, zip(nothing, *(vars(part).values() for part in parts), strict=True)))

    def subset(self, chosen: Array) -> Self:
        return type(self)(self.rows[chosen], self.inliers[chosen], self.evidence[chosen])

    def among(self, live: Array) -> Self:
        """Each pair of `live` rows once, with the better figures of its two directions."""
        kept = self.subset(np.logical_and(*live[self.rows].T))
        keys, pair = np.unique(np.sort(kept.rows, axis=1) @ np.array([len(live), 1]), return_inverse=True)
        inliers, evidence = np.zeros(len(keys), np.int32), np.zeros(len(keys), np.float32)
        np.maximum.at(inliers, pair, kept.inliers)
        np.maximum.at(evidence, pair, kept.evidence)
        return type(self)(np.stack(np.divmod(keys, len(live)), axis=1).astype(np.int32), inliers, evidence)

    def ranks(self) -> Array:
        """(n, 2): each pair's place, from 0, among the pairs of each of its photos."""
        ends = self.rows.ravel()
        order = np.lexsort((-self.evidence.repeat(2), ends))
        ranks = np.empty(len(ends), np.int64)
        ranks[order] = np.arange(len(ends)) - np.searchsorted(ends[order], ends[order])
        return ranks.reshape(-1, 2)

    def edges(self) -> Self:
        """Those that the graph holds."""
        ranks = self.ranks()
        verified = (self.inliers >= VERIFIED) & (ranks.min(axis=1) < _MOST_VERIFIED)
        return self.subset(verified | (ranks.max(axis=1) < NEIGHBOURS))

    def for_matching(self, per_photo: int) -> Self:
        """For structure from motion: each photo's best verified pairs, and its very best in any case."""
        best = self.ranks().min(axis=1)
        return self.subset((best < per_photo) & ((self.inliers >= VERIFIED) | (best < _ALWAYS_MATCHED)))

    def matrix(self, photos: int) -> sparse.csr_array:
        """Symmetric edge weights."""
        upper = sparse.csr_array((self.evidence**SHARPNESS, tuple(self.rows.T)), shape=(photos, photos))
        return upper + upper.T


@dataclass(frozen=True)
class Graph:
    """D^-½ W D^-½ in compressed rows."""

    offsets: Array
    neighbours: Array
    weights: Array

    @classmethod
    def of(cls, pairs: Pairs, live: Array) -> Self:
        weights = pairs.among(live).edges().matrix(len(live))
        scale = 1 / np.sqrt(weights.sum(axis=1) + _LEAK)
        values = weights.data * scale.repeat(np.diff(weights.indptr)) * scale[weights.indices]
        return cls(weights.indptr, weights.indices, values.astype(np.float32))

    def diffuse(self, seeds: Array, strengths: Array) -> tuple[Array, Array]:
        """Solve (I - αS) f = y around the `seeds`; return those rows, ascending, and f."""
        whole = self.offsets, self.neighbours, self.weights
        places = np.zeros(len(self.offsets) - 1, np.int32)  # above 0 for a row that is reached
        rings, flow, room = [seeds.astype(np.int64)], strengths.astype(np.float64), _REACH - len(seeds)
        places[seeds] = 1
        while len(rings[-1]) and room > 0:
            rows, inflow = _inflow(*whole, rings[-1], flow, places)
            best = largest(inflow, room)
            rings.append(rows[best])
            places[rings[-1]], flow, room = 1, inflow[best], room - len(best)
        reached = np.sort(np.concatenate(rings))
        places[reached] = np.arange(1, len(reached) + 1)
        source = np.zeros(len(reached), np.float32)
        source[places[seeds] - 1] = strengths
        return reached, np.maximum(_solve(*_among(*whole, reached, places), source), 0)


@kernel
def _inflow(
    offsets: Array, neighbours: Array, weights: Array, ring: Array, flow: Array, out_places: Array
) -> tuple[Array, Array]:
    """The rows next to the `ring` whose place is 0, and what flows into each. Their places end as 0 again."""
    most = count = 0
    for row in ring:
        most += offsets[row + 1] - offsets[row]
    rows, inflow = np.empty(most, np.int64), np.zeros(most)
    for i, row in enumerate(ring):
        for edge in range(offsets[row], offsets[row + 1]):
            other, amount = neighbours[edge], flow[i] * weights[edge]
            if out_places[other] == 0 and amount > 0:
                rows[count], out_places[other] = other, -1 - count
                count += 1
            if out_places[other] < 0:
                inflow[-1 - out_places[other]] += amount
    for row in rows[:count]:
        out_places[row] = 0
    return rows[:count], inflow[:count]


@kernel
def _among(
    offsets: Array, neighbours: Array, weights: Array, rows: Array, places: Array
) -> tuple[Array, Array, Array]:
    """The graph of these `rows` alone. `places` number them from 1."""
    most = count = 0
    for row in rows:
        most += offsets[row + 1] - offsets[row]
    starts, others, kept = (
        np.zeros(len(rows) + 1, np.int64),
        np.empty(most, np.int32),
        np.empty(most, np.float32),
    )
    for i, row in enumerate(rows):
        for edge in range(offsets[row], offsets[row + 1]):
            others[count], kept[count] = places[neighbours[edge]] - 1, weights[edge]
            count += others[count] >= 0
        starts[i + 1] = count
    return starts, others, kept


@kernel
def _solve(offsets: Array, neighbours: Array, weights: Array, source: Array) -> Array:
    """By conjugate gradients."""
    found, rest, direction, image = np.zeros_like(source), source.copy(), source.copy(), source.copy()
    size = 0.0
    for value in source:
        size += np.float64(value) ** 2
    enough = _TOLERANCE**2 * size
    for _ in range(_STEPS):
        if size <= enough:
            break
        curve, before, size = 0.0, size, 0.0
        for row in range(len(source)):
            near = np.float32(0)
            for edge in range(offsets[row], offsets[row + 1]):
                near += at(weights, edge) * at(direction, at(neighbours, edge))
            image[row] = direction[row] - _ALPHA * near
            curve += np.float64(direction[row]) * image[row]
        for row in range(len(source)):
            found[row] += before / curve * direction[row]
            rest[row] -= before / curve * image[row]
            size += np.float64(rest[row]) ** 2
        for row in range(len(source)):
            direction[row] = rest[row] + size / before * direction[row]
    return found
