"""Time one contender on one job, in a process of its own: worker JOB PEER RESULT_FILE."""

import importlib
import pickle
import sys
import time
import warnings
from pathlib import Path

import numpy as np

from .peers import Timed
from .workloads import JOBS

_BUDGET = 1.0  # seconds of repeats for each setting
_LONG = 8.0  # a call that takes longer is not repeated; a first one may be slowed by fresh memory
_SETTLE = 0.3  # lets the spinning BLAS workers of the set-up go to sleep


def best_time(call):
    """The least time of repeated calls, and the result. A first call may compile."""
    times = []
    while sum(times[1:]) < _BUDGET and len(times) < 5000 and min(times, default=0) < _LONG:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def _plain(result):
    """An estimator's intercepts above its coefficients, one column for each target."""
    if hasattr(result, "coef_"):
        return np.vstack([np.ravel(result.intercept_), np.atleast_2d(result.coef_).T])
    return result


def calls(job, peer, data):
    return getattr(importlib.import_module(f"{__package__}.peers.{peer}"), job.task)(data)


def main(job_name, peer, path):
    warnings.simplefilter("ignore")
    job, runs = JOBS[job_name], []
    Path(path).write_bytes(pickle.dumps(runs))
    try:
        for call in calls(job, peer, job.make()):
            if peer == "ours":
                call()  # may compile for longer than _LONG
            time.sleep(_SETTLE)
            seconds, result = best_time(call)
            if isinstance(result, Timed):
                seconds, result = result
            runs.append((seconds, _plain(result)))
            Path(path).write_bytes(pickle.dumps(runs))  # a later setting may run out of time
    except ImportError:
        Path(path).write_bytes(pickle.dumps(None))


if __name__ == "__main__":
    main(*sys.argv[1:])
