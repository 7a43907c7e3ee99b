"""Errors and intervals from resampled values, which lie along the last axis and may be NaN."""

import numpy as np
from scipy import special

from .._inference.basis import norms
from .._typing import Array


def bias_and_stderr(values: Array, estimate: Array) -> tuple[Array, Array]:
    known = ~np.isnan(values)
    count = np.where(known.sum(axis=-1) > 1, known.sum(axis=-1), np.nan)
    deviations = np.where(known, values - estimate[..., None], 0.0)
    bias = deviations.sum(axis=-1) / count
    return bias, norms(np.where(known, deviations - bias[..., None], 0.0)) / np.sqrt(count - 1)


def _quantiles(values: Array, shares: Array) -> Array:
    """Linear interpolation at shares[..., i], which is NaN if under two values are known."""
    ordered = np.sort(values, axis=-1)  # NaN goes last
    last = (~np.isnan(ordered)).sum(axis=-1, keepdims=True) - 1
    place = np.where(last > 0, shares * last, np.nan)
    below = np.nan_to_num(place).astype(np.int64)
    low = np.take_along_axis(ordered, below, -1)
    return low + (place - below) * (
        np.take_along_axis(ordered, np.minimum(below + 1, last), -1) - low
    )


def bounds(
    values: Array, estimate: Array, level: float, interval: str, acceleration: Array | float = 0.0
) -> tuple[Array, Array]:
    shares = np.array([1 - level, 1 + level]) / 2
    centre = estimate[..., None]
    if interval == "bca":
        with np.errstate(all="ignore"):
            # Ties count half, since a Lasso's resamples often equal its estimate of zero.
            below = (values < centre).sum(axis=-1) + (values <= centre).sum(axis=-1)
            bias = special.ndtri(below / (2 * (~np.isnan(values)).sum(axis=-1)))[..., None]
            z = bias + special.ndtri(shares)
            # Past the pole the correction would fold back on itself.
            divisor = np.maximum(1 - np.asarray(acceleration)[..., None] * z, 0.0)
            shares = np.where(np.isfinite(bias), special.ndtr(bias + z / divisor), np.nan)
    found = _quantiles(values, shares)
    if interval == "basic":
        found = (centre - (found - centre))[..., ::-1]
    return found[..., 0], found[..., 1]
