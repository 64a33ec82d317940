"""Each vector kernel against plain numpy. test_cpu_paths.py runs this file on the narrower paths."""

import os

import numpy as np
import pytest
from vector_data import squared

from photolode.core import adc, cpu, fastscan, hamming
from photolode.core.assign import Centers, assign, nearest
from photolode.core.bytesearch import ByteCenters
from photolode.core.cells import one_cell
from photolode.core.distance import distances_to, matmul
from photolode.core.kdforest import KDForest
from photolode.core.topk import results


def assert_exact_top(found, table, k):
    """Whole-numbered distances leave no room for rounding, so ties must go to the lower index."""
    distances, ids = found
    order = np.argsort(table, axis=1, kind="stable")[:, :k]
    n = order.shape[1]
    assert ids.shape == distances.shape == (len(table), k)
    np.testing.assert_array_equal(ids[:, :n], np.where(np.isinf(distances[:, :n]), -1, order))
    np.testing.assert_array_equal(distances[:, :n], np.take_along_axis(table, order, 1))
    assert (ids[:, n:] == -1).all() and np.isinf(distances[:, n:]).all()


def small_integers(seed, *shape):
    return np.random.default_rng(seed).integers(0, 8, shape).astype(np.float32)


@pytest.mark.skipif("EXPECTED_PATH" not in os.environ, reason="only for test_cpu_paths.py and arm.sh")
def test_the_requested_path_runs():
    assert cpu.PATH.name == os.environ["EXPECTED_PATH"]
    assert bool(cpu.PATH.byte_dot) == bool(os.environ.get("EXPECTED_BYTE_DOT"))


SHAPES = [(0, 3, 4), (1, 1, 1), (7, 5, 3), (64, 6, 8), (65, 7, 17), (200, 257, 128), (130, 50, 37)]


@pytest.mark.parametrize(("n", "k", "d"), SHAPES)
def test_assign(n, k, d):
    x, centers = small_integers(0, n, d), small_integers(1, k, d)
    labels, distances = assign(x, centers)
    assert_exact_top((distances[:, None], labels[:, None]), squared(x, centers), 1)


def test_assign_far_from_the_origin():
    rng = np.random.default_rng(0)
    x, centers = (rng.normal(1e5, 1, (n, 16)).astype(np.float32) for n in (300, 40))
    np.testing.assert_array_equal(assign(x, centers)[0], squared(x, centers).argmin(axis=1))


@pytest.mark.parametrize(("n", "k", "d"), [*SHAPES, (20, 0, 4)])
@pytest.mark.parametrize("top", [1, 9])
def test_nearest(n, k, d, top):
    x, centers = small_integers(0, n, d), small_integers(1, k, d)
    assert_exact_top(nearest(x, centers, top), squared(x, centers), top)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_the_integer_screen_loses_no_near_tie(scale):
    """Centres come in clumps far finer than an int16's step, among others of very unlike norms."""
    rng = np.random.default_rng(0)
    clumps = rng.normal(size=(60, 97)) * 10 ** rng.uniform(-2, 1, (60, 1))
    centers = (scale * clumps.repeat(20, 0) * (1 + 1e-5 * rng.normal(size=(1200, 97)))).astype(np.float32)
    x = (scale * clumps[rng.integers(60, size=300)] * (1 + 0.01 * rng.normal(size=(300, 97)))).astype(
        np.float32
    )
    labels, distances = assign(x, centers)
    np.testing.assert_allclose(distances, squared(x, centers).min(axis=1), rtol=1e-5)
    assert (labels == squared(x, centers).argmin(axis=1)).mean() > 0.98


@pytest.mark.parametrize(("dim", "cells", "k"), [(128, 1, 16), (128, 9, 5), (7, 40, 30), (2, 1, 300)])
def test_nearest_bytes_are_exact(dim, cells, k):
    rng = np.random.default_rng(0)
    x, centers = (rng.integers(256, size=(n, dim), dtype=np.uint8) for n in (90, 700))
    x[0], centers[0], centers[600] = 255, 0, centers[3]  # the largest distance, and a tie
    centers[1] = 255  # the largest product
    cell_of, probed = rng.integers(cells, size=700), rng.random((90, cells + 1)).argsort(axis=1)[:, :2]
    table = np.square(x[:, None].astype(float) - centers).sum(axis=2)
    table[(cell_of != probed[:, :1]) & (cell_of != probed[:, 1:])] = np.inf
    distances, found = ByteCenters(centers, cell_of, cells + 1).nearest(x, k, probed.copy())
    np.testing.assert_array_equal(distances, np.sort(table)[:, :k])
    np.testing.assert_array_equal(
        found, np.where(distances < np.inf, table.argsort(kind="stable")[:, :k], -1)
    )


def test_nearest_in_cells_sees_only_the_probed_cells():
    x, centers = small_integers(0, 150, 12), small_integers(1, 90, 12)
    offsets = np.array([0, 13, 13, 40, 47, 90])
    cells = np.random.default_rng(2).permuted(np.tile(np.arange(5), (150, 1)), axis=1)[:, :2].copy()
    cells[::3, 1] = -1
    members = np.random.default_rng(3).permutation(90).astype(np.int32)
    cell_of = np.repeat(np.arange(5), np.diff(offsets))[np.argsort(members)]
    table = np.where((cells[:, :, None] == cell_of).any(axis=1), squared(x, centers), np.inf)
    assert_exact_top(Centers(centers).nearest_in_cells(x, 4, cells, offsets, members), table, 4)


@pytest.mark.parametrize(("n", "width", "d"), SHAPES)
def test_matmul(n, width, d):
    x, matrix = small_integers(0, n, d), small_integers(1, d, width)
    np.testing.assert_array_equal(matmul(x, matrix), x @ matrix)


def product_case(n, m, entries):
    rng = np.random.default_rng(m)
    codebooks, queries = small_integers(0, m, 3, entries), small_integers(1, 18, 3 * m)
    labels = rng.integers(0, entries, (n, m)).astype(np.uint8)
    decoded = codebooks[np.arange(m), :, labels].reshape(n, 3 * m)
    return queries, codebooks, labels, squared(queries, decoded)


SCANS = [(0, 8), (3, 1), (500, 5), (20_000, 8), (333, 16), (129, 19), (70, 300)]


@pytest.mark.parametrize(("n", "m"), SCANS)
def test_adc_scan_of_bytes(n, m):
    queries, codebooks, labels, table = product_case(n, m, 256)
    assert_exact_top(results(adc.search(queries, codebooks, labels, one_cell(n), 7)), table, 7)


@pytest.mark.parametrize(("n", "m"), SCANS)
def test_adc_scan_of_nibbles(n, m):
    queries, codebooks, labels, table = product_case(n, m, 16)
    padded = np.pad(labels, ((0, 0), (0, m % 2)))
    codes = padded[:, ::2] | padded[:, 1::2] << 4
    groups = fastscan.interleave(codes)
    np.testing.assert_array_equal(fastscan.codes_at(groups, np.arange(n)), codes)
    assert_exact_top(results(fastscan.search(queries, codebooks, groups, one_cell(n), 7)), table, 7)


@pytest.mark.parametrize("words", [1, 2, 3, 4, 9])
@pytest.mark.parametrize("n", [0, 5, 2077])
def test_hamming_scan(words, n):
    rng = np.random.default_rng(words)
    queries, codes = (rng.integers(0, 2**64, (rows, words), np.uint64) for rows in (35, n))
    table = np.bitwise_count(queries[:, None] ^ codes).sum(axis=2)
    assert_exact_top(results(hamming.search(queries, codes, one_cell(n), 10)), table, 10)


@pytest.mark.parametrize(("n", "k", "d"), SHAPES)
def test_kd_forest_with_a_full_budget_is_exact(n, k, d):
    x, points = small_integers(0, n, d), small_integers(1, k, d)
    forest = KDForest(points, 3, np.random.default_rng(0))
    assert_exact_top(forest.search(x, 4, checks=10**6), squared(x, points), 4)


def test_distances_to_bytes():
    x, centers, labels = small_integers(0, 50, 39), small_integers(1, 4, 39), np.arange(50) % 4
    np.testing.assert_array_equal(
        distances_to(x.astype(np.uint8), centers, labels), squared(x, centers)[np.arange(50), labels]
    )
