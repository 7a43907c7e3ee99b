"""Time a call in a forked process, which has the data and imports already, and can be stopped."""

import contextlib
import ctypes
import multiprocessing
import os
import signal
import sys
import time
import traceback
from pathlib import Path

import numpy as np

from . import rules

# The first two slow OpenBLAS, which would flatter us.
UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")
BUDGET = 0.2  # seconds of repeats
BRIEF = 0.05  # a first call this short says little, since caches and thread pools were cold
LONG = 3.0  # a call that takes longer is not repeated
_to_parent = None  # in a child, its end of the pipe


def restart_with_blas_at_full_speed():
    """OpenBLAS reads its variables as it loads, so unsetting them needs a new interpreter."""
    if any(name in os.environ for name in UNSET):
        environment = {name: value for name, value in os.environ.items() if name not in UNSET}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)


def warn_if_busy():
    import psutil

    if (share := psutil.cpu_percent(interval=1)) > 20:
        message = f"The machine is {share:.0f}% busy. That slows BLAS most, and flatters fastreg."
        print(message, file=sys.stderr, flush=True)


def reserve_memory(size):
    """Have this process touch `size` bytes now, and keep whatever it frees.

    A virtual machine can take seconds to supply a gigabyte that has lain unused. That would fall
    on the contenders that copy X, and flatter us.
    """
    if sys.platform == "linux":
        libc, trim_threshold, mmap_max = ctypes.CDLL(None), -1, -4
        libc.mallopt(trim_threshold, -1)
        libc.mallopt(mmap_max, 0)
        touched(size)


def touched(size):
    memory = np.empty(size, np.uint8)
    memory[::4096] = 1
    return memory


def _thread_times(pid):
    """The seconds for which each thread of a process has computed. None where unknown."""
    if sys.platform != "linux":
        return None
    times = {}
    with contextlib.suppress(OSError):  # threads come and go
        for thread in Path(f"/proc/{pid}/task").iterdir():
            ticks = (thread / "stat").read_text().rpartition(")")[2].split()[11]
            times[thread.name] = int(ticks) / os.sysconf("SC_CLK_TCK")
    return times


def outlasts(pid, limit, is_over):
    """Wait for `is_over()`, unless the process surely takes more than `limit` seconds.

    That is when one of its threads has computed for so long. Going by that spares a call that only
    waited for memory or for another program. The clock is a late backstop.
    """
    start, before = time.perf_counter(), _thread_times(pid)
    while not is_over():
        time.sleep(0.02)
        spent = time.perf_counter() - start
        if limit < spent < 2 * limit + 2 and before is not None:
            now = _thread_times(pid)
            spent = max((now[name] - before.get(name, 0) for name in now), default=0)
        if spent > limit and not is_over():
            return True
    return False


def _timed(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def first_call(call, limit):
    """For use under `in_child`: its seconds, those less the system's share, and its result."""
    _to_parent.send(("watch", limit))
    before = os.times().system
    seconds, result = _timed(call)
    _to_parent.send(("relax", None))
    return seconds, seconds - (os.times().system - before), result


def best_time(call, budget=BUDGET, at_least=1):
    """The least time of repeated calls."""
    times, end = [], time.perf_counter() + budget
    while len(times) < at_least or time.perf_counter() < end:
        times.append(_timed(call)[0])
    return min(times)


def repeated(call, first, own, fastest, budget=BUDGET):
    """The least time of a call that took `first` seconds, `own` of them outside the system."""
    if own > LONG or own > max(rules.MARGIN * fastest, BRIEF):
        return first
    return min(first, best_time(call, budget, at_least=2 if own < min(fastest, 0.5) else 1))


def _child(function, arguments, pipe):
    global _to_parent
    _to_parent = pipe
    os.setpgid(0, 0)  # so that any workers of its own end with it
    try:
        pipe.send(("finished", function(*arguments)))
    except ImportError as error:
        pipe.send(("missing", str(error)))
    except Exception:
        pipe.send(("failed", traceback.format_exc()))


def _next_message(reader, child):
    # Its workers may hold the pipe open, so its death is looked for as well.
    while not reader.poll(0.5) and child.is_alive():
        pass
    with contextlib.suppress(EOFError):
        if reader.poll():
            return reader.recv()
    child.join()
    return "failed", f"the process ended with code {child.exitcode}"


def in_child(function, *arguments):
    """A status as in `rules.Run`, and what the function returned or why it did not."""
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    child = context.Process(target=_child, args=(function, arguments, writer))
    child.start()
    writer.close()
    try:
        while True:
            status, value = _next_message(reader, child)
            if status == "watch" and outlasts(child.pid, value, reader.poll):
                return "stopped", None
            if status not in ("watch", "relax"):
                return status, value
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        child.kill()
        child.join()
        reader.close()
