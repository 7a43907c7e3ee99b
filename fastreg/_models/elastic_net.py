"""`ElasticNet`, `Lasso` and their paths."""

from __future__ import annotations

import numbers
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._data.dataset import Dataset, Schema
from .._records import public
from .._solvers.elastic_net.gram import GramDesign
from .._solvers.elastic_net.path import Design, Path, choose_design, default_grid, solve_path
from .._solvers.elastic_net.scaling import Settings
from .._solvers.predict import stacked
from .._solvers.sums import Sums
from .._typing import Array
from ..exceptions import caller_level
from .base import LinearRegressor
from .by_moments import MomentRegressor
from .parameters import Missing
from .partitioned import fits_partitions


def read_settings(model: Any, schema: Schema, l1_ratio: Any) -> Settings:
    if np.ndim(l1_ratio):
        raise ValueError("l1_ratio must be one number. ElasticNetCV compares several.")
    factor = model.penalty_factor
    if factor is not None:
        # A pandas series that is indexed by the columns is matched by name.
        by_name = {str(name): value for name, value in getattr(factor, "items", list)()}
        if schema.x.names is not None and set(by_name) == set(schema.x.names):
            factor = [by_name[name] for name in schema.x.names]
        factor = np.array(factor, np.float64, ndmin=1)
        if len(factor) != schema.x.width:
            raise ValueError(
                f"penalty_factor has {len(factor)} values but X has {schema.x.width} columns."
            )
    return Settings(
        float(l1_ratio), model._has_intercept, bool(model.standardize), bool(model.positive),
        factor, float(model.tol), int(model.max_iter),
    )  # fmt: skip


def warn_if_unfinished(worst: float, settings: Settings) -> None:
    if not worst <= settings.tol:
        warnings.warn(
            f"Coordinate descent stopped after max_iter={settings.max_iter} steps with a relative "
            f"duality gap of {worst:.1e}, above tol={settings.tol:g}. Raise max_iter or alpha; "
            "nearly dependent columns with almost no penalty are the usual cause.",
            ConvergenceWarning,
            stacklevel=caller_level(),
        )


def store_solutions(
    model: LinearRegressor,
    schema: Schema,
    rows: Dataset | Sums,
    paths: Sequence[Path],
    settings: Settings,
    **others: Any,
) -> None:
    """Store one solution for each target."""
    warn_if_unfinished(max(path.worst for path in paths), settings)
    predictor = stacked([path.predictor for path in paths])
    if not np.isfinite(predictor.intercept).all():
        raise ValueError("The coefficients are too large for float64. Rescale X or y.")
    gap, steps = np.array([path.gap[0] for path in paths]), [int(path.steps[0]) for path in paths]
    flat = schema.y.flat
    results = {"dual_gap_": gap[0] if flat else gap, "n_iter_": steps[0] if flat else steps}
    model._store(schema, predictor, (rows.count, rows.dropped), **results, **others)


@public
class ElasticNet(MomentRegressor):
    """Least squares with L1 and L2 penalties.

    It minimises half the weighted mean of the squared residuals, plus
    alpha * sum(penalty_factor * (l1_ratio * |coef| + (1 - l1_ratio) * coef**2 / 2)).
    Each column of y is fitted on its own.

    Parameters
    ----------
    alpha : float, default=1.0
    l1_ratio : float, default=0.5
    fit_intercept : bool, default=True
    standardize : bool, default=False
        Whether to penalise each coefficient in its column's weighted standard deviations.
        `coef_` is in the original units either way.
    positive : bool, default=False
    penalty_factor : array of shape (columns,), optional
        Multiplies each column's penalty. Zero leaves a column unpenalised.
    tol : float, default=1e-6
        The duality gap to reach, relative to the objective with all coefficients at zero.
    max_iter : int, default=10000
        The most sweeps and Newton steps.
    warm_start : bool, default=False
        Whether `fit` starts from the last solution.
    formula : str, optional
        Such as "log(y) ~ x + group", for a data frame as X. It is code, and is evaluated.
    missing : {"raise", "drop"}, default="raise"
    n_jobs : int, optional

    Attributes
    ----------
    coef_, intercept_, n_features_in_, feature_names_in_
        As for `LinearRegression`.
    dual_gap_ : float or ndarray of shape (targets,)
        A bound on how far the objective is above its minimum.
    n_iter_ : int or list of int
    """

    alpha: float
    l1_ratio: float
    warm_start: bool

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        standardize: bool = False,
        positive: bool = False,
        penalty_factor: Any = None,
        tol: float = 1e-6,
        max_iter: int = 10_000,
        warm_start: bool = False,
        formula: str | None = None,
        missing: Missing = "raise",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    @fits_partitions
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit y, of shape (rows,) or (rows, targets), on X. Rows of weight zero do not count."""
        data = self._read(X, y, sample_weight)
        data.require_rows()
        settings = self._settings(data.schema)
        design, sums = choose_design(data, self._has_intercept, dense_path=data.y.width > 4)
        return self._fit_design(data.schema, data, design, settings, sums and sums.tallied(data))

    def _fit_sums(self, schema: Schema, sums: Sums, threads: int) -> Self:
        settings = self._settings(schema)
        return self._fit_design(schema, sums, GramDesign(sums, self._has_intercept), settings, sums)

    def _settings(self, schema: Schema) -> Settings:
        if np.ndim(self.alpha):
            raise ValueError("alpha must be one number. lasso_path and enet_path take several.")
        return read_settings(self, schema, self.l1_ratio)

    def _fit_design(
        self,
        schema: Schema,
        rows: Dataset | Sums,
        design: Design,
        settings: Settings,
        sums: Sums | None,
    ) -> Self:
        shape, alphas = (schema.y.width, schema.x.width), np.array([self.alpha], np.float64)
        last = np.atleast_2d(getattr(self, "coef_", ())) if self.warm_start else None
        starts: Any = last if last is not None and last.shape == shape else [None] * shape[0]
        paths = [solve_path(design, settings, t, alphas, start) for t, start in enumerate(starts)]
        store_solutions(
            self, schema, rows, paths, settings, _sums=sums, _extensible=sums is not None
        )
        return self


@public
class Lasso(ElasticNet):
    """Least squares with an L1 penalty: `ElasticNet` with `l1_ratio=1`."""

    l1_ratio = 1.0

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        standardize: bool = False,
        positive: bool = False,
        penalty_factor: Any = None,
        tol: float = 1e-6,
        max_iter: int = 10_000,
        warm_start: bool = False,
        formula: str | None = None,
        missing: Missing = "raise",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())


def grid_for(alphas: Any, eps: float, design: Design, settings: Settings) -> Array:
    """The user's alphas in decreasing order, or that many from where the first column enters."""
    if alphas is not None and not isinstance(alphas, numbers.Integral):
        return -np.sort(-np.array(alphas, np.float64, ndmin=1))
    if settings.l1_ratio == 0:
        raise ValueError("With l1_ratio=0 no alpha makes all coefficients zero. Pass alphas.")
    return default_grid(design, settings, int(alphas or 100), eps)


def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    alphas: Any = 100,
    coef_init: Any = None,
    return_n_iter: bool = False,
    sample_weight: Any = None,
    fit_intercept: bool = False,
    **options: Any,
) -> tuple[Any, ...]:
    """Solve the elastic net for a sequence of alphas.

    As in scikit-learn there is no intercept by default. `options` are those of `ElasticNet`.

    Parameters
    ----------
    alphas : int or array, default=100
        The values, or how many to space geometrically from the least that makes all coefficients
        zero down to `eps` times that.
    coef_init : array of shape (columns,), optional
        Where to start.

    Returns
    -------
    alphas : ndarray of shape (count,), decreasing
    coefs : ndarray of shape (columns, count)
    dual_gaps : ndarray of shape (count,)
    n_iters : list of int, if `return_n_iter`
    """
    model = ElasticNet(l1_ratio=l1_ratio, fit_intercept=fit_intercept, **options)
    model.__dict__.update(alphas=alphas, eps=eps)  # so that they are checked with the rest
    data = model._read(X, y, sample_weight)
    data.require_rows()
    if data.y.width > 1:
        raise ValueError(
            "y must be one column: scikit-learn's path for several is a multi-task model, which "
            "fastreg does not have. Take one path for each column."
        )
    start = None if coef_init is None else np.asarray(coef_init, np.float64).ravel()
    if start is not None and (len(start) != data.X.width or not np.isfinite(start).all()):
        raise ValueError("coef_init must hold one finite value for each column of X.")
    settings = model._settings(data.schema)
    design, _ = choose_design(data, fit_intercept, dense_path=True)
    grid = grid_for(alphas, eps, design, settings)
    path = solve_path(design, settings, 0, grid, start)
    warn_if_unfinished(path.worst, settings)
    result = grid, path.predictor.coef.T, path.gap
    return (*result, path.steps.tolist()) if return_n_iter else result


def lasso_path(X: Any, y: Any, **options: Any) -> tuple[Any, ...]:
    """`enet_path` with `l1_ratio=1`."""
    return enet_path(X, y, l1_ratio=1.0, **options)
