"""adelie, which needs NumPy 1 and so an environment of its own: make .venv-adelie."""

from functools import partial

import numpy as np

from ._estimators import THREAD_COUNTS
from ._settings import ladder


def _tolerances(fit, tolerances):
    for threads in THREAD_COUNTS:
        yield from ladder(f"n_threads={threads}", partial(fit, threads), "tol", tolerances)


def _path(X, family, alphas, threads, **settings):
    import adelie

    if not isinstance(X, np.ndarray):
        X = adelie.matrix.sparse(X, n_threads=threads)
    quiet = {"early_exit": False, "progress_bar": False}
    return adelie.grpnet(X, family, lmda_path=alphas, n_threads=threads, **quiet, **settings)


def lasso(data):
    import adelie

    def fit(threads, tol):
        family, alphas = adelie.glm.gaussian(data.y), data.options["alphas"]
        return _path(data.X, family, alphas, threads, intercept=False, tol=tol).betas.toarray().T

    is_path = len(data.options["alphas"]) > 1
    yield from _tolerances(fit, (1e-6, 1e-7, 1e-8, 1e-9) if is_path else (1e-4, 1e-5, 1e-6, 1e-7))


def logistic(data):
    import adelie

    def fit(threads, tol):
        family, alphas = adelie.glm.binomial(data.y * 1.0), [1 / data.options["C"] / len(data.y)]
        state = _path(X, family, alphas, threads, tol=tol, irls_tol=tol)
        return np.append(state.intercepts[-1], state.betas[-1].toarray())[:, None]

    if data.options.get("l1_ratio"):
        X = np.asfortranarray(data.X)
        yield from _tolerances(fit, (1e-4, 1e-5, 1e-6, 1e-7))
