"""`skilleval power`, and the warning that a suite is too small."""

import json

from tests.support.project import case, skill, suite
from tests.support.repo import skilleval


def test_power_uses_stored_sessions_and_costs_and_runs_nothing(project):
    project.set(cost=0.1)
    project.run("run", "demo")
    project.served()
    result = skilleval("power", "demo", "--cache", project.cache, "--json")
    [outlook] = json.loads(result.stdout)["skills"]
    red = {catch["scenario"]: catch["red"] for catch in outlook["catches"]}
    assert (outlook["stored_sessions"], project.served()) == (12, [])
    assert red["harmless"] <= 0.05 < 0.8 <= red["case"]
    now, *_, largest = outlook["options"]
    assert largest["detectable_drop"] < now["detectable_drop"]
    assert round(now["cost_usd"], 6) == round(0.1 * now["sessions"], 6)


def test_tiny_suite_is_called_too_small_before_spending_and_in_the_comment(project):
    project.on_main(suite(case("alpha", assertions=[{"type": "contains", "value": "answer"}])))
    project.repo.write(skill(2))
    assert "too small" in project.check("--dry-run").stdout
    project.check()
    assert "too small" in (project.out / "report.md").read_text()


def test_power_needs_no_agent_or_key(project, monkeypatch):
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    project.repo.write({"skilleval.toml": None, **suite(case("alpha"))})
    result = skilleval("power")
    assert result.exit_code == 0
    assert "demo (dev, claude-" in result.stdout
    assert "$" in result.stdout
