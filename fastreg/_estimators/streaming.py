"""How a model reads a source of chunks."""

import inspect
from typing import Any

from .._data.chunks.chunked import Chunked, Piece
from .._data.chunks.sources import Chunk, Source, needs_rereading
from .._data.dataset import Schema
from .._solvers.survey import survey
from .parameters import check_parameters
from .partitioned import for_workers


def chunk_reader(model: Any, source: Source) -> Any:
    """An unfitted copy that reads chunks, wherever their tasks run."""
    check_parameters(model)
    reader = type(model)(**model.get_params(deep=False))
    reader._sees_chunks = reader._reads_chunks = True
    return reader if source.in_order else for_workers(reader)


def survey_source(
    model: Any, source: Source, like: Schema | None = None, folds: int | None = None, **changes: Any
) -> Chunked:
    """The first pass, which takes the moments of so many `folds`. `changes` are to the recipe."""
    reader = chunk_reader(model, source)
    name = type(model).__name__
    taken = {*inspect.signature(model.fit).parameters} - {"groups"} | {*source.extras}
    folds = model._first_pass_folds() if folds is None else folds
    once = not source.rereadable
    if once and (reason := model._repeats(source.clustered)):
        raise needs_rereading(reason)

    def read(chunk: Chunk, like: Schema | None) -> Piece:
        for argument in chunk.given.present.keys() - taken:
            raise TypeError(f"{name} takes no {argument}.")
        if once and (reason := reader._repeats(chunk.given.clusters is not None)):
            raise needs_rereading(reason)
        return Piece.of(reader._read(chunk.given, like, **changes), chunk)

    return survey(source, read, like, model._recipe(), folds)
