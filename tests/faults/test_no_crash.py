"""No crash, hang or bare failure."""

import pickle
import pickletools
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import psutil
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import fastreg as fr
from fastreg import _machine, _versions

from .common import S, ols, panel

linux = pytest.mark.skipif(not psutil.LINUX, reason="needs Linux's memory limits")


def spoilt(form, change):
    matrix = sparse.csr_array(np.arange(1.0, 25).reshape(8, 3)).asformat(form)
    change(matrix)
    return matrix


@pytest.mark.parametrize(
    "X",
    [
        spoilt("csr", lambda m: m.indices.__iadd__(1)),
        spoilt("csc", lambda m: m.indices.__iadd__(1)),
        spoilt("bsr", lambda m: m.indices.__iadd__(3)),
        spoilt("coo", lambda m: m.row.__iadd__(1)),
        spoilt("csr", lambda m: m.indices.__isub__(1)),
        spoilt("csr", lambda m: m.indptr.__iadd__(1)),
        spoilt("csr", lambda m: m.indptr.put(3, 10**6)),
    ],
    ids=range(7),
)
def test_sparse_indices_are_checked(X):
    fitted = fr.Ridge().fit(np.eye(3), np.ones(3))
    for call in (fr.Lasso().fit, fr.LogisticRegression().fit, lambda X, y: fitted.predict(X)):
        with pytest.raises(ValueError, match="sparse matrix"):
            call(X, S.y > 4)


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_children_forked_during_fits_can_fit(run_python):
    script = """
        import os, signal, sys, threading, warnings
        import numpy as np, pandas as pd, fastreg as fr
        warnings.simplefilter("ignore")
        sys.setswitchinterval(1e-5)
        frame = pd.DataFrame(np.random.default_rng(0).random((50, 3)), columns=list("abc"))
        def fit():
            fr.LinearRegression(formula="a ~ b + scale(c)").fit(frame).summary()
        def keep_fitting():
            while True:
                fit()
        fit()
        threading.Thread(target=keep_fitting, daemon=True).start()
        failed = 0
        for _ in range(60):
            if not (child := os.fork()):
                signal.alarm(20)
                fit()
                os._exit(0)
            failed += os.waitpid(child, 0)[1] != 0
        print(failed, flush=True)
        os._exit(0)
    """
    assert run_python(script) == "0"


@linux
def test_huge_settings_are_refused_before_they_fill_memory(run_python):
    script = """
        import resource, numpy as np, pandas as pd, psutil, fastreg as fr
        from scipy import sparse
        X, y = np.random.default_rng(0).random((300, 40)), np.arange(300) % 2
        fr.LassoCV().fit(X, y), fr.LogisticRegression().fit(X, y)
        cap = psutil.Process().memory_info().vms + 2**31
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        before, huge = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, 10**9
        models = [
            fr.LassoCV(alphas=huge), fr.ElasticNetCV(alphas=range(1, huge)), fr.RidgeCV(huge),
            fr.LogisticRegressionCV(Cs=huge), fr.LassoCV(cv=huge), fr.RidgeCV(cv=huge),
            fr.LogisticRegressionCV(cv=huge), fr.PolynomialRegression(range(1, huge)),
            fr.PolynomialRegression(huge), fr.PolynomialRegression(90),
            fr.PolynomialRegression(range(1, 3), cv=huge),
        ]
        calls = [lambda m=m: m.fit(X, y) for m in models]
        calls += [lambda m=m: m.fit_stream([(X, y)]) for m in models]
        calls += [
            lambda: fr.lasso_path(X, y, alphas=huge),
            lambda: fr.lasso_path(np.tile(X, 200), y, alphas=100_000),
            lambda: fr.Ridge(formula=f"~ bs(x, df={huge})").fit(pd.DataFrame({"x": X[:, 0]}), y),
            lambda: fr.LogisticRegression(multi_class="ovr").fit(
                sparse.eye_array(600, 2**19, format="csr"), np.arange(600) % 300
            ),
            lambda: fr.PolynomialFeatures(huge).fit(X),
            lambda: fr.PolynomialFeatures(range(1, huge)).fit(X),
            lambda: fr.PolynomialFeatures((1, huge)).fit(X),
            lambda: fr.bootstrap(fr.Ridge(), X, y, n_resamples=huge),
        ]
        for at, call in enumerate(calls):
            try:
                call()
                print("fitted", at)
            except ValueError:
                pass
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 300_000)
    """
    assert run_python(script) == "True"


@linux
def test_mapped_pages_do_not_count_against_a_container(tmp_path, monkeypatch):
    mapped = np.memmap(tmp_path / "rows", np.uint8, "w+", shape=2**28)
    mapped[::4096] = 1
    limit = Path(tmp_path, "memory.max")
    limit.write_text(str(psutil.Process().memory_info().rss))
    monkeypatch.setattr(_machine, "_CONTAINER_LIMIT", limit)
    _machine.require_memory(2**27, "This")
    with pytest.raises(fr.MemoryLimitError):
        _machine.require_memory(2**32, "This")


def test_progress_without_a_terminal(monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    assert_allclose(ols("y ~ x").fit_stream([S], verbose=True).coef_, ols("y ~ x").fit(S).coef_)


def test_a_class_may_be_named_record():
    model = fr.LogisticRegression(class_weight={"record": 2, "other": 1})
    model.fit(S[["x"]], np.where(S.y > 4, "record", "other"))
    assert pickle.loads(pickle.dumps(model)).class_weight == model.class_weight


def reopened(stored):
    text = pickle.dumps(stored)
    words = [x for _, x, _ in pickletools.genops(text) if isinstance(x, str)]
    foreign = ("pandas", "polars", "pyarrow", "formulaic", "zoneinfo", "pytz", "fastreg.")
    assert not [word for word in words if word.startswith(foreign)]
    return pickle.loads(text)


KEYS = {
    "zoned": lambda x: x.t.dt.floor("20D").dt.tz_localize("Europe/Oslo"),
    "offset": lambda x: x.t.dt.floor("20D").dt.tz_localize("+05:30"),
    "polars": lambda x: pl.Series(x.t.dt.floor("20D").dt.tz_localize("Europe/Oslo")),
    "period": lambda x: x.t.dt.to_period("M"),
    "interval": lambda x: pd.cut(x.z, 3),
    "dated interval": lambda x: pd.cut(x.t, 3),
    "several": lambda x: pd.DataFrame(
        {"m": x.t.dt.to_period("M"), "z": pd.cut(x.z, 2), "f": x.flag}
    ),
}


@pytest.mark.parametrize("keys", KEYS.values(), ids=KEYS)
def test_stored_keys_are_plain_values(rng, keys):
    frame, model = panel(rng), fr.LinearRegression()
    X, groups = frame[["x"]], keys(frame)
    fits = fr.fit_groups(model, X, frame.y, groups)
    again = reopened(fits)
    assert again.keys.tolist() == fits.keys.tolist()
    assert str(again) == str(fits)
    assert_allclose(again.predict(X, groups), fits.predict(X, groups))
    if isinstance(groups, pd.Series):
        windows = fr.fit_rolling(model, X.set_index(groups), frame.y.to_numpy(), 9)
        assert reopened(windows).to_frame().index.tolist() == groups.tolist()
        classifier = fr.LogisticRegression(class_weight={groups[0]: 2}).fit(X, groups)
        assert reopened(classifier).score(X, groups) == classifier.score(X, groups)


def test_what_a_formula_learnt_is_plain_and_never_learnt_again(rng):
    frame = panel(rng).assign(t=lambda x: x.t.dt.tz_localize("Asia/Tokyo"))
    for term in ("scale(x)", "I(t - t.min())", "g.map(z.groupby(g).mean())", "I(x - x.iloc[0])"):
        model = ols(f"y ~ {term}").fit(frame)
        stored = reopened(model)
        assert_allclose(stored.predict(frame[9:12]), model.predict(frame)[9:12])
        stored._schema.x.state.clear()
        with pytest.raises(ValueError, match="has not kept it"):
            stored.predict(frame[9:12])


@pytest.mark.parametrize(
    ("library", "old", "source"),
    [(pl, "1.30.0", pl.LazyFrame), (pl, "1.30.0", pl.DataFrame), (pa, "17.0.0", pa.table)],
)
def test_old_libraries_are_named(monkeypatch, library, old, source):
    rows = source({"x": [1.0, 2, 3], "y": [1.0, 3, 4]})
    monkeypatch.setattr(library, "__version__", old)
    _versions.require_version.cache_clear()
    with pytest.raises(ImportError, match=rf"needs {library.__name__} \d+\.\d+ or later.*{old}"):
        fr.Ridge().fit_stream(rows, "y")
