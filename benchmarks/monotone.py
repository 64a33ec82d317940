"""Fit one of `verdict`'s judges."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from photolode.pipeline.search.verdict import Judge

EITHER = 2  # beside 1 and -1, the sign of a clue that may count both ways
STEPS = 300


def fit(
    clues: np.ndarray,
    signs: np.ndarray,
    right: np.ndarray,
    weights: np.ndarray,
    units: int = 8,
    decay: float = 1e-4,
) -> Judge:
    """By the weighted log loss. A clue of sign 0 is not heeded.

    Half of the `units` are convex, half concave."""
    mean, scale = clues.mean(axis=0), np.sign(signs) / np.maximum(clues.std(axis=0), 1e-6)
    z, weights = ((clues - mean) * scale).astype(np.float32), (weights / weights.sum()).astype(np.float32)
    count, bend = len(signs), np.resize(np.float32([1, -1]), units)
    cuts, right = np.cumsum([count, count * units, units, units]), right.astype(np.float32)

    def unpacked(flat: np.ndarray) -> list[np.ndarray]:
        linear, hidden, shares, thresholds, offset = np.split(flat, cuts)
        return [linear, hidden.reshape(count, units) * bend, shares * bend, thresholds, offset]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        linear, hidden, shares, thresholds, offset = unpacked(flat.astype(np.float32))
        inner = z @ hidden + thresholds
        outer = np.maximum(inner, 0) + np.log1p(np.exp(-np.abs(inner)))
        odds = z @ linear + outer @ shares + offset
        error = weights * (expit(odds) - right)
        back = error[:, None] * shares * np.exp(inner - outer)
        slopes = error @ z, (z.T @ back * bend).ravel(), error @ outer * bend, back.sum(axis=0), [error.sum()]
        held = np.where(np.arange(len(flat)) < cuts[2], flat, 0)
        value = np.sum(weights * (np.logaddexp(0, odds) - right * odds), dtype=float)
        return value + decay * held @ held, np.concatenate(slopes) + 2 * decay * held

    rng = np.random.default_rng(0)
    start = np.r_[
        np.full(count, 0.1), 0.3 * rng.random(count * units) ** 3, np.full(units, 0.3), np.zeros(units + 1)
    ]
    is_free = np.r_[signs == EITHER, (signs == EITHER).repeat(units), np.zeros(units), np.ones(units + 1)]
    bounds = [(None if free else 0, None) for free in is_free]
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": STEPS}).x
    linear, hidden, shares, thresholds, offset = unpacked(best)
    linear, hidden = linear * scale, hidden * scale[:, None]
    return Judge(
        clues.min(axis=0).astype(float),
        clues.max(axis=0).astype(float),
        linear,
        hidden,
        thresholds - mean @ hidden,
        shares,
        offset[0] - mean @ linear,
    )
