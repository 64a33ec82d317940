"""Labelling with a trained DRVQ tree: by table look-ups, or exactly by recursive distances."""

from typing import NamedTuple

import numpy as np

from photolode.core.checks import floats
from photolode.core.jit import kernel, subroutine
from photolode.core.simd import Vector, at, load, select, splat, store
from photolode.core.threads import for_blocks
from photolode.core.types import F32, F64, I32, I64, Ints, Reals

_LANES = 16


class Tree(NamedTuple):
    """Nodes and their centroids are numbered children first: leaf i is dimension i, and the root is last.

    Stored: the fields' names and types are those of a saved DRVQ, and never change.
    """

    low: F64  # (d,) where each leaf's bins start
    width: F64  # (d,) of a bin
    children: I64  # (d - 1, 2) of the nodes from d on
    first_centroid: I64  # (2d,) of each node, and then their number
    values: F32  # the leaves' centroids
    parts: I32  # (inner centroids, 2) each as a centroid of either child
    first_entry: I64  # (2d,) of each node's table, and then their number
    tables: I32


def histograms(x: Reals, low: F64, width: F64, bins: int) -> I64:
    """(d, bins)."""
    cells = _bins(x, low, width, bins) + bins * np.arange(x.shape[1])
    return np.bincount(cells.ravel(), minlength=bins * x.shape[1]).reshape(-1, bins)


def leaf_labels(x: Reals, low: F64, width: F64, bins: int, tables: I64) -> Ints:
    """(d, n), from (d, bins) `tables`."""
    tables = tables.astype(np.min_scalar_type(tables.max()))
    labels = np.empty(x.shape[::-1], tables.dtype)

    def work(rows: slice) -> None:
        labels[:, rows] = np.take_along_axis(tables, _bins(x[rows], low, width, bins).T, axis=1)

    for_blocks(work, len(x), 4096)
    return labels


def lookup(x: Reals, tree: Tree) -> I32:
    labels = np.empty(len(x), np.int32)
    for_blocks(lambda rows: _lookup(floats(x[rows]), *tree, labels[rows]), len(x), 4096)
    return labels


def exact(x: Reals, tree: Tree) -> I32:
    labels = np.empty(len(x), np.int32)
    centroids = tree.first_centroid, tree.values, tree.parts
    for_blocks(lambda rows: _exact(floats(x[rows]), *centroids, labels[rows]), len(x), 4096)
    return labels


def _bins(x: Reals, low: F64, width: F64, bins: int) -> I64:
    return ((x - low) / width).clip(0, bins - 1).astype(np.int64)


@kernel
def _lookup(
    x: F32,
    low: F64,
    width: F64,
    children: I64,
    first_centroid: I64,
    values: F32,
    parts: I32,
    first_entry: I64,
    tables: I32,
    out: I32,
) -> None:
    """Node by node, so that one table at a time is in the cache."""
    n, d = x.shape
    labels = np.empty((2 * d - 1, n), np.int32)
    last_bin = first_entry[1] - 1.0
    for leaf in range(d):
        for row in range(n):
            place = min(max((x[row, leaf] - low[leaf]) / width[leaf], 0.0), last_bin)
            labels[leaf, row] = at(tables, first_entry[leaf] + int(place))
    for node in range(d, 2 * d - 1):
        left, right = children[node - d]
        across = first_centroid[right + 1] - first_centroid[right]
        for row in range(n):
            labels[node, row] = at(
                tables, first_entry[node] + labels[left, row] * across + labels[right, row]
            )
    for row in range(n):
        out[row] = labels[-1, row]


@subroutine
def _sum_of_parts(distances: F32, parts: I32, inner: int) -> Vector:
    left, right = np.int64(at(parts, 2 * inner)), np.int64(at(parts, 2 * inner + 1))
    return load(distances, left * _LANES, _LANES) + load(distances, right * _LANES, _LANES)


@kernel
def _exact(x: F32, first_centroid: I64, values: F32, parts: I32, out: I32) -> None:
    """A lane is a point. The root's distances are compared as they come, and never stored."""
    n, d = x.shape
    root, leaves = first_centroid[-2], len(values)
    room = np.empty((max(root, leaves) + 1) * _LANES, np.float32)
    distances = room[-np.int64(room.ctypes.data) % 64 // 4 :]  # a vector in each cache line
    column, winners = np.empty(_LANES, np.float32), np.empty(_LANES, np.int32)
    for top in range(0, n, _LANES):
        for leaf in range(d):
            for lane in range(_LANES):
                column[lane] = x[min(top + lane, n - 1), leaf]
            coordinates = load(column, 0, _LANES)
            for centroid in range(first_centroid[leaf], first_centroid[leaf + 1]):
                gap = coordinates - splat(at(values, centroid), _LANES)
                store(distances, centroid * _LANES, gap * gap)
        for centroid in range(leaves, root):
            store(distances, centroid * _LANES, _sum_of_parts(distances, parts, centroid - leaves))
        least, best = splat(np.float32(np.inf), _LANES), splat(np.int32(0), _LANES)
        for centroid in range(root, first_centroid[-1]):
            found = (
                _sum_of_parts(distances, parts, centroid - leaves)
                if d > 1
                else load(distances, centroid * _LANES, _LANES)
            )
            wins = found < least
            least = select(wins, found, least)
            best = select(wins, splat(np.int32(centroid - root), _LANES), best)
        store(winners, 0, best)
        for lane in range(min(_LANES, n - top)):
            out[top + lane] = winners[lane]
