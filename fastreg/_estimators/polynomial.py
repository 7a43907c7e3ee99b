"""`PolynomialRegression`."""

import copy
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from .._data.arguments import Arguments
from .._data.chunks.chunked import Piece
from .._data.chunks.partitions import partitioned
from .._data.chunks.sources import Source
from .._data.columns import Expansion
from .._data.dataset import Dataset, Schema
from .._data.polynomials import expanded, with_expansion
from .._data.quality import warn_of_quality
from .._docstrings import documented
from .._problems.fit import Fit
from .._problems.least_squares import Polynomial, expansion_of, seen_to_vary
from .._problems.polynomial_cv import TunedPolynomial
from .._problems.problem import Problem
from .._records import public
from .._solvers.polynomial import choose_frame, raw_matrix
from .._solvers.sums import Sums
from .._solvers.survey import closed, require_any
from .._typing import CV, Array, LabelsLike, Matrix, Target
from ..exceptions import GridEdgeWarning
from .least_squares import LeastSquaresModel
from .parameters import CovType, Missing, UnseenLevels, WeightType, check_parameters
from .selection import fold_count, read_folding
from .streaming import chunk_reader, survey_source

_HIGHEST_DEGREE = 100  # far past where extended precision tells one power from the others


@documented()
@public
class PolynomialRegression(LeastSquaresModel):
    """Least squares or ridge on all powers and interactions of the columns, up to a degree.

    Results and inference are those of `LinearRegression`, for the raw powers that `terms_` names,
    in the order of `PolynomialFeatures`. The work is done on powers of centred columns.

    Parameters
    ----------
    degree : int or sequence of int
        Several are compared by cross-validation, in one pass over the rows.
    alpha : float
        The penalty of `Ridge`, on the coefficients of the raw powers.
    cv : int, splitter or iterable of (train, test)
        For several degrees. The default is 5 consecutive folds.
    rule : {"min", "1se"}
        Take the degree with the least error, or the lowest within a standard error of that.

    Attributes
    ----------
    degree_ : int
        That of the fit.
    degrees_ : ndarray
        Those that `fit` compared, increasing.
    mse_path_ : ndarray of shape (degrees, folds), or None for a single degree
        The held-out mean squared errors.

    Examples
    --------
    >>> import fastreg as fr
    >>> model = fr.PolynomialRegression(2).fit([[0], [1], [2], [3]], [1, 4, 9, 16])
    >>> model.terms_, model.coef_.round(6)
    (['x0', 'x0^2'], array([2., 1.]))
    """

    _unpenalised = "alpha=0"
    degree: Any
    alpha: float
    interaction_only: bool
    cv: Any
    rule: str

    def __init__(
        self,
        degree: int | Sequence[int] = 2,
        *,
        alpha: float = 0.0,
        interaction_only: bool = False,
        cv: CV | None = None,
        rule: Literal["min", "1se"] = "min",
        fit_intercept: bool = True,
        cov_type: CovType = "classical",
        lags: int | None = None,
        weight_type: WeightType = "precision",
        formula: str | None = None,
        missing: Missing = "raise",
        unseen: UnseenLevels = "average",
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

    def _read(self, given: Arguments, like: Schema | None = None, **changes: Any) -> Dataset:
        if like is not None or self._reads_chunks:
            return super()._read(given, like, **changes)
        if isinstance(given.X, Source):
            return super()._read(given, self._with_powers(self._first_rows(given.X)), extends=True)
        data = super()._read(given, **changes)
        schema = self._with_powers(data)
        return data.replaced(X=expanded(data.X, expansion_of(schema)), schema=schema)

    def _first_rows(self, source: Source) -> Dataset:
        """Those that set the levels and centres: all, unless they can be read only once."""
        if source.rereadable:
            return survey_source(self, source, folds=1)
        reader = chunk_reader(self, source)
        part = require_any(
            source.find(
                lambda x: Piece.of(own, x) if (own := reader._read(x.given)).count else None
            )
        )
        schema, _ = closed(part.schema, [], self._recipe(), part.X.n_rows)
        return reader._read(part.chunk.given, schema)

    def _with_powers(self, data: Dataset) -> Schema:
        data.require_rows()
        frame = choose_frame(data, self._has_intercept)
        expansion = Expansion(int(self._degrees()[-1]), bool(self.interaction_only), *frame)
        return data.schema._replace(x=with_expansion(data.schema.x, expansion))

    def _first_pass_folds(self) -> int:
        return fold_count(self.cv) if len(self._degrees()) > 1 else 1

    def fit(
        self,
        X: Matrix,
        y: Target | None = None,
        sample_weight: ArrayLike | None = None,
        clusters: LabelsLike | None = None,
        groups: LabelsLike | None = None,
    ) -> Self:
        """Fit as `LinearRegression` does. `groups` goes to the splitter."""
        degrees = self._degrees()
        given = Arguments(X, y, sample_weight, clusters=clusters, groups=groups)
        given = partitioned(given, self.formula)
        if len(degrees) == 1:
            data, fit = self._solve(given)
            return self._hold(data.schema, fit.extended((), degrees_=degrees, mse_path_=None), data)
        # A fold may leave a level's terms open. With all dummies, their choice favours no level.
        data = self._read(given, all_levels=True)
        data.require_rows()
        schema, fit = self._tuned(data, given).at_best_degree(data)
        is_recoded = data.in_memory and schema.x.encoded.categories and not self._has_penalty
        if is_recoded or data.cluster_ways or self._errors.is_robust:
            # These need the rows again, with only the powers that were chosen.
            single = copy.copy(self).set_params(degree=fit.attributes["degree_"])
            data, robust = single._solve(given)
            edge = tuple(x for x in fit.warnings if isinstance(x, GridEdgeWarning))
            schema = data.schema
            fit = robust.extended(edge, **fit.attributes)
        else:
            warn_of_quality(data)
        return self._hold(schema, fit, data)

    def _problem(self, schema: Schema) -> Polynomial:
        if schema.x.expansion is None:
            raise ValueError("Moments hold no powers. Use partial_fit to fit in chunks.")
        alpha = np.full(schema.y.width, self.alpha) if self.alpha else None
        return Polynomial(fit_intercept=self._has_intercept, alpha=alpha)

    def _tuned(self, data: Dataset, given: Arguments) -> TunedPolynomial:
        return TunedPolynomial(
            fit_intercept=self._has_intercept,
            folding=read_folding(self.cv, data, given),
            rule=self.rule,
            polynomial=self._problem(data.schema),
            degrees=self._degrees(),
        )

    def _pose(self, data: Dataset, given: Arguments) -> tuple[Dataset, Problem]:
        several = len(self._degrees()) > 1
        return data, self._tuned(data, given) if several else self._problem(data.schema)

    def _hold(self, schema: Schema, fit: Fit, rows: Dataset | Sums) -> Self:
        assert fit.sums is not None
        return super()._hold(seen_to_vary(schema, fit.sums), fit, rows)

    def _begin_partial_fit(self) -> Schema | None:
        """The first chunk sets where columns are centred."""
        if len(self._degrees()) > 1 and not self.__sklearn_is_fitted__():
            raise ValueError("partial_fit takes one degree. Use fit to compare several.")
        like = super()._begin_partial_fit()
        if like is not None:
            then = expansion_of(like)
            now = then.degree if then.degree in self._degrees() else self.degree
            self._require_unchanged(
                degree=(then.degree, now),
                interaction_only=(then.interaction_only, self.interaction_only),
            )
        return like

    def _covariances(self, method: str) -> list[Any]:
        (covariance,) = super()._covariances(method)
        if method != "diagnostics":
            covariance.estimate = covariance.basis.terms_of(self._fit.raw)
            covariance.basis.to_terms = raw_matrix(self._schema, self._fit.fit_intercept)
        return [covariance]
