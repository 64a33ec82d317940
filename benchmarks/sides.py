"""Collections whose landmarks are seen from two sides that no match joins, as in photos from the web.

Oxford's groups hold only the clear views of one front. Its queries' *medium* positives add the others.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from asking import names_of
from labelled import Sets, Trial
from scipy import sparse

from photolode.pipeline.features.verification import VERIFIED

EACH = 25  # photos of a landmark, if it has so many
LEAST_COSINE = 0.35  # to the clear views; below it, the building is a speck in the distance
FEWEST = 4  # photos of a side


@dataclass(frozen=True)
class Sides:
    sets: Sets
    names: np.ndarray
    vectors: np.ndarray
    matching: sparse.csr_array
    pools: list[np.ndarray]  # the rows that show one landmark and no other, the least typical first

    @classmethod
    def of(cls, sets: Sets) -> Self:
        with sets.indexed(oxford := sets.oxford()) as photos:
            snapshot, names = photos._reader.snapshot(), names_of(photos)
            vectors, pairs = snapshot.vectors.take(np.arange(len(names))), snapshot.pairs.among(snapshot.live)
        shown, pools = [np.isin(names, list(own)) for own in sets.showing], []
        for group, own in zip(oxford.groups, shown, strict=True):
            cosines = vectors @ vectors[np.isin(names, group)].mean(axis=0)
            rows = np.flatnonzero(own & (np.sum(shown, axis=0) == 1) & (cosines >= LEAST_COSINE))
            pools.append(rows[np.argsort(cosines[rows])])
        return cls(sets, names, vectors, pairs.subset(pairs.inliers >= VERIFIED).matrix(len(names)), pools)

    def trial(self, landmarks: int, seed: int) -> Trial:
        rng, oxford = np.random.default_rng(seed), self.sets.oxford()
        pools = [self.pools[n] for n in rng.permutation(len(self.pools))[:landmarks]]
        groups = [self.names[self._drawn(pool, rng)].tolist() for pool in pools]
        return replace(
            oxford,
            name=f"sides-{landmarks}-{seed}",
            photos=[self.sets.data / "oxford" / "photos" / name for group in groups for name in group],
            questions=oxford.questions[seed % 3 :: 3],
            groups=groups,
        )

    def _drawn(self, pool: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """An untypical photo with its nearest, and others that match none of those. Or else any."""
        if (third := len(pool) // 3) >= FEWEST:
            cosines = self.vectors[pool] @ self.vectors[rng.choice(pool[:third])]
            side = pool[np.argsort(-cosines)[: min(rng.integers(FEWEST, EACH // 2 + 1), third)]]
            others = np.setdiff1d(pool[self.matching[side].sum(axis=0)[pool] == 0], side)
            if len(others) >= FEWEST:
                return np.r_[side, rng.permutation(others)[: EACH - len(side)]]
        return rng.permutation(pool)[:EACH]
