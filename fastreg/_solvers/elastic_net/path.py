"""A path of penalties, each solved from a guess that its neighbours give."""

from typing import NamedTuple

import numpy as np

from ..._data.dataset import Dataset
from ..._data.table import BLOCK_SIZE
from ..._kernels.descent import guess
from ..._kernels.penalty import CANCELLING, FAINT
from ..._machine import require_memory
from ..._typing import Array
from ..gather import are_cheap, gather, gather_plainly
from ..predict import Predictor
from ..sums import Sums
from .coded import CodedDescent, CodedDesign
from .dense import DenseDesign
from .gram import GramDescent, GramDesign
from .scaling import ElasticNetSettings, Penalty, reciprocal
from .sparse import SparseDesign
from .working_set import WorkingSet

Design = GramDesign | DenseDesign | SparseDesign | CodedDesign

_FEW_COLUMNS = 256  # the sums of so many cost no more than a few passes over X
_NOTICEABLE = 1e-5  # rounding error in the objective, relative to its value at zero
_PATH_FITS = 100
_SMALL_JOB = 2**28  # in rows times columns times columns


class Path(NamedTuple):
    """One target's solutions, a row for each alpha."""

    predictor: Predictor
    gap: Array  # in the objective's units
    steps: Array
    worst: float  # the largest gap, relative to the objective at zero


def suits_moments(data: Dataset, dense_path: bool, keep: bool = True) -> bool:
    """Rows in chunks take one pass for their moments, unless those are not to be kept."""
    n = data.count
    p = data.X.width
    if p <= _FEW_COLUMNS or (p <= n and n * p * p <= _SMALL_JOB):
        return True
    if data.X.is_coded and (data.in_memory or not keep):
        return are_cheap(data, _PATH_FITS if dense_path or not data.in_memory else 1)
    return not data.in_memory


def choose_design(
    data: Dataset, centred: bool, dense_path: bool, keep: bool = True
) -> tuple[Design, Sums | None]:
    """The design, and any sums, which are fit to `keep` if asked.

    `dense_path`: most columns may enter.
    """
    if suits_moments(data, dense_path, keep):
        sums = gather(data)[0] if keep else gather_plainly(data)
        return GramDesign(sums, centred, not keep, data.threads), sums
    if data.X.is_coded:
        return CodedDesign(data, centred), None
    X = data.X.sparse
    p = data.X.width
    if X is not None and data.X.n_rows * p <= BLOCK_SIZE:  # sparse sweeps would be mostly Python
        return DenseDesign(data.with_columns(data.X.addressable()), centred), None
    if X is not None and p * p > 4 * X.nnz:
        return SparseDesign(data, centred), None
    if X is not None or (dense_path and p <= data.count):
        return GramDesign(gather_plainly(data), centred, True, data.threads), None
    return DenseDesign(data, centred), None


def largest_alpha(design: Design, settings: ElasticNetSettings, target: int) -> float:
    """The least alpha at which every penalised coefficient is zero."""
    descent = design.descent(target, settings)
    units = design.scaling.penalties(settings, target)
    theta = np.zeros(design.scaling.p)
    if not units.l1.all():
        others = Penalty(
            np.where(units.l1 > 0, 2.0, 0.0), units.l2 * 0
        )  # no correlation exceeds one
        theta = _follow(descent, others, np.ones(1), theta)[0][0]
    correlation = descent.correlation(theta)
    return float(
        ((correlation if settings.positive else np.abs(correlation)) * reciprocal(units.l1)).max(
            initial=0
        )
    )


def solve_path(
    design: Design,
    settings: ElasticNetSettings,
    target: int,
    alphas: Array,
    start: Array | None = None,
    units: Penalty | None = None,
) -> Path:
    """Solve for each of the decreasing `alphas`, beginning from the coefficients `start`.

    `units` replaces the penalties that `settings` would give.
    """
    scaling = design.scaling
    require_memory(24 * len(alphas) * scaling.p, f"A path of {len(alphas):,} solutions")
    theta = np.zeros(scaling.p) if start is None else scaling.to_solver(start, target)
    if settings.positive:
        theta = np.maximum(theta, 0.0)
    descent = design.descent(target, settings)
    units = units or scaling.penalties(settings, target)
    thetas, gaps, steps = _follow(descent, units, alphas, theta)
    for i in in_doubt(design, thetas, units, alphas):
        exact = design.exact_descent(target) if isinstance(design, GramDesign) else None
        solved = exact and exact.solve(thetas[i], units.times(alphas[i]), settings.positive)
        if solved is not None:
            thetas[i] = solved
            gaps[i] = 0.0
        elif (rounding := 1e-16 * np.square(thetas[i]).sum()) > _NOTICEABLE:
            gaps[i] = max(gaps[i], rounding)
    with np.errstate(over="ignore"):
        norm = scaling.norm[scaling.p + target]
        return Path(scaling.to_user(thetas, target), gaps * norm * norm, steps, 2 * gaps.max())


def in_doubt(design: Design, thetas: Array, units: Penalty, alphas: Array) -> list[int]:
    """The solutions that may rest on differences between columns which float64 products lose."""
    doubtful = set()
    if thetas.size and (thetas.max() > CANCELLING or thetas.min() < -CANCELLING):
        doubtful.update(np.flatnonzero(np.abs(thetas).max(axis=1) > CANCELLING).tolist())
    # Nearly equal columns can also hide their difference altogether, if the penalty is as faint.
    if isinstance(design, GramDesign) and thetas.size:
        sizes = units.l1 + units.l2
        if float(sizes.min()) * float(alphas[-1]) < FAINT:
            faint = np.flatnonzero(np.add(*units.times(alphas[-1])) < FAINT)
            alike = np.abs(design.products[np.ix_(faint, faint)]) > 1 - FAINT
            if len(twins := faint[alike.sum(axis=1) > 1]):
                least = float(sizes[twins].min())
                doubtful.update(i for i, x in enumerate(alphas.tolist()) if x * least < FAINT)
    return sorted(doubtful)


def _follow(
    descent: GramDescent | CodedDescent | WorkingSet, units: Penalty, alphas: Array, start: Array
) -> tuple[Array, Array, Array]:
    count = len(alphas)
    thetas = np.zeros((count, len(start)))
    gaps = np.zeros(count)
    steps = np.zeros(count, np.int64)
    thetas[0] = start
    alphas = np.array(alphas, np.float64)
    if not isinstance(descent, WorkingSet):
        gaps, steps = descent.follow(thetas, units, alphas)
        return thetas, gaps, np.maximum(steps, 1)

    def solve(i: int) -> None:
        if i and not steps[i]:
            guess(thetas, alphas, i)
        gaps[i], taken = descent.solve(thetas[i], units, alphas[i])
        steps[i] += max(taken, 1)

    pending = list(range(count))
    while pending:
        batch = pending[: descent.batch]
        latest = max(int(np.count_nonzero(steps)) - 1, 0)  # guesses start from it
        used = np.any([thetas[i] != 0 for i in {*batch, latest} if i <= latest], axis=0)
        descent.admit(used, units, alphas[batch[-1]])
        for i in batch:
            solve(i)
        closed = descent.is_closed([thetas[i] for i in batch], units, alphas[batch])
        pending[: descent.batch] = [i for i, done in zip(batch, closed, strict=True) if not done]
    return thetas, gaps, steps


def default_grid(design: Design, settings: ElasticNetSettings, count: int, eps: float) -> Array:
    targets = range(len(design.scaling.norm) - design.scaling.p)
    largest = max(largest_alpha(design, settings, target) for target in targets)
    # If no column is correlated with y, any alpha gives the same answer.
    return (largest or 1.0) * np.geomspace(1, eps, count)
