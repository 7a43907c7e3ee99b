"""The protocol between models and the drivers that run them."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from .._data.dataset import Dataset, Schema
from .._families.links import IDENTITY
from .._inference.basis import Basis
from .._inference.information import explained_deviance
from .._inference.sandwich import Request
from .._inference.summary import r_squared
from .._solvers.gather import gather_columns
from .._solvers.glm.fit import LikelihoodSettings
from .._solvers.polynomial import raw_matrix
from .._solvers.predict import Predictor, error_sums
from .._solvers.sums import Sums
from .._typing import Array
from .fit import Fit
from .responses import Responses


class Tuning(NamedTuple):
    """How many small fits each choose a factor for their penalties."""

    alphas: Array | None  # decreasing; or None for a default grid
    grid_size: int | None
    folds: int  # consecutive ones; or 0 to leave out each row in turn
    rule: str
    eps: float = 0.0
    by_r2: bool = False
    l1_ratios: tuple[float, ...] = ()


class KernelSettings(NamedTuple):
    """A problem as the kernels for many small fits take it.

    `l1` and `l2` multiply |coef| and coef ** 2 / 2, as in the model's own objective.
    """

    kernel: str  # "least squares", "elastic net" or "likelihood"
    fit_intercept: bool
    l1: Array | float = 0.0
    l2: Array | float = 0.0
    standardize: bool = False
    positive: bool = False
    tol: float = 0.0
    max_iter: int = 0
    on_total_loss: bool = True  # whether the penalty is added to the summed loss, or to its mean
    responses: Responses | None = None
    tuning: Tuning | None = None

    @property
    def penalised(self) -> bool:
        return bool(np.any(self.l1) or np.any(self.l2))

    @property
    def needs_only_sums(self) -> bool:
        """Whether one kernel finds the fit from the moments of its rows."""
        is_free = self.kernel == "least squares" and not self.positive
        return (is_free or self.kernel == "elastic net") and self.tuning is None


@dataclass(frozen=True, kw_only=True)
class Problem:
    """All that an estimator's parameters mean. It never warns, and keeps nothing of the rows."""

    fit_intercept: bool
    responses: Responses | None = None  # of a likelihood; otherwise y is the scores plus noise
    chooses: ClassVar[tuple[str, ...]] = ()  # the parameters that a fit chooses for itself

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

    @property
    def couples_targets(self) -> bool:
        """Whether the fit for one column of y depends on the others."""
        return self.responses is not None and self.responses.family.classifies

    def valid_errors(self, errors: Request) -> Request:
        """Those that a fit has when these are asked for."""
        return errors

    def tests_by_ratio(self, errors: Request) -> bool:
        """Whether its fits test their terms by likelihood ratios, under these errors."""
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

    def narrowed(self, data: Dataset) -> tuple[Problem, Dataset]:
        """If the rows choose to use only their first few columns: the problem on just those."""
        return self, data

    def for_target(self, target: int) -> Problem:
        """The problem for one column of y."""
        return self

    def for_scan(self) -> Problem:
        """The problem if only the intercept and the last column are reported."""
        return self

    def for_targets(self, count: int) -> Problem | None:
        """The problem for so many separate targets, if they can share the work on X."""
        return None

    def kernel_settings(self) -> KernelSettings | None:
        """For one target, if a kernel can make many such fits."""
        return None

    def r_squared(self, data: Dataset, fit: Fit) -> Array:
        """For each score; uncentred if there is no intercept.

        For a likelihood it is the share of the deviance that the fit removes.
        """
        responses = self.responses
        if responses is not None and (fit.family or responses.family.link is not IDENTITY):
            m = responses.m
            settings = LikelihoodSettings(
                fit.family or responses.family, m, fit_intercept=self.fit_intercept
            )
            shares = [
                explained_deviance(own, settings, fit.predictor.select(slice(k * m, k * m + m)))
                for k, own in enumerate(responses.separate(data))
            ]
            return np.repeat(shares, m)
        if fit.sums is not None:
            return r_squared(fit.sums, self.fit_intercept, fit.predictor)
        errors = error_sums(data, fit.predictor)
        total = errors.total
        if not self.fit_intercept:
            about_zero = error_sums(data, Predictor(*(0 * x for x in fit.predictor)))
            total = about_zero.residual * (about_zero.unit / errors.unit) ** 2
        return 1 - errors.residual / np.where(total > 0, total, np.nan)
