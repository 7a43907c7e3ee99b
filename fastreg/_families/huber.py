"""Huber's loss, with y in units of its threshold."""

from .._kernels.simd import Value, maximum, minimum
from .family import Derivatives, Family
from .links import IDENTITY


class Huber(Family):
    name = "huber"
    link = IDENTITY
    is_twice_differentiable = False

    def derivatives(self, score: Value, y: Value) -> Derivatives:
        """The curvature is that of the parabola which lies above the loss."""
        error = score - y
        slope = minimum(maximum(error, -1.0), 1.0)
        return slope * (error - 0.5 * slope), slope, 1.0 / maximum(maximum(error, -error), 1.0)
