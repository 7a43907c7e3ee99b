"""Fits that leave coefficients open still determine the fitted values of some rows.

Each keeps one solution, and one random combination of its null space. With probability one, a row
that the combination maps to zero is mapped to zero by the whole null space: it is *estimable*.
"""

from typing import NamedTuple

import numpy as np

from .._inference.basis import Basis
from .._kernels.lanes import OK, TOO_FEW_ROWS
from .._machine import by_pieces
from .._typing import Array
from .results import Results

_LEAST_TOLERANCE = 1e-12


def general_solutions(terms: Array, basis: Basis) -> Array:
    """As `lanes` writes them, for each row of intercept and coefficients."""
    null = basis.null
    system = basis.system
    sizes = np.exp2(system.magnitude(np.zeros(len(system.shift)))[1 : system.d]) * basis.mean_size
    lengths = np.abs(null.intercept) + (np.abs(null.coef) * sizes).sum(axis=1)
    weights = np.sqrt(np.arange(len(lengths)) + np.pi) / np.where(lengths > 0, lengths, 1.0)
    combined = (np.column_stack([null.intercept, null.coef]) * weights[:, None]).sum(axis=0)
    return np.hstack([terms, np.tile(combined, (len(terms), 1))])


class Deficient(NamedTuple):
    places: Array  # increasing, among all fits and targets with the targets varying fastest
    solutions: Array  # the intercept first
    nulls: Array  # likewise, and of about unit size on the fit's rows
    rounding: float  # of the fitted X

    @classmethod
    def of(cls, out: Results, rounding: float, has_powers: bool, threads: int) -> Deficient | None:
        """A polynomial's every fit keeps its solution, which is in centred powers."""
        status = out.status.T.ravel()

        def wanted(own: slice) -> Array:
            is_open = (status[own] != TOO_FEW_ROWS) & (status[own] != (-1 if has_powers else OK))
            return own.start + np.flatnonzero(is_open)

        places = np.concatenate(by_pieces(wanted, len(status), threads))
        if not len(places):
            return None
        fits, targets = np.divmod(places, len(out.status))
        general = out.general[targets, fits]
        kept = np.flatnonzero(general.any(axis=1))
        solutions, nulls = np.hsplit(general[kept], 2)
        return cls(places[kept], solutions, nulls, rounding) if len(kept) else None

    def of_fit(self, fit: int, targets: int) -> Deficient | None:
        """As if that were the only one."""
        own = self.places // targets == fit
        found = self.places[own] % targets, self.solutions[own], self.nulls[own]
        return Deficient(*found, self.rounding) if own.any() else None

    def predict(self, rows: Array, places: Array, rounding: float, out: Array) -> None:
        """Fill `out`, (rows, targets), for those of the rows whose `places` are among these."""
        found = np.searchsorted(self.places, places).clip(max=len(self.places) - 1)
        which = np.nonzero(self.places[found] == places)
        own = found[which]
        rows = np.insert(rows[which[0]], 0, 1.0, axis=1)
        parts = rows * self.nulls[own]
        tolerance = max(_LEAST_TOLERANCE, 32 * max(rounding, self.rounding))
        estimable = np.abs(parts.sum(axis=1)) <= tolerance * (1 + np.abs(parts).sum(axis=1))
        out[which] = np.where(estimable, (rows * self.solutions[own]).sum(axis=1), np.nan)
