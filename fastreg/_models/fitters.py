"""How the bootstrap fits each model: its own solver, without warnings or stored results."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._data.dataset import Dataset
from .._inference.basis import Basis
from .._inference.resampling import Fitter, Refit
from .._solvers.elastic_net.gram import GramDesign
from .._solvers.elastic_net.path import Design, choose_design, solve_path
from .._solvers.gather import gather_columns
from .._solvers.glm.start import lacks_a_class
from .._solvers.least_squares import solve
from .._solvers.predict import Predictor, stacked
from .._solvers.routes import fit_rows
from .._solvers.sums import Sums
from .._typing import Array
from .elastic_net import ElasticNet
from .least_squares import LinearRegression, Ridge
from .likelihood import LikelihoodModel
from .responses import Responses


def require_supported(model: Any) -> None:
    known = isinstance(model, LinearRegression | Ridge | ElasticNet | LikelihoodModel)
    if not known or hasattr(model, "cv"):
        raise TypeError(
            "model must be a fastreg LinearRegression, Ridge, Lasso, ElasticNet, "
            f"LogisticRegression, PoissonRegressor or GammaRegressor, not {model!r:.60}. "
            "After cross-validation, pass a model with the chosen penalty."
        )


def read_rows(
    model: Any, X: Any, y: Any, sample_weight: Any, offset: Any, method: str
) -> tuple[Dataset, Responses | None]:
    if isinstance(model, LikelihoodModel):
        if method != "pairs":
            raise ValueError(
                f'{type(model).__name__} has no residuals to draw. Use method="pairs".'
            )
        return model._read_responses(X, y, sample_weight, offset)[:2]
    if offset is not None:
        raise ValueError(f"{type(model).__name__} takes no offset. Subtract it from y.")
    data = model._read(X, y, sample_weight)
    data.require_rows()
    return data, None


def fitter_for(model: Any, data: Dataset, responses: Responses | None) -> Fitter:
    if responses is not None:
        return _likelihood(model, data, responses)
    return (_elastic_net if isinstance(model, ElasticNet) else _least_squares)(model, data)


def _identifier(
    data: Dataset, fit_intercept: bool, penalised: bool
) -> Callable[[Dataset, Sums | None], Array]:
    """A function that says which terms a resample identifies, given any sums that its fit kept.

    A penalty settles dependent columns. But it would also return zero for a column that the
    resample has lost, which says nothing about that column.
    """
    own, varied = slice(1, 1 + data.X.width), []

    def identified(rows: Dataset, sums: Sums | None) -> Array:
        if not penalised:
            if sums is None:
                return np.zeros(fit_intercept + data.X.width, bool)
            return Basis(sums, fit_intercept).identified
        sums = sums or gather_columns(rows)
        varies = sums.centred_squares[own] > sums.floor[own]
        if not fit_intercept:
            varies |= sums.mean_about(np.zeros(len(sums.shift)))[own] != 0
        if rows is data:
            varied.append(varies)
        return np.append(np.ones(int(fit_intercept), bool), varies | ~varied[0])

    return identified


def _least_squares(model: LinearRegression | Ridge, data: Dataset) -> Fitter:
    problem = model._problem(data.y.width)
    penalised = problem.alpha is not None and bool(problem.alpha.all())
    identified = _identifier(data, problem.fit_intercept, penalised)

    def on_rows(rows: Dataset) -> Refit:
        solution, sums, extensible = fit_rows(rows, problem)
        kept = sums if extensible else None
        if not penalised and solution.rank is not None and not solution.rank.aliased.any():
            known = np.ones(problem.fit_intercept + data.X.width, bool)
        else:
            known = identified(rows, kept)
        return Refit(solution.predictor, True, known, kept)

    def on_sums(sums: Sums) -> Refit:
        return Refit(solve(sums, problem, 1).predictor)

    linear = problem.alpha is None and not problem.positive
    return Fitter(on_rows, None if linear else on_sums, problem.fit_intercept, penalised)


def _elastic_net(model: ElasticNet, data: Dataset) -> Fitter:
    settings, alphas = model._settings(data.schema), np.array([model.alpha], np.float64)
    centred, penalised = model._has_intercept, bool(model.alpha > 0)
    identified = _identifier(data, centred, penalised)
    starts: list[Array | None] = [None] * data.y.width

    def on_design(design: Design) -> Refit:
        paths = [solve_path(design, settings, t, alphas, start) for t, start in enumerate(starts)]
        converged = all(path.worst <= settings.tol for path in paths)
        return Refit(stacked([path.predictor for path in paths]), converged)

    def on_rows(rows: Dataset) -> Refit:
        design, sums = choose_design(rows, centred, dense_path=data.y.width > 4)
        refit = on_design(design)
        if rows is data:  # resamples start from the full fit
            starts[:] = refit.predictor.coef
        return refit._replace(identified=identified(rows, sums), sums=sums)

    return Fitter(on_rows, lambda sums: on_design(GramDesign(sums, centred)), centred, penalised)


def _likelihood(model: LikelihoodModel, data: Dataset, responses: Responses) -> Fitter:
    centred, penalised = model._has_intercept, model._strength(data)[0] > 0
    still_varies = _identifier(data, centred, penalised=True)
    start: list[Predictor] = []  # resamples start from the full fit

    def on_rows(rows: Dataset) -> Refit:
        known, fits, separated = np.ones(centred + data.X.width, bool), [], False
        for part in model._fit_parts(rows, responses, start[0] if start else None):
            fits.append(part.fit)
            if not (penalised or part.fit.regular):
                geometry = part.geometry()
                known &= geometry.identified
                separated |= geometry.complete or bool(geometry.separated.any())
            elif penalised and centred and lacks_a_class(part.data, *part.problem[:2]):
                known[:], separated = False, True
        predictor = stacked([fit.predictor.recentred(fits[0].predictor.centre) for fit in fits])
        if rows is data:
            start.append(predictor)
        if penalised:
            known &= still_varies(rows, None)
        converged = separated or all(fit.converged for fit in fits)
        return Refit(predictor, converged, known, separated=separated)

    return Fitter(on_rows, None, centred, penalised)
