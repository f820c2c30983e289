import json

import pytest

from skilleval_action.core.settings import Settings
from skilleval_action.pipeline import free_checks
from skilleval_action.pipeline import validate as pipeline_validate
from skilleval_action.sandbox import bubblewrap, commands
from tests.suites import samples
from tests.suites.reading import EVALS, MAIN, SKILL, case, evals, messages, read, tree
from tests.support.repo import skill_md, skilleval

STYLE = {"skills/style/SKILL.md": skill_md("style", "Write plainly.")}


def validate(*paths):
    result = skilleval("validate", "--json", *paths)
    return result.exit_code, json.loads(result.stdout)["skills"]


def problems(files, **options):
    return free_checks.problems(tree(MAIN | files), SKILL, read(files), Settings(), {}, **options)


def test_json_counts_every_split_and_one_broken_suite_hides_no_other(repo):
    triggers = [{"query": "Q", "should_trigger": True}]
    suite = evals(
        case(), case(id=2, split="holdout"), case(id=3, prompt="{{ID}}"), triggers=triggers
    )
    repo.commit(MAIN | suite | STYLE | {"skills/style/evals/evals.json": "{"})
    status, (good, broken) = validate()
    assert (status, good["path"], good["cases"], good["triggers"]) == (2, SKILL, 3, 1)
    assert [problem["level"] for problem in good["problems"]] == ["warning"]
    (problem,) = broken["problems"]
    assert (problem["level"], problem["file"]) == ("error", "skills/style/evals/evals.json")
    assert validate(SKILL)[0] == 0


def test_settings_for_a_skill_that_does_not_exist_are_pointed_out(repo):
    repo.write(STYLE | {"skilleval.toml": "[skills.stile]\ngate.margin = 0.1"})
    result = skilleval("validate")
    assert result.exit_code == 0
    assert (
        "[skills.stile] names no skill, so it has no effect. Did you mean 'style'?" in result.stdout
    )


@pytest.mark.parametrize("check", [{"type": "CANARY"}, {"type": "CANARY", "text": "A claim."}])
def test_a_holdout_case_is_not_quoted_for_its_unknown_check_type(repo, check):
    hidden = case(id=2, split="holdout", assertions=["A claim.", check])
    repo.write(MAIN | evals(case(), hidden))
    shown = skilleval("validate", "--json").stdout
    assert "(of a holdout case)" in shown
    assert "canary" not in shown.lower()


def test_text(repo):
    repo.write(MAIN | evals(case(files=["gone\x1b[2J.sql"])) | STYLE)
    assert skilleval("validate").stdout.splitlines() == [
        "skills/sql-review: 1 case (1 not run)",
        f"  {EVALS}:3: error: case 1: a file that it names is not in the repository, or git "
        "ignores it: gone\ufffd[2J.sql",
        "skills/style: no evals. Start a suite with `skilleval new skills/style`.",
        "2 skills, 1 error, 0 warnings.",
    ]


@pytest.mark.parametrize(
    "path, chosen",
    [
        ("skills", [SKILL, "skills/style"]),
        ("skills/style/", ["skills/style"]),
        ("style", ["skills/style"]),
        (f"{SKILL}/SKILL.md", [SKILL]),
        ("tests/db/sql-review/eval.yaml", [SKILL]),
        ("tests/db/sql-review/fixtures/a.sql", [SKILL]),
        ("README.md", []),
    ],
)
def test_a_path_is_a_skill_a_folder_or_any_file(repo, path, chosen):
    repo.commit(MAIN | STYLE | samples.DOTNET | {"README.md": ""})
    status, skills = validate(path)
    assert (status, [skill["path"] for skill in skills]) == (0, chosen)


def test_a_path_that_is_not_there(repo):
    result = skilleval("validate", "nowhere")
    assert (result.exit_code, result.stderr) == (
        2,
        "skilleval: nowhere: no such file, folder or skill.\n",
    )


def test_outside_git(repo, tmp_path, monkeypatch):
    repo.write(MAIN | evals(case()))
    (repo.root / ".git").rename(tmp_path / "elsewhere")
    assert [(skill["path"], skill["cases"]) for skill in validate()[1]] == [(SKILL, 1)]


def test_in_a_sparse_checkout(repo):
    repo.commit(MAIN | STYLE | evals(case()))
    repo.git("sparse-checkout", "set", "skills/style")
    assert [skill["cases"] for skill in validate()[1]] == [1, 0]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_several_processes_give_the_same_result(repo, monkeypatch):
    repo.commit(MAIN | STYLE | evals(case(prompt="")))
    alone = validate()
    monkeypatch.setattr(pipeline_validate, "SKILLS_FOR_A_WORKER", 1)
    assert validate() == alone


def test_an_eval_file_of_no_skill_is_named(repo):
    repo.commit(MAIN | STYLE | {"evals/evals.json": [case()]})
    assert "evals/evals.json: warning: it is unclear which skill" in skilleval("validate").stdout
    repo.write({"evals/evals.json": '[{"prompt"'})
    assert skilleval("validate").exit_code == 2


def test_annotations_on_github_are_one_line_each(repo, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    suite = {"a,b/evals/evals.json": [case(files=["5%\n::stop-commands::x.md"])]}
    repo.commit({"a,b/SKILL.md": skill_md("a,b", "Body")} | suite)
    (command,) = [
        line for line in skilleval("validate").stdout.splitlines() if line.lstrip().startswith("::")
    ]
    assert command.startswith("::error file=a%2Cb/evals/evals.json,line=2::case 1: ")
    assert "5%25%0A" in command
    assert validate()[0] == 2


@pytest.mark.parametrize(
    "text, level, line, cause",
    [
        ("---\nname: sql-review\ndescription: A: b\n---\nBody", "warning", 3, "not valid YAML"),
        (skill_md("other", "Body"), "warning", 2, "is not its folder's"),
        (skill_md("sql-review", ""), "warning", 1, "nothing after"),
    ],
)
def test_the_skills_own_problems(text, level, line, cause):
    (problem,) = problems({f"{SKILL}/SKILL.md": text})
    assert (problem.level, problem.line) == (level, line) and cause in problem.message


def test_dollar_amounts_and_a_model_are_no_problem():
    text = skill_md("sql-review", "It costs $3.", "D\nmodel: opus")
    assert problems({f"{SKILL}/SKILL.md": text}) == []


def test_a_skill_that_no_configured_agent_loads_is_an_error(repo):
    repo.write({"a/SKILL.md": skill_md("a", "Body", "For: tea")})
    assert validate()[0] == 0
    repo.write({"skilleval.toml": '[agent]\nkind = "pi"'})
    result = skilleval("validate")
    assert result.exit_code == 2 and "pi would not load" in result.stdout


def test_many_skills_without_evals_fit_on_one_screen(repo):
    repo.write({f"s/{n}/SKILL.md": skill_md(f"x{n}", "", "For: a" * n) for n in range(400)})
    lines = skilleval("validate").stdout.splitlines()
    assert lines[0].startswith("400 skills have no evals") and len(lines) < 10
    assert sum("is not its folder's" in line for line in lines) == 1


@pytest.mark.parametrize(
    "folder",
    [
        "tests/fixtures/a",
        "tool/testdata/a",
        f"{SKILL}/samples/a",
        f"{SKILL}/assets/a",
        f"{SKILL}/a",
    ],
)
def test_a_sample_skill_md_is_no_skill(repo, folder):
    repo.write(MAIN | {f"{folder}/SKILL.md": "No frontmatter."})
    status, skills = validate()
    assert (status, [skill["path"] for skill in skills]) == (0, [SKILL])


@pytest.mark.parametrize("shallow", [False, True])
def test_a_pull_request_is_annotated_only_on_its_own_lines(repo, tmp_path, monkeypatch, shallow):
    repo.commit({f"{n}/SKILL.md": skill_md("other", "Body") for n in "abc"})
    repo.git("checkout", "-q", "-b", "pr")
    repo.commit({"a/SKILL.md": skill_md("other", "New"), "b/SKILL.md": skill_md("odd", "Body")})
    repo.git("checkout", "-q", "-b", "merge", "main")
    repo.git("merge", "-q", "--no-ff", "--no-edit", "pr")
    if shallow:
        repo.git("clone", "-q", "--depth=1", repo.root.as_uri(), str(tmp_path / "clone"))
        monkeypatch.chdir(tmp_path / "clone")
    job = {"ACTIONS": "true", "BASE_REF": "main", "SHA": repo.git("rev-parse", "HEAD")}
    for name, value in job.items():
        monkeypatch.setenv(f"GITHUB_{name}", value)
    shown = [line for line in skilleval("validate").stdout.splitlines() if line.startswith("::")]
    assert [line.split("::")[1] for line in shown] == ["warning file=b/SKILL.md,line=2"]


INDEX = {"type": "contains", "value": "index"}
LONG = "Add an index on orders.customer_id, since the query scans the whole table."


@pytest.mark.parametrize(
    "keys, level, cause",
    [
        ({"assertions": [INDEX], "good_answers": ["No"]}, "error", "good answer 1 fails check 1"),
        ({"assertions": [INDEX], "bad_answers": ["No", "index"]}, "error", "bad answer 2 passes"),
        ({"assertions": [INDEX | {"negate": True}]}, "warning", "an empty answer passes"),
        ({"assertions": [{"type": "regex", "value": "index("}]}, "error", "check 1 cannot be used"),
        ({"assertions": [{"type": "json_schema", "value": {"type": "index"}}]}, "error", "Schema"),
        ({"needs": {"mcp_servers": ["db"]}}, "warning", "without the MCP server db"),
        ({"expected_output": LONG}, "warning", "expected output is copied into the skill"),
        ({"ground_truth": {"a": 1}}, "warning", "`ground_truth` is not checked"),
    ],
)
@pytest.mark.parametrize("split", ["dev", "holdout"])
def test_free_checks(keys, level, cause, split):
    skill = {f"{SKILL}/SKILL.md": skill_md("sql-review", LONG.replace(", ", ",\n"))}
    (problem,) = problems(skill | evals(case(split=split, **keys)))
    assert problem.level == level and cause in problem.message
    assert split == "dev" or "index" not in problem.message


def test_known_answers_that_only_a_judge_can_grade_pass():
    known = {"good_answers": ["An index"], "bad_answers": ["Another index"]}
    assert problems(evals(case(assertions=[INDEX, "Explains why"], **known))) == []


def ground_truth(truth, split="dev"):
    script = "grep -q '\"rows\": 2' || { echo wrong rows; exit 1; }; test -f SKILL.md"
    checked = evals(case(ground_truth={"rows": truth}, split=split))
    return checked | {f"{SKILL}/evals/check-ground-truth.sh": script}


@pytest.mark.slow
def test_ground_truth_goes_through_the_skills_own_check():
    assert problems(ground_truth(2)) == []
    assert "exited with 1. wrong rows" in messages(problems(ground_truth(3)))
    assert "wrong rows" not in messages(problems(ground_truth(3, "holdout")))


def test_ground_truth_is_never_checked_for_a_fork_or_unconfined(monkeypatch):
    monkeypatch.setattr(commands, "run", None)
    assert "a fork's code is not run" in messages(problems(ground_truth(3), execute=False))
    monkeypatch.setattr(bubblewrap, "problem", lambda: "No sandbox.")
    assert "was not checked: No sandbox." in messages(problems(ground_truth(3)))


def test_evals_that_git_ignores_are_named(repo):
    repo.commit(MAIN | {".gitignore": "evals/\n"})
    repo.write(evals(case()))
    assert f"{EVALS}: warning: git ignores it" in skilleval("validate").stdout


def test_a_suite_of_which_only_the_triggers_can_run_is_no_error(repo):
    repo.commit(MAIN | evals(case(prompt="{{ID}}"), triggers=["Review my query."]))
    status, [skill] = validate()
    assert (status, skill["triggers"], skill["not_run"]) == (0, 1, 1)
