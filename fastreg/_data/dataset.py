"""X, y and the other roles of the rows, checked against each other."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np

from .._machine import map_tasks, run_tasks
from .._typing import Array, Merge, Result
from .chunks.sources import Source
from .columns import Columns
from .encoding import Encoder
from .formulas import sides
from .formulas.parsing import parse
from .inputs import read_input
from .labels import LabelColumns
from .recipe import Recipe
from .sparse import entries_where
from .table import Table

_ONE = np.ones(1)


class Schema(NamedTuple):
    """The columns of X and y."""

    x: Columns
    y: Columns
    has_offset: bool = False  # whether the fit was given one, apart from any in its formula
    declared: list[Any] | None = None  # the classes, if y gives them an order


class NoRows(ValueError):
    """Nothing counts: an error in a whole data set, but not in one of its chunks."""


def added(a: Any, b: Any) -> Any:
    """a + b, member by member for plain tuples."""
    with np.errstate(invalid="ignore", over="ignore"):  # callers check what must be finite
        return tuple(map(added, a, b)) if type(a) is tuple else a + b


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
    clusters: LabelColumns | None = None  # of a chunk
    classes: Array | None = None  # that y numbers, in chunks
    fold_sums: Sequence[Any] = ()  # that a first pass over chunks took on the way
    learnt_from: int | None = None  # the rows that any levels or transforms of a fit came from

    in_memory: ClassVar[bool] = True  # or else each pass reads its rows again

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

    def fold(
        self, task: Callable[[Any], Result], merge: Merge[Result] = added, weightless: bool = False
    ) -> Result:
        """The merged results of `task` on each part that has weight, or on all if `weightless`."""
        return task(self)

    def first(self, task: Callable[[Any], Result]) -> Result:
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
        return replace(self, weights=weights, count=int(np.count_nonzero(weights)))

    def without(self, rows: slice | Array) -> Dataset:
        weights = np.ones(self.X.n_rows) if self.weights is None else self.weights.copy()
        weights[rows] = 0.0
        return self.reweighted(weights)

    def ones(self) -> Array:
        return np.ndarray((self.X.n_rows, 1), buffer=_ONE, strides=(0, 8))

    def table(self) -> Table:
        """[1, X, y]."""
        return Table([self.ones(), *self.X.parts, *self.y.parts], self.X.n_rows)

    def with_columns(self, X: Table, y: Table | None = None) -> Dataset:
        return replace(self, X=X, y=self.y if y is None else y)

    def _tables(self) -> dict[str, Table]:
        tables = {"X": self.X, "y": self.y}
        return tables if self.offset is None else tables | {"offset": self.offset}

    def _with_tables(self, tables: dict[str, Any], weights: Array | None) -> Self:
        count = tables["X"].n_rows if weights is None else int(np.count_nonzero(weights))
        return replace(self, **tables, weights=weights, count=count)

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

    def local(self, rows: slice | Array) -> Dataset:
        """`subset` at a cost that follows its own size; see `Table.local`."""
        if all(table.is_direct for table in self._tables().values()):
            return self.subset(rows)
        tables = {role: table.local(rows) for role, table in self._tables().items()}
        weights = None if self.weights is None else np.array(self.weights[rows])
        return self._with_tables(tables, weights)

    def require_rows(self) -> None:
        require_rows(self.X.n_rows, self.count)

    def require_finite(self) -> None:
        require_finite(self.X, "X", self.schema.x, self.threads, self.weights)
        require_finite(self.y, "y", self.schema.y, self.threads, self.weights)


def require_rows(rows: int, count: int) -> None:
    if rows == 0:
        raise NoRows("X has no rows: found 0 sample(s) while a minimum of 1 is required.")
    if count == 0:
        raise NoRows(
            "No row is left: each has a sample_weight of zero or was dropped as missing. "
            "At least one complete row needs a positive weight."
        )


def read_dataset(
    X: Any,
    y: Any,
    sample_weight: Any,
    missing: str,
    threads: int,
    like: tuple[Any, ...] | None = None,
    owner: str = "",
    whole_y: bool = True,
    recipe: Recipe = Recipe(),
    as_numbers: Callable[[Any], Any] | None = None,
) -> Dataset:
    """Check all that needs no pass over X; the kernels find NaN and infinity as they go.

    `like` begins with any columns of X and of y to match. Unless `whole_y`, a missing target drops
    no row: the caller takes the targets one by one. `as_numbers` converts a y of labels.
    """
    like_x, like_y = like[:2] if like else (None, None)
    formula = like_x.encoded.formula if like_x else recipe.formula
    encoder = None
    target = y
    if formula is not None:
        encoder = Encoder(X, recipe, like_x and like_x.encoded)
        if like_x is None and sample_weight is not None:
            counted = read_weights(sample_weight, len(encoder.columns), missing) > 0
            encoder.recipe = recipe._replace(
                counted=counted if counted.any() and not counted.all() else None
            )
        target = sides.response(formula, encoder, y)
    if target is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None.")
    features, x_columns = read_input(X, "X", like_x, owner, recipe, encoder)
    targets, y_columns = read_input(
        as_numbers(target) if as_numbers else target, "y", like_y, owner
    )
    n = features.n_rows
    _require_length(targets, "y", n)
    weights = None if sample_weight is None else read_weights(sample_weight, n, missing)
    if type(y) is not np.ndarray or sample_weight is not None:
        require_same_order(X=X, y=y, sample_weight=sample_weight)
    count = n if weights is None else int(np.count_nonzero(weights))
    data = Dataset(features, targets, Schema(x_columns, y_columns), weights, count, threads)
    if like_x is None and x_columns.learns:
        known = (encoder.recipe if encoder else recipe).counted
        data = replace(data, learnt_from=n if known is None else int(known.sum()))
    if missing == "drop":
        complete = _complete_rows(features, threads)
        complete &= _complete_rows(targets, threads) if whole_y or targets.width == 1 else True
        data = data if complete.all() else data.without(~complete)
    if not data.is_stale:
        return data
    assert data.weights is not None
    recipe = recipe._replace(counted=data.weights > 0)
    return read_dataset(
        X, y, data.weights, missing, threads, like, owner, whole_y, recipe, as_numbers
    )


def with_offset(
    data: Dataset, X: Any, offset: Any, width: int | None, missing: str, recipe: Recipe = Recipe()
) -> Dataset:
    """`data` with any offset. Chunks come with their own."""
    if isinstance(X, Source):
        return data
    found = read_offset(data.schema.x, X, offset, data.X.n_rows, width, recipe)
    if found is None:
        return data
    table, columns = found
    if missing == "drop" and not (complete := _complete_rows(table, data.threads)).all():
        data = data.without(~complete)
    require_finite(table, "offset", columns, data.threads, data.weights)
    schema = data.schema._replace(has_offset=not _is_nothing(offset))
    return replace(data, offset=table, schema=schema)


def read_offset(
    like: Columns, X: Any, offset: Any, n: int, width: int | None, recipe: Recipe = Recipe()
) -> tuple[Table, Columns] | None:
    """The sum of `offset` and of those in the formula, if there is any."""
    found = None
    if not _is_nothing(offset):
        if isinstance(offset, numbers.Real):
            offset = np.full(n if width in (None, 1) else (n, width), float(offset))
        require_same_order(X=X, offset=offset)
        found = read_input(offset, "offset")
        _require_length(found[0], "offset", n)
    if like.formula is not None and parse(like.formula).offsets:
        total = sides.offset(like.formula, Encoder(X, recipe, like))
        total = total if found is None else total + found[0].read(0, n)[0].T
        found = Table([total], n), Columns(total.shape[1], flat=total.shape[1] == 1)
    if found is not None and width is not None:
        require_offsets(found[0].width, width)
    return found


def _is_nothing(offset: Any) -> bool:
    return offset is None or (isinstance(offset, numbers.Real) and offset == 0)


def require_offset(schema: Schema, offset: Any) -> None:
    """For predictions and scores."""
    if schema.has_offset and offset is None:
        raise ValueError(
            "The fit had an offset, so these rows need one too. Pass offset=..., or offset=0 for "
            "an exposure of one. In a formula, offset(log(exposure)) travels with the frame, "
            "through cross-validation too."
        )


def require_offsets(given: int, scores: int) -> None:
    if given != scores:
        raise ValueError(
            f"offset must have one column for each of the model's {scores} scores, but has {given}."
        )


def _require_length(table: Table, argument: str, n: int) -> None:
    if table.n_rows != n:
        raise ValueError(
            f"X has {n:,} rows but {argument} has {table.n_rows:,}: inconsistent numbers of "
            "samples. They must have the same length."
        )


def require_same_order(**arguments: Any) -> None:
    """Rows are paired by position, which would be wrong for pandas objects in another order."""
    pandas = nw.dependencies.get_pandas()
    kinds = () if pandas is None else (pandas.DataFrame, pandas.Series)
    indexed = [(name, data.index) for name, data in arguments.items() if isinstance(data, kinds)]
    for name, index in indexed[1:]:
        first, reference = indexed[0]
        if is_reordered(index, reference):
            raise ValueError(
                f"{first} and {name} have the same index labels in a different order. Put them "
                f"in the same order, or pass {name}.to_numpy() to pair by position."
            )


def is_reordered(index: Any, reference: Any) -> bool:
    if index.equals(reference) or not (index.isin(reference).all() and reference.isin(index).all()):
        return False
    return index.tolist() != reference.tolist()  # equal labels may differ in their type


def read_weights(sample_weight: Any, n: int, missing: str) -> Array:
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(n, float(sample_weight))
    table, columns = read_input(sample_weight, "sample_weight")
    if not columns.flat:
        raise ValueError("sample_weight must have one dimension, with one weight for each row.")
    _require_length(table, "sample_weight", n)
    part = table.parts[0]
    if isinstance(part, np.ndarray) and part.ndim == 2:
        weights = np.ascontiguousarray(part[:, 0], np.float64)
    else:
        weights = table.read(0, n)[0, 0]
    if n and not (weights.min() >= 0 and weights.max() < math.inf):
        if missing == "drop":
            weights = np.where(np.isnan(weights), 0.0, weights)
        for row in np.flatnonzero(~(weights >= 0) | np.isinf(weights))[:1]:
            problem = "a negative value" if weights[row] < 0 else _kind(weights[row])
            raise ValueError(
                f"sample_weight contains {problem} in row {row}. "
                "Weights must be finite and not negative."
            )
    return weights


def _complete_rows(table: Table, threads: int) -> Array:
    complete = np.ones(table.n_rows, bool)
    if (matrix := table.sparse) is not None:
        complete[entries_where(matrix, np.isnan(matrix.data[: matrix.nnz]))[0]] = False
        return complete

    def mark(span: tuple[int, int]) -> None:
        complete[slice(*span)] = ~np.isnan(table.read(*span)[0]).any(axis=0)

    run_tasks(mark, table.row_spans(), threads)
    return complete


def _kind(value: float) -> str:
    return "NaN (a missing value)" if math.isnan(value) else "infinity"


def require_finite(
    table: Table,
    argument: str,
    columns: Columns,
    threads: int,
    weights: Array | None = None,
    allow_missing: bool = False,
) -> None:
    """Raise an error that names the first NaN or infinity in a row that has weight."""

    def first_fault(span: tuple[int, int]) -> tuple[int, int, float] | None:
        block = table.read(*span)[0]
        bad = np.isinf(block) if allow_missing else ~np.isfinite(block)
        if weights is not None:
            bad &= weights[slice(*span)] > 0
        if not bad.any():
            return None
        row = int(bad.any(axis=0).argmax())
        column = int(bad[:, row].argmax())
        return span[0] + row, column, block[column, row]

    row_spans = table.row_spans()
    if (matrix := table.sparse) is not None:  # read only the first row that can be at fault
        stored = matrix.data[: matrix.nnz]
        rows = entries_where(matrix, np.isinf(stored) if allow_missing else ~np.isfinite(stored))[0]
        rows = np.sort(rows if weights is None else rows[weights[rows] > 0])
        row_spans = [(row, row + 1) for row in rows[:1].tolist()]
    for row, column, value in filter(None, map_tasks(first_fault, row_spans, threads)):
        place = f"row {row}" if columns.flat else f"column {columns.label(column)}, row {row}"
        remedy = (
            'Fill it in, or set missing="drop".' if math.isnan(value) else "Remove or replace it."
        )
        if ignored := [x for term in columns.terms or [] for f in term for x in f.ignored or []]:
            remedy += f" Levels that only rows without weight had count as missing: {ignored}."
        raise ValueError(f"{argument} contains {_kind(value)} in {place}. {remedy}")
