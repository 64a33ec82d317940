"""The contract of every vector index: `fit`, `add`, `remove`, `search`, `reconstruct`, `save`."""

import threading
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from photolode.core import arrayfile
from photolode.core.checks import as_count, as_ids, as_vectors
from photolode.core.errors import InputError
from photolode.core.threads import blocks, thread_count
from photolode.core.topk import MAX_INDEX
from photolode.core.types import F32, I64, Progress, Reals, silent
from photolode.indexing.entries import Entries, Rows
from photolode.indexing.method import Method, Model, Options
from photolode.indexing.nested import Contents
from photolode.indexing.pq import sample
from photolode.indexing.storable import Savable

FILE_KIND = "vector index"
MAX_RESULTS = 1 << 31  # queries times k, in one call

_BLOCK_VALUES = 1 << 24  # coordinates that are converted and encoded at once


class VectorIndex(Savable):
    """Nearest neighbours under squared L2 or the cosine. `create_index` and `load_index` make one.

    Vectors and queries are (n, dim) arrays of any real type, and are never changed. Another shape, a value
    that is not finite or, under the cosine, a row of zeros raises InputError, as does any use before `fit`.
    A `progress` callback is called as `progress(stage, done, total)`. Many threads may search at once, also
    while another adds or removes.
    """

    _KIND = FILE_KIND

    def __init__(self, spec: str, method: Method, metric: str, seed: int) -> None:
        """Private, and not to be called: use `create_index`."""
        self._spec, self._method, self._metric, self._seed = spec, method, metric, seed
        self._model: Model | None = None
        self._entries = Entries(method.traits.layout, {"ids": np.empty(0, np.int64)})
        self._pending: list[Rows] = []  # laid out when next needed, so that batches add cheaply
        self._count = self._next_id = 0
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return self._count

    def __repr__(self) -> str:
        return f"<VectorIndex {self.spec}, dim={self.dim}, {self.metric}, {len(self):,} vectors>"

    def __getstate__(self) -> dict[str, Any]:
        self._laid_out()  # once here, and not by every process that gets a copy
        return vars(self)

    @property
    def spec(self) -> str:
        """As given to `create_index`, without spaces."""
        return self._spec

    @property
    def dim(self) -> int:
        """The columns of a vector."""
        return self._method.dim

    @property
    def metric(self) -> str:
        """Either "l2" or "cosine"."""
        return self._metric

    @property
    def seed(self) -> int:
        """The seed of the random choices in `fit`, as given to `create_index`. It is saved with the index."""
        return self._seed

    @property
    def local_share(self) -> float | None:
        """The share of LOPQ's cells, or rows and columns, that have their own model; else None."""
        return self._method.local_share(self._fitted("local_share"))

    @property
    def model_bytes(self) -> int:
        """The size of what `fit` learnt, without the codes."""
        return sum(array.nbytes for array in self._fitted("model_bytes").values())

    def fit(self, vectors: ArrayLike, *, progress: Progress = silent) -> Self:
        """Learn the model, and return this index. It adds nothing.

        Args:
            vectors: (n, dim), like those to be added. If they are more than it can use, it takes a sample.

        Raises:
            InputError: they are too few for the spec, or the index already holds vectors.
        """
        x, traits = self._checked(vectors, "vectors"), self._method.traits
        if len(self):
            raise InputError("this index already holds vectors, whose codes a new model would spoil")
        if len(x) < traits.least_points:
            raise InputError(f"{self.spec} needs {traits.least_points:,} training vectors, got {len(x):,}")
        rng = np.random.default_rng(self.seed)
        model = self._method.fit(self._scaled(sample(x, traits.most_points, rng)), rng, progress)
        self._model, self._entries = model, self._empty(model)
        return self

    def add(self, vectors: ArrayLike, ids: ArrayLike | None = None, *, progress: Progress = silent) -> Self:
        """Encode and keep the (n, dim) `vectors`, and return this index.

        Args:
            ids: (n,) signed 64-bit integers other than -1; they may repeat. By default the vectors are
                numbered from 0, or above all ids so far.

        Raises:
            InputError: the ids are not valid, or the index would hold over 2³² - 1 vectors. Nothing is added.
        """
        model, x = self._fitted("add"), self._checked(vectors, "vectors")
        names = None if ids is None else as_ids(ids, len(x))
        if len(self) + len(x) > MAX_INDEX:
            raise InputError(f"an index holds at most {MAX_INDEX:,} vectors")
        parts = []
        for rows in blocks(len(x), _BLOCK_VALUES // self.dim):
            parts.append((rows, self._method.encode(model, self._scaled(x[rows]))))
            progress("Adding", rows.stop, len(x))
        with self._lock:
            names = as_ids(None, len(x), self._next_id) if names is None else names
            self._pending += [part | {"ids": names[rows]} for rows, part in parts]
            self._count += len(x)
            self._next_id = max(self._next_id, int(names.max(initial=-1)) + 1)
        return self

    def remove(self, ids: ArrayLike | Iterable[int]) -> int:
        """Drop every vector that has one of the `ids`, and return how many there were.

        Args:
            ids: one id, or any collection of them. Unknown ones are ignored.

        Raises:
            InputError: an id is no whole number, or is -1.
        """
        self._fitted("remove")
        names = _id_list(ids)
        with self._lock:
            entries = self._laid_out()
            kept = np.flatnonzero(~np.isin(entries["ids"], names))
            if len(kept) < len(entries):
                self._entries, self._count = Entries.of(entries.layout, [entries.rows(kept)]), len(kept)
            return len(entries) - len(kept)

    def search(
        self,
        queries: ArrayLike,
        k: int = 10,
        *,
        probes: int | None = None,
        candidates: int | None = None,
        shortlist: int | None = None,
        symmetric: bool | None = None,
        progress: Progress = silent,
    ) -> tuple[F32, I64]:
        """Find the `k` nearest vectors of each of the (n, dim) `queries`.

        Raise `probes`, `candidates` or `shortlist` for recall, and lower them for speed.

        Args:
            probes: the cells that an IVF index visits; 16 by default.
            candidates: the vectors that a multi-index measures; 10,000 by default.
            shortlist: the results that are ranked again; by default 10 k for RFlat and 2 k for +R.
            symmetric: encode the query too. By default binary codes do, and so rank by Hamming distance.

        Returns:
            (n, k) float32 distances, ascending, and (n, k) int64 ids. A missing result is inf and -1.

        Raises:
            InputError: an option is not valid, or not one of this spec's; or n · k is above 2³¹.
        """
        model, x, k = self._fitted("search"), self._checked(queries, "queries"), as_count(k, "k")
        options = self._options(
            probes=probes, candidates=candidates, shortlist=shortlist, symmetric=symmetric
        )
        if len(x) * k > MAX_RESULTS:
            raise InputError(
                f"{len(x):,} queries times k = {k:,} is above the limit of {MAX_RESULTS:,} results"
            )
        entries = self._laid_out()
        distances, ids = np.full((len(x), k), np.inf, np.float32), np.full((len(x), k), -1)
        kept = min(k, len(entries))
        widest = max(self.dim, 10 * kept, *(options.get(name) or 0 for name in ("shortlist", "probes")))
        batch = max(min(_BLOCK_VALUES // widest, 8192 * thread_count()), 16)
        for rows in blocks(len(x) if kept else 0, batch):
            distances[rows, :kept], found = self._method.search(
                model, entries, self._scaled(x[rows]), kept, options
            )
            ids[rows, :kept] = np.where(found < 0, -1, entries["ids"][found])
            progress("Searching", rows.stop, len(x))
        if self.metric == "cosine" and self._method.is_euclidean(options):
            distances /= 2  # between unit vectors, that is 1 - cosine
        return distances, ids

    def reconstruct(self, ids: ArrayLike | Iterable[int]) -> F32:
        """Decode the vectors of one id, or of any collection of `ids`.

        Returns:
            (len(ids), dim) float32: the vectors as their codes have them.

        Raises:
            InputError: an id is unknown, or the codes are those of LSH or spectral hashing, without RFlat.
        """
        model, names, entries = self._fitted("reconstruct"), _id_list(ids), self._laid_out()
        positions = entries.find(names)
        if (positions < 0).any():
            raise InputError(f"this index has no vector with the id {names[positions.argmin()]}")
        return self._method.decode(model, entries.rows(positions))

    def _contents(self) -> Contents:
        model = self._fitted("save")
        with self._lock:
            meta = {name: getattr(self, name) for name in ("spec", "dim", "seed", "metric")}
            return model | self._laid_out().arrays, meta | {"next_id": self._next_id, "model": list(model)}

    def _restore(self, file: arrayfile.ArrayFile) -> bool:
        """Take up a file's arrays, if they suit this index."""
        arrays = dict(file.arrays)
        self._model = {name: arrays.pop(name) for name in file.meta["model"]}
        self._entries = Entries(self._method.traits.layout, arrays)
        self._count, self._next_id = len(self._entries), int(file.meta["next_id"])
        return self._method.is_sound(self._model) and self._entries.is_like(self._empty(self._model))

    def _empty(self, model: Model) -> Entries:
        nothing = self._method.encode(model, np.empty((0, self.dim), np.float32))
        return Entries.of(self._method.traits.layout, [nothing | {"ids": np.empty(0, np.int64)}])

    def _fitted(self, call: str) -> Model:
        if self._model is None:
            raise InputError(f"call fit before {call}")
        return self._model

    def _options(self, **given: Any) -> Options:
        options = {"rough": False, **self._method.traits.options}
        for name, value in given.items():
            if value is None:
                continue
            if name not in options:
                known = ", ".join(self._method.traits.options) or "none"
                raise InputError(f"{self.spec} has no search option {name!r}; its options: {known}")
            if name == "symmetric" and value not in (True, False):
                raise InputError(f"symmetric must be True or False, got {value!r}")
            options[name] = bool(value) if name == "symmetric" else as_count(value, name)
        return options

    def _checked(self, vectors: ArrayLike, name: str) -> Reals:
        x = as_vectors(vectors, self.dim, name)
        for rows in blocks(len(x) if self.metric == "cosine" else 0, 65_536):
            if not (nonzero := x[rows].any(axis=1)).all():
                raise InputError(f"row {rows.start + nonzero.argmin()} of {name} is zero, and has no cosine")
        return x

    def _scaled(self, x: Reals) -> Reals:
        if self.metric != "cosine":
            return x
        unit = np.empty(x.shape, np.float32)
        for rows in blocks(len(x), 4096):
            # At a largest coordinate of 1, no square underflows.
            wide = x[rows] / np.abs(x[rows], dtype=np.float64).max(axis=1, keepdims=True)
            unit[rows] = wide / np.linalg.norm(wide, axis=1, keepdims=True)
        return unit

    def _laid_out(self) -> Entries:
        with self._lock:
            if self._pending:
                parts = [self._entries.rows(), *self._pending]
                self._entries, self._pending = Entries.of(self._entries.layout, parts), []
            return self._entries


def _id_list(ids: Any) -> I64:
    """From one id, or from any collection of them."""
    listed = ids if isinstance(ids, np.ndarray) and ids.ndim else list(ids) if np.iterable(ids) else [ids]
    return as_ids(listed, len(listed))
