"""From the user's X, y, weights and offset to a `Dataset`, checked against each other."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._typing import Array
from .chunks.sources import Source
from .columns import Columns
from .dataset import Dataset, Schema
from .encoding import Encoder
from .finite import complete_rows, describe_fault, require_finite
from .formulas import sides
from .formulas.parsing import parse
from .inputs import read_input
from .recipe import Recipe
from .table import Table


def read_dataset(
    X: Any,
    y: Any,
    sample_weight: Any,
    missing: str,
    threads: int,
    like: tuple[Any, ...] | None = None,
    owner: str = "",
    whole_y: bool = True,
    recipe: Recipe = Recipe(),
    as_numbers: Callable[[Any], Any] | None = None,
) -> Dataset:
    """Check all that needs no pass over X; the kernels find NaN and infinity as they go.

    `like` begins with any columns of X and of y to match. Unless `whole_y`, a missing target drops
    no row: the caller takes the targets one by one. `as_numbers` converts a y of labels.
    """
    like_x, like_y = like[:2] if like else (None, None)
    formula = like_x.encoded.formula if like_x else recipe.formula
    encoder = None
    target = y
    if formula is not None:
        encoder = Encoder(X, recipe, like_x and like_x.encoded)
        if like_x is None and sample_weight is not None:
            counted = read_weights(sample_weight, len(encoder.columns), missing) > 0
            encoder.recipe = recipe._replace(
                counted=counted if counted.any() and not counted.all() else None
            )
        target = sides.response(formula, encoder, y)
    if target is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None.")
    features, x_columns = read_input(X, "X", like_x, owner, recipe, encoder)
    targets, y_columns = read_input(
        as_numbers(target) if as_numbers else target, "y", like_y, owner
    )
    n = features.n_rows
    _require_length(targets, "y", n)
    weights = None if sample_weight is None else read_weights(sample_weight, n, missing)
    if type(y) is not np.ndarray or sample_weight is not None:
        require_same_order(X=X, y=y, sample_weight=sample_weight)
    count = n if weights is None else int(np.count_nonzero(weights))
    data = Dataset(features, targets, Schema(x_columns, y_columns), weights, count, threads)
    if like_x is None and x_columns.learns:
        known = (encoder.recipe if encoder else recipe).counted
        data = data.replaced(learnt_from=n if known is None else int(known.sum()))
    if missing == "drop":
        complete = complete_rows(features, threads)
        complete &= complete_rows(targets, threads) if whole_y or targets.width == 1 else True
        data = data if complete.all() else data.without(~complete)
    if not data.is_stale:
        return data
    assert data.weights is not None
    recipe = recipe._replace(counted=data.weights > 0)
    return read_dataset(
        X, y, data.weights, missing, threads, like, owner, whole_y, recipe, as_numbers
    )


def with_offset(
    data: Dataset, X: Any, offset: Any, width: int | None, missing: str, recipe: Recipe = Recipe()
) -> Dataset:
    """`data` with any offset. Chunks come with their own."""
    if isinstance(X, Source):
        return data
    found = read_offset(data.schema.x, X, offset, data.X.n_rows, width, recipe)
    if found is None:
        return data
    table, columns = found
    if missing == "drop" and not (complete := complete_rows(table, data.threads)).all():
        data = data.without(~complete)
    require_finite(table, "offset", columns, data.threads, data.weights)
    schema = data.schema._replace(has_offset=not _is_nothing(offset))
    return data.replaced(offset=table, schema=schema)


def read_offset(
    like: Columns, X: Any, offset: Any, n: int, width: int | None, recipe: Recipe = Recipe()
) -> tuple[Table, Columns] | None:
    """The sum of `offset` and of those in the formula, if there is any."""
    found = None
    if not _is_nothing(offset):
        if isinstance(offset, numbers.Real):
            offset = np.full(n if width in (None, 1) else (n, width), float(offset))
        require_same_order(X=X, offset=offset)
        found = read_input(offset, "offset")
        _require_length(found[0], "offset", n)
    if like.formula is not None and parse(like.formula).offsets:
        total = sides.offset(like.formula, Encoder(X, recipe, like))
        total = total if found is None else total + found[0].read(0, n)[0].T
        found = Table([total], n), Columns(total.shape[1], flat=total.shape[1] == 1)
    if found is not None and width is not None:
        require_offsets(found[0].width, width)
    return found


def _is_nothing(offset: Any) -> bool:
    return offset is None or (isinstance(offset, numbers.Real) and offset == 0)


def require_offset(schema: Schema, offset: Any) -> None:
    """For predictions and scores."""
    if schema.has_offset and offset is None:
        raise ValueError(
            "The fit had an offset, so these rows need one too. Pass offset=..., or offset=0 for "
            "an exposure of one. In a formula, offset(log(exposure)) travels with the frame, "
            "through cross-validation too."
        )


def require_offsets(given: int, scores: int) -> None:
    if given != scores:
        raise ValueError(
            f"offset must have one column for each of the model's {scores} scores, but has {given}."
        )


def _require_length(table: Table, argument: str, n: int) -> None:
    if table.n_rows != n:
        raise ValueError(
            f"X has {n:,} rows but {argument} has {table.n_rows:,}: inconsistent numbers of "
            "samples. They must have the same length."
        )


def require_same_order(**arguments: Any) -> None:
    """Rows are paired by position, which would be wrong for pandas objects in another order."""
    pandas = nw.dependencies.get_pandas()
    kinds = () if pandas is None else (pandas.DataFrame, pandas.Series)
    indexed = [(name, data.index) for name, data in arguments.items() if isinstance(data, kinds)]
    for name, index in indexed[1:]:
        first, reference = indexed[0]
        if is_reordered(index, reference):
            raise ValueError(
                f"{first} and {name} have the same index labels in a different order. Put them "
                f"in the same order, or pass {name}.to_numpy() to pair by position."
            )


def is_reordered(index: Any, reference: Any) -> bool:
    if index.equals(reference) or not (index.isin(reference).all() and reference.isin(index).all()):
        return False
    return index.tolist() != reference.tolist()  # equal labels may differ in their type


def read_weights(sample_weight: Any, n: int, missing: str) -> Array:
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(n, float(sample_weight))
    table, columns = read_input(sample_weight, "sample_weight")
    if not columns.flat:
        raise ValueError("sample_weight must have one dimension, with one weight for each row.")
    _require_length(table, "sample_weight", n)
    part = table.parts[0]
    if isinstance(part, np.ndarray) and part.ndim == 2:
        weights = np.ascontiguousarray(part[:, 0], np.float64)
    else:
        weights = table.read(0, n)[0, 0]
    if n and not (weights.min() >= 0 and weights.max() < math.inf):
        if missing == "drop":
            weights = np.where(np.isnan(weights), 0.0, weights)
        for row in np.flatnonzero(~(weights >= 0) | np.isinf(weights))[:1]:
            problem = "a negative value" if weights[row] < 0 else describe_fault(weights[row])
            raise ValueError(
                f"sample_weight contains {problem} in row {row}. "
                "Weights must be finite and not negative."
            )
    return weights
