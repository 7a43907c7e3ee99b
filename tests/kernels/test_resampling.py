"""The kernels of inference, against NumPy and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from fastreg._data.arguments import Arguments
from fastreg._data.labels import LabelColumns
from fastreg._data.reading import read_dataset
from fastreg._inference import rows as rows_module
from fastreg._inference.basis import Basis
from fastreg._kernels import clusters, draws, resample
from fastreg._resampling.draws import Draws
from fastreg._resampling.resampler import _gram_pairs
from fastreg._solvers.gather import gather

from ..reference import regression


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("power", [-1, 0, 1, 2])
@pytest.mark.parametrize(("n", "p"), [(9, 1), (64, 5), (131, 17)])
def test_whiten(rng, monkeypatch, n, p, power, exact):
    monkeypatch.setattr(rows_module, "_PLAIN_GROWTH", 0.0 if exact else np.inf)
    X, y = regression(rng, n, p)
    w = rng.uniform(0.5, 2, n)
    data = read_dataset(Arguments(X, y, w))
    basis = Basis(gather(data)[0], True)
    rows = rows_module.WhiteRows.of_fit(data, basis, np.arange(1))
    block = rows.block(0, n, power)[:, :n]
    Q = (np.c_[np.ones(n), X] @ basis.root.T).T * np.sqrt(w)
    assert_allclose(Q @ Q.T, np.eye(p + 1), atol=1e-12)
    residuals, leverage = (np.eye(n) - Q.T @ Q) @ (y * np.sqrt(w)) / rows.unit, (Q * Q).sum(axis=0)
    scores = Q if power < 0 else Q * residuals / (1 - leverage) ** (power / 2)
    assert_allclose(block[[*range(p + 2), -1]], [*scores, residuals, leverage], atol=1e-12)


@pytest.mark.parametrize("distinct", [1, 5000, 40_000])
def test_number_keys(rng, distinct):
    keys = rng.integers(-distinct, distinct, 40_000) << 40
    numbers = {key: i for i, key in enumerate(dict.fromkeys(keys.tolist()))}
    labels = LabelColumns(keys, "keys", len(keys)).numbered(None)[0]
    assert labels.size == len(numbers) and labels.codes.tolist() == [numbers[key] for key in keys]


def test_cluster_and_window_sums(rng):
    block, slots = rng.standard_normal((16, 32)), np.r_[rng.integers(-1, 4, 21), [-1] * 8]
    out, expected = np.zeros((4, 16)), (slots[:21] == np.arange(4)[:, None]) @ block[:, :21].T
    clusters.add_to_slots(block, 21, slots, out)
    assert_allclose(out, expected)
    merged = np.zeros((2, 16))
    clusters.add_rows(out, np.array([1, 0, 1, 1]), merged)
    assert_allclose(merged, [out[1], out[[0, 2, 3]].sum(axis=0)])
    windows = np.empty((16, 22))
    clusters.window_sums(block, 21, 4, 2, windows)
    assert_allclose(windows, [np.convolve(run[:21], np.ones(4))[2:] for run in block])


def test_products_and_solves(rng):
    rank, k, n = 4, 2, 150
    block, weights = rng.standard_normal((rank + k, 160)), rng.uniform(0, 2, (2, n, resample.TILE))
    weights[1, 3:, 5] = 0
    pairs = np.vstack([_gram_pairs(rank, k), np.zeros((4, 2), int)])
    sums, work = np.zeros((2, 24, resample.TILE)), np.empty(6 * resample.STRIDE)
    resample.add_products(block, n, pairs, weights, work, sums)
    assert_allclose(sums, block[pairs, :n].prod(axis=1) @ weights)
    least, out = np.empty((2, resample.TILE)), np.empty((2, k, rank, resample.TILE))
    resample.solve_tiles(sums, least, out)
    assert_array_equal(np.argwhere(least < 1e-8), [[1, 5]])
    for tile, lane in ((0, 0), (1, 31)):
        rows = block[:, :n].T * np.sqrt(weights[tile, :, lane, None])
        assert_allclose(out[tile, :, :, lane], np.linalg.lstsq(rows[:, :rank], rows[:, rank:])[0].T)


def test_random_bits_are_splitmix64():
    expected = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    assert [draws.random_bits(np.uint64(0), place) for place in range(3)] == expected


@pytest.mark.parametrize(
    ("n", "p"), [(0, 0.3), (5, 0.5), (40, 0.97), (1e4, 0.2), (1e9, 1e-7), (7, 1)]
)
def test_binomial_gives_each_value_its_share_of_the_unit_interval(n, p):
    grid = (np.arange(20_000) + 0.5) / 20_000
    values, counts = np.unique(
        [draws.binomial(float(n), float(p), u) for u in grid], return_counts=True
    )
    assert_allclose(counts / 20_000, stats.binom.pmf(values, n, p), atol=1e-4)


@pytest.mark.parametrize("copies", [False, True])
def test_counts_are_multinomial(rng, copies):
    n, keys = 2100 if copies else 5001, rng.integers(2**64, size=128, dtype=np.uint64)
    w = rng.integers(1, 5, n) * 1.0 if copies else np.ones(n)
    plan = Draws("pairs", keys, n, None, w if copies else None)
    spans = [m[:, : b - a].copy() for a, b, m in plan.multipliers(keys.reshape(4, 32))]
    counts = (np.concatenate(spans, axis=1).transpose(0, 2, 1).reshape(128, n) * w).round()
    assert (counts.sum(axis=1) == w.sum()).all()
    assert_array_equal(counts[77], (plan.single(77) * w).round())
    assert 0.001 < stats.chisquare(counts.sum(axis=0), 128 * w).pvalue < 0.999
    assert_allclose((counts == 0).mean(), np.exp(-w).mean(), atol=0.003)
    share = w[:2048].sum() / w.sum()  # the first span's total varies as it should
    assert_allclose(counts[:, :2048].sum(1).std(), np.sqrt(w.sum() * share * (1 - share)), 0.2)
