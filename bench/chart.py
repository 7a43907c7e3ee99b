"""The README's chart: the ratios of the docs' table, and nothing else."""

import math

from . import rules
from .jobs import JOBS
from .report import times

TITLE = "Time of the fastest peer that counts, over fastreg's time"


def rows(results):
    """For each job its title, the label of its bar, and its median, least and largest ratio."""
    for name, result in results.items():
        job, problems = JOBS[name], result["problems"]
        runs = rules.median_problem(problems, job.digits)
        if math.isnan(ratio := rules.ratio(runs, job.digits)):
            yield job.title, "no ratio", 1, 1, 1
        else:
            ratios = [rules.ratio(each, job.digits) for each in problems]
            label = f"{times(ratio)} {rules.fastest_peer(runs, job.digits).peer}"
            yield job.title, label, ratio, min(ratios), max(ratios)


def draw(results, path):
    import matplotlib
    from matplotlib.figure import Figure

    titles, labels, ratios, least, most = zip(*rows(results), strict=True)
    places = range(len(titles))
    figure = Figure(figsize=(8, 1.2 + 0.22 * len(titles)), layout="constrained")
    axes = figure.subplots()
    colours = ["#2a6f97" if ratio >= 1 else "#bc4749" for ratio in ratios]
    axes.barh(places, [ratio - 1 for ratio in ratios], left=1, color=colours, tick_label=titles)
    axes.hlines(places, least, most, color="black", linewidth=0.8)
    for at, label in enumerate(labels):
        axes.text(max(most[at], 1) * 1.04, at, label, va="center", size=8)
    axes.axvline(1, color="black", linewidth=0.8)
    left, right = min(*least, 1) / 1.1, max(*most, 1) * 4
    axes.set(xscale="log", xlim=(left, right), ylim=(len(titles) - 0.3, -0.7))
    axes.set_xticks([x for x in (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100) if left <= x < right])
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.minorticks_off()
    axes.tick_params(labelsize=8)
    figure.suptitle(TITLE, size=10)
    axes.set_xlabel("Bars: the median problem. Lines: the range. Red: fastreg is slower.", size=8)
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fastreg"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
