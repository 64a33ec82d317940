"""Principal axes, their allocation to blocks (Ge, He, Ke & Sun 2013), and other rotations."""

from dataclasses import dataclass

import numpy as np

from photolode.core.threads import blocks
from photolode.core.types import F32, F64, I64, Floats, Reals


@dataclass(frozen=True)
class PCA:
    mean: F32  # (d,)
    variances: F64  # (d,) descending, floored at 1e-12 of the largest
    axes: F32  # (d, d) one in each column

    def balanced(self, buckets: int, keep: int | None = None) -> F32:
        """The first `keep` axes, ordered so that equal blocks of columns get like products of variances."""
        return np.ascontiguousarray(
            self.axes[:, allocate_eigenvalues(self.variances[:keep], buckets).ravel()]
        )


def fit_pca(x: Reals) -> PCA:
    mean = x.mean(axis=0, dtype=np.float64)
    covariance = np.zeros((x.shape[1], x.shape[1]))
    for rows in blocks(len(x), 8192):
        centred = x[rows] - mean
        covariance += centred.T @ centred
    variances, axes = np.linalg.eigh(covariance / len(x))
    variances = np.maximum(variances, max(1e-12 * variances[-1], 1e-300))
    return PCA(mean.astype(np.float32), variances[::-1], axes[:, ::-1].astype(np.float32))


def allocate_eigenvalues(descending: F64, buckets: int) -> I64:
    """(buckets, places) indices: each value joins the open bucket with the smallest product so far.

    The values are divided by the smallest first. Otherwise those below 1, as all of unit vectors'
    are, would shrink a product, and one bucket would take all the largest.
    """
    places = len(descending) // buckets
    members: list[list[int]] = [[] for _ in range(buckets)]
    loads = np.zeros(buckets)
    for index, weight in enumerate(np.log(descending / descending[-1])):
        bucket = int(loads.argmin())
        members[bucket].append(index)
        loads[bucket] += weight if len(members[bucket]) < places else np.inf
    return np.array(members)


def procrustes(x: Floats, y: Floats) -> F32:
    """The R of orthonormal columns that minimises |x - y Rᵀ|, for points in rows."""
    u, _, vt = np.linalg.svd((x.T @ y).astype(np.float64), full_matrices=False)
    return (u @ vt).astype(np.float32)


def random_directions(dim: int, count: int, rng: np.random.Generator) -> F32:
    """(dim, count) unit columns, orthogonal within each run of `dim`."""
    bases = [np.linalg.qr(rng.standard_normal((dim, dim)))[0] for _ in range(0, count, dim)]
    return np.ascontiguousarray(np.hstack(bases)[:, :count], np.float32)
