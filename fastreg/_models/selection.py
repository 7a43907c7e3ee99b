"""What the cross-validated estimators share: reading `cv`, and the warning about a grid's edge."""

import numbers
import reprlib
import warnings
from typing import Any

import numpy as np

from .._data.chunks.shares import fold_shares
from .._data.dataset import Dataset
from .._solvers.folds import Split, consecutive_splits, simplified
from .._solvers.search import Curve
from ..exceptions import GridEdgeWarning, caller_level

_MOST_FOLDS = 10_000  # of a stream, whose length is not known beforehand


def fold_count(cv: Any) -> int:
    """For rows in chunks, where a row's fold comes from a hash of its number."""
    if cv is not None and not (isinstance(cv, numbers.Integral) and 2 <= int(cv) <= _MOST_FOLDS):
        raise ValueError(
            f"For streams and Dask, cv must be a number of folds from 2 to {_MOST_FOLDS:,}. "
            f"Got {reprlib.repr(cv)}."
        )
    return int(cv or 5)


def read_splits(cv: Any, data: Dataset, X: Any, y: Any, groups: Any) -> list[Split]:
    n = data.X.n_rows
    if cv is None or isinstance(cv, numbers.Integral):
        count = 5 if cv is None else int(cv)
        if not 2 <= count <= n:
            raise ValueError(
                f"cv must be from 2 to the number of rows, n_samples={n}. Got {count}."
            )
        if groups is not None:
            raise ValueError("groups needs a splitter that uses them, such as cv=GroupKFold(5).")
        if not data.in_memory:
            return [(None, share) for share in fold_shares(count)]
        return consecutive_splits(n, count)
    from sklearn.model_selection import check_cv  # slow to import

    rows = np.arange(n)
    y = data.y.read(0, n)[0, 0] if y is None else y  # a formula took it from X
    splits = [(rows[train], rows[test]) for train, test in check_cv(cv).split(X, y, groups)]
    if not splits:
        raise ValueError("cv gave no splits. A generator can be used only once; pass a list.")
    return simplified(splits, n)


def stratified_splits(count: int, data: Dataset) -> list[Split]:
    """scikit-learn's `StratifiedKFold(count)`, for a y of class numbers."""
    from sklearn.model_selection import StratifiedKFold

    codes = data.y.column(0)
    return [(None, test) for _, test in StratifiedKFold(count).split(codes, codes)]


def warn_at_edge(curve: Curve, sides: tuple[int, ...] = (-1, 1), parameter: str = "alpha") -> None:
    """`parameter` is "alpha", or "C" for its reciprocal."""
    if (side := curve.open_edge()) in sides:
        value = curve.alphas[-1 if side < 0 else 0]
        value, side = (1 / value, -side) if parameter == "C" else (value, side)
        remedy = f"Extend {parameter}s, or leave it at its default."
        warn_of_edge(parameter, value, "smallest" if side < 0 else "largest", remedy)


def warn_of_edge(parameter: str, value: float, which: str, remedy: str) -> None:
    warnings.warn(
        f"The best {parameter}, {value:g}, is the {which} of those tried, so a better one may lie "
        f"beyond. {remedy}",
        GridEdgeWarning,
        stacklevel=caller_level(),
    )
