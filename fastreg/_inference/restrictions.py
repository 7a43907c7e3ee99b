"""The hypothesis of a Wald test, as the user gives it."""

from typing import Any

import numpy as np

from .._data.columns import listing
from .._machine import quiet_blas
from .._typing import Array
from .covariance import directions


def read_restrictions(R: Any, q: Any, terms: list[str]) -> tuple[Array, Array]:
    names = [R] if isinstance(R, str) else R
    if np.ndim(names := np.array(names, object)) == 1 and all(isinstance(x, str) for x in names):
        if unknown := [repr(name) for name in names if terms.count(name) != 1]:
            raise ValueError(
                f"R names {listing(unknown)}, but each name must match one of the terms: "
                f"{listing(terms)}."
            )
        R = names[:, None] == np.array(terms, object)
    try:
        R = np.array(R, np.float64, ndmin=2)
        q = np.array(q, np.float64, ndmin=1)
    except TypeError, ValueError:
        raise ValueError("R must be a matrix of numbers or term names, and q numbers.") from None
    if R.ndim != 2 or not len(R) or R.shape[1] != len(terms):
        raise ValueError(
            f"R must have a row for each restriction and {len(terms)} columns, for the terms "
            f"{listing(terms)}, but has shape {R.shape}."
        )
    if q.shape not in ((1,), (len(R),)):
        raise ValueError(f"q must have one value for each of the {len(R)} rows of R, or just one.")
    if not (np.isfinite(R).all() and np.isfinite(q).all()):
        raise ValueError("R and q must be finite.")
    with quiet_blas(len(R)):
        if np.linalg.matrix_rank(directions(directions(R.T).T)) < len(R):
            raise ValueError("The rows of R depend on each other. Remove the redundant ones.")
    return R, q
