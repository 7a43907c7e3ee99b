"""Choosing a classifier's C and l1_ratio."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.dataset import Dataset
from .._typing import Array
from .likelihood_cv import TunedLikelihood


@dataclass(frozen=True, kw_only=True)
class TunedClassifier(TunedLikelihood):
    Cs: Any
    chooses = "C", "l1_ratio"
    parameter = "C"

    def _grid(self, data: Dataset) -> tuple[Array, bool]:
        if isinstance(self.Cs, numbers.Integral):
            return np.geomspace(1e4, 1e-4, int(self.Cs)), False
        if self.Cs is not None:
            return 1 / np.unique(np.array(self.Cs, np.float64)), False
        sizes = self._column_sizes(data)
        # From where the penalty outweighs the largest column to where it spares the smallest.
        powers = [2] * bool((self.l1_ratios < 1).any()) + [1] * bool(self.l1_ratios.any())
        top = np.log10(data.total_weight) + max(power * sizes.max() for power in powers)
        bottom = min(power * sizes.min() for power in powers) - 1
        top, bottom = np.clip([max(top, bottom + 2), bottom], -290, 290)
        return np.logspace(top, bottom, int(np.clip(2 * (top - bottom), 10, 40))), True

    def _attributes(self, strength: float, strengths: Array, errors: Array) -> dict[str, Any]:
        return {"C_": 1 / strength, "Cs_": 1 / strengths, "scores_": -errors}
