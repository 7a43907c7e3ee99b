"""Predictions and scores on Dask collections."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any

from .._data.arguments import Arguments
from .._data.chunks.partitions import is_dask, map_rows, partitioned
from .._data.chunks.sources import Chunk
from .._data.dataset import NoRows
from .._data.encoding import Encoder
from .._solvers.survey import require_any


def for_workers(model: Any) -> Any:
    """A copy for tasks. Dask runs one on each core, so by default each takes one thread."""
    own = copy.copy(model)
    own.n_jobs = model.n_jobs or 1
    own._sees_chunks = True
    return own


def lazily[Method: Callable[..., Any]](predict: Method) -> Method:
    """For a Dask X, `predict` returns a Dask collection."""

    @functools.wraps(predict)
    def wrapper(self: Any, X: Any, *others: Any, **named: Any) -> Any:
        if not is_dask(X):
            return predict(self, X, *others, **named)
        self._require_fitted()
        own = for_workers(self)
        _require_own_rows(own, X)
        arguments = inspect.signature(predict).bind(self, X, *others, **named).arguments
        del arguments["self"]
        return map_rows(functools.partial(_call, own, predict.__name__), arguments)

    return wrapper  # type: ignore[return-value]


def _require_own_rows(model: Any, X: Any) -> None:
    """At once, where Dask's made-up rows show what a partition's would only later."""
    like = model._schema.x.encoded
    if like.formula is not None and hasattr(X, "columns"):
        Encoder(X._meta_nonempty, model._reading, like).require_reach(like.terms)


def _call(model: Any, method: str, /, **arguments: Any) -> Any:
    return getattr(model, method)(**arguments)


def by_partition[Record](
    model: Any, measure: Callable[..., Record], given: Arguments
) -> list[Record]:
    """`measure(model, rows)` for each partition that has weight, or just for all rows."""
    model._require_fitted()
    if not is_dask(given.X):
        return [measure(model, model._read_scored(given))]
    own = for_workers(model)

    def task(chunk: Chunk) -> list[Record] | None:
        try:
            return [measure(own, own._read_scored(chunk.given))]
        except NoRows:
            return None

    source = partitioned(given, model._schema.x.encoded.formula).X
    return require_any(source.fold(task, list.__add__))
