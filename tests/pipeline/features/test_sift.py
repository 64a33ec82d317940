import cv2
import numpy as np
import pytest
from sample import photo
from scipy.spatial import KDTree

from photolode.pipeline.features import patches, sift

SETTINGS = sift.SiftSettings(features=600)


def assert_alike(ours, theirs, side, share):
    """So many have a twin within a pixel, a third of an octave and 20°, and twins have one descriptor."""

    def places(local):
        x, y, size, angle = local.frames.T
        return np.c_[x * side, y * side, 4 * np.log(size), 3 * np.cos(angle), 3 * np.sin(angle)]

    distances, twins = KDTree(places(theirs)).query(places(ours))
    assert (distances < 1).mean() > share
    cosines = (ours.descriptors.astype(float) * theirs.descriptors[twins]).sum(axis=1) / patches.BYTE_SCALE**2
    assert np.median(cosines[distances < 1]) > 0.99
    return np.median(distances)


def test_it_finds_what_opencv_finds():
    pixels = np.asarray(photo(0, 0))[:283, :377]
    points, found = cv2.SIFT.create(600, contrastThreshold=0.02).detectAndCompute(
        cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), None
    )
    frames = np.array([(p.pt[0] + 0.25, p.pt[1] + 0.25, p.size, p.angle) for p in points])
    rooted = np.sqrt(found / found.sum(axis=1, keepdims=True)) * patches.BYTE_SCALE
    theirs = sift.LocalFeatures(frames / (377, 377, 377, 180 / np.pi), rooted)
    ours = sift.extract(pixels, SETTINGS)
    assert ours.descriptors.shape == (600, 128) and assert_alike(ours, theirs, 377, 0.8) < 0.15
    np.testing.assert_allclose(np.linalg.norm(ours.descriptors / patches.BYTE_SCALE, axis=1), 1, atol=0.01)


def test_a_turned_picture_has_the_same_features_turned():
    pixels = np.asarray(photo(1, 0))[:, :300]
    turned = sift.extract(np.rot90(pixels), SETTINGS)
    x, y, size, angle = turned.frames.T
    back = sift.LocalFeatures(np.c_[1 - y, x, size, angle + np.pi / 2], turned.descriptors)
    assert assert_alike(sift.extract(pixels, SETTINGS), back, 300, 0.8) < 0.15


def test_large_features_can_be_preferred():
    pixels = np.asarray(photo(0, 0))
    plain, large = (sift.extract(pixels, sift.SiftSettings(features=100, size_power=own)) for own in (0, 0.5))
    assert np.median(large.frames[:, 2]) > 1.2 * np.median(plain.frames[:, 2])


@pytest.mark.parametrize("zoom", [1, 1.5, 2])
def test_a_blob_is_found_at_its_place_and_size(zoom):
    y, x = np.mgrid[:150, :200] + 0.5
    blob = 255 * np.exp(-((x - 120.3) ** 2 + (y - 70.8) ** 2) / (2 * 6**2))
    found = sift.extract(np.dstack([blob.round().astype(np.uint8)] * 3), sift.SiftSettings(200, zoom=zoom))
    # A difference of Gaussians answers best a sixth of an octave below the blob's own width.
    np.testing.assert_allclose(found.frames[0, :3] * 200, [120.3, 70.8, 12 * 2 ** (-1 / 6)], atol=0.25)


def test_a_regular_pattern_keeps_the_feature_limit():
    dots = np.kron(np.tile([[255, 0], [0, 0]], (30, 30)), np.ones((6, 6))).astype(np.uint8)
    assert len(sift.extract(np.dstack([dots] * 3), sift.SiftSettings(features=50)).frames) == 50


@pytest.mark.parametrize("shape", [(1, 1), (1, 800), (7, 7), (800, 7), (13, 64), (33, 32), (65, 129)])
def test_any_shape_gives_one_result_whatever_came_before(shape, monkeypatch):
    noise = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    results = []
    for left_over in (0, np.nan):
        monkeypatch.setattr(sift, "_rooms", [np.full(1 << 22, left_over, np.float32)])
        results.append(vars(sift.extract(noise, SETTINGS)))
    np.testing.assert_equal(*results)
    assert (results[0]["frames"][:, :2] * max(shape) < shape[::-1]).all()
    assert sift.extract(np.full_like(noise, 200), SETTINGS).descriptors.shape == (0, 128)
