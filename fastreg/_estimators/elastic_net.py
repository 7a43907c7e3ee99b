"""`ElasticNet`, `Lasso` and their paths."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._data.arguments import Arguments
from .._data.columns import Columns, term_name
from .._data.dataset import Schema
from .._data.quality import warn_of_quality
from .._docstrings import documented
from .._problems.elastic_net import PenalisedSquares, grid_for, unfinished
from .._records import public
from .._solvers.elastic_net.path import choose_design, solve_path
from .._solvers.elastic_net.scaling import ElasticNetSettings
from .._typing import Array, Matrix, Strengths, Target
from ..exceptions import caller_level
from .incremental import MomentModel
from .parameters import Missing, UnseenLevels, check_values
from .regressor import LinearRegressor


def _for_each_term(factor: Any, columns: Columns) -> Array:
    """From one for each coefficient, or one for all the dummies of a column.

    A pandas series that is indexed by their names is matched by those.
    """
    if by_name := {str(name): value for name, value in getattr(factor, "items", list)()}:
        whole = [term_name(term) for term in columns.terms or []]
        names = whole if set(whole) == set(by_name) else columns.all_names or []
        factor = [by_name[name] for name in names] if set(names) == set(by_name) else factor
    factor = np.array(factor, np.float64, ndmin=1)
    if len(factor) == len(columns.terms or []):
        return factor.repeat(np.diff(columns.starts))
    if len(factor) != columns.width:
        dummies = f", or {len(columns.starts) - 1} before they are encoded" * bool(columns.terms)
        raise ValueError(
            f"penalty_factor has {len(factor)} values but X has {columns.width} columns{dummies}."
        )
    return factor


def read_settings(model: Any, schema: Schema, l1_ratio: Any) -> ElasticNetSettings:
    if np.ndim(l1_ratio):
        raise ValueError("l1_ratio must be one number. ElasticNetCV compares several.")
    factor = model.penalty_factor
    return ElasticNetSettings(
        l1_ratio=float(l1_ratio),
        fit_intercept=model._has_intercept,
        standardize=bool(model.standardize),
        positive=bool(model.positive),
        penalty_factor=None if factor is None else _for_each_term(factor, schema.x),
        tol=float(model.tol),
        max_iter=int(model.max_iter),
    )


@documented()
@public
class ElasticNet(LinearRegressor, MomentModel):
    """Least squares with L1 and L2 penalties.

    It minimises half the weighted mean of the squared residuals, plus
    alpha * sum(penalty_factor * (l1_ratio * |coef| + (1 - l1_ratio) * coef**2 / 2)).
    Each column of y is fitted on its own.

    Parameters
    ----------
    alpha : float
        The strength of the penalty.
    penalty_factor : array of shape (terms,) or (columns,)
        Multiplies each term's penalty, or that of all a column's dummies. Zero is no penalty.
    tol : float
        The duality gap to reach, relative to the objective with all coefficients at zero.
    max_iter : int
        The most sweeps and Newton steps.

    Attributes
    ----------
    dual_gap_ : float or ndarray of shape (targets,)
        A bound on how far the objective is above its minimum.
    n_iter_ : int or list of int
        The sweeps and Newton steps for each target.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [2], [3]]
    >>> y = [1.0, 3.1, 4.9, 7.0]
    >>> fr.ElasticNet(alpha=0.1, l1_ratio=0.5).fit(X, y).coef_.round(2)
    array([1.87])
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
        penalty_factor: ArrayLike | None = None,
        tol: float = 1e-6,
        max_iter: int = 10_000,
        warm_start: bool = False,
        formula: str | None = None,
        missing: Missing = "raise",
        unseen: UnseenLevels = "average",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _problem(self, schema: Schema) -> PenalisedSquares:
        if np.ndim(self.alpha):
            raise ValueError("alpha must be one number. lasso_path and enet_path take several.")
        return PenalisedSquares(
            fit_intercept=self._has_intercept,
            alpha=float(self.alpha),
            settings=read_settings(self, schema, self.l1_ratio),
        )


@documented(like=ElasticNet)
@public
class Lasso(ElasticNet):
    """Least squares with an L1 penalty: `ElasticNet` with `l1_ratio=1`.

    Examples
    --------
    >>> import numpy as np
    >>> import fastreg as fr
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 3))
    >>> y = X @ [2, 0, -1] + rng.normal(size=200)
    >>> fr.Lasso(alpha=0.2).fit(X, y).coef_.round(1)
    array([ 1.7,  0. , -0.8])
    """

    l1_ratio = 1.0

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        standardize: bool = False,
        positive: bool = False,
        penalty_factor: ArrayLike | None = None,
        tol: float = 1e-6,
        max_iter: int = 10_000,
        warm_start: bool = False,
        formula: str | None = None,
        missing: Missing = "raise",
        unseen: UnseenLevels = "average",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())


@documented()
def enet_path(
    X: Matrix,
    y: Target,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    alphas: Strengths = 100,
    coef_init: ArrayLike | None = None,
    return_n_iter: bool = False,
    sample_weight: ArrayLike | None = None,
    fit_intercept: bool = False,
    **options: Any,
) -> tuple[Any, ...]:
    """Solve the elastic net for a sequence of alphas.

    As in scikit-learn there is no intercept by default.

    Parameters
    ----------
    alphas : int or array
        The values, or how many to space geometrically from the least that makes all coefficients
        zero down to `eps` times that.
    coef_init : array of shape (columns,)
        Where to start.
    y : array of shape (rows,)
        One target.
    eps : float
        The smallest alpha of such a grid over its largest.
    return_n_iter : bool
        Whether to return the steps for each alpha too.
    options : keywords
        Any others of `ElasticNet`.

    Returns
    -------
    alphas : ndarray of shape (count,), decreasing
    coefs : ndarray of shape (columns, count)
    dual_gaps : ndarray of shape (count,)
    n_iters : list of int, if `return_n_iter`

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [2], [3]]
    >>> y = [1.0, 3.1, 4.9, 7.0]
    >>> alphas, coefs, gaps = fr.enet_path(X, y, alphas=[10, 1, 0.1])
    >>> coefs.round(2)
    array([[0.41, 1.99, 2.37]])
    """
    model = ElasticNet(l1_ratio=l1_ratio, fit_intercept=fit_intercept, **options)
    check_values(model, {"alphas": alphas, "eps": eps})
    data = model._read(Arguments(X, y, sample_weight))
    data.require_rows()
    warn_of_quality(data)
    if data.y.width > 1:
        raise ValueError(
            "y must be one column: scikit-learn's path for several is a multi-task model, which "
            "fastreg does not have. Take one path for each column."
        )
    start = None if coef_init is None else np.asarray(coef_init, np.float64).ravel()
    if start is not None and (len(start) != data.X.width or not np.isfinite(start).all()):
        raise ValueError("coef_init must hold one finite value for each column of X.")
    settings = model._problem(data.schema).settings
    design, _ = choose_design(data, fit_intercept, dense_path=True)
    grid = grid_for(alphas, eps, design, settings)
    path = solve_path(design, settings, 0, grid, start)
    for warning in unfinished(path.worst, settings):
        warnings.warn(warning, stacklevel=caller_level())
    result = grid, path.predictor.coef.T, path.gap
    return (*result, path.steps.tolist()) if return_n_iter else result


@documented(like=enet_path)
def lasso_path(X: Matrix, y: Target, **options: Any) -> tuple[Any, ...]:
    """`enet_path` with `l1_ratio=1`.

    Parameters
    ----------
    options : keywords
        Those of `enet_path`.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [2], [3]]
    >>> y = [1.0, 3.1, 4.9, 7.0]
    >>> alphas, coefs, gaps = fr.lasso_path(X, y, alphas=[10, 1, 0.1])
    >>> coefs.round(2)
    array([[0.  , 2.14, 2.39]])
    """
    return enet_path(X, y, l1_ratio=1.0, **options)
