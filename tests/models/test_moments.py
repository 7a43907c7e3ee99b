import io
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastreg as fr

from ..reference import conditioned, digits, least_squares, parameters, regression

pytestmark = pytest.mark.filterwarnings("ignore::fastreg.RankDeficiencyWarning")


@given(st.lists(st.integers(1, 59), max_size=8), st.sampled_from([0, 1.5]), st.booleans())
def test_any_chunking_gives_the_exact_fit(cuts, alpha, intercept):
    rng = np.random.default_rng(cuts)
    X = conditioned(rng, 60, 4, 1e7) * [1, 1e-30, 1e30, 1] + [0, 0, 0, 100]
    X[rng.integers(60), 0] = 1e10
    y, w = rng.standard_normal(60), rng.lognormal(0, 5, 60)
    model = fr.Ridge(alpha, fit_intercept=intercept)
    for rows in np.split(np.arange(60), sorted(cuts)):
        model.partial_fit(X[rows], y[rows], w[rows])
    assert digits(parameters(model), least_squares(X, y, w, alpha, intercept)) > 11


def test_large_chunks_that_are_easy_apart_and_hard_together(rng):
    chunks = [regression(rng, 35_000, 10) for _ in range(2)]
    chunks[1][0][:, :3] += 1e8
    moments = sum(fr.Moments().update(*chunk) for chunk in chunks)
    truth = least_squares(*map(np.concatenate, zip(*chunks, strict=True)))
    assert digits(parameters(fr.LinearRegression().fit_moments(moments)), truth) > 10
    assert moments.n == 70_000


def test_a_constant_column_stays_constant(rng):
    X, y = regression(rng, 30, 2)
    X[:, 1] = 0.1
    model = fr.LinearRegression()
    for row in range(30):
        model.partial_fit(X[row : row + 1], y[row : row + 1], 0.3)
    assert model.aliased_.tolist() == [False, True]
    assert_allclose(model.predict(X), fr.LinearRegression().fit(X[:, :1], y).predict(X[:, :1]))


def test_partial_fit_continues_fit_and_survives_a_bad_chunk(rng):
    X, y = regression(rng, 40, 3)
    model = fr.LinearRegression().fit(X[:20], y[:20])
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(X[20:], y[20:] * np.nan)
    assert digits(parameters(model.partial_fit(X[20:], y[20:])), least_squares(X, y)) > 14


def test_partial_fit_is_refused_only_after_a_wide_fit(rng):
    X, y = regression(rng, 10, 300)
    with pytest.raises(ValueError, match="more columns than rows"):
        fr.Ridge().fit(X, y).partial_fit(X, y)
    for alpha in (0, 1):
        streamed = fr.Ridge(alpha).partial_fit(X[:4], y[:4]).partial_fit(X[4:], y[4:])
        assert_allclose(parameters(streamed), parameters(fr.Ridge(alpha).fit(X, y)))


def test_moments_match_columns_by_name(rng):
    X, Y = regression(rng, 30, 3, targets=2)
    X, Y = pd.DataFrame(X, columns=list("abc")), pd.DataFrame(Y, columns=list("uv"))
    first = fr.Moments().update(X[:10], Y[:10]).update(X[10:20][list("bca")], Y[10:20][list("vu")])
    second = fr.Moments().update(X[20:][list("cab")], Y[20:][list("vu")])
    model = fr.LinearRegression().fit_moments(first + second + fr.Moments())
    assert_allclose(model.coef_, fr.LinearRegression().fit(X, Y).coef_)
    assert (first.n, second.n) == (20, 10)
    with pytest.raises(ValueError, match="lacks the columns 'c'"):
        first + fr.Moments().update(X[["a", "b"]], Y)


def test_empty_moments_cannot_be_fitted():
    with pytest.raises(ValueError, match="no rows"):
        fr.Ridge().fit_moments(fr.Moments().update(np.empty((0, 2)), []))


class PublicOnly(pickle.Unpickler):
    def find_class(self, module, name):
        assert module == "fastreg" or module.startswith("numpy"), (module, name)
        return super().find_class(module, name)


def test_pickles_hold_public_names_and_go_on_working(rng):
    X, y = regression(rng, 30, 3)
    stored = pickle.dumps((fr.Moments().update(X, y), fr.LinearRegression().fit(X, y)))
    moments, model = PublicOnly(io.BytesIO(stored)).load()
    twice = fr.LinearRegression().fit_moments(moments.update(X[:9], -y[:9]))
    assert_array_equal(model.partial_fit(X[:9], -y[:9]).predict(X), twice.predict(X))


def test_a_newer_format_is_refused():
    with pytest.raises(ValueError, match="Upgrade fastreg"):
        fr.Moments().__setstate__({"format": 99})
