"""A new model or new instructions are compared with base's, across the skills."""

import pytest

from tests.support import judge
from tests.support.model_server import ModelServer
from tests.support.project import AGENT, SETTINGS, TOPICS, case, skill, suite

# The model "small", the thinking level "off" and the word "Forget" each lose the skill "two".
FORGETFUL = AGENT.replace(
    'stage stumped && skill=""',
    """told=$(cat "${SKILLEVAL_SYSTEM_FILE:-/dev/null}")
case "$version $SKILLEVAL_MODEL $SKILLEVAL_THINKING $told" in
  two*small* | two*off* | two*Forget*) skill="" ;;
esac""",
)
BASE = SETTINGS + 'model = "large"\ninstructions = ["AGENTS.md"]\n'
SMALL = BASE.replace("large", "small")


@pytest.fixture
def project(project):
    files = {"agent.sh": FORGETFUL, "skilleval.toml": BASE, "AGENTS.md": "Be brief.\n"}
    cases = [*map(case, TOPICS), case("unseen", split="holdout")]
    project.on_main(files | skill("two", path="skills/two") | suite(*cases, path="skills/two"))
    return project


@pytest.mark.parametrize(
    "files",
    [
        {"skilleval.toml": SMALL},
        {"skilleval.toml": BASE + 'thinking = "off"'},
        {"skilleval.toml": BASE + 'system_prompt = "new.md"', "new.md": "Forget it."},
        {"AGENTS.md": "Forget it."},
        {"skilleval.toml": SMALL + "[gate]\nmargin = 0.99\n[skills.two]\nenabled = false"},
    ],
)
def test_a_harmful_set_up_is_red_and_names_the_skill_that_fell(project, files):
    project.repo.commit(files)
    result = project.check("--include-holdout")
    assert result.exit_code == 1
    [row] = result.report["skills"]
    assert (row["name"], row["verdict"], result.report["unchecked"]) == ("set-up", "regressed", [])
    assert "`two` (100% → 0%)" in row["why"] and "demo" not in row["why"]
    assert not [line for line in project.served() if "unseen" in line or "none" in line]


def test_a_harmless_set_up_is_green_on_a_sample_and_is_paid_for_once(project):
    project.on_main({"skilleval.toml": BASE + "[gate]\ncases = 2"})
    project.repo.commit({"AGENTS.md": "Be very brief."})
    result = project.check()
    assert (result.exit_code, result.row["case_count"], result.row["suite_cases"]) == (0, 4, 8)
    assert "No drop found in" in result.output
    assert {line.split()[0] for line in project.served()} == {"1", "two"}
    assert (project.check().exit_code, project.served()) == (0, [])
    assert project.check("--all-cases").row["case_count"] == 8


def test_its_cases_are_listed_in_the_order_of_the_suites(project):
    project.repo.commit({"AGENTS.md": "Be very brief."})
    ids = [one["id"] for one in project.check().row["cases"]]
    assert ids == [f"{name}/{topic}" for name in ("demo", "two") for topic in TOPICS]


def test_two_models_are_compared_with_no_edit(project):
    result = project.check("--base-model", "large", "--model", "small")
    assert (result.exit_code, result.row["agent"]["model"]) == (1, "small")
    assert "from `large` to `small`" in result.row["notes"][0]
    assert project.check("--base-model", "small").row["verdict"] != "regressed"
    assert project.check("demo", "--base-model", "large", "--model", "small").exit_code == 0
    assert project.check("--base-model", "large").exit_code == 2


def test_only_the_skills_that_it_applies_to_run(project):
    project.repo.commit({"skilleval.toml": BASE + '[skills.demo.agent]\nmodel = "small"'})
    assert project.check().exit_code == 0
    assert {line.split()[0] for line in project.served()} == {"1"}


def test_an_advisory_skill_does_not_block(project):
    project.on_main({"skilleval.toml": BASE + "[skills.two]\nadvisory = true"})
    project.repo.commit({"AGENTS.md": "Forget it."})
    result = project.check()
    assert (result.exit_code, result.row["notes"][1]) == (0, "Left out as advisory: 1 skill.")


@pytest.mark.parametrize(
    "files",
    [
        {"skilleval.toml": "max_cost = 3\n" + BASE},
        {"AGENTS.md": "Be brief.  \r\n\r\n"},
        {"skilleval.toml": BASE.replace("AGENTS.md", "same.md"), "same.md": "Be brief."},
    ],
)
def test_what_the_agent_cannot_see_runs_nothing(project, files):
    project.repo.commit(files)
    assert (project.check().report["skills"], project.served()) == ([], [])


def test_a_new_program_is_never_run(project):
    project.repo.commit({"agent.sh": 'touch "$STAGE/ran"'})
    result = project.check()
    assert result.row["verdict"] == "skipped" and "was not checked" in result.row["why"]
    project.repo.commit({"skilleval.toml": SMALL.replace('"AGENTS.md"', '"agent.sh"')})
    result = project.check()
    assert result.exit_code == 1 and "was not checked" in " ".join(result.row["notes"])
    assert not (project.stage / "ran").exists()


@pytest.mark.parametrize(
    ("name", "message"), [("gone.md", "not in the repository"), ("skills/two", "an eval file")]
)
def test_instructions_that_cannot_be_given_are_an_error(project, name, message):
    project.repo.commit({"skilleval.toml": BASE.replace("AGENTS.md", name)})
    result = project.check()
    assert (result.exit_code, project.served()) == (2, [])
    assert message in result.output


def test_a_first_settings_file_is_said_not_to_be_checked(project):
    project.on_main({"skilleval.toml": None})
    project.repo.commit({"skilleval.toml": '[agent]\nmodel = "haiku"'})
    result = project.check()
    assert (result.exit_code, result.row["verdict"]) == (0, "skipped")
    assert "base has no skilleval.toml" in result.row["why"]


@pytest.mark.slow
def test_the_real_agent_gets_each_arms_model_and_instructions_and_one_judge(project, monkeypatch):
    def model(request):
        if judge.is_request(request.text):
            return judge.reply(request.text)
        return "Pour it warm."

    settings = '[agent]\nmodel = "{}"\ninstructions = ["{}"]\n[judge]\nmodel = "{}"\n'
    judged = {"id": "tea", "prompt": "Brew?", "assertions": ['It says "warm".']}
    base = {"skilleval.toml": settings.format("sonnet", "AGENTS.md", "opus")}
    project.on_main(base | suite(judged) | suite(judged, path="skills/two"))
    head = {"skilleval.toml": settings.format("haiku", "new.md", "sonnet"), "new.md": "Be florid."}
    project.repo.commit(head)
    with ModelServer(model) as server:
        for name, value in server.environ().items():
            monkeypatch.setenv(name, value)
        result = project.check()
    assert (result.exit_code, result.row["verdict"]) == (0, "no_drop")
    asked = {
        (r.model.split("-")[1], "Be brief." in r.text, "Be florid." in r.text)
        for r in server.requests
    }
    assert asked == {("sonnet", True, False), ("haiku", False, True), ("opus", False, False)}


def test_what_the_instructions_import_reaches_the_agent_and_is_compared(project):
    imports = {"AGENTS.md": "Mail a@old.md, not `@old.md`. See @docs/a.md.", "old.md": "Forget it."}
    project.on_main(imports | {"docs/a.md": "@b.md @../AGENTS.md", "docs/b.md": "Be\n\nbrief."})
    project.repo.write({"docs/b.md": "Be \n\n\nbrief.", "old.md": "Forget it all."})
    assert (project.check().report["skills"], project.served()) == ([], [])
    project.repo.write({"docs/b.md": "Forget it."})
    assert project.check().row["verdict"] == "regressed"
    project.on_main({})
    project.repo.write(skill("two", path="skills/two", likes=["tea"]))
    assert project.check().row["arms"]["head"]["pass_rate"] == 0
