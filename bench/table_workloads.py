"""The jobs of categories and polynomials, and their references."""

import numpy as np

from . import accuracy

LEVELS = {"c0": 10, "c1": 40, "c2": 150}


def jobs(Job, Data, linear):
    def frame():
        import pandas as pd

        data, rng = linear(1_000_000, 10), np.random.default_rng(1)
        X = pd.DataFrame(data.X).add_prefix("x")
        for name, count in LEVELS.items():
            codes = rng.integers(count, size=len(X))
            X[name] = pd.Categorical.from_codes(codes, [f"level{k}" for k in range(count)])
            data.y += rng.standard_normal(count)[codes]
        return Data(X, data.y)

    yield Job("categories", "Frame to summary, 1M rows, 200 levels", "categories", frame, 3, 6)
    yield Job("polynomial", "Degree 3 on 1M × 8", "polynomial", lambda: linear(10**6, 8), 4, 8)


def categories(data):
    """A result is the standard errors of the numeric columns."""
    from scipy import sparse

    n = len(data.y)
    dummies = [
        sparse.eye_array(count, format="csr")[data.X[name].cat.codes.to_numpy()][:, 1:]
        for name, count in LEVELS.items()
    ]
    Z = sparse.hstack([data.X.iloc[:, :10].to_numpy(), np.ones((n, 1)), *dummies], format="csr")
    bread = np.linalg.inv((Z.T @ Z).toarray())
    residuals = data.y - Z @ (bread @ (Z.T @ data.y))
    return accuracy._digits(
        np.sqrt(bread.diagonal()[:10] * (residuals @ residuals) / (n - len(bread)))
    )


def polynomial(data):
    """A result is the predictions for the first thousand rows."""
    from sklearn.preprocessing import PolynomialFeatures

    Z = PolynomialFeatures(3).fit_transform(data.X - data.X.mean(axis=0))
    return accuracy._digits(Z[:1000] @ np.linalg.solve(Z.T @ Z, Z.T @ data.y))
