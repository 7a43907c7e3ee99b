"""MacKay's updates of the two precisions of Bayesian ridge."""

import math
from typing import Any

from .jit import kernel

ALPHA, LAMBDA, CHANGE = range(3)


@kernel
def precision(above: float, below: float) -> float:
    """Priors of zero can drive one to zero or infinity, so it is kept in range."""
    return min(max(above / below, 1e-250), 1e250) if below > 0 else 1e250


@kernel
def climb(
    eigenvalues: Any,
    targets: Any,
    residual: float,
    weight: float,
    priors: Any,
    tol: float,
    state: Any,
    scores: Any,
) -> int:
    """Update `state` until it settles or `scores` is full. Returns how many scores there are."""
    alpha_1, alpha_2, lambda_1, lambda_2 = priors
    for step in range(len(scores)):
        alpha = state[ALPHA]
        lambda_ = state[LAMBDA]
        effective = 0.0
        misfit = residual
        size = 0.0
        volume = 0.0
        for j in range(len(eigenvalues)):
            ratio = eigenvalues[j] * (alpha / lambda_)
            left = 1 / (1 + ratio)
            effective += ratio * left
            misfit += targets[j] * left * left
            size += targets[j] * left * (ratio * left)
            volume += math.log1p(ratio)
        size *= alpha / lambda_
        scores[step] = (
            lambda_1 * math.log(lambda_)
            - lambda_2 * lambda_
            + alpha_1 * math.log(alpha)
            - alpha_2 * alpha
            + (weight * math.log(alpha / (2 * math.pi)) - volume) / 2
            - (alpha * misfit + lambda_ * size) / 2
        )
        if state[CHANGE] <= tol or step + 1 == len(scores):
            return step + 1
        state[LAMBDA] = precision(effective + 2 * lambda_1, size + 2 * lambda_2)
        state[ALPHA] = precision(weight - effective + 2 * alpha_1, misfit + 2 * alpha_2)
        state[CHANGE] = max(abs(state[ALPHA] / alpha - 1), abs(state[LAMBDA] / lambda_ - 1))
    return 0
