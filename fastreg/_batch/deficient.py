"""Fits that leave coefficients open still determine the fitted values of some rows.

Each keeps one solution, and one random combination of its null space. With probability one, a row
that the combination maps to zero is mapped to zero by the whole null space: it is *estimable*.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._inference.basis import Basis
from .._records import Status
from .._solvers.predict import Predictor
from .._typing import Array
from .setting import Results

_LEAST_TOLERANCE = 1e-12


def general_solution(predictor: Predictor, basis: Basis) -> Array:
    """As `lanes` writes it."""
    null = basis.null
    system = basis.system
    sizes = np.exp2(system.magnitude(np.zeros(len(system.shift)))[1 : system.d]) * basis.mean_size
    lengths = np.abs(null.intercept) + (np.abs(null.coef) * sizes).sum(axis=1)
    weights = np.sqrt(np.arange(len(lengths)) + np.pi) / np.where(lengths > 0, lengths, 1.0)
    combined = (np.column_stack([null.intercept, null.coef]) * weights[:, None]).sum(axis=0)
    return np.concatenate([predictor.intercept, predictor.coef[0], combined])


class Deficient(NamedTuple):
    places: Array  # increasing, among all fits and targets with the targets varying fastest
    solutions: Array  # the intercept first
    nulls: Array  # likewise, and of about unit size on the fit's rows
    rounding: float  # of the fitted X

    @classmethod
    def of(cls, out: Results, order: Array | None, rounding: float) -> Deficient | None:
        """`order` gives each result's place among the fits."""
        if not out.status.any():
            return None
        targets, fits = np.nonzero((out.status != Status.OK) & (out.status != Status.TOO_FEW_ROWS))
        solutions, nulls = np.hsplit(out.general[targets, fits], 2)
        places = (fits if order is None else order[fits]) * len(out.status) + targets
        kept = np.flatnonzero(nulls.any(axis=1))
        kept = kept[np.argsort(places[kept])]
        return cls(places[kept], solutions[kept], nulls[kept], rounding) if len(kept) else None

    def predict(self, rows: Array, fits: Array, rounding: float, out: Array) -> None:
        """Fill `out`, (rows, targets), for those of the rows whose fit is one of these."""
        places = fits[:, None] * out.shape[1] + np.arange(out.shape[1])
        found = np.searchsorted(self.places, places).clip(max=len(self.places) - 1)
        which = np.nonzero(self.places[found] == places)
        own = found[which]
        rows = np.insert(rows[which[0]], 0, 1.0, axis=1)
        parts = rows * self.nulls[own]
        tolerance = max(_LEAST_TOLERANCE, 32 * max(rounding, self.rounding))
        estimable = np.abs(parts.sum(axis=1)) <= tolerance * (1 + np.abs(parts).sum(axis=1))
        out[which] = np.where(estimable, (rows * self.solutions[own]).sum(axis=1), np.nan)
