"""Many fits against loops, plink2 and polars-ds: python -m bench.many [name ...].

Each line gives both times, their ratio, and the median relative difference between the results.
"""

import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import polars as pl
import polars_ds
import statsmodels.api as sm
from sklearn import linear_model

import fastreg as fr

from .large import timed
from .provenance import machine
from .report import duration
from .timing import restart_with_blas_at_full_speed

_PEOPLE = 5000
_COVARIATES = 10


def _compare(title, ours, peers):
    """Each call returns the same figures."""
    ours()
    seconds, found = timed(ours, 3)
    for name, call in peers.items():
        theirs, expected = min((timed(call, 1) for _ in range(2)), key=lambda run: run[0])
        gap = np.nanmedian(np.abs(found - expected) / np.abs(expected).clip(1e-300))
        print(
            f"{title}: {duration(seconds)}; {name} {duration(theirs)}, {theirs / seconds:.1f}x; "
            f"median difference {gap:.0e}",
            flush=True,
        )


def _against_classical(title, fit, clusters):
    def seconds(kind, **arguments):
        call = partial(fit, fr.LinearRegression(cov_type=kind), **arguments)
        call()
        return timed(call, 7)[0]

    base = seconds("classical")
    costs = {kind: seconds(kind) for kind in ("HC1", "HC3", "HAC")}
    costs["clustered"] = seconds("classical", clusters=clusters)
    shares = ", ".join(f"{kind} {own / base:.1f}" for kind, own in costs.items())
    print(f"{title}: classical {duration(base)}; times as long: {shares}", flush=True)


def _problems(rng, count, n, p):
    X = rng.standard_normal((count, n, p))
    return X, X @ rng.standard_normal(p) / p**0.5


def robust(rng):
    X, scores = _problems(rng, 5000, 40, 5)
    y = scores + rng.standard_normal(scores.shape)
    rows = {"X": X.reshape(-1, 5), "y": y.ravel(), "groups": np.arange(y.size) // 40}
    clusters = rng.integers(10, size=y.size)
    _against_classical("5,000 groups of 40 × 5", partial(fr.fit_groups, **rows), clusters)
    rows = {"X": rng.standard_normal((200, 5)), "y": rng.standard_normal((20_000, 200))}
    _against_classical("20,000 targets on 200 × 5", partial(fr.fit_batch, **rows), clusters[:200])


def _each(fit, X, y, n_jobs=-1):
    calls = (joblib.delayed(fit)(*rows) for rows in zip(X, y, strict=True))
    return np.array(joblib.Parallel(n_jobs)(calls))


def _poisson_errors(X, y):
    return sm.GLM(y, sm.add_constant(X), sm.families.Poisson()).fit().bse[1:]


def _coefficients(model, X, y):
    return model.fit(X, y).coef_


def poisson(rng):
    X, scores = _problems(rng, 5000, 100, 5)
    y = rng.poisson(np.exp(scores / 2))
    loop = partial(_each, _poisson_errors, X, y)
    _compare(
        "5,000 Poisson fits of 100 × 5",
        lambda: fr.fit_batch(fr.PoissonRegressor(alpha=0), X, y).stderr,
        {"statsmodels loop": partial(loop, 1), "under joblib": loop},
    )


def tuned(rng):
    for name, count, settings in (
        ("RidgeCV", 10_000, {"alphas": np.geomspace(1e-3, 1e3, 25)}),
        ("LassoCV", 1000, {}),
    ):
        X, scores = _problems(rng, count, 100, 8)
        y = scores + rng.standard_normal(scores.shape)
        rows = X.reshape(-1, 8), y.ravel(), np.arange(y.size) // 100
        ours = partial(fr.fit_groups, getattr(fr, name)(**settings), *rows)
        theirs = partial(_coefficients, getattr(linear_model, name)(**settings))
        _compare(
            f"{name} for {count:,} groups of 100 × 8",
            lambda ours=ours: ours().coef,
            {"scikit-learn under joblib": partial(_each, theirs, X, y)},
        )


def _genotypes(rng, count, frequencies):
    """A variant's values lie together, as in a genotype file."""
    G = np.empty((count, _PEOPLE), np.int8)
    for variant, frequency in zip(G, rng.uniform(*frequencies, count), strict=True):
        variant[:] = (rng.random((2, _PEOPLE), np.float32) < frequency).sum(axis=0)
    return G.T


def _plink(folder, G, y, C):
    """Writes its files, and returns a call that gives each variant's standard error."""
    stem = str(Path(folder, "scan"))
    codes = np.array([3, 2, 0], np.uint8)[G.T].reshape(G.shape[1], -1, 4)
    packed = codes @ np.array([1, 4, 16, 64], np.uint8)
    Path(f"{stem}.bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
    Path(f"{stem}.bim").write_text("".join(f"1 v{j} 0 {j + 1} A C\n" for j in range(G.shape[1])))
    Path(f"{stem}.fam").write_text("".join(f"0 p{i} 0 0 0 {y[i]}\n" for i in range(len(y))))
    people = pl.DataFrame({"#IID": [f"p{i}" for i in range(len(y))]})
    people.hstack(pl.DataFrame(C)).write_csv(f"{stem}.cov", separator="\t")
    command = ["plink2", "--bfile", stem, "--covar", f"{stem}.cov", "--out", stem]
    command += ["--glm", "hide-covar", "cols=beta,se,p", *["no-firth"] * (y.dtype.kind == "i")]

    def run():
        subprocess.run(command, check=True, capture_output=True)
        (report,) = Path(folder).glob("*.glm.*")
        return pl.read_csv(report, separator="\t", null_values="NA", columns=["SE"])[
            "SE"
        ].to_numpy()

    return run


def _blocked_numpy(G, y, C, block):
    """Frisch-Waugh-Lovell, without a check for gaps."""
    basis = np.linalg.qr(np.column_stack([np.ones(len(y)), C]))[0]
    residual = y - basis @ (basis.T @ y)
    both = np.column_stack([basis, residual])
    errors = []
    for first in range(0, G.shape[1], block):
        columns = G[:, first : first + block].T.astype(np.float64)
        products = columns @ both
        left = np.vecdot(columns, columns) - np.vecdot(products[:, :-1], products[:, :-1])
        rest = residual @ residual - products[:, -1] ** 2 / left
        errors.append(np.sqrt(rest / (len(y) - both.shape[1]) / left))
    return np.concatenate(errors)


def linear_scan(rng):
    G = _genotypes(rng, 100_000, (0.05, 0.5))
    C = rng.standard_normal((_PEOPLE, _COVARIATES))
    y = C.sum(axis=1) / 3 + rng.standard_normal(_PEOPLE)

    def ours():
        return fr.fit_scan(fr.LinearRegression(), G, y, C).stderr[:, 0]

    peers = {f"NumPy in blocks of {k}": partial(_blocked_numpy, G, y, C, k) for k in (16, 64, 512)}
    with tempfile.TemporaryDirectory() as folder:
        _compare("Linear scan of 100k", ours, peers | {"plink2": _plink(folder, G, y, C)})
    tracemalloc.start()
    ours()
    print(f"Its extra memory: {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
    tracemalloc.stop()


def logistic_scan(rng):
    C = rng.standard_normal((_PEOPLE, _COVARIATES))
    y = 1 + (C.sum(axis=1) / 3 - 1 + rng.logistic(size=_PEOPLE) > 0)
    for name, frequencies in {"common": (0.05, 0.5), "rare": (0.0002, 0.005)}.items():
        G = _genotypes(rng, 20_000, frequencies)
        ours = partial(fr.fit_scan, fr.LogisticRegression(C=np.inf), G, y, C, verbose=False)
        with tempfile.TemporaryDirectory() as folder:
            _compare(
                f"Logistic scan of 20k {name} variants",
                lambda ours=ours: ours().stderr[:, 0],
                {"plink2": _plink(folder, G, y, C)},
            )


def panel(rng):
    firms, days, window = 3000, 1667, 250
    order = rng.permutation(firms * days)
    frame = pl.DataFrame(rng.standard_normal((len(order), 4)), ["a", "b", "c", "y"])
    frame = frame.with_columns(firm=order // days, day=pl.Series(order % days).cast(pl.Date))
    checked = np.flatnonzero(order % days >= window)[:100]

    def ours():
        fits = fr.fit_rolling(
            fr.LinearRegression(), frame, "y", f"{window}d", times="day", groups="firm"
        )
        return fits.coef[checked]

    rolled = polars_ds.rolling_lin_reg(*"abc", target="y", window_size=window, add_bias=True)

    def in_place():
        fits = frame.select(rolled.over("firm", order_by="day")).to_series()
        return np.array(fits.gather(checked).struct.field("coeffs").to_list())[:, :-1]

    def sorted_first():
        fits = frame.sort("firm", "day").select(rolled.over("firm")).to_series()
        return np.array(fits.gather(order[checked]).struct.field("coeffs").to_list())[:, :-1]

    peers = {"polars-ds": in_place, "polars-ds after a sort": sorted_first}
    _compare("Rolling fits in 3,000 groups of a shuffled 5M × 3 panel", ours, peers)


def main():
    restart_with_blas_at_full_speed()
    warnings.simplefilter("ignore")
    print(machine())
    for part in (robust, poisson, tuned, linear_scan, logistic_scan, panel):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part(np.random.default_rng(0))


if __name__ == "__main__":
    main()
