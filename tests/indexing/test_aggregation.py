"""VLAD and Fisher vectors, on arrays."""

import numpy as np
import pytest
from conftest import blobs
from scipy.special import softmax

from photolode.core import FormatError, InputError, set_threads
from photolode.indexing import VLAD, FisherVector

X = blobs(6000, 10, 5)
IMAGES = np.split(X, 60)
KINDS = [VLAD, FisherVector]


def normalised(sums, power):
    powered = np.sign(sums.ravel()) * np.abs(sums.ravel()) ** power
    return powered / np.linalg.norm(powered)


@pytest.mark.parametrize("power", [0.5, 1])
def test_vlad_is_the_residual_sums(power):
    model, x = VLAD(7, power=power).fit(IMAGES), IMAGES[3][:9]
    centers, sums = model._arrays["centers"], np.zeros((7, 10))
    words = np.square(x[:, None] - centers).sum(axis=2).argmin(axis=1)
    np.add.at(sums, words, x - centers[words])
    np.testing.assert_allclose(model.encode([x])[0], normalised(sums, power), atol=1e-4)


def test_a_fisher_vector_is_the_mixtures_gradients():
    model = FisherVector(7, descriptor_dim=6).fit(IMAGES)
    weights, centers, variances = (model._arrays[name] for name in ("weights", "centers", "variances"))
    z = (model._turned(IMAGES[3])[:, None] - centers) / np.sqrt(variances)
    shares = softmax(np.log(weights) - (np.log(variances) + z**2).sum(axis=2) / 2, axis=1)[:, :, None]
    scale = 100 * np.sqrt(weights)[:, None]
    sums = np.c_[(shares * z).sum(axis=0) / scale, (shares * (z**2 - 1)).sum(axis=0) / (scale * np.sqrt(2))]
    assert sums.shape == (7, 12)
    np.testing.assert_allclose(model._sums(IMAGES[3]), sums, atol=1e-4)
    np.testing.assert_allclose(model.encode(IMAGES[3:4])[0], normalised(sums, 0.5), atol=2e-3)


@pytest.mark.parametrize(("kind", "count"), [(VLAD, len(X)), (FisherVector, 1)])
def test_the_sums_vanish_on_the_training_set(kind, count):
    model = kind(6).fit(IMAGES)
    assert np.abs(model._sums(X)).max() / count < 0.01 < 0.05 < np.abs(model._sums(X + 0.5)).max() / count


@pytest.mark.parametrize("kind", KINDS)
def test_pca_keeps_the_leading_axes(kind):
    rng = np.random.default_rng(0)
    images = [image + rng.normal(size=10) * np.r_[3, 2, 1, [0] * 7] for image in IMAGES]
    whole, short = (kind(4, dim=dim).fit(images).encode(images) for dim in (None, 3))
    whole -= whole.mean(axis=0)
    expected = whole @ np.linalg.svd(whole)[2][:3].T
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(short @ short.T, expected @ expected.T, atol=0.02)
    few = kind(4, dim=8).fit(images[:3]).encode(images)
    assert few.shape == (60, 8) and few[:, :2].all() and not few[:, 2:].any()


@pytest.mark.parametrize("kind", KINDS)
def test_empty_images_other_threads_and_saving(kind, tmp_path):
    assert not kind(4).fit(IMAGES).encode([X[:0]]).any()
    model = kind(4, dim=5, seed=3).fit(iter(IMAGES))
    assert not model.encode([X[:0]]).any() and model.encode([]).shape == (0, 5)
    model.save(tmp_path / "model")
    set_threads(3)
    try:
        again = kind(4, dim=5, seed=3).fit(IMAGES)
    finally:
        set_threads(None)
    for other in (again, kind.load(tmp_path / "model")):
        np.testing.assert_array_equal(other.encode(IMAGES), model.encode(IMAGES))
    with pytest.raises(FormatError, match="holds data of kind"):
        KINDS[kind is VLAD].load(tmp_path / "model")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda kind: kind().encode(IMAGES), "fit this"),
        (lambda kind: kind().fit([X[:63]]), "64 words need at least as many descriptors, got 63"),
        (lambda kind: kind().fit([X, X[:, :3]]), "same number of columns"),
        (lambda kind: kind(2).fit(IMAGES).encode([X[:, :3]]), "10 columns, got 3"),
        (lambda kind: kind(2).fit(IMAGES).encode(X), r"pass one as \[descriptors\]"),
        (lambda kind: kind(2, dim=41).fit(IMAGES), "the whole vector has only"),
        (lambda kind: kind(power=2), "power must be"),
    ],
)
def test_bad_input(kind, call, message):
    with pytest.raises(InputError, match=message):
        call(kind)
