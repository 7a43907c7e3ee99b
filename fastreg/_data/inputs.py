"""One argument, of any supported kind, as a table with its column names."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .arrays import array_part
from .frames import as_frame, frame_parts
from .sparse import sparse_part
from .table import Part, Table


@dataclass(frozen=True)
class Columns:
    """What an argument's columns were: later input is matched against this."""

    width: int
    names: list[str] | None = None
    numbered: bool = False  # the names came from labels that are not strings
    flat: bool = False  # the argument had one dimension

    @property
    def is_positional(self) -> bool:
        """Whether the labels are only 0, 1, 2 and so on, which pandas gives to any array."""
        return self.numbered and self.names == list(map(str, range(self.width)))

    def label(self, column: int) -> str:
        if self.names is None:
            return str(column)
        return self.names[column] if self.numbered else repr(self.names[column])

    def positions_in(self, other: Columns, argument: str, owner: str) -> list[int] | None:
        """Where these columns stand among `other`, or None to take them as they come."""
        if self.names is not None and other.names is not None and self.names != other.names:
            places = {name: position for position, name in enumerate(other.names)}
            absent = [name for name in self.names if name not in places]
            if not absent:
                return [places[name] for name in self.names]
            if not (self.is_positional or other.is_positional):
                raise ValueError(
                    f"{argument} lacks the columns {listing(list(map(repr, absent)))}, "
                    f"which {owner} was fitted on. Add or rename them."
                )
        if self.width != other.width:
            noun = "features" if argument == "X" else "columns"
            raise ValueError(
                f"{argument} has {other.width} {noun}, but {owner} is expecting "
                f"{self.width} {noun} as input."
            )
        return None


def listing(labels: list[str], limit: int = 10) -> str:
    rest = f" and {len(labels) - limit:,} more" if len(labels) > limit else ""
    return ", ".join(labels[:limit]) + rest


def read_input(
    data: Any, argument: str, like: Columns | None = None, owner: str = ""
) -> tuple[Table, Columns]:
    """Check `data`, and arrange its columns as those of `like`, which `owner` has seen."""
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
        numbered=labels is not None and not all(isinstance(label, str) for label in labels),
        flat=flat,
    )
    positions = like and like.positions_in(columns, argument, owner)
    if framed is None and sparse.issparse(array):
        parts: list[Part] = [sparse_part(array, argument)]
    elif framed is None:
        parts = [array_part(array[:, None] if flat else array, argument, columns.label)]
    else:
        parts = list(frame_parts(frame, positions or range(columns.width), argument))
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
