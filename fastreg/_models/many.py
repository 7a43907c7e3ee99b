"""A model and its rows, read once for many fits."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from .._batch.setting import Setting
from .._data.chunks.chunked import Chunked, Piece
from .._data.chunks.sources import Chunk, Source
from .._data.columns import Columns
from .._data.dataset import Dataset, Schema, read_dataset, read_weights, require_same_order
from .._data.factors import FrameColumns
from .._data.groups import Grouping, Groups
from .._data.recipe import Reach
from .._data.table import Table
from .._inference.arguments import check_frequencies, read_request
from .._inference.outcomes import declared_order
from .._machine import thread_count
from .._solvers.glm.fit import Likelihood
from .._solvers.survey import survey
from .._typing import Array
from .elastic_net import ElasticNet
from .least_squares import LinearRegression, Ridge
from .logistic import LogisticRegression
from .polynomial import PolynomialRegression


class Job:
    """`arrange` gives the groups of so many rows. A formula's terms keep within those."""

    def __init__(
        self,
        model: Any,
        X: Any,
        y: Any,
        sample_weight: Any,
        arrange: Callable[[int], Grouping] | None = None,
        reach: Reach | None = None,
    ) -> None:
        known = isinstance(model, LinearRegression | Ridge | ElasticNet | LogisticRegression)
        if not known or isinstance(model, PolynomialRegression):
            raise TypeError(
                "model must be a fastreg LinearRegression, Ridge, Lasso, ElasticNet or "
                f"LogisticRegression, such as fastreg.LinearRegression(), not {model!r:.60}."
            )
        self.model: Any = model
        self.classes: Array | None = None
        self.codes: Array | None = None  # each row's group, if a formula needs it
        if arrange is None:
            self.data: Dataset = self._survey(X)
            return
        if model.formula is not None:
            n = len(FrameColumns(X))
            self.grouping = arrange(n)
            self.codes = self.grouping.groups.codes(n)
            if self.codes.min(initial=0) < 0:
                require_same_order(X=X, sample_weight=sample_weight)
                given = 1.0 if sample_weight is None else sample_weight
                sample_weight = read_weights(given, n, model.missing) * (self.codes >= 0)
        changes = {"groups": self.codes, "reach": reach, "takes_offset": False}
        if isinstance(model, LogisticRegression):
            self.data = self._read_classes(model, X, y, sample_weight, **changes)
        else:
            self.data = _read_targets(model, X, y, sample_weight, None, **changes)
            if not self.data.X.n_rows:
                self.data.require_rows()
            robust = (
                hasattr(model, "cov_type") and read_request(model, None, self.data)[1].is_robust
            )
            if robust and model.positive:
                raise ValueError("Robust errors need a free fit. Set positive=False.")
        if model.formula is None:
            self.grouping = arrange(self.data.X.n_rows)

    def _survey(self, source: Source) -> Chunked:
        model = self.model
        if model._repeats(False):
            raise ValueError(
                "On Dask, fit_groups takes the models that each group's moments determine: no "
                "logistic model and no robust errors. For those, shuffle the frame by its groups "
                "and call fit_groups on each partition."
            )
        reader = model._chunk_reader(source)

        def read(chunk: Chunk, like: Schema | None) -> Piece:
            require_same_order(X=chunk.X, groups=chunk.groups)
            return Piece.of(
                _read_targets(reader, chunk.X, chunk.y, chunk.sample_weight, like), chunk
            )

        return survey(source, read, None, model._has_intercept, 0, thread_count(model.n_jobs))

    def _read_classes(
        self, model: LogisticRegression, X: Any, y: Any, sample_weight: Any, **changes: Any
    ) -> Dataset:
        data, responses, request = model._read_responses(X, y, sample_weight, None, **changes)
        if responses.coupling != "binary":
            raise ValueError(
                "Many logistic fits at once take one y with two classes. Fit y == label for each."
            )
        if request.is_robust and np.isfinite(model.C):
            raise ValueError("Robust errors need C=np.inf: no penalty.")
        if isinstance(model.class_weight, dict):
            data = next(responses.separate(data))
        order = declared_order(responses.classes, data.schema.declared)
        self.classes = responses.classes[order]
        if order[0]:  # the base class is the one that y declares first
            data = data.with_columns(data.X, Table([data.y.column(0)[:, None] == 0], data.X.n_rows))
        return replace(data, schema=data.schema._replace(y=Columns(1, flat=True)))

    def rows(self, target: int) -> Dataset:
        return target_rows(self.data, target, self.model.missing)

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

    def model_for(self, target: int) -> Any:
        if not isinstance(self.model, Ridge) or np.size(self.model.alpha) == 1:
            return self.model
        return clone(self.model).set_params(alpha=float(self.model.alpha[target]))

    def setting(self, target: int) -> Setting:
        model = self.model
        common = Setting(
            "single", model._has_intercept, standardize=getattr(model, "standardize", False),
            frequencies=getattr(model, "weight_type", None) == "frequency",
        )  # fmt: skip
        if getattr(model, "cov_type", "classical") != "classical":
            return common
        if isinstance(model, LogisticRegression):
            alpha, ratio = model._strength(self.data)
            if not alpha and model.class_weight is not None:  # its errors are robust ones
                return common
            tol = min(float(model.tol), np.inf if alpha else Likelihood._field_defaults["tol"])
            l1, l2, most = ratio / model.C, (1 - ratio) / model.C, int(model.max_iter)
            return common._replace(kind="logistic", l1=l1, l2=l2, tol=tol, max_iter=most)
        if isinstance(model, ElasticNet):
            own = model._settings(self.data.schema)
            strength = model.alpha * (1.0 if own.penalty_factor is None else own.penalty_factor)
            return common._replace(
                kind="elastic net" if model.alpha else "single", l1=strength * own.l1_ratio,
                l2=strength * (1 - own.l1_ratio), positive=own.positive, tol=own.tol,
                max_iter=own.max_iter,
            )  # fmt: skip
        alpha = model._problem(self.data.y.width).alpha
        l2 = 0.0 if alpha is None else float(alpha[target])
        return common if model.positive else common._replace(kind="least squares", l2=l2)


def _read_targets(
    model: Any, X: Any, y: Any, sample_weight: Any, like: Schema | None, **changes: Any
) -> Dataset:
    recipe = model._recipe(**changes)
    threads, name = thread_count(model.n_jobs), type(model).__name__
    data = read_dataset(X, y, sample_weight, model.missing, threads, like, name, False, recipe)
    if getattr(model, "weight_type", None) == "frequency":
        check_frequencies(data.weights)
    return data


def target_rows(data: Dataset, target: int, missing: str) -> Dataset:
    """For one target, without the rows where that is missing if such are dropped."""
    y = data.y.select((target, target + 1))
    names = [data.schema.y.names[target] if data.schema.y.names else str(target)]
    own = replace(data.schema.y, width=1, names=names, numbered=data.schema.y.names is None)
    data = replace(data, y=y, schema=data.schema._replace(y=own))
    if missing == "drop" and (gaps := np.isnan(y.read(0, y.n_rows)[0, 0])).any():
        return data.without(gaps)
    return data
