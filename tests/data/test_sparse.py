import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import fastreg as fr

from ..reference import digits, least_squares, parameters

pytestmark = pytest.mark.filterwarnings("ignore::fastreg.RankDeficiencyWarning")

MODELS = [
    fr.LinearRegression(),
    fr.LinearRegression(fit_intercept=False),
    fr.Ridge(0.5),
    fr.Ridge(0.5, standardize=True, positive=True),
    fr.Lasso(0.002, tol=1e-13),
    fr.RidgeCV([0.01, 1, 100]),
]


def data(rng, n, p, density):
    X = rng.standard_normal((n, p)) * (rng.random((n, p)) < density)
    X[:, 0], X[:, 1], X[:, 2], X[:, 3] = 1e6 + rng.standard_normal(n), 0, 3, X[:, 4]
    return X, X[:, 4:20].sum(axis=1) + rng.standard_normal(n)


@pytest.mark.filterwarnings("ignore::fastreg.GridEdgeWarning")
@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize(("n", "p", "density"), [(50, 8, 0.5), (2000, 150, 0.01), (30, 400, 0.2)])
def test_same_answers_as_dense(rng, model, n, p, density):
    X, y = data(rng, n, p, density)
    w = rng.integers(0, 3, n)
    truth = clone(model).fit(X, y, w)
    for kind in (sparse.csr_array, sparse.csc_matrix, sparse.coo_array):
        held = kind(X)
        fit = clone(model).fit(held, y, w)
        assert_allclose(fit.predict(held), truth.predict(X), atol=1e-6)
        assert_allclose(fit.coef_[5:], truth.coef_[5:], atol=1e-6)
        assert_allclose(fit.score(held, y), truth.score(X, y), atol=1e-6)
        assert_array_equal(held.toarray(), X)


def test_sparse_sums_are_exact(rng):
    X, y = data(rng, 500, 40, 0.02)
    X, w = X[:, np.r_[0, 4:40]] * 2.0 ** np.arange(-180, 190, 10), rng.random(500)
    fit = fr.LinearRegression().fit(sparse.csr_array(X), np.c_[y, y], w)
    assert digits(fit.coef_[1], least_squares(X, y, w)[1:]) > 14


@pytest.mark.parametrize("model", MODELS[:4], ids=str)
@pytest.mark.parametrize(("n", "p"), [(400, 100), (100, 400)])
def test_the_iterative_route_agrees(rng, monkeypatch, model, n, p):
    X, y = data(rng, n, p, 0.1)
    X[:, 0] -= 1e6 * (not model.fit_intercept)
    X[:, 5:9] *= [100, 0.01, 10, 0.1]
    w = rng.integers(1, 3, n)
    truth = clone(model).fit(X, y, w)
    monkeypatch.setattr("fastreg._solvers.routes._SPARSE_SIDE", 10)
    fit = clone(model).fit(sparse.csr_array(X), y, w)
    assert_allclose(fit.coef_, truth.coef_, atol=1e-6)
    assert_allclose(fit.predict(X), truth.predict(X), atol=1e-6)
    if isinstance(model, fr.LinearRegression):
        assert_array_equal(fit.aliased_, truth.aliased_)


def test_repeated_entries_and_integer_values():
    X = sparse.csr_array(([1, 2, 4, 1], [0, 0, 0, 0], [0, 2, 3, 4]), shape=(3, 1))
    assert_allclose(parameters(fr.LinearRegression().fit(X, [7, 9, 3])), [1, 2])
    assert X.nnz == 4


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_array])
def test_missing_values(rng, kind):
    X, y = data(rng, 200, 300, 0.02)
    X[9, 7], X[5, 8] = np.nan, np.nan
    with pytest.raises(ValueError, match="column 8, row 5"):
        fr.Lasso().fit(kind(X), y)
    model = fr.Lasso(0.05, missing="drop").fit(kind(X), y)
    assert np.flatnonzero(np.isnan(model.predict(kind(X)))).tolist() == [5, 9]


@pytest.mark.parametrize(
    "model", [fr.Ridge(), fr.Lasso(1e-4), fr.LassoCV(alphas=3, eps=0.3, cv=2)], ids=str
)
def test_never_densified(rng, model):
    X = sparse.random_array((30_000, 100_000), density=3e-5, format="csr", rng=rng)
    y = rng.standard_normal(30_000)
    model.fit(X[:3000], y[:3000])
    tracemalloc.start()
    model.fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # the dense form takes 24 GB
