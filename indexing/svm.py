"""A linear SVM on standardised features: squared hinge loss, one class against the rest.

It is solved by dual coordinate descent with shrinking (Hsieh, Chang, Lin, Keerthi & Sundararajan
2008), as in LIBLINEAR. Through scikit-learn's `LinearSVC`, that library copies dense features at over 20
bytes a value, and reads them again for each class. Here they are read where they lie, once for 16 classes,
and standardised a row at a time. The bias is the weight of a constant feature.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from photolode.core.checks import floats
from photolode.core.distance import matmul
from photolode.core.jit import kernel
from photolode.core.threads import blocks, imap, share
from photolode.core.types import F32, F64, I8, I64, Bools, Progress, Reals, silent

COSTS = (0.5, 2.0, 8.0)  # C times the number of features, which is a standardised row's squared norm

_VARIANCE_FLOOR = 0.01
_FOLDS, _ENOUGH_HELD_OUT = 3, 5000
_TOGETHER = 16  # classes that share each read of a row
_TOLERANCE, _MOST_PASSES = 0.05, 1000


@dataclass(frozen=True)
class LinearSVM:
    weights: F32  # (d, classes) for features that are not standardised
    bias: F32  # (classes,)

    @classmethod
    def fit(cls, x: Reals, labels: I64, cost: float) -> Self:
        """`labels` count from 0, and `cost` is as in COSTS."""
        [weights], [bias] = _solve(floats(x), labels, np.arange(len(x)), [cost])
        return cls(weights, bias)

    def scores(self, x: Reals) -> F32:
        """(n, classes); the highest wins."""
        return matmul(x, self.weights) + self.bias


def choose_cost(x: Reals, labels: I64, progress: Progress = silent) -> float:
    """The best of COSTS in stratified cross-validation, or the largest of equals."""
    shuffled = np.random.default_rng(0).permutation(len(x))
    order = shuffled[np.argsort(labels[shuffled], kind="stable")]
    folds = min(_FOLDS, len(x), -(-_ENOUGH_HELD_OUT * _FOLDS // len(x)))
    right = np.zeros(len(COSTS))
    for fold in range(folds):
        progress("Choosing C", fold, folds)
        held = np.sort(order[fold::_FOLDS])
        models = list(map(LinearSVM, *_solve(floats(x), labels, np.setdiff1d(order, held), COSTS)))
        for rows in (held[part] for part in blocks(len(held), 1024)):
            right += [(model.scores(x[rows]).argmax(axis=1) == labels[rows]).sum() for model in models]
    progress("Choosing C", folds, folds)
    return max(zip(right, COSTS, strict=True))[1]


def _solve(x: F32, labels: I64, rows: I64, costs: Sequence[float]) -> tuple[F32, F32]:
    """The weights and biases that `rows` give at each of the ascending `costs`."""
    parts = [rows[part] for part in blocks(len(rows), 256)]
    mean = np.sum([x[part].sum(axis=0, dtype=np.float64) for part in parts], axis=0) / len(rows)
    variance = sum(np.square(x[part] - mean).sum(axis=0) for part in parts) / len(rows)
    standard = floats(mean), floats(1 / np.sqrt(variance + _VARIANCE_FLOOR))
    constant, classes = np.sqrt(x.shape[1]) / 2, np.arange(labels.max() + 1)

    def work(group: slice) -> F32:
        signs = np.where(labels[:, None] == classes[group], 1, -1).astype(np.int8)
        return np.array([found.copy() for found in _descend(x, standard, constant, rows, signs, costs)])

    groups = blocks(len(classes), min(share(len(classes), 1), _TOGETHER))
    found = np.concatenate(list(imap(work, groups)), axis=1)
    weights = found[:, :, :-1] * standard[1]
    return floats(weights.transpose(0, 2, 1)), floats(found[:, :, -1] * constant - weights @ mean)


def _descend(
    x: F32, standard: tuple[F32, F32], constant: float, rows: I64, signs: I8, costs: Sequence[float]
) -> Iterator[F32]:
    """Each cost starts from the last one's solution. No class depends on which others go with it."""
    count = signs.shape[1]
    weights, alphas = np.zeros((count, x.shape[1] + 1), np.float32), np.zeros(signs.shape, np.float32)
    for cost in costs:
        rng, ridge = np.random.default_rng(0), x.shape[1] / (2 * cost)
        active, worst, whole = np.ones(signs.shape, bool), np.full(count, np.inf), np.ones(count, bool)
        for _ in range(_MOST_PASSES):
            order = rng.permutation(rows)
            worst = _sweep(x, standard, constant, order, signs, ridge, worst, active, alphas, weights)
            settled = worst < _TOLERANCE
            if (settled & whole).all():
                break
            # A class is done once a pass over all its rows, the shrunk ones too, leaves it settled.
            active[:, settled] = ~whole[settled]
            whole = settled
        yield weights


@kernel
def _sweep(
    x: F32,
    standard: tuple[F32, F32],
    constant: float,
    order: I64,
    signs: I8,
    ridge: float,
    before: F64,
    out_active: Bools,
    out_alphas: F32,
    out_weights: F32,
) -> F64:
    """One pass; each class's largest projected gradient. A row beyond the margin by `before` is shrunk."""
    mean, scale = standard
    worst, point = np.zeros(len(out_weights)), np.full(x.shape[1] + 1, constant, np.float32)
    for row in order:
        if not out_active[row].any():
            continue
        source, norm = x[row], np.float32(constant * constant)
        for i in range(len(source)):
            point[i] = value = (source[i] - mean[i]) * scale[i]
            norm += value * value
        for c in range(len(out_weights)):
            if not out_active[row, c]:
                continue
            weights, alpha, score = out_weights[c], out_alphas[row, c], np.float32(0)
            for i in range(len(point)):
                score += weights[i] * point[i]
            gradient = signs[row, c] * score - 1 + ridge * alpha
            if alpha == 0 and gradient >= 0:
                out_active[row, c] = gradient <= before[c]
                continue
            worst[c] = max(worst[c], abs(gradient))
            out_alphas[row, c] = max(alpha - gradient / (norm + ridge), 0)
            step = np.float32((out_alphas[row, c] - alpha) * signs[row, c])
            for i in range(len(point)):
                weights[i] += step * point[i]
    return worst
