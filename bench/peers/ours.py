"""fastreg, under default settings."""

from . import _estimators


def least_squares(data):
    import fastreg

    yield _estimators.least_squares(fastreg, data, prepare=lambda X: X)


def predict(data):
    import fastreg

    yield _estimators.predict(fastreg, data)
