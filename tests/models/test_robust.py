"""Quantiles against linear programs, and Huber's loss against scikit-learn."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse, special
from sklearn import linear_model

import fastreg as fr

pytestmark = pytest.mark.filterwarnings("ignore::fastreg.RankDeficiencyWarning")


def least_loss(X, y, quantile, alpha, weights, intercept=True):
    """The optimum of the dual program."""
    shares = weights / weights.sum()
    ones = {"A_eq": np.ones((1, len(y))), "b_eq": [0]} if intercept else {}
    bounds = np.column_stack([quantile - 1, quantile]) * weights[:, None]
    limits = np.full(2 * X.shape[1], alpha * weights.sum())
    found = optimize.linprog(-y, np.vstack([X.T, -X.T]), limits, **ones, bounds=bounds)
    return -found.fun * shares[0] / weights[0]


def loss(model, X, y, weights):
    residuals = y - model.predict(X)
    pinball = residuals * (model.quantile - (residuals < 0))
    return np.average(pinball, weights=weights) + model.alpha * np.abs(model.coef_).sum()


def problem(rng, kind, n):
    X = rng.standard_normal((n, 4))
    y = X[:, 0] + rng.standard_t(2, n) * (1 + np.abs(X[:, 1]))
    if kind in ("discrete", "ties"):
        X = np.round(X) if kind == "discrete" else X
        y = np.round(y / 3).clip(0)
    if kind == "rare":
        X[:, 2:] = np.arange(n)[:, None] // 3 == [1, 2]
        y += 50 * X[:, 2]
    if kind == "aliased":
        X[:, 3] = X[:, 0] - X[:, 1]
    return X, y


@pytest.mark.parametrize("kind", ["smooth", "discrete", "ties", "rare", "aliased"])
@pytest.mark.parametrize("n", [12, 200, 6000])
@pytest.mark.parametrize(("quantile", "alpha"), [(0.5, 0), (0.97, 0), (0.3, 0.02)])
def test_the_loss_is_that_of_a_linear_program(rng, kind, n, quantile, alpha):
    X, y = problem(rng, kind, n)
    weights = rng.integers(1, 4, n) * 1.0
    for intercept, form in ((True, np.asarray), (False, sparse.csr_array)):
        model = fr.QuantileRegressor(quantile=quantile, alpha=alpha, fit_intercept=intercept)
        expected = least_loss(X, y, quantile, alpha, weights, intercept)
        assert_allclose(loss(model.fit(form(X), y, weights), X, y, weights), expected, 1e-9, 1e-12)


def test_a_penalty_gives_exact_zeros_on_wide_data(rng):
    X = rng.standard_normal((50, 400))
    y = X[:, 0] * 3 + rng.standard_normal(50)
    model = fr.QuantileRegressor(alpha=0.05).fit(X, y)
    expected = linear_model.QuantileRegressor(alpha=0.05).fit(X, y)
    assert_allclose(model.coef_, expected.coef_, atol=1e-9)
    assert_array_equal(model.coef_ == 0, expected.coef_ == 0)


def test_many_levels(rng):
    frame = pd.DataFrame({"x": rng.random(3000), "g": pd.Categorical(rng.integers(120, size=3000))})
    y = frame.x + frame.g.cat.codes + rng.standard_normal(3000)
    X, ones = pd.get_dummies(frame).to_numpy(float), np.ones(3000)
    model = fr.QuantileRegressor(alpha=0).fit(frame, y)
    assert_allclose(loss(model, frame, y, ones), least_loss(X, y, 0.5, 0, ones), 1e-9)


@pytest.mark.parametrize("n", [300, 9000])
def test_nid_errors_and_units(rng, n):
    X, y = problem(rng, "smooth", n)
    z = special.ndtri(0.7)
    width = (
        special.ndtri(0.975) ** 2 * 1.5 * np.exp(-z * z) / 2 / np.pi / (2 * z * z + 1) / n
    ) ** (1 / 3)
    model = fr.QuantileRegressor(quantile=[0.7 - width, 0.7, 0.7 + width], alpha=0).fit(X, y)
    gaps = model.predict(X) @ [-1, 0, 1]
    A = np.column_stack([np.ones(n), X])
    bread = np.linalg.inv(A.T * np.where(gaps > 1e-9, 2 * width / gaps, 0) @ A)
    expected = np.sqrt(np.diag(0.21 * bread @ A.T @ A @ bread))
    assert_allclose(model.summary().stderr[1], expected, 1e-7)
    for unit in (1e-9, 1e9):
        found = fr.QuantileRegressor(quantile=0.7, alpha=0).fit(X * 1e4, y * unit).summary()
        assert_allclose(found.statistic, model.summary().statistic[1], 1e-6)


def test_an_outlier_changes_no_quantile(rng):
    X, y = problem(rng, "smooth", 9000)
    model = fr.QuantileRegressor(alpha=0)
    expected = model.fit(X, y).coef_
    assert_allclose(model.fit(X, np.where(y == y.max(), 1e15, y)).coef_, expected, atol=1e-9)


def test_ties_give_no_errors():
    X, y = np.arange(400)[:, None] % 2, np.arange(400) % 7 == 0
    found = fr.QuantileRegressor(alpha=0).fit(X, y).summary()
    assert np.isnan(found.stderr).all() and "Ties" in found.notes[0]


def test_several_quantiles_in_every_driver(rng):
    X, y = problem(rng, "smooth", 400)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y, g=np.arange(400) % 2, o=rng.random(400))
    named = {"alpha": 0, "formula": "y ~ x0 + x1 + offset(o)"}
    model = fr.QuantileRegressor(quantile=[0.21, 0.81], **named)
    half = frame[1::2]
    single = fr.QuantileRegressor(quantile=0.81, **named).fit(half)
    model = pickle.loads(pickle.dumps(model.fit(half)))
    assert_allclose(model.predict(half)[:, 1], single.predict(half))
    assert_allclose(model.evaluate(half).deviance[1], single.summary().deviance)
    assert model.summary().targets == ["0.21", "0.81"]
    for rows in (frame, dd.from_pandas(frame, 2)):
        fits = fr.fit_groups(model, rows, groups="g")
        assert_allclose(fits.stderr[1, 1], single.summary().stderr[1:])
        assert_allclose(
            fits.residuals(frame, groups="g")[1::2, 1], half.y - single.predict(half), atol=1e-9
        )
    drawn = fr.bootstrap(model, half, n_resamples=5, random_state=0)
    assert_allclose(drawn.coef[2, 1], single.fit(half, sample_weight=drawn.counts(2)).coef_)
    assert drawn.predict_interval(half).upper.shape == (200, 2)
    with pytest.raises(ValueError, match="all rows in memory"):
        model.fit_stream([half])


@pytest.mark.parametrize(
    "model", [fr.QuantileRegressor(quantile=0.7, alpha=0), fr.HuberRegressor(alpha=0)]
)
@pytest.mark.parametrize("clustered", [False, True])
def test_intervals_cover(rng, model, clustered):
    hits = []
    centre = special.ndtri(getattr(model, "quantile", 0.5))
    labels = np.arange(600) // 6 if clustered else None
    for _ in range(120):
        x, noise = rng.standard_normal((2, 600))
        if clustered:
            x, noise = rng.standard_normal((2, 100))[:, labels] + [x, noise / 2]
        x = special.ndtr(x)
        y = 2 * x + (noise - centre * (1.25**0.5 if clustered else 1)) * (1 + x)
        found = model.fit(x[:, None], y, clusters=labels).summary(0.9)
        hits.append(found.lower[1] < 2 < found.upper[1])
    assert 0.81 < np.mean(hits) < 0.97


def huber_objective(model, X, y, weights):
    sizes = np.abs(y - model.predict(X)) / model.scale_
    losses = np.where(sizes < model.epsilon, sizes**2, model.epsilon * (2 * sizes - model.epsilon))
    return weights @ (1 + losses) * model.scale_ + model.alpha * model.coef_ @ model.coef_


@pytest.mark.parametrize("kind", ["smooth", "discrete", "ties", "rare", "aliased"])
@pytest.mark.parametrize("n", [12, 200, 20_000])
@pytest.mark.parametrize(("epsilon", "alpha"), [(1.35, 1e-4), (1.0, 0), (3, 10)])
@pytest.mark.filterwarnings("ignore:lbfgs")
def test_huber_is_at_least_as_good_as_scikit_learn(rng, kind, n, epsilon, alpha):
    X, y = problem(rng, kind, n)
    weights = rng.integers(1, 4, n) * 1.0
    named = {"epsilon": epsilon, "alpha": alpha}
    expected = linear_model.HuberRegressor(tol=1e-10, **named).fit(X, y, weights)
    model = fr.HuberRegressor(**named).fit(X, y, weights)
    found, bound = (huber_objective(own, X, y, weights) for own in (model, expected))
    assert found <= bound * (1 + 1e-9) + 1e-9
    if kind == "smooth" and n > 12 and epsilon > 1:
        assert_allclose([*model.coef_, model.scale_], [*expected.coef_, expected.scale_], atol=1e-3)
        assert np.mean(model.outliers_ != expected.outliers_) < 1e-3


def test_huber_on_raw_columns_and_in_chunks(rng):
    X, y = problem(rng, "smooth", 500)
    y[4] = 1e14
    expected = fr.HuberRegressor(alpha=0).fit(X, y.clip(max=1e4))
    for unit in (1e-9, 1e9):
        model = fr.HuberRegressor(alpha=0).fit(1e6 * X + 1e9, unit * y)
        assert_allclose(
            [*model.coef_ * 1e6, model.scale_],
            np.append(expected.coef_, expected.scale_) * unit,
            1e-5,
        )
    streamed = fr.HuberRegressor(alpha=0).fit_stream([(X[:99], y[:99]), (X[99:], y[99:])])
    assert_allclose(streamed.summary().statistic, expected.summary().statistic, 1e-5)


def test_huber_sandwich(rng):
    X, y = problem(rng, "smooth", 500)
    model = fr.HuberRegressor(alpha=0).fit(X, y)
    A, limit = np.column_stack([np.ones(500), X]), 1.35 * model.scale_
    scores = A * (y - model.predict(X)).clip(-limit, limit)[:, None]
    bread = np.linalg.inv(A[~model.outliers_].T @ A[~model.outliers_])
    assert_allclose(model.summary().cov, bread @ scores.T @ scores @ bread * 500 / 495, 1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_huber_without_a_scale_converges_and_has_no_errors(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 2))
    mostly_zero = np.where(rng.random(200) < 0.8, 0, np.exp(X[:, 0]))
    noisy = 600 + rng.normal(size=200)
    for y, epsilon in ((10 + X @ [1, 2], 1.35), (mostly_zero, 1.35), (noisy, 1)):
        model = fr.HuberRegressor(alpha=0, epsilon=epsilon).fit(X, y)
        assert np.isnan(model.summary().stderr).all() and model.n_iter_ < 500
        assert "the scale is zero" in str(model.summary())


def test_huber_resolves_noise_far_from_zero(rng):
    X, y = problem(rng, "smooth", 500)
    near, far = (fr.HuberRegressor(alpha=0).fit(X, y + shift) for shift in (0, 1e12))
    assert_allclose([*far.coef_, far.scale_], [*near.coef_, near.scale_], atol=0.02)
    assert_allclose(far.summary().stderr, near.summary().stderr, 0.05)


def test_a_quantile_beyond_every_row_has_no_errors(rng):
    summary = (
        fr.QuantileRegressor(quantile=1e-4, alpha=0).fit(*problem(rng, "smooth", 500)).summary()
    )
    assert np.isnan(summary.stderr).all() and "too few rows" in str(summary)


@pytest.mark.parametrize("model", [fr.HuberRegressor, fr.PoissonRegressor])
def test_sandwiches_of_many_columns_on_threads(rng, model):
    X, y = rng.normal(size=(9000, 140)), rng.poisson(2, 9000)
    one, two = (model(alpha=0, cov_type="HC1", n_jobs=n).fit(X, y).summary() for n in (1, 2))
    assert_array_equal(one.stderr, two.stderr)


def test_plots_of_several_quantiles_with_a_named_offset(rng):
    frame = pd.DataFrame(rng.normal(size=(50, 3)), columns=["x", "y", "o"])
    model = fr.QuantileRegressor(quantile=[0.1, 0.9], alpha=0, formula="y ~ x")
    model.fit(frame, offset="o")
    low, high = (fr.plot.fit(model, frame, target=k, offset="o").lines for k in (0, 1))
    assert high[-1].get_ydata().mean() > low[-1].get_ydata().mean()
    assert fr.plot.predicted(model, frame, target=1).get_ylabel() == "actual"
