"""Choosing the elastic net's alpha and l1_ratio."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.dataset import Dataset
from .._machine import map_tasks
from .._solvers.elastic_net.gram import GramDesign
from .._solvers.elastic_net.path import Design, choose_design, solve_path, suits_moments
from .._solvers.elastic_net.scaling import ElasticNetSettings
from .._solvers.folds import Fold, Split, make_folds
from .._solvers.grids import heaviest_penalties, reaching_small_columns
from .._solvers.search import require_squarable
from .._solvers.sums import Sums
from .._typing import Array
from .cross_validation import BOTH_SIDES, Candidates, CrossValidated
from .elastic_net import PenalisedSquares, grid_for, is_count, unfinished
from .fit import Fit
from .problem import KernelSettings, Tuning

_THREADED_COLUMNS = 40  # below this a path is mostly Python, which threads only slow down


@dataclass(frozen=True, kw_only=True)
class TunedElasticNet(CrossValidated):
    """Each fold follows a path of warm starts, from the largest alpha down."""

    options: list[ElasticNetSettings]  # one for each l1_ratio
    alphas: Any
    eps: float
    chooses = "alpha", "l1_ratio"

    def kernel_settings(self) -> KernelSettings | None:
        own = self.options[0]
        ratios = tuple(option.l1_ratio for option in self.options)
        alphas = None if is_count(self.alphas) else -np.sort(-np.ravel(self.alphas).astype(float))
        if not self.folding.consecutive or not np.all(ratios if alphas is None else alphas):
            return None
        size = int(self.alphas or 100) if alphas is None else None
        factors = 1.0 if own.penalty_factor is None else own.penalty_factor
        return KernelSettings(
            "elastic net",
            self.fit_intercept,
            l1=factors,
            l2=factors,
            standardize=own.standardize,
            positive=own.positive,
            tol=own.tol,
            max_iter=own.max_iter,
            on_total_loss=False,
            tuning=Tuning(
                alphas, size, self.folding.consecutive, self.rule, self.eps, l1_ratios=ratios
            ),
        )

    def _tuned_fit(self, data: Dataset) -> Fit:
        paths = _FoldPaths(data, self.folding.split(data), self.fit_intercept)
        grows = is_count(self.alphas)
        curves, (choice,) = self.choose(
            [
                paths.candidates(own, grid_for(self.alphas, self.eps, paths.design, own), grows)
                for own in self.options
            ]
        )
        settings = self.options[choice.option]
        final = PenalisedSquares(
            fit_intercept=self.fit_intercept, alpha=choice.strength, settings=settings
        )
        fit = final.solve_design(data.schema, paths.design, None, None)
        # No alpha above one that leaves every coefficient at zero can differ from it.
        can_rise = not grows and fit.predictor.coef.any()
        edge = choice.edge_warnings(sides=BOTH_SIDES if can_rise else (-1,))

        alphas = np.full((len(curves), max(len(curve.alphas) for curve in curves)), np.nan)
        errors = np.full((*alphas.shape, len(paths.folds)), np.nan)
        for row, curve in enumerate(curves):
            alphas[row, : len(curve.alphas)] = curve.alphas
            errors[row, : len(curve.alphas)] = curve.errors.mean(axis=2)
        return fit.extended(
            unfinished(paths.worst, settings) + edge,
            alpha_=choice.strength,
            l1_ratio_=settings.l1_ratio,
            alphas_=alphas if grows and len(curves) > 1 else alphas[0],
            mse_path_=errors if len(curves) > 1 else errors[0],
        )


class _FoldPaths:
    """The folds of one data set, and its design for the final fit."""

    def __init__(self, data: Dataset, splits: list[Split], centred: bool) -> None:
        self.data = data
        self.centred = centred
        n = data.count
        p = data.X.width
        is_dense = not (data.is_sparse or data.X.is_coded)
        by_sums = suits_moments(data, dense_path=True) or (is_dense and n >= p * max(1, p / 250))
        self.folds, sums = make_folds(data, splits, by_sums)
        self.design = self._design(sums or data)
        require_squarable(self.design.scaling.deviation[p:], "y")
        self.worst = 0.0  # the largest relative gap so far

    def _design(self, rows: Sums | Dataset) -> Design:
        if isinstance(rows, Sums):
            return GramDesign(rows, self.centred, threads=self.data.threads)
        return choose_design(rows, self.centred, dense_path=True)[0]

    def candidates(self, settings: ElasticNetSettings, alphas: Array, grow: bool) -> Candidates:
        targets = range(self.data.y.width)
        last: dict[tuple[int, int], Array] = {}

        def errors_at(alphas: Array) -> Array:
            def task(index: int) -> tuple[list[Array], float]:
                fold: Fold = self.folds[index]
                design = self._design(fold.train)
                errors = []
                worst = 0.0
                for target in targets:
                    path = solve_path(design, settings, target, alphas, last.get((index, target)))
                    last[index, target] = path.predictor.coef[-1].copy()
                    errors.append(fold.mean_squares(path.predictor, target))
                    worst = max(worst, path.worst)
                return errors, worst

            threads = self.data.threads if self.data.X.width > _THREADED_COLUMNS else 1
            errors, worst = zip(*map_tasks(task, range(len(self.folds)), threads), strict=True)
            self.worst = max(self.worst, *worst)
            return np.transpose(errors, (2, 0, 1))

        if grow:
            alphas = self._reaching_small_columns(settings, alphas)
        return Candidates(alphas, errors_at, (-1,) if grow else ())

    def _reaching_small_columns(self, settings: ElasticNetSettings, alphas: Array) -> Array:
        scaling = self.design.scaling
        norms = scaling.norm[: scaling.p]
        if settings.l1_ratio < 1 and not settings.standardize:
            require_squarable(norms, "X")
        penalties = [scaling.penalties(settings, target) for target in range(self.data.y.width)]
        l1, l2 = np.swapaxes(penalties, 0, 1)
        heaviest = heaviest_penalties(l1, l2, norms > 0, self.data.count).max(keepdims=True)
        return reaching_small_columns(alphas[None], heaviest)[0]
