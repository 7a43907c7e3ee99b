"""The one driver of cross-validation: search each grid, and choose a value by the rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._data.dataset import Dataset
from .._inference.sandwich import Request
from .._solvers.folds import Folding
from .._solvers.predict import Predictor
from .._solvers.search import Curve, search
from .._typing import Array
from ..exceptions import GridEdgeWarning
from .fit import Fit
from .problem import Problem

BOTH_SIDES = (-1, 1)


class Candidates(NamedTuple):
    """Fits that differ only in the strength of a penalty."""

    grid: Array  # decreasing
    errors: Callable[[Array], Array]  # for some strengths: (strengths, folds, targets)
    grows: tuple[int, ...] = ()  # the sides on which the grid may be extended
    spread: Callable[[Array], Array] | None = None  # (strengths, targets), if folds do not tell it


class Choice(NamedTuple):
    """For some of the targets."""

    option: int  # which `Candidates`
    curve: Curve  # their errors on those targets
    place: int

    @property
    def strength(self) -> float:
        return float(self.curve.alphas[self.place])

    def edge_warnings(
        self, parameter: str = "alpha", sides: tuple[int, ...] = BOTH_SIDES, remedy: str = ""
    ) -> tuple[Warning, ...]:
        """Any other parameter than alpha is the reciprocal of the strength."""
        side = self.curve.open_edge()
        if side not in sides:
            return ()
        value = self.curve.alphas[-1 if side < 0 else 0]
        if parameter != "alpha":
            value = 1 / value
            side = -side
        remedy = remedy or f"Extend {parameter}s, or leave it at its default."
        message = (
            f"The best {parameter}, {value:g}, is the {'smallest' if side < 0 else 'largest'} of "
            f"those tried, so a better one may lie beyond. {remedy}"
        )
        return (GridEdgeWarning(message),)


@dataclass(frozen=True, kw_only=True)
class CrossValidated(Problem):
    """A problem that chooses its own penalty, and then fits all rows with it.

    A resample is the same rows with other weights, so all copies of a row share its fold.
    """

    folding: Folding
    rule: str

    @property
    def couples_targets(self) -> bool:
        return True

    def choose(
        self, options: Sequence[Candidates], targets: Sequence[slice] = (slice(None),)
    ) -> tuple[list[Curve], list[Choice]]:
        """The curve of each option, and a choice for each of the sets of `targets`."""
        curves = [search(own.grid, own.errors, own.grows) for own in options]
        spreads = [
            x.spread and x.spread(own.alphas) for x, own in zip(options, curves, strict=True)
        ]
        choices = []
        for chosen in targets:
            parts = [Curve(curve.alphas, curve.errors[:, :, chosen]) for curve in curves]
            best = int(np.argmin([curve.mean.min() for curve in parts]))
            curve = parts[best]
            spread = spreads[best]
            error = None if spread is None else spread[:, chosen].mean(axis=1)
            choices.append(Choice(best, curve, curve.choose(self.rule, error)))
        return curves, choices

    def solve(
        self, data: Dataset, start: Predictor | None = None, errors: Request | None = None
    ) -> Fit:
        """The fit has no `sums`, since the choice needs the rows."""
        return self._tuned_fit(data)._replace(sums=None, stand_in=None, rank=None, shrunk=True)

    def _tuned_fit(self, data: Dataset) -> Fit:
        raise NotImplementedError
