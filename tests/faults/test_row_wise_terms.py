"""A row's terms depend on that row, and on what was learnt from the rows that count."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import fastreg as fr

from ..chunks.common import dask_frame, frames
from .common import CONTAINERS, S, estimates, ols, panel

OWN_ROW = [
    "log(z)",
    "np.where(x > 0, z, 0)",
    "C(np.digitize(x, [-1, 0.5]))",
    "x.clip(-1, 1)",
    "t.dt.hour",
    "g.str.upper()",
    "g.isin(['a', 'c'])",
    "np.select([x < 0, z > 2], [1, 2], 3)",
    "x.apply(np.tanh)",
    "np.polyval([1, 2, 3], x)",
    "np.log(z.tolist())",
    "np.hypot(*np.array([x, z]))",
    "np.array([x, z]).max(axis=0)",
    "np.modf(z)[0]",
    "np.vander(x, 3)[:, :2]",
    "C(t.dt.month.astype('str'))",
    "(x > 0).astype(int)",
    "poly(x, 2, raw=True)",
    "scale(x, center=1, scale=2)",
    "bs(z, knots=[2], lower_bound=1, upper_bound=3)",
]
LEARNT = [
    "scale(x)",
    "bs(z, df=4)",
    "cr(z, df=3, constraints='center')",
    "poly(x, 2)",
    "I((x - x.mean()) / x.std())",
    "C(np.digitize(x, np.quantile(x, [0.3, 0.6])))",
    "x.clip(*x.quantile([0.1, 0.9]))",
    "np.interp(x, np.sort(x)[::20], np.cos(np.sort(x)[::20]))",
    "I(x - x[x > 0].mean())",
    "I(x / x.size - x.iloc[3])",
    "g.map(z.groupby(g).mean())",
    "g.map(g.value_counts())",
    "I(t - t.min())",
    "center(scale(x) ** 2)",
]
LAGS = [
    "lag(x)",
    "x.shift(2)",
    "x.diff()",
    "z.pct_change(fill_method=None)",
    "x.rolling(3).mean()",
    "lag(x > 0)",
]
RUNNING = ["x.cumsum()", "x.expanding().mean()", "x.ewm(span=5).mean()", "x.shift(30).fillna(0)"]
LEADS = ["x.shift(-1)", "lag(x, -2)", "x.rolling(3, center=True).mean()"]
WHOLE = [
    "x.rank()",
    "np.sort(x)",
    "np.arange(len(x))",
    "x.groupby(g).transform('mean')",
    "np.gradient(x)",
    "g.astype('category').cat.codes",
    "x[::-1].values",
    "x.fillna(x.groupby(g).transform('mean'))",
]


def test_quantile_bins_are_frozen():
    model = ols("y ~ C(np.digitize(x, np.quantile(x, [.5])))").fit(S)
    assert_allclose(model.predict(S[:2]), 2.5)


@pytest.mark.parametrize("term", OWN_ROW + LEARNT)
def test_a_row_is_predicted_alike_in_any_company(rng, term):
    frame = panel(rng)
    model = ols(f"y ~ I({term})").fit(frame)
    whole, model = model.predict(frame), pickle.loads(pickle.dumps(model))
    for rows in ([5], [7, 7], rng.permutation(240)[:30], rng.permutation(240)):
        assert_allclose(model.predict(frame.iloc[rows]), whole[rows], atol=1e-10)
    assert_allclose(model.predict(dask_frame(frame, 2)).compute(), whole, atol=1e-10)


@pytest.mark.parametrize("term", LAGS + LEADS)
def test_a_lag_is_right_or_missing_on_fewer_rows(rng, term):
    frame = panel(rng)
    model = ols(f"y ~ I({term})", missing="drop").fit(frame)
    part, whole = model.predict(frame[50:90]), model.predict(frame)[50:90]
    assert 1 <= np.isnan(part).sum() <= 2
    assert_allclose(part, np.where(np.isnan(part), np.nan, whole))


@pytest.mark.parametrize("term", RUNNING + WHOLE)
def test_terms_of_a_whole_frame_serve_only_the_fitted_rows(rng, term):
    frame = panel(rng)
    model = pickle.loads(pickle.dumps(ols(f"y ~ I({term})").fit(frame)))
    assert_allclose(model.score(frame), model.summary().r2)
    for rows in (frame[3:4], frame[10:], frame[::-1]):
        with pytest.raises(ValueError, match=r"other rows of its frame|cannot be evaluated"):
            model.predict(rows)


@pytest.mark.parametrize("term", OWN_ROW + LAGS + RUNNING)
@pytest.mark.parametrize("grouped", [False, True])
def test_later_rows_change_no_window(rng, term, grouped):
    frame, model = panel(rng), ols(f"y ~ I({term})", missing="drop")
    changed = pd.concat([frame[:200], panel(rng)[200:]])
    before, after = (
        fr.fit_rolling(model, own, window=40, min_rows=20, groups=own.flag if grouped else None)
        for own in (frame, changed)
    )
    assert np.isfinite(before.coef[:200]).any()
    assert_allclose(before.coef[:200], after.coef[:200], rtol=1e-9)


@pytest.mark.parametrize("term", LEARNT + LEADS + WHOLE + ["x.bfill()", "x.interpolate()"])
def test_windows_refuse_what_sees_later_rows(rng, term):
    with pytest.raises(ValueError, match="later rows"):
        fr.fit_rolling(ols(f"y ~ I({term})", missing="drop"), panel(rng), window=40)


@pytest.mark.parametrize("term", OWN_ROW)
def test_streams_take_any_term_of_one_row(rng, term):
    frame, model = panel(rng), ols(f"y ~ I({term})", cov_type="HC1")
    chunks = [frame[:1], *frames(frame[1:], 120)]
    assert_allclose(estimates(clone(model).fit_stream(chunks)), estimates(model.fit(frame)))


@pytest.mark.parametrize("term", LEARNT + LAGS + RUNNING + LEADS + WHOLE + ["x.ffill()"])
def test_chunks_refuse_the_rest_even_if_each_has_one_row(rng, term):
    frame, formula = panel(rng), f"y ~ I({term})"
    for size in (1, 60):
        with pytest.raises(ValueError, match="whole column" if size > 1 else None):
            ols(formula, missing="drop").fit_stream(frames(frame[:120], size))
    with pytest.raises(ValueError, match="whole column"):
        fr.Moments(formula=formula, missing="drop").update(frame)
    if term not in LEARNT:
        with pytest.raises(ValueError, match="whole column"):
            ols(formula, missing="drop").partial_fit(frame)


def test_lags_keep_to_their_group(rng):
    r = np.zeros((2000, 2))
    for t in range(1, 2000):
        r[t] = 0.8 * r[t - 1] + rng.normal(size=2)
    frame, groups = pd.DataFrame({"r": r.ravel()}), np.tile([0, 1], 2000)
    fits = fr.fit_groups(ols("r ~ lag(r)", missing="drop"), frame, groups=groups)
    assert_allclose(fits.coef, 0.8, atol=0.05)


@pytest.mark.parametrize(
    "term",
    [
        *LAGS,
        *LEADS,
        "x.diff().fillna(0)",
        "np.cumsum(x)",
        "x.cumsum()",
        "x.rank()",
        "z.mask(x > 1).ffill()",
    ],
)
@pytest.mark.parametrize("count", [3, 24])
def test_each_group_gets_the_fit_on_its_own_rows(rng, term, count):
    frame, model = panel(rng, 20 * count), ols(f"y ~ I({term})", missing="drop")
    groups = rng.permutation(len(frame)) % count
    own = [frame[groups == k] for k in range(count)]
    by_group, listed = fr.fit_groups(model, frame, groups=groups), fr.fit_batch(model, own)
    for k in (0, 1, count - 1):
        single = clone(model).fit(own[k])
        assert_allclose([by_group.coef[k], listed.coef[k]], [single.coef_] * 2)
        assert_allclose(by_group.predict(frame, groups)[groups == k], single.predict(own[k]))
        assert_allclose(listed.predict(own)[k], single.predict(own[k]))


def test_code_that_keeps_to_the_groups_is_left_alone(rng):
    frame = panel(rng).assign(k=np.arange(240) % 30)
    model = ols(
        "y ~ I(x - x.groupby(k).transform('mean')) + I(x.groupby(k).shift())", missing="drop"
    )
    fits = fr.fit_groups(model, frame, groups=frame.k)
    assert_allclose(fits.coef[7], clone(model).fit(frame[frame.k == 7]).coef_)


@pytest.mark.parametrize(
    "term",
    ["x.rank().shift()", "np.arange(240) + 0 * x", "x.shift(-1).fillna(0)", "np.gradient(x)"],
)
def test_a_dropped_row_keeps_its_place(rng, term):
    frame = panel(rng).assign(z=lambda x: x.z.mask(x.flag))
    frame["term"] = eval(term, {"x": frame.x, "np": np})
    ours, theirs = (ols(f"y ~ I({x}) + z + g", missing="drop").fit(frame) for x in (term, "term"))
    assert_allclose(estimates(ours), estimates(theirs))


def test_the_fitted_rows_score_as_they_were_fitted(rng):
    frame = panel(rng).assign(z=lambda x: x.z.mask(x.flag))
    model = pickle.loads(pickle.dumps(ols("y ~ I(x.rank()) + z", missing="drop").fit(frame)))
    assert_allclose(model.score(frame), model.summary().r2)


def test_code_sees_the_types_of_the_fit(rng):
    frame = panel(rng).astype({"g": pd.CategoricalDtype(list("dbca"), ordered=True)})
    frame["h"] = pd.Categorical(frame.label)
    formula = "y ~ I(g >= 'c') + I(h.cat.codes) + I(label.str.contains('y', na=False) * x)"
    model = ols(formula, missing="drop").fit(frame)
    rows = frame.query("label == 'yes' and g != 'd'").assign(label=None)
    expected = model.predict(pd.concat([rows, frame]))[: len(rows)]
    assert_allclose(model.predict(rows.astype({"g": str, "h": str})), expected)
    with pytest.raises(ValueError, match="whole column"):
        ols("y ~ I(h.cat.codes)").fit_stream([frame])
    with pytest.raises(ValueError, match="whole column"):
        ols("y ~ I(x.shift(24 * 30).fillna(0))").fit_stream([frame])


def test_windows_and_transforms_see_lags_within_groups(rng):
    frame = panel(rng)
    lagged = frame.assign(before=frame.x.groupby(frame.g).shift())
    ours, theirs = (
        fr.fit_rolling(ols(f"y ~ I({term})", missing="drop"), lagged, window=20, groups=frame.g)
        for term in ("lag(x)", "before")
    )
    assert_allclose(pickle.loads(pickle.dumps(ours)).predict(frame), theirs.predict(lagged))
    ours, theirs = (
        fr.fit_groups(fr.Ridge(formula=f"y ~ scale({x})", missing="drop"), lagged, groups=frame.g)
        for x in ("lag(x)", "before")
    )
    assert_allclose(ours.coef, theirs.coef)


@pytest.mark.parametrize("term", [*LEARNT, "x.rank()", "x.groupby(g).transform('mean')"])
@pytest.mark.parametrize("cause", ["weight", "gap in y"])
def test_nothing_is_learnt_from_a_row_that_does_not_count(rng, term, cause):
    frame, model = panel(rng), fr.Ridge(formula=f"scale(y) ~ I({term})", missing="drop")
    junk = frame[:2].assign(x=[999999, np.inf], z=-5e5, y=1e9, t=pd.Timestamp("1999"))
    both, weights = pd.concat([junk, frame]), np.r_[0, 0, np.ones(240)]
    if cause == "gap in y":
        both, weights = pd.concat([junk[:1].assign(y=np.nan), frame]), None
    assert_allclose(
        estimates(clone(model).fit(both, None, weights)), estimates(model.fit(frame)), atol=1e-12
    )


def test_rows_dropped_for_any_other_cause_teach_nothing(rng):
    frame, gap = panel(rng), np.r_[np.nan, np.arange(240) % 30]
    both = pd.concat([frame[:1].assign(x=999999, g="lone", grade=9), frame])
    right, drop = "~ scale(x) + g", {"missing": "drop"}
    for model, arguments in (
        (ols("y" + right, **drop), {"clusters": gap}),
        (fr.PoissonRegressor(formula="count" + right, **drop), {"offset": gap / 99}),
        (fr.LogisticRegression(formula="grade" + right, class_weight={9: 0, 0: 1, 1: 1, 2: 1}), {}),
    ):
        expected = clone(model).fit(frame, **{name: x[1:] for name, x in arguments.items()})
        assert_allclose(model.fit(both, **arguments).coef_, expected.coef_, atol=1e-7)
    model = fr.Ridge(formula="y" + right, **drop)
    expected = fr.fit_groups(model, frame, groups=gap[1:] % 2)
    assert_allclose(fr.fit_groups(model, both, groups=gap % 2).coef, expected.coef)


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
@pytest.mark.parametrize("gap", [False, True])
def test_booleans_add_and_combine_alike_with_or_without_gaps(rng, container, gap):
    a, b, y = rng.random(60) < 0.5, rng.random(60) < 0.5, rng.normal(size=60)
    frame = pd.DataFrame({"a": pd.array(a), "b": b, "y": y})
    frame.loc[0, "a"] = None if gap else a[0]
    for term, values in {
        "I(a + b)": 1.0 * a + b,
        "np.add(a, b)": 1.0 * a + b,
        "a.add(b)": 1.0 * a + b,
        "I(a - b)": 1.0 * a - b,
        "I((a == b) + (a > b) + a)": 1.0 * (a == b) + (a > b) + a,
        "I(~a ^ b)": ~a ^ b,
        "np.where(a, b, 2)": np.where(a, b, 2),
    }.items():
        expected = fr.LinearRegression().fit(values[gap:, None], y[gap:])
        fitted = ols(f"y ~ I({term})", missing="drop").fit(container(frame))
        assert_allclose(estimates(fitted), estimates(expected), err_msg=term)


@pytest.mark.parametrize(
    ("term", "n"),
    [
        ("np.digitize(x, [0])", 239),
        ("x.between(0, 1)", 239),
        ("np.greater(x, 0)", 239),
        ("np.select([x < 0, x < 1], [0, 1], 0)", 239),
        ("lag(x > 0)", 238),
        ("I(x - np.median(x))", 239),
        ("x.isna()", 240),
        ("np.where(np.isnan(x), 0, x > 0)", 240),
    ],
)
def test_a_gap_never_turns_into_a_class(rng, term, n):
    frame = panel(rng)
    frame.loc[9, "x"] = None
    assert ols(f"y ~ I({term})", missing="drop").fit(frame).summary().n == n


def test_results_of_pandas_are_aligned_and_do_not_overflow(rng):
    frame = panel(rng)
    means = frame.x.groupby(frame.g).rolling(3).mean().droplevel(0)
    ours, theirs = (
        ols(f"y ~ I({term})", missing="drop").fit(frame.assign(means=means))
        for term in ("x.groupby(g).rolling(3).mean()", "means")
    )
    assert_allclose(ours.coef_, theirs.coef_)
    ours = ols("y ~ I(t.dt.day_of_year ** 6)").fit(frame)
    powers = frame.t.dt.day_of_year.to_numpy(float)[:, None] ** 6
    assert_allclose(ours.coef_, fr.LinearRegression().fit(powers, frame.y).coef_)
