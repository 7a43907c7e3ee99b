"""Epochs until the loss settles, at the user's rate or at one that follows the data."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._data.dataset import Dataset
from ..._typing import Array
from ..glm.objective import Objective, Point, inner
from ..glm.outliers import usual_sizes
from ..glm.preconditioners import LARGEST_SIDE, Hessian, make_preconditioner
from ..glm.rows import Rows
from ..glm.scaling import StepScaling, largest_curvature
from ..glm.spectral import spectral_steps
from .chunks import run_chunks
from .epoch import Pass, Plan, is_lazy, run_epoch
from .finish import finish

_SAMPLE_ROWS = 4096
_HESSIAN_ROWS = 1024
_SPARSE_HESSIAN_SIDE = 512
_FEWEST_BATCHES = 8  # a batch that grows beyond this share becomes the full one
_FLAT = 1e-6  # of `tol`: a gradient so small hides no more, up to a condition of its reciprocal
_STIFF = 0.01  # a column's usual square over its mean one
_SLACK = 3  # times `tol`: how far above the minimum a descent may end
_CROWDED = 0.01
_LEAST_CALM = 2.0**-16
_WORK_ARRAYS = 21  # the size of beta: points, steps, the velocity and their temporaries
_DIVERGED = 1e3  # times the loss at the start


class Schedule(NamedTuple):
    batch_size: int | str | None = "auto"
    learning_rate: str = "auto"
    eta0: float | None = None
    power_t: float = 0.5
    momentum: float = 0.0
    average: bool = False
    rescale: bool = True
    tol: float | None = 1e-3
    patience: int = 1
    max_iter: int = 10_000
    alpha: tuple[float, float] | None = None  # the L1 and L2 penalties, if it may `finish`

    @property
    def is_automatic(self) -> bool:
        return self.learning_rate == "auto" and self.eta0 is None


class Epoch(NamedTuple):
    beta: Array
    value: float  # of the summed objective
    steps: int
    settled: bool = True  # False if the gradient shows that more is to be gained
    final: bool = False  # whether `settled` is the verdict on the whole descent


class Descent:
    """`iterate`, `velocity`, `epochs` and `steps` carry over to a later call on other rows."""

    def __init__(
        self, objective: Objective, schedule: Schedule, beta: Array, rng: np.random.Generator | None
    ) -> None:
        self.objective = objective
        self.schedule = schedule
        self.rng = rng
        self.rows = objective.rows
        self.rows.require_room(_WORK_ARRAYS)
        self.beta = beta
        self.iterate = beta
        self.velocity = np.zeros(beta.shape)
        self.epochs = self.steps = 0
        self.moments: tuple[Array, Array] | None = None  # of the columns, if they are given
        self.batch = self._first_batch()
        self._accepted: Point | None = None  # the last epoch that was not undone
        self._probe = objective  # on the rows that rates are taken from
        sample = self.rows.sample(_SAMPLE_ROWS) if self.rows.data.weights is None else None
        if sample and sample.column_sums(sample.weights)[1][1:].all():
            share = sample.data.count / self.rows.data.count
            self._probe = Objective(sample, objective.penalty.times(share))

    def _first_batch(self) -> int:
        rows = self.rows
        size = self.schedule.batch_size
        if size is None or not isinstance(size, str):
            return min(int(size or rows.n), rows.n)
        # A sparse batch holds about an entry for each column, so moving them all costs no more.
        size = 256 * max(1, rows.d * rows.n // (256 * rows.entries)) if rows.is_sparse else 256
        return size if rows.n >= 64 * 256 and size < rows.n else min(max(32, size // 8), rows.n)

    def scaling(self, beta: Array, curved: bool = True) -> StepScaling:
        """For the loss's curvature at `beta`, or for a curvature of one."""
        rows = self._probe.rows
        moments = self.moments
        gentle = not curved and rows.family.classifies and self.schedule.is_automatic

        def sums(part: Rows) -> tuple[Array, Array]:
            varies = curved and not part.family.is_quadratic
            weights = part.derivatives(beta).curvature if varies else part.weights
            weights = weights / (2 * max(part.m, 2)) if gentle else weights
            if moments is None:
                return part.column_sums(weights)
            return moments[0] * weights.sum(), moments[1] * weights.sum()

        products, squares = (x / rows.data.count for x in rows.fold(sums))
        l2 = self._probe.penalty.l2 / rows.data.count
        return StepScaling.of(
            products, squares, l2, not is_lazy(self.rows, self.batch), self.schedule.rescale
        )

    def safe_rate(self, beta: Array, scaling: StepScaling, stream: bool = False) -> float:
        """One over the largest curvature of a batch. In a `stream`, even all rows are a sample."""
        noise = scaling.trace * self.rows.m * self.rows.n / self.rows.data.count
        noise *= 1 / self.batch - (not stream) / self.rows.n
        curvature = max(largest_curvature(self._probe, beta, scaling), min(scaling.trace, 1.0))
        return (1 - self.schedule.momentum) / ((curvature + 2 * noise) or 1.0)

    def _penalty(self, beta: Array) -> float:
        l1, l2 = self.objective.penalty
        size = np.abs(beta)
        with np.errstate(over="ignore", invalid="ignore"):
            return inner(size, l1 + l2 * size / 2)

    def _epoch(self, scaling: StepScaling, plan: Plan) -> Pass:
        if plan.batch < self.rows.n:
            run = run_epoch if self.rows.data.in_memory else run_chunks
            return run(self.objective, scaling, plan, self.iterate, self.velocity, self.rng)
        # One step, from a threaded pass. It is the kernels' step.
        beta = self.iterate
        count = self.rows.data.count
        l1, l2 = self.objective.penalty
        loss, total_curvature, gradient = self.rows.evaluate(beta)
        with np.errstate(over="ignore", invalid="ignore"):
            own = plan.rate * scaling.factor / count
            velocity = plan.momentum * self.velocity - own * scaling.centred(gradient)
            new = beta * (1 - own * l2) + velocity
            new = np.sign(new) * np.maximum(np.abs(new) - own * l1, 0.0)
            new[:, 0] -= np.einsum("ij,j", new - beta, scaling.mean)
        return Pass(new, velocity, new, 1, loss, total_curvature)

    def scheduled(self, baseline: float) -> Iterator[Epoch]:
        """At the user's rate. `baseline` is the loss of a model that has learnt nothing."""
        schedule = self.schedule
        best = math.inf
        stalls = 0
        scaling = self.scaling(self.iterate, curved=False)
        first = (
            self.safe_rate(self.iterate, scaling)
            if schedule.eta0 is None
            else schedule.eta0 / self.rows.unit
        )
        while True:
            rate = first / (1 + self.epochs) ** (
                schedule.power_t * (schedule.learning_rate == "invscaling")
            )
            plan = Plan(
                rate, self.batch, schedule.momentum, float(not schedule.average), even=False
            )
            result = self._epoch(scaling, plan)
            self.iterate = result.beta
            self.velocity = result.velocity
            self.epochs = self.epochs + 1
            self.steps += result.steps
            share = result.steps / self.steps if schedule.average else 1.0
            with np.errstate(over="ignore", invalid="ignore"):
                beta = (
                    self.beta + share * (result.average - self.beta)
                    if share < 1
                    else result.average
                )
            value = self.objective.at(beta).value
            if not value <= _DIVERGED * baseline:
                raise ValueError(
                    f"The descent diverged in epoch {self.epochs:,}: the learning rate "
                    f"{rate * self.rows.unit:.3g} is too large for these data. Lower eta0, or "
                    'leave it out and use learning_rate="auto".'
                )
            adapts = schedule.learning_rate in ("auto", "adaptive")
            if adapts and value > best * (1 - (schedule.tol or 0.0)):
                first = first / 2 if self.batch < self.rows.n or value > best else first
                stalls = stalls + 1
            self.beta = beta
            best = min(best, value)
            yield Epoch(beta, value, result.steps, not adapts or stalls > 5)

    def single_pass(self) -> Epoch:
        """An epoch on a chunk of a stream, at a rate that falls with the steps taken so far."""
        point = self.objective.start(self.iterate)
        # A small chunk that is classified with confidence says little about the curvature.
        scaling = self.scaling(point.beta, curved=not self.rows.family.classifies)
        rate = self.safe_rate(point.beta, scaling, stream=True) / (1 + self.steps / 100) ** 0.75
        for _ in range(20):
            result = self._epoch(scaling, Plan(rate, self.batch, self.schedule.momentum, 0.25))
            new = self.objective.at(result.average)
            if new.value <= 1.5 * point.value:
                point = self._with_zeros(new, scaling)
                self.velocity = result.velocity
                break
            rate /= 4
        self.beta = self.iterate = point.beta
        self.epochs = self.epochs + 1
        self.steps = self.steps + result.steps
        return Epoch(point.beta, point.value, result.steps)

    def _with_zeros(self, point: Point, scaling: StepScaling) -> Point:
        """Averages are never exactly zero. A full-batch step brings the zeros back."""
        if self.objective.smooth:
            return point
        for rate in 4.0 ** -np.arange(10) / self.rows.data.count:
            new = self.objective.at(
                point.beta + scaling.descent(point, self.objective.penalty, rate)
            )
            if new.value <= point.value:
                return new
        return point

    def automatic(self) -> Iterator[Epoch]:
        """An epoch that gains little is followed by a calmer one, and one that loses is undone.

        Calmer means a larger batch, up to the full one, or a lower rate if the batch is given.
        """
        schedule = self.schedule
        objective = self.objective
        rows = self.rows
        tol = schedule.tol or 1e-3
        grows = schedule.batch_size == "auto"
        count = rows.data.count
        if rows.m == 1 and self._probe is objective and not rows.family.is_quadratic:
            rows.keep_scores()
        value = self._probe.start(self.beta).value * count / self._probe.rows.data.count
        scaling = None
        rate = 0.0
        calm = 1.0
        while self.batch < rows.n:
            if scaling is None:
                scaling = self.scaling(self.beta)
                # With few rows for each coefficient, any part of an epoch misleads.
                crowded = grows and scaling.trace * rows.m > _CROWDED * count
                if crowded and rows.is_sparse:
                    break
                rate = self.safe_rate(self.beta, scaling)
            self.iterate = self.beta
            self.velocity = np.zeros(self.beta.shape)
            result = self._epoch(scaling, Plan(rate * calm, self.batch, schedule.momentum, 0.25))
            self.epochs = self.epochs + 1
            self.steps = self.steps + result.steps
            if schedule.tol is None and self.epochs == schedule.max_iter and objective.smooth:
                # Nothing is left to decide, so the loss along the way stands in for a pass.
                met = result.loss + self._penalty(result.average)
                if met <= value:
                    self.beta = result.average
                    yield Epoch(self.beta, met, result.steps)
                    return
            point = self._with_zeros(objective.at(result.average), scaling)
            if (
                not point.value <= value * (1 + 10 * tol) and self._probe is not objective
            ):  # it missed something
                self._probe = objective
                value = objective.start(self.beta).value
                stale = True
            else:
                stale = point.value < 0.9 * value and not rows.family.is_quadratic
                calm /= 1 if point.value <= (2 * value if grows else value) else 2
                self.batch *= 4 if grows and not point.value <= value * (1 - 10 * tol) else 1
            gain = scaling.length(scaling.descent(point, objective.penalty, 1 / count)) * count / 4
            settled = gain <= tol * point.value <= tol * (1 + tol) * value or calm < _LEAST_CALM
            if point.value <= value:
                self.beta = point.beta
                value = point.value
                self._accepted = point
            yield Epoch(self.beta, value, result.steps, settled)
            if crowded or (grows and self.batch * _FEWEST_BATCHES > rows.n):
                self.batch = rows.n
            scaling = None if stale else scaling
        if schedule.alpha is not None:
            before = self.beta
            last = self.finish()
            if last.settled or rows.family.is_twice_differentiable:
                yield last
                return
            self.beta = before
        self.batch = rows.n
        known = scaling if not self.epochs else None
        self._probe = objective
        best = objective.start(self.beta)
        for point in spectral_steps(
            objective,
            best,
            known or self.scaling(self.beta),
            self.scaling,
            _FLAT * (schedule.tol or 0.0),
        ):
            best = point if point.value <= best.value else best
            self.beta = best.beta
            self.epochs = self.epochs + 1
            self.steps = self.steps + 1
            yield Epoch(best.beta, best.value, 1)

    def finish(self) -> Epoch:
        schedule = self.schedule
        assert schedule.alpha is not None and schedule.tol is not None
        most = schedule.max_iter - self.epochs
        self.beta, steps, done = finish(
            self.objective, schedule.alpha, self.beta, schedule.tol, most
        )
        self.epochs = self.epochs + 1
        self.steps = self.steps + steps
        return Epoch(self.beta, self.objective.at(self.beta).value, steps, done, final=True)

    def is_held_back(self) -> bool:
        """Whether a calm loss misleads, because gradient steps hardly move in some direction."""
        return self.schedule.alpha is not None and (self._has_outlier() or self._is_in_valley())

    def _is_in_valley(self) -> bool:
        """Whether a Newton step would gain much, as it does among nearly dependent columns."""
        objective = self.objective
        rows = self.rows
        if rows.d > (_SPARSE_HESSIAN_SIDE if rows.is_sparse else LARGEST_SIDE):
            return True  # finding out would cost more than finishing
        point = self._accepted
        if point is None or point.beta is not self.beta:
            point = objective.at(self.beta)
        l1 = objective.penalty.l1
        gradient = point.gradient
        gradient = gradient + np.where(
            point.beta == 0, -np.clip(gradient, -l1, l1), l1 * np.sign(point.beta)
        )

        allowed = _SLACK * (self.schedule.tol or 0.0) * point.value

        def newton_gain(part: Dataset) -> float:
            own = rows.on(part)
            sample = own.sample(max(_HESSIAN_ROWS, 4 * rows.d)) or own
            share = sample.data.count / rows.data.count
            small = Objective(sample, objective.penalty.times(share))
            preconditioner = make_preconditioner(Hessian.SHARED, small, point.beta)
            return share * inner(gradient, preconditioner.solve(gradient)) / 2

        return not rows.data.first(newton_gain) <= allowed

    def _has_outlier(self) -> bool:
        """Whether an outlier's scale keeps some coefficient still."""
        rows = self._probe.rows
        if rows.family.is_quadratic or rows.is_sparse:
            return False
        usual = usual_sizes(rows)
        products, squares = rows.fold(lambda part: part.column_sums(part.weights))
        spread = squares - products**2 / rows.data.count
        return bool(((usual > 0) & (usual**2 * rows.data.count < _STIFF * spread)).any())
