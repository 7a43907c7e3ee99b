"""statsmodels."""

from functools import partial

import numpy as np

from ._estimators import double
from ._settings import Setting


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
