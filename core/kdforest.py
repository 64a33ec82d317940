"""Randomized kd-trees searched through one queue (Silpa-Anan & Hartley 2008; Muja & Lowe 2009).

A node splits at the mean of a dimension drawn from the five of largest variance. A search descends
every tree, then follows the skipped branches, nearest first, until `checks` distinct points are
measured. Unlike FLANN's, a leaf holds several points: they cost less than the queue work they save.
"""

import numpy as np

from photolode.core.checks import floats
from photolode.core.distance import squared_distance
from photolode.core.jit import kernel, subroutine
from photolode.core.simd import at, prefetch
from photolode.core.threads import for_blocks, imap
from photolode.core.topk import distance_of, index_of, new_heaps, offer, pack, pop, push, results
from photolode.core.types import Array

_CHOICES = 5
_SAMPLES = 100
# An inner node's children are `first` and `first + 1`; a leaf (dim -1) holds members[first:last].
_NODE = np.dtype([("dim", np.int32), ("split", np.float32), ("first", np.int32), ("last", np.int32)])


class KDForest:
    def __init__(self, points: Array, trees: int, rng: np.random.Generator, leaf_size: int = 8) -> None:
        self.points = floats(points)
        n = len(points)
        self._members = np.stack([rng.permutation(n) for _ in range(trees)]).astype(np.int32)
        draws = rng.integers(_CHOICES, size=(trees, 2 * n), dtype=np.uint8)

        def grow(tree: int) -> Array:
            nodes = np.empty(2 * n, _NODE)
            return nodes[: _build(self.points, draws[tree], leaf_size, self._members[tree], nodes)]

        grown = list(imap(grow, range(trees)))
        self._roots = np.cumsum([0] + [len(nodes) for nodes in grown[:-1]])
        for tree, nodes in enumerate(grown):  # make the trees one array
            nodes["first"] += np.where(nodes["dim"] < 0, tree * n, self._roots[tree])
            nodes["last"] += tree * n
        self._nodes = np.concatenate(grown)

    def search(self, x: Array, k: int, checks: int) -> tuple[Array, Array]:
        """The `k` nearest among `checks` measured points, as `topk.results` gives them.

        With `checks` at least the number of points, the search is exact.
        """
        heaps = new_heaps(len(x), k)
        forest = self.points, self._nodes, self._roots, self._members
        checks = min(checks, len(self.points))

        def work(rows: slice) -> None:
            queries = floats(x[rows])
            leaves = np.empty(len(queries), np.int32)
            _first_leaves(queries, self._nodes, leaves)
            # Queries of neighbouring leaves measure much the same points, which then stay in the cache.
            _search(queries, np.argsort(leaves), *forest, checks, heaps[rows])

        for_blocks(work, len(x), 16_384)
        return results(heaps)


@subroutine
def _choose_split(points: Array, members: Array, draw: int, mean: Array, spread: Array) -> int:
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
def _build(points: Array, draws: Array, leaf_size: int, out_members: Array, out_nodes: Array) -> int:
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
def _first_leaves(queries: Array, nodes: Array, out: Array) -> None:
    for q in range(len(queries)):
        node = nodes[0]
        while node["dim"] >= 0:
            node = nodes[node["first"] + (queries[q, node["dim"]] >= node["split"])]
        out[q] = node["first"]


@kernel
def _search(
    queries: Array,
    order: Array,
    points: Array,
    nodes: Array,
    roots: Array,
    members: Array,
    checks: int,
    out_heaps: Array,
) -> None:
    d = points.shape[1]
    queue = np.empty(len(nodes), np.int64)
    last_seen_by = np.full(len(points), -1, np.int32)
    chosen = np.empty(checks + 1, np.int32)
    for q in order:
        size = count = 0
        for root in roots:
            size = push(queue, size, pack(0.0, root))
        while count < checks:
            key, node = distance_of(queue[0]), nodes[index_of(queue[0])]
            size = pop(queue, size)
            while node["dim"] >= 0:
                gap = at(queries, q * d + node["dim"]) - node["split"]
                size = push(queue, size, pack(key + gap * gap, node["first"] + (gap < 0)))
                node = nodes[node["first"] + (gap >= 0)]
            for i in range(node["first"], node["last"]):
                point = chosen[count] = at(members, i)
                count += last_seen_by[point] != q
                last_seen_by[point] = q
                if count == checks:
                    break
        heap = out_heaps[q]
        for i in range(checks):
            for column in range(0, d, 16):
                prefetch(points, chosen[min(i + 4, checks - 1)] * d + column)
            offer(heap, pack(squared_distance(queries, q, points, chosen[i]), chosen[i]))
