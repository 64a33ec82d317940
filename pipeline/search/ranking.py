"""Rank a snapshot's photos for a query, by a list of stages, and say which of them are verified."""

from dataclasses import dataclass

import numpy as np

from photolode.core.topk import largest
from photolode.core.types import F32, I64, Bools, Ints
from photolode.pipeline.features.verification import FIRM, VERIFIED, Match
from photolode.pipeline.index.snapshot import Snapshot
from photolode.pipeline.search import stages
from photolode.pipeline.search.query import Candidates, Query

SEARCH: tuple[stages.Stage, ...] = (
    stages.compare_both_ways,  # shortlist and verify, without watermarks
    stages.find_source,
    stages.fuse,
    stages.diffuse,
    stages.fuse,
    stages.verify,  # what diffusion has brought
    stages.fuse,
    stages.keep_best,
    stages.verify,  # what has only now risen among them
)


@dataclass(frozen=True)
class Found:
    row: int
    score: float  # from 0 to 1
    match: Match
    verified: bool


def rank(snapshot: Snapshot, query: Query) -> list[Found]:
    """The best `query.k` rows. Those without any evidence are left out."""
    return _judged(snapshot, query, stages.run(SEARCH, snapshot, query)) if snapshot.live.any() else []


def explain(snapshot: Snapshot, query: Query, row: int) -> Found:
    """One row's match, as `rank` finds it. The score is its own evidence, without the graph's."""
    found = stages.among(
        snapshot, query, stages.run([stages.compare_both_ways], snapshot, query), np.array([row])
    )
    return _judged(snapshot, query, stages.run([stages.verify, stages.fuse], snapshot, query, found))[0]


def rank_by_vector(snapshot: Snapshot, vector: F32, k: int) -> I64:
    """The best `k` rows without local features: a fifth are the nearest, and the rest come by diffusion."""
    near = snapshot.vectors.nearest(vector, max(k, stages.SEEDS))
    if not len(near):
        return near
    rows, diffused = stages.spread(snapshot, near, snapshot.vectors.likeness(vector, near).clip(0), near)
    diffused[np.isin(rows, near[: k // 5 + 1])] = np.inf
    order = np.r_[rows[largest(diffused, int(np.count_nonzero(diffused)))], near]
    return order[np.sort(np.unique(order, return_index=True)[1])][:k]


def are_verified(snapshot: Snapshot, vector: F32, rows: Ints, inliers: Ints) -> Bools:
    """Railings and print reach a few inliers by chance, in photos that the network finds quite unlike."""
    unlike = snapshot.has_network & (snapshot.vectors.likeness(vector, rows) < 0)
    return inliers >= np.where(unlike, FIRM, VERIFIED)


def _judged(snapshot: Snapshot, query: Query, found: Candidates) -> list[Found]:
    assert found.scores is not None
    verified = are_verified(snapshot, query.vector, found.rows, found.inliers).tolist()
    matches = [found.matches[row] for row in found.rows.tolist()]
    if found.probe.mirrored:
        matches = [match.mirrored(query.width) for match in matches]
    return list(map(Found, found.rows.tolist(), found.scores.tolist(), matches, verified))
