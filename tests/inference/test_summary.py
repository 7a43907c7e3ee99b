"""Classical and robust errors against statsmodels, exact arithmetic and the known cases."""

import json

import mpmath
import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal

import fastreg as fr
from fastreg._inference import sandwich

from ..conftest import ROOT
from ..reference import conditioned, digits, exact, regression

pytestmark = pytest.mark.filterwarnings("ignore::fastreg.RankDeficiencyWarning")

KINDS = ["classical", "HC0", "HC1", "HC2", "HC3", "HAC", "one-way", "two-way"]
NAMES = {
    "estimate": "params",
    "stderr": "bse",
    "statistic": "tvalues",
    "pvalue": "pvalues",
    "r2": "rsquared",
    "adj_r2": "rsquared_adj",
    "fvalue": "fvalue",
    "f_pvalue": "f_pvalue",
    "loglik": "llf",
    "aic": "aic",
    "bic": "bic",
    "sigma2": "scale",
    "df_resid": "df_resid",
    "n": "nobs",
    "df_model": "df_model",
}


def fit(kind, X, y, w=None, labels=None, **options):
    if kind.endswith("way"):
        clusters = labels[:, 0] if kind == "one-way" else labels
        return fr.LinearRegression(**options).fit(X, y, w, clusters=clusters)
    lags = 4 if kind == "HAC" else None
    return fr.LinearRegression(cov_type=kind, lags=lags, **options).fit(X, y, w)


def peer(kind, X, y, w, labels, intercept=True):
    model = sm.WLS(y, sm.add_constant(X) if intercept else X, 1.0 if w is None else w)
    if kind.endswith("way"):
        groups = labels[:, 0] if kind == "one-way" else labels
        return model.fit(cov_type="cluster", cov_kwds={"groups": groups}, use_t=True)
    if kind == "HAC":
        return model.fit(cov_type="HAC", cov_kwds={"maxlags": 4}, use_t=True)
    return model.fit(cov_type=kind.replace("classical", "nonrobust"), use_t=True)


def sample(rng, n=400, p=4, targets=None):
    X, y = regression(rng, n, p, targets)
    labels = rng.integers(0, [60, 45], (n, 2))
    noise = 6 * rng.standard_normal((2, 60))[[0, 1], labels].sum(axis=1) * (1 + X[:, 0] ** 2) ** 0.2
    return X, (y.T + noise).T, labels


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_every_statistic_agrees_with_statsmodels(rng, kind, weighted, intercept):
    X, y, labels = sample(rng)
    w = rng.uniform(0.2, 5, len(y)) if weighted else None
    model = fit(kind, X, y, w, labels, fit_intercept=intercept)
    ours, theirs = model.summary(0.9), peer(kind, X, y, w, labels, intercept)
    if weighted and kind in ("HC2", "HC3"):  # its leverage leaves out the weights
        root = np.sqrt(w)
        design = theirs.model.exog * root[:, None]
        expected = sm.OLS(y * root, design).fit(cov_type=kind).cov_params()
        assert_allclose(ours.cov, expected, rtol=1e-9)
        return
    for name, other in NAMES.items():
        assert_allclose(getattr(ours, name), getattr(theirs, other), rtol=1e-9, err_msg=name)
    assert_allclose(ours.cov, theirs.cov_params(), rtol=1e-9)
    assert_allclose(np.c_[ours.lower, ours.upper], theirs.conf_int(0.1), rtol=1e-9)

    R, q = rng.standard_normal((2, len(ours.terms))), [0.5, 1]
    test, expected = model.wald_test(R, q), theirs.wald_test((R, q), use_f=True, scalar=True)
    assert_allclose([test.statistic, test.pvalue], [expected.statistic, expected.pvalue], rtol=1e-9)

    new = rng.standard_normal((5, X.shape[1]))
    frame = theirs.get_prediction(sm.add_constant(new) if intercept else new, weights=2.0)
    mean, single = (model.predict_interval(new, 0.9, k, 2.0) for k in ("mean", "prediction"))
    assert_allclose(mean.stderr, frame.se_mean, rtol=1e-9)
    assert_allclose(single.stderr, frame.se_obs, rtol=1e-9)
    if "way" not in kind:  # there it forgets the clusters' degrees of freedom
        assert_allclose(np.c_[mean.lower, mean.upper], frame.conf_int(alpha=0.1), rtol=1e-9)
        assert_allclose(np.c_[single.lower, single.upper], frame.conf_int(True, 0.1), rtol=1e-9)


@pytest.mark.parametrize(("n", "p"), [(30_000, 13), (1500, 140)])
@pytest.mark.parametrize("kind", ["classical", "HC3", "HAC", "one-way"])
def test_many_blocks_and_columns_give_the_same_bits_at_any_n_jobs(rng, kind, n, p):
    X, y, labels = sample(rng, n, p)
    w = (rng.random(n) > 0.2) * 1.0
    w[n // 10 : n // 2] = 0
    X[w == 0] = np.nan
    one, three = (fit(kind, X, y, w, labels, n_jobs=jobs).summary() for jobs in (1, 3))
    assert_array_equal(one.cov, three.cov)
    assert one.dropped == (w == 0).sum()
    assert_allclose(one.stderr, peer(kind, X[w > 0], y[w > 0], None, labels[w > 0]).bse, rtol=1e-9)


@pytest.mark.parametrize("ordered", [False, True])
def test_many_small_clusters_take_several_passes(rng, monkeypatch, ordered):
    monkeypatch.setattr(sandwich, "_LEAST_TOTALS", 8 * 11_000)
    X, y = regression(rng, 60_000, 3)
    labels = rng.integers(0, 30_000, (60_000, 1))
    labels = np.sort(labels, axis=0) if ordered else labels
    found = fit("one-way", X, y, None, labels).summary().stderr
    assert_allclose(found, peer("one-way", X, y, None, labels).bse, rtol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_units_layout_and_targets_do_not_matter(rng, kind):
    X, y, labels = sample(rng, targets=2)
    X = np.round(X * 1024)
    base = [fit(kind, X, column, None, labels).summary() for column in y.T]
    scale = np.array([1e-150, 1e150, 1, 1e7])
    moved = np.asfortranarray((X + np.array([0, 0, 1.7e12, 0])) * scale)
    for data, unit in ((moved, scale), (pl.DataFrame(X.astype(np.int32)), 1)):
        both = fit(kind, data, y * [1e100, 1], None, labels).summary()
        for t, (alone, size) in enumerate(zip(base, [1e100, 1], strict=True)):
            assert_allclose(both.stderr[t, 1:] * unit / size, alone.stderr[1:], rtol=1e-10)
            assert_allclose([both.fvalue[t], both.r2[t]], [alone.fvalue, alone.r2], rtol=1e-10)
    if kind != "HAC":
        order = rng.permutation(len(X))
        shuffled = fit(kind, X[order], y[order, 0], None, labels[order]).summary()
        assert_allclose(shuffled.stderr, base[0].stderr, rtol=1e-11)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "HAC"])
def test_frequency_weights_equal_repeated_rows(rng, kind):
    X, y, labels = sample(rng)
    w = rng.integers(0, 4, len(y))
    ours = fit(kind, X, y, w, labels, weight_type="frequency").summary()
    repeated = fit(kind, X.repeat(w, 0), y.repeat(w), None, labels.repeat(w, 0)).summary()
    for name in NAMES:
        assert_allclose(getattr(ours, name), getattr(repeated, name), rtol=1e-10, err_msg=name)


def test_robust_errors_keep_their_digits_at_condition_1e10(rng):
    X = conditioned(rng, 40, 4, 1e10) + 1
    y = X.sum(axis=1) + 1e-9 * rng.standard_normal(40)
    with mpmath.workdps(80):
        Z, target = mpmath.matrix(np.c_[np.ones(40), X].tolist()), mpmath.matrix(y.tolist())
        solver = (Z.T * Z) ** -1 * Z.T
        hat = Z * solver
        left_out = [(target - hat * target)[i] / (1 - hat[i, i]) for i in range(40)]
        truth = [float(mpmath.norm((solver * mpmath.diag(left_out))[j, :])) for j in range(5)]
    assert digits(fit("HC3", X, y).summary().stderr, truth) > 9


NIST = ROOT.parent / "shared" / "nist" / "linear.json"


def attainable_errors(X, y, intercept):
    with mpmath.workdps(120):
        Z = mpmath.matrix(np.c_[np.ones(len(y)), X][:, 1 - intercept :].tolist())
        inverse, y = (Z.T * Z) ** -1, mpmath.matrix(y)
        variance = mpmath.norm(y - Z * (inverse * (Z.T * y))) ** 2 / (Z.rows - Z.cols)
        return np.array([float(mpmath.sqrt(variance * inverse[j, j])) for j in range(Z.cols)])


@pytest.mark.skipif(not NIST.exists(), reason="../shared/nist is absent")
def test_nist_errors_are_within_half_a_digit_of_attainable():
    for name, problem in json.loads(NIST.read_text()).items():
        X, y = np.array(problem["x"], float).reshape(len(problem["y"]), -1), problem["y"]
        if X.shape[1] == 1:
            X = (exact(X) ** np.arange(1, problem["degree"] + 1).astype(object)).astype(float)
        summary = fr.LinearRegression(fit_intercept=problem["intercept"]).fit(X, y).summary()
        best = digits(attainable_errors(X, y, problem["intercept"]), problem["stderr"])
        assert digits(summary.stderr, problem["stderr"]) > best - 0.5, name
        assert digits(summary.sigma, problem["residual_sd"]) > best - 0.5, name
        assert digits(summary.r2, problem["r2"]) > best - 0.5, name
