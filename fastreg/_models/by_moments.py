"""`partial_fit` and `fit_moments`, for the models that moments determine."""

from typing import Any, Self

from .._data.dataset import Schema
from .._data.recipe import Reach
from .._machine import thread_count
from .._solvers.gather import gather
from .._solvers.sums import Sums
from .base import LinearRegressor
from .moments import Moments
from .parameters import check_parameters
from .partitioned import fits_partitions


class MomentRegressor(LinearRegressor):
    _sums: Any  # None if the fit kept none
    _extensible: bool  # whether `_sums` are those of the rows fitted so far

    def _first_pass_folds(self) -> int:
        return 1

    def _fit_sums(self, schema: Schema, sums: Sums, threads: int) -> Self:
        raise NotImplementedError

    @fits_partitions
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to those already fitted. The result is that of one `fit` on all of them."""
        like = self._begin_partial_fit()
        fitted = like is not None
        if fitted and not self._extensible:
            raise ValueError(
                "partial_fit cannot follow this fit, which kept no moments because X had very many "
                "columns or more columns than rows. Use partial_fit for the first rows too."
            )
        data = self._read(X, y, sample_weight, like, reach=Reach.OWN)
        if fitted and data.count == 0:
            self._sums = self._sums.tallied(data)
            self._seen = self._seen[0], self._sums.dropped
            return self
        data.require_rows()
        sums = gather(data)[0].tallied(data)
        return self._fit_sums(data.schema, self._sums + sums if fitted else sums, data.threads)

    def fit_moments(self, moments: Moments) -> Self:
        """Fit the rows that `moments` has seen."""
        check_parameters(self)
        if not isinstance(moments, Moments):
            raise TypeError(f"moments must be a fastreg.Moments, not {type(moments).__name__}.")
        if moments.formula != self.formula:
            raise ValueError(f"Give this model the formula of the moments, {moments.formula!r}.")
        return self._fit_sums(*moments._closed(self._has_intercept), thread_count(self.n_jobs))
