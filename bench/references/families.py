"""References for further families: the loss at a fit by fastreg, which NumPy has found optimal.

A result is the intercept above the coefficients. Its theta or scale is not asked for: the judge
gives it the one that suits its coefficients best.
"""

from functools import cache, partial

import numpy as np
from scipy import optimize, special

from .digits import BadReference
from .likelihood import Objective, excess_over, judge_of, poisson_deviance, terms_of

_NORMAL_MAD = 0.6745  # as MASS::rlm has it


def _scores(data, terms):
    terms = np.ravel(terms).astype(float)
    return terms[0] + data.X @ terms[1:]


# Each loss gives its value for each row, and its derivative by the row's scores.


def tweedie_deviance(y, scores, power):
    y, a, b = y[:, None], 1 - power, 2 - power
    first, second = y * np.exp(a * scores), np.exp(b * scores)
    return (y**b / a / b - first / a + second / b)[:, 0], second - first


def probit_loss(y, scores):
    signs = 2 * y[:, None] - 1
    logs = special.log_ndtr(signs * scores)
    return -logs[:, 0], -signs * np.exp(-(scores**2) / 2 - logs) / np.sqrt(2 * np.pi)


def best_theta(y, mean, theta=1.0, tol=1e-9):
    """By Newton's method on its logarithm. The gamma functions are taken once for each count."""
    tally = np.bincount(y.astype(int))
    counts, gap = np.arange(len(tally)), mean - y
    for _ in range(50):
        inverse = 1 / (mean + theta)
        slope = tally @ (special.digamma(counts + theta) - special.digamma(theta))
        slope += gap @ inverse + np.log(theta * inverse).sum()
        curvature = tally @ (special.polygamma(1, counts + theta) - special.polygamma(1, theta))
        curvature += len(y) / theta - inverse.sum() - gap @ inverse**2
        step = np.clip(slope / abs(theta * curvature + slope), -1, 1)
        theta *= np.exp(step)
        if not abs(step) > tol:
            break
    return theta


def negative_binomial_loss(y, scores):
    """Minus the log-likelihood, at the best theta for these scores."""
    mean = np.exp(scores[:, 0])
    theta = best_theta(y, mean)
    losses = special.gammaln(theta) + special.gammaln(y + 1) - special.gammaln(y + theta)
    losses += (y + theta) * np.log(mean + theta) - theta * np.log(theta) - y * scores[:, 0]
    return losses, (theta * (mean - y) / (mean + theta))[:, None]


def huber_loss(y, scores, threshold):
    residuals = scores - y[:, None]
    return special.huber(threshold, residuals[:, 0]), residuals.clip(-threshold, threshold)


def scaled_huber_loss(y, scores, epsilon):
    """scikit-learn's, at the best scale for these scores."""
    squares = (scores[:, 0] - y) ** 2
    if not np.isfinite(top := 2 * np.sqrt(squares.mean())):
        return squares, scores * np.nan

    def slope(scale):
        return 1 - np.minimum(squares / scale**2, epsilon**2).mean()

    scale = optimize.brentq(slope, 1e-9 * top, top, xtol=1e-14 * top)
    losses, derivative = huber_loss(y, scores, epsilon * scale)
    return scale + 2 * losses / scale, 2 * derivative / scale


def tweedie(data):
    import fastreg

    loss = partial(tweedie_deviance, power=data.options["power"])
    model = fastreg.GLM("tweedie", tol=1e-9, **data.options)
    return judge_of(excess_over(Objective(data.X, data.y, loss), model))


def probit(data):
    import fastreg

    model = fastreg.GLM("binomial", link="probit", tol=1e-9)
    return judge_of(excess_over(Objective(data.X, data.y, probit_loss), model))


def negative_binomial(data):
    import fastreg

    model = fastreg.GLM("negative_binomial", tol=1e-9)
    return judge_of(excess_over(Objective(data.X, data.y, negative_binomial_loss), model))


def _excess_at_median_scale(data, terms):
    """For the problem that MASS and statsmodels solve, by Newton's method from `terms`."""
    design = np.column_stack([np.ones(len(data.y)), data.X])
    for step in range(20):
        residuals = design @ terms[:, 0] - data.y
        if step < 5:  # by then it has settled far below the digits that are asked for
            threshold = data.options["epsilon"] * np.median(np.abs(residuals)) / _NORMAL_MAD
        inside = design[np.abs(residuals) < threshold]
        change = np.linalg.solve(inside.T @ inside, residuals.clip(-threshold, threshold) @ design)
        terms = terms - change[:, None]
        if step >= 4 and np.abs(change).max() < 1e-9 * threshold:
            break
    objective = Objective(data.X, data.y, partial(huber_loss, threshold=threshold))
    objective.check_optimal(terms)
    least = objective(terms)
    return lambda terms: abs(objective(terms) / least - 1)


def huber(data):
    """The scale is scikit-learn's or the median residual's, whichever was fitted."""
    import fastreg

    loss = partial(scaled_huber_loss, epsilon=data.options["epsilon"])
    model = fastreg.HuberRegressor(tol=1e-9, **data.options)
    joint = excess_over(Objective(data.X, data.y, loss), model)
    by_median = _excess_at_median_scale(data, terms_of(model))
    return judge_of(lambda terms: min(joint(terms), by_median(terms)))


def pinball(data, terms):
    residuals = data.y - _scores(data, terms)
    return residuals @ (data.options["quantile"] - (residuals < 0))


def least_pinball(data, terms):
    """A lower bound from duality, which `terms` must attain. It needs data without ties.

    An optimum passes through as many rows as it has terms. Their slopes must balance all the
    others', and lie between the two slopes of the loss.
    """
    X, tau = data.X, data.options["quantile"]
    residuals = data.y - _scores(data, terms)
    basis = np.argpartition(np.abs(residuals), len(terms))[: len(terms)]
    slopes = tau - (residuals < 0)
    slopes[basis] = 0
    rows = np.column_stack([np.ones(len(basis)), X[basis]])
    slopes[basis] = np.linalg.solve(rows.T, -np.append(slopes.sum(), slopes @ X))
    bound = slopes @ data.y
    outside, gap = np.abs(slopes - tau + 0.5).max() - 0.5, abs(pinball(data, terms) / bound - 1)
    if not (outside < 1e-7 and gap < 1e-10):
        raise BadReference(
            f"the quantile's reference is not optimal: a slope is {outside:.1e} out of range, "
            f"and the duality gap is {gap:.1e}"
        )
    return bound


def quantile(data):
    import fastreg

    model = fastreg.QuantileRegressor(**data.options).fit(data.X, data.y)
    least = least_pinball(data, terms_of(model))
    return judge_of(lambda terms: abs(pinball(data, terms) / least - 1))


def poisson_cv(data):
    """Digits of the objective at the contender's own choice. A result is (alpha, terms)."""
    import fastreg

    @cache
    def judge_at(alpha):
        model = fastreg.PoissonRegressor(alpha=alpha, tol=1e-9)
        return judge_of(excess_over(Objective(data.X, data.y, poisson_deviance, l2=alpha), model))

    return lambda result: judge_at(result[0])(result[1])
