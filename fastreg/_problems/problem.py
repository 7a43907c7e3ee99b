"""The protocol between models and the drivers that run them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._data.dataset import Dataset, Schema
from .._inference.basis import Basis
from .._inference.sandwich import Request
from .._inference.summary import r_squared
from .._solvers.gather import gather_columns
from .._solvers.polynomial import raw_matrix
from .._solvers.predict import Predictor, error_sums
from .._solvers.sums import Sums
from .._typing import Array
from .fit import Fit
from .responses import Responses


class KernelSettings(NamedTuple):
    """A problem as the kernels for many small fits take it.

    `l1` and `l2` multiply |coef| and coef ** 2 / 2, as in the model's own objective.
    """

    kernel: str  # "least squares", "elastic net" or "logistic"
    fit_intercept: bool
    l1: Array | float = 0.0
    l2: Array | float = 0.0
    standardize: bool = False
    frequencies: bool = False
    positive: bool = False
    tol: float = 0.0
    max_iter: int = 0

    @property
    def penalised(self) -> bool:
        return bool(np.any(self.l1) or np.any(self.l2))


@dataclass(frozen=True, kw_only=True)
class Problem:
    """All that an estimator's parameters mean. It never warns, and keeps nothing of the rows."""

    fit_intercept: bool
    responses: Responses | None = None  # of a likelihood; otherwise y is the scores plus noise

    @property
    def is_penalised(self) -> bool:
        """Whether a penalty settles every coefficient of every target."""
        return True

    @property
    def is_projection(self) -> bool:
        """Whether the fitted values are y projected on the columns."""
        return False

    @property
    def reads_residual_sum(self) -> bool:
        """Whether the fit depends on more of y than its products with the columns."""
        return False

    def check(self, errors: Request) -> None:
        """Refuse errors that the model does not have, even without a penalty."""

    def solve(
        self, data: Dataset, start: Predictor | None = None, errors: Request | None = None
    ) -> Fit:
        """`start` may save steps. The fit holds what `errors` need, if the model has any."""
        raise NotImplementedError

    def solve_moments(
        self, schema: Schema, sums: Sums, threads: int, start: Predictor | None = None
    ) -> Fit:
        """For a problem whose fits have `sums`."""
        raise NotImplementedError

    def identified(self, schema: Schema, fit: Fit) -> Array:
        """Which terms the rows, or else a penalty, settle."""
        if fit.identified is not None:
            return fit.identified
        size = self.fit_intercept + fit.predictor.coef.shape[1]
        if self.is_penalised or (fit.rank is not None and not fit.rank.aliased.any()):
            return np.ones(size, bool)
        if fit.sums is None:
            return np.zeros(size, bool)
        basis = Basis(fit.sums, self.fit_intercept)
        basis.to_terms = raw_matrix(schema, self.fit_intercept)
        return basis.identified

    def varying_terms(self, data: Dataset, fit: Fit) -> Array:
        """Which coefficients' columns the rows say anything about."""
        sums = fit.sums or gather_columns(data)
        own = slice(1, 1 + data.X.width)
        varies = sums.centred_squares[own] > sums.floor[own]
        if not self.fit_intercept:
            varies |= sums.mean_about(np.zeros(len(sums.shift)))[own] != 0
        return varies

    def is_degenerate(self, data: Dataset) -> bool:
        """Whether y leaves an intercept without a finite estimate, whatever the penalty."""
        return False

    def for_many(self, data: Dataset) -> tuple[Dataset, Problem]:
        """The same rows and model, as many fits take them: one score for each column of y."""
        return data, self

    def for_target(self, target: int) -> Problem:
        """The problem for one column of y."""
        return self

    def kernel_settings(self, errors: Request) -> KernelSettings | None:
        """For one target, if a kernel can make many such fits with these errors."""
        return None

    def r_squared(self, data: Dataset, fit: Fit) -> float:
        """For one target; uncentred if there is no intercept."""
        if fit.sums is not None:
            return r_squared(fit.sums, self.fit_intercept, fit.predictor)[0]
        errors = error_sums(data, fit.predictor)
        total = errors.total
        if not self.fit_intercept:
            about_zero = error_sums(data, Predictor(*(0 * x for x in fit.predictor)))
            total = about_zero.residual * (about_zero.unit / errors.unit) ** 2
        return 1 - errors.residual[0] / total[0] if total[0] > 0 else np.nan
