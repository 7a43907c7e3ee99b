"""polars-ds."""

from functools import partial

import numpy as np

from ._estimators import checked_groups, polars_frame
from ._settings import Setting

_SOLVERS = ("cholesky", "qr")


def _without_intercepts(fits):
    return np.array(fits.to_list())[:, :-1]


def least_squares(data):
    import polars_ds

    def fit(solver):
        # Its test of the determinant would call 100 correlated columns singular.
        options = {"add_bias": True, "solver": solver, "singular_x_tol": 0.0}
        terms = polars_ds.lin_reg(*data.X.columns, target="y", **options)
        return np.roll(frame.select(terms).item().to_numpy(), 1)

    if data.frame == "polars":
        frame = data.X.with_columns(y=data.y)
        yield from (Setting(solver, partial(fit, solver)) for solver in _SOLVERS)


def summary(data):
    import polars_ds

    if kind := {"classical": "se", "HC3": "hc3"}.get(data.options["cov_type"]):
        frame, xs, _ = polars_frame(data)
        report = polars_ds.lin_reg_report(*xs, target="y0", add_bias=True, std_err=kind)
        table = partial(frame.select, report)
        yield Setting("defaults", lambda: np.roll(table().to_series().struct.unnest()[:, 2], 1))


def groups(data):
    import polars_ds

    def fit(solver):
        terms = polars_ds.lin_reg(*xs, target="y0", add_bias=True, solver=solver)
        return _without_intercepts(checked_groups(frame, terms, data))

    frame, xs, _ = polars_frame(data)
    yield from (Setting(solver, partial(fit, solver)) for solver in _SOLVERS)


def rolling(data):
    import polars_ds

    def fit():
        last = frame.select(fits)[ys[-1]].gather(data.options["checked"])
        return _without_intercepts(last.struct.field("coeffs"))

    frame, xs, ys = polars_frame(data)
    window = data.options["window"]
    fits = [
        polars_ds.rolling_lin_reg(*xs, target=y, window_size=window, add_bias=True).alias(y)
        for y in ys
    ]
    yield Setting("defaults", fit)
