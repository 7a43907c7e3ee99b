"""References for the jobs of many fits. A result is the last fit's coefficients."""

import numpy as np

from . import accuracy


def _least_squares(X, y):
    return accuracy._digits(np.linalg.lstsq(X - X.mean(axis=0), y - y.mean())[0])


def batch(data):
    from sklearn import linear_model

    X, y, name = data.X[-1], data.y[-1], data.options.get("model")
    if name is None:
        return _least_squares(X, y)
    settings = {"alpha": 0.1} if name == "Lasso" else {"solver": "newton-cholesky"}
    return accuracy._digits(
        getattr(linear_model, name)(tol=1e-14, **settings).fit(X, y).coef_.ravel()
    )


def groups(data):
    rows = data.options["groups"] == data.options["groups"].max()
    return _least_squares(data.X[rows], data.y[rows])


def rolling(data):
    rows = slice(-data.options["window"], None)
    return _least_squares(data.X[rows], data.y.reshape(len(data.y), -1)[rows, -1])
