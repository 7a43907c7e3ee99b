"""What the cross-validated estimators share: reading `cv`, and the warning about a grid's edge."""

import numbers
import warnings
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from .._data.dataset import Dataset
from .._solvers.folds import Split, consecutive_splits, simplified
from .._solvers.search import Curve
from ..exceptions import GridEdgeWarning, caller_level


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
        return consecutive_splits(n, count)
    rows = np.arange(n)
    splits = [(rows[train], rows[test]) for train, test in check_cv(cv).split(X, y, groups)]
    if not splits:
        raise ValueError("cv gave no splits. A generator can be used only once; pass a list.")
    return simplified(splits, n)


def warn_at_edge(curve: Curve, sides: tuple[int, ...] = (-1, 1)) -> None:
    if (side := curve.open_edge()) in sides:
        which, alpha = ("smallest", curve.alphas[-1]) if side < 0 else ("largest", curve.alphas[0])
        warnings.warn(
            f"The best alpha, {alpha:g}, is the {which} of those tried, so a better one may lie "
            "beyond. Extend alphas, or leave it at its default.",
            GridEdgeWarning,
            stacklevel=caller_level(),
        )
