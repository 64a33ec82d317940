"""Codebook features against plain NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from photolode.core import arrayfile
from photolode.core.errors import FormatError, InputError
from photolode.indexing.codebookfeatures import CODEBOOKS, CodebookFeatures
from photolode.indexing.storable import contents_of


def pictures(*shape, seed=0):
    """Noise that is smooth along both axes, as photos are."""
    walk = np.random.default_rng(seed).normal(0, 6, shape).cumsum(axis=1).cumsum(axis=2)
    return (128 + walk).clip(0, 255).astype(np.uint8)


def whitened(features, images):
    """(n, down, across, d), with a rotation if the codebook has one."""
    model, side = contents_of(features)[0], features.patch_size
    images = images.reshape(*images.shape[:3], -1).astype(float)
    x = sliding_window_view(images, (side, side, images.shape[3]), axis=(1, 2, 3))
    x = x.reshape(*x.shape[:3], -1)
    x = (x - x.mean(axis=3, keepdims=True)) / np.sqrt(x.var(axis=3, keepdims=True) + 10)
    return (x - model["mean"]) @ model["projection"], x


def distances(features, images):
    """To every word of the expanded codebook."""
    books = contents_of(features)[0]["codebooks"]
    words = books[0] if len(books) == 1 else np.array([[*a, *b] for a in books[0] for b in books[1]])
    return np.linalg.norm(whitened(features, images)[0][..., None, :] - words, axis=4)


@pytest.mark.parametrize(
    ("codebook", "words", "side", "shape"),
    [
        ("kmeans", 70, 6, (16, 13, 3)),
        ("kmeans", 3, 5, (6, 6)),
        ("pq", 81, 6, (12, 19, 3)),
        ("pq", 67**2, 2, (4, 5, 3)),
        ("ckmeans", 25, 4, (14, 14)),
    ],
)
def test_features_equal_those_of_the_expanded_codebook(codebook, words, side, shape):
    features = CodebookFeatures(codebook, words, patch_size=side).fit(pictures(20, *shape))
    images = pictures(3, *shape, seed=1)
    z = distances(features, images)
    active = np.maximum(0, z.mean(axis=3, keepdims=True) - z)
    quadrants = [q for half in np.array_split(active, 2, axis=1) for q in np.array_split(half, 2, axis=2)]
    expected = np.hstack([quadrant.sum(axis=(1, 2)) for quadrant in quadrants])
    assert expected.shape == (3, 4 * words) and expected.max() > 0.1
    np.testing.assert_allclose(features.encode(images), expected, rtol=1e-3, atol=2e-3)
    assert features.encode(images[:0]).shape == (0, 4 * words)


def test_whitening_is_zca_with_a_floor():
    images = pictures(30, 12, 12, 3)
    features = CodebookFeatures("kmeans", 4, patch_size=3).fit(images)
    white, plain = (x.reshape(-1, 27) for x in whitened(features, images))
    covariance, projection = np.cov(plain.T, ddof=0), contents_of(features)[0]["projection"]
    expected = covariance @ np.linalg.inv(covariance + 0.1 * np.eye(27))
    np.testing.assert_allclose(np.cov(white.T, ddof=0), expected, atol=1e-3)
    np.testing.assert_allclose(projection, projection.T, atol=1e-4)
    np.testing.assert_allclose(white.mean(axis=0), 0, atol=1e-4)


def test_ckmeans_rotates_the_whitened_patches_and_fits_them_better_than_pq():
    images = pictures(40, 14, 14)
    pq, ck = (CodebookFeatures(name, 36, patch_size=4).fit(images) for name in ("pq", "ckmeans"))
    rotation = np.linalg.solve(*(contents_of(own)[0]["projection"] for own in (pq, ck)))
    np.testing.assert_allclose(rotation.T @ rotation, np.eye(16), atol=1e-3)
    plain, rotated = (np.square(distances(own, images).min(axis=3)).mean() for own in (pq, ck))
    assert rotated < 0.98 * plain


@pytest.mark.parametrize("codebook", CODEBOOKS)
def test_saved_features_encode_alike(codebook, tmp_path):
    images, path = pictures(10, 10, 10, 3), tmp_path / "features"
    features = CodebookFeatures(codebook, 9, patch_size=2).fit(images)
    features.save(path)
    np.testing.assert_array_equal(CodebookFeatures.load(path).encode(images), features.encode(images))
    arrays, meta = contents_of(features)
    arrayfile.write(path, "codebook features", arrays, meta | {"words": 16})
    with pytest.raises(FormatError, match="features is damaged"):
        CodebookFeatures.load(path)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CodebookFeatures("opq"), "one of kmeans, pq, ckmeans"),
        (lambda: CodebookFeatures("pq", 4000), "3,969 or 4,096"),
        (lambda: CodebookFeatures("kmeans", 10**6), "above the limit"),
        (lambda: CodebookFeatures().encode(pictures(1, 8, 8)), "call fit before encode"),
        (lambda: CodebookFeatures().fit(pictures(1, 8, 8)), "needs 40 training patches, got 9"),
        (lambda: CodebookFeatures().fit(pictures(1, 32, 32, 3)[0]), "with sides above 6"),
        (lambda: CodebookFeatures().fit([np.ones((8, 8)), np.ones((9, 9))]), "of one size"),
        (lambda: CodebookFeatures().fit(pictures(9, 9, 9) / 255), "scale 0 to 255"),
        (lambda: CodebookFeatures().fit(pictures(9, 9, 9) * np.nan), "NaN"),
        (lambda: CodebookFeatures(patch_size=5).fit(pictures(9, 9, 9)), "even patch_size"),
        (lambda: CodebookFeatures("pq", 4).fit(pictures(9, 9, 9)).encode(pictures(1, 9, 9, 3)), "1 channels"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
