"""Stacked or listed problems, as one run of rows."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from .._typing import Array
from .arguments import Arguments
from .columns import listing
from .frames import as_frame
from .series import Column, plain_storage, typed


def is_listed(problems: Any) -> bool:
    return isinstance(problems, list | tuple)


def is_shared(values: Any, dimensions: int) -> bool:
    """Whether they have just the `dimensions` of one problem's, or are a number."""
    if is_listed(values):
        return bool(values) and np.ndim(values[0]) == dimensions - 1
    return len(np.shape(values)) in (0, dimensions)


def in_turn(values: Any, argument: str, lengths: Array) -> Any:
    """For problems with so many rows: all their values in turn, from each one's or shared ones."""
    if np.isscalar(values):
        return values
    if is_shared(values, 1):
        if (lengths != len(values)).any():
            raise ValueError(
                f"{argument} has one dimension, so all problems share it, but its {len(values):,} "
                f"rows are not the {lengths[lengths != len(values)][0]:,} of each problem."
            )
        count = len(lengths)
        is_plain = type(values) is np.ndarray
        values = np.broadcast_to(values, (count, len(values))) if is_plain else [values] * count
    rows, own = unstack(values, argument, (1, 2))
    if len(own) != len(lengths):
        raise ValueError(f"X has {len(lengths):,} problems but {argument} has {len(own):,}.")
    for k in np.flatnonzero(own != lengths)[:1]:
        raise ValueError(
            f"Problem {k} has {lengths[k]:,} rows in X but {own[k]:,} in {argument}. The problems "
            "are the first axis."
        )
    return rows


def with_a_row_for_each_problem(
    given: Arguments, names: list[str] | None = None
) -> tuple[Arguments, list[str]]:
    """Frames have a column for each, matched by any of the `names` that y has or had in a fit."""
    for role in ("y", "sample_weight", "offset"):
        value = getattr(given, role)
        found = None if isinstance(value, np.ndarray) else as_frame(value, role)
        if found is None or found[1]:
            continue
        places = {str(name): at for at, name in enumerate(found[0].columns)}
        names = list(places) if role == "y" and not names else names
        values = found[0].to_numpy().T
        if names and not places.keys().isdisjoint(names):
            if lacking := [repr(name) for name in names if name not in places]:
                raise ValueError(f"{role} has no column for the problems {listing(lacking)}.")
            values = values[[places[name] for name in names]]
        given = given._replace(**{role: values})
    return given, names or []


def require_paired_rows(given: Arguments) -> None:
    """`require_same_order` within each problem, whose arguments may be listed or shared."""
    blanks: dict[str, Any] = dict.fromkeys(given.named)
    given = given._replace(**blanks)
    listed = {role: x for role, x in given.present.items() if is_listed(x) and x}
    listed = {role: x for role, x in listed.items() if any(hasattr(own, "iloc") for own in x)}
    given.require_same_order()
    for problem in zip(*listed.values(), strict=False):
        given._replace(**dict(zip(listed, problem, strict=True))).require_same_order()


def repeated_rows(X: Any, names: list[str], count: int) -> tuple[Any, Array]:
    """As `unstack` for so many copies of X. A frame keeps only its columns among any `names`."""
    found = None if isinstance(X, np.ndarray) else as_frame(X, "X")
    if found is None:
        return unstack([X] * count, "X", (2,))
    frame = found[0]
    kept = [at for at, name in enumerate(frame.columns) if str(name) in names]
    rows = np.tile(np.arange(len(frame)), count)
    return (frame[:, kept] if kept else frame)[rows].to_native(), np.full(count, len(frame))


def all_in_turn(given: Arguments, lengths: Array) -> Arguments:
    """`in_turn` for all but X, which is unstacked already, and the names of its columns."""
    roles = [role for role in given.present if role not in ("X", *given.named)]
    return given._replace(**{x: in_turn(getattr(given, x), x, lengths) for x in roles})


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
    if any(map(sparse.issparse, problems)):
        raise TypeError(f"{argument} lists sparse matrices. Stack them, and call fit_groups.")
    arrays = list(map(_as_array, problems))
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


def _as_array(problem: Any) -> Array:
    """NumPy would turn a gap among text into the text "nan"."""
    array = np.asanyarray(problem)
    return np.array(problem, object) if array.dtype.kind == "U" and is_listed(problem) else array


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
    _require_like_kinds(frames, argument)
    natives = [frame.to_native() for frame in frames]
    if frames[0].implementation.is_pandas():
        whole = nw.dependencies.get_pandas().concat(natives, ignore_index=True)
        # Columns whose categories differ come out as their values.
        levelled = {x for own in natives for x, kind in own.dtypes.items() if kind == "category"}
        return nw.from_native(whole.astype(dict.fromkeys(levelled, "category")))
    if frames[0].implementation.is_polars():
        return nw.from_native(nw.dependencies.get_polars().concat(natives, how="vertical_relaxed"))
    arrow = nw.dependencies.get_pyarrow()
    if any(native.schema != natives[0].schema for native in natives):
        columns = ([plain_storage(x).to_native() for x in own.iter_columns()] for own in frames)
        natives = [arrow.table(own, names) for own in columns]
    return nw.from_native(arrow.concat_tables(natives, promote_options="permissive"))


def _require_like_kinds(frames: list[Any], argument: str) -> None:
    """A library would find some type for any two, and change what one of them means."""
    types = zip(*(frame.schema.dtypes() for frame in frames), strict=True)
    for at in [at for at, own in enumerate(types) if len(set(own)) > 1]:
        columns = (typed(frame[:, at]) for frame in frames)
        kinds = {_described(column) for column in columns if column.kind != "gaps"}
        if len(kinds) > 1:
            raise TypeError(
                f"Column {frames[0].columns[at]!r} of {argument} holds "
                f"{' and '.join(sorted(kinds))} in different problems. Give it one type."
            )


def _described(column: Column) -> str:
    zone = getattr(column.series.dtype, "time_zone", None)
    alike = {"booleans": "numbers", "categories": "text"}
    return f"dates in {zone}" if zone else alike.get(column.kind, column.kind)
