"""Two classes, numbered 0 and 1, with the log odds of the second as the score."""

import numpy as np

from .._kernels.elementary import exp, log1p
from .._kernels.simd import Value, maximum, select
from .._typing import Array
from .family import Derivatives, Family
from .links import LOGIT


class Logistic(Family):
    name = "logistic"
    link = LOGIT
    classifies = True

    def derivatives(self, score: Value, y: Value) -> Derivatives:
        # From the smaller of the two probabilities, which never overflows or cancels.
        sign = 1.0 - 2.0 * y
        against = sign * score
        odds = exp(-maximum(score, -score))
        larger = 1.0 / (1.0 + odds)
        smaller = odds * larger
        loss = log1p(odds) + maximum(against, 0.0)
        return loss, sign * select(against > 0.0, larger, smaller), smaller * larger

    def unit_deviance_of_scores(self, y: Array, scores: Array) -> Array:
        return 2 * np.logaddexp(0.0, (1 - 2 * y) * scores)

    def misfit(self, scores: Array, y: Array) -> Array:
        return (1 - 2 * y) * scores[:, 0]
