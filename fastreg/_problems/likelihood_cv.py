"""Choosing a likelihood's penalty by cross-validation."""

import functools
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol, cast

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._data.dataset import Dataset, NoRows
from .._machine import map_tasks, require_memory
from .._solvers.folds import Rows
from .._solvers.gather import gather_columns
from .._solvers.glm.fit import is_small
from .._solvers.glm.frames import design_of
from .._solvers.glm.path import along_path
from .._solvers.glm.unit_free import fitting_for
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


class WholeScorer(Scorer, Protocol):
    """One that is no mean."""

    def scores(
        self, data: Dataset, held: Rows, predictors: list[Predictor], Cs: Array, ratio: float
    ) -> Array: ...


@dataclass(frozen=True, kw_only=True)
class TunedLikelihood(CrossValidated):
    """Each fold follows a path of warm starts, from the strongest penalty down."""

    likelihood: Likelihood  # with any penalty
    l1_ratios: Array
    scorer: Scorer

    parameter: ClassVar[str]  # that users know the penalty by

    def _grid(self, data: Dataset) -> tuple[Array, bool]:
        """Decreasing values of the likelihood's alpha, and whether they may be extended."""
        raise NotImplementedError

    def _attributes(self, strength: float, strengths: Array, errors: Array) -> dict[str, Any]:
        """From the chosen strength, all strengths, and (folds, ratios, strengths) errors."""
        raise NotImplementedError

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
                    f"values of {self.parameter}. Use fewer folds, or the default score."
                )
            return -scores[defined].T[..., None]

        grid, may_grow = self._grid(data)
        grows = BOTH_SIDES if may_grow else ()
        ratios = self.l1_ratios.tolist()
        curves, (choice,) = self.choose(
            [Candidates(grid, functools.partial(errors, ratio), grows) for ratio in ratios]
        )
        warnings = choice.edge_warnings(self.parameter)
        if not all(fold.converged for fold in folds):
            most = self.likelihood.max_iter
            message = f"Some fits on the folds had not converged after max_iter={most} steps."
            warnings += (ConvergenceWarning(message),)
        final = replace(self.likelihood, alpha=choice.strength, l1_ratio=ratios[choice.option])
        own = self._attributes(choice.strength, *_on_one_grid(curves, defined))
        return final.solve(data).extended(
            warnings, l1_ratio_=final.l1_ratio, l1_ratios_=self.l1_ratios, **own
        )

    def _column_sizes(self, data: Dataset) -> Array:
        """The decimal logarithms of the deviations that the penalty sees."""
        by_size = not self.likelihood.standardize
        sizes = gather_columns(design_of(data)).deviations()[1:]
        require_squarable(sizes * by_size, "X")
        return np.log10(sizes[sizes > 0]) if sizes.any() and by_size else np.zeros(1)


def _on_one_grid(curves: list[Curve], defined: Array) -> tuple[Array, Array]:
    strengths = np.unique(np.concatenate([curve.alphas for curve in curves]))[::-1]
    errors = np.full((len(defined), len(curves), len(strengths)), np.nan)
    for at, curve in enumerate(curves):
        places = np.searchsorted(-strengths, -curve.alphas)
        errors[:, at][np.ix_(defined, places)] = curve.errors[:, :, 0].T
    return strengths, errors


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
            return cast(WholeScorer, scorer).scores(
                self.data, self.held, predictors, 1 / strengths, ratio
            )
        return self.test.fold(lambda part: scorer.sums(part, predictors)) / self.test.total_weight

    def _path(self, data: Dataset, k: int, strengths: Array, ratio: float) -> list[Predictor]:
        """For separate likelihood k."""
        settings = self.problem.settings(data)
        settings = settings._replace(l1_ratio=ratio, tol=_LOOSER * settings.tol)
        alphas = strengths / (data.total_weight if self.problem.on_total_loss else 1.0)
        fitting = fitting_for(data, settings)
        path = []
        for found in along_path(
            fitting, data, settings, alphas.tolist(), self._last.get((ratio, k))
        ):
            self._last[ratio, k] = found.predictor
            self.converged &= found.converged
            path.append(found.predictor)
        return path
