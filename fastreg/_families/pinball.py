"""The loss of a quantile. It has no curvature, so it is never compiled."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._typing import Array
from .family import Family
from .links import IDENTITY


@dataclass(frozen=True)
class Pinball(Family):
    quantiles: Array

    name = "pinball"
    link = IDENTITY
    has_dispersion = True

    def describe(self, outcomes: list[Any] | None) -> str:
        return f"quantile {self.quantiles[0]:g}" if len(self.quantiles) == 1 else "quantiles"

    def unit_deviance(self, y: Array, scores: Array) -> Array:
        """Twice the loss. The last axis is that of the quantiles, if there are several."""
        residuals = y - scores
        return np.abs(residuals) + residuals * (2 * self.quantiles - 1)
