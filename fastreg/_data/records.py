"""Rows as Python objects: dicts as frames, and a quick way through a few plain rows."""

import importlib.util
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._typing import Array
from .columns import Columns

_FEW_ROWS = 32
_NUMBERS = {float, int, bool, np.float64, np.float32, np.int64, np.int32, np.bool_}
_EXACT = 2**53  # any whole number up to this is a float64


def _is_listed(X: Any) -> bool:
    return isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], Mapping)


def is_records(X: Any) -> bool:
    return _is_listed(X) or (isinstance(X, Mapping) and not hasattr(X, "shape"))  # as DOK has


def framed(X: Any, wanted: Collection[str] | None = None) -> Any:
    """A named series, a dict of values or of columns, or a list of dicts as a frame.

    Keys that are not `wanted` may hold anything.
    """
    if hasattr(type(X), "to_frame"):
        return X if getattr(X, "name", None) in (None, "") else X.to_frame()
    if not is_records(X):
        return X
    if _is_listed(X):
        if not all(isinstance(row, Mapping) for row in X):
            raise TypeError("X mixes dicts with other rows. Give each row as a dict.")
        names = dict.fromkeys(name for row in X for name in row)
        X = {name: [row.get(name) for row in X] for name in names}
    if wanted is not None and any(str(name) in wanted for name in X):
        X = {name: x for name, x in X.items() if str(name) in wanted}
    if nested := [x for x in X.values() if isinstance(x, Mapping)]:  # as from pandas' to_dict
        rows = dict.fromkeys(row for x in nested for row in x)
        X = {name: list(map(x.get, rows)) if isinstance(x, Mapping) else x for name, x in X.items()}
    lengths = {len(values) for values in X.values() if np.ndim(values)}
    if len(lengths) > 1:
        raise ValueError(f"The columns of X differ in length: {sorted(lengths)}.")
    n = max(lengths, default=1)
    columns = {str(name): x if np.ndim(x) else [x] * n for name, x in X.items()}
    libraries = filter(importlib.util.find_spec, ("pandas", "polars", "pyarrow"))
    return nw.from_dict(columns, backend=next(libraries, "pandas")).to_native()  # type: ignore[arg-type]


class Entries(NamedTuple):
    """Each row's one entry in each term: (rows, terms)."""

    columns: Array
    values: Array


def _records(X: Any) -> list[Any]:
    """A mapping for each row, if X has just a few."""
    if isinstance(X, dict) or _is_listed(X):
        return [X] if isinstance(X, dict) else X[: _FEW_ROWS * (len(X) <= _FEW_ROWS)]
    if nw.dependencies.is_pandas_dataframe(X) and len(X) <= _FEW_ROWS:
        names = X.columns.tolist()
        rows = X.to_numpy(object).tolist() if len(set(names)) == len(names) else []
    elif nw.dependencies.is_polars_dataframe(X) and len(X) <= _FEW_ROWS:
        names = X.columns
        rows = X.rows()
    else:
        return []
    return [dict(zip(names, row, strict=True)) for row in rows]


def plain_entries(X: Any, like: Columns) -> Entries | None:
    """For a few rows of numbers and known levels. Anything else takes the general way."""
    plan = like.plain_terms
    records = _records(X) if plan else []
    columns = []
    values = []
    try:
        for record in records:
            for name, start, first, places in plan:
                value = record[name]
                if places is not None:
                    place = places[value] - first
                    columns.append(start + max(place, 0))
                    values.append(place >= 0)
                elif type(value) in _NUMBERS and -_EXACT <= value <= _EXACT:
                    columns.append(start)
                    values.append(value)
                else:
                    return None
    except KeyError, TypeError, IndexError:
        return None
    shape = len(records), len(plan)
    return (
        Entries(np.reshape(columns, shape), np.array(values, float).reshape(shape))
        if values
        else None
    )
