"""`skilleval check`, from an edit to a verdict."""

import pytest

from tests.support import judge
from tests.support.project import SETTINGS, TOPICS, but, case, skill, suite
from tests.support.repo import skilleval


def test_harmless_edit_is_green_with_change_and_lift(project):
    project.repo.write(skill(2))
    result = project.check()
    row, served = result.row, project.served()
    assert (result.exit_code, result.report["verdict"], row["verdict"]) == (0, "pass", "no_drop")
    assert row["change"]["low"] < row["change"]["delta"] == 0 < row["change"]["high"]
    assert 0 < row["lift"]["low"] < row["lift"]["high"] <= 1
    assert [row["arms"][arm]["pass_rate"] for arm in ("head", "none")] == [1, 0]
    assert result.report["sessions"] == {"run": len(served), "cached": 0, "invalid": 0}
    assert sorted(s for s in served if s.startswith("none")) == sorted(f"none {t}" for t in TOPICS)
    assert {path.name for path in project.out.iterdir()} >= {"report.md", "report.html"}


def test_broken_case_is_red_and_named(project):
    project.repo.commit(skill(2, knows=but("gamma")))
    result = project.check()
    assert (result.exit_code, result.row["verdict"]) == (1, "regressed")
    assert result.row["regressed_cases"] == ["gamma"]
    assert result.row["breaks"][0]["checks"] == [0, 1]
    assert "gamma" in result.stdout


def test_no_changed_skill_is_green_and_free(project):
    project.repo.commit({"notes.txt": "Nothing to do with skills."})
    result = project.check()
    assert (result.exit_code, result.report["skills"], project.served()) == (0, [], [])


def test_new_skill_has_lift_and_no_change(project):
    project.repo.write(skill(2, path="a b/nouveauté") | suite(path="a b/nouveauté"))
    row = project.check().row
    assert (row["path"], row["verdict"], row["change"]) == ("a b/nouveauté", "new", None)
    assert row["lift"]["delta"] > 0.5
    assert row["arms"]["base"]["pass_rate"] is None


def test_new_skill_that_does_harm_is_red(project):
    refuses = [
        {**case(topic), "assertions": [{"type": "contains", "value": "no idea"}]}
        for topic in TOPICS
    ]
    project.repo.write(skill(2, path="other") | suite(*refuses, path="other"))
    result = project.check()
    assert (result.exit_code, result.row["verdict"]) == (1, "regressed")
    assert result.row["causes"] == ["lift"]


def test_deleted_skill_and_skill_without_evals_are_skipped(project):
    project.repo.git("rm", "-rq", "skills/demo")
    project.repo.write({"bare/SKILL.md": "---\nname: bare\ndescription: Other.\n---\nOther.\n"})
    result = project.check()
    rows = {row["name"]: row for row in result.report["skills"]}
    assert (result.exit_code, project.served()) == (0, [])
    assert [row["verdict"] for row in rows.values()] == ["skipped", "skipped"]
    assert "skilleval new bare" in rows["bare"]["why"]


def test_only_dev_runs_by_default(project):
    hard = [case("hard", split="adversarial"), case("unseen", split="holdout")]
    project.on_main(suite(*map(case, TOPICS), *hard))
    project.repo.write(skill(2))
    project.check()
    assert {line.split()[1] for line in project.served()} == set(TOPICS)
    project.check("--include-adversarial")
    assert {line.split()[1] for line in project.served()} == {"hard"}


def test_claims_go_to_the_judge(project):
    claims = [{**case(topic), "assertions": ['Says "the answer"']} for topic in TOPICS]
    settings = f"{SETTINGS}[judge]\ncommand = {list(judge.COMMAND)}\n"
    project.on_main({"skilleval.toml": settings, **suite(*claims)})
    project.repo.write(skill(2, knows=but("beta")))
    row = project.check().row
    assert (row["regressed_cases"], row["judge"]["kind"]) == (["beta"], "command")


def test_outage_is_unmeasured_and_the_next_run_recovers(project):
    project.repo.write(skill(2))
    project.set(outage=1)
    result = project.check()
    assert (result.exit_code, result.row["verdict"]) == (3, "unmeasured")
    assert "it broke on" in result.row["why"]
    assert result.row["arms"]["head"]["pass_rate"] is None
    assert result.report["sessions"]["invalid"] == len(project.served())
    project.set(outage=None)
    assert project.check().exit_code == 0


def test_case_that_needs_what_is_not_granted_is_named_and_never_starts(project):
    project.on_main(suite(case("alpha"), case("beta", needs={"env": ["DATABASE_URL"]})))
    project.repo.write(skill(2))
    result = project.check()
    assert (result.exit_code, "DATABASE_URL" in result.row["notes"][0]) == (0, True)
    assert {line.split()[1] for line in project.served()} == {"alpha"}


def test_confirmed_drop_outranks_a_broken_suite(project):
    broken = skill(1, path="other") | {"other/evals/evals.json": "{"}
    project.repo.write(broken | skill(2))
    result = project.check()
    assert [row["verdict"] for row in result.report["skills"]] == ["no_drop", "unmeasured"]
    assert result.exit_code == 2
    assert "other/evals/evals.json" in result.output
    project.repo.write(skill(3, knows=()))
    assert project.check().exit_code == 1


def test_each_model_gets_its_own_row(project):
    project.repo.write(skill(2))
    rows = project.check("--model", "small,large").report["skills"]
    assert [row["agent"]["model"] for row in rows] == ["small", "large"]


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({}, ["--base", "nowhere"], "git does not know 'nowhere'"),
        ({}, ["--jobs", "0"], "jobs"),
        ({}, ["--agent", "gpt"], "'gemini', 'opencode', 'local' or 'command'"),
        ({}, ["--out", "agent.sh/out"], "--out"),
        ({"skilleval.toml": "[agent\n"}, [], "skilleval.toml: not valid TOML"),
        ({"skilleval.toml": "[gate]\nmargn = 1"}, [], "Did you mean 'margin'?"),
        ({"agent.sh": None}, [], "'agent.sh' is not in the repository"),
        ({"skilleval.toml": SETTINGS.replace('"sh"', '"no-such-program"')}, [], "no-such-program"),
        (suite({**case("alpha"), "assertions": ["Is polite"]}), [], "need a judge"),
        ({"skills/demo/evals/evals.json": '{"evals": [}'}, [], "skills/demo/evals/evals.json"),
    ],
)
def test_bad_input_is_named_before_anything_is_spent(project, files, arguments, message):
    project.repo.write(skill(2) | files)
    result = project.check(*arguments)
    assert (result.exit_code, project.served()) == (2, [])
    assert message in result.output


def test_outside_git(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = skilleval("check")
    assert result.exit_code == 2
    assert "not in a git repository" in result.stderr


def test_passed_secret_is_hidden_but_a_region_can_be_checked_for(project, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "eu-central-1")
    monkeypatch.setenv("DATABASE_URL", "postgres://me:hunter2@db")
    region = case("alpha", assertions=[{"type": "contains", "value": "eu-central-1"}])
    settings = SETTINGS.replace('"STAGE"', '"AWS_REGION", "DATABASE_URL"')
    agent = 'echo "$AWS_REGION $DATABASE_URL"'
    project.repo.write({"skilleval.toml": settings, "agent.sh": agent, **suite(region)})
    row = project.run("run", "demo", "--runs", "1").row
    assert (row["arms"]["head"]["pass_rate"], row["sessions"][0]["answer"].split()) == (
        1,
        ["eu-central-1", "[hidden]"],
    )


def test_suite_that_no_arm_could_do_is_run_again_once_mended(project):
    project.repo.write(skill(2))
    project.set(stumped=1)
    assert "better than an empty answer" in project.check().row["why"]
    project.set(stumped=None)
    assert project.check().exit_code == 0


def test_skill_file_in_another_letter_case_is_an_error_and_not_a_deletion(project):
    project.repo.git("mv", "skills/demo/SKILL.md", "skills/demo/skill.md")
    result = project.check()
    assert (result.exit_code, "letter case" in result.output) == (2, True)


def test_override_that_names_no_skill_is_pointed_out(project):
    project.repo.write({"skilleval.toml": SETTINGS + "[skills.dmeo.gate]\nmargin = 0.1"})
    assert "Did you mean 'demo'?" in project.check().stdout


def test_report_and_store_inside_a_root_skill_do_not_change_it(project):
    project.on_main({"skills/demo/SKILL.md": None, **skill(1, path="."), **suite(path=".")})
    project.repo.write(skill(2, path="."))
    project.out = project.cache = project.repo.root
    project.check()
    assert project.served()
    assert (skilleval("check", *project.options()).exit_code, project.served()) == (0, [])
