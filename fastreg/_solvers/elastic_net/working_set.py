"""Coordinate descent on a working set, with a pass over X to find which columns should join it."""

import functools
from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np

from ..._kernels.penalty import CORRELATION_NOISE
from ..._typing import Array
from .scaling import ElasticNetSettings, Penalty

_PROMISING = 0.5  # the share of its threshold that a column's correlation must reach to be tried


class CoordinateDescent(Protocol):
    def solve(self, theta: Array, units: Penalty, alpha: float) -> tuple[float, int]:
        """Improve `theta` in place. Returns its gap and the steps taken."""

    def correlation(self, theta: Array) -> Array:
        """Every column's product with the residual."""


class WorkingSet(ABC):
    inner: CoordinateDescent  # on the members
    batch = 4  # solutions that one pass over X checks

    def __init__(self, first_correlation: Array, rows: int, settings: ElasticNetSettings) -> None:
        self.settings = settings
        self._first_correlation = first_correlation
        self._rows = rows
        self.members = np.empty(0, np.int64)
        self._strongest = self._pulls(first_correlation)  # in the last pass
        self._failed = False

    @abstractmethod
    def _include(self, new: Array, needed: Array) -> None:
        """Add columns. The members that are not marked as `needed` may go."""

    @abstractmethod
    def _all_correlations(self, thetas: Array) -> Array:
        """For coefficients of the members, every column's correlations."""

    def _entry(self, units: Penalty, correlations: Array, size: float = 0.0) -> Array:
        """The alpha at which each would bring its column in, given coefficients of some `size`."""
        with np.errstate(over="ignore"):
            return (correlations - CORRELATION_NOISE * (1 + size)) / np.maximum(units.l1, 1e-300)

    def _pulls(self, correlations: Array) -> Array:
        return correlations if self.settings.positive else np.abs(correlations)

    def admit(self, used: Array, units: Penalty, alpha: float) -> None:
        """Make sure of the `used` columns, and of those most likely to enter at `alpha`."""
        entry = self._entry(units, self._strongest)
        entry[used] = np.inf
        # So many cost about as much as a pass over X. As many as rows would be slow to thin out.
        candidates = min(int(4 * len(entry) ** 0.5), 1 + self._rows // 2)
        count = 2 * np.count_nonzero(used) + candidates
        if self._failed:  # the set must grow, or the same check would fail again
            entry[self.members] = np.inf
            count = max(count, len(self.members) + 1 + count // 4)
        wanted = entry > _PROMISING * alpha
        if np.count_nonzero(wanted) > count:
            wanted[np.argpartition(-entry, count)[count:]] = False
            wanted |= used
        needed = wanted[self.members] | self._failed
        wanted[self.members] = False
        self._include(np.flatnonzero(wanted), needed)

    def solve(self, theta: Array, units: Penalty, alpha: float) -> tuple[float, int]:
        own = theta[self.members]
        result = self.inner.solve(own, units.take(self.members), alpha)
        theta[self.members] = own
        return result

    def correlation(self, theta: Array) -> Array:
        return (
            self._all_correlations(theta[None, self.members])[0]
            if theta.any()
            else self._first_correlation
        )

    def is_closed(self, thetas: list[Array], units: Penalty, alphas: Array) -> Array:
        """For each solution, whether no outside column would enter, so its gap holds for all X."""
        own = np.array([theta[self.members] for theta in thetas])
        pulls = self._pulls(self._all_correlations(own))
        self._strongest = functools.reduce(np.maximum, pulls)
        size = np.abs(own).sum(axis=1).max()
        is_near = self._entry(units, self._strongest, size) > alphas.min()
        is_near[self.members] = False
        near = np.flatnonzero(is_near)
        entry = self._entry(units.take(near), pulls[:, near], size)
        closed = entry.max(axis=1, initial=-np.inf) <= alphas
        self._failed = not closed.all()
        return closed
