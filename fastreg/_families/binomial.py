"""Shares of successes, with the trials as weights; and two classes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from .._kernels.elementary import exp, log, log1p
from .._kernels.simd import Value, maximum, select
from .._typing import Array
from .exponential import ExponentialFamily
from .family import Derivatives
from .links import LOG


@dataclass(frozen=True, kw_only=True)
class Binomial(ExponentialFamily):
    link_name: str = "logit"

    name = title = "binomial"
    support = (
        "shares from 0 to 1, or two labels as text or categories. For counts of successes, divide "
        "by the trials and pass those as sample_weight"
    )
    means = 0.0, 1.0
    canonical_link = "logit"
    models_probability = True
    fixes_dispersion = True

    def loss_and_variance(self, mean: Value, y: Value) -> tuple[Value, Value]:
        return -y * log(mean) - (1.0 - y) * log1p(-mean), mean * (1.0 - mean)

    def derivatives(self, score: Value, y: Value) -> Derivatives:
        if self.link.tails is None:
            return super().derivatives(score, y)
        success, failure = self.link.tails(score)
        observed = y * success.curvature + (1.0 - y) * failure.curvature
        return (
            y * success.loss + (1.0 - y) * failure.loss,
            (1.0 - y) * failure.slope - y * success.slope,
            self._curvature(observed, success.slope * failure.slope),
        )

    def allows(self, y: Array) -> Array:
        return (y >= 0) & (y <= 1)

    def score_unit(self, spread: Callable[[], float]) -> float:
        return 1.0

    @property
    def ratio_name(self) -> str:
        return "risk ratio" if self.link is LOG else self.link.ratio_name

    def describe(self, outcomes: list[Any] | None) -> str:
        against = f" of {outcomes[1]!r} against {outcomes[0]!r}" if outcomes else ""
        return super().describe(outcomes) + against

    def variance(self, mean: Array) -> Array:
        return mean * (1 - mean)

    def deviance_of_means(self, y: Array, mean: Array) -> Array:
        return 2 * (special.rel_entr(y, mean) + special.rel_entr(1 - y, 1 - mean))

    def unit_deviance(self, y: Array, scores: Array) -> Array:
        if self.link.log_tails is None:
            return super().unit_deviance(y, scores)
        success, failure = self.link.log_tails(scores)
        return np.maximum(-2 * (y * success + (1 - y) * failure + entropy(y)), 0.0)

    def deviance(self, y: Array, scores: Array, weights: Array) -> float:
        """From the compiled loss, which is several times quicker."""
        least = 0.0 if self.is_at_edge(y).all() else np.einsum("i,i", weights, entropy(y))
        return max(2 * (self.at(scores, y, weights)[0] - least), 0.0)

    def saturated_loglik(self, y: Array, weights: Array | float, dispersion: float) -> Array:
        if self.is_at_edge(y).all():
            return np.zeros(len(y))
        ways = -np.log1p(weights) - special.betaln(1 + weights * y, 1 + weights * (1 - y))
        return ways - weights * entropy(y)


def entropy(shares: Array) -> Array:
    """The least loss that each can have."""
    return special.entr(shares) + special.entr(1 - shares)


class Logistic(Binomial):
    """Two classes, numbered 0 and 1, with the log odds of the second as the score."""

    name = "logistic"
    classifies = True

    def derivatives(self, score: Value, y: Value) -> Derivatives:
        # From the smaller of the two probabilities, which never overflows or cancels.
        sign = 1.0 - 2.0 * y
        against = sign * score
        odds = exp(-maximum(score, -score))
        larger = 1.0 / (1.0 + odds)
        smaller = odds * larger
        loss = log1p(odds) + maximum(against, 0.0)
        return loss, sign * select(against > 0.0, larger, smaller), smaller * larger

    def unit_deviance(self, y: Array, scores: Array) -> Array:
        return 2 * np.logaddexp(0.0, (1 - 2 * y) * scores)
