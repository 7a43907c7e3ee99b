"""Coefficients together with one positive parameter of the loss, such as a scale.

Each is fitted in turn with the other held. A secant on the parameter's logarithm speeds that up,
within the bracket that the directions of its moves give.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from ..._data.dataset import Dataset
from ..._typing import Array
from ..predict import Predictor
from .fit import Fitting, LikelihoodSettings, Maximum
from .rows import Rows
from .unit_free import fitting_for

_SAMPLE_ROWS = 200  # for each column
_LONGEST_MOVE = math.log(10)
_SETTLED = 1e-3  # times `tol`: the relative change at which the parameter is found
_NEAR = 0.1  # after a smaller change the last fit's preconditioner still serves
_MOST_ROUNDS = 200


class Nuisance(Protocol):
    def settings(self, value: float, data: Dataset) -> LikelihoodSettings: ...

    def sums(self, value: float, y: Array, scores: Array, weights: Array) -> Array:
        """Over some rows, all that `improved` needs."""

    def improved(self, value: float, sums: Array) -> float:
        """One Newton step with the scores held. A value at one of its bounds may stay there."""

    def carried_over(self, value: float, sample: Dataset, fit: Predictor) -> float:
        """The first guess for all rows, from the `value` that a sample gave."""


class Joint(NamedTuple):
    maximum: Maximum
    value: float


def _best_value(nuisance: Nuisance, rows: Rows, predictor: Predictor, value: float) -> float:
    beta = rows.frame.to_solver(predictor)

    def sums(part: Rows) -> Array:
        weights = part.weights
        scores = part.scores(beta)[0]

        def of_rows(own: slice) -> Array:
            known = (
                np.where(weights[own] > 0, scores[own], 1.0) if part.data.dropped else scores[own]
            )
            return nuisance.sums(value, part.response(own), known, weights[own])

        return np.sum(part.by_pieces(of_rows), axis=0)

    for _ in range(4):  # each step doubles the digits
        last, value = value, nuisance.improved(value, rows.fold(sums))
        if abs(math.log(value / last)) < 1e-3:
            break
    return value


def _extrapolated(old: Predictor, new: Predictor, reach: float) -> Predictor:
    """While the same rows are outliers, a robust fit is linear in its scale."""
    pairs = zip(old.recentred(new.centre), new, strict=True)
    return Predictor(*(b + reach * (b - a) for a, b in pairs))


def maximise_jointly(
    nuisance: Nuisance,
    fitting: Fitting,
    data: Dataset,
    value: float,
    start: Predictor | None,
    rough: bool = False,
) -> Joint:
    """From a guess at the `value`. A `rough` fit settles for a few per cent."""
    settings = nuisance.settings(value, data)
    size = _SAMPLE_ROWS * (1 + data.X.width)
    if not rough and data.in_memory and 8 * size < data.count and (sample := data.sample(size)):
        own = fitting_for(sample, nuisance.settings(value, sample))
        found, value = maximise_jointly(nuisance, own, sample, value, start, rough=True)
        value = nuisance.carried_over(value, sample, found.predictor)
        start = start and found.predictor
    settled = 0.02 if rough else max(_SETTLED * settings.tol, 1e-12)
    least, most = -math.inf, math.inf
    last = None
    steps = 0
    resume = False
    for _ in range(_MOST_ROUNDS):
        settings = nuisance.settings(value, data)
        settings = settings._replace(tol=1.0, max_iter=30) if rough else settings
        found = fitting.fit(data, settings, start, resume)
        start = found.predictor
        steps += found.steps
        at = math.log(value)
        gap = (
            math.log(_best_value(nuisance, fitting.rows(data, settings.family), start, value)) - at
        )
        least, most = (at, most) if gap > 0 else (least, at)
        move = gap
        if last is not None and (slope := (last[1] - gap) / (at - last[0])) > 0:
            move = gap / max(slope, 0.01)
        move = min(max(move, -_LONGEST_MOVE), _LONGEST_MOVE)
        if gap and not least < at + move < most:
            move = gap if least < at + gap < most else (least + most) / 2 - at
        value = math.exp(at + move)
        if abs(move) <= settled or (not found.converged and abs(move) < _NEAR):
            return Joint(found._replace(steps=steps), value)
        if last is not None and abs(reach := math.expm1(move) / -math.expm1(last[0] - at)) < 2:
            start = _extrapolated(last[2], start, reach)
        last = at, gap, found.predictor
        resume = abs(move) < _NEAR
    return Joint(found._replace(steps=steps, converged=False), value)
