"""References for categories and polynomials: normal equations in float64."""

import numpy as np
from scipy import sparse

from ..jobs.tables import one_hot
from .digits import distance_to
from .likelihood import Objective, excess_over, judge_of, log_loss, squares


def levels(data):
    """By the objective, on a dummy for every level."""
    import fastreg

    X, n, options = one_hot(data), len(data.y), data.options
    if options["model"] == "Ridge":
        objective, model = Objective(X, data.y, squares, l2=1 / n), fastreg.Ridge()
    elif options["model"] == "Lasso":
        objective = Objective(X, data.y, squares, l1=options["settings"]["alpha"])
        model = fastreg.Lasso(objective.l1, tol=1e-10)
    else:
        objective = Objective(X, data.y, log_loss, l2=1 / n)
        model = fastreg.LogisticRegression(tol=1e-9)
    return judge_of(excess_over(objective, model, data.framed().X))


def categories(data):
    """A result is the standard errors of the numeric columns."""
    (n, p), levels = data.X.shape, data.options["categories"].values()
    dummies = [sparse.eye_array(codes.max() + 1, format="csr")[codes][:, 1:] for codes in levels]
    dense = sparse.csr_array(np.column_stack([data.X, np.ones(n)]))
    Z = sparse.hstack([dense, *dummies], format="csr")
    bread = np.linalg.inv((Z.T @ Z).toarray())
    residuals = data.y - Z @ (bread @ (Z.T @ data.y))
    return distance_to(np.sqrt(bread.diagonal()[:p] * (residuals @ residuals) / (n - len(bread))))


def polynomial(data):
    """A result is the predictions for the first thousand rows."""
    from sklearn.preprocessing import PolynomialFeatures

    X = data.X - data.X.mean(axis=0)
    powers, gram, moment = PolynomialFeatures(3, order="F").fit(X[:1]), 0, 0
    for start in range(0, len(X), 10_000):
        Z = powers.transform(X[start : start + 10_000])
        gram, moment = gram + Z.T @ Z, moment + data.y[start : start + 10_000] @ Z
    return distance_to(powers.transform(X[:1000]) @ np.linalg.solve(gram, moment))
