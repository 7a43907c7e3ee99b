"""polars-ols, which needs an older polars and so an environment of its own."""

import numpy as np

from ._estimators import checked_groups, polars_frame
from ._settings import Setting


def _coefficients(fits, names):
    return np.array([[fit[name] for name in names] for fit in fits])


def groups(data):
    import polars_ols

    frame, xs, _ = polars_frame(data)
    settings = polars_ols.OLSKwargs(solve_method="chol")
    fit = polars_ols.compute_least_squares(
        "y0", *xs, add_intercept=True, mode="coefficients", ols_kwargs=settings
    )
    yield Setting("chol", lambda: _coefficients(checked_groups(frame, fit, data), xs))


def rolling(data):
    import polars_ols

    frame, xs, ys = polars_frame(data)
    settings = polars_ols.RollingKwargs(window_size=data.options["window"])
    fits = [
        polars_ols.compute_rolling_least_squares(
            y, *xs, add_intercept=True, mode="coefficients", rolling_kwargs=settings
        ).alias(y)
        for y in ys
    ]
    checked = data.options["checked"]
    yield Setting("defaults", lambda: _coefficients(frame.select(fits)[ys[-1]].gather(checked), xs))
