"""The jobs of categories and polynomials."""

from functools import partial

import numpy as np
from scipy import sparse

from .base import Data, Job
from .least_squares import linear


def _categories(rng, small):
    data = linear(1_000_000, 10, rng, small, kind="pandas", categories={})
    for name, count in {"c0": 10, "c1": 40, "c2": 150}.items():
        codes = data.options["categories"][name] = rng.integers(count, size=len(data.y))
        data.y += rng.standard_normal(count)[codes]
    return data


def one_hot(data):
    """The numeric columns and a dummy for every level, as a CSR matrix."""
    levels = data.options["categories"].values()
    dummies = (sparse.eye_array(codes.max() + 1, format="csr")[codes] for codes in levels)
    return sparse.hstack([sparse.csr_array(data.X), *dummies], format="csr")


def levels(n, count, model, rng, small):
    """Five numeric columns, and two categories. The second has 20 levels of one size."""
    options = {"levels": count, "model": model}
    n, count = (2000, 30) if small else (n, count)
    X = rng.standard_normal((n, 5))
    uneven = np.append(np.arange(count), (count * rng.random(n - count) ** 2).astype(int))
    categories = {"c0": rng.permutation(uneven), "c1": rng.integers(20, size=n)}
    y = 0.3 * X.sum(axis=1) + rng.logistic(size=n)
    for codes in categories.values():
        y += rng.standard_normal(codes.max() + 1)[codes]
    # The Lasso's alpha keeps about half of the levels.
    settings = {"Lasso": {"alpha": 0.5 / count}}.get(model, {})
    options |= {"categories": categories, "settings": settings}
    return Data(X, (y > 0) * 1 if model == "LogisticRegression" else y, options, "pandas")


def _dummies(rng, small):
    data = levels(100_000, 1980, "Ridge", rng, small)
    return Data(one_hot(data)[:, 5:], data.y, data.options | {"categories": {}})


def jobs():
    for name, model, digits in (
        ("ridge", "Ridge", 5),
        ("lasso", "Lasso", 3),
        ("logistic", "LogisticRegression", 5),
    ):
        for size, count in {"100": 100, "10k": 10_000, "100k": 100_000}.items():
            if (name, size) == ("lasso", "100k"):  # no peer finishes in a minute
                continue
            title = f"{name.title()}, frame of 1M rows, {size} levels"
            generate = partial(levels, 10**6, count, model)
            yield Job(f"levels-{name}-{size}", title, "levels", generate, 5, digits)
    yield Job("ridge-dummies", "Ridge, sparse 100k × 2000 dummies", "levels", _dummies, 2, 5)
    title = "Frame to summary, 1M rows, 200 levels"
    yield Job("categories", title, "categories", _categories, 3, digits=6)
    generate = partial(linear, 1_000_000, 8)
    yield Job("polynomial", "Degree 3 on 1M × 8", "polynomial", generate, 4, digits=8)
