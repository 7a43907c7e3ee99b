"""Stacked or listed problems, as one run of rows."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._typing import Array
from .frames import as_frame


def is_listed(problems: Any) -> bool:
    return isinstance(problems, list | tuple)


def unstack(problems: Any, argument: str, dimensions: tuple[int, ...]) -> tuple[Any, Array]:
    """All rows in turn, and how many each problem has. A problem has one of the `dimensions`."""
    if not is_listed(problems):
        array = np.asanyarray(problems)
        if array.ndim - 1 not in dimensions:
            raise ValueError(
                f"{argument} must be a list of problems, or an array of shape (problems, rows"
                f"{', columns' * (argument == 'X')}), but has shape {array.shape}."
            )
        rows = array.reshape(array.shape[0] * array.shape[1], *array.shape[2:])
        return rows, np.full(len(array), array.shape[1])
    if not problems:
        raise ValueError(f"{argument} holds no problems.")
    first = None if isinstance(problems[0], np.ndarray) else as_frame(problems[0], argument)
    if first is not None and not first[1]:
        frames = [nw.from_native(problem) for problem in problems]
        names = first[0].columns
        for k, frame in enumerate(frames):
            if set(frame.columns) != set(names):
                raise ValueError(f"{argument}[{k}] has other columns than {argument}[0].")
        schemas = [frame.schema for frame in frames]
        mixed = [
            nw.col(x).cast(nw.Float64)
            for x in names
            if len({s[x] for s in schemas}) > 1 and schemas[0][x].is_numeric()
        ]
        frames = [frame.with_columns(mixed) for frame in frames] if mixed else frames
        return nw.concat([frame[names] for frame in frames]), np.array(list(map(len, frames)))
    arrays = list(map(np.asanyarray, problems))
    shape = arrays[0].shape[1:]
    for k, array in enumerate(arrays):
        if array.ndim not in dimensions or array.shape[1:] != shape:
            raise ValueError(
                f"{argument}[{k}] has shape {array.shape}, but every problem needs "
                f"{dimensions[0]} dimension(s) and the same columns."
            )
    join = np.ma.concatenate if np.ma.MaskedArray in set(map(type, arrays)) else np.concatenate
    return join(arrays), np.array(list(map(len, arrays)))
