"""The multinomial family: numbered classes, with a score for each."""

import numpy as np

from .._kernels.elementary import exp, log1p
from .._kernels.simd import Pointer, Value, Variable, loop, maximum, select, splat
from .._typing import Array
from .family import Family
from .links import MULTINOMIAL_LOGIT


class Softmax(Family):
    name = "softmax"
    link = MULTINOMIAL_LOGIT
    classifies = True
    models_probability = True
    scores_each_class = True

    def respond(
        self, scores: Pointer, stride: Value, m: Value, y: Value, weight: Value, spare: Pointer
    ) -> tuple[Value, Value]:
        """`spare` takes the probabilities. The curvature is the mean over the classes."""
        top = Variable(scores.load())
        own = Variable(splat(0.0))
        for k in loop(0, m):
            score = scores.load(k * stride)
            top.value = maximum(score, top.value)
            own.value = select(y.equals(k.to_double()), score, own.value)
        other_odds = Variable(splat(0.0))
        own_odds = Variable(splat(0.0))
        for k in loop(0, m):
            spare[k * stride] = odds = exp(scores.load(k * stride) - top.value)
            chosen = y.equals(k.to_double())
            other_odds.value += select(chosen, 0.0, odds)
            own_odds.value = select(chosen, odds, own_odds.value)
        share = 1.0 / (other_odds.value + own_odds.value)
        curvature = Variable(splat(0.0))
        for k in loop(0, m):
            chosen = y.equals(k.to_double())
            probability = spare.load(k * stride) * share
            spare[k * stride] = select(weight > 0.0, probability, 0.0)
            slope = select(chosen, -other_odds.value * share, probability)  # p - 1 would cancel
            scores[k * stride] = select(weight > 0.0, weight * slope, 0.0)
            curvature.value += probability * select(chosen, -slope, 1.0 - probability)
        loss = log1p(other_odds.value + (own_odds.value - 1.0)) + (top.value - own.value)
        return loss, curvature.value / m.to_double()

    def response_sums(self, y: Array, weights: Array | None, m: int) -> Array:
        return np.bincount(y.astype(np.int64), weights, m)

    def misfit(self, scores: Array, y: Array) -> Array:
        return scores.max(axis=1) - scores[np.arange(len(y)), y.astype(np.int64)]
