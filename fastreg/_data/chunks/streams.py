"""Iterables and lazy tables as sources. The caller's thread reads while another computes."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np

from ..._machine import in_background
from ..._progress import Progress
from ..._typing import Merge, Result
from ..columns import listing
from ..factors import position_of
from ..frames import as_frame
from .partitions import Partitions, is_dask
from .rowwise import needed_columns
from .scans import batches, column_names
from .sources import ARGUMENTS, Chunk, Source, merged, naming, needs_rereading, run_on

_TRIAL_CHUNKS = 3  # that must lie in memory of their own before reading runs ahead
_FORMS = (
    "Each chunk must be a data frame, a tuple (X, y) or (X, y, sample_weight), or a dict of the "
    "arguments of fit."
)


class Selection(NamedTuple):
    """The columns of a table that are the arguments of `fit`."""

    roles: dict[str, Any]  # a name or a list of names, for each argument but X
    columns: Sequence[Any] | None
    formula: str | None

    def among(self, names: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        """The columns of X, and all that are needed."""
        labels = {str(name): name for name in names}
        reserved = [str(name) for own in self.roles.values() for name in _listed(own)]
        chosen = list(labels) if self.columns is None else list(map(str, _listed(self.columns)))
        for name in reserved + chosen:
            position_of(name, dict.fromkeys(labels, 0))
        if self.formula is not None:
            chosen = needed_columns(self.formula, chosen, reserved)
        elif "y" not in self.roles:
            raise ValueError('Name the target of these frames, as in y="price", or use a formula.')
        elif self.columns is None:
            chosen = [name for name in chosen if name not in reserved]
        needed = dict.fromkeys(chosen + reserved)
        return [labels[name] for name in chosen], [labels[name] for name in needed]

    def arguments(self, item: Any) -> dict[str, Any]:
        if (framed := as_frame(item, "X")) is not None and not framed[1]:
            frame, places = framed[0], {name: at for at, name in enumerate(framed[0].columns)}
            own = {"X": self.among(frame.columns)[0], **self.roles} if len(frame) else {"X": None}
            return {role: _picked(frame, places, names) for role, names in own.items()}
        if self.roles or self.columns is not None:
            raise TypeError("Column names apply only to chunks that are data frames.")
        if isinstance(item, tuple | list) and len(item) in (2, 3):
            return dict(zip(ARGUMENTS, item, strict=False))
        if not isinstance(item, Mapping) or "X" not in item:
            raise TypeError(f"{_FORMS} Got {type(item).__name__}.")
        if unknown := [repr(name) for name in item if name not in ARGUMENTS]:
            raise TypeError(f"{_FORMS} Got the keys {listing(unknown)}.")
        return dict(item)


def _listed(names: Any) -> list[Any]:
    return [names] if np.isscalar(names) else list(names)


def _picked(frame: Any, places: dict[Any, int], names: Any) -> Any:
    if names is not None and np.isscalar(names):
        return frame[:, places[names]].to_native()
    own = list(places.values()) if names is None else [places[name] for name in names]
    return (frame if own == list(places.values()) else frame[:, own]).to_native()


class Stream(Source):
    """`items` opens a pass. Those of a `foreign` one may each be written over the last."""

    in_order = True

    def __init__(
        self, items: Callable[[], Iterable[Any]], selection: Selection, verbose: bool | None,
        rereadable: bool = True, foreign: bool = True,
    ) -> None:  # fmt: skip
        self._items, self._selection, self._verbose = items, selection, verbose
        self.rereadable, self._foreign = rereadable, foreign
        self.clustered = "clusters" in selection.roles
        self._rows: int | None = None  # in a whole pass
        self._passes = 0
        self._rest: Iterator[Chunk] | None = None  # of an iterator that was looked into

    def _chunks(self) -> Iterator[Chunk]:
        start = 0
        for number, item in enumerate(self._items()):
            with naming(number, start):
                chunk = Chunk(number, start, **self._selection.arguments(item))
                start += chunk.rows
            yield chunk
        if self._rows not in (None, start):
            raise ValueError(
                f"The source gave {self._rows:,} rows in one pass and {start:,} in the next. "
                "It must give the same rows each time that it is read."
            )
        self._rows = start

    def fold(self, task: Callable[[Chunk], Result | None], merge: Merge[Result]) -> Result | None:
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
        memory = _MemoryWatch()
        with Progress(self._rows, "row", self._verbose, f"pass {self._passes}") as progress:
            for chunk in self._rest or self._chunks():
                overlaps = not self._foreign or memory.is_fresh(chunk, pending is not None)
                if pending is not None:
                    pending.result()
                pending = in_background(work, chunk) if overlaps else work(chunk)  # type: ignore[func-returns-value]
                progress.advance(chunk.rows)
            if pending is not None:
                pending.result()
        return merged(merge, *subtrees)

    def find(self, task: Callable[[Chunk], Result | None], first: int = 0) -> Result | None:
        chunks = self._rest or self._chunks()
        for chunk in chunks:
            if chunk.number >= first and (result := run_on(task, chunk)) is not None:
                # The chunks before it gave nothing, so a single pass can do without them.
                self._rest = None if self.rereadable else itertools.chain([chunk], chunks)
                return result
        return None


class _MemoryWatch:
    """Tells whether a source fills one buffer again and again, which rules out reading ahead."""

    def __init__(self) -> None:
        self._last: dict[int, tuple[Any, bytes]] = {}
        self._fresh, self._reuses = 0, False

    def is_fresh(self, chunk: Chunk, busy: bool) -> bool:
        if self._reuses or not chunk.rows:
            return False
        heads = [head for values in chunk[2:] for head in _heads(values) if head.size]
        now = {head.ctypes.data: (head, head.tobytes()) for head in heads}
        shared = now.keys() & self._last.keys()
        if busy and any(self._last[at][0].tobytes() != self._last[at][1] for at in shared):
            raise ValueError(
                f"Chunk {chunk.number:,} was written over the one before it, which was still in "
                "use. Have the source yield copies."
            )
        self._last, self._reuses, self._fresh = now, bool(shared), self._fresh + 1
        return not shared and self._fresh >= _TRIAL_CHUNKS


def _heads(values: Any) -> list[Any]:
    """The first few numbers of each array behind `values`, in place."""
    if isinstance(values, np.ndarray):
        return [np.asarray(values)[:4]] if values.ndim else []
    if isinstance(getattr(values, "indptr", None), np.ndarray):
        return [values.data[:4]]
    if values is None or (framed := as_frame(values, "X")) is None:
        return []
    return [x.to_numpy() for x in framed[0][:4].iter_columns() if x.dtype.is_numeric()]


def open_stream(chunks: Any, selection: Selection, verbose: bool | None) -> Source:
    if is_dask(chunks) and hasattr(chunks, "columns"):
        names = {"X": selection.among(chunks.columns)[0], **selection.roles}
        return Partitions({role: chunks[own] for role, own in names.items()})
    if (known := column_names(chunks)) is not None:
        needed = selection.among(known)[1]
        return Stream(lambda: batches(chunks, needed), selection, verbose, foreign=False)
    if callable(chunks):
        return Stream(chunks, selection, verbose)
    items = chunks if as_frame(chunks, "chunks") is None else [chunks]
    if isinstance(items, str | np.ndarray | Mapping) or not isinstance(items, Iterable):
        raise TypeError(
            "chunks must be an iterable of chunks, a function that returns one, a pyarrow "
            f"Dataset or a polars LazyFrame, not {type(chunks).__name__}."
        )
    stored = isinstance(items, list | tuple)
    return Stream(lambda: items, selection, verbose, not isinstance(items, Iterator), not stored)
