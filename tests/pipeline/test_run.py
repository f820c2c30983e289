"""`skilleval run` and `skilleval triggers`."""

import json

import pytest

from tests.support.project import TOPICS, but, case, skill, suite

QUERIES = [{"query": topic, "should_trigger": topic in TOPICS[:2]} for topic in TOPICS]


def test_fixed_repeats_with_and_without_the_skill(project):
    project.set(cost=0.01)
    project.repo.write(skill(1, knows=but("beta")))
    result = project.run("run", "skills/demo")
    head, none = (result.row["arms"][arm] for arm in ("head", "none"))
    assert sorted(project.served()) == sorted(3 * [f"{v} {t}" for v in (1, "none") for t in TOPICS])
    assert (result.exit_code, head["pass_rate"], none["pass_rate"]) == (0, 0.75, 0)
    assert (head["mean_tokens"], head["mean_cost_usd"]) == (110, pytest.approx(0.01))
    assert result.row["lift"]["delta"] == pytest.approx(0.75)
    assert json.loads((project.out / "benchmark.json").read_text())["total_runs"] == 24


def test_all_ids_and_runs(project):
    project.repo.write(skill(2, path="other") | suite(path="other") | skill(3, path="bare"))
    result = project.run("run", "--all", "--ids", "alpha, beta", "--runs", "1")
    assert [row["name"] for row in result.report["skills"]] == ["other", "demo"]
    served = {line for line in project.served() if not line.startswith("none")}
    assert served == {"1 alpha", "1 beta", "2 alpha", "2 beta"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "or pass --all"),
        (["nothing"], "no such skill"),
        (["demo", "--ids", "alpha,omega"], "no case omega"),
    ],
)
def test_bad_arguments(project, arguments, message):
    result = project.run("run", *arguments)
    assert (result.exit_code, project.served()) == (2, [])
    assert message in result.stderr


def test_triggers_gives_rates_with_intervals(project):
    project.set(tells=1)
    project.repo.write(skill(1, description="about alpha.") | suite(triggers=QUERIES))
    routing = project.run("triggers", "demo").row["routing"]
    values = {name: rate["value"] for name, rate in routing.items()}
    assert values == pytest.approx(
        {"precision": 1, "recall": 0.5, "f1": 2 / 3, "false_trigger_rate": 0}
    )
    assert all(rate["low"] < rate["high"] for rate in routing.values())


def test_error_is_invalid_and_not_a_skill_that_did_not_fire(project):
    project.set(tells=1, outage=1)
    project.repo.write(suite(triggers=QUERIES))
    result = project.run("triggers", "demo", "--runs", "1")
    assert (result.exit_code, result.row["routing"]["false_trigger_rate"]) == (3, None)


@pytest.mark.parametrize("triggers", [QUERIES, []], ids=["trigger set", "own prompts"])
def test_description_that_stops_the_skill_firing_is_red(project, triggers):
    project.set(tells=1)
    project.on_main(skill(1, description="about alpha.") | suite(triggers=triggers))
    project.repo.write(skill(1, description="about nothing."))
    result = project.check()
    verdicts = {row["split"]: row["verdict"] for row in result.report["skills"]}
    assert (result.exit_code, verdicts) == (1, {"dev": "no_drop", "triggers": "regressed"})


def test_agent_that_cannot_tell_says_routing_was_not_measured(project):
    project.on_main(suite(case("alpha")))
    project.repo.write(skill(1, description="about nothing."))
    result = project.check()
    assert result.exit_code == 0
    assert "Routing was not measured" in (project.out / "report.md").read_text()
    assert result.report["sessions"]["run"] == len(project.served())
    assert project.run("triggers", "demo").exit_code == 3
