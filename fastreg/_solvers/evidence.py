"""The precisions of Bayesian ridge, by MacKay's updates on the spectrum of X."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .._machine import quiet_blas
from .._typing import Array
from .svd import left_vectors

_CLEARLY_BETTER = 1e-3  # in log evidence


class Priors(NamedTuple):
    """Gamma priors on the precision of the noise (alpha) and of the coefficients (lambda)."""

    alpha_1: float
    alpha_2: float
    lambda_1: float
    lambda_2: float


class Evidence(NamedTuple):
    alpha: float
    lambda_: float
    scores: list[float]  # the log evidence at the start of each step, and at the end
    change: float  # relative, in the last step


class Spectrum(NamedTuple):
    """All of the data that the evidence depends on, in the user's units."""

    eigenvalues: Array  # of X'WX, without the zeros
    targets: Array  # y's squared component along each
    residual: float  # and the rest of its squares
    weight: float

    @classmethod
    def of(cls, design: Array, y: Array, residual: float, weight: float) -> Spectrum:
        """From the columns' and y's components along an orthonormal basis."""
        if not design.size:
            return cls(y[:0], y[:0], residual, weight)
        with quiet_blas(len(design)):
            axes, singular = left_vectors(design.T)
            return cls(singular * singular, (y @ axes) ** 2, residual, weight)

    def climb(
        self, alpha: float, lambda_: float, priors: Priors, tol: float, max_iter: int
    ) -> Evidence:
        """Update both precisions until neither changes by more than `tol` of itself."""
        scores, change = [], math.inf
        while True:
            ratio = self.eigenvalues * (alpha / lambda_)
            left = 1 / (1 + ratio)
            kept = ratio * left
            effective = float(kept.sum())
            misfit = self.residual + float((self.targets * left * left).sum())
            size = float((self.targets * left * kept).sum()) * (alpha / lambda_)
            scores.append(
                priors.lambda_1 * math.log(lambda_) - priors.lambda_2 * lambda_
                + priors.alpha_1 * math.log(alpha) - priors.alpha_2 * alpha
                + (self.weight * math.log(alpha / (2 * math.pi)) - float(np.log1p(ratio).sum())) / 2
                - (alpha * misfit + lambda_ * size) / 2
            )  # fmt: skip
            if change <= tol or len(scores) > max_iter:
                return Evidence(alpha, lambda_, scores, change)
            new_lambda = _ratio(effective + 2 * priors.lambda_1, size + 2 * priors.lambda_2)
            new_alpha = _ratio(
                self.weight - effective + 2 * priors.alpha_1, misfit + 2 * priors.alpha_2
            )
            change = max(abs(new_alpha / alpha - 1), abs(new_lambda / lambda_ - 1))
            alpha, lambda_ = new_alpha, new_lambda

    def maximise(
        self, alpha: float, lambda_: float | None, priors: Priors, tol: float, max_iter: int
    ) -> Evidence:
        """Climb from `lambda_`. By default that is 1, and also a start that suits the units.

        Where the coefficients are far above 1, the first start ends at a false peak that fits
        nothing.
        """
        best = self.climb(alpha, lambda_ or 1.0, priors, tol, max_iter)
        if lambda_ is None and len(self.eigenvalues):
            # Near least squares, unless that would interpolate.
            typical = self.eigenvalues.min() if self.residual else self.eigenvalues.mean()
            other = self.climb(alpha, _ratio(alpha * typical, self.weight), priors, tol, max_iter)
            if other.scores[-1] > best.scores[-1] + _CLEARLY_BETTER:
                return other
        return best


def _ratio(above: float, below: float) -> float:
    """A precision. Priors of zero can drive one to zero or infinity, so it is kept in range."""
    return min(max(above / below, 1e-250), 1e250) if below > 0 else 1e250
