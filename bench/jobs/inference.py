"""The jobs of inference: errors, the bootstrap and Bayesian ridge."""

from functools import partial

from .base import Job
from .least_squares import linear


def _summary(cov_type, rng, small):
    data = linear(1_000_000, 50, rng, small, cov_type=cov_type)
    if cov_type == "cluster":
        count = 30 if small else 1000
        clusters = data.options["clusters"] = rng.integers(count, size=len(data.y))
        data.y += rng.standard_normal(count)[clusters]
    return data


def _bootstrap(shape, rng, small):
    return linear(*shape, rng, small, resamples=10 if small else 1000)


def jobs():
    for cov_type, title, target in (
        ("classical", "classical", 50),
        ("HC3", "HC3", 10),
        ("cluster", "1000 clusters", 10),
    ):
        name, title = f"summary-{cov_type.lower()}", f"OLS with summary 1M × 50, {title}"
        yield Job(name, title, "summary", partial(_summary, cov_type), target)
    for name, size, shape, target in (
        ("small", "200 × 5", (200, 5), 5),
        ("medium", "10k × 20", (10_000, 20), 8),
        ("large", "200k × 50", (200_000, 50), 5),
    ):
        title, generate = f"1000 resamples of {size}", partial(_bootstrap, shape)
        yield Job(f"bootstrap-{name}", title, "bootstrap", generate, target, tiny=name != "large")
    generate = partial(linear, 500_000, 50)
    yield Job("bayesian-ridge", "BayesianRidge 500k × 50", "bayesian_ridge", generate, 25)
