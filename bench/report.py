"""Results in words: for the terminal, the docs' tables and the README."""

import math
import statistics
import textwrap

from . import rules
from .jobs import JOBS
from .rules import OURS

# The jobs that the README quotes, and what it calls them.
HEADLINES = {
    "ols-tall": "least squares on 1M × 100",
    "logistic-tall": "logistic regression on 500k × 50",
    "rolling": "a rolling regression",
}


def duration(seconds):
    seconds = float(f"{seconds:.3g}")
    unit, factor = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * factor:.3g} {unit}"


def times(ratio):
    """With enough places that no loss reads as 1.0x."""
    return f"{math.floor(100 * ratio) / 100:.2f}x" if ratio < 1 else f"{ratio:.1f}x"


def ratio_of(job, problems):
    return rules.ratio(rules.median_problem(problems, job.digits), job.digits)


def _verdict(job, problems):
    runs = rules.median_problem(problems, job.digits)
    if not rules.best_of(OURS, runs, job.digits).reaches(job.digits):
        return "none: fastreg missed the digits"
    if not rules.fastest_peer(runs, job.digits):
        return "none: no peer counts"
    ratios = [rules.ratio(each, job.digits) for each in problems]
    return f"**{times(ratio_of(job, problems))}** ({times(min(ratios))} to {times(max(ratios))})"


def _outcome(job, run):
    if run.status != "finished":
        return f"over {duration(run.seconds)}" if run.status == "stopped" else run.status
    text = f"{duration(run.seconds)} ({run.digits})"
    if not run.reaches(job.digits):
        return f"{text}, too few digits"
    return text if run.peer == OURS or rules.counts(run.peer, run.seconds) else f"{text}, too brief"


def as_text(job, problems, seconds):
    """Every setting, with a column for each problem."""
    verdict = _verdict(job, problems).replace("*", "")
    target = f", target {job.target:g}x" if job.target else ""
    lines = [f"\n{job.name}: {job.title}: {verdict}{target}; raced in {seconds:.0f} s"]
    cells = {}
    for at, runs in enumerate(problems):
        leader = rules.fastest_peer(runs, job.digits)
        for run in runs:
            row = cells.setdefault(f"{run.peer}, {run.setting}", [""] * len(problems))
            row[at] = ("* " if run is leader else "  ") + _outcome(job, run)
    for name, row in cells.items():
        lines.append((f"  {name:<68}" + "".join(f"{cell:<34}" for cell in row)).rstrip())
    return "\n".join(lines)


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(cells) + " |" for cells in lines)


def source_text(source):
    versions = (f"{name} {number or 'missing'}" for name, number in source["versions"].items())
    commit = f"`{source['commit']}`" + " with uncommitted changes" * source["dirty"]
    return f"commit {commit}, on {source['machine']}, with {', '.join(versions)}"


def _sources(results):
    """Where the figures come from. Jobs that were run again later are named."""
    jobs = {}
    for name, result in results.items():
        jobs.setdefault(source_text(result["source"]), []).append(f"`{name}`")
    main, *others = sorted(jobs, key=lambda source: -len(jobs[source]))
    lines = [f"Measured at {main}.", *(f"{', '.join(jobs[x])}: measured at {x}." for x in others)]
    return "\n\n".join(textwrap.fill(line, 110, break_on_hyphens=False) for line in lines)


def _race_row(job, problems):
    runs = rules.median_problem(problems, job.digits)
    leader = rules.fastest_peer(runs, job.digits)
    best = {run.peer: rules.best_of(run.peer, runs, job.digits) for run in runs}
    ours, others = best.pop(OURS), [run for run in best.values() if run is not leader]
    return [
        f"{job.title} (`{job.name}`)",
        _outcome(job, ours),
        f"{leader.peer}, {leader.setting}: {_outcome(job, leader)}" if leader else "none",
        _verdict(job, problems),
        f"{job.target:g}x" if job.target else "",
        "; ".join(f"{run.peer} {_outcome(job, run)}" for run in others),
    ]


def _unfinished(job, problems):
    """Each setting that was stopped, failed or was missing, on any of the problems."""
    settings, peers = {}, {}
    for run in (run for runs in problems for run in runs if run.status != "finished"):
        settings.setdefault((run.peer, run.setting, run.status), []).append(run)
    for (peer, setting, _), runs in settings.items():
        outcome = _outcome(job, min(runs, key=lambda run: run.seconds or 0))
        share = f" on {len(runs)} of {len(problems)}" * (len(runs) < len(problems))
        peers.setdefault(peer, []).append(f"{setting} ({outcome}{share})")
    return "<br>".join(f"**{peer}**: {'; '.join(own)}" for peer, own in peers.items())


def race_tables(results):
    jobs = [(JOBS[name], result["problems"]) for name, result in results.items()]
    headings = ["job", "fastreg", "fastest peer that counts", "ratio", "target", "other peers"]
    unfinished = [[f"`{job.name}`", _unfinished(job, problems)] for job, problems in jobs]
    parts = [
        _sources(results),
        table(headings, [_race_row(job, problems) for job, problems in jobs]),
        "<details>\n<summary>Every setting that did not finish</summary>",
        table(["job", "settings"], [row for row in unfinished if row[1]]),
        "</details>",
    ]
    return "\n\n".join(parts)


def _rated(sweep):
    return sorted((x for x in sweep["workloads"] if x["ratio"]), key=lambda x: x["ratio"])


def _mean(workloads):
    return statistics.geometric_mean(x["ratio"] for x in workloads)


def sweep_tables(sweep):
    workloads, rated = sweep["workloads"], _rated(sweep)
    losses = [x for x in rated if x["ratio"] < 1]
    missed = sum(not x["accurate"] for x in workloads)
    opening = (
        f"Seeds {workloads[0]['seed']} to {workloads[-1]['seed']}: a geometric mean of "
        f"**{times(_mean(rated))}** over {len(rated)} workloads, with a loss on {len(losses)}. "
        f"Left out are {missed} on which fastreg missed the accuracy, and "
        f"{len(workloads) - len(rated) - missed} on which no peer counted. Measured at "
        f"{source_text(sweep['source'])}."
    )
    tasks = {x["task"]: [y for y in rated if y["task"] == x["task"]] for x in workloads}
    by_task = [
        [task, str(len(own)), *map(times, (own[0]["ratio"], _mean(own), own[-1]["ratio"]))]
        for task, own in tasks.items()
        if own
    ]

    def cells(x):
        return [x["title"], str(x["seed"]), duration(x["ours"]) if x["ours"] else "failed"]

    parts = [
        textwrap.fill(opening, 110, break_on_hyphens=False),
        table(["task", "workloads", "least", "geometric mean", "most"], by_task),
        table(
            ["loss", "seed", "fastreg", "peer", "ratio"],
            [[*cells(x), x["peer"], times(x["ratio"])] for x in losses],
        ),
        table(
            ["without a ratio", "seed", "fastreg", "why"],
            [[*cells(x), why_unrated(x)] for x in workloads if not x["ratio"]],
        ),
    ]
    return "\n\n".join(parts)


def why_unrated(workload):
    if not workload["accurate"]:
        return "fastreg missed the accuracy"
    return "; ".join(f"{name}: {why}" for name, why in workload["not_counted"].items())


def headline(results, sweep):
    """The README's sentences on speed."""
    ratios = {name: ratio_of(JOBS[name], result["problems"]) for name, result in results.items()}
    ratios = {name: ratio for name, ratio in ratios.items() if not math.isnan(ratio)}
    cores = {result["source"]["machine"].split(" of ")[0] for result in results.values()}
    quoted = [
        f"{times(ratios[name]) if name in ratios else 'no ratio'} for {words}"
        for name, words in HEADLINES.items()
    ]
    text = (
        f"On {' or '.join(sorted(cores))}, speed over the fastest accurate peer, hand-written "
        f"NumPy included: {', '.join(quoted)}. Over {len(ratios)} jobs the median is "
        f"{times(statistics.median(ratios.values()))}, and fastreg is slower on "
        f"{sum(ratio < 1 for ratio in ratios.values())}."
    )
    if sweep:
        rated = _rated(sweep)
        text += (
            f" Over {len(rated)} random workloads the geometric mean is {times(_mean(rated))}, "
            f"and it is slower on {sum(x['ratio'] < 1 for x in rated)}."
        )
    # The first line goes on from the bullet's heading.
    return textwrap.fill(text, 104, initial_indent=" " * 27, subsequent_indent="  ").lstrip()
