"""Randomized kd-trees searched through one queue (Silpa-Anan & Hartley 2008; Muja & Lowe 2009).

A node splits at the mean of a dimension drawn from the five of largest variance. A search descends
every tree, then follows the skipped branches, nearest first, until `checks` distinct points are
measured. The dimensions are the points' leading principal axes, as Silpa-Anan and Hartley propose.
Unlike FLANN's, a leaf holds several points: they cost less than the queue work that they save.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from photolode.core.assign import Centers
from photolode.core.bytesearch import MOST_COLUMNS, ByteCenters
from photolode.core.checks import direct, floats
from photolode.core.distance import matmul, squared_distance
from photolode.core.jit import kernel, subroutine
from photolode.core.pca import fit_pca
from photolode.core.simd import at, prefetch
from photolode.core.threads import blocks, for_blocks, imap, share
from photolode.core.topk import Nearest, distance_of, index_of, new_heaps, offer, pack, pop, push, results
from photolode.core.types import F32, I32, I64, U8, Direct, Reals

_AXES = 32
_CHOICES = 5
_SAMPLES = 100
_SORTED_QUERIES = 1 << 19  # a memory map is read at random within so many rows
# An inner node's children are `first` and `first + 1`; a leaf (dim -1) holds members[first:last].
_NODE = np.dtype([("dim", np.int32), ("split", np.float32), ("first", np.int32), ("last", np.int32)])
_Nodes = NDArray[np.void]  # of that type


class KDForest:
    def __init__(self, points: Reals, trees: int, rng: np.random.Generator, leaf_size: int = 8) -> None:
        """Contiguous uint8 or float32 `points` are not copied."""
        self.points = direct(points)
        n = len(points)
        self._axes = floats(fit_pca(points[:: n // 2048 + 1]).axes[:, :_AXES])
        coordinates = matmul(points, self._axes)
        self._members = np.empty((trees, n), np.int32)

        def grow(job: tuple[I32, np.random.Generator]) -> _Nodes:
            members, own = job
            members[:], nodes = own.permutation(n), np.empty(2 * n, _NODE)
            draws = own.integers(_CHOICES, size=2 * n, dtype=np.uint8)
            return nodes[: _build(coordinates, draws, leaf_size, members, nodes)].copy()

        grown = list(imap(grow, zip(self._members, rng.spawn(trees), strict=True)))
        self._roots = np.cumsum([0] + [len(nodes) for nodes in grown[:-1]])
        for tree, nodes in enumerate(grown):  # make the trees one array
            nodes["first"] += np.where(nodes["dim"] < 0, tree * n, self._roots[tree])
            nodes["last"] += tree * n
        self._nodes = np.concatenate(grown)

    def search(self, x: Reals, k: int, checks: int) -> Nearest:
        """The `k` nearest among `checks` measured points.

        With `checks` at least the number of points, the search is exact.
        """
        heaps = new_heaps(len(x), k)
        forest = self.points, self._nodes, self._roots, self._members, min(checks, len(self.points))
        self._by_leaf(x, lambda rows, queries, places: _search(queries, places, rows, *forest, heaps))
        return results(heaps)

    def assign(self, x: Reals, checks: int) -> tuple[I32, F32]:
        """Each row's nearest point and its squared distance, measuring whole leaves up to `checks` points.

        A leaf is measured against all the rows that reach it at once, in `assign`'s register tile. With
        large leaves a check then costs a twentieth of `search`'s, so a point that two trees both
        offer is measured, and counted, twice. The first leaf is measured whatever its size.
        """
        centers = Centers(self.points)
        if checks >= len(self.points):
            return centers.assign(x)
        labels, distances = np.empty(len(x), np.int32), np.empty(len(x), np.float32)
        is_leaf = self._nodes["dim"] < 0
        offsets = np.append(np.sort(self._nodes["first"][is_leaf]), self._members.size)
        leaf_of = np.searchsorted(offsets, self._nodes["first"])
        most = 2 * checks * (len(offsets) - 1) // self._members.size + 1
        members, in_bytes = self._members.ravel(), None
        if x.dtype == self.points.dtype == np.uint8 and x.shape[1] <= MOST_COLUMNS:
            sizes = np.diff(offsets)
            leaf_points = self.points[members].view(np.uint8)
            in_bytes = ByteCenters(leaf_points, np.arange(len(sizes)).repeat(sizes), len(sizes))

        def work(rows: I64, queries: F32, places: F32) -> None:
            leaves = np.full((len(rows), most), -1)
            _list_leaves(places, self._nodes, self._roots, leaf_of, checks, leaves)
            if in_bytes:
                found, slots = in_bytes.nearest(x[rows].view(np.uint8), 1, leaves)
                labels[rows] = members[slots[:, 0]]
            else:
                found, nearest = centers.nearest_in_cells(queries, 1, leaves, offsets, members)
                labels[rows] = nearest[:, 0]
            distances[rows] = found[:, 0]

        self._by_leaf(x, work)
        return labels, distances

    def _by_leaf(self, x: Reals, work: Callable[[I64, F32, F32], None]) -> None:
        """Call `work(rows, queries, their coordinates)` on the pool, for queries of neighbouring leaves.

        Those measure much the same points, which then stay in the cache.
        """
        leaves = np.empty(len(x), np.int32)
        for_blocks(
            lambda part: _first_leaves(matmul(x[part], self._axes), self._nodes, leaves[part]), len(x), 16_384
        )
        runs = imap(lambda part: part.start + np.argsort(leaves[part]), blocks(len(x), _SORTED_QUERIES))
        order = np.concatenate([np.empty(0, np.int64), *runs])

        def run(part: slice) -> None:
            queries = floats(x[order[part]])
            work(order[part], queries, matmul(queries, self._axes))

        for_blocks(run, len(x), min(share(len(x), 64), 8192))


@subroutine
def _choose_split(points: F32, members: I32, draw: int, mean: F32, spread: F32) -> int:
    """The dimension to split; its mean is left in `mean`. The members are in random order."""
    count, d = min(len(members), _SAMPLES), points.shape[1]
    mean[:] = 0
    spread[:] = 0
    for i in range(count):
        for j in range(d):
            mean[j] += at(points, members[i] * d + j)
    for j in range(d):
        mean[j] /= count
    for i in range(count):
        for j in range(d):
            spread[j] += (at(points, members[i] * d + j) - mean[j]) ** 2
    chosen = 0
    for _ in range(draw % d + 1):
        widest = 0
        for j in range(d):
            if spread[j] > spread[widest]:
                widest = j
        if spread[widest] > 0:  # never trade a varying dimension for a constant one
            chosen = widest
        spread[widest] = 0
    return chosen


@kernel
def _build(points: F32, draws: U8, leaf_size: int, out_members: I32, out_nodes: _Nodes) -> int:
    """Grow one tree breadth first; return its number of nodes."""
    mean, spread = np.empty(points.shape[1], np.float32), np.empty(points.shape[1], np.float32)
    above = np.empty(len(points), np.int32)
    out_nodes[0]["first"], out_nodes[0]["last"] = 0, len(points)
    index, count = 0, 1
    while index < count:
        node = out_nodes[index]
        first, last = node["first"], node["last"]
        node["dim"] = -1
        if last - first > leaf_size:
            dim = _choose_split(points, out_members[first:last], draws[index], mean, spread)
            middle, held = first, 0
            for i in range(first, last):  # a stable partition, which keeps the order random
                member = out_members[i]
                below = points[member, dim] < mean[dim]
                out_members[middle] = above[held] = member
                middle, held = middle + below, held + (not below)
            for i in range(held):
                out_members[middle + i] = above[i]
            if not first < middle < last:  # duplicates
                middle = (first + last) // 2
            node["dim"], node["split"], node["first"] = dim, mean[dim], count
            out_nodes[count]["first"], out_nodes[count]["last"] = first, middle
            out_nodes[count + 1]["first"], out_nodes[count + 1]["last"] = middle, last
            count += 2
        index += 1
    return count


@kernel
def _first_leaves(queries: F32, nodes: _Nodes, out: I32) -> None:
    for q in range(len(queries)):
        node = nodes[0]
        while node["dim"] >= 0:
            node = nodes[node["first"] + (queries[q, node["dim"]] >= node["split"])]
        out[q] = node["first"]


@subroutine
def _plant(roots: I64, queue: I64) -> int:
    for size, root in enumerate(roots):
        push(queue, size, pack(0.0, root))
    return len(roots)


@subroutine
def _next_leaf(query: F32, nodes: _Nodes, queue: I64, size: int) -> tuple[int, int]:
    """Descend the nearest branch, queueing those it skips; return the leaf and the queue's new size."""
    key, index = distance_of(queue[0]), index_of(queue[0])
    size = pop(queue, size)
    while nodes[index]["dim"] >= 0:
        node = nodes[index]
        gap = at(query, node["dim"]) - node["split"]
        size = push(queue, size, pack(key + gap * gap, node["first"] + (gap < 0)))
        index = node["first"] + (gap >= 0)
    return index, size


@kernel
def _list_leaves(coordinates: F32, nodes: _Nodes, roots: I64, leaf_of: I64, checks: int, out: I64) -> None:
    queue = np.empty(len(nodes), np.int64)
    for q in range(len(out)):
        size, count = _plant(roots, queue), 0
        for visit in range(out.shape[1]):
            leaf, size = _next_leaf(coordinates[q], nodes, queue, size)
            count += nodes[leaf]["last"] - nodes[leaf]["first"]
            if count > checks and visit:
                break
            out[q, visit] = leaf_of[leaf]
            if not size:
                break


@kernel
def _search(
    queries: F32,
    coordinates: F32,
    rows: I64,
    points: Direct,
    nodes: _Nodes,
    roots: I64,
    members: I32,
    checks: int,
    out_heaps: I64,
) -> None:
    d = points.shape[1]
    queue = np.empty(len(nodes), np.int64)
    last_seen_by = np.full(len(points), -1, np.int32)
    chosen = np.empty(checks + 1, np.int32)
    for q in range(len(queries)):
        size, count = _plant(roots, queue), 0
        while count < checks:
            leaf, size = _next_leaf(coordinates[q], nodes, queue, size)
            node = nodes[leaf]
            for i in range(node["first"], node["last"]):
                point = chosen[count] = at(members, i)
                count += last_seen_by[point] != q
                last_seen_by[point] = q
                if count == checks:
                    break
        heap = out_heaps[rows[q]]
        for i in range(checks):
            for column in range(0, d, 64 // points.itemsize):
                prefetch(points, chosen[min(i + 4, checks - 1)] * d + column)
            offer(heap, pack(squared_distance(queries, q, points, chosen[i]), chosen[i]))
