"""`Moments`: a summary of rows that can be updated, added and stored."""

import copy

from numpy.typing import ArrayLike

from .._data.arguments import Arguments
from .._data.dataset import Schema
from .._data.reading import read_dataset
from .._data.recipe import Reach, Recipe
from .._docstrings import documented
from .._machine import thread_count
from .._records import public
from .._solvers.gather import gather
from .._solvers.sums import Sums
from .._solvers.survey import closed, joined
from .._storage.format import storable
from .._typing import Matrix, Target
from .parameters import Missing, check_parameters


@documented()
@public
@storable
class Moments:
    """The weighted means and products of X and y: all that a least-squares fit needs.

    Feed it chunks with `update`, combine the work of several processes with `+`, and pass it to
    an estimator's `fit_moments`. Its size depends on the number of columns only. Any chunk may
    bring new levels of a category.

    Parameters
    ----------
    formula : str
        That of the model to be fitted. Each row's terms must depend on that row alone.

    Examples
    --------
    >>> import fastreg as fr
    >>> first = fr.Moments().update([[0], [1]], [1, 3])
    >>> second = fr.Moments().update([[2], [3]], [5, 7])
    >>> fr.LinearRegression().fit_moments(first + second).coef_.round(6)
    array([2.])
    """

    def __init__(
        self, *, formula: str | None = None, missing: Missing = "raise", n_jobs: int | None = None
    ) -> None:
        self.formula = formula
        self.missing = missing
        self.n_jobs = n_jobs
        self._sums: Sums | None = None
        self._schema: Schema | None = None  # its factors are open
        check_parameters(self)

    @property
    def n(self) -> int:
        """The number of rows that have counted: complete, and of positive weight."""
        return 0 if self._sums is None else self._sums.count

    def update(
        self, X: Matrix, y: Target | None = None, sample_weight: ArrayLike | None = None
    ) -> Moments:
        """Add rows, and return self. After an error it is as it was."""
        x, targets = self._schema[:2] if self._schema else (None, None)
        if x is not None and x.formula != self.formula:
            raise ValueError(f"The rows so far had the formula {x.formula!r}. Set it back.")
        terms = x.terms if x else None
        threads = thread_count(self.n_jobs)
        recipe = Recipe("Moments", self.missing, threads, self.formula)
        recipe = recipe._replace(is_open=True, terms=terms, reach=Reach.OWN)
        like = None if terms is not None else x, targets
        data = read_dataset(Arguments(X, y, sample_weight), recipe, like)
        if any(factor.contrasts for term in data.schema.x.terms or [] for factor in term):
            raise ValueError(
                "Moments cannot keep a formula's contrasts. Use fit_stream, or choose the base "
                "level with C(x, levels=[...])."
            )
        if data.count:
            self._absorb(data.schema, gather(data)[0].tallied(data))
        elif self._sums is not None:
            self._sums = self._sums.tallied(data)
        return self

    def _absorb(self, schema: Schema, sums: Sums | None) -> None:
        if self._schema is not None:
            schema, (sums,) = joined(self._schema, [self._sums], schema, [sums])
        vars(self).update(_schema=schema, _sums=sums)

    def _closed(self, recipe: Recipe) -> tuple[Schema, Sums]:
        if self._schema is None:
            raise ValueError("moments holds no rows. Call its update method first.")
        schema, (sums,) = closed(self._schema, [self._sums], recipe, self.n)
        assert sums is not None
        return schema, sums

    def __add__(self, other: Moments) -> Moments:
        if not isinstance(other, Moments):
            return NotImplemented
        if self.formula != other.formula:
            raise ValueError(f"The formulas {self.formula!r} and {other.formula!r} differ.")
        result = copy.copy(self)
        if other._schema is not None:
            result._absorb(other._schema, other._sums)
        return result

    def __radd__(self, other: int) -> Moments:
        """Lets `sum` start from 0."""
        return copy.copy(self) if isinstance(other, int) and other == 0 else NotImplemented

    def __repr__(self) -> str:
        if self._schema is None:
            return "Moments(empty)"
        shape = f"columns={self._schema.x.given.width}, targets={self._schema.y.width}"
        return f"Moments(rows={self.n}, {shape})"
