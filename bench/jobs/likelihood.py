"""The jobs of logistic, softmax and Poisson regression, and of gradient descent."""

from functools import partial

import numpy as np
from scipy import sparse

from .base import Data, Job, shrink


def _generate(n, p, rng, small, *, family="logistic", classes=2, kind="dense", **options):
    """Neighbouring columns correlate at about a half, and scores have a deviation of 2."""
    n, p = shrink(n, p, small)
    if kind == "sparse":
        where = np.arange(n).repeat(30), (p * rng.random(30 * n) ** 2).astype(int)
        X = sparse.csr_matrix((rng.random(30 * n), where), shape=(n, p))
    else:
        X = rng.standard_normal((n, p))
        X[:, 1:] += X[:, :-1].copy()
        X /= X.std(axis=0)
    if kind == "rare":
        X[:, -10:] = rng.random((n, 10)) < np.geomspace(1e-4, 1e-2, 10)
    coef = rng.standard_normal((p, classes))
    coef *= rng.random((p, 1)) < (0.3 if options.get("l1_ratio") and not small else 1)
    scores = X @ coef
    scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    if family == "linear":
        return Data(X, scores[:, 0] + rng.standard_normal(n) / 2, options)
    if family == "poisson":
        return Data(X, rng.poisson(np.exp(1 + scores[:, 0] / 2)) * 1.0, {"alpha": 1e-4})
    scores = scores * np.sqrt(2) + rng.gumbel(size=scores.shape)
    if kind == "rare":
        margin = scores[:, 1] - scores[:, 0]
        return Data(X, (margin > np.quantile(margin, 0.995)).astype(int), options)
    return Data(X, scores.argmax(axis=1), options)


def jobs():
    tall = partial(_generate, 500_000, 50)
    softmax = partial(_generate, 200_000, 50, classes=10)
    penalised = partial(_generate, 100_000, 200, C=0.01, l1_ratio=1)
    thinly_filled = partial(_generate, 100_000, 20_000, kind="sparse")
    for name, title, target, generate in (
        ("tall", "Logistic 500k × 50", 6, tall),
        ("softmax", "Softmax 200k × 50, 10 classes", 4, softmax),
        ("rare", "Logistic 500k × 50, rare 1s and columns", 2, partial(tall, kind="rare")),
        ("1000", "Logistic 20k × 1000", 2, partial(_generate, 20_000, 1000)),
        ("l1", "Logistic 100k × 200, L1", 2, penalised),
        ("sparse", "Logistic, sparse 100k × 20k", 2, thinly_filled),
    ):
        yield Job(f"logistic-{name}", title, "logistic", generate, target, digits=5)
    small = partial(_generate, 1000, 10)
    yield Job("logistic-small", "Logistic 1000 × 10", "logistic", small, 3, digits=5, tiny=True)
    yield Job("poisson", "Poisson 500k × 50", "poisson", partial(tall, family="poisson"), 5, 5)

    for name, title, target, generate in (
        ("linear", "500k × 50", 10, partial(tall, family="linear")),
        ("binary", "500k × 50, 2 classes", 10, tall),
        ("softmax", "500k × 50, 10 classes", 5, partial(tall, classes=10)),
        ("sparse", "sparse 200k × 100k", 2, partial(_generate, 200_000, 100_000, kind="sparse")),
    ):
        yield Job(f"sgd-{name}", f"SGD to 0.1%, {title}", "sgd", generate, target, digits=3)
        title, generate = f"Default SGD to 1%, {title}", partial(generate, defaults=True)
        yield Job(f"sgd-{name}-default", title, "sgd", generate, digits=2)
