"""Reading the `cv` of the cross-validated estimators."""

import numbers
import reprlib
from typing import Any

import numpy as np
lazy from sklearn.model_selection import StratifiedKFold, check_cv  # slow to import

from .._data.arguments import Arguments
from .._data.chunks.shares import fold_shares
from .._data.dataset import Dataset, NoRows
from .._solvers.folds import Folding, Split, consecutive_splits, simplified

_MOST_FOLDS = 10_000  # of a stream, whose length is not known beforehand

_PROBED_ROWS = 10**6


def fold_count(cv: Any) -> int:
    """For rows in chunks, where a row's fold comes from a hash of its number."""
    if cv is not None and not (isinstance(cv, numbers.Integral) and 2 <= int(cv) <= _MOST_FOLDS):
        raise ValueError(
            f"For streams and Dask, cv must be a number of folds from 2 to {_MOST_FOLDS:,}. "
            f"Got {reprlib.repr(cv)}."
        )
    return int(cv or 5)


def read_folding(cv: Any, data: Dataset, given: Arguments, stratified: bool = False) -> Folding:
    """One fit's rows are split once, so that resamples share the folds. Many split their own."""
    is_counted = isinstance(cv, numbers.Integral | None)
    stratified &= is_counted

    def split(rows: Dataset, own: Arguments) -> list[Split]:
        splits = _read_splits(cv, rows, own)
        return _stratified(len(splits), rows) if stratified and rows.in_memory else splits

    if not given.for_many:
        splits = split(data, given)
        return Folding(lambda _: splits)
    if not (is_counted or hasattr(cv, "split")) or (is_counted and cv is not None and cv < 2):
        raise ValueError(
            "For many fits cv must be a number of folds from 2, or a splitter. "
            f"Got {reprlib.repr(cv)}."
        )

    if not is_counted:  # a splitter that fails on all rows, as for want of groups, is at fault
        n = min(data.X.n_rows, _PROBED_ROWS)
        next(iter(cv.split(np.empty((n, 0)), np.arange(n) % 2, None)), None)

    def split_own(rows: Dataset) -> list[Split]:
        try:
            return split(rows, Arguments(np.empty((rows.X.n_rows, 0))))
        except ValueError as error:
            raise NoRows(str(error)) from None

    return Folding(split_own, int(cv or 5) if is_counted and not stratified else 0)


def _read_splits(cv: Any, data: Dataset, given: Arguments) -> list[Split]:
    n = data.X.n_rows
    if cv is None or isinstance(cv, numbers.Integral):
        count = 5 if cv is None else int(cv)
        if not 2 <= count <= n:
            raise ValueError(
                f"cv must be from 2 to the number of rows, n_samples={n}. Got {count}."
            )
        if given.groups is not None:
            raise ValueError("groups needs a splitter that uses them, such as cv=GroupKFold(5).")
        if not data.in_memory:
            return [(None, share) for share in fold_shares(count)]
        return consecutive_splits(n, count)
    rows = np.arange(n)
    y = data.y.column(0) if given.y is None else given.y  # a formula took it from X
    pairs = check_cv(cv).split(given.X, y, given.groups)
    splits = [(rows[train], rows[test]) for train, test in pairs]
    if not splits:
        raise ValueError("cv gave no splits. A generator can be used only once; pass a list.")
    return simplified(splits, n)


def _stratified(count: int, data: Dataset) -> list[Split]:
    """scikit-learn's `StratifiedKFold(count)`, for a y of class numbers."""
    codes = data.y.column(0)
    return [(None, test) for _, test in StratifiedKFold(count).split(codes, codes)]
