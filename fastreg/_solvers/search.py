"""Choosing a penalty by its errors, on a grid that grows while its edge is still improving."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._typing import Array

_FLAT = 1e-6  # a relative change in the error that is not worth another decade
MOST_DECADES = 40
_SQUARABLE = 1e140  # leaves room in float64 for a square times the number of rows


def require_squarable(sizes: Array, name: str) -> None:
    """Errors go as the square of y, and useful L2 penalties as the square of X."""
    sizes = sizes[sizes > 0]
    if len(sizes) and (sizes.min() > _SQUARABLE or sizes.max() < 1 / _SQUARABLE):
        raise ValueError(
            f"{name} varies by about {sizes.max():.0e}, and cross-validation needs its square, "
            f"which float64 cannot hold. Rescale {name}."
        )


# The next three take a row for each problem, whose decreasing alphas may end in NaN.


def chosen_places(mean: Array, error: Array | None) -> Array:
    """The best alpha's; or that of the largest within the best one's standard `error` of it."""
    best = np.where(np.isnan(mean), np.inf, mean).argmin(axis=1)
    if error is None:
        return best
    return (mean <= (mean + error)[np.arange(len(best)), best, None]).argmax(axis=1)


def open_edges(alphas: Array, mean: Array) -> Array:
    """-1 or 1 if the smallest or largest alpha is best and the curve has not levelled off."""
    rows = np.arange(len(mean))
    last = np.count_nonzero(alphas >= 0, axis=1) - 1
    best = chosen_places(mean, None)
    side = (best == 0).astype(np.int64) - (best == last)
    least = mean[rows, best]
    is_exact = (least >= 0) & (least <= 1e-20 * np.fmax.reduce(mean, axis=1))
    with np.errstate(all="ignore"):
        ratio = alphas[rows, best] / np.maximum(alphas[rows, best + side], 1e-300)
        falls = mean[rows, best + side] - least > _FLAT * np.abs(np.log10(ratio) * least)
    return side * (falls & ~is_exact)


def next_decade(first: Array, alphas: Array, sides: Array) -> Array:
    """The values beyond `alphas` on the given side, spaced as the `first` grid was."""
    ratio = first[:, :1] / first[:, 1:2]
    most = np.count_nonzero(first >= 0, axis=1)[:, None]
    counts = np.minimum(np.ceil(1 / np.log10(ratio) - 1e-6), most)  # often whole but for rounding
    steps = np.arange(1.0, 1 + counts.max())
    lower = np.fmin.reduce(alphas, axis=1)[:, None] / ratio**steps
    higher = alphas[:, :1] * ratio ** (counts + 1 - steps)
    return np.where(steps > counts, np.nan, np.where(sides[:, None] < 0, lower, higher))


def fold_error(errors: Array) -> Array | None:
    """The standard error of the mean over the folds, which are the last axis."""
    folds = errors.shape[-1]
    return np.std(errors, axis=-1, ddof=1) / folds**0.5 if folds > 1 else None


class Curve(NamedTuple):
    alphas: Array  # decreasing
    errors: Array  # (alphas, folds, targets); lower is better

    @property
    def mean(self) -> Array:
        return self.errors.mean(axis=(1, 2))

    def choose(self, rule: str, spread: Array | None = None) -> int:
        """For "1se" the error is that over folds, unless `spread` gives it for each alpha."""
        if rule == "1se" and spread is None:
            spread = fold_error(self.errors.mean(axis=2))
        return int(chosen_places(self.mean[None], spread if rule == "1se" else None)[0])

    def open_edge(self) -> int:
        return int(open_edges(self.alphas[None], self.mean[None])[0])


def search(alphas: Array, errors_at: Callable[[Array], Array], sides: tuple[int, ...]) -> Curve:
    """The curve on a geometric grid, extended a decade at a time on the given open `sides`."""
    curve = Curve(alphas, errors_at(alphas))
    for _ in range(MOST_DECADES):
        side = curve.open_edge()
        if side not in sides:
            break
        more = next_decade(alphas[None], curve.alphas[None], np.array([side]))[0]
        pieces = [curve, Curve(more, errors_at(more))][::-side]
        curve = Curve(*map(np.concatenate, zip(*pieces, strict=True)))
    return curve
