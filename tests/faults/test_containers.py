"""The same values give the same result in any container."""

import datetime
import decimal
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fastreg as fr

from .common import CONTAINERS, estimates, ols

pytestmark = pytest.mark.filterwarnings("ignore:missing=.drop. leaves:fastreg.DataQualityWarning")

N = 150
DAYS = [datetime.date(2024, 3, 1) + datetime.timedelta(17 * k) for k in range(3)]
HOURS = [datetime.datetime(2024, 3, 30, 9) + datetime.timedelta(hours=11 * k) for k in range(3)]
ZONED = [x.replace(tzinfo=datetime.UTC) for x in HOURS]
SPANS = [datetime.timedelta(hours=k) for k in (5, 30, 300)]
TEXTS = [pa.string(), pa.large_string(), pa.string_view()]
# Three increasing values, and the Arrow types that can hold them.
KINDS = {
    "text": (["a", "b", "é"], TEXTS + [pa.dictionary(pa.int8(), x) for x in TEXTS]),
    "boolean": ([False, True, True], [pa.bool_()]),
    "integer": ([3, 5, 90], [pa.int8(), pa.uint32(), pa.int64(), pa.float32(), pa.float64()]),
    "large": ([2**60, 2**60 + 1, 2**60 + 5], [pa.int64(), pa.uint64()]),
    "decimal": ([decimal.Decimal(x) for x in ("0.25", "1.50", "9.75")], [pa.decimal128(5, 2)]),
    "date": (DAYS, [pa.date32(), pa.date64(), pa.timestamp("s"), pa.timestamp("ns")]),
    "time": (HOURS, [pa.timestamp(unit) for unit in ("ms", "us", "ns")]),
    "zoned": (ZONED, [pa.timestamp("us", "Europe/Oslo"), pa.timestamp("ns", "Asia/Tokyo")]),
    "duration": (SPANS, [pa.duration(unit) for unit in ("s", "us", "ns")]),
}


def holders(kind, codes):
    """Frames whose column v has the values that `codes` pick, with -1 for a gap."""
    values, types = KINDS[kind]
    items = [None if code < 0 else values[code] for code in codes]
    yield pd.DataFrame({"v": pd.Series(items, dtype=object)})
    for own in types:
        if pa.types.is_dictionary(own):
            plain = pa.array(items).dictionary_encode()
            array = pa.DictionaryArray.from_arrays(
                plain.indices, plain.dictionary.cast(own.value_type)
            )
        else:
            array = pa.array(items).cast(own)
        table = pa.table({"v": pa.chunked_array([array[:40], array[40:]])})
        yield table
        text = pl.Categorical if pa.types.is_dictionary(own) else pl.String
        yield pl.DataFrame({"v": pl.Series(items, dtype=text) if kind == "text" else array})
        yield pd.DataFrame({"v": pd.arrays.ArrowExtensionArray(table["v"])})
    yield pd.DataFrame({"v": pd.array(items)})


@pytest.fixture(params=[0, 110], ids=["whole", "leading gaps"])
def codes(rng, request):
    return np.r_[np.full(request.param, -1), rng.integers(3, size=N - request.param)]


def as_numbers(kind, codes):
    values = KINDS[kind][0]
    steps = [x - values[0] if kind != "boolean" else x for x in values]
    steps = [x.total_seconds() if isinstance(x, datetime.timedelta) else float(x) for x in steps]
    return np.array([*steps, np.nan])[codes]


def ranks(kind, codes):
    return np.where(codes < 0, np.nan, np.minimum(codes, 1) if kind == "boolean" else codes)


@pytest.mark.parametrize("kind", KINDS)
def test_as_a_column_of_x(rng, kind, codes):
    y, plain = rng.normal(size=N), pd.DataFrame({"v": ranks(kind, codes)})
    by_level, by_value = ols("~ C(v)", missing="drop"), fr.LinearRegression(missing="drop")
    expected = [clone(by_level).fit(plain, y).predict(plain)] * 2
    if kind != "text":
        numbers = as_numbers(kind, codes)[:, None]
        expected[1] = clone(by_value).fit(numbers, y).predict(numbers)
    frames = list(holders(kind, codes))
    for model, predictions in zip((by_level, by_value), expected, strict=True):
        terms = clone(model).fit(frames[0], y).terms_
        for fitted, new in zip(frames, frames[1:] + frames[:1], strict=True):
            own = pickle.loads(pickle.dumps(clone(model).fit(fitted, y)))
            assert_allclose(own.predict(new), predictions, atol=1e-9)
            assert own.terms_ == terms


@pytest.mark.parametrize("kind", KINDS)
def test_as_groups_clusters_and_classes(rng, kind, codes):
    X, y, plain = rng.normal(size=(N, 1)), rng.normal(size=N), ranks(kind, codes)
    model, classifier = fr.LinearRegression(missing="drop"), fr.LogisticRegression(missing="drop")
    fits, stderr = (
        fr.fit_groups(model, X, y, plain),
        model.fit(X, y, clusters=plain).summary().stderr,
    )
    expected = clone(classifier).fit(X, plain)
    columns = [frame["v"] for frame in holders(kind, codes)]
    for own, new in zip(columns, columns[1:] + columns[:1], strict=True):
        grouped = pickle.loads(pickle.dumps(fr.fit_groups(model, X, y, own)))
        assert_allclose(grouped.predict(X, new), fits.predict(X, plain))
        assert_allclose(grouped.to_frame()["estimate"], fits.to_frame()["estimate"])
        assert_allclose(model.fit(X, y, clusters=own).summary().stderr, stderr)
        fitted = pickle.loads(pickle.dumps(classifier.fit(X, own)))
        assert_allclose(fitted.coef_, expected.coef_)
        assert_allclose(fitted.score(X, new), expected.score(X, plain))


@pytest.mark.parametrize("kind", ["boolean", "integer", "large", "decimal"])
def test_as_a_target_and_in_code(rng, kind, codes):
    X, model = rng.normal(size=(N, 1)), fr.LinearRegression(missing="drop")
    expected = model.fit(X, as_numbers(kind, codes)).coef_
    in_code = model.fit(as_numbers(kind, codes)[:, None], X[:, 0]).coef_
    for frame in holders(kind, codes):
        assert_allclose(model.fit(X, frame["v"]).coef_, expected)
        assert_allclose(ols("~ I(v - v.min())", missing="drop").fit(frame, X[:, 0]).coef_, in_code)


@pytest.mark.parametrize("kind", ["integer", "large", "date", "time", "zoned", "duration"])
def test_as_times(rng, kind):
    X, y, codes = rng.normal(size=(N, 1)), rng.normal(size=N), np.sort(rng.integers(3, size=N))
    values, model = KINDS[kind][0], fr.LinearRegression()
    numbers = as_numbers(kind, codes)
    expected = fr.fit_rolling(model, X, y, numbers.max(), times=numbers)
    for frame in holders(kind, codes):
        fits = fr.fit_rolling(model, X, y, values[2] - values[0], times=frame["v"])
        assert_allclose(fits.coef, expected.coef)


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_code_sees_local_times(container):
    t = pd.Series(pd.date_range("2024-01-01", periods=96, freq="h", tz="America/Chicago"))
    frame = pd.DataFrame({"t": t, "y": 10.0 * (t.dt.hour >= 18)})
    model = ols("y ~ I(t.dt.hour >= 18)").fit(container(frame))
    assert_allclose(model.coef_, 10)
    assert_allclose(model.predict(frame.assign(t=t.dt.tz_convert("UTC"))), frame.y, atol=1e-12)
    with pytest.raises(ValueError, match="where the fit had dates with a time zone"):
        model.predict(frame.assign(t=t.dt.tz_localize(None)))


def test_categories_from_parquet_with_arrow_types(rng, tmp_path):
    g = pd.Categorical(rng.choice(list("SML"), N), list("SML"), ordered=True)
    frame = pd.DataFrame({"g": g, "y": rng.normal(size=N)})
    frame.to_parquet(path := tmp_path / "rows.parquet")
    fitted = ols("y ~ g").fit(pd.read_parquet(path, dtype_backend="pyarrow"))
    assert fitted.terms_ == ["g[M]", "g[L]"]
    assert_allclose(estimates(fitted), estimates(ols("y ~ g").fit(frame)))


@pytest.mark.parametrize("values", [["b", "a", "b", None], [2.5, 1.5, 2.5, np.nan]])
@pytest.mark.parametrize("ordered", [False, True])
def test_a_dictionary_may_repeat_values_and_hold_gaps(rng, values, ordered):
    X, y, codes = rng.normal(size=(N, 1)), rng.normal(size=N), rng.integers(4, size=N)
    labels, plain = (
        pa.DictionaryArray.from_arrays(codes, values, ordered=ordered),
        pd.Series(values)[codes].to_numpy(),
    )
    model = fr.LinearRegression(missing="drop")
    ours, theirs = (fr.fit_groups(model, X, y, x) for x in (labels, plain))
    assert ours.keys.tolist() == theirs.keys.tolist()
    assert_allclose(ours.coef, theirs.coef)
    ours, theirs = (clone(model).fit(X, y, clusters=x).summary() for x in (labels, plain))
    assert_allclose(ours.stderr, theirs.stderr)
    summary = model.fit(pa.table({"g": labels}), y).summary()
    assert (summary.n, len(summary.terms)) == (theirs.n, 2)


def test_decimals_and_wide_integers_are_the_numbers_that_they_equal(rng):
    X, y = rng.normal(size=(N, 1)), rng.integers(3, size=N)
    model = fr.LogisticRegression().fit(X, y)
    for own in (
        pl.Series(y).cast(pl.Decimal(9, 2)),
        pl.Series(y).cast(pl.Int128),
        pd.Series(y.astype(">f8")),
    ):
        assert model.score(X, own) == model.score(X, y)


def test_any_true_byte_is_one(rng):
    raw = rng.choice(np.array([0, 1, 2, 255], np.uint8), (5000, 9))
    odd, plain, y = raw.view(bool), raw > 0, rng.normal(size=5000)
    model = fr.LinearRegression()
    for call in (
        lambda X: clone(model).fit(X, y).predict(X),
        lambda X: clone(model).fit(np.asfortranarray(X), y).coef_,
        lambda X: clone(model).fit(pd.DataFrame(X, copy=False), y).coef_,
        lambda X: clone(model).fit(y[:, None], X[:, 0], X[:, 1]).coef_,
        lambda X: ols("~ I(a + 1) + C(b)").fit(pd.DataFrame({"a": X[:, 0], "b": X[:, 1]}), y).coef_,
        lambda X: fr.fit_groups(model, y[:, None], y * y, X[:, 0]).coef,
        lambda X: fr.fit_groups(model, y[:, None], y * y, pd.Series(X[:, 0])).keys,
        lambda X: fr.LogisticRegression().fit(y[:, None], X[:, 0]).coef_,
    ):
        assert_array_equal(call(odd), call(plain))


def test_group_keys_keep_their_values(rng):
    X, y, codes = rng.normal(size=(N, 1)), rng.normal(size=N), rng.integers(-1, 2, size=N)

    def fit(groups):
        return fr.fit_groups(fr.LinearRegression(missing="drop"), X, y, groups)

    large = pd.Categorical.from_codes(codes, [2**60, 2**60 + 1])
    for groups in (large, pd.Series(large), pd.CategoricalIndex(large)):
        assert fit(groups).keys.tolist() == [2**60, 2**60 + 1]
    dates = np.array(["1816-03-29T05:56:08.066277", "9999-12-31"], "datetime64[us]")[codes % 2]
    assert "9999-12-31" in str(fit(dates))
    assert_array_equal(fit(dates).predict(X, dates), fit(codes % 2).predict(X, codes % 2))
    floats = pd.arrays.ArrowExtensionArray(pa.array(np.where(codes < 0, np.nan, codes)))
    assert fit(pd.Series(floats)).keys.tolist() == [0, 1]


@pytest.mark.parametrize("formula", [None, "~ t", "~ t:x", "~ scale(t)"])
def test_durations_are_no_dates(rng, formula):
    frame = pd.DataFrame({"t": pd.date_range("2024", periods=N), "x": rng.normal(size=N)})
    spans, y = frame.assign(t=frame.t - frame.t[0]), rng.normal(size=N)
    for fitted, new in ((frame, spans), (spans, frame)):
        with pytest.raises(ValueError, match="where the fit had"):
            fr.Ridge(formula=formula).fit(fitted, y).predict(new)
        with pytest.raises(ValueError, match=r"earlier rows had|whole column"):
            fr.Ridge(formula=formula).fit_stream([(fitted, y), (new, y)])


@pytest.mark.parametrize("name", ["^a$", "*", "^.*$"])
def test_names_are_no_patterns(rng, name):
    frame = pl.DataFrame(
        {name: rng.normal(size=N), "g": rng.choice(["u", "v"], N), "b": rng.normal(size=N)}
    )
    y, model = pl.Series("y", rng.normal(size=N)), fr.LinearRegression()
    expected = clone(model).fit(frame.to_pandas(), y).coef_
    assert_allclose(model.fit_stream(frame.hstack([y]).lazy(), "y").coef_, expected)
    assert_allclose(model.fit(frame, y).coef_, expected)
    assert_allclose(fr.fit_batch(model, [frame] * 2, [y] * 2).coef[1], expected)
    turned = pl.DataFrame(frame.get_columns()[::-1])
    assert_allclose(model.predict(turned), model.predict(frame))
    for dtype in (pl.Int32, pl.Decimal(9, 2), pl.Boolean):
        gaps = pl.DataFrame({name: pl.Series([None, *range(N - 1)]).cast(dtype)})
        assert fr.Ridge(missing="drop").fit(gaps, y).summary().n == N - 1
    text = pl.DataFrame({name: frame["g"]})
    assert model.fit(text, y).terms_ == [f"{name}[v]"]
    assert len(fr.fit_groups(model, frame[:, 2:], y, text).keys) == 2


@pytest.mark.parametrize("kind", ["date", "zoned", "duration", "text", "boolean"])
@pytest.mark.parametrize("formula", [None, "~ C(v)"])
def test_dask_predicts_on_any_column(rng, kind, formula):
    values = pd.Series(KINDS[kind][0]).take(rng.integers(3, size=N))
    frame = pd.DataFrame({"v": pd.to_datetime(values) if kind == "date" else values}).reset_index(
        drop=True
    )
    model = fr.Ridge(formula=formula).fit(frame, rng.normal(size=N))
    assert_allclose(model.predict(dd.from_pandas(frame, 2)).compute(), model.predict(frame))
