"""`BayesianRidge`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np

from .._data.dataset import Dataset, Schema
from .._data.inputs import read_input
from .._inference.basis import Basis, norms, product
from .._inference.covariance import map_predictions
from .._machine import thread_count
from .._problems.evidence import Evidence
from .._problems.problem import Problem
from .._records import public
from .._solvers.evidence import Priors
from .._solvers.least_squares import penalised
from .._solvers.predict import Predictor
from .._solvers.sums import Sums
from .._typing import Array
from .base import one_target
from .incremental import MomentModel
from .parameters import Missing
from .partitioned import lazily
from .regressor import LinearRegressor


@public
class BayesianRidge(LinearRegressor, MomentModel):
    """Ridge regression whose penalty and noise level maximise the evidence.

    The model, parameters and attributes are scikit-learn's. It takes one pass over the rows,
    and a weight counts as that many rows.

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

    alpha_: float
    lambda_: float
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

    def _problem(self, schema: Schema) -> Evidence:
        return Evidence(
            fit_intercept=self._has_intercept,
            priors=Priors(*(float(getattr(self, name)) for name in Priors._fields)),
            alpha_init=self.alpha_init,
            lambda_init=self.lambda_init,
            tol=self.tol,
            max_iter=self.max_iter,
            keeps_scores=self.compute_score,
        )

    def _read_problem(
        self, X: Any, y: Any, sample_weight: Any, offset: Any = None
    ) -> tuple[Dataset, Problem]:
        data, problem = super()._read_problem(X, y, sample_weight, offset)
        return replace(data, schema=one_target(data.schema, "BayesianRidge")), problem

    def _fit_sums(self, schema: Schema, sums: Sums, threads: int) -> Self:
        return super()._fit_sums(one_target(schema, "BayesianRidge"), sums, threads)

    def _why_no_errors(self) -> str:
        return (
            "The prior shrinks the coefficients, so classical p-values do not hold. Their "
            "posterior covariance is sigma_; for p-values use LinearRegression."
        )

    def _posterior(self) -> Predictor:
        """Functions of a row whose squares add up to alpha_ times the variance of its fit."""
        self._require_fitted()
        sums = self._fit.sums
        assert sums is not None
        system = sums if self._fit.fit_intercept else sums.through_origin()
        penalty = np.ldexp(self.lambda_ / self.alpha_, -2 * system.exponent[1 : system.d])
        # As in scikit-learn, the mean of y is taken as known: the constant function is left out.
        coef, intercept, centre, level = Basis(penalised(system, penalty), True).functions
        first = int(self._fit.fit_intercept)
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
