"""Many runners, and the runs on the default branch."""

import json
import shutil

import pytest
import yaml

from skilleval_action.init import workflows
from skilleval_action.pipeline import model_drift
from skilleval_action.report.schema import (
    ArmSummary,
    CaseArm,
    CaseReport,
    Delta,
    ModelReport,
    Report,
    SkillReport,
)
from skilleval_action.runner.store import Store
from tests.support.github_project import KEY, SETTINGS, skill, suite, text
from tests.support.github_runner import Runner, run

SIZES = {"big": 8, "one": 3, "two": 3, "three": 2}


def sharded(project, job, lose=()):
    """Each job on a runner of its own, with the exchange folder passed on as artifacts are."""
    planner = Runner(project, job, shards=3)
    planner.stage("plan")
    reporter = Runner(project, job)
    shutil.copytree(planner.exchange, reporter.exchange)
    for number in set(json.loads(planner.outputs["shards"])) - set(lose):
        shard = Runner(project, job, shard=number)
        shutil.copytree(planner.exchange, shard.exchange)
        assert shard.stage("run") == 0
        shutil.copytree(shard.exchange, reporter.exchange, dirs_exist_ok=True)
    return json.loads((planner.exchange / "order.json").read_text()), reporter.finish()


def test_three_shards_share_one_budget_and_limit_and_a_lost_one_is_unmeasured(make_project):
    # Whole suites, so that the largest is the longest to run.
    files, edits = {"skilleval.toml": SETTINGS + '[gate]\ncases = "all"\n'}, {}
    for name, size in SIZES.items():
        files |= skill(name, cases=suite(name, cases=size))
        edits |= text(name, "GOOD, reworded")
    project = make_project(files)
    pull = project.open(edits)
    job = project.check(pull)

    order, ended = sharded(project, job, lose=[1])
    assert sorted(len(shard["keys"]) for shard in order["shards"]) == [1, 1, 2]
    assert sum(shard["max_cost"] for shard in order["shards"]) == pytest.approx(10)
    assert (order["shared_by"], ended.status) == (4, 3)
    assert [name for name, _, verdict in ended.verdicts if verdict == "unmeasured"] == ["big"]
    assert "Could not measure `big`" in project.comment(pull)
    assert "Re-run all jobs" in project.comment(pull)
    assert list(project.folder.glob("caches/**/sessions/*/*.json"))

    order, ended = sharded(project, job)
    assert (order["shared_by"], len(order["shards"]), ended.status) == (4, 1, 0)
    assert {session.split()[0] for session in ended.sessions} == {"big"}


def test_the_report_job_fails_when_the_plan_never_came(project):
    assert Runner(project, project.check(project.open({"a": "b"}))).finish().status == 3


def test_a_push_to_main_warms_the_baselines_of_what_it_changed(make_project):
    project = make_project(skill("sql") | skill("docs"))
    assert run(project, project.push_to_main({"README.md": "Hi"})).sessions == []
    warm = run(project, project.push_to_main(text("sql", "GOOD, and merged")))
    assert (warm.status, warm.verdicts, warm.requests) == (0, [("sql", "dev", "new")], [])

    on_warm = run(project, project.check(project.open(text("sql", "GOOD, reworded"))))
    on_cold = run(project, project.check(project.open(text("docs", "GOOD, reworded"))))
    assert on_warm.report["sessions"]["cached"] > 0
    assert len(on_warm.sessions) < len(on_cold.sessions)


def test_the_schedule_reports_a_skill_that_a_new_agent_made_worse(project):
    assert run(project, project.schedule()).status == 0
    project.commit(
        "main",
        {"agent.sh": 'read -r p; case $p in *0) cat "$SKILLEVAL_SKILL_DIR"/*;; esac; echo No'},
    )
    ended = run(project, project.schedule())
    assert ended.status == 1
    assert "pass rate fell from 100%" in ended.summary


def benchmark(model, head, none):
    arms = {"head": CaseArm(scores=(head,) * 3), "none": CaseArm(scores=(none,) * 3)}
    row = SkillReport(
        name="sql",
        path="sql",
        verdict="new",
        agent=ModelReport(kind="claude", version="1", model=model),
        arms={"head": ArmSummary(pass_rate=head), "none": ArmSummary(pass_rate=none)},
        lift=Delta(delta=head - none, low=head - none - 0.2, high=1),
        cases=[CaseReport(id=str(n), prompt=str(n), checks=("c",), arms=arms) for n in range(4)],
    )
    return Report(verdict="pass", skills=(row,))


@pytest.mark.parametrize(
    ("model", "head", "none", "finding"),
    [("new", 1, 1, "needless"), ("new", 0, 0, "fell"), ("new", 1, 0, ""), ("old", 0, 0, "")],
)
def test_drift_is_told_only_for_a_new_model(tmp_path, model, head, none, finding):
    store = Store(tmp_path)
    model_drift.against_last_time(benchmark("old", 1, 0), store)
    (row,) = model_drift.against_last_time(benchmark(model, head, none), store).skills
    assert row.verdict == ("regressed" if finding else "new")
    assert finding in row.why


def test_every_job_has_a_time_limit():
    written = workflows.render(workflows.Choices(shards=2, baseline=True))
    texts = [*written.values(), *workflows.render(workflows.Choices()).values()]
    jobs = [job for text in texts for job in yaml.safe_load(text)["jobs"].values()]
    assert all(job["timeout-minutes"] <= 180 for job in jobs if "runs-on" in job)


def test_debug_logging_says_why_a_skill_is_run_or_not_and_shows_no_secret(project, monkeypatch):
    monkeypatch.setenv("RUNNER_DEBUG", "1")
    check = project.check(project.open(text("sql", "GOOD, reworded")))
    token = project.github.token(project.permissions(check))
    first, again = run(project, check, token=token), run(project, check)
    assert "Event pull_request" in first.log and "to be run" in first.log
    assert "it has a recorded verdict" in again.log
    assert KEY not in first.log and token not in first.log
