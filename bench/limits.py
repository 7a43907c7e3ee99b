"""How near the Gram pass comes to the machine's limits: python -m bench.limits."""

import time
import tracemalloc
import warnings
from functools import partial

import numpy as np

from .jobs import JOBS
from .provenance import machine
from .report import duration
from .timing import best_time


def _seconds(call):
    return best_time(call, budget=1.0, at_least=2)  # the first call may compile


def _peaks(threads):
    """Multiply-adds and bytes read per second, on all cores."""
    import numba

    from fastreg._kernels import gram, simd
    from fastreg._machine import run_tasks

    chains, steps = 3 * simd.REGISTERS // 4, 2 * 10**7

    @simd.traced(1)
    def spin(count, x):
        sums = [simd.Variable(simd.splat(x + float(k))) for k in range(chains)]
        for _ in simd.loop(0, count):
            for cell in sums:
                cell.value = simd.multiply_add(x, x, cell.value)
        return simd.sum_lanes(sum((cell.value for cell in sums[1:]), sums[0].value))

    arithmetic = numba.njit(nogil=True)(lambda x: spin(steps, x))
    reading = numba.njit(nogil=True)(lambda x: gram.sum_of_squares(x, 0, len(x)))
    parts = list(np.ones((threads, 2**27 // threads // 8 * 8)))
    spun = _seconds(lambda: run_tasks(arithmetic, [1e-3] * threads, threads))
    read = _seconds(lambda: run_tasks(reading, parts, threads))
    return threads * steps * chains * simd.LANES / spun, sum(x.nbytes for x in parts) / read


def _fit(data, n_jobs=None):
    import fastreg

    return fastreg.LinearRegression(n_jobs=n_jobs).fit(data.X, data.y)


def main():
    from fastreg._machine import thread_count

    warnings.simplefilter("ignore")
    cores = thread_count(None)
    arithmetic, bandwidth = _peaks(cores)
    print(f"{machine()}: {2 * arithmetic / 1e9:.0f} GFLOP/s, {bandwidth / 1e9:.0f} GB/s")
    for name in ("ols-tall", "ols-thin", "ols-300", "ols-1000"):
        data = JOBS[name].problem().framed()
        n, q = len(data.X), data.X.shape[1] + 2
        time.sleep(0.3)
        counts = sorted({1, cores, *(2**k for k in range(cores.bit_length()))})
        times = {count: _seconds(partial(_fit, data, count)) for count in counts}
        shares = n * q * (q + 1) / 2 / arithmetic, data.X.nbytes / bandwidth
        scaling = ", ".join(f"{count}: {times[1] / times[count]:.2f}x" for count in counts[1:])
        print(
            f"{JOBS[name].title}: {duration(times[cores])}, {shares[0] / times[cores]:.0%} of the "
            f"arithmetic limit, {shares[1] / times[cores]:.0%} of the memory limit; "
            f"threads {scaling}"
        )
    for name in ("ols-tall", "ols-f", "ols-float32", "ols-pandas", "ols-polars", "ols-arrow"):
        data = JOBS[name].problem().framed()
        _fit(data)
        tracemalloc.start()
        _fit(data)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        size = np.prod(data.X.shape) * (4 if name == "ols-float32" else 8)
        print(f"{JOBS[name].title}: extra memory {peak / 1e6:.1f} MB, {peak / size:.2%} of X")


if __name__ == "__main__":
    main()
