"""Least squares and ridge, on columns or on their powers."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg
from sklearn.exceptions import ConvergenceWarning

from .._data.columns import Expansion, listing
from .._data.dataset import Dataset, Schema
from .._inference.arguments import observations
from .._inference.basis import Basis, norms
from .._inference.sandwich import Request, least_squares_sandwich
from .._machine import quiet_blas
from .._solvers import polynomial
from .._solvers.gather import gather
from .._solvers.least_squares import LeastSquaresSettings, Solution, solve
from .._solvers.predict import Predictor
from .._solvers.routes import fit_rows
from .._solvers.sums import Sums
from .._typing import Array
from ..exceptions import RankDeficiencyWarning
from .fit import Fit
from .problem import KernelSettings, Problem

CONSTRAINED = (
    "Classical errors and p-values do not hold under positive=True. Use fastreg.bootstrap, or "
    "set positive=False."
)
_CANCELLED = 1e-7  # the share of its parts that rounding may leave of a constant


@dataclass(frozen=True, kw_only=True)
class LeastSquares(Problem):
    alpha: Array | None = None  # one for each target; None if all are zero
    standardize: bool = False
    positive: bool = False
    solver: str = "auto"

    @property
    def settings(self) -> LeastSquaresSettings:
        return LeastSquaresSettings(
            self.fit_intercept, self.alpha, self.standardize, self.positive, self.solver
        )

    @property
    def is_penalised(self) -> bool:
        return self.alpha is not None and bool(self.alpha.all())

    @property
    def is_projection(self) -> bool:
        return self.alpha is None and not self.positive

    def check(self, errors: Request) -> None:
        if errors.is_robust and self.positive:
            raise ValueError(f"Robust and clustered errors need a free fit. {CONSTRAINED}")

    def solve(
        self, data: Dataset, start: Predictor | None = None, errors: Request | None = None
    ) -> Fit:
        fit = self._solve_rows(data)
        if errors is None or not errors.is_robust or fit.sums is None:
            return fit
        basis = Basis(fit.sums, self.fit_intercept)
        n = observations(fit.sums, errors.frequencies)
        if not 0 < basis.rank < n:
            return fit
        return fit._replace(sandwich=least_squares_sandwich(data, basis, n, errors))

    def _solve_rows(self, data: Dataset) -> Fit:
        solution, sums, are_moments = fit_rows(data, self.settings)
        sums = sums and sums.tallied(data)
        if are_moments:
            return self._fit(data.schema, solution, sums)
        return self._fit(data.schema, solution, None)._replace(stand_in=sums)

    def solve_moments(
        self, schema: Schema, sums: Sums, threads: int, start: Predictor | None = None
    ) -> Fit:
        return self._fit(schema, solve(sums, self.settings, threads), sums)

    def _fit(self, schema: Schema, solution: Solution, sums: Sums | None) -> Fit:
        return Fit(
            solution.predictor,
            self.fit_intercept,
            shrunk=self.alpha is not None,
            constrained=self.positive,
            sums=sums,
            rank=solution.rank,
            raw=solution.raw,
            converged=not solution.trouble,
            warnings=self._warnings(schema, solution) + troubles([solution.trouble]),
        )

    def _warnings(self, schema: Schema, solution: Solution) -> tuple[Warning, ...]:
        rank = solution.rank
        if rank is None or not rank.aliased.any() or self.is_penalised:
            return ()
        names = listing([schema.x.label(j) for j in np.flatnonzero(rank.aliased).tolist()])
        choice = "one non-negative solution" if self.positive else "the minimum-norm solution"
        size = f"rank {rank.rank}" if rank.rank >= 0 else "less than full rank"
        message = (
            f"X has {size} with {schema.x.width} columns, so the data do not "
            f"identify the coefficients of columns {names}. coef_ holds {choice}, and "
            "aliased_ marks them. Remove redundant or constant columns, or use Ridge."
        )
        return (RankDeficiencyWarning(message),)

    def for_target(self, target: int) -> Problem:
        if self.alpha is None:
            return self
        return replace(self, alpha=self.alpha[target : target + 1] if self.alpha[target] else None)

    def for_targets(self, count: int) -> Problem | None:
        alpha = None if self.alpha is None else np.resize(self.alpha, count)
        return None if self.positive else replace(self, alpha=alpha)

    def kernel_settings(self) -> KernelSettings | None:
        return KernelSettings(
            "least squares",
            self.fit_intercept,
            l2=0.0 if self.alpha is None else float(self.alpha[0]),
            standardize=self.standardize,
            positive=self.positive,
        )


@dataclass(frozen=True, kw_only=True)
class Polynomial(LeastSquares):
    """X holds the centred powers that its schema describes. The penalty is on the raw ones."""

    def _solve_rows(self, data: Dataset) -> Fit:
        return self.solve_moments(data.schema, gather(data)[0].tallied(data), data.threads)

    def solve_moments(
        self, schema: Schema, sums: Sums, threads: int, start: Predictor | None = None
    ) -> Fit:
        expansion = expansion_of(seen_to_vary(schema, sums))
        alpha = 0.0 if self.alpha is None else float(self.alpha[0])
        solution = polynomial.solve(sums, expansion, self.fit_intercept, alpha, threads)
        fit = self._fit(schema, solution, sums)
        return fit._replace(attributes={"degree_": expansion.degree})

    def varying_terms(self, data: Dataset, fit: Fit) -> Array:
        """Of the raw powers, which are constant where a combination of centred ones cancels."""
        sums = fit.sums or gather(data)[0]
        varies = super().varying_terms(data, fit._replace(sums=sums))
        if not self.fit_intercept:
            return varies
        basis = Basis(sums, fit_intercept=True)
        own = slice(1, basis.system.d)
        centred = np.ldexp(basis.components[own, 1:], basis.system.exponent[own, None])
        centred[~varies] = 0.0
        to_raw = polynomial.raw_matrix(data.schema, fit_intercept=False)
        with quiet_blas(len(centred)), np.errstate(all="ignore"):
            parts = linalg.solve_triangular(to_raw, np.eye(len(centred)), check_finite=False).T
            return norms(parts @ centred) > _CANCELLED * (np.abs(parts) @ norms(centred))

    def kernel_settings(self) -> None:
        return None


def troubles(messages: Iterable[str]) -> tuple[Warning, ...]:
    """Those of some solutions, each once."""
    return tuple(map(ConvergenceWarning, filter(None, dict.fromkeys(messages))))


def expansion_of(schema: Schema) -> Expansion:
    assert schema.x.expansion is not None
    return schema.x.expansion


def seen_to_vary(schema: Schema, sums: Sums) -> Schema:
    """A column that was constant in the first chunk need not stay so."""
    expansion = expansion_of(schema)
    varies = expansion.varies | (sums.deviations()[1 : 1 + len(expansion.varies)] > 0)
    return schema._replace(x=replace(schema.x, expansion=expansion._replace(varies=varies)))
