"""Sums by level, against products with the dummies themselves."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet

from fastreg._data.coded import level_totals
from fastreg._kernels.levels import minimise_slot, window_totals


def test_level_totals(rng):
    cells = rng.integers(-1, 7, 300_000).astype(np.int8)
    weights, values = rng.random((2, len(cells)))
    dummies = (cells[:, None] == np.arange(7)).astype(float)
    found = level_totals(cells, 7, weights, 2, values)
    assert_allclose(found, [weights * values @ dummies, weights * values**2 @ dummies])
    assert_allclose(level_totals(cells, 7, None, 2)[0], dummies.sum(axis=0))


@pytest.mark.parametrize("rate", [0.0, 0.3])
def test_window_totals(rate, rng):
    cells = rng.integers(4, size=60).astype(np.int32)
    weights = rng.integers(3, size=60) * 0.7
    rows = np.arange(60)
    starts = np.maximum(rows - 5, rows // 25 * 25)
    order = rng.permutation(60)
    out = np.zeros((60, 4))
    ages = rows * rate if rate else np.empty(0)
    window_totals(cells, weights, starts, ages, order, np.zeros(4, np.int64), out)
    held = (rows >= starts[:, None]) & (rows <= rows[:, None])
    expected = held * weights * 2.0 ** (rate * (rows - rows[:, None])) @ np.eye(4)[cells]
    assert_allclose(out[order], expected, rtol=1e-12)


@pytest.mark.parametrize("positive", [False, True])
def test_minimise_slot(positive, rng):
    Z = np.eye(9)[rng.integers(9, size=200)]
    mean = Z.mean(axis=0) / Z.std(axis=0)
    Z = Z / Z.std(axis=0) - mean
    y = Z @ rng.standard_normal(9) / 9
    theta = np.zeros(9)
    for _ in range(6):  # each call stops within a hundredth of its own step
        correlation = (y - Z @ theta) @ Z / 200
        penalties = np.full(9, 0.04), np.full(9, 0.01)
        columns = np.arange(9, dtype=np.uint64)
        minimise_slot(columns, mean, theta.copy(), correlation, *penalties, positive, theta)
    expected = ElasticNet(0.05, l1_ratio=0.8, positive=positive, tol=1e-14).fit(Z, y).coef_
    assert_allclose(theta, expected, atol=1e-9)
