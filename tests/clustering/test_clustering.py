"""k-means, and its approximations by trees and forests."""

import numpy as np
import pytest
from conftest import blobs
from sklearn import cluster

from photolode.clustering import AKM, HKM, RAKM, KMeans, RankedRetrieval, lloyd, ranked
from photolode.core.assign import Centers, assign
from photolode.core.kdforest import KDForest


def test_a_case_worked_by_hand():
    model = KMeans(2, init=np.array([[0.0], [2.0]])).fit([[0], [2], [10], [12]])
    assert model.cluster_centers_.tolist() == [[1], [11]]
    assert model.labels_.tolist() == [0, 0, 1, 1] and model.inertia_ == 4
    assert model.predict([[5.9], [6], [6.1]]).tolist() == [0, 0, 1]
    assert model.score([[3]]) == -4


def test_agrees_with_scikit_learn_from_the_same_centres():
    x = blobs()
    ours = KMeans(20, init=x[:20], max_iter=8, tol=0).fit(x)
    theirs = cluster.KMeans(20, init=x[:20], n_init=1, max_iter=8, tol=0).fit(x)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-3)
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)


def test_distortion_never_rises():
    inertias = [KMeans(50, max_iter=n, tol=0, random_state=0).fit(blobs()).inertia_ for n in range(1, 9)]
    assert (np.diff(inertias) <= 0).all() and inertias[-1] < inertias[0]


def test_an_empty_cluster_is_reseeded():
    model = KMeans(3, init=np.array([[0.0], [1], [500]])).fit([[0], [1], [9], [10]])
    assert set(model.labels_) == {0, 1, 2} and model.inertia_ == 0.5


def test_empty_clusters_restart_at_distinct_points():
    assert KMeans(30, max_iter=4, random_state=0).fit(blobs(30).repeat(20, axis=0)).inertia_ < 1e-6


def test_plus_plus_finds_small_far_clusters():
    x = np.concatenate([np.random.default_rng(0).normal(size=(500, 2)), 1000 * np.eye(2), -1000 * np.eye(2)])
    labels = KMeans(5, init="k-means++", max_iter=1, random_state=0).fit_predict(x)
    assert sorted(np.bincount(labels)) == [1, 1, 1, 1, 500]


def test_akm_with_every_check_is_k_means():
    x = blobs()
    exact, approximate = KMeans(40, init=x[:40], max_iter=6), AKM(40, init=x[:40], max_iter=6, checks=40)
    np.testing.assert_array_equal(approximate.fit_predict(x), exact.fit_predict(x))


def test_akm_gains_from_checks():
    x = blobs(d=24)
    few, many = (AKM(400, checks=checks, max_iter=5, random_state=0).fit(x) for checks in (4, 100))
    exact = KMeans(400, max_iter=5, random_state=0).fit(x)
    assert (few.labels_ != few.predict(x)).any()
    assert many.inertia_ < few.inertia_ and many.inertia_ < 1.02 * exact.inertia_


@pytest.mark.parametrize(("Model", "rises"), [(AKM, True), (RAKM, False)])
def test_only_rakm_never_gets_worse_at_one_check(Model, rises):
    x = blobs(1000)
    inertias = [Model(100, checks=1, max_iter=n, tol=0, random_state=0).fit(x).inertia_ for n in range(1, 10)]
    assert (np.diff(inertias) > 0).any() == rises


def test_a_forest_of_whole_leaves_keeps_its_budget(monkeypatch):
    measured, search = [], Centers.nearest_in_cells

    def spy(self, x, k, cells, offsets, members):
        measured.append(np.append(np.diff(offsets), 0)[cells].sum(axis=1))
        return search(self, x, k, cells, offsets, members)

    monkeypatch.setattr(Centers, "nearest_in_cells", spy)
    points, x = blobs(3000)[:2500], blobs(3000)[2500:]
    labels, distances = KDForest(points, 3, np.random.default_rng(0), leaf_size=20).assign(x, 200)
    assert 150 < np.concatenate(measured).min() <= np.concatenate(measured).max() <= 200
    np.testing.assert_allclose(distances, np.square(x - points[labels]).sum(axis=1), rtol=1e-5)
    assert (labels == assign(x, points)[0]).mean() > 0.8


def test_hkm_descends_greedily():
    x = blobs()
    tree = HKM(64, branching=4, random_state=0).fit(x)
    assert len(tree.cluster_centers_) == 64 and tree._depth == 3 and set(np.diff(tree._children)) == {0, 4}
    nodes = np.zeros(len(x), int)
    for level in tree.decision_path(x).T:  # four distances a level
        children = tree._children[nodes, None] + np.arange(4)
        nodes = children[
            np.arange(len(x)), np.square(x[:, None] - tree.node_centers_[children]).sum(axis=2).argmin(axis=1)
        ]
        np.testing.assert_array_equal(level, nodes)
    np.testing.assert_array_equal(tree.predict(x), tree.labels_)
    assert 0.5 < (tree.labels_ == assign(x, tree.cluster_centers_)[0]).mean() < 1


@pytest.mark.parametrize("k", [1, 7, 123, 3000])
def test_hkm_reaches_any_number_of_leaves(k):
    tree = HKM(k, random_state=0).fit(blobs())
    assert len(set(tree.labels_)) == len(tree.cluster_centers_) == k
    np.testing.assert_array_equal(tree.predict(blobs()), tree.labels_)


def test_ranked_retrieval_of_every_point_is_k_means():
    x = blobs(800)
    found = RankedRetrieval(15, init=x[:15], n_neighbors=800, max_iter=4).fit(x)
    np.testing.assert_allclose(
        found.cluster_centers_, KMeans(15, init=x[:15], max_iter=4, tol=0).fit(x).cluster_centers_, atol=1e-5
    )


def test_ranked_retrieval_indexes_once_and_queries_with_the_centres(monkeypatch):
    built, asked, taken = [], [], []
    search, means = KDForest.search, lloyd.means
    monkeypatch.setattr(ranked, "KDForest", lambda *a, **kw: built.append(1) or KDForest(*a, **kw))
    monkeypatch.setattr(KDForest, "search", lambda self, x, *a: asked.append(len(x)) or search(self, x, *a))
    monkeypatch.setattr(
        lloyd, "means", lambda x, labels, k: taken.append((labels >= 0).sum()) or means(x, labels, k)
    )
    model = RankedRetrieval(20, n_neighbors=30, max_iter=3, random_state=0).fit(blobs())
    assert built == [1] and asked == [20] * 4 and 300 < min(taken) <= max(taken) <= 600
    assert (model.labels_ == model.predict(blobs())).mean() > 0.95
