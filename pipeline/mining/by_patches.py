"""Landmarks from the graph of the quality fast, whose pairs rest on the network's patches alone.

As in `by_graph`, communities of the firm pairs are the views, and `merging` joins them. Its judge is a plain
sum here, since the learnt one goes by local features.
"""

import numpy as np

from photolode.core.types import F64, Bools, Ints, Progress
from photolode.pipeline.index.snapshot import Snapshot
from photolode.pipeline.mining.by_graph import communities_of, in_order
from photolode.pipeline.mining.merging import MERGING_CLUES, Edges, Proposals, merged
from photolode.pipeline.mining.whereabouts import Whereabouts

_FIRM, _FIRM_NEIGHBOURS = 0.8, 10  # a confidence; and each photo is among so many best of the other
# The logarithm of the odds that two groups are one thing. Their own evidence counts against it: where a
# group stands out from its surroundings, it is complete.
_OFFSET = -0.9
_WEIGHTS = {
    "our size": -0.8,
    "their size": 0.4,
    "best odds": 0.8,
    "their own confidence": 8.5,
    "their own evidence": -8.7,
    "cosine": 5.7,
    "rival cosine": -5.3,
}


def suits(snapshot: Snapshot) -> bool:
    """The odds are known for the default network alone."""
    return snapshot.vectors.embedder.has_default_weights and snapshot.local.has_patches


def find_landmarks(
    snapshot: Snapshot, shown: Bools, where: Whereabouts, progress: Progress
) -> tuple[list[Ints], Ints]:
    """As `by_graph.find_landmarks`."""
    weights = np.array([_WEIGHTS.get(name, 0) for name in MERGING_CLUES])

    def judge(labels: Ints, proposals: Proposals) -> F64:
        return proposals.clues @ weights + _OFFSET + where.odds(labels, *proposals[:2])

    pairs = snapshot.pairs.among(shown)
    firm = pairs.subset((pairs.confidence >= _FIRM) & (pairs.ranks().max(axis=1) < _FIRM_NEIGHBOURS))
    view_of, edges = communities_of(firm, where, progress), Edges.of(pairs)
    return in_order(merged(view_of, edges, snapshot.vectors, judge), view_of, pairs, edges)
