"""What every clustering method promises."""

import tracemalloc

import numpy as np
import pytest
from conftest import blobs
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import photolode.clustering as clustering
from photolode.clustering.clusterer import Clusterer
from photolode.core import FormatError, InputError, arrayfile, set_threads

MODELS = [getattr(clustering, name) for name in clustering.__all__ if name != "Clusterer"]
EVERY = pytest.mark.parametrize("Model", MODELS)
QUICK = {"max_iter": 3, "checks": 40, "n_neighbors": 20, "sizes": (8, 16, 32), "random_state": 7}


def quick(Model, k):
    return Model(k).set_params(**{name: QUICK[name] for name in QUICK.keys() & Model().get_params().keys()})


@EVERY
def test_it_clusters(Model):
    x, calls = blobs(), []
    model = Model(60, random_state=0).fit(x, progress=lambda *call: calls.append(call))
    centers, labels = model.cluster_centers_, model.labels_
    assert centers.dtype == np.float32 and 10 <= len(centers) <= 60 and labels.dtype == np.int32
    assert model.inertia_ == pytest.approx(np.square(x - centers[labels]).sum(), rel=1e-4)
    assert -model.score(x) <= 1.0001 * model.inertia_ < 0.4 * x.var(axis=0).sum() * len(x)
    assert len(calls) > 2 and calls[-1][1] == calls[-1][2]


@EVERY
def test_one_seed_gives_one_result_at_any_thread_count(Model):
    x, fits = blobs(n=40_000, d=32), []
    try:
        for threads in (1, 3):
            set_threads(threads)
            fits.append(quick(Model, 600 if Model is not clustering.EGM else 50).fit(x))
    finally:
        set_threads(None)
    np.testing.assert_array_equal(*(fit.cluster_centers_ for fit in fits))
    np.testing.assert_array_equal(*(fit.labels_ for fit in fits))


@EVERY
def test_clone_and_pipeline(Model):
    model = quick(Model, 20).set_params(random_state=np.random.RandomState(0))
    pipeline = make_pipeline(StandardScaler(), clone(model)).fit(blobs())
    assert (pipeline.predict(blobs()) == pipeline[-1].labels_).mean() > 0.7


@EVERY
def test_saving(Model, tmp_path):
    model = quick(Model, 20)
    if "init" in model.get_params():
        model.set_params(init=blobs(20))
    model.fit(blobs()).save(tmp_path / "model")
    loaded = Model.load(tmp_path / "model")
    np.testing.assert_equal(vars(loaded), vars(model))
    np.testing.assert_array_equal(loaded.predict(blobs(200)), model.predict(blobs(200)))
    np.testing.assert_array_equal(clone(loaded).fit(blobs()).labels_, model.labels_)
    with pytest.raises(FormatError, match=Model.__name__):
        MODELS[MODELS.index(Model) - 1].load(tmp_path / "model")
    assert type(Clusterer.load(tmp_path / "model")) is Model


def saved(model, path):
    model.save(path)
    return arrayfile.read(path, "clusterer")


@EVERY
def test_what_is_stored_and_what_is_public(Model, tmp_path):
    """Both must stay as they are."""
    model = quick(Model, 20).fit(blobs(300))
    model.note = "a user's own"
    file, name = saved(model, tmp_path / "model"), Model.__name__
    public = {"HKM": "node_centers", "EGM": "weights variances", "AGM": "weights variances"}.get(name, "")
    private = {"HKM": "children", "DRVQ": "low width children first_centroid values parts first_entry tables"}
    assert set(file.arrays) == set(f"centers labels {public} {private.get(name, '')}".split())
    assert set(file.meta) == {"method", "params", "inertia", "n_iter"} and file.meta["method"] == name
    assert file.meta["params"].keys() == model.get_params().keys()
    learnt = {attribute[:-1] for attribute in vars(model) if attribute.endswith("_")}
    assert learnt == set(f"cluster_centers labels inertia n_iter n_features_in {public}".split())


@EVERY
@pytest.mark.parametrize(("k", "d"), [(1, 1), (6, 1), (1, 3), (6, 2)])
def test_saving_the_smallest_models(Model, k, d, tmp_path):
    model = quick(Model, k).fit(x := blobs(50, d))
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(Model.load(tmp_path / "model").predict(x), model.predict(x))


@EVERY
def test_an_array_that_does_not_fit_is_refused(Model, tmp_path):
    file = saved(quick(Model, 20).fit(blobs(300)), path := tmp_path / "model")
    for name, array in file.arrays.items():
        wrong = [array[None], array.astype(np.float16)]
        wrong += [array[:0], array[:-1]] if name not in ("centers", "labels") else []
        wrong += [array * np.nan] if array.dtype.kind == "f" else [array + 10**6, array - 10**6]
        others = {other: kept for other, kept in file.arrays.items() if other != name}
        for arrays in [others, *(others | {name: own} for own in wrong)]:
            arrayfile.write(path, file.kind, arrays, file.meta)
            with pytest.raises(FormatError, match=r"model is damaged: .*array '"):
                Model.load(path)


@pytest.mark.parametrize(
    ("meta", "arrays", "message"),
    [
        ({"method": "Later"}, {}, "the method 'Later', which this Photolode does not know; upgrade it"),
        ({"params": {"later": 1}}, {}, "the parameter 'later' of HKM, .* upgrade it"),
        ({"params": []}, {}, "no valid 'params'"),
        ({"inertia": None}, {}, "no valid 'inertia'"),
        ({}, {"centers": np.ones((4, 5), np.float32)}, r"shape \(7, 12\), not float32 of shape \(any, 5\)"),
        ({}, {"centers": np.ones((5, 12), np.float32)}, "'children' are not valid"),
        ({}, {"centers": np.ones((0, 12), np.float32)}, "'centers' are not valid"),
        ({}, {"children": np.array([1, 1, 3, 5, 7, 7, 7, 7])}, "'children' are not valid"),  # a loop
    ],
)
def test_a_file_that_is_refused_says_why(meta, arrays, message, tmp_path):
    file = saved(clustering.HKM(4, branching=2, random_state=0).fit(blobs(300)), tmp_path / "model")
    arrayfile.write(file.path, file.kind, file.arrays | arrays, file.meta | meta)
    with pytest.raises(FormatError, match=message):
        Clusterer.load(file.path)


def test_a_subclass_and_its_parent_read_each_others_files(tmp_path):
    class Thorough(clustering.AKM):
        def __init__(self, n_clusters=8, *, label="mine"):
            super().__init__(n_clusters, checks=5000)
            self.label = label

    Thorough(5).fit(blobs(300)).save(tmp_path / "model")
    for Model in (clustering.AKM, Thorough):
        loaded = Model.load(tmp_path / "model")
        assert (type(loaded), loaded.checks, len(loaded.cluster_centers_)) == (Model, 5000, 5)


def test_parameters_of_numpys_types_are_saved_as_plain_ones(tmp_path):
    model = clustering.DRVQ(np.int64(5), sizes=np.array([4, 8]), random_state=np.random.default_rng(0))
    model.fit(blobs(300)).save(tmp_path / "model")
    loaded = Clusterer.load(tmp_path / "model")
    assert loaded.get_params() == clustering.DRVQ(5, sizes=(4, 8)).get_params()


@EVERY
def test_any_real_array_gives_the_same_result(Model, tmp_path):
    x = (blobs(500) * 8 + 128).clip(0, 255).astype(np.uint8)
    np.save(tmp_path / "x.npy", x)
    expected = quick(Model, 7).fit(x).cluster_centers_
    for form in (np.load(tmp_path / "x.npy", mmap_mode="r"), np.asfortranarray(x, float), x.tolist()):
        np.testing.assert_allclose(quick(Model, 7).fit(form).cluster_centers_, expected, rtol=1e-5)


@pytest.mark.parametrize(
    "Model", [M if M is clustering.KMeans else pytest.param(M, marks=pytest.mark.full) for M in MODELS]
)
def test_bytes_are_not_copied_to_floats(Model):
    x = (blobs(250_000, d=128) * 8 + 128).clip(0, 255).astype(np.uint8)
    model = quick(Model, 50).set_params(**{"max_iter": 1} if Model is not clustering.DRVQ else {})
    model.set_params(**{"grid_size": 64} if "grid_size" in model.get_params() else {})
    model.set_params(**{"n_trees": 2} if "n_trees" in model.get_params() else {})
    if Model is clustering.EGM:
        x = np.tile(x, (2, 1))  # its blocks are large
    clone(model).fit(x[:2000])
    set_threads(1)
    tracemalloc.start()
    try:
        model.fit(x)
        assert tracemalloc.get_traced_memory()[1] < 0.9 * 4 * x.nbytes
    finally:
        tracemalloc.stop()
        set_threads(None)


@EVERY
@pytest.mark.parametrize("d", [1, 2, 7])
def test_duplicates_constant_columns_and_odd_dimensions(Model, d):
    x = np.full((60, d), 5.0)
    assert Model(5, random_state=0).fit(x).inertia_ == 0
    x[::2, -1] = 9
    model = Model(20, random_state=0).fit(x)
    assert np.isfinite(model.cluster_centers_).all()
    # Purging may join the two values: on a line, a Gaussian that expands reaches its neighbour.
    purges = Model is clustering.DynamicIQMeans or (issubclass(Model, clustering.EGM) and d == 1)
    assert purges or model.score(x) == pytest.approx(0, abs=0.1)
    assert Model(1).fit(x[:1]).cluster_centers_.tolist() == x[:1].tolist()


@EVERY
@pytest.mark.parametrize(
    ("options", "x", "message"),
    [
        ({}, np.zeros((2, 3)), "n_clusters=3 needs at least as many rows"),
        ({}, np.zeros((0, 3)), "no rows"),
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
    if not options.keys() <= Model().get_params().keys():
        options, message = {"n_clusters": 0}, "n_clusters must be"
    with pytest.raises(InputError, match=message):
        Model(3).set_params(**options).fit(x)


@EVERY
def test_predict_needs_a_fit_and_its_columns(Model):
    with pytest.raises(NotFittedError):
        Model(2).predict(np.eye(3))
    with pytest.raises(InputError, match="3 columns, got 4"):
        Model(2).fit(np.eye(3)).predict(np.eye(4))
