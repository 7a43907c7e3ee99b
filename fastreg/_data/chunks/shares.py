"""Rows told by their numbers: folds that no period in the data lines up with, and checksums."""

from __future__ import annotations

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


def checksum(part: Dataset, start: int, ordered: bool) -> Array:
    """What adds up, modulo 2**64, to the same for the same rows in any chunks.

    It covers y; and if `ordered`, some columns of X too, and each row's number.
    """
    columns, matrix = [part.y.column(0)], part.X.sparse
    if ordered and matrix is not None:
        columns.append(matrix @ np.arange(1.0, 1 + part.X.width))
    elif ordered:
        step = max(1, -(-part.X.width // _CHECKED_COLUMNS))
        columns += map(part.X.column, range(0, part.X.width, step))
    kept = slice(None) if part.kept is None else part.kept
    bits = columns[0].view(np.uint64)[kept]
    if ordered:
        bits = bits ^ mixed(start + np.arange(part.X.n_rows)[kept])
        for column in columns[1:]:
            bits = mixed(bits) ^ column.view(np.uint64)[kept]
        bits = mixed(bits)
    return bits.sum(keepdims=True)
