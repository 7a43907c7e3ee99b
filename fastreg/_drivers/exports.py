"""Many fits as pandas and polars frames. `levels` label the fits, and have `names`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd
lazy import polars as pl

from .._data.labels import plain_labels
from .._typing import Array

_SHOWN = 5


class Index(NamedTuple):
    """The labels of a table's rows."""

    levels: list[Array]
    names: list[Any]
    categories: Sequence[list[str] | None] = ()  # of the first levels; see `polars_categories`

    def crossed(self, labels: list[str], name: str) -> Index:
        """With a row for each of the `labels` in place of each row."""
        inner = np.tile(labels, len(self.levels[0]))
        levels = [*(own.repeat(len(labels)) for own in self.levels), inner]
        return self._replace(levels=levels, names=[*self.names, name])

    def to_pandas(self) -> Any:
        if len(self.levels) > 1:
            return pd.MultiIndex.from_arrays(self.levels, names=self.names)
        return pd.Index(self.levels[0], name=self.names[0], tupleize_cols=False).infer_objects()

    def shown(self) -> tuple[list[int], list[str]]:
        """The first and last few rows, and their labels as text."""
        count = len(self.levels[0])
        rows = sorted({*range(count)[:_SHOWN], *range(count)[-_SHOWN:]})
        texts = (plain_labels(x[rows]) if x.dtype.kind == "M" else x[rows] for x in self.levels)
        return rows, [", ".join(map(str, own)) for own in zip(*texts, strict=True)]


def with_ellipsis(rows: list[list[str]], count: int) -> list[list[str]]:
    """For the rows that `Index.shown` picks of so many."""
    return rows if count == len(rows) else [*rows[:_SHOWN], ["..."] * len(rows[0]), *rows[_SHOWN:]]


def polars_frame(index: Index, columns: list[tuple[str, Any]]) -> Any:
    """Levels without a name are left out. A name that is taken gets an underscore."""
    series = {}
    named = [
        (name, x) for name, x in zip(index.names, index.levels, strict=True) if name is not None
    ]
    for name, values in [*named, *columns]:
        name = str(name)
        while name in series:
            name += "_"
        if isinstance(values, np.ndarray):
            values = values.tolist() if values.dtype == object else _in_a_known_unit(values.ravel())
        series[name] = pl.Series(name, values)
    for name, own in zip(index.names, index.categories, strict=False):
        if own is not None:  # so that the table joins with the frame that it came from
            series[name] = series[name].cast(pl.Enum(own) if own else pl.Categorical)
    return pl.DataFrame(series)


def _in_a_known_unit(values: Array) -> Array:
    is_coarse = values.dtype.kind in "mM" and np.datetime_data(values.dtype)[0] in "hms"
    return values.astype(f"{values.dtype.kind}8[ms]") if is_coarse else values
