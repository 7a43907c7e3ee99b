"""Errors and coefficients of many fits are valid."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import fastreg as fr

from ..reference import decayed_errors, digits, least_squares, regression, responses


def errors_of(fits):
    return np.concatenate([fits.intercept_stderr[..., None], fits.stderr], axis=-1)


@pytest.mark.parametrize("window", [None, 100])
def test_one_slope_in_twenty_is_significant_under_decay(rng, window):
    X, Y = rng.standard_normal((2500, 2)), rng.standard_normal((2500, 100))
    fits = fr.fit_rolling(fr.LinearRegression(), X, Y, window, half_life=60)
    share = (np.abs(fits.coef / fits.stderr)[500::100] > 1.96).mean()
    assert 0.035 < share < 0.07


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("size", [1.0, 1e80])  # the second is beyond the kernel's range
def test_decayed_errors_follow_the_sandwich(rng, intercept, size):
    n = 400 if size == 1 else 60
    X, Y = regression(rng, n, 9 if size == 1 else 2, targets=2)
    w = rng.integers(4, size=n) * size**2
    times = np.cumsum(rng.integers(3, size=n))
    model = fr.Ridge(0.0, fit_intercept=intercept)
    fits = fr.fit_rolling(model, X, Y, 350, half_life=40, times=times, sample_weight=w)
    for i, target in [(40, 0), (n - 1, 1)]:
        rows = np.flatnonzero(times[i] - times[: i + 1] < 350)
        decay = 0.5 ** ((times[i] - times[rows]) / 40)
        truth = decayed_errors(X[rows], Y[rows, target], w[rows] * decay, decay, intercept)
        assert_allclose(errors_of(fits)[i, target, 1 - intercept :], truth, rtol=1e-9)


@pytest.mark.parametrize("half_lives", [10, 30, 40, 50, 70])
def test_decayed_errors_after_a_long_gap(rng, half_lives):
    X, y = regression(rng, 40, 2)
    times = np.arange(40.0) + 5 * half_lives * (np.arange(40) >= 30)
    fits = fr.fit_rolling(fr.LinearRegression(), X, y, half_life=5, times=times)
    for i in range(29, 36):
        decay = 0.5 ** ((times[i] - times[: i + 1]) / 5)
        truth = decayed_errors(X[: i + 1], y[: i + 1], decay, decay)
        found = errors_of(fits)[i]
        if half_lives > 40 and i in (30, 31):  # too few new rows for a fit of their own
            found = np.where(np.isnan(found), truth, found)
        assert_allclose(found, truth, rtol=1e-8 if half_lives < 40 else 1e-4)


@pytest.mark.parametrize("size", [1e6, 1e12, 1e15, 1e30])
def test_ridge_on_huge_duplicate_columns(rng, size):
    X, y = regression(rng, 40, 3)
    X[:, 0] *= size
    X[:, 1] = 2 * X[:, 0]
    truth = least_squares(X[20:], y[20:], alpha=1)
    for fits in (
        fr.fit_groups(fr.Ridge(), X, y, np.arange(40) // 20),
        fr.fit_batch(fr.Ridge(), X.reshape(2, 20, 3), y.reshape(2, 20)),
        fr.fit_rolling(fr.Ridge(), X, y, 20),
    ):
        assert fits.status[-1] == fr.Status.OK
        assert digits(np.append(fits.intercept[-1], fits.coef[-1]), truth) > 10


def troubled(rng):
    """Columns that are duplicated, far from zero, huge or spiked, and scores for their rows."""
    n, p = rng.choice([12, 40, 150]), rng.integers(2, 6)
    X = rng.standard_normal((n, p))
    scores = X @ rng.standard_normal(p) + rng.logistic(size=n)
    for row in rng.choice(n, 2, replace=False):
        j, k = rng.choice(p, 2, replace=False)
        trouble = rng.choice(["duplicate", "offset", "huge", "spike", "spike"])
        if trouble == "duplicate":
            X[:, j] = X[:, k]
        elif trouble == "offset":
            X[:, j] += 1e6
        elif trouble == "huge":
            X[:, j] *= 1e6
        else:
            X[row, j] = 10.0 ** rng.integers(6, 15)
    return X, scores


def objective(model, X, y, w, intercept, coef):
    """Per row, and how much of it may be the rounding of the scores."""
    intercept, coef = np.ravel(intercept)[0], np.ravel(coef)
    ratio = getattr(model, "l1_ratio", 0.0)
    penalty = ratio * np.abs(coef).sum() + (1 - ratio) * coef @ coef / 2
    X, y, w = X[w > 0], y[w > 0], w[w > 0]

    def value(scores):
        if isinstance(model, fr.LogisticRegression):
            return (w @ np.logaddexp(0, (1 - 2 * y) * scores) + penalty / model.C) / w.sum()
        share = 1 / w.sum() if isinstance(model, fr.Ridge) else 1.0
        return w @ (y - scores) ** 2 / 2 / w.sum() + share * model.alpha * penalty

    scores = X @ coef + intercept
    rounding = 1e-15 * np.abs(X) @ np.abs(coef)
    return value(scores), abs(value(scores + rounding) - value(scores))


@pytest.mark.parametrize(
    "model",
    [
        fr.Ridge(),
        fr.ElasticNet(0.05),
        fr.LogisticRegression(),
        fr.LogisticRegression(l1_ratio=1),
        fr.LogisticRegression(l1_ratio=0.5, C=10),
    ],
    ids=str,
)
def test_many_fits_reach_the_single_fits_objective(rng, model):
    for _ in range(15):
        X, y = troubled(rng)
        y = (y > np.median(y)) * 1 if isinstance(model, fr.LogisticRegression) else y
        resamples = fr.bootstrap(model, X, y, n_resamples=3, random_state=0, verbose=False)
        counts = [resamples.counts(i) * 1.0 for i in range(3)]
        batch = fr.fit_batch(model, [X] * 3, [y] * 3, counts)
        for i, w in enumerate(counts):
            single = clone(model).fit(X, y, w)
            best, slack = objective(model, X, y, w, single.intercept_, single.coef_)
            for fits in (resamples, batch):
                found, more = objective(model, X, y, w, fits.intercept[i], fits.coef[i])
                assert abs(found - best) <= 1e-5 + slack + more


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("spike", [1e9, 1e12, 1e15])
@pytest.mark.parametrize(
    ("n", "classes", "kind"),
    [(60, 2, np.asarray), (300, 2, sparse.csr_array), (200, 3, np.asarray)],
)
def test_a_row_that_is_fitted_perfectly_holds_no_coefficient_back(
    rng, n, classes, kind, spike, l1_ratio
):
    X = rng.standard_normal((n, 3))
    y = responses(rng, "softmax", X * [5, 1, 1], classes)
    model = fr.LogisticRegression(l1_ratio=l1_ratio)
    truth = clone(model).fit(X[1:], y[1:])
    X[0, 0] = spike
    y[0] = truth.predict(X[:1])[0]
    assert_allclose(
        model.fit(kind(X), y).predict_proba(X[1:]), truth.predict_proba(X[1:]), atol=1e-5
    )
    # A resample starts from the full fit, where this row holds the coefficient near zero.
    y[0] = truth.predict(-X[:1])[0]
    resamples = fr.bootstrap(model, X, y, n_resamples=4, random_state=0, verbose=False)
    assert_array_equal(resamples.status, fr.Status.OK)
    for i in range(4):
        single = clone(model).fit(X, y, resamples.counts(i))
        assert_allclose(np.ptp(resamples.coef[i]), np.ptp(single.coef_), atol=1e-4)


@pytest.mark.parametrize("sentinel", [1e6, 1e8, 1e9, 1e12])
def test_a_row_of_sentinels_under_an_l1_penalty(rng, sentinel):
    model = fr.LogisticRegression(l1_ratio=1)
    for _ in range(3):
        X = rng.standard_normal((100, 4))
        y = responses(rng, "logistic", X)
        truth = clone(model).fit(X[1:], y[1:])
        X[0] = sentinel
        y[0] = truth.predict(X[:1])[0]
        assert_allclose(fr.fit_batch(model, [X], [y]).coef, truth.coef_, atol=1e-6)


@pytest.mark.parametrize("offset", [1e8, 1e10])
def test_an_l1_fit_finds_the_difference_of_two_columns_far_from_zero(rng, offset):
    X = rng.standard_normal((60, 3))
    y = (2 * (X[:, 0] - X[:, 1]) + rng.logistic(size=60) > 0) * 1
    X[:, :2] += offset
    model = fr.LogisticRegression(l1_ratio=1, fit_intercept=False)
    for coef in (clone(model).fit(X, y).coef_, fr.fit_batch(model, [X], [y]).coef):
        assert coef[0, 0] > 1
        assert_allclose(coef[0, 0], -coef[0, 1], rtol=1e-6)
