"""Stacked or listed problems, as one run of rows."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._typing import Array
from .frames import as_frame
from .series import typed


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
    framed = [None if isinstance(x, np.ndarray) else as_frame(x, argument) for x in problems]
    frames = {k: own[0] for k, own in enumerate(framed) if own and not own[1]}
    if len(frames) == len(problems):
        return _joined(list(frames.values()), argument), np.array(list(map(len, frames.values())))
    if len({tuple(frame.columns) for frame in frames.values()}) > 1:
        raise ValueError(
            f"{argument} mixes arrays, whose columns go by position, with frames whose columns "
            "differ in name or order. Pass only frames, or only arrays."
        )
    lone = [own[0] for own in framed if own and own[1]]
    if len(lone) == len(problems) and typed(lone[0][:, 0]).kind == "categories":
        return _joined(lone, argument)[:, 0], np.array(list(map(len, lone)))
    arrays = list(map(np.asanyarray, problems))
    shape = arrays[0].shape[1:]
    for k, array in enumerate(arrays):
        if array.ndim not in dimensions or array.shape[1:] != shape:
            raise ValueError(
                f"{argument}[{k}] has shape {array.shape}, but every problem needs "
                f"{dimensions[0]} dimension(s) and the same columns."
            )
    join = np.ma.concatenate if np.ma.MaskedArray in set(map(type, arrays)) else np.concatenate
    rows = join(arrays)
    if frames and rows.dtype.kind in "fiub" and not np.ma.isMaskedArray(rows):
        return _named(rows, next(iter(frames.values()))), np.array(list(map(len, arrays)))
    return rows, np.array(list(map(len, arrays)))


def _named(rows: Array, like: Any) -> Any:
    """So that what comes later is matched by name."""
    return nw.from_numpy(rows, list(map(str, like.columns)), backend=like.implementation)


def _joined(frames: list[Any], argument: str) -> Any:
    """With the columns of the first. They are picked by position, since a label may be a number."""
    names = frames[0].columns
    for k, frame in enumerate(frames):
        if frame.implementation is not frames[0].implementation:
            raise TypeError(f"{argument}[{k}] is from another library than {argument}[0]. Use one.")
        if frame.columns != names:
            places = {name: at for at, name in enumerate(frame.columns)}
            if places.keys() != set(names):
                raise ValueError(f"{argument}[{k}] has other columns than {argument}[0].")
            frames[k] = frame[:, [places[name] for name in names]]
    if frames[0].implementation.is_pandas():
        whole = nw.dependencies.get_pandas().concat([x.to_native() for x in frames])
        return nw.from_native(whole.reset_index(drop=True))
    if frames[0].implementation.is_polars():
        natives = [frame.to_native() for frame in frames]
        return nw.from_native(nw.dependencies.get_polars().concat(natives, how="vertical_relaxed"))
    natives = [frame.to_native() for frame in frames]
    return nw.from_native(
        nw.dependencies.get_pyarrow().concat_tables(natives, promote_options="permissive")
    )
