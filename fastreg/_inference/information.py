"""What the rows say about an unpenalised fit at its optimum, kept without the rows."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from .._data.dataset import Dataset
from .._families import ExponentialFamily
from .._families.links import IDENTITY
from .._solvers.gather import gather
from .._solvers.glm.chunked_rows import read_rows, rows_in
from .._solvers.glm.fit import LikelihoodSettings
from .._solvers.glm.frames import Frame, design_of
from .._solvers.glm.rows import Rows
from .._solvers.glm.start import null_model
from .._solvers.glm.unit_free import fitting_for
from .._solvers.predict import Predictor
from .._solvers.sums import Sums
from .._typing import Array
from .basis import Basis, product
from .identification import Identification
from .rows import ScoreRows
from .sandwich import Request, Sandwich, score_sandwich

_EXACT = 1e-24  # a mean squared error in a score near one that is only rounding
_OVERDISPERSED = 1.2  # a dispersion that is worth a remark, if chance cannot explain it
_CHANCE = 1e-3


class Information(NamedTuple):
    """Components are those along the basis of `sums`, for each class but the first in turn."""

    sums: Sums  # of the design, weighted by the loss's curvature
    covariance: Sandwich  # of all components, as one target
    aliased: Array  # for each term
    separated: Array
    deviance: float
    null_deviance: float
    loglik: float
    dispersion: float
    pearson_dispersion: float = np.nan  # formats 1 to 4 had none of these
    other_parameters: int = 0  # that were estimated, and that information criteria count
    remarks: tuple[str, ...] = ()
    statistic: Array | None = None  # for each term, from a likelihood ratio
    profile: Array | None = None  # as in `profile`


def _deviance(rows: Rows, beta: Array) -> float:
    family = rows.family
    if rows.m > 1:
        return 2 * rows.evaluate(beta)[0] / rows.unit
    weights = rows.weights
    is_constant = rows.d == 1 and not rows.data.n_offsets
    all_scores = beta[0] if is_constant else rows.scores(beta)[0]

    def of_rows(own: slice) -> float:
        kept = weights[own] > 0 if rows.data.dropped else slice(None)
        scores = all_scores if is_constant else all_scores[own][kept]
        return family.deviance(rows.response(own)[kept], scores, weights[own][kept])

    return sum(rows.by_pieces(of_rows)) / rows.unit


def null_deviance(data: Dataset, settings: LikelihoodSettings) -> float:
    """That of an intercept and any offset."""
    data = data.map(Dataset.without_columns, p=0)
    family, m = settings[:2]
    if not data.n_offsets:
        rows = rows_in(data, family, m, Frame(np.zeros(1), np.ones(1)))
        beta = null_model(data, family, m, True)
    else:
        fitting = fitting_for(data, settings := settings._replace(fit_intercept=True))
        predictor = fitting.fit(data, settings).predictor
        rows = fitting.rows(data)
        beta = rows.frame.to_solver(predictor)
    return rows.fold(lambda part: _deviance(part, beta))


def explained_deviance(data: Dataset, settings: LikelihoodSettings, fit: Predictor) -> float:
    """The share of the null model's deviance that a fit removes."""
    rows = read_rows(data, settings.family, settings.m, settings.fit_intercept, penalised=False)
    null = null_deviance(data, settings)
    return 1 - _deviance(rows, rows.frame.to_solver(fit)) / null if null > 0 else np.nan


def pearson_terms(
    slopes: Array, expected: Array, scores: Array, has_units: bool
) -> tuple[Array, Array]:
    """From the `expected` curvatures: each row's part of Pearson's statistic, and its rounding."""
    with np.errstate(all="ignore"):
        terms = np.where(expected > 0, slopes * slopes / expected, 0.0)
        sizes = np.where(expected > 0, 1e-5 * scores * scores, 0.0) if has_units else 1.0
    return terms, _EXACT * sizes * expected


def _pearson(rows: Rows, beta: Array, identification: Identification | None) -> Array:
    """Pearson's statistic, and what rounding alone would make it."""
    has_them = identification and rows.family.with_expected_curvature() is rows.family
    if identification and (has_them or identification.expected):
        slopes, curvature, _ = identification.derivatives(rows)
    else:
        slopes, curvature, _ = rows.derivatives(beta, expected=True)
    scores = rows.scores(beta)[0]

    def of_rows(own: slice) -> list[float]:
        found = pearson_terms(
            slopes[0, own], curvature[own], scores[own], rows.family.link is IDENTITY
        )
        return [terms.sum() for terms in found]

    return np.sum(rows.by_pieces(of_rows), axis=0) / rows.unit


def _loglik(rows: Rows, deviance: float, dispersion: float, frequencies: bool) -> float:
    """From the deviance and the likelihood of a perfect fit, so that no large terms cancel."""
    family = rows.family
    if family.classifies:
        return -deviance / 2
    assert isinstance(family, ExponentialFamily)
    if not dispersion > 0 or (family.quasi and family.fixes_dispersion):
        return np.nan

    def perfect(part: Rows) -> float:
        all_weights = part.weights

        def of_rows(own: slice) -> float:
            kept = all_weights[own] > 0 if part.data.dropped else slice(None)
            y = part.response(own)[kept]
            weights = 1.0 if part.data.weights is None else all_weights[own][kept] / part.unit
            if family.has_dispersion and frequencies:
                return (weights * family.saturated_loglik(y, 1.0, dispersion)).sum()
            return family.saturated_loglik(y, weights, dispersion).sum()

        return sum(part.by_pieces(of_rows))

    return rows.fold(perfect) - deviance / (2 * dispersion)


def _overdispersion(identification: Identification, ratio: float, df: float) -> tuple[str, ...]:
    """Outcomes that are all 0 or 1 cannot show any."""
    family = identification.rows.family
    is_clear = ratio > _OVERDISPERSED and special.chdtrc(df, ratio * df) < _CHANCE
    if not (is_clear and identification.inner_share and isinstance(family, ExponentialFamily)):
        return ()
    wider = f', GLM("{family.wider}")' * bool(family.wider)
    return (
        f"The data are overdispersed: the Pearson dispersion is {ratio:.3g}, where this family "
        f"assumes 1, so these errors are about {ratio**0.5:.2g} times too small. Use "
        f'GLM("{family.name}", dispersion="pearson"){wider} or cov_type="HC1".',
    )


def inform(
    identification: Identification,
    settings: LikelihoodSettings,
    n: int,
    request: Request,
    copies: Array | None,
    observed: Rows | None = None,
) -> Information:
    """`n` counts the observations, and `copies` are any frequency weights.

    If the identification is of augmented rows, the measures of the fit come from the `observed`.
    """
    rows = observed or identification.rows
    family = rows.family
    inverse = identification.inverse
    beta = identification.beta
    size = len(inverse)

    def measures(part: Rows) -> tuple[float, Array]:
        deviance = _deviance(part, beta)
        if part.m > 1:
            return deviance, np.array([np.nan, 0.0])
        return deviance, _pearson(part, beta, None if observed else identification)

    deviance, (pearson, rounding) = rows.fold(measures)
    pearson = pearson * (not pearson <= rounding) / (n - size) if n > size else np.nan
    df, dispersion = (float(n - size), pearson) if family.has_dispersion else (np.inf, 1.0)
    meat = dispersion * inverse[None]
    covariance = Sandwich(
        "classical errors", meat, np.ones(1), df, 0, identification.flat, True, False
    )
    if identification.complete or not dispersion or (request.is_robust and not 0 < size < n):
        covariance.meat.fill(np.nan)
    elif request.is_robust:
        scores = functools.partial(identification.scores, copies, request.by_copy)
        robust = score_sandwich(identification.rows.data, scores, n, request)
        covariance = robust._replace(df=robust.df if request.clusters else df)
        if rows.m > 1:
            meat = product(product(inverse, robust.meat[0]), inverse)[None]
            covariance = covariance._replace(
                meat=meat, saturated=identification.flat, undefined=True
            )
    is_fixed = not (family.has_dispersion or request.is_robust or observed)
    return Information(
        identification.sums,
        covariance,
        identification.aliased,
        identification.separated,
        float(deviance),
        float(null_deviance(rows.data, settings)),
        float(_loglik(rows, deviance, dispersion, request.frequencies)),
        float(dispersion),
        float(pearson),
        remarks=_overdispersion(identification, pearson, n - size) if is_fixed else (),
    )


def inform_by_sandwich(
    data: Dataset,
    design: Basis,
    derivatives: Callable[[Dataset], tuple[Array, Array]],
    n: int,
    request: Request,
) -> Information:
    """For any loss. `derivatives` gives a part's weighted slopes and curvatures."""
    if data.in_memory:
        derivatives = functools.partial(lambda known, _: known, derivatives(data))
    curved = design_of(data.map(lambda part: part.reweighted(derivatives(part)[1])))
    sums = gather(curved)[0] if curved.count else design.system
    basis = Basis(sums, design.fit_intercept)

    def scores(part: Dataset) -> ScoreRows:
        slopes, curvature = derivatives(part)
        functions = functools.partial(basis.at, design_of(part).table())
        copies = part.frequencies(data.weights) if request.by_copy else None
        return ScoreRows(part, functions, basis.rank, curvature, slopes[None], copies)

    if curved.count and 0 < basis.rank < n:
        covariance = score_sandwich(data, scores, n, request)
    else:
        meat = np.full((1, basis.rank, basis.rank), np.nan)
        covariance = Sandwich("no errors", meat, np.ones(1), np.nan, 0, meat[0, :0], True, False)
    nothing = np.zeros(len(design.identified), bool)
    return Information(
        sums, covariance, ~design.identified, nothing, np.nan, np.nan, np.nan, np.nan
    )
