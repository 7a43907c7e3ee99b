"""`Bootstrap`: a model's fits to many resamples, and the intervals that follow from them."""

import operator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd

from .._data.arguments import Arguments
from .._data.dataset import Schema
from .._data.frames import index_of
from .._data.reading import noise_scale, read_new_rows
from .._data.recipe import Recipe
from .._docstrings import documented
from .._families import Family
from .._inference.arguments import check_choice, check_level
from .._inference.basis import product
from .._inference.covariance import map_predictions
from .._inference.outcomes import Outcomes
from .._inference.results import BootstrapSummary, Interval, by_target, target_names, term_names
from .._inference.summary import named
from .._machine import thread_count
from .._records import Grid, Printed, Status, counted, public
from .._resampling.draws import Draws
from .._resampling.quantiles import bias_and_stderr, bounds
from .._solvers.polynomial import raw_matrix
from .._solvers.predict import Predictor, predict_checked
from .._storage.format import storable
from .._typing import Array, Matrix


@documented()
@public
@storable
@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap(Printed):
    """The result of `bootstrap`. It prints as its `summary()`.

    Attributes
    ----------
    coef : ndarray of shape (resamples, columns) or (resamples, targets, columns)
        NaN where a resample does not identify a coefficient. For two classes these are the terms
        of `summary()`; softmax has a row for each of the sorted classes.
    intercept : ndarray of shape (resamples,) or (resamples, targets)
        Likewise.
    status : ndarray of shape (resamples,)
        A `Status` for each resample.

    Examples
    --------
    >>> import numpy as np
    >>> import fastreg as fr
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 3))
    >>> y = X @ [2, 0, -1] + rng.normal(size=200)
    >>> fr.bootstrap(fr.Ridge(), X, y, n_resamples=500, random_state=0).coef.shape
    (500, 3)
    """

    status: Array
    _title: str
    _schema: Schema
    _family: Family | None  # of a likelihood
    _fit_intercept: bool
    _full: Predictor
    _known: Array  # the terms that the full data identify
    _fits: Predictor  # with a first axis for the resamples, and the full fit's centre
    _identified: Array  # (resamples, terms)
    _acceleration: Array | None
    _noise: Array  # a residual for each resample and target
    _draws: Draws
    _kept: Array | None  # for each row, whether it has weight
    _missing: str
    _unseen: str
    _n_jobs: int | None
    _outcomes: Outcomes | None  # of a likelihood

    def _terms(self, fits: Predictor, identified: Array | bool) -> Array:
        """Those of the tables."""
        fits = self._in_raw_powers(fits)
        terms = np.concatenate([fits.intercept[..., None], fits.coef], axis=-1)
        terms = terms if self._outcomes is None else self._outcomes.of_scores(terms, axis=-2)
        return np.where(identified, terms[..., 1 - self._fit_intercept :], np.nan)

    def _in_raw_powers(self, fits: Predictor) -> Predictor:
        """The same fits, unless X is a polynomial's centred powers."""
        matrix = raw_matrix(self._schema, fit_intercept=True)
        if matrix is None:
            return fits
        terms = np.concatenate([fits.intercept[..., None], fits.coef], axis=-1)
        terms = product(terms, matrix.T)
        return fits._replace(coef=terms[..., 1:], intercept=terms[..., 0])

    def _by_resample(self, values: Array) -> Array:
        return values[:, 0] if self._schema.y.flat else values

    def _reported(self, values: Array) -> Array:
        if self._outcomes is not None and self._schema.y.flat:
            values = self._outcomes.of_scores(values, axis=1)
        return self._by_resample(values)

    @property
    def _targets(self) -> list[str]:
        return (self._outcomes and self._outcomes.names) or target_names(self._schema)

    @cached_property
    def coef(self) -> Array:
        fits = self._in_raw_powers(self._fits)
        identified = self._identified[:, None, int(self._fit_intercept) :]
        return self._reported(np.where(identified, fits.coef, np.nan))

    @cached_property
    def intercept(self) -> Array:
        fits = self._in_raw_powers(self._fits)
        identified = self._identified[:, :1] | (not self._fit_intercept)
        return self._reported(np.where(identified, fits.intercept, np.nan))

    def counts(self, resample: int) -> Array:
        """How many times a resample of pairs holds each row of X.

        Parameters
        ----------
        resample : int
            Its number.
        """
        draws = self._draws
        size = len(self.status)
        if draws.method == "poisson":
            raise ValueError("The counts of a bootstrap on Dask stay with the partitions' tasks.")
        if draws.method != "pairs":
            raise ValueError(
                f"The {draws.method} method keeps every row once; only pairs have counts."
            )
        if not -size <= operator.index(resample) < size:
            raise ValueError(f"resample must be below {size:,}. Got {resample!r}.")
        drawn = draws.single(resample % size) * (1.0 if draws.copies is None else draws.copies)
        counts = np.zeros(draws.count if self._kept is None else len(self._kept), np.int64)
        counts[slice(None) if self._kept is None else self._kept] = drawn.round()
        return counts

    def summary(self, level: float = 0.95, interval: str = "percentile") -> BootstrapSummary:
        """Errors, and "percentile", "basic" or "bca" intervals.

        Parameters
        ----------
        interval : {"percentile", "basic", "bca"}
            The last corrects for bias and skew.
        """
        level = check_level(level)
        check_choice(interval, "interval", "percentile", "basic", "bca")
        values = np.moveaxis(self._terms(self._fits, self._identified[:, None]), 0, -1)
        estimate = self._terms(self._full, True)
        bias, stderr = bias_and_stderr(values, estimate)
        acceleration = 0.0 if self._acceleration is None else self._acceleration
        lower, upper = bounds(values, estimate, level, interval, acceleration)
        terms = term_names(self._schema, self._fit_intercept)
        lost = np.isnan(values).sum(axis=-1)
        figures = {"estimate": estimate, "bias": bias, "stderr": stderr, "unidentified": lost}
        notes = self._notes(terms, level)
        if interval == "bca" and self._acceleration is None:
            notes.append("No jackknife was made for this fit, so BCa corrects for bias only.")
        if (one_sided := (np.isnan(lower) & ~np.isnan(stderr)).any(axis=0)).any():
            notes.append(
                f"All resamples of {named(terms, one_sided)} lie on one side of the estimate, "
                "so there is no BCa interval."
            )
        return BootstrapSummary(
            title=f"{self._title}, {interval.replace('bca', 'BCa')} intervals",
            terms=terms,
            targets=self._targets,
            level=level,
            notes=notes,
            **by_target(self._schema, lower=lower, upper=upper, **figures),
        )

    def _notes(self, terms: list[str], level: float) -> list[str]:
        notes = []
        lost = ~self._identified & self._known
        each_class = self._family is not None and self._family.scores_each_class
        if each_class and not (self._outcomes and self._outcomes.names):
            notes.append("These are the terms of coef_, not differences from a base class.")
        if not self._known.all():
            notes.append(f"Aliased: {named(terms, ~self._known)}. The data do not identify them.")
        if lost.any():
            notes.append(
                f"{counted(int(lost.any(axis=1).sum()), 'resample')} could not identify some of "
                f"{named(terms, lost.any(axis=0))}. Their figures come from the other resamples."
            )
        if unfinished := int(np.count_nonzero(self.status == Status.NOT_CONVERGED)):
            notes.append(f"{counted(unfinished, 'resample')} did not converge.")
        if len(self.status) * (1 - level) < 10:
            notes.append("Under five resamples lie beyond each bound. Raise n_resamples.")
        return notes

    def predict_interval(
        self,
        X: Matrix,
        level: float = 0.95,
        kind: str | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Interval:
        """Percentile bands for a new observation at each row, or with `kind="mean"` for its mean.

        A resample is left out for the rows that use a coefficient which it has lost. A model
        that takes only "pairs" has only bands for the mean: for a classifier, the probabilities.

        Parameters
        ----------
        kind : {"prediction", "mean"}
            The default is the first, if the model has it.
        sample_weight : array of shape (rows,)
            The precision of the new observations, which is otherwise 1.
        """
        level = check_level(level)
        threads = thread_count(self._n_jobs)
        kinds = ("mean",) if self._family else ("prediction", "mean")
        check_choice(kind := kind or kinds[0], "kind", *kinds)
        to_mean = self._family.link.inverse if self._family else np.asarray
        recipe = Recipe(
            "the bootstrap", self._missing, threads, takes_offset=True, unseen=self._unseen
        )
        given = Arguments(X, offset=offset)
        table, added = read_new_rows(given, self._schema, recipe, len(self._full.coef))
        mean = predict_checked(table, self._full, self._schema.x, recipe)
        offsets = np.broadcast_to(0.0 if added is None else added, mean.shape)
        mean = to_mean(mean + offsets)
        scale = np.broadcast_to(noise_scale(X, sample_weight, len(mean)), (len(mean), 1))
        size, k, p = self._fits.coef.shape
        fits = self._fits
        first = int(self._fit_intercept)
        lost = (~self._identified & self._known).astype(np.float64)
        stderr, lower, upper = spread = np.empty((3, *mean.shape))

        def bands(rows: slice, values: Array) -> None:
            values = values.reshape(-1, size, k) + offsets[rows, None]
            values = to_mean(values.reshape(-1, k)).reshape(-1, size, k).transpose(0, 2, 1)
            if kind == "prediction":
                values = values + self._noise.T * scale[rows, :, None]
            if lost.any():
                used = table.read(rows.start, rows.stop)[0].T != 0
                unknown = used @ lost[:, first:].T + lost[:, :first].sum(axis=1)
                values = np.where(unknown[:, None] > 0, np.nan, values)
            stderr[rows] = bias_and_stderr(values, mean[rows])[1]
            lower[rows], upper[rows] = bounds(values, mean[rows], level, "percentile")

        every = fits._replace(coef=fits.coef.reshape(size * k, p), level=fits.level.ravel())
        map_predictions(table, every, bands, threads)
        spread[:, table.unseen_rows] = np.nan
        figures = map(self._by_resample, (mean, stderr, lower, upper))
        arrays = dict(zip(("mean", "stderr", "lower", "upper"), figures, strict=True))
        targets = (self._family and self._schema.y.names) or target_names(self._schema)
        return Interval(targets, **arrays, level=level, kind=kind, index=index_of(X))

    def to_frame(self) -> Any:
        """A pandas frame with one row for each resample and one column for each term."""
        values = self._terms(self._fits, self._identified[:, None])
        columns = pd.Index(term_names(self._schema, self._fit_intercept))
        if not self._schema.y.flat:
            columns = pd.MultiIndex.from_product([self._targets, columns])
        return pd.DataFrame(values.reshape(len(values), -1), columns=columns)

    def _parts(self) -> list[str | Grid]:
        return self.summary()._parts()
