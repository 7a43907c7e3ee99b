"""The parts of a formula that are not columns of X: its left side, and its offsets."""

from typing import Any

import numpy as np
lazy import pandas as pd

from ..._typing import Array
from ..columns import Factor
from ..encoding import Encoder
from ..factors import Categories
from .parsing import parse


def response(formula: str, encoder: Encoder, y: Any) -> Any:
    """The y that the left side of `formula` names, or the given one if it has none."""
    targets = parse(formula).targets
    if not targets:
        return y
    if y is not None:
        raise ValueError("The formula names its target, so pass no y; or leave out its left side.")
    if len(targets) == 1 and not targets[0].is_code:
        return encoder.columns.as_given(targets[0].expression).to_native()
    columns: dict[str, Array] = {}
    for target in targets:
        value = encoder.values(target)
        if isinstance(value, Categories) and len(targets) == 1:
            labels = np.array([*value.levels, None], object)[value.codes]
            order = _class_order(value)
            return labels if order is None else pd.Categorical(labels, order)
        columns |= {target.expression + end: x for end, x in _numeric(target, encoder).items()}
    return columns.popitem()[1] if len(columns) == 1 else pd.DataFrame(columns)


def _class_order(classes: Categories) -> list[Any] | None:
    """Any base that the contrasts name comes first."""
    if classes.contrasts is None:
        return classes.order
    order = classes.order or classes.levels
    base = getattr(classes.contrasts, "base", None)
    if base not in order:
        raise ValueError(f"On the left side, contrasts can only name a base class among {order}.")
    return [base, *(label for label in order if label != base)]


def offset(formula: str, encoder: Encoder) -> Array:
    """The sum of the formula's offsets, (rows, columns)."""
    parts = (_numeric(factor, encoder).values() for factor in parse(formula).offsets)
    return sum(np.column_stack(list(columns)) for columns in parts)  # type: ignore[return-value]


def _numeric(factor: Factor, encoder: Encoder) -> dict[str, Array]:
    if isinstance(value := encoder.values(factor), Categories):
        raise ValueError(f"{factor.expression} holds text or categories, where numbers are needed.")
    return value
