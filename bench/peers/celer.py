"""celer."""

from functools import partial

from . import _estimators


def lasso(data):
    from celer import Lasso, celer_path

    yield _estimators.lasso(data, partial(celer_path, pb="lasso"), Lasso, tol=1e-4)
