"""One table of promises, against every estimator and function."""

import contextlib
import itertools
import pickle
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from threadpoolctl import threadpool_info

import fastreg as fr
from bench.entries import ENTRIES, rows_for

pytestmark = pytest.mark.filterwarnings("ignore::fastreg.GridEdgeWarning")


def each(applies=lambda entry: True):
    names = [name for name, entry in ENTRIES.items() if applies(entry)]
    return pytest.mark.parametrize("entry", [ENTRIES[name] for name in names], ids=names)


def values(entry, X, y, weights=None, at=None, **settings):
    return entry.values(entry.run(X, y, weights, **settings), X if at is None else at)


def assert_close(entry, actual, expected):
    assert np.isfinite(expected).any()
    assert_allclose(actual, expected, entry.tolerance, entry.tolerance)


def test_the_table_has_every_estimator_and_function():
    untested = {"PolynomialFeatures", "enet_path", "precompile"}  # they fit nothing of their own
    for name in set(fr.__all__) - untested:
        thing = getattr(fr, name)
        fits = issubclass(thing, BaseEstimator) if isinstance(thing, type) else callable(thing)
        assert name in ENTRIES or not fits


@each()
def test_shifts(entry):
    X, y = rows_for(entry)
    assert_close(entry, values(entry, X + np.array([1.7e9, 0, -1e6, 3]), y), values(entry, X, y))


@each(lambda entry: entry.unit_free)
def test_rescaling(entry):
    X, y = rows_for(entry)
    assert_close(entry, values(entry, X * [1e-20, 1, 3e15, 0.1], y), values(entry, X, y))


@each(lambda entry: not entry.by_position)
def test_weights_are_repeated_rows_in_any_order(entry, rng):
    X, y = rows_for(entry)
    weights = rng.integers(4, size=len(y))
    rows = rng.permutation(np.arange(len(y)).repeat(weights))
    assert_close(entry, values(entry, X, y, weights), values(entry, X[rows], y[rows], at=X))


@each()
def test_rows_without_weight_may_hold_anything(entry, rng):
    X, y = rows_for(entry)
    weights = 1.0 * (rng.random(len(y)) > 0.1)
    spoilt = np.where(weights[:, None] > 0, X, rng.choice([np.nan, np.inf, 1e300], X.shape))
    assert_close(entry, values(entry, spoilt, y, weights, at=X), values(entry, X, y, weights))


@each()
def test_threads_change_no_bit(entry):
    X, y = rows_for(entry, 70_000, 12)
    assert_array_equal(*(values(entry, X, y, n_jobs=n_jobs) for n_jobs in (1, 3)))


def _named(X):
    return {f"x{j}": column.copy() for j, column in enumerate(X.T)}


LAYOUTS = {
    "F": np.asfortranarray,
    "strided": lambda X: np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
    "float32": lambda X: X.astype(np.float32),
    "int8": lambda X: X.astype(np.int8),
    "pandas": lambda X: pd.DataFrame(_named(X)).astype({"x1": "Int64"}),
    "polars": lambda X: pl.DataFrame(_named(X)),
    "arrow": lambda X: pa.table(_named(X)),
    "sparse": sparse.csr_array,
}


@each()
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(entry, layout):
    if layout == "sparse" and entry in (ENTRIES["Dask"], ENTRIES["fit_batch"]):
        pytest.skip("its X is dense by definition")
    X, y = rows_for(entry)
    assert_close(entry, values(entry, LAYOUTS[layout](X), y), values(entry, X, y))


@each()
def test_input_is_unchanged_and_results_survive_a_pickle(entry, rng):
    arguments = *rows_for(entry), rng.integers(3, size=400) * 1.0
    before = pickle.dumps(arguments)
    result = entry.run(*arguments)
    stored = pickle.loads(pickle.dumps(result))
    assert_array_equal(entry.values(stored, arguments[0]), entry.values(result, arguments[0]))
    assert pickle.dumps(arguments) == before


@each()
def test_bad_input_is_named_and_leaves_the_model(entry):
    X, y = rows_for(entry)
    model, ones = clone(entry.model), np.ones(400)
    entry.call(model, X, y, None)
    before = pickle.dumps(model)

    def with_cell(values, place, value):
        values = values.astype(type(value) if isinstance(value, float) else object)
        values[place] = value
        return values

    for *arguments, message in [
        (with_cell(X, (7, 2), np.nan), y, None, "X contains NaN.* column 2, row 7"),
        (with_cell(X, (7, 2), -np.inf), y, None, "X contains infinity in column 2, row 7"),
        (with_cell(X, (7, 2), "a"), y, None, "X holds 'a' in column 2, row 7"),
        (X, with_cell(y, 7, np.nan), None, "y contains NaN.* row 7"),
        (X, y, with_cell(ones, 7, -1.0), "sample_weight contains a negative value in row 7"),
        (X, y[:-1], None, "rows.* but .*y|y has|in y"),
        (X + 1j, y, None, "Complex"),
        (X[:0], y[:0], None, "no rows"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            entry.call(model, *arguments)
        assert pickle.dumps(model) == before


@each(lambda entry: not isinstance(entry.model, fr.PolynomialRegression))
@pytest.mark.parametrize("layout", ["F", "sparse"])
def test_a_gap_in_wide_data_is_named(entry, layout):
    X, y = rows_for(entry, 60, 300)
    X[7, 200] = np.nan
    dense = entry in (ENTRIES["Dask"], ENTRIES["fit_batch"])
    with pytest.raises(ValueError, match=r"NaN.* column 200, row 7"):
        entry.run(X if dense else LAYOUTS[layout](X), y)


@contextlib.contextmanager
def interrupted_at(call):
    """Ctrl-C, as fastreg's function number `call` starts. Yields the count of those so far."""
    calls = itertools.count()

    def trace(frame, event, _):
        if frame.f_globals.get("__name__", "").startswith("fastreg") and next(calls) == call:
            raise KeyboardInterrupt

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        yield calls
    finally:
        sys.settrace(previous)


@each()
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_leaves_the_model_and_blas_as_they_were(entry):
    X, y = rows_for(entry)
    model, blas = clone(entry.model), threadpool_info()
    entry.call(model, X, y, None)
    with interrupted_at(-1) as calls:
        entry.call(model, X, y, None)
    total, stopped = next(calls), 0
    for call in {*np.linspace(0, total - 1, 12).astype(int), *range(total - 6, total)}:
        entry.call(model, X[:300], y[:300], None)
        before = pickle.dumps(model)
        try:
            with interrupted_at(call):
                entry.call(model, X, y, None)
        except KeyboardInterrupt:
            stopped += 1
            assert pickle.dumps(model) == before
    assert stopped > 6
    assert threadpool_info() == blas


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_refusals_under_a_memory_cap(run_python):
    script = """
        import resource, dask.array, numpy as np, psutil, fastreg as fr
        from bench.entries import ENTRIES
        cap = psutil.Process().memory_info().vms + 2**30
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        y = np.arange(9000.0)
        X = np.lib.stride_tricks.sliding_window_view(np.sin(np.arange(17_000.0) ** 2), 8001)
        for name, entry in ENTRIES.items():
            if entry.square and name != "fit_batch":  # which joins its problems in a copy first
                try:
                    entry.run(X, y)
                except fr.MemoryLimitError as error:
                    print(name, "needs" in str(error), sep="=", end=",")
    """
    expected = [name for name, entry in ENTRIES.items() if entry.square and name != "fit_batch"]
    assert run_python(script) == "".join(f"{name}=True," for name in expected)


@each()
def test_memory_grows_no_faster_than_the_rows(entry):
    def peak(n):
        X, y = rows_for(entry, n)
        tracemalloc.start()
        entry.run(X, y)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(20_000)
    assert peak(200_000) < 12 * max(peak(20_000), 20_000 * 128)  # small fits keep nothing by row
