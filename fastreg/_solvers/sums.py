"""The moments of [1, X, y], and what can be done to them without the rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._data.dataset import Dataset
from .._kernels import moments
from .._kernels.extended import two_sum
from .._machine import by_pieces
from .._typing import Array


@dataclass(frozen=True, eq=False)
class Sums:
    """Weighted sums of products of the columns z = (value - shift) / 2 ** exponent.

    They are never changed and never subtracted. Along every direction they are right to about 11
    digits, or else to about 30 digits of each column's square; sums of such sums keep that.
    """

    values: Array  # double-double, laid out as `_kernels.moments` describes
    shift: Array
    exponent: Array
    rounding: Array  # each column's unit roundoff as it was given
    count: int  # rows with weight: a bound on the rank
    # For summaries, and set only by `tallied`.
    dropped: int = 0  # rows without weight
    log_weights: float = 0.0  # the sum over the others

    @property
    def d(self) -> int:
        """The number of design columns, the column of ones included."""
        return int(self.values.shape[2] - 1)

    @property
    def n_targets(self) -> int:
        return len(self.shift) - self.d

    @cached_property
    def _description(self) -> tuple[Array, bool]:
        out = np.empty((3, len(self.shift)))
        return out, moments.describe(self.values, self.shift, self.exponent, self.rounding, out)

    @property
    def squares(self) -> Array:
        return self._description[0][moments.SQUARE]

    @property
    def centred_squares(self) -> Array:
        return self._description[0][moments.CENTRED]

    @property
    def floor(self) -> Array:
        """For each column, the square below which what is left of it is rounding error."""
        return self._description[0][moments.FLOOR]

    @property
    def is_sound(self) -> bool:
        """Whether every column is finite, in range, well centred and not constant."""
        return self._description[1]

    @property
    def total_weight(self) -> float:
        return float(np.ldexp(self.squares[0], 2 * self.exponent[0]))

    def deviations(self) -> Array:
        """Each column's weighted standard deviation; exactly zero if it is only rounding."""
        spread = np.where(self.centred_squares > self.floor, self.centred_squares, 0.0)
        return np.ldexp(np.sqrt(spread / self.squares[0]), self.exponent - self.exponent[0])

    def mean_about(self, origin: Array) -> Array:
        """Each column's weighted mean less `origin`, in the user's units."""
        ratio = self.values[0, :, 0] / self.values[0, 0, 0]
        ratio[0] = 0.0
        return np.ldexp(ratio, self.exponent - self.exponent[0]) + (self.shift - origin)

    def symmetric(self) -> Array:
        """The whole (2, d, d) matrix of the design's products."""
        triangle = self.values[:, : self.d, : self.d]
        return np.where(np.tri(self.d, dtype=bool), triangle, triangle.swapaxes(1, 2))

    def take(self, design: Array, targets: Array) -> Sums:
        """The sums for some design columns, 0 first, and some targets, counted from 0."""
        kept = np.concatenate([design, self.d + targets])
        if np.array_equal(design, np.arange(self.d)):
            values = self.values.take(kept, axis=1)
        else:
            values = np.zeros((2, len(design) + len(targets), len(design) + 1))
            below = np.maximum.outer(design, design)
            above = np.minimum.outer(design, design)
            values[:, : len(design), :-1] = self.values[:, below, above]
            values[:, len(design) :] = self.values[:, self.d + targets[:, None], [*design, -1]]
        frame = self.shift[kept], self.exponent[kept], self.rounding[kept]
        return Sums(values, *frame, self.count, self.dropped, self.log_weights)

    def with_targets(self, targets: Array) -> Sums:
        in_order = np.array_equal(targets, np.arange(self.n_targets))
        return self if in_order else self.take(np.arange(self.d), targets)

    def with_zeros(self, in_design: bool) -> Sums:
        """With one more column, which is zero in every row: the last of the design, or of all."""
        at = self.d if in_design else len(self.shift)
        values = np.insert(self.values, at, 0.0, axis=1)
        values = np.insert(values, at, 0.0, axis=2) if in_design else values
        shift, exponent, rounding = (
            np.insert(x, at, 0) for x in (self.shift, self.exponent, self.rounding)
        )
        return replace(self, values=values, shift=shift, exponent=exponent, rounding=rounding)

    def unrounded(self) -> Sums:
        """With the input taken to be exact, so that the floor is the sums' own error."""
        return replace(self, rounding=np.zeros(len(self.shift)))

    def tallied(self, data: Dataset) -> Sums:
        """With the dropped rows and the weights of `data` noted."""
        if (weights := data.weights) is None:
            return self
        dropped = data.dropped

        def log_sum(rows: slice) -> float:
            own = weights[rows]
            return float(np.log(own[own > 0] if dropped else own).sum())

        logs = sum(by_pieces(log_sum, len(weights), data.threads))
        return replace(self, dropped=self.dropped + dropped, log_weights=self.log_weights + logs)

    def magnitude(self, shift: Array) -> Array:
        """The base-two logarithm of each column's norm about `shift`, roughly."""
        with np.errstate(divide="ignore"):
            own = self.exponent + np.log2(self.squares) / 2
            return np.maximum(own, np.log2(np.abs(self.shift - shift)) + own[0])

    def _add_to(self, values: Array, shift: Array, exponent: Array) -> None:
        factor = np.ldexp(1.0, np.minimum(self.exponent - exponent, 1000))
        move = np.ldexp(two_sum(self.shift, -shift), self.exponent[0] - exponent)
        moments.add_transformed(self.values, factor, move, values)

    def reframed(self, shift: Array, exponent: Array) -> Sums:
        values = np.zeros(self.values.shape)
        self._add_to(values, shift, exponent)
        return replace(self, values=values, shift=shift, exponent=exponent)

    def through_origin(self) -> Sums:
        """The sums for a model with no intercept: nothing is shifted, and column 0 is zero."""
        origin = np.zeros(len(self.shift))
        moved = self.reframed(origin, whole_exponent(self.magnitude(origin)))
        moved.values[:, :, 0] = 0.0
        return moved

    def __add__(self, other: Sums) -> Sums:
        own = self.magnitude(self.shift)[0]
        others = other.magnitude(other.shift)[0]
        share = 1 / (1 + 4.0 ** min(own - others, 500))
        mean = (1 - share) * self.mean_about(self.shift) + share * other.mean_about(self.shift)
        shift = self.shift + mean
        exponent = whole_exponent(np.maximum(self.magnitude(shift), other.magnitude(shift)))
        values = np.zeros(self.values.shape)
        self._add_to(values, shift, exponent)
        other._add_to(values, shift, exponent)
        rounding = np.sqrt((1 - share) * self.rounding**2 + share * other.rounding**2)
        tallies = self.dropped + other.dropped, self.log_weights + other.log_weights
        return Sums(values, shift, exponent, rounding, self.count + other.count, *tallies)


def whole_exponent(magnitude: Array) -> Array:
    return np.where(np.isfinite(magnitude), np.ceil(magnitude), 0).astype(np.int64)
