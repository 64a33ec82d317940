"""Dimensionality-recursive vector quantization (Avrithis 2013).

A binary tree over the dimensions. A leaf quantizes one coordinate. A node runs k-means on the 2-D
histogram of its children's labels, without reading the data again, and snaps each centroid to a pair
of their centroids. The paper stops at four 32-D codebooks; here the recursion goes on to one root.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from photolode.clustering import drvq_labels, lloyd
from photolode.clustering.clusterer import Clusterer, Seed, cluster_count, labelled
from photolode.clustering.drvq_nodes import Node, fit_leaf, fit_node
from photolode.clustering.stored import Stored
from photolode.core.checks import as_count
from photolode.core.errors import InputError
from photolode.core.threads import blocks, imap
from photolode.core.types import F64, I32, Ints, Progress, Reals

MAX_INNER_SIZE = 4096  # a node's grid takes some 20 bytes for each pair of its children's centroids
_BINS_PER_CENTROID = 64


class DRVQ(Clusterer):
    """Dimensionality-recursive vector quantization (Avrithis 2013): k-means on a tree of histograms.

    There are fewer than `n_clusters` if the root has fewer non-empty cells. Training keeps a label of one
    byte for each coordinate of the data.

    Args:
        n_clusters, random_state: see `Clusterer`.
        sizes: the centroids of the nodes over 1, 2, up to 4, up to 8, ... dimensions; the last holds for
            all wider ones below the root. Larger ones, up to 4,096, are finer and slower.
        assignment: how `predict` and `labels_` label. "exact" finds the nearest centre, in one addition for
            each centroid of each node. "lookup" takes 2d - 1 table look-ups, whatever k is, and is crude.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        sizes: Sequence[int] = (32, 64, 128, 256, 512, 2048),
        assignment: str = "exact",
        random_state: Seed = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.sizes = sizes
        self.assignment = assignment
        self.random_state = random_state

    def _fit(self, x: Reals, rng: np.random.Generator, progress: Progress) -> lloyd.Clustering:
        k, d = cluster_count(self.n_clusters, x), x.shape[1]
        sizes = [as_count(size, "each of sizes") for size in np.atleast_1d(self.sizes).tolist()]
        if not sizes or max(sizes) > MAX_INNER_SIZE:
            raise InputError(f"sizes must be one or more numbers up to {MAX_INNER_SIZE}, got {self.sizes!r}")
        self._labeller()

        def size_of(span: range) -> int:
            if len(span) == d:
                return k
            size = sizes[min(_height(span), len(sizes) - 1)]
            # The root needs many more cells than centroids, also when it has few dimensions.
            return max(size, min(4 * math.isqrt(k), MAX_INNER_SIZE)) if len(span) >= d // 2 else size

        spans = sorted(_spans(range(d)), key=lambda span: (_height(span), span.start))
        edges = _bin_edges(x, _BINS_PER_CENTROID * size_of(spans[0]))
        histograms: Any = sum(
            imap(lambda rows: drvq_labels.histograms(x[rows], *edges), blocks(len(x), 16_384))
        )
        nodes = {
            span: fit_leaf(
                histograms[span.start], edges[0][span.start], edges[1][span.start], size_of(span), rng
            )
            for span in spans[:d]
        }
        labels = dict(
            zip(
                spans,
                drvq_labels.leaf_labels(x, *edges, np.stack([n.table for n in nodes.values()])),
                strict=False,
            )
        )

        def grow(job: tuple[range, np.random.Generator]) -> tuple[Node, Ints]:
            span, own = job
            left, right = (nodes[child].codebook for child in _children(span))
            first, second = (labels.pop(child) for child in _children(span))
            cells = first.astype(np.int32) * len(right.centers) + second
            counts = np.bincount(cells, minlength=len(left.centers) * len(right.centers))
            node = fit_node(
                left, right, counts.reshape(len(left.centers), -1), size_of(span), own, len(span) < d
            )
            return node, node.table.ravel()[cells]

        done, total = 0, sum(map(len, spans[d:]))
        for height in range(1, _height(range(d)) + 1):
            level = [span for span in spans if _height(span) == height]
            jobs = list(zip(level, rng.spawn(len(level)), strict=True))
            progress("Clustering", done, total)
            for span, grown in zip(level, (imap if len(jobs) > 2 else map)(grow, jobs), strict=True):
                nodes[span], labels[span] = grown
                done += len(span)
        progress("Clustering", total or 1, total or 1)
        self._tree = _flatten(nodes, *edges[:2])
        return labelled(x, nodes[spans[-1]].codebook.centers, self._predict(x), nodes[spans[-1]].rounds)

    def _predict(self, x: Reals) -> I32:
        return self._labeller()(x, self._tree)

    def _learnt(self) -> dict[str, Reals]:
        return self._tree._asdict()

    def _take_learnt(self, stored: Stored, k: int, d: int) -> None:
        self._tree = _restored(stored, k, d)

    def _labeller(self) -> Callable[[Reals, drvq_labels.Tree], I32]:
        if self.assignment not in ("exact", "lookup"):
            raise InputError(f"assignment must be 'exact' or 'lookup', got {self.assignment!r}")
        return drvq_labels.exact if self.assignment == "exact" else drvq_labels.lookup


def _flatten(nodes: dict[range, Node], low: F64, width: F64) -> drvq_labels.Tree:
    number, d = {span: n for n, span in enumerate(nodes)}, len(low)
    children = np.array(
        [[number[child] for child in _children(span)] for span in list(nodes)[d:]], int
    ).reshape(-1, 2)
    ordered = list(nodes.values())
    first_centroid = np.cumsum([0] + [len(node.codebook.centers) for node in ordered])
    parts = [node.parts + first_centroid[pair] for node, pair in zip(ordered[d:], children, strict=True)]
    return drvq_labels.Tree(
        low,
        width,
        children,
        first_centroid,
        np.concatenate([node.codebook.centers[:, 0] for node in ordered[:d]]),
        np.concatenate([np.empty((0, 2), int), *parts], dtype=np.int32),
        np.cumsum([0] + [node.table.size for node in ordered]),
        np.concatenate([node.table.ravel() for node in ordered], dtype=np.int32, casting="unsafe"),
    )


def _restored(stored: Stored, k: int, d: int) -> drvq_labels.Tree:
    """A tree in which every number that the kernels follow stays within its array."""
    low, width = stored.array("low", np.float64, d), stored.array("width", np.float64, d)
    stored.check("width", width > 0)
    children = stored.indices("children", np.int64, d - 1, 2, below=np.arange(d, 2 * d - 1)[:, None])
    first_centroid = stored.array("first_centroid", np.int64, 2 * d)
    sizes = np.diff(first_centroid)
    stored.check("first_centroid", first_centroid[0] == 0, sizes > 0, sizes[-1] == k)
    values = stored.array("values", np.float32, int(first_centroid[d]))
    parts = stored.array("parts", np.int32, int(sizes[d:].sum()), 2)
    pairs = children.repeat(sizes[d:], axis=0)
    stored.check("parts", parts >= first_centroid[pairs], parts < first_centroid[pairs + 1])
    first_entry = stored.array("first_entry", np.int64, 2 * d)
    entries = np.r_[np.full(d, first_entry[1]), sizes[children].prod(axis=1)]
    stored.check("first_entry", first_entry[0] == 0, entries > 0, np.diff(first_entry) == entries)
    tables = stored.array("tables", np.int32, int(first_entry[-1]))
    stored.check("tables", tables.min() >= 0, np.maximum.reduceat(tables, first_entry[:-1]) < sizes)
    return drvq_labels.Tree(low, width, children, first_centroid, values, parts, first_entry, tables)


def _children(span: range) -> tuple[range, range]:
    return span[: len(span) // 2], span[len(span) // 2 :]


def _height(span: range) -> int:
    return (len(span) - 1).bit_length()


def _spans(span: range) -> Iterator[range]:
    yield span
    if len(span) > 1:
        for child in _children(span):
            yield from _spans(child)


def _bin_edges(x: Reals, bins: int) -> tuple[F64, F64, int]:
    """Each dimension's least value and bin width."""
    low, high = x.min(axis=0).astype(np.float64), x.max(axis=0).astype(np.float64)
    return low, np.maximum(high - low, 1e-30) / bins, bins
