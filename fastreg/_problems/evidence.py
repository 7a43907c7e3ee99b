"""Ridge regression with the penalty and noise level that maximise the evidence."""

from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._data.dataset import Dataset, NoRows, Schema
from .._inference.basis import Basis
from .._inference.sandwich import Request
from .._solvers.evidence import EvidenceSpectrum, Priors
from .._solvers.gather import gather
from .._solvers.least_squares import LeastSquaresSettings, solve
from .._solvers.predict import Predictor
from .._solvers.sums import Sums
from .fit import Fit
from .problem import Problem

_LARGEST_EXPONENT = 400  # so that squares in the user's units are finite


@dataclass(frozen=True, kw_only=True)
class MaximumEvidence(Problem):
    """Solved by MacKay's fixed-point updates on the spectrum of X."""

    priors: Priors
    alpha_init: float | None
    lambda_init: float | None
    tol: float
    max_iter: int
    keeps_scores: bool

    @property
    def reads_residual_sum(self) -> bool:
        return True

    def solve(
        self, data: Dataset, start: Predictor | None = None, errors: Request | None = None
    ) -> Fit:
        return self.solve_moments(data.schema, gather(data)[0].tallied(data), data.threads)

    def solve_moments(
        self, schema: Schema, sums: Sums, threads: int, start: Predictor | None = None
    ) -> Fit:
        spectrum = _spectrum(sums, self.fit_intercept)
        variance = np.ldexp(sums.centred_squares[-1], 2 * sums.exponent[-1]) / spectrum.weight
        alpha = self.alpha_init or 1 / (max(variance, 0.0) + np.finfo(np.float64).eps)
        with np.errstate(over="ignore", invalid="ignore"):
            found = spectrum.maximise(
                float(alpha), self.lambda_init, self.priors, self.tol, self.max_iter
            )
        penalty = found.lambda_ / found.alpha
        if not (0 < penalty < np.inf and np.isfinite(found.scores[-1])):
            raise NoRows(
                "The evidence has no maximum for these data. Use priors above zero, and weights "
                "that add up to more than the number of columns."
            )
        converged = not found.change > self.tol
        unfinished = ConvergenceWarning(
            f"BayesianRidge stopped after max_iter={self.max_iter} steps, with its precisions "
            f"still changing by {found.change:.1e} of themselves. Raise max_iter or tol."
        )
        ridge = LeastSquaresSettings(self.fit_intercept, np.array([penalty]))
        means = sums.mean_about(np.zeros(len(sums.shift)))[1:-1]
        return Fit(
            solve(sums, ridge, threads).predictor,
            self.fit_intercept,
            shrunk=True,
            converged=converged,
            sums=sums,
            attributes={
                "alpha_": found.alpha,
                "lambda_": found.lambda_,
                "n_iter_": len(found.scores) - 1,
                "scores_": np.array(found.scores if self.keeps_scores else []),
                "X_offset_": means if self.fit_intercept else np.zeros(len(means)),
                "X_scale_": np.ones(len(means)),
            },
            warnings=() if converged else (unfinished,),
        )


def _spectrum(sums: Sums, fit_intercept: bool) -> EvidenceSpectrum:
    basis = Basis(sums, fit_intercept)
    first = int(fit_intercept)
    system = basis.system
    if (system.magnitude(system.shift) > _LARGEST_EXPONENT).any():
        raise ValueError(
            "BayesianRidge keeps precisions in the units of the data, and the squares of these "
            "are too large for float64. Rescale X, y or sample_weight."
        )
    columns = np.ldexp(basis.components[1:, first:], system.exponent[1:, None])
    residual = float(basis.residual_norm[0]) ** 2
    return EvidenceSpectrum.of(columns[:-1], columns[-1], residual, sums.total_weight)
