"""Choosing ridge's penalty, by exact leave-one-out or by folds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._data.dataset import Dataset, NoRows
from .._solvers.folds import Folding, Split, make_folds
from .._solvers.gather import gather
from .._solvers.least_squares import LeastSquaresSettings, solve
from .._solvers.leave_one_out import LeaveOneOut, Spectrum
from .._solvers.ridge_folds import ridge_errors
from .._solvers.routes import fit_rows, has_moments, is_wide
from .._solvers.sparse_least_squares import rough_grid
from .._solvers.sums import Sums
from .._solvers.wide import WideDesign
from .._typing import Array
from .cross_validation import BOTH_SIDES, Candidates, CrossValidated
from .fit import Fit
from .least_squares import troubles
from .problem import KernelSettings, Tuning

EACH_ROW = Folding(lambda data: [])
_FEW_DUMMIES = 1024  # for more, a factor for each fold and alpha costs more than iterating


class _HeldOut(NamedTuple):
    """A way to score alphas."""

    errors: Callable[[Array], Array]
    default_grid: Callable[[int | None], Array]
    variances: Array  # of the held-out targets, (folds, targets)
    sums: Sums | None  # of all rows, if they are at hand
    leave_one_out: LeaveOneOut | None = None


@dataclass(frozen=True, kw_only=True)
class TunedRidge(CrossValidated):
    """With EACH_ROW as its `folding`, each row is left out in turn."""

    alphas: Array | None  # None for a grid that spans the spectrum of X
    grid_size: int | None
    standardize: bool
    by_r2: bool
    per_target: bool
    keeps_errors: bool
    chooses = ("alpha",)

    @property
    def couples_targets(self) -> bool:
        return not self.per_target

    def kernel_settings(self) -> KernelSettings | None:
        alphas = None if self.alphas is None else np.unique(self.alphas)[::-1]
        has_folds = self.folding.consecutive > 0
        if not (has_folds or self.folding is EACH_ROW) or (alphas is not None and not alphas.all()):
            return None
        tuning = Tuning(
            alphas, self.grid_size, self.folding.consecutive, self.rule, by_r2=self.by_r2
        )
        return KernelSettings(
            "least squares", self.fit_intercept, l2=1.0, standardize=self.standardize, tuning=tuning
        )

    def _tuned_fit(self, data: Dataset) -> Fit:
        k = data.y.width
        ridge = LeastSquaresSettings(self.fit_intercept, np.ones(k), self.standardize)
        met: list[str] = []
        if splits := self.folding.split(data):
            held = _by_folds(data, ridge, splits, met)
        else:
            held = _by_leaving_one_out(data, ridge, self.keeps_errors)
        by_r2 = self.by_r2 and held.variances.all()  # R² has no meaning where y is constant
        unit = held.variances if by_r2 else np.ones(held.variances.shape)
        each = self.per_target and not data.schema.y.flat
        targets = [slice(t, t + 1) for t in range(k)] if each else [slice(None)]
        (curve,), choices = self.choose([self._candidates(held, unit)], targets)

        chosen = np.array([choice.strength for choice in choices])
        scores = np.array([by_r2 - choice.curve.mean[choice.place] for choice in choices])
        alphas = curve.alphas if self.alphas is None else self.alphas
        attributes = {
            "alpha_": chosen if each else float(chosen[0]),
            "best_score_": scores if each else float(scores[0]),
            "alphas_": alphas,
            "mse_path_": (curve.errors * unit).mean(axis=2)[
                np.searchsorted(-curve.alphas, -alphas)
            ],
        }
        if held.leave_one_out and self.keeps_errors:
            squares = np.stack([held.leave_one_out.squares[x] for x in alphas.tolist()], axis=2)
            attributes["cv_results_"] = squares[:, 0] if data.schema.y.flat else squares
        ridge = ridge._replace(alpha=np.resize(chosen, k))
        solution = solve(held.sums, ridge, data.threads) if held.sums else fit_rows(data, ridge)[0]
        edges = {str(x): x for choice in choices for x in choice.edge_warnings()}
        warnings = tuple(edges.values())
        warnings += troubles([*met, solution.trouble])
        return Fit(solution.predictor, self.fit_intercept, attributes=attributes, warnings=warnings)

    def _candidates(self, held: _HeldOut, unit: Array) -> Candidates:
        method = held.leave_one_out
        given = self.alphas

        def spread(alphas: Array) -> Array:
            assert method is not None
            return np.array([method.spread[alpha] for alpha in alphas.tolist()]) / unit

        return Candidates(
            grid=held.default_grid(self.grid_size) if given is None else np.unique(given)[::-1],
            errors=lambda alphas: held.errors(alphas) / unit,
            grows=BOTH_SIDES if given is None else (),
            spread=spread if method else None,
        )


def _stand_in(data: Dataset, ridge: LeastSquaresSettings) -> tuple[Dataset, LeastSquaresSettings]:
    """A data set that has the same ridge fits and is not wide."""
    if not is_wide(data):
        return data, ridge
    design = WideDesign(data, ridge)
    stand_in = design.stand_in(data.y, design.varies, probing=False)
    return stand_in.data, ridge._replace(units=stand_in.units)


def _by_leaving_one_out(data: Dataset, ridge: LeastSquaresSettings, keep: bool) -> _HeldOut:
    if data.count < 2:
        raise NoRows("Leave-one-out needs at least 2 rows, but n_samples=1.")
    rows, ridge = _stand_in(data, ridge)
    sums = gather(rows)[0]
    method = LeaveOneOut(rows, sums, ridge, keep)
    return _HeldOut(
        errors=method.errors,
        default_grid=method.spectrum.default_grid,
        variances=sums.deviations()[None, sums.d :] ** 2,
        sums=sums if rows is data else None,
        leave_one_out=method,
    )


def _by_folds(
    data: Dataset, ridge: LeastSquaresSettings, splits: list[Split], met: list[str]
) -> _HeldOut:
    # Folds that are scaled by their own rows cannot share stand-in columns.
    by_level = data.in_memory and data.X.is_coded and data.X.width > _FEW_DUMMIES
    can_share = data.X.sparse is None and not (ridge.standardize or by_level)
    rows, own = _stand_in(data, ridge) if can_share else (data, ridge)
    folds, sums = make_folds(
        rows, splits, by_sums=can_share or (has_moments(data) and not by_level)
    )

    def errors(alphas: Array) -> Array:
        return np.stack([ridge_errors(x, own, alphas, data.threads, met) for x in folds], axis=1)

    def default_grid(count: int | None) -> Array:
        return Spectrum(sums, own).default_grid(count) if sums else rough_grid(data, ridge, count)

    variances = np.array([fold.variances() for fold in folds])
    return _HeldOut(errors, default_grid, variances, sums if rows is data else None)
