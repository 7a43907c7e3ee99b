"""python -m bench.scaling [--share 0.25] [--threads 2 16] [--memory] [pattern ...]"""

import argparse
import fnmatch
import tracemalloc
import warnings
from functools import partial

from ..provenance import machine
from ..report import duration
from ..timing import best_time, restart_with_blas_at_full_speed
from .jobs import jobs
from .model import trace
from .probes import bytes_read

_CORES = 2, 16, 64


def _peak(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:,.0f}"


def main():
    restart_with_blas_at_full_speed()
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--share", type=float, default=1.0, help="of the full sizes")
    parser.add_argument("--threads", type=int, nargs="*", default=[2], help="to measure on")
    parser.add_argument("--memory", action="store_true", help="the peak at n_jobs of 2 and 64")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    head = ["job", "one thread", "GB read", "serial", "GIL and merging", "target"]
    head += [f"modelled, {k}" for k in _CORES] + [f"measured, {k}" for k in options.threads]
    head += ["MB, 2", "MB, 64"] * options.memory
    print(machine(), "\n\n|", " | ".join(head), "|\n|" + " --- |" * len(head))
    for name, target, make in jobs(options.share):
        if not any(fnmatch.fnmatch(name, pattern) for pattern in options.patterns):
            continue
        call = make()
        one, *more = (best_time(partial(call, k), 0.5, 2) for k in (1, *options.threads))
        # The tasks of some jobs follow `n_jobs`, and more of them may be more work.
        traces = {k: trace(partial(call, k), 1 + (k == 16)) for k in _CORES}
        least = min(own.seconds for own in traces.values())
        found = traces[16]
        row = [
            name,
            duration(one),
            f"{bytes_read(partial(call, 1)) / 1e9:.1f}",
            f"{found.serial_share:.1%}",
        ]
        row += [f"{found.exclusive_share:.1%}", f"{target}x"]
        ratios = [
            *(least / own.on(k) for k, own in traces.items()),
            *(one / own for own in more),
        ]
        row += [f"{ratio:.1f}x" for ratio in ratios]
        row += [_peak(partial(call, k)) for k in (2, 64) * options.memory]
        print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
