"""Least squares with L1 and L2 penalties."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._data.dataset import Dataset, Schema
from .._inference.sandwich import Request
from .._solvers.elastic_net.gram import GramDesign
from .._solvers.elastic_net.path import Design, choose_design, default_grid, solve_path
from .._solvers.elastic_net.scaling import ElasticNetSettings
from .._solvers.predict import Predictor, stacked
from .._solvers.sums import Sums
from .._typing import Array
from .fit import Fit
from .problem import KernelSettings, Problem


@dataclass(frozen=True, kw_only=True)
class PenalisedSquares(Problem):
    """Solved by coordinate descent on a working set, for each target on its own."""

    alpha: float
    settings: ElasticNetSettings

    @property
    def is_penalised(self) -> bool:
        return self.alpha > 0

    def solve(
        self, data: Dataset, start: Predictor | None = None, errors: Request | None = None
    ) -> Fit:
        design, sums = choose_design(data, self.fit_intercept, dense_path=data.y.width > 4)
        return self.solve_design(data.schema, design, sums and sums.tallied(data), start)

    def solve_moments(
        self, schema: Schema, sums: Sums, threads: int, start: Predictor | None = None
    ) -> Fit:
        return self.solve_design(schema, GramDesign(sums, self.fit_intercept), sums, start)

    def solve_design(
        self, schema: Schema, design: Design, sums: Sums | None, start: Predictor | None
    ) -> Fit:
        alphas = np.array([self.alpha])
        paths = [
            solve_path(design, self.settings, t, alphas, None if start is None else start.coef[t])
            for t in range(schema.y.width)
        ]
        predictor = stacked([path.predictor for path in paths])
        if not np.isfinite(predictor.intercept).all():
            raise ValueError("The coefficients are too large for float64. Rescale X or y.")
        gaps = np.array([path.gap[0] for path in paths])
        steps = [int(path.steps[0]) for path in paths]
        own: Any = 0 if schema.y.flat else slice(None)
        warnings = unfinished(max(path.worst for path in paths), self.settings)
        return Fit(
            predictor,
            self.fit_intercept,
            shrunk=True,
            converged=not warnings,
            sums=sums,
            attributes={"dual_gap_": gaps[own], "n_iter_": steps[own]},
            warnings=warnings,
        )

    def kernel_settings(self) -> KernelSettings | None:
        own = self.settings
        if not self.alpha:
            return None
        strength = self.alpha * (1.0 if own.penalty_factor is None else own.penalty_factor)
        return KernelSettings(
            "elastic net",
            self.fit_intercept,
            l1=strength * own.l1_ratio,
            l2=strength * (1 - own.l1_ratio),
            standardize=own.standardize,
            positive=own.positive,
            tol=own.tol,
            max_iter=own.max_iter,
            on_total_loss=False,
        )


def unfinished(worst_gap: float, settings: ElasticNetSettings) -> tuple[Warning, ...]:
    if worst_gap <= settings.tol:
        return ()
    message = (
        f"Coordinate descent stopped after max_iter={settings.max_iter} steps with a relative "
        f"duality gap of {worst_gap:.1e}, above tol={settings.tol:g}. Raise max_iter or alpha; "
        "nearly dependent columns with almost no penalty are the usual cause."
    )
    return (ConvergenceWarning(message),)


def is_count(alphas: Any) -> bool:
    """Whether a grid's values are left to fastreg."""
    return alphas is None or isinstance(alphas, numbers.Integral)


def grid_for(alphas: Any, eps: float, design: Design, settings: ElasticNetSettings) -> Array:
    """The user's alphas in decreasing order, or that many from where the first column enters."""
    if not is_count(alphas):
        return -np.sort(-np.array(alphas, np.float64, ndmin=1))
    if settings.l1_ratio == 0:
        raise ValueError("With l1_ratio=0 no alpha makes all coefficients zero. Pass alphas.")
    return default_grid(design, settings, int(alphas or 100), eps)
