"""The grid of IQ-means: data reduced to the cells of a multi-index, with each cell's count and mean.

The data is read in order and in blocks, so it need not fit in memory: 4 bytes a point are kept.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from photolode.clustering import lloyd
from photolode.core.assign import Centers
from photolode.core.checks import floats
from photolode.core.distance import matmul
from photolode.core.pca import allocate_eigenvalues, fit_pca
from photolode.core.threads import blocks, imap
from photolode.core.types import F32, F64, I32, Progress, Reals, silent

MAX_SIDE = 16_384
_SAMPLES_PER_CODEWORD = 64


@dataclass(frozen=True)
class Grid:
    origin: F32  # (d,)
    # (d, 2h): the first h columns give one half, the others the second; an odd d adds a column of zeros
    rotation: F32
    codewords: F32  # (2, side, h)
    slots: I32  # (side, side) each cell's place in the arrays below, or -1 if it is empty
    counts: F64  # (cells,)
    means: F32  # (cells, d), of the cells' actual points, unrotated

    @classmethod
    def encode(
        cls,
        x: Reals,
        side: int,
        rng: np.random.Generator,
        progress: Progress,
        spread: lloyd.Spread | None = None,
    ) -> tuple[Self, I32]:
        """The grid, and each row's slot. With `spread`, each shard sends its cells' sums."""
        size = min(len(x), max(_SAMPLES_PER_CODEWORD * side, 4096))
        sample = lloyd.random_seeds(x, size, rng)
        pca, odd = fit_pca(sample), x.shape[1] % 2
        order = allocate_eigenvalues(np.pad(pca.variances, (0, odd), "edge"), 2).ravel()
        rotation = floats(np.pad(pca.axes, ((0, 0), (0, odd)))[:, order])
        halves = _halves(sample, pca.mean, rotation)
        codewords = np.stack([lloyd.kmeans(floats(half), side, rng, rounds=10).centers for half in halves])
        first, second = map(Centers, codewords)

        def locate(points: Reals) -> I32:
            left, right = _halves(points, pca.mean, rotation)
            return first.assign(left)[0] * side + second.assign(right)[0]

        def cells_of(points: Reals, progress: Progress) -> I32:
            cells, parts = np.empty(len(points), np.int32), blocks(len(points), 8192)
            for rows, found in zip(parts, imap(locate, (points[rows] for rows in parts)), strict=True):
                cells[rows] = found
                progress("Encoding", rows.stop, len(points))
            return cells

        def survey(rows: slice) -> tuple[I32, lloyd.Sums]:
            return (cells := cells_of(x[rows], silent)), lloyd.Sums.of(x[rows], cells)

        shards = list(spread(survey, len(x))) if spread else []
        cells = np.concatenate([own for own, _ in shards]) if shards else cells_of(x, progress)
        filled = np.zeros(side * side, bool)
        filled[cells] = True
        slots = np.where(filled, filled.cumsum(dtype=np.int32) - 1, -1)
        for rows in blocks(len(x), 65_536):
            cells[rows] = slots[cells[rows]]
        total = lloyd.Sums.join([sums for _, sums in shards]) if shards else None
        means, counts = (total.means, total.counts) if total else lloyd.means(x, cells, int(filled.sum()))
        return cls(pca.mean, rotation, codewords, slots.reshape(side, side), counts, means), cells

    def halves(self, x: F32) -> list[F32]:
        return _halves(x, self.origin, self.rotation)

    def cell_codewords(self) -> F32:
        """(cells, d), unrotated."""
        rows, columns = np.nonzero(self.slots >= 0)
        return (
            matmul(np.hstack([self.codewords[0, rows], self.codewords[1, columns]]), self.rotation.T)
            + self.origin
        )


def _halves(x: Reals, origin: F32, rotation: F32) -> list[F32]:
    return np.split(matmul(np.subtract(x, origin, dtype=np.float32), rotation), 2, axis=1)
