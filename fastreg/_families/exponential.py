"""The families of generalised linear models, each of which takes any link."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from .._kernels.simd import Value, select
from .._typing import Array
from .family import Derivatives, Family
from .links import IDENTITY, LINKS, LOG, Link


class OutOfRange(ValueError):
    """The best fit needs a mean that y cannot have: an error in one fit, but not among many."""


@dataclass(frozen=True, kw_only=True)
class ExponentialFamily(Family):
    """A family gives its loss and variance by the mean, and the link does the rest.

    Under its usual links it also gives them by the score, which is quicker and never overflows.
    """

    link_name: str = "log"
    quasi: bool = False  # whether the dispersion is estimated even if the family fixes it
    expected: Any = 0.0  # whether the curvature is the Fisher information under every link

    title: ClassVar[str]
    support: ClassVar[str]  # the values that y may have, for messages
    means: ClassVar[tuple[float, float]] = (0.0, np.inf)
    canonical_link: ClassVar[str | None] = None  # under which both informations are the same
    fixes_dispersion: ClassVar[bool] = False
    has_quantiles: ClassVar[bool] = False
    wider: ClassVar[str] = ""  # a family for responses that vary more than this one allows

    @property
    def link(self) -> Link:
        return LINKS[self.link_name]

    @property
    def reach(self) -> tuple[float, float]:
        """The means that both the family and the link allow."""
        return max(self.means[0], self.link.means[0]), min(self.means[1], self.link.means[1])

    @property
    def is_bounded(self) -> bool:
        return self.reach != self.link.means

    @property
    def has_dispersion(self) -> bool:
        return self.quasi or not self.fixes_dispersion

    @property
    def variance_power(self) -> float | None:
        """If the variance is proportional to a power of the mean."""
        return None

    def loss_and_variance(self, mean: Value, y: Value) -> tuple[Value, Value]:
        raise NotImplementedError

    def derivatives(self, score: Value, y: Value) -> Derivatives:
        """With the expected curvature, since the observed one may be negative.

        Near a bound of the mean they differ so much that steps need the observed one.
        """
        loss, slope, expected = self._by_mean(score, y)
        if not self.is_bounded:
            return loss, slope, expected
        mean, rate = self.link.traced(score)
        step = 1e-6 * mean / rate
        observed = (slope - self._by_mean(score - step, y)[1]) / step
        least = 0.1 * expected
        return loss, slope, self._curvature(select(observed > least, observed, least), expected)

    def _by_mean(self, score: Value, y: Value) -> Derivatives:
        mean, rate = self.link.traced(score)
        loss, variance = self.loss_and_variance(mean, y)
        if self.is_bounded:
            loss = select((mean > self.means[0]) & (mean < self.means[1]), loss, np.inf)
        weight = rate / variance
        return loss, weight * (mean - y), weight * rate

    def _curvature(self, observed: Value, expected: Value) -> Value:
        return select(self.expected > 0.0, expected, observed)

    def with_expected_curvature(self) -> Family:
        return self if self.link_name == self.canonical_link else replace(self, expected=1.0)

    def allows(self, y: Array) -> Array:
        """Whether each value lies in the support, which is an interval."""
        raise NotImplementedError

    def admits(self, means: Array) -> Array:
        least, most = self.reach
        return (means > least) & (means < most * (1 - 1e-14))

    def is_at_edge(self, y: Array) -> Array:
        least, most = self.reach
        return (y <= least) | (y >= most)

    def starting_offset(self, mean: Array, least: Any, most: Any) -> Array | float:
        """So that every mean starts in range, and where the loss is gentle."""
        if self.link is LOG:
            return least if (self.variance_power or 0) > 1.5 else most
        return least if self.is_bounded else mean

    def misfit(self, scores: Array, y: Array) -> Array:
        if self.link is IDENTITY:
            return super().misfit(scores, y)
        with np.errstate(all="ignore"):
            distance = np.abs(scores[:, 0] - self.link.function(y))
        beyond = np.where(y <= self.reach[0], scores[:, 0], -scores[:, 0])
        return np.where(self.is_at_edge(y), beyond, distance)

    def in_units(self, unit: float) -> tuple[Family, float]:
        assert self.variance_power is not None
        return self, unit ** (2 - self.variance_power)

    def describe(self, outcomes: list[Any] | None) -> str:
        return (
            f"{'quasi-' * (self.quasi and self.fixes_dispersion)}{self.title}, {self.link.modelled}"
        )

    def variance(self, mean: Array) -> Array:
        """At a dispersion of one."""
        return np.abs(mean) ** self.variance_power

    def deviance_of_means(self, y: Array, mean: Array) -> Array:
        raise NotImplementedError

    def unit_deviance(self, y: Array, scores: Array) -> Array:
        return self.deviance_of_means(y, self.link.inverse(scores))

    def quantile(self, share: float, mean: Array, variance: Array) -> Array:
        """Of a new observation, from the distribution of this kind that has those moments."""
        raise NotImplementedError
