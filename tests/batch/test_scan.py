import pickle
import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from statsmodels.stats.multitest import multipletests

import fastreg as fr
from fastreg._batch import scheduler

from .common import assert_close
from .test_every_model import COMPILED, sample

PLAIN = [
    (fr.LinearRegression(), "real"),
    (fr.LinearRegression(fit_intercept=False), "real"),
    (fr.LinearRegression(weight_type="frequency"), "real"),
    (fr.LogisticRegression(C=np.inf), "binary"),
    (fr.PoissonRegressor(alpha=0), "count offset"),
    (fr.PoissonRegressor(alpha=0, fit_intercept=False), "count"),
]


def genotypes(rng, n, count):
    """Common and rare, with -1 for a gap in every other one."""
    G = rng.binomial(2, np.geomspace(0.9, 0.002, count), (n, count)).astype(np.int8)
    G[:, ::2][rng.random(G[:, ::2].shape) < 0.05] = -1
    return G


def assert_equals_whole_fits(fits, model, G, y, C, rtol, **arguments):
    """`fit_batch` is tested against the single fits."""
    X = [np.column_stack([C, np.where(g == -1, 0, g)]) for g in G.T]
    weights = (G.T != -1) * arguments.pop("sample_weight", 1.0)
    listed = {name: [own] * len(X) for name, own in arguments.items()}
    whole = fr.fit_batch(model, X, y, weights, **listed)
    assert_array_equal(fits.status, whole.status)
    assert_array_equal(fits.n, whole.n)
    for name in ("coef", "stderr", "intercept", "intercept_stderr", "r2", "sigma", "df_resid"):
        expected = getattr(whole, name)
        expected = expected[:, -1:] if expected.ndim == 2 else expected
        assert_allclose(getattr(fits, name), expected, rtol, rtol / 10, err_msg=name)
    assert np.isfinite(fits.coef[fits.status == fr.Status.OK]).all()
    assert np.mean(fits.status == fr.Status.OK) > 0.4


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("model", "kind"), PLAIN, ids=str)
def test_common_rare_and_constant_columns(rng, monkeypatch, model, kind, weighted):
    C, y, arguments = sample(rng, 500, kind, weighted)
    G = genotypes(rng, 500, 60)
    G[:, 1], G[:, 3], G[:, 5], G[:, 7] = 0, 2, -1, 2 - G[:, 51]
    monkeypatch.setattr(scheduler, "fit_one", lambda *_, **__: pytest.fail("in Python"))
    fits = fr.fit_scan(model, G, y, C, gap=-1, **arguments)
    assert_equals_whole_fits(fits, model, G, y, C, 1e-9 if kind == "real" else 5e-6, **arguments)


@pytest.mark.parametrize(("model", "kind"), [*COMPILED, (fr.BayesianRidge(), "real")], ids=str)
def test_every_model(rng, model, kind):
    C, y, arguments = sample(rng, 300, kind, True)
    G = genotypes(rng, 300, 12)[:, :6]
    fits = fr.fit_scan(model, G, y, C[:, :2], gap=-1, **arguments)
    assert_equals_whole_fits(fits, model, G, y, C[:, :2], 5e-6, **arguments)


@pytest.mark.parametrize(("model", "kind"), PLAIN[::3], ids=str)
@pytest.mark.parametrize("covariates", [0, 30, "dependent", "far"])
def test_awkward_covariates_and_columns(rng, model, kind, covariates):
    C, y, _ = sample(rng, 400, kind, False)
    wide = rng.standard_normal((400, 30))
    C = {0: C[:, :0], 30: wide, "dependent": C[:, [0, 1, 1]], "far": C + 1e7}[covariates]
    G = rng.standard_normal((400, 12))
    G[:, 0] += 1e8
    G[:, 1] = wide[:, 0] + 1e-6 * G[:, 1]
    G[:, 2] = wide[:, 1]
    G[5:, 3] = -1
    G[0, 4] = 1e3
    G[:, 5] *= 1e-120
    fits = fr.fit_scan(model, G, y, C if C.size else None, gap=-1)
    if covariates == "dependent":
        assert (fits.status != fr.Status.OK).all()
        assert_close(fits.coef[6:], fr.fit_scan(model, G, y, C[:, :2]).coef[6:], 1e-6)
    else:
        assert_equals_whole_fits(fits, model, G, y, C, 5e-6)


@pytest.mark.parametrize(("model", "kind"), PLAIN[::3], ids=str)
def test_every_form_of_G(rng, tmp_path, model, kind):
    C, y, _ = sample(rng, 333, kind, False)
    G = genotypes(rng, 333, 70)
    floats = np.where(G < 0, np.nan, G)
    np.save(tmp_path / "G.npy", G.T.copy())
    expected = fr.fit_scan(model, G, y, C, gap=-1)
    forms = [
        np.load(tmp_path / "G.npy", mmap_mode="r").T,
        floats.astype(np.float32),
        np.ma.masked_equal(G, -1),
        sparse.csc_array(G),
        sparse.csr_matrix(floats),
        da.from_array(G, chunks=(100, 30)),
        pd.DataFrame(floats).astype("Int8"),
        pl.DataFrame(floats, nan_to_null=True),
    ]
    for form in forms:
        fits = pickle.loads(pickle.dumps(fr.fit_scan(model, form, y, C, gap=-1)))
        assert_array_equal(fits.n, expected.n)
        assert_allclose([fits.coef, fits.stderr], [expected.coef, expected.stderr], 1e-6, 1e-9)
    assert fits["column_3"].coef == fits.coef[3]
    assert_array_equal(fr.fit_scan(model.set_params(n_jobs=3), G, y, C, gap=-1).coef, expected.coef)


def test_covariates_in_a_formula_and_false_discoveries(rng):
    n = 400
    G = genotypes(rng, n, 50)
    people = pd.DataFrame({"age": rng.normal(50, 9, n), "site": rng.choice(list("abc"), n)})
    people["height"] = G[:, 9] + people.age / 9 + rng.standard_normal(n)
    people.loc[:5, "age"] = people.loc[9, "height"] = np.nan
    model = fr.LinearRegression(formula="height ~ age + site", missing="drop")
    fits = fr.fit_scan(model, G, covariates=people, gap=-1)
    single = fr.LinearRegression(formula="height ~ age + site + g", missing="drop")
    table = single.fit(people.assign(g=np.where(G[:, 8] < 0, np.nan, G[:, 8]))).summary()
    assert_close(fits.summary().pvalue[8], table.pvalue[[0, -1]])
    plain = fits.summary().pvalue[:, 1]
    for adjust, method in (("fdr", "fdr_bh"), ("bonferroni", "bonferroni")):
        adjusted = fits.summary(adjust=adjust).pvalue[plain >= 0, 1]
        assert_close(adjusted, multipletests(plain[plain >= 0], method=method)[1])


def test_G_is_not_copied(rng):
    G = rng.integers(3, size=(4000, 10_000), dtype=np.int8)
    C, y, _ = sample(rng, 4000, "real", False)
    model = fr.LinearRegression(n_jobs=2)
    fr.fit_scan(model, G[:, :9], y, C)
    tracemalloc.start()
    fr.fit_scan(model, G, y, C)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < G.nbytes / 4


def test_bad_input_is_named(rng):
    C, y, _ = sample(rng, 50, "real", False)
    G = rng.standard_normal((50, 4))
    model = fr.LinearRegression()
    with pytest.raises(ValueError, match="G has 49 rows"):
        fr.fit_scan(model, G[1:], y, C)
    with pytest.raises(ValueError, match="one y"):
        fr.fit_scan(model, G, C)
    with pytest.raises(TypeError, match="cannot predict"):
        fr.fit_scan(model, G, y).predict(G)
    G[7, 2] = np.inf
    with pytest.raises(ValueError, match=r"G contains .*column 2, row 7"):
        fr.fit_scan(model, G, y, C)
