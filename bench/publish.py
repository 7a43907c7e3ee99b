"""Keep the results, and write the docs and README from them: python -m bench.publish."""

import json
import re

from . import chart, report
from .jobs import JOBS
from .provenance import ROOT
from .rules import Run

RACE, SWEEP = ROOT / "bench" / "results.json", ROOT / "bench" / "sweep.json"
DOCS, README, CHART = (
    ROOT / "docs" / "benchmarks.md",
    ROOT / "README.md",
    ROOT / "docs" / "speed.svg",
)


def _read(path):
    return json.loads(path.read_text("utf-8")) if path.exists() else {}


def race_results():
    """For each job that has been run: its `source`, and the runs on each of its `problems`."""
    results = _read(RACE)
    for result in results.values():
        result["problems"] = [[Run(*run) for run in runs] for runs in result["problems"]]
    return results


def sweep_results():
    return _read(SWEEP)


def is_from(result, source):
    return result is not None and result["source"] == source and not source["dirty"]


def save_job(job, problems, source):
    """Beside the other jobs' results, so that one job can be run again alone."""
    results = race_results() | {job.name: {"source": source, "problems": problems}}
    lines = (f"{json.dumps(name)}: {json.dumps(results[name])}" for name in JOBS if name in results)
    RACE.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


def save_sweep(workloads, source):
    lines = ",\n".join(map(json.dumps, workloads))
    SWEEP.write_text(f'{{"source": {json.dumps(source)}, "workloads": [\n{lines}\n]}}\n', "utf-8")


def _between(text, marker, block):
    pattern = f"(?s)(<!-- {marker} -->).*?(<!-- /{marker} -->)"
    text, count = re.subn(pattern, lambda found: f"{found[1]}{block}{found[2]}", text)
    if count != 1:
        raise ValueError(f"expected one pair of <!-- {marker} --> markers, found {count}")
    return text


def pages():
    """The text that each page should have."""
    race, sweep = race_results(), sweep_results()
    docs, readme = DOCS.read_text("utf-8"), README.read_text("utf-8")
    if race:
        docs = _between(docs, "race", f"\n{report.race_tables(race)}\n\n")
        readme = _between(readme, "speed", report.headline(race, sweep))
    if sweep:
        docs = _between(docs, "sweep", f"\n{report.sweep_tables(sweep)}\n\n")
    return {DOCS: docs, README: readme}


def write_pages():
    for path, text in pages().items():
        path.write_text(text, "utf-8")
    if results := race_results():
        chart.draw(results, CHART)


if __name__ == "__main__":
    write_pages()
