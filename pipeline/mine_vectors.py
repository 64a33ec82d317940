"""Landmarks from the global vectors alone, by dynamic IQ-means. It reads no match graph."""

import math

import numpy as np

from photolode.clustering.iqmeans import DynamicIQMeans
from photolode.core.distance import matmul
from photolode.core.errors import InputError
from photolode.core.pca import fit_pca
from photolode.core.threads import blocks
from photolode.core.types import Array, Progress
from photolode.pipeline.corpus import Corpus
from photolode.pipeline.landmarks import ranked_groups

_DIM = 128
_PHOTOS_PER_CENTER, _MOST_CENTERS = 8, 100_000  # at the start
_MOST_CODEWORDS = 2048
_LEAST_COSINE = 0.4  # to its centre. Every photo has a nearest one, also a photo that belongs nowhere.


def find_landmarks(corpus: Corpus, progress: Progress) -> list[Array]:
    """The rows of each landmark of two photos or more, most central first."""
    if not corpus.segments[0].vectors.shape[1]:
        raise InputError("iqmeans clusters global vectors, and this collection was made with --model none")
    rows = np.flatnonzero(corpus.live)
    if (n := len(rows)) < 2:
        return []
    pca = fit_pca(corpus.vectors(rows[:: n // 65_536 + 1]))
    # Counting in a few unrelated photos keeps a handful that all show one thing together.
    origin, axes = pca.mean * np.float32(n / (n + 10)), pca.axes[:, :_DIM]
    x = np.concatenate(
        [_unit(matmul(corpus.vectors(rows[part]) - origin, axes)) for part in blocks(n, 32_768)]
    )

    side = min(n, round(8 * math.sqrt(n)), _MOST_CODEWORDS)
    centers = min(max(n // _PHOTOS_PER_CENTER, min(n // 2, 64)), _MOST_CENTERS)
    # A centre is purged only by those in its window, so the window's share of the grid sets the grain.
    window = max(2, min(side // 8, max(16, side // 32)))
    model = DynamicIQMeans(centers, grid_size=side, window=window, random_state=0).fit(x, progress=progress)
    directions, labels = _unit(model.cluster_centers_), model.labels_
    cosines = np.concatenate([(x[part] * directions[labels[part]]).sum(axis=1) for part in blocks(n, 32_768)])
    return [rows[group] for group in ranked_groups(np.where(cosines >= _LEAST_COSINE, labels, -1), cosines)]


def _unit(x: Array) -> Array:
    return x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-20)
