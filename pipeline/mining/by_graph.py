"""Landmarks from the match graph, on two levels.

Connected components would chain neighbouring buildings together, and communities alone split a
landmark into its views. So Louvain's communities (Blondel et al. 2008) are the views, and two views
are one landmark when many photos of each match the other and the two look alike.
"""

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from photolode.core.types import Ints, Progress
from photolode.pipeline.features.verification import FIRM, VERIFIED
from photolode.pipeline.index.pairs import SHARPNESS, Pairs
from photolode.pipeline.index.snapshot import Snapshot
from photolode.pipeline.storage.landmarks import ranked_groups

# One false edge costs a query little but joins two groups for good, so mining asks for more.
_FIRM_NEIGHBOURS = 30  # a photo's best, which keeps a crowded view from outweighing its surroundings
_CLOSE_NEIGHBOURS, _CLOSE_EVIDENCE = 2, 0.25  # what a pair needs instead of inliers: sea, food, faces
# Modularity's resolution follows the graph's total weight. Scaling it to a fixed weight gives the
# same views whether a landmark stands alone or among a million other photos.
_REFERENCE_WEIGHT = 3000
_JOINING_PAIRS, _JOINING_AFFINITY = 5, 0.3
# A stray or a small group joins a larger one that holds most of its best neighbours, one of them verified.
_VOTERS, _MAJORITY, _ADOPTING_EVIDENCE, _LARGER = 5, 0.5, 0.33, 2
_MOST_ADOPTED, _ADOPTING_ROUNDS = 12, 3


def find_landmarks(snapshot: Snapshot, progress: Progress) -> tuple[list[Ints], Ints]:
    """The rows of each landmark of two photos or more, most central first; and each row's view."""
    pairs = snapshot.pairs.among(snapshot.live)
    ranks = pairs.ranks()
    firm = (pairs.inliers >= FIRM) & (ranks.min(axis=1) < _FIRM_NEIGHBOURS)
    close = (pairs.evidence >= _CLOSE_EVIDENCE) & (ranks.max(axis=1) < _CLOSE_NEIGHBOURS)
    views = _views(pairs.subset(firm | close).matrix(len(snapshot.live)), progress)
    landmark_of, view_of = np.full((2, len(snapshot.live)), -1)
    if not views:
        return [], view_of
    verified = pairs.subset(pairs.inliers >= VERIFIED)
    for n, (view, landmark) in enumerate(zip(views, _join_views(snapshot, views, verified), strict=True)):
        landmark_of[view], view_of[view] = landmark, n
    _adopt(pairs, landmark_of, view_of)
    inner = pairs.subset(np.equal(*landmark_of[pairs.rows].T))
    centrality = inner.matrix(len(snapshot.live)).sum(axis=1)
    return ranked_groups(landmark_of, centrality), view_of


def _adopt(pairs: Pairs, landmark_of: Ints, view_of: Ints) -> None:
    """In place. Distant and partial views verify too weakly to be firm, but their matches point one way."""
    strays = np.flatnonzero(landmark_of < 0)
    landmark_of[strays] = landmark_of.max() + 1 + np.arange(len(strays))
    for _ in range(_ADOPTING_ROUNDS):
        sizes = np.bincount(landmark_of)
        outer = pairs.subset(np.not_equal(*landmark_of[pairs.rows].T))
        pair, end = np.nonzero(outer.ranks() < _VOTERS)
        order = np.argsort(-outer.evidence[pair], kind="stable")
        pair, end = pair[order], end[order]
        rows, others, evidence = outer.rows[pair, end], outer.rows[pair, 1 - end], outer.evidence[pair]
        ours, theirs = landmark_of[rows], landmark_of[others]
        votes = sparse.csr_array((evidence**SHARPNESS, (ours, theirs)), shape=(len(sizes),) * 2)
        choice = votes.argmax(axis=1)
        chosen = np.flatnonzero(theirs == choice[ours])
        best = chosen[np.unique(rows[chosen], return_index=True)[1]]  # each photo's best pair with the choice
        joins = (
            (votes.max(axis=1).toarray().ravel() > _MAJORITY * votes.sum(axis=1))
            & (np.bincount(ours[best], evidence[best], len(sizes)) >= _ADOPTING_EVIDENCE * sizes)
            & (np.bincount(ours[chosen], outer.inliers[pair[chosen]] >= VERIFIED, len(sizes)) > 0)
            & (sizes[choice] >= _LARGER * sizes)
            & (sizes <= _MOST_ADOPTED)
        )
        joins &= ~joins[choice]  # one that moves itself takes in others in the next round
        lone = best[joins[ours[best]] & (view_of[rows[best]] < 0)]
        view_of[rows[lone]] = view_of[others[lone]]
        landmark_of[:] = np.where(joins, choice, np.arange(len(sizes)))[landmark_of]


def _views(weights: sparse.csr_array, progress: Progress) -> list[Ints]:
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


def _join_views(snapshot: Snapshot, views: list[Ints], verified: Pairs) -> Ints:
    """Each view's landmark."""
    sizes = np.array([len(view) for view in views])
    places = np.concatenate(views), np.arange(len(views)).repeat(sizes)
    members = sparse.csr_array((np.ones(sizes.sum()), places), shape=(len(snapshot.live), len(views)))
    matches = (verified.matrix(len(snapshot.live)) > 0) @ members  # of each photo, in each view
    a, b = sparse.triu(members.T @ matches >= _JOINING_PAIRS, k=1).nonzero()
    if len(a):
        seeing = (members.T @ (matches > 0)).tocsr()  # a view's photos that match another view
        affinity = np.sqrt(seeing[a, b] / sizes[a] * seeing[b, a] / sizes[b])
        means = np.array([snapshot.vectors.take(view).mean(axis=0) for view in views])
        if means.shape[1]:
            own = np.maximum(np.square(means).sum(axis=1) - snapshot.vectors.typical_cosine, 1e-6)
            affinity *= ((means[a] * means[b]).sum(axis=1) - snapshot.vectors.typical_cosine) / np.sqrt(
                own[a] * own[b]
            )
        a, b = a[affinity >= _JOINING_AFFINITY], b[affinity >= _JOINING_AFFINITY]
    joins = sparse.csr_array((np.ones(len(a)), (a, b)), shape=(len(views), len(views)))
    return connected_components(joins, directed=False)[1]
