"""The jobs of many fits: batches, groups and rolling windows."""

from functools import partial

import numpy as np


def jobs(Job, Data):
    def make(shape, p, targets=(), shuffled=False, **options):
        """`shape` is (problems, rows), or (rows,) for windows."""
        rng = np.random.default_rng(0)
        X = rng.standard_normal((*shape, p)) + rng.standard_normal(p)
        signal = X @ rng.standard_normal((p, *targets))
        y = signal - signal.mean() + rng.logistic(size=signal.shape)
        y = (y > 0) * 1 if options.get("model") == "LogisticRegression" else y
        if not options.pop("grouped", False):
            return Data(X, y, options)
        order = rng.permutation(y.size) if shuffled else slice(None)
        options["groups"] = np.arange(shape[0]).repeat(shape[1])[order]
        return Data(X.reshape(-1, p)[order], y.ravel()[order], options)

    many, groups = ((20_000, 100), 8), partial(make, grouped=True)
    lasso, logistic = (
        partial(make, *many, model="Lasso"),
        partial(make, *many, model="LogisticRegression"),
    )
    for name, title, task, data, target in (
        ("batch", "20k fits of 100 × 8", "batch", partial(make, *many), 2),
        ("groups-sorted", "20k groups of 100 × 8, sorted", "groups", partial(groups, *many), 10),
        (
            "groups-shuffled",
            "20k groups of 100 × 8, shuffled",
            "groups",
            partial(groups, *many, shuffled=True),
            5,
        ),
        ("groups-tiny", "1M groups of 10 × 3", "groups", partial(groups, (10**6, 10), 3), None),
        ("groups-huge", "10 groups of 1M × 8", "groups", partial(groups, (10, 10**6), 8), None),
        (
            "rolling",
            "Rolling 1M × 5, window 250",
            "rolling",
            partial(make, (10**6,), 5, window=250),
            8,
        ),
        (
            "rolling-long",
            "Rolling 1M × 5, window 25k",
            "rolling",
            partial(make, (10**6,), 5, window=25_000),
            None,
        ),
        (
            "rolling-targets",
            "Rolling 5000 × 3, 500 targets",
            "rolling",
            partial(make, (5000,), 3, (500,), window=250),
            None,
        ),
    ):
        yield Job(name, title, task, data, target, digits=8)
    yield Job("batch-lasso", "20k Lasso fits of 100 × 8", "batch", lasso, 30, digits=3)
    yield Job("batch-logistic", "20k logistic fits of 100 × 8", "batch", logistic, 30, digits=3)
