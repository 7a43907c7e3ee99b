"""The jobs of further GLM families, and of robust and quantile regression."""

from functools import partial

import numpy as np

from .base import Data, Job, shrink


def _tweedie(scores, rng):
    """Sums of exponential claims: a power of 1.5 and a dispersion of 2. A third or so are zero."""
    roots = np.exp(scores / 4)
    return rng.gamma(rng.poisson(roots), roots), {"power": 1.5, "alpha": 0}


def _probit(scores, rng):
    return (scores + rng.standard_normal(len(scores)) > 0) * 1.0, {}


def _negative_binomial(scores, rng, theta=2):
    return rng.poisson(rng.gamma(theta, np.exp(1 + scores / 2) / theta)) * 1.0, {}


def _huber(scores, rng):
    return scores + rng.standard_t(2, len(scores)), {"epsilon": 1.35, "alpha": 0}


def _quantile(scores, rng):
    """The noise grows with the scores, so the quantile's slopes are not the mean's."""
    noise = np.exp(scores / 4) * rng.standard_normal(len(scores))
    return scores + noise, {"quantile": 0.9, "alpha": 0}


def _poisson_cv(scores, rng):
    options = {"alphas": np.geomspace(1, 1e-6, 100), "cv": 5}
    return rng.poisson(np.exp(1 + scores / 2)) * 1.0, options


def _generate(respond, n, p, rng, small):
    """Neighbouring columns correlate at about a half, and scores have a deviation of 1."""
    X = rng.standard_normal(shrink(n, p, small))
    X[:, 1:] += X[:, :-1].copy()
    X /= X.std(axis=0)
    scores = X @ rng.standard_normal(X.shape[1])
    return Data(X, *respond((scores - scores.mean()) / scores.std(), rng))


def _job(name, title, task, respond, target, n=500_000, p=20, digits=5):
    title, generate = f"{title} {n // 1000}k × {p}", partial(_generate, respond, n, p)
    return Job(f"family-{name}", title, task, generate, target, digits)


def jobs():
    yield _job("tweedie", "Tweedie", "tweedie", _tweedie, 5)
    yield _job("tweedie-200", "Tweedie", "tweedie", _tweedie, 5, 50_000, 200)
    yield _job("probit", "Probit", "probit", _probit, 8)
    yield _job(
        "negative-binomial", "Negative binomial", "negative_binomial", _negative_binomial, 20
    )
    yield _job("huber", "Huber", "huber", _huber, 10)
    yield _job("huber-200", "Huber", "huber", _huber, 10, 50_000, 200)
    yield _job("quantile", "Quantile 0.9,", "quantile", _quantile, 5, digits=7)
    yield _job("quantile-100", "Quantile 0.9,", "quantile", _quantile, 5, 50_000, 100, digits=7)
    yield _job("cv", "Poisson GLMCV, 100 alphas,", "poisson_cv", _poisson_cv, 10, 100_000)
