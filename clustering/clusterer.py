"""What every clustering method shares: scikit-learn's conventions, the checks at the door, saving."""

from abc import ABC, abstractmethod
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from photolode.clustering import lloyd
from photolode.core import arrayfile
from photolode.core.assign import assign
from photolode.core.checks import as_count, as_vectors, floats
from photolode.core.distance import distances_to
from photolode.core.errors import InputError
from photolode.core.types import Array, Progress, StrPath, silent

Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None
_SEEDINGS = {"random": lloyd.random_seeds, "k-means++": lloyd.plus_plus_seeds}


class Clusterer(ClusterMixin, BaseEstimator, ABC):
    """It works in float32, on data of any real type, in memory or memory-mapped.

    One `random_state` gives one result at any thread count.

    Attributes:
        cluster_centers_: (k, d) float32.
        labels_: (n,) int32, the cluster that the method itself gave each training row.
        inertia_: the sum of the squared distances to those clusters' centres.
        n_iter_: the rounds that ran.
    """

    random_state: Seed
    cluster_centers_: Array
    n_features_in_: int

    def fit(self, X: Any, y: Any = None, *, progress: Progress = silent) -> Self:
        """Cluster the rows of `X`, calling `progress(stage, done, total)` along the way."""
        x, seed = as_vectors(X, name="X"), self.random_state
        if not len(x):
            raise InputError("X has no rows to cluster")
        if isinstance(seed, int | np.integer):
            seed = as_count(seed, "random_state", least=0)
        rng = np.random.default_rng(seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed)
        result = self._fit(x, rng, progress)
        self.cluster_centers_, self.labels_ = result.centers, result.labels
        self.inertia_, self.n_iter_, self.n_features_in_ = result.inertia, result.rounds, x.shape[1]
        return self

    def predict(self, X: Any) -> Array:
        """Each row's cluster, as int32: the nearest centre, unless the method's own text says otherwise."""
        return self._predict(self._checked(X))

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the sum of squared distances to the nearest centres, found exactly."""
        return -float(assign(self._checked(X), self.cluster_centers_)[1].sum(dtype=np.float64))

    def save(self, path: StrPath) -> None:
        """Write the parameters and all that was learnt to one file, without pickle."""
        check_is_fitted(self)
        arrays: dict[str, Array] = {}
        plain: dict[str, Any] = {}
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray) or np.ndim(value) > 1:
                arrays[name] = np.asarray(value)
            elif isinstance(value, np.random.Generator | np.random.RandomState):
                plain[name] = None
            elif not name.startswith("_sklearn"):
                plain[name] = np.asarray(value).tolist()
        arrayfile.write(path, type(self).__name__, arrays, plain)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Open what `save` wrote, memory-mapped."""
        file, model = arrayfile.read(path, cls.__name__), cls()
        model.__dict__.update(
            file.arrays, **{n: tuple(v) if isinstance(v, list) else v for n, v in file.meta.items()}
        )
        return model

    def _learn_centers(
        self, x: Array, spread: lloyd.Spread | None, exact: lloyd.Assignment | None, progress: Progress
    ) -> Array:
        """Centres alone, for bytes. A method may `spread` its passes, and use a fast `exact` assignment."""
        return self.fit(x, progress=progress).cluster_centers_

    @abstractmethod
    def _fit(self, x: Array, rng: np.random.Generator, progress: Progress) -> lloyd.Clustering: ...

    def _predict(self, x: Array) -> Array:
        return assign(x, self.cluster_centers_)[0]

    def _checked(self, X: Any) -> Array:
        check_is_fitted(self)
        return as_vectors(X, self.n_features_in_, "X")


def cluster_count(n_clusters: Any, x: Array) -> int:
    k = as_count(n_clusters, "n_clusters")
    if k > len(x):
        raise InputError(f"n_clusters={k} needs at least as many rows, got n_samples={len(x)}")
    return k


def seeds(init: Any, n_clusters: Any, x: Array, rng: np.random.Generator) -> Array:
    """The first centres, as the parameter `init` asks."""
    k = cluster_count(n_clusters, x)
    if isinstance(init, str):
        if init not in _SEEDINGS:
            raise InputError(f"init must be 'random', 'k-means++' or an array, got {init!r}")
        return _SEEDINGS[init](x, k, rng)
    given = as_vectors(init, x.shape[1], "init")
    if len(given) != k:
        raise InputError(f"init must have n_clusters={k} rows, got {len(given)}")
    return floats(given).copy()


def labelled(x: Array, centers: Array, labels: Array, rounds: int) -> lloyd.Clustering:
    """A result whose inertia is yet to be measured."""
    centers, labels = floats(centers), labels.astype(np.int32, copy=False)
    return lloyd.Clustering(
        centers, labels, float(distances_to(x, centers, labels).sum(dtype=np.float64)), rounds
    )
