"""Which landmark a query's hits point to, and how surely."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from photolode.core.types import F32, Floats, Ints
from photolode.pipeline.search.ranking import Found

# As `clues.CLUES`. A rival is any hit outside the landmark.
OF_HITS = {
    "best odds": 1,
    "next odds": 1,
    "own odds": 1,  # the best that a hit has without the others
    "share": 1,  # of the votes
    "rival odds": -1,
    "rival score": -1,  # against the landmark's best
}
OF_COSINES = {"cosine": 1, "rival cosine": -1, "crowd cosine": -1}
SIGHTING_CLUES = OF_HITS | OF_COSINES

_CHANCE_COSINE, _LEAST_CONFIDENCE = 0.2, 1e-3


class Lead(NamedTuple):
    landmark: int
    share: float
    clues: F32


def leading(hits: Sequence[Found], landmarks: Ints) -> Lead | None:
    """The one with most votes. `landmarks` has each hit's, or -1."""
    if not (landmarks >= 0).any():
        return None
    confidence, scores, own, cosines = np.array([(h.confidence, h.score, h.odds, h.cosine) for h in hits]).T
    confidence = confidence.clip(_LEAST_CONFIDENCE, 1 - _LEAST_CONFIDENCE)
    # Those that match by themselves count most, so that a large landmark in the background does not win.
    odds, votes = (
        np.log(confidence / (1 - confidence)),
        confidence * scores**2 * np.logaddexp(0, own) ** 2 + 1e-12,
    )
    known, places = np.unique(landmarks, return_inverse=True)
    best = int(known[np.where(known >= 0, np.bincount(places, votes), -1).argmax()])
    ours, least = landmarks == best, float(np.log(_LEAST_CONFIDENCE))
    share, rival_cosines = float(votes[ours].sum() / votes.sum()), _top(cosines[~ours], 20, _CHANCE_COSINE)
    named = {
        "best odds": odds[ours].max(),
        "next odds": _top(odds[ours], 3, least)[1:].mean(),
        "own odds": own[ours].max().clip(-6, 8),
        "share": share,
        "rival odds": odds[~ours].max(initial=least),
        "rival score": min(scores[~ours].max(initial=0) / max(scores[ours].max(), 1e-9), 1.5),
        "cosine": np.sort(cosines[ours])[-3:].mean(),
        "rival cosine": rival_cosines[:2].mean(),
        "crowd cosine": rival_cosines[2:].mean(),
    }
    return Lead(best, share, np.array([named[name] for name in SIGHTING_CLUES], np.float32))


def _top(values: Floats, count: int, least: float) -> Floats:
    return np.sort(np.r_[np.maximum(values, least), np.full(count, least)])[::-1][:count]
