"""Who counts, how long a peer may take, and a job's ratio. The race and the sweep share these."""

import math
from typing import NamedTuple

OURS, HAND_WRITTEN = "fastreg", "NumPy"
# Hand-written NumPy checks nothing. Below this many seconds, checks are most of a library's call.
HAND_WRITTEN_FLOOR = 0.0005
# A setting that takes this many times as long as the fastest peer cannot change the ratio.
MARGIN = 1.5
SHORTEST_LIMIT, LONGEST_LIMIT = 0.2, 60.0


class Run(NamedTuple):
    """One setting of one contender on one problem."""

    peer: str
    setting: str
    status: str  # "finished", "stopped", "failed" or "missing"
    seconds: float | None = None  # if it was stopped, its limit
    digits: float | None = None

    def reaches(self, digits):
        return self.status == "finished" and self.digits >= digits


def counts(peer, seconds):
    """Whether a result that is accurate enough can set the ratio."""
    return peer != OURS and (peer != HAND_WRITTEN or seconds > HAND_WRITTEN_FLOOR)


def limit_after(fastest_seconds):
    """The seconds that a setting is allowed, given the fastest time that counts so far."""
    return min(LONGEST_LIMIT, max(SHORTEST_LIMIT, MARGIN * fastest_seconds))


def _quickest(runs):
    return min(runs, key=lambda run: run.seconds, default=None)


def fastest_peer(runs, digits):
    return _quickest(run for run in runs if run.reaches(digits) and counts(run.peer, run.seconds))


def best_of(peer, runs, digits):
    """A contender's fastest accurate run. Failing that, the one that tells most about it."""
    own = [run for run in runs if run.peer == peer]
    if accurate := _quickest(run for run in own if run.reaches(digits)):
        return accurate
    # A setting that was stopped might have got there, so it says more than one that fell short.
    stopped = [run for run in own if run.status == "stopped"]
    finished = [run for run in own if run.status == "finished"]
    return _quickest(stopped) or max(finished, key=lambda run: run.digits, default=own[0])


def ratio(runs, digits):
    """The fastest peer's time over ours, or NaN unless both reach the digits."""
    ours, peer = best_of(OURS, runs, digits), fastest_peer(runs, digits)
    return peer.seconds / ours.seconds if peer and ours.reaches(digits) else math.nan


def median_problem(problems, digits):
    """The runs of the problem with the median ratio; of two, the lower.

    A problem without a ratio is never averaged away: it stands for the job, which then has none.
    """
    for runs in problems:
        if math.isnan(ratio(runs, digits)):
            return runs
    return sorted(problems, key=lambda runs: ratio(runs, digits))[(len(problems) - 1) // 2]
