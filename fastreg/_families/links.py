"""Links, which take the mean of y to the scale of the scores."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from .._data.table import spans
from .._kernels.elementary import LARGEST_POWER, exp
from .._kernels.losses import PROBABILITY_ROWS, to_probabilities
from .._kernels.simd import Value, splat
from .._machine import run_tasks
from .._typing import Array
from .tails import Tails, cloglog_tails, logit_tails, probit_tails


class Link(NamedTuple):
    function: Callable[[Array], Array]
    inverse: Callable[[Array], Array]  # of scores of shape (rows, m)
    inverse_derivative: Callable[[Array], Array]  # of each mean by its own score
    scale: str  # what an offset is added to, for messages
    modelled: str  # likewise, for summaries
    ratio_name: str  # of the exponential of a coefficient, if that means anything
    means: tuple[float, float] = (0.0, 1.0)
    tails: Callable[[Value], Tails] | None = None  # if the mean is a probability
    log_tails: Callable[[Array], tuple[Array, Array]] | None = None  # of the mean, and one less it

    def traced(self, score: Value) -> tuple[Value, Value]:
        """The mean, and its derivative."""
        if self.tails is not None:
            tail = self.tails(score)[0]
            return (mean := exp(-tail.loss)), mean * tail.slope
        return (score, splat(1.0)) if self is IDENTITY else (exp(score),) * 2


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


def _cloglog_mean(scores: Array) -> Array:
    return -np.expm1(-_exp(scores))


IDENTITY = Link(np.asarray, np.asarray, np.ones_like, "mean", "the mean", "", (-np.inf, np.inf))
LOG = Link(
    np.log,
    _exp,
    _exp,
    "log of the mean: pass the log of an exposure",
    "log of the mean",
    "ratio",
    (0.0, np.inf),
)
LOGIT = Link(
    special.logit,
    special.expit,
    _logistic_density,
    "log odds",
    "log odds",
    "odds ratio",
    tails=logit_tails,
    log_tails=lambda scores: (special.log_expit(scores), special.log_expit(-scores)),
)
PROBIT = Link(
    special.ndtri,
    special.ndtr,
    lambda scores: np.exp(-scores * scores / 2) / np.sqrt(2 * np.pi),
    "probit",
    "probit",
    "",
    tails=probit_tails,
    log_tails=lambda scores: (special.log_ndtr(scores), special.log_ndtr(-scores)),
)
CLOGLOG = Link(
    lambda mean: np.log(-np.log1p(-mean)),
    _cloglog_mean,
    lambda scores: np.exp(scores - _exp(scores)),
    "log of the hazard: pass the log of an exposure",
    "complementary log-log",
    "hazard ratio",
    tails=cloglog_tails,
    log_tails=lambda scores: (np.log(_cloglog_mean(scores.clip(-LARGEST_POWER))), -_exp(scores)),
)
MULTINOMIAL_LOGIT = Link(
    _centred_log, probabilities, _class_variances, "log odds", "log odds", "odds ratio"
)
LINKS = {"identity": IDENTITY, "log": LOG, "logit": LOGIT, "probit": PROBIT, "cloglog": CLOGLOG}
