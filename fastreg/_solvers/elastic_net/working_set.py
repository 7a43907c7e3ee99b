"""Descent on a growing working set, for a dense X whose whole Gram matrix is not worth having."""

from __future__ import annotations

import numpy as np

from ..._data.dataset import Dataset
from ..._data.table import Table, spans
from ..._kernels.penalty import PULL_NOISE
from ..._machine import quiet_blas, require_memory, run_tasks
from ..._typing import Array
from ..gather import gather_columns
from ..predict import Predictor, predict
from ..products import cross_products, weight_exponent
from .gram import GramDescent
from .scaling import Penalty, Scaling, Settings

_LEAST_CANDIDATES = 128
_PRODUCT_WORK = 2**22  # multiply-adds in one task


class DenseDesign:
    """The columns of X, read when they are needed."""

    def __init__(self, data: Dataset, centred: bool) -> None:
        self.data = data
        self.scaling = scaling = Scaling.of_sums(gather_columns(data), data.X.width, centred)
        weights = np.ones(data.X.n_rows) if data.weights is None else data.weights
        weights = np.ldexp(weights, -2 * weight_exponent(weights))
        self.roots = np.sqrt(weights / weights.sum())
        self.inverse, part = scaling.inverse, data.X.parts[0]
        near = (np.abs(scaling.shift) * self.inverse).max() < 64
        whole = len(data.X.parts) == 1 and isinstance(part, np.ndarray)
        self._transposed = Table([part.T], data.X.width) if near and whole else None  # type: ignore[union-attr]

    def columns(self, table: Table, which: Array) -> Array:
        """The columns of `table`, which are `which` of [X, y], in the solver's units."""
        block = table.read(0, table.n_rows, self.scaling.shift[which])[0]
        block[:, self.roots == 0] = 0.0
        block -= self.scaling.mean[which, None]
        block *= self.inverse[which, None]
        return block * self.roots

    def pulls(self, residuals: Array) -> Array:
        """Every column's product with each of the `residuals`, in one pass over X."""
        data, p, weighted = self.data, self.scaling.p, residuals * self.roots
        shift, mean, inverse = self.scaling.shift[:p], self.scaling.mean[:p], self.inverse[:p]
        totals = weighted.sum(axis=1)[:, None]
        if self._transposed is not None:  # twice as fast, but it cannot shift or skip rows
            zero = np.zeros(len(weighted))
            function = Predictor(weighted, zero, np.zeros(len(self.roots)), zero)
            products, finite = predict(self._transposed, function, data.threads)
            if finite:
                return (products.T - totals * (shift + mean)) * inverse
        scale = np.ldexp(1.0, np.frexp(inverse)[1])
        used = None if data.count == len(self.roots) else np.sign(self.roots)
        products = cross_products(weighted.T, data.X, used, shift, scale, data.threads, False)[0]
        return products.T * (inverse / scale) - totals * (mean * inverse)

    def descent(self, target: int, settings: Settings) -> WorkingSet:
        y = self.columns(
            self.data.y.select((target, target + 1)), np.array([self.scaling.p + target])
        )
        return WorkingSet(self, y[0], settings)


class WorkingSet:
    """Some columns of X, their Gram matrix, and the means to find which others belong with them."""

    def __init__(self, design: DenseDesign, y: Array, settings: Settings) -> None:
        self.design, self.y, self.settings = design, y, settings
        self.members = np.empty(0, np.int64)
        self.columns = np.empty((0, len(y)))
        self.inner = GramDescent(np.empty((0, 0)), np.empty(0), settings)
        self._pulls = np.empty((0, design.scaling.p))  # from the last check

    def admit(self, thetas: Array, penalty: Penalty) -> None:
        """Make sure of the columns that `thetas` use, and of those that pull hardest."""
        used = thetas.any(axis=0)
        if not len(self._pulls):
            self.pull(thetas[-1])
        pulls = self._pulls if self.settings.positive else np.abs(self._pulls)
        with np.errstate(over="ignore"):
            score = (pulls.max(axis=0) - PULL_NOISE) / np.maximum(penalty.l1, 1e-300)
        score[used] = np.inf
        count = min(2 * np.count_nonzero(used) + _LEAST_CANDIDATES, len(score))
        wanted = np.argpartition(-score, count - 1)[:count]
        new = np.setdiff1d(wanted[score[wanted] > 0.5], self.members)
        score[self.members] = -np.inf
        if not len(new) and score.max() > 1:
            new = np.sort(np.argsort(-score)[: min(count, np.count_nonzero(score > 1))])
        elif len(self.members) + len(new) > len(self.columns):
            self._make_room(np.isin(self.members, wanted), len(new))
        if len(self.members) + len(new) > len(self.columns):
            self._make_room(np.ones(len(self.members), bool), len(new))
        self._extend(new)

    def _make_room(self, keep: Array, extra: int) -> None:
        """Move to larger arrays, leaving behind the columns that no longer pull."""
        old = self.inner
        kept = np.flatnonzero(keep | (old.ridge[: len(keep)] >= 0))
        room = min(2 * (len(kept) + extra), self.design.scaling.p) | 8
        require_memory(8 * room * (room + len(self.y)), f"A working set of {room:,} columns")
        self.inner = GramDescent(np.empty((room, room)), np.empty(room), self.settings)
        self.inner.gram[: len(kept), : len(kept)] = old.gram[kept].take(kept, axis=1)
        self.inner.target[: len(kept)] = old.target[kept]
        self.inner.take_over(old, kept)
        columns = np.empty((room, len(self.y)))
        columns[: len(kept)] = self.columns[kept]
        self.columns, self.members = columns, self.members[kept]

    def _extend(self, new: Array) -> None:
        if not len(new):
            return
        design, gram, Z = self.design, self.inner.gram, self.columns
        old, m = len(self.members), len(self.members) + len(new)

        def read(span: tuple[int, int]) -> None:
            which = new[slice(*span)]
            Z[old + span[0] : old + span[1]] = design.columns(design.data.X.take(which), which)

        def multiply(span: tuple[int, int]) -> None:
            gram[old:m, slice(*span)] = block = Z[old:m] @ Z[slice(*span)].T
            gram[slice(*span), old:m][: max(old - span[0], 0)] = block.T[: max(old - span[0], 0)]

        run_tasks(read, spans(len(new), max(1, 2**16 // len(self.y))), design.data.threads)
        with quiet_blas(0):
            size = max(64, _PRODUCT_WORK // (len(new) * len(self.y)))
            run_tasks(multiply, spans(m, size), design.data.threads)
            self.inner.target[old:m] = Z[old:m] @ self.y
        self.members = np.concatenate([self.members, new])

    def solve(self, theta: Array, penalty: Penalty) -> tuple[float, int]:
        """Improve `theta` within the set. Returns the gap there, and the steps taken."""
        own = theta[self.members]
        result = self.inner.solve(own, penalty.take(self.members))
        theta[self.members] = own
        return result

    def _measure(self, thetas: Array) -> None:
        own = thetas[:, self.members]
        active = np.flatnonzero(own.any(axis=0))
        with quiet_blas(0):
            residuals = self.y - own[:, active] @ self.columns[active]
        self._pulls = self.design.pulls(residuals)

    def pull(self, theta: Array) -> Array:
        self._measure(theta[None])
        return self._pulls[0]

    def is_closed(self, thetas: Array, penalties: list[Penalty]) -> Array:
        """For each solution, whether no outside column would enter, so its gap holds for all X."""
        self._measure(thetas)
        pulls = self._pulls if self.settings.positive else np.abs(self._pulls)
        excess = pulls - [penalty.l1 for penalty in penalties]
        excess[:, self.members] = 0.0
        return excess.max(axis=1) <= PULL_NOISE * (1 + np.abs(thetas).sum(axis=1))
