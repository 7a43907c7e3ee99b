"""Where windows end, and so which fit serves each row."""

from typing import NamedTuple

import numpy as np

from .._data.groups import Groups
from .._typing import Array


class Timeline(NamedTuple):
    """A row's *position* is its place in the order of the groups, and by time within them."""

    n: int  # rows, with any that have no group
    bounds: Array  # of the groups' positions
    order: Array | None  # the row at each position, unless that is the position itself
    ties: Array | None  # whether each position has the time of the one before it
    ends: Array | None  # the positions at which windows end, if not all
    places: Array | None  # each window's among the results, unless they are in this order
    by_time: bool  # whether a window takes in all the rows of its last time

    @classmethod
    def of(cls, groups: Groups, n: int, times: Array | None, every: int | None) -> Timeline:
        """`times` are by position. There is a window for `every` so many rows, or for each time."""
        bounds, order = groups
        ties = None
        if times is not None:
            ties = np.append(False, times[1:] == times[:-1])[: len(times)]
            ties[bounds[:-1][np.diff(bounds) > 0]] = False
        if every == 1:
            return cls(n, bounds, order, ties, None, order, False)
        if every is None:
            assert ties is not None
            ends = np.flatnonzero(~np.append(ties[1:], False)[: len(ties)])
            return cls(n, bounds, order, ties, ends, None, True)
        within = np.arange(bounds[-1]) - np.repeat(bounds[:-1], np.diff(bounds))
        ends = np.flatnonzero(within % every == every - 1)
        places = None if order is None else order[ends].argsort().argsort()
        return cls(n, bounds, order, ties, ends, places, False)

    @property
    def size(self) -> int:
        """The number of results."""
        return self.n if self.ends is None else len(self.ends)

    def has_times(self, times: Array) -> bool:
        """Whether these, one for each row, rise and tie as those of the fit did."""
        assert self.ties is not None
        own = times if self.order is None else times[self.order]
        agrees = np.where(self.ties[1:], own[1:] == own[:-1], own[1:] > own[:-1])
        return bool(np.isin(np.flatnonzero(~agrees) + 1, self.bounds).all())

    def last_rows(self) -> slice | Array:
        """The row at which each result's window ends."""
        if self.ends is None:
            return slice(None)
        rows = self.ends if self.order is None else self.order[self.ends]
        return rows if self.by_time else np.sort(rows)

    def fits_of_rows(self, lag: int) -> Array:
        """Each row's latest result, or -1. With a `lag`, the one so many times before its own."""
        positions = np.arange(self.bounds[-1])
        ends = positions if self.ends is None else self.ends
        moments = positions if self.ties is None else np.cumsum(~self.ties)
        if lag:
            closing = np.flatnonzero(np.diff(moments[ends], append=len(positions) + 1))
            steps = np.searchsorted(moments[ends[closing]], moments) - min(lag, len(positions) + 1)
            windows = np.append(closing, -1)[steps.clip(-1)]
        elif self.by_time:
            windows = moments - 1
        else:
            windows = np.searchsorted(ends, positions, "right") - 1
        is_own = np.append(ends, -1)[windows] >= np.repeat(self.bounds[:-1], np.diff(self.bounds))
        windows = windows if self.places is None else np.append(self.places, -1)[windows]
        fits = np.full(self.n, -1)
        fits[slice(len(positions)) if self.order is None else self.order] = np.where(
            is_own, windows, -1
        )
        return fits
