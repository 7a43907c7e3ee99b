"""A formula means what its writer expects, or is refused with the spelling that does."""

import hashlib
import pickle
import re

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import fastreg as fr

from ..chunks.common import dask_frame, frames
from .common import CONTAINERS, S, estimates, models, ols, panel, scores


@pytest.mark.parametrize(
    ("formula", "spelling"),
    [
        ("y ~ x + x**2", "I(x**2)"),
        ("y ~ x + x^2", "I(x**2)"),
        ("y ~ log(x)^3", "I(log(x)**3)"),
        ("y ~ (x - 1)**2", "I((x - 1)**2)"),
        ("y ~ x * x", "I(x * x)"),
        ("y ~ x + x:x", "I(x * x)"),
        ("y**2 ~ x", "I(y**2)"),
        ("y - x ~ a", "I(y - x)"),
        ("y ~ a + x - log(x)", "I(x - log(x))"),
        ("y ~ x / log(x)", "I(x / log(x))"),
        ("y ~ x**0.5", "I(x**0.5)"),
        ("y ~ I(x^2)", "**"),
        ("y ~ log(x, 10)", "log(x) / log(10)"),
        ("y ~ a.str", "I(a.str)"),
        ("y ~ factor(a)", "C(a)"),
        ("y ~ as.factor(a)", "C(a)"),
        ("y ~ ifelse(x > 2, 1, 0)", "np.where"),
        ("y ~ I(x - mean(x))", "x.mean()"),
        ("y ~ I(x > 2 & x < 5)", "brackets"),
        ("y ~ a + offset(x)", "I(y - z)"),
        ("y ~ 0", "neither terms nor an intercept"),
        ("y ~ C(a, [[1], [2], [3]])", "a row for each"),
    ],
)
def test_refusals_show_the_spelling(formula, spelling):
    with pytest.raises(ValueError, match=re.escape(spelling)):
        ols(formula).fit(S)


@pytest.mark.parametrize(
    ("formula", "count"),
    [("y ~ (x + a)**2", 3), ("y ~ a / x", 3), ("y ~ x * a - x:a", 2), ("y ~ . - x - 1", 3)],
)
def test_operations_on_terms_stay(formula, count):
    assert len(ols(formula).fit(S).terms_) == count


def test_an_interaction_alone_has_no_redundant_column():
    assert_allclose(ols("y ~ a:b").fit(S).summary().stderr, [3.0310889132, *[4.2866070499] * 3])


@pytest.mark.parametrize(
    "right",
    [
        "g:label",
        "g:label:C(flag)",
        "x:g + x:label",
        "x + x:g:label",
        "0 + g:label + label:C(flag)",
        "g + label:C(flag)",
        "C(g, Sum):label",
    ],
)
def test_any_interactions_have_full_rank(rng, right):
    frame, model = panel(rng, 600), ols(f"y ~ {right}")
    peer = smf.ols(model.formula, frame).fit()
    for fitted in (clone(model).fit(frame), clone(model).fit_stream(iter(frames(frame, 90)))):
        assert_allclose(fitted.predict(frame), peer.fittedvalues, atol=1e-10)
        assert_allclose(np.sort(fitted.summary().stderr), np.sort(peer.bse))


def test_splines_go_on_beyond_their_knots_as_in_r():
    model = ols("y ~ bs(x, df=4)")
    assert_allclose(model.fit(S).predict(S[:1].assign(x=8.5)), 15.3713955802)
    assert np.isfinite(cross_val_score(ols("~ bs(x, df=4)"), S, S.y, cv=4)).all()
    with pytest.raises(ValueError, match="extend beyond"):
        ols("y ~ bs(x, df=4, extrapolation='raise')").fit(S).predict(S.assign(x=9.0))


@pytest.mark.parametrize("contrasts", ["[[-1], [0], [1]]", "{'trend': [-1, 0, 1]}"])
def test_contrasts_of_ones_own(contrasts):
    model = ols(f"y ~ C(a, {contrasts})").fit(S.assign(a=list("pqrpqrpr")))
    assert_allclose(estimates(model), [5.375, 1.1666666667])


def test_exp10_and_hashed(rng):
    assert_allclose(ols("y ~ exp10(x)").fit(S.assign(y=3 * 10**S.x)).coef_, 3)
    frame = panel(rng)
    buckets = [int(hashlib.md5(g.encode()).hexdigest(), 16) % 50 for g in frame.g]
    model = ols("y ~ hashed(g, levels=50)").fit(frame)
    assert_allclose(model.predict(frame), frame.y.groupby(buckets).transform("mean"))


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_the_mean_alone(container):
    summary = ols("y ~ 1").fit(container(S)).summary()
    assert_allclose([*summary.estimate, *summary.stderr], [5.375, 1.3220317156])
    assert_allclose(ols("y ~ 1").fit_stream([container(S)] * 2).intercept_, 5.375)


@pytest.mark.parametrize(("model", "target"), models(), ids=str)
def test_every_model_takes_an_intercept_alone(rng, model, target):
    frame, model = panel(rng), clone(model).set_params(formula=f"{target} ~ 1")
    classifies, tolerance = target in ("label", "grade"), 2e-2 if "SGD" in str(model) else 1e-6
    expected = frame[target].value_counts(True).sort_index() if classifies else frame[target].mean()
    for fit in (lambda x: x.fit(frame), lambda x: x.fit_stream(frames(frame, 120))):
        fitted = pickle.loads(pickle.dumps(fit(clone(model))))
        predict = fitted.predict_proba if classifies else fitted.predict
        assert_allclose(predict(frame)[7], expected, rtol=tolerance, atol=tolerance)
        assert fitted.terms_ == []
        assert "intercept" in str(fitted.summary())
        assert np.isfinite(fitted.score(frame))
    assert_allclose(scores(fitted, dask_frame(frame, 2)).compute(), scores(fitted, frame))


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (fr.LinearRegression(), "y"),
        (fr.LinearRegression(cov_type="HC1"), "y"),
        (fr.Ridge(), "y"),
        (fr.Lasso(), "y"),
        (fr.LogisticRegression(), "flag"),
        (fr.LogisticRegression(C=np.inf), "flag"),
    ],
    ids=str,
)
def test_every_function_takes_an_intercept_alone(rng, model, target):
    frame, model = panel(rng), clone(model).set_params(formula=f"{target} ~ 1")
    means = frame[target].groupby(frame.g).transform("mean")
    fits = fr.fit_groups(model, frame, groups=frame.g)
    assert_allclose(fits.predict(frame, frame.g), means, atol=1e-6)
    assert len(fits.to_frame()) == 4
    assert "OK" in str(fits)
    assert_allclose(fr.fit_batch(model, [frame]).predict([frame])[0], frame[target].mean(), 1e-6)
    resamples = fr.bootstrap(model, frame, n_resamples=200, random_state=0)
    assert np.isfinite(resamples.summary(interval="bca").upper).all()
    band = resamples.predict_interval(frame[:2], kind="mean")
    assert_allclose(band.stderr, frame[target].sem(), rtol=0.2)


def test_inference_windows_moments_and_paths_take_an_intercept_alone(rng):
    frame, model = panel(rng), ols("y ~ 1")
    windows = fr.fit_rolling(model, frame, window=9)
    assert_allclose(windows.intercept, frame.y.rolling(9).mean())
    assert_allclose(windows.intercept_stderr, frame.y.rolling(9).std() / 3)
    moments = fr.Moments(formula="y ~ 1").update(frame[:9]).update(frame[9:])
    for fitted in (
        clone(model).fit_moments(moments),
        clone(model).partial_fit(frame[:9]).partial_fit(frame[9:]),
        clone(model).fit(dask_frame(frame, 2)),
    ):
        assert_allclose(fitted.predict_interval(frame[:2], kind="mean").stderr, frame.y.sem())
    assert_allclose(model.fit(frame).diagnostics(frame).leverage, 1 / 240)
    assert_allclose(model.wald_test(["intercept"]).pvalue, model.summary().pvalue)
    assert (model.rank_, model.aliased_.shape, model.singular_.shape) == (0, (0,), (0,))
    assert model.sample_coef(5).shape == (5, 1)
    assert np.isfinite(model.fit(frame, clusters=frame.g).summary().stderr)
    by_group = fr.fit_groups(model, lazy := dask_frame(frame, 2), groups=lazy.g)
    assert_allclose(by_group.intercept, frame.y.groupby(frame.g).mean())
    assert fr.lasso_path(frame, None, formula="y ~ 1", fit_intercept=True)[1].shape[0] == 0
    assert fr.plot.coefficients(model) is not None
