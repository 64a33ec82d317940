import numpy as np
import pytest
from vector_data import squared

from photolode.clustering import DRVQ, drvq_nodes
from photolode.clustering.propagation import Codebook, propagate
from photolode.clustering.sweep import sweep
from photolode.core import InputError

SIZES = (16, 32, 64, 128)


def gaussian(n, d, seed=0):
    return np.random.default_rng(seed).normal(size=(n, d)).astype(np.float32)


def test_the_example():
    line = Codebook(np.float32([[0], [1], [2]]), np.array([0, 1, 3, 4]), np.int32([1, 0, 2, 1]))
    halves = np.float32([[0], [2]]), np.float32([[0], [1.8]])
    owners, keys = propagate(line, line, halves, np.array([0, 8]), np.ones((3, 3), bool))
    assert owners.tolist() == [[0, 0, 0], [0, 1, 1], [1, 1, 1]]
    np.testing.assert_allclose(keys, [[0, 1, 4], [1, 1.64, 1.04], [3.24, 0.64, 0.04]], atol=1e-6)


def test_propagation_finds_nearly_every_cells_nearest_centroid(monkeypatch):
    right_shares = []

    def spy(left, right, halves, homes, wanted):
        owners, keys = propagate(left, right, halves, homes, wanted)
        table = squared(left.centers, halves[0])[:, None] + squared(right.centers, halves[1])
        reached = owners >= 0
        np.testing.assert_allclose(
            keys[reached], np.take_along_axis(table, owners[..., None], 2)[reached, 0], atol=1e-4
        )
        right_shares.append((keys[reached] <= table.min(axis=2)[reached] + 1e-4).mean())
        assert reached[wanted].mean() > 0.9
        return owners, keys

    monkeypatch.setattr(drvq_nodes, "propagate", spy)
    DRVQ(128, sizes=SIZES, random_state=0).fit(gaussian(20_000, 8))
    assert len(right_shares) > 20 and np.mean(right_shares) >= 0.995 and min(right_shares) >= 0.98


@pytest.mark.parametrize("waves", [True, False])
@pytest.mark.parametrize("d", [1, 2, 5, 16])
def test_exact_labels_are_brute_force_and_coordinates_are_leaf_centroids(d, waves, monkeypatch):
    if not waves:
        monkeypatch.setattr(drvq_nodes, "_MOST_WAVE_CELLS", 0)
    model, x = DRVQ(100, sizes=SIZES, random_state=0).fit(gaussian(5000, d)), 2 * gaussian(501, d, seed=1)
    table = squared(x, model.cluster_centers_)
    assert len(np.unique(model.cluster_centers_, axis=0)) == 100
    np.testing.assert_allclose(table[np.arange(501), model.predict(x)], table.min(axis=1), rtol=1e-5)
    for column, leaf in zip(
        model.cluster_centers_.T, np.split(model._tree.values, model._tree.first_centroid[1:d]), strict=True
    ):
        assert np.isin(column, leaf).all()


@pytest.mark.parametrize(("rows", "columns", "k"), [(1, 1, 1), (130, 70, 600), (5, 129, 9)])
def test_sweeping_a_product_grid(rows, columns, k):
    rng = np.random.default_rng(0)
    left, right, centers = (np.float32(rng.integers(0, 8, s)) for s in ((rows, 3), (columns, 4), (k, 7)))
    table = squared(left, centers[:, :3])[:, None] + squared(right, centers[:, 3:])
    np.testing.assert_array_equal(sweep(left, right, (centers[:, :3], centers[:, 3:])), table.argmin(axis=2))


def test_lookup_gets_cruder_with_the_dimension():
    shares = []
    for d, k in [(2, 32), (4, 64), (8, 128)]:
        model = DRVQ(k, sizes=SIZES, random_state=0).fit(x := gaussian(20_000, d))
        shares.append((model.set_params(assignment="lookup").predict(x) == model.labels_).mean())
    np.testing.assert_allclose(shares, [0.82, 0.61, 0.39], atol=0.08)
    assert 0 <= model.predict(1e6 * x[:50]).min() <= model.predict(1e6 * x[:50]).max() < 128


def test_a_node_sees_only_the_histogram():
    """So its rounds cost the same for any number of points."""
    leaf = drvq_nodes.fit_leaf(np.ones(640), 0, 1, 10, np.random.default_rng(0)).codebook
    counts = np.random.default_rng(0).integers(5, size=(10, 10))
    few, many = (
        drvq_nodes.fit_node(leaf, leaf, n * counts, 8, np.random.default_rng(0), True) for n in (1, 2**30)
    )
    np.testing.assert_array_equal(few.table, many.table)


@pytest.mark.parametrize(
    "options", [{"sizes": ()}, {"sizes": (8, 10**5)}, {"sizes": (0,)}, {"assignment": "fast"}]
)
def test_wrong_options(options):
    with pytest.raises(InputError, match=next(iter(options))):
        DRVQ(3, **options).fit(gaussian(10, 2))
