"""Slow, obvious oracles, and data built for them."""

from fractions import Fraction

import mpmath
import numpy as np
from scipy import special

fractions = np.frompyfunc(lambda x: Fraction(*x.as_integer_ratio()), 1, 1)


def exact(array):
    return fractions(np.asarray(array).astype(object))


def _integers(array):
    """Whole numbers and their common denominator; much quicker to multiply than fractions."""
    values = exact(array)
    denominator = max(x.denominator for x in values.flat)
    whole = np.frompyfunc(lambda x: x.numerator * (denominator // x.denominator), 1, 1)
    return whole(values), denominator


def products(Z, weights=None):
    """Z' W Z, as fractions."""
    Z, denominator = _integers(Z)
    w, unit = (np.ones(len(Z), object), 1) if weights is None else _integers(weights)
    return (Z.T * w) @ Z * Fraction(1, denominator**2 * unit)


def least_squares(X, y, weights=None, alpha=0, intercept=True, units=1):
    """The exact intercept and coefficients, rounded once.

    A vanishing penalty picks the minimum-norm solution if there are several.
    """
    columns = [np.ones((len(X), 1), int), np.asarray(X), np.reshape(y, (-1, 1))]
    G = products(np.hstack([c.astype(object) for c in columns[1 - intercept :]]), weights)
    with mpmath.workdps(400):
        G = mpmath.matrix([[mpmath.mpf(x.numerator) / x.denominator for x in row] for row in G])
        d = G.rows - 1
        for j, unit in enumerate(np.broadcast_to(units, d - intercept), intercept):
            G[j, j] += mpmath.mpf(alpha) * unit + mpmath.mpf(10) ** -180
        beta = [float(x) for x in mpmath.lu_solve(G[:d, :d], G[:d, d])]
    return np.array(beta if intercept else [0.0, *beta])


def wide_least_squares(X, y, weights=None, alpha=0, intercept=True, units=1):
    """`least_squares` through the n x n system, for many columns."""
    with mpmath.workdps(300):
        real = np.frompyfunc(mpmath.mpf, 1, 1)
        X, y = real(X.astype(object)), real(y)
        w = real(np.ones(len(y)) if weights is None else weights)
        x_mean, y_mean = w @ X / w.sum() * intercept, w @ y / w.sum() * intercept
        Z = X - x_mean
        ridge = np.diag((mpmath.mpf(alpha) + mpmath.mpf(10) ** -120) / w)
        K = mpmath.matrix(((Z / units) @ Z.T + ridge).tolist())
        coef = np.array(list(mpmath.lu_solve(K, (y - y_mean).tolist()))) @ (Z / units)
        return np.array([y_mean - x_mean @ coef, *coef], float)


def decayed_errors(X, y, weights, decay, intercept=True):
    """The roots of the diagonal of s² A^-1 B A^-1. `weights` are the precisions times `decay`."""
    kept = weights > 0
    Z = np.column_stack([np.ones(len(y)), X, y])[kept, 1 - intercept :]
    with mpmath.workdps(200):
        real = np.frompyfunc(mpmath.mpf, 1, 1)
        Z, weights, decay = real(Z), real(weights[kept]), real(decay[kept])
        Z, y = Z[:, :-1], Z[:, -1]
        A = (Z.T * weights) @ Z
        A += np.diag((A.diagonal() + (A.diagonal() == 0)) * mpmath.mpf(10) ** -70)
        inverse = np.array(mpmath.inverse(mpmath.matrix(A.tolist())).tolist())
        influence = inverse @ Z.T
        residual = y - (influence @ (weights * y)) @ Z.T
        freedom = decay @ (1 - weights * (influence * Z.T).sum(axis=0))
        variance = influence**2 @ (weights * decay) * (weights @ residual**2) / freedom
        return np.array([mpmath.sqrt(x) for x in variance], float)


def parameters(model):
    return np.r_[model.intercept_, model.coef_]


def digits(found, truth):
    """Correct digits of the worst entry; absolute where the truth is zero."""
    truth = np.asarray(truth, float)
    error = np.abs(found - truth) / np.where(truth == 0, 1, np.abs(truth))
    return -np.log10(max(error.max(), 1e-15))


def regression(rng, n, p, targets=None):
    X = rng.standard_normal((n, p)) + rng.standard_normal(p)
    signal = X @ rng.uniform(1, 2, (p, targets) if targets else p)
    return X, 3 + signal + rng.standard_normal(signal.shape)


def conditioned(rng, n, p, condition):
    rank = min(n, p)
    left = np.linalg.qr(rng.standard_normal((n, rank)))[0]
    right = np.linalg.qr(rng.standard_normal((p, rank)))[0]
    return left * np.geomspace(1, 1 / condition, rank) @ right.T * np.sqrt(n)


def likelihood(family, scores, y):
    """Each row's loss, slopes (rows, m) and Hessian (rows, m, m), from scores (rows, m)."""
    if family == "softmax":
        p, own = special.softmax(scores, axis=1), np.eye(scores.shape[1])[y.astype(int)]
        hessian = p[:, :, None] * (np.eye(scores.shape[1]) - p[:, None])
        return special.logsumexp(scores, axis=1) - (own * scores).sum(axis=1), p - own, hessian
    s = scores[:, 0]
    if family == "logistic":
        parts = (
            np.logaddexp(0, s) - y * s,
            special.expit(s) - y,
            special.expit(s) * special.expit(-s),
        )
    elif family == "squared_error":
        parts = (s - y) ** 2 / 2, s - y, np.ones(len(y))
    elif family == "huber":
        parts = special.huber(1, s - y), np.clip(s - y, -1, 1), 1 / np.maximum(np.abs(s - y), 1)
    elif family == "poisson":
        parts = np.exp(s) - y * s, np.exp(s) - y, np.exp(s)
    else:
        parts = y * np.exp(-s) + s, 1 - y * np.exp(-s), y * np.exp(-s)
    return parts[0], parts[1][:, None], parts[2][:, None, None]


def newton(family, X, y, l2=0.0, weights=None, offset=0.0, intercept=True):
    """The (m, 1 + p) minimiser of the summed loss plus l2 * |coef|^2 / 2."""
    m, w = (
        int(y.max()) + 1 if family == "softmax" else 1,
        np.ones(len(y)) if weights is None else weights,
    )
    mean, sd = X.mean(axis=0) * intercept, np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    Z = np.column_stack([np.full(len(y), float(intercept)), (X - mean) / sd])
    ridge, beta = np.append(0, l2 / sd**2), np.zeros((m, Z.shape[1]))

    def value(beta):
        with np.errstate(over="ignore", invalid="ignore"):
            return w @ likelihood(family, Z @ beta.T + offset, y)[0] + (ridge * beta**2).sum() / 2

    for _ in range(200):
        _, slopes, bends = likelihood(family, Z @ beta.T + offset, y)
        gradient = (slopes.T * w) @ Z + ridge * beta
        blocks = [[(Z.T * (w * bends[:, k, j])) @ Z for j in range(m)] for k in range(m)]
        hessian = np.block(blocks) + np.diag(np.tile(ridge, m))
        unit = np.sqrt(np.where(hessian.diagonal() > 0, hessian.diagonal(), 1))
        step = np.linalg.lstsq(hessian / unit / unit[:, None], gradient.ravel() / unit, 1e-14)[0]
        step = (step / unit).reshape(m, -1)
        while not value(beta - step) <= value(beta) + 1e-12 * abs(value(beta)):
            step /= 2
        beta -= step
        if np.abs(step).max() < 1e-11 * np.abs(beta).max():
            break
    coef = beta[:, 1:] / sd
    terms = np.column_stack([beta[:, 0] - coef @ mean, coef])
    return terms - terms.mean(axis=0) * (m > 1)


def responses(rng, family, X, classes=4):
    """A y that depends on X moderately."""
    Z = (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    scores = Z @ rng.standard_normal((X.shape[1], classes)) / np.sqrt(X.shape[1])
    if family == "poisson":
        return rng.poisson(np.exp(1 + scores[:, 0] / 2)).astype(float)
    if family == "gamma":
        return rng.gamma(3, np.exp(1 + scores[:, 0] / 2))
    noisy = scores + rng.gumbel(size=scores.shape)
    return noisy[:, : 2 if family == "logistic" else classes].argmax(axis=1)
