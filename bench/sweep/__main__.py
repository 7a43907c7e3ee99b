"""Race random workloads: python -m bench.sweep FIRST_SEED COUNT."""

import argparse
import contextlib
import importlib
import math
import os
import warnings

import numpy as np
from threadpoolctl import threadpool_limits

from .. import publish, report, rules, timing
from ..provenance import provenance
from ..rules import OURS
from .contenders import PEERS, TOLERANCE, contenders, optimum
from .draw import draw

_LONGEST_LIMIT = 4.0  # seconds for a peer's call, while none has counted
_BUDGET = 0.05  # seconds of repeats
_RESERVE = 2**26  # bytes; see `timing.reserve_memory`


def _measure(entry, objective, fastest, limit, reserve):
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # peers chatter about input that they dislike
    timing.reserve_memory(reserve)
    call = entry.prepare()
    with threadpool_limits(1, "blas") if entry.one_thread else contextlib.nullcontext():
        first, own, result = timing.first_call(call, limit)
        # With no miniature to warm up on, a first call pays for lazy imports, and ours may compile.
        own = 0 if entry.peer == OURS else own - 0.1
        seconds = timing.repeated(call, first, own, fastest, _BUDGET)
    with threadpool_limits(1, "blas"):  # BLAS's workers would spin on into the next timing
        return seconds, float(objective(result)) if objective else 1.0


def _split(outcomes, good_enough):
    """The seconds of each setting that counts, and why each other peer's does not."""
    counted, not_counted = {}, {}
    for entry, (status, seconds, value) in outcomes.items():
        if status == "stopped":
            not_counted[entry.title] = f"over {report.duration(seconds)}"
        elif status != "finished":
            not_counted[entry.title] = status
        elif not value <= good_enough:
            not_counted[entry.title] = "inaccurate"
        elif rules.counts(entry.peer, seconds):
            counted[entry.title] = seconds
        else:
            not_counted[entry.title] = f"too brief at {report.duration(seconds)}"
    return counted, not_counted


def race(seed):
    workload = draw(seed)
    (ours, *peers), objective = contenders(workload)
    factor, size = 1 + TOLERANCE.get(workload.task, 1e-5), workload.values.size
    reserve = _RESERVE + 16 * size
    best = optimum(workload, objective)

    def run(entry, fastest, limit):
        status, outcome = timing.in_child(_measure, entry, objective, fastest, limit, reserve)
        return (status, *outcome) if status == "finished" else (status, limit, math.nan)

    _, seconds, value = run(ours, math.inf, math.inf)
    outcomes, counted, not_counted, best = {}, {}, {}, np.fmin(best, value)
    for entry in peers:
        if entry.looser and not_counted.get(entry.looser.title) != "inaccurate":
            continue  # it would do the same work and more
        fastest = min(counted.values(), default=math.inf)
        outcomes[entry] = run(entry, fastest, min(_LONGEST_LIMIT, rules.limit_after(fastest)))
        best = np.fmin(best, outcomes[entry][2])
        counted, not_counted = _split(outcomes, best * factor)
    accurate, peer = bool(value <= best * factor), min(counted, key=counted.get, default=None)
    return {
        "seed": seed,
        "task": workload.task,
        "title": workload.title,
        "ours": seconds if math.isfinite(seconds) else None,
        "accurate": accurate,
        "peer": peer,
        "ratio": counted[peer] / seconds if peer and accurate else None,
        "not_counted": not_counted,
    }


def _warm_up():
    """Import and compile what the children would each have to."""
    import skglm
    from scipy import sparse

    import fastreg

    for library in ("celer", "glum", "polars_ds", "sklearnex.linear_model", "statsmodels.api"):
        importlib.import_module(library)
    fastreg.precompile()
    rng = np.random.default_rng(0)
    for X in (rng.random((40, 3)), rng.random((40, 3), np.float32), sparse.random(40, 3, 0.5)):
        y = (np.arange(40) % 2).astype(X.dtype)
        for model in (skglm.ElasticNet(0.001), skglm.SparseLogisticRegression(0.001)):
            model.fit(X, y)


def _line(x):
    ours = report.duration(x["ours"]) if x["ours"] else "FAILED"
    verdict = f"{report.times(x['ratio'])} {x['peer']}" if x["ratio"] else "no ratio"
    others = "; ".join(f"{name}: {why}" for name, why in x["not_counted"].items())
    fault = "" if x["accurate"] else "  INACCURATE"
    return f"{x['seed']}: {x['title']}: {ours}, {verdict}{fault}" + f"\n    {others}" * bool(others)


def main():
    timing.restart_with_blas_at_full_speed()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int, nargs="?", default=1)
    parser.add_argument("--write", action="store_true", help="rewrite the figures in the docs")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    source, workloads = provenance(PEERS), []
    timing.warn_if_busy()
    _warm_up()
    for seed in range(arguments.first, arguments.first + arguments.count):
        workloads.append(race(seed))
        print(_line(workloads[-1]), flush=True)
    if any(x["ratio"] for x in workloads):
        print(report.sweep_tables({"source": source, "workloads": workloads}))
    if arguments.write:
        publish.save_sweep(workloads, source)
        publish.write_pages()


if __name__ == "__main__":
    main()
