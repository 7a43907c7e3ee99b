"""fastreg, under default settings."""

from . import _estimators


def least_squares(data):
    import fastreg

    yield _estimators.least_squares(fastreg, data, prepare=lambda X: X)


def predict(data):
    import fastreg

    yield _estimators.predict(fastreg, data)


def lasso(data):
    import fastreg

    yield _estimators.lasso(data, fastreg.lasso_path, fastreg.Lasso)


def lasso_cv(data):
    import fastreg

    yield _estimators.lasso_cv(fastreg, data)


def ridge_cv(data):
    import fastreg

    yield _estimators.ridge_cv(fastreg, data)
