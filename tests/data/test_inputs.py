from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastreg as fr

from ..reference import digits, least_squares, parameters, regression


def named(X):
    return {f"x{j}": np.ascontiguousarray(column) for j, column in enumerate(X.T)}


def in_chunks(X, size):
    return pa.Table.from_batches(pa.table(named(X)).to_batches(size))


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


CONTAINERS = {
    "C": lambda X: X,
    "F": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "read-only": read_only,
    "big-endian": lambda X: X.astype(">f8"),
    "masked": lambda X: np.ma.array(X, mask=np.zeros(X.shape, bool)),
    "pandas": pd.DataFrame,
    "pandas columns": lambda X: pd.DataFrame(named(X), copy=False),
    "pandas nullable": lambda X: pd.DataFrame(named(X)).astype("Float64"),
    "pandas arrow": lambda X: in_chunks(X, 9000).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda X: pl.DataFrame(named(X)),
    "polars chunks": lambda X: pl.from_arrow(in_chunks(X, 9001), rechunk=False),
    "arrow": lambda X: pa.table(named(X)),
    "arrow batch": lambda X: pa.record_batch(named(X)),
    "arrow chunks": lambda X: in_chunks(X, 9001),
    "arrow crumbs": lambda X: in_chunks(X, 700),
}
FRAMES = {"pandas": lambda table: table.to_pandas(), "polars": pl.from_arrow, "arrow": lambda t: t}
FRAMES["pandas arrow"] = lambda table: table.to_pandas(types_mapper=pd.ArrowDtype)
each_frame = pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)


@pytest.mark.parametrize("shape", [(30, 4), (30_000, 12), (40, 300)])
@pytest.mark.parametrize("kind", CONTAINERS)
def test_containers_agree_and_stay_unchanged(rng, kind, shape):
    X, y = regression(rng, *shape)
    w = rng.random(len(y))
    truth = fr.Ridge().fit(X, y, w)
    held, copies = CONTAINERS[kind](X.copy()), (y.copy(), w.copy())
    model = fr.Ridge().fit(held, y, w)
    assert_allclose(parameters(model), parameters(truth), rtol=1e-10)
    assert_allclose(model.predict(held), truth.predict(X), rtol=1e-10)
    assert_array_equal(np.asarray(held, float), X)
    assert_array_equal((y, w), copies)


def test_lists_memory_maps_and_series(rng, tmp_path):
    X, y = regression(rng, 50, 3)
    w = rng.integers(1, 5, 50)
    truth = parameters(fr.LinearRegression().fit(X, y, w))
    np.save(tmp_path / "X.npy", X)
    for features in (X.tolist(), X.astype(object), np.load(tmp_path / "X.npy", mmap_mode="r")):
        for column in (list, pd.Series, pl.Series, pa.array, lambda v: pa.chunked_array([v])):
            assert_array_equal(
                parameters(fr.LinearRegression().fit(features, column(y), column(w))), truth
            )


@each_frame
@pytest.mark.parametrize("n", [40, 70_000])
def test_mixed_dtypes_and_nulls(rng, frame, n):
    columns = {
        "a": rng.standard_normal(n).astype(np.float32),
        "b": rng.integers(-100, 100, n).astype(np.int8),
        "c": rng.random(n) < 0.3,
        "d": rng.integers(0, 2**40, n).astype(np.uint64),
        "e": rng.standard_normal(n),
        "f": rng.random(n) < 0.6,
    }
    X, y = np.column_stack(list(columns.values())).astype(float), rng.standard_normal(n)
    gaps = {name: np.arange(n) == j for j, name in enumerate("bdef")}
    table = pa.table({k: pa.array(v, mask=gaps.get(k)) for k, v in columns.items()})
    model = fr.LinearRegression(missing="drop").fit(frame(table), y)
    assert_allclose(parameters(model), parameters(fr.LinearRegression().fit(X[4:], y[4:])), 1e-9)
    assert np.flatnonzero(np.isnan(model.predict(frame(table)))).tolist() == [0, 1, 2, 3]
    with pytest.raises(ValueError, match=r"X contains NaN.* column 'b', row 0.*drop"):
        fr.LinearRegression().fit(frame(table), y)


@each_frame
def test_decimals(frame):
    table = pa.table({"x": [Decimal("0.5"), Decimal("1.5"), None, Decimal("4.0")]})
    model = fr.LinearRegression(missing="drop").fit(frame(table), [2, 4, 0, 9])
    assert_allclose(parameters(model), [1, 2])


def test_large_integers_stay_exact_beside_gaps():
    x, y = 17 * 10**17 + 1001 * np.arange(6), 3.0 + 2 * np.arange(6)
    gap = np.arange(6) == 2
    table = pa.table({"t": pa.array(x, mask=gap)})
    nullable = pd.DataFrame({"t": pd.arrays.IntegerArray(x, gap)})
    for X in (np.ma.array(x, mask=gap)[:, None], table, pl.from_arrow(table), nullable):
        model = fr.LinearRegression(missing="drop").fit(X, y)
        assert digits(parameters(model), least_squares(x[:, None], y)) > 14


def test_masked_entries_are_missing(rng):
    X, y = regression(rng, 20, 2)
    masked_X, masked_y = np.ma.array(X.copy()), np.ma.array(y.copy())
    masked_X[0, 1], masked_y[1] = np.ma.masked, np.ma.masked
    model = fr.LinearRegression(missing="drop").fit(masked_X, masked_y)
    assert digits(parameters(model), least_squares(X[2:], y[2:])) > 14
    with pytest.raises(ValueError, match="column 1, row 0"):
        fr.LinearRegression().fit(masked_X, y)


@each_frame
def test_columns_are_matched_by_name(frame):
    a, b = np.array([1.0, 2, 4, 3]), np.array([0.0, 1, 1, 5])
    model = fr.LinearRegression().fit(frame(pa.table({"a": a, "b": b})), 2 * a + 10 * b)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    assert_allclose(model.predict(frame(pa.table({"b": [1], "note": ["x"], "a": [3]}))), 16)
    assert_allclose(model.predict([[3, 1]]), 16)
    with pytest.raises(ValueError, match="lacks the columns 'a'"):
        model.predict(frame(pa.table({"b": [1], "c": [3]})))
    assert not hasattr(model.fit([[0], [1]], [0, 1]), "feature_names_in_")


def test_numbered_columns_are_matched_too(rng):
    X, y = regression(rng, 20, 3)
    frame = pd.DataFrame(X)
    model = fr.LinearRegression().fit(frame, y)
    assert_array_equal(model.predict(frame[[2, 0, 1]]), model.predict(X))
    assert not hasattr(model, "feature_names_in_")


def test_pandas_rows_in_another_order_are_refused(rng):
    X, y = regression(rng, 10, 2)
    X, y = pd.DataFrame(X), pd.Series(y)
    with pytest.raises(ValueError, match="X and y have the same index labels in a different order"):
        fr.LinearRegression().fit(X, y[::-1])
    with pytest.raises(ValueError, match="X and sample_weight have the same index labels"):
        fr.LinearRegression().fit(X, y, y.abs()[::-1])


GOOD = np.array([[1.0, 2], [2, 1], [4, 4], [3, 7]])
Y = [1.0, 2, 3, 5]


def with_cell(value, dtype=float):
    X = GOOD.astype(dtype)
    X[2, 1] = value
    return X


@pytest.mark.parametrize(
    ("X", "y", "w", "message"),
    [
        (with_cell(np.nan), Y, None, "X contains NaN.* column 1, row 2"),
        (with_cell(-np.inf), Y, None, "X contains infinity in column 1, row 2"),
        (with_cell(None, object), Y, None, "X contains NaN.* column 1, row 2"),
        (GOOD, [1, np.nan, 3, 4], None, "y contains NaN.* row 1"),
        (GOOD[:0], [], None, "X has no rows"),
        (pd.DataFrame({"a": []}), [], None, "X has no rows"),
        (GOOD[:, :0], Y, None, "0 feature"),
        (GOOD[:, 0], Y, None, "Reshape your data"),
        (GOOD, Y[:3], None, "X has 4 rows but y has 3"),
        (GOOD, np.ones((4, 1, 1)), None, "y must have one or two dimensions"),
        ([[1, 2], [3]], [1, 2], None, "rows of equal length"),
        (with_cell("n/a", object).tolist(), Y, None, "'n/a' in column 1, row 2, which is text"),
        (with_cell("7", object), Y, None, "'7' in column 1, row 2, which is text"),
        (pl.DataFrame({"city": list("1234")}), Y, None, "text in column 'city'"),
        (pd.DataFrame({"a": [1, 2, "x", 4]}), Y, None, "column 'a'"),
        (pd.DataFrame(GOOD, columns=["a", "a"]), Y, None, "repeats column names"),
        (pl.DataFrame({"t": [[1], [2], [3], [4]]}), Y, None, "column 't'"),
        (GOOD, list("abcd"), None, "y holds 'a'"),
        (GOOD + 1j, Y, None, "Complex data not supported: X"),
        (pd.DataFrame(GOOD + 1j), Y, None, "Complex data not supported: X"),
        (GOOD, Y, [1, 1, -1, 1], "sample_weight contains a negative value in row 2"),
        (GOOD, Y, [1, np.nan, 1, 1], "sample_weight contains NaN.* row 1"),
        (GOOD, Y, [1, np.inf, 1, 1], "sample_weight contains infinity in row 1"),
        (GOOD, Y, [0, 0, 0, 0], "sample_weight of zero"),
        (GOOD, Y, [1, 1], "X has 4 rows but sample_weight has 2"),
        (GOOD * 1e-300, np.multiply(Y, 1e300), None, "too large for float64"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(X, y, w, message):
    model = fr.LinearRegression().fit(GOOD, Y)
    before = dict(vars(model))
    with pytest.raises(ValueError, match=message):
        model.fit(X, y, w)
    assert vars(model).keys() == before.keys()
    assert all(vars(model)[name] is value for name, value in before.items())


@pytest.mark.parametrize("shape", [(100_000, 20), (30, 400)])
def test_the_first_bad_row_is_named_on_every_route(rng, shape):
    X, y = regression(rng, *shape)
    X[-1, 0], X[-9, 7] = np.nan, np.inf
    for missing in ("raise", "drop"):
        with pytest.raises(ValueError, match=f"infinity in column 7, row {len(X) - 9}"):
            fr.Ridge(missing=missing).fit(X, y)


@pytest.mark.parametrize(
    "setting",
    [
        {"alpha": -1},
        {"alpha": np.nan},
        {"alpha": "1"},
        {"alpha": [1, 2]},
        {"solver": "qr"},
        {"missing": "skip"},
        {"n_jobs": 0},
        {"n_jobs": 1.5},
        {"positive": "no"},
    ],
)
def test_bad_parameters_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        fr.Ridge(**setting).fit(GOOD, Y)
