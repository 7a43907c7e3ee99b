"""Every benchmark job, defined once for the race and for asv."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from . import batch_workloads, glm_workloads, inference_workloads, lasso_workloads, table_workloads


@dataclass
class Data:
    X: Any
    y: Any
    options: dict[str, Any] = field(default_factory=dict)  # settings that every contender gets


@dataclass(frozen=True)
class Job:
    name: str
    title: str
    task: str  # the function that each peer's adapter must have to take part
    make: Callable[[], Data]
    target: float | None = None  # the ratio to the fastest peer that we aim for
    digits: float = 9.0  # a peer counts only if it is this accurate
    without: tuple[str, ...] = ()  # peers that do not count here
    patience: float = 25.0  # seconds after which a contender is stopped
    skipped: tuple[str, ...] = ()  # peers that are not run, being far behind on a like job


def linear(n, p, targets=None, condition=None, weighted=False, kind="C", **options):
    """Gaussian columns with means of order one, and noise of a fifth of the signal."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    if condition:
        rotation = np.linalg.qr(rng.standard_normal((p, p)))[0]
        X = X @ (np.geomspace(1, 1 / condition, p)[:, None] * rotation)
    X += rng.standard_normal(p) * X[:1000].std(axis=0)
    signal = X @ rng.standard_normal((p, targets) if targets else p)
    y = 3 + signal + 0.2 * signal.std() * rng.standard_normal(signal.shape)
    options["sample_weight"] = rng.uniform(0.1, 2, n) if weighted else None
    return Data(as_kind(X, kind), y, options)


def as_kind(X, kind):
    if kind in ("C", "F"):
        return np.asarray(X, order=kind)
    if kind == "float32":
        return X.astype(np.float32)
    columns = {f"x{j}": column for j, column in enumerate(np.ascontiguousarray(X.T))}
    if kind == "pandas":
        import pandas as pd

        return pd.DataFrame(columns)
    if kind == "polars":
        import polars as pl

        return pl.DataFrame(columns)
    import pyarrow as pa

    # In chunks, as a Parquet reader leaves it.
    return pa.Table.from_batches(pa.table(columns).to_batches(2**17))


def _least_squares(name, title, n, p, target=None, digits=9.0, without=(), **shape):
    make, skipped = partial(linear, n, p, **shape), ("statsmodels", "lstsq") if shape else ()
    return Job(name, title, "least_squares", make, target, digits, without, skipped=skipped)


def _lasso_data(shape, correlation, path):
    X, y = lasso_workloads.design(*shape, correlation)
    largest = np.abs(X.T @ y).max() / len(y)
    # As glmnet does, stop a wide path before it interpolates.
    fractions = np.geomspace(1, 1e-2 if X.shape[1] > len(y) else 1e-3, 100) if path else [1 / 20]
    return Data(X, y, {"alphas": largest * np.array(fractions)})


def _lasso_jobs():
    shapes = [
        ("tall", "100k × 200", (100_000, 200), 2),
        ("wide", "500 × 20k", (500, 20_000), 2),
        ("square", "5000 × 2000", (5000, 2000), 3),
        ("sparse", "sparse 20k × 50k", (20_000, 50_000), 2),
    ]
    for path, kind, title in ((True, "path", "Lasso path"), (False, "lasso", "Lasso")):
        for name, size, shape, target in shapes:
            for correlation in (None,) if name == "sparse" else (0.5, 0.95):
                suffix = f"-{round(100 * correlation)}" if correlation else ""
                yield Job(
                    f"{kind}-{name}{suffix}",
                    f"{title} {size}" + (f", correlation {correlation}" if correlation else ""),
                    "lasso",
                    partial(_lasso_data, shape, correlation, path),
                    target if path else 2,
                    digits=3,
                )


def _validation_data(**options):
    return Data(*lasso_workloads.design(500_000, 50, 0.5, order="C"), options)


_KINDS = {"F": "F order", "float32": "float32", "pandas": "pandas", "polars": "polars"}
_BARE = ("normal_equations",)

JOBS = {
    job.name: job
    for job in [
        _least_squares("ols-tall", "OLS 1M × 100", 1_000_000, 100, 3),
        _least_squares("ols-thin", "OLS 2M × 20", 2_000_000, 20, 3),
        _least_squares("ols-300", "OLS 200k × 300", 200_000, 300, 1.5),
        _least_squares("ols-1000", "OLS 50k × 1000", 50_000, 1000, 1),
        _least_squares("ols-wide", "OLS 500 × 20k", 500, 20_000, 1, without=_BARE),
        _least_squares("ols-small", "OLS 1000 × 10", 1000, 10, without=(*_BARE, "lstsq")),
        *(
            _least_squares(f"ols-{kind.lower()}", f"OLS 1M × 100, {title}", 10**6, 100, kind=kind)
            for kind, title in (_KINDS | {"arrow": "Arrow"}).items()
        ),
        _least_squares("ols-weighted", "OLS 1M × 100, weights", 10**6, 100, weighted=True),
        _least_squares("ols-targets", "OLS 100k × 50, 200 targets", 100_000, 50, targets=200),
        _least_squares(
            "ols-ill", "OLS 1M × 100, condition 1e6", 10**6, 100, None, 8, condition=1e6
        ),
        _least_squares("ridge-tall", "Ridge 1M × 100", 1_000_000, 100, 3, alpha=1.0),
        _least_squares("ridge-wide", "Ridge 500 × 20k", 500, 20_000, 1, without=_BARE, alpha=1.0),
        Job("predict-tall", "Predict 1M × 100", "predict", partial(linear, 10**6, 100)),
        *_lasso_jobs(),
        Job("lasso-cv", "LassoCV 500k × 50, 5 folds", "lasso_cv", _validation_data, 20, 3),
        Job(
            "ridge-cv",
            "RidgeCV 500k × 50, 20 values",
            "ridge_cv",
            partial(_validation_data, alphas=np.geomspace(0.01, 1e5, 20)),
            15,
        ),
        *inference_workloads.jobs(Job, linear),
        *glm_workloads.jobs(Job, Data),
        *batch_workloads.jobs(Job, Data),
        *table_workloads.jobs(Job, Data, linear),
    ]
}
