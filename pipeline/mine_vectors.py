"""Landmarks from the global vectors alone, by dynamic IQ-means. It reads no match graph.

The clustering sees centred vectors, and so only how photos differ. The plain cosines then say what it
cannot: that two clusters show one thing, that one holds several of a kind, or that a photo is a stray.
"""

import math

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from photolode.clustering.iqmeans import DynamicIQMeans
from photolode.core.assign import nearest
from photolode.core.distance import matmul
from photolode.core.errors import InputError
from photolode.core.pca import fit_pca
from photolode.core.threads import blocks, imap
from photolode.core.types import Array, Progress
from photolode.pipeline.corpus import Corpus
from photolode.pipeline.landmarks import ranked_groups

_DIM = 128
_PHOTOS_PER_CENTER, _MOST_CENTERS = 8, 100_000  # at the start
_MOST_CODEWORDS = 2048
_TOO_FEW = 64  # photos for a grid; up to here each starts as its own cluster
_JOINING_COSINE = 0.7  # the mean over the pairs of two clusters
_LINKING_COSINE, _LINKS = 0.6, 8  # a landmark hangs together by each photo's nearest
_MOST_LINKED = 8192  # photos of a cluster among which they are sought
_LEAST_COSINE = 0.25  # the mean from a photo to the others of its landmark
_BLOCK = 32_768


def find_landmarks(corpus: Corpus, progress: Progress) -> tuple[list[Array], Array]:
    """As `mine.find_landmarks`. The views are the clusters before they are joined."""
    if not corpus.segments[0].vectors.shape[1]:
        raise InputError("iqmeans clusters global vectors, and this collection was made with --model none")
    rows = np.flatnonzero(corpus.live)
    view_of = np.zeros(len(corpus.live), np.int64)
    if len(rows) < 2:
        return [], view_of
    labels = np.arange(len(rows)) if len(rows) <= _TOO_FEW else _clusters(corpus, rows, progress)
    view_of[rows] = labels if len(rows) > _TOO_FEW else 0
    labels = _joined(_sums(corpus, rows, labels) / np.bincount(labels)[:, None])[labels]
    clusters, count = ranked_groups(labels, np.zeros(len(rows))), 0
    cosines = np.zeros(len(rows), np.float32)
    found = imap(lambda places: _split(corpus.vectors(rows[places])), clusters)
    for done, (places, (parts, own)) in enumerate(zip(clusters, found, strict=True), 1):
        labels[places], cosines[places], count = count + parts, own, count + parts.max() + 1
        progress("Mining", done, len(clusters))
    groups = ranked_groups(np.where(cosines >= _LEAST_COSINE, labels, -1), cosines)
    return [rows[group] for group in groups], view_of


def _clusters(corpus: Corpus, rows: Array, progress: Progress) -> Array:
    n = len(rows)
    pca = fit_pca(corpus.vectors(rows[:: n // 65_536 + 1]))
    x = np.concatenate(
        [matmul(corpus.vectors(rows[part]) - pca.mean, pca.axes[:, :_DIM]) for part in blocks(n, _BLOCK)]
    )
    x /= np.maximum(np.sqrt(np.einsum("ij,ij->i", x, x)), 1e-20)[:, None]
    side = min(round(8 * math.sqrt(n)), _MOST_CODEWORDS)
    centers = min(max(n // _PHOTOS_PER_CENTER, min(n // 2, 64)), _MOST_CENTERS)
    # A centre is purged only by those in its window, so the window's share of the grid sets the grain.
    window = min(side // 8, max(16, side // 32))
    model = DynamicIQMeans(centers, grid_size=side, window=window, random_state=0).fit(x, progress=progress)
    return np.unique(model.labels_, return_inverse=True)[1]


def _split(x: Array) -> tuple[Array, Array]:
    """A cluster's parts, and each photo's mean cosine to the others of its part."""
    step = -(-len(x) // _MOST_LINKED)
    distances, near = nearest(x, x[::step], min(_LINKS + 1, len(x)))
    parts = _components(near * step, distances <= 2 - 2 * _LINKING_COSINE)
    sums = sparse.csr_array((np.ones(len(x), np.float32), (parts, np.arange(len(x))))) @ x
    return parts, (np.einsum("ij,ij->i", x, sums[parts]) - 1) / np.maximum(np.bincount(parts)[parts] - 1, 1)


def _sums(corpus: Corpus, rows: Array, labels: Array) -> Array:
    members = sparse.csc_array((np.ones(len(rows), np.float32), (labels, np.arange(len(rows)))))
    return np.asarray(
        sum(members[:, part] @ corpus.vectors(rows[part]) for part in blocks(len(rows), _BLOCK))
    )


def _joined(means: Array) -> Array:
    """Each cluster's landmark."""
    near = nearest(means, means, min(8, len(means)))[1]
    alike = np.stack([(means * means[column]).sum(axis=1) >= _JOINING_COSINE for column in near.T], axis=1)
    return _components(near, alike)


def _components(near: Array, linked: Array) -> Array:
    joins = sparse.csr_array(
        (np.ones(linked.sum()), (np.nonzero(linked)[0], near[linked])), shape=(len(near),) * 2
    )
    return connected_components(joins, directed=False)[1]
