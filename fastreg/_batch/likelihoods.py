"""Likelihoods with one score for a run of problems.

Newton's method settles the regular ones inside a kernel. The others take reweighted least squares,
which copes with dependent columns. One more such step gives robust errors, and shows what a
separation leaves identified.
"""

from typing import NamedTuple

import numpy as np

from .._data.table import Table
from .._families import Family, SquaredError
from .._families.links import IDENTITY
from .._inference.identification import FLAT, PERFECT
from .._inference.information import pearson_terms
from .._kernels import gradient, lanes
from .._kernels.likelihoods import maximise
from .._kernels.pack import LINE
from .._solvers.glm.plausible import HARMLESS
from .._solvers.glm.rows import with_weights
from .._typing import Array
from .results import Results
from .runs import Run
from .setting import Setting, kernel_rows
from .squares import fit_least_squares

_MOST_STEPS = 80
_SETTLED = 1e-12  # a step's gain over the mean curvature; separated rows then have less than that
_HELD = 1e-6  # likewise, for a step without the flat rows: an outlier holds the fit back


class _Responses(NamedTuple):
    """For each row of a run whose problems are apart."""

    run: Run
    family: Family
    y: Array
    weights: Array

    @classmethod
    def of(cls, run: Run, family: Family) -> _Responses:
        weights = run.weights
        y = run.data.y.column(0)
        return cls(run, family, np.where(weights > 0, y, 1.0) if run.data.dropped else y, weights)

    def totals(self, values: Array) -> Array:
        """Each problem's weighted sum."""
        if self.run.data.weights is not None:
            values = np.where(self.weights > 0, self.weights * values, 0.0)
        return self.run.totals(values)

    def deviances(self, scores: Array) -> Array:
        return self.totals(self.family.unit_deviance(self.y, scores))

    def derivatives(self, scores: Array, expected: bool = False) -> tuple[Array, Array]:
        """The weighted slopes and curvatures."""
        family = self.family.with_expected_curvature() if expected else self.family
        return family.at(scores, self.y, self.weights)[1:]

    def offsets(self) -> Array:
        offset = self.run.data.offset
        if offset is None:
            return np.zeros(len(self.y))
        return np.where(self.weights > 0, offset.column(0), 0.0)


def _class_weighted(run: Run, class_weight: object) -> Run:
    """As `Responses` weighs one fit's classes."""
    if class_weight is None:
        return run
    is_second = run.data.y.column(0) == 1
    if isinstance(class_weight, dict):
        factors = np.tile([class_weight.get(k, 1.0) for k in range(2)], (run.size, 1))
    else:
        totals = np.column_stack([run.totals(run.weights * (is_second == k)) for k in range(2)])
        factors = totals.mean(axis=1, keepdims=True) / np.where(totals > 0, totals, 1)
    weights = run.weights * np.where(is_second, *run.repeated(factors).T[::-1])
    return run._replace(data=run.data.reweighted(weights))


def _newton(
    rows: _Responses, setting: Setting, which: Array, with_errors: bool, out: Results
) -> tuple[Array, Array]:
    """From the intercepts in `out`. Returns each problem's loss and each row's score."""
    run = rows.run
    model = setting.model
    table = with_weights(run.data)
    d = out.d
    side = gradient.padded(d)
    room = (
        np.zeros(gradient.work_size(table.width, 1, hessian=True)),
        np.zeros(table.width),
        np.zeros((gradient.padded(1), d)),
        np.zeros(d * bool(np.any(model.l1))),
        np.zeros(d),
        np.zeros((side + 4, side)),
        np.zeros(d),
    )
    strengths = np.ones(run.size) if model.on_total_loss else run.totals(rows.weights)
    losses = np.full(run.size, np.nan)
    scores = np.zeros((1, table.n_rows + LINE))
    maximise(
        *kernel_rows(run, table),
        np.ones(table.width),
        setting.columns,
        setting.flags,
        which,
        strengths,
        (rows.family.compiled, SquaredError().compiled),
        model.tol,
        model.max_iter,
        with_errors,
        room,
        out.figures,
        out.status,
        losses,
        scores,
    )
    return losses, scores[0, : table.n_rows]


def _null_models(
    rows: _Responses, setting: Setting, means: Array, which: Array
) -> tuple[Array, Array]:
    """The intercept that each problem has without X, and its deviance."""
    run = rows.run
    family = rows.family
    levels = family.link.function(means)
    weights = run.totals(rows.weights)
    if run.data.offset is None and family.classifies:
        both = means * family.unit_deviance(np.ones(1), levels)
        both += (1 - means) * family.unit_deviance(np.zeros(1), levels)
        return levels, weights * both
    if run.data.offset is None:
        return levels, rows.deviances(run.repeated(levels))
    offsets = rows.offsets()
    alone = run._replace(data=run.data.with_columns(Table([], len(offsets))))
    model = setting.model._replace(fit_intercept=True, l1=0.0, l2=0.0, standardize=False)
    model = model._replace(tol=min(model.tol, 1e-4), max_iter=_MOST_STEPS)
    out = Results.blank(run.size, p=0)
    extremes = (run.totals(offsets, extreme) for extreme in (np.minimum, np.maximum))
    start = family.starting_offset(rows.totals(offsets) / weights, *extremes)
    out.estimates[:, 0] = levels - start
    own = Setting.of(model, setting.errors, alone.data)
    _, scores = _newton(rows._replace(run=alone), own, which, False, out)
    return out.estimates[:, 0], np.where(out.status == lanes.OK, rows.deviances(scores), np.nan)


@np.errstate(all="ignore")
def fit_likelihoods(run: Run, setting: Setting, out: Results) -> None:
    model = setting.model
    assert model.responses is not None
    family = model.responses.family
    run = run.apart()
    copies = run.weights
    run = _class_weighted(run, model.responses.class_weight)
    rows = _Responses.of(run, family)
    out.sizes[:] = run.observations(run.data.weights)
    means = rows.totals(rows.y) / run.totals(rows.weights)
    lack_a_class = ~family.admits(means) & (out.sizes > 0)
    out.status[:] = lanes.DEFERRED
    out.status[lack_a_class & (model.fit_intercept or family.classifies)] = lanes.SEPARATED
    out.status[out.sizes == 0] = lanes.TOO_FEW_ROWS
    which = np.flatnonzero((out.status == lanes.DEFERRED) & ~lack_a_class)
    levels, null = _null_models(rows, setting, means, which)
    # The single fit tells whether large offsets are plausible.
    is_harmless = (
        run.data.offset is None or run.totals(np.abs(rows.offsets()), np.maximum) <= HARMLESS
    )
    which = which[(np.isfinite(null) & is_harmless)[which]]
    out.estimates[which, 0] = levels[which] * model.fit_intercept
    is_plain = family.is_plain and not setting.errors.is_robust
    losses, scores = _newton(rows, setting, which, is_plain and not model.penalised, out)
    deviances = 2 * losses if family.classifies else rows.deviances(scores)
    if not model.penalised:
        n = run.observations(copies, True) if setting.errors.frequencies else out.sizes
        out.figures[which, lanes.SIGMA] = 1.0
        out.figures[which, lanes.DF_RESID] = n[which] - (out.d - 1 + model.fit_intercept)
        if len(rest := which[(out.status[which] != lanes.OK) | (not is_plain)]):
            places = run.some(rest).rows
            start = run.repeated(levels * model.fit_intercept) + rows.offsets()
            is_found = out.status == lanes.OK
            scores = np.where(run.repeated(is_found), scores, start)[places]
            own = _Responses.of(run.some(rest).apart(), family)
            scores, settled = _reweighted(own, setting, scores, is_found[rest])
            with out.filling(rest) as found:
                _identify(own, setting, scores, copies[places], found)
                found.status[~settled] = lanes.DEFERRED
                found.sizes[:] = out.sizes[rest]
            deviances[rest] = own.deviances(scores)
    out.figures[which, lanes.R2] = np.where(null > 0, 1 - deviances / null, np.nan)[which]


def _weighted_fits(
    run: Run, setting: Setting, X: Table, y: Array, weights: Array, copies: Array | None = None
) -> Results:
    """Least squares at a variance of one. Only with `copies` does it have the model's errors."""
    target = Table([np.where(weights > 0, y, 0.0)[:, None]], len(y))
    run = run._replace(
        data=run.data.with_columns(X, target).replaced(offset=None).reweighted(weights)
    )
    errors = setting.errors
    errors = errors._replace(cov_type="classical", clusters=[]) if copies is None else errors
    own = Setting.of(setting.model, errors, run.data)
    own = own.flagged({lanes.FREQUENCIES: False, lanes.UNIT_VARIANCE: True})
    out = Results.blank(run.size, p=X.width)
    fit_least_squares(run, own, out, copies=copies)
    return out


def _rank(fits: Results) -> Array:
    return np.where(fits.sizes > 0, fits.sizes - fits.figures[:, lanes.DF_RESID], 0)


def _step(
    rows: _Responses, setting: Setting, slopes: Array, curvature: Array
) -> tuple[Array, Array]:
    """The change in each row's score, NaN if it is not found, and each problem's rank."""
    run = rows.run
    X = run.data.X
    fits = _weighted_fits(run, setting, X, -slopes / curvature, curvature)
    is_deficient = (fits.status == lanes.RANK_DEFICIENT)[:, None]
    terms = np.where(is_deficient, fits.general[:, : fits.d], fits.estimates)
    terms[fits.status > lanes.RANK_DEFICIENT] = np.nan
    # From one of its own rows, a column's distance from zero adds no noise to the scores.
    columns = X.read(0, X.n_rows)[0]
    heaviest = run.repeated(run.totals(rows.weights, np.maximum)) == rows.weights
    origins = columns[:, run.totals(np.arange(X.n_rows) * heaviest, np.maximum).astype(int)].T
    origins *= setting.model.fit_intercept
    change = np.einsum("ij,ij->i", columns.T - run.repeated(origins), run.repeated(terms[:, 1:]))
    change = np.where(rows.weights > 0, change, 0.0)
    if setting.model.fit_intercept:
        lack = run.totals(np.where(curvature > 0, slopes + curvature * change, 0.0))
        change -= run.repeated(lack / run.totals(curvature))
    return change, _rank(fits)


def _reweighted(
    rows: _Responses, setting: Setting, scores: Array, settled: Array
) -> tuple[Array, Array]:
    """The scores at the maximum, or far along a separation, and which problems got there."""
    scores = scores.copy()
    settled = settled.copy()
    which = np.flatnonzero(~settled)
    for _ in range(min(_MOST_STEPS, setting.model.max_iter)):
        if not len(which):
            break
        places = rows.run.some(which).rows
        own = _Responses.of(rows.run.some(which).apart(), rows.family)
        run = own.run
        old = scores[places]
        slopes, curvature = own.derivatives(old)
        mean = run.totals(curvature) / run.totals(own.weights)
        least = rows.family.least_curvature * abs(slopes) * (rows.family.link is not IDENTITY)
        change, _ = _step(own, setting, slopes, np.maximum(curvature, least))
        gain = -run.totals(slopes * change) / run.totals(own.weights, np.maximum)
        before = own.deviances(old)
        for _ in range(40):
            is_worse = ~(own.deviances(old + change) <= before * (1 + 1e-12) + 1e-12 * mean)
            if not (is_worse & np.isfinite(gain)).any():
                break
            change *= run.repeated(np.where(is_worse, 0.25, 1.0))
        scores[places] = old + change
        is_flat = rows.family.models_probability & (mean < FLAT / 100)
        settled[which] = ((gain <= _SETTLED * mean) | is_flat) & ~is_worse
        which = which[~(settled[which] | is_worse)]
    return scores, settled


def _identify(
    rows: _Responses, setting: Setting, scores: Array, copies: Array, out: Results
) -> None:
    """As `Identification` and `inform` do for one fit."""
    run = rows.run
    family = rows.family
    X = run.data.X
    slopes, curvature = rows.derivatives(scores, expected=not setting.errors.is_robust)
    mean = run.totals(curvature) / run.totals(rows.weights)
    is_at_edge = family.is_at_edge(rows.y) & (rows.weights > 0)
    is_complete = family.models_probability & (mean < FLAT) & (rows.totals(1.0 - is_at_edge) == 0)
    is_flat = (curvature <= PERFECT * run.repeated(mean) * rows.weights) & is_at_edge
    is_separated = is_held = np.zeros(run.size, bool)
    if is_flat.any():
        informative = np.where(is_flat, 0.0, curvature)
        change, rank = _step(rows, setting, np.where(is_flat, 0.0, slopes), informative)
        is_separated = rank < _rank(_weighted_fits(run, setting, X, scores, rows.weights))
        gain = run.totals(informative * change**2) / run.totals(rows.weights, np.maximum)
        is_held = ~(gain <= _HELD * mean)
        curvature = np.where(run.repeated(is_separated), informative, curvature)
    working = scores - rows.offsets() - slopes / curvature
    fits = _weighted_fits(run, setting, X, working, curvature, copies)
    for target, source in zip(out, fits, strict=True):
        target[:] = source
    out.figures[:, lanes.DF_RESID] = df = run.observations(
        copies, setting.errors.frequencies
    ) - _rank(fits)
    if family.has_dispersion:
        terms = pearson_terms(*rows.derivatives(scores, True), scores, family.link is IDENTITY)
        pearson, rounding = map(run.totals, terms)
        is_exact = pearson <= rounding
        out.figures[:, lanes.SIGMA] = sigma = np.sqrt(
            np.where(df > 0, pearson * ~is_exact / df, np.nan)
        )
        out.errors[~(sigma > 0)] = np.nan
        out.errors[:] *= 1.0 if setting.errors.is_robust else sigma[:, None]
    out.status[is_separated & (out.status <= lanes.RANK_DEFICIENT)] = lanes.SEPARATED
    out.status[is_held] = lanes.DEFERRED
    out.status[is_complete] = lanes.SEPARATED
    out.figures[is_complete, 1 - setting.model.fit_intercept : 2 * out.d] = np.nan
    out.general[is_complete] = 0.0
