"""Exact nearest centres, with the selection fused into the tile so that no distance matrix exists.

Centres are ranked by |c|²/2 - x·c. Both sides are first moved to a point amid the centres, because
far from the origin that difference would cancel in float32. Ties go to the lower index.
"""

import numpy as np

from photolode.core.checks import floats
from photolode.core.distance import BLOCK, ROWS, new_block, six_from, squared_distance, store_tile, tile
from photolode.core.jit import kernel, subroutine
from photolode.core.simd import Vector, at, bits, load, lowest_bit, select, splat, store
from photolode.core.threads import for_blocks, share
from photolode.core.topk import EMPTY, distance_of, index_of, new_heaps, offer, pack, results
from photolode.core.types import Array, Float32

_FEW_POINTS = 8  # below this, preparing the centres costs more than the tile saves


class Centers:
    """(k, d) centres, prepared for many searches."""

    def __init__(self, centers: Array) -> None:
        self.values = floats(centers)
        # A median of actual coordinates keeps whole-numbered data, and so its ties, exact.
        sample = np.sort(self.values[:: len(centers) // 16 + 1], axis=0)
        self._origin = sample[len(sample) // 2]
        self._moved = self.values - self._origin
        self._half_norms = np.einsum("ij,ij->i", self._moved, self._moved) / 2
        self._chunk = 64 * int(np.clip(4_000_000 // self.values.size, 2, 256))

    def assign(self, x: Array) -> tuple[Array, Array]:
        """Each row's nearest centre (int32) and its squared distance (float32)."""
        labels, distances = np.empty(len(x), np.int32), np.empty(len(x), np.float32)

        def work(rows: slice) -> None:
            prepared = self.values, self._origin, self._moved, self._half_norms
            _assign(floats(x[rows]), *prepared, labels[rows], distances[rows], new_block(x.shape[1]))

        for_blocks(work, len(x), self._chunk)
        return labels, distances

    def nearest(self, x: Array, k: int) -> tuple[Array, Array]:
        """Squared distances and indices of each row's `k` nearest centres, as `topk.results` gives them."""
        count = len(self.values)
        one_cell = np.zeros((len(x), 1), np.int64), np.array([0, count]), np.arange(count, dtype=np.int32)
        return self._search(x, k, *one_cell, min(share(len(x), 128), self._chunk))

    def nearest_in_cells(
        self, x: Array, k: int, cells: Array, offsets: Array, members: Array
    ) -> tuple[Array, Array]:
        """As `nearest`, within each row's (n, probes) int64 `cells`, where -1 is none.

        Cell c holds the centres `members[offsets[c]:offsets[c + 1]]`. Cells may overlap only if `k` is 1.
        """
        return self._search(x, k, cells, offsets, members, min(share(len(x), 512), 8192))

    def _search(
        self, x: Array, k: int, cells: Array, offsets: Array, members: Array, chunk: int
    ) -> tuple[Array, Array]:
        heaps = new_heaps(len(x), k)

        def work(rows: slice) -> None:
            prepared = self.values, self._origin, self._moved, self._half_norms
            _search(
                floats(x[rows]), *prepared, cells[rows], offsets, members, heaps[rows], new_block(x.shape[1])
            )

        for_blocks(work, len(x), chunk)
        return results(heaps)


def assign(x: Array, centers: Array) -> tuple[Array, Array]:
    """`Centers.assign`, for one use."""
    return Centers(centers).assign(x)


def nearest(x: Array, centers: Array, k: int) -> tuple[Array, Array]:
    """`Centers.nearest`, for one use."""
    if len(x) >= _FEW_POINTS and len(centers):
        return Centers(centers).nearest(x, k)
    heaps = new_heaps(len(x), k)
    _scan(floats(x), floats(centers), heaps)
    return results(heaps)


@subroutine
def _put(x: Array, row: int, origin: Array, block: Array, lane: int) -> Float32:
    """Write a moved and negated row into a lane; return half its squared norm."""
    d = x.shape[1]
    norm = np.float32(0)
    for i in range(d):
        value = at(origin, i) - at(x, row * d + i)
        store(block, i * BLOCK + lane, splat(value, 1))
        norm += value * value
    return norm * np.float32(0.5)


@subroutine
def _closer(best: tuple[Vector, Vector], scores: Vector, center: int) -> tuple[Vector, Vector]:
    wins = scores < best[0]
    return select(wins, scores, best[0]), select(wins, splat(np.int32(center), BLOCK), best[1])


@kernel
def _assign(
    x: Array,
    centers: Array,
    origin: Array,
    moved: Array,
    half_norms: Array,
    out_labels: Array,
    out_distances: Array,
    out_block: Array,
) -> None:
    least, winners = np.empty(BLOCK, np.float32), np.zeros(BLOCK, np.int32)
    for top in range(0, len(x), BLOCK):
        count = min(BLOCK, len(x) - top)
        for lane in range(count):
            _put(x, top + lane, origin, out_block, lane)
        least[:] = np.inf
        for first in range(0, len(centers), ROWS):
            s0, s1, s2, s3, s4, s5 = tile(out_block, moved, six_from(first, len(centers) - 1), half_norms)
            # The running best lives in memory, since the tile needs the registers.
            best = load(least, 0, BLOCK), load(winners, 0, BLOCK)
            best = _closer(_closer(_closer(best, s0, first), s1, first + 1), s2, first + 2)
            best = _closer(_closer(_closer(best, s3, first + 3), s4, first + 4), s5, first + 5)
            store(least, 0, best[0])
            store(winners, 0, best[1])
        for lane in range(count):
            out_labels[top + lane] = winners[lane]
            out_distances[top + lane] = squared_distance(x, top + lane, centers, winners[lane])


@subroutine
def _sort_visitors(cells: Array, offsets: Array, visitors: Array) -> None:
    """A counting sort: the rows that visit cell c become `visitors[offsets[c]:offsets[c + 1]]`."""
    for i in range(cells.size):
        if at(cells, i) >= 0:
            offsets[at(cells, i) + 2] += 1
    for cell in range(2, len(offsets)):
        offsets[cell] += offsets[cell - 1]
    for row in range(len(cells)):
        for cell in cells[row]:
            if cell >= 0:
                visitors[offsets[cell + 1]] = row
                offsets[cell + 1] += 1


@kernel
def _search(
    x: Array,
    centers: Array,
    origin: Array,
    moved: Array,
    half_norms: Array,
    cells: Array,
    offsets: Array,
    members: Array,
    out_heaps: Array,
    out_block: Array,
) -> None:
    """Cell by cell, so that the rows which visit one fill the lanes together."""
    visitor_offsets, visitors = np.zeros(len(offsets) + 1, np.int64), np.empty(cells.size, np.int32)
    _sort_visitors(cells, visitor_offsets, visitors)
    own, bounds = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    found = np.empty((ROWS, BLOCK), np.float32)
    for cell in range(len(offsets) - 1):
        end = offsets[cell + 1]
        for top in range(visitor_offsets[cell], visitor_offsets[cell + 1], BLOCK):
            bounds[:] = -np.inf  # so that unused lanes never pass
            for lane in range(min(BLOCK, visitor_offsets[cell + 1] - top)):
                own[lane] = _put(x, visitors[top + lane], origin, out_block, lane)
                bounds[lane] = distance_of(out_heaps[visitors[top + lane], 0]) - own[lane]
            for first in range(offsets[cell], end, ROWS):
                a, b, c, d, e, f = six_from(first, end - 1)
                chosen = (
                    at(members, a),
                    at(members, b),
                    at(members, c),
                    at(members, d),
                    at(members, e),
                    at(members, f),
                )
                store_tile(found, tile(out_block, moved, chosen, half_norms))
                for r in range(min(ROWS, end - first)):
                    passed = bits(load(found, r * BLOCK, BLOCK) <= load(bounds, 0, BLOCK))
                    while passed:
                        lane = lowest_bit(passed)
                        passed &= passed - 1
                        heap = out_heaps[visitors[top + lane]]
                        offer(heap, pack(found[r, lane] + own[lane], members[first + r]))
                        bounds[lane] = distance_of(heap[0]) - own[lane]
    for row in range(len(x)):  # the heaps hold halves of rounded distances: measure the winners directly
        for slot in range(out_heaps.shape[1]):
            if out_heaps[row, slot] != EMPTY:
                center = index_of(out_heaps[row, slot])
                out_heaps[row, slot] = pack(squared_distance(x, row, centers, center), center)


@kernel
def _scan(x: Array, centers: Array, out_heaps: Array) -> None:
    for center in range(len(centers)):
        for row in range(len(x)):
            offer(out_heaps[row], pack(squared_distance(x, row, centers, center), center))
