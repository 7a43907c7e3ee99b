import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastreg._data.table import Table
from fastreg._solvers.products import sum_products, weight_exponent

from ..reference import exact, products


def expected(full, d):
    """The layout of `sum_products`, and which of its entries have a meaning."""
    layout = np.column_stack([full[:, :d], full.diagonal()])
    meant = np.tri(len(full), d + 1, dtype=bool)
    meant[:, d] = np.arange(len(full)) >= d
    norms = np.sqrt(full.diagonal().astype(float))
    return layout, meant, np.column_stack([np.outer(norms, norms[:d]), norms**2])


@given(st.integers(1, 700), st.integers(1, 21), st.integers(0, 5), st.booleans(), st.booleans())
def test_tiles_match_exact_arithmetic(n, d, k, weighted, compensated):
    rng = np.random.default_rng([n, d, k])
    Z = rng.standard_normal((n, d + k)) * 10.0 ** rng.integers(-8, 8, d + k)
    Z[rng.integers(n), 0] *= 1e9
    w = rng.lognormal(0, 3, n) * (np.arange(n) % 3 != 1) if weighted else None
    shift, scale = Z[0] / 3 * rng.integers(2), 2.0 ** rng.integers(-5, 5, d + k)
    values = sum_products(Table([Z], n), d, w, shift, scale, compensated, 1)
    full = products((exact(Z) - exact(shift)) * exact(scale), w) / exact(4.0 ** weight_exponent(w))
    truth, meant, size = expected(full, d)
    error = abs(exact(values[0]) + exact(values[1]) - truth).astype(float)
    assert (error / size)[meant].max() < (2e-29 if compensated else 1e-14)


@pytest.mark.parametrize("compensated", [False, True])
@pytest.mark.parametrize(
    ("n", "d", "k"), [(300, 1100, 3), (300, 5, 1200), (9000, 530, 70), (70_000, 99, 1)]
)
def test_blocks_and_tasks_cover_everything(rng, n, d, k, compensated):
    Z = rng.integers(-9, 9, (n, d + k)).astype(float)  # every sum is exact
    table = Table([Z[:, :7], np.asfortranarray(Z[:, 7:])], n)
    values = sum_products(table, d, None, np.ones(d + k), np.ones(d + k), compensated, 3)
    truth, meant, _ = expected((Z - 1).T @ (Z - 1), d)
    np.testing.assert_allclose(values.sum(axis=0)[meant], truth[meant], rtol=0, atol=1e-20)


@pytest.mark.parametrize("compensated", [False, True])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_bad_value_reaches_its_square(rng, bad, compensated):
    for row, column in [(0, 0), (255, 8), (300, 9)]:
        Z = rng.standard_normal((301, 10))
        Z[row, column] = bad
        values = sum_products(Table([Z], 301), 9, None, np.zeros(10), np.ones(10), compensated, 1)
        assert np.flatnonzero(~np.isfinite(values[0].diagonal())).tolist() == [column]
