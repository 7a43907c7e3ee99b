"""polars-ds."""

from ._estimators import polars_frame


def groups(data):
    import polars_ds

    frame, xs, _ = polars_frame(data)
    fit = polars_ds.lin_reg(*xs, target="y0", add_bias=True).alias("b")
    yield lambda: frame.group_by("key").agg(fit).sort("key")["b"][-1].to_numpy()[:-1]


def rolling(data):
    import polars_ds

    frame, xs, ys = polars_frame(data)
    window = data.options["window"]
    fits = [
        polars_ds.rolling_lin_reg(*xs, target=y, window_size=window, add_bias=True).alias(y)
        for y in ys
    ]
    yield lambda: frame.select(fits)[ys[-1]].struct.field("coeffs")[-1].to_numpy()[:-1]
