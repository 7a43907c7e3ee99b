"""Two Cholesky factorisations of a design's sums: LAPACK's where it is safe, else double-double."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from .._data.table import Table, spans
from .._kernels import cholesky
from .._kernels.extended import two_sum
from .._kernels.moments import INHERITED
from .._kernels.pack import LINE
from .._machine import quiet_blas, require_memory
from .._typing import Array
from .lapack import checked, cholesky_or_none
from .products import cross_products, sum_products
from .sums import Sums

# Limits on the norm of the inverse of the sums, scaled to a unit diagonal.
PLAIN_LIMIT = 5e4  # about 11 digits of plain sums survive
_REFINE_ABOVE = 1e3
_REFINE_LIMIT = 1e12  # each step of refinement still gains three digits
_REFINABLE = 1e10  # one step on LAPACK's factor leaves 12 digits
_SMALL_FACTOR = 257  # up to so many columns the double-double factor is as quick as that step
_SMALL_SOLVE = 64  # up to so many columns the double-double factor is as quick as calling LAPACK
_SMALL_INVERSE = 128  # and its inverse takes a few milliseconds at most
_SUSPECT = 1e-20  # a pivot, over its column's square, that is worth a second look
_CALL_WORK = 2**26  # double-double products in one kernel call, so that Ctrl-C is answered


@dataclass(frozen=True)
class DoubleFactor:
    """LAPACK's factor of the columns that are not zero, each scaled to unit norm."""

    sums: Sums
    order: Array
    norms: Array
    lower: Array
    condition: float

    @classmethod
    def of(cls, sums: Sums) -> DoubleFactor | None:
        """None unless those columns are clearly independent."""
        d = sums.d
        order = np.flatnonzero(sums.squares[:d])
        if not 0 < len(order) <= sums.count or not np.isfinite(sums.squares).all():
            return None
        norms = np.sqrt(sums.squares[order])
        matrix = sums.values[0, :d, :d] if len(order) == d else sums.values[0][np.ix_(order, order)]
        matrix = matrix * (1 / norms)
        matrix *= (1 / norms)[:, None]
        with quiet_blas(d):
            if (upper := cholesky_or_none(matrix.T)) is None:
                return None
            reciprocal = checked("dpocon", upper, 1.0)[0]
        noise = (sums.floor[order] / sums.squares[order]).max()
        if not reciprocal > max(1 / _REFINE_LIMIT, noise):
            return None
        return cls(sums, order, norms, upper.T, 1 / reciprocal)

    def solve(self, products: Array) -> Array:
        """The coefficients, (targets, d), for the given products of targets with the design."""
        scaled = (products[:, self.order] / self.norms).T
        with quiet_blas(self.sums.d):
            solved = checked("dpotrs", self.lower.T, scaled)[0]
        beta = np.zeros(products.shape)
        beta[:, self.order] = solved.T / self.norms
        return beta

    def worst_condition(self) -> float:
        """The condition with each target included: a near-perfect fit cancels in its residual."""
        d = self.sums.d
        products = self.sums.values[0, d:, :d]
        squares = self.sums.squares
        if not squares[d:].any():
            return self.condition
        beta = self.solve(products)
        residual = squares[d:] - (beta * products).sum(axis=1)
        size = squares[d:] + (beta**2 * squares[:d]).sum(axis=1)
        varying = size > 0
        return max(self.condition, 1 / max((residual[varying] / size[varying]).min(), 1e-300))

    def coefficients(self, threads: int) -> Array:
        """The double-double solution, (2, targets, d), refined against the sums if need be."""
        d = self.sums.d
        products = self.sums.values[:, d:, :d]
        beta = np.zeros(products.shape)
        beta[0] = self.solve(products[0])
        if self.condition > _REFINE_ABOVE:
            matrix = Table([self.sums.symmetric()], d)
            frame = np.zeros(d), np.ones(d)
            for _ in range(int(np.ceil(-17 / np.log10(self.condition * 1e-15))) - 1):
                fitted = cross_products(beta.swapaxes(1, 2), matrix, None, *frame, threads)
                step = self.solve((products - fitted.swapaxes(1, 2)).sum(axis=0)) + beta[1]
                high = beta[0] + step
                beta[0], beta[1] = high, step - (high - beta[0])
        return beta

    def components(self) -> Array:
        """Each design column's components along the factor's steps, (d, rank)."""
        result = np.zeros((self.sums.d, len(self.order)))
        result[self.order] = self.lower * self.norms[:, None]
        return result

    def rounded_components(self) -> Array:
        """`components`, followed by those of the targets."""
        products = self.sums.values[0, self.sums.d :][:, self.order] / self.norms
        with quiet_blas(self.sums.d):
            targets = checked("dtrtrs", self.lower.T, products.T, trans=1)[0]
        return np.vstack([self.components(), targets.T])

    def combine(self, components: Array) -> Array:
        """As `ExtendedFactor.combine`."""
        with quiet_blas(self.sums.d):
            solved = checked("dtrtrs", self.lower.T, components[0].T)[0]
        result = np.zeros((2, components.shape[1], self.sums.d))
        result[0][:, self.order] = solved.T / self.norms
        return result


@dataclass(frozen=True)
class ExtendedFactor:
    """A pivoted double-double factor. Design columns that are not in `order` are dependent."""

    sums: Sums
    order: Array
    lower: Array  # (2, column, step), for the targets too
    remaining: Array  # (2, column): what the steps leave of the squares of the other columns

    @classmethod
    def of(cls, sums: Sums) -> ExtendedFactor:
        factor = cls._up_to(sums, min(sums.d, sums.count))
        real = factor._real_steps()
        return factor if real == len(factor.order) else cls._up_to(sums, real)

    @classmethod
    def refined(cls, rough: DoubleFactor, threads: int) -> ExtendedFactor:
        """For sums without targets: one Newton step on LAPACK's factor, which squares its error."""
        sums = rough.sums
        order = rough.order
        own = rough.components()
        d, rank = own.shape
        fitted = sum_products(Table([own.T], rank), d, None, np.zeros(d), np.ones(d), True, threads)
        left = np.tril((sums.values[:, :, :d] - fitted[:, :, :d]).sum(axis=0))[np.ix_(order, order)]
        triangle = own[order]
        with quiet_blas(d):
            half = linalg.solve_triangular(triangle, left + np.tril(left, -1).T, lower=True)
            turn = np.tril(linalg.solve_triangular(triangle, half.T, lower=True))
            turn.flat[:: rank + 1] /= 2
            step = linalg.blas.dtrmm(1.0, triangle, turn, lower=True)
        lower = np.zeros((2, d, rank + LINE))
        lower[:, order, :rank] = two_sum(triangle, step)
        return cls(sums, order, lower, np.zeros((2, d)))

    def _real_steps(self) -> int:
        """The steps before a pivot that is only the error of the columns taken out of it."""
        order = self.order
        squares = self.sums.squares
        pivots = self.lower[0, order, np.arange(len(order))] ** 2
        for step in np.flatnonzero(pivots < _SUSPECT * squares[order]).tolist():
            relation = replace(self, order=order[:step]).combine(self.lower[:, order[step], None])
            if pivots[step] < INHERITED * (relation[0, 0] ** 2 * squares[: self.sums.d]).sum():
                return step
        return len(order)

    @classmethod
    def _up_to(cls, sums: Sums, most: int) -> ExtendedFactor:
        q = len(sums.shift)
        require_memory(16 * q * most, "Factoring the moments")
        lower = np.zeros((2, q, most + LINE))
        remaining = np.empty((2, q))
        order = np.empty(most, np.int64)
        rank = 0
        for first, last in spans(most, max(1, _CALL_WORK // (q * most))):
            rank = cholesky.eliminate(sums.values, sums.floor, first, last, lower, remaining, order)
            if rank < last:
                break
        return cls(sums, order[:rank], lower, remaining)

    def components(self) -> Array:
        """Each design column's double-double components along the steps, (2, d, rank)."""
        return self.lower[:, : self.sums.d, : len(self.order)]

    def rounded_components(self) -> Array:
        """The float64 components of every column, the targets included."""
        return self.lower[0, :, : len(self.order)]

    def combine(self, components: Array, noise: Array | None = None) -> Array:
        """The combinations of pivot columns, (2, m, d), that have the given components."""
        m = components.shape[1]
        noise = np.zeros(m) if noise is None else noise
        pieces = []
        for start, stop in spans(m, max(1, _CALL_WORK // (len(self.order) + 1) ** 2)):
            pieces.append(out := np.zeros((2, stop - start, self.sums.d)))
            own = components[:, start:stop].copy()
            cholesky.back_substitute(self.lower, self.order, own, noise[start:stop], out)
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=1)

    def coefficients(self, threads: int) -> Array:
        """The solution, (2, targets, d), that leaves dependent columns at zero."""
        return self.combine(self.lower[:, self.sums.d :])

    def centred_triangle(self) -> Array:
        """The float64 components, (step, column), of every column after column 0 is taken out."""
        first = int(self.sums.squares[0] > 0)
        return self.lower[0, 1:, first : len(self.order)].T


Factor = DoubleFactor | ExtendedFactor


def plain_factor(sums: Sums) -> DoubleFactor | None:
    """LAPACK's factor, if the sums are conditioned well enough to need no more precision."""
    factor = DoubleFactor.of(sums)
    return factor if factor and factor.worst_condition() <= PLAIN_LIMIT else None


def factor_of_pass(take_sums: Callable[[bool], Sums], limit: float, threads: int) -> Factor:
    """LAPACK's factor of a plain pass up to the condition `limit`, or else that of an exact one."""
    rough = DoubleFactor.of(take_sums(False))
    if rough and rough.condition <= limit:
        return rough
    sums = take_sums(True)
    if rough and rough.condition <= _REFINABLE and sums.d > _SMALL_FACTOR:
        return ExtendedFactor.refined(replace(rough, sums=sums), threads)
    return ExtendedFactor.of(sums)


def choose_factor(sums: Sums, known: Factor | None = None, invert: bool = False) -> Factor:
    """Double-double for a small or ill-conditioned design, and otherwise LAPACK's.

    A solve can be refined, so it takes LAPACK's at a far worse condition than an inverse does.
    """
    if sums.d <= (_SMALL_INVERSE if invert else _SMALL_SOLVE):
        return ExtendedFactor.of(sums)
    factor = known or (plain_factor(sums) if invert else DoubleFactor.of(sums))
    return factor or ExtendedFactor.of(sums)
