"""Mining a planted graph of the quality fast."""

from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest

from photolode.core.types import silent
from photolode.pipeline.index.pairs import Pairs
from photolode.pipeline.mining.by_patches import find_landmarks
from photolode.pipeline.mining.whereabouts import Whereabouts

FRONT, BACK = list(range(10)), list(range(10, 20))


def mined(cosine, confidence):
    """Two tight views, with so much between them."""
    cosines = np.kron([[0.75, cosine], [cosine, 0.75]], np.ones((10, 10))) + 0.25 * np.eye(20)
    vectors = np.linalg.cholesky(cosines).astype(np.float32)
    within = [(*pair, 0.8, 0.88) for view in (FRONT, BACK) for pair in combinations(view, 2)]
    rows = np.array(within + [(a, a + 10, 0.3, confidence) for a in range(3)])
    pairs = Pairs(np.int32(rows[:, :2]), np.zeros(len(rows), np.int32), *np.float32(rows[:, 2:]).T)
    snapshot = SimpleNamespace(pairs=pairs, vectors=SimpleNamespace(take=vectors.__getitem__, dimension=20))
    found, views = find_landmarks(snapshot, np.ones(20, bool), Whereabouts.of(np.arange(20), ()), silent)
    assert len(set(views[FRONT])) == len(set(views[BACK])) == 1 and views[0] != views[-1]
    return sorted(sorted(rows.tolist()) for rows in found)


@pytest.mark.parametrize(("cosine", "confidence"), [(0.65, 0.05), (0.55, 0.75)], ids=["alike", "matching"])
def test_two_sides_are_one_landmark(cosine, confidence):
    assert mined(cosine, confidence) == [FRONT + BACK]


def test_two_things_of_a_kind_stay_two():
    assert mined(0.5, 0.05) == [FRONT, BACK]
