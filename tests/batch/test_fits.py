"""`Fits` as a result: tables, single fits, predictions without look-ahead, and residuals."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastreg as fr

from .common import assert_close, assert_same_fit


@pytest.fixture
def panel(rng):
    """Shuffled, with missing and repeated days."""
    n = 400
    days = np.datetime64("2024-01-01") + rng.integers(90, size=n)
    x = rng.standard_normal(n)
    firm = rng.choice(list("abc"), n)
    return pl.DataFrame({"firm": firm, "day": days, "x": x, "y": x + rng.standard_normal(n)})


@pytest.mark.parametrize("every", [1, 7, "time"])
@pytest.mark.parametrize("lag", [0, 1])
def test_each_row_gets_its_latest_fit(panel, every, lag):
    model = fr.LinearRegression(formula="y ~ x")
    options = {"times": "day", "groups": "firm", "every": every, "min_rows": 4}
    fits = pickle.loads(pickle.dumps(fr.fit_rolling(model, panel, window="20d", **options)))
    firm, day, x, y = (own.to_numpy() for own in panel)
    day = day.astype(int)
    expected = np.full(len(x), np.nan)
    for row in range(len(x)):
        own = np.flatnonzero(firm == firm[row])
        own = own[day[own].argsort(kind="stable")]
        closing = np.flatnonzero(np.append(np.diff(day[own]), 1))
        ends = closing if every == "time" else np.arange(every - 1, len(own), every)
        if lag or every == "time":
            ends = ends[day[own[ends]] < day[row] + (1 - lag)]
        else:
            ends = ends[ends <= np.flatnonzero(own == row)]
        if len(ends):
            own = own[: ends[-1] + 1]
            own = own[day[own] > day[own[-1]] - 20]
            if len(own) >= 4:
                expected[row] = np.polyval(np.polyfit(x[own], y[own], 1), x[row])
    assert np.isfinite(expected).mean() > 0.7
    assert_allclose(fits.predict(panel, lag=lag), expected, atol=1e-10)
    assert_allclose(fits.residuals(panel, lag=lag), y - expected, atol=1e-10)


def test_a_fit_for_each_time_has_keys(panel):
    model = fr.LinearRegression(formula="y ~ x")
    fits = fr.fit_rolling(model, panel, window="30d", times="day", groups="firm", every="time")
    table = fits.to_polars()
    assert table.select("firm", "day").equals(panel.select("firm", "day").unique().sort(pl.all()))
    firm, day = table.row(-1)[:2]
    rows = panel.filter(pl.col("firm") == firm, (day - pl.col("day")).dt.total_days() < 30)
    assert_same_fit(fits[firm, day], model, rows, None)
    assert table["x_stderr"][-1] == fits[firm, day].stderr[0]


def test_lag_in_rows_and_the_future_changes_nothing(rng):
    X = rng.standard_normal((60, 2))
    y = rng.standard_normal(60)
    fits = fr.fit_rolling(fr.Lasso(0.01), X, y, 10)
    expected = fits.intercept[:-2] + (fits.coef[:-2] * X[2:]).sum(axis=1)
    assert_allclose(fits.predict(X, lag=2), [np.nan, np.nan, *expected])
    y[30:] = 1e9
    later = fr.fit_rolling(fr.Lasso(0.01), X, y, 10)
    assert_array_equal(later.predict(X, lag=1)[:31], fits.predict(X, lag=1)[:31])


def test_a_formula_lags_only_rows_in_time_order(panel):
    model = fr.LinearRegression(formula="y ~ lag(x)", missing="drop")
    options = {"window": "30d", "times": "day", "groups": "firm"}
    with pytest.raises(ValueError, match="Sort them by time"):
        fr.fit_rolling(model, panel, **options)
    assert np.isfinite(fr.fit_rolling(model, panel.sort("day"), **options).coef[-1]).all()


def test_tables_keys_and_residuals(panel):
    fits = fr.fit_groups(fr.LinearRegression(), panel, "y", ["firm", "day"])
    assert fits.terms == ["intercept", "x"]
    assert len(fits) == len(fits.to_polars()) == panel.select("firm", "day").n_unique()
    fits = fr.fit_groups(fr.RidgeCV(), panel.drop("day"), "y", "firm")
    assert list(fits) == ["a", "b", "c"]
    assert fits.to_polars()["alpha"].to_list() == fits.chosen["alpha"].tolist()
    residuals = panel.with_columns(left=fits.residuals(panel, "y", "firm"))
    assert_close(residuals.group_by("firm").agg(pl.col("left").mean())["left"], 0)
    with pytest.raises(KeyError):
        fits["z"]
    summary = fr.fit_groups(
        fr.LinearRegression(), panel[["x"]], panel["y"], panel["firm"]
    ).summary()
    assert summary.to_polars().row(3)[:3] == ("b", "x", summary.estimate[1, 1])
    assert summary.to_frame().loc[("b", "x"), "pvalue"] == summary.pvalue[1, 1]
    assert "intercept" in str(summary)


def test_names_that_clash_are_all_kept(rng):
    X = pd.DataFrame(rng.standard_normal((40, 4)), columns=["n", "x", "x_stderr", "intercept"])
    fits = fr.fit_groups(fr.LinearRegression(), X, rng.random(40), pd.Series([0, 1] * 20, name="x"))
    assert fits.to_polars().width == 1 + 2 * 5 + 5


def test_a_column_of_y_for_each_problem(rng):
    frame = pd.DataFrame(rng.standard_normal((50, 4)), columns=["market", "a", "b", "c"])
    frame.loc[:9, "b"] = np.nan
    model = fr.LinearRegression(missing="drop", cov_type="HC3")
    fits = fr.fit_batch(model, frame, ["a", "b", "c"])
    assert fits.n.tolist() == [50, 40, 50]
    for name in "abc":
        assert_same_fit(fits[name], model, frame[["market"]], frame[name])
    residuals = fits.residuals(frame, ["a", "b", "c"])
    assert_close(np.nanmean(residuals, axis=1), 0)


def test_one_y_for_all_problems(rng):
    X = rng.standard_normal((5, 30, 2))
    y = rng.standard_normal(30)
    assert_same_fit(fr.fit_batch(fr.LinearRegression(), X, y)[-1], fr.LinearRegression(), X[-1], y)


def test_residuals_of_classes(panel):
    panel = panel.select(
        "firm", "x", up=pl.when(pl.col("y") > 0).then(pl.lit("up")).otherwise(pl.lit("down"))
    )
    fits = fr.fit_groups(fr.LogisticRegression(), panel, "up", "firm")
    expected = (panel["up"] == "up").to_numpy() - fits.predict(panel, "firm")
    assert_close(fits.residuals(panel, "up", "firm"), expected)


def test_problems_in_frames_go_by_name(rng):
    frame = pd.DataFrame(rng.random((30, 3)), columns=["x", 7, "b"])
    weights = pd.DataFrame(rng.random((30, 2)), columns=["b", 7])
    model = fr.LinearRegression()
    fits = fr.fit_batch(model, frame[["x"]], frame[[7, "b"]], weights)
    assert_same_fit(fits[7], model, frame[["x"]], frame[7], sample_weight=weights[7])
    assert_close(fits.residuals(frame, frame[["b", 7]]), fits.residuals(frame, frame[[7, "b"]]))
    with pytest.raises(ValueError, match="no column for the problems '7'"):
        fits.residuals(frame, frame[["x", "b"]])


def test_rows_in_another_order_are_refused(panel):
    frame = panel.to_pandas()
    X, y = frame[["x"]], frame.y
    model = fr.LinearRegression()
    for call in (
        lambda: fr.fit_batch(model, [X, X], y[::-1]),
        lambda: fr.fit_batch(model, [X, X], [y, y], y.abs()[::-1]),
        lambda: fr.fit_batch(model, X, [y, y[::-1]]),
        lambda: fr.fit_batch(model, [X, X], y).residuals([X, X], [y[::-1]] * 2),
    ):
        with pytest.raises(ValueError, match="different order"):
            call()
    model.set_params(formula="y ~ x")
    for named in ({"groups": "firm"}, {"times": "day"}):
        with pytest.raises(ValueError, match="in its order"):
            fr.fit_rolling(model, panel, **named).residuals(panel.sort("day"), lag=1)


@pytest.mark.parametrize("kind", [pl.Categorical, pl.Enum(list("cdab"))])
def test_tables_join_with_their_frame(panel, kind):
    panel = panel.cast({"firm": kind, "day": pl.Datetime("ns")})
    model = fr.LinearRegression(formula="y ~ x")
    fits = fr.fit_rolling(model, panel, times="day", groups="firm", every="time")
    fits = pickle.loads(pickle.dumps(fits))
    assert len(panel.join(fits.to_polars(), on=["firm", "day"])) == len(panel)
    assert [fits[key].n for key in fits] == fits.n.tolist()
    summary = fr.fit_groups(model, panel, groups="firm").summary()
    assert len(panel.join(summary.to_polars(), on="firm")) == 2 * len(panel)


def test_no_windows_predict_nothing(panel):
    fits = fr.fit_rolling(fr.LinearRegression(formula="y ~ firm"), panel, window=9, every=999)
    assert np.isnan(fits.predict(panel)).all()


def test_empty_partitions(panel):
    frame = panel.to_pandas()
    model = fr.LinearRegression(formula="y ~ x", cov_type="HC1")
    lazy = dd.from_pandas(frame.assign(i=frame.index), 3)
    fits = fr.fit_groups(model, lazy[lazy.i > 200], groups="firm")
    assert_close(fits.stderr, fr.fit_groups(model, frame[201:], groups="firm").stderr)
