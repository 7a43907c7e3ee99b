"""Huber's loss, with its scale estimated alongside (Huber 1981; Owen 2007)."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._data.dataset import Dataset
from .._families import TiltedHuber
from .._inference.arguments import observations
from .._inference.basis import Basis
from .._inference.information import inform_by_sandwich
from .._inference.sandwich import Request
from .._solvers.gather import gather
from .._solvers.glm.fit import LikelihoodSettings
from .._solvers.glm.frames import design_of
from .._solvers.glm.nuisance import maximise_jointly
from .._solvers.glm.preconditioners import LARGEST_SIDE
from .._solvers.glm.unit_free import fitting_for
from .._solvers.predict import Predictor, residuals_of
from .._typing import Array
from .fit import Fit
from .likelihood import aliasing, unconverged
from .problem import Problem
from .responses import Responses

# If most rows fit exactly, the best scale is zero. It stops at these shares of the scores' size,
# and of its first value.
_ROUNDING = 1e-14
_LEAST_SHARE = 1e-13
_SAMPLE_ROWS = 2000
_COLLAPSED = (
    "So many rows fit exactly that the scale is zero, and there are no errors. Use a larger "
    "epsilon, or fastreg.bootstrap."
)


def _middle_and_spread(data: Dataset) -> tuple[float, float]:
    """Of y, by medians."""
    y = data.y.column(0) - (data.offset.column(0) if data.offset else 0.0)
    y = y if data.kept is None else y[data.kept]
    if not np.isfinite(y).all():
        data.require_finite()
    y = y[:: 1 + len(y) // _SAMPLE_ROWS]
    middle = float(np.median(y))
    distances = np.abs(y - middle)
    return middle, float(np.median(distances[distances > 0])) if distances.any() else abs(
        middle
    ) or 1.0


@dataclass(frozen=True, kw_only=True)
class HuberLoss(Problem):
    """Minimise sum(weight * scale * (1 + H(residual / scale))) + alpha |coef|^2.

    H is the square up to `epsilon`, and goes on along its tangent. The scale is a `Nuisance`.
    """

    responses: Responses
    epsilon: float
    alpha: float
    tol: float
    max_iter: int
    total_weight: float = 1.0  # that the penalty is set against
    least_scale: float = 0.0
    size: float = 0.0  # of the usual score
    chooses = ("scale",)

    @property
    def is_penalised(self) -> bool:
        return self.alpha > 0

    def valid_errors(self, errors: Request) -> Request:
        return errors if errors.is_robust else errors._replace(cov_type="HC1")

    def settings(self, value: float, data: Dataset) -> LikelihoodSettings:
        return LikelihoodSettings(
            TiltedHuber(self.epsilon * value),
            alpha=self.alpha * value / self.total_weight,
            fit_intercept=self.fit_intercept,
            tol=max(self.tol, min(1e-12 * self.size / value, 10.0)),  # within their rounding
            max_iter=self.max_iter,
        )

    def sums(self, value: float, y: Array, scores: Array, weights: Array) -> Array:
        sizes = np.abs(y - scores)
        sizes *= 1 / (self.epsilon * value)
        outlying = weights * (sizes > 1)
        np.minimum(sizes, 1.0, out=sizes)
        inlying = weights - outlying
        products = (inlying, sizes * sizes), (inlying, np.abs(scores))
        return np.array([*(np.einsum("i,i", *x) for x in products), inlying.sum(), outlying.sum()])

    def improved(self, value: float, sums: Array) -> float:
        """The best scale as long as the same rows are outliers."""
        squares, sizes, inlying, outlying = sums
        room = (inlying + outlying) / self.epsilon**2 - outlying
        factor = min(math.sqrt(squares / room), 4.0) if room > 0 else 4.0
        return max(
            value * max(factor, 0.01), _ROUNDING * sizes / (inlying or 1.0), self.least_scale
        )

    def carried_over(self, value: float, sample: Dataset, fit: Predictor) -> float:
        """Newton's method is slow at a scale that leaves it hardly any inliers."""
        sizes = np.abs(residuals_of(sample, fit))
        return (
            max(value, 0.05 * float(np.quantile(sizes[sizes > 0], 0.75))) if sizes.any() else value
        )

    def solve(
        self, data: Dataset, start: Predictor | None = None, errors: Request | None = None
    ) -> Fit:
        middle, spread = data.first(_middle_and_spread)
        problem = replace(
            self,
            total_weight=data.total_weight,
            least_scale=_LEAST_SHARE * spread,
            size=abs(middle) + spread,
        )
        if start is None:
            level = np.array([middle * self.fit_intercept])
            start = Predictor(np.zeros((1, data.X.width)), level, np.zeros(data.X.width), level)
        fitting = fitting_for(data, problem.settings(spread, data))
        maximum, scale = maximise_jointly(problem, fitting, data, spread, start)
        fit = Fit(
            maximum.predictor,
            self.fit_intercept,
            shrunk=self.is_penalised,
            converged=maximum.converged,
            family=TiltedHuber(self.epsilon * scale),
            attributes={"scale_": scale, "n_iter_": maximum.steps},
            warnings=() if maximum.converged else unconverged(maximum.steps, self.max_iter),
        )
        if self.is_penalised or data.X.width >= LARGEST_SIDE:
            return fit._replace(identified=np.ones(self.fit_intercept + data.X.width, bool))
        design = Basis(gather(design_of(data))[0], self.fit_intercept)
        fit = fit._replace(identified=design.identified)
        if not design.identified.all():
            fit = fit._replace(predictor=design.shortest(fit.predictor))
        fit = fit.extended(aliasing(data.schema, self.fit_intercept, ~design.identified))
        if errors is None:
            return fit
        is_collapsed = scale <= 10 * _ROUNDING * abs(middle) + 100 * _LEAST_SHARE * spread
        return self._with_errors(data, fit, design, 0.0 if is_collapsed else scale, errors)

    def _with_errors(
        self, data: Dataset, fit: Fit, design: Basis, scale: float, errors: Request
    ) -> Fit:
        threshold = self.epsilon * scale

        def derivatives(part: Dataset) -> tuple[Array, Array]:
            residuals = residuals_of(part, fit.predictor)
            weights = 1.0 if part.weights is None else part.weights
            return weights * residuals.clip(-threshold, threshold), weights * (
                np.abs(residuals) < threshold
            )

        n = observations(data, errors.frequencies)
        information = inform_by_sandwich(data, design, derivatives, n, self.valid_errors(errors))
        return fit._replace(
            information=[
                information._replace(dispersion=scale * scale, remarks=(_COLLAPSED,) * (not scale))
            ]
        )

    def r_squared(self, data: Dataset, fit: Fit) -> Array:
        """Of y less any offset."""
        y = residuals_of(data, fit.predictor.times(0.0))
        y -= self.fit_intercept * np.average(y, weights=data.weights)
        total, left = (
            np.average(x * x, weights=data.weights) for x in (y, residuals_of(data, fit.predictor))
        )
        return np.array([1 - left / total if total > 0 else np.nan])
