import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone
from sklearn.linear_model import LinearRegression as Foreign

import fastreg as fr

from ..reference import conditioned, least_squares, parameters, regression

pytestmark = pytest.mark.filterwarnings("ignore::fastreg.RankDeficiencyWarning")

OLS = fr.LinearRegression()
MODELS = [
    OLS,
    fr.LinearRegression(fit_intercept=False),
    fr.LinearRegression(positive=True),
    fr.Ridge(30.0),
    fr.Ridge(30.0, standardize=True, fit_intercept=False),
]


def resample(model, X, y, size=40, **options):
    return fr.bootstrap(model, X, y, n_resamples=size, random_state=0, **options)


def terms(result):
    return np.c_[result.intercept, result.coef]


@pytest.mark.parametrize("by", ["rows", "weights", "clusters"])
@pytest.mark.parametrize("model", MODELS, ids=str)
def test_a_resample_of_pairs_is_a_refit(rng, model, by):
    X, y = regression(rng, 300, 5, 2)
    X[:, 0] *= -1
    w = rng.uniform(0, 2, 300) * (rng.random(300) > 0.2) if by == "weights" else np.ones(300)
    X[w == 0] = np.nan
    clusters = rng.integers(0, 40, 300) if by == "clusters" else None
    result = resample(model, X, y, sample_weight=w, clusters=clusters)
    for i in (0, 17, 39):
        counts = result.counts(i)
        direct = clone(model).fit(X.repeat(counts, 0), y.repeat(counts, 0), w.repeat(counts))
        assert_allclose(result.coef[i], direct.coef_, rtol=1e-9, atol=1e-12)
        assert_allclose(result.intercept[i], direct.intercept_, rtol=1e-9)
        if clusters is None:
            assert counts.sum() == np.count_nonzero(w) and not counts[w == 0].any()
        else:
            assert len(set(zip(clusters, counts, strict=True))) == 40
    assert not hasattr(model, "coef_") and (result.status == fr.Status.OK).all()


@pytest.mark.parametrize("alpha", [0, 1e-14])
@pytest.mark.parametrize("case", ["ill", "x outlier", "y outlier", "both", "offset", "near exact"])
def test_hard_data_against_exact_refits(rng, case, alpha):
    X, y = regression(rng, 40, 3)
    if case == "ill":
        X = conditioned(rng, 40, 3, 1e9) + 1
    X[5, 0] = 1e12 if case in ("x outlier", "both") else X[5, 0]
    y[5] = 1e14 if case in ("y outlier", "both") else y[5]
    X += 1.7e9 * (case == "offset")
    y = 1 + X.sum(axis=1) + 1e-12 * y if case == "near exact" else y
    result = resample(fr.Ridge(alpha), X, y, 12)
    assert len({result.counts(i)[5] > 0 for i in range(12)}) == 2
    for i, found in enumerate(terms(result)):
        assert_allclose(found, least_squares(X, y, result.counts(i), alpha), rtol=1e-9)


@pytest.mark.parametrize("shape", [(5000, 9), (700, 270), (30, 300)])
def test_long_and_wide_data_at_any_n_jobs(rng, shape):
    X, y = regression(rng, *shape)
    model, size = fr.Ridge(float(shape[1] == 300)), 150 if shape[1] == 9 else 3
    one, three = (resample(model.set_params(n_jobs=jobs), X, y, size) for jobs in (1, 3))
    assert_array_equal(terms(one), terms(three))
    assert_array_equal(one.summary(interval="bca").lower, three.summary(interval="bca").lower)
    assert_allclose(terms(one)[-1], parameters(model.fit(X, y, one.counts(-1))), rtol=1e-8)


@pytest.mark.parametrize("model", [OLS, fr.Ridge()], ids=str)
def test_a_lost_level_is_nan_and_counted(rng, model):
    X, y = regression(rng, 50, 2)
    X = np.c_[X, np.arange(50) < 2]
    result = resample(model, X, y, 200)
    lost = np.array([not result.counts(i)[:2].any() for i in range(200)])
    assert_array_equal(np.isnan(terms(result)), np.outer(lost, [0, 0, 0, 1]))
    assert_array_equal(result.status == fr.Status.RANK_DEFICIENT, lost)
    summary = result.summary()
    assert summary.unidentified.tolist() == [0, 0, 0, lost.sum()] and lost.sum() > 10
    assert f"{lost.sum()} resamples could not identify some of x2" in repr(result)
    i = lost.argmax()
    direct = clone(model).fit(X[:, :2], y, result.counts(i))
    assert_allclose(terms(result)[i, :3], parameters(direct))
    fits = terms(result) @ np.c_[[1, 1], X[1:3]].T
    fits[:, 1] = terms(result)[:, :3] @ np.r_[1, X[2, :2]]
    band = result.predict_interval(X[1:3], kind="mean")
    assert_allclose([band.lower, band.upper], np.nanquantile(fits, [0.025, 0.975], axis=0))


def test_terms_that_the_data_do_not_identify(rng):
    X, y = regression(rng, 50, 2)
    with pytest.warns(fr.RankDeficiencyWarning, match="x0, x2"):
        result = resample(OLS, np.c_[X, X[:, 0]], y)
    assert_allclose(
        terms(result), terms(resample(OLS, X, y))[:, [0, 1, 2, 1]] * [1, np.nan, 1, np.nan]
    )


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("method", ["wild", "residual"])
@pytest.mark.parametrize("model", [*MODELS[::3], MODELS[-1], "wide"], ids=str)
def test_fixed_design_resamples_are_refits(rng, model, method, clustered):
    X, y = regression(rng, 60, 300 if model == "wide" else 3, 2)
    model, w = fr.Ridge(50.0) if model == "wide" else model, rng.uniform(0.5, 2, 60)
    clusters = rng.permutation(60) % 12 if clustered else None
    result = resample(model, X, y, 3, method=method, sample_weight=w, clusters=clusters)
    fitted = clone(model).fit(X, y, w).predict(X)
    residuals = (y - fitted) * np.sqrt(w)[:, None]
    residuals *= (59 / 56 * (12 / 11 if clustered else 60 / 59)) ** 0.5 if model is OLS else 1
    draws = result._draws
    if method == "wild":
        signs = draws.single(2)
        noise = residuals * signs[:, None]
        assert set(signs) == {-1, 1}
        assert not clustered or len(set(zip(clusters, signs, strict=True))) == 12
    else:
        pools, places = draws.pools(residuals.T)
        noise = np.array([draws.single(2, (pool, places)) for pool in pools]).T
        centred = residuals - residuals.mean(axis=0)
        units = [clusters == g for g in range(12)] if clustered else np.eye(60, dtype=bool)
        assert all(any(np.allclose(noise[a], centred[b]) for b in units) for a in units[:5])
    direct = clone(model).fit(X, fitted + noise / np.sqrt(w)[:, None], w)
    assert_allclose(result.coef[2], direct.coef_, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize(
    ("method", "cov_type", "by"),
    [
        ("residual", "classical", "rows"),
        *((method, "HC1", by) for method in ("wild", "pairs") for by in ("rows", "copies")),
        *((method, "classical", "clusters") for method in ("wild", "pairs", "residual")),
    ],
)
def test_errors_approach_the_analytic_ones(rng, method, cov_type, by):
    n = 600 if by == "copies" else 4500
    X, y = regression(rng, n, 2)
    clusters = np.arange(n) // 2 if by == "clusters" else None
    y += rng.standard_normal(n // 2).repeat(2) * (1 if method == "residual" else X[:, 0])
    w = rng.integers(0, 50, n) if by == "copies" else None
    model = fr.LinearRegression(cov_type=cov_type, weight_type="frequency")
    found = resample(model, X, y, 2000, method=method, sample_weight=w, clusters=clusters)
    expected = model.fit(X, y, w, clusters).summary().stderr
    assert_allclose(found.summary().stderr, expected, rtol=0.06)
    assert (abs(found.summary().bias) < 0.1 * expected).all()


@pytest.mark.parametrize("interval", ["percentile", "basic", "bca"])
def test_intervals_agree_with_scipy(rng, interval):
    X, y = regression(rng, 40, 2)
    y += rng.exponential(3, 40) * X[:, 0]
    result = resample(OLS, X, y, 999)

    def statistic(rows):
        return np.linalg.lstsq(np.c_[np.ones(len(rows)), X[rows]], y[rows])[0]

    previous = stats.bootstrap((np.arange(40),), statistic, n_resamples=2, method="basic")
    previous.bootstrap_distribution = terms(result).T
    theirs = stats.bootstrap(
        (np.arange(40),),
        statistic,
        n_resamples=0,
        method=interval,
        confidence_level=0.9,
        bootstrap_result=previous,
    )
    ours = result.summary(0.9, interval)
    assert_allclose([ours.lower, ours.upper], theirs.confidence_interval, rtol=1e-9)
    assert_allclose(ours.stderr, theirs.standard_error, rtol=1e-9)


@pytest.mark.parametrize("by", ["ridge", "clusters", "copies"])
def test_acceleration_is_near_the_jackknife(rng, by):
    X, y = regression(rng, 300, 2)
    y += rng.exponential(3, 300) ** 2
    model = fr.Ridge(100.0 * (by == "ridge"), weight_type="frequency")
    units = np.arange(300) // (3 if by == "clusters" else 1)
    w = rng.integers(1, 4, 300) if by == "copies" else np.ones(300, int)
    found = resample(model, X, y, 2, sample_weight=w, clusters=units if by == "clusters" else None)
    fits = np.array([parameters(model.fit(X, y, w - (units == u))) for u in np.unique(units)])
    fits = fits.repeat(w[: len(fits)], 0)
    expected = -stats.skew(fits) / 6 / np.sqrt(len(fits))
    assert_allclose(found._acceleration[0], expected, atol=1e-9 if by == "copies" else 0.01)


@pytest.mark.parametrize("method", ["pairs", "wild", "residual"])
def test_intervals_cover_at_the_nominal_rate(rng, method):
    """Each target is a replication, and each design gets its own resamples."""
    hits = {name: [] for name in ("percentile", "basic", "bca", "prediction")}
    for seed in range(20):
        x = rng.standard_normal((300, 1))
        y = 1 + 2 * x + rng.standard_normal((300, 40))
        result = fr.bootstrap(OLS, x, y, n_resamples=600, method=method, random_state=seed)
        for name in list(hits)[:3]:
            summary = result.summary(interval=name)
            hits[name].append((summary.lower[:, 1] < 2) & (summary.upper[:, 1] > 2))
        band, new = result.predict_interval([[1.0]]), 3 + rng.standard_normal(40)
        hits["prediction"].append((band.lower < new) & (new < band.upper))
    for name, own in hits.items():
        assert abs(np.mean(own) - 0.95) < 0.025, name


def test_units_and_dropped_rows_do_not_matter(rng):
    X, y = regression(rng, 100, 2)
    X = np.round(X * 1024)
    base = resample(OLS, X[10:], y[10:])
    moved, y[:10] = np.add(X, [1e12, 0]) * [1, 2.0**-600], np.nan
    result = resample(fr.LinearRegression(missing="drop"), moved, y)
    assert_allclose(result.coef * [1, 2.0**-600], base.coef, rtol=1e-11)
    assert_allclose(result.summary(0.5, "bca").upper[1], base.summary(0.5, "bca").upper[1], 1e-11)
    assert_allclose(
        result.predict_interval(moved).lower, base.predict_interval(X).lower, atol=1e-10
    )


def test_memory_does_not_grow_with_rows_times_resamples(rng):
    X, y = regression(rng, 40_000, 2)
    resample(OLS, X[:50], y[:50])
    tracemalloc.start()
    resample(fr.LinearRegression(n_jobs=2), X, y, 2000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40_000 * 2000 / 6


def test_pickles_seeds_and_progress(rng, capsys):
    X, y = regression(rng, 30, 2)
    result = resample(OLS, X, y, clusters=np.arange(30) // 2)
    assert not capsys.readouterr().err
    stored = pickle.dumps(result)
    assert b"fastreg._" not in stored and repr(pickle.loads(stored)) == repr(result)
    assert_array_equal(pickle.loads(stored).counts(3), result.counts(3))
    assert_array_equal(resample(OLS, X, y, 70).coef[:40], resample(OLS, X, y).coef)
    for seed in (np.random.RandomState(0), np.random.default_rng(0), None):
        fr.bootstrap(fr.Ridge(), X, y, n_resamples=40, random_state=seed, verbose=True)
        assert "40/40" in capsys.readouterr().err


def test_bad_calls(rng):
    X, y = regression(rng, 30, 2)
    with pytest.raises(TypeError, match="fastreg LinearRegression"):
        resample(Foreign(), X, y)
    counted = fr.LinearRegression(weight_type="frequency")
    for call, message in [
        (lambda: resample(OLS, X, y, 1), "n_resamples"),
        (lambda: resample(OLS, X, y, 10**12), "GiB"),
        (lambda: resample(OLS, X, y, method="block"), "method must be"),
        (lambda: resample(OLS, X[:1], y[:1]), "two rows"),
        (
            lambda: resample(OLS, X, y, method="residual", clusters=np.arange(30) // 4),
            "same number",
        ),
        (lambda: resample(counted, X, y, method="residual", sample_weight=2), "frequency"),
        (lambda: resample(OLS, X, y, clusters=np.c_[y, y]), "one column"),
        (lambda: resample(OLS, X, y).summary(interval="normal"), "interval must be"),
        (lambda: resample(OLS, X, y).counts(40), "below 40"),
        (lambda: resample(OLS, X, y, method="wild").counts(0), "only pairs"),
        (lambda: resample(OLS, X, y).predict_interval([[1, np.nan]]), "NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
