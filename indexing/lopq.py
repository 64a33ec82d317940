"""Locally optimized product quantization (Kalantidis & Avrithis 2014).

A cell's residuals are nearly unimodal, so each cell learns a parametric OPQ of its own: a rotation
and codebooks. The paper does not treat small cells. Here one with at most d points takes the
rotation of all residuals, and one with fewer than 4 points per sub-centroid takes codebooks trained
on all locally rotated residuals.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from photolode.clustering.lloyd import kmeans
from photolode.core.assign import assign
from photolode.core.distance import matmul
from photolode.core.threads import imap
from photolode.core.types import Array
from photolode.indexing.opq import parametric_rotation
from photolode.indexing.pq import POINTS_PER_CENTROID, ProductQuantizer, code_size, sample

SHARED = 0  # the fallback's place among the rotations, and among the codebooks


def points_for_local_model(dim: int, bits: int) -> int:
    """The training points that a cell needs for both its own rotation and its own codebooks."""
    return max(dim + 1, 4 << bits)


@dataclass(frozen=True)
class LocalQuantizers:
    centers: Array  # (K, d)
    rotations: Array  # (r, d, d)
    codebooks: Array  # (c, m, d / m, 2**bits)
    rotation_of: Array  # (K,) each cell's index into `rotations`
    codebook_of: Array  # (K,) and into `codebooks`

    @classmethod
    def fit(
        cls, x: Array, cells: int, m: int, bits: int, rng: np.random.Generator, local_codebooks: bool = True
    ) -> Self:
        """Without `local_codebooks` only the rotations are local: the paper's LOR+PQ."""
        centers = kmeans(sample(x, POINTS_PER_CENTROID * cells, rng), cells, rng).centers
        labels = assign(x, centers)[0]
        counts = np.bincount(labels, minlength=cells)
        members = dict(_cells(labels))

        def residuals(cell: int) -> Array:
            return x[members[cell]] - centers[cell]

        rows = rng.permutation(len(x))[: POINTS_PER_CENTROID << bits]
        pooled = x[rows] - centers[labels[rows]]
        own_rotation = counts > x.shape[1]
        local = imap(
            lambda cell: parametric_rotation(residuals(cell), m), np.flatnonzero(own_rotation).tolist()
        )
        rotations = np.stack([parametric_rotation(pooled, m), *local])
        rotation_of = own_rotation.cumsum() * own_rotation

        def train(job: tuple[int, np.random.Generator]) -> Array:
            rotated = matmul(residuals(job[0]), rotations[rotation_of[job[0]]])
            return ProductQuantizer.fit(rotated, m, bits, job[1], rounds=15).codebooks

        for cell, inside in _cells(labels[rows]):
            pooled[inside] = matmul(pooled[inside], rotations[rotation_of[cell]])
        shared = ProductQuantizer.fit(pooled, m, bits, rng).codebooks
        own_codebook = (counts >= 4 << bits) & local_codebooks
        jobs = zip(np.flatnonzero(own_codebook).tolist(), rng.spawn(int(own_codebook.sum())), strict=True)
        codebooks = np.stack([shared, *imap(train, jobs)])
        return cls(centers, rotations, codebooks, rotation_of, own_codebook.cumsum() * own_codebook)

    @property
    def is_local(self) -> Array:
        """(K,) whether a cell has both its own rotation and its own codebooks."""
        return (self.rotation_of != SHARED) & (self.codebook_of != SHARED)

    def encode(self, x: Array) -> tuple[Array, Array]:
        """Each row's cell and the code of its residual."""
        labels = assign(x, self.centers)[0]
        _, m, _, k = self.codebooks.shape
        codes = np.empty((len(x), code_size(m, k.bit_length() - 1)), np.uint8)

        def work(job: tuple[int, Array]) -> tuple[Array, Array]:
            cell, rows = job
            rotation, quantizer = self._model(cell)
            return rows, quantizer.encode(matmul(x[rows] - self.centers[cell], rotation))

        for rows, found in imap(work, _cells(labels)):
            codes[rows] = found
        return labels, codes

    def decode(self, labels: Array, codes: Array) -> Array:
        x = self.centers[labels]
        for cell, rows in _cells(labels):
            rotation, quantizer = self._model(cell)
            x[rows] += matmul(quantizer.decode(codes[rows]), rotation.T)
        return x

    def _model(self, cell: int) -> tuple[Array, ProductQuantizer]:
        return self.rotations[self.rotation_of[cell]], ProductQuantizer(
            self.codebooks[self.codebook_of[cell]]
        )


def _cells(labels: Array) -> Iterator[tuple[int, Array]]:
    """Each label that occurs, with its rows."""
    order = np.argsort(labels, kind="stable")
    found, starts = np.unique(labels[order], return_index=True)
    return zip(found.tolist(), np.split(order, starts[1:]), strict=False)
