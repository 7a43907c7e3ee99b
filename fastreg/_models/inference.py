"""The inference methods of a least-squares model."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import special

from .._data.dataset import read_weights
from .._data.inputs import read_input
from .._inference.arguments import check_choice, check_count, check_level, generator
from .._inference.covariance import LeastSquaresCovariance
from .._inference.diagnostics import Diagnostics, diagnose
from .._inference.restrictions import read_restrictions
from .._inference.results import Interval, Summary, WaldTest, by_target, target_names, term_names
from .._inference.sandwich import Sandwich
from .._inference.summary import summarise
from .._machine import thread_count
from .._typing import Array
from .by_moments import MomentRegressor


class InferenceMixin(MomentRegressor):
    """Classical inference is worked out from the sums when it is asked for."""

    _frequencies: bool
    _sandwich: Sandwich | None

    def _covariance(self, method: str) -> LeastSquaresCovariance:
        self._require_fitted()
        if self._obstacle is not None:
            raise ValueError(f"{method} does not apply to this fit. {self._obstacle}")
        return LeastSquaresCovariance(
            self._sums, self._centred, self._predictor, self._frequencies, self._sandwich
        )

    def summary(self, level: float = 0.95) -> Summary:
        """The coefficients with their errors, tests and intervals, and measures of the fit."""
        self._require_fitted()
        if self._obstacle is not None:
            return super().summary(level)
        fit = self._covariance("summary")
        return summarise(fit, self._schema, type(self).__name__, check_level(level))

    def predict_interval(
        self, X: Any, level: float = 0.95, kind: str = "prediction", sample_weight: Any = None
    ) -> Interval:
        """Intervals for a new observation at each row, or with `kind="mean"` for its mean.

        `sample_weight` gives the precision of the new observations, which is otherwise 1.
        """
        fit, level = self._covariance("predict_interval"), check_level(level)
        check_choice(kind, "kind", "prediction", "mean")
        mean = self.predict(X)
        table, _ = read_input(X, "X", self._schema.x, type(self).__name__)
        stderr = fit.mean_errors(table, thread_count(self.n_jobs))
        if kind == "prediction":
            stderr = np.hypot(stderr, fit.sigma * noise_scale(sample_weight, len(mean)))
        stderr = stderr.reshape(mean.shape)
        half = fit.multiplier(level) * stderr
        targets = target_names(self._schema)
        return Interval(targets, mean, stderr, mean - half, mean + half, level, kind)

    def sample_coef(self, size: int = 1000, random_state: Any = None) -> Array:
        """Draws of the terms from the t distribution that `summary` takes its intervals from.

        The shape is (size, terms), or (size, targets, terms), with the intercept first.
        """
        fit = self._covariance("sample_coef")
        draws = fit.sample(check_count(size, "size", 1), generator(random_state))
        return draws[:, 0] if self._schema.y.flat else draws

    def wald_test(self, R: Any, q: Any = 0.0) -> WaldTest:
        """Test R @ terms = q, with the intercept first. R may also name terms, one for each row."""
        fit = self._covariance("wald_test")
        R, q = read_restrictions(R, q, term_names(self._schema, self._centred))
        statistic = fit.wald(R, q)
        pvalue = special.fdtrc(len(R), fit.df, statistic)
        figures = by_target(self._schema, statistic=statistic, pvalue=pvalue)
        return WaldTest(
            **figures, df_num=len(R), df_denom=fit.df, targets=target_names(self._schema)
        )

    def diagnostics(self, X: Any, y: Any = None, sample_weight: Any = None) -> Diagnostics:
        """Residuals, influence, collinearity and residual tests, given the fitted rows again."""
        fit = self._covariance("diagnostics")
        data = self._read(X, y, sample_weight, self._schema)
        data.require_rows()
        return diagnose(fit, data)


def noise_scale(sample_weight: Any, n: int) -> Any:
    """The standard deviation of each new observation, in units of sigma."""
    if sample_weight is None:
        return 1.0
    with np.errstate(divide="ignore"):
        return read_weights(sample_weight, n, "raise")[:, None] ** -0.5
