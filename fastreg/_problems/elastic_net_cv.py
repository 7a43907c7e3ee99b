"""Choosing the elastic net's alpha and l1_ratio."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.dataset import Dataset
from .._machine import map_tasks
from .._solvers.elastic_net.gram import GramDesign
from .._solvers.elastic_net.path import Design, choose_design, solve_path, suits_moments
from .._solvers.elastic_net.scaling import ElasticNetSettings
from .._solvers.folds import Fold, Split, make_folds
from .._solvers.search import require_squarable
from .._solvers.sums import Sums
from .._typing import Array
from .cross_validation import BOTH_SIDES, Candidates, CrossValidated
from .elastic_net import PenalisedSquares, grid_for, is_count, unfinished
from .fit import Fit

# A default grid reaches the alpha at which any column with this correlation would enter.
_LEAST_CORRELATION = 0.03
_LIGHT_RIDGE = 0.1  # and at which the L2 penalty is at most this share of a column's square
_THREADED_COLUMNS = 40  # below this a path is mostly Python, which threads only slow down


@dataclass(frozen=True, kw_only=True)
class TunedElasticNet(CrossValidated):
    """Each fold follows a path of warm starts, from the largest alpha down."""

    options: list[ElasticNetSettings]  # one for each l1_ratio
    alphas: Any
    eps: float

    def _tuned_fit(self, data: Dataset) -> Fit:
        paths = _FoldPaths(data, self.splits, self.fit_intercept)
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
            return GramDesign(rows, self.centred)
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
        """Extend a grid's end until neither penalty holds small columns back.

        Its start follows the largest column and the L1 penalty, which scales with y as the L2
        penalty does not. In between, the errors can be level for many decades.
        """
        scaling = self.design.scaling
        varies = scaling.norm[: scaling.p] > 0
        if len(alphas) < 2 or alphas[0] == alphas[1] or not varies.any():
            return alphas
        if settings.l1_ratio < 1 and not settings.standardize:
            require_squarable(scaling.norm[: scaling.p], "X")
        reach = 0.0  # the log of the factor by which the end must fall
        for target in range(self.data.y.width):
            l1, l2 = scaling.penalties(settings, target)
            weights = np.maximum(l1 / _LEAST_CORRELATION, l2 / _LIGHT_RIDGE)[varies]
            # As many columns as there are rows fit all of them, and leave nothing to smaller ones.
            heaviest = np.sort(weights)[: self.data.count][-1]
            if heaviest > 0:
                reach = max(reach, np.log(alphas[-1]) + np.log(heaviest))
        ratio = alphas[0] / alphas[1]
        steps = reach / np.log(ratio)
        count = int(min(np.ceil(steps), 3 * len(alphas)))
        exponents = np.arange(1.0, 1 + count) * max(1.0, steps / max(count, 1))
        return np.concatenate([alphas, alphas[-1] / ratio**exponents])
