"""Lazy tables as batches of their needed columns, read no faster than they are used."""

import itertools
import sys
from collections.abc import Iterator
from typing import Any

import narwhals.stable.v2 as nw

from ..._versions import require_version
from ..frames import stored_index

_BATCH_NUMBERS = 2**23
_WHOLE = 4  # batches' worth of rows that are still read at once


def column_names(table: Any) -> tuple[list[str], list[str]] | None:
    """All of them, and those of a stored index, if it is a kind of lazy table that we read."""
    if nw.dependencies.is_duckdb_relation(table):
        return table.columns, stored_index(table.columns)
    if nw.dependencies.is_polars_lazyframe(table):
        require_version("polars")
        names = table.collect_schema().names()
        return names, stored_index(names)
    datasets = sys.modules.get("pyarrow.dataset")
    if not (datasets and isinstance(table, datasets.Dataset)):
        return None
    require_version("pyarrow")
    return table.schema.names, stored_index(table.schema.names, table.schema)


def batches(table: Any, columns: list[str]) -> Iterator[Any]:
    rows = max(4096, _BATCH_NUMBERS // len(columns))
    if nw.dependencies.is_duckdb_relation(table):
        return _duckdb_batches(table, columns, rows)
    if not nw.dependencies.is_polars_lazyframe(table):
        return _arrow_batches(table, columns, rows)
    # By position, since polars would read some names as patterns.
    places = {name: at for at, name in enumerate(table.collect_schema().names())}
    chosen = nw.dependencies.get_polars().nth([places[name] for name in columns])
    return _polars_batches(table.select(chosen), rows)


def _duckdb_batches(relation: Any, columns: list[str], rows: int) -> Iterator[Any]:
    """By position, so that no name is read as SQL."""
    places = ", ".join(f"#{1 + relation.columns.index(name)}" for name in columns)
    for batch in relation.project(places).to_arrow_reader(rows):
        yield batch.rename_columns(columns)


def _polars_batches(query: Any, rows: int) -> Iterator[Any]:
    """Asking polars for a size would make it copy them."""
    concat = nw.dependencies.get_polars().concat
    held = []
    for frame in query.collect_batches():
        held.append(frame)
        if sum(map(len, held)) >= rows:
            yield concat(held, rechunk=False)
            held = []
    if held:
        yield concat(held, rechunk=False)


def _arrow_batches(dataset: Any, columns: list[str], rows: int) -> Iterator[Any]:
    """Arrow's threaded scan never waits for its consumer, so it gets only bounded jobs."""
    datasets = sys.modules["pyarrow.dataset"]
    options = {"batch_size": rows, "batch_readahead": 2, "fragment_readahead": 1}
    try:
        fragments = list(dataset.get_fragments())
    except ValueError:  # it has a filter, which its fragments do not know
        fragments = []
    if not (fragments and all(isinstance(x, datasets.ParquetFileFragment) for x in fragments)):
        yield from dataset.to_batches(columns, use_threads=False, **options)
        return
    for fragment in fragments:
        groups = fragment.row_groups
        ends = itertools.accumulate(group.num_rows for group in groups)
        for _, run in itertools.groupby(
            zip(ends, groups, strict=True), lambda x: (x[0] - 1) // rows
        ):
            own = [group for _, group in run]
            piece = fragment.subset(row_group_ids=[group.id for group in own])
            if sum(group.num_rows for group in own) <= _WHOLE * rows:
                yield piece.to_table(dataset.schema, columns, batch_size=_WHOLE * rows)
            else:
                yield from piece.to_batches(dataset.schema, columns, use_threads=False, **options)
