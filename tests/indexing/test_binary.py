"""What each binary code must do by its paper."""

import numpy as np
import pytest
from vector_data import BASE, QUERIES, TRAIN, assert_ranks, filled, reconstructions, squared

from photolode.core.assign import nearest
from photolode.core.pca import random_directions
from photolode.indexing import create_index
from photolode.indexing.binary import itq_rotation, ok_means

SPECS = ["LSH70", "LSH64c", "SH20", "ITQ12", "OKM16"]


def bits_of(index, x):
    codes = index._method.encode(index._model, np.asarray(x))["codes"]
    return np.unpackbits(codes.view(np.uint8), axis=1, count=index._method.bits, bitorder="little")


@pytest.mark.parametrize("spec", SPECS)
def test_ranking_is_by_hamming_distance(spec):
    index = filled(spec)
    assert_ranks(
        index.search(QUERIES), (bits_of(index, QUERIES)[:, None] != bits_of(index, BASE)).sum(axis=2)
    )


@pytest.mark.parametrize("spec", SPECS)
def test_asymmetric_ranking_recalls_more(spec):
    base, queries = np.split(np.random.default_rng(0).normal(size=(2000, 32)) * 0.93 ** np.arange(32), [1700])
    index, truth = create_index(spec, 32).fit(base).add(base), nearest(queries, base, 1)[1]
    asymmetric, hamming = ((index.search(queries, 20, symmetric=s)[1] == truth).sum() for s in (False, True))
    assert asymmetric > hamming > 30


@pytest.mark.parametrize("spec", ["ITQ12", "OKM16", "PCA12,OKM9"])
def test_asymmetric_ranking_is_by_reconstructions(spec):
    assert_ranks(
        filled(spec).search(QUERIES, symmetric=False), squared(QUERIES, reconstructions(filled(spec)))
    )


def test_lsh_bits_agree_by_the_angle():
    x = np.array([[1, 0, 0], [0.5, 0.75**0.5, 0], [3, 0, 0], [0, 0, 0]])
    first, turned, longer, zero = bits_of(create_index("LSH4096", 3).fit(x), x)
    assert (first == turned).mean() == pytest.approx(2 / 3, abs=0.03)
    assert (first == longer).all() and zero.all()


def test_centring_lsh_balances_its_bits():
    x = np.random.default_rng(0).normal(50, 1, (1000, 8))
    plain, centred = (
        np.abs(bits_of(create_index(spec, 8).fit(x), x).mean(axis=0) - 0.5) for spec in ("LSH32", "LSH32c")
    )
    assert plain.mean() > 0.45 and centred.max() < 0.06


def test_spectral_hashing_takes_the_smoothest_modes():
    box = np.stack(np.meshgrid(np.linspace(0, 3.5, 70), np.linspace(0, 1, 20)), axis=2).reshape(-1, 2)
    index, steps = create_index("SH4", 2).fit(box), np.linspace(0, 1, 500)

    def flips(line):
        return np.count_nonzero(np.diff(bits_of(index, line), axis=0), axis=0).tolist()

    assert flips(np.c_[3.5 * steps, np.full(500, 0.2)]) == [1, 2, 3, 0]
    assert flips(np.c_[np.full(500, 0.2), steps]) == [0, 0, 0, 1]


def test_itq_turns_towards_the_corners():
    x = TRAIN - TRAIN.mean(axis=0)
    rotation, losses = random_directions(16, 16, np.random.default_rng(0)), []
    for _ in range(20):
        losses.append(np.square(np.abs(x @ rotation, dtype=float) - 1).mean())
        rotation = itq_rotation(x, rotation, rounds=1)
    assert (np.diff(losses) < 1e-4).all() and losses[-1] < losses[0] - 0.5
    np.testing.assert_allclose(rotation.T @ rotation, np.eye(16), atol=1e-5)


def test_ok_means_finds_a_box():
    corners = np.array([[3, 1], [3, -1], [-3, 1], [-3, -1]], np.float32)
    mean, axes, scales = ok_means(corners, np.zeros(2, np.float32), np.eye(2, dtype=np.float32), rounds=3)
    np.testing.assert_allclose(scales, [3, 1], rtol=1e-6)
    np.testing.assert_allclose(np.sign(corners) * scales @ axes.T + mean, corners, atol=1e-6)


def test_ok_means_never_raises_the_distortion():
    mean, axes, history = TRAIN.mean(axis=0), random_directions(16, 6, np.random.default_rng(0)), []
    for _ in range(20):
        mean, axes, scales = ok_means(TRAIN, mean, axes, rounds=1)
        decoded = np.sign((TRAIN - mean) @ axes) * scales @ axes.T + mean
        history.append(np.square(TRAIN - decoded, dtype=float).sum(axis=1).mean())
    assert (np.diff(history) < 1e-3).all() and history[-1] < 0.9 * history[0]
    np.testing.assert_allclose(axes.T @ axes, np.eye(6), atol=1e-5)
