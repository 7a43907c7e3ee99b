import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize
from sklearn import linear_model

import fastreg as fr

from ..reference import (
    conditioned,
    digits,
    least_squares,
    parameters,
    regression,
    wide_least_squares,
)

pytestmark = pytest.mark.filterwarnings("ignore::fastreg.RankDeficiencyWarning")

k, d = np.arange(6), np.array([0, 1, 0, 1, 1, 0])
SHAPES = [(30, 5), (12, 20), (30_000, 12), (900, 90), (25, 300)]  # one for each route
shapes, seeds = st.sampled_from(SHAPES), st.integers(0, 10**6)


@given(shapes, seeds, st.booleans())
def test_units_change_neither_rank_nor_fit(shape, seed, intercept):
    rng = np.random.default_rng(seed)
    X, y = regression(rng, *shape)
    X = np.round(X * 2**10) / 2**10  # so that shifting is exact
    spread = 200 if shape[0] > shape[1] else 40
    shift = rng.choice([0, 2.0**10, -(2.0**30)], shape[1]) * intercept
    moved = (X + shift) * 2.0 ** rng.integers(-spread, spread, shape[1])
    plain, other = (fr.LinearRegression(fit_intercept=intercept).fit(A, y) for A in (X, moved))
    assert plain.rank_ == other.rank_
    assert_allclose(other.predict(moved), plain.predict(X), rtol=0, atol=1e-10 * abs(y).max())


@given(shapes, seeds, st.sampled_from([0.0, 2.0]), st.booleans())
def test_weights_equal_repeated_rows_in_any_order(shape, seed, alpha, standardize):
    rng = np.random.default_rng(seed)
    X, y = regression(rng, *shape)
    w = rng.integers(0, 4, len(y))
    w[:3] = 1
    rows = rng.permutation(np.repeat(np.arange(len(y)), w))
    model = fr.Ridge(alpha, standardize=standardize)
    repeated = parameters(model.fit(X[rows], y[rows]))
    X[w == 0] = np.nan  # rows of weight zero do not count
    assert_allclose(parameters(model.fit(X, y, w)), repeated, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_the_unit_of_weights_does_not_matter(rng, unit):
    X, y = regression(rng, 30, 3)
    w = rng.uniform(1, 2, 30)
    assert (
        digits(parameters(fr.LinearRegression().fit(X, y, w * unit)), least_squares(X, y, w)) > 13
    )


@pytest.mark.parametrize("shape", [(200_000, 10), (9000, 600), (300, 5000)])
@pytest.mark.parametrize("collinear", [False, True])
def test_same_bits_at_any_n_jobs(rng, shape, collinear):
    X, y = regression(rng, *shape)
    if collinear:
        X[:, 0], X[0] = X[:, 1], X[1]
    results = []
    for n_jobs in (1, 2, 5):
        model = fr.LinearRegression(n_jobs=n_jobs).fit(X, y)
        results.append(np.r_[parameters(model), model.predict(X), model.evaluate(X, y).mse])
    assert_array_equal(results[0], results[1])
    assert_array_equal(results[0], results[2])


@pytest.mark.parametrize("solver", ["auto", "cholesky", "svd"])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", SHAPES)
def test_agrees_with_scikit_learn_on_easy_data(rng, shape, intercept, solver):
    X, Y = regression(rng, *shape, targets=3)
    w = rng.uniform(0.5, 2, len(X))
    for name, options in [("LinearRegression", {}), ("Ridge", {"alpha": np.array([0.1, 5, 0.1])})]:
        ours = getattr(fr, name)(fit_intercept=intercept, solver=solver, **options).fit(X, Y, w)
        theirs = getattr(linear_model, name)(fit_intercept=intercept, **options).fit(X, Y, w)
        assert_allclose(ours.coef_, theirs.coef_, atol=1e-9)
        assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-9)
        if name == "LinearRegression":
            rank, singular = theirs.rank_, theirs.singular_
        assert ours.rank_ == rank
        assert_allclose(ours.singular_, singular, rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize(
    ("columns", "y", "truth"),
    [
        ([k, k], 1 + 2 * k, [1, 1, 1]),
        ([k, 1000 * k], 2 * k + 1, [1, 2 / 1000001, 2000 / 1000001]),
        ([k, 2.0**70 * k], 2 * k + 1, [1, 2.0**-139, 2.0**-69]),
        ([d, 1 - d], [101, 103, 102, 102, 101, 103], [102, 0, 0]),
        ([k + 1, k + 2, k + 3], 10 + 5 * k, [0, 5 / 3, 5 / 3, 5 / 3]),
    ],
)
def test_dependent_columns_get_the_minimum_norm_and_a_warning(columns, y, truth):
    with pytest.warns(fr.RankDeficiencyWarning, match="columns 0, 1") as caught:
        model = fr.LinearRegression().fit(np.transpose(columns), y)
    assert caught[0].filename == __file__
    assert digits(parameters(model), truth) > 14
    assert model.rank_ == 1
    assert model.aliased_.all()


@pytest.mark.parametrize("solver", ["auto", "svd"])
@pytest.mark.parametrize(("n", "free"), [(40, 2), (2000, 60)])
def test_only_the_columns_involved_are_aliased(rng, n, free, solver):
    a, b, c = rng.integers(-50, 50, (3, n)).astype(float)
    related = [a * 2**40, a * 2**41, b, c * 2**-30, b + c * 2**-30, np.full(n, 0.1), np.zeros(n)]
    X = np.column_stack([*related, rng.standard_normal((n, free))])
    y = rng.standard_normal(n)
    model = fr.LinearRegression(solver=solver).fit(X, y)
    assert model.aliased_.tolist() == [True] * 7 + [False] * free
    assert model.rank_ == 3 + free
    assert digits(parameters(model), least_squares(X, y).round(100)) > 9
    assert fr.Ridge().fit(X, y).aliased_.tolist() == model.aliased_.tolist()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n", [50, 200_000])
def test_dependence_within_the_rounding_of_the_input(rng, n, dtype):
    X = (rng.standard_normal((n, 5)) + 1000).astype(dtype)
    X[:, 3] = dtype(0.3) * X[:, 0] - dtype(0.7) * X[:, 1]
    model = fr.LinearRegression().fit(X, rng.standard_normal(n))
    assert model.aliased_.tolist() == [True, True, False, True, False]
    assert abs(model.coef_).max() < 1


@pytest.mark.parametrize("p", [3, 300])
def test_one_row(p):
    model = fr.LinearRegression().fit(np.ones((1, p)), [4])
    assert (model.rank_, model.intercept_, abs(model.coef_).max()) == (0, 4, 0)


@pytest.mark.parametrize("alpha", [0, 0.5])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("trouble", ["none", "condition", "scales", "repeats", "offsets", "rank"])
def test_wide_fits_match_exact_arithmetic(rng, trouble, intercept, alpha):
    X, y = regression(rng, 12, 270)
    if trouble == "condition":
        X = conditioned(rng, 12, 270, 1e9)
    elif trouble == "scales":
        X[:, :3] *= [1e6, 1e12, 1e18]
        X[:, 200:] *= 1e-7
    elif trouble == "repeats":
        X[5], X[6], X[:, 9] = X[0], X[1], 7
    elif trouble == "offsets":
        X[:, :40] += 1e9
    elif trouble == "rank":
        X = (rng.integers(-5, 5, (12, 4)) @ rng.integers(-5, 5, (4, 270))).astype(float)
    w = rng.uniform(0.5, 2, 12)
    model = fr.Ridge(alpha, fit_intercept=intercept).fit(X, y, w)
    truth = wide_least_squares(X, y, w, alpha, intercept)
    spread = X.std(axis=0)
    assert abs((model.coef_ - truth[1:]) * spread).max() < 1e-10 * abs(truth[1:] * spread).max()
    assert_allclose(model.intercept_, truth[0], atol=1e-12 * abs(X * truth[1:]).sum(axis=1).max())


def test_a_wide_fit_can_identify_some_coefficients(rng):
    X, y = regression(rng, 20, 400)
    X[7] = X[3]
    X[7, 11] += 2
    model = fr.LinearRegression().fit(X, y)
    assert np.flatnonzero(~model.aliased_).tolist() == [11]
    assert_allclose(model.coef_[11], (y[7] - y[3]) / 2)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", [(40, 6), (12, 270)])
def test_standardize_penalises_in_standard_deviations(rng, shape, intercept):
    X, y = regression(rng, *shape)
    X *= np.geomspace(1e-9, 1e9, shape[1])
    X[:, 2], w = 5.0, rng.uniform(0.5, 2, len(y))
    variance = np.average((X - np.average(X, 0, w)) ** 2, 0, w)
    variance[2] = 1
    model = fr.Ridge(3.0, standardize=True, fit_intercept=intercept).fit(X, y, w)
    truth = wide_least_squares(X, y, w, 3.0, intercept, variance)
    assert digits(parameters(model), truth.round(80)) > 9


def test_ridge_on_extreme_scales():
    X, y = np.column_stack([k * 1e-200, d * 1e200]), k + 3.0 * d
    assert_allclose(fr.Ridge().fit(X, y).coef_, [52 / 3 * 1e-200, 10 / 3 * 1e-200], rtol=1e-14)


@pytest.mark.parametrize("alpha", [0, 1e-3, 10])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", [*SHAPES, (140, 270)])
def test_positive_matches_nnls(rng, shape, intercept, alpha):
    X, Y = regression(rng, *shape, targets=2)
    X *= rng.choice([-1, 1], shape[1])
    w = rng.uniform(0.5, 2, len(X))
    model = fr.Ridge(alpha, positive=True, fit_intercept=intercept).fit(X, Y, w)
    assert (model.coef_ >= 0).all()
    for y, coef, fitted in zip(Y.T, model.coef_, model.predict(X).T, strict=True):
        A = np.sqrt(w)[:, None] * (X - np.average(X, 0, w) * intercept)
        b = np.sqrt(w) * (y - np.average(y, 0, w) * intercept)
        A, b = np.vstack([A, np.sqrt(alpha) * np.eye(shape[1])]), np.r_[b, np.zeros(shape[1])]
        truth, norm = optimize.nnls(A, b, maxiter=10**5)
        assert_allclose(w @ (y - fitted) ** 2 + alpha * coef @ coef, norm**2, rtol=1e-9, atol=1e-16)
        if alpha or shape[0] > shape[1]:
            assert_allclose(coef, truth, atol=1e-8)


def test_many_targets_cost_no_square_of_their_number(rng):
    X, Y = regression(rng, 20, 3, targets=100_000)
    model = fr.LinearRegression().fit(X, Y)
    assert_allclose(model.coef_[-1], fr.LinearRegression().fit(X, Y[:, -1]).coef_)


def test_dummies_in_any_units_are_always_found_dependent(rng):
    """Equal products round the same way, and a rare level magnifies that error."""
    for trial in range(400):
        levels = rng.choice(5, 600, p=rng.dirichlet(np.full(5, 0.3)))
        X = np.eye(5)[levels][:, np.unique(levels)] * 10 ** rng.uniform(-4, 4)
        y, w = rng.standard_normal(600), np.full(600, rng.random() if trial % 2 else 1)
        with pytest.warns(fr.RankDeficiencyWarning):
            assert fr.LinearRegression().fit(X, y, w).rank_ == X.shape[1] - 1
        assert fr.fit_batch(fr.LinearRegression(), [X], [y], [w]).status == fr.Status.RANK_DEFICIENT


@pytest.mark.parametrize("decades", [3, 6, 12])
@pytest.mark.parametrize("alpha", [1e-2, 1e4])
def test_wide_ridge_in_mixed_units(rng, decades, alpha):
    X, y = (
        rng.normal(size=(6, 300)) * 10 ** rng.uniform(-decades / 2, decades / 2, 300),
        rng.random(6),
    )
    with mpmath.workdps(80):
        Z = mpmath.matrix(X.tolist())
        dual = mpmath.lu_solve(Z * Z.T + alpha * mpmath.eye(6), mpmath.matrix(y.tolist()))
        expected = np.array((Z.T * dual).tolist(), float)[:, 0]
    assert_allclose(fr.Ridge(alpha, fit_intercept=False).fit(X, y).coef_, expected, rtol=1e-8)


@pytest.mark.parametrize("model", [fr.LinearRegression(), fr.Ridge(0.01)], ids=str)
@pytest.mark.filterwarnings("ignore::fastreg.RankDeficiencyWarning")
def test_a_refined_wide_factor_equals_the_double_double_one(rng, model, monkeypatch):
    X, y = rng.normal(size=(300, 520)) * 10 ** rng.uniform(-2, 3, 520), rng.normal(size=300)
    weights = rng.integers(20, size=300)
    quick = parameters(model.fit(X, y, weights)), model.rank_, model.aliased_
    monkeypatch.setattr("fastreg._solvers.cholesky._REFINABLE", 0.0)
    model.fit(X, y, weights)
    assert 0 < np.abs(parameters(model) - quick[0]).max() < 1e-11 * np.abs(quick[0]).max()
    assert (model.rank_, model.aliased_.tolist()) == (quick[1], quick[2].tolist())
