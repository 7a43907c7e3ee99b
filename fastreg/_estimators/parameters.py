"""What each constructor parameter may be, declared once for all estimators."""

import numbers
import operator
import reprlib
from collections.abc import Callable
from typing import Any, Literal, get_args

import numpy as np

Missing = Literal["raise", "drop"]
UnseenLevels = Literal["average", "nan", "raise"]
WeightType = Literal["precision", "frequency"]
CovType = Literal["classical", "HC0", "HC1", "HC2", "HC3", "HAC"]

FamilyName = Literal["gaussian", "binomial", "poisson", "gamma", "tweedie", "negative_binomial"]
LinkName = Literal["identity", "log", "logit", "probit", "cloglog"]
Rule = tuple[Callable[[Any], bool], str]


def _one_of(*options: str) -> Rule:
    return (
        lambda value: isinstance(value, str) and value in options,
        "one of " + ", ".join(map(repr, options)),
    )


def _optional(rule: Rule) -> Rule:
    return lambda value: value is None or rule[0](value), f"None or {rule[1]}"


def _is_penalty(value: Any) -> bool:
    return _is_within(value, 0, _LARGEST, 1)


def _is_within(value: Any, least: float, most: float, dimensions: int = 0) -> bool:
    if type(value) is float:
        return least <= value <= most
    array = np.asarray(value)
    shaped = array.ndim <= dimensions and array.size > 0 and array.dtype.kind in "fiu"
    return shaped and bool(((array >= least) & (array <= most)).all())


def _is_count(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and int(value) >= 1


def _is_grid(value: Any) -> bool:
    if isinstance(value, numbers.Integral):
        return _is_count(value)
    return value is None or _is_within(value, 0, _LARGEST, 1)


def _are_quantiles(value: Any) -> bool:
    return _is_within(value, 1e-9, 1 - 1e-9, 1) and len(np.unique(value)) == np.size(value)


def _is_job_count(value: Any) -> bool:
    return value is None or (isinstance(value, numbers.Integral) and value != 0)


_LARGEST = float(np.finfo(np.float64).max)
_FLAG: Rule = (lambda value: isinstance(value, bool | np.bool_), "True or False")
_SIZE: Rule = (lambda value: _is_within(value, 0, _LARGEST), "a finite number that is not negative")
_POSITIVE: Rule = (lambda value: _is_within(value, 1e-250, 1e250), "above zero")
_COUNT: Rule = (_is_count, "a positive integer")
_SHARE: Rule = (lambda value: _is_within(value, 0, 1, 1), "between 0 and 1")
_FLAGS = (
    "alpha_per_target average compute_score early_stopping firth fit_intercept positive rescale "
    "shuffle include_bias interaction_only standardize store_cv_results warm_start"
)
_RULES: dict[str, Rule] = {
    **dict.fromkeys(_FLAGS.split(), _FLAG),
    **dict.fromkeys(("alpha_1", "alpha_2", "lambda_1", "lambda_2", "power_t", "tol"), _SIZE),
    **dict.fromkeys(("alpha_init", "eta0", "lambda_init", "theta"), _optional(_POSITIVE)),
    **dict.fromkeys(("l1_ratio", "l1_ratios", "validation_fraction"), _SHARE),
    "C": (lambda value: _is_within(value, 1e-300, np.inf), "above zero, or np.inf for no penalty"),
    "Cs": (
        lambda value: value is None or _is_count(value) or _is_within(value, 1e-300, _LARGEST, 1),
        "None, a count, or finite numbers above zero",
    ),
    "alpha": (_is_penalty, "a finite number that is not negative, or one for each target"),
    "alphas": (_is_grid, "a count, or finite numbers that are not negative"),
    "batch_size": (
        lambda value: value is None or _is_count(value) or _one_of("auto")[0](value),
        "a positive integer, 'auto' or None",
    ),
    "class_weight": (
        lambda value: value is None or isinstance(value, dict) or _one_of("balanced")[0](value),
        "None, 'balanced' or a dict from classes to weights",
    ),
    "cov_type": _one_of(*get_args(CovType)),
    "dispersion": _one_of("auto", "pearson"),
    "eps": (lambda value: _is_within(value, 1e-300, 1), "above 0 and at most 1"),
    "epsilon": _POSITIVE,
    "family": _one_of(*get_args(FamilyName)),
    "formula": (lambda value: value is None or isinstance(value, str), "None or a string"),
    "lags": (
        lambda value: value is None or (isinstance(value, numbers.Integral) and int(value) >= 0),
        "None or an integer that is not negative",
    ),
    "learning_rate": _one_of("auto", "constant", "invscaling", "adaptive"),
    "link": _optional(_one_of("auto", *get_args(LinkName))),
    "max_iter": _COUNT,
    "missing": _one_of(*get_args(Missing)),
    "momentum": (lambda value: _is_within(value, 0, 1 - 1e-16), "at least 0 and below 1"),
    "multi_class": _one_of("multinomial", "ovr"),
    "n_iter_no_change": _optional(_COUNT),
    "n_jobs": (_is_job_count, "None or an integer other than 0"),
    "penalty": _optional(_one_of("l2", "l1", "elasticnet")),
    "penalty_factor": (
        lambda value: value is None or _is_within(value, 0, _LARGEST, 1),
        "None, or a finite number that is not negative for each column",
    ),
    "power": _optional((lambda value: _is_within(value, -100, 100), "a number from -100 to 100")),
    "quantile": (_are_quantiles, "strictly between 0 and 1, or a list of different such numbers"),
    "rule": _one_of("min", "1se"),
    "solver": _one_of("auto", "cholesky", "svd"),
    "unseen": _one_of(*get_args(UnseenLevels)),
    "weight_type": _one_of(*get_args(WeightType)),
}


_GRIDS = ("alphas", "Cs", "degree", "l1_ratio", "l1_ratios", "quantile")
_LONGEST_GRID = 100_000


def _require_short(name: str, grid: Any) -> None:
    """Before anything makes an array of it."""
    if isinstance(grid, range):
        count = len(grid[: _LONGEST_GRID + 1])
    else:
        count = int(grid) if isinstance(grid, numbers.Integral) else operator.length_hint(grid)
    if count > _LONGEST_GRID:
        raise ValueError(
            f"{name} asks for over {_LONGEST_GRID:,} values, which is the most. "
            f"Got {reprlib.repr(grid)}."
        )


def check_parameters(owner: object) -> None:
    check_values(owner, vars(owner))


def check_values(owner: object, parameters: dict[str, Any]) -> None:
    for name, value in parameters.items():
        if name in _GRIDS:
            _require_short(name, value)
        if name in _RULES and not _RULES[name][0](value):
            if value is None and name in getattr(owner, "_may_be_none", ()):
                continue
            raise ValueError(
                f"The {name!r} parameter of {type(owner).__name__} must be {_RULES[name][1]}. "
                f"Got {value!r}."
            )
