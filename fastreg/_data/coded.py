"""A term with categories as one code for each row, in place of its dummies.

A *cell* is a combination of the levels of a term's categories, the first varying fastest. The term
has a *slot* for each product of its numeric factors' columns, and a row has an entry in each slot.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._kernels.levels import add_level_totals
from .._machine import run_tasks
from .._typing import Array
from .columns import Factor

GAP = -1
UNSEEN = -2
BASE = -3  # in place of the column that a base level lacks
_ONES = np.empty(0)
_TASK_ROWS = 2**17


class Slot(NamedTuple):
    cells: Array  # for each row
    values: Array | None  # for each row, unless they are ones
    columns: Array  # for each cell; BASE if it has none


@dataclass(frozen=True)
class Coded:
    term: list[Factor]
    cells: Array  # for each row: GAP, a cell, or from `size` on a mixture
    values: Array | None = None  # (slots, rows), unless there is no numeric factor
    mixtures: Any = None  # each cell's share in each, as a sparse matrix

    @property
    def size(self) -> int:
        return math.prod(len(factor.levels) for factor in self.term if factor.levels)

    @property
    def n_slots(self) -> int:
        return math.prod(factor.width for factor in self.term if factor.levels is None)

    @property
    def is_partition(self) -> bool:
        """Whether its columns add up to one in every row."""
        return all(x.levels and x.coding is None and not x.first_dummy for x in self.term)

    @cached_property
    def codings(self) -> list[Any]:
        """For each slot, a sparse matrix with the term's columns in each cell."""
        choices = (
            [coding_of(x)] if x.levels else [sparse.csr_array(row[None]) for row in np.eye(x.width)]
            for x in self.term[::-1]
        )
        product = functools.partial(sparse.kron, format="csr")
        return [functools.reduce(product, own) for own in itertools.product(*choices)]

    def slots(self, start: int) -> list[Slot]:
        """For plain dummies, whose first column is number `start`."""
        if len(self.term) == 1:
            columns = np.arange(self.size) + (start - self.term[0].first_dummy)
            columns[: self.term[0].first_dummy] = BASE
            return [Slot(self.cells, None, columns)]
        slots = []
        for at, coding in enumerate(self.codings):
            columns = np.full(self.size, BASE)
            columns[np.diff(coding.indptr) > 0] = start + coding.indices
            slots.append(
                Slot(self.cells, None if self.values is None else self.values[at], columns)
            )
        return slots

    def effects(self, coef: Array, start: int) -> list[Array]:
        """For each slot, what a unit adds to each score in each cell and mixture, then in a gap."""
        effects = []
        for slot in self.slots(start):
            own = np.where(slot.columns < 0, 0.0, coef[:, slot.columns]).T
            mixed = [] if self.mixtures is None else [self.mixtures @ own]
            effects.append(np.vstack([own, *mixed, np.full(len(coef), np.nan)]))
        return effects

    def mixed_columns(self, rows: Any) -> tuple[Array, Array]:
        """Which of some rows are mixtures, and their columns."""
        cells = self.cells[rows]
        mixed = np.flatnonzero(cells >= self.size)
        shares = self.mixtures[cells[mixed] - self.size]
        values = np.ones((1, 1)) if self.values is None else self.values[:, rows][:, mixed]
        pairs = zip(self.codings, values, strict=True)
        return mixed, sum((shares @ coding).toarray() * own[:, None] for coding, own in pairs)  # type: ignore[return-value]

    def entries(self, rows: Any) -> Array:
        """(rows, slots), with NaN for a gap."""
        values = 1.0 if self.values is None else self.values[:, rows].T
        return np.where(self.cells[rows, None] == GAP, np.nan, values)

    @cached_property
    def is_finite(self) -> bool:
        has_gaps = self.cells.min(initial=0) == GAP
        return not has_gaps and (self.values is None or bool(np.isfinite(self.values).all()))

    def take_rows(self, rows: slice | Array) -> Coded:
        values = None if self.values is None else self.values[:, rows]
        return replace(self, cells=self.cells[rows], values=values)


def has_dummies(term: list[Factor]) -> bool:
    """Whether it has categories, and none of them contrasts."""
    levelled = [factor for factor in term if factor.levels is not None]
    return bool(levelled) and all(x.levels and x.coding is None for x in levelled)


def coding_of(factor: Factor) -> Any:
    """A sparse matrix with a category's columns for each of its levels."""
    if factor.coding is not None:
        return sparse.csr_array(factor.coding)
    width = factor.width
    starts = np.arange(-factor.first_dummy, width + 1, dtype=np.int32).clip(0)
    return sparse.csr_array((np.ones(width), starts[factor.first_dummy : -1], starts))


def cell_of(codes: Sequence[Array], sizes: Sequence[int]) -> Array:
    """From the codes of some categories, which broadcast. It is GAP where any is negative."""
    cells = codes[-1]
    for own, size in zip(codes[-2::-1], sizes[-2::-1], strict=True):
        cells = np.where((own < 0) | (cells < 0), GAP, cells.astype(np.int32) * size + own)
    return cells


def level_totals(
    cells: Array, size: int, weights: Array | None, threads: int, values: Array | None = None
) -> Array:
    """Each cell's weighted sum of the `values` and of their squares, (2, size), without gaps."""
    total = np.zeros((1 + size, 1 + (values is not None)))
    step = max(_TASK_ROWS, 4 * size)

    def task(start: int) -> Array:
        out = np.zeros(total.shape)
        for first in range(start, min(start + step, len(cells)), _TASK_ROWS // 8):
            rows = slice(first, min(first + _TASK_ROWS // 8, start + step))
            others = (_ONES if x is None else np.array(x[rows]) for x in (weights, values))
            add_level_totals(np.array(cells[rows], np.int32), *others, out)
        return out

    def merge(start: int, out: Array) -> None:
        total[:] += out

    run_tasks(task, range(0, len(cells), step), threads, merge)
    return np.broadcast_to(total[1:].T, (2, size))
