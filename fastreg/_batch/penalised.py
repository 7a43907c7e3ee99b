"""The elastic net and non-negative least squares for a run of problems, on their plain sums."""

from typing import NamedTuple

import numpy as np

from .._kernels import descent, face, lanes, paths, problems
from .._kernels.paths import MEAN, NORM, UNIT
from .._problems.problem import KernelSettings
from .._typing import Array
from .results import Results
from .runs import Run
from .setting import Setting, kernel_rows
from .squares import fit_least_squares

_NO_TESTS = np.empty((0, 0, 0, 0))


def to_the_last_digit(model: KernelSettings) -> KernelSettings:
    """For a model that a single fit solves directly."""
    return model._replace(tol=1e-15, max_iter=1000)


def sum_folds(run: Run, setting: Setting, folds: int) -> tuple[Array, Array]:
    """A slot of plain sums for each fold of each problem, and their rows: (problems, folds)."""
    scale = np.ones(len(setting.scale))
    slots = np.zeros((run.size * folds, 1, setting.side + 1, setting.side))
    sizes = np.empty((run.size, folds), np.int64)
    room = np.zeros(problems.work_size(setting.side)), np.zeros(len(scale))
    problems.sum_folds(*kernel_rows(run), scale, setting.model.fit_intercept, room, slots, sizes)
    return slots, sizes


class Designs(NamedTuple):
    """Problems whose columns and target have unit norm; see `_kernels.paths`."""

    grams: Array
    frames: Array
    sound: Array
    shifts: Array  # of [X, y]
    weights: Array  # each one's total

    @classmethod
    def of(cls, slots: Array, setting: Setting) -> Designs:
        count = len(slots)
        d = len(setting.columns) - 1
        out = np.empty((count, len(paths.FRAME), d)), np.empty((count, d, d)), np.empty(count, bool)
        paths.normalise(slots, setting.columns, setting.flags, *out)
        return cls(out[1], out[0], out[2], slots[:, 0, -1, 1 : d + 1], slots[:, 0, 0, 0])

    def some(self, which: Array) -> Designs:
        return Designs(*(own.take(which, axis=0) for own in self))

    def penalties(self, model: KernelSettings) -> Array:
        """The model's L1 and L2 penalties in these units: (problems, 2, columns)."""
        unit = self.frames[:, UNIT, :-1]
        norm = self.frames[:, NORM, -1:]
        with np.errstate(all="ignore"):
            own = [model.l1 * unit / np.where(norm > 0, norm, 1.0), model.l2 * unit * unit]
            return np.stack(own, axis=1) / (
                self.weights[:, None, None] if model.on_total_loss else 1
            )

    def follow(
        self,
        model: KernelSettings,
        penalties: Array,
        alphas: Array,
        tests: Array = _NO_TESTS,
        starts: Array | None = None,
    ) -> tuple[Array, Array, Array]:
        """The last solutions, any errors on the `tests`, and the statuses."""
        count, _, p = penalties.shape
        length = alphas.shape[1]
        room = (
            np.zeros((length, p)),
            np.zeros((p + face.SPARE_ROWS,) * 2),
            np.zeros(p, np.int64),
            np.zeros(p),
            np.zeros((4, p)),
            np.zeros(len(descent.STATE)),
            np.zeros((2, p)),
            np.zeros((2, length)),
            np.zeros((p + 3, length)),
        )
        out = (
            np.zeros((count, p + 1)) if starts is None else starts,
            np.full(alphas.shape, np.nan),
            np.empty(count, np.int8),
        )
        alphas = np.where(self.sound[:, None], alphas, np.nan)
        limits = model.positive, model.tol, model.max_iter
        paths.follow_paths(self.grams, self.frames, penalties, alphas, tests, *limits, room, *out)
        return out

    def solve(self, model: KernelSettings, penalties: Array, out: Results) -> None:
        """`out` has the sizes already."""
        solutions, _, status = self.follow(model, penalties, np.ones((len(penalties), 1)))
        norms = self.frames[:, NORM]
        means = self.shifts + self.frames[:, MEAN]
        with np.errstate(all="ignore"):
            coef = (
                solutions[:, :-1] * norms[:, -1:] / np.where(norms[:, :-1] > 0, norms[:, :-1], 1.0)
            )
            out.estimates[:, 0] = means[:, -1] - np.einsum("kj,kj->k", coef, means[:, :-1])
        out.estimates[:, 1:] = coef
        out.figures[:, lanes.R2] = np.where(norms[:, -1] > 0, solutions[:, -1], np.nan)
        out.status[:] = np.where(out.sizes > 0, status, lanes.TOO_FEW_ROWS)
        out.figures[out.status > lanes.NOT_CONVERGED] = np.nan


def fit_elastic_net(run: Run, setting: Setting, out: Results) -> None:
    slots, sizes = sum_folds(run, setting, 1)
    out.sizes[:] = sizes[:, 0]
    designs = Designs.of(slots, setting)
    designs.solve(setting.model, designs.penalties(setting.model), out)


def fit_non_negative(run: Run, setting: Setting, out: Results) -> None:
    """The free fit tells which terms are identified, and is the answer if none is negative."""
    fit_least_squares(run, setting, out)
    out.errors[:] = out.figures[:, lanes.SIGMA :] = np.nan
    is_open = ~(out.estimates[:, 1:] >= 0).all(axis=1) & (out.status <= lanes.RANK_DEFICIENT)
    if not len(which := np.flatnonzero(is_open)):
        return
    own = Results.blank(len(which), p=out.d - 1)
    fit_elastic_net(run.some(which), setting._replace(model=to_the_last_digit(setting.model)), own)
    is_deficient = out.status[which] == lanes.RANK_DEFICIENT
    out.general[which[is_deficient], : out.d] = own.estimates[is_deficient]
    own.estimates[np.isnan(out.estimates[which])] = np.nan
    out.figures[which] = own.figures
    out.status[which[own.status != lanes.OK]] = lanes.DEFERRED
