"""One of many problems, fitted by the model's own solver: the large, extreme or unusual ones."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._batch.deficient import general_solution
from .._batch.setting import Results
from .._data.dataset import Dataset
from .._families import Logistic
from .._inference.arguments import observations
from .._inference.basis import Basis
from .._inference.covariance import Covariance, LeastSquaresCovariance
from .._inference.information import inform
from .._inference.likelihood import LikelihoodCovariance
from .._inference.sandwich import Request, least_squares_sandwich
from .._inference.summary import r_squared
from .._records import Status
from .._solvers.glm.start import lacks_a_class
from .._solvers.predict import Predictor, error_sums
from .._typing import Array
from .fitters import fitter_for
from .logistic import LogisticRegression
from .responses import Responses


def fit_alone(model: Any, data: Dataset, out: Results, at: int) -> None:
    """Fill place `at`. For a logistic model y is 0 or 1, and class weights are applied already."""
    out.figures[at], out.sizes[at], out.status[at] = np.nan, data.count, Status.TOO_FEW_ROWS
    if not data.count:
        return
    request = Request(
        getattr(model, "cov_type", "classical"), getattr(model, "lags", None), [],
        getattr(model, "weight_type", None) == "frequency",
    )  # fmt: skip
    if request.lags is not None:
        request = request._replace(lags=min(request.lags, data.count - 1))
    fit = _logistic if isinstance(model, LogisticRegression) else _linear
    out.status[at], predictor, known, covariance, r2, basis = fit(model, data, request)
    if predictor is None:
        return
    d, first = 1 + data.X.width, 1 - model._has_intercept
    figures = out.figures[at]
    figures[:d], figures[-1] = np.append(predictor.intercept, predictor.coef), r2
    if covariance is not None:
        figures[d + first : -1] = covariance.term_errors()[0][0]
    figures[first:d][~known] = np.nan
    out.general[at] = 0.0 if basis is None else general_solution(predictor, basis)
    if out.status[at] == Status.OK and not known.all():
        out.status[at] = Status.RANK_DEFICIENT


class Fitted(NamedTuple):
    status: Status
    predictor: Predictor | None
    identified: Array
    covariance: Covariance | None = None
    r2: float = np.nan
    basis: Basis | None = None  # if some terms are not identified


def _linear(model: Any, data: Dataset, request: Request) -> Fitted:
    fitter = fitter_for(model, data, None)
    predictor, converged, known, sums, _ = fitter.on_rows(data)
    covariance = None
    if fitter.on_sums is None and sums is not None:
        robust, n = None, observations(sums, request.frequencies)
        if request.is_robust and 0 < (basis := Basis(sums, fitter.fit_intercept)).rank < n:
            robust = least_squares_sandwich(data, basis, n, request)
        covariance = LeastSquaresCovariance(
            sums, fitter.fit_intercept, predictor, request.frequencies, robust
        )
    assert known is not None
    r2 = (
        r_squared(sums, fitter.fit_intercept, predictor)[0]
        if sums
        else _r2_on_rows(data, fitter.fit_intercept, predictor)
    )
    status = Status.OK if converged else Status.NOT_CONVERGED
    deficient = None if known.all() or sums is None else Basis(sums, fitter.fit_intercept)
    return Fitted(status, predictor, known, covariance, r2, deficient)


def _r2_on_rows(data: Dataset, centred: bool, predictor: Predictor) -> float:
    errors = error_sums(data, predictor)
    total = errors.total
    if not centred:
        about_zero = error_sums(data, Predictor(*(0 * x for x in predictor)))
        total = about_zero.residual * (about_zero.unit / errors.unit) ** 2
    return 1 - errors.residual[0] / total[0] if total[0] > 0 else np.nan


def _logistic(model: LogisticRegression, data: Dataset, request: Request) -> Fitted:
    responses, known = (
        Responses(Logistic(), "binary"),
        np.ones(model._has_intercept + data.X.width, bool),
    )
    if lacks_a_class(data, responses.family, 1):
        return Fitted(Status.SEPARATED, None, known)
    request = model._valid_request(request)
    part = next(model._fit_parts(data, responses, None))
    predictor, covariance, basis = part.fit.predictor, None, None
    status = Status.OK if part.fit.converged else Status.NOT_CONVERGED
    if not part.problem.alpha:
        geometry = part.geometry()
        known = geometry.identified
        basis = None if known.all() or geometry.complete else geometry.basis
        status = Status.SEPARATED if geometry.complete or geometry.separated.any() else status
        if geometry.basis is not None:
            n = observations(data, request.frequencies)
            information = inform(geometry, part.problem, n, request, data.weights)
            covariance = LikelihoodCovariance(information, model._has_intercept, predictor)
    rows = part.fitting.rows(part.data)
    share = np.average(rows.response, weights=rows.weights)
    null = -data.count * (share * np.log(share) + (1 - share) * np.log1p(-share))
    r2 = 1 - rows.evaluate(rows.frame.to_solver(predictor))[0] / null
    return Fitted(status, predictor, known, covariance, r2, basis)
