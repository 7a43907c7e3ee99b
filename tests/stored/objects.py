"""What users can store. `python -m tests.stored.objects` writes the current format's fixture."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pandas as pd

import fastreg as fr
from fastreg._storage.format import FORMAT


def table():
    k = np.arange(90)
    frame = pd.DataFrame({"a": np.sin(k), "b": 1e6 + k * 7 % 11, "g": np.take(list("uvw"), k % 3)})
    return frame, np.exp(frame.a / 2 + np.cos(k * k) + (frame.g == "v")).to_numpy()


def make():
    X, y = table()
    labels, firms = np.digitize(y, [1, 2]), np.arange(90) // 6
    ordered = pd.Categorical(y > 1, [True, False])
    formula = "~ center(a) * C(g, contr.sum) + b"
    models = {
        name: getattr(fr, name)()
        for name in ("Ridge", "RidgeCV", "BayesianRidge", "GammaRegressor", "LinearRegression")
    }
    models |= {
        "Lasso": fr.Lasso(0.01),
        "ElasticNet": fr.ElasticNet(0.01),
        "LassoCV": fr.LassoCV(),
        "ElasticNetCV": fr.ElasticNetCV(),
        "PoissonRegressor": fr.PoissonRegressor(alpha=0, cov_type="HC1"),
        "GLM": fr.GLM("negative_binomial"),
        "GLMCV": fr.GLMCV("gamma", l1_ratio=1),
        "TweedieRegressor": fr.TweedieRegressor(power=1.5, alpha=0),
        "HuberRegressor": fr.HuberRegressor(alpha=0),
        "QuantileRegressor": fr.QuantileRegressor(quantile=[0.3, 0.7], alpha=0),
        "SGDRegressor": fr.SGDRegressor(random_state=0),
        "formula": fr.LinearRegression(formula=formula, cov_type="HAC"),
    }
    classifiers = {
        "LogisticRegression": fr.LogisticRegression(C=np.inf),
        "LogisticRegressionCV": fr.LogisticRegressionCV(),
        "SGDClassifier": fr.SGDClassifier(random_state=0),
    }
    return (
        {name: model.fit(X, y) for name, model in models.items()}
        | {name: model.fit(X, labels) for name, model in classifiers.items()}
        | {
            "Firth": fr.GLM("binomial", firth=True).fit(X, ordered),
            "clustered": fr.LinearRegression().fit(X, y, clusters=firms),
            "PolynomialRegression": fr.PolynomialRegression().fit(X[["a", "b"]], y),
            "PolynomialFeatures": fr.PolynomialFeatures().fit(X[["a", "b"]]),
            "Moments": fr.Moments().update(X[["a", "b"]], y),
            "Moments with levels": fr.Moments().update(X, y),
            "Bootstrap": fr.bootstrap(fr.Ridge(), X, y, n_resamples=20, random_state=0),
            "Fits": fr.fit_rolling(fr.LinearRegression(), X, y, 30),
            "deficient Fits": fr.fit_rolling(fr.LinearRegression(), X, y, 3, groups=firms),
            "Bootstrap of classes": fr.bootstrap(
                fr.LogisticRegression(), X, ordered, n_resamples=20, random_state=0
            ),
        }
    )


def answers(stored):
    """All that a stored object can tell, as arrays."""
    X, _ = table()
    if isinstance(stored, fr.Moments):
        stored = fr.LinearRegression().fit_moments(stored)
    if isinstance(stored, fr.PolynomialFeatures):
        return [np.asarray(stored.transform(X))]
    if isinstance(stored, fr.Fits):
        return [stored.coef, stored.stderr, stored.predict(X)]
    summary = stored.summary()
    if isinstance(stored, fr.Bootstrap):
        return [summary.stderr, stored.counts(3), stored.predict_interval(X).upper]
    return [stored.predict(X), summary.estimate, summary.stderr]


if __name__ == "__main__":
    fixture = {name: (pickle.dumps(x), answers(x)) for name, x in make().items()}
    path = Path(__file__).with_name(f"format-{FORMAT}.pickle.gz")
    path.write_bytes(gzip.compress(pickle.dumps(fixture), mtime=0))
