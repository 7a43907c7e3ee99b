"""Checks on the arguments of inference: levels, counts, seeds, clusters and frequencies."""

import numbers
from typing import Any

import numpy as np

from .._data.dataset import Dataset
from .._data.numbering import Labels
from .._solvers.sums import Sums
from .._typing import Array
from .sandwich import Request, require_clusters

_FREQUENCIES = (
    'With weight_type="frequency" a weight counts the copies of its row, so it must be a whole '
    'number. For other weights use weight_type="precision".'
)


def check_level(level: Any) -> float:
    if not (isinstance(level, numbers.Real) and 0 < float(level) < 1):
        raise ValueError(f"level must lie between 0 and 1, such as 0.95. Got {level!r}.")
    return float(level)


def check_choice(value: Any, argument: str, *options: str) -> None:
    if not (isinstance(value, str) and value in options):
        listed = ", ".join(map(repr, options))
        raise ValueError(f"{argument} must be one of {listed}. Got {value!r}.")


def check_count(value: Any, argument: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{argument} must be an integer of at least {least}. Got {value!r}.")
    return int(value)


def generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**32, size=4, dtype=np.uint32)
    try:
        return np.random.default_rng(random_state)
    except TypeError, ValueError:
        raise ValueError(
            "random_state must be None, an integer that is not negative, a Generator or a "
            f"RandomState. Got {random_state!r}."
        ) from None


def check_frequencies(weights: Array | None) -> None:
    if weights is not None and (fractional := weights != np.floor(weights)).any():
        row = int(fractional.argmax())
        raise ValueError(f"sample_weight is {float(weights[row])!r} in row {row}. {_FREQUENCIES}")


def observations(rows: Dataset | Sums, frequencies: bool) -> int:
    """How many observations the rows stand for."""
    if not frequencies:
        return rows.count
    if isinstance(rows, Dataset):
        return int(rows.total_weight)
    total = rows.total_weight
    if not (rows.count - 0.5 < total < 2.0**63 and abs(total - round(total)) < 1e-12 * total):
        raise ValueError(f"The weights of {rows.count:,} rows add up to {total:g}. {_FREQUENCIES}")
    return round(total)


def read_clusters(data: Dataset) -> tuple[Dataset, list[Labels]]:
    """The clusters of the rows that count, taken out of the data. Chunks keep their own."""
    if data.clusters is None:
        return data, [Labels(np.empty(0, np.int32), 0) for _ in range(data.cluster_ways)]
    labels = data.clusters.numbered(data.kept)
    require_clusters(min(own.size for own in labels))
    return data.replaced(clusters=None), labels


def read_request(request: Request, data: Dataset) -> tuple[Dataset, Request]:
    """As `read_clusters`, with the labels in a checked request."""
    data, labels = read_clusters(data)
    cov_type, lags, _, frequencies = request = request._replace(clusters=labels)
    if lags is not None and cov_type != "HAC":
        raise ValueError('lags applies only to cov_type="HAC". Set that, or leave lags out.')
    if labels and cov_type != "classical":
        raise ValueError(
            f"clusters cannot be combined with cov_type={cov_type!r}. Leave cov_type at "
            "its default: clustered errors allow for unequal variances already."
        )
    if cov_type == "HAC" and frequencies:
        raise ValueError(
            'cov_type="HAC" needs one row for each period, so it cannot take frequency weights.'
        )
    if lags is not None and lags >= data.count:
        raise ValueError(f"lags is {lags:,}, but must be less than the {data.count:,} rows.")
    return data, request
