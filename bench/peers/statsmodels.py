"""statsmodels."""

from functools import partial

import numpy as np

from ._estimators import double
from ._settings import Setting, ladder


def least_squares(data):
    import statsmodels.api as sm

    (n, p), weights = data.X.shape, data.options["sample_weight"]
    if data.options.get("alpha") or data.y.ndim > 1:
        return

    def fit(method):
        X = np.column_stack([np.ones(n), double(data.X)])
        if weights is None:
            return sm.OLS(data.y, X, hasconst=True).fit(method).params[:, None]
        return sm.WLS(data.y, X, weights, hasconst=True).fit(method).params[:, None]

    if n > p:  # on wide data it would count the intercept in the norm, which is another problem
        yield from (Setting(method, partial(fit, method)) for method in ("qr", "pinv"))


def summary(data):
    import statsmodels.api as sm

    X = np.column_stack([np.ones(len(data.y)), data.X])  # outside the timing
    kind = data.options["cov_type"].replace("classical", "nonrobust")
    settings = {"groups": data.options["clusters"]} if kind == "cluster" else None

    def fit(method):
        # Not its summary(), which adds tests on the residuals that ours leaves to diagnostics().
        result = sm.OLS(data.y, X, hasconst=True).fit(method, kind, settings, use_t=True)
        _ = result.pvalues, result.conf_int(), result.rsquared_adj, result.fvalue, result.bic
        return result.bse

    yield from (Setting(method, partial(fit, method)) for method in ("qr", "pinv"))


def categories(data):
    from statsmodels.formula.api import ols

    frame, formula = data.X.assign(y=data.y), "y ~ " + " + ".join(data.X.columns)
    yield Setting("qr", lambda: ols(formula, frame).fit("qr").bse[data.X.columns[:10]].to_numpy())


def rolling(data):
    from statsmodels.regression.rolling import RollingOLS

    X = np.column_stack([np.ones(len(data.y)), data.X])  # outside the timing

    def fit():
        models = (RollingOLS(y, X, data.options["window"]) for y in data.y.reshape(len(X), -1).T)
        fits = [model.fit(params_only=True).params for model in models]
        return fits[-1][data.options["checked"], 1:]

    yield Setting("params_only", fit)


def _with_ones(data):
    """Called outside the timing."""
    return np.column_stack([np.ones(len(data.y)), data.X])


def _likelihood(model, methods):
    """Without the Hessian for its standard errors. A theta comes last, and is left out."""

    def fit(method, **settings):
        own = model()
        result = own.fit(method=method, maxiter=500, disp=False, skip_hessian=True, **settings)
        return result.params[: own.exog.shape[1], None]

    for method in methods:
        keyword = {"newton": "tol", "bfgs": "gtol", "lbfgs": "pgtol"}[method]
        values = (1e-1, 1e-2, 1e-4) if method == "newton" else (1e-3, 3e-4, 1e-4, 1e-6)
        yield from ladder(method, partial(fit, method), keyword, values)


def _reweighted(model):
    def fit(rtol):
        return model().fit(rtol=rtol).params[:, None]

    return ladder("GLM, IRLS", fit, "rtol", (1, 1e-1, 1e-2, 1e-3, 1e-6))


def tweedie(data):
    import statsmodels.api as sm

    # The quasi-likelihood has the same optimum, and spares it the series for the density.
    family = sm.families.Tweedie(var_power=data.options["power"], eql=True)
    yield from _reweighted(partial(sm.GLM, data.y, _with_ones(data), family, hasconst=True))


def probit(data):
    import statsmodels.api as sm

    X, family = _with_ones(data), sm.families.Binomial(sm.families.links.Probit())
    model = partial(sm.Probit, data.y, X, check_rank=False, hasconst=True)
    yield from _likelihood(model, ["lbfgs", "newton", "bfgs"])
    yield from _reweighted(partial(sm.GLM, data.y, X, family, hasconst=True))


def negative_binomial(data):
    import statsmodels.api as sm

    model = partial(sm.NegativeBinomial, data.y, _with_ones(data), check_rank=False, hasconst=True)
    yield from _likelihood(model, ["lbfgs", "newton", "bfgs"])


def huber(data):
    import statsmodels.api as sm

    def fit(tol):
        model = sm.RLM(data.y, X, sm.robust.norms.HuberT(data.options["epsilon"]), hasconst=True)
        return model.fit(tol=tol, conv="coefs").params[:, None]

    X = _with_ones(data)
    yield from ladder("RLM", fit, "tol", (1e-2, 1e-3, 1e-5))


def quantile(data):
    import statsmodels.api as sm

    def fit(p_tol):
        model = sm.QuantReg(data.y, X, hasconst=True)
        return model.fit(data.options["quantile"], "iid", p_tol=p_tol).params[:, None]

    X = _with_ones(data)
    yield from ladder("QuantReg", fit, "p_tol", (1e-4, 1e-5, 1e-6, 1e-8))
