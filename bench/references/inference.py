"""References for the jobs of inference, in NumPy alone."""

import numpy as np

from .digits import distance_to
from .least_squares import solve


def summary(data):
    """A result is the standard errors, the intercept's first."""
    (n, p), kind = data.X.shape, data.options["cov_type"]
    mean = data.X.mean(axis=0)
    Z, y = np.column_stack([np.ones(n), data.X]), data.y - data.y.mean()
    Z[:, 1:] -= mean
    bread = np.linalg.inv(Z.T @ Z)  # of centred, nearly orthogonal columns
    residuals = y - Z @ (bread @ (Z.T @ y))
    if kind == "classical":
        cov = bread * (residuals @ residuals / (n - p - 1))
    else:
        influence = Z @ bread
        if kind == "HC3":
            influence *= (residuals / (1 - np.einsum("ij,ij->i", influence, Z)))[:, None]
        else:
            totals = [np.bincount(data.options["clusters"], x * residuals) for x in influence.T]
            count = len(totals[0])
            influence = np.array(totals).T * np.sqrt(count / (count - 1) * (n - 1) / (n - p - 1))
        cov = influence.T @ influence
    uncentre = np.eye(p + 1)
    uncentre[0, 1:] = -mean
    return distance_to(np.sqrt(np.diag(uncentre @ cov @ uncentre.T)))


def bootstrap(data):
    """A result is the last resample's counts of each row, and its intercept and coefficients."""

    def judge(result):
        counts, fit = result
        return distance_to(solve(data.X, data.y, counts))(fit)

    return judge


def bayesian_ridge(data):
    """Ridge at the fixed point of MacKay's updates, under scikit-learn's priors."""
    X, y = data.X - data.X.mean(axis=0), data.y - data.y.mean()
    gram, moment, penalty = X.T @ X, X.T @ y, 0.0
    for _ in range(10):
        inverse = np.linalg.inv(gram + penalty * np.eye(len(gram)))
        coef, effective = inverse @ moment, np.trace(inverse @ gram)
        noise = (len(y) - effective + 2e-6) / (((y - X @ coef) ** 2).sum() + 2e-6)
        penalty = (effective + 2e-6) / (coef @ coef + 2e-6) / noise
    return distance_to(solve(data.X, data.y, alpha=penalty))
