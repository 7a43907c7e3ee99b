"""`BayesianRidge`."""

from __future__ import annotations

import warnings
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._data.dataset import Schema
from .._data.inputs import read_input
from .._inference.basis import Basis, norms, product
from .._inference.covariance import map_predictions
from .._machine import thread_count
from .._records import public
from .._solvers.evidence import Priors, Spectrum
from .._solvers.gather import gather
from .._solvers.least_squares import Problem, penalised, solve
from .._solvers.predict import Predictor
from .._solvers.sums import Sums
from .._typing import Array
from ..exceptions import caller_level
from .base import one_target
from .by_moments import MomentRegressor
from .parameters import Missing
from .partitioned import fits_partitions, lazily

_LARGEST_EXPONENT = 400  # so that squares in the user's units are finite


@public
class BayesianRidge(MomentRegressor):
    """Ridge regression whose penalty and noise level maximise the evidence.

    The model, parameters and attributes are scikit-learn's. It takes one pass over the rows.

    Parameters
    ----------
    max_iter : int, default=1000
    tol : float, default=1e-9
        Stop when neither precision changes by more than this share of itself.
    alpha_1, alpha_2, lambda_1, lambda_2 : float, default=1e-6
        Shape and rate of the gamma priors on `alpha_` and on `lambda_`.
    alpha_init, lambda_init : float, optional
        Where to start. By default two starts are tried, and the higher evidence is kept.
    compute_score : bool, default=False
        Whether to keep the log evidence of each step in `scores_`.
    fit_intercept : bool, default=True
    formula : str, optional
        Such as "log(y) ~ x + group", for a data frame as X. It is code, and is evaluated.
    missing : {"raise", "drop"}, default="raise"
    n_jobs : int, optional

    Attributes
    ----------
    coef_, intercept_, n_features_in_, feature_names_in_
        As for `LinearRegression`. y has one column.
    alpha_, lambda_ : float
        The precisions of the noise and of the coefficients.
    scores_ : ndarray of shape (n_iter_ + 1,), or empty
    n_iter_ : int
    X_offset_, X_scale_ : ndarray of shape (columns,)
        The columns' means, or zeros without an intercept; and ones.
    """

    _obstacle = (
        "The prior shrinks the coefficients, so classical p-values do not hold. Their posterior "
        "covariance is sigma_; for p-values use LinearRegression."
    )

    max_iter: int
    tol: float
    alpha_init: float | None
    lambda_init: float | None
    compute_score: bool

    def __init__(
        self,
        *,
        max_iter: int = 1000,
        tol: float = 1e-9,
        alpha_1: float = 1e-6,
        alpha_2: float = 1e-6,
        lambda_1: float = 1e-6,
        lambda_2: float = 1e-6,
        alpha_init: float | None = None,
        lambda_init: float | None = None,
        compute_score: bool = False,
        fit_intercept: bool = True,
        formula: str | None = None,
        missing: Missing = "raise",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    @fits_partitions
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit y, of shape (rows,), on X. A weight counts as that many rows."""
        data = self._read(X, y, sample_weight)
        data.require_rows()
        return self._fit_sums(data.schema, gather(data)[0].tallied(data), data.threads)

    def _fit_sums(self, schema: Schema, sums: Sums, threads: int) -> Self:
        schema = one_target(schema, "BayesianRidge")
        spectrum = _spectrum(sums, self._has_intercept)
        variance = np.ldexp(sums.centred_squares[-1], 2 * sums.exponent[-1]) / spectrum.weight
        priors = Priors(*(float(getattr(self, name)) for name in Priors._fields))
        alpha = self.alpha_init or 1 / (max(variance, 0.0) + np.finfo(np.float64).eps)
        with np.errstate(over="ignore", invalid="ignore"):
            found = spectrum.maximise(
                float(alpha), self.lambda_init, priors, self.tol, self.max_iter
            )
        penalty = found.lambda_ / found.alpha
        if not (0 < penalty < np.inf and np.isfinite(found.scores[-1])):
            raise ValueError(
                "The evidence has no maximum for these data. Use priors above zero, and weights "
                "that add up to more than the number of columns."
            )
        if found.change > self.tol:
            warnings.warn(
                f"BayesianRidge stopped after max_iter={self.max_iter} steps, with its precisions "
                f"still changing by {found.change:.1e} of themselves. Raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=caller_level(),
            )
        predictor = solve(
            sums, Problem(self._has_intercept, np.array([penalty])), threads
        ).predictor
        means = sums.mean_about(np.zeros(len(sums.shift)))[1:-1]
        self._store(
            schema,
            predictor,
            (sums.count, sums.dropped),
            alpha_=found.alpha,
            lambda_=found.lambda_,
            n_iter_=len(found.scores) - 1,
            scores_=np.array(found.scores if self.compute_score else []),
            X_offset_=means if self._has_intercept else np.zeros(len(means)),
            X_scale_=np.ones(len(means)),
            _sums=sums,
            _extensible=True,
        )
        return self

    def _posterior(self) -> Predictor:
        """Functions of a row whose squares add up to alpha_ times the variance of its fit."""
        self._require_fitted()
        system = self._sums if self._centred else self._sums.through_origin()
        penalty = np.ldexp(self.lambda_ / self.alpha_, -2 * system.exponent[1 : system.d])
        # As in scikit-learn, the mean of y is taken as known: the constant function is left out.
        coef, intercept, centre, level = Basis(penalised(system, penalty), True).functions
        first = int(self._centred)
        return Predictor(coef[first:], intercept[first:], centre, level[first:])

    @property
    def sigma_(self) -> Array:
        """The posterior covariance of the coefficients. Each use computes it afresh."""
        root = self._posterior().coef / np.sqrt(self.alpha_)
        return product(root.T, root)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The predictive mean and, if asked for, the standard deviation of a new observation."""
        mean = super().predict(X)
        return (mean, self._predictive_std(X)) if return_std else mean

    @lazily
    def _predictive_std(self, X: Any) -> Array:
        table, _ = read_input(X, "X", self._schema.x, type(self).__name__)
        std = np.empty(table.n_rows)

        def spread(rows: slice, values: Array) -> None:
            std[rows] = np.hypot(norms(values), 1.0) / np.sqrt(self.alpha_)

        map_predictions(table, self._posterior(), spread, thread_count(self.n_jobs))
        return std

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags


def _spectrum(sums: Sums, fit_intercept: bool) -> Spectrum:
    basis, first = Basis(sums, fit_intercept), int(fit_intercept)
    system = basis.system
    if (system.magnitude(system.shift) > _LARGEST_EXPONENT).any():
        raise ValueError(
            "BayesianRidge keeps precisions in the units of the data, and the squares of these "
            "are too large for float64. Rescale X, y or sample_weight."
        )
    columns = np.ldexp(basis.components[1:, first:], system.exponent[1:, None])
    residual = float(basis.residual_norm[0]) ** 2
    return Spectrum.of(columns[:-1], columns[-1], residual, sums.total_weight)
