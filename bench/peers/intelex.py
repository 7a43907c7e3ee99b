"""scikit-learn-intelex."""

from . import _estimators
from ._estimators import likelihood, single
from ._settings import Setting, on_one_thread

# Its L-BFGS goes much further than scikit-learn's at the same tolerance.
_TOLERANCES = (1, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6)


def _linear_model():
    from sklearnex import linear_model

    _estimators.skip_checks()
    return linear_model


def least_squares(data):
    yield Setting("defaults", _estimators.least_squares(_linear_model(), data))


def predict(data):
    yield Setting("defaults", _estimators.predict(_linear_model(), data))


def logistic(data):
    """It has threads of its own, which OpenBLAS's would only fight with."""
    if not data.options.get("l1_ratio"):
        model = _linear_model().LogisticRegression
        yield from on_one_thread(likelihood(model, data, "lbfgs", single, _TOLERANCES))
        yield from on_one_thread(likelihood(model, data, "lbfgs", tolerances=_TOLERANCES))
        yield from on_one_thread(likelihood(model, data, "newton-cg"))


def sgd(data):
    """It has no gradient descent, but an exact solver can be stopped at the same accuracy."""
    exact = _estimators.as_exact(data)
    if data.y.dtype.kind == "f":
        yield from least_squares(exact)
    else:
        model = _linear_model().LogisticRegression
        yield from on_one_thread(likelihood(model, exact, "lbfgs", single, _TOLERANCES))
