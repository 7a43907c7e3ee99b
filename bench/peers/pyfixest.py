"""pyfixest."""

from functools import partial

from ._settings import Setting


def summary(data):
    import pandas as pd
    import pyfixest

    # The frame is built outside the timing.
    frame = pd.DataFrame(data.X).add_prefix("x")
    formula = "y ~ " + " + ".join(frame.columns)
    frame["y"], kind = data.y, data.options["cov_type"]
    if kind == "cluster":
        frame["firm"] = data.options["clusters"]
    vcov = {"classical": "iid", "cluster": {"CRV1": "firm"}}.get(kind, kind)

    def fit(**settings):
        return pyfixest.feols(formula, frame, vcov, **settings).tidy()["Std. Error"].to_numpy()

    # By default it multiplies HC3 by a further small-sample factor.
    correction = pyfixest.ssc(k_adj=False, G_adj=False) if kind == "HC3" else pyfixest.ssc()
    yield Setting("lean", partial(fit, copy_data=False, lean=True, ssc=correction))


def categories(data):
    import pyfixest

    frame, names = data.X.assign(y=data.y), data.X.columns
    formula = f"y ~ {' + '.join(names[:10])} | {' + '.join(names[10:])}"
    fit = partial(pyfixest.feols, formula, frame, "iid", copy_data=False, lean=True)
    yield Setting("lean, fixed effects", lambda: fit().se().to_numpy())
