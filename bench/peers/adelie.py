"""adelie, which needs NumPy 1 and so an environment of its own: make .venv-adelie."""

import os
from functools import partial

import numpy as np


def lasso(data):
    import adelie

    def path(threads):
        X = data.X
        if not isinstance(X, np.ndarray):
            X = adelie.matrix.sparse(X, n_threads=threads)
        state = adelie.grpnet(
            X, adelie.glm.gaussian(data.y), lmda_path=data.options["alphas"], intercept=False,
            early_exit=False, progress_bar=False, n_threads=threads,
        )  # fmt: skip
        return state.betas.toarray().T

    yield from (partial(path, threads) for threads in {1, os.cpu_count()})


def logistic(data):
    import adelie

    def fit(threads):
        state = adelie.grpnet(
            X, adelie.glm.binomial(data.y * 1.0), lmda_path=[1 / data.options["C"] / len(data.y)],
            early_exit=False, progress_bar=False, n_threads=threads,
        )  # fmt: skip
        return np.append(state.intercepts[-1], state.betas[-1].toarray())[:, None]

    if data.options.get("l1_ratio"):
        X = np.asfortranarray(data.X)
        yield from (partial(fit, threads) for threads in {1, os.cpu_count()})
