"""Data, and the ways to cut it up."""

import itertools

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose


def problem(rng, n=600, kind="plain"):
    """X, and targets of every family."""
    Z = rng.normal(size=(n, 4))
    score = Z @ [1.0, -0.5, 0.25, 0.0]
    X = {
        "plain": Z,
        "offset": Z * [1, 1e-6, 1e5, 1] + [1.7e9, 0, 0, -1e6],
        "ill": np.column_stack([Z[:, :3], Z[:, 0] + 1e-6 * Z[:, 3]]),
        "sorted": Z,
    }[kind]
    targets = {
        "real": score + rng.normal(size=n),
        "two": np.column_stack([score, 1e6 - score]) + rng.normal(size=(n, 2)),
        "binary": np.where(score + rng.logistic(size=n) > 0, "yes", "no"),
        "classes": np.digitize(score + rng.logistic(size=n), [-1, 1]),
        "labels": (score[:, None] + rng.logistic(size=(n, 2)) > 0).astype(int),
        "count": rng.poisson(np.exp(score / 2)),
        "amount": rng.gamma(3, np.exp(score / 2)),
    }
    order = np.lexsort([score, targets["classes"]]) if kind == "sorted" else slice(None)
    return X[order], {name: y[order] for name, y in targets.items()}


def edges(n):
    """With an empty chunk, and one of a single row."""
    return [0, 1, 1, n // 7, n // 2, n // 2 + 3, n]


def as_stream(**arguments):
    cuts = edges(len(arguments["X"]))
    return [{k: x[a:b] for k, x in arguments.items()} for a, b in itertools.pairwise(cuts)]


def as_dask(**arguments):
    sizes = tuple(np.diff(edges(len(arguments["X"]))))
    return {k: da.from_array(x, (sizes, 2)[: x.ndim]) for k, x in arguments.items()}


def fit_in_chunks(model, way, **arguments):
    if way == "stream":
        return model.fit_stream(as_stream(**arguments))
    return model.fit(**as_dask(**arguments))


def fold_numbers(n, count):
    """As docs/large-data.md defines them, in Python's integers."""

    def splitmix(z):
        z = (z + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return z ^ z >> 31

    return np.array([(row - splitmix(row // count)) % count for row in range(n)])


def late_levels(rng, n=400):
    """A frame whose first rows have few of its levels."""
    group = np.sort(rng.choice(list("abcde"), n))[::-1]
    size = pd.Categorical(np.sort(rng.choice(["S", "M", "L"], n)), ["S", "M", "XL", "L"])
    frame = pd.DataFrame({"x": 1e4 + rng.normal(size=n), "g": group, "size": size})
    frame["z"], frame["k"] = rng.uniform(1, 2, n), rng.integers(3, size=n) + (np.arange(n) > 300)
    frame["y"] = frame.x - 1e4 + (frame.g == "b") + frame.z + rng.normal(size=n)
    return frame.assign(size=rng.permutation(size).tolist()).astype({"size": size.dtype})


def frames(frame, size=37):
    return [frame.iloc[start : start + size] for start in range(0, len(frame), size)]


def dask_frame(frame, parts=7):
    return dd.from_pandas(frame, npartitions=parts, sort=False)


def assert_same_fit(model, expected, X, rtol=1e-9, **options):
    assert model.terms_ == expected.terms_
    scores = (getattr(x, "decision_function", x.predict)(X, **options) for x in (model, expected))
    assert_allclose(*scores, rtol=rtol, atol=rtol)
    ours, theirs = model.summary(), expected.summary()
    assert ours.title == theirs.title
    assert_allclose(ours.stderr, theirs.stderr, rtol=100 * rtol)
    for name in ("loglik", "r2", "null_deviance"):
        if hasattr(theirs, name):
            assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=rtol, err_msg=name)
