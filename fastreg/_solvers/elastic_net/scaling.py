"""Between the user's units and the solver's, where every column and target has unit norm."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._kernels.penalty import HUGE
from ..._typing import Array
from ..predict import Predictor
from ..sums import Sums


class ElasticNetSettings(NamedTuple):
    """All that defines an elastic net, apart from alpha."""

    l1_ratio: float = 1.0
    fit_intercept: bool = True
    standardize: bool = False
    positive: bool = False
    penalty_factor: Array | None = None
    tol: float = 1e-6
    max_iter: int = 10_000


@dataclass(frozen=True)
class Scaling:
    """The columns of [X, y] as (value - shift - mean) / norm. A norm of zero marks a constant."""

    p: int
    shift: Array
    mean: Array
    norm: Array
    deviation: Array

    @classmethod
    def of(cls, p: int, shift: Array, mean: Array, deviation: Array, centred: bool) -> Scaling:
        """From weighted means less `shift`, and standard deviations."""
        if centred:
            return cls(p, shift, mean, deviation, deviation)
        zero = np.zeros(len(shift))
        return cls(p, zero, zero, np.hypot(shift + mean, deviation), deviation)

    @classmethod
    def of_sums(cls, sums: Sums, p: int, centred: bool) -> Scaling:
        mean = sums.mean_about(sums.shift)
        deviation = sums.deviations()
        return cls.of(p, sums.shift[1:], mean[1:], deviation[1:], centred)

    @cached_property
    def inverse(self) -> Array:
        return reciprocal(self.norm)

    def penalty_units(self, standardize: bool) -> Array:
        """What turns each of the solver's coordinates into the size that is penalised."""
        deviation = self.deviation[: self.p]
        norm = self.norm[: self.p]
        unit = np.where(deviation > 0, deviation, 1.0) if standardize else 1
        with np.errstate(over="ignore"):
            return unit / np.where(norm > 0, norm, 1.0)

    def penalties(self, settings: ElasticNetSettings, target: int) -> Penalty:
        p = self.p
        factor = settings.penalty_factor
        relative = self.penalty_units(settings.standardize)
        factor = np.ones(p) if factor is None else factor
        with np.errstate(over="ignore"):
            l1 = np.minimum(relative / (self.norm[p + target] or 1.0), 1e300)
            l2 = np.minimum(relative**2, 1e300)
            return Penalty(settings.l1_ratio * factor * l1, (1 - settings.l1_ratio) * factor * l2)

    def to_solver(self, coef: Array, target: int) -> Array:
        return coef * self.norm[: self.p] * self.inverse[self.p + target]

    def to_user(self, theta: Array, target: int) -> Predictor:
        """One function for each row of `theta`, which is used up."""
        p = self.p
        coef = theta
        shift = self.shift[:p]
        mean = self.mean[:p]
        with np.errstate(over="ignore", invalid="ignore"):
            factor = self.norm[p + target] * self.inverse[:p]
            if np.isfinite(factor).all():
                coef *= factor
            else:
                coef = theta * self.norm[p + target] * self.inverse[:p]
        centre = np.where(np.abs(shift) > 4 * self.norm[:p], shift, 0.0)
        level = self.shift[p + target] + (self.mean[p + target] - _dot(coef, shift - centre + mean))
        return Predictor(coef, level - _dot(coef, centre), centre, level)


def _dot(rows: Array, vector: Array) -> Array:
    return np.einsum("ij,j", rows, vector) if vector.any() else np.zeros(len(rows))


class Penalty(NamedTuple):
    """Each coordinate's penalties in the solver's units."""

    l1: Array
    l2: Array

    def times(self, alpha: float) -> Penalty:
        with np.errstate(over="ignore"):
            return Penalty(np.minimum(alpha * self.l1, HUGE), np.minimum(alpha * self.l2, HUGE))

    def take(self, columns: Array) -> Penalty:
        return Penalty(self.l1[columns], self.l2[columns])


def reciprocal(values: Array) -> Array:
    """1 / values, and 0 for 0."""
    return np.divide(1.0, values, out=np.zeros(values.shape), where=values != 0)
