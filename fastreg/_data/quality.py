"""Warnings about data that can be fitted, but hardly as the user meant."""

import warnings

from .._typing import Array
from ..exceptions import DataQualityWarning, UnseenLevelWarning, caller_level
from .columns import Columns
from .dataset import Dataset
from .table import Table
from .text import variants


def warn_of_spellings(columns: Columns, classes: Array | None = None) -> None:
    levels = {f"column {name!r}": x.levels or [] for name, x in columns.encoded.categories.items()}
    levels["y"] = [] if classes is None else classes.tolist()
    if found := [f"{own} in {name}" for name in levels if (own := variants(levels[name]))]:
        warnings.warn(
            f"Some levels differ only in case or in surrounding spaces: {'; '.join(found[:5])}. "
            "Each counts as a level of its own. If they are the same, give them one spelling.",
            DataQualityWarning,
            stacklevel=caller_level(),
        )


def warn_of_unseen(table: Table, weights: Array | None = None) -> None:
    unseen = table.encoder and table.encoder.unseen
    if unseen and (found := unseen.describe(weights)):
        warnings.warn(
            f"{found} They get the mean effect of the fit's rows.",
            UnseenLevelWarning,
            stacklevel=caller_level(),
        )


def warn_of_lost_rows(data: Dataset) -> None:
    lost, by_column = data.gaps
    if by_column and lost > data.count > 0:
        warnings.warn(
            f'missing="drop" leaves {data.count:,} of {lost + data.count:,} rows.'
            + data.gaps.describe(),
            DataQualityWarning,
            stacklevel=caller_level(),
        )


def warn_of_quality(data: Dataset) -> None:
    """For all the rows of a fit."""
    warn_of_spellings(data.schema.x, data.classes)
    warn_of_lost_rows(data)
