"""Building a `Summary`, with a note for everything that its figures leave unsaid."""

from dataclasses import fields
from typing import Any

import numpy as np
from scipy import special

from .._data.columns import listing
from .._data.dataset import Schema
from .._machine import quiet_blas
from .._records import counted
from .._solvers.predict import Predictor
from .._solvers.sums import Sums
from .._typing import Array
from .basis import Basis
from .covariance import Covariance, LeastSquaresCovariance, directions
from .outcomes import Outcomes
from .results import Summary, by_target, target_names, term_names
from .sandwich import Sandwich

_UNCENTRED = "There is no intercept, so R² is uncentred: it compares the fit with zero."
_FEW_CLUSTERS = 20


def named(terms: list[str], marked: Any) -> str:
    return listing([terms[j] for j in np.flatnonzero(marked).tolist()])


def aliased_note(terms: list[str], aliased: Array) -> str:
    return (
        f"Aliased: {named(terms, aliased)}. The data do not identify these terms: "
        "their estimates are the minimum-norm choice, and have no errors."
    )


def title(name: str, n: int, dropped: int, *details: str) -> str:
    rows = f"n = {n:,}" + (f" ({counted(dropped, 'row')} dropped)" if dropped else "")
    return ", ".join([f"{name}: {rows}", *details])


def _shares(basis: Basis, residual: Array) -> tuple[Array, Array]:
    """The explained and unexplained shares of y's squares; NaN if y has none."""
    model = (basis.explained**2).sum(axis=1)
    total = model + basis.residual_squares
    total = np.where(total > basis.system.floor[basis.system.d :], total, np.nan)
    return (model + (basis.residual_squares - residual)) / total, residual / total


def r_squared(sums: Sums, fit_intercept: bool, predictor: Predictor) -> Array:
    basis = Basis(sums, fit_intercept)
    return _shares(basis, basis.squares_about(basis.fitted(predictor)))[0]


def tested_terms(fit: Covariance, level: float) -> dict[str, Array]:
    """The columns of a summary's table, and the covariances."""
    stderr, cov = fit.term_errors()
    with np.errstate(all="ignore"):
        statistic = fit.estimate / np.where(stderr > 0, stderr, np.nan)
        half = fit.multiplier(level) * stderr
    return {
        "estimate": fit.estimate.copy(),
        "stderr": stderr,
        "statistic": statistic,
        "pvalue": 2 * special.stdtr(fit.df, -np.abs(statistic)),
        "lower": fit.estimate - half,
        "upper": fit.estimate + half,
        "cov": cov,
    }


def summarise(fit: LeastSquaresCovariance, schema: Schema, name: str, level: float) -> Summary:
    basis = fit.basis
    sums = fit.sums
    n = fit.n
    terms = term_names(schema, basis.fit_intercept)
    first = int(basis.fit_intercept)
    tested = tested_terms(fit, level)
    r2, unexplained = _shares(basis, basis.residual_squares)
    slopes = np.ldexp(basis.explained, basis.system.exponent[sums.d :, None])
    fvalue = fit.f_statistic(np.eye(basis.rank)[first:], slopes)
    df_model = basis.rank - first
    with np.errstate(all="ignore"):
        spread = np.where(fit.sigma > 0, basis.residual_norm, np.nan)
        loglik = -n * (np.log(spread) + (np.log(2 * np.pi / n) + 1) / 2)
        loglik += 0.0 if fit.frequencies else sums.log_weights / 2
    figures = by_target(
        schema,
        **tested,
        sigma=fit.sigma,
        r2=r2,
        adj_r2=1 - unexplained * (n - first) / (fit.df_resid or np.nan),
        fvalue=fvalue,
        f_pvalue=special.fdtrc(df_model, fit.df, fvalue),
        loglik=loglik,
        aic=2 * basis.rank - 2 * loglik,
        bic=np.log(n) * basis.rank - 2 * loglik,
    )
    details = ["classical errors" if fit.sandwich is None else fit.sandwich.label]
    if sums.log_weights:
        details.insert(0, f"{'frequency' if fit.frequencies else 'precision'} weights")
    return Summary(
        title=title(name, n, sums.dropped, *details, f"t({fit.df:.0f})"),
        terms=terms,
        targets=target_names(schema),
        level=level,
        notes=_notes(fit, terms, target_names(schema), tested["stderr"]),
        n=n,
        dropped=sums.dropped,
        df_model=float(df_model),
        df_resid=fit.df_resid,
        df=fit.df,
        **figures,
    )


def _notes(
    fit: LeastSquaresCovariance, terms: list[str], targets: list[str], stderr: Array
) -> list[str]:
    basis = fit.basis
    sandwich = fit.sandwich
    notes = [] if basis.fit_intercept else [_UNCENTRED]
    if not basis.identified.all():
        notes.append(aliased_note(terms, ~basis.identified))
    if not fit.df_resid:
        notes.append("There are no residual degrees of freedom, so no error can be estimated.")
    if fit.exact.any():
        notes.append(
            f"The fit of {named(targets, fit.exact)} is exact to rounding error, so its errors "
            "are zero and there are no tests."
        )
    return notes + (sandwich_notes(fit, sandwich, terms, stderr) if sandwich else [])


def sandwich_notes(
    fit: Covariance, sandwich: Sandwich, terms: list[str], stderr: Array
) -> list[str]:
    basis = fit.basis
    notes = []
    unknown = np.isnan(stderr).any(axis=0) & basis.identified
    if len(sandwich.saturated):
        with quiet_blas(basis.rank):
            resting = fit.saturated(directions(basis.root.T)) & basis.identified
        effect = "are undefined" if sandwich.undefined else "leave out that variance"
        notes.append(
            f"{counted(len(sandwich.saturated), 'row')} of leverage 1: such a row is fitted "
            "exactly, and its variance cannot be estimated."
            + (f" The errors of {named(terms, resting)} {effect}." if resting.any() else "")
        )
        unknown &= ~(resting & sandwich.undefined)
    if unknown.any():
        notes.append(
            f"The robust variance of {named(terms, unknown)} vanishes by construction, as when a "
            "term rests on one cluster or row, so no error is given."
        )
    if sandwich.clipped:
        notes.append("The two-way covariance had negative eigenvalues, which were set to zero.")
    if sandwich.clusters and sandwich.clusters < _FEW_CLUSTERS:
        notes.append(f"With {sandwich.clusters} clusters, these intervals may be too narrow.")
    return notes


def estimates_only(
    predictor: Predictor,
    fit_intercept: bool,
    schema: Schema,
    *,
    name: str,
    level: float,
    n: int,
    dropped: int,
    reason: str,
    r2: Array | None,
    outcomes: Outcomes | None,
) -> Summary:
    """A summary for a fit that classical inference does not apply to."""
    estimate = np.column_stack([predictor.intercept, predictor.coef])[:, 1 - fit_intercept :]
    details = []
    targets = target_names(schema)
    if outcomes is not None:
        details = [outcomes.description]
        estimate = outcomes.of_scores(estimate)
        schema = outcomes.shape(schema)
        targets = outcomes.names or targets
    k, terms = estimate.shape
    notes = [reason]
    blank = ("stderr", "statistic", "pvalue", "lower", "upper")
    figures: dict[str, Array] = {field: np.full((k, terms), np.nan) for field in blank}
    figures |= {field.name: np.full(k, np.nan) for field in fields(Summary) if field.type is Any}
    if r2 is not None:
        figures["r2"] = r2
        notes += [] if fit_intercept else [_UNCENTRED]
    cov = np.broadcast_to(np.nan, (k, terms, terms))
    unknown: dict[str, Any] = dict.fromkeys(("df_model", "df_resid", "df"), np.nan)
    return Summary(
        title=title(name, n, dropped, *details),
        terms=term_names(schema, fit_intercept),
        targets=targets,
        level=level,
        notes=notes,
        n=n,
        dropped=dropped,
        **unknown,
        **by_target(schema, estimate=estimate, cov=cov, **figures),
    )
