"""Levels, and cells of interactions, that a fit never saw.

The levels of the fit's rows take their place, each by its weight, so such a row is a *mixture* of
cells. Only cells that had rows take part, which makes its prediction independent of the coding.
"""

import difflib
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._machine import require_memory
from .._records import counted
from .._typing import Array
from .cells import Cells, distinct, interactions
from .coded import GAP, UNSEEN, Coded, cell_of
from .columns import Columns, listing
from .factors import Categories
from .text import spelling

_SHOWN = 5
_MOST_COMPARED = 5000  # levels, in the search for a near match


class _Mixtures(NamedTuple):
    """For rows in which the same categories are replaced."""

    rows: Array
    which: Array  # each row's mixture
    codes: dict[str, Array]  # these broadcast to (mixtures, candidates)
    shares: Array  # of that shape


class _Cause(NamedTuple):
    names: tuple[str, ...]  # a category, or those of an interaction
    rows: Array


class Unseen:
    """What some new rows have and the fit lacked. `fits` tells each row's, if there are many."""

    def __init__(
        self,
        columns: Columns,
        found: dict[str, Categories],
        codes: dict[str, Array],
        tallies: list[Cells] | None,
        fits: Array | None,
    ) -> None:
        self._columns = columns
        self._found = found
        self._codes = codes
        self._fits = fits
        self._causes: list[_Cause] = []
        self._mixtures: list[_Mixtures] = []
        if tallies is None:
            rows = {name: np.flatnonzero(own == UNSEEN) for name, own in codes.items()}
            self._causes = [_Cause((name,), own) for name, own in rows.items() if len(own)]
        for cells in tallies or []:
            is_plain = fits is None and len(cells.names) == 1
            if not is_plain or codes[cells.names[0]].min(initial=0) == UNSEEN:
                self._search(cells)

    def __bool__(self) -> bool:
        return bool(self._causes)

    @property
    def rows(self) -> Array:
        """Some may be listed more than once."""
        return np.concatenate([cause.rows for cause in self._causes])

    def _cell(self, names: Sequence[str], codes: dict[str, Array]) -> tuple[Array, int]:
        """The combination of these categories that the `codes` stand for, and their number."""
        sizes = [len(self._columns.categories[name].levels or []) for name in names]
        return cell_of([codes[name] for name in names], sizes), math.prod(sizes)

    def _search(self, cells: Cells) -> None:
        codes = {name: self._codes[name] for name in cells.names}
        theirs = dict(zip(cells.names, cells.codes, strict=True))
        n = len(codes[cells.names[0]])
        fits = np.broadcast_to(0, n) if self._fits is None else self._fits
        crossed = [names for names in interactions(self._columns) if names[0] in codes]
        has_rows = np.append(cells.weights.any(axis=1), False)
        usable = has_rows[fits] & np.all([own != GAP for own in codes.values()], axis=0)
        occupied = {}
        replaced = {name: np.zeros(n, bool) for name in codes}
        for names in [*zip(codes), *sorted(crossed, key=len)]:
            occupied[names] = _totals(cells.weights, *self._cell(names, theirs)) > 0
            own = self._cell(names, codes)[0]
            empty = usable & ((own < 0) | ~occupied[names][fits, own.clip(0)])
            empty &= ~np.logical_or.reduce([replaced[name] for name in names])
            if empty.any():
                self._causes.append(_Cause(names, np.flatnonzero(empty)))
            for name in names:
                replaced[name] |= empty
        marks = np.array(list(replaced.values()))
        stranded = np.zeros(n, bool)  # rows whose other levels go with no candidate
        for rows in _alike(marks):
            free = [name for name in codes if replaced[name][rows[0]]]
            mixed = self._mix(cells, free, rows, fits, {x: occupied[x] for x in crossed})
            stranded[rows] = mixed.shares.sum(axis=1)[mixed.which] == 0
            self._mixtures.append(mixed)
        if stranded.any():
            self._mixtures.append(self._mix(cells, cells.names, np.flatnonzero(stranded), fits, {}))

    def _mix(
        self, cells: Cells, free: list[str], rows: Array, fits: Array, occupied: dict[Any, Array]
    ) -> _Mixtures:
        """The `free` categories of these rows take any levels that are `occupied` with the rest."""
        kept = {name: self._codes[name][rows] for name in cells.names if name not in free}
        which = distinct([fits[rows], *kept.values()])
        firsts = which.firsts()
        own_fits = fits[rows[firsts]]
        theirs = {name: cells.codes[cells.names.index(name)] for name in free}
        candidates = distinct(list(theirs.values()))
        require_memory(48 * which.size * candidates.size, "Averaging over unseen levels")
        codes = {name: own[firsts, None] for name, own in kept.items()}
        codes |= {name: own[None, candidates.firsts()] for name, own in theirs.items()}
        shares = _totals(cells.weights, *candidates)[own_fits]
        for names, has_rows in occupied.items():
            shares *= has_rows[own_fits[:, None], self._cell(names, codes)[0]]
        totals = shares.sum(axis=1, keepdims=True)
        return _Mixtures(rows, which.codes, codes, shares / np.where(totals > 0, totals, 1.0))

    def averaged(self, coded: Coded) -> Coded:
        """The same term, with mixtures in the rows that need them."""
        names = [factor.expression for factor in coded.term if factor.levels]
        own = [mixed for mixed in self._mixtures if names[0] in mixed.codes]
        if not own:
            return coded
        cells = coded.cells.astype(np.int32)
        blocks = []
        first = coded.size
        for rows, which, codes, shares in own:
            places = np.broadcast_to(self._cell(names, codes)[0], shares.shape)
            at = np.nonzero(shares)
            shape = len(shares), coded.size
            blocks.append(sparse.csr_array((shares[at], (at[0], places[at])), shape))
            cells[rows] = first + which
            first += len(shares)
        return Coded(coded.term, cells, coded.values, sparse.vstack(blocks, "csr"))

    def describe(self, weights: Array | None = None) -> str:
        """Nothing, if all such rows are without weight."""
        causes = [
            cause if weights is None else cause._replace(rows=cause.rows[weights[cause.rows] > 0])
            for cause in self._causes
        ]
        parts = [self._describe(cause) for cause in causes if len(cause.rows)]
        more = [f"and others in {counted(len(parts) - _SHOWN, 'column')}"] * (len(parts) > _SHOWN)
        fit = "the fit" if self._fits is None else "the row's own fit"
        listed = "; ".join(parts[:_SHOWN] + more)
        return listed and f"X holds levels that {fit} never saw: {listed}."

    def _describe(self, cause: _Cause) -> str:
        found = [self._found[name] for name in cause.names]
        labels = distinct([own.codes[cause.rows] for own in found])
        shown = []
        for row in cause.rows[labels.firsts()[:_SHOWN]].tolist():
            levels = [own.levels[own.codes[row]] for own in found]
            shown.append(" with ".join(map(repr, levels)))
            if self._codes[cause.names[0]][row] == UNSEEN:
                known = self._columns.categories[cause.names[0]].levels or []
                shown[-1] += "".join(f" (did you mean {x!r}?)" for x in _near(levels[0], known))
        rest = f" and {labels.size - _SHOWN:,} more" * (labels.size > _SHOWN)
        place = f"column{'s' * (len(found) > 1)} {listing(list(map(repr, cause.names)))}"
        return f"{', '.join(shown)}{rest} in {place} ({counted(len(cause.rows), 'row')})"


def _totals(weights: Array, labels: Array, size: int) -> Array:
    """Each fit's weight for each label, from those of the labelled cells."""
    starts = np.arange(len(labels) + 1)
    return weights @ sparse.csr_array((np.ones(len(labels)), labels, starts), (len(labels), size))


def _alike(marks: Array) -> Iterator[Array]:
    """The columns of `marks` that have any, in sets that are equal."""
    rows = np.flatnonzero(marks.any(axis=0))
    if len(rows):
        labels = distinct(list(marks[:, rows]))
        yield from (rows[labels.codes == label] for label in range(labels.size))


def _near(level: Any, known: list[Any]) -> list[Any]:
    """A known level that it may be a misspelling of."""
    if len(known) > _MOST_COMPARED or not any(isinstance(x, str) for x in (level, *known[:1])):
        return []
    by_spelling = {spelling(str(x)): x for x in known}
    close = difflib.get_close_matches(spelling(str(level)), by_spelling, 1, cutoff=0.8)
    return [by_spelling[x] for x in close]
