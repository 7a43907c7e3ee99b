"""`GLM` for every family and link, against statsmodels, R and direct calculation."""

import pickle
import warnings

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, sparse, special
from sklearn import linear_model, metrics

import fastreg as fr

x = np.array([1.0, 3, 2, 5, 4, 7, 6, 9, 8, 12, 10, 15])[:, None]
LINKS = {
    "identity": sm.families.links.Identity(),
    "log": sm.families.links.Log(),
    "logit": sm.families.links.Logit(),
    "probit": sm.families.links.Probit(),
    "cloglog": sm.families.links.CLogLog(),
}
FAMILIES = {
    "gaussian": (sm.families.Gaussian, {}, {}),
    "binomial": (sm.families.Binomial, {}, {}),
    "poisson": (sm.families.Poisson, {}, {}),
    "gamma": (sm.families.Gamma, {}, {}),
    "tweedie": (sm.families.Tweedie, {"power": 1.4}, {"var_power": 1.4}),
    "negative_binomial": (sm.families.NegativeBinomial, {"theta": 2.0}, {"alpha": 0.5}),
}


def sample(rng, family, link, n=600):
    X = rng.uniform(-1, 1, (n, 3))
    offset = rng.uniform(-0.03, 0.03, n)
    mean = LINKS[link].inverse(LINKS[link](0.45) + X @ [0.12, 0, -0.08] + offset)
    draw = {
        "gaussian": lambda: rng.normal(mean, 0.2),
        "binomial": lambda: rng.binomial(4, mean) / 4,
        "poisson": lambda: rng.poisson(mean),
        "gamma": lambda: rng.gamma(4, mean / 4),
        "tweedie": lambda: rng.gamma(rng.poisson(3 * mean), 1 / 3),
        "negative_binomial": lambda: rng.negative_binomial(2, 2 / (2 + mean)),
    }
    return X, draw[family]() * 1.0, offset


def peer(family, link, X, y, cov_type="nonrobust", **named):
    kind, _, parameters = FAMILIES[family]
    with warnings.catch_warnings(action="ignore"):
        own = kind(LINKS[link], check_link=False, **parameters)
        model = sm.GLM(y, sm.add_constant(X), own, **named)
        return model.fit(tol=1e-13, tol_criterion="params", cov_type=cov_type)


def ours(family, link, **named):
    return fr.GLM(family, link=link, **FAMILIES[family][1], **named)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_and_link(rng, family, link):
    X, y, offset = sample(rng, family, link)
    weights = 4.0 * rng.integers(1, 3, len(y))
    model = pickle.loads(pickle.dumps(ours(family, link).fit(X, y, weights, offset)))
    found, expected = model.summary(), peer(family, link, X, y, offset=offset, var_weights=weights)
    assert_allclose(found.estimate, expected.params, atol=2e-7)
    assert_allclose(found.stderr, expected.bse, 1e-6)
    assert_allclose(found.deviance, expected.deviance, 1e-9)
    assert_allclose(found.pearson_dispersion, expected.pearson_chi2 / expected.df_resid, 1e-6)
    assert_allclose(model.evaluate(X, y, weights, offset).deviance, expected.deviance, 1e-9)
    assert_allclose(model.score(X, y, weights, offset), found.pseudo_r2, 1e-6)
    assert_allclose(model.predict(X, offset), expected.fittedvalues, 1e-6)
    if family in ("poisson", "negative_binomial", "gamma"):
        assert_allclose(found.loglik, expected.llf, 1e-6)


USUAL = [
    ("gaussian", "identity"),
    ("binomial", "logit"),
    ("binomial", "probit"),
    ("binomial", "cloglog"),
    ("poisson", "identity"),
    ("tweedie", "log"),
    ("negative_binomial", "log"),
]


@pytest.mark.parametrize(("family", "link"), USUAL)
def test_every_driver(rng, family, link):
    X, y, offset = sample(rng, family, link, 900)
    model = ours(family, link)
    whole = peer(family, link, X, y, offset=offset)
    chunks = [
        {"X": X[own], "y": y[own], "offset": offset[own]} for own in np.split(np.arange(900), 2)
    ]
    for fit in (
        lambda: model.fit_stream(chunks),
        lambda: model.fit(da.from_array(X, (300, -1)), y, offset=offset),
        lambda: model.fit(sparse.csr_array(X), y, offset=offset),
    ):
        assert_allclose(fit().summary().statistic, whole.tvalues, atol=1e-5)
    groups = np.arange(900) % 2
    fits = fr.fit_groups(model, X, y, groups, offset=offset)
    half = peer(family, link, X[1::2], y[1::2], offset=offset[1::2])
    assert_allclose(fits.summary().statistic[1], half.tvalues, atol=1e-5)
    assert_allclose(fits.predict(X, groups, offset=offset)[1::2], half.fittedvalues, 1e-6)
    scan = fr.fit_scan(model, X[:, 2:], y, X[:, :2], offset=offset)
    assert_allclose(scan.summary().statistic[0], whole.tvalues[[0, 3]], atol=1e-5)
    drawn = fr.bootstrap(model, X, y, n_resamples=4, random_state=0)
    resample = peer(family, link, X, y, freq_weights=drawn.counts(3))
    assert_allclose(drawn.coef[3], resample.params[1:], atol=1e-6)


@pytest.mark.parametrize(
    ("family", "link"), [own for own in USUAL if own != ("poisson", "identity")]
)
def test_robust_errors_and_diagnostics(rng, family, link):
    X, y, _ = sample(rng, family, link)
    model = ours(family, link, cov_type="HC0").fit(X, y)
    assert_allclose(model.summary().stderr, peer(family, link, X, y, "HC0").bse, 1e-6)
    found, expected = model.diagnostics(X, y), peer(family, link, X, y)
    influence = expected.get_influence(observed=False)
    assert_allclose(found.deviance_residuals, expected.resid_deviance, atol=1e-6)
    assert_allclose(found.pearson_residuals, expected.resid_pearson, atol=1e-6)
    assert_allclose(found.leverage, influence.hat_matrix_diag, 1e-6)
    assert_allclose(found.cooks_distance, influence.cooks_distance[0], 1e-5, 1e-9)
    with pytest.raises(ValueError, match="fitted on"):
        model.diagnostics(X[::-1], y)


def test_answers_from_r():
    def estimate(model, X, y, weights=None):
        return model.fit(X, y, weights).summary().estimate

    probit = fr.GLM("binomial", link="probit")
    y = [0, 0, 1, 0, 0, 1, 0, 1, 1, 1, 0, 1]
    assert_allclose(estimate(probit, x, y), [-1.2523326662, 0.1885768086], 1e-7)
    shares = [[1], [2], [3], [4]], [0.1, 0.3, 0.6, 0.9], [10] * 4
    assert_allclose(estimate(fr.GLM("binomial"), *shares), [-3.7179507355, 1.4237303446], 1e-8)
    counts = fr.GLM("negative_binomial")
    y = [0, 14, 1, 3, 40, 9, 0, 85, 22, 310, 17, 160]
    assert_allclose(estimate(counts, 100 * x, y), [1.0027286126, 0.003251430695], 1e-7)
    assert_allclose([counts.theta_, counts.summary().loglik], [0.67788327594, -50.694329061], 1e-8)
    assert_allclose(counts.summary().aic, 6 + 2 * 50.694329061)
    y = [0, 1.4, 0, 3, 0, 9.5, 2, 8.5, 0, 31, 17, 16]
    found = fr.GLM("tweedie", power=1.5).fit(x, y).summary()
    assert_allclose(found.estimate, [-0.77731324893, 0.3034848279], 1e-7)
    assert_allclose([found.deviance, found.dispersion], [31.343753816, 1.7038234814], 1e-7)


def test_overdispersion_is_named_and_can_be_allowed_for(rng):
    X, y, _ = sample(rng, "negative_binomial", "log")
    plain = fr.GLM("poisson").fit(X, 5 * y).summary()
    scaled = fr.GLM("poisson", dispersion="pearson").fit(X, 5 * y).summary()
    assert "negative_binomial" in plain.notes[0] and not scaled.notes
    assert_allclose(scaled.stderr, plain.stderr * plain.pearson_dispersion**0.5)
    assert (plain.dispersion, scaled.dispersion) == (1, plain.pearson_dispersion)
    assert not fr.GLM("poisson").fit(*sample(rng, "poisson", "log")[:2]).summary().notes
    assert not fr.GLM("binomial").fit(X, y > 0, np.full(600, 9)).summary().notes
    assert (
        "overdispersed"
        in fr.GLM("binomial").fit(X, y.clip(0, 2) / 2, np.full(600, 9)).summary().notes[0]
    )


@pytest.mark.parametrize("n", [300, 40_000])
def test_theta_maximises_the_likelihood(rng, n):
    X = rng.standard_normal((n, 2))
    y = rng.negative_binomial(1.5, 1.5 / (1.5 + np.exp(1 + X[:, 0] / 2)))
    model = fr.GLM("negative_binomial").fit(X, y)
    expected = sm.NegativeBinomial(y, sm.add_constant(X)).fit(method="newton", tol=1e-12, disp=0)
    assert_allclose([*model.summary().estimate, 1 / model.theta_], expected.params, atol=1e-7)
    streamed = fr.GLM("negative_binomial").fit_stream([(X[:99], y[:99]), (X[99:], y[99:])])
    fits = fr.fit_batch(model, [X], [y])
    assert_allclose([streamed.theta_, fits.chosen["theta"][0]], model.theta_, 1e-6)


def test_counts_without_overdispersion_give_the_poisson_fit(rng):
    X = rng.standard_normal((300, 2))
    y = rng.binomial(6, special.expit(X[:, 0]))
    model = fr.GLM("negative_binomial").fit(X, y)
    assert_allclose(model.coef_, fr.GLM("poisson").fit(X, y).coef_, atol=1e-6)
    assert "Poisson" in model.summary().notes[0]


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize("family", ["gaussian", "gamma", "tweedie"])
@pytest.mark.parametrize("link", ["identity", "log"])
def test_units_of_y(rng, family, link, unit):
    X, y, _ = sample(rng, family, link)
    one, other = (ours(family, link).fit(X, y * x) for x in (1, unit))
    assert_allclose(other.predict(X) / unit, one.predict(X), 1e-6)
    assert_allclose(other.summary().statistic[1:], one.summary().statistic[1:], atol=1e-5)


@pytest.mark.parametrize("power", [-1, 0, 1, 1.7, 2, 3])
def test_tweedie_regressor_is_that_of_scikit_learn(rng, power):
    X, y, _ = sample(rng, "gamma", "log")
    named = {"power": power, "alpha": 0.1, "link": "log" if power < 0 else "auto"}
    with warnings.catch_warnings(action="ignore"):
        expected = linear_model.TweedieRegressor(tol=1e-12, **named).fit(X, 30 * y)
    model = fr.TweedieRegressor(**named).fit(X, 30 * y)
    assert_allclose(model.coef_, expected.coef_, atol=1e-6)
    assert_allclose(model.score(X, 30 * y), expected.score(X, 30 * y), 1e-5)


def test_an_l1_penalty_under_the_identity_link(rng):
    X, y, _ = sample(rng, "gaussian", "identity")
    model = fr.GLM(alpha=2e3, l1_ratio=0.999999).fit(X, 1e5 * y)
    assert_allclose(model.coef_, fr.ElasticNet(2e3, l1_ratio=0.999999).fit(X, 1e5 * y).coef_, 1e-6)
    assert model.coef_[1] == 0


def test_two_labels(rng):
    X, y, _ = sample(rng, "binomial", "logit")
    expected = fr.GLM("binomial").fit(X, y > 0.4)
    text = np.where(y > 0.4, "yes", "no")
    frame = pd.DataFrame(X).add_prefix("x").assign(y=pd.Categorical(text, ["yes", "no"]), g=1)
    model = fr.GLM("binomial").fit(X, text)
    assert_allclose(model.coef_, expected.coef_)
    assert "'yes' against 'no'" in model.summary().title
    assert_allclose(
        model.evaluate(X[y > 0.4], text[y > 0.4]).mae, 1 - model.predict(X)[y > 0.4].mean()
    )
    turned = fr.GLM("binomial", formula="y ~ x0 + x1 + x2")
    ordered = frame.sort_values("y")
    assert_allclose(turned.fit_stream([ordered[:9], ordered[9:]]).coef_, -expected.coef_, 1e-6)
    assert_allclose(turned.score(frame), expected.score(X, y > 0.4), 1e-6)
    residuals = fr.fit_groups(turned, frame, groups="g").residuals(frame, groups="g")
    assert_allclose(residuals, expected.predict(X) - (y > 0.4), atol=1e-7)
    with pytest.raises(ValueError, match="needs two labels"):
        model.fit(X, y.astype(str))


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (fr.GLM("poisson"), x[:, 0] - 2, "y is -1 in row 0.*none negative"),
        (fr.GLM("negative_binomial"), x[:, 0] - 2, "y is -1 in row 0"),
        (fr.GLM("binomial"), x[:, 0], "y is 3 in row 1.*divide by the trials"),
        (fr.GLM("binomial"), np.ones(12), "mean of y is 1"),
        (fr.GLM("tweedie", power=3), x[:, 0] - 1, "y is 0 in row 0.*above zero"),
        (fr.GLM(link="log"), -x[:, 0], "strictly between 0 and inf"),
        (fr.GLM("gamma", link="logit"), x[:, 0], "strictly between 0 and 1"),
        (fr.GLM("poisson", link="identity"), (x[:, 0] - 8).clip(0), "beyond 0"),
        (fr.GLM("binomial", link="log"), [0, 0, 1, 0, 0, 1, 1, 1, 1, 1, 1, 1], "beyond 1"),
        (fr.GLM("poisson", theta=2), x[:, 0], "theta is for"),
        (fr.GLM("poisson", firth=True), x[:, 0], "firth=True is for"),
        (fr.GLM("normal"), x[:, 0], "'family' parameter"),
    ],
)
def test_bad_responses(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(x, y)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_separation_points_to_firth(link):
    X, y = np.array([[0, 0, 0, 0, 0, 1, 1, 1.0]]).T, [0, 1, 0, 0, 1, 1, 1, 1]
    for own in ((X, y), (x, x[:, 0] > 5)):
        with pytest.warns(fr.SeparationWarning, match="x0.*firth=True"):
            assert np.isnan(fr.GLM("binomial", link=link).fit(*own).summary().stderr[1])


def test_firth_as_in_logistf():
    X, y = np.array([[0, 0, 0, 0, 0, 1, 1, 1.0]]).T, [0, 1, 0, 0, 1, 1, 1, 1]
    model = fr.GLM("binomial", firth=True)
    found = pickle.loads(pickle.dumps(model.fit(X, y))).summary()
    assert_allclose(found.estimate, [-0.33647223662, 2.2823823857], 1e-9)
    assert_allclose(found.stderr, [0.8280786712, 1.7237832147], 1e-8)
    assert_allclose(found.lower, [-2.1284690290, -0.6060843744], atol=1e-6)
    assert_allclose(found.upper, [1.2999269893, 7.3575914528], atol=1e-6)
    assert_allclose(found.pvalue, [0.6823908009, 0.1297282948], 1e-7)
    assert_allclose(fr.fit_scan(model, X, y).summary().pvalue[0], found.pvalue)
    with pytest.raises(ValueError, match="all rows in memory"):
        model.fit_stream([(X, y)])


@pytest.mark.parametrize(("n", "level"), [(25, 0.5), (25, 0.97), (3000, 0.8), (3000, 0.999)])
def test_firth_against_a_direct_profile(rng, n, level):
    X = np.column_stack([rng.standard_normal(n), np.arange(n) < 4])
    y = (X[:, 0] + rng.logistic(size=n) > 0) | (X[:, 1] > 0)
    weights, offset, A = rng.integers(1, 3, n), rng.random(n), sm.add_constant(X)

    def loss(terms):
        scores = A @ terms + offset
        curvature = weights * special.expit(scores) * special.expit(-scores)
        own = weights @ (np.logaddexp(0, scores) - y * scores)
        return own - np.linalg.slogdet(A.T * curvature @ A)[1] / 2

    def z(j, value):
        start = np.delete(found.estimate, j)
        least = optimize.minimize(lambda own: loss(np.insert(own, j, value)), start).fun
        return (2 * (least - loss(found.estimate))) ** 0.5

    found = fr.GLM("binomial", firth=True).fit(X, y, weights, offset).summary(level)
    assert optimize.minimize(loss, found.estimate).fun > loss(found.estimate) - 1e-10
    for j in range(3):
        bounds = [z(j, found.lower[j]), z(j, found.upper[j])]
        assert_allclose(bounds, special.ndtri((1 + level) / 2), atol=2e-3)
        assert_allclose(z(j, 0.0), abs(found.statistic[j]), atol=1e-5)


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "gamma"])
def test_intervals_cover(rng, family):
    means, rows = [], []
    for _ in range(60):
        X = rng.uniform(-1, 1, (260, 2))
        mean = np.exp(4 + X[:, 0])
        y = rng.gamma(3, mean / 3) if family != "poisson" else mean
        y = y if family == "gamma" else rng.poisson(y)
        model = fr.GLM(family).fit(X[:60], y[:60])
        for kind, truth, hits in (("mean", mean, means), ("prediction", y, rows)):
            band = model.predict_interval(X[60:], 0.9, kind)
            hits.append((band.lower <= truth[60:]) & (truth[60:] <= band.upper))
    assert 0.82 < np.mean(means) < 0.96
    assert 0.88 < np.mean(rows) < 0.93


@pytest.mark.parametrize(("n", "l1_ratio"), [(300, 0), (300, 1), (90_000, 0), (90_000, 0.9)])
def test_cross_validation_is_a_loop_of_fits(rng, n, l1_ratio):
    X = rng.standard_normal((n, 9))
    y = rng.poisson(np.exp(X[:, 0] / 2 + X[:, 1] / 50))
    alphas = np.geomspace(1, 1e-5, 16)
    with warnings.catch_warnings(action="ignore", category=fr.GridEdgeWarning):
        model = fr.GLMCV("poisson", alphas=alphas, l1_ratio=l1_ratio, cv=3).fit(X, y)
    single = fr.GLM("poisson", l1_ratio=l1_ratio)
    for alpha, found in zip(alphas[::3], model.deviance_path_[::3, 0], strict=True):
        means = single.set_params(alpha=alpha).fit(X[n // 3 :], y[n // 3 :]).predict(X[: n // 3])
        assert_allclose(found, metrics.mean_poisson_deviance(y[: n // 3], means), 2e-5)
    assert model.alpha_ == alphas[model.deviance_path_.mean(axis=1).argmin()]
    assert_allclose(model.coef_, single.set_params(alpha=model.alpha_).fit(X, y).coef_)


@pytest.mark.parametrize(("family", "link"), USUAL)
def test_default_grids_suit_any_units(rng, family, link):
    X, y, _ = sample(rng, family, link, 3000)
    fits = [fr.GLMCV(family, link=link).fit(X * unit, y).predict(X * unit) for unit in (1, 1e6)]
    assert_allclose(*fits, 1e-4)
    assert_allclose(fits[0], fr.GLM(family, link=link).fit(X, y).predict(X), atol=0.08)


def test_a_mean_close_to_its_bound_converges(rng):
    X = rng.uniform(size=(3000, 1)) ** 0.5
    y = rng.poisson(30 + 5000 * X[:, 0] ** 6)
    model = fr.GLM("poisson", link="identity").fit(X, y)
    assert model.n_iter_ < 100
    assert_allclose(np.mean(y / model.predict(X)), 1, 1e-6)


def test_a_large_theta_is_not_taken_for_poisson(rng):
    y = rng.poisson(rng.gamma(1e8, 1e4, 500))
    model = fr.GLM("negative_binomial").fit(rng.normal(size=(500, 1)), y)
    assert 5e7 < model.theta_ < 2e8 and "no more than" not in str(model.summary())
