"""Hierarchical k-means, the vocabulary tree (Nistér & Stewénius 2006).

k-means with b branches, again in each branch, down to b^L leaves. For any other number of leaves,
a node shares its quota evenly among its branches, as far as their points go.
"""

import numpy as np
from numpy.typing import ArrayLike

from photolode.clustering import lloyd
from photolode.clustering.clusterer import Clusterer, Seed, cluster_count, labelled
from photolode.clustering.stored import Stored
from photolode.core.checks import as_count, direct
from photolode.core.distance import squared_distance
from photolode.core.jit import kernel
from photolode.core.threads import for_blocks, imap
from photolode.core.types import F32, I32, I64, Direct, Progress, Reals


class HKM(Clusterer):
    """Hierarchical k-means (Nistér & Stewénius 2006): k-means again within each cluster.

    `predict` descends the tree greedily, in at most b · L distances, and so may miss the nearest leaf.

    Args:
        n_clusters: the leaves; fewer where the points are not distinct enough.
        branching: b, the branches of a node. A wider tree is slower, and misses less often.
        max_iter: the most rounds of each node's k-means.
        random_state: see `Clusterer`.

    Attributes:
        node_centers_: (nodes, d) float32, level by level, as `decision_path` numbers them; 0 is the root.
    """

    def __init__(
        self, n_clusters: int = 8, *, branching: int = 10, max_iter: int = 15, random_state: Seed = None
    ) -> None:
        self.n_clusters = n_clusters
        self.branching = branching
        self.max_iter = max_iter
        self.random_state = random_state

    def decision_path(self, X: ArrayLike) -> I32:
        """The way of each row down the tree. `X` and the errors are as for `predict`.

        Returns:
            (n, depth) int32: the nodes below the root that each row passes, then -1 once it is at a leaf.
        """
        return self._descend(self._checked(X))

    def _fit(self, x: Reals, rng: np.random.Generator, progress: Progress) -> lloyd.Clustering:
        k, rounds = cluster_count(self.n_clusters, x), as_count(self.max_iter, "max_iter")
        branching = as_count(self.branching, "branching", least=2)

        def split(job: tuple[tuple[I64, int], np.random.Generator]) -> list[tuple[F32, I64, int]]:
            """Each child's centre, rows and quota."""
            (rows, quota), own = job
            if quota == 1:
                return []
            found = lloyd.kmeans(
                x if len(rows) == len(x) else direct(x[rows]), min(branching, quota), own, rounds
            )
            sizes = np.bincount(found.labels, minlength=len(found.centers))
            quotas = _share_out(quota, sizes)
            branches = [(found.centers[i], rows[found.labels == i], quotas[i]) for i in np.flatnonzero(sizes)]
            return branches if len(branches) > 1 else []

        centers, counts = [x.mean(axis=0, dtype=np.float64)], []
        level, leaves, depth = [(np.arange(len(x)), k)], 0, 0
        labels = np.empty(len(x), np.int32)
        while level:
            progress("Clustering", depth, max(depth, int(np.ceil(np.log(k) / np.log(branching)))) + 1)
            jobs = list(zip(level, rng.spawn(len(level)), strict=True))
            below = []
            # The root alone is large enough to use all the threads itself.
            for (rows, _), branches in zip(level, (imap if depth else map)(split, jobs), strict=True):
                counts.append(len(branches))
                centers += [center for center, _, _ in branches]
                below += [(members, quota) for _, members, quota in branches]
                if not branches:
                    labels[rows], leaves = leaves, leaves + 1
            level, depth = below, depth + 1
        progress("Clustering", depth, depth)
        self._plant(np.array(centers, np.float32), np.cumsum([1, *counts], dtype=np.int64))
        return labelled(x, self.node_centers_[self._leaves], labels, self._depth)

    def _plant(self, centers: F32, children: I64) -> None:
        """Node i has the children `children[i]:children[i + 1]`."""
        self.node_centers_, self._children = centers, children
        self._leaves = np.flatnonzero(np.diff(children) == 0)  # the node of each cluster
        self._depth, first = 0, 1  # of a level
        while first < len(centers):
            self._depth, first = self._depth + 1, children[first]

    def _learnt(self) -> dict[str, Reals]:
        return {"node_centers": self.node_centers_, "children": self._children}

    def _take_learnt(self, stored: Stored, k: int, d: int) -> None:
        centers = stored.array("node_centers", np.float32, None, d)
        nodes = len(centers)
        children = stored.array("children", np.int64, nodes + 1)
        counts, later = np.diff(children), children[:-1] > np.arange(nodes)
        stored.check(
            "children", children[[0, -1]] == (1, nodes), counts >= 0, later, (counts == 0).sum() == k
        )
        self._plant(centers, children)

    def _predict(self, x: Reals) -> I32:
        return np.searchsorted(self._leaves, self._descend(x).max(axis=1, initial=0)).astype(np.int32)

    def _descend(self, x: Reals) -> I32:
        paths = np.full((len(x), self._depth), -1, np.int32)
        for_blocks(
            lambda rows: _descend(direct(x[rows]), self.node_centers_, self._children, paths[rows]),
            len(x),
            8192,
        )
        return paths


def _share_out(quota: int, sizes: I64) -> I64:
    """As evenly as can be, giving none more than its size."""
    quotas = np.zeros(len(sizes), int)
    for done, branch in enumerate(np.argsort(sizes, kind="stable")):
        quotas[branch] = min(sizes[branch], (quota - quotas.sum()) // (len(sizes) - done))
    return quotas


@kernel
def _descend(x: Direct, centers: F32, children: I64, out: I32) -> None:
    for row in range(len(x)):
        node, level = 0, 0
        while children[node] < children[node + 1]:
            best, least = children[node], np.inf
            for child in range(children[node], children[node + 1]):
                distance = squared_distance(centers, child, x, row)
                if distance < least:
                    best, least = child, distance
            out[row, level] = node = best
            level += 1
