"""What goes around any method: PCA before it, and after it a second code or the vectors themselves."""

from dataclasses import replace

import numpy as np

from photolode.core.checks import floats
from photolode.core.distance import matmul, rerank
from photolode.core.errors import InputError
from photolode.core.pca import fit_pca
from photolode.core.threads import blocks
from photolode.core.topk import Nearest
from photolode.core.types import F32, I32, I64, Progress, Reals
from photolode.indexing.entries import Entries, Rows
from photolode.indexing.flat import kept_whole
from photolode.indexing.lopq import CellQuantizers, Coding
from photolode.indexing.method import Method, Model, Options, check_blocks, is_floats
from photolode.indexing.pq import sample

_PCA_SAMPLE = 65_536


class _Stage(Method):
    def __init__(self, inner: Method) -> None:
        self.dim, self.traits, self._inner = inner.dim, inner.traits, inner

    def local_share(self, model: Model) -> float | None:
        return self._inner.local_share(model)


class Projected(_Stage):
    """Keep the leading principal axes, with their variance balanced between the inner method's blocks."""

    def __init__(self, dim: int, inner: Method) -> None:
        if inner.dim > dim:
            raise InputError(f"PCA{inner.dim} asks for more than the {dim} dimensions that there are")
        super().__init__(inner)
        own = inner.traits
        self.dim = dim
        self.traits = replace(
            own,
            least_points=max(own.least_points, inner.dim + 1),
            most_points=max(own.most_points, _PCA_SAMPLE),
        )

    def fit(self, x: Reals, rng: np.random.Generator, progress: Progress) -> Model:
        pca = fit_pca(sample(x, _PCA_SAMPLE, rng))
        model = {"pca_mean": pca.mean, "pca_axes": pca.balanced(self.traits.blocks, self._inner.dim)}
        x = sample(x, self._inner.traits.most_points, rng)
        return model | self._inner.fit(self._project(model, x), rng, progress)

    def is_sound(self, model: Model) -> bool:
        axes = is_floats(model["pca_axes"], self.dim, self._inner.dim)
        return axes and is_floats(model["pca_mean"], self.dim) and self._inner.is_sound(model)

    def encode(self, model: Model, x: Reals) -> Rows:
        return self._inner.encode(model, self._project(model, x))

    def decode(self, model: Model, rows: Rows) -> F32:
        return matmul(self._inner.decode(model, rows), model["pca_axes"].T) + model["pca_mean"]

    def search(self, model: Model, entries: Entries, queries: Reals, k: int, options: Options) -> Nearest:
        projected = self._project(model, queries)
        distances, positions = self._inner.search(model, entries, projected, k, options)
        if self.is_euclidean(options) and not options.get("symmetric"):  # add what the axes leave out
            whole, kept = (
                np.square(z, dtype=np.float64).sum(axis=1) for z in (queries - model["pca_mean"], projected)
            )
            distances += (whole - kept).clip(min=0)[:, None]
        return distances, positions

    def is_euclidean(self, options: Options) -> bool:
        return self._inner.is_euclidean(options)

    def _project(self, model: Model, x: Reals) -> F32:
        projected = np.empty((len(x), self._inner.dim), np.float32)
        for rows in blocks(len(x), 32_768):
            projected[rows] = matmul(x[rows] - model["pca_mean"], model["pca_axes"])
        return projected


class _Shortlisted(_Stage):
    def __init__(self, inner: Method, times_k: int) -> None:
        super().__init__(inner)
        self.traits = replace(inner.traits, options={**inner.traits.options, "shortlist": None})
        self._times_k = times_k

    def _shortlist(self, model: Model, entries: Entries, queries: Reals, k: int, options: Options) -> I64:
        count = min(max(options["shortlist"] or self._times_k * k, k), len(entries))
        return self._inner.search(
            model, entries, queries, count, {**options, "shortlist": None, "rough": True}
        )[1]


class Refined(_Shortlisted):
    """+R (Jégou, Tavenard, Douze & Amsaleg 2011): a second code holds what the first one missed.

    After LOPQ it has one rotation, and codebooks for each cell.
    """

    def __init__(self, inner: Method, m: int, local: bool) -> None:
        check_blocks(m, inner.dim)
        super().__init__(inner, times_k=2)
        self._coding = Coding(m, 8, "parametric", local_codebooks=True) if local else Coding(m, 8)
        self._cells = inner.traits.layout.cells if local else 1
        most = max(self.traits.most_points, self._coding.most_points(self._cells, self.dim))
        self.traits = replace(self.traits, least_points=max(self.traits.least_points, 256), most_points=most)

    def fit(self, x: Reals, rng: np.random.Generator, progress: Progress) -> Model:
        model = self._inner.fit(x, rng, progress)
        x = sample(x, self._coding.most_points(self._cells, self.dim), rng)
        rows, origins = self._inner.encode(model, x), np.zeros((self._cells, self.dim), np.float32)
        second = CellQuantizers.fit(
            self._missed(model, x, rows), origins, self._labels(rows), self._coding, rng, progress
        )
        return model | second.as_model("second_")

    def is_sound(self, model: Model) -> bool:
        second = CellQuantizers.within(model, "second_")
        return second.is_sound(self._cells, self.dim, self._coding) and self._inner.is_sound(model)

    def encode(self, model: Model, x: Reals) -> Rows:
        rows, second = self._inner.encode(model, x), CellQuantizers.within(model, "second_")
        return rows | {"second_codes": second.encode(self._missed(model, x, rows), self._labels(rows))}

    def decode(self, model: Model, rows: Rows) -> F32:
        second = CellQuantizers.within(model, "second_")
        return self._inner.decode(model, rows) + second.decode(self._labels(rows), rows["second_codes"])

    def search(self, model: Model, entries: Entries, queries: Reals, k: int, options: Options) -> Nearest:
        shortlist = self._shortlist(model, entries, queries, k, options)
        distances, positions = np.empty((len(queries), k), np.float32), np.empty((len(queries), k), np.int64)
        for part in blocks(len(queries), (1 << 24) // (shortlist.shape[1] * self.dim) + 1):
            wanted = np.unique(shortlist[part].clip(min=0))
            places = np.where(shortlist[part] < 0, -1, wanted.searchsorted(shortlist[part]))
            distances[part], found = rerank(
                queries[part], self.decode(model, entries.rows(wanted)), places, k
            )
            positions[part] = np.where(found < 0, -1, wanted[found])
        return distances, positions

    def _missed(self, model: Model, x: Reals, rows: Rows) -> F32:
        decoded = self._inner.decode(model, rows)
        return np.subtract(x, decoded, out=decoded)

    def _labels(self, rows: Rows) -> I32:
        return rows["cells"] if self._cells > 1 else np.zeros(len(rows["codes"]), np.int32)


class Reranked(_Shortlisted):
    """Keep the vectors too, and rank a shortlist exactly."""

    def __init__(self, inner: Method) -> None:
        super().__init__(inner, times_k=10)

    def fit(self, x: Reals, rng: np.random.Generator, progress: Progress) -> Model:
        return self._inner.fit(x, rng, progress)

    def is_sound(self, model: Model) -> bool:
        return self._inner.is_sound(model)

    def encode(self, model: Model, x: Reals) -> Rows:
        return self._inner.encode(model, x) | {"originals": kept_whole(x)}

    def decode(self, model: Model, rows: Rows) -> F32:
        return floats(rows["originals"])

    def search(self, model: Model, entries: Entries, queries: Reals, k: int, options: Options) -> Nearest:
        return rerank(queries, entries["originals"], self._shortlist(model, entries, queries, k, options), k)
