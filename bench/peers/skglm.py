"""skglm."""

import numpy as np


def lasso(data):
    from skglm import Lasso

    X, y, alphas = data.X, data.y, data.options["alphas"]

    def path(X, y, alphas):
        model = Lasso(fit_intercept=False, warm_start=True)
        return np.column_stack([model.set_params(alpha=a).fit(X, y).coef_.copy() for a in alphas])

    path(X[:200, :50], y[:200], alphas[-1:] / 10)  # compiles
    yield lambda: path(X, y, alphas)


def logistic(data):
    from skglm import SparseLogisticRegression

    if data.options.get("l1_ratio"):
        X, alpha = np.asfortranarray(data.X), 1 / data.options["C"] / len(data.y)
        SparseLogisticRegression(alpha).fit(X[:200], data.y[:200])  # compiles
        yield lambda: SparseLogisticRegression(alpha).fit(X, data.y)
