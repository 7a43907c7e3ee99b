"""Frames with many levels against their own dummies, and one row: python -m bench.levels."""

import tracemalloc
import warnings
from functools import partial

import numpy as np
from sklearn import linear_model

import fastreg as fr

from .jobs.tables import levels, one_hot
from .large import timed
from .provenance import machine
from .report import duration
from .timing import restart_with_blas_at_full_speed

_SIZES = (10**5, 100), (10**6, 100), (10**6, 10**4), (10**7, 10**6)


def _against_dummies(n, count, name):
    data = levels(n, count, name, np.random.default_rng(0), False)
    frame = data.framed().X
    model = getattr(fr, name)(**data.options["settings"])
    repeats = 3 if n < 10**7 else 1
    ours, theirs = (
        timed(partial(model.fit, X, data.y), repeats)[0] for X in (frame, one_hot(data))
    )
    tracemalloc.start()
    model.fit(frame, data.y)
    share = tracemalloc.get_traced_memory()[1] / frame.memory_usage(deep=True).sum()
    tracemalloc.stop()
    print(
        f"{name}, {n:,} rows, {count:,} levels: {duration(ours)}, {ours / theirs:.2f} of the time "
        f"as CSR, and {share:.1f} of the frame's memory",
        flush=True,
    )


def _one_row():
    import polars as pl

    data = levels(10**5, 10**4, "Ridge", np.random.default_rng(0), False).framed()
    numbers = data.X.iloc[:, :5]
    ours, theirs = fr.Ridge().fit(data.X, data.y), linear_model.Ridge().fit(numbers, data.y)
    for name, kind in {"pandas": lambda rows: rows, "polars": pl.from_pandas}.items():
        one, other = (
            timed(partial(model.predict, kind(X[:1])), 500)[0]
            for model, X in ((ours, data.X), (theirs, numbers))
        )
        print(f"One {name} row: {duration(one)}; scikit-learn without categories {duration(other)}")


def main():
    restart_with_blas_at_full_speed()
    warnings.simplefilter("ignore")
    print(machine())
    _one_row()
    for size in _SIZES:
        for name in ("Ridge", "Lasso", "LogisticRegression"):
            _against_dummies(*size, name)


if __name__ == "__main__":
    main()
