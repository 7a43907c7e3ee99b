"""Mini-batch gradient descent on any family."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._data.chunks.shares import Share
from .._data.columns import Columns
from .._data.conversion import conversion, copied_from
from .._data.dataset import Dataset, NoRows
from .._inference.arguments import generator
from .._inference.sandwich import Request
from .._progress import Progress
from .._solvers.elastic_net.scaling import Penalty
from .._solvers.gather import gather_columns
from .._solvers.glm.chunked_rows import read_rows
from .._solvers.glm.frames import Frame, design_of
from .._solvers.glm.objective import Objective
from .._solvers.glm.rows import Rows
from .._solvers.glm.start import null_model
from .._solvers.predict import Predictor, stacked
from .._solvers.sgd.descent import Descent, Schedule
from .._solvers.sgd.stopping import LearningCurve, settle
from .._solvers.sums import Sums
from .._typing import Array
from .fit import Fit, Memory
from .problem import Problem
from .responses import Responses


@dataclass(frozen=True, kw_only=True)
class GradientDescent(Problem):
    responses: Responses
    l1: float
    l2: float
    unit: float  # of y, in which the family's loss is this model's
    schedule: Schedule
    shuffle: bool
    validation_fraction: float | None  # if it stops early
    random_state: Any
    verbose: bool | None

    def solve(
        self, data: Dataset, start: Predictor | None = None, errors: Request | None = None
    ) -> Fit:
        return self._descend(data, start, generator(self.random_state))

    def is_degenerate(self, data: Dataset) -> bool:
        return self.responses.family.classifies and self.responses.lack_a_class(data)

    def advance(self, data: Dataset, last: Fit | None) -> Fit:
        """One epoch on a chunk of rows, going on from the `last` fit."""
        sums = gather_columns(design_of(data))
        if last and last.column_sums:
            sums = last.column_sums + sums
        memory = last.memory if last else ()
        seed = int(generator(self.random_state).integers(2**63))
        rng = np.random.default_rng([seed, *(own.epochs for own in memory)])
        unfinishing = replace(self, schedule=self.schedule._replace(alpha=None))
        fit = unfinishing._descend(data, last and last.predictor, rng, sums, memory)
        return fit._replace(observations=last.observations, dropped=last.dropped) if last else fit

    def _descend(
        self,
        data: Dataset,
        start: Predictor | None,
        rng: np.random.Generator,
        column_sums: Sums | None = None,
        memory: Sequence[Memory] = (),
    ) -> Fit:
        """With `column_sums`, the rows are one chunk of those that they describe."""
        m = self.responses.m
        partial = column_sums is not None
        held = self._held_rows(data, rng)
        parts = []
        with Progress(None, "epoch", False if partial else self.verbose) as progress:
            for k, own in enumerate(self.responses.separate(data)):
                rows = self._rows(own if held is None else own.without(held))
                descent = self._begin(rows, start and start.select(slice(k * m, k * m + m)), rng)
                if memory:
                    _recall(descent, memory[k], rows.frame)
                if column_sums is not None:
                    descent.moments = _column_moments(column_sums, rows.frame)
                validate = None if held is None else self._validator(own.subset(held), rows.frame)
                parts.append(self._run(descent, partial, validate, progress))
        predictors, remembered, outcomes = zip(*parts, strict=True)
        converged = partial or all(outcome.converged for outcome in outcomes)
        unfinished = ConvergenceWarning(
            f"The loss was still falling after max_iter={self.schedule.max_iter} epochs. Raise "
            "max_iter or tol, or use an exact solver such as Ridge or LogisticRegression."
        )
        curves = {
            "n_iter_": max(len(outcome.losses) for outcome in outcomes),
            "loss_curve_": _summed([outcome.losses for outcome in outcomes]),
            "validation_curve_": None if held is None else _summed([x.held_out for x in outcomes]),
        }
        return Fit(
            stacked([own.recentred(predictors[0].centre) for own in predictors]),
            self.fit_intercept,
            shrunk=bool(self.l1 + self.l2),
            converged=converged,
            coupling=self.responses.coupling,
            memory=list(remembered),
            column_sums=column_sums,
            attributes=self.responses.attributes | curves,
            warnings=() if converged else (unfinished,),
        )

    def _rows(self, data: Dataset) -> Rows:
        return read_rows(
            data,
            self.responses.family,
            self.responses.m,
            self.fit_intercept,
            penalised=bool(self.l1 + self.l2),
            unit=self.unit,
            plain=not self.schedule.rescale,
        )

    def _objective(self, rows: Rows) -> Objective:
        """As in scikit-learn, the weighted losses are divided by the number of rows."""
        l1, l2 = (alpha * rows.data.count * rows.unit for alpha in (self.l1, self.l2))
        sizes = np.append(0.0, rows.frame.scale[1:]) * bool(l1 + l2)
        return Objective(rows, Penalty(l1 * sizes / rows.frame.unit, l2 * sizes * sizes))

    def _null_model(self, rows: Rows) -> Array:
        centred = self.fit_intercept and self.schedule.rescale
        return null_model(rows.data, rows.family, rows.m, centred) / rows.frame.unit

    def _begin(self, rows: Rows, start: Predictor | None, rng: np.random.Generator) -> Descent:
        beta = self._null_model(rows) if start is None else rows.frame.to_solver(start)
        return Descent(self._objective(rows), self.schedule, beta, rng if self.shuffle else None)

    def _run(
        self,
        descent: Descent,
        partial: bool,
        validate: Callable[[Array], float] | None,
        progress: Progress,
    ) -> tuple[Predictor, Memory, LearningCurve]:
        schedule = self.schedule
        rows = descent.rows
        frame = rows.frame
        if schedule.is_automatic:
            epochs = iter([descent.single_pass()]) if partial else descent.automatic()
        else:
            starts = self._null_model(rows), descent.beta
            baseline = max(descent.objective.start(beta).value for beta in starts)
            epochs = itertools.islice(descent.scheduled(baseline), 1 if partial else None)
        outcome = settle(descent, epochs, validate, lambda: progress.advance(1))
        lead = (descent.iterate - outcome.beta) * (schedule.average and not schedule.is_automatic)
        memory = Memory(
            frame.to_user(lead), frame.to_user(descent.velocity), descent.epochs, descent.steps
        )
        size = frame.unit * frame.unit
        outcome = outcome._replace(
            losses=[x * size / rows.unit for x in outcome.losses],
            held_out=[x * size for x in outcome.held_out or [np.nan]],
        )
        return frame.to_user(outcome.beta), memory, outcome

    def _held_rows(self, data: Dataset, rng: np.random.Generator) -> Any:
        fraction = self.validation_fraction
        if fraction is None:
            return None
        count = round(fraction * data.count)
        if not 0 < count < data.count:
            raise NoRows(
                f"validation_fraction={fraction} of {data.count:,} rows leaves "
                "none to validate or none to train on."
            )
        if not data.in_memory:
            share = Fraction(fraction).limit_denominator(int(10 / min(fraction, 1 - fraction)))
            return Share(range(share.numerator), share.denominator)
        rows = np.sort(rng.choice(data.count, count, replace=False))
        return rows if data.kept is None else data.kept[rows]

    def _validator(self, held: Dataset, frame: Frame) -> Callable[[Array], float]:
        rows = self._rows(held)
        return lambda beta: rows.evaluate(rows.frame.to_solver(frame.to_user(beta)))[0] / held.count


def widened(fit: Fit, old: Columns, new: Columns) -> Fit:
    """The same descent, on columns that have more levels."""
    if new is old:
        return fit
    to_new = conversion(new, old)
    origins = copied_from(conversion(old, new))

    def moved(own: Predictor) -> Predictor:
        centre = np.append(0.0, own.centre)[origins.clip(0)][1:]
        own = own.recentred(centre @ to_new[1:, 1:])
        level, coef = np.hsplit((to_new @ np.vstack([own.level, own.coef.T])).T, [1])
        return Predictor(coef, level[:, 0] - np.einsum("ij,j", coef, centre), centre, level[:, 0])

    sums = fit.column_sums
    targets = np.where(origins < 0, old.width, origins - 1)[1:]
    return fit._replace(
        predictor=moved(fit.predictor),
        memory=[x._replace(lead=moved(x.lead), velocity=moved(x.velocity)) for x in fit.memory],
        # Any other column than a copy is taken to have been zero. That only affects its rate.
        column_sums=sums and sums.with_zeros(in_design=False).with_targets(targets),
    )


def _recall(descent: Descent, memory: Memory, frame: Frame) -> None:
    descent.iterate = descent.beta + frame.to_solver(memory.lead)
    descent.velocity = frame.to_solver(memory.velocity)
    descent.epochs = memory.epochs
    descent.steps = memory.steps


def _column_moments(columns: Sums, frame: Frame) -> tuple[Array, Array]:
    mean = columns.mean_about(frame.shift) * frame.scale
    mean[0] = frame.scale[0]
    return mean * frame.scale[0], mean * mean + (columns.deviations() * frame.scale) ** 2


def _summed(curves: list[list[float]]) -> Array:
    """A curve that ended early keeps its last value."""
    length = max(map(len, curves))
    return np.sum([np.pad(curve, (0, length - len(curve)), "edge") for curve in curves], axis=0)
