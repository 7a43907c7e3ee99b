"""Work on rows that threads share gives the same bits as one thread, and the obvious answer."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastreg as fr
from bench.scaling.model import Round, Work
from fastreg._batch.timeline import Timeline
from fastreg._batch.windows import Windows
from fastreg._data import arrow_text
from fastreg._data.groups import Groups, arranged, by_time
from fastreg._data.labels import LabelColumns
from fastreg._data.numbering import numbered
from fastreg._kernels import jacobi
from fastreg._kernels.simd import LANES
from fastreg._machine import by_pieces

N = 200_003


@pytest.fixture(params=["few", "many", "sorted", "sorted within halves"])
def codes(rng, request):
    codes = rng.integers(7 if request.param == "few" else 9000, size=N)
    if request.param == "sorted":
        codes.sort()
    if request.param == "sorted within halves":
        codes = np.append(np.sort(codes[: N // 2 + 1]), np.sort(codes[N // 2 + 1 :]))
    return codes


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_labels_are_numbered_and_rows_arranged(codes, threads):
    assert_array_equal(numbered(codes * 2**40, threads).codes, pd.factorize(codes)[0])
    for keys in (codes.astype(np.int16), codes * 2**40):
        found = LabelColumns(keys, "g", None, threads).in_order(0, None, "g")
        for ours, theirs in zip(found, np.unique(keys, return_inverse=True), strict=True):
            assert_array_equal(ours, theirs)
    groups = arranged(codes.astype(np.int32), 9001, None, threads)
    assert_array_equal(np.arange(N)[groups.rows(0, 9001)], codes.argsort(kind="stable"))
    assert_array_equal(np.diff(groups.bounds), np.bincount(codes, minlength=9001))


@pytest.mark.parametrize("kind", [pd.Series, lambda x: pa.chunked_array([x[:99], x[99:]])])
@pytest.mark.parametrize("stem", ["é", "a longer label, "])
def test_long_text_with_gaps(codes, kind, stem):
    text = np.array([None, "", "\0", *(f"{stem}{k}" for k in range(3, 9000))], object)[codes]
    labels = LabelColumns(kind(text), "g", None, 3)
    assert_array_equal(labels.missing, codes == 0)
    kept = np.flatnonzero(codes)
    distinct, places = labels.in_order(0, kept, "g")
    assert distinct.tolist() == sorted(set(text[kept]))
    assert_array_equal(distinct[places], text[kept])


def test_texts_that_share_a_key_are_told_apart(monkeypatch, codes):
    monkeypatch.setattr(arrow_text, "text_keys", lambda offsets, data, keys: bool(keys.fill(0)))
    text = pa.chunked_array([[f"label number {k % 7}" for k in codes]])
    keys = arrow_text.arrow_text_keys(text, 3)
    assert len(set(keys)) == len(set(zip(keys, codes % 7, strict=True))) == 7


def test_a_path_with_a_large_face_does_not_depend_on_threads(rng):
    X = rng.standard_normal((1100, 1000))
    y = X.sum(axis=1) + rng.standard_normal(1100)
    alphas, coef, _ = fr.lasso_path(X, y, alphas=12, n_jobs=1)
    assert_array_equal(fr.lasso_path(X, y, alphas=12, n_jobs=5)[1], coef)
    pulls = X.T @ (y - X @ coef[:, -1]) / 1100 / alphas[-1]
    assert np.count_nonzero(coef[:, -1]) > 900
    assert np.abs(pulls - np.sign(coef[:, -1]))[coef[:, -1] != 0].max() < 1e-6


@pytest.mark.parametrize("unit", [1, 2**50, 0.5])
def test_windows_of_shuffled_times(rng, codes, unit):
    times = rng.integers(5000, size=N) * unit
    groups, clock = by_time(arranged(codes.astype(np.int32), 9000), times, 3)
    assert_array_equal(groups.order, order := np.lexsort((times, codes)))
    assert_array_equal(clock, times[order])
    windows = Windows.of(Timeline.of(groups, N, clock, 1), clock, 900 * unit, None, 1, 3)
    keys = codes[order] * 10_000 + clock // unit
    assert_array_equal(windows.starts, keys.searchsorted(keys - 900, "right"))


@pytest.mark.parametrize("window", [1, 70_000, None])
def test_windows_of_rows(window):
    timeline = Timeline.of(Groups(np.array([0, 0, 5, N])), N, None, 1)
    rows = np.arange(N)
    expected = np.maximum(rows + 1 - (window or N), 5 * (rows >= 5))
    assert_array_equal(Windows.of(timeline, None, window, None, 1, 3).starts, expected)


def test_clusters_in_any_order(rng, codes):
    X = rng.standard_normal((N, 30))
    y = rng.standard_normal(N)
    fits = [fr.LinearRegression(n_jobs=k).fit(X, y, clusters=codes) for k in (1, 3, 9)]
    one, *more = (fit.summary().stderr for fit in fits)
    assert_array_equal(more, [one, one])
    Z = np.column_stack([np.ones(N), X])
    totals = pd.DataFrame(Z * (y - fits[0].predict(X))[:, None]).groupby(codes).sum().to_numpy()
    factor = len(totals) / (len(totals) - 1) * (N - 1) / (N - 31)
    assert_allclose(one**2, factor * ((totals @ np.linalg.inv(Z.T @ Z)) ** 2).sum(axis=0))


@pytest.mark.parametrize("kind", [fr.PoissonRegressor, fr.GammaRegressor])
def test_a_likelihood_in_pieces(rng, kind):
    X = rng.standard_normal((N // 100, 2))
    y = 1 + rng.poisson(np.exp(X[:, 0]))
    w = rng.integers(3, size=len(y)) * 1.0
    model = kind(alpha=0, weight_type="frequency", tol=1e-8)
    expected = model.fit(X, y, 100 * w).summary()
    rows = np.tile(X, (100, 1)), np.tile(y, 100), np.tile(w, 100)
    one, three = (model.set_params(n_jobs=k).fit(*rows).summary() for k in (1, 3))
    for name in ("estimate", "stderr", "deviance", "null_deviance", "loglik"):
        assert_array_equal(getattr(one, name), getattr(three, name))
        assert_allclose(getattr(one, name), getattr(expected, name), rtol=1e-7)


def test_helpers_keep_the_callers_error_state():
    with np.errstate(divide="ignore"):
        states = by_pieces(lambda _: np.log(np.zeros(10**5)).size and np.geterr(), 10**6, 4)
    assert {state["divide"] for state in states} == {"ignore"}


@pytest.mark.parametrize("p", [1, 2, 9])
def test_jacobi_rotations(rng, p):
    roots = rng.standard_normal((LANES + 1, 2 * p, p)) * np.geomspace(1, 1e3, p)
    matrices = roots.swapaxes(1, 2) @ roots
    vectors = matrices.copy()
    values = np.empty((len(roots), p))
    jacobi.diagonalise(vectors, np.zeros((2, p, p, LANES)), values)
    assert_allclose(np.sort(values)[:, ::-1], np.linalg.svdvals(roots) ** 2, rtol=1e-10)
    assert_allclose(vectors.swapaxes(1, 2) @ (values[:, :, None] * vectors), matrices, atol=1e-6)


def test_the_model_of_scaling():
    def work(tasks, exclusive=0.0):
        seconds = sum(own.seconds for own in tasks)
        return Work(1 + seconds, [Round(tasks, 64, seconds, exclusive)])

    tasks = [Work(1, [])] * 8
    assert [work(tasks).on(cores) for cores in (1, 3, 16)] == [9, 4, 2]
    assert work(tasks, exclusive=5).on(16) == 6
    assert work([work(tasks)] * 2).on(16) == 3
