"""A small frame with known answers, and the models and containers to try."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import fastreg as fr

S = pd.DataFrame(
    {
        "x": np.arange(1.0, 9),
        "y": [2.0, 1, 4, 3, 7, 5, 9, 12],
        "a": list("ppqqppqq"),
        "b": list("uvuvuvuv"),
    }
)


def ols(formula, **settings):
    return fr.LinearRegression(formula=formula, **settings)


def estimates(model):
    return model.summary().estimate


def panel(rng, n=240):
    """With interleaved groups, and targets for every family."""
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "z": rng.uniform(1, 3, n),
            "g": rng.choice(list("abcd"), n),
            "flag": rng.random(n) < 0.4,
            "t": pd.Timestamp("2024-03-01") + pd.to_timedelta(np.arange(n) * 7, "h"),
        }
    )
    score = frame.x / 2 + (frame.g == "b")
    return frame.assign(
        y=score + rng.normal(size=n),
        count=rng.poisson(np.exp(score / 2)),
        amount=rng.gamma(3, np.exp(score / 2)),
        label=np.where(score + rng.logistic(size=n) > 0, "yes", "no"),
        grade=np.digitize(score + rng.logistic(size=n), [-0.5, 1]),
    )


def models():
    """Each with its target in `panel`."""
    descent = {"random_state": 0, "verbose": False}
    linear = [
        fr.LinearRegression(),
        fr.LinearRegression(cov_type="HC3"),
        fr.LinearRegression(positive=True),
        fr.LinearRegression(solver="svd"),
        fr.Ridge(),
        fr.RidgeCV(),
        fr.RidgeCV(cv=3),
        fr.Lasso(0.01),
        fr.ElasticNet(0.01, standardize=True),
        fr.LassoCV(),
        fr.ElasticNetCV(),
        fr.BayesianRidge(),
        fr.PolynomialRegression(1),
        fr.SGDRegressor(**descent),
    ]
    classifiers = [
        fr.LogisticRegression(),
        fr.LogisticRegression(C=np.inf),
        fr.LogisticRegression(l1_ratio=1),
        fr.LogisticRegressionCV(),
        fr.SGDClassifier(**descent),
    ]
    return [
        *((model, "y") for model in linear),
        *((model, target) for model in classifiers for target in ("label", "grade")),
        (fr.PoissonRegressor(), "count"),
        (fr.PoissonRegressor(alpha=0), "count"),
        (fr.GammaRegressor(alpha=0), "amount"),
    ]


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def arrow(frame):
    return pa.Table.from_pandas(frame, preserve_index=False)


CONTAINERS = {
    "pandas": lambda frame: frame,
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow-backed": lambda frame: arrow(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "objects": lambda frame: frame.astype(object),
    "polars": pl.from_pandas,
    "arrow": arrow,
    "arrow views": lambda frame: pa.table(pl.from_pandas(frame)),
    "arrow chunks": lambda frame: pa.Table.from_batches(arrow(frame).to_batches(7)),
}
