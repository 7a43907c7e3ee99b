"""How a model reads a source of chunks."""

from __future__ import annotations

import inspect
from typing import Any

from .._data.chunks.chunked import Chunked, Piece
from .._data.chunks.sources import ARGUMENTS, Chunk, Source, needs_rereading
from .._data.dataset import Dataset, Schema
from .._data.reading import require_same_order, with_offset
from .._data.recipe import Reach, Recipe
from .._inference.arguments import check_frequencies, labelled
from .._machine import thread_count
from .._solvers.survey import survey
from .parameters import check_parameters
from .partitioned import for_workers


def read_chunk(model: Any, data: Dataset, chunk: Chunk, offsets: int | None) -> Piece:
    """The chunk's X, y and weights in `data`, with its offset and clusters."""
    require_same_order(X=chunk.X, offset=chunk.offset, clusters=chunk.clusters)
    if model._has_frequencies:
        check_frequencies(data.weights)
    data = with_offset(data, chunk.X, chunk.offset, offsets, model.missing, Recipe(reach=Reach.OWN))
    data, clusters = labelled(chunk.clusters, data, model.missing, ways=2)
    return Piece.of(data, chunk, clusters=clusters)


def chunk_reader(model: Any, source: Source) -> Any:
    """An unfitted copy that reads chunks, wherever their tasks run."""
    check_parameters(model)
    reader = type(model)(**model.get_params(deep=False))
    reader._sees_chunks = reader._reads_chunks = True
    return reader if source.in_order else for_workers(reader)


def survey_source(
    model: Any, source: Source, like: Schema | None = None, folds: int | None = None
) -> Chunked:
    """The first pass, which takes the moments of so many `folds`."""
    reader = chunk_reader(model, source)
    name = type(model).__name__
    taken = {*inspect.signature(model.fit).parameters, *source.extras} - {"groups"}
    folds = model._first_pass_folds() if folds is None else folds
    once = not source.rereadable
    if once and (reason := model._repeats(source.clustered)):
        raise needs_rereading(reason)

    def read(chunk: Chunk, like: Schema | None) -> Piece:
        for argument in ARGUMENTS:
            if argument not in taken and getattr(chunk, argument) is not None:
                raise TypeError(f"{name} takes no {argument}.")
        if once and (reason := reader._repeats(chunk.clusters is not None)):
            raise needs_rereading(reason)
        return reader._read_rows(chunk, like)

    return survey(source, read, like, model._has_intercept, folds, thread_count(model.n_jobs))
