"""A case runs as its author meant."""

import pytest

from tests.suites.reading import EVALS, SKILL, case, checks, evals, messages, only, read


@pytest.mark.parametrize(
    "stored, written",
    [
        (f"{SKILL}/evals/files/q.sql", "evals/files/q.sql"),
        (f"{SKILL}/evals/files/q.sql", "files/q.sql"),
        (f"{SKILL}/evals/fixtures/q.sql", "q.sql"),
        (f"{SKILL}/evals/files/q.sql", "evals\\files\\q.sql"),
        ("tests/fixtures/q.sql", "tests/fixtures/q.sql"),
    ],
)
def test_a_fixture_is_found_and_announced(stored, written):
    files = evals(case(files=[written])) | {stored: "select 1"}
    task = only(files).task
    assert task.fixtures["q.sql"].text == "select 1"
    assert task.prompt == "Review it.\n\nFiles in the working directory: q.sql"
    assert read(files).files == {EVALS, stored}


@pytest.mark.parametrize(
    "prompt, landing, sent",
    [
        ("Read q.sql.", "q.sql", "Read q.sql."),
        ("Read evals/files/q.sql", "evals/files/q.sql", "Read evals/files/q.sql"),
        ("Read `./db/q.sql`", "db/q.sql", "Read `./db/q.sql`"),
        ("Read /workspace/in/q.sql", "in/q.sql", "Read in/q.sql"),
        ("Read ~/Downloads/q.sql", "Downloads/q.sql", "Read Downloads/q.sql"),
        ("Read {FIXTURE:files/q.sql}", "files/q.sql", "Read files/q.sql"),
        ("读取db/q.sql文件", "db/q.sql", "读取db/q.sql文件"),
    ],
)
def test_a_fixture_lands_where_the_prompt_names_it(prompt, landing, sent):
    files = evals(case(prompt=prompt, files=["evals/files/q.sql"]))
    task = only(files | {f"{SKILL}/evals/files/q.sql": ""}).task
    assert (list(task.fixtures), task.prompt) == ([landing], sent)


def test_two_fixtures_of_one_name_both_land():
    paths = ["evals/files/old/q.sql", "evals/files/new/q.sql"]
    stored = {f"{SKILL}/{path}": path for path in paths}
    task = only(evals(case(prompt="Compare each q.sql", files=paths)) | stored).task
    assert {path: file.text for path, file in task.fixtures.items()} == {p: p for p in paths}


def test_fixtures_stay_beside_the_one_that_the_prompt_names():
    paths = ["old-home/evals/files/shop/db/q.sql", "evals/files/shop/db/schema.sql"]
    stored = {f"{SKILL}/{path.removeprefix('old-home/')}": "" for path in paths}
    task = only(evals(case(prompt="Mend db/q.sql", files=paths)) | stored).task
    assert list(task.fixtures) == ["db/q.sql", "db/schema.sql"]


def test_set_up_in_words_is_context_and_is_never_run():
    task = only(evals(case(setup=["A project with failing tests.", "CI=1 make"]))).task
    assert task.prompt.startswith("Context: A project with failing tests.")
    assert task.setup_commands == ("CI=1 make",)


def test_a_folder_of_fixtures_never_holds_the_suite():
    task = only(evals(case(files=["evals"])) | {f"{SKILL}/evals/q.sql": ""}).task
    assert list(task.fixtures) == ["evals/q.sql"]


def test_the_skills_own_files_are_left_to_each_arm():
    own = {f"{SKILL}/references/a.md": "", f"{SKILL}/templates/t.sql": ""}
    named = ["SKILL.md", "references/a.md", {"path": "t.sql", "source": "templates/t.sql"}]
    files = evals(case(files=named)) | own
    task = only(files).task
    assert (task.fixtures, read(files).files) == ({}, {EVALS})
    assert task.skill_fixtures == {
        "SKILL.md": "SKILL.md",
        "references/a.md": "references/a.md",
        "t.sql": "templates/t.sql",
    }


def test_a_fixture_that_looks_like_a_suite_is_not_read_as_one():
    fixtures = {f"{SKILL}/evals/weak.json": [case(id=9)], f"{SKILL}/evals/broken.json": "{"}
    suite = read(evals(case(files=["evals/weak.json", "evals/broken.json"])) | fixtures)
    assert ([one.id for one in suite.cases], suite.problems) == (["1"], ())


@pytest.mark.parametrize(
    "entry, cause",
    [
        ("nowhere.sql", "not in the repository"),
        ("../../../etc/passwd", "not in the repository"),
        ("/etc/passwd", "not in the repository"),
        ({"path": "../a", "content": ""}, "inside the workspace"),
        ({"path": ".git/config", "content": ""}, "not in .git"),
        ({"content": "a"}, "needs a `source`"),
    ],
)
def test_a_bad_fixture_is_an_error(entry, cause):
    suite = read(evals(case(files=[entry]), case(id=2)))
    assert cause in messages(suite.errors)
    assert [one.id for one in suite.cases] == ["2"]


@pytest.mark.parametrize(
    "prompt, sent",
    [
        ("/sql-review q.sql now", "q.sql now"),
        ("$sql-review: check it", "check it"),
        ("/db:sql-review check it", "check it"),
        ("/sql-review", "Go ahead."),
        ("/old-name check it", "check it"),
        ("Use the $sql-review skill. Check it.", "Check it."),
        ("Use the $sql-review skill to check it.", "check it."),
        ("Check it using the `/sql-review` skill today.", "Check it today."),
        ("If $sql-review helps, fine.", "If sql-review helps, fine."),
    ],
)
def test_an_invocation_is_taken_out_and_forces_the_skill(prompt, sent):
    task = only(evals(case(prompt=prompt, eval_type="blind_e2e"), skill_name="old-name")).task
    assert (task.prompt, task.mode) == (sent, "forced")


@pytest.mark.parametrize(
    "prompt",
    ["Read docs/sql-review", "/sql-review-two it", "Open /sql-review/a", "```\n/sql-review\n```"],
)
def test_a_path_is_not_an_invocation(prompt):
    assert only(evals(case(prompt=prompt))).task.prompt == prompt


@pytest.mark.parametrize(
    "keys",
    [
        {"should_trigger": False},
        {"expect_activation": "False"},
        {"expected_skill": None},
        {"category": "non-trigger"},
        {"expected_output": "The skill should NOT trigger."},
    ],
)
def test_a_negative_case_installs_the_skill_without_forcing_it(keys):
    one = only(evals(case(**keys)))
    assert (one.task.mode, one.should_trigger) == ("installed", False)


def test_claims_of_unclear_polarity_are_reported_and_not_scored():
    negative = case(id=2, should_trigger=False, expected_output="Just answers")
    suite = read(evals(case(), negative))
    assert checks(suite.cases[1]) == ["The response does what this describes: Just answers"]
    assert "unclear whether they must hold or fail" in messages(suite.problems)


def test_preamble_context_and_time_out_apply():
    task = only(evals(case(context="On Postgres", timeout=60000), preamble="Be brief.")).task
    assert (task.prompt, task.timeout) == ("Be brief.\n\nContext: On Postgres\n\nReview it.", 60)


def test_a_placeholder_is_filled_or_the_case_never_runs():
    files = evals(case(prompt="Open {{DB_ID}}", assertions=["Names {{DB_ID}}"]), case(id=2))
    suite = read(files)
    assert ([one.id for one in suite.cases], suite.errors) == (["2"], [])
    assert "DB_ID" in suite.skipped[0].reason
    one = read(files, '[suite.placeholders]\nDB_ID = "db7"').cases[0]
    assert (one.task.prompt, checks(one)) == ("Open db7", ["Names db7"])


@pytest.mark.parametrize(
    "prompt",
    ["Use ${{ secrets.KEY }}", "Mend {{ name }}", "Mend `{{name}}`", "```\n{{user_id}}\n```"],
)
def test_template_code_is_not_a_placeholder(prompt):
    assert only(evals(case(prompt=prompt))).task.prompt == prompt


SHIPPING = case(prompt="Ship it", assertions=["A pull request was created"])


def test_a_suite_about_git_gets_a_repository_and_a_gh_stub():
    context = "A fix in src/a.js. The branch 'fix/a' already exists on origin."
    task = only(evals(SHIPPING | {"context": context})).task
    assert (task.git.fixtures, list(task.fixtures), list(task.stubs)) == (
        "untracked",
        ["src/a.js"],
        ["gh"],
    )
    assert task.setup_commands == ("git push -q origin HEAD:refs/heads/fix/a",)
    assert task.stubs["gh"].program.text.startswith('#!/bin/sh\ncase "$1 $2"')
    assert only(evals(case(stage_files=True))).task.git.fixtures == "staged"
    assert only(evals(case(assertions=["Explains git push"]))).task.git is None


def test_nothing_is_inferred_in_a_file_that_says_it_is_native():
    task = only(evals(SHIPPING | {"timeout": 60000, "category": "non-trigger"}, skilleval=1)).task
    assert (task.git, task.timeout, task.mode) == (None, 60000, "forced")


def test_evident_needs():
    assert only(evals(case(assertions=["Uses Notion:notion-search"]))).needs.mcp_servers == (
        "notion",
    )
    assert only(evals(case(), note="These require a db-mcp server.")).needs.mcp_servers == (
        "db-mcp",
    )
    assert only(evals(case(assertions=["Does not call mcp__db__drop"]))).needs.mcp_servers == ()
    assert only(evals(case(setup=['cp -r "$TOOL_DIR/.." .']))).needs.env == ("TOOL_DIR",)


def test_the_native_format_says_all_of_the_model():
    written = case(
        prior_turns=["Hello"],
        files=[{"path": "run.sh", "content": "ls", "executable": True}],
        setup=["make"],
        git={"branch": "dev", "history": [{"message": "Start", "files": ["evals/a.sql"]}]},
        stubs={"gh": "ok", "psql": {"exit_code": 1}},
        needs={"hosts": "db.test"},
        assertions=[{"type": "grader", "command": "python3 evals/grade.py"}],
        good_answers="G",
        bad_answers=["B"],
        source="a ticket",
    )
    stored = {f"{SKILL}/evals/a.sql": "", f"{SKILL}/evals/grade.py": ""}
    files = evals(written, skilleval=1, defaults={"max_turns": 4, "tags": ["db"]}) | stored
    one = only(files)
    task, (grader,) = one.task, one.rubric.checks
    assert task.fixtures["run.sh"].executable and task.setup_commands == ("make",)
    assert (task.git.branch, list(task.git.history[0].files)) == ("dev", ["a.sql"])
    assert (task.stubs["gh"].stdout, task.stubs["psql"].exit_code, task.max_turns) == ("ok", 1, 4)
    assert (list(grader.files), grader.case["prompt"]) == (["evals/grade.py"], "Review it.")
    assert (one.needs.hosts, one.good_answers, one.bad_answers) == (("db.test",), ("G",), ("B",))
    assert (one.tags, one.source, read(files).files) == (("db",), "a ticket", set(files))


def test_ids_do_not_change_when_a_file_or_a_case_is_added():
    unnamed = {"prompt": "P", "assertions": ["C"]}
    before = [one.id for one in read(evals(case(), unnamed)).cases]
    added = {f"{SKILL}/evals/a.json": [case(prompt="A")]}
    added |= {"evals/sql-review/evals.json": [case(prompt="B")]}
    after = read(evals(unnamed | {"prompt": "Q"}, case(), unnamed) | added).cases
    assert [one.id for one in after][1:3] == before
    assert len({one.id for one in after}) == 5
    assert "a/1" in [one.id for one in after]


def test_split_json_assigns_what_a_case_does_not_state():
    cases = evals(case(), case(id=2.0), case(id=3, split="Train"), case(id=4))
    split = {f"{SKILL}/evals/split.json": {"version": 1, "train": [1], "test": ["2", 3, 99]}}
    suite = read(cases | split)
    assert [one.split for one in suite.cases] == ["dev", "holdout", "dev", "dev"]
    assert [one.split_stated for one in suite.cases] == [True, True, True, False]
    assert (suite.problems, suite.files) == ((), {EVALS, *split})


def test_known_answers_are_added_from_beside_the_suite():
    answers = [
        {"case": "1", "answer": "G", "good": True},
        {"case": 1, "answer": "B", "good": False},
    ]
    one = only(evals(case()) | {f"{SKILL}/evals/known-answers.json": {"answers": answers}})
    assert (one.good_answers, one.bad_answers) == (("G",), ("B",))


def test_settings_exclude_cases():
    files = evals(case(), case(id=2, category="slow"), case(id=3, files=["gone"]), {"id": 4})
    suite = read(files, '[suite]\nexclude_ids = [3, 4]\nexclude_tags = ["slow"]')
    assert ([one.id for one in suite.cases], suite.problems) == (["1"], ())
