"""For a workload: each contender's call, and the objective that judges the results."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse, special
from sklearn import linear_model as sk

import fastreg as fr

from ..jobs.base import Data
from ..peers import by_hand
from ..peers._estimators import double
from ..peers.by_hand.inference import bootstrap_batched, bootstrap_loop, standard_errors
from ..peers.by_hand.least_squares import BLOCK, dual_equations, lstsq, normal_equations
from ..peers.by_hand.likelihood import newton
from ..peers.by_hand.many import groups_counted, groups_loop, rolling_sums, stacked_least_squares
from ..references import likelihood
from ..rules import HAND_WRITTEN, OURS

SKLEARN, INTELEX = "scikit-learn", "scikit-learn-intelex"
PEERS = (SKLEARN, INTELEX, "glum", "celer", "skglm", "polars-ds", "statsmodels")
# How far above the best objective a result may lie, as a share of it.
TOLERANCE = {"SGDRegressor": 1e-2, "SGDClassifier": 1e-2, "lasso_path": 1e-3, "Lasso": 1e-3}
TOLERANCE |= {"ElasticNet": 1e-3}


@dataclass(frozen=True)
class Entry:
    """One setting of one contender."""

    peer: str
    setting: str
    prepare: Callable  # gives the call to time; it runs in the contender's own process
    one_thread: bool = False  # of BLAS
    looser: Entry | None = None  # this entry is run only if that one was inaccurate

    @property
    def title(self):
        return ", ".join(filter(None, [self.peer, self.setting, "1 BLAS thread" * self.one_thread]))


def _entry(peer, call, setting=""):
    return Entry(peer, setting, lambda: call)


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


def _iterative(w, peer, model, setting="", keyword="tol", one_thread=False, **settings):
    """At its default tolerance, and at tighter ones if that falls short."""
    entries = [replace(_entry(peer, _fit(w, model, **settings), setting), one_thread=one_thread)]
    for tol in (1e-5, 1e-6, 1e-8):
        name = ", ".join(filter(None, [setting, f"{keyword}={tol:g}"]))
        tight = _entry(peer, _fit(w, model, **settings, **{keyword: tol}), name)
        entries.append(replace(tight, one_thread=one_thread, looser=entries[-1]))
    return entries


def _skglm(w, model, **settings):
    """It compiles for each kind of input, so an untimed step on this very input comes first."""

    def compiled(entry):
        _fit(w, model, max_iter=1, max_epochs=1, **settings)()
        return entry.prepare()

    entries = _iterative(w, "skglm", model, **settings)
    return [replace(entry, prepare=partial(compiled, entry)) for entry in entries]


def _by_hand(method, *arguments, **settings):
    def call():
        terms = method(*arguments, **settings)
        return terms[0], terms[1:].T

    return _entry(HAND_WRITTEN, call, method.__name__.replace("_", " "))


def _is_tall_and_dense(w):
    return not sparse.issparse(w.X) and w.values.shape[0] > w.values.shape[1]


def _newton(w, family, alpha):
    def call():
        terms = newton(double(w.X), w.y, family, alpha, tol=1e-4)
        return terms[0], terms[1:].T

    applies = _is_tall_and_dense(w) and w.weights is None
    return [_entry(HAND_WRITTEN, call, "Newton")] if applies else []


def _ridge(w):
    from sklearnex import linear_model as intelex

    alpha = {"alpha": 10 ** (4 * w.strength - 2)} if w.task == "Ridge" else {}
    entries, (n, p) = [_entry(OURS, _fit(w, getattr(fr, w.task), **alpha))], w.values.shape
    if not sparse.issparse(w.X):
        if n > p:
            block = BLOCK if n > BLOCK else None
            entries.append(_by_hand(normal_equations, w.X, w.y, w.weights, block=block, **alpha))
        elif w.weights is None:
            entries.append(_by_hand(dual_equations, w.X, w.y, **alpha))
    entries.append(_entry(SKLEARN, _fit(w, sk.Ridge, alpha=alpha.get("alpha", 0.0)), "Ridge"))
    entries.append(_entry(INTELEX, _fit(w, getattr(intelex, w.task), **alpha)))
    if not alpha:
        entries.append(_entry(SKLEARN, _fit(w, sk.LinearRegression)))
        entries += [] if sparse.issparse(w.X) else [_by_hand(lstsq, w.X, w.y, w.weights)]
    return entries, _objective(w, _squares, l2=alpha.get("alpha", 0) / _total(w))


def _elastic_net(w):
    import celer
    import skglm

    ratio = 1.0 if w.task == "Lasso" else 0.5
    own = {"alpha": _largest_alpha(w) / 10 ** (0.5 + 1.5 * w.strength), "l1_ratio": ratio}
    entries = [_entry(OURS, _fit(w, fr.ElasticNet, **own))]
    if w.values.shape[0] > w.values.shape[1]:
        entries += _iterative(w, SKLEARN, sk.ElasticNet, "Gram", precompute=True, **own)
    entries += _iterative(w, SKLEARN, sk.ElasticNet, **own)
    entries += _iterative(w, "celer", celer.ElasticNet, **own)
    if w.weights is None:
        entries += _skglm(w, skglm.ElasticNet, **own)
    return entries, _objective(w, _squares, own["alpha"] * ratio, own["alpha"] * (1 - ratio))


def _path(w):
    import celer

    alphas = _largest_alpha(w, False) * np.geomspace(1, 1e-2, 100)

    def last(path, **settings):
        return 0.0, path(w.X, w.y, alphas=alphas, **settings)[1][:, -1]

    def celer_path(X, y, **settings):
        """It takes no frame, and no array that is read-only."""
        X = X if sparse.issparse(X) else np.require(X, float, "W")
        return celer.celer_path(X, np.require(y, float, "W"), "lasso", **settings)

    entries = [_entry(OURS, partial(last, fr.lasso_path))]
    for peer, path in ((SKLEARN, sk.lasso_path), ("celer", celer_path)):
        loose = _entry(peer, partial(last, path, tol=1e-4), "tol=1e-4")
        tight = _entry(peer, partial(last, path, tol=1e-6), "tol=1e-6")
        entries += [loose, replace(tight, looser=loose)]
    return entries, _objective(w, _squares, alphas[-1])


def _same_name(w):
    """Those whose answer is a choice: any peer counts."""
    shared = {
        "RidgeCV": {"alphas": np.geomspace(0.01, 1e4, 10)},
        "LogisticRegressionCV": {"Cs": 10},
    }
    own = shared.get(w.task, {})
    entries = [_entry(OURS, _fit(w, getattr(fr, w.task), **own))]
    adapter = {"RidgeCV": by_hand.ridge_cv, "BayesianRidge": by_hand.bayesian_ridge}.get(w.task)
    if adapter and _is_tall_and_dense(w):
        entries.append(
            _entry(HAND_WRITTEN, lambda: next(adapter(Data(double(w.X), w.y, own))).call())
        )
    entries.append(_entry(SKLEARN, _fit(w, getattr(sk, w.task), **own)))
    entries.append(replace(entries[-1], one_thread=True))
    if w.task == "LogisticRegressionCV":
        newton = _fit(w, sk.LogisticRegressionCV, solver="newton-cholesky")
        entries.append(_entry(SKLEARN, newton, "newton-cholesky"))
    return entries, None


def _polynomial(w):
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PolynomialFeatures

    degree = 2 + (w.strength > 0.5 and w.values.shape[1] < 9)
    powers = PolynomialFeatures(degree, include_bias=False)
    entries = [_entry(OURS, partial(fr.PolynomialRegression(degree).fit, w.X, w.y))]
    for model in (sk.Ridge(0.0, copy_X=False), sk.LinearRegression(copy_X=False)):
        fit = partial(make_pipeline(powers, model).fit, w.X, w.y)
        entries.append(_entry(SKLEARN, fit, type(model).__name__))
    return entries, lambda model: np.mean((model.predict(w.X) - w.y) ** 2)


def _solvers(w, model, others, **settings):
    """Quasi-Newton steps are small products, for which BLAS's threads only fight with OpenMP's."""
    for solver, one_thread in (("lbfgs", True), *((solver, False) for solver in others)):
        own = settings | {"solver": solver, "max_iter": 2000}
        yield from _iterative(w, SKLEARN, model, solver, one_thread=one_thread, **own)


def _glum(w, **settings):
    from glum import GeneralizedLinearRegressor

    return _iterative(w, "glum", GeneralizedLinearRegressor, keyword="gradient_tol", **settings)


def _logistic(w):
    from sklearnex import linear_model as intelex

    C = 10 ** (2 * w.strength - 1.5)
    entries = [_entry(OURS, _fit(w, fr.LogisticRegression, C=C))]
    entries += _newton(w, "logistic", 1 / C) if w.task != "softmax" else []
    entries += _solvers(w, sk.LogisticRegression, ("newton-cg", "newton-cholesky"), C=C)
    entries += _iterative(w, INTELEX, intelex.LogisticRegression, C=C, max_iter=2000)
    return entries, _objective(w, _log_loss, l2=1 / C / _total(w))


def _sparse_logistic(w):
    import skglm

    alpha = _largest_alpha(w) / 10 ** (0.5 + 1.5 * w.strength)
    own = {"C": 1 / alpha / len(w.y), "l1_ratio": 1}
    liblinear = partial(sk.LogisticRegression, solver="liblinear", intercept_scaling=100)
    return [
        _entry(OURS, _fit(w, fr.LogisticRegression, **own)),
        *_iterative(w, SKLEARN, liblinear, "liblinear", **own),
        *_skglm(w, skglm.SparseLogisticRegression, alpha=alpha),
        *_glum(w, family="binomial", alpha=alpha, l1_ratio=1),
    ], _objective(w, _log_loss, alpha)


def _glm(w):
    alpha, counts = 10 ** (-4 * w.strength), w.task == "PoissonRegressor"
    entries = [_entry(OURS, _fit(w, getattr(fr, w.task), alpha=alpha))]
    entries += _newton(w, "poisson", alpha * len(w.y)) if counts else []
    entries += _solvers(w, getattr(sk, w.task), ("newton-cholesky",), alpha=alpha)
    entries += _glum(w, family="poisson" if counts else "gamma", link="log", alpha=alpha)

    def deviance(y, scores):
        mean = np.exp(scores[:, 0])
        return special.kl_div(y, mean) if counts else special.kl_div(1, y / mean)

    return entries, _objective(w, deviance, l2=alpha)


def _descent(w):
    """As in the race, an exact solver may take part."""
    regresses, alpha = w.task == "SGDRegressor", likelihood.SGD_ALPHA
    own = {"random_state": 0} | ({} if regresses else {"loss": "log_loss"})
    entries, model = [_entry(OURS, _fit(w, getattr(fr, w.task), **own))], getattr(sk, w.task)
    if regresses:
        entries.append(_entry(SKLEARN, _fit(w, sk.Ridge, alpha=alpha * len(w.y)), "Ridge"))
    else:
        entries += _solvers(w, sk.LogisticRegression, ("newton-cg",), C=1 / alpha / len(w.y))
    adaptive = _fit(w, model, learning_rate="adaptive", eta0=0.01, **own)
    entries += [_entry(SKLEARN, _fit(w, model, **own), "SGD")]
    entries += [_entry(SKLEARN, adaptive, "SGD, adaptive")]
    return entries, _objective(w, _squares if regresses else _log_loss, l2=alpha)


def optimum(w, objective):
    """For gradient descent, where no contender need come near it: the least objective. Else NaN.

    It is that of an exact fit by fastreg. Were that not the optimum, more peers would count.
    """
    alpha = likelihood.SGD_ALPHA * len(w.y)
    exact = {"SGDRegressor": fr.Ridge(alpha), "SGDClassifier": fr.LogisticRegression(C=1 / alpha)}
    if w.task not in exact:
        return np.nan
    model = exact[w.task].fit(w.values, w.y)
    return objective((model.intercept_, model.coef_))


def _predict(w):
    from sklearnex import linear_model as intelex

    def fitted(module):
        """On a few rows."""
        model = module.Ridge() if w.task == "predict" else module.LogisticRegression(max_iter=2)
        rows = np.argsort(w.y.reshape(len(w.y), -1)[:, 0])[:: max(1, len(w.y) // 30)]
        return model.fit(w.values[rows], w.y[rows])

    def method(module):
        return partial(getattr(fitted(module), w.task), w.X)

    def product():
        model = fitted(sk)

        def call():
            X = w.X if sparse.issparse(w.X) else np.asarray(w.X)
            scores = X @ model.coef_.T + model.intercept_
            return scores if w.task == "predict" else special.softmax(scores, axis=1)

        return call

    modules = {OURS: fr, SKLEARN: sk, INTELEX: intelex}
    entries = [Entry(peer, "", partial(method, module)) for peer, module in modules.items()]
    return [*entries, Entry(HAND_WRITTEN, "", product)], None


def _summary(w):
    import statsmodels.api as sm

    kind = "HC3" if w.strength > 0.5 else "classical"

    def theirs(method):
        X = np.column_stack([np.ones(len(w.y)), double(w.X)])
        result = sm.OLS(w.y, X, hasconst=True).fit(method, kind.replace("classical", "nonrobust"))
        return result.pvalues, result.conf_int(), result.rsquared_adj, result.fvalue, result.bic

    return [
        _entry(OURS, lambda: fr.LinearRegression(cov_type=kind).fit(w.X, w.y).summary().stderr),
        _entry(HAND_WRITTEN, partial(standard_errors, w.X, w.y, kind)),
        *(_entry("statsmodels", partial(theirs, method), method) for method in ("qr", "pinv")),
    ], None


def _bootstrap(w):
    ours = partial(fr.bootstrap, fr.LinearRegression(), w.X, w.y, n_resamples=200)
    return [
        _entry(OURS, lambda: ours().coef),
        _entry(HAND_WRITTEN, partial(bootstrap_loop, w.X, w.y, 200), "loop"),
        _entry(HAND_WRITTEN, partial(bootstrap_batched, w.X, w.y, 200), "batched"),
    ], None


def _many(w):
    (n, p), model = w.values.shape, fr.LinearRegression()
    size = int(3 * (p + 1) * max(n / (p + 1) / 10, 1) ** w.strength)
    count = max(n // size, 1)
    if w.task == "fit_batch":
        keys, methods = np.arange(n) // size, {"stacked": stacked_least_squares}
        arguments = [x[: count * size].reshape(count, -1, *x.shape[1:]) for x in (w.values, w.y)]
    elif w.task == "fit_groups":
        keys = np.random.default_rng(0).integers(count, size=n)
        arguments, methods = [w.X, w.y, keys], {"bincount": groups_counted, "loop": groups_loop}
    else:
        keys, arguments, methods = 0, [w.X, w.y, size], {"cumulative sums": rolling_sums}

    def with_polars():
        import polars as pl
        import polars_ds

        frame = pl.DataFrame(w.values, xs := [f"x{j}" for j in range(p)], orient="row")
        frame = frame.with_columns(y=w.y, key=keys)
        if w.task == "fit_rolling":
            fit = polars_ds.rolling_lin_reg(*xs, target="y", window_size=size, add_bias=True)
            return lambda: len(frame.select(fit))
        fit = polars_ds.lin_reg(*xs, target="y", add_bias=True)
        return lambda: len(frame.group_by("key").agg(fit))

    def on_an_array(method):
        return method(double(arguments[0]), *arguments[1:])

    return [
        _entry(OURS, lambda: len(getattr(fr, w.task)(model, *arguments).n)),
        *(
            _entry(HAND_WRITTEN, partial(on_an_array, method), name)
            for name, method in methods.items()
        ),
        Entry("polars-ds", "", with_polars),
    ], None


_FAMILIES = {
    _ridge: ("LinearRegression", "Ridge"),
    _elastic_net: ("Lasso", "ElasticNet"),
    _path: ("lasso_path",),
    _polynomial: ("PolynomialRegression",),
    _logistic: ("LogisticRegression", "softmax"),
    _sparse_logistic: ("logistic L1",),
    _glm: ("PoissonRegressor", "GammaRegressor"),
    _descent: ("SGDRegressor", "SGDClassifier"),
    _predict: ("predict", "predict_proba"),
    _summary: ("summary",),
    _bootstrap: ("bootstrap",),
    _many: ("fit_batch", "fit_groups", "fit_rolling"),
}


def contenders(w):
    """The entries, fastreg's first; and the objective, or None if every result is accepted."""
    return next((make for make, tasks in _FAMILIES.items() if w.task in tasks), _same_name)(w)
