"""polars-ols, which needs an older polars and so an environment of its own."""

import numpy as np

from ._estimators import polars_frame


def _last(column, names):
    return np.array([column[-1][name] for name in names])


def groups(data):
    import polars_ols

    frame, xs, _ = polars_frame(data)
    fit = polars_ols.compute_least_squares(
        "y0", *xs, add_intercept=True, mode="coefficients",
        ols_kwargs=polars_ols.OLSKwargs(solve_method="chol"),
    )  # fmt: skip
    yield lambda: _last(frame.group_by("key").agg(fit.alias("b")).sort("key")["b"], xs)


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
    yield lambda: _last(frame.select(fits)[ys[-1]], xs)
