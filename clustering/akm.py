"""Approximate k-means (Philbin, Chum, Isard, Sivic & Zisserman 2007).

Each round builds a randomized kd-forest over the centres, and a point measures only `checks` of
them: O(n · checks · d) a round, whatever k is.
"""

import numpy as np

from photolode.clustering import lloyd
from photolode.clustering.kmeans import KMeans
from photolode.core.checks import as_count
from photolode.core.kdforest import KDForest
from photolode.core.types import Array


class AKM(KMeans):
    """`KMeans` with approximate assignment while it trains.

    `labels_` and `inertia_` are those of the approximate assignment; `predict` is exact.

    Args:
        n_trees: the trees in the forest.
        checks: the centres that a point measures in a round. With `n_clusters` or more, this is k-means.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        n_trees: int = 8,
        checks: int = 200,
        init: str | Array = "random",
        max_iter: int = 15,
        tol: float = 1e-4,
        random_state: int | np.random.Generator | np.random.RandomState | None = None,
    ) -> None:
        super().__init__(n_clusters, init=init, max_iter=max_iter, tol=tol, random_state=random_state)
        self.n_trees = n_trees
        self.checks = checks

    def _assignment(self, rng: np.random.Generator) -> lloyd.Assignment:
        trees, checks = as_count(self.n_trees, "n_trees"), as_count(self.checks, "checks")

        def search(x: Array, centers: Array) -> tuple[Array, Array]:
            distances, labels = KDForest(centers, trees, rng).search(x, 1, checks)
            return labels[:, 0].astype(np.int32), distances[:, 0]

        return search
