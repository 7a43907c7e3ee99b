"""`PolynomialFeatures`."""

import numbers
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._data.cells import tally
from .._data.columns import Columns
from .._data.finite import require_finite
from .._data.inputs import read_input
from .._data.polynomials import Monomial, monomial_names, monomials, products, term_count
from .._data.quality import warn_of_unseen
from .._data.recipe import Recipe
from .._data.records import framed
from .._data.table import BLOCK_SIZE, spans
from .._docstrings import documented
from .._machine import map_tasks, require_memory, thread_count
from .._records import public
from .._storage.format import storable
from .._typing import Array, Matrix, Target
from .base import input_attributes
from .parameters import check_parameters


@documented()
@public
@storable
class PolynomialFeatures(TransformerMixin, BaseEstimator):
    """Powers and interactions as float64 columns, in scikit-learn's order.

    To fit on them, `PolynomialRegression` is faster, more accurate and stores nothing.

    Parameters
    ----------
    degree : int or (least, most)
        The degrees of the products.
    include_bias : bool
        Whether the first column is ones.

    Attributes
    ----------
    n_features_in_, n_output_features_ : int
        The columns that it takes, and that it gives.
    feature_names_in_ : ndarray of str
        Set if X was a frame with string column names.

    Examples
    --------
    >>> import fastreg as fr
    >>> fr.PolynomialFeatures(2).fit_transform([[2, 3]])
    array([[1., 2., 3., 4., 6., 9.]])
    """

    _columns: Columns

    def __init__(
        self,
        degree: int | Sequence[int] = 2,
        *,
        interaction_only: bool = False,
        include_bias: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.degree = degree
        self.interaction_only = interaction_only
        self.include_bias = include_bias
        self.n_jobs = n_jobs

    def fit(self, X: Matrix, y: Target | None = None) -> Self:
        """Note the columns of X.

        Parameters
        ----------
        y : None
            Ignored.
        """
        check_parameters(self)
        degree: Any = self.degree
        bounds = (0, degree) if np.ndim(degree) == 0 else tuple(degree)
        whole = len(bounds) == 2 and all(isinstance(x, numbers.Integral) for x in bounds)
        if not (whole and 0 <= bounds[0] <= bounds[1] and (bounds[1] or self.include_bias)):
            raise ValueError(
                f"degree must be a positive integer, or (least, most). Got {self.degree!r}."
            )
        table, columns = read_input(framed(X), "X")
        if not table.n_rows:
            raise ValueError("X has no rows: found 0 sample(s) while a minimum of 1 is required.")
        require_finite(table, "X", columns, thread_count(self.n_jobs))
        shape = columns.width, int(bounds[1]), bool(self.interaction_only)
        skipped = term_count(columns.width, max(int(bounds[0]) - 1, 0), shape[2])
        count = len(monomials(*shape)[0]) - skipped + self.include_bias
        self.__dict__ = (
            self.get_params()
            | {name: x for name, x in vars(self).items() if name.startswith("_")}
            | input_attributes(columns)
        )
        self._columns = columns
        self._cells = tally(columns, table.encoder.codes, None, 1) if table.encoder else None
        self._shape = shape
        self._skipped = skipped
        self.n_output_features_ = count
        return self

    def _terms(self) -> list[Monomial]:
        check_is_fitted(self)
        terms = monomials(*self._shape)[0][self._skipped :]
        return [()] * (self.n_output_features_ - len(terms)) + terms

    @property
    def powers_(self) -> Array:
        """For each output, the power of each input."""
        return np.array(
            [np.bincount(np.array(term, int), minlength=self._shape[0]) for term in self._terms()]
        )

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Array:
        """Names such as "1", "a", "a^2" and "a b".

        Parameters
        ----------
        input_features : list of str
            Names for the columns of X, if it had none.
        """
        terms = self._terms()
        columns = self._columns
        names = None if columns.numbered else columns.all_names
        if input_features is not None and columns.source is None:
            if len(input_features) != columns.width or names not in (None, list(input_features)):
                raise ValueError(
                    "input_features is not equal to feature_names_in_, or has another length."
                )
            names = list(input_features)
        return np.array([name or "1" for name in monomial_names(terms, names)], object)

    def transform(self, X: Matrix) -> Array:
        """The products, (rows, outputs). Integers cannot overflow."""
        check_is_fitted(self)
        recipe = Recipe("PolynomialFeatures", unseen="average", cells=self._cells)
        table, columns = read_input(framed(X), "X", self._columns, recipe)
        warn_of_unseen(table)
        parents = monomials(*self._shape)[1]
        threads = thread_count(self.n_jobs)
        n = table.n_rows
        width = self.n_output_features_
        require_memory(8 * n * width, f"Storing {width:,} products for {n:,} rows")
        result = np.empty((n, width))
        first = width - (len(parents) - self._skipped)

        def task(span: tuple[int, int]) -> bool:
            block = products(table, slice(*span), parents, (), exact=False)[0]
            result[slice(*span), :first] = 1.0
            result[slice(*span), first:] = block[self._skipped :].T
            return bool(np.isfinite(block[: table.width]).all())

        if not all(map_tasks(task, spans(n, 8 + BLOCK_SIZE // 4 // (1 + len(parents))), threads)):
            require_finite(table, "X", columns, threads)
        return result

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
