"""Rows that come in chunks. A pass maps a task over them and merges the results in a tree."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..._typing import Array, Merge
from ..arguments import Arguments


class Chunk(NamedTuple):
    number: int
    start: int | None  # the rows before it, if they are known
    given: Arguments

    @property
    def rows(self) -> int:
        return length(self.given.X)

    @property
    def is_empty(self) -> bool:
        return not self.rows and (self.given.y is None or not length(self.given.y))


def length(values: Any) -> int:
    return int(values.shape[0] if getattr(values, "shape", ()) else len(values))


class Source:
    """Tasks are not given empty chunks, and a result of None adds nothing."""

    rereadable = True
    in_order = False  # whether each task waits for the one before, in this process
    extras: tuple[str, ...] = ()  # arguments that are for the caller, and not for a model's `fit`
    clustered = False  # whether clusters are known to come with the rows
    by_position = False  # whether the fit tells rows by their numbers from pass to pass
    _checksums: Array | None = None

    def fold[Result](
        self, task: Callable[[Chunk], Result | None], merge: Merge[Result]
    ) -> Result | None:
        """One pass. `merge` gets neighbours in their order, in a tree that their number fixes."""
        raise NotImplementedError

    def find[Result](self, task: Callable[[Chunk], Result | None], first: int = 0) -> Result | None:
        """The first result from chunk `first` onwards, without reading the rest."""
        raise NotImplementedError

    def require_fixed_order(self) -> None:
        """From now on, refuse rows that come in another order than in an earlier pass."""
        if not self.by_position:
            self.by_position = True
            self._checksums = None

    def require_same_rows(self, checksums: Array) -> None:
        """To rounding, since a query's own parallel sums may differ from pass to pass."""
        known = checksums if self._checksums is None else self._checksums
        with np.errstate(invalid="ignore"):
            changed = (np.abs(known[0] - checksums[0]) > 1e-10 * known[1]).any()
        if changed:
            order = ", and for this fit in the same order" * self.by_position
            raise ValueError(
                f"The source's rows changed between two passes. It must give the same rows each "
                f"time that it is read{order}. Seed what is random, sort a LazyFrame after unique, "
                "join or group_by, or write the rows to a file first."
            )
        self._checksums = known

    def starts(self) -> dict[int, int]:
        """By its number, how many rows come before each chunk that does not know that itself."""
        return {}


def starts_of(sizes: Iterable[tuple[int, int]]) -> dict[int, int]:
    """From each chunk's number and rows."""
    starts = {}
    total = 0
    for number, rows in sizes:
        starts[number] = total
        total = total + rows
    return starts


def needs_rereading(reason: str) -> ValueError:
    return ValueError(
        f"{reason} several passes over the rows, but an iterator can be read only once. Pass a "
        "function that returns a new one, such as lambda: pd.read_csv(path, chunksize=100_000), "
        "or a list, a pyarrow Dataset, a polars LazyFrame or a DuckDB relation."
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


def run_on[Result](task: Callable[[Chunk], Result | None], chunk: Chunk) -> Result | None:
    with naming(chunk.number, chunk.start):
        return None if chunk.is_empty else task(chunk)


def merged[Result](merge: Merge[Result], *results: Result | None) -> Result | None:
    total = None
    for result in results:
        if result is not None:
            total = result if total is None else merge(total, result)
    return total
