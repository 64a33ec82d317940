import numpy as np
import pytest
from scipy import sparse

from photolode.pipeline.index import edges, graph
from photolode.pipeline.index.graph import Graph
from photolode.pipeline.index.pairs import NEIGHBOURS, Pairs


def pairs(table):
    """From (a, b, inliers, evidence)."""
    table = np.array(table)
    return Pairs.by_inliers(
        table[:, :2].astype(np.int32), table[:, 2].astype(np.int32), table[:, 3].astype(np.float32)
    )


def chain(n):
    return Graph.of(pairs([(i, i + 1, 50, 0.9) for i in range(n - 1)]), np.ones(n + 1, bool))


def test_a_pair_counts_once_and_only_between_live_photos():
    found = pairs([(0, 1, 9, 0.5), (1, 0, 20, 0.25), (2, 1, 30, 0.75)]).among(np.array([True, True, False]))
    assert (found.rows.tolist(), found.inliers.tolist(), found.evidence.tolist()) == ([[0, 1]], [20], [0.5])


def test_unverified_edges_must_be_mutual():
    star = [(0, i, 0, 0.9 - i / 100) for i in range(1, 25)] + [(0, 25, 12, 0.1)]
    others = [(i, 26 + j, 0, 0.95) for i in range(1, 26) for j in range(5)]  # each photo keeps its five best
    found = Graph.of(pairs(star + others), np.ones(31, bool))
    assert sorted(found.neighbours[: found.offsets[1]]) == [*range(1, NEIGHBOURS + 1), 25]


def test_diffusion_solves_the_linear_system():
    found = chain(30)
    matrix = sparse.csr_array((found.weights, found.neighbours, found.offsets), shape=(31, 31)).toarray()
    expected = np.linalg.solve(np.eye(31) - graph._ALPHA * matrix, np.bincount([20, 3], [1, 0.5], 31))
    rows, spread = found.diffuse(np.array([20, 3]), np.array([1, 0.5]))
    assert rows.tolist() == list(range(30))
    np.testing.assert_allclose(spread, expected[:30], atol=1e-4)


def test_diffusion_is_truncated(monkeypatch):
    monkeypatch.setattr(graph, "_REACH", 9)
    assert chain(100).diffuse(np.array([50]), np.array([1.0]))[0].tolist() == list(range(46, 55))


@pytest.mark.parametrize("block", [50, 1 << 24])
@pytest.mark.parametrize("count", [0, 300, 30_000])
def test_edges_that_are_found_in_blocks_are_those_of_all_pairs(count, block, monkeypatch):
    monkeypatch.setattr(edges, "_BLOCK", block)
    rng, photos = np.random.default_rng(0), 200
    ends = rng.integers(photos, size=(count, 2), dtype=np.int32)
    evidence, confidence = (rng.integers(1, 20, (2, count)) / 20).astype(np.float32)  # with many ties
    found = Pairs(ends, np.zeros(count, np.int32), evidence, confidence).subset(np.not_equal(*ends.T))
    live, odd = rng.random(photos) < 0.9, np.arange(len(found.rows)) % 2 == 1
    counts, neighbours, weights = edges.edges_of([found.subset(odd), found.subset(~odd)], live)
    ours = sparse.csr_array((weights, neighbours, np.append(0, counts.cumsum())), shape=(photos, photos))
    np.testing.assert_array_equal(ours.toarray(), found.among(live).edges().matrix(photos).toarray())
