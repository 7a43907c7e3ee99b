"""Newton's method by hand, for dense X, one score and an L2 penalty."""

from functools import partial

import numpy as np
from scipy import special

from .._estimators import as_exact
from .._settings import Setting, ladder
from .least_squares import BLOCK, blocks, normal_equations


def newton(X, y, family, alpha, tol):
    """Full steps, until one has gained under `tol` for each row."""
    (n, p), counts = X.shape, family == "poisson"
    terms, penalty = np.zeros(p + 1), np.append(0, np.full(p, alpha))
    terms[0] = np.log(y.mean()) if counts else special.logit(y.mean())
    for _ in range(30):
        gradient, hessian = penalty * terms, np.diag(penalty)
        for rows in blocks(n):
            block = X[rows]
            mean = (np.exp if counts else special.expit)(terms[0] + block @ terms[1:])
            residuals, roots = mean - y[rows], np.sqrt(mean if counts else mean * (1 - mean))
            scaled = block * roots[:, None]
            gradient += np.append(residuals.sum(), residuals @ block)
            hessian[0] += np.append(roots @ roots, roots @ scaled)
            hessian[1:, 1:] += scaled.T @ scaled
        hessian[:, 0] = hessian[0]
        step = np.linalg.solve(hessian, gradient)
        terms -= step
        if not step @ gradient > tol * n:
            break
    return terms[:, None]


def logistic(data, tolerances=(3e-3, 3e-4, 1e-5, 1e-7)):
    if isinstance(data.X, np.ndarray) and data.y.max() == 1 and not data.options.get("l1_ratio"):
        fit = partial(newton, data.X, data.y, "logistic", 1 / data.options.get("C", 1))
        yield from ladder("Newton", fit, "tol", tolerances)


def poisson(data):
    fit = partial(newton, data.X, data.y, "poisson", data.options["alpha"] * len(data.y))
    yield from ladder("Newton", fit, "tol", (1e-2, 1e-3, 1e-5, 1e-7))


def sgd(data):
    """An exact solver, stopped at the same accuracy."""
    exact = as_exact(data)
    if data.y.dtype.kind == "f":
        fit = partial(normal_equations, data.X, data.y, alpha=exact.options["alpha"], block=BLOCK)
        yield Setting("normal equations by blocks", fit)
    else:
        yield from logistic(exact, (1e-1, 2e-2, 3e-3, 1e-5))
