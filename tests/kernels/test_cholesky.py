import numpy as np
import pytest

from fastreg._data.arguments import Arguments
from fastreg._data.reading import read_dataset
from fastreg._solvers.cholesky import ExtendedFactor
from fastreg._solvers.gather import gather

from ..reference import conditioned, exact, products


def sums_of(X, y):
    return gather(read_dataset(Arguments(X, y)), exact=True)[0]


def pair(array):
    return exact(array[0]) + exact(array[1])


@pytest.mark.parametrize("p", [1, 7, 20])
def test_factor_and_solution_reproduce_the_sums(rng, p):
    sums = sums_of(conditioned(rng, 50, p, 1e6), rng.standard_normal(50))
    factor, gram = ExtendedFactor.of(sums), pair(sums.symmetric())
    lower, beta = pair(factor.components()), pair(factor.coefficients(1))[0]
    assert abs(lower @ lower.T - gram).max() < 1e-28
    assert abs(gram @ beta - pair(sums.values)[-1, :-1]).max() < 1e-28 * abs(beta).max()


def test_reframing_equals_summing_again(rng):
    X, y = rng.standard_normal((40, 3)) + 1e6, rng.standard_normal(40)
    shift, exponent = np.array([0, 0.1, -7, 1e6, 2.5]), np.array([1, -3, 4, 0, 2])
    moved = pair(sums_of(X, y).reframed(shift, exponent).values)
    Z = (exact(np.column_stack([np.ones(40), X, y])) - exact(shift)) / exact(2.0**exponent)
    truth = products(Z)
    norms = np.sqrt(truth.diagonal().astype(float))
    assert np.tril(abs(moved - truth) / np.outer(norms, norms)).max() < 1e-29
