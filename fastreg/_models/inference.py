"""The inference methods of a least-squares model."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import special

from .._data.dataset import read_weights
from .._data.inputs import listing, read_input
from .._inference.arguments import check_choice, check_count, check_level, generator
from .._inference.covariance import Covariance, directions
from .._inference.diagnostics import Diagnostics, diagnose
from .._inference.results import Interval, Summary, WaldTest, by_target, target_names, term_names
from .._inference.sandwich import Sandwich
from .._inference.summary import summarise
from .._machine import quiet_blas, thread_count
from .._typing import Array
from .streaming import MomentRegressor


class InferenceMixin(MomentRegressor):
    """Classical inference is worked out from the sums when it is asked for."""

    _frequencies: bool
    _sandwich: Sandwich | None

    def _covariance(self, method: str) -> Covariance:
        self._require_fitted()
        if self._obstacle is not None:
            raise ValueError(f"{method} does not apply to this fit. {self._obstacle}")
        return Covariance(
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
        R, q = _restrictions(R, q, term_names(self._schema, self._centred))
        statistic = fit.wald(R, q)
        pvalue = special.fdtrc(len(R), fit.df, statistic)
        figures = by_target(self._schema, statistic=statistic, pvalue=pvalue)
        return WaldTest(
            **figures, df_num=len(R), df_denom=fit.df, targets=target_names(self._schema)
        )

    def diagnostics(self, X: Any, y: Any, sample_weight: Any = None) -> Diagnostics:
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


def _restrictions(R: Any, q: Any, terms: list[str]) -> tuple[Array, Array]:
    names = [R] if isinstance(R, str) else R
    if np.ndim(names := np.array(names, object)) == 1 and all(isinstance(x, str) for x in names):
        if unknown := [repr(name) for name in names if terms.count(name) != 1]:
            raise ValueError(
                f"R names {listing(unknown)}, but each name must match one of the terms: "
                f"{listing(terms)}."
            )
        R = names[:, None] == np.array(terms, object)
    try:
        R, q = np.array(R, np.float64, ndmin=2), np.array(q, np.float64, ndmin=1)
    except (TypeError, ValueError):
        raise ValueError("R must be a matrix of numbers or term names, and q numbers.") from None
    if R.ndim != 2 or not len(R) or R.shape[1] != len(terms):
        raise ValueError(
            f"R must have a row for each restriction and {len(terms)} columns, for the terms "
            f"{listing(terms)}, but has shape {R.shape}."
        )
    if q.shape not in ((1,), (len(R),)):
        raise ValueError(f"q must have one value for each of the {len(R)} rows of R, or just one.")
    if not (np.isfinite(R).all() and np.isfinite(q).all()):
        raise ValueError("R and q must be finite.")
    with quiet_blas(len(R)):
        if np.linalg.matrix_rank(directions(directions(R.T).T)) < len(R):
            raise ValueError("The rows of R depend on each other. Remove the redundant ones.")
    return R, q
