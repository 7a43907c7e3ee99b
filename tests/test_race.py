"""The race's counting rules and references, and that the published figures are its results."""

import html
import math
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import fastreg as fr
from bench import chart, publish, report, rules
from bench.jobs import JOBS
from bench.peers import PEERS
from bench.provenance import R_PACKAGES
from bench.race import PROBLEMS, race_problem
from bench.references import JUDGES, families, lasso, likelihood
from bench.references.digits import BadReference
from bench.rules import HAND_WRITTEN, OURS, Run
from bench.runners import r, runner_for

JOB = replace(JOBS["ols-tall"], digits=9)
SOURCE = {"commit": "abc", "dirty": False, "machine": "2 cores of X", "versions": {"glum": "3"}}


def finished(peer, seconds, digits=12.0, setting="defaults"):
    return Run(peer, setting, "finished", seconds, digits)


def problem(ratio):
    return [finished(OURS, 1.0), finished("glum", ratio)]


def test_the_ratio_is_against_the_fastest_setting_that_reaches_the_digits():
    runs = [
        finished(OURS, 0.1),
        finished("statsmodels", 3.0),
        finished("pyfixest", 0.2, digits=8.9, setting="loose"),
        finished("pyfixest", 0.5, digits=9.0, setting="tight"),
        Run("glum", "defaults", "stopped", 0.3),
        Run("celer", "all", "missing"),
    ]
    assert rules.fastest_peer(runs, 9) == runs[3]
    assert rules.ratio(runs, 9) == pytest.approx(5)


@pytest.mark.parametrize(("seconds", "leader"), [(0.0005, "glum"), (0.00051, HAND_WRITTEN)])
def test_hand_written_numpy_counts_over_half_a_millisecond_and_is_always_shown(seconds, leader):
    runs = [finished(OURS, 0.001), finished(HAND_WRITTEN, seconds), finished("glum", 0.002)]
    assert rules.fastest_peer(runs, 9).peer == leader
    table = report.race_tables({JOB.name: {"source": SOURCE, "problems": [runs]}})
    assert report.duration(seconds) in table


def test_a_library_counts_however_brief():
    assert rules.ratio([finished(OURS, 1e-4), finished("glum", 1e-5)], 9) == pytest.approx(0.1)


def test_there_is_no_ratio_unless_both_sides_reach_the_digits():
    wrong = [finished(OURS, 1.0, digits=8.0), finished("glum", 5.0)]
    alone = [finished(OURS, 1.0), Run("glum", "defaults", "stopped", 60.0)]
    for runs in (wrong, alone):
        assert math.isnan(report.ratio_of(JOB, [problem(2), runs, problem(3)]))


def test_a_job_has_the_median_ratio_and_shows_the_range():
    problems = [problem(43), problem(6), problem(7)]
    results = {JOB.name: {"source": SOURCE, "problems": problems}}
    assert "**7.0x** (6.0x to 43.0x)" in report.race_tables(results)
    assert list(chart.rows(results)) == [(JOB.title, "7.0x glum", 7, 6, 43)]
    assert report.ratio_of(JOB, problems[:2]) == 6


def test_no_loss_reads_as_a_tie():
    assert report.times(0.999) == "0.99x"


@pytest.mark.parametrize("fastest", [1e-5, 0.1, 30.0])
def test_a_limit_never_stops_a_setting_that_could_be_the_fastest(fastest):
    assert rules.limit_after(fastest) > fastest


class Scripted:
    """A runner whose settings take given (seconds, digits)."""

    def __init__(self, **settings):
        self.settings = settings

    def run(self, name, fastest, limit):
        seconds, digits = self.settings[name]
        return ("stopped", None) if seconds > limit else ("finished", (seconds, digits))


def test_a_slow_setting_hides_no_later_one_and_is_shown():
    runners = {OURS: Scripted(ours=(99, 12)), "glum": Scripted(slow=(99, 12), quick=(1, 12))}
    runs = race_problem(JOB, [("glum", ["slow"]), ("glum", ["quick"]), (OURS, ["ours"])], runners)
    assert [run.status for run in runs] == ["stopped", "finished", "finished"]
    assert "slow (over 60 s)" in report.race_tables(
        {JOB.name: {"source": SOURCE, "problems": [runs]}}
    )


@pytest.mark.parametrize("before", range(4))
@pytest.mark.parametrize("now", range(4))
def test_a_ladder_gives_its_first_accurate_setting_wherever_the_last_problem_ended(before, now):
    names = list("abcd")

    def race(first_accurate, earlier=()):
        settings = {x: (1 + at, 12 * (at >= first_accurate)) for at, x in enumerate(names)}
        return race_problem(JOB, [("glum", names)], {"glum": Scripted(**settings)}, earlier)

    assert rules.fastest_peer(race(now, race(before)), 9).setting == names[now]


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_a_likelihood_reference_that_is_not_optimal_is_refused(rng, l1_ratio, form):
    X = rng.standard_normal((300, 4))
    y, alpha = (X[:, 0] + rng.logistic(size=300) > 0) * 1, 1 / 0.1 / 300
    penalties = alpha * l1_ratio, alpha * (1 - l1_ratio)
    objective = likelihood.Objective(form(X), y, likelihood.log_loss, *penalties)
    model = fr.LogisticRegression(C=0.1, l1_ratio=l1_ratio, tol=1e-9).fit(X, y)
    terms = likelihood.terms_of(model)
    objective.check_optimal(terms)
    for wrong in (terms * (1 + 1e-4), terms * [[1], [0], [1], [1], [1]], terms * np.nan):
        with np.errstate(invalid="ignore"), pytest.raises(BadReference):
            objective.check_optimal(wrong)


def test_a_loose_bound_on_the_lasso_is_refused():
    data = JOBS["path-tall-50"].miniature()
    alphas = data.options["alphas"]
    coefs = fr.lasso_path(data.X, data.y, alphas=alphas, tol=1e-12)[1]
    lasso.lower_bound(data.X, data.y, alphas, coefs)
    with pytest.raises(BadReference):
        lasso.lower_bound(data.X, data.y, alphas, coefs * 0.999)


def test_a_quantile_reference_that_is_not_optimal_is_refused():
    data = JOBS["family-quantile"].miniature()

    def fit(quantile):
        model = fr.QuantileRegressor(quantile=quantile, alpha=0)
        return likelihood.terms_of(model.fit(data.X, data.y))

    families.least_pinball(data, fit(0.9))
    for wrong in (fit(0.9) * (1 + 1e-6), fit(0.89)):  # off its corner, and at another
        with pytest.raises(BadReference):
            families.least_pinball(data, wrong)


@pytest.mark.parametrize("name", ["tweedie", "probit", "negative-binomial", "huber", "quantile"])
def test_a_family_counts_the_optimum_and_nothing_a_twentieth_off(name):
    job = JOBS[f"family-{name}"]
    data = job.miniature()
    terms = likelihood.terms_of(PEERS[OURS].settings(job, data)["defaults"].call())
    judge = JUDGES[job.task](data)
    assert judge(terms) >= job.digits > max(judge(terms * 1.05), judge(terms * np.nan))


@pytest.mark.parametrize("package", R_PACKAGES)
def test_a_package_that_r_lacks_is_missing(package, monkeypatch):
    monkeypatch.setattr(r, "version", lambda name: None)
    job = next(job for job in JOBS.values() if PEERS[package].adapter(job))
    assert runner_for(PEERS[package]).start(job) == ("missing", f"needs Rscript with {package}")


_BY_HAND = [job for job in JOBS.values() if PEERS[HAND_WRITTEN].adapter(job) and job.task != "sgd"]


@pytest.mark.parametrize("job", _BY_HAND, ids=lambda job: job.name)
def test_hand_written_numpy_solves_the_same_problem(job):
    """A mistake in it would take it out of the race."""
    data, digits = job.miniature(), {}
    if data.frame:
        pytest.importorskip({"arrow": "pyarrow"}.get(data.frame, data.frame))
    if settings := PEERS[HAND_WRITTEN].settings(job, data):
        judge = JUDGES[job.task](data)
        for name, call, ladder, _ in settings.values():
            digits[ladder or name] = judge(call())  # of a ladder, its last setting
    assert {name: own for name, own in digits.items() if own < job.digits} == {}


def test_every_job_has_published_results_with_their_source():
    results, sweep = publish.race_results(), publish.sweep_results()
    assert list(results) == list(JOBS), "run make bench"
    assert sweep, "run make sweep"
    for result in [*results.values(), sweep]:
        assert result["source"]["commit"]
        assert result["source"]["machine"]
        assert result["source"]["versions"]["scikit-learn"]
    assert {len(result["problems"]) for result in results.values()} == {PROBLEMS}


def test_the_readme_and_docs_say_what_the_results_say():
    for path, text in publish.pages().items():
        assert path.read_text("utf-8") == text, "run python -m bench.publish"


def test_the_chart_says_what_the_results_say():
    texts = re.findall(r"<text[^>]*>([^<]*)</text>", publish.CHART.read_text("utf-8"))
    texts = [html.unescape(text) for text in texts]
    labels = [label for _, label, *_ in chart.rows(publish.race_results())]
    assert chart.TITLE in texts
    assert [text for text in texts if re.match(r"[\d.]+x |no ratio", text)] == labels
