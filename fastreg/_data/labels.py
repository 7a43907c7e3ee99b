"""Labels of any type, as whole numbers that tell them apart."""

import datetime
import decimal
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .._machine import by_pieces
from .._typing import Array
from .arrow_text import arrow_text_keys
from .frames import as_frame
from .numbering import MANY_ROWS, Labels, distinct_values, numbered
from .series import declared_codes, label_array, plain_storage


def _sort_of(label: Any) -> int:
    """Text, dates, durations, or anything else."""
    sorts = str, datetime.date | np.datetime64, datetime.timedelta | np.timedelta64, object
    return next(at for at, sort in enumerate(sorts) if isinstance(label, sort))


def concatenated(a: Array, b: Array) -> Array:
    """As objects if their kinds differ, so that NumPy rounds no integer and makes no text."""
    kinds = {a.dtype.kind, b.dtype.kind}
    if a.size and b.size and len(kinds) > 1 and _sort_of(a[0]) != _sort_of(b[0]):
        raise TypeError(
            f"A column mixes labels of two types, such as {a[:1].item()!r} in one chunk and "
            f"{b[:1].item()!r} in another. Give it one type when you read it."
        )
    if len(kinds) > 1 and kinds & set("mM"):  # as objects, fine times would turn into ticks
        a, b = (
            x if x.dtype.kind in "mM" else np.array(list(map(as_numpy_time, x))) for x in (a, b)
        )
    return np.concatenate([a, b], dtype=None if a.dtype.kind == b.dtype.kind else object)


def sorted_union(a: Array, b: Array) -> Array:
    kinds = {a.dtype.kind, b.dtype.kind}
    numeric = kinds <= set("biuf") and ("f" in kinds or np.result_type(a, b).kind != "f")
    both = np.concatenate([a, b]) if numeric else concatenated(a, b)
    return LabelColumns(both, "y").in_order(0, None, "y")[0]


def plain_labels(labels: Any) -> list[Any]:
    """Python's numbers and text, equal for equal labels whatever their type, unit or zone was.

    Dates become text in ISO's form, in UTC if they have a zone, and durations become seconds.
    """
    kind = labels.dtype.kind if isinstance(labels, np.ndarray) else "O"
    if kind == "M":
        return np.datetime_as_string(labels, "auto").tolist()
    if kind in "iubU":
        return labels.tolist()
    if kind == "O" and set(map(type, labels := list(labels))) <= {str, int}:
        return labels
    return list(map(_plain_label, labels.tolist() if kind == "f" else labels))


def label_tuples(columns: Sequence[Array]) -> list[tuple[Any, ...]]:
    """The plain labels of each row."""
    return list(zip(*map(plain_labels, columns), strict=True))


def _plain_label(label: Any) -> Any:
    if type(label) in (str, int):
        return label
    if isinstance(label, datetime.date | np.datetime64):
        return plain_labels(np.array([as_numpy_time(label)]))[0]
    if isinstance(label, datetime.timedelta | np.timedelta64):
        label = as_numpy_time(label) / np.timedelta64(1, "s")
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, decimal.Decimal) and label.is_finite():
        exact = label == int(label) or decimal.Decimal(repr(float(label))) == label
        return (int if label == int(label) else float)(label) if exact else str(label.normalize())
    if isinstance(label, float) and label.is_integer():
        return int(label)
    return label if isinstance(label, int | float) else str(label)


def as_numpy_time(time: Any) -> Any:
    """A date, in UTC if it has a zone, or a duration; with all the digits that pandas keeps."""
    if hasattr(time, "to_numpy"):
        return time.to_numpy()
    if isinstance(time, datetime.timedelta | np.timedelta64):
        return np.timedelta64(time)
    if getattr(time, "tzinfo", None) is not None:
        time = time.astimezone(datetime.UTC).replace(tzinfo=None)
    return np.datetime64(time)


def places_among(labels: Array, classes: Array) -> Array:
    """Where each label stands among the classes, or -1."""
    places = {label: place for place, label in enumerate(plain_labels(classes))}
    return np.array([places.get(label, -1) for label in plain_labels(labels)], np.int32)


class Totals(NamedTuple):
    """A row of sums for each distinct label, which may have several columns."""

    keys: list[Array]
    sums: Array

    def __add__(self, other: Totals) -> Totals:  # type: ignore[override]
        keys = list(map(concatenated, self.keys, other.keys, strict=True))
        own = len(self.sums)
        labels = functools.reduce(
            Labels.crossed, (LabelColumns(key, "clusters").numbered(None)[0] for key in keys)
        )
        sums = np.zeros((labels.size, self.sums.shape[1]))
        sums[labels.codes[:own]] = self.sums
        sums[labels.codes[own:]] += other.sums
        firsts = labels.firsts()
        return Totals([key[firsts] for key in keys], sums)


def _is_missing(label: Any) -> bool:
    return label is None or type(label).__name__ == "NAType" or bool(label != label)


def _as_integers(values: Array) -> Array | None:
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int32)
    return whole.astype(np.int64) if (whole == values).all() else None


def _widened(values: Array, threads: int) -> Array:
    """As int64. The cast makes any true byte 1."""
    if values.dtype == np.int64:
        return values
    keys = np.empty(len(values), np.int64)
    by_pieces(lambda own: np.copyto(keys[own], values[own], "unsafe"), len(values), threads)
    return keys


def _array_keys(values: Array, argument: str, threads: int) -> tuple[Array, Array | None]:
    """An integer for each row that tells labels apart, and which rows have no label."""
    missing = np.ma.getmaskarray(values) if np.ma.isMaskedArray(values) else None
    values = np.asarray(values)
    kind = values.dtype.kind
    if kind in "iub":
        return _widened(values, threads), missing
    if kind == "c":
        raise ValueError(f"Complex data not supported: {argument} holds complex numbers.")
    if kind == "f" and (whole := _as_integers(values)) is not None:
        return whole, missing  # which number faster, being close together
    if kind == "f":  # adding zero turns -0.0 into 0.0
        keys = np.add(values, 0.0, dtype=np.float64).view(np.int64)
        absent = np.isnan(values)
    elif kind in "mM":
        keys = values.astype(np.int64)
        absent = np.isnat(values)
    else:
        items = values.tolist()
        try:
            numbers = {label: number for number, label in enumerate(dict.fromkeys(items))}
        except TypeError as error:
            raise TypeError(f"{argument} holds a value that cannot be a label: {error}.") from None
        keys = np.fromiter(map(numbers.__getitem__, items), np.int64, len(items))
        absent = np.fromiter(map(_is_missing, numbers), bool, len(numbers))[keys]
    return keys, absent if missing is None else absent | missing


def _text_keys(text: Any, threads: int) -> tuple[Array, Array | None]:
    missing = text.is_null().to_numpy() if text.null_count else None
    return _widened(arrow_text_keys(text, threads), threads), missing


def _series_keys(series: Any, argument: str, threads: int) -> tuple[Array, Array | None]:
    native = series.to_native()
    if len(series) > MANY_ROWS and series.dtype == nw.String:
        if series.implementation.is_pyarrow():
            return _text_keys(native, threads)
        if getattr(native.dtype, "storage", None) == "pyarrow":
            return _text_keys(native.array.__arrow_array__(), threads)
    if series.implementation.is_pandas() and not series.dtype.is_integer():
        if native.dtype == bool:
            return _array_keys(native.to_numpy(), argument, threads)
        keys = native.factorize()[0]
        return keys, keys < 0
    if series.dtype in (nw.String, nw.Categorical, nw.Enum) and series.implementation.is_polars():
        series = nw.from_native(
            series.cast(nw.Categorical).to_native().to_physical(), series_only=True
        )
    elif series.dtype in (nw.String, nw.Categorical):
        codes = [native.dictionary_encode().combine_chunks().indices]
        series = nw.from_native(
            nw.dependencies.get_pyarrow().chunked_array(codes), series_only=True
        )
    if not series.null_count():
        return _array_keys(series.to_numpy(), argument, threads)
    # Nulls would make the library round large integers to float64.
    filled = series.fill_null(0) if series.dtype.is_integer() else series
    keys, absent = _array_keys(filled.to_numpy(), argument, threads)
    nulls = series.is_null().to_numpy()
    return keys, nulls if absent is None else nulls | absent


class LabelColumns:
    """The columns of an argument that labels each of `n` rows."""

    def __init__(self, data: Any, argument: str, n: int | None = None, threads: int = 1) -> None:
        self._threads = threads
        framed = None if isinstance(data, np.ndarray) else as_frame(data, argument)
        if framed is not None:
            frame: nw.DataFrame[Any] = framed[0]
            self.dimensions = 2 - framed[1]
            self.names = (
                [getattr(data, "name", None) or argument]
                if framed[1]
                else list(map(str, frame.columns))
            )
            self._sources: list[Any] = list(map(plain_storage, frame.iter_columns()))
            length = len(frame)
            columns = [_series_keys(s, argument, threads) for s in self._sources]
        else:
            # As objects, so that NumPy does not merge 1 and "1", or turn NaN into text.
            array = (
                np.array(data, object) if isinstance(data, list | tuple) else np.asanyarray(data)
            )
            if array.ndim not in (1, 2):
                raise ValueError(
                    f"{argument} must hold one label for each row, but has shape {array.shape}."
                )
            length = len(array)
            self.dimensions = array.ndim
            self.names = (
                [argument] if array.ndim == 1 else [f"{argument}{j}" for j in range(array.shape[1])]
            )
            _require_length(argument, length, n, array.shape)
            self._sources = list(array.T) if array.ndim == 2 else [array]
            columns = [_array_keys(column, argument, threads) for column in self._sources]
        _require_length(argument, length, n, (length, len(columns)))
        self.n = length
        self._keys = [keys for keys, _ in columns]
        absent = [missing for _, missing in columns if missing is not None and missing.any()]
        self.missing: Array | None = np.logical_or.reduce(absent) if absent else None

    def __len__(self) -> int:
        return len(self._keys)

    def declared(self) -> list[Any] | None:
        """The labels of the first column, if its type gives them an order."""
        source = self._sources[0]
        found = None if isinstance(source, np.ndarray) else declared_codes(source)
        return None if found is None else plain_labels(label_array(found[1]))

    def polars_categories(self) -> list[list[str] | None]:
        """For each column: those of an Enum, none for a Categorical, and else None."""
        kinds = [
            x.dtype if hasattr(x, "implementation") and x.implementation.is_polars() else None
            for x in self._sources
        ]
        levelled = nw.Enum | nw.Categorical
        return [
            list(getattr(x, "categories", ())) if isinstance(x, levelled) else None for x in kinds
        ]

    def numbered(self, kept: Array | None) -> list[Labels]:
        """Each column's labels for the `kept` rows, or for all."""
        return [
            numbered(keys if kept is None else keys[kept], self._threads) for keys in self._keys
        ]

    def values(self, column: int, rows: Array) -> Array:
        """The labels of some rows that have one."""
        source = self._sources[column]
        some = source[rows]
        values = np.asarray(some) if isinstance(source, np.ndarray) else label_array(some)
        if values.dtype == bool:
            return values.view(np.uint8) != 0
        if values.dtype == object and len(set(map(type, items := values.tolist()))) == 1:
            plain = np.array(items)
            return plain if plain.ndim == 1 and (plain == values).all() else values
        return values

    def keys(self, labels: Labels, columns: Sequence[int], kept: Array | None) -> list[Array]:
        """What each of the `kept` rows' `labels` stands for in some columns."""
        rows = labels.firsts() if kept is None else kept[labels.firsts()]
        return [self.values(column, rows) for column in columns]

    def distinct(
        self, column: int, kept: Array | None, sorter: Callable[[Array], Array] | None = None
    ) -> tuple[Array, Array]:
        """A column's distinct labels, and the place among them of each `kept` row."""

        def values(rows: Array) -> Array:
            return self.values(column, rows if kept is None else kept[rows])

        keys = self._keys[column]
        return distinct_values(keys if kept is None else keys[kept], self._threads, values, sorter)

    def in_order(self, column: int, kept: Array | None, argument: str) -> tuple[Array, Array]:
        """`distinct`, with the labels sorted."""

        def sorter(values: Array) -> Array:
            try:
                return np.argsort(values, kind="stable")
            except TypeError:
                kinds = ", ".join(sorted({type(value).__name__ for value in values}))
                message = f"{argument} mixes labels of types {kinds}. Use one type."
                raise TypeError(message) from None

        return self.distinct(column, kept, sorter)


def _require_length(argument: str, length: int, n: int | None, shape: tuple[int, ...]) -> None:
    if n not in (None, length):
        raise ValueError(
            f"X has {n:,} rows but {argument} has shape {shape}. Give one label for each row, "
            "with several kinds of label as columns."
        )
