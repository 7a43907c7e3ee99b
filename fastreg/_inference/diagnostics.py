"""Checks on a least-squares fit: influence of rows, collinearity, and tests on the residuals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from .._data.dataset import Dataset
from .._data.table import Table
from .._docstrings import documented
from .._kernels.whiten import SATURATED
from .._machine import quiet_blas, require_memory
from .._records import Grid, counted, number, public
from .._solvers.gather import gather
from .._typing import Array
from .basis import Basis, norms
from .covariance import LeastSquaresCovariance, directions
from .results import RowTable, by_target, target_names, term_names
from .rows import WhiteRows

_PER_ROW = ("residuals", "leverage", "standardized", "studentized", "cooks_distance")
_TESTS = {
    "breusch_pagan": "Breusch-Pagan",
    "breusch_pagan_pvalue": "  p",
    "jarque_bera": "Jarque-Bera",
    "jarque_bera_pvalue": "  p",
    "skew": "skew",
    "kurtosis": "kurtosis",
    "durbin_watson": "Durbin-Watson",
}


@documented()
@public
@dataclass(frozen=True, repr=False, eq=False)
class Diagnostics(RowTable):
    """Regression diagnostics. Rows that the fit left out are NaN.

    Attributes
    ----------
    residuals, leverage, standardized, studentized, cooks_distance : ndarray
        For each row. `studentized` uses the sigma of a fit without that row.
    columns : list of str
        The terms but the intercept.
    vif : ndarray
        The variance inflation factor of each of `columns`; infinite if it is aliased.
    condition_number, scaled_condition_number : float
        Of the weighted design, as it is and with its columns at unit length.
    breusch_pagan, breusch_pagan_pvalue : float, or ndarray of shape (targets,)
        The test for unequal variances.
    jarque_bera, jarque_bera_pvalue, skew, kurtosis : float, or ndarray of shape (targets,)
        The test for normal residuals, and the moments that it rests on.
    durbin_watson : float, or ndarray of shape (targets,)
        Near 2 if neighbouring residuals are uncorrelated.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [2], [3]]
    >>> y = [1.0, 3.1, 4.9, 7.0]
    >>> fr.LinearRegression().fit(X, y).diagnostics(X, y).leverage.round(2)
    array([0.7, 0.3, 0.3, 0.7])
    """

    residuals: Array
    leverage: Array
    standardized: Array
    studentized: Array
    cooks_distance: Array
    columns: list[str]
    vif: Array
    condition_number: float
    scaled_condition_number: float
    breusch_pagan: Any
    breusch_pagan_pvalue: Any
    jarque_bera: Any
    jarque_bera_pvalue: Any
    skew: Any
    kurtosis: Any
    durbin_watson: Any

    def _columns(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in _PER_ROW}

    def _parts(self) -> list[str | Grid]:
        targets = self.targets[:8]
        rows = [
            [label, *map(number, np.atleast_1d(getattr(self, name))[:8])]
            for name, label in _TESTS.items()
        ]
        rows += [
            ["largest leverage", *largest(self.leverage) * len(targets)],
            ["largest |studentized|", *largest(self.studentized)],
            ["largest Cook's distance", *largest(self.cooks_distance)],
        ]
        factors = [[name, number(x)] for name, x in zip(self.columns, self.vif, strict=True)]
        parts: list[str | Grid] = [
            Grid([["Diagnostics", *targets], *rows]),
            "",
            Grid([["column", "VIF"], *factors]),
            f"condition number = {number(self.condition_number)}, "
            f"with columns at unit length = {number(self.scaled_condition_number)}",
        ]
        if saturated := int(np.count_nonzero(self.leverage == 1)):
            parts.append(f"{counted(saturated, 'row')} of leverage 1: no studentized residual.")
        return parts


def largest(values: Array) -> list[str]:
    """For each of the first targets: the largest size, and its row."""
    columns = np.abs(values.reshape(len(values), -1)).T[:8]
    rows = np.nan_to_num(columns, nan=-1.0).argmax(axis=1)
    return [f"{number(x[i])} (row {i})" for x, i in zip(columns, rows, strict=True)]


def _collinearity(basis: Basis) -> dict[str, Any]:
    system = basis.system
    first = int(basis.fit_intercept)
    own = slice(1, system.d)
    squares = system.centred_squares if first else system.squares
    vif = squares[own] * (basis.inverse[0, :, own] ** 2).sum(axis=0)
    result: dict[str, Any] = {"vif": np.where(basis.identified[first:], vif, np.inf)}
    # The design's columns in the user's units, along the basis.
    columns = np.ldexp(basis.components[: system.d], system.exponent[: system.d, None])
    columns = (columns + system.shift[: system.d, None] * columns[0])[1 - first :]
    for name, design, root in (
        ("condition_number", columns, basis.root),
        ("scaled_condition_number", directions(columns), basis.root * norms(columns)),
    ):
        # Two largest singular values, since a smallest one would lose its digits.
        with quiet_blas(system.d), np.errstate(over="ignore"):
            full = len(design) == basis.rank
            result[name] = np.linalg.norm(design, 2) * np.linalg.norm(root, 2) if full else np.inf
    return result


def _residual_tests(
    data: Dataset, rows: WhiteRows, residuals: Array, copies: Array | None, n: int
) -> dict[str, Array]:
    """Tests on weighted `residuals`, (targets, rows), each of which stands for some `copies`."""

    def mean(values: Array) -> Array:
        return (values if copies is None else values * copies).sum(axis=1) / n

    centred = residuals - mean(residuals)[:, None]
    squares = centred * centred
    variance = mean(squares)
    skew = mean(squares * centred) / variance**1.5
    kurtosis = mean(squares * squares) / variance**2
    jarque_bera = n / 6 * (skew**2 + (kurtosis - 3) ** 2 / 4)
    squares = residuals * residuals

    # Koenker's form: n R² from a regression of the squared residuals on X and a constant.
    y = _in_place(rows, data, squares.T, 0.0)
    weights = None
    if data.weights is not None:
        weights = np.sign(data.weights) if copies is None else data.weights
    auxiliary = Basis(gather(data.replaced(y=Table([y], len(y)), weights=weights))[0], True)
    model = (auxiliary.explained**2).sum(axis=1)
    breusch_pagan = n * model / (model + auxiliary.residual_squares)
    return {
        "breusch_pagan": breusch_pagan,
        "breusch_pagan_pvalue": special.chdtrc(auxiliary.rank - 1 or np.nan, breusch_pagan),
        "jarque_bera": jarque_bera,
        "jarque_bera_pvalue": np.exp(-jarque_bera / 2),
        "skew": skew,
        "kurtosis": kurtosis,
        "durbin_watson": (np.diff(residuals) ** 2).sum(axis=1) / (n * mean(squares)),
    }


def _in_place(rows: WhiteRows, data: Dataset, values: Array, blank: float = np.nan) -> Array:
    """Values for the rows that have weight, at their places among all rows."""
    if rows.kept is None:
        return values
    result = np.full((data.X.n_rows, *values.shape[1:]), blank)
    result[rows.kept] = values
    return result


def diagnose(fit: LeastSquaresCovariance, data: Dataset) -> Diagnostics:
    basis = fit.basis
    schema = data.schema
    k = data.y.width
    require_memory(80 * k * data.X.n_rows, f"Diagnosing {k:,} targets")
    rows = WhiteRows.of_fit(data, basis, np.arange(k), fit.frequencies)
    residuals, leverage = rows.residuals_and_leverage()
    if not np.isfinite(leverage.sum() + residuals.sum()):
        data.require_finite()
    weights = data.weights if data.weights is None or rows.kept is None else data.weights[rows.kept]
    copies = weights if fit.frequencies else None
    trace = (leverage if copies is None else leverage * copies).sum()
    with np.errstate(over="ignore"):
        found = [data.count, trace, *(residuals * residuals).sum(axis=1)]
    expected = [fit.sums.count, basis.rank, *(basis.residual_norm / rows.unit) ** 2]
    if data.count != fit.sums.count or not np.allclose(found, expected, rtol=1e-4):
        raise ValueError(
            "diagnostics needs the X, y and sample_weight that the model was fitted on, and these "
            "differ. To measure the errors on other rows, use evaluate."
        )

    raw = residuals if weights is None else residuals / np.sqrt(weights)
    residuals = residuals if copies is None else raw
    leverage[leverage >= 1 - SATURATED] = 1.0
    with np.errstate(all="ignore"):
        rest = np.where(leverage < 1, 1 - leverage, np.nan)
        standardized = residuals / (fit.sigma / rows.unit)[:, None] / np.sqrt(rest)
        squares = standardized * standardized
        others = np.maximum(fit.df_resid - squares, 0.0) / (fit.df_resid - 1 or np.nan)
        per_row: dict[str, Any] = {
            "residuals": raw * rows.unit[:, None],
            "standardized": standardized,
            "studentized": standardized / np.sqrt(others),
            "cooks_distance": squares * (leverage / rest / basis.rank),
        }
        tests = _residual_tests(data, rows, residuals, copies, fit.n)
    per_row = {n: _in_place(rows, data, x[0] if schema.y.flat else x.T) for n, x in per_row.items()}
    return Diagnostics(
        targets=target_names(schema),
        columns=term_names(schema, False),
        leverage=_in_place(rows, data, leverage),
        **per_row,
        **_collinearity(basis),
        **by_target(schema, **tests),
    )
