"""Rows that come in chunks. A pass maps a task over them and merges the results in a tree."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..._typing import Merge, Result


class Chunk(NamedTuple):
    """Some rows, as the user gave them."""

    number: int
    start: int | None  # the rows before it, if they are known
    X: Any
    y: Any = None
    sample_weight: Any = None
    offset: Any = None
    clusters: Any = None
    groups: Any = None

    @property
    def rows(self) -> int:
        return length(self.X)

    @property
    def is_empty(self) -> bool:
        return not self.rows and (self.y is None or not length(self.y))


ARGUMENTS = Chunk._fields[2:]


def length(values: Any) -> int:
    return int(values.shape[0] if getattr(values, "shape", ()) else len(values))


class Source:
    """Tasks are not given empty chunks, and a result of None adds nothing."""

    rereadable = True
    in_order = False  # whether each task waits for the one before, in this process
    extras: tuple[str, ...] = ()  # arguments that are for the caller, and not for a model's `fit`
    clustered = False  # whether clusters are known to come with the rows

    def fold(self, task: Callable[[Chunk], Result | None], merge: Merge[Result]) -> Result | None:
        """One pass. `merge` gets neighbours in their order, in a tree that their number fixes."""
        raise NotImplementedError

    def find(self, task: Callable[[Chunk], Result | None], first: int = 0) -> Result | None:
        """The first result from chunk `first` onwards, without reading the rest."""
        raise NotImplementedError

    def require_fixed_order(self) -> None:
        """Refuse if the rows are known to come in another order in each pass."""


def needs_rereading(reason: str) -> ValueError:
    return ValueError(
        f"{reason} several passes over the rows, but an iterator can be read only once. Pass a "
        "function that returns a new one, such as lambda: pd.read_csv(path, chunksize=100_000), "
        "or a list, a pyarrow Dataset or a polars LazyFrame."
    )


@contextlib.contextmanager
def naming(number: int, start: int | None = None) -> Iterator[None]:
    """Make errors about rows say which chunk they count from."""
    try:
        yield
    except (ValueError, TypeError) as error:
        place = f", which starts at row {start:,}" if start else ""
        error.args = (f"In chunk {number:,}{place}: {error}",)
        raise


def run_on(task: Callable[[Chunk], Result | None], chunk: Chunk) -> Result | None:
    with naming(chunk.number, chunk.start):
        return None if chunk.is_empty else task(chunk)


def merged(merge: Merge[Result], *results: Result | None) -> Result | None:
    total = None
    for result in results:
        if result is not None:
            total = result if total is None else merge(total, result)
    return total
