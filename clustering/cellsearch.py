"""The search of IQ-means (Avrithis et al. 2015): centres claim a grid's cells, nearest first."""

import functools

import numpy as np

from photolode.clustering.grid import Grid
from photolode.core import multisequence, topk
from photolode.core.assign import nearest
from photolode.core.jit import kernel
from photolode.core.threads import blocks, imap, share
from photolode.core.topk import EMPTY, distance_of, index_of, pack
from photolode.core.types import F32, F64, I32, I64

_FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS = 7, 20  # of a centre in dynamic IQ-means, itself included


def windows(grid: Grid, centers: F32, window: int) -> tuple[I64, I64]:
    """For each half, the sorted `topk` keys of every centre's nearest codewords."""
    found = (
        nearest(half, words, window) for half, words in zip(grid.halves(centers), grid.codewords, strict=True)
    )
    rows, columns = (topk.keys(distances, ids) for distances, ids in found)
    return rows, columns


def claim(grid: Grid, keys: tuple[I64, I64], target: float, residents: I32 | None = None) -> tuple[I32, I32]:
    """Each cell's owner, or -1; and, given each cell's resident centre, those that every centre met."""
    k = len(keys[0])
    neighbours = np.full((k, 0 if residents is None else _MOST_NEIGHBOURS), -1, np.int32)
    registry = np.empty(0, np.int32) if residents is None else residents

    def search(own: slice) -> I64:
        claims = np.full(len(grid.counts), EMPTY)
        _search(
            keys[0][own],
            keys[1][own],
            own.start,
            grid.slots,
            grid.counts,
            target,
            registry,
            claims,
            neighbours[own],
        )
        return claims

    best = functools.reduce(np.minimum, imap(search, blocks(k, share(k, 256))))
    return best.astype(np.int32), neighbours  # the low half of a key is its centre, and EMPTY's is -1


@kernel
def _search(
    rows: I64,
    columns: I64,
    first: int,
    slots: I32,
    counts: F64,
    target: float,
    residents: I32,
    out_claims: I64,
    out_neighbours: I32,
) -> None:
    done, queue = np.empty(rows.shape[1], np.int64), np.empty(rows.shape[1], np.int64)
    dynamic = len(residents) > 0
    for center in range(len(rows)):
        size, seen, met = multisequence.start(done, queue), 0.0, 0
        while size and met < _MOST_NEIGHBOURS and (seen < target or (dynamic and met < _FEWEST_NEIGHBOURS)):
            i, j, size = multisequence.next_cell(rows[center], columns[center], done, queue, size)
            row, column = rows[center, i], columns[center, j]
            slot = slots[index_of(row), index_of(column)]
            if slot >= 0:  # its points count whether or not this centre wins them
                key = pack(distance_of(row) + distance_of(column), first + center)
                out_claims[slot] = min(out_claims[slot], key)
                seen += counts[slot]
            if dynamic and residents[index_of(row) * len(slots) + index_of(column)] >= 0:
                out_neighbours[center, met] = residents[index_of(row) * len(slots) + index_of(column)]
                met += 1
