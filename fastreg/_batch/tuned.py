"""Ridge and the elastic net for a run of problems, each with a cross-validated penalty.

A *curve* is (3, problems, alphas): the decreasing alphas, which may end in NaN, their mean errors,
and the standard errors of those. A problem whose errors are in doubt has NaN among them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._kernels import jacobi, lanes, leave_one_out, paths
from .._kernels.paths import MEAN, NORM, UNIT
from .._kernels.predict import TARGETS
from .._kernels.simd import LANES
from .._problems.cross_validation import BOTH_SIDES
from .._problems.problem import KernelSettings, Tuning
from .._solvers.grids import heaviest_penalties, reaching_small_columns, ridge_grids
from .._solvers.search import MOST_DECADES, chosen_places, fold_error, next_decade, open_edges
from .._typing import Array
from .penalised import Designs, sum_folds, to_the_last_digit
from .results import ALPHA, L1_RATIO, Results
from .runs import Run
from .setting import Setting, kernel_rows
from .squares import fit_least_squares

Errors = Callable[[Array, Array], tuple[Array, Array]]  # of some problems, at their alphas

_NULL = 1e-13  # an eigenvalue over the squares of its columns, if it is only rounding
_FAINT = 1e-7  # and if it has lost too many digits
_EXACT = 1e-9  # likewise an error, over the square of y


def _search(grids: Array, errors_at: Errors, sides: tuple[int, ...], rule: str) -> Array:
    """As `search.search`, for each problem. Returns the `_choice` of each."""
    which = np.arange(len(grids))
    curve = np.array([grids, *errors_at(which, grids)])
    chosen = np.array(_choice(curve, rule))
    for _ in range(MOST_DECADES if sides else 0):
        edges = open_edges(curve[0], curve[1])
        if not len(still := np.flatnonzero((edges == sides[0]) | (edges == sides[-1]))):
            break
        which = which[still]
        curve = curve.take(still, axis=1)  # unlike indexing, `take` lets go of the GIL
        more = next_decade(grids.take(which, axis=0), curve[0], edges[still])
        curve = np.dstack([curve, [more, *errors_at(which, more)]])
        places = np.argsort(-curve[0], kind="stable")
        places += np.arange(0, places.size, places.shape[1])[:, None]
        length = np.count_nonzero(curve[0] >= 0, axis=1).max()
        curve = curve.reshape(3, -1).take(places[:, :length], axis=1)
        chosen[:, which] = _choice(curve, rule)
    return chosen


def _choice(curve: Array, rule: str) -> tuple[Array, Array]:
    """Each problem's alpha, and its least error. Both are NaN if they are in doubt."""
    alphas, mean, spread = curve
    places = chosen_places(mean, spread if rule == "1se" else None)
    doubt = np.where((np.isnan(mean) & (alphas >= 0)).any(axis=1), np.nan, 0.0)
    return alphas[np.arange(len(places)), places] + doubt, np.fmin.reduce(mean, axis=1) + doubt


class _Folds(NamedTuple):
    """Each problem's folds in turn."""

    trains: Designs
    tests: Array
    sizes: Array  # (problems, folds)
    whole: Designs

    @classmethod
    def of(cls, run: Run, setting: Setting, count: int) -> _Folds:
        tests, sizes = sum_folds(run, setting, count)
        parts = tests.reshape(run.size, count, *tests.shape[1:])
        others = np.zeros(parts.shape)
        with np.errstate(all="ignore"):  # nothing is subtracted, as in `folds.sums_of_others`
            whole = np.zeros(parts[:, 0].shape)
            later = np.zeros(whole.shape)
            for fold in range(count):
                others[:, fold] += whole
                others[:, -1 - fold] += later
                whole += parts[:, fold]
                later += parts[:, -1 - fold]
        others[..., -1, :] = parts[..., -1, :]
        whole[..., -1, :] = parts[:, 0, :, -1]
        trains = Designs.of(others.reshape(tests.shape), setting)
        return cls(trains, tests, sizes, Designs.of(whole, setting))

    def errors(self, model: KernelSettings, units: Array | None = None) -> Errors:
        """In some `units` for each fold."""
        count = self.sizes.shape[1]
        penalties = self.trains.penalties(model)
        least = _EXACT * self.whole.frames[:, NORM, -1:] ** 2
        last = np.zeros(self.trains.grams.shape[:2])  # a longer grid goes on from these

        def errors_at(which: Array, alphas: Array) -> tuple[Array, Array]:
            own = (which[:, None] * count + np.arange(count)).ravel()
            path = (
                penalties[own],
                alphas.repeat(count, axis=0),
                self.tests.take(own, axis=0),
                last[own],
            )
            last[own], errors, status = self.trains.some(own).follow(model, *path)
            errors[(status != lanes.OK) | (self.sizes[which].ravel() == 0)] = np.nan
            errors = errors.reshape(len(which), count, -1).swapaxes(1, 2)
            errors[errors.mean(axis=2) < least[which]] = np.nan
            errors = errors if units is None else errors / units[which, None]
            return errors.mean(axis=2), fold_error(errors)  # type: ignore[return-value]

        return errors_at


def _largest_alphas(designs: Designs, model: KernelSettings, penalties: Array) -> Array:
    """As `path.largest_alpha`."""
    l1 = penalties[:, 0]
    correlations = designs.grams[:, -1, :-1]
    if not np.all(model.l1):
        others = np.stack([np.where(l1 > 0, 2.0, 0.0), np.zeros(l1.shape)], axis=1)
        thetas = designs.follow(model, others, np.ones((len(l1), 1)))[0][:, :-1]
        correlations = correlations - np.einsum("kij,kj->ki", designs.grams[:, :-1, :-1], thetas)
    pulls = correlations if model.positive else np.abs(correlations)
    largest = np.divide(pulls, l1, out=np.zeros(l1.shape), where=l1 > 0).max(axis=1, initial=0.0)
    return np.where(largest == 0, 1.0, largest)


def _mark_unsplittable(run: Run, tuning: Tuning, out: Results) -> None:
    too_few = (run.lengths < tuning.folds) | (out.sizes < 2)
    out.status[too_few] = lanes.TOO_FEW_ROWS
    out.figures[too_few] = np.nan


@np.errstate(all="ignore")
def fit_tuned_elastic_net(run: Run, setting: Setting, out: Results) -> None:
    tuning = setting.model.tuning
    assert tuning is not None
    folds = _Folds.of(run, setting, tuning.folds)
    whole = folds.whole
    out.sizes[:] = folds.sizes.sum(axis=1)
    options = []
    for ratio in tuning.l1_ratios:
        model = setting.model
        model = model._replace(l1=model.l1 * ratio, l2=model.l2 * (1 - ratio))
        penalties = whole.penalties(model)
        if tuning.alphas is None:
            falling = np.geomspace(1, tuning.eps, tuning.grid_size or 1)
            grids = _largest_alphas(whole, model, penalties)[:, None] * falling
            varies = whole.frames[:, NORM, :-1] > 0
            heaviest = heaviest_penalties(penalties[:, 0], penalties[:, 1], varies, out.sizes)
            grids = reaching_small_columns(grids, np.where(whole.sound, heaviest, 0.0))
        else:
            grids = np.tile(tuning.alphas, (run.size, 1))
        sides = (-1,) if tuning.alphas is None else ()
        options.append((*_search(grids, folds.errors(model), sides, tuning.rule), penalties))
    alphas, errors, penalties = map(np.array, zip(*options, strict=True))
    best = errors.argmin(axis=0), np.arange(run.size)  # any NaN comes first
    out.extras[:, ALPHA] = alphas[best]
    out.extras[:, L1_RATIO] = np.take(tuning.l1_ratios, best[0])
    whole = whole._replace(sound=whole.sound & (alphas[best] > 0))
    whole.solve(setting.model, penalties[best] * alphas[best][:, None, None], out)
    _mark_unsplittable(run, tuning, out)


class _Spectra(NamedTuple):
    """As `Spectrum`, for each problem. A direction in which X does not vary has zeros."""

    squares: Array  # of the singular values
    vectors: Array  # from the shifted and centred columns to orthonormal coordinates
    sound: Array

    @classmethod
    def of(cls, run: Run, setting: Setting, designs: Designs) -> _Spectra:
        unit = designs.frames[:, UNIT, :-1]
        norms = designs.frames[:, NORM, :-1]
        p = unit.shape[1]
        vectors = designs.grams[:, :-1, :-1] / (unit[:, :, None] * unit[:, None])
        vectors[~designs.sound] = 0.0
        diagonal = np.einsum("kii->ki", vectors).copy()
        values = np.empty(diagonal.shape)
        jacobi.diagonalise(vectors, np.zeros((2, p, p, LANES)), values)
        sizes = np.einsum("kij,kij,kj->ki", vectors, vectors, diagonal)
        varies = values > _FAINT * sizes
        sound = designs.sound & (varies | (values <= _NULL * sizes)).all(axis=1)
        # Only extended precision tells dependent columns from nearly dependent ones.
        if len(which := np.flatnonzero(sound & ~varies.all(axis=1))):
            flags = {lanes.PENALISED: False, lanes.FREQUENCIES: False}
            free = setting.flagged(flags)._replace(columns=setting.columns * [1, 0, 0])
            own = Results.blank(len(which), p=p)
            fit_least_squares(run.some(which), free, own)
            rank = own.sizes - own.figures[:, lanes.DF_RESID] - setting.model.fit_intercept
            sound[which] = rank == varies[which].sum(axis=1)
        squares = np.where(varies, values * designs.weights[:, None], 0.0)
        vectors *= np.where(varies, squares**-0.5, 0.0)[:, :, None]
        vectors *= np.where(norms > 0, 1 / (norms * unit), 0.0)[:, None]
        return cls(squares, vectors, sound)


def _leaving_each_out(
    run: Run, setting: Setting, designs: Designs, spectra: _Spectra, sizes: Array
) -> Errors:
    """The coordinates are the constant one, those of X, and the unpenalised residual."""
    q = len(setting.columns)
    centred = setting.model.fit_intercept
    norms, means = designs.frames[:, NORM], designs.frames[:, MEAN]
    products = designs.grams[:, -1, :-1] * norms[:, :-1] * (norms[:, -1] * designs.weights)[:, None]
    targets = np.pad(np.einsum("kij,kj->ki", spectra.vectors, products), [(0, 0), (1, 0)])
    rotations = np.zeros((run.size, q + TARGETS, q + 1))
    rotations[:, 1 : q - 1, 1 : q - 1] = spectra.vectors
    rotations[:, q - 1, 1 : q - 1] = -np.einsum("ki,kij->kj", targets[:, 1:], spectra.vectors)
    rotations[:, q - 1, q - 1] = 1.0
    rotations[:, :, 0] = -np.einsum("kij,kj->ki", rotations[:, :, 1:q], means)
    rotations[:, 0, 0] = centred * designs.weights**-0.5
    squares = np.pad(spectra.squares, [(0, 0), (1, 0)], constant_values=np.inf)
    saturated = np.count_nonzero(spectra.squares, axis=1) + centred == sizes
    shifts = np.pad(designs.shifts, [(0, 0), (1, 1)])
    layout = kernel_rows(run)[0]
    least = _EXACT * norms[:, -1:] ** 2

    def errors_at(which: Array, alphas: Array) -> tuple[Array, Array]:
        count = alphas.shape[1]
        room = (
            layout.copy(),
            np.ones(q + 1),
            *np.zeros((2, count + TARGETS, q)),
            np.zeros(leave_one_out.work_size(q + 1, q, count)),
            np.zeros((count, 2, LANES)),
            np.zeros(run.lengths.max(), bool),
            np.zeros((0, 0)),
        )
        sums = np.full((2, *alphas.shape), np.nan)
        own = tuple(x.take(which, axis=0) for x in (rotations, squares, targets, saturated))
        rows = layout, run.spans[which], run.weights, shifts[which]
        paths.leave_each_out(*rows, own, alphas, room, sums)
        second, fourth = sums / designs.weights[which, None]
        second[second < least[which]] = np.nan
        return second, np.sqrt((fourth - second**2).clip(0) / (sizes[which, None] - 1).clip(1))

    return errors_at


@np.errstate(all="ignore")
def fit_tuned_ridge(run: Run, setting: Setting, out: Results) -> None:
    tuning = setting.model.tuning
    assert tuning is not None
    if tuning.folds:
        folds = _Folds.of(run, setting, tuning.folds)
        whole, sizes = folds.whole, folds.sizes
    else:
        slots, sizes = sum_folds(run, setting, 1)
        whole = Designs.of(slots, setting)
    spectra = _Spectra.of(run, setting, whole)
    if tuning.folds:
        units = _variances(folds, setting) if tuning.by_r2 else None
        errors_at = folds.errors(to_the_last_digit(setting.model), units)
    else:
        errors_at = _leaving_each_out(run, setting, whole, spectra, sizes[:, 0])
    if tuning.alphas is None:
        singular = np.sqrt(np.where(spectra.sound[:, None], spectra.squares, 0.0))
        grids = ridge_grids(singular, np.log10(whole.weights), tuning.grid_size)
    else:
        grids = np.tile(tuning.alphas, (run.size, 1))
    alphas, _ = _search(grids, errors_at, BOTH_SIDES if tuning.alphas is None else (), tuning.rule)
    fit_least_squares(run, setting, out, strengths=alphas)
    out.extras[:, ALPHA] = alphas
    out.status[~(spectra.sound & (alphas > 0))] = lanes.DEFERRED
    _mark_unsplittable(run, tuning, out)


def _variances(folds: _Folds, setting: Setting) -> Array:
    """Of the held-out y; or ones, if it is constant in any fold."""
    held = Designs.of(folds.tests, setting.flagged({lanes.INTERCEPT: True}))
    variances = np.where(held.sound, held.frames[:, NORM, -1] ** 2, np.nan).reshape(
        folds.sizes.shape
    )
    return np.where(variances.all(axis=1, keepdims=True), variances, 1.0)
