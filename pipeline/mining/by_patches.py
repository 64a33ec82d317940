"""Landmarks from the graph of the quality fast, whose pairs rest on the network's patches alone.

As in `by_graph`, communities of the firm pairs are the views, and `merging` joins them. Its judge is a plain
sum here, since the learnt one goes by local features.
"""

import numpy as np

from photolode.core.types import F32, F64, Bools, Ints, Progress
from photolode.pipeline.index.snapshot import Snapshot
from photolode.pipeline.mining.by_graph import communities_of, in_order
from photolode.pipeline.mining.merging import MERGING_CLUES, Edges, Proposals, merged
from photolode.pipeline.mining.whereabouts import Whereabouts

_FIRM, _FIRM_NEIGHBOURS = 0.8, 10  # a confidence; and each photo is among so many best of the other
# The logarithm of the odds that two groups are one thing. Their own evidence counts against it: where a
# group stands out from its surroundings, it is complete.
_OFFSET, _BOTH_LONE = 2.0, -1.1
_WEIGHTS = {
    "our size": -0.8,
    "their size": 0.4,
    "their vote": -0.6,
    "best odds": 1.0,
    "our confidence": 3.1,
    "our own confidence": -0.9,
    "their own confidence": 7.6,
    "their own evidence": -9.6,
    "cosine": 6.2,
    "their own cosine": -1.4,
    "rival cosine": -7.7,
}
# A large view's best pairs all lie within it. It joins a landmark that the network finds nearly as like it as
# like itself, if no other comes close. Its odds are so low that it does so last, and not against its GPS.
_LARGE, _NEARLY, _LEAD, _SIDE_ODDS = 8, 0.8, 0.1, 0.2


def suits(snapshot: Snapshot) -> bool:
    """The odds are known for the default network alone."""
    return snapshot.vectors.embedder.has_default_weights and snapshot.local.has_patches


def find_landmarks(
    snapshot: Snapshot, shown: Bools, where: Whereabouts, progress: Progress
) -> tuple[list[Ints], Ints]:
    """As `by_graph.find_landmarks`."""

    def judge(labels: Ints, proposals: Proposals) -> F64:
        return merging_odds(proposals.clues) + where.odds(labels, *proposals[:2])

    pairs = snapshot.pairs.among(shown)
    firm = pairs.subset((pairs.confidence >= _FIRM) & (pairs.ranks().max(axis=1) < _FIRM_NEIGHBOURS))
    view_of, edges = communities_of(firm, where, progress), Edges.of(pairs)
    return in_order(merged(view_of, edges, snapshot.vectors, judge), view_of, pairs, edges)


def merging_odds(clues: F32) -> F64:
    """Their logarithm, for each row of `MERGING_CLUES`."""
    named = dict(zip(MERGING_CLUES, clues.T.astype(float), strict=True))
    odds = _OFFSET + _BOTH_LONE * (named["their size"] == 0)
    odds += sum(weight * named[name] for name, weight in _WEIGHTS.items())
    least = np.maximum(_NEARLY * named["their own cosine"], named["rival cosine"] + _LEAD)
    is_side = (np.exp(named["our size"]).round() >= _LARGE) & (named["cosine"] >= least)
    return np.where(is_side, np.maximum(odds, _SIDE_ODDS), odds)
