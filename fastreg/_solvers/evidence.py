"""The precisions of Bayesian ridge, by MacKay's updates on the spectrum of X."""

import math
from typing import NamedTuple

import numpy as np

from .._kernels import evidence as kernels
from .._machine import quiet_blas
from .._typing import Array
from .svd import left_vectors

_CALL_STEPS = 1024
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


class EvidenceSpectrum(NamedTuple):
    """All of the data that the evidence depends on, in the user's units."""

    eigenvalues: Array  # of X'WX, without the zeros
    targets: Array  # y's squared component along each
    residual: float  # and the rest of its squares
    weight: float

    @classmethod
    def of(cls, design: Array, y: Array, residual: float, weight: float) -> EvidenceSpectrum:
        """From the columns' and y's components along an orthonormal basis."""
        if not design.size:
            return cls(np.empty(0), np.empty(0), residual, weight)
        with quiet_blas(len(design)):
            axes, singular = left_vectors(design.T)
            return cls(singular * singular, (y @ axes) ** 2, residual, weight)

    def climb(
        self, alpha: float, lambda_: float, priors: Priors, tol: float, max_iter: int
    ) -> Evidence:
        """Update both precisions until neither changes by more than `tol` of itself."""
        state = np.array([alpha, lambda_, math.inf])
        scores = list[float]()
        while not scores or not (state[kernels.CHANGE] <= tol or len(scores) > max_iter):
            del scores[-1:]  # each call starts by scoring where the last one ended
            out = np.empty(min(1 + max_iter - len(scores), _CALL_STEPS))
            count = kernels.climb(*self, tuple(priors), float(tol), state, out)
            scores += out[:count].tolist()
        return Evidence(*state[:2].tolist(), scores, float(state[kernels.CHANGE]))  # type: ignore[call-arg]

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
            other = self.climb(
                alpha, kernels.precision(alpha * typical, self.weight), priors, tol, max_iter
            )
            if other.scores[-1] > best.scores[-1] + _CLEARLY_BETTER:
                return other
        return best
