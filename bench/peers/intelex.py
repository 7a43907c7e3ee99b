"""scikit-learn-intelex."""

from . import _estimators


def least_squares(data):
    from sklearnex import linear_model

    yield _estimators.least_squares(linear_model, data)


def predict(data):
    from sklearnex import linear_model

    yield _estimators.predict(linear_model, data)
