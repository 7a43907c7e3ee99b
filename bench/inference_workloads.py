"""The jobs of inference: errors, the bootstrap and Bayesian ridge."""

from functools import partial

import numpy as np


def jobs(Job, linear):
    """Made from the job class and the data maker of `workloads`, which lists them."""

    def clustered(n, p):
        data = linear(n, p, cov_type="cluster")
        rng = np.random.default_rng(1)
        clusters = data.options["clusters"] = rng.integers(1000, size=n)
        data.y += rng.standard_normal(1000)[clusters]
        return data

    shape = 1_000_000, 50
    for name, title, make, target, without in (
        (
            "classical",
            "classical",
            partial(linear, *shape, cov_type="classical"),
            50,
            ("pyfixest",),
        ),
        ("hc3", "HC3", partial(linear, *shape, cov_type="HC3"), 10, ()),
        ("cluster", "1000 clusters", partial(clustered, *shape), 10, ()),
    ):
        title = f"OLS with summary 1M × 50, {title}"
        yield Job(f"summary-{name}", title, "summary", make, target, without=without)
    for name, size, shape, target in (
        ("small", "200 × 5", (200, 5), 5),
        ("medium", "10k × 20", (10_000, 20), 8),
        ("large", "200k × 50", (200_000, 50), 5),
    ):
        make = partial(linear, *shape, resamples=1000)
        yield Job(
            f"bootstrap-{name}", f"1000 resamples of {size}", "bootstrap", make, target, patience=70
        )
    make = partial(linear, 500_000, 50)
    yield Job("bayesian-ridge", "BayesianRidge 500k × 50", "bayesian_ridge", make, 25)
