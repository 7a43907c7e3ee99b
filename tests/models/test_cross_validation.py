import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.base import clone
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    PredefinedSplit,
    ShuffleSplit,
    TimeSeriesSplit,
)

import fastreg as fr

from ..reference import parameters, regression
from .test_elastic_net import held, problem

pytestmark = pytest.mark.filterwarnings("ignore::fastreg.GridEdgeWarning")

SPLITTERS = [
    3,
    KFold(3, shuffle=True, random_state=0),
    ShuffleSplit(2, random_state=0),
    TimeSeriesSplit(2),
]


def refits(model, alphas, X, y, w, splits):
    def error(alpha, train, test):
        fit = clone(model).set_params(alpha=alpha).fit(X[train], y[train], w[train])
        return np.average((y[test] - fit.predict(X[test])) ** 2, axis=0, weights=w[test]).mean()

    return np.array([[error(alpha, *split) for split in splits] for alpha in alphas])


@pytest.mark.parametrize("route", ["sums", "wide", "sparse"])
@pytest.mark.parametrize(
    ("cv", "standardize"), list(zip(SPLITTERS, [True, False, True, False], strict=True))
)
def test_scores_equal_refits(rng, route, cv, standardize):
    X, y = problem(rng, route)
    Y, w, alphas = np.c_[y, X[:, 0] - y], rng.uniform(0.5, 2, len(y)), [1, 0.2, 0.05]
    splits = list((KFold(cv) if isinstance(cv, int) else cv).split(X))
    for search, single in [
        (fr.ElasticNetCV(tol=1e-13), fr.ElasticNet(tol=1e-13)),
        (fr.RidgeCV(), fr.Ridge()),
    ]:
        search.set_params(alphas=alphas, cv=cv, standardize=standardize).fit(held(X, route), Y, w)
        single.set_params(standardize=standardize, alpha=search.alpha_)
        assert_allclose(search.mse_path_, refits(single, alphas, X, Y, w, splits), rtol=1e-5)
        assert_allclose(search.coef_, single.fit(X, Y, w).coef_, atol=1e-5)


@pytest.mark.parametrize("n", [60, 150_000])
@pytest.mark.parametrize("on_the_line", [False, True])
def test_one_fold_holds_a_huge_outlier(rng, n, on_the_line):
    X, y = regression(rng, n, 9)
    X[7, 0], y[7] = 1e10, 2e10 * on_the_line
    alphas, splits = [1, 0.01], list(KFold(3).split(X))
    for search, single in [(fr.LassoCV(), fr.Lasso()), (fr.RidgeCV(), fr.Ridge())]:
        search.set_params(alphas=alphas, cv=3).fit(X, y)
        assert_allclose(
            search.mse_path_, refits(single, alphas, X, y, np.ones(n), splits), rtol=1e-6
        )


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("trouble", ["none", "outlier", "units", "dependent", "lone dummy"])
@pytest.mark.parametrize("shape", [(25, 4), (12, 11), (10, 30), (9, 300), (80, 70)])
def test_leave_one_out_equals_refits(rng, shape, trouble, intercept):
    X, Y = regression(rng, *shape, targets=2)
    if trouble == "outlier":
        X[3, 0], Y[3] = 1e10, 2e10
    elif trouble == "units":
        X[:, :3] = X[:, :3] * [1e9, 1e-7, 1] + [0, 0, 1e7]
    elif trouble == "dependent":
        X[:, 1], X[:, 2], X[5] = X[:, 0], 4, X[4]
        X[5, 1] = X[5, 0]
    elif trouble == "lone dummy":
        X[:, 1] = np.arange(len(X)) == 2
    w, alphas = rng.uniform(0.5, 2, len(X)), [1e-4, 30, 0.5]
    model = fr.RidgeCV(alphas, fit_intercept=intercept, store_cv_results=True).fit(X, Y, w)
    rows, tolerance = np.arange(len(X)), 1e-4 if trouble == "outlier" else 1e-6  # y is 2e10
    splits = [(np.delete(rows, i), [i]) for i in rows[:12]]
    truth = refits(fr.Ridge(fit_intercept=intercept), alphas, X, Y, w, splits)
    assert_allclose(model.cv_results_.mean(axis=1)[:12].T, truth, rtol=tolerance)
    assert_allclose(model.mse_path_[:, 0], np.average(model.cv_results_.mean(axis=1), 0, w))
    assert model.alpha_ == alphas[model.mse_path_.argmin()]


@pytest.mark.parametrize("options", [{}, {"cv": 4}, {"alpha_per_target": True}])
def test_ridge_agrees_with_scikit_learn(rng, options):
    X, Y = regression(rng, 3000, 40, targets=3)
    Y += rng.standard_normal(Y.shape) * [1, 30, 100]
    ours, theirs = (
        m.RidgeCV(np.geomspace(0.1, 1e5, 13), **options).fit(X, Y) for m in (fr, linear_model)
    )
    for name in ("alpha_", "best_score_", "coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-8)


def test_elastic_net_agrees_with_scikit_learn(rng):
    X, y = problem(rng, "sums")
    y = y + 3 * rng.standard_normal(len(y))
    options = {"l1_ratio": [0.7, 1], "alphas": 30, "tol": 1e-12}
    ours, theirs = (module.ElasticNetCV(**options).fit(X, y) for module in (fr, linear_model))
    for name in ("alphas_", "mse_path_", "alpha_", "l1_ratio_", "coef_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("route", ["sums", "wide"])
@pytest.mark.parametrize("model", [fr.LassoCV(alphas=12), fr.RidgeCV(12)], ids=["lasso", "ridge"])
def test_integer_weights_equal_repeated_rows(rng, route, model):
    X, y = problem(rng, route)
    w, fold = rng.integers(0, 4, len(y)), np.arange(len(y)) % 3
    rows = np.repeat(np.arange(len(y)), w)
    weighted = clone(model).set_params(cv=PredefinedSplit(fold)).fit(X, y, w)
    repeated = clone(model).set_params(cv=GroupKFold(3)).fit(X[rows], y[rows], groups=fold[rows])
    assert_allclose(weighted.alphas_, repeated.alphas_, rtol=1e-9)
    assert_allclose(weighted.mse_path_.mean(axis=1), repeated.mse_path_.mean(axis=1), rtol=1e-6)
    assert_allclose(parameters(weighted), parameters(repeated), atol=1e-7)


@pytest.mark.filterwarnings("error::fastreg.GridEdgeWarning")
@pytest.mark.parametrize("model", [fr.LassoCV(), fr.ElasticNetCV(), fr.RidgeCV(), fr.RidgeCV(cv=3)])
@pytest.mark.parametrize("case", ["tiny", "huge", "mixed", "no noise", "no signal"])
def test_default_grids_suit_the_data(rng, model, case):
    X, y = regression(rng, 300, 5)
    if case == "no noise":
        y = X @ np.arange(5)
    elif case == "no signal":
        y = rng.standard_normal(300)
    X *= {"tiny": 1e-9, "huge": 1e9, "mixed": [1e8, 1, 1e-4, 1, 1]}.get(case, 1)
    best = fr.LinearRegression().fit(X, y).score(X, y)
    assert clone(model).fit(X, y).score(X, y) > best - (1e-10 if case == "no noise" else 0.03)


def test_a_given_grid_warns_at_its_edge(rng):
    X, y = regression(rng, 100, 3)
    with pytest.warns(fr.GridEdgeWarning, match="smallest"):
        assert fr.LassoCV(alphas=[1, 0.5]).fit(X, y).alpha_ == 0.5
    with pytest.warns(fr.GridEdgeWarning, match="largest"):
        fr.RidgeCV([1, 10]).fit(X, np.linalg.svd(np.c_[X, y * 0 + 1])[0][:, -1])


@pytest.mark.parametrize(
    "model", [fr.LassoCV(), fr.RidgeCV(cv=5, scoring="neg_mean_squared_error")]
)
def test_one_standard_error_rule(rng, model):
    model = clone(model).set_params(rule="1se").fit(*problem(rng, "sums"))
    mean = model.mse_path_.mean(axis=1)
    limit = mean.min() + model.mse_path_[mean.argmin()].std(ddof=1) / np.sqrt(5)
    assert model.alpha_ == model.alphas_[mean <= limit].max() > model.alphas_[mean.argmin()]


def test_one_standard_error_rule_for_leave_one_out(rng):
    model = fr.RidgeCV(rule="1se", store_cv_results=True).fit(*problem(rng, "sums"))
    mean = model.cv_results_.mean(axis=0)
    limit = mean.min() + model.cv_results_[:, mean.argmin()].std(ddof=1) / np.sqrt(80)
    assert model.alpha_ == model.alphas_[mean <= limit].max()


@pytest.mark.parametrize("model", [fr.LassoCV(alphas=5), fr.RidgeCV([1, 100.0])])
def test_same_bits_at_any_n_jobs(rng, model):
    X, y = regression(rng, 6000, 120)
    one, three = (clone(model).set_params(n_jobs=n).fit(X, y) for n in (1, 3))
    assert_array_equal(one.mse_path_, three.mse_path_)
    assert_array_equal(one.coef_, three.coef_)


def test_errors_name_the_row_in_the_whole_and_the_cause(rng):
    X, y = regression(rng, 50, 2)
    with pytest.raises(ValueError, match="cv must be from 2"):
        fr.LassoCV(cv=51).fit(X, y)
    with pytest.raises(ValueError, match="no rows of positive weight"):
        fr.LassoCV().fit(X, y, np.arange(50) < 5)
    X[44, 1] = np.nan
    with pytest.raises(ValueError, match="column 1, row 44"):
        fr.LassoCV().fit(X, y)
    assert fr.LassoCV(missing="drop").fit(X, y).mse_path_.shape[1] == 5
