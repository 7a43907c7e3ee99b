"""Poisson and Gamma models for each group."""

import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import fastreg as fr
from fastreg._batch import scheduler


@pytest.mark.parametrize("kind", [fr.PoissonRegressor, fr.GammaRegressor])
@pytest.mark.parametrize(
    "settings", [{"alpha": 0}, {"alpha": 0, "cov_type": "HC1"}, {"alpha": 0.1}]
)
def test_each_group_is_its_own_fit(rng, kind, settings):
    X, groups, w = rng.standard_normal((300, 2)), rng.integers(3, size=300), rng.random(300)
    y, model = rng.gamma(3.0, np.exp(X[:, 0] / 2)), kind(**settings)
    fits = pickle.loads(pickle.dumps(fr.fit_groups(model, X, y, groups, w)))
    for k, own in enumerate(groups == np.arange(3)[:, None]):
        single = clone(model).fit(X[own], y[own], w[own])
        assert_allclose(fits.stderr[k], single.summary().stderr[1:], rtol=1e-9)
        assert_allclose(fits.r2[k], single.score(X[own], y[own], w[own]), rtol=1e-9)
        assert_allclose(fits.predict(X, groups)[own], single.predict(X[own]), rtol=1e-9)


def test_a_group_without_events_has_no_fit(rng):
    X, y = rng.standard_normal((2, 40, 2)), rng.poisson(2.0, (2, 40)) * [[1], [0]]
    fits = fr.fit_batch(fr.PoissonRegressor(), X, y)
    assert fits.status.tolist() == [fr.Status.OK, fr.Status.SEPARATED]
    assert np.isnan(fits.coef[1]).all()
    through_origin = fr.PoissonRegressor(fit_intercept=False)
    assert_allclose(
        fr.fit_batch(through_origin, X, y).coef[1], through_origin.fit(X[1], y[1]).coef_
    )


@pytest.mark.parametrize(
    "model",
    [
        fr.LogisticRegression(C=np.inf),
        fr.LogisticRegression(C=np.inf, cov_type="HC0"),
        fr.PoissonRegressor(alpha=0),
    ],
    ids=str,
)
def test_separated_and_degenerate_problems_stay_in_the_kernels(rng, monkeypatch, model):
    X = rng.standard_normal((90, 40, 3))
    X[..., 1] = rng.random((90, 40)) < 0.15
    y = (X[..., 0] + rng.logistic(size=(90, 40)) > 0).astype(float)
    y[::3] *= 1 - X[::3, :, 1]
    y[1::9] = X[1::9, :, 0] > 0
    X[::4, :, 2] = 2 * X[::4, :, 0]
    X[::5, :, 2] = 3.0
    monkeypatch.setattr(scheduler, "fit_one", lambda *_, **__: pytest.fail("in Python"))
    fits = fr.fit_batch(model, X, y)
    for k in range(len(X)):
        with warnings.catch_warnings(record=True, action="always") as caught:
            summary = clone(model).fit(X[k], y[k]).summary()
        is_separated = any(own.category is fr.SeparationWarning for own in caught)
        assert (fits.status[k] == fr.Status.SEPARATED) == is_separated
        ours = fits[k].summary()
        assert_allclose(ours.stderr, summary.stderr, rtol=1e-4)
        known = np.isfinite(summary.stderr)
        assert_allclose(ours.estimate, np.where(known, summary.estimate, np.nan), 1e-5, 1e-6)
