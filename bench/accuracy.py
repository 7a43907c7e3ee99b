"""Correct digits, against references that owe nothing to fastreg.

Each function takes a job's data and returns a function from a contender's result to its digits.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg, special

_BLOCK = 2**20


def _digits(reference):
    def digits(result):
        error = np.linalg.norm((result - reference).astype(float)) / np.linalg.norm(reference)
        return float(-np.log10(max(error, 1e-16))) if np.isfinite(error) else 0.0

    return digits


def _blocks(X, mean):
    """Centred rows in the widest float that the platform has."""
    step = max(1, _BLOCK // X.shape[1])
    for start in range(0, len(X), step):
        rows = slice(start, start + step)
        yield rows, X[rows].astype(np.longdouble) - mean


def _solve(data):
    """Normal equations, refined on extended-precision residuals. The intercept comes first."""
    X, alpha = np.asarray(data.X, np.float64), data.options.get("alpha", 0.0)
    (n, p), weights = X.shape, data.options["sample_weight"]
    w = np.ones(n, np.longdouble) if weights is None else weights.astype(np.longdouble)
    x_mean = sum(w[rows] @ block for rows, block in _blocks(X, 0)) / w.sum()
    y = data.y.reshape(n, -1).astype(np.longdouble)
    y_mean = w @ y / w.sum()
    y = y - y_mean
    centred = (X - x_mean.astype(float)) * np.sqrt(w.astype(float))[:, None]
    gram = centred.T @ centred if n > p else centred @ centred.T + p / n
    factor = linalg.cho_factor(gram + alpha * np.eye(len(gram)))
    coef, dual = np.zeros((p, y.shape[1]), np.longdouble), np.zeros(y.shape, np.longdouble)
    for _ in range(12):
        if n > p:
            pull = sum(b.T @ (w[r, None] * (y[r] - b @ coef)) for r, b in _blocks(X, x_mean))
            step = linalg.cho_solve(factor, (pull - alpha * coef).astype(float))
        else:
            residual = y - np.vstack([b @ coef for _, b in _blocks(X, x_mean)]) - alpha * dual
            change = linalg.cho_solve(factor, residual.astype(float))
            dual += change
            step = sum(block.T @ change[rows] for rows, block in _blocks(X, x_mean))
        coef += step
        if np.abs(step).max() < 1e-12 * np.abs(coef).max():
            break
    return np.vstack([y_mean - x_mean @ coef, coef])


def least_squares(data):
    return _digits(_solve(data))


def predict(data):
    coef = _solve(data)[:, 0]
    return _digits(coef[0] + np.concatenate([b @ coef[1:] for _, b in _blocks(data.X, 0)]))


def _objective(X, y, alphas, coefs):
    return ((y[:, None] - X @ coefs) ** 2).mean(axis=0) / 2 + alphas * np.abs(coefs).sum(axis=0)


def _least_objective(X, y, alphas):
    """A lower bound from duality. fastreg only suggests the dual point, so it cannot cheat."""
    import fastreg

    residual = y[:, None] - X @ fastreg.lasso_path(X, y, alphas=alphas, tol=1e-12)[1]
    dual = residual * np.minimum(1, len(y) * alphas / np.abs(X.T @ residual).max(axis=0))
    return (y @ dual - (dual**2).sum(axis=0) / 2) / len(y)


def _objective_digits(X, y, alphas):
    least = _least_objective(X, y, alphas)
    return lambda coefs: float(
        -np.log10(max((_objective(X, y, alphas, coefs) / least).max() - 1, 1e-12))
    )


def lasso(data):
    """Digits of the objective, at the worst alpha. A result is coefficients, (columns, alphas)."""
    return _objective_digits(data.X, data.y, data.options["alphas"])


def lasso_cv(data):
    """Digits of the objective at the contender's own choice. A result is (alpha, coefficients)."""
    X, y = data.X - data.X.mean(axis=0), data.y - data.y.mean()
    return lambda result: _objective_digits(X, y, np.array(result[:1]))(result[1][:, None])


def ridge_cv(data):
    """Digits of the mean leave-one-out error at the best alpha, which is the result."""
    X, y = data.X - data.X.mean(axis=0), data.y - data.y.mean()
    errors = []
    for alpha in data.options["alphas"]:
        solved = X @ np.linalg.inv(X.T @ X + alpha * np.eye(X.shape[1]))
        leverage = 1 / len(y) + np.einsum("ij,ij->i", solved, X)
        errors.append((((y - solved @ (y @ X)) / (1 - leverage)) ** 2).mean())
    return _digits(np.array([min(errors)]))


def _relative_excess(objective, best):
    """Digits of the objective. A tight fit by fastreg sets the mark, which a peer may beat."""
    least = objective(np.vstack([best.intercept_, best.coef_.T.reshape(best.n_features_in_, -1)]))
    return lambda terms: float(-np.log10(max(abs(objective(terms) / least - 1), 1e-14)))


def logistic(data):
    import fastreg

    C, ratio = data.options.get("C", 1.0), data.options.get("l1_ratio", 0)

    def objective(terms):
        scores, size = terms[0] + data.X @ terms[1:], np.abs(terms[1:])
        scores = np.column_stack([0 * scores, scores]) if scores.shape[1] == 1 else scores
        loss = special.logsumexp(scores, axis=1) - scores[np.arange(len(scores)), data.y]
        return C * loss.sum() + (size * (ratio + (1 - ratio) * size / 2)).sum()

    best = fastreg.LogisticRegression(tol=1e-7, **data.options).fit(data.X, data.y)
    return _relative_excess(objective, best)


def poisson(data):
    import fastreg

    def objective(terms):
        loss = special.kl_div(data.y, np.exp(terms[0] + data.X @ terms[1:, 0]))
        return loss.mean() + data.options["alpha"] * (terms[1:] ** 2).sum() / 2

    best = fastreg.PoissonRegressor(tol=1e-7, **data.options).fit(data.X, data.y)
    return _relative_excess(objective, best)


def sgd(data):
    """Digits of the objective: for many classes softmax or one-vs-rest, whichever was fitted."""
    n = len(data.y)
    if data.y.dtype.kind == "f":
        import fastreg

        def objective(terms):
            return ((data.y - terms[0] - data.X @ terms[1:, 0]) ** 2).mean() + 1e-4 * (
                terms[1:] ** 2
            ).sum()

        return _relative_excess(objective, fastreg.Ridge(1e-4 * n).fit(data.X, data.y))
    options = {"C": 1e4 / n}
    joint = logistic(replace(data, options=options))
    if data.y.max() == 1:
        return joint
    each = [
        logistic(replace(data, y=(data.y == k) * 1, options=options))
        for k in range(data.y.max() + 1)
    ]

    def digits(terms):
        separate = np.mean([10 ** -own(terms[:, [k]]) for k, own in enumerate(each)])
        return max(joint(terms), float(-np.log10(separate)))

    return digits
