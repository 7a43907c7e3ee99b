"""Huber's loss."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from .._kernels.simd import Value, maximum, minimum, select
from .family import Derivatives, Family
from .links import IDENTITY


class Huber(Family):
    """For gradient descent, with y in units of the threshold."""

    name = "huber"
    link = IDENTITY
    is_twice_differentiable = False

    def derivatives(self, score: Value, y: Value) -> Derivatives:
        """The curvature is that of the parabola which lies above the loss."""
        error = score - y
        slope = minimum(maximum(error, -1.0), 1.0)
        return slope * (error - 0.5 * slope), slope, 1.0 / maximum(maximum(error, -error), 1.0)


@dataclass(frozen=True)
class TiltedHuber(Family):
    """For Newton's method. With a tilt of 1 - 2 q, it is the loss of quantile q, smoothed."""

    threshold: Any
    tilt: Any = 0.0

    name = "tilted huber"
    link = IDENTITY
    is_twice_differentiable = False
    may_separate = False
    least_curvature = 0.0
    has_dispersion = True

    def derivatives(self, score: Value, y: Value) -> Derivatives:
        """Outliers keep a trace of curvature: at most that of the parabola above the loss."""
        threshold = self.threshold
        error = score - y
        size = maximum(error, -error)
        slope = minimum(maximum(error, -threshold), threshold)
        lean = self.tilt * threshold
        curvature = select(size > threshold, minimum(threshold / size, 1e-3), 1.0)
        return slope * (error - 0.5 * slope) + lean * error, slope + lean, curvature

    def score_unit(self, spread: Callable[[], float]) -> float:
        return self.threshold

    def in_units(self, unit: float) -> tuple[Family, float]:
        return replace(self, threshold=self.threshold / unit), unit * unit

    def describe(self, outcomes: list[Any] | None) -> str:
        return f"Huber's loss, linear beyond {self.threshold:.6g}"
