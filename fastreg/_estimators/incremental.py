"""The models that moments determine, and that can therefore take more rows."""

from typing import Self

from numpy.typing import ArrayLike

from .._data.arguments import Arguments
from .._data.chunks.partitions import partitioned
from .._data.dataset import Dataset, Schema
from .._data.quality import warn_of_spellings
from .._docstrings import documented
from .._machine import thread_count
from .._problems.problem import Problem
from .._solvers.gather import gather
from .._solvers.recombine import moved
from .._solvers.sums import Sums
from .._typing import Matrix, Target
from .base import LinearModel
from .moments import Moments
from .parameters import check_parameters


@documented()
class MomentModel(LinearModel):
    def _problem(self, schema: Schema) -> Problem:
        raise NotImplementedError

    def _pose(self, data: Dataset, given: Arguments) -> tuple[Dataset, Problem]:
        return data, self._problem(data.schema)

    def _first_pass_folds(self) -> int:
        return 1

    def fit(
        self, X: Matrix, y: Target | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit y on X."""
        return self._fit_to(Arguments(X, y, sample_weight))

    def _fit_sums(self, schema: Schema, sums: Sums, threads: int) -> Self:
        start = self._warm_start(schema.y.width, schema.x.width)
        fit = self._problem(schema).solve_moments(schema, sums, threads, start)
        return self._hold(schema, fit, sums)

    def partial_fit(
        self, X: Matrix, y: Target | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add rows to those already fitted. The result is that of one `fit` on all of them."""
        like = self._begin_partial_fit()
        earlier = self._fit.sums if like else None
        if like and earlier is None:
            raise ValueError(
                "partial_fit cannot follow this fit, which kept no moments because X had very many "
                "columns or levels, or more columns than rows. Use partial_fit for the first rows "
                "too."
            )
        given = partitioned(Arguments(X, y, sample_weight), self.formula)
        data = self._read_more(given, like)
        if earlier and data.count == 0:
            sums = earlier.tallied(data)
            self._fit = self._fit._replace(sums=sums, dropped=sums.dropped)
            return self
        data.require_rows()
        sums = gather(data)[0].tallied(data)
        if like:
            (earlier,) = moved([earlier], like.x, data.schema.x)
        return self._fit_sums(data.schema, earlier + sums if earlier else sums, data.threads)

    def fit_moments(self, moments: Moments) -> Self:
        """Fit the rows that `moments` has seen.

        Parameters
        ----------
        moments : Moments
            With this model's formula.
        """
        check_parameters(self)
        if not isinstance(moments, Moments):
            raise TypeError(f"moments must be a fastreg.Moments, not {type(moments).__name__}.")
        if moments.formula != self.formula:
            raise ValueError(f"Give this model the formula of the moments, {moments.formula!r}.")
        schema, sums = moments._closed(self._recipe())
        warn_of_spellings(schema.x)
        schema = self._with_one_target(schema) if self._takes_one_target else schema
        return self._fit_sums(schema, sums, thread_count(self.n_jobs))
