"""Choosing a penalty by its errors, on a grid that grows while its edge is still improving."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._typing import Array

_FLAT = 1e-6  # a relative change in the error that is not worth another decade
_MOST_DECADES = 40
_SQUARABLE = 1e140  # leaves room in float64 for a square times the number of rows


def require_squarable(sizes: Array, name: str) -> None:
    """Errors go as the square of y, and useful L2 penalties as the square of X."""
    sizes = sizes[sizes > 0]
    if len(sizes) and (sizes.min() > _SQUARABLE or sizes.max() < 1 / _SQUARABLE):
        raise ValueError(
            f"{name} varies by about {sizes.max():.0e}, and cross-validation needs its square, "
            f"which float64 cannot hold. Rescale {name}."
        )


class Curve(NamedTuple):
    alphas: Array  # decreasing
    errors: Array  # (alphas, folds, targets); lower is better

    @property
    def mean(self) -> Array:
        return self.errors.mean(axis=(1, 2))

    def choose(self, rule: str, spread: Array | None = None) -> int:
        """The best alpha's place; for "1se" the largest alpha within a standard error of it.

        The error is that of the mean over folds, unless `spread` gives it for each alpha.
        """
        best = int(np.argmin(self.mean))
        folds = self.errors[:, :, :].mean(axis=2)
        if rule == "min" or (spread is None and folds.shape[1] < 2):
            return best
        error = (
            np.std(folds[best], ddof=1) / folds.shape[1] ** 0.5 if spread is None else spread[best]
        )
        return int(np.argmax(self.mean <= self.mean[best] + error))

    def open_edge(self) -> int:
        """-1 or 1 if the smallest or largest alpha is best and the curve has not levelled off."""
        mean = self.mean
        if len(mean) < 2 or 0 <= mean.min() <= 1e-20 * mean.max():
            return 0
        for side, edge, inner in ((-1, -1, -2), (1, 0, 1)):
            if np.argmin(mean) == edge % len(mean) and self.alphas[edge] > 0:
                decades = abs(np.log10(self.alphas[edge] / max(self.alphas[inner], 1e-300)))
                return side if mean[inner] - mean[edge] > _FLAT * decades * abs(mean[edge]) else 0
        return 0


def search(alphas: Array, errors_at: Callable[[Array], Array], sides: tuple[int, ...]) -> Curve:
    """The curve on a geometric grid, extended a decade at a time on the given open `sides`."""
    curve = Curve(alphas, errors_at(alphas))
    for _ in range(_MOST_DECADES):
        side = curve.open_edge()
        if side not in sides:
            break
        ratio = alphas[0] / alphas[1]
        factors = ratio ** np.arange(1.0, 1 + min(np.ceil(1 / np.log10(ratio)), len(alphas)))
        more = curve.alphas[-1] / factors if side < 0 else curve.alphas[0] * factors[::-1]
        pieces = [curve, Curve(more, errors_at(more))][::-side]
        curve = Curve(*map(np.concatenate, zip(*pieces, strict=True)))
    return curve
