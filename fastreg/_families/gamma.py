"""Amounts whose spread is proportional to their mean."""

import numpy as np
from scipy import special

from .._kernels.elementary import exp
from .._kernels.simd import Value
from .._typing import Array
from .family import Derivatives, PowerVariance


class Gamma(PowerVariance):
    name = "gamma"
    support = "above zero"
    variance_power = 2
    is_canonical = False
    has_dispersion = True

    def derivatives(self, score: Value, y: Value) -> Derivatives:
        ratio = y * exp(-score)
        return ratio + score, 1.0 - ratio, ratio

    def allows(self, y: Array) -> Array:
        return y > 0

    def starting_offset(self, mean: Array, least: float, most: float) -> float:
        return least  # so that exp(-score) starts small, where the loss is gentle

    def unit_deviance(self, y: Array, mean: Array) -> Array:
        return 2 * special.kl_div(1.0, y / mean)

    def saturated_loglik(self, y: Array, dispersion: Array | float) -> Array:
        shape = 1 / dispersion
        return shape * (np.log(shape) - 1) - special.gammaln(shape) - np.log(y)

    def expected_curvature(self, scores: Array) -> float:
        return 1.0
