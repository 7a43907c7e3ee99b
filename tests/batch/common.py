"""Awkward rows, and what the single estimator makes of them."""

import warnings

import numpy as np
from numpy.testing import assert_allclose
from sklearn.base import clone

import fastreg as fr

from ..reference import decayed_errors

TROUBLES = ["none", "constant", "zero", "collinear", "nearly", "offset", "spike", "exact", "flat"]


def awkward(rng, n, trouble):
    X = rng.standard_normal((n, 3)).round(3)
    if trouble in ("constant", "zero"):
        X[:, 1] = 7.3 * (trouble == "constant")
    if trouble in ("collinear", "nearly"):
        X[:, 2] = 2 * X[:, 0] + (trouble == "nearly") * 1e-8 * X[:, 2]
    y = 1 + X @ [1, -2, 0.5] + (trouble != "exact") * rng.standard_normal(n)
    if trouble == "offset":
        X[:, 0], y = X[:, 0] + 1.7e9, y + 1e6
    if trouble == "spike":
        X[rng.integers(n), 1] = 1e9
    return X, np.full(n, 4.0) if trouble == "flat" else y


def is_penalised(model):
    return np.isfinite(model.C) if hasattr(model, "C") else getattr(model, "alpha", 0) > 0


def assert_equals_single(result, at, model, X, y, w=None, rtol=1e-8, atol=1e-9, decay=None):
    if decay is not None:
        w = decay if w is None else w * decay
    with warnings.catch_warnings(action="ignore"):
        single = clone(model).fit(X, y, w)
    summary, first = single.summary(), 1 - model.fit_intercept
    estimate, stderr = np.ravel(summary.estimate), np.ravel(summary.stderr)
    found = np.append(result.intercept[at], result.coef[at])[first:]
    errors = np.append(result.intercept_stderr[at], result.stderr[at])[first:]
    known = ~np.isnan(found)
    if np.isfinite(stderr).any():
        rests_on_one_row = known & np.isnan(stderr) & (model.cov_type != "classical")
        assert (known == np.isfinite(stderr) | rests_on_one_row).all()
        if decay is not None:
            stderr = decayed_errors(X, y, w, decay, model.fit_intercept) + 0 * stderr
    elif is_penalised(model):
        assert known.all()
    elif not isinstance(model, fr.LogisticRegression):
        assert (known[model.fit_intercept :] == ~single.aliased_).all()
    assert (result.status[at] == fr.Status.OK) == known.all()
    assert result.n[at] == (len(y) if w is None else np.count_nonzero(w))
    assert_allclose(found[known], estimate[known], rtol, atol)
    assert_allclose(errors, stderr, max(rtol, 1e-7), atol)
    if hasattr(summary, "pseudo_r2") or not isinstance(model, fr.LogisticRegression):
        assert_allclose(
            result.r2[at],
            getattr(summary, "r2", None) if hasattr(summary, "r2") else summary.pseudo_r2,
            rtol,
            max(atol, 1e-9),
        )
    return known


def assert_close(found, expected, rtol=1e-7, atol=1e-9):
    assert_allclose(found, expected, rtol, atol, equal_nan=False)


def assert_same_fit(fit, model, X, y, rtol=1e-7, **arguments):
    """For a `SingleFit` of a regular problem. Any NaN fails."""
    with warnings.catch_warnings(action="ignore"):
        single = clone(model).fit(X, y, **arguments)
    atol = rtol / 10
    assert np.all(fit.status == fr.Status.OK)
    for name, value in fit.chosen.items():
        assert_close(value, np.ravel(getattr(single, f"{name}_"))[0], rtol)
    offset = {"offset": arguments["offset"]} if "offset" in arguments else {}
    if hasattr(single, "classes_"):
        expected = single.predict_proba(X, **offset)
        expected = expected[:, 1] if expected.shape[1] == 2 else expected
    else:
        expected = single.predict(X, **offset)
    assert_close(fit.predict(X, **offset), expected, rtol, atol)
    theirs, ours = single.summary(), fit.summary()
    # A base class, and powers above a chosen degree, are zeros that the single summary lacks.
    kept = (
        slice(len(theirs.terms))
        if np.ndim(ours.estimate) == 1
        else slice(-len(theirs.estimate), None)
    )
    assert_close(ours.estimate[kept], theirs.estimate, rtol, atol)
    if np.isnan(theirs.stderr).all():
        assert np.isnan(ours.stderr).all()
        return
    for name in ("stderr", "statistic", "pvalue", "lower", "upper"):
        assert_close(getattr(ours, name)[kept], getattr(theirs, name), 10 * rtol, atol)
    assert_close(fit.df_resid, theirs.df_resid)
    if hasattr(theirs, "pseudo_r2"):
        assert_close(fit.r2, theirs.pseudo_r2, rtol, atol)
        assert_close(fit.sigma**2, theirs.dispersion, 10 * rtol)
    else:
        assert_close([fit.sigma, fit.r2], [theirs.sigma, theirs.r2], rtol, atol)
