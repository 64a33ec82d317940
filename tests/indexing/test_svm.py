"""The linear SVM, against LIBLINEAR."""

import numpy as np
import pytest
from sklearn.svm import LinearSVC

from photolode.core.threads import set_threads
from photolode.indexing import svm


def overlapping(n, d, classes):
    rng = np.random.default_rng(0)
    labels = np.arange(n) % classes
    x = rng.normal(0, 0.6, (classes, d))[labels] + rng.normal(size=(n, d))
    return (x * rng.uniform(0.5, 30, d) + 100).astype(np.float32), labels


@pytest.mark.parametrize("classes", [3, 18])
def test_the_svm_agrees_with_liblinear(classes, monkeypatch):
    monkeypatch.setattr(svm, "_TOLERANCE", 1e-4)
    x, labels = overlapping(300, 41, classes)
    standard = (x - x.mean(axis=0)) / np.sqrt(x.var(axis=0) + 0.01)
    peer = LinearSVC(C=2 / 41, intercept_scaling=41**0.5 / 2, tol=1e-8, dual=False).fit(standard, labels)
    ours = svm.LinearSVM.fit(x, labels, 2)
    np.testing.assert_allclose(ours.scores(x), peer.decision_function(standard), atol=5e-3)


def test_the_svm_is_the_same_at_any_thread_count():
    found = []
    try:
        for threads in (1, 3):
            set_threads(threads)
            found.append(svm.LinearSVM.fit(*overlapping(200, 30, 5), 8).weights)
    finally:
        set_threads(None)
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize(("shared", "expected"), [(0, 0.001), (20, 30)])
def test_cross_validation_finds_the_better_cost(shared, expected, monkeypatch):
    """Class means are best for round noise; noise that all features share must be cancelled."""
    monkeypatch.setattr(svm, "COSTS", (0.001, 30))
    rng, labels = np.random.default_rng(0), np.arange(300) % 2
    x = rng.normal(size=(300, 150)) + shared * rng.normal(size=(300, 1))
    x += labels[:, None] * rng.normal(0, 0.25, 150)
    assert svm.choose_cost(x, labels) == expected
