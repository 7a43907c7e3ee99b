import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

import fastreg as fr

from ..reference import least_squares, parameters

# Sums, a working set on tall and on wide data, and sparse columns.
ROUTES = {"sums": (80, 12), "tall": (800, 600), "wide": (40, 900), "sparse": (150, 700)}


@pytest.fixture(autouse=True, scope="module")
def keep_sparse():
    """A sparse X as small as these would be solved as a dense one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fastreg._solvers.elastic_net.path.BLOCK_SIZE", 0)
        yield


def problem(rng, route, correlation=0.5):
    n, p = ROUTES[route]
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    if route == "sparse":
        X *= rng.random((n, p)) < 0.05
    return X, 2 + X[:, :10] @ rng.standard_normal(10) + 0.3 * rng.standard_normal(n)


def held(X, route):
    return sparse.csr_array(X) if route == "sparse" else X


def violation(model, X, y, w=None):
    """How far the optimality conditions are from holding, in correlations."""
    w = np.full(len(y), 1 / len(y)) if w is None else w / w.sum()
    X, y = X.astype(np.longdouble), y.astype(np.longdouble)
    centred = X - X[0] - w @ (X - X[0])
    spread, Z = np.sqrt(w @ centred**2), centred if model.fit_intercept else X
    residual = y - model.predict(X)
    unit = np.where(spread > 0, spread, 1) if model.standardize else 1
    factor = model.alpha * (1 if model.penalty_factor is None else model.penalty_factor)
    coef, l1 = model.coef_, factor * model.l1_ratio * unit
    pull = (w * residual) @ Z - factor * (1 - model.l1_ratio) * unit**2 * coef
    outside = np.maximum((pull if model.positive else abs(pull)) - l1, 0)
    excess = np.where(coef == 0, outside, abs(pull - l1 * np.sign(coef)))
    size = np.sqrt(w @ Z**2)
    worst = (excess / np.where(size > 0, size, 1)).max()
    return max(worst, abs(w @ residual) * model.fit_intercept) / y.std()


@given(
    st.sampled_from(list(ROUTES)),
    st.integers(0, 10**6),
    st.sampled_from([1, 0.5, 0]),
    st.sampled_from([0.5, 0.02, 1e-3]),
    *[st.booleans()] * 5,
)
def test_optimality_conditions(
    route, seed, ratio, alpha, intercept, standardize, positive, weighted, factors
):
    rng = np.random.default_rng(seed)
    X, y = problem(rng, route, rng.choice([0.5, 0.99]))
    X[:, 3], X[:, 4], X[:, 5], X[:, 6] = X[:, 2], 1.5, 0, -2 * X[:, 2]
    w = rng.integers(0, 4, len(y)) if weighted else None
    factor = np.r_[0, 0, rng.uniform(0.5, 2, X.shape[1] - 2)] if factors else None
    model = fr.ElasticNet(
        alpha,
        l1_ratio=ratio,
        fit_intercept=intercept,
        standardize=standardize,
        positive=positive,
        penalty_factor=factor,
        tol=1e-12,
        max_iter=10**5,
    ).fit(held(X, route), y, w)
    assert violation(model, X, y, w) < 3e-6
    assert model.coef_[5] == 0
    assert not positive or model.coef_.min() >= 0


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("alpha", [0.1, 1e-3])
def test_defaults_converge_on_raw_columns_and_the_gap_is_a_bound(rng, route, alpha):
    X, y = problem(rng, route, 0.95)
    X[:, :12] *= np.geomspace(1e-6, 1e9, 12)
    X[:, 11] += 1.7e12
    loose, tight = (
        fr.Lasso(alpha, tol=tol, max_iter=10**5).fit(held(X, route), y) for tol in (1e-6, 1e-13)
    )
    a, b = (
        np.mean((y - m.predict(X)) ** 2) / 2 + alpha * abs(m.coef_).sum() for m in (loose, tight)
    )
    assert a - b <= loose.dual_gap_ + 1e-12
    assert loose.dual_gap_ <= 1e-6 * y.var() / 2
    assert violation(tight, X, y) < 1e-6


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("ratio", [1, 0.3])
def test_paths_agree_with_scikit_learn(rng, route, ratio):
    X, y = problem(rng, route)
    options = {"l1_ratio": ratio, "alphas": 15, "eps": 0.02, "tol": 1e-13}
    alphas, coefs, gaps = fr.enet_path(held(X, route), y, **options)
    theirs = linear_model.enet_path(X, y, max_iter=10**5, **options | {"alphas": alphas})
    largest = abs(X.T @ y).max() / len(y) / ratio
    assert_allclose(alphas, largest * np.geomspace(1, 0.02, 15), rtol=1e-12)
    assert_allclose(coefs, theirs[1], atol=1e-6)
    assert_array_equal(coefs[:, 1:] == 0, abs(theirs[1][:, 1:]) < 1e-12)
    assert not coefs[:, 0].any()
    assert gaps.shape == (15,)


@pytest.mark.parametrize("route", ROUTES)
def test_a_path_starts_where_the_first_penalised_column_enters(rng, route):
    X, y = problem(rng, route)
    factor = np.r_[0, 0, np.ones(X.shape[1] - 2)]
    _, coefs, _ = fr.lasso_path(
        held(X, route), y, alphas=2, eps=0.99, penalty_factor=factor, fit_intercept=True
    )
    assert_allclose(coefs[:2, 0], least_squares(X[:, :2], y)[1:], rtol=1e-6)
    assert abs(coefs[2:, 0]).max() < 1e-9 < abs(coefs[2:, 1]).max()


@pytest.mark.parametrize("route", ROUTES)
def test_weights_units_targets_and_threads(rng, route):
    X, y = problem(rng, route)
    w = rng.integers(0, 3, len(y))
    rows = rng.permutation(np.repeat(np.arange(len(y)), w))
    model = fr.ElasticNet(0.05, standardize=True, tol=1e-14)
    truth = model.fit(held(X[rows], route), y[rows]).coef_
    units = 10.0 ** rng.integers(-100, 100, X.shape[1])
    X[w == 0] = np.nan
    fits = [
        model.set_params(n_jobs=n).fit(held(X * units, route), np.c_[y, -y], w).coef_
        for n in (1, 3)
    ]
    assert_allclose(fits[0] * units, [truth, -truth], atol=1e-6)
    assert_array_equal(*fits)


def test_frames_and_offsets_on_a_working_set(rng):
    X, y = problem(rng, "wide")
    truth = fr.Lasso(0.05).fit(X, y).coef_
    for other in (X + 1e6, pd.DataFrame({str(j): x for j, x in enumerate(X.T)}, copy=False)):
        assert_allclose(fr.Lasso(0.05).fit(other, y).coef_, truth, atol=1e-8)


def test_no_penalty_is_least_squares(rng):
    X, y = problem(rng, "sums", 0.999)
    assert_allclose(parameters(fr.Lasso(0).fit(X, y)), least_squares(X, y), rtol=1e-9)


def test_chunks_and_moments(rng):
    X, y = problem(rng, "sums")
    truth = parameters(fr.ElasticNet(0.1).fit(X, y))
    chunked = fr.ElasticNet(0.1).fit(X[:5], y[:5]).partial_fit(X[5:], y[5:])
    assert_allclose(parameters(chunked), truth)
    assert_allclose(parameters(fr.ElasticNet(0.1).fit_moments(fr.Moments().update(X, y))), truth)
    with pytest.raises(ValueError, match="kept no moments"):
        fr.Lasso().fit(*(wide := problem(rng, "wide"))).partial_fit(*wide)


@pytest.mark.parametrize("route", ROUTES)
def test_warm_starts_save_steps_and_limits_warn(rng, route):
    X, y = problem(rng, route, 0.95)
    model = fr.Lasso(0.003, warm_start=True).fit(held(X, route), y)
    assert model.n_iter_ > model.fit(held(X, route), y).n_iter_
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        fr.Lasso(0.003, max_iter=1).fit(held(X, route), y)


@pytest.mark.parametrize("route", ROUTES)
def test_a_constant_target(rng, route):
    X, y = problem(rng, route)
    model = fr.Lasso().fit(held(X, route), 0 * y + 0.1)
    assert (model.intercept_, model.dual_gap_, model.coef_.any()) == (0.1, 0, False)


def test_penalty_factors_follow_column_names(rng):
    X, y = problem(rng, "sums")
    frame, factor = pd.DataFrame(X[:, :3], columns=list("abc")), pd.Series({"c": 1, "b": 1, "a": 0})
    assert (fr.Lasso(100, penalty_factor=factor).fit(frame, y).coef_ != 0).tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    "setting",
    [
        {"alpha": [1, 2]},
        {"l1_ratio": 2},
        {"l1_ratio": [1, 0]},
        {"tol": -1},
        {"max_iter": 0},
        {"penalty_factor": [1]},
        {"penalty_factor": [1, -1]},
    ],
)
def test_bad_parameters_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        fr.ElasticNet(**setting).fit(np.eye(2), [1, 2])


@pytest.mark.parametrize("seed", range(12))
def test_more_active_columns_than_rows(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rng.integers(6, 30), rng.integers(60, 250)))
    y = 1.0 + rng.poisson(1.5, len(X))
    assert fr.Lasso(5e-4).fit(X, y).score(X, y) > 0.999
    assert fr.PoissonRegressor(alpha=5e-3, l1_ratio=1).fit(X, y).score(X, y) > 0.99


def test_a_small_sparse_matrix_is_solved_as_dense(rng, monkeypatch):
    X, y = problem(rng, "sparse")
    expected = fr.Lasso(0.01, tol=1e-12).fit(held(X, "sparse"), y).coef_
    monkeypatch.setattr("fastreg._solvers.elastic_net.path.BLOCK_SIZE", X.size)
    assert_allclose(fr.Lasso(0.01, tol=1e-12).fit(held(X, "sparse"), y).coef_, expected, atol=1e-6)
