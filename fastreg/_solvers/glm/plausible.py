"""Fits that are refused: for offsets whose logarithm was forgotten, or for means out of range."""

import numpy as np

from ..._data.dataset import Dataset
from ..._families import ExponentialFamily, Family, OutOfRange
from ..._kernels.elementary import LARGEST_POWER
from ..._typing import Array
from ..predict import Predictor, predict
from .fit import Maximum

_AT_EDGE = 1e-5  # a distance from it, over the mean one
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


def require_inner_means(data: Dataset, family: Family, fit: Maximum) -> None:
    """Refuse a fit that only the edge of the means' range has stopped."""
    if not (isinstance(family, ExponentialFamily) and family.is_bounded):
        return
    edges = [edge for edge in family.reach if edge not in family.link.means]

    def task(part: Dataset) -> list[Array]:
        kept = slice(None) if part.kept is None else part.kept
        scores = predict(part.X, fit.predictor, part.threads)[0][kept]
        means = family.link.inverse(scores + part.kept_offsets() if part.n_offsets else scores)
        distances = np.abs(means - edges)
        is_free = family.is_at_edge(part.y.column(0)[kept])  # other rows keep their own distance
        return [np.array([distances[is_free].min(axis=0, initial=np.inf), distances.sum(axis=0)])]

    least, totals = np.swapaxes(data.fold(task), 0, 1)
    shares = least.min(axis=0) / totals.sum(axis=0) * data.count
    if shares.min() < (_AT_EDGE if fit.converged else 100 * _AT_EDGE):
        raise OutOfRange(
            f"Under the {family.link_name} link the best fit would take some means beyond "
            f"{edges[shares.argmin()]:g}, outside the range of a {family.title} mean. Use the "
            "family's default link, which keeps them within it."
        )
