"""Solvers that work by codes give what the same dummies give as columns."""

import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.base import clone

import fastreg as fr

from .common import scores, target_for

pytestmark = pytest.mark.filterwarnings("ignore::fastreg.GridEdgeWarning")


def categorical(codes):
    return pd.Categorical.from_codes(codes, [f"v{k}" for k in range(codes.max() + 1)])


def one_hot(codes):
    return sparse.eye_array(codes.max() + 1, format="csr")[codes]


def problem(rng, n=6000, levels=700):
    """`region` is nested in `shop`, and `day` is crossed with both."""
    shop = np.append(np.arange(levels), rng.zipf(1.3, n - levels) % levels)
    codes = {"shop": shop, "region": shop % 9, "day": rng.integers(30, size=n)}
    X = rng.standard_normal((n, 2)) * [1, 30] + [0, 100]
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(
        **{k: categorical(v) for k, v in codes.items()}
    )
    matrix = sparse.hstack([X, *map(one_hot, codes.values())], format="csr")
    score = X[:, 0] + sum(0.5 * rng.standard_normal(v.max() + 1)[v] for v in codes.values())
    return frame, matrix, score


MODELS = {
    "ridge": fr.Ridge(2.0),
    "faint ridge": fr.Ridge(1e-9),
    "lasso": fr.Lasso(3e-4, tol=1e-11),
    "positive lasso": fr.Lasso(3e-4, positive=True, tol=1e-11),
    "elastic net": fr.ElasticNet(3e-4, tol=1e-11),
    "logistic": fr.LogisticRegression(tol=1e-7),
    "l1 logistic": fr.LogisticRegression(l1_ratio=1, tol=1e-7),
    "poisson": fr.PoissonRegressor(alpha=1e-3, tol=1e-7),
    "sgd": fr.SGDRegressor(alpha=1e-3, tol=1e-9, random_state=0),
}


@pytest.mark.parametrize("change", ["none", "weights", "standardize", "no intercept"])
@pytest.mark.parametrize("name", MODELS)
def test_codes_equal_columns(name, change, rng):
    frame, matrix, score = problem(rng)
    model = clone(MODELS[name]).set_params(fit_intercept=change != "no intercept")
    if "standardize" in model.get_params():
        model.set_params(standardize=change == "standardize")
    y = target_for(model, score, rng)
    w = rng.uniform(0.1, 3, len(y)) if change == "weights" else None
    found = scores(clone(model).fit(frame, y, sample_weight=w), frame)
    matrix = matrix.toarray() if name == "lasso" else matrix  # which reaches such a tol sooner
    expected = scores(clone(model).fit(matrix, y, sample_weight=w), matrix)
    assert_allclose(found, expected, atol=1e-8 if name == "ridge" else 1e-3, equal_nan=False)


def test_conjugate_gradients_keep_their_digits(rng):
    frame, matrix, score = problem(rng)
    Y = np.column_stack([score + 1e6, 1e-30 * rng.standard_normal(len(score)), 0 * score + 3])
    alphas = np.array([0.5, 20, 1])
    expected = linear_model.Ridge(alphas, solver="svd").fit(matrix.toarray(), Y)
    for X in (frame, matrix):
        model = fr.Ridge(alphas).fit(X, Y)
        for found, own in zip(model.coef_, expected.coef_, strict=True):
            assert_allclose(found, own, atol=1e-9 * np.abs(own).max())
        assert_allclose(model.intercept_, expected.intercept_, rtol=1e-8)


@pytest.mark.parametrize(
    "model",
    [
        fr.RidgeCV([0.3, 3, 30], cv=3),
        fr.LassoCV(alphas=[3e-3, 1e-3, 3e-4], cv=3, tol=1e-10),
        fr.LogisticRegressionCV(Cs=[0.1, 1], cv=3, tol=1e-7),
    ],
    ids=lambda model: type(model).__name__,
)
def test_cross_validation(model, rng):
    frame, matrix, score = problem(rng, levels=1200)
    y = target_for(model, score, rng)
    found = scores(clone(model).fit(frame, y), frame)
    assert_allclose(found, scores(clone(model).fit(matrix, y), matrix), atol=1e-3, equal_nan=False)


def test_softmax_and_unpenalised_columns(rng):
    frame, matrix, score = problem(rng)
    y = target_for(fr.Ridge(), score, rng)
    model = fr.LogisticRegression(tol=1e-7)
    found, expected = (clone(model).fit(X, np.digitize(y, [-1, 1])) for X in (frame, matrix))
    assert_allclose(found.predict_proba(frame), expected.predict_proba(matrix), atol=1e-5)
    factors = np.repeat([0, 1, 1, 0, 2.0], [1, 1, 700, 9, 30])
    found = fr.Lasso(3e-4, penalty_factor=[0, 1, 1, 0, 2], tol=1e-10).fit(frame, y)
    expected = fr.Lasso(3e-4, penalty_factor=factors, tol=1e-10).fit(matrix.toarray(), y)
    assert_allclose(found.predict(frame), expected.predict(matrix), atol=1e-3)


@pytest.mark.parametrize("name", ["ridge", "elastic net", "logistic"])
def test_interactions_and_gaps(name, rng):
    frame, matrix, score = problem(rng)
    y = target_for(MODELS[name], score, rng)
    slopes = sparse.diags_array(frame.a.to_numpy()) @ one_hot(frame.shop.cat.codes.to_numpy())
    cells = one_hot(frame.region.cat.codes.to_numpy(int) * 30 + frame.day.cat.codes.to_numpy())
    matrix = sparse.hstack([matrix[:, :702], slopes, cells], format="csr")
    gaps = (np.arange(len(y)) >= 700) & (rng.random(len(y)) < 0.1)
    frame.loc[gaps & (score > 0), "shop"] = frame.loc[gaps & (score <= 0), "a"] = np.nan
    model = clone(MODELS[name]).set_params(formula="a + b + shop + shop:a + region:day")
    with pytest.raises(ValueError, match=r"missing value\) in column '(shop|a)', row"):
        model.fit(frame, y)
    found = scores(model.set_params(missing="drop").fit(frame, y), frame)
    assert_array_equal(np.isnan(found), gaps)
    expected = clone(MODELS[name]).fit(matrix[~gaps], y[~gaps])
    assert_allclose(found[~gaps], scores(expected, matrix[~gaps]), atol=1e-4)


@pytest.mark.parametrize("name", ["logistic", "sgd"])
def test_chunks_equal_one_fit(name, rng):
    frame, _, score = problem(rng, levels=2500)
    frame = frame.astype({"shop": str}).assign(y=target_for(MODELS[name], score, rng))
    expected = scores(clone(MODELS[name]).fit(frame, y="y"), frame)
    stream = clone(MODELS[name]).fit_stream([frame[:2000], frame[2000:]], y="y")
    assert_allclose(scores(stream, frame), expected, atol=1e-3, equal_nan=False)
    lazy = clone(MODELS[name]).fit(dd.from_pandas(frame, 2), y="y")
    assert_allclose(scores(lazy, frame), expected, atol=1e-3, equal_nan=False)


@pytest.mark.parametrize("name", ["ridge", "lasso", "logistic"])
def test_threads_change_no_bit_and_memory_follows_rows_plus_levels(name, rng):
    frame, _, score = problem(rng, 300_000, 50_000)
    frame = frame[["a", "b", "shop"]]
    y = target_for(MODELS[name], score, rng)
    one = clone(MODELS[name]).set_params(n_jobs=1).fit(frame, y)
    tracemalloc.start()
    three = clone(MODELS[name]).set_params(n_jobs=3).fit(frame, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(one.coef_, three.coef_)
    assert peak < 60 * len(y) + 600 * 50_000


@pytest.mark.parametrize(
    "model", [fr.LinearRegression(), fr.BayesianRidge(), fr.RidgeCV()], ids=repr
)
def test_routes_that_need_levels_squared_refuse(model, rng):
    frame = pd.DataFrame({"shop": categorical(np.arange(900_000) % 300_000)})
    with pytest.raises(fr.MemoryLimitError, match="Ridge, Lasso"):
        model.fit(frame, 1 + rng.random(len(frame)))
