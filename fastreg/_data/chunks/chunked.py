"""A data set that is never in memory. Solvers reach its rows through `fold`, `first` and `map`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from ..._typing import Array, Merge
from ..coded import Coded, has_dummies
from ..columns import Columns, term_width
from ..dataset import Dataset, added
from ..table import Deferred, Table
from .shares import Share, checksums
from .sources import Chunk, Source, merged


@dataclass(frozen=True)
class Piece(Dataset):
    """One chunk, read and checked."""

    chunk: Chunk
    given_weights: Array | None  # before any class weights

    @classmethod
    def of(cls, data: Dataset, chunk: Chunk) -> Piece:
        return cls(**vars(data), chunk=chunk, given_weights=data.weights)

    def frequencies(self, of_whole: Array | None) -> Array | None:
        return self.given_weights

    @property
    def start(self) -> int:
        assert self.chunk.start is not None
        return self.chunk.start


def _held(share: Share, part: Dataset) -> Array:
    return share.rows(part.start, part.X.n_rows)


def _absent(*_: Any, **__: Any) -> NoReturn:
    raise AssertionError("The rows of a chunked data set are reached only through its passes.")


def absent_table(rows: int, width: int) -> Table:
    return Table([Deferred(_absent, range(width), 0.0)] * bool(width), rows)


def absent_design(rows: int, columns: Columns) -> Table:
    """It also tells which terms come as codes."""
    if not columns.categories:
        return absent_table(rows, columns.width)
    parts = []
    for term in columns.terms or []:
        coded = Coded(term, np.empty(0, np.int32)) if has_dummies(term) else None
        parts.append(Deferred(_absent, range(term_width(term)), 0.0, coded=coded))
    return Table(parts, rows)


@dataclass(frozen=True)
class Chunked(Dataset):
    """Its tables have only a shape, and `weights` is None whatever the pieces' weights are."""

    source: Source
    read: Callable[[Chunk], Dataset]
    weight: float
    pilot: int  # the first of the larger chunks
    sparse_chunks: bool
    ways: int  # of clustering
    changes: tuple[Callable[[Any], Dataset], ...] = ()  # of each piece that has weight, in turn

    in_memory = False

    def __getstate__(self) -> dict[str, Any]:
        """A task that refers to the whole takes none of its rows or sums along."""
        return vars(self) | {"source": None, "read": None, "fold_sums": [], "changes": ()}

    @property
    def total_weight(self) -> float:
        return self.weight

    @property
    def cluster_ways(self) -> int:
        return self.ways

    @property
    def is_sparse(self) -> bool:
        return self.sparse_chunks

    @property
    def in_order(self) -> bool:
        return self.source.in_order

    def require_fixed_order(self) -> None:
        self.source.require_fixed_order()

    def _on_pieces[Result](
        self, task: Callable[[Any], Result], weightless: bool = False
    ) -> Callable[[Chunk], tuple[Result | None, Array]]:
        """A task for chunks, which gives the checksums of the rows as they were read too."""
        read = self.read
        changes = self.changes
        ordered = self.source.by_position

        def on_chunk(chunk: Chunk) -> tuple[Result | None, Array]:
            part = read(chunk)
            total = checksums(part, part.start, ordered) if part.count else np.zeros((2, 1))
            for change in changes:
                part = change(part) if part.count else part
            return task(part) if part.count or weightless else None, total

        return on_chunk

    def piece_reader(self) -> Callable[[Chunk], Dataset]:
        """A function that gives a chunk's rows as the tasks of `fold` get them."""
        on_chunk = self._on_pieces(lambda part: part, weightless=True)
        return lambda chunk: on_chunk(chunk)[0]  # type: ignore[return-value]

    def fold[Result](
        self, task: Callable[[Any], Result], merge: Merge[Result] = added, weightless: bool = False
    ) -> Result:
        found = self.source.fold(
            self._on_pieces(task, weightless),
            lambda a, b: (merged(merge, a[0], b[0]), added(a[1], b[1])),
        )
        assert found is not None
        self.source.require_same_rows(found[1])
        return found[0]  # type: ignore[return-value]

    def first[Result](self, task: Callable[[Any], Result]) -> Result:
        on_chunk = self._on_pieces(lambda part: [task(part)])

        def boxed(chunk: Chunk) -> list[Result] | None:
            return on_chunk(chunk)[0]

        found = self.source.find(boxed, self.pilot) or self.source.find(boxed)
        assert found is not None
        return found[0]

    def map(
        self, change: Callable[[Any], Dataset], p: int | None = None, k: int | None = None
    ) -> Chunked:
        n = self.X.n_rows
        return self.replaced(
            X=self.X if p is None else absent_table(n, p),
            y=self.y if k is None else absent_table(n, k),
            changes=(*self.changes, change),
            fold_sums=[],
        )

    def reweigh(self, change: Callable[[Any], Dataset]) -> Chunked:
        changed = self.map(change)
        count, weight = changed.fold(lambda part: (part.count, part.total_weight)) or (0, 0.0)
        return changed.replaced(count=count, weight=weight)

    def subset(self, rows: Any) -> Chunked:
        """Only for a `Share` of the rows."""

        def inside(part: Dataset) -> Dataset:
            others = np.ones(part.X.n_rows, bool)
            others[_held(rows, part)] = False
            return part.without(others)

        self.require_fixed_order()
        return self.reweigh(inside)

    def without(self, rows: Any) -> Chunked:
        self.require_fixed_order()
        return self.reweigh(lambda part: part.without(_held(rows, part)))

    def sample(self, count: int) -> None:
        return None

    def require_finite(self) -> None:
        self.fold(Dataset.require_finite)

    reweighted = with_columns = _absent
