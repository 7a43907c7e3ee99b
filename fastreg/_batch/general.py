"""One of many fits by the problem's own solver: the large, extreme or unusual ones."""

from __future__ import annotations

import numpy as np

from .._data.dataset import Dataset
from .._inference.basis import Basis
from .._inference.sandwich import Request
from .._problems.problem import Problem
from .._records import Status
from .deficient import general_solution
from .setting import Results


def fit_one(problem: Problem, errors: Request, data: Dataset, out: Results, at: int) -> None:
    """Fill place `at`, for one target."""
    figures = out.figures[at]
    figures[:] = np.nan
    out.sizes[at] = data.count
    if not data.count or problem.is_degenerate(data):
        out.status[at] = Status.SEPARATED if data.count else Status.TOO_FEW_ROWS
        return
    if errors.lags is not None:
        errors = errors._replace(lags=min(errors.lags, data.count - 1))
    fit = problem.solve(data, errors=errors)._replace(frequencies=errors.frequencies)
    known = problem.identified(data.schema, fit)
    d = 1 + data.X.width
    first = 1 - problem.fit_intercept
    figures[:d] = np.append(fit.predictor.intercept, fit.predictor.coef)
    figures[first:d][~known] = np.nan
    figures[-1] = problem.r_squared(data, fit)
    if fit.has_covariance:
        figures[d + first : -1] = fit.covariances()[0].term_errors()[0][0]
    sums = fit.information[0].sums if fit.information else fit.sums
    out.general[at] = 0.0
    if sums is not None and not known.all() and (known.any() or not fit.separated):
        out.general[at] = general_solution(fit.predictor, Basis(sums, problem.fit_intercept))
    if fit.separated:
        out.status[at] = Status.SEPARATED
    elif not fit.converged:
        out.status[at] = Status.NOT_CONVERGED
    else:
        out.status[at] = Status.OK if known.all() else Status.RANK_DEFICIENT
