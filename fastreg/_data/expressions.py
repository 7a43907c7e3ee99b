"""The code in a formula, evaluated by formulaic on the columns that it names."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Callable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._typing import Array
from .factors import (
    Categories,
    categories,
    is_categorical,
    numbers,
    plain_levels,
    position_of,
    seconds,
)
from .frames import is_temporal

_FUNCTIONS = "abs sqrt sin cos tan arcsin arccos arctan sinh cosh tanh log1p expm1 minimum maximum"
LEARNERS = "bs cc cr cs center poly scale standardize"


def rewritten(expression: str) -> ast.Expression:
    """With each name in backticks as a call of Q."""
    quoted = r"""('[^']*'|"[^"]*")|`([^`]*)`"""
    text = re.sub(quoted, lambda match: match[1] or f"Q({match[2]!r})", expression)
    return ast.parse(text, mode="eval")


class _Code(ast.NodeTransformer):
    """An expression that reads columns through calls, and reports what `evaluate` must see.

    Columns are passed by number, so no name from a frame ever becomes code.
    """

    def __init__(self, expression: str) -> None:
        self.names: list[str] = []
        self._calls = 0
        self.text = ast.unparse(self.visit(rewritten(expression)))

    def _column(self, name: str, reader: str = "_column") -> ast.Call:
        self.names.append(name)
        return _call(reader, ast.Constant(len(self.names) - 1))

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return self._column(node.id)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        sides = [_call("_compared", self.visit(side)) for side in (node.left, *node.comparators)]
        return ast.Compare(sides[0], node.ops, list(sides[1:]))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = node.func.id if isinstance(node.func, ast.Name) else None
        if name == "Q":
            return self._column(ast.literal_eval(node.args[0]))
        node.func = node.func if name else self.visit(node.func)
        node.args = list(map(self.visit, node.args))
        node.keywords = list(map(self.visit, node.keywords))
        first: Any = node.args[0] if node.args else None
        if name == "C" and getattr(getattr(first, "func", None), "id", None) == "_column":
            first.func.id = "_labels"
        self._calls += 1
        return _call("_remembered", ast.Constant(f"call {self._calls}"), node)


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name), list(arguments), [])


def variables(expression: str) -> list[str]:
    return _Code(expression).names


def _variable(frame: Any, position: int, labels: bool) -> Any:
    """A column as a pandas series. Integers become floats, which cannot overflow."""
    import pandas as pd

    series = frame[:, position]
    if (labels and not is_temporal(series)) or is_categorical(series.dtype):
        found = categories(series)
        ordered = is_categorical(series.dtype) and nw.is_ordered_categorical(series)
        levels = found.order or found.levels
        column = pd.Series(
            pd.Categorical.from_codes(found.recoded(levels, [], ""), levels, ordered)
        )
        return column if labels or series.dtype != nw.String else column.astype(object)
    if is_temporal(series) and series.dtype != nw.Duration:
        return pd.to_datetime(series.to_pandas()).reset_index(drop=True)
    if is_temporal(series) or (series.dtype == nw.Boolean and not series.null_count()):
        return pd.Series(series.to_numpy())
    values = numbers(frame, position)
    if series.dtype.is_integer() and np.abs(values).max(initial=0) > 2**53:
        return pd.Series(series.to_numpy().astype(np.longdouble))
    return pd.Series(values)


def _series(value: Any) -> Any:
    import pandas as pd

    return nw.from_native(pd.Series(getattr(value, "__wrapped__", value)), series_only=True)


def _as_categories(data: Any, contrasts: Any = None, *, levels: Any = None) -> Categories:
    """`C` in a formula."""
    found = categories(_series(data))
    if levels is not None:
        order = [level for level in levels if level in found.levels]
        found = Categories(
            order, found.recoded(order, [], "C(...)"), order=plain_levels(list(levels))
        )
    return found._replace(contrasts=contrasts() if isinstance(contrasts, type) else contrasts)


def _columns_of(value: Any) -> dict[Any, Array] | None:
    """A result's columns by their keys, with None for a lone one; or None if it is not numeric."""
    import pandas as pd

    names = getattr(getattr(value, "__formulaic_metadata__", None), "column_names", None)
    value = getattr(value, "__wrapped__", value)
    if isinstance(value, dict | pd.DataFrame):
        columns = {key: x for key, x in value.items() if not str(key).startswith("__")}
    elif np.ndim(value) == 2:
        columns = dict(zip(names or range(value.shape[1]), value.T, strict=True))
    elif pd.api.types.is_numeric_dtype(pd.Series(value)):
        columns = {None: value}
    elif is_temporal(series := _series(value)):
        columns = {None: seconds(series)[0, :, 0]}
    else:
        return None
    return {key: np.array(x, np.float64) for key, x in columns.items()}


def _skipping_gaps(transform: Callable[..., Any]) -> Callable[..., Any]:
    """One gap would spoil all that the transform learns."""

    @functools.wraps(transform)
    def apply(data: Any, *arguments: Any, **options: Any) -> Any:
        import pandas as pd

        if not (columns := _columns_of(data)) or None not in columns:
            raise TypeError(f"{transform.__name__} takes one column of numbers.")
        known = np.flatnonzero(~np.isnan(columns[None]))
        result = _columns_of(transform(columns[None][known], *arguments, **options)) or {}
        whole = pd.DataFrame(result, known).reindex(range(len(columns[None])))
        return whole.iloc[:, 0] if None in result else whole

    return apply


def evaluate(
    expression: str, frame: Any, positions: dict[str, int], state: dict[str, Any]
) -> Categories | dict[str, Array]:
    """The categories that an expression gives, or its columns by the suffixes of their names.

    A comparison with a gap is a gap. A call that gives one number, such as a mean, is kept in
    `state` with what the transforms learn.
    """
    import pandas as pd
    from formulaic.transforms import TRANSFORMS
    from formulaic.utils.stateful_transforms import stateful_eval

    code, own, gaps = (
        _Code(expression),
        state.setdefault(expression, {}),
        np.zeros(len(frame), bool),
    )
    functions = TRANSFORMS | {name: getattr(np, name) for name in _FUNCTIONS.split()}
    functions |= {name: _skipping_gaps(TRANSFORMS[name]) for name in LEARNERS.split()}
    functions |= {"C": _as_categories, "pi": np.pi}

    def column(at: int, labels: bool = False) -> Any:
        name = code.names[at]
        if name in functions and (name not in positions or name in ("np", "contr")):
            return functions[name]
        return _variable(frame, position_of(name, positions), labels)

    def compared(value: Any) -> Any:
        if np.shape(value) == gaps.shape:
            gaps[np.asarray(pd.isna(value))] = True
        return value

    def remembered(key: str, value: Any) -> Any:
        if isinstance(value, pd.Timedelta) or (isinstance(value, pd.Timestamp) and not value.tz):
            value = value.to_numpy()
        elif isinstance(value, pd.Timestamp):
            return pd.Timestamp(own.setdefault(key, value.value), tz=value.tz)
        return own.setdefault(key, value) if isinstance(value, np.generic | float | int) else value

    hooks = {
        "_column": column,
        "_labels": functools.partial(column, labels=True),
        "_compared": compared,
        "_remembered": remembered,
    }
    try:
        with np.errstate(all="ignore"):
            value = stateful_eval(code.text, functions | hooks, None, own, None)
    except (ValueError, TypeError, KeyError, NameError, AttributeError, ArithmeticError) as error:
        raise ValueError(f"{expression} cannot be evaluated. {error}") from error
    if isinstance(value, Categories) or (columns := _columns_of(value)) is None:
        found = value if isinstance(value, Categories) else _as_categories(value)
        return found._replace(codes=np.where(gaps, np.int32(-1), found.codes))
    return {
        "" if key is None else f"[{key}]": np.where(gaps, np.nan, x) for key, x in columns.items()
    }
