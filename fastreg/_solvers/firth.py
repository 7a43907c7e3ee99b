"""Firth's logistic regression: the likelihood plus half the log determinant of its information.

The penalty acts as if each row had more trials, as many as its leverage, and half of them were
successes. The information of those *augmented* rows bounds the curvature, and makes the steps.
Many fits go side by side, since a profile needs a few for each term.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from .._data.table import spans
from .._machine import map_tasks, quiet_blas
from .._typing import Array

_BLOCK_NUMBERS = 2**17
_HELD_NUMBERS = 2**21  # so many of the design are read just once
_LEAST_ROWS = 256
_TASKS = 32
_SETTLED = 1e-13  # twice the gain that is left
_LEAST_LENGTH = 1e-9


class Peaks(NamedTuple):
    """For each fit."""

    theta: Array  # the coefficients of the functions
    value: Array
    gradient: Array
    inverse: Array  # of the augmented information


class Jeffreys:
    """On `functions` of a span of rows, (rank, rows), which are orthonormal under the weights."""

    def __init__(
        self,
        functions: Callable[[int, int], Array],
        y: Array,
        weights: Array,
        offset: Array,
        threads: int,
    ) -> None:
        self.counted = weights > 0
        self.y, self.weights, self.offset = (
            np.where(self.counted, x, 0.0) for x in (y, weights, offset)
        )
        self.threads = threads
        self._functions = functions
        self._held = None
        n = len(y)
        with quiet_blas(0):
            self.rank = len(functions(0, 1))
            self._held = self._block(0, n) if n * self.rank <= _HELD_NUMBERS else None
            peaks = (np.abs(self._block(*x)).max(axis=1) for x in spans(n, _BLOCK_NUMBERS // 16))
            self._sizes = np.max(list(peaks), axis=0)

    def _block(self, start: int, stop: int) -> Array:
        if self._held is not None:
            return self._held[:, start:stop]
        return np.where(self.counted[start:stop], self._functions(start, stop), 0.0)

    def _fold(
        self, theta: Array, task: Callable[[slice, Array, Array, slice], list[Array]]
    ) -> list[Array]:
        """The sums over the rows of task(rows, functions, scores, fits), for all fits."""
        n = len(self.y)
        count = max(1, _BLOCK_NUMBERS // (self.rank * min(n, _LEAST_ROWS)))
        depth = max(_LEAST_ROWS, _BLOCK_NUMBERS // (self.rank * min(count, len(theta))))
        groups = [slice(*own) for own in spans(len(theta), count)]
        row_spans = spans(n, depth * -(-n * len(groups) // (depth * _TASKS)))

        def of_rows(item: tuple[slice, tuple[int, int]]) -> list[Array]:
            fits, (top, end) = item
            totals: list[Array] = []
            for start in range(top, end, depth):
                own = slice(start, min(start + depth, end))
                block = self._block(own.start, own.stop)
                found = task(own, block, theta[fits] @ block + self.offset[own], fits)
                totals = list(map(np.add, totals, found, strict=True)) if totals else found
            return totals

        with quiet_blas(0):  # the tasks are the threads
            parts = map_tasks(
                of_rows, [(x, own) for x in groups for own in row_spans], self.threads
            )
        by_group = (parts[slice(*own)] for own in spans(len(parts), len(row_spans)))
        totals = [[sum(own) for own in zip(*group, strict=True)] for group in by_group]
        return [np.concatenate(own) for own in zip(*totals, strict=True)]

    @staticmethod
    def _grams(block: Array, weights: Array) -> Array:
        rank = len(block)
        return ((weights[:, None] * block).reshape(-1, block.shape[1]) @ block.T).reshape(
            -1, rank, rank
        )

    def _likelihoods(self, theta: Array) -> tuple[Array, Array]:
        """With their penalties; and for each a matrix whose square is the inverse information."""

        def task(own: slice, block: Array, scores: Array, _: slice) -> list[Array]:
            sizes = np.abs(scores)
            odds = np.exp(-sizes)
            losses = np.log1p(odds) + sizes / 2 + scores * (0.5 - self.y[own])
            weights = self.weights[own]
            return [losses @ weights, self._grams(block, weights * odds / (1 + odds) ** 2)]

        losses, information = self._fold(theta, task)
        with quiet_blas(0):
            values, vectors = np.linalg.eigh(information)
        values = np.maximum(values, 1e-16 * values[:, -1:] + 1e-300)
        roots = vectors.swapaxes(1, 2) / np.sqrt(values)[:, :, None]
        return np.log(values).sum(axis=1) / 2 - losses, roots

    def _leverages(self, own: slice, block: Array, variances: Array, roots: Array) -> Array:
        white = (roots.reshape(-1, self.rank) @ block).reshape(len(roots), self.rank, -1)
        return np.einsum("kji,kji->ki", white, white) * variances * self.weights[own]

    def at(self, theta: Array) -> Peaks:
        value, roots = self._likelihoods(theta)

        def task(own: slice, block: Array, scores: Array, fits: slice) -> list[Array]:
            odds = np.exp(-np.abs(scores))
            larger = 1 / (1 + odds)
            variances = odds * larger * larger
            excess = np.copysign(larger - 0.5, scores)  # of the probability over a half
            trials = self.weights[own] + self._leverages(own, block, variances, roots[fits])
            pulls = self.weights[own] * (self.y[own] - 0.5) - trials * excess
            return [pulls @ block.T, self._grams(block, trials * variances)]

        gradient, augmented = self._fold(theta, task)
        augmented += (
            np.eye(self.rank) * (1e-15 * np.einsum("kii->k", augmented) + 1e-150)[:, None, None]
        )
        with quiet_blas(0):
            return Peaks(theta, value, gradient, np.linalg.inv(augmented))

    def leverages(self, theta: Array) -> Array:
        """Of each row, for one fit."""
        roots = self._likelihoods(theta[None])[1]
        out = np.empty(len(self.y))

        def task(own: slice, block: Array, scores: Array, _: slice) -> list[Array]:
            variances = special.expit(scores) * special.expit(-scores)
            out[own] = self._leverages(own, block, variances, roots)[0]
            return []

        self._fold(theta[None], task)
        return out

    def maximise(
        self, theta: Array, held: Array | None, most_steps: int, settled: float = _SETTLED
    ) -> tuple[Peaks, Array]:
        """From each row of `theta`, keeping its product with that of `held`. And the steps."""
        best = self.at(theta.copy())
        steps = np.zeros(len(theta), np.int64)
        lengths = np.ones(len(theta))
        own = np.arange(len(theta))
        while len(own):
            moves = np.einsum("kij,kj->ki", best.inverse[own], best.gradient[own])
            if held is not None:
                along = np.einsum("kij,kj->ki", best.inverse[own], held[own])
                moves -= along * (_dots(moves, held[own]) / _dots(along, held[own]))[:, None]
            is_open = (_dots(moves, best.gradient[own]) > settled) & (steps[own] < most_steps)
            is_open &= lengths[own] > _LEAST_LENGTH
            best.value[own[~is_open]] += _dots(moves, best.gradient[own])[~is_open] / 2
            best.theta[own[~is_open]] += (moves * lengths[own, None])[~is_open]
            own, moves = own[is_open], moves[is_open]
            if not len(own):
                break
            reach = np.einsum("ki,i", np.abs(moves), self._sizes)  # bounds the change in any score
            limits = np.minimum(1.0, (8 + 2 * self.rank) / reach)
            trial = self.at(best.theta[own] + moves * (lengths[own] * limits)[:, None])
            gains = trial.value >= best.value[own] - 1e-13 * np.abs(best.value[own])
            for old, new in zip(best, trial, strict=True):
                old[own[gains]] = new[gains]
            lengths[own] = np.where(gains, 1.0, lengths[own] / 4)
            steps[own] += 1
        return best, steps


def _dots(a: Array, b: Array) -> Array:
    return np.einsum("ki,ki->k", a, b)
