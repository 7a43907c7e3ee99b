"""`numpy.linalg.lstsq` on centred data."""

import numpy as np

from ._estimators import double


def least_squares(data):
    weights = data.options["sample_weight"]

    def fit():
        X, y = double(data.X), data.y.reshape(len(data.y), -1)
        x_mean, y_mean = np.average(X, 0, weights), np.average(y, 0, weights)
        X, y = X - x_mean, y - y_mean
        if weights is not None:
            X *= np.sqrt(weights)[:, None]
            y *= np.sqrt(weights)[:, None]
        coef = np.linalg.lstsq(X, y, rcond=1e-13)[0]
        return np.vstack([y_mean - x_mean @ coef, coef])

    if not data.options.get("alpha"):
        yield fit
