"""Rotations that suit a product quantizer: OPQ (Ge, He, Ke & Sun 2013).

The non-parametric form is also ck-means (Norouzi & Fleet 2013).
"""

from typing import Literal, TypeAlias

import numpy as np

from photolode.clustering.lloyd import update
from photolode.core.assign import assign
from photolode.core.checks import floats
from photolode.core.distance import matmul
from photolode.core.pca import fit_pca, procrustes
from photolode.core.threads import imap
from photolode.core.types import F32, I32, Reals
from photolode.indexing.pq import POINTS_PER_CENTROID, ProductQuantizer, sample

_ROUNDS = 100

Rotation: TypeAlias = Literal["none", "parametric", "learnt"]


def fit_rotated(
    x: Reals, m: int, bits: int, rotation: Rotation, rng: np.random.Generator
) -> tuple[F32 | None, ProductQuantizer]:
    """A rotation of that kind, and the quantizer of the rotated data."""
    if rotation == "learnt":
        return fit_opq(x, m, bits, rng)
    matrix = parametric_rotation(x, m) if rotation == "parametric" else None
    x = sample(x, POINTS_PER_CENTROID << bits, rng)
    return matrix, ProductQuantizer.fit(x if matrix is None else matmul(x, matrix), m, bits, rng)


def parametric_rotation(x: Reals, m: int) -> F32:
    """Optimal for Gaussian data: independent blocks whose covariances have equal determinants."""
    return fit_pca(x).balanced(m)


def fit_opq(
    x: Reals, m: int, bits: int, rng: np.random.Generator, rounds: int = _ROUNDS
) -> tuple[F32, ProductQuantizer]:
    """Learn a rotation and its codebooks together.

    The result depends much on the start. Data such as SIFT is best begun in its own order and other
    data from the parametric rotation, so both are tried briefly and the better goes on.
    """
    x = floats(sample(x, POINTS_PER_CENTROID << bits, rng))
    starts = [
        refine(x, rotation, ProductQuantizer.fit(matmul(x, rotation), m, bits, rng, rounds=4), rounds=4)
        for rotation in (np.eye(x.shape[1], dtype=np.float32), parametric_rotation(x, m))
    ]
    rotation, quantizer, _ = min(starts, key=lambda start: start[2][-1])
    return refine(x, rotation, quantizer, rounds)[:2]


def refine(
    x: F32, rotation: F32, quantizer: ProductQuantizer, rounds: int
) -> tuple[F32, ProductQuantizer, list[float]]:
    """Alternate Procrustes with one k-means step in each block; also return each round's distortion."""
    m, _, k = quantizer.codebooks.shape

    def blocks_of(rotation: F32) -> list[F32]:
        return np.split(matmul(x, rotation), m, axis=1)

    def step(job: tuple[F32, tuple[I32, F32]]) -> tuple[F32, tuple[I32, F32]]:
        part = floats(job[0])
        centers = update(part, *job[1], k)
        return centers, assign(part, centers)

    def distortion() -> float:
        return sum(float(distances.mean(dtype=np.float64)) for _, distances in assigned)

    books = [book.T for book in quantizer.codebooks]
    assigned = [assign(part, book) for part, book in zip(blocks_of(rotation), books, strict=True)]
    history = [distortion()]
    for _ in range(rounds):
        decoded = np.hstack([book[labels] for book, (labels, _) in zip(books, assigned, strict=True)])
        rotation = procrustes(x, decoded)
        steps = list(imap(step, zip(blocks_of(rotation), assigned, strict=True)))
        books, assigned = [book for book, _ in steps], [found for _, found in steps]
        history.append(distortion())
        if len(history) > 10 and history[-11] - history[-1] <= 1e-5 * history[0]:
            break
    return rotation, ProductQuantizer(floats(np.stack(books).transpose(0, 2, 1))), history
