"""A family that the package has never seen runs through every driver."""

import pickle
from dataclasses import dataclass

import dask.array as da
import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.model_selection import cross_val_score

import fastreg as fr
from fastreg._families import ExponentialFamily
from fastreg._kernels.elementary import exp, log


@dataclass(frozen=True)
class Tweedie(ExponentialFamily):
    power: float

    name = title = "toy tweedie"
    support = "at least zero"

    @property
    def variance_power(self):
        return self.power

    def loss_and_variance(self, mean, y):
        variance = exp(self.power * log(mean))
        return mean / variance * (mean / (2.0 - self.power) - y / (1.0 - self.power)), variance

    def allows(self, y):
        return y >= 0

    def deviance_of_means(self, y, mean):
        low, high = 1 - self.power, 2 - self.power
        return 2 * (y**high / (low * high) - y * mean**low / low + mean**high / high)

    def saturated_loglik(self, y, weights, dispersion):
        return np.full(len(y), np.nan)  # it has no closed form


class Claims(fr.PoissonRegressor):
    _family = Tweedie(1.5)


class SmallClaims(fr.PoissonRegressor):
    _family = Tweedie(1.2)


@pytest.fixture
def claims(rng):
    X = rng.standard_normal((900, 3))
    return X, rng.gamma(rng.poisson(np.exp(0.3 + X @ [0.5, 0, -0.3])), 2.0)


def reference(X, y, power=1.5, weights=None):
    family = sm.families.Tweedie(var_power=power)
    return sm.GLM(y, sm.add_constant(X), family, freq_weights=weights).fit(tol=1e-13)


@pytest.mark.parametrize("kind", [Claims, SmallClaims])
def test_fit_and_summary(claims, kind):
    model = pickle.loads(pickle.dumps(kind(alpha=0).fit(*claims)))
    ours, theirs = model.summary(), reference(*claims, kind._family.power)
    assert model._fit.family == kind._family
    assert_allclose(ours.estimate, theirs.params, atol=1e-8)
    assert_allclose(ours.stderr, theirs.bse, rtol=1e-6)
    assert_allclose([ours.deviance, ours.dispersion], [theirs.deviance, theirs.scale], rtol=1e-7)
    with pytest.raises(ValueError, match="must be at least zero"):
        kind().fit(claims[0], -claims[1])


def test_cross_validation(claims):
    peer = linear_model.TweedieRegressor(power=1.5, alpha=0.1, solver="newton-cholesky", tol=1e-10)
    assert_allclose(cross_val_score(Claims(alpha=0.1), *claims), cross_val_score(peer, *claims))


def test_bootstrap(claims):
    found = fr.bootstrap(Claims(alpha=0), *claims, n_resamples=4, random_state=0)
    expected = reference(*claims, weights=found.counts(3)).params
    assert_allclose(found.coef[3], expected[1:], atol=1e-7)


def test_groups(claims):
    X, y = claims
    groups = np.arange(len(y)) % 3
    fits = fr.fit_groups(Claims(alpha=0), X, y, groups)
    theirs = reference(X[1::3], y[1::3])
    assert_allclose(fits.stderr[1], theirs.bse[1:], rtol=1e-6)
    assert_allclose(fits.r2[1], 1 - theirs.deviance / theirs.null_deviance, rtol=1e-6)
    assert_allclose(fits.predict(X, groups)[1::3], theirs.fittedvalues, rtol=1e-7)


def test_streams_and_dask(claims):
    X, y = claims
    streamed = Claims(alpha=0).fit_stream([(X[:400], y[:400]), (X[400:], y[400:])])
    partitioned = Claims(alpha=0).fit(da.from_array(X, (300, -1)), y)
    for model in (streamed, partitioned):
        assert_allclose(model.summary().statistic, reference(X, y).tvalues, atol=1e-5)
