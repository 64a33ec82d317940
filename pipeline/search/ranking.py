"""Rank a snapshot's photos for a query, by a list of stages, and say which of them are verified."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from photolode.core.topk import largest
from photolode.core.types import F32, F64, I64
from photolode.pipeline.features.patch_codes import NO_PATCHES, Patches
from photolode.pipeline.features.verification import Match
from photolode.pipeline.index.pairs import VERIFIED_CONFIDENCE
from photolode.pipeline.index.snapshot import Snapshot
from photolode.pipeline.search import judging, stages
from photolode.pipeline.search.clues import COLUMN
from photolode.pipeline.search.expansion import expand
from photolode.pipeline.search.glancing import glance
from photolode.pipeline.search.query import Candidates, Query

JUDGE: tuple[stages.Stage, ...] = stages.verify, judging.weigh, stages.fuse, judging.judge
SPREAD: tuple[stages.Stage, ...] = (
    stages.compare_both_ways,  # shortlist and verify, without watermarks
    stages.find_source,
    judging.weigh,
    stages.fuse,
    stages.diffuse,
    stages.fuse,
)
SCORE = *JUDGE, expand, judging.favour_the_sure
SEARCH = *SPREAD, *SCORE, stages.keep_best

Proof = Literal["features", "patches", "chain"]


@dataclass(frozen=True)
class Found:
    """Positions are in shares of each picture's longer side."""

    row: int
    score: float  # from 0 to 1
    confidence: float
    odds: float  # the logarithm, by its own clues alone
    cosine: float
    inliers: int
    proof: Proof | None  # None unless it is verified
    match: Match  # of its features or patches; that of a chain has a map and no points
    box: F64  # x1, y1, x2, y2 around the thing in its photo
    features: Match  # of its local features, however few


def rank(snapshot: Snapshot, query: Query) -> list[Found]:
    """The best `query.k` rows. Those without any evidence are left out."""
    return _judged(query, stages.run(SEARCH, snapshot, query)) if snapshot.live.any() else []


def explain(snapshot: Snapshot, query: Query, row: int) -> Found:
    """One row, as `rank` judges it."""
    found = stages.run(SPREAD, snapshot, query)
    found = stages.verify_rows(snapshot, query, stages.including(snapshot, query, found, row), [row])
    found = stages.run(SCORE, snapshot, query, found)
    return _judged(query, found.subset(found.rows == row))[0]


def rank_by_vector(snapshot: Snapshot, vector: F32, k: int, patches: Patches = NO_PATCHES) -> I64:
    """The best `k` rows without local features: a fifth are the nearest, and the rest come by diffusion."""
    near = snapshot.vectors.nearest(vector, max(k, stages.SHORTLIST))
    if not len(near):
        return near
    evidence = glance(snapshot, vector, patches, near).evidence
    rows, diffused = stages.spread(snapshot, near, evidence, near)
    near = near[largest(evidence, len(near))]
    diffused[np.isin(rows, near[: k // 5 + 1])] = np.inf
    order = np.r_[rows[largest(diffused, int(np.count_nonzero(diffused)))], near]
    return order[np.sort(np.unique(order, return_index=True)[1])][:k]


def _judged(query: Query, found: Candidates) -> list[Found]:
    def one(row: int, score: float) -> Found:
        own = match = found.matches[row]
        judged, box = found.judged[row], found.judged[row].box
        proof: Proof | None = None
        if judged.confidence >= VERIFIED_CONFIDENCE and judged.is_chained:
            match, proof = Match(own.points[:0], judged.map), "chain"
        elif judged.confidence >= VERIFIED_CONFIDENCE:
            match = found.best_match(row)
            proof = "features" if match is own else "patches"
            box = np.r_[match.points[:, 2:].min(axis=0), match.points[:, 2:].max(axis=0)]
        if found.probe.mirrored:
            match, own = match.mirrored(query.width), own.mirrored(query.width)
        clues, odds, *_ = found.weighed[row]
        return Found(
            row,
            score,
            judged.confidence,
            odds,
            float(clues[COLUMN["cosine"]]),
            len(own),
            proof,
            match,
            box,
            own,
        )

    return list(map(one, found.rows.tolist(), [] if found.scores is None else found.scores.tolist()))
