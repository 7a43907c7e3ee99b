"""Race random workloads: python -m bench.sweep FIRST_SEED COUNT."""

import argparse
import multiprocessing
import os
import re
import signal
import statistics
import time
import warnings
from typing import NamedTuple

import numpy as np

from ..race import UNSET
from ..report import DOCS, duration, machine
from .contenders import TOLERANCE, contenders
from .draw import TASKS, draw

_PATIENCE = 6.0  # seconds for a call, while no peer has counted
_BUDGET = 0.15  # seconds of repeats


class Outcome(NamedTuple):
    seed: int
    task: str
    title: str
    ours: float
    excess: float  # of our objective over the best, in tolerances
    peer: str | None
    ratio: float


def _measure(call, objective, patience, pipe):
    warnings.simplefilter("ignore")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # a peer that refuses the input does not count
    call, times = call[0]() if isinstance(call, tuple) else call, []
    while len(times) < 3 - (min(times, default=0) > 1) or sum(times[1:]) < _BUDGET:
        signal.setitimer(signal.ITIMER_REAL, patience + 0.5 * (not times))
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    signal.setitimer(signal.ITIMER_REAL, 0)
    pipe.send((min(times), objective(result) if objective else 1.0))


def _in_child(target, *arguments):
    """What it sends, or None. Forking spares each child the imports, and lets it be stopped."""
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    child = context.Process(target=target, args=(*arguments, writer))
    child.start()
    writer.close()
    try:
        return reader.recv()
    except EOFError:
        return None
    finally:
        child.kill()
        child.join()


def _in_turn(calls, objective, tolerance):
    runs, patience = {}, 60.0
    for name, call in calls.items():
        run = _in_child(_measure, call, objective, 60.0 if name == "reference" else patience)
        runs[name] = run or (np.nan, np.nan)
        best = np.nanmin([np.inf, *(value for _, value in runs.values())])
        good = [
            t for own, (t, x) in runs.items() if own != "fastreg" and x <= best * (1 + tolerance)
        ]
        patience = (
            _PATIENCE if "reference" in calls else min(_PATIENCE, 2 * min(good, default=np.inf))
        )
    return runs, best


def race(seed):
    workload = draw(seed)
    tolerance = TOLERANCE.get(workload.task, 1e-5)
    runs, best = _in_turn(*contenders(workload), tolerance)
    (ours, value), _ = runs.pop("fastreg"), runs.pop("reference", None)
    good = {name: t for name, (t, own) in runs.items() if own <= best * (1 + tolerance)}
    peer = min(good, key=good.get, default=None)
    excess, ratio = (value / best - 1) / tolerance, good[peer] / ours if peer else np.nan
    return Outcome(seed, workload.task, workload.title, ours, excess, peer, ratio)


def _warm_up():
    """Compile what the children would each compile."""
    import skglm
    from scipy import sparse

    import fastreg

    fastreg.precompile()
    rng = np.random.default_rng(0)
    for X in (rng.random((40, 3)), rng.random((40, 3), np.float32), sparse.random(40, 3, 0.5)):
        for model in (skglm.ElasticNet(0.001), skglm.SparseLogisticRegression(0.001)):
            model.fit(X, (np.arange(40) % 2).astype(X.dtype))


def _line(x):
    peer = f"{x.ratio:.2f}x {x.peer}" if x.peer else "no peer counts"
    fault = "" if x.excess <= 1 else f"  INACCURATE by {x.excess:.3g} tolerances"
    return f"{x.seed}: {x.title}: {duration(x.ours)}, {peer}{fault}"


def _tables(outcomes):
    rated = sorted((x for x in outcomes if x.peer), key=lambda x: x.ratio)
    losses = [x for x in rated if x.ratio < 1]
    mean = statistics.geometric_mean(x.ratio for x in rated)
    lines = [
        f"Seeds {outcomes[0].seed} to {outcomes[-1].seed}, on {machine()}:\ngeometric mean "
        f"**{mean:.1f}x** over {len(rated)} workloads, of which {len(losses)} are losses. On "
        f"{len(outcomes) - len(rated)} more, no peer was\naccurate within {_PATIENCE:g} s. fastreg "
        f"missed the accuracy on {sum(not x.excess <= 1 for x in outcomes)}.",
        "\n| task | workloads | least | geometric mean | most |\n| --- | --- | --- | --- | --- |",
    ]
    for task in TASKS:
        if own := [x.ratio for x in rated if x.task == task]:
            figures = (f"{x:.1f}x" for x in (own[0], statistics.geometric_mean(own), own[-1]))
            lines.append(f"| {task} | {len(own)} | {' | '.join(figures)} |")
    lines.append("\n| loss | seed | fastreg | peer | ratio |\n| --- | --- | --- | --- | --- |")
    lines += [
        f"| {x.title} | {x.seed} | {duration(x.ours)} | {x.peer} | {x.ratio:.2f}x |" for x in losses
    ]
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int, nargs="?", default=1)
    parser.add_argument("--write", action="store_true", help="rewrite the tables in the docs")
    arguments = parser.parse_args()
    if slowing := [name for name in UNSET if name in os.environ]:
        parser.error(f"unset {' '.join(slowing)}")
    warnings.simplefilter("ignore")
    _warm_up()
    outcomes = []
    for seed in range(arguments.first, arguments.first + arguments.count):
        outcomes.append(race(seed))
        print(_line(outcomes[-1]), flush=True)
    print(tables := _tables(outcomes))
    if arguments.write:
        page, block = DOCS / "benchmarks.md", f"<!-- sweep -->\n{tables}\n<!-- /sweep -->"
        text = re.sub(
            "(?s)<!-- sweep -->.*<!-- /sweep -->", lambda _: block, page.read_text("utf-8")
        )
        page.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
