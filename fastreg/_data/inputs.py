"""One argument, of any supported kind, as a table with its column names."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from .arrays import array_part
from .columns import Columns
from .encoding import Encoder
from .frames import NotNumeric, as_frame, frame_parts
from .polynomials import expanded
from .recipe import Recipe
from .sparse import sparse_part
from .table import Part, Table


def read_input(
    data: Any,
    argument: str,
    like: Columns | None = None,
    recipe: Recipe = Recipe(),
    encoder: Encoder | None = None,
) -> tuple[Table, Columns]:
    """Check `data`, and arrange its columns as those of `like`, which a fit has seen.

    An X that needs encoding is read by `recipe`, or by an `encoder` that has begun on it.
    """
    if like is not None and recipe.extends and like.encoded.categories:
        encoder = encoder or Encoder(data, recipe, like.encoded)
        like = encoder.extend(like)
        recipe = recipe._replace(extends=False)
    if like is not None and like.expansion is not None:
        table = read_input(data, argument, like.source, recipe, encoder)[0]
        return expanded(table, like.expansion), like
    if like is not None and like.terms is not None:
        return (encoder or Encoder(data, recipe, like)).table(like), like
    by_name = bool(like and like.names and not like.is_positional)
    framed = None if type(data) is np.ndarray else as_frame(data, argument, with_index=by_name)
    own = None  # the positions of a frame's columns, if some have another role
    if framed is None:
        array = _as_array(data, argument)
        shape = array.shape
        flat = array.ndim == 1
        labels = None
    else:
        frame, flat = framed
        shape, labels = (frame.shape[:1], None) if flat else (frame.shape, frame.columns)
        if recipe.reserved and labels is not None:
            own = [at for at, label in enumerate(labels) if str(label) not in recipe.reserved]
            labels = [labels[at] for at in own]
            shape = shape[0], len(own)
    if recipe.formula is None or not recipe.reserved:
        _check_shape(shape, argument)
    columns = Columns(
        width=1 if flat else shape[1],
        names=None if labels is None else list(map(str, labels)),
        numbered=labels is not None and not all(issubclass(x, str) for x in set(map(type, labels))),
        flat=flat,
    )
    if recipe.formula is not None or recipe.terms:
        return (encoder or Encoder(data, recipe)).encode(columns)
    positions = like and like.positions_in(columns, argument, recipe.owner)
    if framed is None and sparse.issparse(array):
        parts: list[Part] = [sparse_part(array, argument)]
    elif framed is None:
        parts = [array_part(array[:, None] if flat else array, argument, columns.label)]
    else:
        chosen: Sequence[int] = positions or range(columns.width)
        try:
            parts = list(frame_parts(frame, [own[j] for j in chosen] if own else chosen, argument))
        except NotNumeric:
            if argument != "X" or like is not None:
                raise
            return Encoder(data, recipe).encode(columns)
    return Table(parts, shape[0]), like or columns


def _as_array(data: Any, argument: str) -> Any:
    if isinstance(data, np.ndarray):
        return data
    if sparse.issparse(data):
        if argument not in ("X", "G"):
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
            "data with np.asarray(X).reshape(-1, 1) for one column, or .reshape(1, -1) for one "
            "row. A series that has a name is taken as one column."
        )
    if len(shape) not in (1, 2):
        raise ValueError(f"{argument} must have one or two dimensions, but has shape {shape}.")
    if shape[1:] == (0,):
        raise ValueError(
            f"{argument} has 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        )
