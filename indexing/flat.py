"""The two ends of quantization: vectors kept whole, and vectors kept as their nearest centre alone."""

import numpy as np

from photolode.clustering.lloyd import kmeans
from photolode.core.assign import assign, nearest
from photolode.core.checks import direct, floats
from photolode.core.topk import Nearest
from photolode.core.types import F32, Direct, Progress, Reals
from photolode.indexing.entries import Entries, Layout, Rows
from photolode.indexing.method import Method, Model, Options, Traits, is_floats
from photolode.indexing.pq import POINTS_PER_CENTROID, sample


def kept_whole(x: Reals) -> Direct:
    """Bytes or float32; a copy, since the caller may change theirs."""
    return np.array(x, np.uint8 if x.dtype == np.uint8 else np.float32, order="C")


def coarse_centers(
    x: Reals, count: int, rng: np.random.Generator, progress: Progress, rounds: int = 10
) -> F32:
    """The centres of `VQ`, which are also the cells of every inverted index."""
    return kmeans(direct(sample(x, POINTS_PER_CENTROID * count, rng)), count, rng, rounds, progress).centers


class Flat(Method):
    """Exact search."""

    def __init__(self, dim: int) -> None:
        self.dim, self.traits = dim, Traits(least_points=0)

    def fit(self, x: Reals, rng: np.random.Generator, progress: Progress) -> Model:
        return {}

    def is_sound(self, model: Model) -> bool:
        return True

    def encode(self, model: Model, x: Reals) -> Rows:
        return {"vectors": kept_whole(x)}

    def decode(self, model: Model, rows: Rows) -> F32:
        return floats(rows["vectors"])

    def search(self, model: Model, entries: Entries, queries: Reals, k: int, options: Options) -> Nearest:
        return nearest(queries, entries["vectors"], k)


class VQ(Method):
    """k-means as a quantizer. The vectors of a centre are equally near, and come in the order of adding."""

    def __init__(self, dim: int, centers: int) -> None:
        self.dim = dim
        self.traits = Traits(Layout(centers), {"symmetric": False}, 1, centers, POINTS_PER_CENTROID * centers)

    def fit(self, x: Reals, rng: np.random.Generator, progress: Progress) -> Model:
        return {"centers": coarse_centers(x, self.traits.layout.cells, rng, progress, rounds=25)}

    def is_sound(self, model: Model) -> bool:
        centers = model["centers"]
        return is_floats(centers, self.traits.layout.cells, self.dim) and bool(np.isfinite(centers).all())

    def encode(self, model: Model, x: Reals) -> Rows:
        return {"cells": assign(x, model["centers"])[0]}

    def decode(self, model: Model, rows: Rows) -> F32:
        return model["centers"][rows["cells"]]

    def search(self, model: Model, entries: Entries, queries: Reals, k: int, options: Options) -> Nearest:
        if options["symmetric"]:
            queries = self.decode(model, self.encode(model, queries))
        offsets = entries["offsets"].astype(np.int64)
        used = np.flatnonzero(np.diff(offsets))
        distances, cells = nearest(queries, model["centers"][used], min(k, len(used)))
        starts, ends = offsets[used[cells]], offsets[used[cells] + 1]
        taken = np.diff((ends - starts).cumsum(axis=1).clip(max=k), prepend=0).ravel()  # k in each row
        positions = (starts.ravel() - taken.cumsum() + taken).repeat(taken) + np.arange(len(queries) * k)
        return distances.ravel().repeat(taken).reshape(-1, k), positions.reshape(-1, k)
