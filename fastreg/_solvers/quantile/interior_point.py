"""The linear program of a quantile, on rows that are held as a matrix.

This is the Frisch-Newton method of Portnoy and Koenker (1997), with Mehrotra's corrector. Each row
has a *share* from 0 to 1, which ends as 1 if the row lies above the fit and as 0 if it lies below.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from ..._typing import Array
from ..lapack import checked, cholesky_or_none

_GAP = 1e-11  # for each row, over a usual residual
_ROUNDING = 1e-15  # likewise, over a usual y
_BOUNDARY = 0.99995  # the share of the way to it that a step may go
_DEPENDENT = 1e-14


class Optimum(NamedTuple):
    beta: Array
    slopes: Array  # of each row's loss: its share, less one, plus the quantile
    resolution: float  # a residual that cannot be told from zero
    steps: int
    converged: bool


def _gram(Z: Any, weights: Array) -> Array:
    if sparse.issparse(Z):
        return (Z.T @ Z.multiply(weights[:, None])).toarray()
    rooted = Z.T * np.sqrt(weights)
    return rooted @ rooted.T


def _whitened(Z: Any) -> tuple[Any, Any]:
    """Z times a matrix, and that matrix. Dense columns become orthonormal, and others unit."""
    norms = np.sqrt((Z * Z).sum(axis=0))
    scale = sparse.diags_array(1 / np.where(norms > 0, norms, 1.0))
    if sparse.issparse(Z):
        return (Z @ scale).tocsr(), scale
    triangle, order = linalg.qr(Z * scale.diagonal(), mode="r", pivoting=True, check_finite=False)
    rank = np.count_nonzero(np.abs(triangle.diagonal()) > _DEPENDENT)
    change = np.zeros((Z.shape[1], rank))
    change[order[:rank]] = linalg.solve_triangular(triangle[:rank, :rank], np.eye(rank))
    change *= scale.diagonal()[:, None]
    return (change.T @ Z.T).T, change


def _damped_factor(gram: Array) -> Array:
    """Where the optimum is not unique, the matrix ends up singular."""
    diagonal = gram.diagonal() + (gram.diagonal() == 0)
    damping = 1e-15
    while (upper := cholesky_or_none(gram + np.diag(damping * diagonal))) is None:
        damping *= 100
        if damping > 1:
            raise ValueError("The linear program overflows. Rescale y or the weights.")
    return upper


def _reach(values: Array, moves: Array) -> float:
    """How much of the moves keeps all values positive."""
    return min(1.0, _BOUNDARY / max(-(moves / values).min(), 1e-300))


def _usual(sizes: Array) -> float:
    own = sizes[:: 1 + len(sizes) // 256]
    own = np.sort(own[own > 0] if own.any() else sizes[sizes > 0])
    return float(own[len(own) // 2]) if len(own) else 0.0


def _on_vertex(Z: Any, residuals: Array, near: float) -> Array:
    """A last move, which takes the `near` residuals to zero unless it changes another's sign."""
    is_basic = np.abs(residuals) < near
    basic = Z[np.flatnonzero(is_basic)]
    gram = _gram(basic, np.ones(basic.shape[0]))
    move = linalg.lstsq(gram, basic.T @ residuals[is_basic], 1e-13, lapack_driver="gelsy")[0]
    new = residuals - Z @ move
    is_exact = np.abs(new[is_basic]).sum() <= 0.01 * np.abs(residuals[is_basic]).sum()
    return move * (is_exact and (new * residuals > 0)[~is_basic].all())


def minimise_pinball(Z: Any, y: Array, quantile: float, size: float, most_steps: int) -> Optimum:
    """Rows come multiplied by their weights. `size` is that of the numbers that y came from.

    The caller keeps BLAS quiet.
    """
    Z, change = _whitened(Z)
    n, d = Z.shape
    beta = np.zeros(d)
    usual = _usual(np.abs(y))
    if not (usual and d):
        slopes = np.where(y == 0, 0.0, quantile - (y < 0))
        return Optimum(change @ beta, slopes, 0.0, 0, True)
    # Each share and what it lacks of one; and the residual's parts below and above the fit.
    shares = np.repeat([[1 - quantile], [quantile]], n, axis=1)
    parts = np.maximum([-y, y], 0.0) + usual
    signs = np.array([[1.0], [-1.0]])
    target = Z.T @ shares[0]
    residuals = y
    floor = _ROUNDING * max(size, usual)
    steps = 0
    while (gap := np.vdot(shares, parts) / n) > _GAP * usual + floor and steps < most_steps:
        ratios = parts / shares
        weights = 1 / (ratios[0] + ratios[1])
        upper = _damped_factor(_gram(Z, weights))
        centring = np.zeros((2, 1))
        for is_corrector in (False, True):
            pull = residuals + centring[0] - centring[1]
            move = checked("dpotrs", upper, Z.T @ (shares[0] + weights * pull) - target)[0]
            share_moves = signs * (weights * (pull - Z @ move))
            part_moves = centring - parts - ratios * share_moves
            primal, dual = _reach(shares, share_moves), _reach(parts, part_moves)
            if not is_corrector:
                left = np.vdot(shares + primal * share_moves, parts + dual * part_moves) / n
                centring = (gap / 2 * (left / gap) ** 3 - share_moves * part_moves) / shares
        shares += primal * share_moves
        parts += dual * part_moves
        beta += dual * move
        residuals = y - Z @ beta
        usual = _usual(np.abs(residuals))
        steps += 1
    beta += _on_vertex(Z, residuals, (gap * (usual + floor / _GAP)) ** 0.5)
    resolution = 100 * (_GAP * usual + floor)
    return Optimum(change @ beta, shares[0] - (1 - quantile), resolution, steps, steps < most_steps)
