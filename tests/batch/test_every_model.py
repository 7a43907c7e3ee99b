"""Each way to fit many, on every kind of model, against that model's single fit."""

import dask.array as da
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold

import fastreg as fr
from fastreg._batch import general, scheduler

from .common import assert_close, assert_same_fit

FREE = {"C": np.inf, "tol": 1e-10}
EXACT = {"tol": 1e-12}
COMPILED = [
    (fr.LinearRegression(), "real"),
    *((fr.LinearRegression(cov_type=f"HC{k}"), "real") for k in range(4)),
    (fr.LinearRegression(cov_type="HC3", fit_intercept=False), "real"),
    (fr.LinearRegression(cov_type="HC2", weight_type="frequency"), "real"),
    (fr.LinearRegression(cov_type="HAC"), "real"),
    (fr.LinearRegression(), "real clustered"),
    (fr.LinearRegression(), "real clustered twice"),
    (fr.LinearRegression(positive=True), "real"),
    (fr.Ridge(3.0, positive=True), "real"),
    (fr.Ridge(3.0), "real"),
    (fr.Lasso(0.1, **EXACT), "real"),
    (fr.ElasticNet(0.1, standardize=True, **EXACT), "real"),
    (fr.RidgeCV(), "real"),
    (fr.RidgeCV([0.1, 3, 30], fit_intercept=False), "real"),
    (fr.RidgeCV(cv=4, standardize=True), "real"),
    (fr.RidgeCV(rule="1se"), "real"),
    (fr.LassoCV(**EXACT), "real"),
    (fr.LassoCV(rule="1se", positive=True, standardize=True, **EXACT), "real"),
    (fr.LassoCV(penalty_factor=[0, 1, 2], alphas=20, **EXACT), "real"),
    (fr.ElasticNetCV(l1_ratio=[0.2, 0.9], cv=3, **EXACT), "real"),
    (fr.LogisticRegression(**FREE), "binary"),
    (fr.LogisticRegression(**FREE, cov_type="HC1", class_weight="balanced"), "binary"),
    (fr.LogisticRegression(**FREE), "binary clustered"),
    (fr.LogisticRegression(l1_ratio=0.5, standardize=True), "binary"),
    (fr.PoissonRegressor(alpha=0, tol=1e-10), "count"),
    (fr.PoissonRegressor(alpha=0, tol=1e-10), "count offset"),
    (fr.PoissonRegressor(alpha=0, fit_intercept=False, tol=1e-10), "count offset"),
    (fr.PoissonRegressor(alpha=0, cov_type="HC3", tol=1e-10), "count offset"),
    (fr.PoissonRegressor(alpha=0, cov_type="HAC", tol=1e-10), "count"),
    (fr.PoissonRegressor(alpha=0, weight_type="frequency", tol=1e-10), "count"),
    (fr.PoissonRegressor(alpha=0.2, tol=1e-10), "count offset"),
    (fr.GammaRegressor(alpha=0, tol=1e-10), "positive"),
    (fr.GammaRegressor(alpha=0, tol=1e-10), "positive offset clustered"),
]
GENERAL = [
    (fr.BayesianRidge(), "real"),
    (fr.PolynomialRegression(2), "real"),
    (fr.PolynomialRegression([1, 2, 3]), "real"),
    (fr.SGDRegressor(random_state=0, verbose=False), "real"),
    (fr.SGDClassifier(random_state=0, verbose=False), "binary"),
    (fr.LogisticRegressionCV(Cs=3, cv=3), "binary"),
    (fr.LogisticRegression(**FREE), "classes"),
    (fr.LogisticRegression(tol=1e-10), "classes"),
]
every_model = pytest.mark.parametrize(("model", "kind"), COMPILED + GENERAL, ids=str)


def sample(rng, n, kind, weighted):
    """X, y and the other arguments of `fit`."""
    X = rng.standard_normal((n, 3)) * [1, 3, 1] + [0, 0, 5]
    score = X @ [0.6, -0.1, 0.1] - 0.3
    y = {
        "real": score + rng.standard_normal(n) * (1 + abs(X[:, 0])),
        "binary": score + rng.logistic(size=n) > 0,
        "classes": np.digitize(score + rng.logistic(size=n), [-0.5, 1]),
        "count": rng.poisson(np.exp(score)),
        "positive": rng.gamma(3, np.exp(score)),
    }[kind.split()[0]]
    arguments = {"sample_weight": rng.choice([0, 1, 1, 2, 3.0], n)} if weighted else {}
    if "offset" in kind:
        arguments["offset"] = rng.uniform(-1, 1, n)
    if "clustered" in kind:
        arguments["clusters"] = rng.integers(12, size=(n, 2) if "twice" in kind else n)
    return X, y, arguments


def assert_fits_rows(fit, model, rows, X, y, arguments):
    own = {name: values[rows] for name, values in arguments.items()}
    assert_same_fit(fit, model, X[rows], y[rows], 1e-6, **own)


@pytest.mark.parametrize("weighted", [False, True])
@every_model
def test_groups(rng, monkeypatch, model, kind, weighted):
    X, y, arguments = sample(rng, 900, kind, weighted)
    groups = rng.choice(list("abcdefghi"), len(y))
    if (model, kind) in COMPILED:
        monkeypatch.setattr(scheduler, "fit_one", lambda *_, **__: pytest.fail("in Python"))
    fits = fr.fit_groups(model, X, y, groups, **arguments)
    for key in fits if (model, kind) in COMPILED else "ai":
        assert_fits_rows(fits[key], model, groups == key, X, y, arguments)


@every_model
def test_problems(rng, model, kind):
    X, y, arguments = sample(rng, 240, kind, True)
    stacked = {name: own.reshape(2, 120, *own.shape[1:]) for name, own in arguments.items()}
    fits = fr.fit_batch(model, X.reshape(2, 120, 3), y.reshape(2, 120), **stacked)
    assert_fits_rows(fits[1], model, slice(120, None), X, y, arguments)


@pytest.mark.parametrize("own_weights", [False, True])
@every_model
def test_one_design(rng, model, kind, own_weights):
    X, y, arguments = sample(rng, 120, kind, True)
    Y = np.array([y, *(rng.permutation(y) for _ in range(8))])
    W = np.tile(arguments.pop("sample_weight"), (9, 1))
    W[1::2, :9] *= not own_weights
    fits = fr.fit_batch(model, X, Y, W if own_weights else W[0], **arguments)
    for k in (0, 7):
        assert_same_fit(fits[k], model, X, Y[k], 1e-6, sample_weight=W[k], **arguments)


@every_model
def test_windows(rng, model, kind):
    X, y, arguments = sample(rng, 300, kind, True)
    times = rng.permutation(300)
    every = 1 if (model, kind) in COMPILED else 150
    fits = fr.fit_rolling(model, X, y, 130, times=times, every=every, min_rows=70, **arguments)
    ends = np.flatnonzero(times % every == every - 1)
    for end in (149, 299):
        (place,) = np.flatnonzero(times[ends] == end)
        assert_fits_rows(fits[place], model, times.argsort()[end - 129 : end + 1], X, y, arguments)


@every_model
def test_dask(rng, model, kind):
    X, y, arguments = sample(rng, 400, kind, True)
    groups = rng.integers(3, size=len(y))
    given = arguments | {"X": X, "y": y, "groups": groups}
    lazy = {name: da.from_array(own, chunks={0: 150}) for name, own in given.items()}
    fits = fr.fit_groups(model, **lazy)
    assert fits.keys.tolist() == [0, 1, 2]
    assert_fits_rows(fits[1], model, groups == 1, X, y, arguments)


@pytest.mark.parametrize(
    "model", [fr.PolynomialRegression(2, n_jobs=2), fr.BayesianRidge(n_jobs=2)], ids=str
)
def test_a_long_job_goes_to_other_processes(rng, monkeypatch, model):
    X, y, _ = sample(rng, 2000, "real", False)
    groups = np.arange(2000) % 40
    alone = fr.fit_groups(clone(model).set_params(n_jobs=1), X, y, groups)
    monkeypatch.setattr(general, "_TRIAL", 0)
    monkeypatch.setattr(general, "_WORTH_PROCESSES", 0)
    assert_close(fr.fit_groups(model, X, y, groups).predict(X, groups), alone.predict(X, groups))


def test_progress_is_shown(rng, capsys):
    X, y, _ = sample(rng, 200, "real", False)
    fr.fit_groups(fr.LassoCV(), X, y, np.arange(200) % 4, verbose=True)
    assert "4/4" in capsys.readouterr().err


def test_a_splitter_fails_for_one_group_or_for_the_call(rng):
    X, y, _ = sample(rng, 43, "real", False)
    groups = np.arange(43) // 40
    fits = fr.fit_groups(fr.RidgeCV(cv=KFold(4)), X, y, groups)
    assert fits.status.tolist() == [fr.Status.OK, fr.Status.TOO_FEW_ROWS]
    with pytest.raises(ValueError, match="groups"):
        fr.fit_groups(fr.RidgeCV(cv=GroupKFold(2)), X, y, groups)
