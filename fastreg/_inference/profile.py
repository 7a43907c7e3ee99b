"""Profiles of a penalised likelihood: tests and intervals that need no normal approximation.

A profile is kept as *nodes*, (3, terms, nodes): the signed root z of twice the likelihood that is
lost, the term's value there, and its derivative by z. Unused nodes are NaN.
"""

import numpy as np
lazy from scipy.interpolate import CubicHermiteSpline

from .._solvers.firth import Jeffreys, Peaks
from .._typing import Array

_USUAL = 1.959963984540054  # for 95%
_FURTHEST = 4.5
_OTHERS = 1.0, 1.6448536269514722, 2.5758293035489004, 3.290526731491926
_STRAIGHT = 0.01  # the change of slope up to which no other nodes are needed
_SETTLED = 1e-8
_FAR = 6.0  # standard errors


class Profiler:
    """The terms are the products of the coefficients with the rows of `loadings`."""

    def __init__(self, solver: Jeffreys, peak: Peaks, loadings: Array, most_steps: int) -> None:
        self.solver = solver
        self.peak = peak
        self.loadings = loadings
        self.most_steps = most_steps
        self.estimate = np.einsum("ki,i", loadings, peak.theta[0])
        self.stderr = np.sqrt(np.einsum("ki,ij,kj->k", loadings, peak.inverse[0], loadings))

    def _moved(self, start: Peaks, held: Array, values: Array) -> Array:
        """The coefficients that a quadratic model at `start` expects at those `values`."""
        along = np.einsum(
            "kij,kj->ki",
            np.broadcast_to(start.inverse, (len(held), *start.inverse.shape[1:])),
            held,
        )
        lack = values - (start.theta * held).sum(axis=1)
        return start.theta + along * (lack / (along * held).sum(axis=1))[:, None]

    def _held_at(self, theta: Array, held: Array) -> tuple[Peaks, Array]:
        """The best fits with the terms as they are in `theta`, and the size of z for each."""
        found, steps = self.solver.maximise(theta, held, self.most_steps, _SETTLED)
        sizes = np.sqrt(np.maximum(2 * (self.peak.value - found.value), 0.0))
        return found, np.where(steps < self.most_steps, sizes, np.nan)

    def tests(self) -> Array:
        """z for each term against zero."""
        wald = self.estimate / self.stderr
        theta = self._moved(self.peak, self.loadings, np.zeros(len(wald)))
        theta[np.abs(wald) > _FAR] = 0.0
        sizes = self._held_at(theta, self.loadings)[1]
        return np.sign(wald) * sizes

    def nodes(self) -> Array:
        count = len(self.estimate)
        held = np.tile(self.loadings, (2, 1))
        signs = np.repeat([-1.0, 1.0], count)
        centre = np.array([np.zeros(count), self.estimate, self.stderr])
        found = [np.tile(centre, 2)]
        fits = [Peaks(*(np.repeat(own, 2 * count, axis=0) for own in self.peak))]

        def add(target: float, which: Array, tolerance: float) -> None:
            """By Newton's method on z, from the nearest node."""
            for _ in range(8):
                distances = np.nan_to_num(
                    np.abs(np.abs([x[0, which] for x in found]) - target), nan=np.inf
                )
                is_open = distances.min(axis=0) > tolerance
                which, nearest = which[is_open], distances.argmin(axis=0)[is_open]
                if not len(which):
                    return
                z, value, slope = np.array(found)[nearest, :, which].T
                value = value + (signs[which] * target - z).clip(-2.6, 2.6) * slope
                own = (
                    np.array([fits[k][field][j] for k, j in zip(nearest, which, strict=True)])
                    for field in range(4)
                )
                theta = self._moved(Peaks(*own), held[which], value)
                new, sizes = self._held_at(theta, held[which])
                along = np.einsum("kij,kj->ki", new.inverse, held[which])
                pull = (along * new.gradient).sum(axis=1) / (along * held[which]).sum(axis=1)
                found.append(np.full(found[0].shape, np.nan))
                found[-1][:, which] = signs[which] * sizes, value, -signs[which] * sizes / pull
                fits.append(Peaks(*map(np.empty_like, fits[0])))
                for old, values in zip(fits[-1], new, strict=True):
                    old[which] = values

        everything = np.arange(2 * count)
        add(_USUAL, everything, 0.003)
        bends = ~(np.abs(found[1][2] / found[0][2] - 1) < _STRAIGHT)
        for target in _OTHERS:
            add(target, everything[bends], 0.02)
        add(_FURTHEST, everything, 0.3)
        nodes = np.stack(found[1:], axis=2)
        centre[2] = np.nan  # the augmented information only bounds the curvature there
        return np.concatenate([nodes[:, :count], centre[:, :, None], nodes[:, count:]], axis=2)


def profile_bounds(nodes: Array, z: float) -> Array:
    """The values of each term at -z and z: (2, terms). They are NaN beyond the nodes."""
    bounds = np.full((2, nodes.shape[1]), np.nan)
    for j, (sizes, values, slopes) in enumerate(nodes.swapaxes(0, 1)):
        known = np.flatnonzero((slopes > 0) | (sizes == 0))
        order = known[np.unique(sizes[known], return_index=True)[1]]
        if len(order) < 3 or not sizes[order[0]] < 0 < sizes[order[-1]]:
            continue
        x, y, slopes = sizes[order], values[order], slopes[order]
        # At the estimate, the slope is the one that makes the second derivative continuous.
        at = int(np.abs(x).argmin())
        sides = [at - 1, at + 1]
        chords = (y[sides] - y[at]) / x[sides]
        slopes[at] = np.average(3 * chords - slopes[sides], weights=1 / np.abs(x[sides])) / 2
        bounds[:, j] = CubicHermiteSpline(x, y, slopes, extrapolate=False)([-z, z])
    return bounds
