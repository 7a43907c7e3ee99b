"""References for the Lasso: a lower bound on the objective, from duality.

fastreg suggests the dual point. NumPy makes it feasible and evaluates it, so the bound is valid
whatever fastreg did. A loose bound would cost the peers digits, so its gap is checked too.
"""

import numpy as np

from .digits import BadReference, digits_of


def _objective(residuals, alphas, coefs):
    squares = np.einsum("ij,ij->j", residuals, residuals)
    return squares / len(residuals) / 2 + alphas * np.abs(coefs).sum(axis=0)


def lower_bound(X, y, alphas, coefs):
    """The dual objective at the residuals of `coefs`, which must be all but optimal."""
    residuals = y[:, None] - X @ coefs
    dual = residuals * np.minimum(1, len(y) * alphas / np.abs(X.T @ residuals).max(axis=0))
    bound = (y @ dual - np.einsum("ij,ij->j", dual, dual) / 2) / len(y)
    gap = np.abs(_objective(residuals, alphas, coefs) / bound - 1).max()
    if not gap < 1e-7:
        raise BadReference(f"the Lasso's reference has a duality gap of {gap:.1e}")
    return bound


def _judge(X, y, alphas):
    import fastreg

    bound = lower_bound(X, y, alphas, fastreg.lasso_path(X, y, alphas=alphas, tol=1e-12)[1])

    def judge(coefs):
        if coefs.shape[1] < len(alphas):  # the path stopped early
            return 0.0
        coefs = coefs.astype(float)
        excess = _objective(y[:, None] - X @ coefs, alphas, coefs) / bound - 1
        return digits_of(excess.max(), most=12)

    return judge


def lasso(data):
    """Digits of the objective, at the worst alpha. A result is coefficients, (columns, alphas)."""
    return _judge(data.X, data.y, data.options["alphas"])


def lasso_cv(data):
    """Digits of the objective at the contender's own choice. A result is (alpha, coefficients)."""
    X, y = data.X - data.X.mean(axis=0), data.y - data.y.mean()
    return lambda result: _judge(X, y, np.array(result[:1], float))(result[1][:, None])
