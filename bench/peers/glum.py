"""glum."""

from scipy import sparse

from . import _estimators
from ._settings import Setting, ladder, on_one_thread, on_one_thread_and_all


def _model(**settings):
    from glum import GeneralizedLinearRegressor

    return GeneralizedLinearRegressor(**settings)


def _tolerances(data, solver, tolerances=_estimators.TOLERANCES["newton"], **settings):
    def fit(gradient_tol):
        model = _model(solver=solver, gradient_tol=gradient_tol, max_iter=2000, **settings)
        return model.fit(data.X, data.y)

    return ladder(solver, fit, "gradient_tol", tolerances)


def _binomial(data):
    alpha = 1 / data.options.get("C", 1) / len(data.y)
    return {"family": "binomial", "alpha": alpha, "l1_ratio": data.options.get("l1_ratio", 0)}


def _smooth(data, **settings):
    if not sparse.issparse(data.X):  # a Hessian of 20k columns would take gigabytes
        yield from on_one_thread_and_all(_tolerances(data, "irls-ls", **settings))
    yield from on_one_thread(_tolerances(data, "lbfgs", **settings))


def logistic(data):
    if data.options.get("l1_ratio"):
        yield from on_one_thread_and_all(_tolerances(data, "irls-cd", **_binomial(data)))
    elif data.y.max() == 1:  # it has no softmax
        yield from _smooth(data, **_binomial(data))


def poisson(data):
    yield from _smooth(data, family="poisson", l1_ratio=0, **data.options)


def sgd(data):
    """It has no gradient descent, but an exact solver can be stopped at the same accuracy."""
    if data.y.dtype.kind != "f" and data.y.max() == 1:
        settings = _binomial(_estimators.as_exact(data))
        yield from on_one_thread(
            _tolerances(data, "lbfgs", _estimators.LOOSE_TOLERANCES, **settings)
        )


def lasso(data):
    alphas = data.options["alphas"]

    def fit(gradient_tol):
        penalty = (
            {"alpha_search": True, "alpha": list(alphas)}
            if alphas[1:].size
            else {"alpha": alphas[0]}
        )
        model = _model(l1_ratio=1, fit_intercept=False, gradient_tol=gradient_tol, **penalty)
        model.fit(data.X, data.y)
        return model.coef_path_.T if alphas[1:].size else model.coef_[:, None]

    if data.X.shape[0] > data.X.shape[1]:  # it builds the Hessian of all the columns
        yield from ladder("", fit, "gradient_tol", _estimators.LASSO_TOLERANCES)


def levels(data):
    name = data.options["model"]
    settings = {
        "family": "binomial" if name == "LogisticRegression" else "normal",
        "alpha": data.options["settings"].get("alpha", 1 / len(data.y)),
        "l1_ratio": int(name == "Lasso"),
    }
    tolerances = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8)
    if data.options["levels"] < 20_000:  # it builds the Hessian of all the levels
        solver = "irls-cd" if name == "Lasso" else "irls-ls"
        yield from _tolerances(data, solver, tolerances, **settings)
    if name != "Lasso":
        yield from on_one_thread(_tolerances(data, "lbfgs", tolerances, **settings))


def categories(data):
    def fit():
        model = _model(family="normal", alpha=0, drop_first=True, robust=False)
        return model.fit(data.X, data.y).std_errors(data.X, data.y)[1:11]

    yield Setting("defaults", fit)
