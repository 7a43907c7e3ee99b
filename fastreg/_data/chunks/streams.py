"""Iterables and lazy tables as sources."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np

from ..._machine import in_background
from ..._progress import Progress
from ..._typing import Merge
from ..arguments import ROLES, Arguments, listed, picked
from ..columns import listing
from ..factors import position_of
from ..formulas.parsing import needed_columns
from ..frames import as_frame, index_columns, without_index_note
from .partitions import Partitions, is_dask
from .scans import batches, column_names
from .sources import Chunk, Source, merged, naming, needs_rereading, run_on

_FORMS = (
    "Each chunk must be a data frame, a tuple (X, y) or (X, y, sample_weight), or a dict of the "
    "arguments of fit."
)


class Selection(NamedTuple):
    """The columns of a table that are the arguments of `fit`."""

    roles: dict[str, Any]  # a name or a list of names, for each argument but X
    columns: Sequence[Any] | None
    formula: str | None

    def among(self, names: Sequence[Any], index: Sequence[str] = ()) -> tuple[list[Any], list[Any]]:
        """The columns of X, and all that are needed. A stored `index` must be asked for."""
        labels = {str(name): name for name in names}
        reserved = [str(name) for own in self.roles.values() for name in listed(own)]
        chosen = list(labels) if self.columns is None else list(map(str, listed(self.columns)))
        for name in reserved + chosen:
            position_of(name, dict.fromkeys(labels, 0))
        if self.formula is not None:
            chosen = needed_columns(self.formula, chosen, [*reserved, *index])
        elif "y" not in self.roles:
            raise ValueError('Name the target of these frames, as in y="price", or use a formula.')
        elif self.columns is None:
            chosen = [name for name in chosen if name not in reserved and name not in index]
        needed = dict.fromkeys(chosen + reserved)
        return [labels[name] for name in chosen], [labels[name] for name in needed]

    def arguments(self, item: Any) -> Arguments:
        if (framed := as_frame(item, "X", with_index=True)) is not None and not framed[1]:
            frame = framed[0]
            if not len(frame):
                return Arguments(frame.to_native())
            own = {"X": self.among(frame.columns, index_columns(frame))[0], **self.roles}
            frame = without_index_note(frame)  # an index that was chosen is a column like any other
            found = {role: picked(frame, names) for role, names in own.items()}
            return Arguments(**found, offset_columns=self.roles.get("offset"))
        if self.roles or self.columns is not None:
            raise TypeError("Column names apply only to chunks that are data frames.")
        if isinstance(item, tuple | list) and len(item) in (2, 3):
            return Arguments(*item).resolved()
        if not isinstance(item, Mapping) or "X" not in item:
            raise TypeError(f"{_FORMS} Got {type(item).__name__}.")
        if unknown := [repr(name) for name in item if name not in ROLES]:
            raise TypeError(f"{_FORMS} Got the keys {listing(unknown)}.")
        return Arguments(**item).resolved()


class Stream(Source):
    """`items` opens a pass.

    Only a reader of ours `reads_ahead` while another thread computes. Any step of a user's
    iterator may change a chunk that it gave earlier, so that waits until the chunk is done with.
    """

    in_order = True

    def __init__(
        self,
        items: Callable[[], Iterable[Any]],
        selection: Selection,
        verbose: bool | None,
        rereadable: bool = True,
        reads_ahead: bool = False,
    ) -> None:
        self._items = items
        self._selection = selection
        self._verbose = verbose
        self.rereadable = rereadable
        self._reads_ahead = reads_ahead
        self.clustered = "clusters" in selection.roles
        self._rows: int | None = None  # in a whole pass
        self._passes = 0
        self._rest: Iterator[Chunk] | None = None  # of an iterator that was looked into

    def _chunks(self) -> Iterator[Chunk]:
        start = 0
        for number, item in enumerate(self._items()):
            with naming(number, start):
                chunk = Chunk(number, start, self._selection.arguments(item))
                start += chunk.rows
            yield chunk
        if self._rows not in (None, start):
            raise ValueError(
                f"The source gave {self._rows:,} rows in one pass and {start:,} in the next. "
                "It must give the same rows each time that it is read."
            )
        self._rows = start

    def fold[Result](
        self, task: Callable[[Chunk], Result | None], merge: Merge[Result]
    ) -> Result | None:
        if self._passes and not self.rereadable:
            raise needs_rereading("This fit takes")
        self._passes += 1
        subtrees: list[Result | None] = []
        done = itertools.count(1)

        def work(chunk: Chunk) -> None:
            subtrees.append(run_on(task, chunk))
            count = next(done)
            for _ in range((count & -count).bit_length() - 1):
                subtrees[-2:] = [merged(merge, *subtrees[-2:])]

        pending: Future[None] | None = None
        with Progress(self._rows, "row", self._verbose, f"pass {self._passes}") as progress:
            for chunk in self._rest or self._chunks():
                if pending is not None:
                    pending.result()
                if self._reads_ahead:
                    pending = in_background(work, chunk)
                else:
                    work(chunk)
                progress.advance(chunk.rows)
            if pending is not None:
                pending.result()
        return merged(merge, *subtrees)

    def find[Result](self, task: Callable[[Chunk], Result | None], first: int = 0) -> Result | None:
        chunks = self._rest or self._chunks()
        for chunk in chunks:
            if chunk.number >= first and (result := run_on(task, chunk)) is not None:
                # The chunks before it gave nothing, so a single pass can do without them.
                self._rest = None if self.rereadable else itertools.chain([chunk], chunks)
                return result
        return None


def open_stream(chunks: Any, selection: Selection, verbose: bool | None) -> Source:
    if is_dask(chunks) and hasattr(chunks, "columns"):
        names = {"X": selection.among(chunks.columns)[0], **selection.roles}
        found = {role: chunks[own] for role, own in names.items()}
        return Partitions(Arguments(**found, offset_columns=selection.roles.get("offset")))
    if (known := column_names(chunks)) is not None:
        needed = selection.among(*known)[1]
        return Stream(lambda: batches(chunks, needed), selection, verbose, reads_ahead=True)
    if callable(chunks):
        return Stream(chunks, selection, verbose)
    items = chunks if as_frame(chunks, "chunks") is None else [chunks]
    if isinstance(items, str | np.ndarray | Mapping) or not isinstance(items, Iterable):
        raise TypeError(
            "chunks must be an iterable of chunks, a function that returns one, a pyarrow "
            f"Dataset, a polars LazyFrame or a DuckDB relation, not {type(chunks).__name__}."
        )
    return Stream(lambda: items, selection, verbose, rereadable=not isinstance(items, Iterator))
