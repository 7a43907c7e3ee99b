"""References for least squares and ridge, in NumPy alone."""

import numpy as np
from scipy import linalg

from .digits import BadReference, distance_to


def _blocks(X, mean):
    """Centred rows, in the precision of the mean."""
    step = max(1, 2**17 // X.shape[1])
    for start in range(0, len(X), step):
        rows = slice(start, start + step)
        yield rows, X[rows] - mean


def _refine(step_from, start):
    solution = start
    for _ in range(12):
        step = step_from(solution)
        solution = solution + step
        if np.abs(step).max() < 1e-11 * np.abs(solution).max():
            return solution
    raise BadReference("the refinement of least squares did not converge")


def _tall(X, mean, y, weights, alpha):
    scaled = (block * np.sqrt(weights[rows, None]) for rows, block in _blocks(X, mean))
    gram = sum(block.T @ block for block in scaled) + alpha * np.eye(X.shape[1])
    factor = linalg.cho_factor(gram)
    # Float64 residuals lose as many digits as the condition number has. Wider ones are slow.
    precision = np.longdouble if np.linalg.cond(gram) > 1e3 else float

    def step_from(coef):
        blocks = _blocks(X, mean.astype(precision))
        moment = sum(b.T @ (weights[rows, None] * (y[rows] - b @ coef)) for rows, b in blocks)
        return linalg.cho_solve(factor, (moment - alpha * coef).astype(float))

    return _refine(step_from, np.zeros((X.shape[1], y.shape[1]), precision)).astype(float)


def _wide(X, y, alpha):
    """The solution of least norm, through the dual. A constant fills the null of centring."""
    factor = linalg.cho_factor(X @ X.T + X.shape[1] / len(X) + alpha * np.eye(len(X)))

    def step_from(dual):
        return linalg.cho_solve(factor, y - X @ (X.T @ dual) - alpha * dual)

    return X.T @ _refine(step_from, np.zeros_like(y))


def solve(X, y, weights=None, alpha=0.0):
    """Centred normal equations, refined on their residuals. The intercept comes first."""
    (n, p), y = X.shape, y.reshape(len(y), -1)
    weights = np.ones(n) if weights is None else weights.astype(float)
    sums = [weights[rows] @ block for rows, block in _blocks(X, np.zeros(p))]
    x_mean = (np.sum(sums, axis=0, dtype=np.longdouble) / weights.sum()).astype(float)
    y_mean = np.array([(weights * column).sum() for column in y.T]) / weights.sum()
    if n > p:
        coef = _tall(X, x_mean, y - y_mean, weights, alpha)
    else:
        coef = _wide(X - x_mean, y - y_mean, alpha)
    return np.vstack([y_mean - x_mean @ coef, coef])


def least_squares(data):
    """A result is the intercepts above the coefficients."""
    weights, alpha = data.options["sample_weight"], data.options.get("alpha", 0.0)
    return distance_to(solve(data.X, data.y, weights, alpha))


def predict(data):
    """A result is the predictions."""
    terms = solve(data.X, data.y)[:, 0]
    return distance_to(terms[0] + data.X @ terms[1:])


def ridge_cv(data):
    """A result is the mean leave-one-out error at the best alpha."""
    x_mean, y = data.X.mean(axis=0), data.y - data.y.mean()
    gram = sum(block.T @ block for _, block in _blocks(data.X, x_mean))
    moment = sum(y[rows] @ block for rows, block in _blocks(data.X, x_mean))

    def error(alpha):
        inverse, total = np.linalg.inv(gram + alpha * np.eye(len(gram))), 0.0
        for rows, block in _blocks(data.X, x_mean):
            solved = block @ inverse
            leverage = 1 / len(y) + np.einsum("ij,ij->i", solved, block)
            total += (((y[rows] - solved @ moment) / (1 - leverage)) ** 2).sum()
        return total / len(y)

    return distance_to(np.array([min(map(error, data.options["alphas"]))]))
