"""`Fits`: the result of `fit_batch`, `fit_groups` and `fit_rolling`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._batch.deficient import Deficient
from .._data.arguments import Arguments, is_reordered
from .._data.cells import Cells
from .._data.columns import listing
from .._data.dataset import Schema
from .._data.factors import FrameColumns
from .._data.finite import require_finite
from .._data.groups import read_groups
from .._data.inputs import read_input
from .._data.labels import label_tuples, plain_labels
from .._data.quality import warn_of_unseen
from .._data.recipe import Recipe
from .._data.stacks import is_listed, unstack
from .._data.table import Table
from .._docstrings import documented
from .._families import Family
from .._inference.results import target_names, term_names
from .._machine import run_tasks, thread_count
from .._records import Grid, Printed, Status, counted, number, public
from .._storage.format import storable
from .._typing import Array, LabelsLike, Matrix, Problems

_SHOWN = 5


@documented()
@public
@storable
@dataclass(frozen=True, repr=False, eq=False)
class Fits(Printed):
    """One fit for each problem, group or row. With several targets, they are the second axis.

    Attributes
    ----------
    coef, stderr : ndarray of shape (fits, columns)
        NaN for what a fit does not identify. A penalised model has no `stderr`.
    intercept, intercept_stderr, r2 : ndarray of shape (fits,)
        R² is that of `summary()`: uncentred without an intercept, and `pseudo_r2` for a likelihood.
    n : ndarray of shape (fits,)
        The rows that counted.
    status : ndarray of shape (fits,)
        A `Status` for each fit.
    keys : ndarray or None
        The sorted labels of the groups; a record array if they have several columns.
    classes : ndarray or None
        Of a logistic model, whose coefficients are for the log odds of the second. They are in
        the order that y declares, or else sorted.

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
    n: Array
    status: Array
    keys: Array | None
    classes: Array | None
    _title: str
    _kind: str  # "problem", "group" or "window"
    _schema: Schema
    _family: Family | None  # of a likelihood
    _fit_intercept: bool
    _index: list[Array]  # the levels of `to_frame`'s index
    _index_names: list[Any]
    _cells: list[list[Cells] | None]  # for all targets, or for each
    _missing: str
    _unseen: str
    _n_jobs: int | None
    _groups: Array | None  # each window's, if a formula needs them
    _deficient: Deficient | None

    def predict(self, X: Matrix | Problems, groups: LabelsLike | None = None) -> Any:
        """Predict the mean of y, or the probability of the second class, with each row's own fit.

        X is stacked or listed as for `fit_batch`, comes with `groups` as for `fit_groups`, or has
        one row for each window. A level that a row's own fit lacked is treated as the model's
        `unseen` says. Any other row that its fit's data do not identify gets NaN.

        Parameters
        ----------
        groups : labels of shape (rows,) or (rows, keys), or column names
            After `fit_groups`, and only then.
        """
        if (groups is None) == (self._kind == "group"):
            raise ValueError("predict takes groups after fit_groups, and only then.")
        rows, lengths = unstack(X, "X", (2,)) if self._kind == "problem" else (X, None)
        given = Arguments(rows, groups=groups).resolved()
        given.require_same_order()
        like = self._schema.x
        recipe = Recipe("this result", reserved=given.reserved, unseen=self._unseen)
        if like.encoded.terms is None:
            tables = [read_input(given.X, "X", like, recipe)[0]]
            which = self._fit_of_each_row(X, tables[0].n_rows, lengths, given.groups)
        else:
            which = self._fit_of_each_row(X, len(FrameColumns(given.X)), lengths, given.groups)
            if like.formula is not None:  # a lag looks back within each group
                recipe = recipe._replace(groups=self._groups if self._kind == "window" else which)
            recipes = (recipe._replace(cells=cells, fits=which) for cells in self._cells)
            tables = [read_input(given.X, "X", like, own)[0] for own in recipes]
        result = self._means(tables[0], which)
        for target, table in enumerate(tables[1:], 1):
            result[:, target] = self._means(table, which)[:, target]
        if self._unseen == "average":
            warn_of_unseen(max(tables, key=lambda table: len(table.unseen_rows)))
        if lengths is None:
            return result
        if is_listed(X):
            return np.split(result, np.cumsum(lengths)[:-1])
        return result.reshape(len(lengths), len(result) // len(lengths), *result.shape[1:])

    def _means(self, table: Table, which: Array) -> Array:
        """Of each row under the fit that `which` tells."""
        result = np.empty((table.n_rows, *self.n.shape[1:]))
        threads = thread_count(self._n_jobs)

        rounding = table.rounding().max(initial=0.0)

        def task(span: tuple[int, int]) -> None:
            own = which[slice(*span)]
            block = table.read(*span)[0]
            with np.errstate(invalid="ignore"):
                # A row that does not use a coefficient can do without it.
                unused = (block.T == 0).reshape(len(own), *[1] * (self.n.ndim - 1), -1)
                coef = np.where(unused, 0.0, self.coef[own])
                fitted = np.einsum("i...j,ji->i...", coef, block) + self.intercept[own]
            if self._deficient is not None:
                by_target = fitted[:, None] if fitted.ndim == 1 else fitted
                self._deficient.predict(block.T, own, rounding, by_target)
            fitted[own < 0] = np.nan
            result[slice(*span)] = self._family.link.inverse(fitted) if self._family else fitted

        require_finite(table, "X", self._schema.x, threads, allow_missing=self._missing == "drop")
        run_tasks(task, table.row_spans(), threads)
        if self._unseen == "nan":
            result[table.unseen_rows] = np.nan
        return result

    def _fit_of_each_row(self, X: Any, n: int, lengths: Array | None, groups: Any) -> Array:
        if groups is not None:
            return self._places(groups, n)
        count = n if lengths is None else len(lengths)
        if count != len(self.n):
            raise ValueError(f"X has {count:,} {self._kind}s, but there are {len(self.n):,} fits.")
        indexed = self._index and nw.dependencies.is_pandas_dataframe(X)
        if indexed and is_reordered(X.index, self._pandas_index(self._index, self._index_names)):
            raise ValueError(
                "X has the index labels of the windows in a different order. Put its rows in the "
                "order of the fit, or reset its index to pair them by position."
            )
        return np.arange(count) if lengths is None else np.repeat(np.arange(count), lengths)

    @staticmethod
    def _pandas_index(levels: list[Array], names: list[Any]) -> Any:
        import pandas as pd

        if len(levels) > 1:
            return pd.MultiIndex.from_arrays(levels, names=names)
        return pd.Index(levels[0], name=names[0], tupleize_cols=False).infer_objects()

    def _places(self, groups: Any, n: int) -> Array:
        found, keys, names = read_groups(groups, n, self._missing)
        if sorted(names) == sorted(self._index_names):
            keys = [keys[names.index(name)] for name in self._index_names]
        known = {key: k for k, key in enumerate(label_tuples(self._index))}
        places = np.array([*(known.get(key, -1) for key in label_tuples(keys)), -1])
        if len(unseen := np.flatnonzero(places[:-1] < 0)):
            labels = [
                ", ".join(map(repr, key)) for key in label_tuples([key[unseen] for key in keys])
            ]
            raise ValueError(f"groups holds labels that were not fitted: {listing(labels)}.")
        return places[found.codes(n)]

    def _columns(self) -> dict[tuple[str, str], Array]:
        columns: dict[tuple[str, str], Array] = {}
        for group, first, rest in (
            ("estimate", self.intercept, self.coef),
            ("stderr", self.intercept_stderr, self.stderr),
        ):
            values = [first] * self._fit_intercept + list(np.moveaxis(rest, -1, 0))
            for term, x in zip(term_names(self._schema, self._fit_intercept), values, strict=True):
                columns[group, term + "_" * ((group, term) in columns)] = x
        return columns | {(name, ""): getattr(self, name) for name in ("r2", "n", "status")}

    def to_frame(self) -> Any:
        """A pandas frame with a row for each fit, or for each fit and target.

        `frame["estimate"]` and `frame["stderr"]` each have a column for each term.
        """
        import pandas as pd

        levels = self._index or [np.arange(len(self.n))]
        names = self._index_names or [None]
        if self.n.ndim > 1:
            targets = np.tile(target_names(self._schema), len(self.n))
            levels = [*(x.repeat(self.n.shape[1]) for x in levels), targets]
            names = [*names, "target"]
        columns = {name: x.ravel() for name, x in self._columns().items()}
        columns["status", ""] = pd.Categorical.from_codes(
            self.status.ravel(), list(Status.__members__)
        )
        return pd.DataFrame(columns, self._pandas_index(levels, names))

    def _parts(self) -> list[str | Grid]:
        tally = np.bincount(self.status.ravel(), minlength=len(Status))
        statuses = ", ".join(f"{tally[s]:,} {s.name}" for s in Status if tally[s])
        count = len(self.n)
        columns = [(name, x) for name, x in self._columns().items() if name[0] != "stderr"]
        columns = columns if len(columns) <= 10 else [*columns[:7], *columns[-3:]]
        shown = (
            [*range(_SHOWN), *range(count - _SHOWN, count)]
            if count > 2 * _SHOWN
            else list(range(count))
        )
        labels = zip(*(_as_text(x[shown]) for x in self._index or [np.arange(count)]), strict=True)
        rows = [
            [
                ", ".join(label),
                *(number(x[k].flat[0]) for _, x in columns[:-1]),
                Status(self.status[k].flat[0]).name,
            ]
            for k, label in zip(shown, labels, strict=True)
        ]
        if count > len(shown):
            rows.insert(_SHOWN, ["..."] * len(rows[0]))
        corner = target_names(self._schema)[0] if self.n.ndim > 1 else ""
        more = f" × {counted(self.n.shape[1], 'target')}" if self.n.ndim > 1 else ""
        head = [corner, *(term or group for (group, term), _ in columns)]
        title = f"{self._title} on {counted(count, self._kind)}{more}"
        if self.classes is not None:
            title += ", log odds of {1!r} against {0!r}".format(*self.classes.tolist())
        return [f"{title}: {statuses}", Grid([head, *rows])]


def _as_text(labels: Array) -> list[str]:
    return list(map(str, plain_labels(labels) if labels.dtype.kind == "M" else labels))
