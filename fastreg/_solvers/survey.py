"""The first pass over a source: its size, levels and classes, and its sums if they are wanted."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data import cells, terms
from .._data.chunks.chunked import Chunked, Piece, absent_design, absent_table
from .._data.chunks.shares import checksums, fold_shares
from .._data.chunks.sources import Chunk, Source, merged, naming, starts_of
from .._data.classes import renumbered
from .._data.dataset import Dataset, Gaps, Schema, added, require_rows
from .._data.labels import sorted_union
from .._data.recipe import Recipe
from .gather import gather, require_moments
from .recombine import moved
from .sums import Sums

Reader = Callable[[Chunk, Schema | None], Piece]  # without a schema, its factors are open
Folds = Sequence[Sums | None]  # None where no row has weight


def joined(
    a: Schema, ours: Folds, b: Schema, theirs: Folds, is_open: bool = True
) -> tuple[Schema, Folds]:
    """The sums of two sets of rows, whose columns may differ in order and in their levels."""
    x = terms.joined(a.x, b.x) if is_open else terms.extended(a.x, b.x.encoded.categories, False)
    if a.y.width != b.y.width:
        raise ValueError(f"y has {b.y.width:,} columns, where earlier rows had {a.y.width:,}.")
    targets = np.array(a.y.positions_in(b.y, "y", "the model") or range(a.y.width))
    require_moments(64 * len(ours) * x.width**2, x.width)
    schema = a._replace(
        x=x,
        declared=a.declared if a.declared == b.declared else None,
        cells=cells.pooled(cells.moved(a.cells, a.x, x), cells.moved(b.cells, b.x, x)),
    )
    theirs = [sums and sums.with_targets(targets) for sums in moved(theirs, b.x, x)]
    pairs = zip(moved(ours, a.x, x), theirs, strict=True)
    return schema, [merged(Sums.__add__, *pair) for pair in pairs]


def closed(schema: Schema, folds: Folds, recipe: Recipe, rows: int) -> tuple[Schema, Folds]:
    """With the dummies that a fit on all the rows at once would have."""
    if schema.x.terms is None or schema.x.source is None:
        return schema, folds
    own = terms.closed(schema.x.terms, recipe, rows)
    x = terms.with_terms(schema.x.source, own, schema.x.state, schema.x.formula)
    return schema._replace(x=x), moved(folds, schema.x, x)


def require_any[Result](result: Result | None) -> Result:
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
    gaps: Gaps
    is_open: bool  # or else the chunks are read like an earlier fit
    # The rest is that of the first chunk with weight, and holds the others' levels and classes.
    number: int = 0
    schema: Schema | None = None
    shape: tuple[int, int, int] = (0, 0, 0)  # the columns of y, the offset and the clusters
    is_sparse: bool = False
    classes: Any = None
    checksums: Any = 0.0

    @classmethod
    def of(cls, part: Piece, k: int, is_open: bool) -> _Survey:
        n = part.X.n_rows
        number = part.chunk.number
        survey = cls(
            n, part.total_weight, [(number, n, part.count)], [None] * k, part.gaps, is_open, number
        )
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
                schema, folds = joined(
                    self.schema, self.folds, other.schema, other.folds, self.is_open
                )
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
        return replace(
            result,
            rows=rows,
            weight=weight,
            sizes=self.sizes + other.sizes,
            gaps=self.gaps + other.gaps,
        )


def _fold_sums(part: Dataset, k: int) -> Folds:
    n = part.X.n_rows
    folds: Iterable[Dataset] = [part][:k]
    if k > 1:
        require_moments(32 * k * (2 + part.X.width + part.y.width) ** 2, part.X.width)
        rows = (share.rows(part.start, n) for share in fold_shares(k))
        if part.is_sparse or part.X.is_coded:
            folds = map(part.subset, rows)
        else:
            folds = map(part.addressable().local, rows)
    with part.naming_faults():
        return [gather(fold)[0].tallied(fold) if fold.count else None for fold in folds]


def survey(source: Source, read: Reader, like: Schema | None, recipe: Recipe, k: int) -> Chunked:
    """Read every chunk once, and keep the sums of `k` folds."""
    first = _piece_reader(read, like, source.starts() if k > 1 else {})
    found = source.fold(lambda chunk: _Survey.of(first(chunk), k, like is None), _Survey.__add__)
    require_rows(found.rows if found else 0, 1)
    assert found is not None
    schema = require_any(found.schema)
    folds = found.folds
    if found.classes is None and not source.by_position:  # each chunk numbered its own classes
        source.require_same_rows(found.checksums)
    if like is None:
        schema, folds = closed(schema, folds, recipe, found.rows)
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
        X=absent_design(found.rows, schema.x),
        y=absent_table(found.rows, targets),
        offset=absent_table(found.rows, offsets) if offsets else None,
        schema=schema,
        weights=None,
        count=count,
        threads=recipe.threads,
        gaps=found.gaps,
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
