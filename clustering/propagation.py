"""Product propagation (Avrithis 2013): assign all cells of a grid in one wave from the centroids.

Cell (i, j) is the vector (A_i, B_j). Its neighbours are (i', j) and (i, j') for i' and j' adjacent
in the graphs over A and B. A centroid offers each neighbour of a cell that it has won its true
distance, never one summed along the path. The paper tabulates each half's distances; measuring them
as needed gives the same keys, and spares tables of 2 K J floats.
"""

from dataclasses import dataclass

import numpy as np

from photolode.core.distance import squared_distance
from photolode.core.jit import kernel, subroutine
from photolode.core.topk import distance_of, index_of, pack, pop, push
from photolode.core.types import F32, I32, I64, Bools, Float32

_Side = tuple[F32, F32, I64, I32]  # a codebook's centres, the centroids' half there, and its graph


@dataclass(frozen=True)
class Codebook:
    """Centroids, and a graph over them: centroid i is adjacent to `edges[offsets[i]:offsets[i + 1]]`."""

    centers: F32  # (J, d)
    offsets: I64  # empty where there is no graph
    edges: I32


def propagate(
    left: Codebook, right: Codebook, halves: tuple[F32, F32], homes: I64, wanted: Bools
) -> tuple[I32, F32]:
    """Every cell's owner (-1 if the wave did not reach it) and its squared distance, both (J, J').

    halves: the centroids' two parts. homes: the distinct flat cell that each starts from.
    wanted: (J, J') bool; the wave stops once all these cells are closed.
    """
    owners, keys = np.full(wanted.shape, -1, np.int32), np.full(wanted.shape, np.inf, np.float32)
    sides = (
        (left.centers, halves[0], left.offsets, left.edges),
        (right.centers, halves[1], right.offsets, right.edges),
    )
    _propagate(*sides, homes, wanted.ravel(), int(wanted.sum()), owners.ravel(), keys.ravel())
    return np.where(keys <= 0, owners, -1), -keys


def adjacency(left: Codebook, right: Codebook, halves: tuple[F32, F32], owners: I32, most: float) -> Bools:
    """(K, K) bool: centroids whose regions touch at a cell that is near enough to both.

    Near is (δ(c, z) + δ(c', z)) / max(F_c, F_c') < `most`, with F_c the mean distance from c to the grid.
    """
    scales = np.add(
        *(
            np.square(part - side.centers.mean(axis=0)).sum(axis=1) + side.centers.var(axis=0).sum()
            for part, side in zip(halves, (left, right), strict=True)
        )
    )
    rows, columns = [
        np.stack([np.square(side.centers - row).sum(axis=1) for row in part])
        for part, side in zip(halves, (left, right), strict=True)
    ]
    linked = np.zeros((len(halves[0]),) * 2, bool)
    _link(owners, rows, columns, left.offsets, left.edges, scales * most, linked)
    _link(owners.T.copy(), columns, rows, right.offsets, right.edges, scales * most, linked)
    return linked | linked.T


@subroutine
def _spread(
    side: _Side,
    owner: int,
    at: int,
    cell: int,
    step: int,
    other: float,
    owners: I32,
    keys: F32,
    queue: I64,
    size: int,
) -> int:
    """Offer `cell`'s open neighbours along one axis, on which it is at `at` and a move is `step` cells."""
    centers, parts, offsets, edges = side
    for edge in range(offsets[at], offsets[at + 1]):
        neighbour = cell + (edges[edge] - at) * step
        if other < keys[neighbour]:  # which also rules out the closed cells
            key: Float32 = np.float32(other + squared_distance(parts, owner, centers, edges[edge]))
            if key < keys[neighbour]:
                keys[neighbour], owners[neighbour] = key, owner
                size = push(queue, size, pack(key, neighbour))
    return size


@kernel
def _propagate(
    left: _Side, right: _Side, homes: I64, wanted: Bools, remaining: int, out_owners: I32, out_keys: F32
) -> None:
    """A cell's key is negated when it is closed."""
    width = len(right[0])
    margin = len(left[0]) + width
    queue, size = np.empty(2 * (len(homes) + margin), np.int64), 0
    for owner, cell in enumerate(homes):
        out_keys[cell] = squared_distance(left[1], owner, left[0], cell // width)
        out_keys[cell] += squared_distance(right[1], owner, right[0], cell % width)
        out_owners[cell] = owner
        size = push(queue, size, pack(out_keys[cell], cell))
    closed = np.zeros(len(wanted), np.bool_)
    while size and remaining:
        cell, key = index_of(queue[0]), distance_of(queue[0])
        size = pop(queue, size)
        if closed[cell]:  # an offer that was outbid
            continue
        closed[cell], out_keys[cell], owner = True, -key, out_owners[cell]
        remaining -= wanted[cell]
        if size + margin > len(queue):
            queue = np.concatenate((queue, queue))
        i, j = divmod(cell, width)
        along = squared_distance(left[1], owner, left[0], i)
        across = squared_distance(right[1], owner, right[0], j)
        size = _spread(left, owner, i, cell, width, across, out_owners, out_keys, queue, size)
        size = _spread(right, owner, j, cell, 1, along, out_owners, out_keys, queue, size)
    for cell in range(len(closed)):
        if not closed[cell]:
            out_keys[cell] = np.inf


@kernel
def _link(owners: I32, rows: F32, columns: F32, offsets: I64, edges: I32, limits: F32, out: Bools) -> None:
    """Across the first axis's edges. `rows` and `columns` hold each centroid's distances to the two sides."""
    for i in range(len(owners)):
        for other in edges[offsets[i] : offsets[i + 1]]:
            for j in range(owners.shape[1]):
                c, rival = owners[i, j], owners[other, j]
                if c != rival and not out[c, rival]:
                    both = rows[c, other] + columns[c, j] + rows[rival, other] + columns[rival, j]
                    out[c, rival] = both < max(limits[c], limits[rival])
