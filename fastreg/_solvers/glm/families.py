"""What each response family needs beyond the kernels' losses."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from ..._data.table import spans
from ..._kernels import losses
from ..._kernels.elementary import LARGEST_POWER
from ..._machine import run_tasks
from ..._typing import Array


class Family(NamedTuple):
    name: str
    code: int
    mean: Callable[[Array], Array]  # from scores of shape (rows, m)
    link: Callable[[Array], Array]
    classifies: bool

    def __reduce__(self) -> str:
        """A worker in another process gets its own constant, so families compare by identity."""
        return {"squared_error": "SQUARED"}.get(self.name, self.name.upper())


def _exp(scores: Array) -> Array:
    return np.exp(np.minimum(scores, LARGEST_POWER))


def _centred_log(shares: Array) -> Array:
    return np.log(shares) - np.log(shares).mean()


def probabilities(scores: Array, threads: int = 1) -> Array:
    """Each class's probability, from its score or from the log odds of the second of two."""
    scores = np.ascontiguousarray(scores)
    out = np.empty((len(scores), max(2, scores.shape[1])))

    def task(span: tuple[int, int]) -> None:
        work = np.zeros((out.shape[1], losses.PROBABILITY_ROWS))
        losses.to_probabilities(scores[slice(*span)], work, out[slice(*span)])

    run_tasks(task, spans(len(out), 1 + 2**16 // out.shape[1]), threads)
    return out


LOGISTIC = Family("logistic", losses.LOGISTIC, special.expit, special.logit, True)
SOFTMAX = Family("softmax", losses.SOFTMAX, probabilities, _centred_log, True)
POISSON = Family("poisson", losses.POISSON, _exp, np.log, False)
GAMMA = Family("gamma", losses.GAMMA, _exp, np.log, False)
SQUARED = Family("squared_error", losses.SQUARED, np.asarray, np.asarray, False)
HUBER = Family("huber", losses.HUBER, np.asarray, np.asarray, False)
FAMILIES = {family.name: family for family in (LOGISTIC, SOFTMAX, POISSON, GAMMA, SQUARED, HUBER)}


def unit_deviance(family: Family, y: Array, mean: Array) -> Array:
    """Twice the log-likelihood that each row of a Poisson or Gamma model falls short by."""
    if family is POISSON:
        return 2 * special.kl_div(y, mean)
    return 2 * special.kl_div(1.0, y / mean)
