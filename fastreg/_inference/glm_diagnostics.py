"""Checks on a generalised linear model: its residuals, and the influence of its rows."""

from dataclasses import dataclass

import numpy as np

from .._data.dataset import Dataset
from .._docstrings import documented
from .._families import ExponentialFamily
from .._kernels.whiten import SATURATED
from .._records import Grid, public
from .._solvers.gather import gather
from .._typing import Array
from .basis import Basis
from .diagnostics import largest
from .information import Information
from .results import RowTable
from .rows import WhiteRows

_PER_ROW = (
    "residuals",
    "deviance_residuals",
    "pearson_residuals",
    "leverage",
    "standardized",
    "cooks_distance",
)


@documented()
@public
@dataclass(frozen=True, repr=False, eq=False)
class GLMDiagnostics(RowTable):
    """The diagnostics of a generalised linear model. Rows that the fit left out are NaN.

    Attributes
    ----------
    scores : ndarray
        The linear predictor, with any offset.
    residuals : ndarray
        y less its fitted mean.
    deviance_residuals, pearson_residuals : ndarray
        Their squares add up to the deviance, and to Pearson's statistic.
    leverage, cooks_distance : ndarray
        From the weights of the expected information.
    standardized : ndarray
        The deviance residuals over the root of the dispersion times one less the leverage.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [0], [1], [1]]
    >>> y = [1, 3, 5, 7]
    >>> fr.GLM("poisson").fit(X, y).diagnostics(X, y).pearson_residuals.round(2)
    array([-0.71,  0.71, -0.41,  0.41])
    """

    scores: Array
    residuals: Array
    deviance_residuals: Array
    pearson_residuals: Array
    leverage: Array
    standardized: Array
    cooks_distance: Array

    def _columns(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in _PER_ROW}

    def _parts(self) -> list[str | Grid]:
        rows = [[name.replace("_", " "), *largest(x)] for name, x in self._columns().items()]
        return [Grid([["Diagnostics", "largest in size"], *rows])]


def diagnose_likelihood(
    data: Dataset,
    family: ExponentialFamily,
    scores: Array,
    information: Information,
    fit_intercept: bool,
    frequencies: bool,
) -> GLMDiagnostics:
    """From the `scores` of the rows that count. With `frequencies`, figures are for one copy."""
    kept = slice(None) if data.kept is None else data.kept
    y = data.y.column(0)[kept]
    weights = np.ones(len(y)) if data.weights is None else data.weights[kept]
    deviances = weights * family.unit_deviance(y, scores)
    if not np.isclose(
        deviances.sum(), information.deviance, 1e-4, 1e-9 * information.null_deviance
    ):
        raise ValueError(
            "diagnostics needs the X, y, sample_weight and offset that the model was fitted on, "
            "and these differ. To measure the errors on other rows, use evaluate."
        )
    _, slopes, curvature = family.with_expected_curvature().at(scores, y, weights)

    def in_place(values: Array, blank: float = np.nan) -> Array:
        result = np.full(data.X.n_rows, blank)
        result[kept] = values
        return result

    curvature = np.maximum(curvature, 1e-300)
    curved = data.reweighted(in_place(curvature, 0.0))
    basis = Basis(gather(curved)[0], fit_intercept)
    leverage = WhiteRows.of_fit(curved, basis, np.arange(1)).residuals_and_leverage()[1]
    copies = weights if frequencies else 1.0
    leverage = np.where(leverage >= 1 - SATURATED, 1.0, leverage) / copies
    residuals = y - family.link.inverse(scores)
    signed = np.sign(residuals) * np.sqrt(deviances.clip(0) / copies)
    with np.errstate(all="ignore"):
        pearson = -slopes / np.sqrt(curvature * copies)
        rest = np.where(leverage < 1, 1 - leverage, np.nan)
        standardized = signed / np.sqrt(information.dispersion * rest)
        cooks = (pearson / rest) ** 2 * leverage / (information.dispersion * basis.rank)
    figures = scores, residuals, signed, pearson, leverage, standardized, cooks
    return GLMDiagnostics(["y"], *map(in_place, figures))
