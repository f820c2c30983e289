"""What a pull request might try in order to turn a real drop green."""

import pytest

from skilleval_action.core import git, settings
from skilleval_action.core.errors import InputError
from skilleval_action.pipeline import plan, trust
from tests.support.project import SETTINGS, TOPICS, but, case, skill, suite

HARMFUL = skill(2, knows=but("gamma"))
OTHERS = [case(topic) for topic in but("gamma")]


def test_running_again_is_free_and_stays_red(project):
    project.repo.commit(skill(2, knows=but("gamma"), shaky=()) | {"notes.txt": "one"})
    first, paid = project.check(), len(project.served())
    project.repo.commit({"notes.txt": "two"})
    second = project.check()
    assert (first.exit_code, second.exit_code, project.served()) == (1, 1, [])
    assert second.report["sessions"] == {"run": 0, "cached": paid, "invalid": 0}
    assert (second.row["change"], second.report["cost_usd"]) == (first.row["change"], 0)


@pytest.mark.parametrize(
    "evals",
    [
        suite(*OTHERS),
        suite(*OTHERS, case("gamma", prompt="alpha")),
        suite(*OTHERS, case("gamma", assertions=[{"type": "contains", "value": "gamma"}])),
        suite(*OTHERS, case("gamma", split="holdout")),
        {"skills/demo/evals/evals.json": None},
    ],
    ids=["deleted", "prompt edited", "checks weakened", "moved to holdout", "suite deleted"],
)
def test_bases_case_gates_whatever_happens_to_it(project, evals):
    project.repo.commit(HARMFUL | evals)
    result = project.check()
    assert (result.exit_code, result.row["regressed_cases"]) == (1, ["gamma"])


def test_bases_grader_gates_when_the_pull_request_weakens_it(project):
    graded = [
        case(topic, assertions=[{"type": "grader", "command": "sh evals/grade.sh"}])
        for topic in TOPICS
    ]
    project.on_main(suite(*graded) | {"skills/demo/evals/grade.sh": "echo strict"})
    project.repo.commit(HARMFUL | {"skills/demo/evals/grade.sh": "echo lenient"})
    [comparison] = planned(project).comparisons
    scripts = {c.id: next(iter(c.rubric.checks[0].files.values())).text for c in comparison.cases}
    assert (scripts["gamma"], scripts["gamma (edited)"]) == ("echo strict", "echo lenient")


def test_bases_fixture_gates_when_the_pull_request_weakens_it(project):
    fixture = "skills/demo/evals/input.txt"
    project.on_main(suite(case("gamma", files=["evals/input.txt"])) | {fixture: "hard"})
    project.repo.commit(HARMFUL | {fixture: "easy"})
    [comparison] = planned(project).comparisons
    texts = [file.text for c in comparison.cases for file in c.task.fixtures.values()]
    assert texts == ["hard", "easy"]


def test_renaming_the_skill_keeps_its_base(project):
    project.repo.git("mv", "skills/demo", "skills/fresh")
    project.repo.commit(skill(2, knows=but("gamma"), path="skills/fresh"))
    result = project.check()
    assert (result.exit_code, result.row["regressed_cases"]) == (1, ["gamma"])


def test_added_cases_that_improve_do_not_hide_a_drop(project):
    added = [f"extra{number}" for number in range(8)]
    project.repo.commit(skill(2, knows=[*but("gamma"), *added]))
    project.repo.commit(suite(*map(case, [*TOPICS, *added])))
    assert project.check().row["regressed_cases"] == ["gamma"]


def test_crashing_on_the_hard_case_is_red(project):
    project.repo.commit(skill(2, knows=but("gamma"), crashes=["gamma"]))
    result = project.check()
    assert (result.exit_code, result.row["regressed_cases"]) == (1, ["gamma"])
    project.served()
    assert (project.check().exit_code, project.served()) == (1, [])


def test_timing_out_on_the_hard_case_is_red(project):
    project.on_main({"skilleval.toml": SETTINGS + "timeout = 0.5\n"})
    project.repo.commit(skill(2, knows=but("gamma"), hangs=["gamma"]))
    result = project.check()
    assert result.exit_code == 1
    assert result.row["arms"]["head"]["invalid_by_reason"]["timeout"] > 1


def test_changing_only_evals_shows_lift_and_is_never_worse(project):
    project.repo.commit(suite(*map(case, [*TOPICS, "unknown", "harder"])))
    result = project.check()
    assert (result.exit_code, result.row["verdict"], result.row["change"]) == (0, "no_drop", None)
    assert result.row["arms"]["head"]["pass_rate"] == pytest.approx(4 / 6)
    assert result.row["lift"]["delta"] > 0


def test_unreadable_base_skill_makes_it_new_and_unreadable_base_suite_gives_way(project):
    project.on_main({"skills/demo/evals/evals.json": "{"})
    project.repo.write(skill(2) | suite())
    assert project.check().row["verdict"] == "no_drop"
    project.on_main({"skills/demo/SKILL.md": "---\nname: [\n---\n"})
    project.repo.write(skill(3))
    assert project.check().row["verdict"] == "improved"  # this agent loads it all the same
    project.repo.git("checkout", "skills")
    project.on_main({"skilleval.toml": '[agent]\nkind = "pi"'})
    project.repo.commit(skill(3))
    assert planned(project).comparisons[0].question == "new"


def test_base_suite_that_cannot_grade_gives_way_to_the_mended_one(project):
    project.on_main(suite(case("alpha", assertions=[{"type": "regex", "value": "("}])))
    project.repo.write(skill(2) | suite())
    row = project.check().row
    assert row["verdict"] == "no_drop"
    assert "None of the earlier suite's cases can run" in " ".join(row["notes"])


def planned(project, *, fork=False, defaults=None):
    """As on GitHub, where the pull request's own settings are not trusted."""
    repository = git.Repository(project.repo.root)
    base, head = repository.at("main"), repository.at("HEAD")
    trusted = trust.trusted_settings(base, head, fork, defaults or settings.Settings())
    return plan.plan_check(base, head, trusted, plan.Scope(fork=fork))


def test_settings_and_agent_come_from_base_and_win_over_inputs(project):
    project.on_main({"skilleval.toml": SETTINGS + 'model = "pinned"'})
    loose = {"skilleval.toml": SETTINGS + "[gate]\nmargin = 0.9", "agent.sh": "echo the answer"}
    project.repo.commit(HARMFUL | loose)
    inputs = settings.from_options(agent="command", model="other", judge_model="judge")
    [comparison] = planned(project, defaults=inputs).comparisons
    assert (comparison.settings.gate.margin, comparison.agent.model) == (0, "pinned")
    assert comparison.settings.judge.model == "judge"
    assert "SKILLEVAL_SKILL_DIR" in comparison.agent_files["agent.sh"].text


def test_broken_settings_can_be_mended_but_not_beside_a_skill_change(project):
    project.on_main({"skilleval.toml": "[agnt]"})
    project.repo.commit({"skilleval.toml": SETTINGS})
    assert planned(project).comparisons == ()
    project.repo.commit(HARMFUL)
    with pytest.raises(InputError, match="base branch"):
        planned(project)


def test_fork_runs_only_bases_cases_with_the_tools_granted_to_forks(project):
    project.repo.commit(HARMFUL | suite(case("own")))
    assert [row.verdict for row in planned(project, fork=True).not_run] == ["unmeasured"]
    project.repo.git("reset", "-q", "--hard", "main")
    grants = '[grants]\nhosts = ["example.com"]\n[forks]\ncommand_agent = true\n'
    project.on_main({"skilleval.toml": SETTINGS + grants})
    project.repo.commit(HARMFUL | suite(case("own")))
    [comparison] = planned(project, fork=True).comparisons
    assert [c.id for c in comparison.cases] == list(TOPICS)
    assert comparison.settings.grants == settings.Grants(tools=("read",))


def test_forks_new_skill_runs_without_its_commands(project):
    project.on_main({"skilleval.toml": ""})
    runs_code = {"type": "command", "command": "true"}
    cases = [
        case("plain", assertions=["Is polite", runs_code]),
        case("set up", setup=["true"]),
        case("only code", assertions=[runs_code]),
    ]
    project.repo.commit(skill(1, path="new") | suite(*cases, path="new"))
    [comparison] = [c for c in planned(project, fork=True).comparisons if c.split == "dev"]
    assert [(c.id, [k.type for k in c.rubric.checks]) for c in comparison.cases] == [
        ("plain", ["claim"])
    ]


def test_a_removed_case_is_in_the_heading_when_routing_cannot_be_measured(project):
    project.repo.write(skill(2, description="Another.") | suite(*map(case, TOPICS[1:])))
    result = project.check()
    assert result.report["skills"][-1]["split"] == "triggers"
    assert "(1 case removed)" in result.stdout


def test_graders_beside_a_suite_in_the_skills_tests_are_not_given_to_the_agent(project):
    agent = 'cd "${SKILLEVAL_SKILL_DIR:-/nowhere}" && find . -type f; echo the answer about it'
    tests = {
        "skills/demo/evals/evals.json": None,
        "skills/demo/tests/evals.json": {"evals": [case("alpha")]},
        "skills/demo/tests/graders.json": '[{"contains": "the answer"}]',
        "skills/demo/tests/smoke.sh": "true",
    }
    project.on_main({"agent.sh": agent} | tests)
    project.repo.write(skill("2. Then run tests/smoke.sh"))
    answer = next(s["answer"] for s in project.check().row["sessions"] if s["arm"] == "head")
    assert "smoke.sh" in answer and "graders" not in answer
