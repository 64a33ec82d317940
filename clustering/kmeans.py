"""Exact k-means."""

from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from photolode.clustering import lloyd
from photolode.core.assign import assign
from photolode.core.checks import as_count, as_vectors
from photolode.core.errors import InputError
from photolode.core.types import Array, Progress, silent

_SEEDINGS = {"random": lloyd.random_seeds, "k-means++": lloyd.plus_plus_seeds}


class KMeans(ClusterMixin, BaseEstimator):
    """k-means in float32, on data of any real type, in memory or memory-mapped.

    Args:
        n_clusters: the number of centres.
        init: "random" for distinct rows of the data, "k-means++", or an (n_clusters, d) array.
        max_iter: the most rounds.
        tol: stop once a round changes the inertia by no more than this share of it.
        random_state: a seed, which gives the same result at any thread count.

    Attributes:
        cluster_centers_: (n_clusters, d) float32.
        labels_: (n,) int32, the centre of each training row.
        inertia_: the sum of their squared distances.
        n_iter_: the rounds that ran.
    """

    cluster_centers_: Array
    n_features_in_: int

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | Array = "random",
        max_iter: int = 25,
        tol: float = 1e-4,
        random_state: int | np.random.Generator | np.random.RandomState | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, *, progress: Progress = silent) -> Self:
        """Cluster the rows of `X`. `progress(stage, done, total)` is called after each round."""
        x = as_vectors(X, name="X")
        k, rounds = as_count(self.n_clusters, "n_clusters"), as_count(self.max_iter, "max_iter")
        if k > len(x):
            raise InputError(f"n_clusters={k} needs at least as many rows, got n_samples={len(x)}")
        if not isinstance(self.tol, Real) or not self.tol >= 0:
            raise InputError(f"tol must be a number of at least 0, got {self.tol!r}")
        seed: Any = self.random_state
        rng = np.random.default_rng(seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed)
        assignment = self._assignment(rng)
        result = lloyd.iterate(x, self._seeds(x, rng), rounds, self.tol, assignment, progress)
        self.cluster_centers_, self.labels_ = result.centers, result.labels
        self.inertia_, self.n_iter_, self.n_features_in_ = result.inertia, result.rounds, x.shape[1]
        return self

    def predict(self, X: Any) -> Array:
        """The nearest centre of each row, found exactly."""
        return self._nearest(X)[0]

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the sum of squared distances to the nearest centres."""
        return -float(self._nearest(X)[1].sum(dtype=np.float64))

    def _nearest(self, X: Any) -> tuple[Array, Array]:
        check_is_fitted(self)
        return assign(as_vectors(X, self.n_features_in_, "X"), self.cluster_centers_)

    def _assignment(self, rng: np.random.Generator) -> lloyd.Assignment:
        return assign

    def _seeds(self, x: Array, rng: np.random.Generator) -> Array:
        if isinstance(self.init, str):
            if self.init not in _SEEDINGS:
                raise InputError(f"init must be 'random', 'k-means++' or an array, got {self.init!r}")
            return _SEEDINGS[self.init](x, self.n_clusters, rng)
        seeds = as_vectors(self.init, x.shape[1], "init")
        if len(seeds) != self.n_clusters:
            raise InputError(f"init must have n_clusters={self.n_clusters} rows, got {len(seeds)}")
        return seeds
