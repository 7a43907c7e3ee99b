"""Formulas, which formulaic parses and evaluates. A formula is code; a frame never is."""

from __future__ import annotations

import functools
import re
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._typing import Array
from .columns import Factor, listing
from .factors import Categories, categories, is_categorical, numbers
from .frames import as_frame, is_temporal

_FUNCTIONS = "abs sqrt sin cos tan arcsin arccos arctan sinh cosh tanh log1p expm1 minimum maximum"
_SEES_GAPS = re.compile(r"\b(fillna|isna|notna|isnull|notnull|isnan|nan_to_num|lag|shift|diff)\(")


@functools.lru_cache(maxsize=128)
def parse(formula: str, names: tuple[str, ...]) -> tuple[list[Factor], list[list[Factor]], bool]:
    """The targets, the terms, and whether there is an intercept. A dot stands for `names`."""
    try:
        import formulaic
    except ImportError:
        raise ImportError("formula needs the formulaic package: pip install formulaic") from None
    try:
        parsed = formulaic.Formula(formula, _context={"__formulaic_variables_available__": names})
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        raise ValueError(f"The formula {formula!r} cannot be read. {error}") from None

    def terms_of(side: Any) -> list[list[Factor]]:
        if not isinstance(side, formulaic.SimpleFormula):
            raise ValueError(f"The formula {formula!r} has several parts. Leave out '|'.")
        if any(f.eval_method.value == "literal" and f.expr != "1" for t in side for f in t.factors):
            raise ValueError(f"The formula {formula!r} holds a bare constant. Wrap it in I(...).")
        return [
            [
                Factor(f.expr, f.eval_method.value == "python")
                for f in term.factors
                if f.eval_method.value != "literal"
            ]
            for term in side
        ]

    left, right = (
        terms_of(parsed.lhs) if hasattr(parsed, "lhs") else [],
        terms_of(getattr(parsed, "rhs", parsed)),
    )
    if any(len(term) != 1 for term in left):
        raise ValueError("Join targets with '+', and wrap arithmetic on them in I(...).")
    return [term[0] for term in left], [term for term in right if term], [] in right


def column_positions(frame: Any) -> dict[str, int]:
    return {str(name): position for position, name in enumerate(frame.columns)}


def require_frame(X: Any) -> Any:
    framed = None if isinstance(X, np.ndarray) else as_frame(X, "X")
    if framed is None or framed[1]:
        raise TypeError("This model reads columns by name, so X must be a data frame.")
    return framed[0]


def position_of(name: str, positions: dict[str, int]) -> int:
    if name not in positions:
        raise ValueError(
            f"X lacks the column {name!r}, which the model needs. "
            f"It has {listing(list(map(repr, positions)))}."
        )
    return positions[name]


def _variable(frame: Any, position: int) -> Any:
    """A column for an expression to use. Integers become floats, which cannot overflow."""
    import pandas as pd

    series = frame[:, position]
    if is_categorical(series.dtype):
        found = categories(series)
        return pd.Series(pd.Categorical.from_codes(found.codes, found.levels))
    if is_temporal(series) and series.dtype != nw.Duration:
        return pd.to_datetime(series.to_pandas()).reset_index(drop=True)
    if is_temporal(series) or (series.dtype == nw.Boolean and not series.null_count()):
        return pd.Series(series.to_numpy())
    return pd.Series(numbers(frame, position))


def _as_categories(data: Any, contrasts: Any = None, *, levels: Any = None) -> Categories:
    """`C` in a formula."""
    import pandas as pd

    found = categories(
        nw.from_native(pd.Series(getattr(data, "__wrapped__", data)), series_only=True)
    )
    if levels is not None:
        order = [level for level in levels if level in found.levels]
        found = Categories(order, found.recoded(order, [], "C(...)"))
    return found._replace(contrasts=contrasts() if isinstance(contrasts, type) else contrasts)


def _environment(expression: str, frame: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The functions that an expression may call, and the columns that it mentions."""
    from formulaic.transforms import TRANSFORMS

    functions = TRANSFORMS | {name: getattr(np, name) for name in _FUNCTIONS.split()}
    functions |= {"C": _as_categories, "pi": np.pi}
    words = {*re.findall(r"\w+", expression), *re.findall(r"[`'\"](.*?)[`'\"]", expression)}
    words -= set(re.findall(r"(\w+)\s*[(.]", expression)) & functions.keys()
    positions = column_positions(frame)
    return functions, {name: _variable(frame, positions[name]) for name in words & positions.keys()}


def _columns_of(value: Any) -> dict[str, Any] | None:
    """A result's columns by the suffixes of their names, or None if it is not numeric."""
    import pandas as pd

    names = getattr(getattr(value, "__formulaic_metadata__", None), "column_names", None)
    value = getattr(value, "__wrapped__", value)
    if isinstance(value, dict | pd.DataFrame):
        return {f"[{key}]": x for key, x in value.items() if not str(key).startswith("__")}
    if np.ndim(value) == 2:
        return {
            f"[{key}]": x for key, x in zip(names or range(value.shape[1]), value.T, strict=True)
        }
    return {"": value} if pd.api.types.is_numeric_dtype(pd.Series(value)) else None


def evaluate(expression: str, frame: Any, state: dict[str, Any]) -> Categories | dict[str, Array]:
    """The categories that an expression gives, or its columns by the suffixes of their names.

    Rows with a gap are held back, since one would spoil what a transform learns and would pass a
    comparison as False. They stay gaps, unless the expression is about gaps or other rows.
    """
    from formulaic.utils.stateful_transforms import stateful_eval

    (functions, used), complete = _environment(expression, frame), np.ones(len(frame), bool)
    for column in [] if _SEES_GAPS.search(expression) else used.values():
        complete &= column.notna().to_numpy()
    if not complete.all():
        used = {name: column[complete] for name, column in used.items()}
    try:
        with np.errstate(all="ignore"):
            value = stateful_eval(
                expression, functions | {"Q": used.__getitem__} | used, None, state, None
            )
    except NameError as error:
        raise ValueError(
            f"X lacks the column {error.name!r}, and no function has that name."
        ) from None
    except (ValueError, TypeError, KeyError, AttributeError, ArithmeticError) as error:
        raise ValueError(f"{expression} cannot be evaluated. {error}") from error
    if isinstance(value, Categories) or (columns := _columns_of(value)) is None:
        found = value if isinstance(value, Categories) else _as_categories(value)
        codes = np.full(len(frame), -1, np.int32)
        codes[complete] = found.codes
        return found._replace(codes=codes)
    result = np.full((len(columns), len(frame)), np.nan)
    for row, column in zip(result, columns.values(), strict=True):
        row[complete] = np.asarray(column, np.float64)
    return dict(zip(columns, result, strict=True))


def response(formula: str, X: Any, y: Any, state: dict[str, Any]) -> Any:
    """The y that the left side of `formula` names, or the given one if it has none."""
    frame = require_frame(X)
    positions = column_positions(frame)
    targets = parse(formula, tuple(positions))[0]
    if not targets:
        return y
    if y is not None:
        raise ValueError("The formula names its target, so pass no y; or leave out its left side.")
    if len(targets) == 1 and not targets[0].is_code:
        return frame[:, position_of(targets[0].expression, positions)].to_native()
    import pandas as pd

    columns: dict[str, Array] = {}
    for name, is_code, *_ in targets:
        value = (
            evaluate(name, frame, state)
            if is_code
            else {"": numbers(frame, position_of(name, positions))}
        )
        if isinstance(value, Categories):
            return np.array([*value.levels, None], object)[value.codes]
        columns |= {name + suffix: column for suffix, column in value.items()}
    if len(columns) == 1:
        return columns.popitem()[1]
    return pd.DataFrame(columns, X.index if isinstance(X, pd.DataFrame) else None)
