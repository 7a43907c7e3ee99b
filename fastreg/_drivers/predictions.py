"""Predictions and residuals of many fits, each row by its own."""

import warnings
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy import special

from .._batch.timeline import Timeline
from .._data.arguments import Arguments, is_reordered, listed
from .._data.classes import holds_labels, split_labels
from .._data.columns import Columns, listing
from .._data.encoding import Encoder
from .._data.finite import require_finite
from .._data.formulas import sides
from .._data.formulas.parsing import needed_columns
from .._data.groups import Groups, read_groups
from .._data.inputs import read_input
from .._data.labels import label_tuples, places_among
from .._data.quality import warn_of_unseen
from .._data.reading import for_new_rows, read_design
from .._data.recipe import Recipe
from .._data.stacks import (
    all_in_turn,
    is_listed,
    is_shared,
    repeated_rows,
    require_paired_rows,
    unstack,
    with_a_row_for_each_problem,
)
from .._data.table import Table
from .._data.times import read_times
from .._inference.arguments import check_count
from .._machine import run_tasks, thread_count
from .._records import counted
from .._typing import Array
from ..exceptions import UnseenLevelWarning, caller_level
from .exports import Index
lazy from .fits import Fits


class NewRows(NamedTuple):
    """Those of all problems in turn."""

    fits: Fits
    given: Arguments
    which: Array  # each row's fit, or -1
    recipe: Recipe
    lengths: Array | None  # of the problems, if there are such

    @classmethod
    def of(cls, fits: Fits, given: Arguments, lag: int) -> NewRows:
        kind = fits._kind
        if kind == "column":
            raise TypeError(
                "A scan keeps no coefficients for its covariates, so it cannot predict."
            )
        if kind != "window" and (given.groups is None) == (kind == "group"):
            raise ValueError("predict takes groups after fit_groups, which needs them.")
        if check_count(lag, "lag", 0) and kind != "window":
            raise ValueError("lag is for the windows of fit_rolling.")
        lengths = None
        if kind == "problem":
            given, lengths = _unstacked(given, fits)
        given = for_new_rows(given, fits._schema)
        given.require_same_order()
        n = given.X.shape[0] if hasattr(given.X, "shape") else len(given.X)
        if kind == "group":
            which = _fits_of_groups(fits, given.groups, n)
        elif kind == "window":
            which = _fits_of_windows(fits, given, n, lag)
        else:
            which = (
                np.zeros(n, np.int64) if lengths is None else np.arange(len(fits)).repeat(lengths)
            )
        recipe = Recipe(
            "this result",
            fits._missing,
            thread_count(fits._n_jobs),
            takes_offset=fits._family is not None,
            reserved=given.reserved,
            unseen=fits._unseen,
            fits=which,
        )
        if fits._schema.x.encoded.formula is not None:  # a lag looks back within each group
            recipe = recipe._replace(groups=fits._groups if kind == "window" else which)
        return cls(fits, given, which, recipe, lengths)

    def means(self) -> Array:
        """(rows, outputs)."""
        fits = self.fits
        outputs = fits._schema.y.width
        scores = np.full((len(self.which), outputs), np.nan)
        if not len(fits):
            return scores
        most_unseen = Table([], 0)
        for at, cells in enumerate(fits._cells):
            schema = fits._schema._replace(cells=cells)
            table, offsets = read_design(self.given, schema, self.recipe, outputs)
            own = slice(at, at + 1) if len(fits._cells) > 1 else slice(0, outputs)
            self._score(table, own, scores[:, own])
            most_unseen = max(most_unseen, table, key=lambda x: len(x.unseen_rows))
        if fits._unseen == "average":
            warn_of_unseen(most_unseen)
        if offsets is not None:
            is_turned = fits._coupling == "binary" and fits.classes[0] > fits.classes[1]  # type: ignore[index]
            scores += -offsets if is_turned else offsets
        if fits._coupling == "ovr":
            return special.softmax(special.log_expit(scores), axis=1)
        return fits._family.link.inverse(scores) if fits._family else scores

    def _score(self, table: Table, targets: slice, result: Array) -> None:
        fits = self.fits
        shape = len(fits), fits._schema.y.width
        coefs = fits.coef.reshape(*shape, table.width)[:, targets]
        intercepts = fits.intercept.reshape(shape)[:, targets]
        rounding = table.rounding().max(initial=0.0)

        def task(span: tuple[int, int]) -> None:
            own = self.which[slice(*span)]
            block = table.read(*span)[0]
            coef = coefs[own]
            with np.errstate(invalid="ignore"):
                # A row that does not use a coefficient can do without it.
                fitted = np.einsum("itj,ji->it", np.where(block.T[:, None] == 0, 0.0, coef), block)
                fitted += intercepts[own]
            if fits._deficient is not None:
                places = own[:, None] * shape[1] + np.arange(targets.start, targets.stop)
                fits._deficient.predict(block.T, places, rounding, fitted)
            fitted[own < 0] = np.nan
            result[slice(*span)] = fitted

        threads = self.recipe.threads
        require_finite(table, "X", fits._schema.x, threads, allow_missing=fits._missing == "drop")
        run_tasks(task, table.row_spans(), threads)
        if fits._unseen == "nan":
            result[table.unseen_rows] = np.nan

    def observed(self) -> Array:
        """y as `means` estimates it: for classes, as ones and zeros."""
        fits = self.fits
        like = fits._schema.x.encoded
        y = self.given.y
        if like.formula is not None:
            recipe = self.recipe._replace(classifies=fits.classes is not None)
            y = sides.response(like.formula, Encoder(self.given.X, recipe, like), y)
        if y is None:
            raise ValueError("residuals requires y to be passed, but the target y is None.")
        schema = fits._schema
        classes = fits.classes
        if classes is None and schema.declared and holds_labels(y):  # of a binomial model
            classes = np.array(schema.declared, object)
        y, labels = (y, None) if classes is None else split_labels(y)
        like_y = Columns(1) if schema.repeats_y else schema.y
        table, columns = read_input(y, "y", None if labels else like_y, Recipe("this result"))
        if table.n_rows != len(self.which):
            raise ValueError(f"X has {len(self.which):,} rows but y has {table.n_rows:,}.")
        require_finite(table, "y", columns, 1, allow_missing=fits._missing == "drop")
        values = table.read(0, table.n_rows)[0].T
        if labels is None or classes is None:
            return values
        kept = np.flatnonzero(values[:, 0] == 0)
        found, codes = labels.distinct(0, kept)
        if len(strays := found[(places := places_among(found, classes)) < 0]):
            raise ValueError(
                f"y holds {listing(list(map(repr, strays.tolist())))}: no fitted class."
            )
        indicators = np.full((len(values), len(classes)), np.nan)
        indicators[kept] = places[codes, None] == np.arange(len(classes))
        return indicators[:, fits._coupling in ("binary", "single") :]

    def shaped(self, values: Array, X: Any) -> Any:
        """As X came."""
        values = values[:, 0] if self.fits._schema.y.flat else values
        lengths = self.lengths
        if lengths is None:
            return values
        if is_listed(X) and not is_shared(X, 2):
            return np.split(values, np.cumsum(lengths)[:-1])
        return values.reshape(len(lengths), len(values) // len(lengths), *values.shape[1:])


def _unstacked(given: Arguments, fits: Fits) -> tuple[Arguments, Array]:
    count = len(fits)
    require_paired_rows(given)
    if is_shared(given.X, 2):
        keys = None if fits.keys is None else fits.keys.tolist()
        given = with_a_row_for_each_problem(given.resolved(), keys)[0]
        schema = fits._schema
        names = schema.x.given.names or []
        if (formula := schema.x.encoded.formula) is not None:
            names = needed_columns(formula, names, [*given.reserved, *(keys or [])])
        X, lengths = repeated_rows(given.X, names + listed(schema.offset_columns or []), count)
    else:
        X, lengths = unstack(given.X, "X", (2,))
    if len(lengths) != count:
        raise ValueError(f"X has {len(lengths):,} problems, but there are {count:,} fits.")
    return all_in_turn(given._replace(X=X), lengths), lengths


def _fits_of_groups(fits: Fits, groups: Any, n: int) -> Array:
    found, keys, names, _ = read_groups(groups, n, fits._missing, thread_count(fits._n_jobs))
    if sorted(names) == sorted(fits._index_names):
        keys = [keys[names.index(name)] for name in fits._index_names]
    if len(keys) != len(fits._index):
        raise ValueError(f"groups has {len(keys)} columns, but the fit's had {len(fits._index)}.")
    places = np.array([*(fits._places.get(key, -1) for key in label_tuples(keys)), -1])
    if len(unseen := np.flatnonzero(places[:-1] < 0)) and fits._unseen != "nan":
        tuples = label_tuples([key[unseen] for key in keys])
        labels = [repr(own if len(own) > 1 else own[0]) for own in tuples]
        message = f"groups holds labels that were not fitted: {listing(labels)}."
        if fits._unseen == "raise":
            raise ValueError(message)
        rows = counted(np.diff(found.bounds)[unseen].sum(), "row")
        warnings.warn(
            f"{message} The result is NaN for {rows}.", UnseenLevelWarning, caller_level()
        )
    return places[found.codes(n)]


def _fits_of_windows(fits: Fits, given: Arguments, n: int, lag: int) -> Array:
    timeline = fits._timeline
    count = len(fits) if timeline is None else timeline.n
    if n != count:
        raise ValueError(
            f"X has {n:,} rows, but the windows were fitted on {count:,}. To predict later rows, "
            "fit with them included, with y as gaps, and use lag=1."
        )
    labels = fits._row_labels
    is_indexed = labels and nw.dependencies.is_pandas_dataframe(given.X)
    if is_indexed and is_reordered(given.X.index, Index(labels, [None] * len(labels)).to_pandas()):
        raise ValueError(
            "X has the index labels of the windows in a different order. Put its rows in the "
            "order of the fit, or reset its index to pair them by position."
        )
    if timeline is None:
        if lag:
            raise ValueError("These windows were stored without their order. Fit them again.")
        return np.arange(n)
    _require_fitted_order(fits, timeline, given, n)
    return timeline.fits_of_rows(lag)


def _require_fitted_order(fits: Fits, timeline: Timeline, given: Arguments, n: int) -> None:
    """As far as any groups and times show it, which the fit may have taken by name."""
    columns = set(map(str, getattr(given.X, "column_names", getattr(given.X, "columns", ()))))
    named = {role: x for role, x in fits._named.items() if columns >= set(map(str, listed(x)))}
    found = Arguments(given.X, **named).resolved()
    groups = found.groups if given.groups is None else given.groups
    is_same = True
    if groups is not None:
        codes = read_groups(groups, n, fits._missing).groups.codes(n)
        is_same = np.array_equal(codes, Groups(timeline.bounds, timeline.order).codes(n))
    if found.times is not None:
        is_same &= timeline.has_times(read_times(found.times, n)[0])
    if not is_same:
        raise ValueError(
            "The groups or times differ from those of the fit. Pass its rows, in its order."
        )
