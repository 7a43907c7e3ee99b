"""Offsets that no coefficients can reconcile with y, as when a logarithm was forgotten."""

import numpy as np

from ..._data.dataset import Dataset
from ..._families import Family
from ..._kernels.elementary import LARGEST_POWER
from ..predict import Predictor, predict

HARMLESS = 30.0  # offsets within this of zero cannot be what takes a score out of range


def require_plausible_offsets(data: Dataset, family: Family, fit: Predictor) -> None:
    """Refuse a fit whose offsets leave some observed y with a likelihood that underflows."""
    if not data.n_offsets:
        return

    def task(part: Dataset) -> list[tuple[float, float, float]]:
        kept = slice(None) if part.kept is None else part.kept
        offsets = part.kept_offsets()
        worst = 0.0
        if np.abs(offsets).max() > HARMLESS:
            scores = predict(part.X, fit, part.threads)[0][kept] + offsets
            worst = family.misfit(scores, part.y.column(0)[kept]).max()
        return [(worst, offsets.min(), offsets.max())]

    worst, least, most = np.transpose(data.fold(task))
    if not worst.max() < LARGEST_POWER:
        raise ValueError(
            f"offset runs from {least.min():g} to {most.max():g}, which makes some observed y "
            f"impossible under the best fit. It is added to the {family.link.scale}."
        )
