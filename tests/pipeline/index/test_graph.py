from types import SimpleNamespace

import numpy as np
from scipy import sparse

from photolode.core.types import silent
from photolode.pipeline.index import graph
from photolode.pipeline.index.graph import Graph
from photolode.pipeline.index.pairs import NEIGHBOURS, Pairs
from photolode.pipeline.mining.by_graph import find_landmarks


def pairs(edges):
    """From (a, b, inliers, evidence)."""
    edges = np.array(edges)
    return Pairs(edges[:, :2].astype(np.int32), edges[:, 2].astype(np.int32), edges[:, 3].astype(np.float32))


def chain(n):
    return Graph.of(pairs([(i, i + 1, 50, 0.9) for i in range(n - 1)]), np.ones(n + 1, bool))


def test_a_pair_counts_once_and_only_between_live_photos():
    found = pairs([(0, 1, 9, 0.5), (1, 0, 20, 0.25), (2, 1, 30, 0.75)]).among(np.array([True, True, False]))
    assert (found.rows.tolist(), found.inliers.tolist(), found.evidence.tolist()) == ([[0, 1]], [20], [0.5])


def test_unverified_edges_must_be_mutual():
    star = [(0, i, 0, 0.9 - i / 100) for i in range(1, 25)] + [(0, 25, 12, 0.1)]
    found = Graph.of(pairs(star), np.ones(26, bool))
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


def mined(edges, n):
    snapshot = SimpleNamespace(
        pairs=pairs(edges),
        live=np.ones(n, bool),
        vectors=SimpleNamespace(take=lambda rows: np.empty((len(rows), 0))),
    )
    return [rows.tolist() for rows in find_landmarks(snapshot, silent)[0]]


def clique(rows):
    return [(a, b, 80, 0.9) for a in rows for b in rows if a < b]


def test_one_photo_of_two_buildings_does_not_chain_them():
    bridge = [(0, b, 20, 0.6) for b in range(20, 24)]
    found = mined(clique(range(20)) + clique(range(20, 40)) + bridge, 41)
    assert sorted(map(sorted, found)) == [list(range(20)), list(range(20, 40))]


def test_views_that_see_each_other_are_one_landmark():
    overlap = [(a, a + 20, 10, 0.4) for a in range(15)]
    assert sorted(*mined(clique(range(20)) + clique(range(20, 40)) + overlap, 41)) == list(range(40))


def test_a_weak_match_is_adopted_only_where_its_neighbours_agree():
    agreed, torn = [(40, b, 10, 0.4) for b in range(3)], [(41, b, 10, 0.4) for b in (3, 4, 20, 21)]
    unverified = [(42, b, 3, 0.4) for b in range(5, 8)]
    found = mined(clique(range(20)) + clique(range(20, 40)) + agreed + torn + unverified, 43)
    assert sorted(map(sorted, found)) == [[*range(20), 40], list(range(20, 40))]


def test_the_iconic_photo_is_the_best_connected():
    assert mined([(3, other, 50, 0.8) for other in (0, 1, 2)], 4)[0][0] == 3
