"""Cross-validated paths."""

from __future__ import annotations

import numpy as np

from ..._data.dataset import Dataset
from ..._machine import map_tasks
from ..._typing import Array
from ..folds import Fold, Split, make_folds
from ..search import Curve, search
from ..sums import Sums
from .gram import GramDesign
from .path import Design, choose_design, solve_path, suits_moments
from .scaling import Settings

# A default grid reaches the alpha at which any column with this correlation would enter.
_LEAST_CORRELATION = 0.03
_THREADED_COLUMNS = 40  # below this a path is mostly Python, which threads only slow down


class Validation:
    """The folds of one data set, and its design for the final fit."""

    def __init__(self, data: Dataset, splits: list[Split], centred: bool) -> None:
        self.data, self.centred = data, centred
        n, p = data.count, data.X.width
        by_sums = suits_moments(data) or (data.X.sparse is None and n >= p * max(1, p / 250))
        self.folds, sums = make_folds(data, splits, by_sums)
        self.design = self._design(sums or data)
        self.worst = 0.0  # the largest relative gap so far

    def _design(self, rows: Sums | Dataset) -> Design:
        if isinstance(rows, Sums):
            return GramDesign(rows, self.centred)
        return choose_design(rows, self.centred, dense_path=True)[0]

    def curve(self, settings: Settings, alphas: Array, grow: bool) -> Curve:
        targets = range(self.data.y.width)
        last: dict[tuple[int, int], Array] = {}

        def errors_at(alphas: Array) -> Array:
            def task(index: int) -> tuple[list[Array], float]:
                fold: Fold = self.folds[index]
                design, errors, worst = self._design(fold.train), [], 0.0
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
        return search(alphas, errors_at, (-1,) if grow else ())

    def _reaching_small_columns(self, settings: Settings, alphas: Array) -> Array:
        """Large columns set a grid's start. Extend its end until the small ones can enter too."""
        scaling = self.design.scaling
        if len(alphas) < 2 or alphas[0] == alphas[1] or self.data.count <= scaling.p:
            return alphas
        l1 = max(
            scaling.penalties(settings, target).l1[scaling.norm[: scaling.p] > 0].max(initial=0)
            for target in range(self.data.y.width)
        )
        ratio, reach = alphas[0] / alphas[1], alphas[-1] * l1 / _LEAST_CORRELATION
        steps = np.log(max(reach, 1.0)) / np.log(ratio)
        count = int(min(np.ceil(steps), 3 * len(alphas)))
        exponents = np.arange(1.0, 1 + count) * max(1.0, steps / max(count, 1))
        return np.concatenate([alphas, alphas[-1] / ratio**exponents])
