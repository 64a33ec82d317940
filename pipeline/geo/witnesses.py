"""Where a photo was taken, going by the photos with GPS that match it."""

import math
from dataclasses import replace

import numpy as np

from photolode.core.types import Floats, Ints
from photolode.pipeline.geo import places

# Logarithms of odds. The best witness needs the first, or with next to no inliers the second.
_LIKELY, _SURE = 0.3, 1.0
_FEW_INLIERS = 7
_ONE_PLACE = 100  # metres
_LEAD, _BEYOND_DOUBT = 1.5, 5.0  # over a witness that is not heard; from which it outvotes a stray fix


def witnessed(degrees: Floats, odds: Floats, inliers: Ints) -> places.Estimate | None:
    """None unless one place clearly leads. `odds` are each match's own. The spread is the uncertainty.

    Road markings and shop fronts match all over a town, so a match is worth only its lead over others.
    """
    if not len(odds) or odds.max() < (_SURE if inliers[odds.argmax()] < _FEW_INLIERS else _LIKELY):
        return None
    heard = odds >= min(odds.max(), _BEYOND_DOUBT) - _LEAD
    # Inliers fall off quickly as two cameras move apart.
    weights = (inliers[heard] + 5.0) ** 2 / (1 + np.exp(-odds[heard]))
    found = places.estimate(degrees[heard], weights)
    points = places.on_globe(degrees[heard])
    are_together = np.linalg.norm(points - points[odds[heard].argmax()], axis=1).max() < _ONE_PLACE
    if not are_together and odds[heard][found.used].max() < _BEYOND_DOUBT:
        return None
    heard[heard] = found.used
    # A weak match is one from further away, which the witnesses' spread cannot show when they are few.
    apart = places.GPS_ERROR * 100 / (inliers[heard].max() + 10)
    return replace(found, spread=math.hypot(places.GPS_ERROR, found.spread, apart), used=heard)
