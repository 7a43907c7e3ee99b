"""One argument, of any supported kind, as a table with its column names."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from .._typing import Array
from .arrays import array_part
from .columns import Columns
from .encoding import Recipe, encode, encode_like
from .formulas import require_frame
from .frames import NotNumeric, as_frame, frame_parts
from .polynomials import expanded
from .sparse import sparse_part
from .table import Part, Table


def read_input(
    data: Any,
    argument: str,
    like: Columns | None = None,
    owner: str = "",
    recipe: Recipe | None = None,
    kept: Array | None = None,
) -> tuple[Table, Columns]:
    """Check `data`, and arrange its columns as those of `like`, which `owner` has seen.

    An X that is new, and needs encoding, is read by `recipe` with the levels of the `kept` rows.
    """
    if like is not None and like.expansion is not None:
        return expanded(read_input(data, argument, like.source, owner)[0], like.expansion), like
    if like is not None and like.terms is not None:
        return encode_like(require_frame(data), like), like
    framed = None if type(data) is np.ndarray else as_frame(data, argument)
    if framed is None:
        array = _as_array(data, argument)
        shape, flat, labels = array.shape, array.ndim == 1, None
    else:
        frame, flat = framed
        shape, labels = (frame.shape[:1], None) if flat else (frame.shape, frame.columns)
    _check_shape(shape, argument)
    columns = Columns(
        width=1 if flat else shape[1],
        names=None if labels is None else list(map(str, labels)),
        numbered=labels is not None and not all(issubclass(x, str) for x in set(map(type, labels))),
        flat=flat,
    )
    if recipe is not None and (recipe.formula is not None or recipe.terms):
        return encode(require_frame(data), columns, recipe, kept)
    positions = like and like.positions_in(columns, argument, owner)
    if framed is None and sparse.issparse(array):
        parts: list[Part] = [sparse_part(array, argument)]
    elif framed is None:
        parts = [array_part(array[:, None] if flat else array, argument, columns.label)]
    else:
        try:
            parts = list(frame_parts(frame, positions or range(columns.width), argument))
        except NotNumeric:
            if argument != "X" or like is not None:
                raise
            return encode(frame, columns, recipe or Recipe(), kept)
    return Table(parts, shape[0]), like or columns


def _as_array(data: Any, argument: str) -> Any:
    if isinstance(data, np.ndarray):
        return data
    if sparse.issparse(data):
        if argument != "X":
            raise TypeError(f"Only X may be sparse. Pass {argument}.toarray().")
        return data
    try:
        if isinstance(data, list | tuple) and len(data) and isinstance(data[0], np.ma.MaskedArray):
            return np.ma.stack(data)
        return np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{argument} must have rows of equal length. {error}") from None


def _check_shape(shape: tuple[int, ...], argument: str) -> None:
    if argument == "X" and len(shape) != 2:
        raise ValueError(
            f"X must have two dimensions, rows and columns, but has shape {shape}. Reshape your "
            "data with X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
        )
    if len(shape) not in (1, 2):
        raise ValueError(f"{argument} must have one or two dimensions, but has shape {shape}.")
    if shape[1:] == (0,):
        raise ValueError(
            f"{argument} has 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        )
