"""One adapter for each contender.

An adapter has a function for each task that it can do. The function takes the job's data and
yields one call for each setting worth trying; the fastest accurate one counts. A call returns a
fitted estimator, or what `bench.accuracy` expects. Libraries are imported inside the functions, so
any may be missing.
"""

from typing import Any, NamedTuple


class Timed(NamedTuple):
    """A result from a peer in another language, which timed itself."""

    seconds: float
    result: Any


TITLES = {
    "ours": "fastreg",
    "scikit_learn": "scikit-learn",
    "intelex": "scikit-learn-intelex",
    "statsmodels": "statsmodels",
    "pyfixest": "pyfixest",
    "lstsq": "numpy.linalg.lstsq",
    "normal_equations": "normal equations",
    "glum": "glum",
    "celer": "celer",
    "skglm": "skglm",
    "adelie": "adelie",
    "glmnet": "glmnet",
    "polars_ols": "polars-ols",
    "polars_ds": "polars-ds",
}
