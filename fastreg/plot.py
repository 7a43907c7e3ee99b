"""Plots, on matplotlib. Each function draws on `ax`, or on a new figure, and returns its axes."""

import datetime
from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike
from scipy import special
lazy from matplotlib.axes import Axes

from ._curves import sweep_array, sweep_frame
from ._data import records
from ._data.arguments import Arguments
from ._data.columns import Columns
from ._data.frames import as_frame
from ._docstrings import documented
from ._drawing import ACCENT, MAIN, axes_for, cloud, label, legend, panels, thinned
from ._inference.glm_diagnostics import GLMDiagnostics
from ._inference.results import term_names
from ._typing import Array, Matrix, Names, Target
lazy from ._drivers.fits import Fits
lazy from ._drivers.resamples import Bootstrap
lazy from ._estimators.base import LinearModel
lazy from ._inference.results import TermTable

__all__ = [
    "bootstrap",
    "coefficients",
    "cv",
    "fit",
    "loss",
    "path",
    "predicted",
    "residuals",
    "rolling",
]

_MOST_TERMS = 30
_MOST_LINES = 10


def _observed(model: LinearModel, X: Any, y: Any, target: int) -> Array:
    if hasattr(model, "classes_"):
        raise TypeError("This plot is for regressors.")
    schema = model._schema
    if model._takes_one_target:  # for any number of quantiles
        schema, target = schema._replace(y=Columns(1, flat=True)), 0
    table = model._read(Arguments(X, y), schema, unseen="nan", cells=[]).y
    return table.read(0, table.n_rows)[0, target]


def _of_target(values: Array, target: int) -> Array:
    return values if values.ndim == 1 else values[:, target]


@documented()
def fit(
    model: LinearModel,
    X: Matrix,
    y: Target | None = None,
    column: str | int | None = None,
    level: float = 0.95,
    target: int = 0,
    ax: Axes | None = None,
    offset: ArrayLike | None = None,
) -> Axes:
    """The data and the fitted curve along one `column`, with its bands if the model has them.

    The default is the first that the model uses. Other numeric columns are held at their
    medians, and the rest at an early row's values. So is an `offset`, which a fit with one needs.

    Parameters
    ----------
    model : estimator
        A fitted regressor.
    column : str or int
        The one along the horizontal axis.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [2], [3], [4], [5]]
    >>> y = [1.0, 3.1, 4.9, 7.0, 9.2, 10.8]
    >>> ax = fr.plot.fit(fr.LinearRegression().fit(X, y), X, y)
    """
    X = records.framed(X)
    framed = None if isinstance(X, np.ndarray) else as_frame(X, "X")
    ax = axes_for(ax)
    x, grid, rows, name = (
        sweep_frame(model, framed[0], column) if framed else sweep_array(X, int(column or 0))
    )
    if framed and framed[0].schema.get(name) in (nw.Datetime, nw.Date):
        ax.xaxis_date()
    cloud(ax, x, _observed(model, X, y, target))
    offsets = Arguments(X, offset=model._schema.offset_columns if offset is None else offset)
    offset = offsets.resolved().offset
    held = {} if offset is None else {"offset": float(np.nanmedian(np.asarray(offset)))}
    curve = _of_target(model.predict(rows, **held), target)
    handles = {"fit": ax.plot(grid, curve, color=ACCENT, zorder=4)[0]}
    if model._has_errors:
        band = model.predict_interval(rows, level, "mean", **held)
        lower = _of_target(band.lower, target)
        upper = _of_target(band.upper, target)
        handles[f"{level:.0%} for the mean"] = ax.fill_between(
            grid, lower, upper, color=ACCENT, alpha=0.3, lw=0, zorder=3
        )
        if getattr(model._fit.family, "has_quantiles", model._fit.family is None):
            band = model.predict_interval(rows, level, "prediction", **held)
            bounds = np.column_stack(
                [_of_target(band.lower, target), _of_target(band.upper, target)]
            )
            handles[f"{level:.0%} for a new row"] = ax.plot(
                grid, bounds, color=ACCENT, ls="--", lw=1
            )[0]
    legend(ax, handles)
    formula = model.formula or ""
    named = y if isinstance(y, str) else getattr(y, "name", None)
    return label(ax, name, formula.split("~")[0].strip() if y is None else named or "y")


@documented()
def predicted(
    model: LinearModel,
    X: Matrix,
    y: Target | None = None,
    target: int = 0,
    ax: Axes | None = None,
    offset: ArrayLike | None = None,
) -> Axes:
    """Actual values against predicted ones, with the line on which they would agree.

    Parameters
    ----------
    model : estimator
        A fitted regressor.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [2], [3], [4], [5]]
    >>> y = [1.0, 3.1, 4.9, 7.0, 9.2, 10.8]
    >>> ax = fr.plot.predicted(fr.Ridge().fit(X, y), X, y)
    """
    ax = axes_for(ax)
    actual = _observed(model, X, y, target)
    fitted = _of_target(model.predict(X) if offset is None else model.predict(X, offset), target)
    cloud(ax, fitted, actual)
    ax.axline((np.nanmean(fitted),) * 2, slope=1, color=ACCENT, lw=1)
    return label(ax, "predicted", "actual")


@documented()
def residuals(
    model: LinearModel,
    X: Matrix,
    y: Target | None = None,
    sample_weight: ArrayLike | None = None,
    target: int = 0,
    ax: Sequence[Axes] | None = None,
    offset: ArrayLike | None = None,
) -> Sequence[Axes]:
    """Four checks on a fit, given its rows again. `ax` holds four axes.

    A generalised linear model shows its deviance residuals against its scores.

    Parameters
    ----------
    model : estimator
        An unpenalised fit of least squares, or of a generalised linear model.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [2], [3], [4], [5]]
    >>> y = [1.0, 3.1, 4.9, 7.0, 9.2, 10.8]
    >>> axes = fr.plot.residuals(fr.LinearRegression().fit(X, y), X, y)
    """
    found = model.diagnostics(X, y, sample_weight, **({} if offset is None else {"offset": offset}))
    if isinstance(found, GLMDiagnostics):
        fitted, raw, titles = found.scores, found.deviance_residuals, ("score", "deviance residual")
    else:
        fitted, raw = (_of_target(x, target) for x in (model.predict(X), found.residuals))
        titles = "fitted", "residual"
    standard = _of_target(found.standardized, target)
    grid = panels(ax, 4, 2)
    for own, x, values, names in (
        (grid[0], fitted, raw, titles),
        (grid[2], fitted, np.sqrt(np.abs(standard)), (titles[0], "√|standardized residual|")),
        (grid[3], found.leverage, standard, ("leverage", "standardized residual")),
    ):
        cloud(own, x, values, trend=own is not grid[3])
        label(own, *names)
    grid[3].ticklabel_format(axis="x", scilimits=(-2, 3))
    for own in grid[::3]:
        own.axhline(0, color="gray", lw=0.8)
    ordered = np.sort(standard[np.isfinite(standard)])
    ends = (
        np.unique(np.geomspace(1, len(ordered) / 2 + 1, 400).astype(int)) - 1
        if len(ordered)
        else np.empty(0, int)
    )
    ranks = np.union1d(ends, len(ordered) - 1 - ends)  # every tail point, and few in the middle
    grid[1].plot(
        special.ndtri((ranks + 0.5) / max(len(ordered), 1)), ordered[ranks], ".", color=MAIN, ms=4
    )
    grid[1].axline((0, 0), slope=1, color=ACCENT, lw=1)
    label(grid[1], "normal quantile", "standardized residual")
    return grid


@documented()
def coefficients(
    result: LinearModel | Bootstrap | TermTable,
    terms: Names | None = None,
    level: float = 0.95,
    target: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """Estimates and intervals from a model, a bootstrap or a summary.

    By default the intercept is left out, and so are all but the 30 most significant terms.

    Parameters
    ----------
    result : estimator, Bootstrap or summary
        What to show.
    terms : list of str
        Which to show.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [2], [3], [4], [5]]
    >>> y = [1.0, 3.1, 4.9, 7.0, 9.2, 10.8]
    >>> ax = fr.plot.coefficients(fr.LinearRegression().fit(X, y))
    """
    ax = axes_for(ax)
    summary = result.summary(level) if hasattr(result, "summary") else result
    estimate, lower, upper = (
        np.atleast_2d(getattr(summary, name))[target] for name in ("estimate", "lower", "upper")
    )
    strength = np.abs(estimate) / np.where(upper > lower, upper - lower, 1.0)
    shown = _chosen(summary.terms, terms, strength, _MOST_TERMS)
    places = -np.arange(len(shown))
    ax.axvline(0, color="gray", lw=0.8)
    ax.hlines(places, lower[shown], upper[shown], color=MAIN)
    ax.plot(estimate[shown], places, "o", color=MAIN, ms=4)
    ax.set_yticks(places, [summary.terms[j] for j in shown], parse_math=False)
    intervals = np.isfinite(lower[shown]).any()
    return label(ax, f"estimate and {summary.level:.0%} interval" if intervals else "estimate", "")


def _chosen(names: list[str], terms: Any, strength: Array, most: int) -> list[int]:
    if terms is not None:
        places = {name: place for place, name in enumerate(names)}
        if unknown := [term for term in np.atleast_1d(terms).tolist() if term not in places]:
            raise ValueError(f"{unknown} are not among the terms {names}.")
        return [places[term] for term in np.atleast_1d(terms).tolist()]
    slopes = np.arange(int(names[0] == "intercept"), len(names))
    return sorted(
        slopes[np.argsort(-np.nan_to_num(strength[slopes]), kind="stable")[:most]].tolist()
    )


@documented()
def bootstrap(
    result: Bootstrap,
    terms: Names | None = None,
    level: float = 0.95,
    target: int = 0,
    ax: Sequence[Axes] | None = None,
) -> Sequence[Axes]:
    """A histogram for each term, by default up to six, with its estimate and interval.

    Parameters
    ----------
    result : Bootstrap
        What to show.
    terms : list of str
        Which to show.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [2], [3], [4], [5]]
    >>> y = [1.0, 3.1, 4.9, 7.0, 9.2, 10.8]
    >>> axes = fr.plot.bootstrap(fr.bootstrap(fr.Ridge(), X, y, random_state=0))
    """
    summary = result.summary(level)
    estimate, stderr, lower, upper = (
        np.atleast_2d(getattr(summary, name))[target]
        for name in ("estimate", "stderr", "lower", "upper")
    )
    shown = _chosen(
        summary.terms, terms, np.abs(estimate) / np.where(stderr > 0, stderr, np.inf), 6
    )
    draws = result._terms(result._fits, result._identified[:, None])[:, target]
    grid = panels(ax, len(shown), 3)
    for own, j in zip(grid, shown, strict=False):
        own.hist(draws[np.isfinite(draws[:, j]), j], 40, color=MAIN, alpha=0.7)
        own.axvspan(
            *np.nan_to_num([lower[j], upper[j]], nan=estimate[j]), color=ACCENT, alpha=0.12, lw=0
        )
        own.axvline(estimate[j], color=ACCENT)
        label(own, summary.terms[j], "resamples" if own is grid[0] else "")
    return grid


@documented()
def path(
    alphas: Array, coefs: Array, names: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """What `lasso_path` and `enet_path` return. The ten largest coefficients are named.

    Parameters
    ----------
    alphas : ndarray of shape (count,)
        The penalties.
    coefs : ndarray of shape (columns, count)
        Their solutions.
    names : list of str
        For the columns.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [2], [3], [4], [5]]
    >>> y = [1.0, 3.1, 4.9, 7.0, 9.2, 10.8]
    >>> ax = fr.plot.path(*fr.lasso_path(X, y)[:2])
    """
    ax = axes_for(ax)
    sizes = np.abs(coefs).max(axis=1)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    ax.plot(alphas, coefs[order[_MOST_LINES:500]].T, color="lightgray", lw=0.6)
    legend(
        ax,
        {
            f"x{j}" if names is None else str(list(names)[j]): ax.plot(alphas, coefs[j])[0]
            for j in order[:_MOST_LINES]
        },
        outside=True,
    )
    ax.set_xscale("log")
    return label(ax, "alpha", "coefficient")


@documented()
def cv(model: LinearModel, ax: Axes | None = None) -> Axes:
    """A cross-validated model's mean error or score, a standard error about it, and its choice.

    Parameters
    ----------
    model : estimator
        A fitted, cross-validated one.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [2], [3], [4], [5]]
    >>> y = [1.0, 3.1, 4.9, 7.0, 9.2, 10.8]
    >>> ax = fr.plot.cv(fr.RidgeCV().fit(X, y))
    """
    ax = axes_for(ax)
    name = next((x for x in ("C", "degree", "alpha") if hasattr(model, f"{x}s_")), None)
    by_deviance = hasattr(model, "deviance_path_")
    errors = model.deviance_path_ if by_deviance else getattr(model, "mse_path_", None)
    if name is None or (name != "C" and errors is None):
        raise TypeError("This plot needs a fitted model that chose a value by cross-validation.")
    errors = np.moveaxis(model.scores_, 0, -1) if name == "C" else np.asarray(errors)
    errors = errors.reshape(-1, *errors.shape[-2:])
    grids = np.broadcast_to(getattr(model, f"{name}s_"), errors.shape[:2])
    ratios = np.ravel(getattr(model, "l1_ratios_", getattr(model, "l1_ratio", 0)))
    handles: dict[str, Any] = {}
    for grid, own, ratio in zip(grids, errors, ratios, strict=False):
        order = np.argsort(grid)
        mean = own.mean(axis=1)[order]
        error = own.std(axis=1)[order] / max(own.shape[1] - 1, 1) ** 0.5
        (line,) = ax.plot(
            grid[order],
            mean,
            ".-" if len(grid) < 30 else "-",
            color=MAIN if len(errors) == 1 else None,
        )
        ax.fill_between(
            grid[order], mean - error, mean + error, color=line.get_color(), alpha=0.15, lw=0
        )
        handles |= {f"l1_ratio {ratio:g}": line} if len(errors) > 1 else {}
    for chosen in np.ravel(getattr(model, f"{name}_")):
        handles[f"chosen: {chosen:.3g}"] = ax.axvline(chosen, color=ACCENT, ls="--", lw=1)
    legend(ax, handles)
    ax.set_xscale("linear" if name == "degree" else "log")
    if name != "C" and np.nanmax(errors) > 30 * np.nanmin(errors.mean(axis=2)) > 0:
        ax.set_yscale("log")
    measure = "held-out mean deviance" if by_deviance else "held-out mean squared error"
    return label(ax, name, model.scoring if name == "C" else measure)


@documented()
def loss(model: LinearModel, name: str = "training", ax: Axes | None = None) -> Axes:
    """A descent's objective after each epoch. Call it again on the same `ax` to compare.

    Parameters
    ----------
    model : SGDRegressor or SGDClassifier
        A fitted one.
    name : str
        For the legend.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [2], [3], [4], [5]]
    >>> y = [1.0, 3.1, 4.9, 7.0, 9.2, 10.8]
    >>> ax = fr.plot.loss(fr.SGDRegressor(random_state=0).fit(X, y))
    """
    ax = axes_for(ax)
    for title, curve in ((name, model.loss_curve_), (f"{name}, held out", model.validation_curve_)):
        if curve is not None:
            ax.plot(
                np.arange(1, len(curve) + 1), curve, ".-" if len(curve) < 50 else "-", label=title
            )
    if min(ax.dataLim.intervaly) > 0 and ax.dataLim.ymax > 10 * ax.dataLim.ymin:
        ax.set_yscale("log")
    legend(ax, {line.get_label(): line for line in ax.get_lines()})
    return label(ax, "epoch", "objective")


@documented()
def rolling(
    result: Fits,
    terms: Names | None = None,
    level: float = 0.95,
    target: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """The coefficients of `fit_rolling` along the rows or the index, with their intervals.

    Parameters
    ----------
    result : Fits
        From `fit_rolling`.
    terms : list of str
        Which to show.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [2], [3], [4], [5]]
    >>> y = [1.0, 3.1, 4.9, 7.0, 9.2, 10.8]
    >>> ax = fr.plot.rolling(fr.fit_rolling(fr.LinearRegression(), X, y, window=4))
    """
    ax = axes_for(ax)
    names = term_names(result._schema, True)
    handles: dict[str, Any] = {}
    own = (slice(None),) if result.n.ndim == 1 else (slice(None), target)
    dated = len(result._index) == 1 and isinstance(
        result._index[0][0], np.number | np.datetime64 | datetime.date
    )
    x = result._index[0] if dated else np.arange(len(result.n))
    freedom, places = np.unique(
        np.broadcast_to(result._df, result.n.shape)[own], return_inverse=True
    )
    multiplier = special.stdtrit(freedom, (1 + level) / 2)[places]
    for j in _chosen(names, terms, np.zeros(len(names)), _MOST_LINES):
        estimate = result.coef[(*own, j - 1)] if j else result.intercept[own]
        half = multiplier * (result.stderr[(*own, j - 1)] if j else result.intercept_stderr[own])
        at, middle, lower, upper = thinned(x, estimate, np.nan_to_num(half))
        (handles[names[j]],) = ax.plot(at, middle, lw=1)
        ax.fill_between(at, lower, upper, color=handles[names[j]].get_color(), alpha=0.2, lw=0)
    legend(ax, handles, outside=len(handles) > 3)
    return label(
        ax,
        result._index_names[0] or "" if dated else "row",
        f"coefficient and {level:.0%} interval",
    )
