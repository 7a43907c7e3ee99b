"""scikit-learn-intelex."""

from . import _estimators


def least_squares(data):
    from sklearnex import linear_model

    yield _estimators.least_squares(linear_model, data)


def predict(data):
    from sklearnex import linear_model

    yield _estimators.predict(linear_model, data)


def logistic(data):
    from sklearnex.linear_model import LogisticRegression

    if not data.options.get("l1_ratio"):
        yield from _estimators.likelihood(
            LogisticRegression, data, ["lbfgs", "newton-cg"], (1e-3, 1e-4)
        )
