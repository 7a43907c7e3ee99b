"""Race fastreg against its peers: python -m bench.race [job ...]."""

import argparse
import fnmatch
import importlib
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

from . import accuracy, batch_accuracy, inference_accuracy, report, table_workloads
from .peers import TITLES
from .workloads import JOBS

ROOT = Path(__file__).parents[1]
# The first two slow OpenBLAS, which would flatter us.
UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")


def _interpreter(peer):
    """A peer whose requirements clash with ours lives in .venv-<peer>."""
    own = ROOT / f".venv-{peer}" / "bin" / "python"
    return str(own) if own.exists() else sys.executable


def _run(job, peer, digits_of):
    """The peer's best run, a word on why it has none, or None if the job is not for it."""
    if not hasattr(importlib.import_module(f"{__package__}.peers.{peer}"), job.task):
        return None
    environment = {name: value for name, value in os.environ.items() if name not in UNSET}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "runs")
        command = [_interpreter(peer), "-m", "bench.worker", job.name, peer, path]
        try:
            subprocess.run(command, cwd=ROOT, env=environment, check=True, timeout=job.patience)
        except subprocess.TimeoutExpired:
            if not (path.exists() and pickle.loads(path.read_bytes())):
                return f"stopped after {job.patience:g} s"
        except subprocess.CalledProcessError:
            return "failed"
        runs = pickle.loads(path.read_bytes())
    if runs is None:
        return "missing"
    scored = [
        {"seconds": seconds, "digits": round(digits_of(result), 1)} for seconds, result in runs
    ]
    accurate = [run for run in scored if run["digits"] >= job.digits]
    if accurate:
        return min(accurate, key=lambda run: run["seconds"])
    return max(scored, key=lambda run: run["digits"], default=None)


def race(job, peers):
    references = (
        vars(accuracy) | vars(inference_accuracy) | vars(batch_accuracy) | vars(table_workloads)
    )
    digits_of = references[job.task](job.make())
    runs = {peer: _run(job, peer, digits_of) for peer in peers if peer not in job.skipped}
    return {peer: run for peer, run in runs.items() if run is not None}


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="jobs: " + ", ".join(JOBS))
    parser.add_argument("jobs", nargs="*", default=["*"], help="names or patterns; default: all")
    parser.add_argument("--peers", nargs="+", choices=TITLES, help="only these; writes nothing")
    parser.add_argument("--no-write", action="store_true", help="leave the docs as they are")
    arguments = parser.parse_args()
    for pattern in arguments.jobs:
        if not fnmatch.filter(JOBS, pattern):
            parser.error(f"no job matches {pattern!r}")
    print(report.machine())
    for name, job in JOBS.items():
        if any(fnmatch.fnmatch(name, pattern) for pattern in arguments.jobs):
            runs = race(job, dict.fromkeys(["ours", *(arguments.peers or TITLES)]))
            print(report.as_text(job, runs), flush=True)
            if not (arguments.no_write or arguments.peers):
                report.publish(job, runs)


if __name__ == "__main__":
    main()
