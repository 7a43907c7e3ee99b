"""What each constructor parameter may be, declared once for all estimators."""

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

Rule = tuple[Callable[[Any], bool], str]


def _one_of(*options: str) -> Rule:
    return (
        lambda value: isinstance(value, str) and value in options,
        "one of " + ", ".join(map(repr, options)),
    )


def _is_penalty(value: Any) -> bool:
    if isinstance(value, float):
        return 0 <= value < np.inf
    array = np.asarray(value)
    return (
        array.ndim <= 1 and array.dtype.kind in "fiu" and all(0 <= x < np.inf for x in array.flat)
    )


def _is_job_count(value: Any) -> bool:
    return value is None or (isinstance(value, numbers.Integral) and value != 0)


_FLAG: Rule = (lambda value: isinstance(value, bool | np.bool_), "True or False")
_RULES: dict[str, Rule] = {
    "alpha": (_is_penalty, "a finite number that is not negative, or one for each target"),
    "fit_intercept": _FLAG,
    "missing": _one_of("raise", "drop"),
    "n_jobs": (_is_job_count, "None or an integer other than 0"),
    "positive": _FLAG,
    "solver": _one_of("auto", "cholesky", "svd"),
    "standardize": _FLAG,
}


def check_parameters(owner: object) -> None:
    for name, value in vars(owner).items():
        if name in _RULES and not _RULES[name][0](value):
            raise ValueError(
                f"The {name!r} parameter of {type(owner).__name__} must be {_RULES[name][1]}. "
                f"Got {value!r}."
            )
