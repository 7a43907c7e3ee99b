"""Default grids of penalties. Each has a row for each problem, which may end in NaN."""

import numpy as np

from .._typing import Array

# An elastic net's grid reaches the alpha at which any column with this correlation would enter.
_LEAST_CORRELATION = 0.03
_LIGHT_RIDGE = 0.1  # and at which the L2 penalty is at most this share of a column's square


def ridge_grids(singular: Array, log_weight: Array | float, count: int | None) -> Array:
    """From where every coordinate is shrunk away to where none is touched. Zeros do not count."""
    rank = np.count_nonzero(singular, axis=1)
    with np.errstate(all="ignore"):
        top = 2 * np.log10(singular.max(axis=1, initial=0.0)) + 2
        bottom = 2 * np.log10(np.where(singular > 0, singular, np.inf).min(axis=1, initial=np.inf))
        bottom += np.minimum(np.log10(rank) - log_weight, 0.0) - 2
    top, bottom = np.where(rank > 0, np.clip([top, bottom], -290, 290), 0.0)[:, :, None]
    counts = np.where(rank[:, None] > 0, count or np.clip(4 * (top - bottom), 2, 100), 1).astype(
        int
    )
    steps = np.arange(counts.max())
    shares = np.where(steps < counts, steps / np.maximum(counts - 1, 1), np.nan)
    return 10.0 ** (top + (bottom - top) * shares)


def heaviest_penalties(l1: Array, l2: Array, varies: Array, rows: Array | int) -> Array:
    """The most that an alpha of one holds back any column which could enter."""
    weights = np.where(varies, np.maximum(l1 / _LEAST_CORRELATION, l2 / _LIGHT_RIDGE), np.inf)
    weights = np.pad(np.sort(weights, axis=1), [(0, 0), (1, 0)])
    # As many columns as there are rows fit all of them, and leave nothing to smaller ones.
    return weights[np.arange(len(weights)), np.minimum(np.count_nonzero(varies, axis=-1), rows)]


def reaching_small_columns(alphas: Array, heaviest: Array) -> Array:
    """Extend an elastic net's grids until neither penalty holds small columns back.

    Their start follows the largest column and the L1 penalty, which scales with y as the L2
    penalty does not. In between, the errors can be level for many decades.
    """
    if alphas.shape[1] < 2 or (alphas[:, 0] == alphas[:, 1]).any():
        return alphas
    ratio = alphas[:, :1] / alphas[:, 1:2]
    with np.errstate(all="ignore"):
        steps = np.fmax(np.log(alphas[:, -1:]) + np.log(heaviest[:, None]), 0.0) / np.log(ratio)
        counts = np.fmin(np.ceil(steps), 3 * alphas.shape[1])
        places = np.arange(1.0, 1 + counts.max())
        more = alphas[:, -1:] / ratio ** (places * np.maximum(1.0, steps / np.maximum(counts, 1)))
    return np.hstack([alphas, np.where(places > counts, np.nan, more)])
