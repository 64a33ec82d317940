"""Scoring with a vocabulary tree (Nistér & Stewénius 2006).

Node i weighs ln(N / N_i), where N_i images have a descriptor through it. An image is its counts
times the weights, L1-normalised. Then |q - d|₁ = 2 + Σ (|q_i - d_i| - q_i - d_i) over the nodes that
both have, which inverted files give.
"""

import copy
from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from photolode.clustering.clusterer import clusterer_contents, restore_clusterer
from photolode.clustering.hkm import HKM
from photolode.clustering.stored import Stored
from photolode.core import arrayfile
from photolode.core.checks import as_count, as_ids, as_vectors
from photolode.core.errors import FormatError, InputError
from photolode.core.threads import imap
from photolode.core.topk import largest
from photolode.core.types import F32, F64, I64
from photolode.indexing.nested import Contents
from photolode.indexing.storable import Loadable
from photolode.indexing.vocabulary import each_image


class VocabularyTree(Loadable):
    """Image search by the nodes of an `HKM` that descriptors pass (Nistér & Stewénius 2006).

    An image is an (n, d) array of local descriptors. The nodes' weights depend on all images, so the first
    search after `add` works them out again.

    Args:
        tree: a fitted `HKM`. Fitting it anew does not reach this index.
        levels: the lowest levels that score; 1 is the leaves. With more, near leaves match in part.

    Raises:
        InputError: `tree` is not a fitted `HKM`, or `levels` is below 1.
    """

    _KIND = "vocabulary tree"

    def __init__(self, tree: HKM, *, levels: int = 1) -> None:
        if not isinstance(tree, HKM) or not hasattr(tree, "node_centers_"):
            raise InputError("tree must be a fitted HKM, such as HKM(1000).fit(descriptors)")
        self._levels = as_count(levels, "levels")
        self._tree = copy.copy(tree)  # the caller may fit theirs anew
        self._tree.labels_ = np.empty(0, np.int32)  # those of the training rows are of no use here
        # For each `add`, its (images, nodes) counts and its ids.
        self._parts = [
            (sparse.csr_array((0, len(tree.node_centers_)), dtype=np.int32), np.empty(0, np.int64))
        ]
        self._count = 0
        self._ready: tuple[F64, sparse.csc_array, I64] | None = None  # weights, inverted lists and ids

    def __len__(self) -> int:
        return self._count

    def add(self, images: Iterable[ArrayLike], ids: ArrayLike | None = None) -> Self:
        """Keep `images`, each an (n, d) array of descriptors, and return this index.

        Args:
            ids: a signed 64-bit integer other than -1 for each. By default they run on from `len(index)`.

        Raises:
            InputError: an image or the ids are not valid. Nothing is added.
        """
        rows = list(imap(self._counts, each_image(images)))
        names = as_ids(ids, len(rows), len(self))
        if rows:
            self._parts.append((sparse.vstack(rows, "csr"), names))
            self._count, self._ready = self._count + len(rows), None
        return self

    def search(self, descriptors: ArrayLike, k: int = 10) -> tuple[F32, I64]:
        """Find the up to `k` nearest images to an image's (n, d) `descriptors`.

        Returns:
            Their float32 L1 distances, ascending from 0 to 2, and their int64 ids, both of one dimension. An
            image that shares no weighted node with the query is at 2. Ties go to the one added first.

        Raises:
            InputError: `descriptors` do not suit the tree, or `k` is below 1.
        """
        counts, k = self._counts(descriptors), as_count(k, "k")
        weights, lists, ids = self._ready = self._ready or self._inverted()
        query = _vectors(counts, weights).tocoo()
        shared = lists[:, query.col].tocoo()
        q, d = query.data[shared.col], shared.data
        distances = 2 + np.bincount(shared.row, np.abs(q - d) - q - d, len(ids))
        best = largest(-distances, k)
        return distances[best].clip(0).astype(np.float32), ids[best]

    def _contents(self) -> Contents:
        arrays, meta = clusterer_contents(self._tree)
        counts, ids = self._joined()
        images = {
            "images/ids": ids,
            "images/offsets": counts.indptr.astype(np.int64),
            "images/nodes": counts.indices.astype(np.int32),
            "images/counts": counts.data,
        }
        return arrays | images, meta | {"levels": self._levels}

    @classmethod
    def _restore(cls, file: arrayfile.ArrayFile) -> Self:
        stored = Stored(file)
        tree = restore_clusterer(HKM, stored)
        if (levels := stored.value("levels", int)) < 1:
            raise FormatError(f"{stored.file.path} is damaged: it scores on {levels} levels")
        ids, width = stored.array("images/ids", np.int64, None), len(tree.node_centers_)
        nodes = stored.indices("images/nodes", np.int32, None, below=width)
        counts = stored.indices("images/counts", np.int32, len(nodes), least=1, below=np.inf)
        offsets = stored.array("images/offsets", np.int64, len(ids) + 1)
        stored.check("images/offsets", offsets[[0, -1]] == (0, len(nodes)), np.diff(offsets) >= 0)
        index = cls(tree, levels=levels)
        index._parts = [(sparse.csr_array((counts, nodes, offsets), (len(ids), width)), ids)]
        index._count = len(ids)
        return index

    def _counts(self, descriptors: ArrayLike) -> sparse.csr_array:
        paths = self._tree.decision_path(as_vectors(descriptors, self._tree.n_features_in_, "descriptors"))
        levels = min(self._levels, paths.shape[1])
        lowest = np.arange(paths.shape[1]) >= (paths >= 0).sum(axis=1, keepdims=True) - levels
        nodes, counts = np.unique(paths[lowest & (paths >= 0)], return_counts=True)
        shape = 1, len(self._tree.node_centers_)
        return sparse.csr_array((counts.astype(np.int32), nodes, [0, len(nodes)]), shape)

    def _joined(self) -> tuple[sparse.csr_array, I64]:
        counts, ids = zip(*self._parts, strict=True)
        return sparse.vstack(counts, "csr"), np.concatenate(ids)

    def _inverted(self) -> tuple[F64, sparse.csc_array, I64]:
        rows, ids = self._joined()
        counts = rows.tocsc()
        holders = np.diff(counts.indptr)
        weights = np.log(max(len(ids), 1) / np.maximum(holders, 1)) * (holders > 0)
        return weights, _vectors(counts, weights).tocsc(), ids


def _vectors(counts: sparse.sparray, weights: F64) -> sparse.sparray:
    weighted = counts * weights
    return weighted * (1 / np.maximum(weighted.sum(axis=1), 1e-30))[:, None]
