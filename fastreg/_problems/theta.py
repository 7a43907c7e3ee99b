"""A negative binomial model whose theta is estimated too, by maximum likelihood."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data.dataset import Dataset
from .._families import NegativeBinomial
from .._inference.sandwich import Request
from .._solvers.gather import gather
from .._solvers.glm.fit import Fitting, LikelihoodSettings, Maximum
from .._solvers.glm.nuisance import maximise_jointly
from .._solvers.predict import Predictor
from .._typing import Array
from .fit import Fit
from .likelihood import Likelihood

_LARGEST = 1e6  # over the mean: the variance is then Poisson's to six digits
_SMALLEST = 1e-8
_AS_POISSON = (
    "The counts vary no more than a Poisson model allows, so the likelihood rises with theta "
    "without end. The fit is Poisson's, and theta_ marks only where the search stopped."
)


def _mean(data: Dataset) -> float:
    return float(gather(data.map(Dataset.without_columns, p=0))[0].mean_about(np.zeros(2))[1])


@dataclass(frozen=True)
class _Theta:
    """As a `Nuisance`."""

    problem: Likelihood

    def _family(self, value: float) -> NegativeBinomial:
        family: Any = self.problem.responses.family
        return replace(family, theta=value)

    def settings(self, value: float, data: Dataset) -> LikelihoodSettings:
        return self.problem.settings(data)._replace(family=self._family(value))

    def sums(self, value: float, y: Array, scores: Array, weights: Array) -> Array:
        family = self._family(value)
        mean = family.link.inverse(scores)
        totals = np.einsum("i,i", weights, y), weights.sum()
        return np.append(family.theta_derivatives(y, mean, weights), totals)

    def improved(self, value: float, sums: Array) -> float:
        """Newton's step on the logarithm, where the likelihood is concave."""
        slope = sums[0] * value
        curvature = -sums[1] * value * value - slope
        step = slope / max(curvature, abs(slope) / 2) if slope else 0.0
        return min(max(value * math.exp(step), _SMALLEST), _LARGEST * max(sums[2] / sums[3], 1.0))

    def carried_over(self, value: float, sample: Dataset, fit: Predictor) -> float:
        return min(value, _LARGEST**0.5)


@dataclass(frozen=True, kw_only=True)
class ThetaLikelihood(Likelihood):
    """The family's own theta is the first guess. Errors take the estimate as known."""

    chooses = ("theta",)

    def _maximise(
        self, fitting: Fitting, data: Dataset, settings: LikelihoodSettings, start: Predictor | None
    ) -> tuple[Maximum, LikelihoodSettings]:
        nuisance = _Theta(self)
        guess = settings.family.parameters["theta"]
        maximum, theta = maximise_jointly(nuisance, fitting, data, guess, start)
        return maximum, nuisance.settings(theta, data)

    def solve(
        self, data: Dataset, start: Predictor | None = None, errors: Request | None = None
    ) -> Fit:
        fit = super().solve(data, start, errors)
        assert isinstance(fit.family, NegativeBinomial)
        theta = fit.family.theta
        is_unbounded = theta >= 0.99 * _LARGEST and theta >= 0.99 * _LARGEST * _mean(data)
        remarks = (_AS_POISSON,) * is_unbounded
        information = [own._replace(other_parameters=1, remarks=remarks) for own in fit.information]
        return fit._replace(information=information).extended((), theta_=theta)

    def kernel_settings(self) -> None:
        return None
