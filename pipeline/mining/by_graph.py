"""Landmarks from the match graph, on two levels.

Connected components would chain neighbouring buildings together, and communities alone split a landmark into
its views. So Louvain's communities (Blondel et al. 2008) of the verified pairs are the views, and `merging`
joins those and the remaining photos into landmarks.
"""

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from photolode.core.types import F64, I64, Bools, Ints, Progress
from photolode.pipeline.index.pairs import Pairs
from photolode.pipeline.index.snapshot import Snapshot
from photolode.pipeline.mining.merging import Edges, Proposals, merged
from photolode.pipeline.mining.whereabouts import Whereabouts
from photolode.pipeline.search import verdict
from photolode.pipeline.storage.landmarks import ranked_groups

_FIRM_NEIGHBOURS = 30  # a photo's best, which keeps a crowded view from outweighing its surroundings
_FIRM = 0.95  # one false edge costs a query little but joins two groups for good
# Modularity's resolution follows the graph's total weight. Scaling it to a fixed weight gives the
# same views whether a landmark is among a thousand other photos or a million.
_REFERENCE_WEIGHT = 3000
_CAUTION = 0.6  # taken from the logarithm of the odds, as a wrong landmark costs more than a missed one
_OUTLYING_ODDS = 0.2  # so low that they merge last, and not against their GPS
_SOLID_SHARE, _VERIFIED_SHARE = 0.45, 0.75  # of a landmark's photos, either of which is enough
# Among many motorbikes or chairs, each finds one that it matches a little. So some of a group's photos must
# match better than that, by so many inliers for each unit of the logarithm of its size.
_FEW, _CLEAR_SHARE, _CLEAR_INLIERS, _MOST_CLEAR = 4, 0.25, 7, 40
_PART_INLIERS = 20


def find_landmarks(
    snapshot: Snapshot, shown: Bools, where: Whereabouts, progress: Progress
) -> tuple[list[Ints], Ints]:
    """The rows of each landmark of two photos or more, most central first; and each row's view.

    Only the rows that `shown` marks take part.
    """

    def judge(labels: Ints, proposals: Proposals) -> F64:
        odds = verdict.odds(snapshot, verdict.MERGING, proposals.clues) - _CAUTION
        if verdict.is_calibrated(snapshot):
            odds = np.where(proposals.are_outlying, np.maximum(odds, _OUTLYING_ODDS), odds)
        return odds + where.odds(labels, *proposals[:2])

    pairs = snapshot.pairs.among(shown)
    view_of, edges = views_of(pairs, where, progress), Edges.of(pairs)
    landmark_of = without_kinds(merged(view_of, edges, snapshot.vectors, judge), edges)
    return in_order(landmark_of, view_of, pairs, edges)


def in_order(landmark_of: Ints, view_of: I64, pairs: Pairs, edges: Edges) -> tuple[list[Ints], Ints]:
    """What `find_landmarks` returns, from each row's labels."""
    centrality = pairs.subset(np.equal(*landmark_of[pairs.rows].T)).matrix(len(view_of)).sum(axis=1)
    return ranked_groups(landmark_of, centrality), _with_lone_photos(view_of, landmark_of, edges)


def views_of(pairs: Pairs, where: Whereabouts, progress: Progress) -> I64:
    """Each row's, from 0."""
    firm = pairs.solid & (pairs.confidence >= _FIRM) & (pairs.ranks().min(axis=1) < _FIRM_NEIGHBOURS)
    return communities_of(pairs.subset(firm), where, progress)


def communities_of(firm: Pairs, where: Whereabouts, progress: Progress) -> I64:
    """Each row's, from 0. They never span components, so each component is solved alone."""
    weights = firm.subset(~where.are_apart(firm.rows)).matrix(len(where.times))
    view_of = np.arange(len(where.times))
    components = ranked_groups(connected_components(weights, directed=False)[1], np.zeros(len(view_of)))
    done, total = 0, sum(map(len, components))
    for rows in components:
        progress("Mining", done, total)
        for view in _communities(weights[rows][:, rows].astype(np.float64)):
            view_of[rows[view]] = rows[view[0]]
        done += len(rows)
    progress("Mining", total, total)
    # Photos without GPS may have linked two places.
    alone = np.where(where.are_astray(view_of), len(view_of) + np.arange(len(view_of)), view_of)
    return np.unique(alone, return_inverse=True)[1]


def without_kinds(labels: I64, edges: Edges) -> I64:
    """A group that hardly any features hold together is a kind of thing. It falls into its firm parts."""
    inner, sizes = edges.subset(labels[edges.rows] == labels[edges.others]), np.bincount(labels)

    def share(chosen: Bools) -> F64:
        return np.bincount(labels[np.unique(inner.rows[chosen])], minlength=len(sizes)) / sizes

    is_kind = (share(inner.solid) < _SOLID_SHARE) & (share(inner.verified) < _VERIFIED_SHARE) & (sizes > 2)
    clear = np.minimum(_CLEAR_INLIERS * np.log1p(sizes), _MOST_CLEAR)[labels[inner.rows]]
    is_kind |= (share(inner.solid & (inner.inliers >= clear)) < _CLEAR_SHARE) & (sizes > _FEW)
    inner = inner.subset(inner.solid & (inner.inliers >= _PART_INLIERS))
    joins = sparse.csr_array((np.ones(len(inner.rows)), (inner.rows, inner.others)), shape=(len(labels),) * 2)
    return np.where(is_kind[labels], len(sizes) + connected_components(joins, directed=False)[1], labels)


def _communities(weights: sparse.csr_array) -> list[list[int]]:
    resolution = max(weights.sum() / _REFERENCE_WEIGHT, 1)
    found = nx.community.louvain_communities(
        nx.from_scipy_sparse_array(weights), resolution=resolution, seed=0
    )
    return list(map(sorted, found))


def _with_lone_photos(view_of: I64, landmark_of: Ints, edges: Edges) -> I64:
    """A photo that is in no view goes to that of its best pair, or else with its landmark's other such."""
    is_lone, found = np.bincount(view_of)[view_of] == 1, view_of.copy()
    found[is_lone] = len(view_of) + landmark_of[is_lone]
    is_inner = landmark_of[edges.rows] == landmark_of[edges.others]
    edges = edges.subset(is_inner & is_lone[edges.rows] & ~is_lone[edges.others])
    edges = edges.subset(edges.ranks == 0)
    found[edges.rows] = view_of[edges.others]
    return found
