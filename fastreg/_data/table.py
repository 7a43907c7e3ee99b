"""The seam that all input passes: a table of numbers, read a block of rows at a time."""

import bisect
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._kernels import pack
from .._typing import Array
from .coded import GAP, Coded, Slot
lazy from .encoding import Encoder

BLOCK_SIZE = 2**18  # numbers in a block that has to be copied
_SAMPLE_RUNS = 8
_FEWEST_DUMMIES = 16  # fewer cost less as columns than as codes


@dataclass(frozen=True)
class Deferred:
    """Columns that have no single address: `fetch(rows, columns)` gives an array for two slices.

    If there are `breaks`, rows that lie between two of them are fetched without a copy.
    """

    fetch: Callable[[Any, slice], Array]
    columns: range
    rounding: float
    breaks: Sequence[int] = ()
    matrix: Any = None  # the scipy.sparse matrix behind it, if any
    scattered: bool = False  # whether `fetch` also takes an array of rows
    coded: Coded | None = None  # the same columns, if they are a whole term's dummies
    rough: Callable[[Any, slice], Array] | None = None  # a cheaper `fetch`, without low parts


# An array part has shape (rows, columns), or (2, rows, columns) for double-double numbers.
Part = Array | Deferred


def unit_roundoff(dtype: np.dtype[Any]) -> float:
    """The largest relative error from storing a number as `dtype`."""
    if dtype.metadata and "rounding" in dtype.metadata:
        return dtype.metadata["rounding"]
    return {2: 2.0**-11, 4: 2.0**-24}.get(dtype.itemsize, 2.0**-53) if dtype.kind == "f" else 0.0


def with_roundoff(array: Array, rounding: float) -> Array:
    """A float64 view that tells how coarsely the numbers behind its own were stored."""
    return array.view(np.dtype(np.float64, metadata={"rounding": rounding}))


def spans(length: int, size: int) -> list[tuple[int, int]]:
    return [(start, min(start + size, length)) for start in range(0, length, size)]


def block_size(numbers: int) -> int:
    """For a job on so many. A large one may have many threads, and each block takes the GIL."""
    return BLOCK_SIZE * (1 + (numbers > 128 * BLOCK_SIZE))


def frozen(array: Array) -> Array:
    """A read-only view, so that a kernel compiles once whatever the user's flags are."""
    view = array.view()
    view.flags.writeable = False
    return view


def _width(part: Part) -> int:
    return len(part.columns) if isinstance(part, Deferred) else part.shape[-1]


def _layout_line(array: Array) -> tuple[int, ...]:
    paired = array.ndim == 3
    reader = pack.reader(array.dtype, paired).address
    return reader, array.ctypes.data, *array.strides[-2:], array.strides[0], array.shape[-1]


def _picked(array: Array, pick_rows: Callable[[slice], Any], columns: Array | None) -> Deferred:
    """Scattered rows or scattered columns of an array."""

    def fetch(rows: slice, own: slice) -> Array:
        return array[..., pick_rows(rows), own if columns is None else columns[own]]

    width = array.shape[-1] if columns is None else len(columns)
    return Deferred(fetch, range(width), unit_roundoff(array.dtype))


def _some_rows(part: Deferred, rows: slice | Array, n: int) -> Deferred:
    """Of a `scattered` part."""
    picked = np.arange(*rows.indices(n)) if isinstance(rows, slice) else rows

    def fetch(own: Any, columns: slice) -> Array:
        return part.fetch(picked[own], columns)

    return replace(part, fetch=fetch, coded=part.coded and part.coded.take_rows(rows))


def entries_part(coded: Coded) -> Deferred:
    """A column for each slot."""

    def fetch(rows: Any, columns: slice) -> Array:
        return coded.entries(rows)[:, columns]

    return Deferred(fetch, range(coded.n_slots), 0.0, scattered=True)


class Split(NamedTuple):
    """A table as its terms that have codes, and the other columns."""

    dense: Table
    columns: Array  # where those stand
    terms: list[tuple[int, Coded]]  # each with its first column

    @property
    def slots(self) -> list[Slot]:
        return [slot for start, coded in self.terms for slot in coded.slots(start)]

    @property
    def n_slots(self) -> int:
        return sum(coded.n_slots for _, coded in self.terms)

    @property
    def is_finite(self) -> bool:
        """Whether the terms are."""
        return all(coded.is_finite for _, coded in self.terms)

    def slot_columns(self) -> tuple[list[Array], Array, Array]:
        """As kernels take them: each slot's cells, and then each one's values, as parts.

        With them come a shift for each, and the column of each shifted cell, which is GAP for a
        gap and BASE for a base level.
        """
        slots = self.slots
        ones = np.broadcast_to(1.0, (self.dense.n_rows, 1))
        parts = [slot.cells[:, None] for slot in slots]
        parts += [ones if slot.values is None else slot.values[:, None] for slot in slots]
        firsts = np.cumsum([1, *(1 + len(slot.columns) for slot in slots[:-1])])
        columns = np.concatenate([x for slot in slots for x in ([GAP], slot.columns)])
        return parts, np.append(-firsts, np.zeros(len(slots))), columns


class Table:
    """Groups of columns side by side. It never changes its parts or copies one whole."""

    def __init__(self, parts: Sequence[Part], n_rows: int, encoder: Encoder | None = None) -> None:
        self.encoder = encoder  # that made it from a frame
        self.parts = parts
        self.n_rows = n_rows
        self._edges = [0, *itertools.accumulate(map(_width, parts))]
        self.width = self._edges[-1]
        self._deferred = {i: part for i, part in enumerate(parts) if isinstance(part, Deferred)}
        self._layout: Array | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the layout, whose addresses hold only in this process."""
        return Table, (self.parts, self.n_rows, self.encoder)

    @property
    def sparse(self) -> Any:
        """The scipy.sparse matrix that is this whole table, or None."""
        matrix = getattr(self.parts[0], "matrix", None) if len(self.parts) == 1 else None
        return matrix if matrix is not None and matrix.shape[1] == self.width else None

    @cached_property
    def split(self) -> Split:
        coded = {at: part.coded for at, part in self._deferred.items() if part.coded}
        others = [at for at in range(len(self.parts)) if at not in coded]
        columns = (np.arange(*self._edges[at : at + 2]) for at in others)
        return Split(
            Table([self.parts[at] for at in others], self.n_rows),
            np.concatenate([np.empty(0, np.int64), *columns]),
            [(self._edges[at], own) for at, own in coded.items()],
        )

    @property
    def is_coded(self) -> bool:
        """Whether it has so many dummies that work should go by their codes."""
        dummies = sum(len(part.columns) for part in self._deferred.values() if part.coded)
        return dummies >= max(_FEWEST_DUMMIES, (self.width - dummies) // 4)

    @property
    def unseen_rows(self) -> Array:
        """Those with a level that the fit never saw; perhaps more than once."""
        unseen = self.encoder and self.encoder.unseen
        return unseen.rows if unseen else np.empty(0, np.int64)

    @property
    def is_direct(self) -> bool:
        """Whether one layout covers all rows."""
        return not self._deferred

    def rounding(self) -> Array:
        """The unit roundoff of each column's dtype."""
        result = np.empty(self.width)
        for part, start, stop in zip(self.parts, self._edges, self._edges[1:], strict=False):
            deferred = isinstance(part, Deferred)
            result[start:stop] = part.rounding if deferred else unit_roundoff(part.dtype)  # type: ignore[union-attr]
        return result

    def rough(self) -> Table:
        """The same numbers to about float64's precision, where that is cheaper."""
        cheap = {i: replace(x, fetch=x.rough) for i, x in self._deferred.items() if x.rough}
        return Table([cheap.get(*x) for x in enumerate(self.parts)], self.n_rows) if cheap else self

    def _slice(self, start: int, stop: int) -> Iterator[Part]:
        index = bisect.bisect_right(self._edges, start) - 1
        while start < stop and self._edges[index] < stop:
            part = self.parts[index]
            edge = self._edges[index]
            own = slice(max(start - edge, 0), stop - edge)
            if isinstance(part, Deferred):
                columns = part.columns[own]
                yield (
                    part if columns == part.columns else replace(part, columns=columns, coded=None)
                )
            else:
                yield part[..., own]
            index += 1

    def select(self, *ranges: tuple[int, int]) -> Table:
        """The columns in the given (start, stop) ranges."""
        if ranges == ((0, self.width),):
            return self
        return Table([part for bounds in ranges for part in self._slice(*bounds)], self.n_rows)

    def take(self, columns: Array) -> Table:
        part = self.parts[0] if len(self.parts) == 1 else None
        if isinstance(part, np.ndarray) and len(columns) > _SAMPLE_RUNS:
            return Table([_picked(part, lambda rows: rows, columns)], self.n_rows)
        runs = np.split(columns, np.flatnonzero(np.diff(columns) != 1) + 1)
        return self.select(*((int(run[0]), int(run[-1]) + 1) for run in runs if len(run)))

    def take_rows(self, rows: slice | Array) -> Table | None:
        """Some rows, or None if a part cannot give them without reading the others."""
        if not all(part.scattered for part in self._deferred.values()):
            return None

        def taken(part: Part) -> Part:
            if isinstance(part, Deferred):
                return _some_rows(part, rows, self.n_rows)
            if isinstance(rows, slice):
                return part[..., rows, :]
            return _picked(part, rows.__getitem__, None)

        count = len(range(self.n_rows)[rows]) if isinstance(rows, slice) else len(rows)
        return Table(list(map(taken, self.parts)), count)

    def repeated(self, times: int) -> Table:
        """All rows, over and over, without a copy."""
        n = self.n_rows

        def over_and_over(part: Part) -> Deferred:
            one = Table([part], n)

            def fetch(rows: Any, columns: slice) -> Array:
                own = np.arange(*rows.indices(times * n)) if isinstance(rows, slice) else rows
                return one.local(own % n).parts[0][..., columns]  # type: ignore[index]

            return Deferred(fetch, range(one.width), one.rounding().max(initial=0), scattered=True)

        return Table(list(map(over_and_over, self.addressable().parts)), times * n, self.encoder)

    def addressable(self) -> Table:
        """The same table with its deferred parts read whole, so that any rows can be picked."""
        parts = list(self.parts)
        for i, part in self._deferred.items():
            if not part.scattered:
                parts[i] = Table([part], self.n_rows).local(slice(0, self.n_rows)).parts[0]
        return Table(parts, self.n_rows)

    def local(self, rows: slice | Array) -> Table:
        """Some rows as a direct table, copied if need be. Scattered ones need it `addressable`."""
        count = len(range(self.n_rows)[rows]) if isinstance(rows, slice) else len(rows)

        def picked(part: Part) -> Array:
            if isinstance(part, Deferred) and part.scattered:
                return part.fetch(rows, slice(part.columns.start, part.columns.stop))
            if isinstance(part, Deferred):
                assert isinstance(rows, slice)
                block = Table([part], self.n_rows).read(
                    rows.start, rows.stop, exact=not part.rounding
                )
                if part.rounding > 2.0**-53:  # its rounding is part of what a table says
                    return block[0].T.astype(np.float32)
                return block.swapaxes(1, 2) if len(block) > 1 else block[0].T
            if isinstance(rows, slice) or not part.strides[-2]:
                return part[..., rows if isinstance(rows, slice) else slice(count), :]
            if part.flags.f_contiguous and part.ndim == 2 and part.itemsize == 8:
                out = np.empty((part.shape[1], count), np.int64)
                pack.pick_rows(frozen(part.T.view(np.int64)), rows, out)
                return out.view(part.dtype).T
            return part.take(rows, axis=-2) if part.flags.c_contiguous else part[..., rows, :]

        return Table(list(map(picked, self.parts)), count)

    def sample(self, count: int) -> tuple[Table, slice | Array]:
        """About `count` rows from all over the table, and which they are."""
        if count >= self.n_rows:
            return self, slice(None)
        step = self.n_rows // count
        if (spaced := self.take_rows(rows := slice(0, step * count, step))) is not None:
            return spaced, rows
        runs = 1 if self.n_rows * self.width <= BLOCK_SIZE else min(_SAMPLE_RUNS, count)
        starts = np.arange(runs) * (self.n_rows // runs)
        length = count // runs
        block = np.hstack([self.read(start, start + length)[0] for start in starts.tolist()])
        return Table([block.T], runs * length), (starts[:, None] + np.arange(length)).ravel()

    def blocks(self, start: int, stop: int) -> Iterator[tuple[int, int, Array]]:
        """Cover the rows with (first row, row count, layout). A layout lasts until the next."""
        if self._layout is None:
            blank = (0,) * len(pack.FIELDS)
            lines = [blank if isinstance(p, Deferred) else _layout_line(p) for p in self.parts]
            self._layout = np.array(lines, np.int64).reshape(-1, len(blank))
        while start < stop:
            end = self._block_end(start, stop)
            layout = self._layout
            if start or self._deferred:
                layout = layout.copy()
                layout[:, pack.ADDRESS] += start * layout[:, pack.ROW_STRIDE]
            fetched = [
                part.fetch(slice(start, end), slice(part.columns.start, part.columns.stop))
                for part in self._deferred.values()
            ]
            if fetched:
                layout[list(self._deferred)] = [_layout_line(array) for array in fetched]
            yield start, end - start, layout
            start = end

    def _block_end(self, start: int, stop: int) -> int:
        copied = 0
        for part in self._deferred.values():
            if part.breaks:
                stop = min(stop, part.breaks[bisect.bisect_right(part.breaks, start)])
            else:
                copied += len(part.columns)
        if copied:
            panels = max(1, block_size(self.n_rows * copied) // (copied * pack.DEPTH))
            stop = min(stop, start + panels * pack.DEPTH)
        return stop

    def read(
        self,
        start: int,
        stop: int,
        shift: Array | None = None,
        scale: Array | None = None,
        exact: bool = False,
    ) -> Array:
        """(value - shift) * scale as (layer, column, row). `exact` adds a layer of low parts."""
        if scale is None:
            scale = np.empty(self.width)
            scale.fill(1.0)
        shift = np.zeros(self.width) if shift is None else shift * scale
        out = np.empty((1 + exact, self.width, stop - start + pack.LINE))
        for first, count, layout in self.blocks(start, stop if self.width else start):
            pack.read_rows(layout, count, shift, scale, out, first - start)
        return out[:, :, : stop - start]

    def column(self, j: int) -> Array:
        """One whole column, as float64."""
        return self.select((j, j + 1)).read(0, self.n_rows)[0, 0]

    def read_padded(self, scale: Array, exact: bool) -> Array:
        """`read` for all rows, as the contiguous array that holds them and a few more."""
        return self.read(0, self.n_rows, None, scale, exact).base  # type: ignore[return-value]

    def row_spans(self) -> list[tuple[int, int]]:
        """Spans of rows small enough to `read` and work on in cache."""
        return spans(self.n_rows, max(pack.LINE, BLOCK_SIZE // 2 // max(self.width, 1)))
