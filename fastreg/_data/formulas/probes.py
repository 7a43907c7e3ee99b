"""Which rows a term looks at, found by evaluating it again on parts of the rows."""

import contextlib
import functools
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._typing import Array
from ..recipe import Reach
from .scope import Variables
from .values import as_number, as_rows, has_rows, is_truth

FAULTS = (ValueError, TypeError, LookupError, NameError, AttributeError, ArithmeticError)

_DECOY_ROWS = 48
_FEW_GROUPS = 16  # are evaluated one by one as quickly as together

Term = Callable[[Variables], Any]


def taken(variables: Variables, rows: Array) -> Variables:
    """Row -1 is all gaps."""
    padded = bool(len(rows)) and rows.min() < 0
    return {
        name: pd.Series(x.array.take(rows, allow_fill=padded), dtype=x.dtype, copy=False)
        for name, x in variables.items()
    }


class _Trial(NamedTuple):
    variables: Variables
    values: Any  # of the term, on all of them
    has_gaps: bool = False  # that were made up


class Probe:
    """A term with its `values` on some rows. No lag or window in it is longer than `span`.

    If it `relevels`, a part of the rows declares only its own categories, as a chunk may.
    """

    def __init__(
        self, term: Term, variables: Variables, values: Any, span: int, relevels: bool
    ) -> None:
        self._term = term
        self._span = span
        self._relevels = relevels
        self._given = _Trial(variables, as_rows(values))
        self._verdicts: dict[Reach, bool] = {}

    def stays_within(self, reach: Reach) -> bool:
        if reach not in self._verdicts:
            own = reach is not Reach.OWN and self.stays_within(Reach.OWN)
            self._verdicts[reach] = own or all(
                self._agrees(trial, rows, reach is Reach.NEIGHBOURS)
                for trial in self._trials()
                for rows in _parts(trial.values, reach)
            )
        return self._verdicts[reach]

    def ignores_order(self) -> bool:
        rng = np.random.default_rng(0)
        return all(self._agrees(x, rng.permutation(len(x.values))) for x in self._trials())

    def keeps_to(self, groups: Array) -> bool:
        """Whether it looks only within these groups already."""
        half = (np.random.default_rng(0).random(groups.max() + 2) < 0.5)[groups]
        parts = (np.flatnonzero(own) for own in (groups == groups.max(), half, ~half))
        many = groups.max() > _FEW_GROUPS
        return many and all(self._agrees(self._given, rows) for rows in parts)

    def _trials(self) -> list[_Trial]:
        return [*self._decoys, self._given]

    @cached_property
    def _decoys(self) -> list[_Trial]:
        """The given rows may be too few, or too tame, to show what a term looks at."""
        for gaps in (True, False):
            with contextlib.suppress(*FAULTS):  # it need not take what these rows hold
                length = _DECOY_ROWS + 4 * self._span
                rng = np.random.default_rng(0)
                decoys = {k: _decoy(x, length, gaps, rng) for k, x in self._given.variables.items()}
                return [_Trial(decoys, self._evaluate(decoys), gaps)]
        return []

    def _evaluate(self, variables: Variables) -> Any:
        values = self._term(variables)
        if not has_rows(values, len(next(iter(variables.values())))):
            raise ValueError("It does not give one value for each row.")
        return as_rows(values)

    def _on(self, rows: Array) -> Any:
        return self._evaluate(taken(self._given.variables, rows))

    def _agrees(self, trial: _Trial, rows: Array, or_gap: bool = False) -> bool:
        expected = trial.values.iloc[rows]
        # A gap turns pandas' integers into floats, which is no sign of looking at its row.
        for own in (rows, np.append(rows, -1))[: 1 + trial.has_gaps]:
            variables = taken(trial.variables, own)
            if self._relevels:
                variables = {name: _own_levels(x) for name, x in variables.items()}
            with contextlib.suppress(*FAULTS):
                if _same(self._evaluate(variables).iloc[: len(rows)], expected, or_gap):
                    return True
        return False

    def within(self, groups: Array) -> Any:
        """The values when each group is evaluated on its own. Group -1 gets gaps."""
        order = np.argsort(groups, kind="stable")[np.count_nonzero(groups < 0) :]
        starts = np.flatnonzero(np.diff(groups[order])) + 1
        values = self._between_gaps(order, starts) if len(starts) > _FEW_GROUPS else None
        if values is None:
            values = pd.concat(map(self._on, np.split(order, starts)))
        return values.set_axis(order).reindex(range(len(groups)))

    def _between_gaps(self, order: Array, starts: Array) -> Any:
        """All groups at once with rows of gaps between, or None unless those keep them apart."""
        width = 2 * self._span + 1
        if width * len(starts) > 64 * len(order) or not self.stays_within(Reach.NEIGHBOURS):
            return None
        results = []
        for count in (width, width + 1):
            rows = np.insert(order, starts.repeat(count), -1)
            values = self._on(rows)
            if not values.iloc[np.flatnonzero(rows < 0)[self._span :: count]].isna().all(axis=None):
                return None
            results.append(values[rows >= 0])
        return results[0] if _same(results[0], results[1], or_gap=False) else None


def _own_levels(column: pd.Series) -> pd.Series:
    free = isinstance(column.dtype, pd.CategoricalDtype) and not column.cat.ordered
    return column.cat.remove_unused_categories() if free else column


def _parts(values: Any, reach: Reach) -> list[Array]:
    """Sets of rows on which a term within `reach` gives the `values` that it gave on all."""
    n = len(values)
    if n < 2:
        return []
    rows = np.arange(n)
    unlike = np.flatnonzero(~values.iloc[:_DECOY_ROWS].duplicated())
    singles = [rows[at : at + 1] for at in unlike[-3:]]
    if reach is Reach.OWN:
        half = np.random.default_rng(0).random(n) < 0.5
        return [rows[own][::-1] for own in (half, ~half) if own.any()] + singles
    cuts = _cuts(n, 2 if n > 10_000 else 16)  # a gap may lie at any, and few rows cost little
    if reach is Reach.PAST:
        return [rows[:cut] for cut in cuts]
    return [part for cut in cuts for part in (rows[:cut], rows[cut:])] + singles


@functools.lru_cache(maxsize=64)
def _cuts(n: int, count: int) -> list[int]:
    return sorted(set(np.random.default_rng(0).integers(1, n, count).tolist()))


def _decoy(column: pd.Series, length: int, gaps: bool, rng: np.random.Generator) -> pd.Series:
    """A column of the same type, with repeats, other values, and perhaps gaps."""
    seen = column.iloc[:: max(1, len(column) // 4)].dropna().iloc[:4]
    if isinstance(column.dtype, pd.CategoricalDtype):
        others = [pd.Series(column.cat.categories[:4], dtype=column.dtype)]
    elif is_truth(column):
        others = [pd.Series([False, True], dtype=column.dtype)]
    elif column.dtype.kind == "O":
        others = [" " + seen, seen + "z"]
    elif column.dtype.kind in "mM":
        others = [seen + np.timedelta64(hours, "h") for hours in (-25, 1000)]
    else:
        others = [2 * seen + 3, -1 - seen.abs(), pd.Series([0, 1])]
    pool = pd.concat([seen, *others]).astype(column.dtype)
    rows = rng.integers(len(pool), size=length) if len(pool) else np.full(length, -1)
    rows[rng.random(length) < 0.2 * gaps] = -1
    return taken({"": pool}, rows)[""]


def _same(values: Any, expected: Any, or_gap: bool) -> bool:
    """To rounding, which differs between vector lanes and builds up in running sums."""
    if values.shape != expected.shape:
        return False
    if values.ndim > 1:
        pairs = zip(values.items(), expected.items(), strict=True)
        return all(a == b and _same(x, y, or_gap) for (a, x), (b, y) in pairs)
    gaps = values.isna().to_numpy()
    expected_gaps = expected.isna().to_numpy()
    if (~gaps & expected_gaps).any() or (not or_gap and (gaps != expected_gaps).any()):
        return False
    if values.array.equals(expected.array):
        return True
    a, b = (np.asarray(as_number(x[~gaps])) for x in (values, expected))
    if a.dtype.kind != "f" or b.dtype.kind != "f":
        return bool((a == b).all())
    return bool(np.allclose(a, b, 1e-9, 1e-11 * np.abs(b[np.isfinite(b)]).max(initial=0)))
