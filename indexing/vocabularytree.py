"""Scoring with a vocabulary tree (Nistér & Stewénius 2006).

Node i weighs ln(N / N_i), where N_i images have a descriptor through it. An image is its counts
times the weights, L1-normalised. Then |q - d|₁ = 2 + Σ (|q_i - d_i| - q_i - d_i) over the nodes that
both have, which inverted files give.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from photolode.clustering.hkm import HKM
from photolode.core.checks import as_count
from photolode.core.topk import largest
from photolode.core.types import Array


class VocabularyTree:
    def __init__(self, tree: HKM, images: Iterable[Any], levels: int = 1) -> None:
        """Index `images`, each an (n, d) array of descriptors, on the lowest `levels` of a fitted tree."""
        self._tree, self._levels = tree, as_count(levels, "levels")
        rows = [self._counts(image) for image in images]
        counts = sparse.vstack([sparse.csr_array((0, len(tree.node_centers_))), *rows]).tocsc()
        holders = np.diff(counts.indptr)
        self._weights = np.log(max(len(rows), 1) / np.maximum(holders, 1)) * (holders > 0)
        self._lists = self._vectors(counts).tocsc()

    def search(self, descriptors: Any, k: int = 10) -> tuple[Array, Array]:
        """The L1 distances, ascending from 0 to 2, and the positions of the `k` nearest images."""
        query = self._vectors(self._counts(descriptors)).tocoo()
        shared = self._lists[:, query.col].tocoo()
        q, d = query.data[shared.col], shared.data
        distances = 2 + np.bincount(shared.row, np.abs(q - d) - q - d, shared.shape[0])
        best = largest(-distances, as_count(k, "k"))
        return distances[best], best

    def _counts(self, descriptors: Any) -> sparse.csr_array:
        paths = self._tree.decision_path(descriptors)
        lowest = np.arange(paths.shape[1]) >= (paths >= 0).sum(axis=1, keepdims=True) - self._levels
        nodes = paths[lowest & (paths >= 0)]
        shape = 1, len(self._tree.node_centers_)
        return sparse.csr_array((np.ones(len(nodes)), (np.zeros_like(nodes), nodes)), shape=shape)

    def _vectors(self, counts: sparse.sparray) -> sparse.sparray:
        weighted = counts * self._weights
        return weighted * (1 / np.maximum(weighted.sum(axis=1), 1e-30))[:, None]
