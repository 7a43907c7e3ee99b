"""A stream gives the result of one fit on its rows, given the same folds."""

import itertools

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit

import fastreg as fr

from ..chunks.common import dask_frame, fold_numbers, frames
from .common import estimates, models, ols, panel, scores


def test_a_source_may_clear_its_lists(rng):
    x, y = rng.normal(size=20_000), rng.normal(size=20_000)

    def chunks():
        rows, targets = [], []
        for row, target in zip(x, y, strict=True):
            rows.append([row])
            targets.append(target)
            if len(rows) == 1000:
                yield rows, targets
                rows.clear()
                targets.clear()

    expected = fr.LinearRegression().fit(x[:, None], y)
    assert_allclose(fr.LinearRegression().fit_stream(chunks()).coef_, expected.coef_)


@pytest.mark.parametrize(("model", "target"), models(), ids=str)
def test_any_cuts_of_a_source_that_spoils_what_it_gave(rng, model, target):
    frame = panel(rng)
    X, y, w = frame[["x", "z"]].to_numpy(), frame[target].to_numpy(), rng.integers(3, size=240)
    cuts = [0, *np.sort(rng.integers(240, size=4)), 240]

    def chunks():
        for rows in itertools.starmap(slice, itertools.pairwise(cuts)):
            own = X[rows].copy(), y[rows].copy(), 1.0 * w[rows]
            try:
                yield own
            finally:
                own[0][:], own[1][:], own[2][:] = np.nan, own[1][::-1], -1

    streamed, single = clone(model).fit_stream(chunks), clone(model)
    if "CV" in str(model) and str(model) != "RidgeCV()":
        single.set_params(cv=PredefinedSplit(fold_numbers(240, model.cv or 5)))
    tolerance = 0.1 if "SGD" in str(model) else 1e-5
    assert_allclose(scores(streamed, X), scores(single.fit(X, y, w), X), atol=tolerance)
    assert_allclose(streamed.summary().stderr, single.summary().stderr, rtol=1e-5)


@pytest.mark.parametrize("index", [None, "id", ["id", None]])
def test_a_stored_index_is_no_column(rng, tmp_path, index):
    frame = panel(rng)[["x", "z", "y"]].query("z > 1.5")
    if index is not None:
        levels = [frame.index * 3] * np.size(index)
        frame.index = pd.MultiIndex.from_arrays(levels, names=np.atleast_1d(index).tolist())
    frame.to_parquet(path := tmp_path / "rows.parquet")
    model, table = fr.LinearRegression(), pq.read_table(path)
    expected = estimates(clone(model).fit(frame[["x", "z"]], frame.y))
    sources = [ds.dataset(path), table, list(pq.ParquetFile(path).iter_batches(50))]
    sources += [pl.scan_parquet(path), pl.read_parquet(path)] * (index is None)
    for source in sources:
        assert_allclose(estimates(clone(model).fit_stream(source, "y")), expected)
        assert_allclose(estimates(ols("y ~ .").fit_stream(source)), expected)
    assert_allclose(estimates(ols("y ~ .").fit(table)), expected)
    assert_allclose(estimates(model.fit(table.drop_columns("y"), table["y"])), expected)
    assert_allclose(model.predict(table), model.predict(frame))
    if index is None:
        moved = pl.scan_parquet(path).with_columns(w=pl.col("x") ** 2)
        assert clone(model).fit_stream(moved, "y").terms_ == ["x", "z", "w"]
    if index == "id":  # unless it is asked for
        assert (
            len(fr.fit_groups(model, table, table["y"], table.select(["id", "z"])).keys.dtype) == 2
        )
        assert ols("y ~ x + id").fit_stream(ds.dataset(path)).terms_ == ["x", "id"]
        assert model.fit_stream(ds.dataset(path), "y", columns=["id", "x"]).terms_ == ["id", "x"]


@pytest.mark.parametrize("period", [5, 10])
@pytest.mark.parametrize(
    "model",
    [fr.LassoCV(), fr.RidgeCV(cv=5), fr.SGDRegressor(early_stopping=True, random_state=0)],
    ids=str,
)
def test_folds_do_not_follow_a_period(rng, model, period):
    phase = np.arange(3000) % period
    frame = pd.DataFrame(np.eye(period)[phase]).add_prefix("d")
    frame["y"] = 3.0 * (phase == 0) + phase / period + rng.normal(size=3000) / 20
    for source in (frames(frame, 700), dask_frame(frame, 3)):
        assert clone(model).fit_stream(source, "y").score(frame, frame.y) > 0.98


def test_rows_that_change_between_passes_are_refused(rng):
    frame = panel(rng)[["x", "z", "label"]].sort_values("label")

    def shuffled_within_classes():
        return frames(frame.sample(frac=1, random_state=rng).sort_values("label"), 100)

    for model in (fr.LogisticRegressionCV(), fr.SGDClassifier(early_stopping=True)):
        with pytest.raises(ValueError, match="in the same order"):
            model.fit_stream(shuffled_within_classes, "label")
    model = fr.LogisticRegression()
    expected = clone(model).fit(frame[["x", "z"]], frame.label).coef_
    assert_allclose(model.fit_stream(shuffled_within_classes, "label").coef_, expected, atol=1e-7)
    with pytest.raises(ValueError, match="same rows each time"):
        fr.LinearRegression(cov_type="HC1").fit_stream(lambda: [panel(rng)[["x", "y"]]], "y")
    rows = panel(rng)[["x", "y"]]
    rounded = fr.RidgeCV().fit_stream(lambda: [rows * (1 + 1e-15 * rng.normal())], "y")
    assert_allclose(rounded.coef_, fr.RidgeCV().fit(rows[["x"]], rows.y).coef_)


def test_a_lazy_frame_of_no_fixed_order_is_right_or_refused(rng):
    frame = pl.from_pandas(panel(rng, 3000)[["x", "z", "label"]])
    model = fr.LogisticRegressionCV(Cs=[1e-9, 0.1, 1e9], cv=2)
    turn = itertools.count()
    query = frame.lazy().map_batches(
        lambda rows: rows.sample(fraction=1, shuffle=True, seed=next(turn))
    )
    with pytest.raises(ValueError, match="sort a LazyFrame"):
        model.fit_stream(query, "label")
    fitted = clone(model).set_params(Cs=None).fit_stream(query.unique().sort("x"), "label")
    expected = clone(fitted).fit_stream([frame.sort("x")], "label")
    assert_allclose(fitted.scores_, expected.scores_, rtol=1e-6)


def test_clusters_inside_chunks_count_as_given(rng):
    X, y = rng.normal(size=(60, 1)), rng.normal(size=60)
    with pytest.raises(ValueError, match="no penalty"):
        fr.PolynomialRegression(alpha=1.0).fit_stream([{"X": X, "y": y, "clusters": y > 0}])


def test_chunks_may_differ_in_the_unit_of_their_times(rng):
    frame = panel(rng).assign(day=lambda x: x.t.dt.floor("20D"))
    chunks = [
        frame[:100].astype({"day": "datetime64[ns]"}),
        pa.table(frame[100:].assign(day=frame.day.dt.date)),
    ]
    model = ols("y ~ x + day")
    ours = clone(model).fit_stream(chunks, clusters="day").summary()
    assert_allclose(ours.stderr, model.fit(frame, clusters=frame.day).summary().stderr)
    with pytest.raises(TypeError, match="two types"):
        ols("y ~ x").fit_stream([frame, frame.astype({"day": str})], clusters="day")
    lazy = dd.from_pandas(frame, npartitions=2)
    assert_allclose(model.predict(lazy).compute(), model.predict(frame))


@pytest.mark.parametrize("model", [fr.LinearRegression(), fr.LinearRegression(positive=True)])
def test_groups_on_dask_allow_for_the_rounding_of_float32(rng, model):
    X = rng.normal(size=(300, 3)).astype(np.float32)
    X[:, 2], y, groups = X[:, 0] + X[:, 1], rng.normal(size=300), np.arange(300) % 3
    fits = fr.fit_groups(model, da.from_array(X, (100, 3)), y, groups)
    assert fits.status.tolist() == [fr.Status.RANK_DEFICIENT] * 3
