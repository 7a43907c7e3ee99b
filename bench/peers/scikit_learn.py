"""scikit-learn."""

from . import _estimators


def least_squares(data):
    from sklearn import linear_model

    yield _estimators.least_squares(linear_model, data, tol=1e-13)
    if data.X.shape[0] > data.X.shape[1] and not data.options.get("alpha"):
        # A Cholesky solve is its fastest way to least squares.
        model, weights = linear_model.Ridge(0.0), data.options["sample_weight"]
        yield lambda: model.fit(_estimators.double(data.X), data.y, weights)


def predict(data):
    from sklearn import linear_model

    yield _estimators.predict(linear_model, data)
