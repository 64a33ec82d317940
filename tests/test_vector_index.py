from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest

from photolode.clustering.lloyd import kmeans
from photolode.core import FormatError, InputError, set_threads
from photolode.core.assign import assign, nearest
from photolode.core.pca import random_directions
from photolode.indexing import create_index, load_index
from photolode.indexing.lopq import SHARED, LocalQuantizers
from photolode.indexing.opq import refine
from photolode.indexing.pq import ProductQuantizer
from photolode.pipeline import globalindex

SPECS = ["PQ4", "PQ8x4", "OPQ4,PQ4x4", "OPQ2p,PQ2", "IMI2x2,LOPQ16", "IMI2x3,LOPQ2x4", "IMI2x2,LOR+PQ4x4"]


def mixture(n, seed, d=16, modes=4):
    """Each half is a mixture of elongated Gaussians that point different ways."""
    shape, rng, halves = np.random.default_rng(0), np.random.default_rng(seed), []
    for _ in range(2):
        axes = np.stack([random_directions(d // 2, d // 2, shape) for _ in range(modes)])
        means, mode = shape.normal(0, 12, (modes, d // 2)), rng.integers(modes, size=n)
        spread = rng.normal(size=(n, d // 2)) * 4 * 0.55 ** np.arange(d // 2)
        halves.append(means[mode] + np.einsum("nij,nj->ni", axes[mode], spread))
    return np.hstack(halves).astype(np.float32)


TRAIN, BASE, QUERIES = mixture(6000, 1), mixture(1500, 2), mixture(40, 3)


@cache
def filled(spec):
    return create_index(spec, 16).fit(TRAIN).add(BASE)


def reconstructions(index):
    """In the order of the ids."""
    rows = index._method.rows(index._laid_out())
    return index._method.decode(index._model, rows)[np.argsort(rows["ids"])]


def distortion(spec, train, held_out):
    index = create_index(spec, train.shape[1]).fit(train).add(held_out)
    return np.square(reconstructions(index) - held_out).sum(axis=1).mean()


@pytest.mark.parametrize("spec", SPECS)
def test_a_full_search_ranks_the_reconstructions(spec):
    table = np.square(QUERIES[:, None] - reconstructions(filled(spec))).sum(axis=2)
    distances, ids = filled(spec).search(QUERIES, k=10)
    assert distances.dtype == np.float32 and ids.dtype == np.int64
    np.testing.assert_allclose(distances, np.sort(table)[:, :10], rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(distances, np.take_along_axis(table, ids, 1), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("spec", ["PQ8", "OPQ8,PQ8x4", "IMI2x2,LOPQ8x4", "PCA12,IMI2x2,LOPQ12x4"])
def test_recall(spec):
    truth = nearest(QUERIES, BASE, 1)[1]
    assert (filled(spec).search(QUERIES, k=20)[1] == truth).any(axis=1).mean() >= 0.9


def test_one_block_is_k_means():
    quantizer = ProductQuantizer.fit(BASE, 1, 4, np.random.default_rng(0))
    clusters = kmeans(BASE, 16, np.random.default_rng(0).spawn(1)[0])
    np.testing.assert_array_equal(quantizer.decode(quantizer.encode(BASE)), clusters.centers[clusters.labels])


def test_parametric_opq_lies_between_its_bound_and_pq():
    variances = 0.7 ** np.arange(16)
    train, held_out = (np.random.default_rng(s).normal(size=(4000, 16)) * variances**0.5 for s in (0, 1))
    bound = 16 ** (-2 * 4 / 16) * 16 * np.prod(variances) ** (1 / 16)
    assert bound < distortion("OPQ4p,PQ4x4", train, held_out) < 0.7 * distortion("PQ4x4", train, held_out)


def test_learning_the_rotation_undoes_one():
    rng = np.random.default_rng(0)
    blocks = [rng.normal(size=(16, 4))[rng.integers(16, size=3000)] for _ in range(2)]
    x = (np.hstack(blocks) @ random_directions(8, 8, rng)).astype(np.float32)
    rotation, _, history = refine(x, np.eye(8, dtype=np.float32), ProductQuantizer.fit(x, 2, 4, rng), 100)
    assert (np.diff(history) <= 1e-5).all() and history[-1] < 0.5 * history[0]
    np.testing.assert_allclose(rotation.T @ rotation, np.eye(8), atol=1e-5)
    assert distortion("OPQ2,PQ2x4", x, x) < 0.6 * distortion("PQ2x4", x, x)


def test_local_models_beat_one_quantizer_of_the_same_residuals():
    index = filled("IMI2x2,LOPQ4x4")

    def residuals(x):
        centers = [index._model[f"centers_{h}"] for h in (0, 1)]
        return np.hstack(
            [half - c[assign(half, c)[0]] for half, c in zip(np.split(x, 2, 1), centers, strict=True)]
        )

    local = np.square(reconstructions(index) - BASE).sum(axis=1).mean()
    assert index.local_share == 1
    assert local < 0.6 * distortion("PQ4x4", residuals(TRAIN), residuals(BASE))
    assert local < 0.7 * distortion("OPQ4,PQ4x4", residuals(TRAIN), residuals(BASE))


def test_small_cells_fall_back_to_the_shared_model():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.normal(1000 * i, 1, (n, 8)) for i, n in enumerate((200, 40, 6))]).astype(
        np.float32
    )
    fits = (LocalQuantizers.fit(x, 3, 2, 4, np.random.default_rng(seed)) for seed in range(200))
    model = next(fit for fit in fits if len(set((fit.centers[:, 0] / 1000).round())) == 3)
    by_size = np.argsort(model.centers[:, 0])
    assert (model.rotation_of[by_size] != SHARED).tolist() == [True, True, False]
    assert (model.codebook_of[by_size] != SHARED).tolist() == [True, False, False]
    assert filled("IMI2x2,LOR+PQ4x4").local_share == 0 and filled("PQ4").local_share is None


def test_a_rows_model_touches_that_row_alone():
    index = create_index("IMI2x2,LOPQ4x4", 16).fit(TRAIN).add(BASE)

    def distances():
        found, ids = index.search(QUERIES[:1], k=len(BASE))
        return found[0, np.argsort(ids[0])]

    before = distances()
    index._model["codebooks_0"][index._model["codebook_of_0"][2]] += 1
    np.testing.assert_array_equal(
        distances() != before, assign(BASE[:, :8], index._model["centers_0"])[0] == 2
    )


def test_candidates_bound_the_search():
    index = filled("IMI2x3,LOPQ2x4")
    found = (index.search(QUERIES, k=len(BASE), candidates=100)[1] >= 0).sum(axis=1)
    assert (found >= 100).all() and (found < 100 + np.diff(index._stored["offsets"]).max()).all()


@pytest.mark.parametrize("spec", [*SPECS, "PCA8,PQ4x4"])
def test_batches_ids_and_saving(spec, tmp_path):
    ids = 2**40 + 3 * np.arange(len(BASE))
    create_index(spec, 16).fit(TRAIN).add(BASE[:700], ids[:700]).save(tmp_path / "index")
    index = load_index(tmp_path / "index")
    assert len(index) == 700 and not index._stored["codes"].flags.writeable
    index.add(BASE[:0]).add(BASE[700:901], ids[700:901]).add(BASE[901:], ids[901:]).save(tmp_path / "index")
    distances, found = load_index(tmp_path / "index").search(QUERIES, k=5)
    expected = filled(spec).search(QUERIES, k=5)
    np.testing.assert_array_equal(distances, expected[0])
    np.testing.assert_array_equal(found, ids[expected[1]])


@pytest.mark.parametrize("spec", ["PQ4", "PQ8x4", "PCA8,IMI2x2,LOPQ4x4"])
def test_too_few_results(spec):
    index = create_index(spec, 16).fit(TRAIN[:400])
    assert (index.search(QUERIES, k=3)[1] == -1).all()
    distances, ids = index.add(BASE[:2]).search(QUERIES, k=4)
    assert (
        (np.sort(ids[:, :2]) == [0, 1]).all()
        and (ids[:, 2:] == -1).all()
        and np.isinf(distances[:, 2:]).all()
    )
    assert index.search(QUERIES[:0], k=4)[1].shape == (0, 4)


def test_any_array_thread_count_and_caller_give_one_result():
    expected = filled("IMI2x2,LOPQ16").search(QUERIES)
    set_threads(1)
    try:
        index = create_index("imi2x2, lopq16np", 16).fit(TRAIN).add(np.asfortranarray(BASE, float))
    finally:
        set_threads(None)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(index.search, [QUERIES.repeat(2, axis=1)[:, ::2]] * 8):
            np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("HNSW32", "'HNSW32' is not valid there; specs look like PQ16"),
        ("IMI2x8", "the quantizer is missing"),
        ("IMI2x8,LOPQ1", "even in number"),
        ("IMI2x20,LOPQ2", "the limit is IMI2x14"),
        ("PQ5", "5 blocks, which does not divide 16"),
        ("PQ0", "'PQ0' is not valid"),
        ("PQ4x7", "4 or 8 bits"),
        ("OPQ2,PQ4", "same number of blocks"),
        ("PCA32,PQ4", "more than the 16 dimensions"),
    ],
)
def test_a_wrong_spec(spec, message):
    with pytest.raises(InputError, match=message):
        create_index(spec, 16)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda index: create_index("PQ4", 16).search(QUERIES), "call fit before search"),
        (lambda index: create_index("PQ4", 16).fit(TRAIN[:99]), "needs 256 training vectors, got 99"),
        (lambda index: index.fit(TRAIN), "already holds vectors"),
        (lambda index: index.add(BASE[:, :8]), "16 columns, got 8"),
        (lambda index: index.add(BASE * np.nan), "row 0 of vectors holds NaN"),
        (lambda index: index.add(BASE[:2], ids=[1]), "ids must be 2 whole numbers"),
        (lambda index: index.add(BASE[:1], ids=[-1]), "ids must lie between"),
        (lambda index: index.search(QUERIES[0]), r"pass one vector as x\[None\]"),
        (lambda index: index.search(QUERIES, k=0), "k must be"),
        (lambda index: index.search(QUERIES, probes=3), "no search option 'probes'; its options: candidates"),
    ],
)
def test_bad_input_changes_nothing(call, message):
    index = filled("IMI2x3,LOPQ2x4")
    with pytest.raises(InputError, match=message):
        call(index)
    assert len(index) == len(BASE)


def test_a_cut_file_is_named(tmp_path):
    path = tmp_path / "cut.index"
    filled("PQ4").save(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(FormatError, match=r"cut\.index is damaged"):
        load_index(path)


@pytest.mark.parametrize("count", [300, 1000, 5000])
def test_a_collections_index_is_sized_for_local_models(count):
    index = globalindex.train(mixture(count, 0, d=192, modes=30))
    assert "IMI2x0" not in index.spec and index.local_share > 0.5
