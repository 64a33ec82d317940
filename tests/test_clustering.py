import numpy as np
import pytest
from sklearn import cluster
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from photolode.clustering import AKM, KMeans
from photolode.core import InputError, set_threads

BOTH = pytest.mark.parametrize("Model", [KMeans, AKM])


def blobs(n=3000, d=12, k=20):
    rng = np.random.default_rng(0)
    return (rng.normal(0, 3, (k, d))[rng.integers(k, size=n)] + rng.normal(size=(n, d))).astype(np.float32)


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


@BOTH
def test_one_seed_gives_one_result_at_any_thread_count(Model):
    x, centers = blobs(n=40_000, d=32), []
    try:
        for threads in (1, 3):
            set_threads(threads)
            centers.append(Model(300, max_iter=2, random_state=7).fit(x).cluster_centers_)
    finally:
        set_threads(None)
    np.testing.assert_array_equal(*centers)


@BOTH
def test_clone_pipeline_and_progress(Model):
    model = Model(20, random_state=np.random.RandomState(0)).set_params(max_iter=3)
    pipeline = make_pipeline(StandardScaler(), clone(model)).fit(blobs())
    assert pipeline.predict(blobs()).shape == (3000,) and pipeline[-1].n_iter_ == 3
    calls = []
    model.fit(blobs(), progress=lambda *call: calls.append(call[1:]))
    assert calls == [(n, 4) for n in range(5)]


@BOTH
def test_any_real_array_gives_the_same_result(Model, tmp_path):
    x = (blobs(500) * 8 + 128).clip(0, 255).astype(np.uint8)
    np.save(tmp_path / "x.npy", x)
    forms = [np.load(tmp_path / "x.npy", mmap_mode="r"), np.asfortranarray(x, float), x.tolist()]
    expected = Model(7, random_state=0).fit(x).cluster_centers_
    for form in forms:
        np.testing.assert_array_equal(Model(7, random_state=0).fit(form).cluster_centers_, expected)


@BOTH
def test_duplicated_points(Model):
    assert Model(5, random_state=0).fit(np.eye(2).repeat(30, axis=0)).inertia_ == 0


@BOTH
@pytest.mark.parametrize(
    ("options", "x", "message"),
    [
        ({}, np.zeros((2, 3)), "n_clusters=3 needs at least as many rows"),
        ({}, np.zeros((0, 3)), "n_clusters=3 needs"),
        ({}, np.zeros(9), r"shape \(rows, columns\), got \(9,\)"),
        ({}, [[0, 0], [1, np.nan], [2, 2]], "row 1 of X holds NaN"),
        ({}, [[0, 0], [1, 1], [2, -np.inf]], "row 2 of X holds NaN or infinity"),
        ({}, [[1e30], [1], [2]], "row 0 of X holds a value beyond"),
        ({}, [[1], [2, 3], [4]], "rows of one length"),
        ({}, [["a"], ["b"], ["c"]], "real numbers"),
        ({"init": "best"}, np.eye(3), "init must be"),
        ({"init": np.eye(3)[:2]}, np.eye(3), "init must have n_clusters=3 rows"),
        ({"max_iter": 2.5}, np.eye(3), "max_iter must be a whole number"),
    ],
)
def test_bad_input(Model, options, x, message):
    with pytest.raises(InputError, match=message):
        Model(3, **options).fit(x)


@BOTH
def test_predict_needs_a_fit_and_its_columns(Model):
    with pytest.raises(NotFittedError):
        Model(2).predict(np.eye(3))
    with pytest.raises(InputError, match="3 columns, got 4"):
        Model(2).fit(np.eye(3)).predict(np.eye(4))
