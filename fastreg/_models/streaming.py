"""`fit_stream`, and how a model reads a source of chunks."""

from __future__ import annotations

import inspect
from typing import Any, Self

from sklearn.base import BaseEstimator

from .._data.chunks.chunked import Chunked, Piece
from .._data.chunks.sources import ARGUMENTS, Chunk, Source, needs_rereading
from .._data.chunks.streams import Selection, open_stream
from .._data.dataset import (
    Dataset,
    Schema,
    require_same_order,
    with_offset,
)
from .._data.recipe import Reach, Recipe
from .._inference.arguments import check_frequencies, labelled
from .._machine import thread_count
from .._solvers.survey import survey
from .parameters import check_parameters
from .partitioned import for_workers


class ChunkReading(BaseEstimator):
    """A model's `fit` may get a `Source` for X, and its `_read` then calls `_survey`."""

    formula: str | None
    missing: str
    n_jobs: int | None
    _sees_chunks = False  # whether this is a copy whose every X is part of a whole
    _reads_chunks = False  # and one that reads them for a fit

    @property
    def _has_intercept(self) -> bool:
        raise NotImplementedError

    def _read(
        self, X: Any, y: Any, sample_weight: Any, like: Schema | None = None, **changes: Any
    ) -> Dataset:
        raise NotImplementedError

    def fit_stream(
        self,
        chunks: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        offset: Any = None,
        clusters: Any = None,
        columns: Any = None,
        verbose: bool | None = None,
    ) -> Self:
        """Fit rows that come in chunks. The result is that of one `fit` on all of them.

        Parameters
        ----------
        chunks : iterable, function that returns one, pyarrow Dataset or polars LazyFrame
            Each chunk is a data frame, a tuple (X, y) or (X, y, sample_weight), or a dict of the
            arguments of `fit`. An iterator serves only the models that take one pass.
        y, sample_weight, offset, clusters : str or list of str, optional
            For data frames: the columns that hold these arguments of `fit`.
        columns : list of str, optional
            The columns of X. The default is all others, or those that the formula reads.
        verbose : bool, optional
            Whether to show progress. By default it appears after three seconds.
        """
        check_parameters(self)
        roles = {"y": y, "sample_weight": sample_weight, "offset": offset, "clusters": clusters}
        roles = {role: names for role, names in roles.items() if names is not None}
        return self.fit(open_stream(chunks, Selection(roles, columns, self.formula), verbose))

    def _repeats(self, clustered: bool) -> str | None:
        """What makes a fit take more than one pass, as the start of a sentence."""
        return None

    def _first_pass_folds(self) -> int:
        """For how many folds the first pass over chunks takes the moments."""
        return 0

    def _read_rows(self, chunk: Chunk, like: Schema | None) -> Piece:
        data = self._read(chunk.X, chunk.y, chunk.sample_weight, like)
        part = self._as_piece(data, chunk, 1)
        return (
            self._read_rows(chunk._replace(sample_weight=part.weights), like)
            if part.is_stale
            else part
        )

    def _as_piece(self, data: Dataset, chunk: Chunk, offsets: int | None) -> Piece:
        require_same_order(X=chunk.X, offset=chunk.offset, clusters=chunk.clusters)
        if getattr(self, "weight_type", None) == "frequency":
            check_frequencies(data.weights)
        data = with_offset(
            data, chunk.X, chunk.offset, offsets, self.missing, Recipe(reach=Reach.OWN)
        )
        data, clusters = labelled(chunk.clusters, data, self.missing, ways=2)
        return Piece.of(data, chunk, clusters=clusters)

    def _chunk_reader(self, source: Source) -> Any:
        """An unfitted copy that reads chunks, wherever their tasks run."""
        check_parameters(self)
        reader = type(self)(**self.get_params(deep=False))
        reader._sees_chunks = reader._reads_chunks = True
        return reader if source.in_order else for_workers(reader)

    def _survey(self, source: Source, like: Schema | None = None, k: int | None = None) -> Chunked:
        """The first pass."""
        reader, name = self._chunk_reader(source), type(self).__name__
        refused = set(ARGUMENTS) - {*inspect.signature(self.fit).parameters, *source.extras} | {
            "groups"
        }
        k, once = self._first_pass_folds() if k is None else k, not source.rereadable
        if once and (reason := self._repeats(source.clustered)):
            raise needs_rereading(reason)

        def read(chunk: Chunk, like: Schema | None) -> Piece:
            for argument in refused:
                if getattr(chunk, argument) is not None:
                    raise TypeError(f"{name} takes no {argument}.")
            if once and (reason := reader._repeats(chunk.clusters is not None)):
                raise needs_rereading(reason)
            return reader._read_rows(chunk, like)

        return survey(source, read, like, self._has_intercept, k, thread_count(self.n_jobs))
