"""Lloyd's iteration (Lloyd 1982) around any assignment step, and the ways to start it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np

from photolode.core.assign import assign
from photolode.core.checks import direct, floats
from photolode.core.jit import kernel
from photolode.core.threads import blocks, for_blocks, share
from photolode.core.topk import largest
from photolode.core.types import F32, F64, I32, I64, U8, U32, Direct, Progress, Reals, silent

Assignment: TypeAlias = Callable[[Reals, F32], tuple[I32, F32]]
"""`(x, centers)` to each row's int32 label and its float32 squared distance."""

Finder: TypeAlias = Callable[[Reals], tuple[I32, F32]]
"""An `Assignment` whose centres are already given."""

Spread: TypeAlias = Callable[[Callable[[slice], Any], int], Iterable[Any]]
"""`(work, rows)` to the results of `work` on slices that cover the rows, in order. It may run elsewhere."""

_MOST_SUMS = 1 << 25  # float64 values in one thread; more clusters take more passes over the data


@dataclass(frozen=True)
class Clustering:
    centers: F32
    labels: I32  # the assignment to these centres
    inertia: float  # its sum of squared distances
    rounds: int


@dataclass(frozen=True)
class Sums:
    """All that a mean needs of some rows of bytes. It is exact, however the rows are split."""

    labels: I32  # those that occur, ascending
    counts: F64
    sums: U32  # uint32, which holds those of 16 million rows

    @classmethod
    def of(cls, x: Reals, labels: I32) -> Self:
        present, places = np.unique(labels, return_inverse=True)
        _add_bytes(direct(x), places, sums := np.zeros((len(present), x.shape[1]), np.uint32))
        return cls(present, np.bincount(places).astype(float), sums)

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        present = np.unique(np.concatenate([part.labels for part in parts]))
        counts, sums = np.zeros(len(present)), np.zeros((len(present), parts[0].sums.shape[1]), np.uint32)
        for part in parts:
            places = np.searchsorted(present, part.labels)
            counts[places] += part.counts
            sums[places] += part.sums
        return cls(present, counts, sums)

    @property
    def means(self) -> F32:
        return np.divide(self.sums, self.counts[:, None], out=np.empty(self.sums.shape, np.float32))


def random_seeds(x: Reals, k: int, rng: np.random.Generator) -> F32:
    return floats(x[np.sort(rng.choice(len(x), k, replace=False))])


def plus_plus_seeds(x: Reals, k: int, rng: np.random.Generator) -> F32:
    """k-means++ (Arthur & Vassilvitskii 2007): draw each seed by its squared distance to the earlier ones."""
    chosen = [int(rng.integers(len(x)))]
    gaps = np.full(len(x), np.inf, np.float32)
    while len(chosen) < k:
        np.minimum(gaps, assign(x, x[chosen[-1:]])[1], out=gaps)
        mass = gaps.cumsum(dtype=np.float64)
        chosen.append(min(int(mass.searchsorted(rng.random() * mass[-1], "right")), len(x) - 1))
    return floats(x[chosen])


def means(x: Reals, labels: I32, k: int, weights: F64 | None = None) -> tuple[F32, F64]:
    """Each cluster's float32 mean, and its count or summed `weights`. Rows labelled -1 are left out."""
    centers, mass = np.empty((k, x.shape[1]), np.float32), np.zeros(k)

    def work(clusters: slice) -> None:
        # A thread owns clusters, not rows: each sum then has one order at any thread count.
        sums = np.zeros(centers[clusters].shape)
        for rows in blocks(len(x), 65_536):
            shares = np.empty(0) if weights is None else weights[rows]
            _accumulate(direct(x[rows]), labels[rows], shares, clusters.start, sums, mass[clusters])
        centers[clusters] = np.divide(sums, np.maximum(mass[clusters, None], 1), out=sums)

    for_blocks(work, k, min(share(k, 1), _MOST_SUMS // x.shape[1] + 1) if x.size > 1_000_000 else k)
    return centers, mass


def update(x: Reals, labels: I32, distances: F32, k: int) -> F32:
    """The mean of each cluster. Empty ones restart at the points that are served worst."""
    centers, counts = means(x, labels, k)
    empty = np.flatnonzero(counts == 0)
    centers[empty] = x[_worst(distances, len(empty))]
    return centers


def _worst(distances: F32, count: int) -> I64:
    worst = largest(distances, 64 * count) if count else np.empty(0, int)
    # Copies of a point lie equally far off, and one of them is enough.
    return np.concatenate([worst[np.diff(distances[worst], prepend=-1) != 0], worst])[:count]


def iterate(
    x: Reals,
    centers: F32,
    rounds: int,
    tol: float,
    assignment: Assignment = assign,
    progress: Progress = silent,
) -> Clustering:
    """Alternate means and assignment, until a round changes the inertia by no more than the share `tol`."""
    progress("Clustering", 0, rounds + 1)
    labels, distances = assignment(x, centers)
    inertia, done = float(distances.sum(dtype=np.float64)), 0
    while done < rounds:
        done += 1
        progress("Clustering", done, rounds + 1)
        centers = update(x, labels, distances, len(centers))
        labels, distances = assignment(x, centers)
        before, inertia = inertia, float(distances.sum(dtype=np.float64))
        if abs(before - inertia) <= tol * before:
            break
    progress("Clustering", rounds + 1, rounds + 1)
    return Clustering(centers, labels, inertia, done)


def iterate_shards(
    x: U8, centers: F32, rounds: int, finder: Callable[[F32], Finder], spread: Spread, progress: Progress
) -> F32:
    """`iterate`'s centres, from each shard's sums and its rows' distances."""
    for done in range(rounds):
        progress("Clustering", done, rounds)
        parts, distances = zip(*spread(partial(_survey, x, finder(centers)), len(x)), strict=True)
        found, centers = Sums.join(list(parts)), np.empty_like(centers)
        empty = np.setdiff1d(np.arange(len(centers)), found.labels)
        centers[found.labels], centers[empty] = found.means, x[_worst(np.concatenate(distances), len(empty))]
    progress("Clustering", rounds, rounds)
    return centers


def _survey(x: U8, find: Finder, rows: slice) -> tuple[Sums, F32]:
    labels, distances = find(x[rows])
    return Sums.of(x[rows], labels), distances


def kmeans(
    x: Reals, k: int, rng: np.random.Generator, rounds: int = 25, progress: Progress = silent
) -> Clustering:
    """Plain k-means, as the quantizers use it."""
    return iterate(x, random_seeds(x, k, rng), rounds, 1e-4, progress=progress)


@kernel
def _add_bytes(x: Direct, labels: I64, out: U32) -> None:
    for row in range(len(x)):
        sums, point = out[labels[row]], x[row]
        for column in range(len(sums)):
            sums[column] += point[column]


@kernel
def _accumulate(x: Direct, labels: I32, weights: F64, first: int, out_sums: F64, out_mass: F64) -> None:
    for row in range(len(x)):
        cluster = labels[row] - first
        if 0 <= cluster < len(out_sums):
            sums, point, weight = out_sums[cluster], x[row], weights[row] if len(weights) else 1.0
            out_mass[cluster] += weight
            for column in range(len(sums)):
                sums[column] += weight * point[column]
