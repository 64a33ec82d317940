"""The contract of every vector index: `fit`, `add`, `search`, `save`."""

import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from photolode.core import arrayfile
from photolode.core.checks import as_count, as_ids, as_vectors
from photolode.core.distance import matmul
from photolode.core.errors import InputError
from photolode.core.pca import fit_pca
from photolode.core.threads import blocks
from photolode.core.topk import MAX_INDEX
from photolode.core.types import Array, StrPath

FILE_KIND = "vector index"


class Method(ABC):
    """A way to encode and search vectors. It sees checked arrays only, and keeps no state of its own.

    Its `model` and the `stored` entries are named arrays, which the index holds and saves.
    """

    options: ClassVar[dict[str, int]] = {}  # what `search` takes, with the defaults
    blocks: int  # the parts into which it first cuts a vector
    dim_multiple: int
    least_points: int  # to train on

    @abstractmethod
    def fit(self, x: Array, rng: np.random.Generator) -> dict[str, Array]: ...

    @abstractmethod
    def encode(self, model: dict[str, Array], x: Array) -> dict[str, Array]:
        """Arrays with a row for each vector."""

    @abstractmethod
    def store(self, model: dict[str, Array], rows: dict[str, Array]) -> dict[str, Array]:
        """Lay encoded rows and their "ids" out for searching."""

    @abstractmethod
    def rows(self, stored: dict[str, Array]) -> dict[str, Array]:
        """The inverse of `store`, in the order of its "ids"."""

    @abstractmethod
    def decode(self, model: dict[str, Array], rows: dict[str, Array]) -> Array: ...

    @abstractmethod
    def search(
        self, model: dict[str, Array], stored: dict[str, Array], queries: Array, k: int, **options: int
    ) -> tuple[Array, Array]:
        """Distances and positions in `stored["ids"]`, as `topk.results` gives them."""

    def local_share(self, model: dict[str, Array]) -> float | None:
        return None


@dataclass(frozen=True)
class Recipe:
    """A parsed spec."""

    spec: str
    method: Method
    pca_dim: int | None


class VectorIndex:
    """Approximate nearest neighbours under squared L2. `create_index` and `load_index` make one.

    Vectors are (n, dim) arrays of any real type, and are never changed. Many threads may search at once.
    """

    def __init__(self, recipe: Recipe, dim: int, seed: int) -> None:
        self.spec, self.dim, self.seed = recipe.spec, dim, seed
        self._method, self._pca_dim = recipe.method, recipe.pca_dim
        self._model: dict[str, Array] = {}
        self._stored: dict[str, Array] = {}
        self._pending: list[dict[str, Array]] = []  # laid out when next needed, so that batches add cheaply
        self._count = 0
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return self._count

    def __repr__(self) -> str:
        return f"<VectorIndex {self.spec}, dim={self.dim}, {len(self):,} vectors>"

    @property
    def local_share(self) -> float | None:
        """The share of LOPQ's models that are wholly local, or None for other methods."""
        return self._method.local_share(self._fitted("local_share"))

    def fit(self, vectors: Any) -> Self:
        """Learn the model from a sample. It adds nothing."""
        x = as_vectors(vectors, self.dim)
        if len(self):
            raise InputError("this index already holds vectors, whose codes a new model would spoil")
        if len(x) < self._method.least_points:
            raise InputError(f"{self.spec} needs {self._method.least_points} training vectors, got {len(x)}")
        model = {}
        if self._pca_dim:
            pca = fit_pca(x)
            model = {"pca_mean": pca.mean, "pca_axes": pca.balanced(self._method.blocks, self._pca_dim)}
        model |= self._method.fit(_project(model, x), np.random.default_rng(self.seed))
        nothing = self._method.encode(model, _project(model, x[:0])) | {"ids": np.empty(0, np.int64)}
        self._model, self._stored = model, self._method.store(model, nothing)
        return self

    def add(self, vectors: Any, ids: Any = None) -> Self:
        """Encode and keep vectors. Without `ids`, they are numbered on from `len(index)`."""
        model, x = self._fitted("add"), as_vectors(vectors, self.dim)
        with self._lock:
            if len(self) + len(x) > MAX_INDEX:
                raise InputError(f"an index holds at most {MAX_INDEX:,} vectors")
            names = as_ids(ids, len(x), len(self))
            self._pending += [
                self._method.encode(model, _project(model, x[rows])) | {"ids": names[rows]}
                for rows in blocks(len(x), 262_144)
            ]
            self._count += len(x)
        return self

    def search(self, queries: Any, k: int = 10, **options: int) -> tuple[Array, Array]:
        """(n, k) float32 squared distances, ascending, and int64 ids. A missing result is inf and -1.

        A multi-index takes `candidates`: the vectors to measure for each query, 10,000 by default.
        """
        model, x = self._fitted("search"), as_vectors(queries, self.dim, "queries")
        for name, value in options.items():
            if name not in self._method.options:
                known = ", ".join(self._method.options) or "none"
                raise InputError(f"{self.spec} has no search option {name!r}; its options: {known}")
            options[name] = as_count(value, name)
        stored, settings = self._laid_out(), self._method.options | options
        distances, found = self._method.search(
            model, stored, _project(model, x), as_count(k, "k"), **settings
        )
        found[found >= 0] = stored["ids"][found[found >= 0]]
        return distances, found

    def save(self, path: StrPath) -> None:
        """Write one file, atomically."""
        arrayfile.write(path, FILE_KIND, *self._contents())

    def _contents(self) -> tuple[dict[str, Array], dict[str, Any]]:
        model, stored = self._fitted("save"), self._laid_out()
        meta = {"spec": self.spec, "dim": self.dim, "seed": self.seed, "model": list(model)}
        return model | stored, meta

    def _restore(self, file: arrayfile.ArrayFile) -> Self:
        self._stored = dict(file.arrays)
        self._model = {name: self._stored.pop(name) for name in file.meta["model"]}
        self._count = len(self._stored["ids"])
        return self

    def _fitted(self, call: str) -> dict[str, Array]:
        if not self._model:
            raise InputError(f"call fit before {call}")
        return self._model

    def _laid_out(self) -> dict[str, Array]:
        with self._lock:
            if self._pending:
                parts = [self._method.rows(self._stored), *self._pending]
                rows = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
                self._stored, self._pending = self._method.store(self._model, rows), []
            return self._stored


def _project(model: dict[str, Array], x: Array) -> Array:
    if "pca_axes" not in model:
        return x
    projected = np.empty((len(x), model["pca_axes"].shape[1]), np.float32)
    for rows in blocks(len(x), 32_768):
        projected[rows] = matmul(x[rows] - model["pca_mean"], model["pca_axes"])
    return projected
