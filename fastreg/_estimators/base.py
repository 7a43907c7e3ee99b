"""What every linear model shares: input, stored results, predictions and scores."""

import inspect
import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from .._data import cells
from .._data.arguments import Arguments
from .._data.chunks.partitions import partitioned
from .._data.chunks.sources import Source
from .._data.chunks.streams import Selection, open_stream
from .._data.classes import warn_of_column
from .._data.columns import Columns, listing
from .._data.dataset import Dataset, Schema
from .._data.formulas.parsing import columns_read, parse
from .._data.quality import warn_of_lost_rows, warn_of_quality, warn_of_spellings
from .._data.reading import read_dataset, read_new_rows, read_scored_rows
from .._data.recipe import Reach, Recipe
from .._data.records import plain_entries
from .._data.table import Table
from .._docstrings import documented
from .._inference.arguments import check_frequencies, check_level, observations, read_request
from .._inference.outcomes import Outcomes
from .._inference.results import Summary, term_names
from .._inference.sandwich import Request
from .._inference.summary import estimates_only, r_squared
from .._machine import thread_count
from .._problems.fit import Fit
from .._problems.problem import Problem
from .._solvers.predict import Predictor, predict, predict_checked, predict_entries
from .._solvers.sums import Sums
from .._storage.format import storable
from .._typing import Array, Chunks, Names
from ..exceptions import caller_level
from .parameters import check_parameters
from .streaming import survey_source

_SELECTORS = "sklearn.feature_selection"


def input_attributes(columns: Columns) -> dict[str, Any]:
    """scikit-learn's record of the columns that X had."""
    given = columns.given
    named = given.names is not None and not given.numbered
    return {"n_features_in_": given.width} | (
        {"feature_names_in_": np.array(given.names, dtype=object)} if named else {}
    )


def _has_a_term_for_each_column(columns: Columns) -> bool:
    """In their order."""
    if columns.source is None:
        return True
    read = [columns_read(term) for term in columns.terms or []]
    given = columns.given.names or []
    own = [[name for name in names if name in given] for names in read]
    return columns.width == len(given) and own == [[name] for name in given]


@documented()
@storable
class LinearModel(BaseEstimator):
    """A subclass turns its parameters into a `Problem`; `_fit_to` solves it and keeps the `Fit`."""

    fit_intercept: bool
    formula: str | None
    missing: str
    unseen: str
    n_jobs: int | None
    intercept_: Any
    _schema: Schema
    _fit: Fit

    _takes_offset = False
    _takes_one_target = False
    _resamples = True  # whether `bootstrap` takes it
    _unpenalised = "LinearRegression, which is alpha=0"  # for messages
    _sees_chunks = False  # whether this is a copy whose every X is part of a whole
    _reads_chunks = False  # and one that reads them for a fit

    @property
    def coef_(self) -> Array:
        """A coefficient for each of `terms_`."""
        if "coef_" not in vars(self):
            raise AttributeError(f"{type(self).__name__} has no coef_ until it is fitted.")
        # scikit-learn's selectors pair these with the columns of X, and ask a model nothing else.
        caller = getattr(inspect.currentframe(), "f_back", None)
        selects = caller and caller.f_globals.get("__name__", "").startswith(_SELECTORS)
        if selects and not _has_a_term_for_each_column(self._schema.x):
            raise ValueError(
                "A selector takes coef_ for the columns of X, but this model's coefficients are "
                f"those of the terms {listing(self.terms_)}. Make the terms in an earlier step, as "
                "with OneHotEncoder, and select among those with a model that has no formula."
            )
        return vars(self)["coef_"]

    @coef_.setter
    def coef_(self, coef: Array) -> None:
        self.__dict__["coef_"] = coef

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` as they are, as scikit-learn asks."""
        self.__dict__.update({name: x for name, x in arguments.items() if name != "self"})

    @property
    def _has_intercept(self) -> bool:
        return bool(self.fit_intercept) and (self.formula is None or parse(self.formula).intercept)

    @property
    def _has_penalty(self) -> bool:
        """By the parameters alone. Under one, every level keeps its dummy."""
        return bool(np.any(getattr(self, "alpha", True)))

    @property
    def _reading(self) -> Recipe:
        """How to read new rows."""
        return Recipe(
            type(self).__name__,
            self.missing,
            thread_count(self.n_jobs),
            takes_offset=True,
            reach=Reach.OWN if self._sees_chunks else None,
            unseen=self.unseen,
        )

    def _recipe(self, **changes: Any) -> Recipe:
        """How to read the rows of a fit."""
        check_parameters(self)
        own: dict[str, Any] = {
            "formula": self.formula,
            "intercept": self._has_intercept,
            "takes_offset": self._takes_offset,
            "class_weight": getattr(self, "class_weight", None),
            "is_open": self._reads_chunks,
            "all_levels": self._has_penalty,
            "unseen": None,
        }
        return self._reading._replace(**own | changes)

    @property
    def _errors(self) -> Request:
        """The kind that the parameters ask for."""
        cov_type = getattr(self, "cov_type", "classical")
        return Request(cov_type, getattr(self, "lags", None), [], self._has_frequencies)

    @property
    def _has_frequencies(self) -> bool:
        return getattr(self, "weight_type", None) == "frequency"

    def _read(self, given: Arguments, like: Schema | None = None, **changes: Any) -> Dataset:
        """X may be a `Source` of chunks. `changes` are to the recipe."""
        if isinstance(given.X, Source):
            data: Dataset = survey_source(self, given.X, like, **changes)
        else:
            data = read_dataset(given, self._recipe(**changes), like)
        if self._has_frequencies:
            check_frequencies(data.weights)
        if self._takes_one_target and not self._reads_chunks:
            data = data.replaced(schema=self._with_one_target(data.schema))
        return data

    def _with_one_target(self, schema: Schema) -> Schema:
        if schema.y.width > 1:
            raise ValueError(
                f"{type(self).__name__} takes one target, but y has {schema.y.width} columns. "
                "Fit one model for each."
            )
        if not schema.y.flat:
            warn_of_column()
        return schema._replace(y=Columns(1, flat=True))

    def _pose(self, data: Dataset, given: Arguments) -> tuple[Dataset, Problem]:
        """What the parameters mean for these rows, and the rows as that problem takes them."""
        raise NotImplementedError

    def _read_problem(self, given: Arguments) -> tuple[Dataset, Problem]:
        if isinstance(given.X, Source) and self._needs_all_rows:
            raise ValueError(
                f"{self._needs_all_rows} needs all rows in memory, so it takes no streams or Dask "
                "collections. Load the columns that it uses, or a sample of the rows."
            )
        data = self._read(given)
        data.require_rows()
        warn_of_quality(data)
        return self._pose(data, given)

    def _read_more(
        self, given: Arguments, like: Schema | None, keeps_base: bool = False
    ) -> Dataset:
        """For `partial_fit`. The schema covers the earlier rows too, and may have more levels."""
        data = self._read(given, like, reach=Reach.OWN, extends=True, keeps_base=keeps_base)
        schema = data.schema
        if like is None or schema.x is not like.x:
            warn_of_spellings(schema.x)
        warn_of_lost_rows(data)
        if like is None or not data.count:
            return data
        total = cells.pooled(cells.moved(like.cells, like.x, schema.x), schema.cells)
        return data.replaced(schema=schema._replace(cells=total))

    def _read_errors(self, data: Dataset, problem: Problem) -> tuple[Dataset, Request]:
        """The errors that the parameters and any clusters ask for."""
        data, errors = read_request(self._errors, data)
        if errors.is_robust and problem.is_penalised:
            raise ValueError(f"Robust and clustered errors need {self._unpenalised}: no penalty.")
        problem.check(errors)
        return data, errors

    def _solve(self, given: Arguments) -> tuple[Dataset, Fit]:
        data, problem = self._read_problem(given)
        data, errors = self._read_errors(data, problem)
        scores = problem.responses.width if problem.responses else data.y.width
        return data, problem.solve(data, self._warm_start(scores, data.X.width), errors)

    def _fit_to(self, given: Arguments) -> Self:
        data, fit = self._solve(partitioned(given, self.formula))
        return self._hold(data.schema, fit, data)

    def fit_stream(
        self,
        chunks: Chunks,
        y: Names | None = None,
        *,
        sample_weight: Names | None = None,
        offset: Names | None = None,
        clusters: Names | None = None,
        columns: Names | None = None,
        verbose: bool | None = None,
    ) -> Self:
        """Fit rows that come in chunks. The result is that of one `fit` on all of them.

        Parameters
        ----------
        chunks : iterable, function that returns one, or lazy table
            Each chunk is a data frame, a tuple (X, y) or (X, y, sample_weight), or a dict of the
            arguments of `fit`. An iterator serves only the models that take one pass. A lazy
            table is a pyarrow Dataset, a polars LazyFrame or a DuckDB relation.
        y, sample_weight, offset, clusters : str or list of str, optional
            For data frames: the columns that hold these arguments of `fit`.
        columns : list of str, optional
            The columns of X. The default is all others, or those that the formula reads.
        """
        check_parameters(self)
        roles = {"y": y, "sample_weight": sample_weight, "offset": offset, "clusters": clusters}
        roles = {role: names for role, names in roles.items() if names is not None}
        return self.fit(open_stream(chunks, Selection(roles, columns, self.formula), verbose))

    @property
    def _needs_all_rows(self) -> str | None:
        """What keeps a fit from taking its rows in chunks."""
        return None

    def _repeats(self, clustered: bool) -> str | None:
        """What makes a fit take more than one pass over chunks, as the start of a sentence."""
        return None

    def _first_pass_folds(self) -> int:
        """For how many folds the first pass over chunks takes the moments."""
        return 0

    def _begin_partial_fit(self) -> Schema | None:
        """What the rows must be like, if the model has seen some."""
        if not self.__sklearn_is_fitted__():
            return None
        columns = self._schema.x
        self._require_unchanged(formula=(columns.encoded.formula, self.formula))
        if columns.expansion or columns.categories:
            self._require_unchanged(fit_intercept=(self._fit.fit_intercept, self._has_intercept))
        return self._schema

    def _require_unchanged(self, **settings: tuple[Any, Any]) -> None:
        for name, (then, now) in settings.items():
            if then != now:
                raise ValueError(
                    f"{name} is {now!r}, but the rows so far were fitted with {then!r}, which "
                    "settled the terms. Set it back, or start again with fit or a clone."
                )

    def _warm_start(self, targets: int, columns: int) -> Predictor | None:
        wanted = getattr(self, "warm_start", False) and self.__sklearn_is_fitted__()
        if wanted and self._fit.predictor.coef.shape == (targets, columns):
            return self._current_predictor()
        return None

    def _hold(self, schema: Schema, fit: Fit, rows: Dataset | Sums) -> Self:
        """Warn, then replace the results in one step, so that a failure leaves the old ones."""
        frequencies = self._has_frequencies
        kept = fit._replace(
            observations=fit.observations + observations(rows, frequencies),
            dropped=fit.dropped + rows.dropped,
            frequencies=frequencies,
            attributes={},
            warnings=(),
        )
        for warning in fit.warnings:
            warnings.warn(warning, stacklevel=caller_level())
        shown = fit.raw or fit.predictor
        own: Any = 0 if schema.y.flat else slice(None)
        coef = shown.coef.copy()[own]
        coef.flags.writeable = fit.raw is None  # predictions come from the centred powers
        state = {**self.__dict__, **fit.attributes}
        state.pop("feature_names_in_", None)
        state.update(
            input_attributes(schema.x),
            coef_=coef,
            intercept_=shown.intercept.copy()[own],
            _schema=schema,
            _fit=kept,
        )
        self.__dict__ = state
        return self

    @property
    def terms_(self) -> list[str]:
        """The name of each coefficient: X's columns, or their dummies, transforms and powers."""
        self._require_fitted()
        return term_names(self._schema, False)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _current_predictor(self) -> Predictor:
        """The fitted function, with any edits that the user has made to its coefficients."""
        self._require_fitted()
        fitted = self._fit.predictor
        if self._fit.raw is not None:
            return fitted
        coef = np.asarray(self.coef_, np.float64).reshape(fitted.coef.shape)
        change = ((coef - fitted.coef) * fitted.centre).sum(axis=1)
        change += self.intercept_ - fitted.intercept
        return fitted._replace(coef=coef, level=fitted.level + change)

    def _scores(self, X: Any, offset: Any = None) -> Array:
        """The fitted linear functions, (rows, functions)."""
        self._require_fitted()
        if offset is None and not self._schema.has_offset:
            entries = plain_entries(X, self._schema.x)
            if (
                entries
                and (scores := predict_entries(entries, self.coef_, self.intercept_)) is not None
            ):
                return scores
        return self._new_rows(X, offset)[1]

    def _new_rows(self, X: Any, offset: Any) -> tuple[Table, Array]:
        """Their design, and their scores."""
        predictor = self._current_predictor()
        recipe = self._reading
        given = Arguments(X, offset=offset)
        table, offsets = read_new_rows(given, self._schema, recipe, len(predictor.coef))
        scores = predict_checked(table, predictor, self._schema.x, recipe)
        return table, scores if offsets is None else scores + offsets

    def _read_scored(self, given: Arguments) -> Dataset:
        """New rows with their y."""
        return read_scored_rows(given, self._schema, self._reading, len(self._fit.predictor.coef))

    def _kept_scores(self, data: Dataset) -> Array:
        """Of the rows that count."""
        scores, finite = predict(data.X, self._current_predictor(), data.threads)
        if not finite:
            data.require_finite()
        scores = scores if data.kept is None else scores[data.kept]
        return scores + data.kept_offsets() if data.n_offsets else scores

    def summary(self, level: float = 0.95) -> Summary:
        """The coefficients, and why they come without errors or p-values."""
        self._require_fitted()
        fit = self._fit
        return estimates_only(
            fit.raw or fit.predictor,
            fit.fit_intercept,
            self._schema,
            name=type(self).__name__,
            level=check_level(level),
            n=fit.observations,
            dropped=fit.dropped,
            reason=self._why_no_errors(),
            r2=r_squared(fit.sums, fit.fit_intercept, fit.predictor) if fit.sums else None,
            outcomes=self._outcomes(),
        )

    @property
    def _has_errors(self) -> bool:
        """Whether classical inference applies to the fit."""
        return False

    def _why_no_errors(self) -> str:
        if self._fit.family is not None and not self._fit.shrunk:
            return (
                "There are over 4,096 coefficients, so no errors are given. Use fastreg.bootstrap."
            )
        return (
            "A penalty biases the coefficients, so classical errors and p-values do not hold. "
            f"For intervals use fastreg.bootstrap; for p-values use {self._unpenalised}."
        )

    def _outcomes(self) -> Outcomes | None:
        """What the tables are about, if that is not y itself."""
        return None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing == "drop"
        return tags
