"""Any of many fits by the problem's own solver: the large, extreme or unusual ones."""

import itertools
import time
from collections.abc import Callable, Iterator

import joblib
import numpy as np

from .._data.dataset import Dataset, NoRows
from .._families import OutOfRange
from .._inference.basis import Basis
from .._inference.outcomes import Outcomes
from .._inference.sandwich import Request
from .._kernels import lanes
from .._problems.fit import Fit
from .._problems.problem import Problem
from .._solvers.polynomial import raw_matrix
from .._typing import Array
from .deficient import general_solutions
from .results import ALPHA, CLUSTERS, Results
from .runs import Run

_TRIAL = 1.0  # seconds in this process, which tell how long the rest would take
_WORTH_PROCESSES = 10.0  # seconds; each process takes a few to start
_TASK_SECONDS = 0.2
_LARGE = 2**20  # numbers in a problem that keeps all threads busy on its own


def fit_one(problem: Problem, errors: Request, run: Run, outputs: int) -> Results:
    """A result for each of the outputs of the run's one problem."""
    data = run.data
    out = Results.blank(outputs, p=data.X.width)
    out.sizes[:] = data.count
    out.status[:] = lanes.TOO_FEW_ROWS
    if not data.count:
        return out
    if problem.is_degenerate(data):
        out.status[:] = lanes.SEPARATED
        return out
    clusters = run.labels(data.kept)
    fewest = min((own.size for own in clusters), default=0)
    errors = errors._replace(clusters=clusters if fewest > 1 else [])
    try:
        narrow, data = problem.narrowed(data)
        fit = narrow.solve(data, errors=errors)._replace(frequencies=errors.frequencies)
    except NoRows:
        return out
    except OutOfRange:
        out.status[:] = lanes.NOT_CONVERGED
        return out
    known = narrow.identified(data.schema, fit)
    found = Results.blank(outputs, p=data.X.width)
    _report(narrow, data, fit, known, found)
    figures, general = out.first_terms(found.d)
    out.estimates[:] = 0.0
    out.figures[:, figures] = found.figures
    out.general[:, general] = found.general
    if fit.information and fit.information[0].statistic is not None:
        out.statistics[:, 1 - problem.fit_intercept :] = fit.information[0].statistic
    if fewest == 1:
        out.errors[:] = np.nan
    out.extras[:, CLUSTERS] = fewest
    for at, name in enumerate(problem.chooses, ALPHA):
        out.extras[:, at] = fit.attributes[f"{name}_"]
    if fit.separated:
        out.status[:] = lanes.SEPARATED
    elif not fit.converged:
        out.status[:] = lanes.NOT_CONVERGED
    else:
        out.status[:] = lanes.OK if known.all() else lanes.RANK_DEFICIENT
    return out


def _report(problem: Problem, data: Dataset, fit: Fit, known: Array, out: Results) -> None:
    """An unpenalised softmax gives log odds against its base class, as its summary does."""
    first = 1 - problem.fit_intercept
    to_raw = raw_matrix(data.schema, problem.fit_intercept)
    terms = np.column_stack([fit.predictor.intercept, fit.predictor.coef])
    contrasts = None
    compared = np.arange(len(terms))
    if fit.coupling == "softmax" and fit.has_covariance and problem.responses:
        classes = problem.responses.classes
        contrasts = Outcomes.of("softmax", classes, data.schema.declared, False).contrasts
        assert contrasts is not None
        compared = contrasts.argmax(axis=1)
        terms -= terms[contrasts[0].argmin()]
    sums = fit.information[0].sums if fit.information else fit.sums
    if sums is not None and not known.all() and (known.any() or not fit.separated):
        out.general[:] = general_solutions(terms, Basis(sums, problem.fit_intercept))
    elif to_raw is not None:  # predictions come from the centred powers
        out.general[:, : out.d] = terms
    if fit.raw is not None:
        terms = np.column_stack([fit.raw.intercept, fit.raw.coef])
    elif to_raw is not None:
        terms[:, first:] = np.einsum("ij,kj->ki", to_raw, terms[:, first:])
    terms[:, first:][:, ~known] = np.nan
    out.estimates[:] = terms
    out.figures[:, lanes.R2] = problem.r_squared(data, fit)
    if fit.has_covariance:
        covariances = fit.covariances(contrasts)
        for own in covariances:
            own.basis.to_terms = to_raw
        out.errors[compared, first:] = np.vstack([own.errors_of_terms() for own in covariances])
        out.figures[:, lanes.SIGMA] = 1.0  # stays for a base class
        out.figures[compared, lanes.SIGMA] = np.hstack([own.sigma for own in covariances])
        rank = covariances[0].basis.rank * (1 if contrasts is None else len(contrasts))
        n = data.total_weight if fit.frequencies else data.count
        out.figures[:, lanes.DF_RESID] = n - rank


def _fit_all(fit: Callable[[Run], Results], runs: list[Run]) -> list[Results]:
    return [fit(run._replace(data=run.data.replaced(threads=1))) for run in runs]


def fit_each(
    fit: Callable[[Run], Results], runs: Iterator[Run], count: int, threads: int
) -> Iterator[Results]:
    """In order. Small fits are mostly Python, so a long job of them goes to other processes."""
    spent = []
    for run in runs:
        start = time.perf_counter()
        yield fit(run)
        is_large = run.data.X.n_rows * run.data.X.width > _LARGE
        spent.append(0.0 if is_large else time.perf_counter() - start)
        if len(spent) % 16 or threads == 1 or sum(spent[-1024:]) < _TRIAL:
            continue
        usual = float(np.median(spent[-1024:]))  # the first may have waited for the compiler
        if usual * (count - len(spent)) > _WORTH_PROCESSES:
            direct = (x._replace(data=x.data.gathered(slice(0, x.data.X.n_rows))) for x in runs)
            tasks = itertools.batched(direct, 1 + int(_TASK_SECONDS / usual), strict=False)
            pool = joblib.Parallel(threads, return_as="generator", max_nbytes=None)
            for results in pool(joblib.delayed(_fit_all)(fit, list(own)) for own in tasks):
                yield from results
