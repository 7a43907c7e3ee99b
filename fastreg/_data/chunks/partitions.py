"""Dask collections as a source. Dask schedules the tasks, and repeats any that a worker loses."""

import functools
import math
import operator
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
lazy import dask.array as da
lazy import dask.bag
lazy from dask import delayed

from ..._typing import Merge
from ..arguments import Arguments, listed
from ..formulas.parsing import needed_columns
from ..records import framed
from .sources import Chunk, Source, length, merged, naming, run_on, starts_of

_FAN_IN = 8
_SHUFFLE = re.compile("diskshuffle-|shuffle-transfer-|hash-join-transfer-")


def is_dask(values: Any) -> bool:
    return type(values).__module__.startswith("dask.") and hasattr(values, "npartitions")


def _is_array(values: Any) -> bool:
    return is_dask(values) and hasattr(values, "chunks")


class Partitions(Source):
    """The arguments of a fit, with X a Dask array or frame, cut at the same rows."""

    def __init__(self, given: Arguments) -> None:
        self.clustered = given.clusters is not None
        self._fixed = given.named | {"offset_columns": given.offset_columns}
        arguments = {role: x for role, x in given.present.items() if role not in self._fixed}
        self._names = list(arguments)
        self._parts = _aligned(arguments)
        X = arguments["X"]
        self._lengths = X.chunks[0] if _is_array(X) and not math.isnan(X.shape[0]) else None

    def starts(self) -> dict[int, int]:
        if self._lengths is not None:
            return starts_of(enumerate(self._lengths))
        sizes = self.fold(lambda chunk: [(chunk.number, chunk.rows)], operator.add)
        return starts_of(sizes or [])

    def require_fixed_order(self) -> None:
        if _shuffles(self._parts[0][0]):
            raise ValueError(
                "This fit tells rows by their position in each of several passes, but a shuffle or "
                "merge puts them in a new order each time. Call persist() on the frame first."
            )
        super().require_fixed_order()

    def _tasks(self, task: Callable[[Chunk], Any], numbers: Sequence[int]) -> list[Any]:
        # As a node of its own, what the task holds goes to each worker once.
        run = functools.partial(_run, task, self._names, self._fixed)
        shared = delayed([run], traverse=False, pure=False)
        call = delayed(_call, name="fastreg-chunk", pure=False)
        return [call(shared, number, *self._parts[number]) for number in numbers]

    def fold[Result](
        self, task: Callable[[Chunk], Result | None], merge: Merge[Result]
    ) -> Result | None:
        results = self._tasks(task, range(len(self._parts)))
        combine = delayed(functools.partial(merged, merge), name="fastreg-merge", pure=False)
        while len(results) > 1:
            results = [
                combine(*results[at : at + _FAN_IN]) for at in range(0, len(results), _FAN_IN)
            ]
        return results[0].compute()

    def shuffled[Result](
        self,
        split: Callable[[Chunk, int], list[tuple[int, Any]]],
        gather: Callable[[list[Any]], Result],
    ) -> list[Result]:
        """`split` numbers a chunk's pieces below a count; `gather` takes those of one number."""
        count = len(self._parts)
        tasks = self._tasks(lambda x: split(x, count), range(count))
        or_nothing = delayed(lambda pieces: pieces or [], pure=False)  # an empty chunk gives None
        pieces = dask.bag.from_delayed(list(map(or_nothing, tasks)))
        groups = pieces.groupby(operator.itemgetter(0), shuffle="tasks")
        results = groups.map(lambda group: gather([piece for _, piece in group[1]]))
        return [x for own in dask.compute(*results.to_delayed()) for x in own]

    def find[Result](self, task: Callable[[Chunk], Result | None], first: int = 0) -> Result | None:
        results = (self._tasks(task, [at])[0].compute() for at in range(first, len(self._parts)))
        return next((result for result in results if result is not None), None)


def partitioned(given: Arguments, formula: str | None) -> Arguments:
    """Resolved; or for a Dask X, one source that holds them all, less any unread columns."""
    X = framed(given.X)
    if not is_dask(X):
        return given._replace(X=X).resolved()
    if formula is not None and hasattr(X, "columns"):
        reserved = [name for names in given.named.values() for name in listed(names)]
        needed = [*needed_columns(formula, list(map(str, X.columns)), reserved), *reserved]
        X = X[[name for name in X.columns if str(name) in needed]]
    return Arguments(Partitions(given._replace(X=X)))


def _shuffles(collection: Any) -> set[str]:
    """The steps in a graph that leave rows in an order which may differ from run to run."""
    names = {str(key[0] if isinstance(key, tuple) else key) for key in collection.__dask_graph__()}
    return set(filter(_SHUFFLE.search, names))


def _call(shared: list[Any], *arguments: Any) -> Any:
    return shared[0](*arguments)


def _run(
    task: Callable[[Chunk], Any], names: list[str], fixed: dict[str, Any], number: int, *parts: Any
) -> Any:
    if isinstance(parts[0], _Bundle):
        parts = parts[0].parts
        for name, part in zip(names, parts, strict=True):
            if not (np.isscalar(part) or part.index.equals(parts[0].index)):
                raise ValueError(
                    f"In chunk {number:,}, X and {name} have different index labels. Take both "
                    f"from one frame, or pass {name}.values to pair them by position."
                )
    given = Arguments(**dict(zip(names, parts, strict=True)), **fixed)
    return run_on(task, Chunk(number, None, given.resolved()))


class _Bundle:
    """One partition of each of several frames."""

    def __init__(self, *parts: Any) -> None:
        self.parts = parts


def _row_blocks(arguments: dict[str, Any]) -> list[Any]:
    """Each argument as a collection with the partitions of X, or as a number."""
    X = arguments["X"]
    result = []
    known = _is_array(X) and not math.isnan(X.shape[0])
    for name, values in arguments.items():
        if not (np.isscalar(values) or is_dask(values)):
            if not known:
                raise TypeError(
                    f"X has partitions of unknown length, so {name} must be one Dask collection "
                    'too, such as frame["a"] or frame[["a", "b"]].'
                )
            values = da.from_array(np.asanyarray(values), chunks=-1, name=False, asarray=False)
        if _is_array(values):
            chunks: dict[int, Any] = dict.fromkeys(range(1, values.ndim), -1)
            if known and not math.isnan(length_of := values.shape[0]):
                if length_of != length(X):
                    raise ValueError(f"X has {length(X):,} rows but {name} has {length_of:,}.")
                chunks[0] = X.chunks[0]
            values = values.rechunk(chunks)
        result.append(values)
    return result


def _aligned(arguments: dict[str, Any]) -> list[tuple[Any, ...]]:
    blocks = _row_blocks(arguments)
    for name, values in zip(arguments, blocks, strict=True):
        if is_dask(values) and values.npartitions != blocks[0].npartitions:
            raise ValueError(
                f"X has {blocks[0].npartitions:,} partitions but {name} has "
                f"{values.npartitions:,}. Take both from one frame, or partition them alike."
            )
    if not any(map(_is_array, blocks)):
        # Optimised together, frames share their reading and keep matching partitions.
        bundles = _over_partitions(_Bundle, blocks, blocks[0]._meta)
        return [(bundle,) for bundle in bundles.to_delayed()]
    columns = [
        x.to_delayed().ravel().tolist()
        if _is_array(x)
        else x.to_delayed(optimize_graph=False)
        if is_dask(x)
        else [x] * blocks[0].npartitions
        for x in blocks
    ]
    firsts = [own[0] for own, values in zip(columns, blocks, strict=True) if is_dask(values)]
    if len({frozenset(_shuffles(first)) for first in firsts} - {frozenset()}) > 1:
        raise ValueError(
            "These arrays come from a frame that Dask would shuffle or merge once for each, so "
            "their rows would not match. Pass the frame's columns, or call persist() on it first."
        )
    return list(zip(*columns, strict=True))


def _over_partitions(function: Callable[..., Any], frames: list[Any], meta: Any) -> Any:
    return sys.modules["dask.dataframe"].map_partitions(
        function, *frames, meta=meta, align_dataframes=False, enforce_metadata=False
    )


def map_rows(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """What `function` gives for each partition: a lazy array, or for frames a series or frame."""
    arguments = {name: values for name, values in arguments.items() if values is not None}
    if named := Arguments(arguments["X"], offset=arguments.get("offset")).named:
        function = functools.partial(function, **named)
        del arguments["offset"]
    names = list(arguments)
    X = arguments["X"]
    no_rows = np.empty((0, *X.shape[1:]), X.dtype) if _is_array(X) else X._meta
    empty = function(**dict.fromkeys(names, 0) | {"X": no_rows})  # any other is an offset

    def apply(number: int, *parts: Any) -> Any:
        with naming(number):
            return function(**dict(zip(names, parts, strict=True))) if length(parts[0]) else empty

    if not any(map(_is_array, blocks := _row_blocks(arguments))):
        pandas = sys.modules["pandas"]
        indexed = pandas.Series if empty.ndim == 1 else pandas.DataFrame

        def labelled(*parts: Any, partition_info: dict[str, Any]) -> Any:
            return indexed(apply(partition_info["number"], *parts), parts[0].index)

        return _over_partitions(labelled, blocks, indexed(empty, X._meta.index))
    call = sys.modules["dask"].delayed(apply, name="fastreg-predict", pure=False)
    parts = _aligned(arguments)
    sizes = X.chunks[0] if _is_array(X) else [math.nan] * len(parts)
    return da.concatenate(
        [
            da.from_delayed(call(number, *own), (size, *empty.shape[1:]), meta=empty)
            for number, (own, size) in enumerate(zip(parts, sizes, strict=True))
        ]
    )
