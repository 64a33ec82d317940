import numpy as np
import pytest
from street import degrees, metres

from photolode.pipeline.geo.witnesses import witnessed


def located(*witnesses):
    """Each is metres east, the logarithm of its odds, and its inliers."""
    east, odds, inliers = np.array(witnesses, float).reshape(-1, 3).T
    return witnessed(np.array([degrees(own, 0) for own in east]), odds, inliers)


def test_a_likely_match_that_leads_is_enough():
    found = located((0, 1, 9), (20, 0.5, 8), (3000, -1.5, 6))
    assert found.used.tolist() == [True, True, False] and 0 < metres(found.latitude, found.longitude)[0] < 10
    assert found.spread > 30


@pytest.mark.parametrize(
    "witnesses",
    [[], [(0, -0.5, 9)], [(0, 0.8, 4)], [(0, 4, 25), (3000, 3, 20)]],
    ids=["none", "unlikely", "the network's word alone", "a road marking in two places"],
)
def test_no_answer_is_better_than_a_guess(witnesses):
    assert located(*witnesses) is None


def test_sure_witnesses_outvote_a_stray_fix():
    found = located((0, 9, 100), (10, 9, 100), (90_000, 9, 120))
    assert found.used.tolist() == [True, True, False] and found.spread < 20
