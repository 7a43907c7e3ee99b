"""Predictions, scores, groups and resamples on Dask, and a cluster of two processes."""

import os
import time

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fastreg as fr

from .common import as_dask, assert_same_fit, dask_frame, late_levels, problem

# The scheduler has an HTTP port even so: it gets any free one, on loopback.
NO_DASHBOARD = {
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}


def explode(block):
    raise AssertionError("It was computed.")


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (fr.Ridge(), "two"),
        (fr.PolynomialRegression(), "real"),
        (fr.PoissonRegressor(), "count"),
        (fr.LogisticRegression(), "binary"),
        (fr.SGDClassifier(random_state=0), "classes"),
    ],
)
def test_predictions_and_scores(rng, model, target):
    X, targets = problem(rng, kind="offset")
    weights = rng.integers(3, size=600) * (np.arange(600) > 99)
    arguments = {"X": X, "y": targets[target], "sample_weight": weights}
    model, lazy = clone(model).fit(**arguments), as_dask(**arguments)
    for method in ("predict", "predict_proba", "decision_function"):
        if hasattr(model, method):
            expected, call = getattr(model, method)(X), getattr(model, method)
            result = call(lazy["X"].map_blocks(explode, meta=X[:0]))
            assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
            assert_array_equal(call(lazy["X"]).compute(), expected)
            assert_array_equal(call(dask_frame(pd.DataFrame(X))).compute(), expected)
    assert_allclose(model.score(**lazy), model.score(**arguments), rtol=1e-12)
    assert_allclose(model.evaluate(**lazy).to_frame(), model.evaluate(**arguments).to_frame(), 1e-9)


def test_lazy_predictions_keep_their_model_and_take_offsets(rng):
    X, targets = problem(rng)
    model, offset = fr.PoissonRegressor().fit(X, targets["count"]), rng.normal(size=600)
    expected, lazy = model.predict(X, offset), model.predict(as_dask(X=X)["X"], offset)
    model.fit(X, 2 * targets["count"])
    assert_array_equal(lazy.compute(), expected)
    model = fr.BayesianRidge().fit(X, targets["real"])
    assert_allclose(da.compute(*model.predict(as_dask(X=X)["X"], True)), model.predict(X, True))


def test_frames_from_files(rng, tmp_path):
    frame = late_levels(rng)
    dask_frame(frame).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path)
    lazy, frame = lazy[lazy.z > 1.1], frame[frame.z > 1.1]
    expected = fr.LinearRegression().fit(frame[["x", "g"]], frame.y, frame.z, frame.k)
    fitted = fr.LinearRegression().fit(lazy[["x", "g"]], lazy.y, lazy.z, lazy.k)
    assert_same_fit(fitted, expected, frame)
    assert_allclose(lazy.assign(fit=fitted.predict(lazy)).fit.compute(), expected.predict(frame))
    mixed = fr.Ridge().fit(dask_frame(frame)[["x", "z"]].values, dask_frame(frame).y, 2.0)
    assert_allclose(mixed.coef_, fr.Ridge().fit(frame[["x", "z"]], frame.y, 2.0).coef_)
    model = fr.Lasso(0.01, formula="y ~ x + g")
    assert_allclose(clone(model).fit(lazy).score(lazy), model.fit(frame).score(frame))


def test_bad_collections(rng):
    X, targets = problem(rng)
    y, frame = targets["real"], dask_frame(pd.DataFrame(X))
    X[310, 1] = np.inf
    lazy = as_dask(X=X, y=y)
    for call, message in [
        (lambda: fr.Ridge().fit(**lazy), "chunk 5: X contains infinity in column 1, row 7"),
        (lambda: fr.Ridge().fit(X[:99], y[:99]).predict(lazy["X"]).compute(), "chunk 5.*row 7"),
        (lambda: fr.fit_groups(fr.Ridge(), **lazy, groups=y > 0), "chunk 5.*row 7"),
        (lambda: fr.Ridge().fit(lazy["X"], y[1:]), "600 rows but y has 599"),
        (lambda: fr.Ridge().fit(frame, y), "one Dask collection"),
        (lambda: fr.Ridge().fit(frame, dask_frame(pd.Series(y)[::-1])), "different index"),
        (lambda: fr.Ridge().fit(frame, lazy["y"]), "7 partitions but y has 6"),
        (lambda: fr.bootstrap(fr.Ridge(), **lazy, method="wild"), 'Use method="pairs"'),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()


@pytest.mark.parametrize("kind", ["plain", "offset", "ill"])
@pytest.mark.parametrize(
    "model",
    [
        fr.LinearRegression(),
        fr.LinearRegression(weight_type="frequency"),
        fr.LinearRegression(fit_intercept=False),
        fr.Ridge(3, standardize=True),
        fr.ElasticNet(0.05, standardize=True, tol=1e-13),
    ],
    ids=str,
)
def test_groups_that_span_partitions(rng, model, kind):
    X, targets = problem(rng, 3000, kind)
    y, groups = targets["two"], rng.zipf(1.6, 3000).clip(max=60)
    X[groups == 3, 2], y[rng.choice(3000, 50), 1] = 7.0, np.nan
    weights = rng.integers(3, size=3000) * (groups != 5)
    arguments = {"X": X, "y": y, "groups": groups, "sample_weight": weights}
    model = clone(model).set_params(missing="drop")
    fits, expected = fr.fit_groups(model, **as_dask(**arguments)), fr.fit_groups(model, **arguments)
    for name in ("keys", "n", "status"):
        assert_array_equal(getattr(fits, name), getattr(expected, name))
    for name in ("coef", "intercept", "stderr", "r2"):
        assert_allclose(getattr(fits, name), getattr(expected, name), rtol=1e-6, err_msg=name)


def test_groups_of_a_frame(rng):
    frame, model = late_levels(rng), fr.LinearRegression(formula="y ~ x + size")
    lazy = dask_frame(frame)
    fits = fr.fit_groups(model, lazy, groups=lazy[["g", "k"]]).to_frame()
    pd.testing.assert_frame_equal(
        fits, fr.fit_groups(model, frame, groups=frame[["g", "k"]]).to_frame()
    )


@pytest.mark.parametrize("case", ["plain", "clusters", "frequency", "lasso"])
def test_poisson_bootstrap(rng, case):
    X, targets = problem(rng, 2000, "offset")
    arguments, model = {"X": X, "y": targets["real"]}, fr.LinearRegression()
    if case == "clusters":
        arguments["clusters"] = np.arange(2000) % 200
        arguments["y"] = targets["real"] + rng.normal(size=200)[arguments["clusters"]] * (
            X[:, 1] > 0
        )
    elif case == "frequency":
        arguments["sample_weight"] = rng.integers(30, size=2000)
        model.set_params(weight_type="frequency")
    elif case == "lasso":
        model = fr.Lasso(0.001, standardize=True)
    ours, theirs = (
        fr.bootstrap(model, **own, n_resamples=1000, random_state=0)
        for own in (as_dask(**arguments), arguments)
    )
    assert "Poisson weights" in repr(ours)
    assert_allclose(ours.summary().estimate, theirs.summary().estimate, rtol=1e-5)
    assert_allclose(ours.summary().stderr, theirs.summary().stderr, rtol=0.1)
    bands = [x.predict_interval(X[:3]) for x in (ours, theirs)]
    assert_allclose(*(x.upper - x.lower for x in bands), rtol=0.15)


@pytest.mark.parametrize("target", ["real", "binary"])
def test_resamples_do_not_depend_on_the_partitions(rng, target):
    X, targets = problem(rng, 200)
    X[:, 3] = np.arange(200) == 150  # a third of the resamples lose it
    model = fr.LinearRegression() if target == "real" else fr.LogisticRegression()
    first, second = (
        fr.bootstrap(model, lazy, targets[target], n_resamples=12, random_state=0)
        for lazy in (da.from_array(X, 200), da.from_array(X, 70))
    )
    assert_allclose(first.coef, second.coef, atol=1e-6)
    assert 0 < np.isnan(first.coef[:, 3]).sum() < 12
    assert (0.05 < first.coef[:, 0].std() < 0.4) and not np.isnan(first.coef[:, :3]).any()


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_a_cluster_that_loses_a_worker(rng, tmp_path):
    X, targets = problem(rng, 4000)
    y, marker = targets["binary"] == "yes", tmp_path / "stopped"

    def fatal(block, block_id=None):
        if block_id[0] == 5 and not marker.exists():
            marker.touch()
            time.sleep(0.3)  # so that results of other partitions are lost too
            os._exit(1)
        return block

    options = {"n_workers": 2, "threads_per_worker": 1, "silence_logs": 50}
    with (
        LocalCluster(host="127.0.0.1", **NO_DASHBOARD, **options) as cluster,
        Client(cluster) as client,
    ):
        lazy, labels = da.from_array(X, 500), da.from_array(y, 500)
        for model in (fr.LinearRegression(cov_type="HC3"), fr.LogisticRegression(C=np.inf)):
            clone(model).fit(lazy, labels)  # so that the worker ends in the middle of a pass
            marker.unlink(missing_ok=True)
            fitted = clone(model).fit(lazy.map_blocks(fatal, meta=X[:0]), labels)
            assert marker.exists()
            assert_same_fit(fitted, model.fit(X, y), X, 1e-6)
        groups = np.arange(4000) % 3
        fits = fr.fit_groups(fr.Ridge(), lazy, labels, groups)
        assert_allclose(fits.coef, fr.fit_groups(fr.Ridge(), X, y, groups).coef)
        assert fr.bootstrap(fr.Ridge(), lazy, labels, n_resamples=50).summary().stderr.all()
        for model in (fr.SGDClassifier(), fr.LogisticRegressionCV(Cs=[1.0], cv=2)):
            assert model.fit(lazy, labels).score(lazy, labels) > 0.65
        assert_array_equal(model.predict(lazy).compute(), model.predict(X))
        pools = client.run(lambda: len(fr._machine._state.pool._threads))
        assert set(pools.values()) == {0}


@pytest.mark.parametrize("method", ["disk", "p2p"])
def test_rows_that_a_shuffle_may_reorder(rng, method):
    frame = late_levels(rng)
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", **NO_DASHBOARD}
    with Client(processes=False, silence_logs=50, threads_per_worker=2, **loopback):
        lazy = dask_frame(frame).shuffle("k", shuffle_method=method)
        X, expected = lazy[["x", "z"]], fr.Ridge().fit(frame[["x", "z"]], frame.y)
        assert_allclose(fr.Ridge().fit(X, lazy.y).coef_, expected.coef_)
        with pytest.raises(ValueError, match="would not match"):
            fr.Ridge().fit(X.values, lazy.y.values)
        with pytest.raises(ValueError, match="new order each time"):
            fr.LogisticRegressionCV().fit(X, lazy.y > 1)
        lazy = lazy.persist()
        assert_allclose(
            fr.Ridge().fit(lazy[["x", "z"]].values, lazy.y.values).coef_, expected.coef_
        )


def test_predictions_need_terms_that_a_partition_can_make(rng):
    frame = late_levels(rng)
    model = fr.Ridge(formula="y ~ center(x) + bs(z, df=4) + I(k / k.mean())").fit(frame)
    assert_allclose(model.score(dask_frame(frame)), model.score(frame))
    model = fr.Ridge(formula="y ~ center(x.rank())").fit(frame)
    for method in (model.predict, model.score):
        with pytest.raises(ValueError, match="whole column"):
            method(dask_frame(frame))
