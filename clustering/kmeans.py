"""Exact k-means."""

import numpy as np
from numpy.typing import ArrayLike

from photolode.clustering import lloyd
from photolode.clustering.clusterer import Clusterer, Seed, seeds
from photolode.core.assign import Centers
from photolode.core.checks import as_count, as_number
from photolode.core.types import Direct, Progress, Reals


class KMeans(Clusterer):
    """Lloyd's k-means. A cluster that runs empty restarts at the point that is served worst.

    Args:
        n_clusters, init, max_iter, random_state: see `Clusterer`.
        tol: stop once a round changes the inertia by no more than this share of it; 0 runs until it stays.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | ArrayLike = "random",
        max_iter: int = 25,
        tol: float = 1e-4,
        random_state: Seed = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def _fit(self, x: Reals, rng: np.random.Generator, progress: Progress) -> lloyd.Clustering:
        rounds, tol = as_count(self.max_iter, "max_iter"), as_number(self.tol, "tol")
        assignment = self._assignment(rng)
        return lloyd.iterate(x, seeds(self.init, self.n_clusters, x, rng), rounds, tol, assignment, progress)

    def _assignment(self, rng: np.random.Generator) -> lloyd.Assignment:
        return lambda x, centers: self._finder(centers, rng)(x)

    def _finder(self, centers: Direct, rng: np.random.Generator) -> lloyd.Finder:
        return Centers(centers).assign
