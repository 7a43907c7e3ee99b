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
from .._solvers.least_squares import solve
from .._solvers.predict import stacked
from .._solvers.routes import fit_rows
from .._solvers.sums import Sums
from .._typing import Array
from .elastic_net import ElasticNet
from .least_squares import LinearRegression, Ridge


def require_supported(model: Any) -> None:
    if not isinstance(model, LinearRegression | Ridge | ElasticNet):
        raise TypeError(
            "model must be a fastreg LinearRegression, Ridge, Lasso or ElasticNet, such as "
            f"fastreg.LinearRegression(), not {model!r:.60}. After cross-validation, pass a model "
            "with the chosen alpha_."
        )


def fitter_for(model: Any, data: Dataset) -> Fitter:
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
    centred, penalised = bool(model.fit_intercept), bool(model.alpha > 0)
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
