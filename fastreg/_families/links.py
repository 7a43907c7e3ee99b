"""Links, which take the mean of y to the scale of the scores."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from .._data.table import spans
from .._kernels.elementary import LARGEST_POWER
from .._kernels.losses import PROBABILITY_ROWS, to_probabilities
from .._machine import run_tasks
from .._typing import Array


class Link(NamedTuple):
    function: Callable[[Array], Array]
    inverse: Callable[[Array], Array]  # of scores of shape (rows, m)
    inverse_derivative: Callable[[Array], Array]  # of each mean by its own score
    scale: str  # what an offset is added to, for messages


def _exp(scores: Array) -> Array:
    return np.exp(np.minimum(scores, LARGEST_POWER))


def _logistic_density(scores: Array) -> Array:
    return special.expit(scores) * special.expit(-scores)


def _centred_log(shares: Array) -> Array:
    return np.log(shares) - np.log(shares).mean()


def probabilities(scores: Array, threads: int = 1) -> Array:
    """Each class's probability, from its score or from the log odds of the second of two."""
    scores = np.ascontiguousarray(scores)
    out = np.empty((len(scores), max(2, scores.shape[1])))

    def task(span: tuple[int, int]) -> None:
        work = np.zeros((out.shape[1], PROBABILITY_ROWS))
        to_probabilities(scores[slice(*span)], work, out[slice(*span)])

    run_tasks(task, spans(len(out), 1 + 2**16 // out.shape[1]), threads)
    return out


def _class_variances(scores: Array) -> Array:
    shares = probabilities(scores)
    return shares * (1 - shares)


IDENTITY = Link(np.asarray, np.asarray, np.ones_like, "mean")
LOG = Link(np.log, _exp, _exp, "log of the mean: pass the log of an exposure")
LOGIT = Link(special.logit, special.expit, _logistic_density, "log odds")
MULTINOMIAL_LOGIT = Link(_centred_log, probabilities, _class_variances, "log odds")
