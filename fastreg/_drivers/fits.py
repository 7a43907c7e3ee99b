"""`Fits`: the result of `fit_batch`, `fit_groups`, `fit_rolling` and `fit_scan`."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd
lazy import polars as pl

from .._batch.deficient import Deficient
from .._batch.timeline import Timeline
from .._data.arguments import Arguments
from .._data.cells import Cells
from .._data.dataset import Schema
from .._data.labels import label_tuples, plain_labels
from .._docstrings import documented
from .._families import Family
from .._inference.arguments import check_choice, check_level
from .._inference.results import target_names, term_names
from .._records import Grid, Printed, Status, counted, number, public
from .._storage.format import storable
from .._typing import Array, LabelsLike, Matrix, Problems, Target
from .exports import Index, polars_frame, with_ellipsis
from .predictions import NewRows
from .summaries import FIELDS, FitsSummary, tested

_FOR_EACH_FIT = [
    "coef",
    "intercept",
    "stderr",
    "intercept_stderr",
    "r2",
    "sigma",
    "df_resid",
    "n",
    "status",
]


@documented()
@public
@storable
@dataclass(frozen=True, repr=False, eq=False)
class Fits(Printed):
    """One fit for each problem, group, window or column.

    Several targets, or the scores of three classes or more, are the second axis. `fits[key]` gives
    a `SingleFit`, by its key if there are `keys` and else by its position.

    Attributes
    ----------
    coef, stderr : ndarray of shape (fits, columns)
        NaN for what a fit does not identify. A penalised model has no `stderr`.
    intercept, intercept_stderr, r2 : ndarray of shape (fits,)
        R² is that of `summary()`: uncentred without an intercept, and `pseudo_r2` for a likelihood.
    sigma, df_resid : ndarray of shape (fits,)
        The deviation of the noise, or the root of the dispersion, and the rows less the rank.
        NaN under a penalty.
    chosen : dict of ndarray
        What cross-validation chose in each fit: "alpha", "C", "l1_ratio" or "degree".
    n : ndarray of shape (fits,)
        The rows that counted.
    status : ndarray of shape (fits,)
        A `Status` for each fit.
    keys : ndarray or None
        The sorted labels of the groups, with the times for `every="time"`, or the names of the
        columns that were each fitted. Several labels make a record array.
    classes : ndarray or None
        Of a classifier. Two are in the order that y declares, or else sorted, and the coefficients
        are for the log odds of the second.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [0], [1]]
    >>> fits = fr.fit_groups(fr.LinearRegression(), X, [0, 1, 0, 5], groups=list("aabb"))
    >>> fits.predict([[2], [2]], groups=["a", "b"]).round(6)
    array([ 2., 10.])
    """

    coef: Array
    intercept: Array
    stderr: Array
    intercept_stderr: Array
    r2: Array
    sigma: Array
    df_resid: Array
    n: Array
    status: Array
    chosen: dict[str, Array]
    keys: Array | None
    classes: Array | None
    _title: str
    _kind: str  # "problem", "group", "window" or "column"; "fit" within a `SingleFit`
    _schema: Schema
    _family: Family | None  # of a likelihood
    _coupling: str  # as in `Responses`
    _fit_intercept: bool
    _df: Array | float  # of the t distribution
    _index: list[Array]  # the levels of `to_frame`'s index
    _index_names: list[Any]
    _cells: list[list[Cells] | None]  # for all targets, or for each
    _missing: str
    _unseen: str
    _n_jobs: int | None
    _deficient: Deficient | None
    _statistics: Array | None = None  # from likelihood ratios, with the intercept's first
    _categories: list[list[str] | None] = field(default_factory=list)  # as in `Index`
    # Of windows.
    _named: dict[str, Any] = field(default_factory=dict)  # the columns of groups and times
    _timeline: Timeline | None = None  # formats 1 to 3 had none
    _groups: Array | None = None  # each row's, if a formula needs them
    _row_labels: list[Array] = field(default_factory=list)  # the index that X had

    @property
    def terms(self) -> list[str]:
        """The names of the columns of a summary: any intercept, and then those of `coef`."""
        return term_names(self._schema, self._fit_intercept)

    def __len__(self) -> int:
        return len(self.n)

    def __iter__(self) -> Iterator[Any]:
        if self.keys is None:
            return iter(range(len(self)))
        # As Python's objects, the finest times would turn into numbers.
        levels = [x if x.dtype.str.endswith("[ns]") else x.tolist() for x in self._index]
        return zip(*levels, strict=True) if len(levels) > 1 else iter(levels[0])

    @cached_property
    def _places(self) -> dict[tuple[Any, ...], int]:
        return {key: place for place, key in enumerate(label_tuples(self._index))}

    def __getitem__(self, key: Any) -> SingleFit:
        if self.keys is None:
            place = range(len(self))[operator.index(key)]
        else:
            labels = key if isinstance(key, tuple | np.record) else [key]
            labels = [str(key)] if self._kind in ("problem", "column") else labels
            if (place := self._places.get(tuple(plain_labels(list(labels))), -1)) < 0:
                raise KeyError(key)
        own = slice(place, place + 1)
        cells = [x and [y._replace(weights=y.weights[own]) for y in x] for x in self._cells]
        alone = replace(
            self,
            **{name: getattr(self, name)[own].copy() for name in _FOR_EACH_FIT},
            chosen={name: values[own].copy() for name, values in self.chosen.items()},
            keys=None,
            _kind="column" if self._kind == "column" else "fit",
            _df=np.broadcast_to(self._df, self.n.shape)[own].copy(),
            _statistics=None if self._statistics is None else self._statistics[own].copy(),
            _index=[level[own].copy() for level in self._labels().levels],
            _index_names=self._labels().names,
            _cells=cells,
            _deficient=self._deficient and self._deficient.of_fit(place, self._schema.y.width),
            _timeline=None,
            _groups=None,
            _row_labels=[],
        )
        figures = {name: getattr(alone, name)[0] for name in _FOR_EACH_FIT}
        chosen = {name: values[0] for name, values in alone.chosen.items()}
        return SingleFit(**figures, chosen=chosen, _fits=alone)

    def predict(
        self,
        X: Matrix | Problems,
        groups: LabelsLike | None = None,
        lag: int = 0,
        offset: ArrayLike | None = None,
    ) -> Any:
        """Predict the mean of y, or the probability of a class, with each row's own fit.

        X comes as it did for `fit_batch`, with `groups` after `fit_groups`, and for windows it has
        the rows of the fit. A group that was not fitted gets NaN. A level that a row's own fit
        lacked is treated as the model's `unseen` says. Any other row that its fit's data do not
        identify gets NaN.

        Parameters
        ----------
        groups : labels of shape (rows,) or (rows, keys), or column names
            Needed after `fit_groups`. Windows know their own.
        lag : int
            For windows. With 0 a row gets its group's latest fit that ends with it or earlier. With
            1 it gets the latest that ends before it, and with `times` at an earlier time.
        """
        rows = NewRows.of(self, Arguments(X, offset=offset, groups=groups), lag)
        return rows.shaped(rows.means(), X)

    def residuals(
        self,
        X: Matrix | Problems,
        y: Target | None = None,
        groups: LabelsLike | None = None,
        lag: int = 0,
        offset: ArrayLike | None = None,
    ) -> Any:
        """y less what `predict` gives. A class counts as one, and the others as zero.

        Parameters
        ----------
        groups : labels of shape (rows,) or (rows, keys), or column names
            As for `predict`.
        lag : int
            As for `predict`: with 1, the residuals are out of sample.
        """
        rows = NewRows.of(self, Arguments(X, y, offset=offset, groups=groups), lag)
        return rows.shaped(rows.observed() - rows.means(), X)

    def _of_terms(self, first: Array, rest: Array) -> Array:
        return np.concatenate([first[..., None], rest], axis=-1)[..., 1 - self._fit_intercept :]

    def summary(
        self, level: float = 0.95, adjust: Literal["fdr", "bonferroni"] | None = None
    ) -> FitsSummary:
        """Tests and intervals for every term of every fit.

        Parameters
        ----------
        adjust : {"fdr", "bonferroni"}
            For each term across the fits: the p-values of Benjamini and Hochberg, or p-values and
            intervals that hold for all the fits at once.
        """
        level = check_level(level)
        if adjust is not None:
            check_choice(adjust, "adjust", "fdr", "bonferroni")
        estimate = self._of_terms(self.intercept, self.coef)
        stderr = self._of_terms(self.intercept_stderr, self.stderr)
        statistic = None
        if self._statistics is not None:
            is_tested = (stderr > 0) & (self.status != Status.NOT_CONVERGED)[..., None]
            statistic = np.where(
                is_tested, self._statistics[..., 1 - self._fit_intercept :], np.nan
            )
        return FitsSummary(
            title=self._heading() + f", p-values adjusted by {adjust}" * bool(adjust),
            terms=self.terms,
            **tested(estimate, stderr, self._df, level, adjust, statistic),
            level=level,
            adjust=adjust,
            _index=tuple(self._rows()),
        )

    def _labels(self) -> Index:
        return Index(
            self._index or [np.arange(len(self))], self._index_names or [None], self._categories
        )

    def _rows(self) -> Index:
        """Of the tables."""
        labels = self._labels()
        return labels.crossed(target_names(self._schema), "target") if self.n.ndim > 1 else labels

    def _columns(self) -> dict[tuple[str, str], Array]:
        columns: dict[tuple[str, str], Array] = {}
        for group, first, rest in (
            ("estimate", self.intercept, self.coef),
            ("stderr", self.intercept_stderr, self.stderr),
        ):
            values = [first] * self._fit_intercept + list(np.moveaxis(rest, -1, 0))
            for term, x in zip(self.terms, values, strict=True):
                columns[group, term + "_" * ((group, term) in columns)] = x
        rest_of = {name: getattr(self, name) for name in ("sigma", "df_resid", "r2", "n", "status")}
        return columns | {(name, ""): x for name, x in (self.chosen | rest_of).items()}

    def to_frame(self) -> Any:
        """A pandas frame with a row for each fit, or for each fit and target.

        `frame["estimate"]` and `frame["stderr"]` each have a column for each term.
        """
        columns = {name: x.ravel() for name, x in self._columns().items()}
        columns["status", ""] = pd.Categorical.from_codes(
            self.status.ravel(), list(Status.__members__)
        )
        return pd.DataFrame(columns, self._rows().to_pandas())

    def to_polars(self) -> Any:
        """As `to_frame`, with any keys first. A term `x` has the columns `x` and `x_stderr`."""
        statuses = pl.Series(list(Status.__members__), dtype=pl.Enum(list(Status.__members__)))
        columns = self._columns() | {("status", ""): statuses.gather(self.status.ravel())}
        named = [
            (term + "_stderr" * (group == "stderr") if term else group, values)
            for (group, term), values in columns.items()
        ]
        return polars_frame(self._rows(), named)

    def _heading(self) -> str:
        more = f" × {counted(self.n.shape[1], 'target')}" if self.n.ndim > 1 else ""
        title = f"{self._title} on {counted(len(self), self._kind)}{more}"
        if self._coupling == "binary" and self.classes is not None:
            title += ", log odds of {1!r} against {0!r}".format(*self.classes.tolist())
        return title

    def _parts(self) -> list[str | Grid]:
        tally = np.bincount(self.status.ravel(), minlength=len(Status))
        statuses = ", ".join(f"{tally[s]:,} {s.name}" for s in Status if tally[s])
        hidden = "stderr", "sigma", "df_resid"
        columns = [(name, x) for name, x in self._columns().items() if name[0] not in hidden]
        columns = columns if len(columns) <= 10 else [*columns[:7], *columns[-3:]]
        rows = [
            [
                label,
                *(number(x[k].flat[0]) for _, x in columns[:-1]),
                Status(self.status[k].flat[0]).name,
            ]
            for k, label in zip(*self._labels().shown(), strict=True)
        ]
        corner = target_names(self._schema)[0] if self.n.ndim > 1 else ""
        head = [corner, *(term or group for (group, term), _ in columns)]
        return [f"{self._heading()}: {statuses}", Grid([head, *with_ellipsis(rows, len(self))])]


@documented(like=Fits)
@public
@dataclass(frozen=True, repr=False, eq=False)
class SingleFit(Printed):
    """One of many fits, as `fits[key]` gives it. Its figures lack the axis for the fits.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [0], [1]]
    >>> fit = fr.fit_groups(fr.LinearRegression(), X, [0, 1, 0, 5], groups=list("aabb"))["b"]
    >>> fit.coef.round(6), fit.predict([[2]]).round(6)
    (array([5.]), array([10.]))
    """

    coef: Array
    intercept: Any
    stderr: Array
    intercept_stderr: Any
    r2: Any
    sigma: Any
    df_resid: Any
    n: Any
    status: Any
    chosen: dict[str, Any]
    _fits: Fits  # of this one alone

    def predict(self, X: Matrix, offset: ArrayLike | None = None) -> Array:
        """For any new rows."""
        return self._fits.predict(X, offset=offset)

    def summary(self, level: float = 0.95) -> FitsSummary:
        """Tests and intervals for each term."""
        whole = self._fits.summary(level)
        return replace(whole, **{name: getattr(whole, name)[0] for name in FIELDS})

    def _parts(self) -> list[str | Grid]:
        return self._fits._parts()
