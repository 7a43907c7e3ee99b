"""References for many fits. A result is the coefficients of the checked fits, a row for each."""

import numpy as np
from scipy import special

from .digits import distance_to
from .likelihood import Objective, log_loss, squares


def _least_squares(X, y):
    return np.linalg.lstsq(X - X.mean(axis=0), y - y.mean())[0]


def _lasso(X, y, alpha):
    from sklearn.linear_model import Lasso

    model = Lasso(alpha, tol=1e-14, max_iter=10_000).fit(X, y)
    terms = np.append(model.intercept_, model.coef_)
    Objective(X, y, squares, l1=alpha).check_optimal(terms[:, None])
    return model.coef_


def _logistic(X, y):
    """Newton's method, at C=1."""
    Z = np.column_stack([np.ones(len(y)), X])
    terms, penalty = np.zeros(Z.shape[1]), np.diag([0.0] + [1.0] * X.shape[1])
    for _ in range(30):
        mean = special.expit(Z @ terms)
        hessian = Z.T * (mean * (1 - mean)) @ Z + penalty
        terms -= np.linalg.solve(hessian, (mean - y) @ Z + penalty @ terms)
    Objective(X, y, log_loss, l2=1 / len(y)).check_optimal(terms[:, None])
    return terms[1:]


def batch(data):
    def fit(X, y):
        if data.options.get("model") == "Lasso":
            return _lasso(X, y, data.options["alpha"])
        return _logistic(X, y) if "model" in data.options else _least_squares(X, y)

    return distance_to(np.array([fit(data.X[k], data.y[k]) for k in data.options["checked"]]))


def groups(data):
    members = (data.options["groups"] == key for key in data.options["checked"])
    return distance_to(np.array([_least_squares(data.X[rows], data.y[rows]) for rows in members]))


def rolling(data):
    """Of the last target."""
    y, window = data.y.reshape(len(data.y), -1)[:, -1], data.options["window"]
    windows = (slice(last + 1 - window, last + 1) for last in data.options["checked"])
    return distance_to(np.array([_least_squares(data.X[rows], y[rows]) for rows in windows]))
