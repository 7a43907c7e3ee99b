"""What the families of counts share."""

import numpy as np
lazy from scipy.stats import nbinom, poisson  # slow to import

from .._typing import Array
from .exponential import ExponentialFamily

_LARGEST_TALLIED = 4096


def tally(y: Array, weights: Array) -> tuple[Array, Array]:
    """Fewer values with the same weighted sums, if y holds small whole numbers."""
    if y.max(initial=0) > _LARGEST_TALLIED or ((whole := y.astype(np.int64)) != y).any():
        return y, weights
    totals = np.bincount(whole, weights)
    return np.arange(float(len(totals))), totals


class Counts(ExponentialFamily):
    support = "counts or rates, none negative"
    fixes_dispersion = True
    has_quantiles = True

    def allows(self, y: Array) -> Array:
        return y >= 0

    def _saturated(self, y: Array) -> Array:
        raise NotImplementedError

    def saturated_loglik(self, y: Array, weights: Array | float, dispersion: float) -> Array:
        """Only its sum counts."""
        values, totals = tally(y, np.broadcast_to(weights, y.shape))
        return totals * self._saturated(values)

    def quantile(self, share: float, mean: Array, variance: Array) -> Array:
        """A count whose mean is uncertain, or varies, is negative binomial."""
        excess = variance - mean
        with np.errstate(all="ignore"):
            wide = nbinom.ppf(share, mean * mean / excess, mean / variance)
        return np.where(excess <= 1e-9 * mean, poisson.ppf(share, mean), wide)
