"""A frame with categories, and a model of each kind."""

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

import fastreg as fr

MODELS = {
    "ols": fr.LinearRegression(),
    "ridge": fr.Ridge(3.0),
    "ridge, standardized": fr.Ridge(3.0, standardize=True),
    "lasso": fr.Lasso(0.02, tol=1e-12),
    "elastic net": fr.ElasticNet(0.02, tol=1e-12),
    "ridge cv": fr.RidgeCV(),
    "lasso cv": fr.LassoCV(alphas=8, tol=1e-12),
    "elastic net cv": fr.ElasticNetCV(alphas=8, tol=1e-12),
    "bayesian": fr.BayesianRidge(),
    "polynomial": fr.PolynomialRegression(2, alpha=1.0),
    "logistic": fr.LogisticRegression(tol=1e-8),
    "free logistic": fr.LogisticRegression(C=np.inf, tol=1e-8),
    "logistic cv": fr.LogisticRegressionCV(Cs=4, tol=1e-8),
    "poisson": fr.PoissonRegressor(alpha=0.1, tol=1e-8),
    "free gamma": fr.GammaRegressor(alpha=0, tol=1e-8),
    "sgd": fr.SGDRegressor(alpha=0.01, random_state=0, tol=1e-10),
    "sgd classifier": fr.SGDClassifier(alpha=0.01, random_state=0, tol=1e-10),
}


def shops(rng, n=600, towns=6):
    frame = pd.DataFrame(
        {
            "x": rng.standard_normal(n),
            "town": [f"t{k}" for k in rng.integers(towns, size=n)],
            "size": rng.choice(["S", "M", "L"], n, p=[0.5, 0.3, 0.2]),
        }
    )
    effects = rng.standard_normal(towns)[frame.town.str[1:].astype(int)]
    return frame, 0.5 * frame.x + 0.5 * effects + 0.4 * (frame["size"] == "L")


def target_for(model, score, rng):
    noisy = np.asarray(score) + rng.logistic(size=len(score))
    if is_classifier(model):
        return noisy > 0
    return (
        np.exp(noisy / 4) if isinstance(model, fr.PoissonRegressor | fr.GammaRegressor) else noisy
    )


def scores(model, X):
    if is_classifier(model):
        return model.decision_function(X)
    values = model.predict(X)
    return np.log(values) if isinstance(model, fr.PoissonRegressor | fr.GammaRegressor) else values


def fitted(name, frame, y, **arguments):
    return clone(MODELS[name]).fit(frame, y, **arguments)
