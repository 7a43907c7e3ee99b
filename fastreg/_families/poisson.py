"""Counts and rates."""

import numpy as np
from scipy import special

from .._kernels.elementary import exp, log
from .._kernels.simd import Value
from .._typing import Array
from .counts import Counts
from .family import Derivatives
from .links import LOG


class Poisson(Counts):
    name = "poisson"
    title = "Poisson"
    canonical_link = "log"
    variance_power = 1
    wider = "negative_binomial"

    def loss_and_variance(self, mean: Value, y: Value) -> tuple[Value, Value]:
        return mean - y * log(mean), mean

    def derivatives(self, score: Value, y: Value) -> Derivatives:
        if self.link is not LOG:
            return super().derivatives(score, y)
        mean = exp(score)
        return mean - y * score, mean - y, mean

    def deviance_of_means(self, y: Array, mean: Array) -> Array:
        return 2 * special.kl_div(y, mean)

    def unit_deviance(self, y: Array, scores: Array) -> Array:
        terms = super().unit_deviance(y, scores)
        if self.link is LOG and (lost := np.isinf(terms)).any():  # an outlier's mean underflows
            terms[lost] = (
                2 * y[lost] * (np.log(y[lost]) - np.broadcast_to(scores, y.shape)[lost] - 1)
            )
        return terms

    def _saturated(self, y: Array) -> Array:
        return special.xlogy(y, y) - y - special.gammaln(y + 1)
