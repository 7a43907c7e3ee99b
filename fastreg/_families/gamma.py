"""Amounts whose spread is proportional to their mean."""

import numpy as np
from scipy import special

from .._kernels.elementary import exp, log
from .._kernels.simd import Value, splat
from .._typing import Array
from .exponential import ExponentialFamily
from .family import Derivatives
from .links import LOG


class Gamma(ExponentialFamily):
    name = title = "gamma"
    support = "above zero"
    variance_power = 2
    has_quantiles = True

    def loss_and_variance(self, mean: Value, y: Value) -> tuple[Value, Value]:
        return y / mean + log(mean), mean * mean

    def derivatives(self, score: Value, y: Value) -> Derivatives:
        if self.link is not LOG:
            return super().derivatives(score, y)
        ratio = y * exp(-score)
        return ratio + score, 1.0 - ratio, self._curvature(ratio, splat(1.0))

    def allows(self, y: Array) -> Array:
        return y > 0

    def deviance_of_means(self, y: Array, mean: Array) -> Array:
        return 2 * special.kl_div(1.0, y / mean)

    def saturated_loglik(self, y: Array, weights: Array | float, dispersion: float) -> Array:
        shape = weights / dispersion
        return shape * (np.log(shape) - 1) - special.gammaln(shape) - np.log(y)

    def quantile(self, share: float, mean: Array, variance: Array) -> Array:
        return special.gammaincinv(mean * mean / variance, share) * variance / mean
