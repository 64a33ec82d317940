"""Landmarks from the match graph, on two levels.

Connected components would chain neighbouring buildings together, and communities alone split a
landmark into its views. So Louvain's communities (Blondel et al. 2008) are the views, and two views
are one landmark when many photos of each match the other and the two look alike.
"""

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from photolode.core.types import Array, Progress
from photolode.pipeline.corpus import Corpus
from photolode.pipeline.graph import Pairs
from photolode.pipeline.landmarks import ranked_groups
from photolode.pipeline.verify import VERIFIED

# One false edge costs a query little but joins two groups for good, so mining asks for more.
_FIRM_INLIERS = 15
_FIRM_NEIGHBOURS = 30  # a photo's best, which keeps a crowded view from outweighing its surroundings
_CLOSE_NEIGHBOURS, _CLOSE_EVIDENCE = 2, 0.3  # what a pair needs instead of inliers: sea, food, faces
# Modularity's resolution follows the graph's total weight. Scaling it to a fixed weight gives the
# same views whether a landmark stands alone or among a million other photos.
_REFERENCE_WEIGHT = 3000
_JOINING_PAIRS, _JOINING_AFFINITY = 5, 0.3


def find_landmarks(corpus: Corpus, progress: Progress) -> list[Array]:
    """The rows of each landmark of two photos or more, most central first."""
    pairs = corpus.pairs.among(corpus.live)
    ranks = pairs.ranks()
    firm = (pairs.inliers >= _FIRM_INLIERS) & (ranks.min(axis=1) < _FIRM_NEIGHBOURS)
    close = (pairs.evidence >= _CLOSE_EVIDENCE) & (ranks.max(axis=1) < _CLOSE_NEIGHBOURS)
    views = _views(pairs.subset(firm | close).matrix(len(corpus.live)), progress)
    if not views:
        return []
    verified = pairs.subset(pairs.inliers >= VERIFIED)
    landmark_of = np.full(len(corpus.live), -1)
    for view, landmark in zip(views, _join_views(corpus, views, verified), strict=True):
        landmark_of[view] = landmark
    inner = pairs.subset(np.equal(*landmark_of[pairs.rows].T))
    centrality = inner.matrix(len(corpus.live)).sum(axis=1)
    return ranked_groups(landmark_of, centrality)


def _views(weights: sparse.csr_array, progress: Progress) -> list[Array]:
    """Communities never span components, so each component is solved alone."""
    labels = connected_components(weights, directed=False)[1]
    components = ranked_groups(labels, np.zeros(len(labels)))
    views, done, total = [], 0, sum(map(len, components))
    for rows in components:
        progress("Mining", done, total)
        own = weights[rows][:, rows].astype(np.float64)
        resolution = own.sum() / _REFERENCE_WEIGHT
        found = nx.community.louvain_communities(
            nx.from_scipy_sparse_array(own), resolution=resolution, seed=0
        )
        views += [rows[sorted(view)] for view in found if len(view) > 1]
        done += len(rows)
    progress("Mining", total, total)
    return views


def _join_views(corpus: Corpus, views: list[Array], verified: Pairs) -> Array:
    """Each view's landmark."""
    sizes = np.array([len(view) for view in views])
    places = np.concatenate(views), np.arange(len(views)).repeat(sizes)
    members = sparse.csr_array((np.ones(sizes.sum()), places), shape=(len(corpus.live), len(views)))
    matches = (verified.matrix(len(corpus.live)) > 0) @ members  # of each photo, in each view
    a, b = sparse.triu(members.T @ matches >= _JOINING_PAIRS, k=1).nonzero()
    if len(a):
        seeing = (members.T @ (matches > 0)).tocsr()  # a view's photos that match another view
        affinity = np.sqrt(seeing[a, b] / sizes[a] * seeing[b, a] / sizes[b])
        means = np.array([corpus.vectors(view).mean(axis=0) for view in views])
        if means.shape[1]:
            own = np.maximum(np.square(means).sum(axis=1) - corpus.typical_cosine, 1e-6)
            affinity *= ((means[a] * means[b]).sum(axis=1) - corpus.typical_cosine) / np.sqrt(own[a] * own[b])
        a, b = a[affinity >= _JOINING_AFFINITY], b[affinity >= _JOINING_AFFINITY]
    joins = sparse.csr_array((np.ones(len(a)), (a, b)), shape=(len(views), len(views)))
    return connected_components(joins, directed=False)[1]
