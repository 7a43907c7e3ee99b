"""What `SGDRegressor` and `SGDClassifier` share: setting up a descent, and storing its results."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable
from fractions import Fraction
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._data.chunks.shares import Share
from .._data.dataset import Dataset, Schema
from .._inference.arguments import generator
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
from .._solvers.sgd.stopping import Outcome, settle
from .._solvers.sums import Sums
from .._typing import Array
from ..exceptions import caller_level
from .base import LinearModel
from .responses import Responses
from .storage import Memory


class DescentModel(LinearModel):
    penalty: str | None
    alpha: float
    l1_ratio: float
    rescale: bool
    shuffle: bool
    early_stopping: bool
    validation_fraction: float
    n_iter_no_change: int | None
    warm_start: bool
    random_state: Any
    verbose: bool | None
    _may_be_none = ("tol",)
    _memory: list[Memory]
    _columns: Sums | None  # of the chunks that `partial_fit` has seen

    def _schedule(self, partial: bool) -> Schedule:
        given = set(Schedule._fields) - {"patience", "alpha"}
        schedule = Schedule(**{name: vars(self)[name] for name in given})
        trusted = schedule.is_automatic and not self.early_stopping
        finishes = trusted and schedule.batch_size == "auto" and schedule.tol and not partial
        return schedule._replace(
            patience=self.n_iter_no_change or (1 if trusted else 5),
            alpha=self._penalties() if finishes else None,
        )

    def _begin_partial_fit(self) -> Schema | None:
        if self.early_stopping:
            raise ValueError(
                "early_stopping judges whole epochs, and partial_fit sees one chunk. Use fit or "
                "fit_stream, or set early_stopping=False."
            )
        if self.__sklearn_is_fitted__():  # the descent goes on from the intercept that it has
            self._require_unchanged(fit_intercept=(self._centred, self._has_intercept))
        return super()._begin_partial_fit()

    def _penalties(self) -> tuple[float, float]:
        """L1 and L2."""
        if np.ndim(self.alpha) or np.ndim(self.l1_ratio):
            raise ValueError("alpha and l1_ratio must each be one number.")
        ratio = {"l1": 1.0, "elasticnet": float(self.l1_ratio)}.get(self.penalty or "", 0.0)
        alpha = float(self.alpha) * (self.penalty is not None)
        return alpha * ratio, alpha * (1 - ratio)

    def _repeats(self, clustered: bool) -> str | None:
        return "Gradient descent takes"

    def _unit(self, data: Dataset, responses: Responses) -> float:
        """The unit of y in which the kernels' loss is this model's."""
        return 1.0

    def _rows(self, data: Dataset, responses: Responses, unit: float) -> Rows:
        penalised = any(self._penalties())
        return read_rows(
            data, responses.family, responses.m, self._has_intercept, penalised, unit,
            plain=not self.rescale,
        )  # fmt: skip

    def _objective(self, rows: Rows) -> Objective:
        """As in scikit-learn, the weighted losses are divided by the number of rows."""
        l1, l2 = (alpha * rows.data.count * rows.unit for alpha in self._penalties())
        sizes = np.append(0.0, rows.frame.scale[1:]) * bool(l1 + l2)
        return Objective(rows, Penalty(l1 * sizes / rows.frame.unit, l2 * sizes * sizes))

    def _start(self, rows: Rows) -> Array:
        centred = self._has_intercept and self.rescale
        return null_model(rows.data, rows.family, rows.m, centred) / rows.frame.unit

    def _descend(self, data: Dataset, responses: Responses, partial: bool) -> Self:
        rng, m, unit = generator(self.random_state), responses.m, self._unit(data, responses)
        fitted, start, columns = self.__sklearn_is_fitted__(), None, None
        shape = responses.width, data.X.width
        if fitted and (partial or self.warm_start) and self._predictor.coef.shape == shape:
            start = self._current_predictor()
        memories = self._memory if partial and fitted else []
        if partial:
            columns = gather_columns(design_of(data))
            columns = self._columns + columns if fitted and self._columns else columns
            rng = np.random.default_rng([int(rng.integers(2**63)), *(x.epochs for x in memories)])
        held = self._held_rows(data, rng) if self.early_stopping else None
        parts = []
        with Progress(None, "epoch", False if partial else self.verbose) as progress:
            for k, own in enumerate(responses.separate(data)):
                rows = self._rows(own if held is None else own.without(held), responses, unit)
                descent = self._begin(
                    rows, start and start.select(slice(k * m, k * m + m)), rng, partial
                )
                if memories:
                    _recall(descent, memories[k], rows.frame)
                if columns is not None:
                    descent.moments = _column_moments(columns, rows.frame)
                validate = (
                    None
                    if held is None
                    else self._validator(own.subset(held), responses, rows.frame)
                )
                parts.append(self._run(descent, partial, validate, progress))
        fits, remembered, outcomes = zip(*parts, strict=True)
        if not (partial or all(outcome.converged for outcome in outcomes)):
            warnings.warn(
                f"The loss was still falling after max_iter={vars(self)['max_iter']} epochs. Raise "
                "max_iter or tol, or use an exact solver such as Ridge or LogisticRegression.",
                ConvergenceWarning,
                stacklevel=caller_level(),
            )
        earlier, (n, dropped) = (
            (vars(self)["loss_curve_"], self._seen) if memories else ([], (0, 0))
        )
        self._store(
            data.schema,
            stacked([fit.recentred(fits[0].centre) for fit in fits]),
            (n + data.count, dropped + data.dropped),
            **({"classes_": responses.classes} if responses.family.classifies else {}),
            n_iter_=max(len(outcome.losses) for outcome in outcomes),
            loss_curve_=np.append(earlier, _summed([outcome.losses for outcome in outcomes])),
            validation_curve_=None if held is None else _summed([x.held_out for x in outcomes]),
            _coupling=responses.coupling,
            _memory=list(remembered),
            _columns=columns,
        )
        return self

    def _begin(
        self, rows: Rows, start: Predictor | None, rng: np.random.Generator, partial: bool
    ) -> Descent:
        beta = self._start(rows) if start is None else rows.frame.to_solver(start)
        return Descent(
            self._objective(rows), self._schedule(partial), beta, rng if self.shuffle else None
        )

    def _run(
        self,
        descent: Descent,
        partial: bool,
        validate: Callable[[Array], float] | None,
        progress: Progress,
    ) -> tuple[Predictor, Memory, Outcome]:
        schedule, rows, frame = descent.schedule, descent.rows, descent.rows.frame
        if schedule.is_automatic:
            epochs = iter([descent.single_pass()]) if partial else descent.automatic()
        else:
            baseline = max(
                descent.objective.start(b).value for b in (self._start(rows), descent.beta)
            )
            epochs = itertools.islice(descent.scheduled(baseline), 1 if partial else None)
        outcome = settle(descent, epochs, validate, lambda: progress.advance(1))
        lead = (descent.iterate - outcome.beta) * (schedule.average and not schedule.is_automatic)
        memory = Memory(
            frame.to_user(lead), frame.to_user(descent.velocity), descent.epochs, descent.steps
        )
        size = frame.unit * frame.unit
        losses = [x * size / rows.unit for x in outcome.losses]
        held_out = [x * size for x in outcome.held_out or [np.nan]]
        return (
            frame.to_user(outcome.beta),
            memory,
            outcome._replace(losses=losses, held_out=held_out),
        )

    def _held_rows(self, data: Dataset, rng: np.random.Generator) -> Any:
        count = round(self.validation_fraction * data.count)
        if not 0 < count < data.count:
            raise ValueError(
                f"validation_fraction={self.validation_fraction} of {data.count:,} rows leaves "
                "none to validate or none to train on."
            )
        if not data.in_memory:
            least = min(self.validation_fraction, 1 - self.validation_fraction)
            share = Fraction(self.validation_fraction).limit_denominator(int(10 / least))
            return Share(range(share.numerator), share.denominator)
        rows = np.sort(rng.choice(data.count, count, replace=False))
        return rows if data.kept is None else data.kept[rows]

    def _validator(
        self, held: Dataset, responses: Responses, frame: Frame
    ) -> Callable[[Array], float]:
        rows = self._rows(held, responses, frame.unit)
        return lambda beta: rows.evaluate(rows.frame.to_solver(frame.to_user(beta)))[0] / held.count


def _recall(descent: Descent, memory: Memory, frame: Frame) -> None:
    descent.iterate = descent.beta + frame.to_solver(memory.lead)
    descent.velocity = frame.to_solver(memory.velocity)
    descent.epochs, descent.steps = memory.epochs, memory.steps


def _column_moments(columns: Sums, frame: Frame) -> tuple[Array, Array]:
    mean = columns.mean_about(frame.shift) * frame.scale
    mean[0] = frame.scale[0]
    return mean * frame.scale[0], mean * mean + (columns.deviations() * frame.scale) ** 2


def _summed(curves: list[list[float]]) -> Array:
    """A curve that ended early keeps its last value."""
    length = max(map(len, curves))
    return np.sum([np.pad(curve, (0, length - len(curve)), "edge") for curve in curves], axis=0)
