"""Counts whose variance is mean + mean^2 / theta."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from .._kernels.elementary import log, log1p
from .._kernels.simd import Value
from .._typing import Array
from .counts import Counts, tally
from .family import Derivatives, Family
from .links import LOG
from .tails import logit_tails


@dataclass(frozen=True, kw_only=True)
class NegativeBinomial(Counts):
    theta: Any

    name = "negative_binomial"
    title = "negative binomial"

    def loss_and_variance(self, mean: Value, y: Value) -> tuple[Value, Value]:
        ratio = mean / self.theta
        return y * log1p(1.0 / ratio) + self.theta * log1p(ratio), mean * (1.0 + ratio)

    def derivatives(self, score: Value, y: Value) -> Derivatives:
        """Those of y successes and theta failures."""
        if self.link is not LOG:
            return super().derivatives(score, y)
        theta = self.theta
        success, failure = logit_tails(score - log(theta))
        return (
            y * success.loss + theta * failure.loss,
            theta * failure.slope - y * success.slope,
            self._curvature((y + theta) * success.curvature, theta * failure.slope),
        )

    def in_units(self, unit: float) -> tuple[Family, float]:
        return replace(self, theta=self.theta / unit), unit

    def describe(self, outcomes: list[Any] | None) -> str:
        return f"{super().describe(outcomes)}, theta = {self.theta:.6g}"

    def variance(self, mean: Array) -> Array:
        return mean * (1 + mean / self.theta)

    def deviance_of_means(self, y: Array, mean: Array) -> Array:
        theta = self.theta
        return 2 * (special.rel_entr(y, mean) - (y + theta) * np.log1p((y - mean) / (mean + theta)))

    def _saturated(self, y: Array) -> Array:
        theta = self.theta
        ways = -special.betaln(theta, y + 1) - np.log(y + theta)
        return ways + special.xlogy(y, y / (y + theta)) - theta * np.log1p(y / theta)

    def theta_derivatives(self, y: Array, mean: Array, weights: Array) -> Array:
        """The first two of the summed log-likelihood, by theta."""
        theta = self.theta
        values, totals = tally(y, weights)
        first = (totals * (special.digamma(values + theta) - special.digamma(theta))).sum()
        second = (totals * (special.zeta(2, values + theta) - special.zeta(2, theta))).sum()
        inverse = 1 / (mean + theta)
        excess = (y - mean) * inverse
        first -= np.einsum("i,i", weights, np.log1p(mean / theta) + excess)
        second += np.einsum("i,i,i", weights, inverse, mean / theta + excess)
        return np.array([first, second])
