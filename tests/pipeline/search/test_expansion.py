"""Query expansion, on planted vectors."""

from types import SimpleNamespace

import numpy as np

from photolode.pipeline.index.graph import Graph
from photolode.pipeline.index.pairs import Pairs
from photolode.pipeline.search.expansion import expand
from photolode.pipeline.search.query import Candidates

# A hit; two photos that are like it, though not like the query; and one that is like neither.
VECTORS = np.float32([[0.6, 0.8, 0], [0, 1, 0], [0, 1, 0], [0, 0, 1]])
SCORES = np.array([0.9, 0.02, 0.02, 0.05])


def expanded(is_fast):
    pairs = Pairs.by_inliers(np.int32([[1, 2]]), np.int32([0]), np.float32([0.9]))
    snapshot = SimpleNamespace(
        preset=SimpleNamespace(defers_features=is_fast),
        local=SimpleNamespace(has_patches=True),
        vectors=SimpleNamespace(take=VECTORS.__getitem__),
        graph=Graph.of(pairs, np.ones(4, bool)),
    )
    query = SimpleNamespace(vector=np.float32([1, 0, 0]))
    return expand(snapshot, query, Candidates(None, np.arange(4), scores=SCORES)).scores


def test_what_is_like_the_hits_passes_what_is_not():
    scores = expanded(True)
    assert 1 > scores[0] > scores[1] == scores[2] > scores[3]


def test_the_other_qualities_are_left_alone():
    np.testing.assert_array_equal(expanded(False), SCORES)
