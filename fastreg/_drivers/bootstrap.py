"""`bootstrap`."""

import warnings
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from .._data.arguments import Arguments
from .._data.chunks.chunked import Piece
from .._data.chunks.partitions import is_dask, partitioned
from .._data.dataset import Dataset
from .._data.labels import Totals
from .._data.numbering import Labels
from .._docstrings import documented
from .._estimators.base import LinearModel
from .._inference import arguments
from .._inference.results import term_names
from .._inference.sandwich import require_clusters
from .._inference.summary import named, title
from .._kernels.resample import TILE
from .._machine import require_memory
from .._progress import Progress
from .._records import Status, counted
from .._resampling.draws import Draws
from .._resampling.jackknife import acceleration
from .._resampling.resampler import Resampler, weighted_residuals
from .._solvers.predict import Predictor
from .._typing import Array, LabelsLike, Matrix, Seed, Target
from ..exceptions import RankDeficiencyWarning, caller_level
from .resamples import Bootstrap


@documented()
def bootstrap(
    model: LinearModel,
    X: Matrix,
    y: Target | None = None,
    *,
    n_resamples: int = 2000,
    method: Literal["pairs", "residual", "wild"] = "pairs",
    sample_weight: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    clusters: LabelsLike | None = None,
    random_state: Seed | None = None,
    verbose: bool | None = None,
) -> Bootstrap:
    """Fit `model` to many resamples of the data. The model itself is not changed.

    Parameters
    ----------
    model : estimator
        Any of fastreg's but the SGD models. Its `missing`, `weight_type` and `n_jobs` apply.
        A cross-validated model chooses its penalty or degree again in each resample.
    n_resamples : int
        How many to draw.
    method : {"pairs", "residual", "wild"}
        "pairs" draws whole rows. The others keep X, and add to the fitted values either residuals
        drawn from all rows, or each row's own with a random sign. A classifier, a GLM, a
        quantile or a robust model takes only "pairs", and may have an `offset`.
    clusters : array of shape (rows,), or a column's name
        Labels of any type. Whole clusters are then drawn, or share a sign.

    Examples
    --------
    >>> import numpy as np
    >>> import fastreg as fr
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 3))
    >>> y = X @ [2, 0, -1] + rng.normal(size=200)
    >>> resamples = fr.bootstrap(fr.Lasso(0.1), X, y, random_state=0)
    >>> resamples.summary().lower.round(1)
    array([-0.2,  1.7, -0.1, -1. ])
    """
    if not getattr(model, "_resamples", False):
        raise TypeError(
            "model must be a fastreg LinearRegression, or any other of its estimators but those "
            f"that use gradient descent, not {model!r:.60}."
        )
    size = arguments.check_count(n_resamples, "n_resamples", 2)
    arguments.check_choice(method, "method", "pairs", "residual", "wild")
    rng = arguments.generator(random_state)
    given = partitioned(Arguments(X, y, sample_weight, offset, clusters), model.formula)
    if chunked := is_dask(X):
        if method != "pairs":
            raise ValueError(f'On Dask, whole rows are drawn. Use method="pairs", not {method!r}.')
        given.X.extras = ("clusters",)
    data, problem = model._read_problem(given)
    if problem.responses and method != "pairs":
        raise ValueError(f'{type(model).__name__} has no residuals to draw. Use method="pairs".')
    if data.cluster_ways > 1:
        raise ValueError(f"clusters must have one column of labels, but has {data.cluster_ways}.")
    data, labels = arguments.read_clusters(data)
    responses = problem.responses
    frequencies = model._has_frequencies
    require_memory(
        40 * size * (responses.width if responses else data.y.width) * data.X.width,
        f"Keeping {size:,} resamples",
    )
    kept = data.weights > 0 if data.dropped and data.weights is not None else None
    copies = None
    if frequencies and data.weights is not None:
        copies = data.weights[data.weights > 0]
    n = data.count if copies is None else int(copies.sum())
    units = labels[0] if labels else None
    if chunked:
        n, units, copies = _chunked_units(data, frequencies)
    _check_method(method, n, units, copies)

    full = problem.solve(data)
    if full.sums is None and not (responses and units):  # draws or folds go by the rows' numbers
        data.require_fixed_order()
    seed, noise_seed = rng.integers(2**63, size=2)
    keys = np.random.SeedSequence(seed).generate_state(size + TILE, np.uint64)
    draws = Draws(
        "poisson" if chunked else method, keys, data.count, units, None if units else copies
    )
    resampler = Resampler(data, problem, full, draws, size, n)
    residuals = np.zeros((1, 1)) if responses or chunked else resampler.residuals()
    with Progress(size, "resample", verbose) as progress:
        resampler.run(progress, residuals)

    status = np.where(resampler.identified.all(axis=1), Status.OK, Status.RANK_DEFICIENT)
    status[~resampler.converged] = Status.NOT_CONVERGED
    status[resampler.separated] = Status.SEPARATED
    _warn(data, problem.fit_intercept, resampler.known, int((~resampler.converged).sum()))
    kind: str = "Poisson weights" if chunked else method
    kind += f", {units.size:,} clusters" if units else ""
    drawn = f"{counted(size, 'resample')} ({kind})"
    if chunked and not responses:
        noise = _chunked_noise(data, full.predictor, copies is not None, size, noise_seed)
    else:
        noise = _new_noise(residuals, None if responses else copies, size, noise_seed)
    responses = responses and responses._replace(family=full.family or responses.family)
    outcomes = responses and responses.outcomes(data.schema, problem.is_penalised)
    details = [outcomes.description, drawn] if outcomes else [drawn]
    return Bootstrap(
        status=status.astype(np.int8),
        _title=title(f"Bootstrap of {type(model).__name__}", n, data.dropped, *details),
        _schema=data.schema._replace(y=replace(data.schema.y, flat=True))
        if responses and responses.width == 1 and not data.schema.repeats_y
        else data.schema,
        _family=responses and responses.family,
        _fit_intercept=problem.fit_intercept,
        _full=full.predictor,
        _known=resampler.known,
        _fits=Predictor(
            resampler.coef, resampler.intercept, full.predictor.centre, resampler.level
        ),
        _identified=resampler.identified,
        _acceleration=None if chunked else acceleration(resampler, outcomes),
        _noise=noise * resampler.inflation(),
        _draws=draws,
        _kept=kept,
        _missing=model.missing,
        _unseen=model.unseen,
        _n_jobs=model.n_jobs,
        _outcomes=outcomes,
    )


def _check_method(method: str, n: int, clusters: Labels | None, copies: Array | None) -> None:
    if n < 2:
        raise ValueError("A bootstrap needs at least two rows, but X has one that counts.")
    if method != "residual":
        return
    if copies is not None:
        raise ValueError('method="residual" cannot take frequency weights. Use "pairs" or "wild".')
    if clusters is not None and np.ptp(np.bincount(clusters.codes)):
        raise ValueError(
            'method="residual" exchanges the residuals of whole clusters, which must then all have '
            'the same number of rows. Use "pairs" or "wild".'
        )


def _new_noise(residuals: Array, copies: Array | None, size: int, seed: Any) -> Array:
    """One residual for each resample and target, for prediction bands."""
    rng = np.random.default_rng(seed)
    count = residuals.shape[1]
    if copies is None:
        return residuals[:, rng.integers(count, size=size)].T
    rows = rng.choice(count, size, p=copies / copies.sum())
    return (residuals[:, rows] / np.sqrt(copies[rows])).T


def _chunked_units(data: Dataset, frequencies: bool) -> tuple[int, Labels | None, Array | None]:
    """The observations, and stand-ins for the clusters and copies that the chunks hold."""
    n = arguments.observations(data, frequencies)
    copies = np.empty(0) if frequencies else None
    if not data.cluster_ways:
        return n, None, copies

    def distinct(part: Any) -> Totals:
        (labels,) = part.clusters.numbered(part.kept)
        return Totals(part.clusters.keys(labels, [0], part.kept), np.empty((labels.size, 0)))

    require_clusters(size := len(data.fold(distinct).sums))
    return n, Labels(np.empty(0, np.int32), size), copies


def _chunked_noise(data: Dataset, fit: Predictor, frequencies: bool, size: int, seed: int) -> Array:
    """`_new_noise` from each chunk. A merge takes each draw from one side, by their sizes."""

    def task(part: Piece) -> tuple[Array, float, int]:
        copies = (
            part.weights[part.weights > 0] if frequencies and part.weights is not None else None
        )
        noise = _new_noise(weighted_residuals(part, fit), copies, size, [seed, part.start])
        return noise, part.count if copies is None else copies.sum(), part.start

    def merge(a: tuple[Array, float, int], b: tuple[Array, float, int]) -> tuple[Array, float, int]:
        left = np.random.default_rng([seed, a[2], b[2]]).random((size, 1)) * (a[1] + b[1]) < a[1]
        return np.where(left, a[0], b[0]), a[1] + b[1], a[2]

    return data.fold(task, merge)[0]


def _warn(data: Dataset, fit_intercept: bool, identified: Array, unfinished: int) -> None:
    if not identified.all():
        names = named(term_names(data.schema, fit_intercept), ~identified)
        warnings.warn(
            f"The data do not identify {names}, which are NaN in every resample. "
            "Remove redundant or constant columns, or use a penalty.",
            RankDeficiencyWarning,
            stacklevel=caller_level(),
        )
    if unfinished:
        warnings.warn(
            f"{counted(unfinished, 'resample')} stopped at max_iter; status marks them. "
            "Raise max_iter or alpha.",
            ConvergenceWarning,
            stacklevel=caller_level(),
        )
