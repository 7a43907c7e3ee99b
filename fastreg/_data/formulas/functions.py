"""The functions that a formula can call: formulaic's, NumPy's, and ours where those mislead."""

import builtins
import inspect
from collections.abc import Callable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS
from formulaic.transforms.contrasts import Contrasts, CustomContrasts
from formulaic.transforms.hashed import md5_to_int

from ..._machine import require_memory
from ..._typing import Array
from ..factors import Categories, categories
from ..labels import plain_labels
from .values import as_column, as_number, as_rows, as_truth, columns_of, is_truth, with_gaps

_FROM_PYTHON = "bool dict float int len list max min pow range round slice sorted str sum tuple zip"
_FROM_NUMPY = (
    "abs sqrt sin cos tan arcsin arccos arctan sinh cosh tanh log1p expm1 minimum maximum pi"
)


def as_categories(data: Any, contrasts: Any = None, *, levels: Any = None) -> Categories:
    """`C` in a formula."""
    if isinstance(data, Categories):
        found = data
    else:
        found = categories(data if isinstance(data, nw.Series) else as_column(data).series)
    if levels is not None:
        found = found.in_order(plain_labels(levels))
    if callable(contrasts) and not isinstance(contrasts, Contrasts):
        contrasts = contrasts()
    elif not isinstance(contrasts, Contrasts | None):
        contrasts = CustomContrasts(contrasts)
    return found._replace(contrasts=contrasts)


def hashed(
    data: Any, levels: int, contrasts: Any = None, *, hash_func: Callable[[str], int] = md5_to_int
) -> Categories:
    """Categories for the values' hashes modulo `levels`."""
    return as_categories(hash_codes(data, levels, hash_func), contrasts)


def hash_codes(data: Any, levels: int, hash_func: Callable[[str], int] = md5_to_int) -> pd.Series:
    codes, values = as_rows(data).factorize()
    return pd.Series(np.array([*(hash_func(str(x)) % levels for x in values), np.nan])[codes])


def identity(data: Any) -> Any:
    return data


def exp10(x: Any) -> Any:
    return 10.0 ** as_number(x)


def lag(data: Any, offset: int = 1, *, k: int | None = None) -> Any:
    return as_rows(data).shift(offset if k is None else k)


def where(condition: Any, chosen: Any, otherwise: Any) -> Any:
    """`np.where`, with a gap where the condition is unknown."""
    if not is_truth(condition):
        condition = as_truth(as_number(condition != 0).mask(pd.isna(condition)))
    result = np.where(condition.fillna(False), as_number(chosen), as_number(otherwise))
    return with_gaps(result, condition.isna().to_numpy())


FUNCTIONS: dict[str, Any] = {
    **{name: getattr(builtins, name) for name in _FROM_PYTHON.split()},
    **{name: getattr(np, name) for name in _FROM_NUMPY.split()},
    **TRANSFORMS,
    "C": as_categories,
    "I": identity,
    "exp10": exp10,
    "hash_codes": hash_codes,
    "hashed": hashed,
    "lag": lag,
    "offset": identity,
}


def is_row_wise(function: Any) -> bool:
    """Whether it is one of ours that treat each row on its own, and know about gaps."""
    return any(function is x for x in (as_categories, hashed, hash_codes, identity, exp10, where))


def is_stateful(function: Any) -> bool:
    """Whether it is a transform of formulaic's that can learn from a column."""
    return getattr(function, "__is_stateful_transform__", False) is True


class Transform:
    """A stateful transform with its arguments, on one column whose gaps stay gaps."""

    def __init__(self, function: Any, data: Any, /, *arguments: Any, **options: Any) -> None:
        columns = columns_of(data)
        if not columns or None not in columns:
            raise TypeError(f"{function.__name__} takes one column of numbers.")
        signature = inspect.signature(function)
        self._options = dict(signature.bind(None, *arguments, **options).arguments)
        del self._options[next(iter(signature.parameters))]
        if "extrapolation" in signature.parameters:  # as in R
            self._options.setdefault("extrapolation", "extend")
        sizes = (self._options.get(name) for name in ("df", "degree"))
        width = max(size if isinstance(size, int) else 1 for size in sizes)
        require_memory(32 * width * len(columns[None]), f"{function.__name__} of {width:,} columns")
        self._function = function
        self._x = columns[None]

    def learn(self, counted: Array) -> dict[str, Any]:
        return self._state_from(self._x[np.isfinite(self._x) & counted])

    def _state_from(self, x: Array, **options: Any) -> dict[str, Any]:
        state: dict[str, Any] = {}
        self._function(x, _state=state, **self._options | options)
        return state

    def fixed_state(self) -> dict[str, Any] | None:
        """Its state, if its arguments settle that: two unlike columns must give the same."""
        lenient = {"extrapolation": "extend"} if "extrapolation" in self._options else {}
        columns = np.linspace(1, 2, 50), np.geomspace(3, 70, 61)
        try:
            first, second = (self._state_from(x, **lenient) for x in columns)
        except ValueError:  # its knots lie outside the bounds that it learnt
            return None
        return first if repr(first) == repr(second) else None

    def apply(self, state: dict[str, Any]) -> Any:
        known = np.flatnonzero(np.isfinite(self._x))
        result = columns_of(self._function(self._x[known], _state=state, **self._options)) or {}
        whole = pd.DataFrame(result, known).reindex(range(len(self._x)))
        whole.loc[np.isinf(self._x)] = np.inf
        return whole.iloc[:, 0] if None in result else whole
