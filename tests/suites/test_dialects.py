import pytest

from tests.suites.reading import MAIN, SKILL, case, checks, evals, found, messages, only, read
from tests.support.repo import skill_md, skilleval

FOLDER = f"{SKILL}/evals/cases/joins"


def regex(value, **keys):
    return ("regex", {"value": value, **keys})


@pytest.mark.parametrize(
    "written, expected",
    [
        (
            {"type": "shell-command-invoked", "config": {"disallowed": [{"command": "azd up"}]}},
            [("command_used", {"value": "azd up", "negate": True})],
        ),
        (
            {"type": "shell-command-invoked", "required": ["a", "b"], "weight": 4},
            [("command_used", {"value": value, "weight": 2}) for value in "ab"],
        ),
        (
            {"type": "tool-calls", "disallowed": [{"name": "write", "args": {"path": "tf"}}]},
            [("tool_used", {"value": "write", "input_pattern": "tf", "negate": True})],
        ),
        ({"type": "file_matches_glob", "glob": "*.ts"}, [("file_exists", {"path": "*.ts"})]),
        (
            {"type": "file_matches_glob", "glob": "*.ts", "content_pattern": "a|b"},
            [regex("a|b", path="*.ts")],
        ),
        ({"type": "dir_not_exists", "path": "w"}, [("file_exists", {"path": "w", "negate": True})]),
        ({"type": "command_succeeds", "command": "make"}, [("command", {"command": "make"})]),
        ({"type": "output_contains", "pattern": "a|b"}, [regex("(?m)a|b")]),
        ({"type": "output_contains", "pattern": "a || b"}, [("contains", {"value": "a || b"})]),
        ({"type": "output_contains", "value": "a|b"}, [("contains", {"value": "a|b"})]),
        (
            {"type": "file_not_contains", "path": "f", "pattern": r"a:\s*b"},
            [regex(r"(?m)a:\s*b", path="f", negate=True)],
        ),
        ({"type": "regex-match", "pattern": "a", "target": {"file": "f"}}, [regex("a", path="f")]),
        ({"type": "regex-match", "pattern": "a", "target": "assistant-text"}, [regex("a")]),
        (
            {"type": "diff", "expected_files": [{"path": "f", "contains": ["+a", "- b"]}]},
            [
                ("contains", {"value": "a", "path": "f"}),
                ("contains", {"value": "b", "path": "f", "negate": True}),
            ],
        ),
    ],
)
def test_another_tools_check_is_scored_as_that_tool_scores_it(written, expected):
    suite = read(evals(case(assertions=[written])))
    assert (checks(suite.cases[0]), suite.problems) == (expected, ())


def test_a_snapshot_is_compared_with_the_file_and_is_no_part_of_the_skill():
    diff = {"type": "diff", "expected_files": [{"path": "q.sql", "snapshot": "good.sql"}]}
    suite = read(evals(case(assertions=[diff])) | {f"{SKILL}/evals/good.sql": "select 1"})
    assert checks(suite.cases[0]) == [("equals", {"value": "select 1", "path": "q.sql"})]
    assert f"{SKILL}/evals/good.sql" in suite.files


def test_a_keyword_list_may_hold_regexes():
    one = only(evals({"prompt": "P", "must_not_contain": ["x", {"regex": "a|b"}]}))
    assert checks(one) == [
        ("contains", {"value": "x", "ignore_case": True, "negate": True}),
        regex("a|b", ignore_case=True, negate=True),
    ]


@pytest.mark.parametrize(
    "expression, passing, failing",
    [
        ("len(output) > 3", "a\nbc", "abc"),
        ("len(output) >= 3", "abc", "ab"),
        ("len(output) < 3", "ab", "abc"),
        ("len(output) <= 3", "abc", "abcd"),
        ("'a.b' in output", "a.b", "axb"),
        ("'ab' not in output.lower()", "c", "AB"),
        ("'a' in output or 'b' in output.lower()", "B", "A"),
        ("'a' in output and 'b' not in output", "a", "ab"),
    ],
)
def test_a_python_assertion_about_the_answer_is_scored(repo, expression, passing, failing):
    code = {"type": "code", "config": {"assertions": [expression]}}
    repo.commit(MAIN | evals(case(assertions=[code], good_answers=passing, bad_answers=failing)))
    done = skilleval("validate")
    assert done.exit_code == 0, done.stdout
    assert "not understood" not in done.stdout


@pytest.mark.parametrize("odd", ["len(errors) == 0", "'a' in output or open('x')", "(" * 500, 7])
def test_any_other_python_assertion_is_reported_and_the_rest_are_scored(odd):
    suite = read(evals(case(assertions=[{"type": "code", "assertions": [odd, "'a' in output"]}])))
    assert checks(suite.cases[0]) == [regex("a")]
    assert "`code`" in messages(suite.problems)


@pytest.mark.parametrize(
    "rubric, claims",
    [
        ("- Names the join\n- Adds an\n  index\n", ["Names the join", "Adds an index"]),
        ("# Joins\n## Expected\n1. Names the join\n", ["Names the join"]),
        ("## Expected\n1. Is kind\n## Grading Criteria\n- [ ] Names it\n", ["Names it"]),
    ],
)
def test_a_folder_with_a_prompt_and_a_rubric_is_a_case(rubric, claims):
    one = only(
        {
            f"{FOLDER}/prompt.md": "Review q.sql\n",
            f"{FOLDER}/rubric.md": rubric,
            f"{FOLDER}/input/q.sql": "select 1",
            f"{FOLDER}/input/tasks.json": {"prompt": "P", "expected": "E"},
        }
    )
    assert (one.id, one.task.prompt, checks(one)) == ("joins", "Review q.sql", claims)
    assert sorted(one.task.fixtures) == ["q.sql", "tasks.json"]


def test_a_rubric_whose_lists_may_be_faults_is_one_claim():
    rubric = "## Good\n- Names the join\n## Bad\n- Drops the table"
    (claim,) = checks(only({f"{FOLDER}/prompt.txt": "P", f"{FOLDER}/rubric.md": rubric}))
    assert claim.endswith(rubric)


def test_a_scenario_outside_the_skills_belongs_to_the_skill_that_its_sets_name():
    with_skill = {"skills": [SKILL], "mcp_servers": {"db": {"command": "db"}}}
    files = {
        "skills/other/SKILL.md": skill_md("other", "Other."),
        "evals/scenarios/slow/prompt.txt": "Why slow?",
        "evals/scenarios/slow/scenario.md": "- Names the join",
        "evals/scenarios/slow/skill-sets.yaml": {"sets": [{"skills": []}, with_skill]},
        "evals/scenarios/slow/context/config.yaml": "a: 1",
    }
    suite = read(files)
    assert (suite.cases[0].needs.mcp_servers, suite.problems) == (("db",), ())
    assert found(MAIN | files)["skills/other"] == []


def scored_task(text, **more):
    criteria = {"total": 5, "criteria": [{"weight": 1, "description": "Names the join"}]}
    files = {"criteria.json": criteria, "task.md": text, **more}
    return {f"{FOLDER}/{name}": content for name, content in files.items()}


TASK = '## Setup\nA query.\n## User prompt\n"Why slow?"\n## Expected behavior\nSays JOIN.\n'


def test_the_agent_gets_only_the_prompt_of_a_task_that_holds_the_answer():
    one = only(scored_task(TASK, **{"fixture/q.sql": "select 1"}))
    assert (one.task.prompt, list(one.task.fixtures)) == ("Why slow?", ["q.sql"])
    assert (checks(one), "Says JOIN." in one.rubric.context) == (["Names the join"], True)


@pytest.mark.parametrize(
    "text, reason", [(TASK, "describes a set-up"), (TASK + "## Prompt 2\nAgain", "several prompts")]
)
def test_a_task_that_cannot_be_run_as_written_is_named(text, reason):
    suite = read(scored_task(text))
    assert suite.cases == ()
    assert reason in suite.skipped[0].reason


def test_a_task_that_is_set_up_with_a_server_needs_it():
    text = TASK.replace("A query.", "The db MCP server is connected.").replace('?"', '?"\n(Terse.)')
    one = only(scored_task(text))
    assert (one.needs.mcp_servers, one.task.prompt.endswith("Why slow?")) == (("db",), True)


def test_a_table_of_prompts_is_a_trigger_set():
    table = '\ufeffid,should_trigger,prompt\r\na,TRUE,"Slow,\r\nwhy?"\r\n\r\nb,false,Sing\r\n'
    suite = read({f"{SKILL}/evals/prompts.csv": table, f"{SKILL}/evals/orders.csv": "id\n1"})
    assert [(one.task.prompt, one.should_trigger, one.line) for one in suite.triggers] == [
        ("Slow,\nwhy?", True, 2),
        ("Sing", False, 5),
    ]
    assert suite.problems == ()


@pytest.mark.parametrize("row, cause", [("true,Slow, why?", "more cells"), ('true,"a', "CSV")])
def test_a_broken_table_is_an_error_on_its_line(row, cause):
    (error,) = read({f"{SKILL}/evals/prompts.csv": f"should_trigger,prompt\n{row}\n"}).errors
    assert (cause in error.message, error.line) == (True, 2)


@pytest.mark.parametrize(
    ("source", "target"), [("source", "workspace_path"), ("src", "destination"), ("from", "to")]
)
def test_a_fixture_may_name_its_source_and_its_place_in_other_words(source, target):
    suite = evals(case(fixtures=[{source: "files/a.csv", target: "inputs/b.csv"}]))
    one = only(suite | {f"{SKILL}/evals/files/a.csv": "1,2"})
    assert {name: file.data for name, file in one.task.fixtures.items()} == {"inputs/b.csv": b"1,2"}
