"""Streams and Dask give the fit that all rows at once give."""

import dask
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit

import fastreg as fr

from .common import as_dask, as_stream, assert_same_fit, fit_in_chunks, fold_numbers, problem

pytestmark = pytest.mark.filterwarnings("ignore::fastreg.GridEdgeWarning")
ways = pytest.mark.parametrize("way", ["stream", "dask"])

FREE = {"C": np.inf}
MODELS = [
    (fr.LinearRegression(), "two"),
    (fr.LinearRegression(cov_type="HC1"), "real"),
    (fr.LinearRegression(cov_type="HC3", weight_type="frequency"), "two"),
    (fr.LinearRegression(cov_type="HAC"), "real"),
    (fr.LinearRegression(cov_type="HAC", lags=100), "two"),
    (fr.LinearRegression(positive=True), "real"),
    (fr.Ridge(standardize=True), "real"),
    (fr.RidgeCV(), "two"),
    (fr.Lasso(0.01, tol=1e-13, standardize=True), "two"),
    (fr.BayesianRidge(), "real"),
    (fr.PolynomialRegression(alpha=0.1), "real"),
    (fr.LogisticRegression(), "binary"),
    (fr.LogisticRegression(**FREE), "binary"),
    (fr.LogisticRegression(**FREE, cov_type="HC3"), "binary"),
    (fr.LogisticRegression(**FREE, class_weight="balanced", weight_type="frequency"), "classes"),
    (fr.LogisticRegression(**FREE, cov_type="HAC"), "classes"),
    (fr.LogisticRegression(multi_class="ovr", class_weight="balanced"), "classes"),
    (fr.LogisticRegression(class_weight={0: 0, 1: 2, 2: 1}, standardize=True), "classes"),
    (fr.LogisticRegression(C=0.1, l1_ratio=0.9, standardize=True), "binary"),
    (fr.LogisticRegression(C=0.1, l1_ratio=0.5, standardize=True), "classes"),
    (fr.LogisticRegression(**FREE), "labels"),
    (fr.PoissonRegressor(alpha=0), "count"),
    (fr.GammaRegressor(alpha=0), "amount"),
]


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize(
    ("way", "kind"),
    [("stream", "offset"), ("stream", "ill"), ("stream", "sorted"), ("dask", "offset")],
)
@pytest.mark.parametrize(("model", "target"), MODELS, ids=str)
def test_equal_to_one_fit(rng, model, target, way, kind):
    X, targets = problem(rng, kind=kind)
    weights = rng.integers(3, size=len(X)) * (np.arange(len(X)) // 3 != 100)
    arguments = {"X": X, "y": targets[target]} | (
        {} if kind == "sorted" else {"sample_weight": weights}
    )
    exact = not hasattr(model, "max_iter")
    fitted = fit_in_chunks(clone(model), way, **arguments)
    assert_same_fit(fitted, clone(model).fit(**arguments), X, 1e-8 if exact else 1e-5)


@ways
@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize(
    ("model", "target"), [(fr.LinearRegression(), "two"), (fr.PoissonRegressor(alpha=0), "count")]
)
def test_clusters_that_span_chunks(rng, model, target, columns, way):
    X, targets = problem(rng)
    clusters = np.column_stack([np.arange(600) // 25, rng.integers(9, size=600)])[:, :columns]
    arguments = {"X": X, "y": targets[target], "clusters": clusters.squeeze().astype(str)}
    arguments |= {"offset": rng.normal(size=600) / 4} if target == "count" else {}
    rates = {"offset": 0} if target == "count" else {}
    fitted = fit_in_chunks(clone(model), way, **arguments)
    assert_same_fit(fitted, clone(model).fit(**arguments), X, 1e-7, **rates)


@ways
@pytest.mark.parametrize(
    ("model", "target", "path"),
    [
        (fr.RidgeCV(), "two", "mse_path_"),
        (fr.LassoCV(tol=1e-12), "real", "mse_path_"),
        (fr.ElasticNetCV(l1_ratio=[0.2, 0.9], alphas=9, tol=1e-12), "real", "mse_path_"),
        (fr.PolynomialRegression([1, 2, 3]), "real", "mse_path_"),
        (fr.LogisticRegressionCV(Cs=[0.01, 1], tol=1e-6), "binary", "scores_"),
    ],
)
def test_folds_go_by_row_number(rng, model, target, path, way):
    X, targets = problem(rng)
    arguments = {"X": X + 1e5, "y": targets[target], "sample_weight": rng.integers(3, size=600)}
    fitted = fit_in_chunks(clone(model).set_params(cv=4), way, **arguments)
    expected = clone(model).set_params(cv=PredefinedSplit(fold_numbers(600, 4))).fit(**arguments)
    assert_allclose(getattr(fitted, path), getattr(expected, path), rtol=1e-6)
    assert_same_fit(fitted, expected, X + 1e5, 1e-6)


def test_leave_one_out_refits_a_row_of_full_leverage(rng):
    X, targets = problem(rng)
    X[[5, 400], [0, 1]] = 1e9
    fitted = fit_in_chunks(fr.RidgeCV([1.0, 10.0]), "stream", X=X, y=targets["real"])
    assert_allclose(fitted.mse_path_, fr.RidgeCV([1.0, 10.0]).fit(X, targets["real"]).mse_path_)


@ways
@pytest.mark.parametrize("kind", ["offset", "sorted"])
@pytest.mark.parametrize("early", [False, True])
@pytest.mark.parametrize("target", ["real", "classes"])
def test_descent_reaches_the_optimum(rng, target, early, kind, way):
    X, targets = problem(rng, 6000, kind)
    y, options = targets[target], {"penalty": None, "random_state": 0, "early_stopping": early}
    if target == "real":
        models, measure = (fr.SGDRegressor(**options), fr.LinearRegression()), "mse"
    else:
        models, measure = (
            (fr.SGDClassifier(**options), fr.LogisticRegression(**FREE)),
            "cross_entropy",
        )
    ours = getattr(fit_in_chunks(models[0], way, X=X, y=y).evaluate(X, y), measure)
    assert ours < 1.01 * getattr(models[1].fit(X, y).evaluate(X, y), measure)


@pytest.mark.parametrize("columns", [30, 5000])
def test_sparse_chunks(rng, columns):
    X = sparse.random_array((900, columns), density=5 / columns, format="csr", rng=rng)
    y = X @ rng.normal(size=columns) + rng.logistic(size=900) > 0
    chunks = [(X[at : at + 200], y[at : at + 200]) for at in range(0, 900, 200)]
    expected = fr.LogisticRegression().fit(X, y)
    assert_allclose(fr.LogisticRegression().fit_stream(chunks).coef_, expected.coef_, atol=1e-5)
    descent = fr.SGDClassifier(alpha=1 / 900, random_state=0).fit_stream(chunks)
    assert_allclose(descent.predict_proba(X), expected.predict_proba(X), atol=0.05)
    if columns < 100:
        fitted = fr.LassoCV(cv=3).fit_stream(chunks)
        assert_same_fit(
            fitted, fr.LassoCV(cv=PredefinedSplit(fold_numbers(900, 3))).fit(X, y), X, 1e-5
        )


@ways
def test_dependent_columns_and_separation_are_named(rng, way):
    X, targets = problem(rng)
    twice = np.column_stack([X, 2 * X[:, 1]])
    with pytest.warns(fr.RankDeficiencyWarning, match="columns 1, 4"):
        fit_in_chunks(fr.LinearRegression(), way, X=twice, y=targets["real"])
    y = targets["binary"] == "yes"
    with pytest.warns(fr.SeparationWarning, match="x4"):
        rare = np.column_stack([X, y & (np.arange(600) > 500)])
        fit_in_chunks(fr.LogisticRegression(**FREE), way, X=rare, y=y)


def test_a_column_that_varies_only_later_gets_its_powers(rng):
    x = np.append(np.full(50, 3.0), rng.normal(size=100))[:, None]
    y = 1 + 2 * x[:, 0] + x[:, 0] ** 2
    streamed = fr.PolynomialRegression().fit_stream(iter(as_stream(X=x, y=y)))
    with pytest.warns(fr.RankDeficiencyWarning):
        stepped = fr.PolynomialRegression().partial_fit(x[:50], y[:50])
    for model in (streamed, stepped.partial_fit(x[50:], y[50:])):
        assert_allclose([model.intercept_, *model.coef_], [1, 2, 1], rtol=1e-12)


def test_partial_fit_takes_dask_and_follows_a_stream(rng):
    X, targets = problem(rng)
    y = targets["real"]
    model = fit_in_chunks(fr.Ridge(), "stream", X=X[:200], y=y[:200])
    model.partial_fit(**as_dask(X=X[200:], y=y[200:]))
    assert_same_fit(model, fr.Ridge().fit(X, y), X)


def test_threads_do_not_change_the_bits(rng):
    X, targets = problem(rng, 60_000)
    fits = [
        fit_in_chunks(fr.LogisticRegression(n_jobs=n), "stream", X=X, y=targets["binary"])
        for n in (1, 3)
    ]
    assert (fits[0].coef_ == fits[1].coef_).all()
