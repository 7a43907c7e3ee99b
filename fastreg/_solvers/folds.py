"""Cross-validation folds: what each trains on, and its errors on the rows it holds out."""

import itertools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._data.dataset import Dataset, NoRows
from .._data.table import Table
from .._kernels import moments
from .._typing import Array
from .gather import gather, gather_columns, require_moments
from .predict import Predictor, error_sums
from .search import require_squarable
from .sums import Sums

Rows = Any  # a slice or indices; for chunks, a `Share`
Split = tuple[Rows | None, Rows]  # (train, test); None trains on all other rows


class Folding(NamedTuple):
    """How to split the rows of a fit."""

    split: Callable[[Dataset], list[Split]]
    consecutive: int = 0  # the number of folds, if each is a run of rows


_EMPTY_FOLD = "cv leaves a fold with no rows of positive weight to train or test on."


@dataclass(frozen=True)
class Fold:
    train: Sums | Dataset
    test: Sums | Dataset

    def mean_squares(self, predictor: Predictor, target: int) -> Array:
        """The weighted mean squared error of each of the predictor's functions for `target`."""
        test = self.test
        count = len(predictor.coef)
        if isinstance(test, Dataset):
            y = test.y.select((target, target + 1))
            column = y.read(0, y.n_rows)[0].T
            used = np.flatnonzero(predictor.coef.any(axis=0))
            if not (test.is_sparse or test.X.is_coded) and 0 < 4 * len(used) < test.X.width:
                predictor = predictor._replace(
                    coef=predictor.coef[:, used], centre=predictor.centre[used]
                )
                test = test.with_columns(test.X.take(used))
            repeated = Table([np.broadcast_to(column, (y.n_rows, count))], y.n_rows)
            errors = error_sums(test.with_columns(test.X, repeated), predictor)
            return errors.residual / errors.weight * errors.unit**2
        d = test.d
        column = test.d + target
        moved = np.einsum("ij,j", predictor.coef, test.shift[1:d] - predictor.centre)
        beta = np.column_stack([predictor.level - test.shift[column] + moved, predictor.coef])
        beta = np.ldexp(beta, test.exponent[:d] - test.exponent[column])
        out = np.empty(count)
        moments.residual_squares(test.values, column, np.ascontiguousarray(beta), out)
        return np.ldexp(out / test.squares[0], 2 * (test.exponent[column] - test.exponent[0]))

    def variances(self) -> Array:
        """Of the held-out targets."""
        test = self.test
        if isinstance(test, Dataset):
            test = gather_columns(test.without_columns())
        require_squarable(deviations := test.deviations()[test.d :], "y")
        return deviations**2


def consecutive_splits(n: int, count: int) -> list[Split]:
    """The folds of scikit-learn's `KFold(count)`."""
    edges = [fold * (n // count) + min(fold, n % count) for fold in range(count + 1)]
    return [(None, slice(*bounds)) for bounds in itertools.pairwise(edges)]


def simplified(splits: Sequence[tuple[Array, Array]], n: int) -> list[Split]:
    """Recognise test sets that share out the rows, each with all the others to train on."""

    def covers(*indices: Array) -> bool:
        counts = np.bincount(np.concatenate(indices), minlength=n)
        return bool((counts == 1).all())

    def compact(rows: Array) -> Rows:
        contiguous = len(rows) and (np.diff(rows) == 1).all()
        return slice(int(rows[0]), int(rows[-1]) + 1) if contiguous else rows

    shared = covers(*(test for _, test in splits)) and all(covers(*split) for split in splits)
    return [(None if shared else compact(train), compact(test)) for train, test in splits]


def make_folds(data: Dataset, splits: list[Split], by_sums: bool) -> tuple[list[Fold], Sums | None]:
    """The folds that hold out any weight, and if `by_sums` the sums of all rows."""
    if data.fold_sums:
        if len(data.fold_sums) < 2:
            raise NoRows(_EMPTY_FOLD)
        others, total = sums_of_others(data.fold_sums)
        return list(map(Fold, others, data.fold_sums, strict=True)), total
    tests = [(train, rows, data.subset(rows)) for train, rows in splits]
    tests = [(train, rows, test) for train, rows, test in tests if test.count]
    trains = [None if train is None else data.subset(train) for train, _, _ in tests]
    shared = all(train is None for train in trains)
    if len(tests) < 1 + shared or not all(train is None or train.count for train in trains):
        raise NoRows(_EMPTY_FOLD)
    with data.naming_faults():
        if not by_sums:
            sums = None
            folds = [
                Fold(train or data.without(rows), test)
                for train, (_, rows, test) in zip(trains, tests, strict=True)
            ]
        else:
            q = 2 + data.X.width + data.y.width
            require_moments(64 * len(tests) * q * (2 + data.X.width), data.X.width)
            held = [gather(test)[0] for _, _, test in tests]
            if shared:
                others, sums = sums_of_others(held)
            else:
                others = [gather(train)[0] for train in trains if train]
                sums = gather(data)[0]
            folds = list(map(Fold, others, held, strict=True))
    return folds, sums


def sums_of_others(parts: Sequence[Sums]) -> tuple[list[Sums], Sums]:
    """For each of two or more parts the sum of the others, and the sum of all.

    Nothing is subtracted: taking a fold with an outlier from the total would leave only noise.
    """
    before = list(itertools.accumulate(parts))
    after = list(itertools.accumulate(parts[:0:-1]))[::-1]
    middle = map(operator.add, before[:-2], after[1:], strict=True)
    return [after[0], *middle, before[-2]], before[-1]
