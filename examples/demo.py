"""Fit a real data set and a large generated one."""

import time

import numpy as np
from sklearn import linear_model
from sklearn.datasets import load_diabetes

import fastreg as fr


def timed(model, X, y):
    start = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - start


diabetes = load_diabetes(scaled=False)
model = fr.LinearRegression()
first = timed(model, diabetes.data, diabetes.target)
again = timed(model, diabetes.data, diabetes.target)
print("Diabetes progression in 442 patients (Efron, Hastie, Johnstone and Tibshirani, 2004)")
print(f"  first fit {first:.2f} s (compiles once, then cached on disk), next {again * 1e3:.2f} ms")
names = ["intercept", *diabetes.feature_names]
for name, value in zip(names, [model.intercept_, *model.coef_], strict=True):
    print(f"  {name:<10}{value:12.5f}")
print(model.evaluate(diabetes.data, diabetes.target))

rng = np.random.default_rng(0)
X, truth = rng.standard_normal((1_000_000, 100)), rng.standard_normal(100)
y = 3 + np.einsum("ij,j", X, truth) + rng.standard_normal(len(X))
ours, theirs = timed(model, X, y), timed(peer := linear_model.LinearRegression(), X, y)
print("\nGenerated data, 1,000,000 rows by 100 columns")
print(f"  fastreg {ours:.3f} s, scikit-learn {theirs:.3f} s")
print(f"  R² {model.score(X, y):.6f}")
print(f"  largest distance from the true coefficients {np.abs(model.coef_ - truth).max():.1e}")
print(f"  largest distance from scikit-learn's {np.abs(model.coef_ - peer.coef_).max():.1e}")
