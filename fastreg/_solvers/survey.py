"""The first pass over a source: its size, levels and classes, and its sums if they are wanted."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._data import terms
from .._data.chunks.chunked import Chunked, Piece, absent_table
from .._data.chunks.shares import checksums, fold_shares
from .._data.chunks.sources import Chunk, Source, merged, naming, starts_of
from .._data.classes import renumbered
from .._data.dataset import Dataset, Schema, added, require_rows
from .._data.labels import sorted_union
from .._machine import require_memory
from .._typing import Result
from .gather import gather
from .recombine import combined
from .sums import Sums

Reader = Callable[[Chunk, Schema | None], Piece]  # without a schema, its factors are open
Folds = Sequence[Sums | None]  # None where no row has weight


def joined(a: Schema, ours: Folds, b: Schema, theirs: Folds) -> tuple[Schema, Folds]:
    """The sums of two sets of rows, whose columns may differ in order and in their levels."""
    x, first, second = terms.joined(a.x, b.x)
    if a.y.width != b.y.width:
        raise ValueError(f"y has {b.y.width:,} columns, where earlier rows had {a.y.width:,}.")
    targets = np.array(a.y.positions_in(b.y, "y", "the model") or range(a.y.width))
    require_memory(64 * len(ours) * x.width**2, f"A fit on the moments of {x.width:,} columns")
    return a._replace(x=x, declared=a.declared if a.declared == b.declared else None), [
        merged(
            Sums.__add__,
            own and own.placed(first, x.width, np.arange(a.y.width)),
            other and other.placed(second, x.width, targets),
        )
        for own, other in zip(ours, theirs, strict=True)
    ]


def closed(schema: Schema, folds: Folds, intercept: bool, rows: int) -> tuple[Schema, Folds]:
    """With the dummies that a fit on all the rows at once would have."""
    if schema.x.terms is None or schema.x.source is None:
        return schema, folds
    own = terms.closed(schema.x.terms, intercept, rows)
    matrix = terms.closing_matrix(schema.x.terms, intercept)
    x = terms.with_terms(schema.x.source, own, schema.x.state, schema.x.formula)
    return schema._replace(x=x), [sums and combined(sums, matrix) for sums in folds]


def reopened(schema: Schema, sums: Sums) -> tuple[Schema, Sums]:
    """The reverse of `closed`, for terms of one factor: a first dummy is one less the others."""
    if schema.x.terms is None or schema.x.source is None:
        return schema, sums
    identity = np.eye(sums.d)
    columns = []
    at = 1
    for (factor,) in schema.x.terms:
        own = identity[at : at + len(factor.levels or [""]) - terms.first_dummy(factor)]
        columns += [*[identity[0] - own.sum(axis=0)] * terms.first_dummy(factor), *own]
        at += len(own)
    opened = [[f._replace(full=bool(f.levels), order=f.levels)] for (f,) in schema.x.terms]
    x = terms.with_terms(schema.x.source, opened, schema.x.state, None)
    return schema._replace(x=x), combined(sums, sparse.csc_array([identity[0], *columns]).T.tocsc())


def require_any(result: Result | None) -> Result:
    """Of a pass in which some row must have weight."""
    if result is None:
        require_rows(1, 0)
    assert result is not None
    return result


@dataclass(frozen=True)
class _Survey:
    """Of neighbouring chunks."""

    rows: int
    weight: float
    sizes: list[tuple[int, int, int]]  # each chunk's number, rows, and rows with weight
    folds: Folds
    # The rest is that of the first chunk with weight, and holds the others' levels and classes.
    number: int = 0
    schema: Schema | None = None
    shape: tuple[int, int, int] = (0, 0, 0)  # the columns of y, the offset and the clusters
    is_sparse: bool = False
    classes: Any = None
    checksums: Any = 0.0

    @classmethod
    def of(cls, part: Piece, k: int) -> _Survey:
        n = part.X.n_rows
        number = part.chunk.number
        survey = cls(n, part.total_weight, [(number, n, part.count)], [None] * k, number)
        if not part.count:
            return survey
        return replace(
            survey,
            folds=_fold_sums(part, k),
            schema=part.schema,
            shape=(part.y.width, part.n_offsets, part.cluster_ways),
            is_sparse=part.is_sparse,
            classes=part.classes,
            checksums=checksums(part, 0, ordered=False),
        )

    def __add__(self, other: _Survey) -> _Survey:
        result = other if self.schema is None else self
        if self.schema is not None and other.schema is not None:
            with naming(other.number):
                schema, folds = joined(self.schema, self.folds, other.schema, other.folds)
                if self.shape != other.shape or (self.classes is None) != (other.classes is None):
                    raise ValueError("y, offset or clusters differ in form from earlier chunks'.")
                classes = (
                    None if self.classes is None else sorted_union(self.classes, other.classes)
                )
            result = replace(
                self,
                schema=schema,
                folds=folds,
                classes=classes,
                checksums=added(self.checksums, other.checksums),
            )
        rows = self.rows + other.rows
        weight = self.weight + other.weight
        return replace(result, rows=rows, weight=weight, sizes=self.sizes + other.sizes)


def _fold_sums(part: Dataset, k: int) -> Folds:
    n = part.X.n_rows
    folds: Iterable[Dataset] = [part][:k]
    if k > 1:
        require_memory(32 * k * (2 + part.X.width + part.y.width) ** 2, f"{k:,}-fold validation")
        rows = (share.rows(part.start, n) for share in fold_shares(k))
        if part.X.sparse is not None:
            folds = map(part.subset, rows)
        else:
            folds = map(part.addressable().local, rows)
    try:
        return [gather(fold)[0].tallied(fold) if fold.count else None for fold in folds]
    except ValueError:
        part.require_finite()  # names the row by its place in the chunk
        raise


def survey(
    source: Source, read: Reader, like: Schema | None, intercept: bool, k: int, threads: int
) -> Chunked:
    """Read every chunk once, and keep the sums of `k` folds."""
    first = _piece_reader(read, like, source.starts() if k > 1 else {})
    found = source.fold(lambda chunk: _Survey.of(first(chunk), k), _Survey.__add__)
    require_rows(found.rows if found else 0, 1)
    assert found is not None
    schema = require_any(found.schema)
    folds = found.folds
    if found.classes is None and not source.by_position:  # each chunk numbered its own classes
        source.require_same_rows(found.checksums)
    if like is None:
        schema, folds = closed(schema, folds, intercept, found.rows)
    counts = [count for _, _, count in found.sizes]
    starts = {} if source.in_order else starts_of(size[:2] for size in found.sizes)
    again = _piece_reader(read, schema, starts)
    classes = found.classes
    count = sum(counts)
    half = max(counts) / 2

    def reread(chunk: Chunk) -> Dataset:
        part = again(chunk)
        return part if classes is None or not part.count else renumbered(part, classes)

    # Rows without weight belong to no fold in particular, so the first takes them all.
    dropped = itertools.chain([found.rows - count], itertools.repeat(0))
    targets, offsets, ways = found.shape
    return Chunked(
        X=absent_table(found.rows, schema.x.width),
        y=absent_table(found.rows, targets),
        offset=absent_table(found.rows, offsets) if offsets else None,
        schema=schema,
        weights=None,
        count=count,
        threads=threads,
        classes=classes,
        source=source,
        read=reread,
        weight=found.weight,
        pilot=next(number for number, _, own in found.sizes if own >= half),
        sparse_chunks=found.is_sparse,
        ways=ways,
        fold_sums=[replace(sums, dropped=next(dropped)) for sums in folds if sums],
    )


def _piece_reader(
    read: Reader, like: Schema | None, starts: dict[int, int]
) -> Callable[[Chunk], Piece]:
    def piece(chunk: Chunk) -> Piece:
        chunk = chunk._replace(start=starts.get(chunk.number, chunk.start))
        try:
            return read(chunk, like)
        except ValueError:
            # A chunk without weight has no say in the levels, so it may hold any.
            if like is None or (part := read(chunk, None)).count:
                raise
            return part

    return piece
