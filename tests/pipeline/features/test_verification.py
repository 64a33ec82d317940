import numpy as np
import pytest

from photolode.indexing.vocabulary import Assignments
from photolode.pipeline.features.table import FeatureTable
from photolode.pipeline.features.verification import VERIFIED, Matcher

PLANTED = np.array([[0.62, -0.33, 0.35], [0.28, 0.75, 0.02]])


def table(frames, flip=0, burst=1, width=2):
    n = len(frames)
    rows = np.arange(n, dtype=np.int32)
    return FeatureTable.of(
        frames, Assignments(rows // burst, rows, np.full((n, width), flip, np.uint64), None)
    )


def random_frames(n, rng):
    return rng.uniform([0.1, 0.1, 0.004, 0], [0.9, 0.9, 0.05, 2 * np.pi], (n, 4))


def carried(frames, model):
    (a, b, _), (c, d, _) = model
    growth, turn = np.sqrt(abs(a * d - b * c)), np.arctan2(c - b, a + d)
    return np.c_[frames[:, :2] @ model[:, :2].T + model[:, 2], frames[:, 2] * growth, frames[:, 3] + turn]


def verify(query, stored, flip=0, width=2):
    tables = FeatureTable.segmented([table(stored, flip, width=width)])
    [match] = Matcher(table(query, width=width), 1000).verify(tables, np.array([0]))
    assert np.abs(match.carry(match.points[:, :2]) - match.points[:, 2:]).max(initial=0) < 0.018
    return len(match), match.map


def planted_case(seed):
    """40 true matches among 160 false ones."""
    rng = np.random.default_rng(seed)
    query, stored = random_frames(200, rng), random_frames(200, rng)
    stored[::5] = carried(query[::5], PLANTED) + rng.normal(0, [0.001, 0.001, 0, 0.1], (40, 4))
    return query, stored


@pytest.mark.parametrize("seed", range(5))
def test_a_planted_map_is_recovered(seed):
    inliers, found = verify(*planted_case(seed))
    assert 38 <= inliers <= 41
    np.testing.assert_allclose(found, PLANTED, atol=0.01)
    np.testing.assert_array_equal(verify(*planted_case(seed))[1], found)


@pytest.mark.parametrize("seed", range(5))
def test_shuffled_positions_fail(seed):
    query, stored = planted_case(seed)
    stored[:, :2] = np.random.default_rng(0).permutation(stored[:, :2])
    assert verify(query, stored)[0] < VERIFIED - 2


@pytest.mark.parametrize("width", [1, 2])
def test_signatures_of_either_length_may_differ_in_28_bits_of_64(width):
    assert verify(*planted_case(0), 2**28 - 1, width)[0] >= 38
    assert verify(*planted_case(0), 2**29 - 1, width)[0] == 0


def test_every_feature_of_a_repeated_word_is_matched_in_every_table():
    frames = random_frames(40, np.random.default_rng(0))
    same, other = (table(own, burst=4) for own in (carried(frames, PLANTED), frames[::-1]))
    tables = FeatureTable.segmented([other, FeatureTable.join([other, same]), same])
    matches = Matcher(table(frames, burst=4), 10).verify(tables, np.array([3, 0, 2, 1]))
    assert [len(match) >= 38 for match in matches] == [True, False, True, False]


def test_distant_signatures_do_not_match():
    assert verify(*planted_case(0), flip=2**40 - 1)[0] == 0


def test_a_point_counts_once():
    query = random_frames(6, np.random.default_rng(0)).repeat(10, axis=0)
    assert verify(query, carried(query, PLANTED))[0] == 6


def test_points_on_a_line_still_give_a_map():
    query = np.c_[np.linspace(0.1, 0.9, 30), np.full((30, 3), [0.5, 0.01, 0])]
    assert verify(query, query + np.array([0, 0.2, 0, 0]))[0] == 30


def test_photos_without_features():
    frames = random_frames(20, np.random.default_rng(0))
    assert verify(frames[:0], frames)[0] == verify(frames, frames[:0])[0] == 0
