"""The elastic net on dummies that come as codes, by accelerated proximal gradient steps.

A step minimises exactly over each block on its own: the dense columns, and each slot. It takes one
pass over the rows. The momentum is FISTA's, with the restarts of O'Donoghue and Candès (2015).
"""

from typing import NamedTuple

import numpy as np

from ..._data.dataset import Dataset
from ..._data.table import Table
from ..._families import SquaredError
from ..._kernels.descent import guess
from ..._kernels.levels import minimise_slot
from ..._kernels.penalty import duality_gap
from ..._typing import Array
from ..gather import gather_columns, gather_plainly
from ..glm.chunked_rows import read_rows
from ..glm.frames import design_of
from .gram import GramDescent, GramDesign
from .scaling import ElasticNetSettings, Penalty, Scaling

_STABLE = 1.3  # a step's curvature over the one assumed; momentum diverges from 4 / 3
_DENSE_STEPS = 200


class CodedDesign:
    def __init__(self, data: Dataset, centred: bool) -> None:
        self.data = data
        self.centred = centred
        self.scaling = Scaling.of_sums(gather_columns(data), data.X.width, centred)
        split = data.X.split
        self.dense = split.columns
        self.gram = GramDesign(
            gather_plainly(design_of(data.without_codes())), centred, True
        ).products
        slots = (slot.columns[slot.columns >= 0] for slot in split.slots)
        self.slots = [own[self.scaling.norm[own] > 0].astype(np.uint64) for own in slots]

    def descent(self, target: int, settings: ElasticNetSettings) -> CodedDescent:
        return CodedDescent(self, target, settings)


class _Iterate(NamedTuple):
    theta: Array
    correlation: Array
    squares: float  # of the residual


class CodedDescent:
    def __init__(self, design: CodedDesign, target: int, settings: ElasticNetSettings) -> None:
        self.design = design
        self.settings = settings
        scaling = design.scaling
        p = scaling.p
        shift, mean, inverse = (
            x[p + target] for x in (scaling.shift, scaling.mean, scaling.inverse)
        )

        def standardised(part: Dataset) -> Dataset:
            y = part.y.column(target)
            with np.errstate(invalid="ignore", over="ignore"):  # in rows without weight
                y -= shift
                y -= mean
                y *= inverse
            return part.with_columns(part.X, Table([y[:, None]], len(y)))

        data = design.data.map(standardised, k=1)
        self._rows = read_rows(data, SquaredError(), 1, design.centred, penalised=False)
        frame = self._rows.frame
        self._inverse = scaling.inverse[:p] / frame.scale[1:]
        self._mean = (scaling.shift[:p] - frame.shift[1:] + scaling.mean[:p]) * scaling.inverse[:p]
        self._curvature = 1.0  # the most that the blocks have together, as far as is known
        own = settings._replace(tol=max(1e-3 * settings.tol, 1e-15), max_iter=_DENSE_STEPS)
        self._dense = GramDescent(design.gram, np.zeros(len(design.dense)), own)

    def _at(self, theta: Array) -> _Iterate:
        beta = np.append(-np.einsum("i,i", theta, self._mean), theta * self._inverse)
        loss, _, (gradient,) = self._rows.evaluate(beta[None])
        count = self._rows.data.count
        correlation = (gradient[0] * self._mean - gradient[1:] * self._inverse) / count
        return _Iterate(theta, correlation, 2 * loss / count)

    def correlation(self, theta: Array) -> Array:
        return self._at(theta).correlation

    def follow(self, thetas: Array, units: Penalty, alphas: Array) -> tuple[Array, Array]:
        """As `GramDescent.follow`."""
        gaps = np.empty(len(alphas))
        steps = np.empty(len(alphas), np.int64)
        for i, alpha in enumerate(alphas.tolist()):
            if i:
                guess(thetas, alphas, i)
            thetas[i], gaps[i], steps[i] = self._solve(thetas[i].copy(), units.times(alpha))
        return gaps, steps

    def _solve(self, theta: Array, penalty: Penalty) -> tuple[Array, float, int]:
        settings = self.settings
        point = ahead = self._at(theta * (self._inverse > 0))
        slow = 0  # steps in a row
        last = np.inf
        gap = np.inf
        for steps in range(1, settings.max_iter + 1):
            theta, moved = self._step(ahead, penalty)
            new = self._at(theta)
            gap = duality_gap(theta, new.correlation, *penalty, settings.positive, new.squares)
            if gap <= settings.tol / 2:
                return theta, gap, steps
            step = theta - ahead.theta
            curvature = np.einsum("i,i", step, ahead.correlation - new.correlation)
            bound = 1.0 + len(self.design.slots)
            if curvature > _STABLE * self._curvature * moved and self._curvature < bound:
                self._curvature = min(curvature / max(moved, 1e-300), bound)
                continue
            change = theta - point.theta
            slow = (slow + 1) * bool(moved > last / 4 and np.einsum("i,i", step, change) > 0)
            share = slow / (slow + 3)
            correlation = new.correlation + share * (new.correlation - point.correlation)
            ahead = _Iterate(theta + share * change, correlation, new.squares) if slow else new
            point = new
            last = moved
        return theta, gap, settings.max_iter

    def _step(self, point: _Iterate, penalty: Penalty) -> tuple[Array, float]:
        """The new coefficients, and the sum over the blocks of the squared change in their fit."""
        design = self.design
        correlation = point.correlation
        if self._curvature > 1:
            correlation = correlation / self._curvature
            penalty = penalty.times(1 / self._curvature)
        theta = np.zeros(len(correlation))
        shared = self._mean, point.theta, correlation, *penalty, self.settings.positive, theta
        moved = sum(minimise_slot(columns, *shared) for columns in design.slots)
        if len(dense := design.dense):
            old = point.theta[dense]
            fitted = np.einsum("ij,j", design.gram, old)
            # The solver takes a target of at most unit norm.
            unit = abs((old * fitted).sum()) ** 0.5 + 1 + point.squares**0.5
            self._dense.target = (fitted + correlation[dense]) / unit
            own = (old.clip(0) if self.settings.positive else old) / unit
            self._dense.solve(own, Penalty(penalty.l1[dense] / unit, penalty.l2[dense]), 1.0)
            theta[dense] = own * unit
            moved += np.einsum("i,ij,j", theta[dense] - old, design.gram, theta[dense] - old)
        return theta, moved
