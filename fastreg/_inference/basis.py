"""An orthonormal basis of the weighted design, from its sums alone.

In this basis X'WX is the identity, so covariances and resamples are well conditioned whatever X is.
"""

from functools import cached_property

import numpy as np

from .._data.table import Table
from .._kernels import moments
from .._machine import quiet_blas
from .._solvers.cholesky import ExtendedFactor, choose_factor
from .._solvers.dependence import Dependence
from .._solvers.predict import Predictor
from .._solvers.sums import Sums
from .._typing import Array


def norms(rows: Array, axis: int = -1) -> Array:
    """Euclidean norms that neither overflow nor underflow."""
    peak = np.abs(rows).max(axis=axis, keepdims=True, initial=0.0)
    scaled = rows / np.where(peak > 0, peak, 1.0)
    return np.sqrt((scaled * scaled).sum(axis=axis)) * peak.squeeze(axis)


def product(a: Array, b: Array) -> Array:
    """a @ b, without waking BLAS's threads for a small job."""
    with quiet_blas(min(a.shape[-1], b.shape[-1])):
        return a @ b


class Basis:
    """`rank` functions of a row, orthonormal over the weighted rows. Any constant one is first.

    *Terms* are the intercept, if there is one, and the coefficients.
    """

    def __init__(self, sums: Sums, fit_intercept: bool) -> None:
        self.fit_intercept = fit_intercept
        self.system = sums if fit_intercept else sums.through_origin()
        self.factor = choose_factor(self.system, invert=True)
        self.rank = len(self.factor.order)
        self.to_terms: Array | None = None  # if the terms to report are combinations of these

    @cached_property
    def components(self) -> Array:
        """Each of the system's columns along the basis, targets last: (columns, rank)."""
        if isinstance(self.factor, ExtendedFactor):
            return self.factor.lower[0, :, : self.rank]
        d = self.system.d
        targets = product(self.system.values[0, d:, :d], self.inverse[0].T)
        return np.vstack([self.factor.components(), targets])

    @cached_property
    def inverse(self) -> Array:
        """Each basis function as a double-double combination of the design, (2, rank, d)."""
        if not self.rank:
            return np.zeros((2, 0, self.system.d))
        return self.factor.combine(np.stack([np.eye(self.rank), np.zeros((self.rank,) * 2)]))

    @cached_property
    def beta(self) -> Array:
        """A least-squares solution in the system's units, (2, targets, d)."""
        return self.factor.coefficients(1)

    def _remainder(self, columns: Array, combination: Array) -> tuple[Array, Array]:
        """What the basis leaves of the squares of `columns`, and the sums' own error in that."""
        squares = self.system.squares
        size = squares[columns] + (combination**2 * squares[: self.system.d]).sum(axis=1)
        if isinstance(self.factor, ExtendedFactor):
            return self.factor.remaining[0, columns], moments.NOISE * size
        return squares[columns] - (self.components[columns] ** 2).sum(axis=1), 0.0 * size

    @cached_property
    def residual_squares(self) -> Array:
        """Each target's residual sum in the system's units; zero if it is rounding error."""
        targets = np.arange(self.system.d, len(self.system.shift))
        left, noise = self._remainder(targets, self.beta[0])
        # NOISE allows a wide margin, which would hide real residuals of a very ill design.
        return np.where(left > np.maximum(self.system.floor[targets], 1e-3 * noise), left, 0.0)

    @cached_property
    def residual_roots(self) -> Array:
        return np.sqrt(self.residual_squares)

    @cached_property
    def residual_norm(self) -> Array:
        """The root of each target's residual sum, in the user's units."""
        return np.ldexp(self.residual_roots, self.system.exponent[self.system.d :])

    @property
    def explained(self) -> Array:
        """Each target's components along the functions that are not constant."""
        return self.components[self.system.d :, int(self.fit_intercept) :]

    def fitted(self, predictor: Predictor) -> Array:
        """The components of any linear functions, in the system's units: (targets, rank)."""
        system = self.system
        d = self.system.d
        offset = ((system.shift[1:d] - predictor.centre) * predictor.coef).sum(axis=1)
        beta = np.column_stack([predictor.level - system.shift[d:] + offset, predictor.coef])
        beta = np.ldexp(beta, system.exponent[:d] - system.exponent[d:, None])
        return product(beta, self.components[:d])

    def squares_about(self, fitted: Array) -> Array:
        """The residual sums of the functions that have the components `fitted`."""
        gap = self.components[self.system.d :] - fitted
        return self.residual_squares + (gap * gap).sum(axis=1)

    def _in_user_units(self, combinations: Array) -> Predictor:
        system = self.system
        _, m, d = combinations.shape
        shift, exponent = (
            np.concatenate([own[:d], np.zeros(m, own.dtype)])
            for own in (system.shift, system.exponent)
        )
        result = Predictor(np.empty((m, d - 1)), np.empty(m), np.empty(d - 1), np.empty(m))
        moments.to_user_units(combinations, system.squares, shift, exponent, *result)
        return result

    def shortest(self, predictor: Predictor) -> Predictor:
        """Functions with the same values on every row, and the least norm in the user's units."""
        system = self.system
        d = self.system.d
        level = predictor.recentred(system.shift[1:d]).level
        beta = np.ldexp(np.column_stack([level, predictor.coef]), system.exponent[:d])
        return self.combined(product(beta, self.components[:d]))

    def combined(self, components: Array) -> Predictor:
        """The functions that have these components, with the least norm in the user's units."""
        combinations = self.factor.combine(np.stack([components, np.zeros(components.shape)]))
        Dependence(self.factor).minimise_norm(combinations)
        return self._in_user_units(combinations)

    def at(self, design: Table, start: int, stop: int) -> Array:
        """The functions at a span of the rows of [1, X], (rank, rows). It uses BLAS."""
        d = self.system.d
        scale = np.ldexp(1.0, -self.system.exponent[:d].clip(-1022, 1022))
        with np.errstate(invalid="ignore"):
            return self.inverse[0] @ design.read(start, stop, self.system.shift[:d], scale)[0]

    def terms_of(self, predictor: Predictor) -> Array:
        terms = np.column_stack([predictor.intercept, predictor.coef])[:, not self.fit_intercept :]
        return terms if self.to_terms is None else product(terms, self.to_terms.T)

    @cached_property
    def functions(self) -> Predictor:
        """The basis in the user's units, one function for each of a predictor's targets."""
        return self._in_user_units(self.inverse)

    @cached_property
    def root(self) -> Array:
        """R, of shape (rank, terms), such that R'R is a generalised inverse of X'WX."""
        return self.terms_of(self.functions)

    @cached_property
    def _null(self) -> tuple[Predictor, Array, Array]:
        """Functions that vanish on every row, with the noise in their fit and in one row."""
        system = self.system
        factor = self.factor
        dependent = np.setdiff1d(np.arange(1, system.d), factor.order)
        relations = np.zeros((2, len(dependent), system.d))
        if len(dependent) and isinstance(factor, ExtendedFactor):
            relations = factor.combine(factor.lower[:, dependent])
        left, noise = self._remainder(dependent, relations[0])
        relations[0, np.arange(len(dependent)), dependent] = -1.0
        rounding = np.sqrt(system.floor[dependent] * system.count) * self.mean_size
        return self._in_user_units(relations), np.sqrt(np.maximum(left, noise)), rounding

    @property
    def null(self) -> Predictor:
        return self._null[0]

    @property
    def mean_size(self) -> float:
        """One over the root of the total weight."""
        # Without an intercept the system's ones are zeroed, but their exponent is still their size.
        return float(np.ldexp((self.system.squares[0] or 1.0) ** -0.5, -self.system.exponent[0]))

    def identifies(self, gaps: Array, lengths: Array, rows: bool = True) -> Array:
        """Whether the data determine some combinations of the terms.

        `gaps` are their values under `null`, and `lengths` their norms in the basis. Combinations
        that are `rows` may carry the input's rounding.
        """
        _, noise, rounding = self._null
        return (np.abs(gaps) <= 8 * (lengths[:, None] * noise + rows * rounding)).all(axis=1)

    @cached_property
    def identified(self) -> Array:
        """For each term, whether the data determine it."""
        slopes = ~Dependence(self.factor).rank.aliased
        known = slopes
        if self.fit_intercept:
            length = norms(self.functions.intercept[None])
            known = np.append(
                slopes.all() or self.identifies(self.null.intercept[None], length), slopes
            )
        return known if self.to_terms is None else (self.to_terms[:, ~known] != 0).sum(axis=1) == 0
