"""Least squares, for the solvers that take any loss."""

from .._kernels.simd import Value, splat
from .family import Derivatives, Family
from .links import IDENTITY


class SquaredError(Family):
    name = "squared_error"
    link = IDENTITY
    is_quadratic = True

    def derivatives(self, score: Value, y: Value) -> Derivatives:
        error = score - y
        return 0.5 * error * error, error, splat(1.0)
