"""Offsets that no coefficients can reconcile with y, as when a logarithm was forgotten."""

from __future__ import annotations

import numpy as np

from ..._data.dataset import Dataset
from ..._kernels.elementary import LARGEST_POWER
from ..._typing import Array
from ..predict import Predictor, predict
from .families import LOGISTIC, POISSON, SOFTMAX, Family

_HARMLESS = 30.0  # offsets within this of zero cannot be what takes a score out of range


def _misfit(family: Family, scores: Array, y: Array) -> Array:
    """How far each row's scores lie on the wrong side of its y, on the scale of the link."""
    if family is SOFTMAX:
        return scores.max(axis=1) - scores[np.arange(len(y)), y.astype(np.int64)]
    if family is LOGISTIC:
        return (1 - 2 * y) * scores[:, 0]
    distance = np.abs(scores[:, 0] - np.log(np.where(y > 0, y, 1.0)))
    return np.where(y > 0, distance, scores[:, 0]) if family is POISSON else distance


def require_plausible_offsets(data: Dataset, family: Family, fit: Predictor) -> None:
    """Refuse a fit whose offsets leave some observed y with a likelihood that underflows."""
    if data.y.width == 1:
        return

    def task(part: Dataset) -> list[tuple[float, float, float]]:
        kept = slice(None) if part.kept is None else part.kept
        columns = part.y.read(0, part.y.n_rows)[0][:, kept]
        offsets = columns[1:].T
        worst = 0.0
        if np.abs(offsets).max() > _HARMLESS:
            scores = predict(part.X, fit, part.threads)[0][kept] + offsets
            worst = _misfit(family, scores, columns[0]).max()
        return [(worst, offsets.min(), offsets.max())]

    worst, least, most = np.transpose(data.fold(task))
    if not worst.max() < LARGEST_POWER:
        scale = "log odds" if family.classifies else "log of the mean: pass the log of an exposure"
        raise ValueError(
            f"offset runs from {least.min():g} to {most.max():g}, which makes some observed y "
            f"impossible under the best fit. It is added to the {scale}."
        )
