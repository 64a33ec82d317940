"""Approximate k-means (Philbin, Chum, Isard, Sivic & Zisserman 2007), and its robust form (Li et al. 2010).

Each round builds a fresh randomized kd-forest over the centres, and a point measures only `checks`
of them: O(n · checks · d) a round, whatever k is. The papers' leaves hold one centre. Ours hold
many and are measured whole, which makes a check so cheap that the default budget is far larger.
"""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from photolode.clustering import lloyd
from photolode.clustering.clusterer import Seed
from photolode.clustering.kmeans import KMeans
from photolode.core.checks import as_count
from photolode.core.distance import distances_to
from photolode.core.kdforest import KDForest
from photolode.core.types import F32, I32, Direct, Reals


class AKM(KMeans):
    """Approximate k-means (Philbin et al. 2007): `KMeans` that assigns by a kd-forest while it trains.

    Args:
        n_clusters, init, max_iter, tol, random_state: as for `KMeans`.
        n_trees: the trees in the forest. They split on principal axes, so more than 2 gain little.
        checks: the most centres that a point measures in a round. Raise it for a lower inertia;
            with `n_clusters` or more, this is k-means.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        n_trees: int = 2,
        checks: int = 1200,
        init: str | ArrayLike = "random",
        max_iter: int = 15,
        tol: float = 1e-4,
        random_state: Seed = None,
    ) -> None:
        super().__init__(n_clusters, init=init, max_iter=max_iter, tol=tol, random_state=random_state)
        self.n_trees = n_trees
        self.checks = checks

    def _finder(self, centers: Direct, rng: np.random.Generator) -> lloyd.Finder:
        trees, checks = as_count(self.n_trees, "n_trees"), as_count(self.checks, "checks")
        leaf_size = min(max(checks // 8, 1), 256)
        return partial(KDForest(centers, trees, rng, leaf_size).assign, checks=checks)


class RAKM(AKM):
    """Robust AKM (Li et al. 2010): a point also measures its previous centre, so the inertia never rises.

    It takes the arguments of `AKM`.
    """

    def _assignment(self, rng: np.random.Generator) -> lloyd.Assignment:
        search = super()._assignment(rng)
        previous: I32 | None = None

        def keep_the_closer(x: Reals, centers: F32) -> tuple[I32, F32]:
            nonlocal previous
            labels, distances = search(x, centers)
            if previous is not None:
                old = distances_to(x, centers, previous)
                labels, distances = np.where(old < distances, previous, labels), np.minimum(old, distances)
            previous = labels
            return labels, distances

        return keep_the_closer
