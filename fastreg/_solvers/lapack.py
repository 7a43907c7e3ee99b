"""LAPACK's routines report failure in a number, which must not go unread."""

from typing import Any

from numpy.linalg import LinAlgError
from scipy.linalg import lapack

from .._typing import Array


def checked(routine: str, *arguments: Any, **options: Any) -> list[Any]:
    """The results of a routine, without its `info`."""
    *results, info = getattr(lapack, routine)(*arguments, **options)
    if info:
        raise LinAlgError(
            f"LAPACK's {routine} failed with info={info}. Rescale columns of extreme size, or "
            "remove nearly dependent ones."
        )
    return results


def cholesky_or_none(matrix: Array) -> Array | None:
    """The upper factor, unless `matrix` is not positive definite. It is used up."""
    upper, info = lapack.dpotrf(matrix, overwrite_a=True)
    # OpenBLAS lets a NaN through, which then reaches the last pivot.
    return upper if info == 0 and upper[-1, -1] > 0 else None
