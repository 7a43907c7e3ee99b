"""celer.

Its logistic regression has no intercept, which is another problem. Its `LassoCV` cannot be made
with scikit-learn 1.9.
"""

from functools import partial

from . import _estimators
from ._estimators import LASSO_TOLERANCES
from ._settings import ladder


def lasso(data):
    from celer import Lasso, celer_path

    _estimators.skip_checks()
    # Pruning the working set is the default of its estimator, but not of its path.
    fit = partial(_estimators.lasso, data, partial(celer_path, pb="lasso"), Lasso, prune=True)
    yield from ladder("", fit, "tol", LASSO_TOLERANCES)
    yield from ladder("float32", partial(fit, prepare=_estimators.single), "tol", LASSO_TOLERANCES)
