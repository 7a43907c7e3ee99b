"""Held-out errors of ridge fits."""

import numpy as np

from .._typing import Array
from .folds import Fold
from .least_squares import LeastSquaresSettings, solve
from .predict import Predictor
from .routes import fit_rows
from .sums import Sums


def ridge_errors(
    fold: Fold, settings: LeastSquaresSettings, alphas: Array, threads: int, troubles: list[str]
) -> Array:
    """The fold's mean squared errors, (alphas, targets). Each fit adds to `troubles`."""
    train = fold.train
    k = train.n_targets if isinstance(train, Sums) else train.y.width
    fits = []
    for alpha in alphas:
        own = settings._replace(alpha=np.full(k, alpha) if alpha else None)
        solution = (
            solve(train, own, threads) if isinstance(train, Sums) else fit_rows(train, own)[0]
        )
        fits.append(solution.predictor)
        troubles.append(solution.trouble)
    coef, intercept, centres, level = map(np.array, zip(*fits, strict=True))
    level += np.einsum("atj,aj->at", coef, centres[0] - centres)
    paths = (Predictor(coef[:, t], intercept[:, t], centres[0], level[:, t]) for t in range(k))
    return np.column_stack([fold.mean_squares(path, t) for t, path in enumerate(paths)])
