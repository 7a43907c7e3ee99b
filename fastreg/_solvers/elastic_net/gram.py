"""Coordinate descent on a Gram matrix: the whole design's, or a working set's."""

import numpy as np

from ..._data.table import spans
from ..._kernels import descent, face, moments
from ..._machine import require_memory, run_tasks
from ..._typing import Array
from ..sums import Sums
from .exact import ExactDescent
from .scaling import ElasticNetSettings, Penalty, Scaling, reciprocal

_TASK_WORK = 2**17


class GramDescent:
    """Solves problems in turn on the leading block of `gram`, keeping the face's factor."""

    def __init__(
        self, gram: Array, target: Array, settings: ElasticNetSettings, threads: int = 1
    ) -> None:
        self.threads = threads
        self.gram = gram
        self.target = target
        self.settings = settings
        self.work = np.zeros((4, len(gram)))
        self.members = np.zeros(len(gram), np.int64)
        self.ridge = np.full(len(gram), -1.0)
        self.lower = np.zeros((0, 0))
        self.state = np.zeros(len(descent.STATE))

    def take_over(self, other: GramDescent, kept: Array) -> None:
        """Adopt the factor of `other`, whose coordinates `kept` are the first of this one."""
        size = int(other.state[descent.SIZE])
        self.members[:size] = np.searchsorted(kept, other.members[:size])
        self.ridge[: len(kept)] = other.ridge[kept]
        self.lower = other.lower
        self.state = other.state

    def solve(self, theta: Array, units: Penalty, alpha: float) -> tuple[float, int]:
        gaps, steps = self.follow(theta[None], units, np.array([alpha]))
        return gaps[0], int(steps[0])

    def follow(self, thetas: Array, units: Penalty, alphas: Array) -> tuple[Array, Array]:
        """Fill `thetas` from a guess at the first. Returns the gaps and the steps."""
        settings = self.settings
        state = self.state
        at = 0
        alphas = np.array(alphas, np.float64)
        sizes = np.array(units)
        results = np.empty((2, len(alphas)))
        state[descent.STEPS] = 0
        while at < len(alphas):
            wanted = int(state[descent.WANTED]) + face.SPARE_ROWS
            old = self.lower
            if state[descent.ASKED]:
                self._serve(thetas[at])
            if wanted > len(old):
                room = min(2 * wanted + 64, len(self.gram) + face.SPARE_ROWS) | 8  # odd in lines
                require_memory(8 * room * room, f"A fit with {wanted:,} active columns")
                self.lower = np.zeros((room, room))
                self.lower[: len(old), : len(old)] = old
            at = descent.follow(
                self.gram,
                self.target,
                thetas,
                sizes,
                alphas,
                at,
                settings.positive,
                settings.tol / 2,
                settings.max_iter,
                self.lower,
                self.members,
                self.ridge,
                self.work,
                state,
                np.empty(sizes.shape),
                results,
            )
        return results[0], results[1].astype(np.int64)

    def _serve(self, theta: Array) -> None:
        """Share out what the kernel has asked for. No result depends on the shares."""
        size, stop = (int(self.state[at]) for at in (descent.SIZE, descent.STOP))
        m = len(theta)

        def correlate(span: tuple[int, int]) -> None:
            descent.correlate(self.gram, self.target, theta, *span, self.work[3])

        def project(span: tuple[int, int]) -> None:
            factor = self.lower, self.members, self.ridge
            face.extend(self.gram, *factor, size + span[0], size + span[1], 0, size)

        if self.state[descent.ASKED] == descent.CORRELATIONS:
            tasks = min(self.threads, 1 + 4 * size * m // descent.SHARED_WORK)
            run_tasks(correlate, spans(m, -(-m // (8 * tasks)) * 8), tasks)
        else:
            tasks = self.threads
            run_tasks(project, spans(stop - size, -((size - stop) // (4 * tasks)) * 4), tasks)

    def correlation(self, theta: Array) -> Array:
        active = np.flatnonzero(theta)
        return self.target - np.einsum("i,ij", theta[active], self.gram[active])


class GramDesign:
    """A design known by its sums. `plain` ones have no more digits than its Gram matrix."""

    def __init__(self, sums: Sums, centred: bool, plain: bool = False, threads: int = 1) -> None:
        self._threads = threads
        self._sums = None if plain else sums
        self._centred = centred
        p = sums.d - 1
        self.scaling = Scaling.of_sums(sums, p, centred)
        scaling = self.scaling
        inverse = self.scaling.inverse
        squares = np.where(scaling.deviation > 0, sums.centred_squares[1:], 0.0)
        scale = scaling.deviation * inverse * reciprocal(np.sqrt(squares))
        lift = np.zeros(len(scale)) if centred else sums.mean_about(0 * sums.shift)[1:] * inverse
        self.products = np.empty((len(squares), p))

        def task(span: tuple[int, int]) -> None:
            moments.correlations(sums.values, scale, lift, *span, self.products)

        run_tasks(task, spans(len(squares), 8 + _TASK_WORK // (1 + p))[::-1], threads)

    def descent(self, target: int, settings: ElasticNetSettings) -> GramDescent:
        p = self.scaling.p
        return GramDescent(self.products[:p], self.products[p + target], settings, self._threads)

    def exact_descent(self, target: int) -> ExactDescent | None:
        if self._sums is None:
            return None
        varies = self.scaling.norm[: self.scaling.p] > 0
        return ExactDescent(self._sums, self._centred, target, varies)
