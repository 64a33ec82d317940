"""Pairs of photos that match or look alike, and which of them are edges of the match graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from photolode.core.types import F32, F64, I32, I64, AnyArray, Bools, Ints, Reals
from photolode.pipeline.features.verification import VERIFIED

if TYPE_CHECKING:
    from scipy import sparse

VERIFIED_CONFIDENCE = 0.9  # from which a pair or a hit counts as verified
UNPROVED = 0.89  # the most that a verdict gets without geometry
LIKELY = 0.5
NEIGHBOURS = 20  # an unlikely pair is an edge when each photo is among this many best of the other
SHARPNESS = 3  # evidence weighs to this power
MOST_LIKELY = 100  # a likely pair is an edge when it is among this many best of either photo
ALWAYS_KEPT = 5  # of each photo's best pairs, however weak

_EVEN_INLIERS, _INLIERS_POWER = 8, 7.0


def odds_by_inliers(inliers: Reals) -> F64:
    """The logarithm of the odds that a pair shows one thing, when nothing else is known."""
    return _INLIERS_POWER * np.log(np.maximum(inliers, 1) / _EVEN_INLIERS, dtype=float)


def edge_weights(evidence: F32, confidence: F32) -> F32:
    return np.maximum(evidence**SHARPNESS, ((evidence + confidence) / 2) ** 2)


@dataclass(frozen=True)
class Pairs:
    """Photos that were compared and found alike."""

    rows: I32  # (n, 2) int32
    inliers: I32  # (n,) int32
    evidence: F32  # (n,) float32, from 0 to 1
    confidence: F32  # (n,) float32: the chance that both show one thing

    @classmethod
    def by_inliers(cls, rows: I32, inliers: I32, evidence: F32) -> Self:
        """Where nothing else is known, as in format 1."""
        odds = np.exp(odds_by_inliers(inliers))
        return cls(rows, inliers, evidence, (odds / (1 + odds)).astype(np.float32))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        nothing = np.empty((0, 2), np.int32), np.empty(0, np.int32), *np.empty((2, 0), np.float32)
        return cls(*map(np.concatenate, zip(nothing, *(vars(part).values() for part in parts), strict=True)))

    @property
    def verified(self) -> Bools:
        return self.confidence >= VERIFIED_CONFIDENCE

    @property
    def solid(self) -> Bools:
        """Likely, and not on the network's word alone: to that, two dogs may look as alike as one."""
        return (self.confidence >= LIKELY) & (self.inliers >= VERIFIED)

    def subset(self, chosen: Bools | Ints) -> Self:
        return type(self)(*(values[chosen] for values in vars(self).values()))

    def among(self, live: Bools) -> Self:
        """Each pair of `live` rows once, with the better figures of its two directions."""
        kept = self.subset(np.logical_and(*live[self.rows].T))
        keys, pair = np.unique(np.sort(kept.rows, axis=1) @ np.array([len(live), 1]), return_inverse=True)

        def best(values: AnyArray) -> AnyArray:
            np.maximum.at(found := np.zeros(len(keys), values.dtype), pair, values)
            return found

        rows = np.stack(np.divmod(keys, len(live)), axis=1).astype(np.int32)
        return type(self)(rows, best(kept.inliers), best(kept.evidence), best(kept.confidence))

    def ranks(self) -> I64:
        """(n, 2): each pair's place, from 0, among the pairs of each of its photos."""
        ends = self.rows.ravel()
        order = np.lexsort((-self.evidence.repeat(2), ends))
        ranks = np.empty(len(ends), np.int64)
        ranks[order] = np.arange(len(ends)) - np.searchsorted(ends[order], ends[order])
        return ranks.reshape(-1, 2)

    def edges(self) -> Self:
        """Those that the graph holds."""
        ranks = self.ranks()
        likely = (self.confidence >= LIKELY) & (ranks.min(axis=1) < MOST_LIKELY)
        return self.subset(likely | (ranks.max(axis=1) < NEIGHBOURS) | (ranks.min(axis=1) < ALWAYS_KEPT))

    def for_matching(self, per_photo: int) -> Self:
        """For structure from motion: each photo's best pairs with inliers, and its very best in any case."""
        best = self.ranks().min(axis=1)
        return self.subset((best < per_photo) & ((self.inliers >= VERIFIED) | (best < ALWAYS_KEPT)))

    def matrix(self, photos: int) -> "sparse.csr_array":
        """Symmetric edge weights."""
        from scipy import sparse  # slow to import, and no query needs it

        weights = edge_weights(self.evidence, self.confidence)
        upper = sparse.csr_array((weights, tuple(self.rows.T)), shape=(photos, photos))
        return upper + upper.T
