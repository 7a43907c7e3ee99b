"""Streams and Dask against their targets: `python -m bench.large`."""

import multiprocessing
import resource
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import fastreg as fr

COLUMNS, CHUNK = 20, 250_000


def timed(call, repeats=3):
    """The least time, and the result."""
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        runs.append(time.perf_counter() - start)
    return min(runs), result


def generated(rows):
    rng = np.random.default_rng(0)
    for _ in range(rows // CHUNK):
        X = rng.random((CHUNK, COLUMNS))
        yield X, X.sum(axis=1) + rng.random(CHUNK)


def fit_generated(rows):
    fr.LinearRegression().fit_stream(generated(CHUNK))
    seconds, model = timed(
        lambda: fr.LinearRegression().fit_stream(generated(rows), verbose=False), 1
    )
    assert np.abs(model.coef_ - 1).max() < 0.01
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def write_parquet(path, compression):
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema = pa.schema([(name, pa.float64()) for name in [*map("x{}".format, range(COLUMNS)), "y"]])
    with pq.ParquetWriter(path, schema, compression=compression, use_dictionary=False) as writer:
        for X, y in generated(20_000_000):
            writer.write_table(pa.table([*X.T, y], schema))


def fit_parquet(path, library):
    import polars as pl
    import pyarrow.dataset as ds

    source = ds.dataset(path) if library == "pyarrow" else pl.scan_parquet(path)
    ours = timed(lambda: fr.LinearRegression().fit_stream(source, "y", verbose=False), 5)[0]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    batches = source.to_batches if library == "pyarrow" else source.collect_batches
    return ours, timed(lambda: sum(map(len, batches())), 5)[0], peak


def on_cluster():
    import dask.array as da
    from dask_ml import linear_model
    from distributed import Client, LocalCluster, wait

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        rng, n = da.random.default_rng(0), 16 * CHUNK
        X = rng.normal(size=(n, COLUMNS), chunks=(CHUNK, COLUMNS))
        score = X @ np.linspace(-0.5, 0.5, COLUMNS)
        y = score + rng.normal(size=n, chunks=CHUNK)
        labels = (score + rng.logistic(size=n, chunks=CHUNK) > 0).astype(float)
        wait(stored := client.persist([X, y, labels]))
        X, y, labels = stored

        def loss(model, target):
            fitted = X @ np.ravel(model.coef_) + np.ravel(model.intercept_)[0]
            terms = (y - fitted) ** 2 if target is y else da.logaddexp(0, fitted) - labels * fitted
            return float(terms.mean())

        for name, target in (("LinearRegression", y), ("LogisticRegression", labels)):
            ours, model = timed(lambda: getattr(fr, name)().fit(X, target), 5)  # noqa: B023
            best = loss(model, target)
            # Its default solver, ADMM, takes minutes on the logistic model.
            for solver in ("newton", "lbfgs"):
                peer = getattr(linear_model, name)(solver=solver, C=1e9 if target is y else 1.0)
                theirs, peer = timed(lambda: peer.fit(X, target), 2)  # noqa: B023
                excess = loss(peer, target) / best - 1
                print(
                    f"{name}: {ours:.3f} s; dask-ml {solver} {theirs:.2f} s "
                    f"({theirs / ours:.1f}x), loss higher by {excess:.1e}"
                )
            if target is y:
                theirs = timed(lambda: da.linalg.lstsq(X, y)[0].compute())[0]
                print(f"{name}: dask.array.linalg.lstsq {theirs:.2f} s ({theirs / ours:.1f}x)")


def alone(function, *arguments):
    """In a process of its own, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


if __name__ == "__main__":
    for rows in (20_000_000, 200_000_000):
        print(
            "{:,} generated rows: {:.2f} s, peak {:.0f} MB".format(
                rows, *alone(fit_generated, rows)
            )
        )
    with tempfile.TemporaryDirectory() as folder:
        for compression in ("zstd", "snappy"):
            alone(write_parquet, path := Path(folder) / "rows.parquet", compression)
            for library in ("pyarrow", "polars"):
                ours, reading, peak = alone(fit_parquet, path, library)
                print(
                    f"Parquet, {compression}, {library}: {ours:.2f} s; reading alone "
                    f"{reading:.2f} s ({ours / reading:.2f}); peak {peak:.0f} MB"
                )
    warnings.simplefilter("ignore", FutureWarning)
    on_cluster()
