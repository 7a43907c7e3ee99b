"""Choosing a classifier's C and l1_ratio."""

import functools
import numbers
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._data.dataset import Dataset, NoRows
from .._machine import map_tasks, require_memory
from .._solvers.folds import Rows
from .._solvers.gather import gather_columns
from .._solvers.glm.fit import Fitting, is_small
from .._solvers.glm.frames import design_of
from .._solvers.predict import Predictor, stacked
from .._solvers.search import Curve, require_squarable
from .._typing import Array
from .cross_validation import BOTH_SIDES, Candidates, CrossValidated
from .fit import Fit
from .likelihood import Likelihood

_MANY_THREADS = 8
_LOOSER = 100  # than `tol`: a score needs fewer digits than the coefficients do


class Scorer(Protocol):
    """Higher scores are better."""

    name: Any
    is_mean: bool  # over rows, so that `sums` gives it
    is_thread_safe: bool

    def sums(self, part: Dataset, predictors: list[Predictor]) -> Array: ...

    def scores(
        self, data: Dataset, held: Rows, predictors: list[Predictor], Cs: Array, ratio: float
    ) -> Array: ...


@dataclass(frozen=True, kw_only=True)
class TunedLikelihood(CrossValidated):
    """Each fold follows a path of warm starts, from the strongest penalty down."""

    likelihood: Likelihood  # with any penalty
    Cs: Any
    l1_ratios: Array
    scorer: Scorer
    chooses = "C", "l1_ratio"

    def is_degenerate(self, data: Dataset) -> bool:
        return self.likelihood.is_degenerate(data)

    def _tuned_fit(self, data: Dataset) -> Fit:
        # A small fit is one kernel call, and no fit's passes fill many cores.
        side_by_side = self.likelihood.responses.m == 1 and self.scorer.is_thread_safe
        side_by_side &= data.X.n_rows * data.X.width > 4096 and data.in_memory
        side_by_side &= is_small(data) or data.threads >= _MANY_THREADS
        folds = [_FoldPath(self.likelihood, data, *split) for split in self.folding.split(data)]
        folds = [fold for fold in folds if fold.test.count]
        defined = np.zeros(len(folds), bool)

        def errors(ratio: float, strengths: Array) -> Array:
            def task(fold: _FoldPath) -> Array:
                return fold.scores(strengths, ratio, self.scorer)

            scores = np.array(map_tasks(task, folds, data.threads if side_by_side else 1))
            if not defined.any():
                defined[:] = ~np.isnan(scores).all(axis=1)
            if not defined.any() or np.isnan(scores[defined]).any():
                raise NoRows(
                    f"The score {self.scorer.name!r} is undefined on every fold, or for only some "
                    'values of C. Use fewer folds, or scoring="neg_log_loss".'
                )
            return -scores[defined].T[..., None]

        grid = self._grid(data)
        grows = BOTH_SIDES if self.Cs is None else ()
        ratios = self.l1_ratios.tolist()
        curves, (choice,) = self.choose(
            [Candidates(grid, functools.partial(errors, ratio), grows) for ratio in ratios]
        )
        warnings = choice.edge_warnings("C")
        if not all(fold.converged for fold in folds):
            most = self.likelihood.max_iter
            message = f"Some fits on the folds had not converged after max_iter={most} steps."
            warnings += (ConvergenceWarning(message),)
        C = 1 / choice.strength
        final = replace(self.likelihood, alpha=1 / C, l1_ratio=ratios[choice.option])
        return final.solve(data).extended(
            warnings,
            C_=C,
            l1_ratio_=final.l1_ratio,
            l1_ratios_=self.l1_ratios,
            **_on_one_grid(curves, defined),
        )

    def _grid(self, data: Dataset) -> Array:
        """Decreasing values of 1 / C."""
        if isinstance(self.Cs, numbers.Integral):
            return np.geomspace(1e4, 1e-4, int(self.Cs))
        if self.Cs is not None:
            return 1 / np.unique(np.array(self.Cs, np.float64))
        by_size = not self.likelihood.standardize
        sizes = gather_columns(design_of(data)).deviations()[1:]
        require_squarable(sizes * by_size, "X")
        sizes = np.log10(sizes[sizes > 0]) if sizes.any() and by_size else np.zeros(1)
        # From where the penalty outweighs the largest column to where it spares the smallest.
        powers = [2] * bool((self.l1_ratios < 1).any()) + [1] * bool(self.l1_ratios.any())
        top = np.log10(data.total_weight) + max(power * sizes.max() for power in powers)
        bottom = min(power * sizes.min() for power in powers) - 1
        top, bottom = np.clip([max(top, bottom + 2), bottom], -290, 290)
        return np.logspace(top, bottom, int(np.clip(2 * (top - bottom), 10, 40)))


def _on_one_grid(curves: list[Curve], defined: Array) -> dict[str, Array]:
    strengths = np.unique(np.concatenate([curve.alphas for curve in curves]))[::-1]
    scores = np.full((len(defined), len(curves), len(strengths)), np.nan)
    for at, curve in enumerate(curves):
        places = np.searchsorted(-strengths, -curve.alphas)
        scores[:, at][np.ix_(defined, places)] = -curve.errors[:, :, 0].T
    return {"Cs_": 1 / strengths, "scores_": scores}


class _FoldPath:
    def __init__(self, problem: Likelihood, data: Dataset, train: Rows | None, test: Rows) -> None:
        self.problem = problem
        self.data = data
        self.train = train
        self.held = test
        self.test = data.subset(test)
        self.converged = True
        self._last: dict[tuple[float, int], Predictor] = {}

    def scores(self, strengths: Array, ratio: float, scorer: Scorer) -> Array:
        responses = self.problem.responses
        train = self.data.without(self.held) if self.train is None else self.data.subset(self.train)
        if not train.count:
            raise NoRows("cv leaves a fold with no rows of positive weight to train on.")
        # Each fit has coefficients and a centre, and is copied when the classes are stacked.
        size = 32 * (len(strengths) + 2) * responses.width * train.X.width
        require_memory(size, f"A path of {len(strengths):,} fits")
        paths = [
            self._path(own, k, strengths, ratio) for k, own in enumerate(responses.separate(train))
        ]
        predictors = [
            stacked([part.recentred(parts[0].centre) for part in parts])
            for parts in zip(*paths, strict=True)
        ]
        if not scorer.is_mean:
            return scorer.scores(self.data, self.held, predictors, 1 / strengths, ratio)
        return self.test.fold(lambda part: scorer.sums(part, predictors)) / self.test.total_weight

    def _path(self, data: Dataset, k: int, strengths: Array, ratio: float) -> list[Predictor]:
        """For separate likelihood k."""
        settings = self.problem.settings(data)
        settings = settings._replace(l1_ratio=ratio, tol=_LOOSER * settings.tol)
        fitting = Fitting(data, settings)
        path = []
        for alpha in (strengths / data.total_weight).tolist():
            found = fitting.fit(data, settings._replace(alpha=alpha), self._last.get((ratio, k)))
            self._last[ratio, k] = found.predictor
            self.converged &= found.converged
            path.append(found.predictor)
        return path
