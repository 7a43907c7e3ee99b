"""`BayesianRidge`."""

from typing import Any

import numpy as np

from .._data.arguments import Arguments
from .._data.dataset import Schema
from .._data.reading import read_new_rows
from .._docstrings import documented
from .._inference.basis import Basis, norms, product
from .._inference.covariance import map_predictions
from .._machine import thread_count
from .._problems.evidence import MaximumEvidence
from .._records import public
from .._solvers.evidence import Priors
from .._solvers.least_squares import penalised
from .._solvers.predict import Predictor
from .._typing import Array, Matrix
from .incremental import MomentModel
from .parameters import Missing, UnseenLevels
from .partitioned import lazily
from .regressor import LinearRegressor


@documented()
@public
class BayesianRidge(LinearRegressor, MomentModel):
    """Ridge regression whose penalty and noise level maximise the evidence.

    The model, parameters and attributes are scikit-learn's. It takes one pass over the rows,
    and a weight counts as that many rows.

    Parameters
    ----------
    max_iter : int
        The most updates of the two precisions.
    tol : float
        Stop when neither precision changes by more than this share of itself.
    alpha_1, alpha_2 : float
        The shape and the rate of the gamma prior on `alpha_`.
    lambda_1, lambda_2 : float
        The shape and the rate of the gamma prior on `lambda_`.
    alpha_init, lambda_init : float
        Where to start. By default two starts are tried, and the higher evidence is kept.
    compute_score : bool
        Whether to keep the log evidence of each step in `scores_`.

    Attributes
    ----------
    alpha_ : float
        The precision of the noise.
    lambda_ : float
        The precision of the coefficients.
    scores_ : ndarray of shape (n_iter_ + 1,), or empty
        The log evidence, if `compute_score`.
    n_iter_ : int
        The updates that were made.
    X_offset_ : ndarray of shape (terms,)
        The columns' means, or zeros without an intercept.
    X_scale_ : ndarray of shape (terms,)
        Ones.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [2], [3]]
    >>> y = [1.0, 3.1, 4.9, 7.0]
    >>> mean, std = fr.BayesianRidge().fit(X, y).predict([[4]], return_std=True)
    >>> mean.round(1), std.round(1)
    (array([8.9]), array([0.1]))
    """

    alpha_: float
    lambda_: float
    max_iter: int
    tol: float
    alpha_init: float | None
    lambda_init: float | None
    compute_score: bool
    _takes_one_target = True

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
        unseen: UnseenLevels = "average",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _problem(self, schema: Schema) -> MaximumEvidence:
        return MaximumEvidence(
            fit_intercept=self._has_intercept,
            priors=Priors(*(float(getattr(self, name)) for name in Priors._fields)),
            alpha_init=self.alpha_init,
            lambda_init=self.lambda_init,
            tol=self.tol,
            max_iter=self.max_iter,
            keeps_scores=self.compute_score,
        )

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

    def predict(self, X: Matrix, return_std: bool = False) -> Any:
        """The predictive mean and, if asked for, the standard deviation of a new observation.

        Parameters
        ----------
        return_std : bool
            Whether to return that too.
        """
        mean = super().predict(X)
        return (mean, self._predictive_std(X)) if return_std else mean

    @lazily
    def _predictive_std(self, X: Any) -> Array:
        recipe = self._reading._replace(unseen="nan")  # the mean has dealt with those
        table, _ = read_new_rows(Arguments(X), self._schema, recipe, 1)
        std = np.empty(table.n_rows)

        def spread(rows: slice, values: Array) -> None:
            std[rows] = np.hypot(norms(values), 1.0) / np.sqrt(self.alpha_)

        map_predictions(table, self._posterior(), spread, thread_count(self.n_jobs))
        std[table.unseen_rows] = np.nan
        return std
