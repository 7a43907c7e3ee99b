"""A race's results as text, and as the docs' table and chart."""

import json
import re
from pathlib import Path

from .peers import TITLES
from .workloads import JOBS

DOCS = Path(__file__).parents[1] / "docs"
_RESULTS = Path(__file__).with_name("results.json")  # so that one job can be run again alone


def machine():
    import joblib
    from cpuinfo import get_cpu_info
    from llvmlite import binding

    cpu = get_cpu_info()
    vectors = next((name for name in ("avx512f", "avx2", "asimd") if name in cpu["flags"]), "")
    model = f"{cpu.get('brand_raw', cpu['arch'])} ({binding.get_host_cpu_name()}, {vectors})"
    return f"{joblib.cpu_count()} cores of {model}"


def duration(seconds):
    unit, factor = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * factor:.3g} {unit}"


def _counts(job, peer, run):
    return (
        peer not in ("ours", *job.without) and isinstance(run, dict) and run["digits"] >= job.digits
    )


def fastest(job, runs):
    """The fastest peer that counts, and its time over ours."""
    peers = [peer for peer, run in runs.items() if _counts(job, peer, run)]
    if not peers or not isinstance(runs["ours"], dict):
        return None, float("nan")
    peer = min(peers, key=lambda peer: runs[peer]["seconds"])
    return peer, runs[peer]["seconds"] / runs["ours"]["seconds"]


def _cell(run):
    return run if isinstance(run, str) else f"{duration(run['seconds'])} ({run['digits']})"


def as_text(job, runs):
    peer, ratio = fastest(job, runs)
    verdict = f"{ratio:.2f}x {TITLES[peer]}" if peer else "no peer counts"
    lines = [
        f"\n{job.name}: {job.title}: {verdict}" + (f", target {job.target}x" if job.target else "")
    ]
    for name, run in runs.items():
        if isinstance(run, dict):
            note = "" if name == "ours" or _counts(job, name, run) else "  (does not count)"
            run = f"{duration(run['seconds']):>9}  {run['digits']:4.1f} digits{note}"
        lines.append(f"  {TITLES[name]:<22}{run}")
    return "\n".join(lines)


def publish(job, runs):
    results = json.loads(_RESULTS.read_text()) if _RESULTS.exists() else {}
    results[job.name] = {"machine": machine(), "runs": runs}
    results = {name: results[name] for name in JOBS if name in results}
    lines = (f"{json.dumps(name)}: {json.dumps(result)}" for name, result in results.items())
    _RESULTS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    page = DOCS / "benchmarks.md"
    table = f"<!-- race -->\n{_table(results)}\n<!-- /race -->"
    text = page.read_text(encoding="utf-8")
    text = re.sub("<!-- race -->.*<!-- /race -->", lambda _: table, text, flags=re.DOTALL)
    page.write_text(text, encoding="utf-8")
    _chart(results, DOCS / "speed.svg")


def _table(results):
    lines = [
        "Measured on "
        + "; ".join(sorted({result["machine"] for result in results.values()}))
        + ".",
        "",
        "| job | fastreg | fastest peer that counts | ratio | target | other peers |",
        "| --- | --- | --- | --- | --- | --- |",
    ]
    for name, result in results.items():
        job, runs = JOBS[name], result["runs"]
        peer, ratio = fastest(job, runs)
        others = (f"{TITLES[p]} {_cell(run)}" for p, run in runs.items() if p not in ("ours", peer))
        cells = [
            f"{job.title} (`{name}`)",
            _cell(runs["ours"]),
            f"{TITLES[peer]} {_cell(runs[peer])}" if peer else "none",
            f"**{ratio:.1f}x**" if peer else "",
            f"{job.target:g}x" if job.target else "",
            ", ".join(others),
        ]
        lines.append("| " + " | ".join(cells) + " |")
    return "\n".join(lines)


def _chart(results, path):
    import matplotlib
    from matplotlib.figure import Figure

    rows = [(JOBS[name], *fastest(JOBS[name], result["runs"])) for name, result in results.items()]
    rows = [row for row in reversed(rows) if row[1]]
    if not rows:
        return
    ratios = [ratio for *_, ratio in rows]
    figure = Figure(figsize=(8, 0.9 + 0.24 * len(rows)), layout="constrained")
    axes = figure.subplots()
    colours = ["#2a6f97" if ratio >= 1 else "#bc4749" for ratio in ratios]
    titles = [job.title for job, *_ in rows]
    axes.barh(titles, [ratio - 1 for ratio in ratios], left=1, color=colours)
    for at, (_, peer, ratio) in enumerate(rows):
        axes.text(max(ratio, 1) * 1.04, at, f"{ratio:.1f}x {TITLES[peer]}", va="center", size=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(
        xscale="log", xlim=(min(*ratios, 1) / 1.1, max(ratios) * 4), ylim=(-0.7, len(rows) - 0.3)
    )
    ticks = [tick for tick in (0.5, 1, 2, 5, 10, 20, 50, 100) if tick < max(ratios) * 4]
    axes.set_xticks([t for t in ticks if t >= axes.get_xlim()[0]])
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.minorticks_off()
    axes.tick_params(labelsize=8)
    axes.set_xlabel("Speed of fastreg over the fastest accurate peer", size=9)
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fastreg"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
