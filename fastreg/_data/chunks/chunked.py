"""A data set that is never in memory. Solvers reach its rows through `fold`, `first` and `map`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np

from ..._typing import Array, Merge, Result
from ..dataset import Dataset, added
from ..labels import LabelColumns
from ..table import Deferred, Table
from .sources import Chunk, Source


@dataclass(frozen=True)
class Piece(Dataset):
    """One chunk, read and checked."""

    chunk: Chunk
    given_weights: Array | None  # before any class weights
    clusters: LabelColumns | None = None
    classes: Array | None = None  # that y numbers

    @classmethod
    def of(cls, data: Dataset, chunk: Chunk, **others: Any) -> Piece:
        return cls(**vars(data), chunk=chunk, given_weights=data.weights, **others)

    @property
    def start(self) -> int:
        assert self.chunk.start is not None
        return self.chunk.start


def _absent(*_: Any, **__: Any) -> NoReturn:
    raise AssertionError("The rows of a chunked data set are reached only through its passes.")


def absent_table(rows: int, width: int) -> Table:
    return Table([Deferred(_absent, range(width), 0.0)] * bool(width), rows)


@dataclass(frozen=True)
class Chunked(Dataset):
    """X and y have only a shape, and `weights` is None whatever the pieces' weights are."""

    source: Source
    read: Callable[[Chunk], Dataset]
    weight: float
    pilot: int  # the first of the larger chunks
    is_sparse: bool
    ways: int  # of clustering
    classes: Array | None
    fold_sums: list[Any] = field(default_factory=list)  # that the first pass took on the way

    def __getstate__(self) -> dict[str, Any]:
        """A task that refers to the whole takes none of its rows or sums along."""
        return vars(self) | {"source": None, "read": None, "fold_sums": []}

    @property
    def total_weight(self) -> float:
        return self.weight

    def _on_pieces(
        self, task: Callable[[Any], Result], weightless: bool = False
    ) -> Callable[[Chunk], Result | None]:
        read = self.read
        return lambda chunk: task(part) if (part := read(chunk)).count or weightless else None

    def fold(
        self, task: Callable[[Any], Result], merge: Merge[Result] = added, weightless: bool = False
    ) -> Result:
        """Pieces without weight are left out, unless `weightless` asks for them."""
        return self.source.fold(self._on_pieces(task, weightless), merge)  # type: ignore[return-value]

    def first(self, task: Callable[[Any], Result]) -> Result:
        boxed = self._on_pieces(lambda part: [task(part)])
        found = self.source.find(boxed, self.pilot) or self.source.find(boxed)
        assert found is not None
        return found[0]

    def map(
        self, change: Callable[[Any], Dataset], p: int | None = None, k: int | None = None
    ) -> Chunked:
        read, n = self.read, self.X.n_rows
        return replace(
            self,
            X=self.X if p is None else absent_table(n, p),
            y=self.y if k is None else absent_table(n, k),
            read=lambda chunk: change(part) if (part := read(chunk)).count else part,
            fold_sums=[],
        )

    def reweigh(self, change: Callable[[Any], Dataset]) -> Chunked:
        changed = self.map(change)
        count, weight = changed.fold(lambda part: (part.count, part.total_weight)) or (0, 0.0)
        return replace(changed, count=count, weight=weight)

    def _keeping(self, rows: slice | Array, inside: bool) -> Chunked:
        assert isinstance(rows, slice)
        self.source.require_fixed_order()
        return self.reweigh(
            lambda part: part.without(
                ((part.start + np.arange(part.X.n_rows)) % rows.step == rows.start) != inside
            )
        )

    def subset(self, rows: slice | Array) -> Chunked:
        """Only for every so many rows, as slice(j, None, k)."""
        return self._keeping(rows, inside=True)

    def without(self, rows: slice | Array) -> Chunked:
        return self._keeping(rows, inside=False)

    def sample(self, count: int) -> None:
        return None

    def require_finite(self) -> None:
        self.fold(Dataset.require_finite)

    reweighted = with_columns = _absent
