"""The jobs of categories and polynomials."""

from functools import partial

from .base import Job
from .least_squares import linear


def _categories(rng, small):
    data = linear(1_000_000, 10, rng, small, kind="pandas", categories={})
    for name, count in {"c0": 10, "c1": 40, "c2": 150}.items():
        codes = data.options["categories"][name] = rng.integers(count, size=len(data.y))
        data.y += rng.standard_normal(count)[codes]
    return data


def jobs():
    title = "Frame to summary, 1M rows, 200 levels"
    yield Job("categories", title, "categories", _categories, 3, digits=6)
    generate = partial(linear, 1_000_000, 8)
    yield Job("polynomial", "Degree 3 on 1M × 8", "polynomial", generate, 4, digits=8)
