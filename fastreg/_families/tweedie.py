"""A variance that is proportional to any power of the mean. From 1 to 2, amounts with zeros."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._kernels.elementary import exp, log
from .._kernels.simd import Value, select
from .._typing import Array
from .exponential import ExponentialFamily
from .family import Derivatives
from .gamma import Gamma
from .gaussian import Gaussian
from .links import LOG
from .poisson import Poisson


@dataclass(frozen=True, kw_only=True)
class Tweedie(ExponentialFamily):
    """For any power but 0, 1 and 2."""

    power: Any

    name = "tweedie"
    title = "Tweedie"

    @property
    def support(self) -> str:  # type: ignore[override]
        return "above zero" if self.power > 2 else "at least zero"

    @property
    def variance_power(self) -> float:
        return self.power

    def loss_and_variance(self, mean: Value, y: Value) -> tuple[Value, Value]:
        variance = exp(self.power * log(mean))
        return mean / variance * (mean / (2.0 - self.power) - y / (1.0 - self.power)), variance

    def derivatives(self, score: Value, y: Value) -> Derivatives:
        if self.link is not LOG:
            return super().derivatives(score, y)
        low, high = 1.0 - self.power, 2.0 - self.power
        falling, rising = y * exp(low * score), exp(high * score)
        observed = select(low * high < 0.0, high * rising - low * falling, rising)  # if convex
        loss = rising * (1.0 / high) - falling * (1.0 / low)
        return loss, rising - falling, self._curvature(observed, rising)

    def allows(self, y: Array) -> Array:
        return np.isfinite(y) if self.power < 0 else y > 0 if self.power > 2 else y >= 0

    def describe(self, outcomes: list[Any] | None) -> str:
        return f"{super().describe(outcomes)}, power = {self.power:g}"

    def deviance_of_means(self, y: Array, mean: Array) -> Array:
        low, high = 1 - self.power, 2 - self.power
        with np.errstate(all="ignore"):
            halves = y.clip(0) ** high / (low * high) + mean**low * (mean / high - y / low)
        return 2 * halves.clip(0)

    def saturated_loglik(self, y: Array, weights: Array | float, dispersion: float) -> Array:
        if self.power != 3:  # only the inverse Gaussian has a density in closed form
            return np.array([np.nan])
        return -(np.log(2 * np.pi * dispersion / weights) + 3 * np.log(y)) / 2


def tweedie(power: float, link_name: str) -> ExponentialFamily:
    limits: dict[float, type[ExponentialFamily]] = {0: Gaussian, 1: Poisson, 2: Gamma}
    if power in limits:
        return limits[power](link_name=link_name, quasi=True)
    return Tweedie(power=power, link_name=link_name)
