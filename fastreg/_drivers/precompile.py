"""`precompile`."""

import itertools
import warnings

import numpy as np
from scipy import sparse

from .._batch.condensed import Condensed
from .._batch.timeline import Timeline
from .._batch.windows import Windows
from .._data.arguments import Arguments
from .._data.columns import Factor
from .._data.dummies import term_part
from .._data.groups import Groups
from .._data.table import Table, frozen
from .._estimators.bayesian import BayesianRidge
from .._estimators.elastic_net import Lasso, lasso_path
from .._estimators.elastic_net_cv import LassoCV
from .._estimators.least_squares import LinearRegression, Ridge
from .._estimators.logistic import LogisticRegression
from .._estimators.polynomial import PolynomialRegression
from .._estimators.ridge_cv import RidgeCV
from .._estimators.sgd import SGDRegressor
from .._families import (
    Binomial,
    Gamma,
    Gaussian,
    Huber,
    NegativeBinomial,
    Poisson,
    TiltedHuber,
    Tweedie,
)
from .._kernels import clusters, text
from .._kernels.pack import reader
from .._resampling.draws import Draws
from .._solvers.elastic_net.coded import CodedDesign
from .._solvers.elastic_net.path import solve_path
from .._solvers.elastic_net.scaling import ElasticNetSettings
from .._solvers.gather import gather
from .bootstrap import bootstrap
from .groups import fit_groups
from .rolling import fit_rolling
from .scan import fit_scan

_USUAL_FAMILIES = (
    *(Binomial(link_name=name) for name in ("logit", "probit", "cloglog")),
    Gaussian(link_name="identity"),
    NegativeBinomial(theta=1.0),
    Tweedie(power=1.5),
)


def precompile() -> None:
    """Compile every kernel into the disk cache, so that no later call waits for the compiler.

    It takes about a minute, or a second if the cache is full. The cache serves one type of CPU.
    A `GLM` with an unusual link still compiles that, in a quarter of a second.
    """
    for dtype in "?bhiqBHIQfd":
        reader(np.dtype(dtype), False)
    for family in (Gamma(), Huber(), Poisson(), TiltedHuber(1.0), *_USUAL_FAMILIES):
        _ = family.compiled
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        _fit_everything()


def _fit_everything() -> None:
    rng = np.random.default_rng(0)
    X = rng.random((300, 3))
    y = rng.random(300)
    rows = np.arange(300)
    labels = rows % 2
    thin = sparse.random_array((300, 3000), density=0.01, format="csr", rng=rng)
    plain = LinearRegression()
    for model in (
        BayesianRidge(),
        LassoCV(),
        RidgeCV(),
        PolynomialRegression(),
        SGDRegressor(verbose=False),
    ):
        model.fit(X, y).predict(X)
    LinearRegression(cov_type="HAC").fit(X, y).summary()
    plain.fit(X, y, clusters=np.column_stack([rows % 7 / 3, rows * 1e10])).summary()
    LogisticRegression().fit(X, labels).predict_proba(X)
    LogisticRegression().fit(X, rows % 3)
    for wide in (rng.random((300, 400)), thin):
        lasso_path(wide, y, alphas=5, sample_weight=y)
    for model in (Ridge(), LogisticRegression(), SGDRegressor(batch_size=8, verbose=False)):
        model.fit(thin, labels)
    plain.fit(thin[:, :200], y)
    LogisticRegression().fit(sparse.hstack([X, thin]), labels)
    for method, own in itertools.product(("pairs", "residual", "wild"), (None, rows % 30)):
        bootstrap(plain, X, y, n_resamples=2, verbose=False, method=method, clusters=own)  # type: ignore[arg-type]
    bootstrap(
        LinearRegression(weight_type="frequency"),
        X,
        y,
        sample_weight=1 + labels,
        n_resamples=2,
        verbose=False,
    )
    robust = LinearRegression(cov_type="HAC")
    robust.fit(X, rng.random((300, 8)))
    for model in (plain, LogisticRegression(C=np.inf)):
        fit_scan(model, X, labels, y[:, None], verbose=False)
    for model in (robust, Lasso(0.01), RidgeCV(), LogisticRegression()):
        fit_groups(model, np.asfortranarray(X), labels, rows % 3 / 2, verbose=False)
    for times in (None, rows, rows / 2):
        fit_rolling(plain, X, y, 20, times=times, verbose=False)
    # Only data frames and Dask lead to these, and neither need be installed.
    coded = term_part([Factor("", False, list(range(30)))], [rows % 30], None)[0]
    data = plain._read(Arguments(X, y))
    data = data.with_columns(Table([X, coded], len(X)))
    gather(data)
    solve_path(CodedDesign(data, True), ElasticNetSettings(), 0, np.array([0.01]))
    timeline = Timeline.of(Groups(np.array([0, 300])), 300, None, 1)
    Windows.of(timeline, None, 20, None, 1, 1).cell_weights(labels, 2, None)
    clusters.add_to_own(np.zeros((1, 1)), np.zeros(1, np.int32), 0, np.zeros((1, 1)))  # many rows
    buffers = frozen(np.zeros(1, np.int64)), frozen(np.zeros(8, np.uint8))  # Arrow's text
    text.text_keys(*buffers, np.empty(0, np.int64))
    text.match_texts(*buffers, np.empty(0, np.int32), *buffers)
    Condensed.of(plain._read(Arguments(X, y)), Groups(np.array([0, 300])), [rows[:1]], 3)
    Draws("poisson", np.zeros(1, np.uint64), 300, None, None, rows).single(0)
