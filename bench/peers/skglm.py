"""skglm, on the sparse models that it is made for."""

import numpy as np

from ._settings import ladder

_TOLERANCES = (3e-2, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7)


def lasso(data):
    from skglm import Lasso

    def fit(tol):
        model, alphas = Lasso(fit_intercept=False, tol=tol), data.options["alphas"]
        if len(alphas) > 1:
            return model.path(data.X, data.y, alphas)[1]
        return model.set_params(alpha=alphas[0]).fit(data.X, data.y).coef_[:, None]

    yield from ladder("", fit, "tol", _TOLERANCES)


def logistic(data):
    from skglm import SparseLogisticRegression

    def fit(tol):
        return SparseLogisticRegression(alpha, tol=tol).fit(X, data.y)

    if data.options.get("l1_ratio"):
        X, alpha = np.asfortranarray(data.X), 1 / data.options["C"] / len(data.y)
        yield from ladder("", fit, "tol", _TOLERANCES[2:])
