"""Pairs of photos that match or look alike, and which of them are edges of the match graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from photolode.core.types import F32, I32, I64, Bools, Ints
from photolode.pipeline.features.verification import VERIFIED

NEIGHBOURS = 20  # an unverified pair is an edge when each photo is among this many best of the other
SHARPNESS = 3  # an edge weighs its evidence to this power

_MOST_VERIFIED = 100  # a verified pair is an edge when it is among this many best of either photo
_ALWAYS_MATCHED = 5  # a finer matcher may verify what ours did not


@dataclass(frozen=True)
class Pairs:
    """Photos that were compared and found alike."""

    rows: I32  # (n, 2) int32
    inliers: I32  # (n,) int32
    evidence: F32  # (n,) float32, from 0 to 1

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        nothing = np.empty((0, 2), np.int32), np.empty(0, np.int32), np.empty(0, np.float32)
        return cls(*map(np.concatenate, zip(nothing, *(vars(part).values() for part in parts), strict=True)))

    def subset(self, chosen: Bools | Ints) -> Self:
        return type(self)(self.rows[chosen], self.inliers[chosen], self.evidence[chosen])

    def among(self, live: Bools) -> Self:
        """Each pair of `live` rows once, with the better figures of its two directions."""
        kept = self.subset(np.logical_and(*live[self.rows].T))
        keys, pair = np.unique(np.sort(kept.rows, axis=1) @ np.array([len(live), 1]), return_inverse=True)
        inliers, evidence = np.zeros(len(keys), np.int32), np.zeros(len(keys), np.float32)
        np.maximum.at(inliers, pair, kept.inliers)
        np.maximum.at(evidence, pair, kept.evidence)
        return type(self)(np.stack(np.divmod(keys, len(live)), axis=1).astype(np.int32), inliers, evidence)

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
