"""The nearest centroid of every cell (A_i, B_j) of a product grid, in one addition for each pair."""

import numpy as np

from photolode.core.cpu import PATH
from photolode.core.distance import matmul
from photolode.core.jit import kernel
from photolode.core.simd import at, load, select, splat, store
from photolode.core.threads import blocks, for_blocks, share
from photolode.core.types import F32, I32

_LANES = 4 * PATH.floats
_CENTROIDS = 512  # whose tables are made and used together


def sweep(left: F32, right: F32, halves: tuple[F32, F32]) -> I32:
    """(len(left), len(right)) int32, for centroids given as their two `halves`."""
    owners = np.zeros((len(left), -(-len(right) // _LANES) * _LANES), np.int32)
    padded = np.pad(right, ((0, owners.shape[1] - len(right)), (0, 0)), "edge")

    def work(rows: slice) -> None:
        least = np.full(owners[rows].shape, np.inf, np.float32)
        for own in blocks(len(halves[0]), _CENTROIDS):
            first = _table(halves[0][own], left[rows], left[0])
            second = _table(halves[1][own], padded, right[0])
            stripes = second.reshape(len(second), -1, _LANES).transpose(1, 0, 2).copy()
            _sweep(first.T.copy(), stripes, own.start, least, owners[rows])

    for_blocks(work, len(left), share(len(left), 128))
    return np.ascontiguousarray(owners[:, : len(right)])


def _table(centroids: F32, words: F32, origin: F32) -> F32:
    """Squared distances less each word's own squared norm, which no centroid changes."""
    moved = centroids - origin
    return matmul(moved, -2 * (words - origin).T) + np.square(moved).sum(axis=1, keepdims=True)


@kernel
def _sweep(rows: F32, stripes: F32, first: int, out_least: F32, out_owners: I32) -> None:
    count, width = rows.shape[1], out_least.shape[1]
    for stripe in range(len(stripes)):
        for i in range(len(rows)):
            cell = i * width + stripe * _LANES
            least, owner = load(out_least, cell, _LANES), load(out_owners, cell, _LANES)
            for c in range(count):
                found = splat(at(rows, i * count + c), _LANES) + load(
                    stripes, (stripe * count + c) * _LANES, _LANES
                )
                wins = found < least
                least = select(wins, found, least)
                owner = select(wins, splat(np.int32(first + c), _LANES), owner)
            store(out_least, cell, least)
            store(out_owners, cell, owner)
