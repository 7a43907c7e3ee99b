"""What every linear model shares: input, stored results, predictions and scores."""

from __future__ import annotations

import inspect
import warnings
from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError

from .._data.chunks.sources import Source
from .._data.columns import Columns, listing
from .._data.dataset import (
    Dataset,
    Schema,
    read_dataset,
    read_offset,
    require_finite,
    require_offset,
    with_offset,
)
from .._data.formulas.parsing import columns_read, parse
from .._data.inputs import read_input
from .._data.recipe import Reach, Recipe
from .._inference.arguments import check_level
from .._inference.outcomes import Outcomes
from .._inference.results import Summary, term_names
from .._inference.summary import estimates_only
from .._machine import thread_count
from .._solvers.predict import ErrorSums, Predictor, error_sums, predict
from .._typing import Array
from ..exceptions import caller_level
from .evaluation import Evaluation
from .parameters import check_parameters
from .partitioned import by_partition, lazily
from .storage import Stored
from .streaming import ChunkReading

_SELECTORS = "sklearn.feature_selection"


def penalty_obstacle(unpenalised: str = "LinearRegression, which is alpha=0") -> str:
    return (
        "A penalty biases the coefficients, so classical errors and p-values do not hold. "
        f"For intervals use fastreg.bootstrap; for p-values use {unpenalised}."
    )


def warn_of_column() -> None:
    warnings.warn(
        "A column-vector y was passed when a 1d array was expected. It is flattened.",
        DataConversionWarning,
        stacklevel=caller_level(),
    )


def one_target(schema: Schema, owner: str) -> Schema:
    if schema.y.width > 1:
        raise ValueError(
            f"{owner} takes one target, but y has {schema.y.width} columns. Fit one model for each."
        )
    if not schema.y.flat:
        warn_of_column()
    return schema._replace(y=Columns(1, flat=True))


def input_attributes(columns: Columns) -> dict[str, Any]:
    """scikit-learn's record of the columns that X had."""
    given = columns.given
    named = given.names is not None and not given.numbered
    return {"n_features_in_": given.width} | (
        {"feature_names_in_": np.array(given.names, dtype=object)} if named else {}
    )


def add_offset(
    scores: Array, schema: Schema, X: Any, offset: Any, missing: str, threads: int, recipe: Recipe
) -> None:
    """To the scores of new rows, in place."""
    require_offset(schema, offset)
    if found := read_offset(schema.x, X, offset, *scores.shape, recipe):  # type: ignore[call-arg]
        table, columns = found
        require_finite(table, "offset", columns, threads, allow_missing=missing == "drop")
        scores += table.read(0, len(scores))[0].T


def _has_a_term_for_each_column(columns: Columns) -> bool:
    """In their order."""
    if columns.source is None:
        return True
    read = [columns_read(term) for term in columns.terms or []]
    given = columns.given.names or []
    own = [[name for name in names if name in given] for names in read]
    return columns.width == len(given) and own == [[name] for name in given]


class LinearModel(Stored, ChunkReading):
    fit_intercept: bool
    intercept_: Any
    _schema: Schema
    _predictor: Predictor
    _centred: bool  # `fit_intercept` as it was for the fit
    _seen: tuple[int, int]  # observations, and rows left out
    _obstacle: str | None = penalty_obstacle()  # why classical inference does not apply

    _takes_offset = False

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

    def _recipe(self, **changes: Any) -> Recipe:
        check_parameters(self)
        reach = Reach.OWN if self._sees_chunks else None
        recipe = Recipe(self.formula, self._has_intercept, self._takes_offset, self._reads_chunks)
        return recipe._replace(reach=reach)._replace(**changes)

    def _read(
        self, X: Any, y: Any, sample_weight: Any, like: Schema | None = None, **changes: Any
    ) -> Dataset:
        """`changes` are to the recipe."""
        if isinstance(X, Source):
            return self._survey(X, like)
        recipe, threads, name = (
            self._recipe(**changes),
            thread_count(self.n_jobs),
            type(self).__name__,
        )
        return read_dataset(X, y, sample_weight, self.missing, threads, like, name, recipe=recipe)

    def _begin_partial_fit(self) -> Schema | None:
        """What the rows must be like, if the model has seen some."""
        if not self.__sklearn_is_fitted__():
            return None
        columns = self._schema.x
        self._require_unchanged(formula=(columns.encoded.formula, self.formula))
        if columns.expansion or any(x.levels for term in columns.terms or [] for x in term):
            self._require_unchanged(fit_intercept=(self._centred, self._has_intercept))
        return self._schema

    def _require_unchanged(self, **settings: tuple[Any, Any]) -> None:
        for name, (then, now) in settings.items():
            if then != now:
                raise ValueError(
                    f"{name} is {now!r}, but the rows so far were fitted with {then!r}, which "
                    "settled the terms. Set it back, or start again with fit or a clone."
                )

    def _store(
        self, schema: Schema, predictor: Predictor, seen: tuple[int, int], **others: Any
    ) -> None:
        """Replace the results in one step, so that a fit that fails leaves the old ones."""
        coef, intercept = predictor.coef.copy(), predictor.intercept.copy()
        state = vars(self) | others
        state.update(
            coef_=coef[0] if schema.y.flat else coef,
            intercept_=intercept[0] if schema.y.flat else intercept,
            _schema=schema,
            _predictor=predictor,
            _centred=self._has_intercept,
            _seen=seen,
        )
        state.pop("feature_names_in_", None)
        state.update(input_attributes(schema.x))
        self.__dict__ = state

    @property
    def terms_(self) -> list[str]:
        """The name of each coefficient: X's columns, or their dummies, transforms and powers."""
        self._require_fitted()
        return term_names(self._schema, False)

    def __sklearn_is_fitted__(self) -> bool:
        return "_predictor" in vars(self)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _current_predictor(self) -> Predictor:
        """The fitted function, with any edits that the user has made to its coefficients."""
        self._require_fitted()
        fitted = self._predictor
        coef = np.asarray(self.coef_, np.float64).reshape(fitted.coef.shape)
        change = ((coef - fitted.coef) * fitted.centre).sum(axis=1)
        change += self.intercept_ - fitted.intercept
        return fitted._replace(coef=coef, level=fitted.level + change)

    def _scores(self, X: Any, offset: Any = None) -> Array:
        """The fitted linear functions, (rows, functions)."""
        predictor, threads = self._current_predictor(), thread_count(self.n_jobs)
        table, columns = read_input(X, "X", self._schema.x, type(self).__name__, self._reading)
        result, finite = predict(table, predictor, threads)
        if not finite:
            require_finite(table, "X", columns, threads, allow_missing=self.missing == "drop")
        add_offset(result, self._schema, X, offset, self.missing, threads, self._reading)
        return result

    @property
    def _reading(self) -> Recipe:
        """How to read new rows."""
        return Recipe(reach=Reach.OWN if self._sees_chunks else None)

    def _scored_rows(self, data: Dataset, X: Any, offset: Any) -> tuple[Dataset, Array]:
        """The data with any offset, and the scores of the rows that count."""
        predictor = self._current_predictor()
        require_offset(self._schema, offset)
        data = with_offset(data, X, offset, len(predictor.coef), self.missing, self._reading)
        data.require_rows()
        scores, finite = predict(data.X, predictor, data.threads)
        if not finite:
            data.require_finite()
        scores = scores if data.kept is None else scores[data.kept]
        return data, scores + data.kept_offsets() if data.n_offsets else scores

    def summary(self, level: float = 0.95) -> Summary:
        """The coefficients, and why they come without errors or p-values."""
        self._require_fitted()
        sums = vars(self)["_sums"] if vars(self).get("_extensible") else None
        return estimates_only(
            self._predictor, self._centred, self._schema, type(self).__name__, check_level(level),
            *self._seen, str(self._obstacle), sums, self._outcomes(),
        )  # fmt: skip

    def _outcomes(self) -> Outcomes | None:
        """What the tables are about, if that is not y itself."""
        return None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing == "drop"
        return tags


class LinearRegressor(MultiOutputMixin, RegressorMixin, LinearModel):
    @lazily
    def predict(self, X: Any) -> Array:
        """Predict y. A frame's columns are matched by name.

        With `missing="drop"`, a row with a missing value gets NaN.
        """
        result = self._scores(X)
        return result[:, 0] if self._schema.y.flat else result

    def evaluate(self, X: Any, y: Any = None, sample_weight: Any = None) -> Evaluation:
        """Measure the errors on these rows in one pass, without storing the predictions."""
        parts = by_partition(self, _error_sums, X=X, y=y, sample_weight=sample_weight)
        return Evaluation._of(parts, self._schema)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R², averaged over targets. A constant y scores 1 if it is matched exactly, else 0."""
        result = self.evaluate(X, y, sample_weight)
        if result.n < 2:
            return np.nan
        return float(np.mean(np.where(np.isnan(result.r2), result.rmse == 0, result.r2)))


def _error_sums(
    model: LinearRegressor, X: Any, y: Any, sample_weight: Any
) -> tuple[ErrorSums, int]:
    data = model._read(X, y, sample_weight, model._schema)
    data.require_rows()
    return error_sums(data, model._current_predictor()), data.count
