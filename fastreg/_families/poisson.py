"""Counts and rates."""

import numpy as np
from scipy import special

from .._kernels.elementary import exp
from .._kernels.simd import Value
from .._typing import Array
from .family import Derivatives, PowerVariance


class Poisson(PowerVariance):
    name = "poisson"
    support = "counts or rates, none negative"
    variance_power = 1

    def derivatives(self, score: Value, y: Value) -> Derivatives:
        mean = exp(score)
        return mean - y * score, mean - y, mean

    def allows(self, y: Array) -> Array:
        return y >= 0

    def starting_offset(self, mean: Array, least: float, most: float) -> float:
        return most  # so that exp(score) starts small, where the loss is gentle

    def misfit(self, scores: Array, y: Array) -> Array:
        return np.where(y > 0, super().misfit(scores, np.where(y > 0, y, 1.0)), scores[:, 0])

    def unit_deviance(self, y: Array, mean: Array) -> Array:
        return 2 * special.kl_div(y, mean)

    def unit_deviance_of_scores(self, y: Array, scores: Array) -> Array:
        terms = super().unit_deviance_of_scores(y, scores)
        if (lost := np.isinf(terms)).any():  # an outlier's mean underflows
            terms[lost] = 2 * y[lost] * (np.log(y[lost]) - scores[lost] - 1)
        return terms

    def saturated_loglik(self, y: Array, dispersion: Array | float) -> Array:
        return special.xlogy(y, y) - y - special.gammaln(y + 1)
