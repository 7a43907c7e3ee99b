"""Rows told by their numbers: folds that no period in the data lines up with, and checksums."""

from typing import NamedTuple

import numpy as np

from ..._typing import Array
from ..dataset import Dataset

_CHECKED_COLUMNS = 8


def mixed(keys: Array) -> Array:
    """The hash of SplitMix64 (Steele, Lea and Flood 2014)."""
    z = keys.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


class Share(NamedTuple):
    """The `places` out of each run of `size` rows, after a rotation by a hash of the run's number.

    So shares are even however few the rows, and independent of how those are cut into chunks.
    """

    places: range
    size: int

    def rows(self, start: int, n: int) -> Array:
        """Which of the n rows from `start` it holds, counted from there."""
        runs = np.arange(start // self.size, -(-(start + n) // self.size))
        turns = (mixed(runs) % np.uint64(self.size)).astype(np.int64)
        rows = (turns[:, None] + self.places) % self.size + (runs * self.size - start)[:, None]
        return rows[(rows >= 0) & (rows < n)]


def fold_shares(count: int) -> list[Share]:
    return [Share(range(fold, fold + 1), count) for fold in range(count)]


def checksums(part: Dataset, start: int, ordered: bool) -> Array:
    """Sums that the same rows give in any chunks, above the sizes that their rounding follows.

    They cover y; and if `ordered`, some columns of X too, with a factor from each row's number.
    """
    columns = [part.y.column(0)]
    matrix = part.X.sparse
    if ordered and matrix is not None:
        columns.append(matrix @ np.arange(1.0, 1 + part.X.width))
    elif ordered:
        step = max(1, -(-part.X.width // _CHECKED_COLUMNS))
        columns += map(part.X.column, range(0, part.X.width, step))
    kept = slice(None) if part.kept is None else part.kept
    values = np.array(columns)[:, kept]
    with np.errstate(all="ignore"):
        if ordered:
            values *= mixed(start + np.arange(part.X.n_rows)[kept]) / 2.0**64
        return np.array([values.sum(axis=1), np.abs(values).sum(axis=1)])
