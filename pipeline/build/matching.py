"""What a new photo adds to the match graph."""

import numpy as np

from photolode.core.topk import largest
from photolode.core.types import I32, I64
from photolode.pipeline.features.sift import LocalFeatures
from photolode.pipeline.features.verification import VERIFIED
from photolode.pipeline.index.pairs import NEIGHBOURS, Pairs
from photolode.pipeline.index.snapshot import Snapshot
from photolode.pipeline.index.vector_set import VectorSet
from photolode.pipeline.search import stages
from photolode.pipeline.search.query import Query


def pairs_of(snapshot: Snapshot, row: int, local: LocalFeatures, words: I32) -> Pairs:
    """Its verified pairs and its nearest neighbours. `words` are as a `Query`'s."""
    query = Query(local, words, snapshot.vectors.take(np.array([row]))[0], own_row=row)
    found = stages.run([*stages.COMPARE, stages.fuse], snapshot, query)
    others, inliers, evidence = found.rows, found.inliers, np.asarray(found.scores, np.float32)
    # A long picture shares many words with any photo, so only verified pairs count for it.
    nearest = largest(evidence, NEIGHBOURS).tolist() if found.probe.length == 1 else []
    nearest = [n for n in nearest if inliers[n] >= VERIFIED or snapshot.local.features(others[n]).length == 1]
    kept = np.union1d(np.flatnonzero(inliers >= VERIFIED), np.array(nearest, np.int64))
    rows = np.stack([np.full(len(others), row), others], axis=1).astype(np.int32)
    return Pairs(rows, inliers, evidence).subset(kept[evidence[kept] > 0])


def pairs_by_vector(vectors: VectorSet, rows: I64) -> Pairs:
    """For photos without local features: their nearest neighbours."""
    own = vectors.take(rows)
    others = vectors.candidates(own, NEIGHBOURS + 1)
    near = vectors.take(others.clip(0).ravel()).reshape(*others.shape, -1)
    alike = vectors.likeness_of(np.einsum("ijk,ik->ij", near, own))
    alike[(others < 0) | (others == rows[:, None])] = 0
    best = np.argsort(-alike, axis=1, kind="stable")[:, :NEIGHBOURS]
    others, alike = np.take_along_axis(others, best, 1).ravel(), np.take_along_axis(alike, best, 1).ravel()
    ends = np.stack([rows.repeat(best.shape[1]), others], axis=1).astype(np.int32)
    return Pairs(ends, np.zeros(len(ends), np.int32), alike.clip(0, 1).astype(np.float32)).subset(alike > 0)
