"""Choosing the alpha and l1_ratio of a generalised linear model, by its held-out deviance."""

import numbers
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data.dataset import Dataset
from .._families import Family
from .._inference.covariance import map_predictions
from .._solvers.glm.rows import Rows
from .._solvers.glm.unit_free import fitting_for
from .._solvers.predict import Predictor, stacked
from .._typing import Array
from .fit import Fit
from .likelihood_cv import TunedLikelihood

_SAME_THETA = 1.25  # a ratio that leaves the choice as it is


class Deviance:
    """Minus the deviance."""

    name = "deviance"
    is_mean = True
    is_thread_safe = True

    def __init__(self, family: Family) -> None:
        self.family = family

    def sums(self, part: Dataset, predictors: list[Predictor]) -> Array:
        """One deviance in full. The others differ from it as their compiled losses do."""
        y = part.y.column(0)
        weights = np.ones(len(y)) if part.weights is None else part.weights
        offset = part.offset.column(0) if part.offset else np.zeros(len(y))
        totals = {}

        def add(rows: slice, values: Array) -> None:
            kept = np.flatnonzero(weights[rows])
            own = y[rows][kept], weights[rows][kept]
            scores = values[kept] + offset[rows][kept, None]
            losses = np.array([self.family.at(x, *own)[0] for x in scores.T])
            best = int(losses.argmin())
            with np.errstate(all="ignore"):
                level = self.family.deviance(own[0], scores[:, best], own[1]) - 2 * losses[best]
            totals[rows.start] = np.where(losses < np.inf, 2 * losses + level, np.inf)

        every = stacked([own.recentred(predictors[0].centre) for own in predictors])
        map_predictions(part.X, every, add, part.threads, least_rows=4096)
        return -np.sum([totals[start] for start in sorted(totals)], axis=0)


@dataclass(frozen=True, kw_only=True)
class TunedGLM(TunedLikelihood):
    alphas: Any
    chooses = "alpha", "l1_ratio"
    parameter = "alpha"

    def _null_fit(self, data: Dataset) -> tuple[Dataset, Fit]:
        alone = data.map(Dataset.without_columns, p=0)
        return alone, replace(self.likelihood, fit_intercept=True).solve(alone)

    def _grid(self, data: Dataset) -> tuple[Array, bool]:
        """From where the penalty outweighs the largest column to where it spares the smallest."""
        if not isinstance(self.alphas, numbers.Integral | None):
            return np.unique(np.array(self.alphas, np.float64))[::-1], False
        alone, null = self._null_fit(data)
        rows = fitting_for(alone, self.likelihood.settings(alone)).rows(alone)
        beta = rows.frame.to_solver(null.predictor)

        def sums(part: Rows) -> Array:
            slopes, curvature, _ = part.derivatives(beta, expected=True)
            return np.array([np.abs(slopes).sum(), curvature.sum()])

        slope, curvature = np.log10(np.maximum(rows.fold(sums) / data.count, 1e-300))
        sizes = self._column_sizes(data)
        count = np.log10(data.count)
        ends = []
        if (self.l1_ratios < 1).any():
            ends += [curvature + 2 * sizes.max() + 2, curvature + 2 * sizes.min() - count - 1]
        if self.l1_ratios.any():
            ends += [slope + sizes.max() + 0.3, slope + sizes.min() - count / 2 - 2]
        top, bottom = np.clip([max(ends), min(ends)], -290, 290)
        return np.logspace(
            top, bottom, self.alphas or int(np.clip(4 * (top - bottom), 10, 100))
        ), True

    def _attributes(self, strength: float, strengths: Array, errors: Array) -> dict[str, Any]:
        path = np.moveaxis(errors, 0, -1)
        return {
            "alpha_": strength,
            "alphas_": strengths,
            "deviance_path_": path[0] if len(path) == 1 else path,
        }

    def _tuned_fit(self, data: Dataset) -> Fit:
        """Deviances compare only at one theta. So an estimate is held, and then renewed."""
        if not self.likelihood.chooses:
            return super()._tuned_fit(data)
        fit = self._null_fit(data)[1]
        for _ in range(3):
            assert fit.family is not None
            responses = self.likelihood.responses._replace(family=fit.family)
            held = replace(
                self,
                likelihood=replace(self.likelihood, responses=responses),
                scorer=Deviance(fit.family),
            )
            theta = fit.attributes["theta_"]
            fit = TunedLikelihood._tuned_fit(held, data)
            if 1 / _SAME_THETA < fit.attributes["theta_"] / theta < _SAME_THETA:
                break
        return fit
