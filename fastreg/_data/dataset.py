"""The rows of a fit: X, y and their other roles, by name."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from .._machine import by_pieces
from .._typing import Array, Merge
from .cells import Cells
from .columns import Columns, listing
from .finite import require_finite
from .labels import LabelColumns
from .table import Table

_ONE = np.ones(1)


class Schema(NamedTuple):
    """The columns of X and y."""

    x: Columns
    y: Columns
    has_offset: bool = False  # whether the fit was given one, apart from any in its formula
    declared: list[Any] | None = None  # the classes, if y gives them an order
    cells: list[Cells] | None = None  # the weights of the levels; formats 1 to 3 had none
    offset_columns: Any = None  # its name or names, if the fit's offset was in its frame
    repeats_y: bool = False  # whether the user's one y stands for each of these columns


class Gaps(NamedTuple):
    """The rows that were dropped as missing."""

    rows: int = 0
    by_column: Counter[str] | None = None

    def describe(self) -> str:
        columns = Counter(self.by_column).most_common()
        blamed = listing([f"{name} ({count:,} gaps)" for name, count in columns], 5)
        return blamed and f" The gaps are in {blamed}. Fill them in, or leave those columns out."

    def __add__(self, other: Gaps) -> Gaps:  # type: ignore[override]
        by_column = Counter(self.by_column) + Counter(other.by_column)
        return Gaps(self.rows + other.rows, by_column) if other.rows else self


_NO_GAPS = Gaps()


class NoRows(ValueError):
    """Nothing counts: an error in a whole data set, but not in a chunk or a resample."""


def added(a: Any, b: Any) -> Any:
    """a + b, member by member for plain tuples."""
    with np.errstate(invalid="ignore", over="ignore"):  # callers check what must be finite
        return tuple(map(added, a, b, strict=True)) if type(a) is tuple else a + b


def count_weighted(weights: Array, threads: int) -> int:
    return int(
        sum(by_pieces(lambda own: np.count_nonzero(weights[own] != 0), len(weights), threads))
    )


@dataclass(frozen=True)
class Dataset:
    """Rows to fit or to score. Rows of weight zero do not count, whatever they hold."""

    X: Table
    y: Table
    schema: Schema
    weights: Array | None  # contiguous float64
    count: int  # rows that have weight
    threads: int
    _: KW_ONLY
    offset: Table | None = None  # a column for each score
    clusters: LabelColumns | None = None
    classes: Array | None = None  # that y numbers
    fold_sums: Sequence[Any] = ()  # that a first pass over chunks took on the way
    learnt_from: int | None = None  # the rows that any levels or transforms of a fit came from
    gaps: Gaps = _NO_GAPS

    in_memory: ClassVar[bool] = True  # or else each pass reads its rows again

    def replaced(self, **changes: Any) -> Self:
        """As `dataclasses.replace`, which would take a tenth of a small fit's time."""
        result = object.__new__(type(self))
        vars(result).update(vars(self), **changes)
        return result

    @property
    def is_stale(self) -> bool:
        """Whether rows were dropped after that, so that X must be read again with these weights."""
        return self.learnt_from is not None and 0 < self.count < self.learnt_from

    @property
    def start(self) -> int:
        """The rows that come before these, if they are part of a whole."""
        return 0

    @property
    def dropped(self) -> int:
        return self.X.n_rows - self.count

    @property
    def kept(self) -> Array | None:
        """The rows that have weight, or None if all do."""
        return np.flatnonzero(self.weights) if self.dropped and self.weights is not None else None

    @property
    def total_weight(self) -> float:
        return float(self.count if self.weights is None else self.weights.sum())

    @property
    def n_offsets(self) -> int:
        return 0 if self.offset is None else self.offset.width

    @property
    def cluster_ways(self) -> int:
        """The columns of cluster labels that the rows carry themselves."""
        return len(self.clusters or ())

    @property
    def is_sparse(self) -> bool:
        return self.X.sparse is not None

    @property
    def in_order(self) -> bool:
        """Whether `fold` takes the parts one after another, in this process."""
        return True

    def require_fixed_order(self) -> None:
        """Refuse rows whose numbers may differ between passes."""

    def frequencies(self, of_whole: Array | None) -> Array | None:
        """These rows' weights before any class weights, from those of the whole data set."""
        return of_whole

    def kept_offsets(self) -> Array:
        """(rows that count, scores)."""
        assert self.offset is not None
        values = self.offset.read(0, self.offset.n_rows)[0].T
        return values if self.kept is None else values[self.kept]

    # What is written with the next four methods also runs on a `Chunked` data set.

    def fold[Result](
        self, task: Callable[[Any], Result], merge: Merge[Result] = added, weightless: bool = False
    ) -> Result:
        """The merged results of `task` on each part that has weight, or on all if `weightless`."""
        return task(self)

    def first[Result](self, task: Callable[[Any], Result]) -> Result:
        """The result of `task` on one sizeable part."""
        return task(self)

    def map(
        self, change: Callable[[Any], Dataset], p: int | None = None, k: int | None = None
    ) -> Dataset:
        """With each part changed. `p` and `k` are any new widths of X and y."""
        return change(self)

    def reweigh(self, change: Callable[[Any], Dataset]) -> Dataset:
        """`map` for a change of weights, after which `count` and `total_weight` hold again."""
        return change(self)

    def reweighted(self, weights: Array) -> Dataset:
        return self.replaced(weights=weights, count=count_weighted(weights, self.threads))

    def without(self, rows: slice | Array) -> Dataset:
        weights = np.ones(self.X.n_rows) if self.weights is None else self.weights.copy()
        weights[rows] = 0.0
        return self.reweighted(weights)

    def with_repeated_y(self, columns: Columns) -> Dataset:
        """With the one column of y once for each of `columns`."""
        schema = self.schema._replace(y=columns, repeats_y=True)

        def repeat(part: Dataset) -> Dataset:
            y = Table([*part.y.parts] * columns.width, part.y.n_rows)
            return part.replaced(y=y, schema=schema)

        return self.map(repeat, k=columns.width).replaced(schema=schema)

    def ones(self) -> Array:
        return np.ndarray((self.X.n_rows, 1), buffer=_ONE, strides=(0, 8))

    def table(self) -> Table:
        """[1, X, y]."""
        return Table([self.ones(), *self.X.parts, *self.y.parts], self.X.n_rows)

    def without_columns(self) -> Dataset:
        return self.with_columns(Table([], self.X.n_rows))

    def with_columns(self, X: Table, y: Table | None = None) -> Dataset:
        return self.replaced(X=X, y=self.y if y is None else y)

    def _tables(self) -> dict[str, Table]:
        tables = {"X": self.X, "y": self.y}
        return tables if self.offset is None else tables | {"offset": self.offset}

    def _with_tables(self, tables: dict[str, Any], weights: Array | None) -> Self:
        count = tables["X"].n_rows if weights is None else count_weighted(weights, self.threads)
        return self.replaced(**tables, weights=weights, count=count)

    def addressable(self) -> Dataset:
        """The same rows, of which `local` can pick any."""
        tables = {role: table.addressable() for role, table in self._tables().items()}
        return self._with_tables(tables, self.weights)

    def subset(self, rows: slice | Array) -> Dataset:
        """Some of the rows. An index that repeats counts each time."""
        tables = {role: table.take_rows(rows) for role, table in self._tables().items()}
        if None not in tables.values():
            weights = None if self.weights is None else np.ascontiguousarray(self.weights[rows])
            return self._with_tables(tables, weights)
        n = self.X.n_rows
        copies = np.bincount(np.arange(n)[rows], minlength=n).astype(np.float64)
        return self.reweighted(copies if self.weights is None else copies * self.weights)

    def sample(self, count: int) -> Dataset | None:
        """A copy of about `count` rows from all over, unless X is sparse or they are not finite."""
        if self.is_sparse:
            return None
        if self.X.is_coded:
            return self._coded_sample(count)
        n = self.X.n_rows
        roles = self._tables()
        whole = Table([part for table in roles.values() for part in table.parts], n)
        table, which = whole.sample(count * n // self.count)
        block = table.read(0, table.n_rows)[0].T
        parts = np.hsplit(block, np.cumsum([own.width for own in roles.values()])[:-1])
        tables = {role: Table([x], len(block)) for role, x in zip(roles, parts, strict=True)}
        weights = None if self.weights is None else self.weights[which].copy()
        sample = self._with_tables(tables, weights)
        counted = block if sample.kept is None else block[sample.kept]
        return sample if 2 * sample.count >= count and np.isfinite(counted).all() else None

    def _coded_sample(self, count: int) -> Dataset | None:
        """Without a copy, which would spell out the dummies."""
        sample = self.subset(slice(None, None, max(1, self.count // count)))
        try:
            sample.require_finite()
        except ValueError:
            return None
        return sample if sample.X.n_rows < self.X.n_rows and 2 * sample.count >= count else None

    def local(self, rows: slice | Array) -> Dataset:
        """`subset` at a cost that follows its own size; see `Table.local`."""
        if all(table.is_direct for table in self._tables().values()):
            return self.subset(rows)
        return self.gathered(rows)

    def gathered(self, rows: slice | Array) -> Dataset:
        """Some of the rows in direct tables, copied if need be."""
        tables = {role: table.local(rows) for role, table in self._tables().items()}
        weights = None if self.weights is None else np.array(self.weights[rows])
        return self._with_tables(tables, weights)

    def repeated(self, times: int) -> Dataset:
        """All rows, over and over. Only the weights are copied."""
        tables = {role: table.repeated(times) for role, table in self._tables().items()}
        return self._with_tables(
            tables, None if self.weights is None else np.tile(self.weights, times)
        )

    @contextlib.contextmanager
    def naming_faults(self) -> Iterator[None]:
        """Around work on some rows or columns: a gap is reported by its place in the whole."""
        try:
            yield
        except ValueError:
            self.require_finite()
            raise

    def without_codes(self) -> Dataset:
        """With only the columns of X that no codes stand for."""
        columns = self.X.split.columns
        return self.map(lambda part: part.with_columns(part.X.take(columns)), p=len(columns))

    def require_rows(self) -> None:
        require_rows(self.X.n_rows, self.count, self.gaps)

    def require_finite(self) -> None:
        require_finite(self.X, "X", self.schema.x, self.threads, self.weights)
        require_finite(self.y, "y", self.schema.y, self.threads, self.weights)


def require_rows(rows: int, count: int, gaps: Gaps = _NO_GAPS) -> None:
    if rows == 0:
        raise NoRows("X has no rows: found 0 sample(s) while a minimum of 1 is required.")
    if count == 0:
        raise NoRows(
            "No row is left: each has a sample_weight of zero or was dropped as missing. "
            f"At least one complete row needs a positive weight.{gaps.describe()}"
        )
