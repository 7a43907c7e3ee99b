"""References for likelihoods and gradient descent: the objective at a tight fit by fastreg.

That fit is trusted only once NumPy has found its gradient to be zero. The objectives are convex,
so it is then the optimum, whoever found it. A result is the intercepts above the coefficients.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special

from .digits import BadReference, digits_of

SGD_ALPHA = 1e-4  # the default penalty of gradient descent, here and in scikit-learn


# Each loss gives its value for each row, and its derivative by the row's scores.


def squares(y, scores):
    residuals = scores - y[:, None]
    return residuals[:, 0] ** 2 / 2, residuals


def log_loss(y, scores):
    """Logistic for one score, and softmax for several."""
    if scores.shape[1] == 1:
        signs = 1 - 2 * y[:, None]
        return np.logaddexp(0, signs * scores)[:, 0], signs * special.expit(signs * scores)
    rows, scores = np.arange(len(y)), scores - scores.max(axis=1, keepdims=True)
    derivative = np.exp(scores)
    totals = derivative.sum(axis=1)
    derivative /= totals[:, None]
    derivative[rows, y] -= 1
    return np.log(totals) - scores[rows, y], derivative


def poisson_deviance(y, scores):
    mean = np.exp(scores)
    return special.kl_div(y, mean[:, 0]), mean - y[:, None]


@dataclass
class Objective:
    """The mean loss plus the penalty."""

    X: Any
    y: Any
    loss: Callable
    l1: float = 0.0
    l2: float = 0.0

    def __call__(self, terms):
        coef = terms[1:].astype(float)
        losses = self.loss(self.y, terms[0] + self.X @ coef)[0]
        return losses.mean() + self.l1 * np.abs(coef).sum() + self.l2 * (coef**2).sum() / 2

    def check_optimal(self, terms):
        X, coef, n = self.X, terms[1:], len(self.y)
        derivative = self.loss(self.y, terms[0] + X @ coef)[1]
        smooth = X.T @ derivative / n + self.l2 * coef
        # At a zero coefficient the L1 penalty can balance any gradient up to its own strength.
        balance = np.where(coef == 0, np.clip(-smooth, -self.l1, self.l1), self.l1 * np.sign(coef))
        gradient = np.vstack([derivative.mean(axis=0), smooth + balance])
        # Free of units: against the largest that the gradient could be, by Cauchy and Schwarz.
        sizes = X.multiply(X).sum(axis=0) if sparse.issparse(X) else np.einsum("ij,ij->j", X, X)
        sizes = np.append(1, np.ravel(np.asarray(sizes)) / n + self.l2)
        worst = np.abs(gradient / np.sqrt(sizes * (derivative**2).mean())[:, None]).max()
        if not worst < 1e-7:
            raise BadReference(f"the reference is not optimal: its gradient is {worst:.1e}")


def terms_of(model):
    """An estimator's intercepts above its coefficients, one column for each target."""
    return np.vstack([np.ravel(model.intercept_), np.atleast_2d(model.coef_).T])


def excess_over(objective, model, X=None):
    """A function for how far a result's objective lies above the optimum, as a share of it."""
    best = terms_of(model.fit(objective.X if X is None else X, objective.y))
    objective.check_optimal(best)
    least = objective(best)
    return lambda terms: abs(objective(terms) / least - 1)


def _logistic_excess(X, y, C=1.0, l1_ratio=0):
    import fastreg

    alpha = 1 / C / len(y)
    objective = Objective(X, y, log_loss, alpha * l1_ratio, alpha * (1 - l1_ratio))
    return excess_over(objective, fastreg.LogisticRegression(C=C, l1_ratio=l1_ratio, tol=1e-9))


def judge_of(excess):
    return lambda terms: digits_of(excess(terms), most=10)


def logistic(data):
    return judge_of(_logistic_excess(data.X, data.y, **data.options))


def poisson(data):
    import fastreg

    objective = Objective(data.X, data.y, poisson_deviance, l2=data.options["alpha"])
    return judge_of(excess_over(objective, fastreg.PoissonRegressor(tol=1e-9, **data.options)))


def sgd(data):
    """For many classes the objective is softmax or one-vs-rest, whichever was fitted."""
    import fastreg

    X, y = data.X, data.y
    if y.dtype.kind == "f":
        objective = Objective(X, y, squares, l2=SGD_ALPHA)
        return judge_of(excess_over(objective, fastreg.Ridge(SGD_ALPHA * len(y))))
    C = 1 / SGD_ALPHA / len(y)
    joint = _logistic_excess(X, y, C)
    if y.max() == 1:
        return judge_of(joint)
    each = [_logistic_excess(X, (y == k) * 1, C) for k in range(y.max() + 1)]

    def separate(terms):
        return np.mean([excess(terms[:, [k]]) for k, excess in enumerate(each)])

    return judge_of(lambda terms: min(joint(terms), separate(terms)))
