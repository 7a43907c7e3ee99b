"""An upper bound on a call's speed-up, from runs on one core.

Each task of `run_tasks` is run alone and timed, and the tasks are dealt to the cores in order. A
round lasts at least as long as its tasks hold the GIL and its results take to merge. All other time
is serial, LAPACK's too. Memory bandwidth and the cost of handing over the GIL are left out.
"""

import contextlib
import heapq
import statistics
import sys
import time
from typing import NamedTuple
from unittest import mock

from threadpoolctl import threadpool_limits

from fastreg import _machine

from .probes import sampling


class Work(NamedTuple):
    seconds: float
    rounds: list[Round]  # within those

    def on(self, cores):
        return self.seconds + sum(own.on(cores) - own.seconds for own in self.rounds)

    @property
    def serial_share(self):
        return 1 - sum(own.seconds for own in self.rounds) / self.seconds

    @property
    def exclusive_share(self):
        return sum(own.exclusive for own in self.rounds) / self.seconds


class Round(NamedTuple):
    tasks: list[Work]
    threads: int
    seconds: float
    exclusive: float  # holding the GIL or merging

    def on(self, cores):
        """With fewer tasks than cores, the tasks' own rounds share the rest."""
        loads = [0.0] * max(1, min(cores, self.threads, len(self.tasks)))
        for task in self.tasks:
            heapq.heapreplace(loads, loads[0] + task.on(cores // len(loads)))
        return max(*loads, self.exclusive, self.seconds / cores)


def _undisturbed(works):
    """From several runs of one call: the least time for each part, and a usual share of the GIL."""
    rounds = []
    for same in zip(*(own.rounds for own in works), strict=True):
        tasks = [_undisturbed(own) for own in zip(*(x.tasks for x in same), strict=True)]
        merging = min(x.seconds - sum(task.seconds for task in x.tasks) for x in same)
        seconds = merging + sum(task.seconds for task in tasks)
        share = statistics.median(x.exclusive / x.seconds for x in same)
        rounds.append(Round(tasks, same[0].threads, seconds, share * seconds))
    serial = min(own.seconds - sum(x.seconds for x in own.rounds) for own in works)
    return Work(serial + sum(x.seconds for x in rounds), rounds)


def trace(call, runs):
    return _undisturbed([_trace(call) for _ in range(runs)])


def _trace(call):
    original = _machine.run_tasks
    stack = []
    overhead = 0.0  # of the timing itself

    def clock():
        return time.thread_time() - overhead

    def timed(function, *arguments):
        stack.append([])
        start = clock()
        result = function(*arguments)
        return Work(clock() - start, stack.pop()), result

    def run_tasks(task, items, threads, merge=lambda item, result: None):
        nonlocal overhead
        if threads == 1 or len(items) <= 1:
            return original(task, items, 1, merge)
        start = clock()
        tasks = []
        merging = 0.0
        samples = 0 * counts
        for item in items:
            before = counts.copy()
            work, result = timed(task, item)
            samples += counts - before
            tasks.append(work)
            merging += timed(merge, item, result)[0].seconds
        seconds = sum(own.seconds for own in tasks)
        held = seconds * samples[1] / max(1, samples.sum())
        stack[-1].append(Round(tasks, threads, seconds + merging, held + merging))
        overhead += clock() - start - seconds - merging

    with contextlib.ExitStack() as patches:
        for name, module in list(sys.modules.items()):
            if name.startswith("fastreg") and vars(module).get("run_tasks") is original:
                patches.enter_context(mock.patch.object(module, "run_tasks", run_tasks))
        patches.enter_context(threadpool_limits(1))
        counts = patches.enter_context(sampling())
        return timed(call)[0]
