"""What every clustering method shares: scikit-learn's conventions, the checks at the door, saving."""

from abc import ABC, abstractmethod
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

import photolode.clustering as clustering
from photolode.clustering import lloyd
from photolode.clustering.stored import FILE_KIND, Stored
from photolode.core import arrayfile
from photolode.core.assign import assign
from photolode.core.checks import as_count, as_vectors, floats
from photolode.core.distance import distances_to
from photolode.core.errors import FormatError, InputError
from photolode.core.types import F32, I32, Progress, Reals, StrPath, silent

Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None
_SEEDINGS = {"random": lloyd.random_seeds, "k-means++": lloyd.plus_plus_seeds}


class Clusterer(ClusterMixin, BaseEstimator, ABC):
    """The base of all clustering methods: a scikit-learn estimator that can be saved.

    It works in float32, on data of any real type, in memory or memory-mapped. It serves to annotate and to
    `load` any method, not to derive new ones. Each method describes its own parameters; these are shared.

    Args:
        n_clusters: k, the centres to start from. At most the number of rows.
        init: "random" for distinct rows of the data; "k-means++", which finds small, far clusters but takes
            a pass over the data for each centre; or the (k, d) first centres.
        max_iter: the most rounds. Each further round lowers the inertia less.
        random_state: a number, a NumPy generator, or None for another result each time. One number gives
            one result at any thread count.

    Attributes:
        cluster_centers_: (k, d) float32.
        labels_: (n,) int32, the cluster that the method itself gave each training row.
        inertia_: the sum of the squared distances to those clusters' centres.
        n_iter_: the rounds that ran.
    """

    random_state: Seed
    cluster_centers_: F32
    labels_: I32
    n_features_in_: int

    def fit(self, X: ArrayLike, y: Any = None, *, progress: Progress = silent) -> Self:
        """Cluster the rows of `X`, and return this model.

        Args:
            X: (n, d) real numbers. It is not changed.
            y: ignored; scikit-learn's pipelines pass it.
            progress: called as `progress(stage, done, total)` along the way.

        Raises:
            InputError: `X` is no matrix of finite numbers or has too few rows, or a parameter is not valid.
        """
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

    def predict(self, X: ArrayLike) -> I32:
        """The cluster of each row of the (n, d) `X`.

        Returns:
            (n,) int32: the nearest centre, unless the method's own text says otherwise.

        Raises:
            InputError: `X` is no matrix of finite numbers with the columns that `fit` saw.
            sklearn.exceptions.NotFittedError: the model has yet to be fitted.
        """
        return self._predict(self._checked(X))

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """Minus the sum of squared distances to the nearest centres, found exactly. Higher is better.

        `X` and the errors are as for `predict`; `y` is ignored.
        """
        return -float(assign(self._checked(X), self.cluster_centers_)[1].sum(dtype=np.float64))

    def save(self, path: StrPath) -> None:
        """Write the parameters and all that was learnt to the file `path`, atomically and without pickle.

        A `random_state` that is not a number is left out, and so is what a subclass of yours adds.

        Raises:
            NotFoundError: the folder of `path` is not there.
            sklearn.exceptions.NotFittedError: the model has yet to be fitted.
        """
        arrayfile.write(path, FILE_KIND, *clusterer_contents(self))

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Check the file that `save` wrote to `path`, and return its model, memory-mapped.

        `Clusterer.load` opens that of any method.

        Raises:
            NotFoundError: there is no such file.
            FormatError: it is damaged, holds another method, or comes from a newer version.
        """
        return restore_clusterer(cls, Stored(arrayfile.read(path, FILE_KIND)))

    def _learnt(self) -> dict[str, Reals]:
        """What a method stores beside its centres and labels. Stored: these names never change."""
        return {}

    def _take_learnt(self, stored: Stored, k: int, d: int) -> None:
        """Check and take up what `_learnt` gave, for `k` centres of `d` dimensions."""

    @abstractmethod
    def _fit(self, x: Reals, rng: np.random.Generator, progress: Progress) -> lloyd.Clustering: ...

    def _predict(self, x: Reals) -> I32:
        return assign(x, self.cluster_centers_)[0]

    def _checked(self, X: ArrayLike) -> Reals:
        check_is_fitted(self)
        return as_vectors(X, self.n_features_in_, "X")


C = TypeVar("C", bound=Clusterer)


def _method(cls: type[Clusterer]) -> type[Clusterer]:
    """This class, or the one of ours from which a user derived it."""
    return next(base for base in cls.__mro__ if base.__module__.startswith(f"{clustering.__name__}."))


def clusterer_contents(model: Clusterer) -> tuple[dict[str, Reals], dict[str, Any]]:
    """The arrays and header that `stored` describes. A file may hold more beside them."""
    check_is_fitted(model)
    method = _method(type(model))
    arrays: dict[str, Reals] = {"centers": model.cluster_centers_, "labels": model.labels_, **model._learnt()}
    params = {name: getattr(model, name) for name in method().get_params()}
    if not isinstance(params.get("init", ""), str):
        arrays["init"] = floats(params.pop("init"))
    if not isinstance(model.random_state, int | np.integer):
        params["random_state"] = None
    return arrays, {
        "method": method.__name__,
        "params": {name: np.asarray(value).tolist() for name, value in params.items()},
        "inertia": model.inertia_,
        "n_iter": model.n_iter_,
    }


def restore_clusterer(cls: type[C], stored: Stored) -> C:
    """The inverse of `clusterer_contents`."""
    name, params = stored.value("method", str), stored.value("params", dict)
    method: Any = getattr(clustering, name, None)
    if method is Clusterer or not (isinstance(method, type) and issubclass(method, Clusterer)):
        raise stored.newer(f"the method {name!r}")
    if _method(cls) not in (method, Clusterer):
        raise FormatError(f"{stored.file.path} holds {name}, not {cls.__name__}; use {name}.load")
    if unknown := params.keys() - method().get_params().keys():
        raise stored.newer(f"the parameter {min(unknown)!r} of {name}")
    model = method() if cls is Clusterer else cls()
    for key, value in params.items():
        setattr(model, key, tuple(value) if isinstance(value, list) else value)
    if "init" in stored.file.arrays:
        model.init = stored.array("init", np.float32, None, None)
    model.cluster_centers_ = centers = stored.array("centers", np.float32, None, None)
    stored.check("centers", centers.size > 0)
    model.labels_ = stored.indices("labels", np.int32, None, below=len(centers))
    model.inertia_, model.n_iter_ = stored.value("inertia", float), stored.value("n_iter", int)
    model.n_features_in_ = centers.shape[1]
    model._take_learnt(stored, *centers.shape)
    return model


def cluster_count(n_clusters: Any, x: Reals) -> int:
    k = as_count(n_clusters, "n_clusters")
    if k > len(x):
        raise InputError(f"n_clusters={k} needs at least as many rows, got n_samples={len(x)}")
    return k


def seeds(init: Any, n_clusters: Any, x: Reals, rng: np.random.Generator) -> F32:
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


def labelled(x: Reals, centers: F32, labels: I32, rounds: int) -> lloyd.Clustering:
    """A result whose inertia is yet to be measured."""
    centers, labels = floats(centers), labels.astype(np.int32, copy=False)
    return lloyd.Clustering(
        centers, labels, float(distances_to(x, centers, labels).sum(dtype=np.float64)), rounds
    )
