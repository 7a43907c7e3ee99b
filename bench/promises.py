"""Start-up, growth with the rows, and the wait for Ctrl-C: python -m bench.promises."""

import os
import signal
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings

import numpy as np

from .entries import ENTRIES, rows_for
from .large import timed
from .provenance import machine
from .report import duration

_FIRST_FIT = """
import time, dask.array
from bench.entries import ENTRIES, rows_for
entry, start = ENTRIES[{!r}], time.perf_counter()
entry.run(*rows_for(entry))
print(time.perf_counter() - start)
"""
_SMALL_FIT = """
import numpy as np
from {} import {} as Model
X = np.random.default_rng(0).random((1000, 10))
Model().fit(X, X[:, 0] + X[:, 1] > 1)
"""


def _python(script, **environment):
    command = [sys.executable, "-W", "ignore", "-c", script]
    return subprocess.run(command, env=os.environ | environment, check=True, capture_output=True)


def _longest_wait(call):
    """The longest time for which a signal's handler could not run."""
    times = [time.perf_counter()]
    signal.signal(signal.SIGALRM, lambda *_: times.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
    call()
    signal.setitimer(signal.ITIMER_REAL, 0)
    return np.diff([*times, time.perf_counter()]).max()


def _measure(entry, n):
    X, y = rows_for(entry, n, 10)
    seconds = timed(lambda: entry.run(X, y))[0]
    tracemalloc.start()
    entry.run(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak, _longest_wait(lambda: entry.run(X, y))


def main():
    warnings.simplefilter("ignore")
    print(machine())
    for name in ("LinearRegression", "Lasso", "LogisticRegression", "SGDClassifier"):
        scripts = (
            _SMALL_FIT.format(module, name) for module in ("fastreg", "sklearn.linear_model")
        )
        ours, theirs = (timed(lambda own=own: _python(own), 10)[0] for own in scripts)
        print(f"Import and a small {name}: {duration(ours)}, {ours / theirs:.2f} of scikit-learn's")
    for name, entry in ENTRIES.items():
        with tempfile.TemporaryDirectory() as empty:
            first = float(_python(_FIRST_FIT.format(name), NUMBA_CACHE_DIR=empty).stdout)
        small, large = _measure(entry, 300_000), _measure(entry, 3_000_000)
        print(
            f"{name}: first fit {first:.1f} s; ten times the rows take {large[0] / small[0]:.1f}x "
            f"the time and {large[1] / small[1]:.1f}x the memory; Ctrl-C within {large[2]:.2f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
