"""Calls shared by the contenders that have scikit-learn's interface."""

import numpy as np


def double(X):
    """Peers compute in their input's precision, so float32 must be widened to match our digits."""
    return np.asarray(X, np.float64)


def least_squares(module, data, prepare=double, **settings):
    alpha, weights = data.options.get("alpha"), data.options["sample_weight"]

    def fit():
        model = module.Ridge(alpha) if alpha else module.LinearRegression(**settings)
        return model.fit(prepare(data.X), data.y, sample_weight=weights)

    return fit


def predict(module, data):
    model = module.LinearRegression().fit(data.X, data.y)
    return lambda: model.predict(data.X)
