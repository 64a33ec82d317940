"""Lloyd's iteration (Lloyd 1982) around any assignment step, and the ways to start it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from photolode.core.assign import assign
from photolode.core.checks import floats
from photolode.core.jit import kernel
from photolode.core.threads import blocks, for_blocks, share
from photolode.core.topk import largest
from photolode.core.types import Array, Progress, silent

Assignment: TypeAlias = Callable[[Array, Array], tuple[Array, Array]]
"""`(x, centers)` to each row's int32 label and its float32 squared distance."""


@dataclass(frozen=True)
class Clustering:
    centers: Array
    labels: Array  # the assignment to these centres
    inertia: float  # its sum of squared distances
    rounds: int


def random_seeds(x: Array, k: int, rng: np.random.Generator) -> Array:
    return floats(x[np.sort(rng.choice(len(x), k, replace=False))])


def plus_plus_seeds(x: Array, k: int, rng: np.random.Generator) -> Array:
    """k-means++ (Arthur & Vassilvitskii 2007): draw each seed by its squared distance to the earlier ones."""
    chosen = [int(rng.integers(len(x)))]
    gaps = np.full(len(x), np.inf, np.float32)
    while len(chosen) < k:
        np.minimum(gaps, assign(x, x[chosen[-1:]])[1], out=gaps)
        mass = gaps.cumsum(dtype=np.float64)
        chosen.append(min(int(mass.searchsorted(rng.random() * mass[-1], "right")), len(x) - 1))
    return floats(x[chosen])


def update(x: Array, labels: Array, distances: Array, k: int) -> Array:
    """The mean of each cluster. Empty ones restart at the points that are served worst."""
    centers = np.empty((k, x.shape[1]), np.float32)
    counts = np.bincount(labels, minlength=k)
    direct = x.flags.c_contiguous and x.dtype in (np.uint8, np.float32)

    def work(clusters: slice) -> None:
        # A thread owns clusters, not rows: each sum then has one order at any thread count.
        sums = np.zeros(centers[clusters].shape)
        for rows in blocks(len(x), 65_536):
            _accumulate(x[rows] if direct else floats(x[rows]), labels[rows], clusters.start, sums)
        centers[clusters] = sums / np.maximum(counts[clusters, None], 1)

    for_blocks(work, k, share(k, 1) if x.size > 1_000_000 else k)
    if len(empty := np.flatnonzero(counts == 0)):
        centers[empty] = x[largest(distances, len(empty))]
    return centers


def iterate(
    x: Array,
    centers: Array,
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


def kmeans(x: Array, k: int, rng: np.random.Generator, rounds: int = 25) -> Clustering:
    """Plain k-means, as the quantizers use it."""
    return iterate(x, random_seeds(x, k, rng), rounds, tol=1e-4)


@kernel
def _accumulate(x: Array, labels: Array, first: int, out_sums: Array) -> None:
    for row in range(len(x)):
        if 0 <= labels[row] - first < len(out_sums):
            sums, point = out_sums[labels[row] - first], x[row]
            for column in range(len(sums)):
                sums[column] += point[column]
