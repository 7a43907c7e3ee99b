"""Which way each of many problems is fitted, and how they are shared out among the cores."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._data.dataset import Dataset
from .._inference.sandwich import Request
from .._kernels import lanes
from .._machine import run_tasks
from .._problems.problem import KernelSettings, Problem
from .._typing import Array
from .general import fit_each, fit_one
from .likelihoods import fit_likelihoods
from .penalised import fit_elastic_net, fit_non_negative
from .results import Results
from .runs import Batch, Run
from .setting import Setting
from .squares import fit_least_squares
from .tuned import fit_tuned_elastic_net, fit_tuned_ridge

Advance = Callable[[float], None]  # takes a number of fits that are done

MOST_COLUMNS = 126  # that the kernels take
_TASK_WORK = 2**20  # in numbers read
_LARGE = 2**21  # a problem with more is fitted on its own, by all threads


def _method(model: KernelSettings) -> tuple[Callable[[Run, Setting, Results], None], float]:
    """And about how many times it reads each number."""
    if model.kernel == "likelihood":
        return fit_likelihoods, 2
    if model.tuning is not None:
        alphas = model.tuning.grid_size or np.size(model.tuning.alphas)  # type: ignore[arg-type]
        passes = max(1, model.tuning.folds) * max(1, alphas / 100)
        return fit_tuned_elastic_net if model.kernel == "elastic net" else fit_tuned_ridge, passes
    if model.kernel == "elastic net":
        return fit_elastic_net, 1
    return fit_non_negative if model.positive else fit_least_squares, 1


def _task_count(work: float, threads: int) -> int:
    """For so many `_TASK_WORK`. No result depends on the tasks, so they may follow the threads.

    Their Python holds the GIL, so more threads need longer ones, which are slower in the caches.
    """
    threads = max(1, min(threads, int(2.2 * work**0.5)))  # more would only wait for the GIL
    return threads * math.ceil(work / (threads * min(max(threads / 3, 1), 6)))


def _cluster_codes(data: Dataset, errors: Request) -> list[Array]:
    """For every row. The labels are those of the rows that count."""
    codes = [own.codes for own in errors.clusters]
    for at, own in enumerate(codes if data.dropped else []):
        codes[at] = np.zeros(data.X.n_rows, np.int32)
        codes[at][data.kept] = own
    return codes


class Scheduler(NamedTuple):
    problem: Problem
    errors: Request
    clusters: list[Array]  # for each way, a code for every row
    advance: Advance

    @classmethod
    def of(cls, problem: Problem, errors: Request, data: Dataset, advance: Advance) -> Scheduler:
        """The `errors` have the clusters of those rows of `data` that count."""
        own = errors if problem.is_penalised else problem.valid_errors(errors)
        return cls(problem, own, _cluster_codes(data, errors), advance)

    def fit(self, batch: Batch, out: Results) -> None:
        """`out` is (outputs, fits)."""
        batch = batch.addressable()
        model = self.problem.kernel_settings()
        if model and len(out.status) == 1 and batch.data.X.width <= MOST_COLUMNS:
            self._fit_in_kernels(batch, Setting.of(model, self.errors, batch.data), out.part(0))
        self.fit_deferred(batch, out)

    def _fit_in_kernels(self, batch: Batch, setting: Setting, out: Results) -> None:
        method, passes = _method(setting.model)
        q = len(setting.columns)
        # A window's run holds every row from its first problem to its last.
        starts, stops = batch.spans.T
        rows = stops - starts
        large = rows > _LARGE // q
        np.maximum(rows[1:], stops[1:] - stops[:-1], out=rows[1:])
        passes *= (1 + q / 16) * (1 + setting.errors.is_robust)
        work = np.cumsum((rows + 2 * q) * (q * passes / _TASK_WORK))
        total = work[-1] if len(work) else 1.0
        work = (work * (_task_count(total, batch.data.threads) * (1 - 1e-9) / total)).astype(
            np.int64
        )
        edges = np.flatnonzero((work[1:] != work[:-1]) | large[1:] | large[:-1]) + 1

        def task(span: tuple[int, int]) -> None:
            if large[span[0]]:
                return
            run = batch.run(*span, self.clusters)
            with out.filling(batch.places_of(*span)) as own:
                own.figures.fill(np.nan)
                own.status[:] = lanes.TOO_FEW_ROWS
                if run.data.count:
                    method(run, setting, own)
                self.advance(int(np.count_nonzero(own.status != lanes.DEFERRED)))

        bounds = [0, *edges.tolist(), len(rows)] if len(rows) else []
        run_tasks(task, list(itertools.pairwise(bounds)), batch.data.threads)

    def fit_deferred(self, batch: Batch, out: Results) -> None:
        """Those that no kernel has settled."""
        status = out.status[0] if batch.places is None else out.status[0, batch.places]
        deferred = np.flatnonzero(status == lanes.DEFERRED).tolist()
        runs = (batch.run(k, k + 1, self.clusters, direct=False) for k in deferred)
        errors = self.errors._replace(clusters=[])
        fit = functools.partial(fit_one, self.problem, errors, outputs=len(out.status))
        with batch.data.naming_faults():
            results = fit_each(fit, runs, len(deferred), batch.data.threads)
            for k, found in zip(deferred, results, strict=True):
                for target, source in zip(out, found, strict=True):
                    target[:, k if batch.places is None else batch.places[k]] = source
                self.advance(1)
