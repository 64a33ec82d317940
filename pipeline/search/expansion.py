"""Query expansion (Chum et al. 2007; Radenović et al. 2018), for the quality fast.

Its graph seldom joins two sides of a landmark, so diffusion leaves the far side among photos of anything.
The best hits' mean vector finds that side more alike than those, above all when taken as a whole.
"""

from dataclasses import replace

import numpy as np

from photolode.core.topk import largest
from photolode.pipeline.index.pairs import SHARPNESS
from photolode.pipeline.index.snapshot import Snapshot
from photolode.pipeline.models.embedder import unit
from photolode.pipeline.search.query import Candidates, Query

_EXPANDED = 10  # hits
_STEPS = 10  # along the graph, over which each row's cosine is averaged
_SHARE = 0.25  # of what a score lacks to 1


def expand(snapshot: Snapshot, query: Query, found: Candidates) -> Candidates:
    """Mix each row's score with its neighbourhood's cosine to the query and its best hits."""
    if not (snapshot.preset.defers_features and snapshot.local.has_patches and len(found.rows)):
        return found
    assert found.scores is not None
    vectors, best = snapshot.vectors.take(found.rows), largest(found.scores, _EXPANDED)
    expanded = unit(query.vector + found.scores[best].astype(np.float32) ** SHARPNESS @ vectors[best])
    walk, cosines = snapshot.graph.walk(found.rows), np.einsum("ij,j->i", vectors, expanded).clip(0, 1)
    around, own = cosines.astype(float), (1 - walk @ np.ones(len(cosines))) * cosines
    for _ in range(_STEPS):
        around = walk @ around + own
    # A sure hit gains least, so that a photo's copy stays above the rest.
    return replace(found, scores=found.scores + _SHARE * (1 - found.scores) * around.clip(0, 1))
