"""Race fastreg against its peers: python -m bench.race [job ...]."""

import argparse
import fnmatch
import math
import sys
import time
import warnings

from threadpoolctl import threadpool_limits

from . import publish, report, rules, timing
from .jobs import JOBS
from .peers import PEERS
from .provenance import machine, provenance
from .references import JUDGES
from .references.digits import BadReference
from .rules import OURS, Run
from .runners import runner_for
from .runners.local import working_memory

PROBLEMS = 3  # for each job, so that one unlucky for a peer does not set the figure


def _complain(job, peer, setting, status, reason):
    print(f"{job.name}: {peer} ({setting}) {status}: {reason}", file=sys.stderr, flush=True)


def _entrants(job, runners):
    """A (peer, names of settings) for each ladder, and a run for each peer that cannot start."""
    ladders, absent = {}, []
    for peer, runner in runners.items():
        if PEERS[peer].adapter(job) is None:
            continue
        status, settings = runner.start(job)
        if status != "finished":
            _complain(job, peer, "all", status, settings)
            absent.append(Run(peer, "all", status))
            continue
        for name, ladder in settings:
            ladders.setdefault((peer, ladder or name), []).append(name)
    return [(peer, names) for (peer, _), names in ladders.items()], absent


def _run(job, peer, runner, name, runs):
    """Each setting has a limit of its own, so a slow one hides no other."""
    leader = rules.fastest_peer(runs, job.digits)
    fastest = leader.seconds if leader and peer != OURS else math.inf
    limit = math.inf if peer == OURS else rules.limit_after(fastest)
    status, outcome = runner.run(name, fastest, limit)
    if status == "finished":
        # Digits are rounded down, so that none that fell short seems to have got there.
        seconds, digits = float(f"{outcome[0]:.4g}"), math.floor(10 * outcome[1]) / 10
        return Run(peer, name, status, seconds, digits)
    if status == "stopped":
        return Run(peer, name, status, float(f"{limit:.4g}"))
    _complain(job, peer, name, status, outcome)
    return Run(peer, name, status)


def race_problem(job, ladders, runners, earlier=()):
    """The runs on one problem. Those on an `earlier` one only save time: they say where to begin.

    A ladder is climbed until a setting does not fall short, since the later ones do more work.
    """
    runs, earlier = [], {(run.peer, run.setting): run for run in earlier}

    def falls_short(run):
        return run is not None and run.status == "finished" and run.digits < job.digits

    def climb(peer, names):
        for name in names:
            runs.append(_run(job, peer, runners[peer], name, runs))
            if not falls_short(runs[-1]):
                return name
        return None

    def last_time(ladder):
        peer, names = ladder
        own = (earlier[peer, name] for name in names if (peer, name) in earlier)
        return min((run.seconds for run in own if run.reaches(job.digits)), default=math.inf)

    for peer, names in sorted(ladders, key=last_time):  # the fastest sets the others' limits
        short = [at for at, name in enumerate(names) if falls_short(earlier.get((peer, name)))]
        start = max(short, default=0)
        if climb(peer, names[start:]) == names[start]:
            climb(peer, names[:start])  # this problem is easier, so a looser setting may do
    return runs


def race(job, runners, seeds, quick=False):
    """The runs on each of the job's problems."""
    ladders, absent = _entrants(job, runners)
    problems, reserve = [], 0
    entered = [runners[peer] for peer in dict.fromkeys(peer for peer, _ in ladders)]
    for seed in seeds:
        # Memory that lies unused goes cold, as `timing.reserve_memory` tells.
        held = timing.touched(reserve)
        data = job.miniature(seed) if quick else job.problem(seed)
        judge, reserve = _quietly(JUDGES[job.task](data)), working_memory(data)
        for runner in entered:
            runner.load(data, judge)
        time.sleep(0.1)  # lets the spinning BLAS workers of the set-up go to sleep
        del held
        problems.append(race_problem(job, ladders, runners, *problems[-1:]) + absent)
        del data, judge
        for runner in entered:
            runner.load(None, None)
    return problems


def _quietly(judge):
    """On one BLAS thread: its workers would spin on into the next timing."""

    def quiet(result):
        with threadpool_limits(1, "blas"):
            return judge(result)

    return quiet


def _arguments():
    parser = argparse.ArgumentParser(description=__doc__, epilog="jobs: " + ", ".join(JOBS))
    parser.add_argument("jobs", nargs="*", default=["*"], help="names or patterns; default: all")
    parser.add_argument("--peers", nargs="+", choices=PEERS, help="only these; writes nothing")
    parser.add_argument("--problems", type=int, help=f"other than {PROBLEMS}; writes nothing")
    parser.add_argument("--quick", action="store_true", help="try the adapters on tiny data")
    parser.add_argument("--no-write", action="store_true", help="leave the docs as they are")
    parser.add_argument(
        "--resume", action="store_true", help="skip jobs with this commit's results"
    )
    arguments = parser.parse_args()
    for pattern in arguments.jobs:
        if not fnmatch.filter(JOBS, pattern):
            parser.error(f"no job matches {pattern!r}")
    return arguments


def main():
    timing.restart_with_blas_at_full_speed()
    warnings.simplefilter("ignore")
    arguments = _arguments()
    write = not (arguments.no_write or arguments.peers or arguments.problems or arguments.quick)
    seeds = range(arguments.problems or (1 if arguments.quick else PROBLEMS))
    names = [name for name in JOBS if any(fnmatch.fnmatch(name, x) for x in arguments.jobs)]
    source = provenance(PEERS)  # now, since the tree may move on during the race
    if arguments.resume:
        saved = publish.race_results()
        names = [name for name in names if not publish.is_from(saved.get(name), source)]
    peers = [peer for peer in PEERS if peer in (OURS, *(arguments.peers or PEERS))]
    runners, faulty = {peer: runner_for(PEERS[peer]) for peer in peers}, []
    print(machine())
    timing.warn_if_busy()
    try:
        for job in map(JOBS.get, names):
            start = time.perf_counter()
            try:
                problems = race(job, runners, seeds, arguments.quick)
            except BadReference as error:
                print(f"\n{job.name}: NOT RACED: {error}", file=sys.stderr, flush=True)
                faulty.append(job.name)
                continue
            print(report.as_text(job, problems, time.perf_counter() - start), flush=True)
            if any(run.status in ("failed", "missing") for runs in problems for run in runs):
                faulty.append(job.name)
            if write:
                publish.save_job(job, problems, source)
    finally:
        for runner in runners.values():
            runner.close()
    if write:
        publish.write_pages()
    if faulty:
        sys.exit(
            f"\nA reference or a contender failed, or a peer is missing, in: {' '.join(faulty)}"
        )


if __name__ == "__main__":
    main()
