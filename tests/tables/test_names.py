"""Arguments that name columns, and rows that come as series, dicts or relations."""

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score

import fastreg as fr

from .common import shops

KINDS = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "dask": lambda frame: dd.from_pandas(frame, 2),
}


@pytest.fixture
def sales(rng):
    frame, score = shops(rng, 300)
    days = rng.uniform(1, 3, 300)
    return frame.assign(
        w=rng.uniform(1, 2, 300),
        log_days=np.log(days),
        firm=rng.integers(20, size=300),
        year=rng.integers(9, size=300),
        sold=rng.poisson(days * np.exp(score)),
    )


@pytest.mark.parametrize("kind", KINDS)
def test_named_columns_take_their_roles_and_leave_x(kind, sales):
    X = sales[["x", "town", "size"]]
    expected = fr.PoissonRegressor(alpha=0).fit(
        X, sales.sold, sales.w, offset=sales.log_days, clusters=sales[["firm", "year"]]
    )
    frame = KINDS[kind](sales)
    model = fr.PoissonRegressor(alpha=0).fit(
        frame, y="sold", sample_weight="w", offset="log_days", clusters=["firm", "year"]
    )
    assert model.terms_ == expected.terms_
    assert_allclose(model.summary().stderr, expected.summary().stderr, rtol=1e-6)
    assert_allclose(model.predict(frame), expected.predict(X, offset=sales.log_days), rtol=1e-6)
    score = expected.score(X, sales.sold, offset=sales.log_days)
    assert model.score(frame, "sold") == pytest.approx(score)


def test_a_named_offset_travels_through_cross_validation(sales):
    X = sales[["x", "log_days"]]
    found = cross_val_score(
        fr.PoissonRegressor(alpha=0), X, sales.sold, params={"offset": "log_days"}
    )
    model = fr.PoissonRegressor(alpha=0, formula="x + offset(log_days)")
    assert_allclose(found, cross_val_score(model, X, sales.sold))


@pytest.mark.parametrize("kind", KINDS)
def test_groups_by_name(kind, sales):
    model = fr.LinearRegression()
    expected = fr.fit_groups(model, sales[["x"]], sales.sold, sales.year, sales.w)
    frame = KINDS[kind](sales[["sold", "x", "w", "year"]])
    fits = fr.fit_groups(model, frame, y="sold", groups="year", sample_weight="w")
    assert_allclose(fits.coef, expected.coef)
    assert_allclose(fits.predict(sales, "year"), expected.predict(sales[["x"]], sales.year))


def test_names_in_the_other_calls(sales):
    model = fr.LinearRegression()
    frame = sales[["x", "sold"]]
    X, y = frame[["x"]], frame.sold
    timed = frame.assign(t=np.arange(300), firm=sales.firm)
    fits = fr.fit_rolling(model, timed, "sold", 100, times="t", groups="firm")
    assert_array_equal(
        fits.coef, fr.fit_rolling(model, X, y, 100, times=timed.t, groups=timed.firm).coef
    )
    fits = fr.fit_batch(model, [frame[:100], frame[100:]], "sold")
    assert_array_equal(fits.coef, fr.fit_batch(model, [X[:100], X[100:]], [y[:100], y[100:]]).coef)
    one, two = (
        fr.bootstrap(model, *own, n_resamples=5, random_state=0)
        for own in [(frame, "sold"), (X, y)]
    )
    assert_array_equal(one.coef, two.coef)
    expected = fr.Ridge().fit(X, y).coef_
    assert_allclose(fr.Ridge().partial_fit(frame, "sold").coef_, expected)
    assert_allclose(fr.Ridge().fit_moments(fr.Moments().update(frame, "sold")).coef_, expected)
    assert fr.LinearRegression().fit(sales[["x", "w", "sold"]], ["sold", "w"]).coef_.shape == (2, 1)


def test_bad_names(sales):
    with pytest.raises(ValueError, match="lacks the column 'sol'"):
        fr.Ridge().fit(sales, "sol")
    with pytest.raises(TypeError, match="y='sold' names a column, so X must be a data frame"):
        fr.Ridge().fit(np.eye(3), "sold")


@pytest.mark.parametrize("kind", ["pandas", "polars"])
def test_a_named_series_is_one_column(kind, sales):
    frame = KINDS[kind](sales)
    model = fr.LinearRegression().fit(frame["x"], frame["sold"])
    assert model.terms_ == ["x"]
    assert_allclose(model.predict(frame["x"]), model.predict(frame))
    with pytest.raises(ValueError, match=r"reshape\(-1, 1\)"):
        model.fit(sales.x.to_numpy(), sales.sold)


def test_a_formula_predicts_from_dicts(sales):
    model = fr.LinearRegression(formula="sold ~ log(w) + town * x").fit(sales)
    records = sales[:3].to_dict("records")
    assert_allclose(model.predict(records), model.predict(sales)[:3])
    for row in (
        records[0],
        records[0] | {"tags": []},
        records[0] | {"tags": [1, 2]},
        sales.iloc[0],
    ):
        assert_array_equal(model.predict(row), model.predict(sales[:1]), strict=True)
    assert_allclose(model.predict(sales[:3].to_dict()), model.predict(sales)[:3])


def test_row_wise_results_keep_the_index(sales):
    sales.index = pd.date_range("2020", periods=300, name="day")
    model = fr.LinearRegression(formula="sold ~ x").fit(sales)
    for result in (model.predict_interval(sales), model.diagnostics(sales)):
        assert result.to_frame().index.equals(sales.index)


def test_a_duckdb_relation_streams(sales):
    with duckdb.connect() as connection:
        relation = connection.from_arrow(pa.Table.from_pandas(sales)).filter("x > -1")
        model = fr.PoissonRegressor(alpha=0).fit_stream(relation, y="sold", columns=["x", "town"])
    kept = sales[sales.x > -1]
    assert_allclose(
        model.coef_, fr.PoissonRegressor(alpha=0).fit(kept[["x", "town"]], kept.sold).coef_, 1e-5
    )
