"""Formulas, which formulaic parses. A formula is code; a frame never is."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .._typing import Array
from .columns import Factor
from .expressions import evaluate, variables
from .factors import Categories, numbers, position_of
from .frames import as_frame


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
    # formulaic cannot always tell which columns the left side uses, and a dot must not have them.
    used = {x for ((name, is_code, *_),) in left for x in (variables(name) if is_code else [name])}
    if used & set(names):
        return parse(formula, tuple(name for name in names if name not in used))
    return [term[0] for term in left], [term for term in right if term], [] in right


def column_positions(frame: Any) -> dict[str, int]:
    return {str(name): position for position, name in enumerate(frame.columns)}


def require_frame(X: Any) -> Any:
    framed = None if isinstance(X, np.ndarray) else as_frame(X, "X")
    if framed is None or framed[1]:
        raise TypeError("This model reads columns by name, so X must be a data frame.")
    return framed[0]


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
            evaluate(name, frame, positions, state)
            if is_code
            else {"": numbers(frame, position_of(name, positions))}
        )
        if isinstance(value, Categories):
            return np.array([*value.levels, None], object)[value.codes]
        columns |= {name + suffix: column for suffix, column in value.items()}
    if len(columns) == 1:
        return columns.popitem()[1]
    return pd.DataFrame(columns, X.index if isinstance(X, pd.DataFrame) else None)
