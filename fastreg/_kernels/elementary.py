"""Elementary functions on vectors, to a few units in the last place. NaN stays NaN."""

import math
from collections.abc import Sequence
from typing import Any

from numpy.polynomial import Chebyshev, Polynomial
from scipy import special

from .simd import Value, maximum, minimum, multiply_add, select

_LOG_TWO = 0.6931471803691238  # with spare bits
_LOG_TWO_LOW = 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_ROUNDER_BITS = 0x4338 << 48
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
LARGEST_POWER = 700.0
_ERFC_MIDDLE = 3.75
_EXP_SERIES = [1 / math.factorial(k) for k in range(1, 14)]


def _polynomial(x: Any, coefficients: Sequence[Any]) -> Any:
    """Estrin's scheme, whose chain of dependent steps is short."""
    while len(coefficients) > 1:
        pairs = zip(coefficients[::2], coefficients[1::2], strict=False)
        odd = coefficients[-1:] if len(coefficients) % 2 else []
        coefficients = [*(multiply_add(x, high, low) for low, high in pairs), *odd]
        x = x * x
    return coefficients[0]


def exp(x: Value) -> Value:
    """Arguments are clipped to LARGEST_POWER on both sides."""
    x = minimum(maximum(x, -LARGEST_POWER), LARGEST_POWER)
    rounded = multiply_add(x, 1 / math.log(2), _ROUNDER)
    power = rounded - _ROUNDER
    rest = multiply_add(power, -_LOG_TWO_LOW, multiply_add(power, -_LOG_TWO, x))
    series = _polynomial(rest, _EXP_SERIES)
    return (
        multiply_add(rest, series, 1.0) * ((rounded.reinterpreted() + 1023) << 52).reinterpreted()
    )


def expm1(x: Value) -> Value:
    return select(maximum(x, -x) < 0.35, x * _polynomial(x, _EXP_SERIES), exp(x) - 1.0)


def _log_of_sum(x: Value, one: float) -> Value:
    """log(x + one), where `one` is 0 or 1."""
    bits = ((x + one).reinterpreted() - _ROOT_HALF_BITS) >> 52
    power = (bits + _ROUNDER_BITS).reinterpreted() - _ROUNDER
    unit = ((1023 - bits) << 52).reinterpreted()
    # (x + one) / 2 ** power - 1, with one rounding
    fraction = multiply_add(x, unit, unit - 1.0 if one else -1.0)
    ratio = fraction / (2.0 + fraction)
    series = _polynomial(ratio * ratio, [2 / (2 * k + 1) for k in range(11)])
    return multiply_add(power, math.log(2), ratio * series)


def log(x: Value) -> Value:
    """For x from 1e-307 to 1e307."""
    return _log_of_sum(x, 0.0)


def log1p(x: Value) -> Value:
    """For x above -1."""
    return _log_of_sum(x, 1.0)


def erfcx(x: Value) -> Value:
    """exp(x^2) erfc(x) for x of at least zero, by the series of Shepherd and Laframboise (1981)."""

    def smooth(t: Any) -> Any:
        own = _ERFC_MIDDLE * (1 + t) / (1 - t)
        return (1 + 2 * own) * special.erfcx(own)

    series = Chebyshev.interpolate(smooth, 22).convert(kind=Polynomial).coef.tolist()
    return _polynomial((x - _ERFC_MIDDLE) / (x + _ERFC_MIDDLE), series) / (1.0 + 2.0 * x)
