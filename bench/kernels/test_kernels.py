"""Single-threaded kernel timings: python -m pytest bench/kernels."""

import numpy as np
import pytest

from bench.jobs.least_squares import linear
from fastreg._data.arguments import Arguments
from fastreg._data.reading import read_dataset
from fastreg._solvers.cholesky import ExtendedFactor
from fastreg._solvers.gather import gather
from fastreg._solvers.predict import Predictor, predict
from fastreg._solvers.products import sum_products

pytestmark = pytest.mark.benchmark(warmup=True, warmup_iterations=1, max_time=0.5)


def dataset(n, p, kind="C"):
    data = linear(n, p, np.random.default_rng(0), False, kind=kind)
    return read_dataset(Arguments(data.X, data.y))


@pytest.mark.parametrize("exact", [False, True], ids=["plain", "compensated"])
@pytest.mark.parametrize(("n", "p"), [(200_000, 20), (50_000, 100), (2000, 1000)])
def test_gram(benchmark, n, p, exact):
    table, frame = dataset(n, p).table(), (np.zeros(p + 2), np.ones(p + 2))
    assert benchmark(sum_products, table, p + 1, None, *frame, exact, 1)[0, 0, 0] == n


@pytest.mark.parametrize("kind", ["C", "F", "float32"])
def test_pack(benchmark, kind):
    assert benchmark(dataset(256, 100, kind).X.read, 0, 256).shape == (1, 100, 256)


@pytest.mark.parametrize("p", [10, 300])
def test_extended_cholesky(benchmark, p):
    sums, _ = gather(dataset(1000, p), exact=True)
    assert len(benchmark(ExtendedFactor.of, sums).order) == p + 1


def test_predict(benchmark):
    predictor = Predictor(np.ones((1, 100)), np.zeros(1), np.zeros(100), np.zeros(1))
    assert benchmark(predict, dataset(50_000, 100).X, predictor, 1)[1]
