"""Training one node of DRVQ: k-means on a histogram, of one coordinate or of two children's labels."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from photolode.clustering.propagation import Codebook, adjacency, propagate
from photolode.clustering.sweep import sweep
from photolode.core.assign import assign
from photolode.core.checks import floats
from photolode.core.types import F32, I32, I64, Bools, Ints

_THETA = 5  # round t is the last if fewer than θ (t / 100)² of the cells change owner
_EDGE_LIMIT = 0.35
# Grids this large come only above the paper's 32 dimensions. There a cell has some 200 neighbours,
# and a wave takes a hundred times as long as measuring every centroid in `sweep`.
_MOST_WAVE_CELLS = 1 << 20


@dataclass(frozen=True)
class Node:
    codebook: Codebook
    table: Ints  # to a label: from a leaf's bin, or from a pair of the children's labels
    parts: Ints  # (K, 2) each centroid as a pair of the children's; empty for a leaf
    rounds: int


def _draw(counts: I64, size: int, rng: np.random.Generator) -> I64:
    """Up to `size` distinct places with a count, each as likely as its count."""
    filled = np.flatnonzero(counts)
    return filled[np.argsort(rng.exponential(size=len(filled)) / counts[filled])[:size]]


def _settled(before: Ints, after: Ints, round: int) -> bool:
    changed = np.mean(before != after)
    return bool(changed == 0 or changed < _THETA * (round / 100) ** 2)


def fit_leaf(counts: I64, low: float, width: float, size: int, rng: np.random.Generator) -> Node:
    middles = low + width * (np.arange(len(counts)) + 0.5)
    centers, table = middles[np.sort(_draw(counts, size, rng))], np.full(len(counts), -1)
    for round in itertools.count():
        before, table = table, np.searchsorted((centers[1:] + centers[:-1]) / 2, middles)
        if _settled(before[counts > 0], table[counts > 0], round):
            break
        mass = np.bincount(table, counts, len(centers))
        centers = np.divide(
            np.bincount(table, counts * middles, len(centers)), mass, out=centers, where=mass > 0
        )
    places = np.arange(len(centers))
    edges = np.stack([places - 1, places + 1], axis=1).ravel()[1:-1].astype(np.int32)
    offsets = (2 * np.arange(len(centers) + 1) - 1).clip(0, len(edges))
    return Node(Codebook(floats(centers[:, None]), offsets, edges), table, np.empty((0, 2), np.int32), round)


def fit_node(
    left: Codebook, right: Codebook, counts: I64, size: int, rng: np.random.Generator, graph: bool
) -> Node:
    """k-means on the cells, weighted by `counts`. The root needs no `graph`."""
    filled, width = np.flatnonzero(counts), counts.shape[1]
    weights = counts.ravel()[filled]
    waves = counts.size <= _MOST_WAVE_CELLS and len(left.offsets) > 0 and len(right.offsets) > 0

    def halves_of(cells: I64) -> tuple[F32, F32]:
        return left.centers[cells // width], right.centers[cells % width]

    def settle(halves: tuple[F32, F32], empty: Bools) -> I64:
        """Each centroid's own cell. One that is `empty`, or whose cell is taken, is drawn anew."""
        homes = (
            assign(halves[0], left.centers)[0].astype(np.int64) * width + assign(halves[1], right.centers)[0]
        )
        placed = np.flatnonzero(~empty)
        placed = placed[np.unique(homes[placed], return_index=True)[1]]
        lost = np.setdiff1d(np.arange(len(homes)), placed)
        if len(lost):
            homes[lost] = filled[_draw(weights * ~np.isin(filled, homes[placed]), len(lost), rng)]
            halves[0][lost], halves[1][lost] = halves_of(homes[lost])
        return homes

    def owners_of(halves: tuple[F32, F32], homes: I64, wanted: Bools) -> I32:
        if not waves:
            return sweep(left.centers, right.centers, halves).ravel()
        owners = propagate(left, right, halves, homes, wanted)[0]
        if (wanted & (owners < 0)).any():  # pruned edges can cut cells off
            owners = np.where(owners < 0, sweep(left.centers, right.centers, halves), owners)
        return owners.ravel()

    homes = filled[_draw(weights, size, rng)]
    halves, owners = halves_of(homes), np.full(len(filled), -1)
    for round in itertools.count():
        before, owners = owners, owners_of(halves, homes, counts > 0)[filled]
        mass = np.bincount(owners, weights, len(homes))
        first, second = (
            sparse.csr_array((weights / mass[owners], (owners, places)), (len(homes), len(side.centers)))
            @ side.centers
            for side, places in zip((left, right), np.divmod(filled, width), strict=True)
        )
        halves = floats(first), floats(second)
        homes = settle(halves, mass == 0)
        if _settled(before, owners, round):
            break

    halves = halves_of(homes)
    table = owners_of(halves, homes, np.ones(counts.shape, bool)).reshape(counts.shape)
    codebook = Codebook(np.hstack(halves), np.empty(0, np.int64), np.empty(0, np.int32))
    if graph and waves:
        linked = sparse.csr_array(adjacency(left, right, halves, table, _EDGE_LIMIT))
        codebook = Codebook(codebook.centers, linked.indptr.astype(np.int64), linked.indices.astype(np.int32))
    return Node(
        codebook,
        table.astype(np.min_scalar_type(len(homes) - 1)),
        np.stack(np.divmod(homes, width), axis=1),
        round + 1,
    )
