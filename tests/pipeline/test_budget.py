"""No surprise bills."""

import json
import re
import shlex

import pytest

from skilleval_action.cli import spending
from tests.support import judge
from tests.support.project import AGENT, SETTINGS, TOPICS, but, case, skill, suite
from tests.support.repo import skilleval


@pytest.fixture
def priced(project):
    """Sessions cost $0.10, and the store knows it."""
    project.set(cost=0.1)
    project.repo.write(skill(0))
    project.run("run", "demo", "--ids", "alpha", "--runs", "1")
    project.served()
    return project


def test_dry_run_prints_the_estimate_and_spends_nothing(priced):
    result = priced.run("run", "demo", "--runs", "3", "--dry-run")
    assert (result.exit_code, result.report, priced.served()) == (0, None, [])
    assert "4 cases x 3 repeats x 2 variants = 22" in result.stdout
    assert "Likely:  22 sessions, $2.20" in result.stdout
    assert "At most: 22 sessions, $10.00" in result.stdout


def test_estimate_bounds_what_is_spent_and_is_zero_afterwards(priced):
    priced.repo.write(skill(2, knows=but("beta")))
    estimate = priced.check("--dry-run").stdout
    at_most = int(re.search(r"At most: (\d+) sessions", estimate)[1])
    result, served = priced.check(), len(priced.served())
    assert 0 < served <= at_most
    assert result.report["cost_usd"] == pytest.approx(0.1 * served)
    assert "Nothing to run" in priced.check("--dry-run").stdout


def test_unknown_cost_is_not_zero(project):
    project.repo.write(skill(2))
    assert "cost unknown" in project.check("--dry-run").stdout
    result = project.check()
    assert (result.report["cost_usd"], result.row["cost_usd"]) == (None, None)


def test_first_look_that_cannot_be_afforded_spends_nothing(priced):
    priced.repo.write(skill(2))
    result = priced.check("--max-cost", "0.2")
    assert (result.exit_code, priced.served()) == (3, [])
    assert "--max-cost" in result.stderr


def test_cap_holds_when_the_price_is_first_learnt(project):
    project.set(cost=1)
    project.repo.write(skill(2))
    result = project.check("--max-cost", "2.5")
    assert (result.exit_code, result.report["cost_usd"], len(project.served())) == (3, 2, 2)


def test_suspected_drop_without_money_is_unmeasured_and_goes_on_later(priced):
    priced.repo.write(skill(2, knows=but("beta")))
    result = priced.check("--max-cost", "1")
    assert (result.exit_code, result.row["verdict"]) == (3, "unmeasured")
    assert result.report["cost_usd"] <= 1 + 1e-9
    assert re.search(
        r"looks real.*Confirming it would take about \d+ more .* \$", result.row["why"]
    )
    paid = len(priced.served())
    result = priced.check()
    assert result.exit_code == 1
    assert result.report["sessions"]["cached"] >= paid


def test_none_arm_is_the_first_to_go(project):
    project.set(cost=0.1)
    project.on_main(skill(1, path="other") | suite(path="other"))
    project.repo.write(skill(2) | skill(3, path="other", knows=but("beta")))
    before_blame = sum(len(row["sessions"]) for row in project.check("--no-cache").report["skills"])
    deciding = [line for line in project.served()[:before_blame] if not line.startswith("none")]
    result = project.check("--max-cost", 0.1 * len(deciding) + 0.01)
    assert sorted(project.served()) == sorted(deciding)
    rows = result.report["skills"]
    assert [(row["verdict"], row["lift"]) for row in rows] == [
        ("regressed", None),
        ("no_drop", None),
    ]


def test_limit_on_sessions_by_skill(project):
    project.on_main({"skilleval.toml": SETTINGS + "[skills.demo.gate]\nmax_sessions = 10"})
    project.repo.write(skill(2, knows=but("beta")))
    result = project.check()
    assert (result.exit_code, "max_sessions" in result.row["why"]) == (3, True)
    assert len(project.served()) <= 10


@pytest.mark.parametrize("floor", ["min_pass_rate", "min_lift"])
def test_floor_makes_an_unchanged_poor_skill_red(project, floor):
    project.on_main(
        {"skilleval.toml": f"{SETTINGS}[gate]\n{floor} = 0.9", **skill(1, knows=TOPICS[:2])}
    )
    project.repo.write(skill(2, knows=TOPICS[:2]))
    result = project.check()
    assert (result.exit_code, "floor of 90%" in result.row["why"]) == (1, True)


def test_a_terminal_is_asked_first(project, monkeypatch):
    monkeypatch.setattr(spending, "_at_a_terminal", lambda: True)
    project.repo.write(skill(2))
    assert (project.run("check", stdin="n\n").exit_code, project.served()) == (3, [])
    assert project.check("--yes").exit_code == 0


def test_outage_that_uses_up_the_cap_is_no_suspicion_and_is_forgotten(project):
    project.set(cost=0.1)
    project.run("run", "demo")
    project.repo.write(skill(2))
    project.set(outage=1)
    why = project.check("--max-cost", "1").row["why"]
    assert ("it broke" in why, "looks real" in why) == (True, False)
    project.set(outage=None)
    result = project.check()
    assert (result.exit_code, result.report["sessions"]["invalid"]) == (0, 0)


def test_one_free_session_does_not_open_every_slot(project):
    cost = 'mkdir "$STAGE/first"; echo "{\\"cost_usd\\": $?}" > "$SKILLEVAL_USAGE_FILE"'
    project.repo.write({"agent.sh": f'{cost}; echo >> "$STAGE/served"; sleep 0.1; echo the answer'})
    result = project.run("run", "demo", "--runs", "1", "--max-cost", "2")
    assert result.exit_code == 3
    assert len(project.served()) == 4


def test_sessions_five_times_dearer_than_the_stored_price_stay_within_at_most(priced):
    priced.on_main(suite(*(case(f"topic{number}") for number in range(15))))
    priced.repo.write(skill(2))
    priced.set(cost=0.5, delay=0.1)
    result = priced.check("--max-cost", "5.2")
    assert re.search(r"At most: \d+ sessions, \$5\.20", result.stderr)
    assert (result.report["cost_usd"], result.report["sessions"]["invalid"]) == (5, 0)


def test_cheap_cases_do_not_let_dear_ones_start_together_past_the_cap(project):
    dear = AGENT.replace("stage delay", "case $topic in dear*) sleep 0.3 ;; esac\nstage delay")
    price = "case $topic in dear*) value=0.96 ;; *) value=0.01 ;; esac"
    topics = [f"{kind}{number}" for kind in ("cheap", "dear") for number in range(10)]
    project.on_main({"agent.sh": dear.replace("stage cost", price)} | suite(*map(case, topics)))
    result = project.run("run", "demo", "--runs", "1", "--max-cost", "5", "--jobs", "8")
    assert 4 < result.report["cost_usd"] <= 5


def test_a_retry_starts_only_if_it_can_be_paid_for(priced):
    priced.repo.write(skill(2))
    priced.set(cost=1, outage=1)
    result = priced.run("run", "demo", "--runs", "1", "--ids", "alpha", "--max-cost", "1.5")
    assert (result.report["cost_usd"], len(priced.served())) == (1, 1)


def test_a_session_that_ran_out_of_time_is_not_tried_again(project):
    project.repo.write({"skilleval.toml": SETTINGS + "timeout = 1", **skill(2, hangs=["beta"])})
    project.run("run", "demo", "--runs", "1", "--ids", "beta", "--no-cache")
    assert project.served().count("2 beta") == 1


@pytest.mark.parametrize(
    ("cloud", "model"),
    [
        ("BEDROCK", "sonnet"),
        ("BEDROCK", "us.anthropic.claude-sonnet-4-5-20250929-v1:0"),
        ("BEDROCK", "global.anthropic.claude-opus-4-6-v1"),
        ("VERTEX", "sonnet"),
        ("VERTEX", "claude-sonnet-4-5@20250929"),
    ],
)
def test_models_of_a_cloud_have_a_price(project, monkeypatch, tmp_path, cloud, model):
    monkeypatch.setenv("SKILLEVAL_TOOLS", str(tmp_path / "tools"))
    monkeypatch.setenv(f"CLAUDE_CODE_USE_{cloud}", "1")
    project.repo.write({"skilleval.toml": None})
    result = project.run("run", "demo", "--dry-run", "--model", model)
    assert re.search(r"Likely: +\d+ sessions, \$[1-9]", result.stdout)


def test_grade_learns_the_judges_price_before_it_asks_many_at_once(project):
    project.run("run", "demo")
    paid = 'echo \'{"cost_usd": 1}\' > "$SKILLEVAL_USAGE_FILE"; echo >> "$STAGE/served"; sleep 0.2'
    command = json.dumps(["sh", "-c", f"{paid}; {shlex.join(judge.COMMAND)}"])
    claims = (case(topic, assertions=['Says "the answer"']) for topic in TOPICS)
    settings = f'{SETTINGS}[judge]\ncommand = {command}\nenv = ["STAGE"]\n'
    project.repo.write({"skilleval.toml": settings, **suite(*claims)})
    project.served()
    result = skilleval("grade", "demo", "--cache", project.cache, "--max-cost", "3.5")
    assert (result.exit_code, len(project.served())) == (3, 3)
