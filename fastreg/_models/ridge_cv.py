"""`RidgeCV`."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np

from .._data.dataset import Dataset
from .._inference.arguments import check_choice
from .._records import public
from .._solvers.folds import Split, make_folds
from .._solvers.gather import gather
from .._solvers.least_squares import Problem, solve
from .._solvers.leave_one_out import LeaveOneOut, Spectrum
from .._solvers.ridge_folds import ridge_errors
from .._solvers.routes import fit_rows, has_moments, is_wide
from .._solvers.search import Curve, search
from .._solvers.sparse_least_squares import rough_grid
from .._solvers.sums import Sums
from .._solvers.wide import WideDesign
from .._typing import Array
from .base import LinearRegressor
from .parameters import Missing
from .partitioned import fits_partitions
from .selection import fold_count, read_splits, warn_at_edge


@public
class RidgeCV(LinearRegressor):
    """`Ridge` with alpha chosen by exact leave-one-out, or by folds.

    Other parameters and attributes are those of `Ridge`.

    Parameters
    ----------
    alphas : array or int, optional
        The values to try. By default, or given a count, they span the spectrum of X and are
        extended while the first or last is the best.
    cv : int, splitter or iterable of (train, test), optional
        The default is leave-one-out, at the cost of one more pass over X.
    scoring : {"neg_mean_squared_error", "r2"}, optional
        As in scikit-learn, the default is the first for leave-one-out and the second for folds.
    rule : {"min", "1se"}, default="min"
        Take the best alpha, or the largest within a standard error of it.
    alpha_per_target : bool, default=False
    store_cv_results : bool, default=False
        Whether to keep each row's squared leave-one-out errors.

    Attributes
    ----------
    alpha_, best_score_ : float, or ndarray of shape (targets,) with `alpha_per_target`
    alphas_ : ndarray of shape (count,)
        The user's in their order, or else decreasing.
    mse_path_ : ndarray of shape (count, folds)
        Leave-one-out counts as one fold.
    cv_results_ : ndarray of shape (rows, count) or (rows, targets, count)
    """

    alphas: Any
    cv: Any
    scoring: str | None
    rule: str
    standardize: bool
    alpha_per_target: bool
    store_cv_results: bool

    def __init__(
        self,
        alphas: Any = None,
        *,
        cv: Any = None,
        scoring: Literal["neg_mean_squared_error", "r2"] | None = None,
        rule: Literal["min", "1se"] = "min",
        fit_intercept: bool = True,
        standardize: bool = False,
        alpha_per_target: bool = False,
        store_cv_results: bool = False,
        formula: str | None = None,
        missing: Missing = "raise",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _first_pass_folds(self) -> int:
        if self.store_cv_results:
            raise ValueError(
                "store_cv_results keeps numbers for every row, so it needs X in memory."
            )
        return 1 if self.cv is None else fold_count(self.cv)

    def _repeats(self, clustered: bool) -> str | None:
        return "Unlike cv=5, leave-one-out takes" if self.cv is None else None

    @fits_partitions
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the penalty, then fit all rows. `groups` goes to the splitter."""
        data = self._read(X, y, sample_weight)
        data.require_rows()
        if self.scoring is not None:
            check_choice(self.scoring, "scoring", "r2", "neg_mean_squared_error")
        problem = Problem(self._has_intercept, np.ones(data.y.width), self.standardize)
        if self.cv is None and groups is None:
            trial: _Trial = _LeaveOneOutTrial(data, problem, self.store_cv_results)
        elif self.store_cv_results:
            raise ValueError("store_cv_results needs leave-one-out, which is cv=None.")
        else:
            trial = _FoldTrial(data, problem, read_splits(self.cv, data, X, y, groups))
        by_r2 = self.scoring == "r2" or (self.scoring is None and self.cv is not None)
        # R² has no meaning on a fold whose y is constant.
        unit = trial.variances if by_r2 and trial.variances.all() else None
        divisor = np.ones(trial.variances.shape) if unit is None else unit

        given = self._given_alphas()
        grid = trial.default_grid(self.alphas) if given is None else np.unique(given)[::-1]
        curve = search(grid, lambda a: trial.errors(a) / divisor, (-1, 1) if given is None else ())
        each = self.alpha_per_target and not data.schema.y.flat
        chosen, scores = [], []
        for targets in [[t] for t in range(data.y.width)] if each else [slice(None)]:
            own = Curve(curve.alphas, curve.errors[:, :, targets])
            spread = trial.spread(curve.alphas)
            best = own.choose(
                self.rule, None if spread is None else (spread / divisor)[:, targets].mean(axis=1)
            )
            chosen.append(own.alphas[best])
            scores.append((unit is not None) - own.mean[best])
            warn_at_edge(own)

        alphas = curve.alphas if given is None else given
        places = np.searchsorted(-curve.alphas, -alphas)
        results = {
            "alpha_": np.array(chosen) if each else float(chosen[0]),
            "best_score_": np.array(scores) if each else float(scores[0]),
            "alphas_": alphas,
            "mse_path_": (curve.errors * divisor).mean(axis=2)[places],
        }
        if isinstance(trial, _LeaveOneOutTrial) and self.store_cv_results:
            squares = np.stack([trial.method.squares[alpha] for alpha in alphas.tolist()], axis=2)
            results["cv_results_"] = squares[:, 0] if data.schema.y.flat else squares
        problem = problem._replace(alpha=np.resize(chosen, data.y.width))
        solution = (
            solve(trial.sums, problem, data.threads) if trial.sums else fit_rows(data, problem)[0]
        )
        self._store(data.schema, solution.predictor, (data.count, data.dropped), **results)
        if not self.store_cv_results:
            self.__dict__.pop("cv_results_", None)
        return self

    def _given_alphas(self) -> Array | None:
        if self.alphas is None or isinstance(self.alphas, numbers.Integral):
            return None
        alphas = np.array(self.alphas, np.float64, ndmin=1)
        if self.cv is None and not alphas.all():
            raise ValueError("alphas must be above zero for leave-one-out.")
        return alphas


class _Trial:
    """A way to score alphas."""

    sums: Sums | None  # of all rows, if they are at hand
    variances: Array  # of the held-out targets, (folds, targets)
    errors: Callable[[Array], Array]
    default_grid: Callable[[int | None], Array]

    def spread(self, alphas: Array) -> Array | None:
        """The standard error of each mean error, if the folds do not give it."""
        return None


def _stand_in(data: Dataset, problem: Problem) -> tuple[Dataset, Problem]:
    """A data set that has the same ridge fits and is not wide."""
    if not is_wide(data):
        return data, problem
    design = WideDesign(data, problem)
    stand_in = design.stand_in(data.y, design.varies, probing=False)
    return stand_in.data, problem._replace(units=stand_in.units)


class _LeaveOneOutTrial(_Trial):
    def __init__(self, data: Dataset, problem: Problem, keep: bool) -> None:
        if data.count < 2:
            raise ValueError("Leave-one-out needs at least 2 rows, but n_samples=1.")
        rows, problem = _stand_in(data, problem)
        sums = gather(rows)[0]
        self.method = LeaveOneOut(rows, sums, problem, keep)
        self.errors, self.default_grid = self.method.errors, self.method.spectrum.default_grid
        self.sums = sums if rows is data else None
        self.variances = sums.deviations()[None, sums.d :] ** 2

    def spread(self, alphas: Array) -> Array:
        return np.array([self.method.spread[alpha] for alpha in alphas.tolist()])


class _FoldTrial(_Trial):
    def __init__(self, data: Dataset, problem: Problem, splits: list[Split]) -> None:
        rows, own, small = data, problem, has_moments(data)
        # Folds that are scaled by their own rows cannot share stand-in columns.
        if data.X.sparse is None and not problem.standardize:
            (rows, own), small = _stand_in(data, problem), True
        folds, sums = make_folds(rows, splits, by_sums=small)
        self.sums = sums if rows is data else None
        self.variances = np.array([fold.variances() for fold in folds])
        self.errors = lambda alphas: np.stack(
            [ridge_errors(fold, own, alphas, data.threads) for fold in folds], axis=1
        )
        self.default_grid = lambda count: (
            Spectrum(sums, own).default_grid(count) if sums else rough_grid(data, problem, count)
        )
