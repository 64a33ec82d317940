"""What a new photo adds to the match graph."""

from dataclasses import replace

import numpy as np

from photolode.core.topk import largest
from photolode.core.types import I32, I64, Bools
from photolode.pipeline.features.sift import LocalFeatures
from photolode.pipeline.features.verification import VERIFIED
from photolode.pipeline.index.links import Links
from photolode.pipeline.index.pairs import LIKELY, NEIGHBOURS, Pairs
from photolode.pipeline.index.snapshot import Snapshot
from photolode.pipeline.index.vector_set import VectorSet
from photolode.pipeline.search import chains, judging, stages, verdict
from photolode.pipeline.search.query import Query

_MOST_LINKS = 40  # of one photo
# Landmarks rest on the pairs between photos. So a photo whose candidates are frames of videos by more than
# this share looks once more, among photos alone.
_CROWDED = 0.25


def pairs_of(
    snapshot: Snapshot, row: int, local: LocalFeatures, words: I32, stills: Bools | None = None
) -> tuple[Pairs, Links]:
    """Its likely pairs and its nearest neighbours. `words` are as a `Query`'s; `stills` are no frames."""
    [vector] = snapshot.vectors.take(np.array([row]))
    query = Query(local, words, vector, own_row=row, patches=snapshot.local.patches(row))
    found = stages.run(stages.COMPARE, snapshot, query)
    if (
        stills is not None
        and stills[row]
        and np.count_nonzero(~stills[found.rows]) > _CROWDED * len(found.rows)
    ):
        found = stages.run(stages.COMPARE, snapshot, replace(query, allowed=stills), found)
    found = stages.run([judging.weigh, stages.fuse], snapshot, query, found)
    others, odds = found.rows, found.odds
    evidence, confidence = np.asarray(found.scores, np.float32), verdict.chance(odds).astype(np.float32)
    pairs = Pairs(
        np.c_[np.full(len(others), row), others].astype(np.int32), found.inliers, evidence, confidence
    )
    kept = (pairs.inliers >= VERIFIED) | (confidence >= LIKELY)
    # A long picture shares many words with any photo, so it has no mere neighbours.
    nearest = largest(
        evidence * stills[others] if stills is not None and stills[row] else evidence, NEIGHBOURS
    )
    for n in nearest.tolist() if found.probe.length == 1 else []:
        kept[n] = kept[n] or snapshot.local.features(others[n]).length == 1
    linked = np.flatnonzero(pairs.solid & (odds >= chains.LINKED))  # never on the network's word alone
    best = linked[largest(odds[linked], _MOST_LINKS)]
    links = Links.of(row, others[best], odds[best], [found.matches[other] for other in others[best].tolist()])
    return pairs.subset(kept & (evidence > 0)), links


def pairs_by_vector(
    vectors: VectorSet, rows: I64, stills: Bools | None = None, count: int = NEIGHBOURS
) -> Pairs:
    """For photos without local features: their nearest neighbours."""
    own = vectors.take(rows)
    others = vectors.candidates(own, count + 1)
    if stills is not None:
        for n in np.flatnonzero(stills[rows] & ((~stills[others] & (others >= 0)).mean(axis=1) > _CROWDED)):
            among = vectors.nearest_among(own[n], others.shape[1], stills)
            others[n] = np.pad(among, (0, others.shape[1] - len(among)), constant_values=-1)
    near = vectors.take(others.clip(0).ravel()).reshape(*others.shape, -1)
    alike = vectors.likeness_of(np.einsum("ijk,ik->ij", near, own))
    alike[(others < 0) | (others == rows[:, None])] = 0
    best = np.argsort(-alike, axis=1, kind="stable")[:, :count]
    others, alike = np.take_along_axis(others, best, 1).ravel(), np.take_along_axis(alike, best, 1).ravel()
    ends = np.stack([rows.repeat(best.shape[1]), others], axis=1).astype(np.int32)
    return Pairs.by_inliers(ends, np.zeros(len(ends), np.int32), alike.clip(0, 1).astype(np.float32)).subset(
        alike > 0
    )
