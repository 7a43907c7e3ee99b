"""A resample's fit is the model's own fit with that resample's counts as weights."""

import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import KFold

import fastreg as fr

pytestmark = pytest.mark.filterwarnings("ignore::fastreg.GridEdgeWarning")

MODELS = [
    fr.PolynomialRegression(3),
    fr.PolynomialRegression(2, alpha=3.0),
    fr.PolynomialRegression(2, fit_intercept=False),
    fr.PolynomialRegression([1, 2, 3]),
    fr.BayesianRidge(),
    fr.RidgeCV(),
    fr.RidgeCV(cv=3),
    fr.LassoCV(alphas=10, tol=1e-12),
    fr.ElasticNetCV(alphas=10, l1_ratio=[0.3, 1.0], tol=1e-12),
    fr.LogisticRegressionCV(Cs=4, cv=KFold(3), tol=1e-7),
    fr.LogisticRegressionCV(Cs=4, cv=KFold(3), scoring="roc_auc", tol=1e-7),
]


def rows(rng, model):
    X = rng.standard_normal((150, 2)) + 2
    y = X[:, 0] * X[:, 1] - X[:, 1] + rng.standard_normal(150)
    return X, y > np.median(y) if hasattr(model, "predict_proba") else y


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_resample_is_a_weighted_fit(rng, model):
    X, y = rows(rng, model)
    found = pickle.loads(pickle.dumps(fr.bootstrap(model, X, y, n_resamples=6, random_state=0)))
    for resample in range(6):
        own = clone(model).fit(X, y, sample_weight=found.counts(resample))
        coef = np.pad(own.coef_.ravel(), (0, found.coef.shape[1] - own.coef_.size))
        assert_allclose(found.coef[resample], coef, rtol=1e-5, atol=1e-7)
        assert_allclose(found.intercept[resample], np.ravel(own.intercept_), rtol=1e-5, atol=1e-7)
    whole = clone(model).fit(X, y)
    estimate = whole.summary().estimate
    assert_allclose(found.summary().estimate[: len(estimate)], estimate, rtol=1e-6, atol=1e-8)
    mean = whole.predict_proba(X)[:, 1] if y.dtype == bool else whole.predict(X)
    assert_allclose(found.predict_interval(X, kind="mean").mean, mean, atol=1e-7)


@pytest.mark.parametrize("method", ["pairs", "residual", "wild"])
def test_a_polynomial_is_its_raw_powers(rng, method):
    X, y = rows(rng, None)
    powers = fr.PolynomialFeatures(2, include_bias=False).fit_transform(X)
    options = {"n_resamples": 300, "method": method, "random_state": 0}
    ours = fr.bootstrap(fr.PolynomialRegression(2), X, y, **options).summary(interval="bca")
    plain = fr.bootstrap(fr.LinearRegression(), powers, y, **options).summary(interval="bca")
    assert_allclose([ours.lower, ours.upper], [plain.lower, plain.upper], rtol=1e-7)


@pytest.mark.parametrize("model", [MODELS[0], MODELS[3], MODELS[6], MODELS[7]], ids=repr)
def test_on_dask(rng, model):
    X, y = rows(rng, model)
    X = da.from_array(X, (75, -1))
    found = fr.bootstrap(model, X, y, n_resamples=4, random_state=0)
    estimate = clone(model).fit(X, y).summary().estimate
    assert_allclose(found.summary().estimate[: len(estimate)], estimate, rtol=1e-6, atol=1e-8)
    assert found.coef.std(axis=0)[:2].all()


def test_gradient_descent_is_refused(rng):
    with pytest.raises(TypeError, match="gradient descent"):
        fr.bootstrap(fr.SGDRegressor(), *rows(rng, None))


def test_the_evidence_is_that_of_each_resamples_own_residuals(rng):
    X = rng.standard_normal((12, 8))
    y = X[:, :3].sum(axis=1) + rng.standard_normal(12)
    model, halves = fr.BayesianRidge().fit(X, y), np.arange(12) // 6
    found = fr.bootstrap(
        model, X, y, method="wild", clusters=halves, n_resamples=20, random_state=0
    )
    fitted, signs = model.predict(X), np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    possible = [clone(model).fit(X, fitted + (y - fitted) * own[halves]).coef_ for own in signs]
    assert np.abs(found.coef[:, None] - possible).max(axis=2).min(axis=1).max() < 1e-7


def test_a_resample_with_too_few_folds_is_left_out(rng):
    X, y = rows(rng, None)
    clusters = np.arange(150) // 50
    found = fr.bootstrap(fr.RidgeCV(cv=3), X, y, clusters=clusters, n_resamples=60, random_state=0)
    alone = [np.count_nonzero(found.counts(k)) == 50 for k in range(60)]
    assert any(alone) and np.isnan(found.coef[:, 0]).tolist() == alone


@pytest.mark.parametrize(("degree", "alpha"), [(1, 0.0), (1, 1.0), (2, 1.0)])
def test_a_polynomial_loses_the_terms_that_its_raw_powers_would(rng, degree, alpha):
    X, y = rows(rng, None)
    X[:, 1] = np.arange(150) < 2
    powers = fr.PolynomialFeatures(degree, include_bias=False).fit_transform(X)
    options = {"n_resamples": 100, "random_state": 0}
    ours = fr.bootstrap(fr.PolynomialRegression(degree, alpha=alpha), X, y, **options).summary()
    plain = fr.bootstrap(fr.Ridge(alpha), powers, y, **options).summary()
    assert plain.unidentified.any() and (ours.unidentified == plain.unidentified)[1:].all()
    assert_allclose(ours.stderr[1:], plain.stderr[1:], rtol=1e-7)


def test_a_models_own_kind_of_errors_does_not_matter(rng):
    X, y = rows(rng, fr.LogisticRegression())
    plain, robust = (
        fr.bootstrap(fr.LogisticRegression(cov_type=kind), X, y, n_resamples=3, random_state=0)
        for kind in ("classical", "HC3")
    )
    assert_allclose(robust.coef, plain.coef)
