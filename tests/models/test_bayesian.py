import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastreg as fr

from ..reference import least_squares, parameters, regression

NAMES = ["coef_", "intercept_", "alpha_", "lambda_", "sigma_", "X_offset_", "X_scale_"]


@parametrize_with_checks([fr.BayesianRidge()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", [(80, 6), (400, 140), (30, 45)])
def test_agreement_with_scikit_learn(rng, shape, weighted, intercept):
    X, y = regression(rng, *shape)
    y += 5 * rng.standard_normal(len(y))
    w = rng.uniform(0.5, 3, len(y)) if weighted else None
    options = {"fit_intercept": intercept, "compute_score": True, "tol": 1e-12, "max_iter": 3000}
    ours = fr.BayesianRidge(**options).fit(X, y, w)
    theirs = linear_model.BayesianRidge(**options).fit(X, y, w)
    for name in NAMES:
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-6, 1e-10, err_msg=name)
    assert_allclose(ours.scores_[[0, 1, 2, -1]], theirs.scores_[[0, 1, 2, -1]], rtol=1e-9)
    assert len(ours.scores_) == ours.n_iter_ + 1
    assert_allclose(ours.predict(X + 1, True), theirs.predict(X + 1, True), rtol=1e-6)


def test_three_copies_of_a_column():
    x = np.arange(1.0, 6)
    model = fr.BayesianRidge().fit(np.c_[x, x + 1, x + 2], 5 + 5 * x)
    assert_allclose(model.coef_, 1.66667, rtol=1e-5)
    assert_allclose(np.sqrt(np.diag(model.sigma_)), 2.35702, rtol=1e-5)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1e5), (1, 1e12), (1e-9, 1), (1e30, 1e60)])
def test_large_coefficients_are_fitted(rng, x_unit, y_unit):
    X, y = regression(rng, 200, 5)
    base, scaled = fr.BayesianRidge().fit(X, y), fr.BayesianRidge().fit(X * x_unit, y * y_unit)
    assert_allclose(scaled.coef_ * x_unit / y_unit, base.coef_, rtol=1e-7)
    assert_allclose(scaled.predict(X * x_unit, True)[1] / y_unit, base.predict(X, True)[1], 1e-6)


def test_columns_in_very_different_units_reach_the_fixed_point(rng):
    X, y = regression(rng, 100, 4)
    X = np.add(X, [0, 0, 1e9, 0]) * [1, 1e14, 1, 1e7]
    model = fr.BayesianRidge().fit(X, y)
    assert_allclose(
        parameters(model), least_squares(X, y, None, model.lambda_ / model.alpha_), 1e-11
    )
    effective = 4 - model.lambda_ * np.trace(model.sigma_)
    assert_allclose(model.lambda_, (effective + 2e-6) / (model.coef_ @ model.coef_ + 2e-6), 1e-8)
    assert model.score(X, y) > 0.8


def test_chunks_pickles_and_failures(rng):
    X, y = regression(rng, 100, 3)
    whole = fr.BayesianRidge().fit(X, y)
    chunked = pickle.loads(pickle.dumps(fr.BayesianRidge().fit(X[:30], y[:30])))
    chunked.partial_fit(X[30:], y[30:])
    for name in NAMES:
        assert_allclose(getattr(chunked, name), getattr(whole, name), rtol=1e-9)
    before = whole.coef_
    for data, message in (((X, np.c_[y, y]), "one target"), ((X * 1e200, y), "Rescale")):
        with pytest.raises(ValueError, match=message):
            whole.fit(*data)
    assert_array_equal(whole.coef_, before)
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        fr.BayesianRidge(max_iter=1).fit(X, y)
    with pytest.raises(ValueError, match="lambda_init"):
        fr.BayesianRidge(lambda_init=0).fit(X, y)
