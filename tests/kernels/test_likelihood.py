import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special

from fastreg._data.arguments import Arguments
from fastreg._data.reading import read_dataset
from fastreg._data.recipe import Recipe
from fastreg._families import Family
from fastreg._families.links import probabilities
from fastreg._kernels import elementary, newton, simd
from fastreg._solvers.glm.chunked_rows import read_rows

from ..reference import likelihood, responses


@pytest.mark.parametrize("name", ["exp", "log1p"])
def test_elementary_functions(rng, name):
    @simd.traced()
    def apply(x, count, out):
        for i in simd.loop(0, count, simd.LANES):
            out[i] = getattr(elementary, name)(x.load(i))

    x = rng.uniform(-700, 700, 8000) * 10.0 ** rng.integers(-3, 1, 8000)
    x = np.exp(x) if name == "log1p" else x
    x[:3] = 0.0, np.nan, -1e-17
    out = np.empty(len(x))
    numba.njit(lambda x, out: apply(x, len(x), out))(x, out)
    assert_allclose(out, getattr(np, name)(x), rtol=8e-16)


@pytest.mark.parametrize("kind", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize(("n", "p"), [(5, 1), (203, 9), (70_001, 33)])
@pytest.mark.parametrize(
    "family", ["logistic", "softmax", "poisson", "gamma", "squared_error", "huber"]
)
def test_a_pass_gives_the_loss_and_its_derivatives(rng, family, n, p, kind):
    X, m = rng.standard_normal((n, p)) + 1, 6 if family == "softmax" else 1
    y, w = responses(rng, family, X, 6), rng.integers(3, size=n) + np.eye(1, n)[0]
    beta, offset = rng.standard_normal((m, p + 1)) / p, rng.standard_normal((n, m))
    spoiled = np.where(w[:, None] > 0, X, np.nan)
    data = read_dataset(
        Arguments(kind(spoiled), y, w, offset), Recipe(threads=2, takes_offset=True)
    )
    rows = read_rows(data, Family.named(family), m, True, False)
    Z, w = np.column_stack([np.ones(n), X]) - rows.frame.shift, w / w[w > 0].mean()
    loss, slopes, bends = likelihood(family, Z @ beta.T + offset, y)
    curvature = w * np.einsum("ikk->i", bends) / m
    found = rows.evaluate(beta)
    assert_allclose(found[:2], [w @ loss, curvature.sum()], rtol=1e-12)
    assert_allclose(found[2], (slopes.T * w) @ Z, rtol=1e-9, atol=1e-12)
    assert_allclose(rows.derivatives(beta).curvature, curvature, rtol=1e-11)


@pytest.mark.parametrize("m", [1, 3, 11])
def test_probabilities(rng, m):
    scores = rng.standard_normal((1000, m)) * 10.0 ** rng.integers(4, size=(1000, 1))
    padded = np.column_stack([np.zeros(1000), scores]) if m == 1 else scores
    assert_allclose(probabilities(scores), special.softmax(padded, axis=1), rtol=1e-14, atol=1e-300)


def test_small_solves(rng):
    X, vector = rng.standard_normal((30, 7)), rng.standard_normal(7)
    expected = np.linalg.solve(X.T[1:] @ X[:, 1:], vector[1:])
    assert newton.solve_in_place(np.tril(X.T @ X), 1, 1e-7, vector)
    assert_allclose(vector[1:], expected)
    X[:, 3] = X[:, 2]
    assert not newton.solve_in_place(np.tril(X.T @ X), 0, 1e-7, vector)
