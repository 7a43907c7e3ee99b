"""Decorators that let a model's methods take Dask collections."""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from .._data.chunks.partitions import Partitions, is_dask, map_rows
from .._data.chunks.sources import ARGUMENTS, Chunk
from .._data.dataset import NoRows
from .._data.encoding import Encoder
from .._data.formulas.parsing import needed_columns
from .._solvers.survey import require_any

Method = TypeVar("Method", bound=Callable[..., Any])
Record = TypeVar("Record")


def for_workers(model: Any) -> Any:
    """A copy for tasks. Dask runs one on each core, so by default each takes one thread."""
    own = copy.copy(model)
    own.n_jobs = model.n_jobs or 1
    own._sees_chunks = True
    return own


def partitions(formula: str | None, arguments: dict[str, Any]) -> Partitions:
    """Of the arguments that hold rows, without the columns that a formula does not read."""
    X = arguments["X"]
    if formula is not None and hasattr(X, "columns"):
        needed = needed_columns(formula, list(map(str, X.columns)), [])
        X = X[[name for name in X.columns if str(name) in needed]]
    return Partitions({name: arguments.get(name) for name in ARGUMENTS} | {"X": X})


def _arguments(method: Callable[..., Any], *given: Any, **named: Any) -> dict[str, Any]:
    return dict(list(inspect.signature(method).bind(*given, **named).arguments.items())[1:])


def fits_partitions(fit: Method) -> Method:
    """`fit` gets a source in place of a Dask X, and it holds the other arguments too."""

    @functools.wraps(fit)
    def wrapper(self: Any, X: Any, *others: Any, **named: Any) -> Any:
        if not is_dask(X):
            return fit(self, X, *others, **named)
        return fit(self, partitions(self.formula, _arguments(fit, self, X, *others, **named)))

    return wrapper  # type: ignore[return-value]


def lazily(predict: Method) -> Method:
    """For a Dask X, `predict` returns a Dask collection."""

    @functools.wraps(predict)
    def wrapper(self: Any, X: Any, *others: Any, **named: Any) -> Any:
        if not is_dask(X):
            return predict(self, X, *others, **named)
        self._require_fitted()
        own = for_workers(self)
        _require_own_rows(own, X)
        arguments = _arguments(predict, self, X, *others, **named)
        return map_rows(functools.partial(_call, own, predict.__name__), arguments)

    return wrapper  # type: ignore[return-value]


def _require_own_rows(model: Any, X: Any) -> None:
    """At once, where Dask's made-up rows show what a partition's would only later."""
    like = model._schema.x.encoded
    if like.formula is not None and hasattr(X, "columns"):
        Encoder(X._meta_nonempty, model._reading, like).require_reach(like.terms)


def _call(model: Any, method: str, /, **arguments: Any) -> Any:
    return getattr(model, method)(**arguments)


def by_partition(model: Any, measure: Callable[..., Record], **arguments: Any) -> list[Record]:
    """`measure(model, **arguments)` for each partition that has weight, or just for all rows."""
    model._require_fitted()
    if not is_dask(arguments["X"]):
        return [measure(model, **arguments)]
    own = for_workers(model)
    names = list(arguments)

    def task(chunk: Chunk) -> list[Record] | None:
        try:
            return [measure(own, **{name: getattr(chunk, name) for name in names})]
        except NoRows:
            return None

    source = partitions(model._schema.x.encoded.formula, arguments)
    return require_any(source.fold(task, list.__add__))
