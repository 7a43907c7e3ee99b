"""A model and its rows, read once for many fits."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._data.arguments import Arguments
from .._data.cells import Cells, occupied, row_cells
from .._data.chunks.chunked import Chunked, Piece
from .._data.chunks.sources import Chunk, Source
from .._data.dataset import Dataset, Schema, require_rows
from .._data.factors import FrameColumns
from .._data.groups import Grouping, Groups
from .._data.quality import warn_of_quality
from .._data.reading import read_weights
from .._data.recipe import Reach
from .._estimators.streaming import chunk_reader
from .._problems.problem import Problem
from .._solvers.survey import survey
from .._typing import Array

Weigh = Callable[[Array, int, Array | None], Array]  # from cells, their count and weights


class Job:
    """`arrange` gives the groups of so many rows. A formula's terms keep within those."""

    def __init__(
        self,
        model: Any,
        given: Arguments,
        arrange: Callable[[int], Grouping] | None = None,
        reach: Reach | None = None,
    ) -> None:
        if not getattr(model, "_fits_many", False):
            raise TypeError(
                "model must be a fastreg LinearRegression, Ridge, Lasso, ElasticNet, "
                "LogisticRegression, PoissonRegressor or GammaRegressor, such as "
                f"fastreg.LinearRegression(), not {model!r:.60}."
            )
        self.model: Any = model
        self.errors = model._errors
        self.codes: Array | None = None  # each row's group, if a formula needs it
        if arrange is None:
            self.data: Dataset = self._survey(given.X)
            self.problem: Problem = model._problem(self.data.schema)
            warn_of_quality(self.data)
            return
        given.require_same_order()
        if model.formula is not None:
            n = len(FrameColumns(given.X))
            self.grouping = arrange(n)
            self.codes = self.grouping.groups.codes(n)
            if self.codes.min(initial=0) < 0:
                weights = 1.0 if given.sample_weight is None else given.sample_weight
                weights = read_weights(weights, n, model.missing) * (self.codes >= 0)
                given = given._replace(sample_weight=weights)
        data = model._read(given, groups=self.codes, reach=reach, takes_offset=False, whole_y=False)
        require_rows(data.X.n_rows, 1)
        warn_of_quality(data)
        data, problem = model._pose(data, given)
        self.data, self.problem = problem.for_many(data)
        model._read_errors(self.data, self.problem)
        if model.formula is None:
            self.grouping = arrange(self.data.X.n_rows)

    def _survey(self, source: Source) -> Chunked:
        model = self.model
        if model._repeats(False):
            raise ValueError(
                "On Dask, fit_groups takes the models that each group's moments determine: no "
                "likelihood and no robust errors. For those, shuffle the frame by its groups "
                "and call fit_groups on each partition."
            )
        reader = chunk_reader(model, source)

        def read(chunk: Chunk, like: Schema | None) -> Piece:
            return Piece.of(reader._read(chunk.given, like, whole_y=False), chunk)

        return survey(source, read, None, model._recipe(), 0)

    def rows(self, target: int) -> Dataset:
        return target_rows(self.data, target, self.model.missing)

    def cells(self, weigh: Weigh) -> list[list[Cells] | None]:
        """Each fit's weights for the levels: one set for all targets, unless their rows differ."""
        columns = self.data.schema.x.encoded
        encoder = self.data.X.encoder
        if encoder is None or not columns.categories:
            return [None]
        weights = [self.rows(target).weights for target in range(self.data.y.width)]
        weights = weights[:1] if all(own is self.data.weights for own in weights) else weights
        found = row_cells(columns, encoder.codes)
        return [
            [
                occupied(Cells(names, codes, weigh(cells, codes.shape[1], own)))
                for names, codes, cells in found
            ]
            for own in weights
        ]

    def balanced(self, data: Dataset, groups: Groups) -> Dataset:
        """With class weights that balance each group on its own, if the model asks for them."""
        if not isinstance(getattr(self.model, "class_weight", None), str):
            return data
        n = data.X.n_rows
        cells = 2 * (1 + groups.codes(n)) + data.y.read(0, n)[0, 0].astype(np.int64)
        totals = np.bincount(cells, data.weights, 2 * (1 + groups.size)).reshape(-1, 2)
        factors = totals.mean(axis=1, keepdims=True) / np.where(totals > 0, totals, 1)
        return data.reweighted(
            factors.ravel()[cells] * (1.0 if data.weights is None else data.weights)
        )


def target_rows(data: Dataset, target: int, missing: str) -> Dataset:
    """For one target, without the rows where that is missing if such are dropped."""
    y = data.y.select((target, target + 1))
    names = [data.schema.y.names[target] if data.schema.y.names else str(target)]
    own = replace(data.schema.y, width=1, names=names, numbered=data.schema.y.names is None)
    data = data.replaced(y=y, schema=data.schema._replace(y=own))
    if missing == "drop" and (gaps := np.isnan(y.read(0, y.n_rows)[0, 0])).any():
        return data.without(gaps)
    return data
