"""`PolynomialRegression`."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np

from .._data.chunks.sources import Source
from .._data.columns import Expansion
from .._data.dataset import Dataset, Schema
from .._data.polynomials import expanded, term_count, with_expansion
from .._inference.covariance import LeastSquaresCovariance
from .._inference.results import Summary
from .._inference.sandwich import Sandwich
from .._records import public
from .._solvers import polynomial
from .._solvers.folds import Fold, make_folds
from .._solvers.gather import gather
from .._solvers.least_squares import Problem, Solution
from .._solvers.predict import Predictor
from .._solvers.search import Curve
from .._solvers.sums import Sums
from .._solvers.survey import closed, require_any
from .._typing import Array
from .base import penalty_obstacle
from .least_squares import LinearRegression
from .parameters import CovType, Missing, WeightType, check_parameters
from .partitioned import fits_partitions
from .selection import fold_count, read_splits, warn_of_edge

_HIGHEST_DEGREE = 100  # far past where extended precision tells one power from the others


@public
class PolynomialRegression(LinearRegression):
    """Least squares or ridge on all powers and interactions of the columns, up to a degree.

    Results and inference are those of `LinearRegression`, for the raw powers that `terms_` names,
    in the order of `PolynomialFeatures`. The work is done on powers of centred columns.

    Parameters
    ----------
    degree : int or sequence of int, default=2
        Several are compared by cross-validation, in one pass over the rows.
    alpha : float, default=0.0
        The penalty of `Ridge`, on the coefficients of the raw powers.
    interaction_only : bool, default=False
    cv : int, splitter or iterable of (train, test), optional
        For several degrees. The default is 5 consecutive folds.
    rule : {"min", "1se"}, default="min"
        Take the degree with the least error, or the lowest within a standard error of that.

    Attributes
    ----------
    degree_ : int
    degrees_ : ndarray, increasing
    mse_path_ : ndarray of shape (degrees, folds), or None for a single degree
    """

    positive, solver = False, "auto"
    degree: Any
    alpha: float
    interaction_only: bool
    cv: Any
    rule: str
    _raw: Predictor

    def __init__(
        self,
        degree: Any = 2,
        *,
        alpha: float = 0.0,
        interaction_only: bool = False,
        cv: Any = None,
        rule: Literal["min", "1se"] = "min",
        fit_intercept: bool = True,
        cov_type: CovType = "classical",
        lags: int | None = None,
        weight_type: WeightType = "precision",
        formula: str | None = None,
        missing: Missing = "raise",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _degrees(self) -> Array:
        check_parameters(self)
        degrees = np.unique(self.degree)
        if not (degrees.size and degrees.dtype.kind in "iu" and degrees[0] >= 1):
            raise ValueError(f"degree must be one or more positive integers. Got {self.degree!r}.")
        if degrees[-1] > _HIGHEST_DEGREE:
            raise ValueError(f"degree must be at most {_HIGHEST_DEGREE}. Got {degrees[-1]:,}.")
        if np.ndim(self.alpha):
            raise ValueError("alpha must be one number.")
        return degrees

    def _read(
        self, X: Any, y: Any, sample_weight: Any, like: Schema | None = None, **changes: Any
    ) -> Dataset:
        if like is not None or self._reads_chunks:
            return super()._read(X, y, sample_weight, like, **changes)
        if isinstance(X, Source):
            return self._survey(X, self._with_powers(self._first_rows(X)))
        data = super()._read(X, y, sample_weight, **changes)
        schema = self._with_powers(data)
        return replace(data, X=expanded(data.X, _expansion(schema)), schema=schema)

    def _first_rows(self, source: Source) -> Dataset:
        """Those that set the levels and centres: all, unless they can be read only once."""
        if source.rereadable:
            return self._survey(source, k=1)
        reader = self._chunk_reader(source)
        part = require_any(
            source.find(lambda x: own if (own := reader._read_rows(x, None)).count else None)
        )
        schema, _ = closed(part.schema, [], self._has_intercept, part.X.n_rows)
        return reader._read_rows(part.chunk, schema)

    def _with_powers(self, data: Dataset) -> Schema:
        data.require_rows()
        frame = polynomial.choose_frame(data, self._has_intercept)
        expansion = Expansion(int(self._degrees()[-1]), bool(self.interaction_only), *frame)
        return data.schema._replace(x=with_expansion(data.schema.x, expansion))

    def _first_pass_folds(self) -> int:
        return fold_count(self.cv) if len(self._degrees()) > 1 else 1

    @fits_partitions
    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        clusters: Any = None,
        groups: Any = None,
    ) -> Self:
        """Fit as `LinearRegression` does. `groups` goes to the splitter."""
        degrees, errors = self._degrees(), None
        robust = clusters is not None or self.cov_type != "classical"
        single = copy.copy(self)  # so that a failure leaves this model as it was
        if len(degrees) == 1:
            LinearRegression.fit(single, X, y, sample_weight, clusters)
        else:
            data = self._read(X, y, sample_weight)
            folds, sums = make_folds(data, read_splits(self.cv, data, X, y, groups), by_sums=True)
            errors = np.array(
                [[self._errors(data, fold, k) for fold in folds] for k in degrees.tolist()]
            )
            curve = Curve(1 / degrees, errors)
            if curve.open_edge() < 0:
                warn_of_edge("degree", degrees[-1], "largest", "Try higher ones too.")
            single.degree = int(degrees[curve.choose(self.rule)])
            if robust or sums is None or data.cluster_ways:
                LinearRegression.fit(single, X, y, sample_weight, clusters)
            else:
                schema, own = _up_to(data.schema, sums, single.degree)
                single._fit_sums(schema, own.tallied(data), data.threads)
        results = {
            "degrees_": degrees,
            "mse_path_": None if errors is None else errors.mean(axis=2),
        }
        self.__dict__ = vars(single) | results | {"degree": self.degree}
        return self

    def _errors(self, data: Dataset, fold: Fold, degree: int) -> list[float]:
        (schema, train), (_, test) = (
            _up_to(data.schema, x, degree) for x in (fold.train, fold.test)
        )
        predictor = self._solve(schema, train, data.threads).predictor
        return [
            Fold(train, test).mean_squares(predictor.select(slice(t, t + 1)), t)[0]
            for t in range(data.y.width)
        ]

    def _solve(self, schema: Schema, sums: Sums, threads: int) -> Solution:
        return polynomial.solve(
            sums,
            _expansion(_seen_to_vary(schema, sums)),
            self._has_intercept,
            float(self.alpha),
            threads,
        )

    def _solve_rows(self, data: Dataset) -> tuple[Sums | None, Solution, Problem, bool]:
        sums = gather(data)[0].tallied(data)
        return (
            sums,
            self._solve(data.schema, sums, data.threads),
            self._problem(sums.n_targets),
            True,
        )

    def _fit_sums(self, schema: Schema, sums: Sums, threads: int) -> Self:
        if schema.x.expansion is None:
            raise ValueError("Moments hold no powers. Use partial_fit to fit in chunks.")
        solution, problem = self._solve(schema, sums, threads), self._problem(sums.n_targets)
        return self._finish(schema, sums, sums, solution, problem, True)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to those already fitted. The first chunk sets where columns are centred."""
        if len(self._degrees()) > 1 and not self.__sklearn_is_fitted__():
            raise ValueError("partial_fit takes one degree. Use fit to compare several.")
        if self.cov_type != "classical":
            raise ValueError(
                "Robust errors need a second pass. Use fit or fit_stream, or classical errors."
            )
        return super().partial_fit(X, y, sample_weight)

    def _begin_partial_fit(self) -> Schema | None:
        like = super()._begin_partial_fit()
        if like is not None:
            then = _expansion(like)
            self._require_unchanged(
                degree=(
                    then.degree,
                    then.degree if then.degree in self._degrees() else self.degree,
                ),
                interaction_only=(then.interaction_only, self.interaction_only),
            )
        return like

    def _problem(self, n_targets: int) -> Problem:
        return Problem(self._has_intercept, np.full(n_targets, self.alpha) if self.alpha else None)

    def _finish(
        self, schema: Schema, rows: Dataset | Sums, sums: Sums | None, solution: Solution,
        problem: Problem, extensible: bool, robust: Sandwich | None = None,
    ) -> Self:  # fmt: skip
        assert sums is not None and solution.raw is not None
        schema = _seen_to_vary(schema, sums)
        expansion, raw = _expansion(schema), solution.raw
        super()._finish(schema, rows, sums, solution, problem, extensible, robust)
        self.coef_, self.intercept_ = (x[0] if schema.y.flat else x for x in raw[:2])
        self.coef_.flags.writeable = False  # predictions come from the centred powers
        self._raw, self.degree_ = raw, expansion.degree
        self._obstacle = penalty_obstacle("alpha=0") if self.alpha else None
        return self

    def _current_predictor(self) -> Predictor:
        self._require_fitted()
        return self._predictor

    def _covariance(self, method: str) -> LeastSquaresCovariance:
        fit = super()._covariance(method)
        if method != "diagnostics":
            first = int(not self._centred)
            fit.estimate = fit.basis.terms_of(self._raw)
            fit.basis.to_terms = polynomial.raw_matrix(_expansion(self._schema))[first:, first:]
        return fit

    def summary(self, level: float = 0.95) -> Summary:
        """As for `LinearRegression`, for the raw powers."""
        result = super().summary(level)
        terms = np.column_stack(self._raw[1::-1])[:, not self._centred :]
        return replace(result, estimate=terms.reshape(result.estimate.shape))


def _expansion(schema: Schema) -> Expansion:
    assert schema.x.expansion is not None
    return schema.x.expansion


def _seen_to_vary(schema: Schema, sums: Sums) -> Schema:
    """A column that was constant in the first chunk need not stay so."""
    expansion = _expansion(schema)
    varies = expansion.varies | (sums.deviations()[1 : 1 + len(expansion.varies)] > 0)
    return schema._replace(x=replace(schema.x, expansion=expansion._replace(varies=varies)))


def _up_to(schema: Schema, sums: Any, degree: int) -> tuple[Schema, Sums]:
    """Monomials are in order of degree, so a lower degree's are the first few."""
    expansion, source = _expansion(schema)._replace(degree=degree), schema.x.source
    assert source is not None
    count = term_count(source.width, degree, expansion.interaction_only)
    own = sums.take(np.arange(1 + count), np.arange(sums.n_targets))
    return schema._replace(x=with_expansion(source, expansion)), own
