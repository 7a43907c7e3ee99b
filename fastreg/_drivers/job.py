"""A model and its rows, read once for many fits, and the `Fits` that come of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._batch.deficient import Deficient
from .._batch.results import ALPHA, CLUSTERS, Results
from .._batch.scheduler import Advance, Scheduler
from .._batch.timeline import Timeline
from .._data.arguments import Arguments
from .._data.cells import Cells, occupied, row_cells
from .._data.columns import Columns
from .._data.dataset import Dataset, require_rows
from .._data.factors import FrameColumns
from .._data.groups import Grouping
from .._data.quality import warn_of_quality
from .._data.reading import read_weights
from .._data.recipe import Reach
from .._estimators.base import LinearModel
from .._inference.outcomes import declared_order
from .._inference.sandwich import Request
from .._kernels import lanes
from .._machine import run_tasks
from .._problems.problem import Problem
from .._progress import Progress
from .._typing import Array
from .exports import Index
from .fits import Fits

Weigh = Callable[[Array, int, Array | None], Array]  # from cells, their count and weights
Fitter = Callable[[Scheduler, Dataset, Results], None]  # fills (outputs, fits) from some targets

_FEW_NUMBERS = 2**20  # in one target's job: then the threads go to the targets


def require_model(model: Any) -> None:
    if not isinstance(model, LinearModel):
        raise TypeError(
            f"model must be a fastreg estimator, such as fastreg.LinearRegression(), not "
            f"{model!r:.60}."
        )


def read_grouped(
    model: LinearModel,
    given: Arguments,
    arrange: Callable[[int], Grouping],
    reach: Reach | None = None,
) -> tuple[Dataset, Grouping, Array | None]:
    """`arrange` gives the groups of so many rows. A formula's terms keep within those.

    For a formula, each row's group comes last.
    """
    given.require_same_order()
    if model.formula is None:
        data = model._read(given, reach=reach, whole_y=False)
        return data, arrange(data.X.n_rows), None
    n = len(FrameColumns(given.X))
    grouping = arrange(n)
    codes = grouping.groups.codes(n)
    if codes.min(initial=0) < 0:
        weights = 1.0 if given.sample_weight is None else given.sample_weight
        given = given._replace(sample_weight=read_weights(weights, n, model.missing) * (codes >= 0))
    return model._read(given, groups=codes, reach=reach, whole_y=False), grouping, codes


@dataclass(frozen=True)
class Job:
    model: LinearModel
    data: Dataset
    problem: Problem
    errors: Request

    @classmethod
    def of(cls, model: LinearModel, data: Dataset, given: Arguments) -> Job:
        require_rows(data.X.n_rows, 1)
        warn_of_quality(data)
        data, problem = model._pose(data, given._replace(for_many=True))
        data, errors = model._read_errors(data, problem)
        return cls(model, data, problem, errors)

    @property
    def outputs(self) -> int:
        """The targets, or the scores of a classifier."""
        return self.problem.responses.width if self.problem.responses else self.data.y.width

    def parts(self) -> list[slice]:
        """The outputs that are fitted together."""
        if self.problem.couples_targets:
            return [slice(0, self.outputs)]
        return [slice(target, target + 1) for target in range(self.outputs)]

    def rows(self, part: slice, data: Dataset | None = None) -> Dataset:
        """Without the rows where the part's targets are missing, if such are dropped."""
        data = data or self.data
        if data.y.width == 1:
            return data
        names = data.schema.y.names
        labels = names[part] if names else list(map(str, range(part.start, part.stop)))
        columns = replace(data.schema.y, width=len(labels), names=labels, numbered=not names)
        y = data.y.select((part.start, part.stop))
        data = data.replaced(y=y, schema=data.schema._replace(y=columns))
        if self.model.missing == "drop" and (gaps := np.isnan(y.read(0, y.n_rows)[0])).any():
            return data.without(gaps.any(axis=0))
        return data

    def fit(self, fitter: Fitter, count: int, advance: Advance) -> Results:
        """`count` fits for each output."""
        data = self.data
        out = Results.empty(self.outputs, count, p=data.X.width)
        scheduler = Scheduler.of(self.problem, self.errors, data, advance)
        parts = self.parts()
        is_small = data.X.n_rows * (2 + data.X.width) < _FEW_NUMBERS and len(parts) > 1
        side_by_side = is_small and self.problem.kernel_settings() is not None

        def task(part: slice) -> None:
            problem = self.problem.for_target(part.start)
            rows = self.rows(part).replaced(threads=1 if side_by_side else data.threads)
            fitter(scheduler._replace(problem=problem), rows, out.part(part))

        run_tasks(task, parts, data.threads if side_by_side else 1)
        return out

    def fit_showing_progress(self, fitter: Fitter, count: int, verbose: bool | None) -> Results:
        with Progress(count * len(self.parts()), "fit", verbose) as progress:
            return self.fit(fitter, count, progress.advance)

    def cells(self, weigh: Weigh) -> list[list[Cells] | None]:
        """Each fit's weights for the levels: one set for all parts, unless their rows differ."""
        columns = self.data.schema.x.encoded
        encoder = self.data.X.encoder
        if encoder is None or not columns.categories:
            return [None]
        weights = [self.rows(part).weights for part in self.parts()]
        weights = weights[:1] if all(own is self.data.weights for own in weights) else weights
        # The rows of a shared X come again for each problem.
        found = [
            (names, codes, np.resize(cells, self.data.X.n_rows))
            for names, codes, cells in row_cells(columns, encoder.codes)
        ]
        return [
            [
                occupied(Cells(names, codes, weigh(cells, codes.shape[1], own)))
                for names, codes, cells in found
            ]
            for own in weights
        ]

    def _classes(self, out: Results) -> Array | None:
        """Of two, the base is the one that y declares first, which may turn the signs in `out`."""
        responses = self.problem.responses
        if responses is None or not responses.family.classifies:
            return None
        if responses.coupling != "binary":
            return responses.classes
        order = declared_order(responses.classes, self.data.schema.declared)
        if order[0]:
            out.estimates[:] = 0.0 - out.estimates
            out.general[..., : out.d] *= -1
        return responses.classes[order]

    def record(
        self,
        out: Results,
        kind: str,
        cells: list[list[Cells] | None],
        index: Index,
        timeline: Timeline | None = None,
        **for_windows: Any,
    ) -> Fits:
        schema = self.data.schema._replace(cells=None)
        responses = self.problem.responses
        family = responses and responses.family
        classes = self._classes(out)
        if responses and responses.coupling == "binary":
            schema = schema._replace(y=Columns(1, flat=True))
        rounding = float(self.data.X.rounding().max(initial=0.0))
        deficient = Deficient.of(out, rounding, schema.x.expansion is not None, self.data.threads)
        out = Results(*(x[0] if schema.y.flat else x.swapaxes(0, 1) for x in out))
        df: Any = (
            out.figures[..., lanes.DF_RESID] if not family or family.has_dispersion else np.inf
        )
        if self.errors.clusters:
            df = np.where(out.extras[..., CLUSTERS] > 1, out.extras[..., CLUSTERS] - 1, np.nan)
        is_keyed = kind != "window" or (timeline is not None and timeline.by_time)
        return Fits(
            coef=out.estimates[..., 1:],
            intercept=out.estimates[..., 0],
            stderr=out.errors[..., 1:],
            intercept_stderr=out.errors[..., 0],
            r2=out.figures[..., lanes.R2],
            sigma=out.figures[..., lanes.SIGMA],
            df_resid=out.figures[..., lanes.DF_RESID],
            n=out.sizes,
            status=out.status,
            chosen={
                name: np.where(out.status < lanes.SEPARATED, out.extras[..., at], np.nan)
                for at, name in enumerate(self.problem.chooses, ALPHA)
            },
            keys=_keys(index.levels, index.names) if is_keyed else None,
            classes=classes,
            _title=type(self.model).__name__,
            _kind=kind,
            _schema=schema,
            _cells=cells,
            _unseen=self.model.unseen,
            _family=family,
            _coupling=responses.coupling if responses else "single",
            _fit_intercept=self.problem.fit_intercept,
            _df=df,
            _statistics=out.statistics if self.problem.tests_by_ratio(self.errors) else None,
            _index=index.levels,
            _index_names=index.names,
            _categories=list(index.categories),
            _missing=self.model.missing,
            _n_jobs=self.model.n_jobs,
            _deficient=deficient,
            _timeline=timeline,
            **for_windows,
        )


def _keys(levels: list[Array], names: list[Any]) -> Array | None:
    if len(levels) < 2:
        return levels[0] if levels else None
    return np.rec.fromarrays(levels, [(x, own.dtype) for x, own in zip(names, levels, strict=True)])
