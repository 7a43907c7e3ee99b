"""The arrays that many fits fill."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._kernels.lanes import DEFERRED, MEASURES, OK, TOO_FEW_ROWS
from .._kernels.pack import put_rows
from .._machine import require_memory
from .._typing import Array

CLUSTERS, ALPHA, L1_RATIO = EXTRAS = range(3)


class Results(NamedTuple):
    """For each fit, along the last axes: figures as in `lanes`, its rows, and its status."""

    figures: Array
    sizes: Array
    status: Array
    # These are zeros, and so untouched memory, for most fits.
    general: Array  # as in `lanes`
    extras: Array  # the fewest clusters in any way, and what cross-validation chose
    statistics: Array  # for each term, any test by a likelihood ratio

    @classmethod
    def empty(cls, *shape: int, p: int) -> Results:
        """For fits of p columns, whose figures are yet to be written."""
        count = int(np.prod(shape))
        require_memory(8 * count * (2 * p + 7), f"Keeping {count:,} fits")
        return cls(
            np.empty((*shape, 2 * p + 2 + len(MEASURES))),
            np.zeros(shape, np.int64),
            np.full(shape, DEFERRED, np.int8),
            np.zeros((*shape, 2 * p + 2)),
            np.zeros((*shape, len(EXTRAS))),
            np.zeros((*shape, p + 1)),
        )

    @classmethod
    def blank(cls, *shape: int, p: int) -> Results:
        out = cls.empty(*shape, p=p)
        out.figures.fill(np.nan)
        return out

    @property
    def d(self) -> int:
        """The intercept and the columns."""
        return self.general.shape[-1] // 2

    @property
    def estimates(self) -> Array:
        return self.figures[..., : self.d]

    @property
    def errors(self) -> Array:
        return self.figures[..., self.d : 2 * self.d]

    def part(self, index: Any) -> Results:
        return Results(*(own[index] for own in self))

    def first_terms(self, d: int) -> tuple[Array, Array]:
        """The places of so many terms among the figures, and in a general solution."""
        both = np.r_[:d, self.d : self.d + d]
        return np.r_[both, MEASURES], both

    def put(self, places: Array, own: Results) -> None:
        """For one output."""
        put_rows(np.ascontiguousarray(own.figures), places, self.figures)
        self.sizes[places] = own.sizes
        self.status[places] = own.status
        troubled = np.flatnonzero((own.status != OK) & (own.status != TOO_FEW_ROWS))
        self.general[places[troubled]] = own.general[troubled]
        if own.extras.any():
            self.extras[places] = own.extras
        if own.statistics.any():
            self.statistics[places] = own.statistics

    @contextlib.contextmanager
    def filling(self, places: slice | Array) -> Iterator[Results]:
        """Room for some fits of one output, which then go to their `places`."""
        if isinstance(places, slice):
            yield self.part(places)
        else:
            yield (own := Results.empty(len(places), p=self.d - 1))
            self.put(places, own)
