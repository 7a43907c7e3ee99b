"""Noise of one size, whatever the mean is."""

import numpy as np
from scipy import special

from .._kernels.simd import Value, splat
from .._typing import Array
from .exponential import ExponentialFamily


class Gaussian(ExponentialFamily):
    name = "gaussian"
    title = "Gaussian"
    support = "finite"
    means = -np.inf, np.inf
    canonical_link = "identity"
    variance_power = 0
    has_quantiles = True

    def loss_and_variance(self, mean: Value, y: Value) -> tuple[Value, Value]:
        return 0.5 * (mean - y) * (mean - y), splat(1.0)

    def allows(self, y: Array) -> Array:
        return np.isfinite(y)

    def deviance_of_means(self, y: Array, mean: Array) -> Array:
        return (y - mean) ** 2

    def saturated_loglik(self, y: Array, weights: Array | float, dispersion: float) -> Array:
        return np.broadcast_to(-np.log(2 * np.pi * dispersion / weights) / 2, y.shape)

    def quantile(self, share: float, mean: Array, variance: Array) -> Array:
        return mean + special.ndtri(share) * np.sqrt(variance)
