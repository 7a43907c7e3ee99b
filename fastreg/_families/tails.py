"""The links of a probability p, traced in a form that keeps both tails accurate."""

import math
from typing import NamedTuple

from .._kernels.elementary import erfcx, exp, expm1, log, log1p
from .._kernels.simd import Value, maximum, minimum, select


class Tail(NamedTuple):
    """Minus the log of p, or of 1 - p, and the sizes of its derivatives by the score."""

    loss: Value
    slope: Value
    curvature: Value


Tails = tuple[Tail, Tail]  # of p, and of 1 - p


def _by_sign(score: Value, likely: Tail, unlikely: Tail) -> Tails:
    """For a symmetric link."""
    pairs = list(zip(likely, unlikely, strict=True))
    return (
        Tail(*(select(score > 0.0, a, b) for a, b in pairs)),
        Tail(*(select(score > 0.0, b, a) for a, b in pairs)),
    )


def logit_tails(score: Value) -> Tails:
    size = maximum(score, -score)
    odds = exp(-size)
    larger = 1.0 / (1.0 + odds)
    smaller = odds * larger
    loss = log1p(odds)
    curvature = smaller * larger
    return _by_sign(score, Tail(loss, smaller, curvature), Tail(loss + size, larger, curvature))


def probit_tails(score: Value) -> Tails:
    size = maximum(score, -score)
    power = 0.5 * size * size
    scaled = 0.5 * erfcx(size * 0.5**0.5)
    density = exp(-power)
    smaller = scaled * density
    gentle = density * (2 * math.pi) ** -0.5 / (1.0 - smaller)  # the inverse Mills ratios
    steep = (2 * math.pi) ** -0.5 / scaled
    far = minimum(maximum(steep * (steep - size), 0.6), 1.0)  # it cancels, and lies between those
    likely = Tail(-log1p(-smaller), gentle, gentle * (gentle + size))
    return _by_sign(score, likely, Tail(power - log(scaled), steep, far))


def cloglog_tails(score: Value) -> Tails:
    hazard = exp(score)
    survival = exp(-hazard)
    share = -expm1(-hazard)
    slope = select(hazard < 700.0, hazard * survival / share, 0.0)
    loss = select(hazard < 1.0, score * -1.0 - log(share / hazard), -log1p(-survival))
    excess = select(hazard < 1e-5, hazard * (0.5 + hazard / 12.0), slope + hazard - 1.0)
    return Tail(loss, slope, slope * excess), Tail(hazard, hazard, hazard)
