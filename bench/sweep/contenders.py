"""For a workload: each contender's call, and the objective that judges the results."""

from functools import partial

import numpy as np
from scipy import special
from sklearn import linear_model as sk

import fastreg as fr

# How far above the best objective a result may lie, as a share of it.
TOLERANCE = {"SGDRegressor": 1e-2, "SGDClassifier": 1e-2, "lasso_path": 1e-3, "Lasso": 1e-3}
TOLERANCE |= {"ElasticNet": 1e-3}


def _largest_alpha(w, centred=True):
    weights = np.ones(len(w.y)) if w.weights is None else w.weights
    y = w.y - np.average(w.y, weights=weights) * centred
    return np.abs(w.values.T @ (y * weights)).max() / weights.sum()


def _objective(w, loss, l1=0.0, l2=0.0):
    """The weighted mean loss of the scores plus the penalty, of a fitted (intercept, coef)."""

    def objective(terms):
        intercept, coef = (np.asarray(x, float) for x in terms)
        scores = w.values @ np.atleast_2d(coef).T + np.ravel(intercept)
        penalty = l1 * np.abs(coef).sum() + l2 * (coef**2).sum() / 2
        return np.average(loss(w.y, scores), weights=w.weights) + penalty

    return objective


def _squares(y, scores):
    # A fit that interpolates is judged against a floor, and not by its rounding errors.
    return ((y.reshape(len(y), -1) - scores) ** 2).sum(axis=1) / 2 + 1e-6 * y.var()


def _log_loss(y, scores):
    scores = np.column_stack([0 * scores, scores]) if scores.shape[1] == 1 else scores
    return special.logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]


def _fit(w, model, **settings):
    def call():
        weights = {} if w.weights is None else {"sample_weight": w.weights}
        fitted = model(**settings).fit(w.X, w.y, **weights)
        return fitted.intercept_, fitted.coef_

    return call


def _total(w):
    return len(w.y) if w.weights is None else w.weights.sum()


def _ridge(w):
    from sklearnex import linear_model as intelex

    alpha = {"alpha": 10 ** (4 * w.strength - 2)} if w.task == "Ridge" else {}
    calls = {
        "fastreg": _fit(w, getattr(fr, w.task), **alpha),
        "scikit-learn cholesky": _fit(w, sk.Ridge, alpha=alpha.get("alpha", 0.0)),
        "scikit-learn-intelex": _fit(w, getattr(intelex, w.task), **alpha),
    }
    calls |= {} if alpha else {"scikit-learn": _fit(w, sk.LinearRegression)}
    return calls, _objective(w, _squares, l2=alpha.get("alpha", 0) / _total(w))


def _elastic_net(w):
    import celer
    import skglm

    ratio = 1.0 if w.task == "Lasso" else 0.5
    own = {"alpha": _largest_alpha(w) / 10 ** (0.5 + 1.5 * w.strength), "l1_ratio": ratio}
    calls = {
        "fastreg": _fit(w, fr.ElasticNet, **own),
        "scikit-learn": _fit(w, sk.ElasticNet, **own),
        "celer": _fit(w, celer.ElasticNet, **own),
        "skglm": _fit(w, skglm.ElasticNet, **own),
    }
    if w.values.shape[0] > w.values.shape[1]:
        calls["scikit-learn Gram"] = _fit(w, sk.ElasticNet, precompute=True, **own)
    return calls, _objective(w, _squares, own["alpha"] * ratio, own["alpha"] * (1 - ratio))


def _path(w):
    import celer

    alphas = _largest_alpha(w, False) * np.geomspace(1, 1e-2, 100)
    paths = {"fastreg": fr.lasso_path, "scikit-learn": sk.lasso_path}
    paths["celer"] = partial(celer.celer_path, pb="lasso", tol=1e-4)
    calls = {
        name: lambda path=path: (0.0, path(w.X, w.y, alphas=alphas)[1][:, -1])
        for name, path in paths.items()
    }
    return calls, _objective(w, _squares, alphas[-1])


def _same_name(w):
    """Those whose answer is a choice: any peer counts."""
    shared = {
        "RidgeCV": {"alphas": np.geomspace(0.01, 1e4, 10)},
        "LogisticRegressionCV": {"Cs": 10},
    }
    own = shared.get(w.task, {})
    calls = {"fastreg": _fit(w, getattr(fr, w.task), **own)}
    calls["scikit-learn"] = _fit(w, getattr(sk, w.task), **own)
    if w.task == "LogisticRegressionCV":
        calls["scikit-learn Newton"] = _fit(w, sk.LogisticRegressionCV, solver="newton-cholesky")
    return calls, None


def _polynomial(w):
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PolynomialFeatures

    degree = 2 + (w.strength > 0.5 and w.values.shape[1] < 9)
    powers = PolynomialFeatures(degree, include_bias=False)
    models = {"fastreg": fr.PolynomialRegression(degree)}
    models["scikit-learn cholesky"] = make_pipeline(powers, sk.Ridge(0.0, copy_X=False))
    models["scikit-learn"] = make_pipeline(powers, sk.LinearRegression(copy_X=False))
    calls = {name: partial(model.fit, w.X, w.y) for name, model in models.items()}
    return calls, lambda model: np.mean((model.predict(w.X) - w.y) ** 2)


def _logistic(w):
    import glum
    import skglm
    from sklearnex import linear_model as intelex

    if w.task != "logistic L1":
        C = 10 ** (2 * w.strength - 1.5)
        calls = {"fastreg": _fit(w, fr.LogisticRegression, C=C)}
        for solver in ("lbfgs", "newton-cholesky", "newton-cg"):
            calls[f"scikit-learn {solver}"] = _fit(
                w, sk.LogisticRegression, C=C, solver=solver, max_iter=2000
            )
        calls["scikit-learn-intelex"] = _fit(w, intelex.LogisticRegression, C=C, max_iter=2000)
        return calls, _objective(w, _log_loss, l2=1 / C / _total(w))
    alpha = _largest_alpha(w) / 10 ** (0.5 + 1.5 * w.strength)
    own = {"C": 1 / alpha / len(w.y), "l1_ratio": 1}
    return {
        "fastreg": _fit(w, fr.LogisticRegression, **own),
        "scikit-learn": _fit(
            w, sk.LogisticRegression, solver="liblinear", intercept_scaling=100, **own
        ),
        "glum": _fit(
            w, glum.GeneralizedLinearRegressor, family="binomial", alpha=alpha, l1_ratio=1
        ),
        "skglm": _fit(w, skglm.SparseLogisticRegression, alpha=alpha),
    }, _objective(w, _log_loss, alpha)


def _glm(w):
    import glum

    alpha, counts = 10 ** (-4 * w.strength), w.task == "PoissonRegressor"
    calls = {"fastreg": _fit(w, getattr(fr, w.task), alpha=alpha)}
    for solver in ("lbfgs", "newton-cholesky"):
        calls[f"scikit-learn {solver}"] = _fit(
            w, getattr(sk, w.task), alpha=alpha, solver=solver, max_iter=2000
        )
    family = {"family": "poisson" if counts else "gamma", "link": "log", "l1_ratio": 0}
    calls["glum"] = _fit(w, glum.GeneralizedLinearRegressor, alpha=alpha, **family)

    def deviance(y, scores):
        mean = np.exp(scores[:, 0])
        return special.kl_div(y, mean) if counts else special.kl_div(1, y / mean)

    return calls, _objective(w, deviance, l2=alpha)


def _descent(w):
    regresses = w.task == "SGDRegressor"
    own = {"random_state": 0} | ({} if regresses else {"loss": "log_loss"})
    calls = {"fastreg": _fit(w, getattr(fr, w.task), **own)}
    calls["scikit-learn"] = _fit(w, getattr(sk, w.task), **own)
    calls["scikit-learn adaptive"] = _fit(
        w, getattr(sk, w.task), learning_rate="adaptive", eta0=0.01, **own
    )
    exact = (
        (fr.Ridge, {"alpha": 1e-4 * len(w.y)})
        if regresses
        else (fr.LogisticRegression, {"C": 1e4 / len(w.y)})
    )
    calls["reference"] = _fit(w, exact[0], **exact[1])
    return calls, _objective(w, _squares if regresses else _log_loss, l2=1e-4)


def _predict(w):
    from sklearnex import linear_model as intelex

    def prepared(module):
        """Fitted on a few rows, in the contender's own process."""
        model = module.Ridge() if w.task == "predict" else module.LogisticRegression(max_iter=2)
        rows = np.argsort(w.y.reshape(len(w.y), -1)[:, 0])[:: max(1, len(w.y) // 30)]
        return partial(getattr(model.fit(w.values[rows], w.y[rows]), w.task), w.X)

    modules = {"fastreg": fr, "scikit-learn": sk, "scikit-learn-intelex": intelex}
    return {name: (partial(prepared, module),) for name, module in modules.items()}, None


def _summary(w):
    import statsmodels.api as sm

    kind = "HC3" if w.strength > 0.5 else "classical"

    def theirs(method):
        X = np.column_stack([np.ones(len(w.y)), np.asarray(w.X, float)])
        result = sm.OLS(w.y, X, hasconst=True).fit(method, kind.replace("classical", "nonrobust"))
        return result.pvalues, result.conf_int(), result.rsquared_adj, result.fvalue, result.bic

    calls = {"fastreg": lambda: fr.LinearRegression(cov_type=kind).fit(w.X, w.y).summary().stderr}
    return calls | {f"statsmodels {x}": partial(theirs, x) for x in ("qr", "pinv")}, None


def _bootstrap(w):
    def loop():
        X, rng = np.asarray(w.X), np.random.default_rng(0)
        resamples = (rng.integers(len(X), size=len(X)) for _ in range(200))
        return [sk.Ridge(0.0).fit(X[rows], w.y[rows]).coef_ for rows in resamples]

    ours = partial(fr.bootstrap, fr.LinearRegression(), w.X, w.y, n_resamples=200)
    return {"fastreg": lambda: ours().coef, "scikit-learn loop": loop}, None


def _many(w):
    (n, p), model = w.values.shape, fr.LinearRegression()
    size = int(3 * (p + 1) * max(n / (p + 1) / 10, 1) ** w.strength)
    count = max(n // size, 1)
    keys = (
        np.arange(n) // size
        if w.task == "fit_batch"
        else np.random.default_rng(0).integers(count, size=n)
    )

    def theirs():
        import polars as pl
        import polars_ds

        frame = pl.DataFrame(w.values, xs := [f"x{j}" for j in range(p)], orient="row")
        frame = frame.with_columns(y=w.y, key=keys)
        if w.task == "fit_rolling":
            fit = polars_ds.rolling_lin_reg(*xs, target="y", window_size=size, add_bias=True)
            return lambda: len(frame.select(fit))
        fit = polars_ds.lin_reg(*xs, target="y", add_bias=True)
        return lambda: len(frame.group_by("key").agg(fit))

    stacked = (x[: count * size].reshape(count, -1, *x.shape[1:]) for x in (w.values, w.y))
    arguments = {"fit_batch": tuple(stacked), "fit_groups": (w.X, w.y, keys)}.get(
        w.task, (w.X, w.y, size)
    )
    return {
        "fastreg": lambda: len(getattr(fr, w.task)(model, *arguments).n),
        "polars-ds": (theirs,),
    }, None


_FAMILIES = {
    _ridge: ("LinearRegression", "Ridge"),
    _elastic_net: ("Lasso", "ElasticNet"),
    _path: ("lasso_path",),
    _polynomial: ("PolynomialRegression",),
    _logistic: ("LogisticRegression", "softmax", "logistic L1"),
    _glm: ("PoissonRegressor", "GammaRegressor"),
    _descent: ("SGDRegressor", "SGDClassifier"),
    _predict: ("predict", "predict_proba"),
    _summary: ("summary",),
    _bootstrap: ("bootstrap",),
    _many: ("fit_batch", "fit_groups", "fit_rolling"),
}


def contenders(w):
    """The calls by name, and the objective or None. A call in a tuple makes the call to time."""
    return next((make for make, tasks in _FAMILIES.items() if w.task in tasks), _same_name)(w)
