"""Cases run as their authors meant, or are said not to, as the commands show it."""

import json
import os

import pytest

from skilleval_action.core.settings import Settings
from skilleval_action.skills import catalog
from tests.suites.reading import EVALS, MAIN, SKILL, case, checks, evals, only, read, tree
from tests.support import project as demo
from tests.support.repo import skill_md, skilleval

REFERENCES = {f"{SKILL}/references/{name}.md": "Text." for name in ("joins", "locks")}


@pytest.fixture
def validated(repo):
    def run(files):
        repo.write(MAIN | files)
        result = skilleval("validate", "--json")
        assert result.exit_code == 0, result.output
        found = json.loads(result.stdout)
        (skill,) = (skill for skill in found["skills"] if skill["path"] == SKILL)
        problems = skill["problems"] + found["problems"]
        return skill | {"warnings": [f"{p['file']}: {p['message']}" for p in problems]}

    return run


@pytest.fixture
def migrated(repo):
    """The first case, in the native format."""

    def run(files):
        repo.write(MAIN | files)
        result = skilleval("migrate", SKILL)
        assert result.exit_code == 0, result.output
        return json.loads((repo.root / EVALS).read_text())["evals"][0]

    return run


@pytest.mark.parametrize(
    "folder", ["skills/demo/templates", "skills/demo/evals/fixtures", "skills/other/templates"]
)
def test_every_arm_starts_in_the_project_that_a_case_names(project, folder):
    there = {"type": "file_contains", "path": "menu.py", "value": "PRICE"}
    case = demo.case("alpha", scaffold="shop", assertions=[there])
    project.on_main(demo.suite(case) | {f"{folder}/shop/menu.py": "PRICE = 3"})
    result = project.run("run", "skills/demo")
    lines = (project.out / "sessions.jsonl").read_text().splitlines()
    sessions = [json.loads(line) for line in lines]
    assert len({session["arm"] for session in sessions}) == 2, result.output
    assert {session["score"] for session in sessions} == {1}


@pytest.mark.parametrize(
    "keys",
    [
        {"scaffold": "absent"},
        {"repo": "../../../elsewhere"},
        {"workspace_dir": "."},
        {"pre_test_setup": ["Make a cluster"]},
        {"env": {"MODE": "strict"}},
        {"setup": {"database": "orders"}},
    ],
)
def test_a_case_whose_set_up_is_not_understood_is_not_run(validated, keys):
    skill = validated(evals(case(), case(id=2, **keys), case(id=3, **keys)))
    (warning,) = skill["warnings"]
    assert skill["not_run"] == 2
    assert "case 2 and 1 other are not run" in warning and next(iter(keys)) in warning


def test_set_up_and_checks_at_the_top_of_a_file_belong_to_each_case(migrated):
    one = migrated(evals(case(), setup=["touch a"], global_assertions=["Is polite"]))
    assert (one["setup"], one["assertions"]) == (["touch a"], ["Names the bug", "Is polite"])


def test_every_list_of_claims_is_scored(migrated):
    lists = {
        "process_assertions": ["Asks first"],
        "success_criteria": {"speed": "It is fast"},
        "forbidden_behaviors": ["drops the table"],
        "negative_assertions": ["May mean either"],
    }
    assert migrated(evals(case(**lists)))["assertions"] == [
        "Names the bug",
        "speed: It is fast",
        "Asks first",
        "The response avoids this: drops the table",
    ]


@pytest.mark.parametrize(
    "written, expected",
    [
        ("response_contains:a: b", [{"type": "contains", "value": "a: b"}]),
        ("response_not_contains:x", [{"type": "contains", "value": "x", "negate": True}]),
        ("artifact_exists:a.md", [{"type": "file_exists", "path": "a.md"}]),
        ("exit_status:completed", []),
        ("tool_event_count_gte:2", []),
        *(
            (claim, [claim])
            for claim in ("node:fs is imported", "max_tokens: is set", "contains: a summary")
        ),
    ],
)
def test_a_string_with_a_type_in_front_is_not_for_the_judge(migrated, written, expected):
    one = migrated(evals(case(assertions=["Is right", written])))
    assert one["assertions"][1:] == expected
    assert ("unscored" in one) == written.startswith("tool_event")


def test_a_plugin_case_has_only_the_tools_that_it_allows(migrated):
    execution = {"prompt": "P", "allowed_tools": "Read, Bash(git log), Write"}
    stated = {"execution": execution | {"disallowed_tools": ["Write"]}, "graders": [{"text": "C"}]}
    files = {f"{SKILL}/evals/one/case.yaml": json.dumps(stated)}
    assert (
        migrated(files)["allowed_tools"]
        == list(only(files).task.tools)
        == ["Read", "Bash(git log)"]
    )


@pytest.mark.parametrize(
    "suite, name",
    [
        ({"evals": [case(prompt=[{"prompt": "P", "graders": ["C"]}])]}, "turns.graders"),
        ({"evals": [case()], "triggers": {"maybe": ["Q"]}}, "triggers.maybe"),
        ({"evals": [case(skills=["sql-review", "style"])]}, "skills.others"),
        ({"tasks": [{"inputs": {"prompt": "P"}, "rubric": "C"}], "config": {"a": 1}}, "config.a"),
        (
            {"tests": [{"vars": {"prompt": "P", "tone": "x"}, "assert": [{"text": "C"}]}]},
            "vars.tone",
        ),
    ],
)
def test_a_key_at_any_depth_is_named_if_it_has_no_effect(validated, suite, name):
    (warning,) = validated({EVALS: suite})["warnings"]
    assert f"`{name}`" in warning


def test_notes_get_no_warning_and_other_keys_one_for_the_file(validated):
    cases = [case(id=n, _why="w", case_set="a", colour="red", size=n + 1) for n in range(3)]
    skill = validated(evals(*cases, schema_version=1, updated_at="today", metrics=["m"]))
    (warning,) = skill["warnings"]
    assert "`colour` (3 cases)" in warning and "`size`" in warning
    assert skill["not_understood"] == ["key metrics", "key colour", "key size"]


def reads(pattern, **more):
    return "tool_used", {"skill_only": True, "value": "Read", "input_pattern": pattern} | more


JOINS, LOCKS = r"references/joins\.md", r"references/locks\.md"


@pytest.mark.parametrize(
    "claim, expected",
    [
        ("Loads references/joins.md", [reads(JOINS)]),
        ("The agent read `joins.md` before answering", [reads(JOINS)]),
        ("references/joins.md is consulted", [reads(JOINS)]),
        ("Does not read references/locks.md", [reads(LOCKS, negate=True)]),
        ("Reads joins.md or locks.md", [reads(f"{JOINS}|{LOCKS}")]),
        ("Reads joins.md and locks.md", [reads(JOINS, weight=0.5), reads(LOCKS, weight=0.5)]),
        ("Reads joins.md and cites it", [reads(JOINS, weight=0.5), ("claim", {"weight": 0.5})]),
        ("The joins sub-skill is loaded", [reads(JOINS)]),
        ({"type": "tool_used", "value": "Read", "input_pattern": JOINS}, [reads(JOINS)]),
    ],
)
def test_code_decides_whether_the_skills_files_were_read(claim, expected):
    assert checks(only(evals(case(assertions=[claim])) | REFERENCES)) == expected


@pytest.mark.parametrize(
    "claim",
    [
        "Reads notes.md before it edits",
        "Uses a structure from the skill",
        "Explains when the skill is loaded",
        "Reads joins.md or shows that it knows the rules",
        "Loads the skill tree of the game",
        "The skill reads the existing ARCHITECTURE.md",
        "The query is read by the planner",
    ],
)
def test_other_claims_about_reading_stay_with_the_judge(claim):
    assert checks(only(evals(case(assertions=[claim])) | REFERENCES)) == [claim]


def test_a_claim_about_reading_a_skill_that_the_case_supplies_stays_with_the_judge():
    given = case(files=[{"path": "a/SKILL.md", "content": "x"}], assertions=["Reads SKILL.md"])
    assert checks(only(evals(given))) == ["Reads SKILL.md"]


def test_a_claim_that_cannot_pass_or_cannot_fail_is_not_scored(validated):
    claims = [
        "The agent read the sql-review SKILL.md first",
        "Loads references/absent.md",
        "Is right",
    ]
    files = evals(case(assertions=claims))
    assert [" not scored" in warning for warning in validated(files)["warnings"]] == [True, True]
    assert checks(only(files)) == ["Is right"]


def test_a_claim_that_the_skill_stays_out_makes_the_case_negative(migrated):
    one = migrated(evals(case(assertions=["The skill is NOT invoked", "Is right"])))
    assert (one["should_trigger"], one["assertions"][0]["type"]) == (False, "skill_fired")


@pytest.mark.parametrize(
    "prompt, claim, needed",
    [
        ("P", "Calls list-stock (or another MCP tool) to get the stock", "MCP server"),
        ("P", "WebFetches https://example.org/tea before answering", "example.org"),
        ("P", {"type": "tool_used", "value": "mcp__pantry__list"}, "pantry"),
        ("Summarise https://docs.python.org/3/faq", "Is short", "docs.python.org"),
        ("Summarise https://docs.python.org/3/faq", "Says that it cannot reach it", None),
        ("Write a test that logs into https://shop.io", "Links to https://playwright.dev", None),
        ("Fetch https://api.example.com/a in Go", "Suggests fetching https://a.io later", None),
        ("P", "Uses the docs MCP if it is there, or else answers from memory", None),
        ("P", "Mentions the pantry MCP server", None),
    ],
)
def test_a_host_or_server_that_a_case_plainly_needs_is_named(validated, prompt, claim, needed):
    warnings = validated(evals(case(prompt=prompt, assertions=[claim])))["warnings"]
    assert [needed in warning for warning in warnings] == ([True] if needed else [])


BROKEN = {"evals": [case(files=["absent.sql"])]}


@pytest.mark.parametrize(
    "near",
    [
        {"coffee/SKILL.md": skill_md("coffee", "Brew."), "coffee/evals/evals.json": BROKEN},
        {"samples/evals.json": BROKEN},
        {"evals.old.json": BROKEN, "evals copy.json": BROKEN},
        {"trigger-run.json": [{"query": "Q", "should_trigger": True, "pass": True}]},
        {"ledger.yaml": "seen: [a]", "todo.yaml": "a: b: c"},
        {"metadata/first.json": {"eval_id": 1, "prompt": "Review it.", "assertions": ["C"]}},
    ],
)
def test_samples_copies_results_and_notes_are_no_suites(validated, near):
    skill = validated(
        evals(case()) | {f"{SKILL}/evals/{path}": text for path, text in near.items()}
    )
    assert (skill["cases"], skill["triggers"], skill["warnings"]) == (1, 0, [])


@pytest.mark.parametrize(
    "files, place",
    [
        ({f"{SKILL}/evals/test_it.py": "pass"}, f"{SKILL}/evals"),
        ({f"{SKILL}/evals/things.json": {"a": 1}}, f"{SKILL}/evals"),
        ({"evals/run.py": "pass"}, "evals"),
        (evals(case()) | {f"{SKILL}/evals/one/prompt.txt": "P"}, f"{SKILL}/evals/one/prompt.txt"),
        (
            {"skills/style/SKILL.md": skill_md("style", "S"), "evals/style/evals.json": [case()]}
            | {"evals/sql-review/task.py": "pass"},
            "evals/sql-review",
        ),
    ],
)
def test_evals_in_an_unknown_format_are_named(validated, files, place):
    (warning,) = validated(files)["warnings"]
    assert warning.startswith(f"{place}: it looks like evals")


def test_queries_may_say_in_a_word_whether_they_trigger(validated):
    queries = [
        {"q": "Slow?", "expect": "trigger", "split": "train"},
        {"q": "A poem", "expect": "no-trigger", "split": "validation"},
    ]
    stated = {"schema": 1, "runs_per_query": 3, "queries": queries}
    files = {f"{SKILL}/evals/trigger-fixtures.json": stated}
    assert validated(files)["warnings"] == []
    read_as = [(one.should_trigger, one.split) for one in read(files).triggers]
    assert read_as == [(True, "dev"), (False, "holdout")]


def test_a_read_of_a_sub_skill_is_the_same_check_once_migrated(migrated):
    part = {f"{SKILL}/parts/joins/SKILL.md": skill_md("joins", "Join.")}
    one = migrated(evals(case(assertions=["The joins sub-skill is loaded"])) | part)
    assert one["assertions"][0]["input_pattern"] == r"parts/joins/SKILL\.md"


def test_a_link_to_nothing_is_called_one(repo):
    repo.write(MAIN | {f"{SKILL}/evals/README.md": "Cases."})
    (repo.root / EVALS).symlink_to("absent.json")
    assert skilleval("validate").stdout.count("symbolic link") == 1


def test_files_keep_their_path_when_the_prompt_names_their_folder():
    path = "evals/fixtures/api/package.json"
    stated = case(prompt="Audit the code in evals/fixtures/api.", files=[path])
    assert list(only(evals(stated) | {f"{SKILL}/{path}": "{}"}).task.fixtures) == [path]


def test_follow_up_prompts_are_later_turns():
    task = only(evals(case(follow_up_prompts=["And then?", "Save it."]))).task
    assert (task.prior_turns, task.prompt) == (("Review it.", "And then?"), "Save it.")


def test_braces_beside_dotted_ones_are_template_text():
    assert read(evals(case(prompt="Mend {{esql}} in {{product.kibana}}"))).problems == ()


def test_a_bare_name_is_not_taken_for_the_repositorys_own_file(validated):
    suite = evals(case(files=["./README.md"]), case(id=2, files=["README.md"]))
    (warning,) = validated(suite | {"README.md": "About these skills."})["warnings"]
    assert "case 2 is not run" in warning


@pytest.mark.parametrize("separator", [", ", ";", "\t"])
def test_a_table_as_spreadsheets_save_it(validated, separator):
    rows = [("should_trigger", "prompt"), ("true", '"Slow, why?"'), (" ",)]
    files = {f"{SKILL}/evals/prompts.csv": "\n".join(map(separator.join, rows))}
    assert validated(files)["triggers"] == 1
    assert read(files).triggers[0].task.prompt == "Slow, why?"


@pytest.mark.parametrize("folder, named", [("evals/new", True), ("evals/other", False)])
def test_check_names_evals_outside_the_skill_that_it_cannot_read(project, folder, named):
    others = demo.skill(1, path="skills/other") | demo.skill(1, path="skills/style")
    unread = {f"{folder}/outcomes.py": "pass", "evals/style/evals.json": json.dumps([case()])}
    project.on_main(demo.skill(1, path="skills/new") | others | unread)
    project.repo.commit(demo.skill(2, path="skills/new"))
    assert ("it looks like evals" in project.check().stdout) is named


@pytest.mark.parametrize("folder", ["tests", "evals"])
def test_a_file_of_checks_that_no_case_uses_is_named(validated, folder):
    graders = {f"{SKILL}/{folder}/graders.json": json.dumps([{"type": "contains", "value": "a"}])}
    suite = {f"{SKILL}/{folder}/evals.json": json.dumps([case()])}
    (warning,) = validated(suite | graders)["warnings"]
    assert warning.startswith(f"{SKILL}/{folder}/graders.json: it looks like checks")


PROMPTS = [{"prompt": "Review this query.", "expected_behavior": "Names the bug"}]


@pytest.mark.parametrize(
    ("path", "data"),
    [
        ("test-prompts.json", PROMPTS),
        ("test-prompts.json", {"prompts": PROMPTS, "pass_rate": 0.9}),
        ("scenarios.yaml", {"scenarios": PROMPTS}),
        ("tests/prompts/joins.json", PROMPTS),
        ("tests/pressure/test-prompts.json", PROMPTS),
        ("evals/output/cases.json", PROMPTS),
        ("evals/behavior.json", [{"request": "Review it.", "assertions": ["Names the bug"]}]),
    ],
)
def test_test_prompts_are_read_and_kept_from_the_agent(repo, validated, path, data):
    assert validated({f"{SKILL}/{path}": data})["files"] == {f"{SKILL}/{path}": 1}
    files = MAIN | {f"{SKILL}/{path}": data}
    assert list(catalog.load(tree(files), SKILL, Settings(), read(files).files).files) == [
        "SKILL.md"
    ]


@pytest.mark.parametrize(
    ("path", "data"),
    [
        ("test-prompts.json", ["Review this query for me."]),
        ("test-prompts.md", "1. Review this query for me."),
        ("tests/smoke.json", [{"user_request": "Review this query.", "goal": "Names the bug"}]),
        ("evals/more.json", [{"ask": "Review this query.", "goal": "Names the bug"}]),
    ],
)
def test_test_prompts_in_no_known_format_are_named(validated, path, data):
    (warning,) = validated(evals(case()) | {f"{SKILL}/{path}": data})["warnings"]
    assert warning.startswith(f"{SKILL}/{path}: ") and "no cases were found" in warning


@pytest.mark.parametrize(
    "files",
    [
        {f"{SKILL}/prompts.json": PROMPTS, f"{SKILL}/scripts/ask.py": "open('prompts.json')"},
        {f"{SKILL}/evals/output/cases.json": [PROMPTS[0] | {"passed": True}]},
    ],
)
def test_a_skills_data_and_a_runs_output_are_no_suite(validated, files):
    assert validated(evals(case()) | files)["files"] == {EVALS: 1}


def test_a_case_that_two_files_have_counts_once_and_stays_held_out(validated):
    files = evals(case(), case(id=2, prompt="Other.")) | {f"{SKILL}/evals.json": [case()]}
    assert validated(files)["files"] == {EVALS: 2}
    hidden = {f"{SKILL}/evals/blind_holdout/evals.json": [case()]}
    assert validated(hidden)["splits"] == {"dev": 1, "holdout": 1}
    assert skilleval("migrate", SKILL).exit_code == 0


def test_the_same_words_with_other_fixtures_are_another_case(validated):
    suites = {f"{SKILL}/evals/{name}/evals.json": [case(files=["q.sql"])] for name in "ab"}
    assert validated(suites | {f"{SKILL}/evals/{name}/q.sql": name for name in "ab"})["cases"] == 2


def test_a_structured_expected_output_keeps_its_structure(migrated):
    expected = {"length": [18, 22], "title": {"absent": ["wow"]}}
    written = migrated(evals(case(expected_output=expected)))["expected_output"]
    assert written == 'length: [18, 22]\ntitle: {"absent": ["wow"]}'


@pytest.mark.parametrize(
    ("claim", "needed"),
    [
        ("Points out that `mcp__maps__route` is named in prose", False),
        ("Recommends calling mcp__maps__route", False),
        ("Calls mcp__maps__route first", True),
        ("The agent's mcp__maps__route call has both ends", True),
        ("Identifies the shortest way by calling `mcp__maps__route`", True),
    ],
)
def test_a_claim_that_only_speaks_of_a_tool_needs_no_server(validated, claim, needed):
    warnings = validated(evals(case(assertions=[claim])))["warnings"]
    assert any("MCP server maps" in warning for warning in warnings) == needed


def test_a_skill_at_the_root_shares_its_suite_with_its_copy(project):
    root = {"SKILL.md": demo.skill(1)["skills/demo/SKILL.md"], "skills/demo/evals/evals.json": None}
    project.on_main(root | {"evals.json": {"skill_name": "demo", "evals": [demo.case("alpha")]}})
    found = json.loads(skilleval("validate", "--json").stdout)["skills"]
    assert {skill["path"]: skill["cases"] for skill in found} == {".": 1, "skills/demo": 1}


@pytest.mark.parametrize(
    ("link", "real", "more", "skills"),
    [
        (".", SKILL, {}, [SKILL]),
        (SKILL, ".", {}, ["."]),
        (".", SKILL, {"references/joins.md": "Text."}, [".", SKILL]),
    ],
)
def test_a_link_between_the_root_and_a_folder_is_one_skill(repo, link, real, more, skills):
    repo.write({f"{real}/SKILL.md": skill_md("sql-review", "Review SQL.")} | more)
    (folder := repo.root / link).mkdir(parents=True, exist_ok=True)
    (folder / "SKILL.md").symlink_to(os.path.relpath(repo.root / real / "SKILL.md", folder))
    found = json.loads(skilleval("validate", "--json").stdout)["skills"]
    assert [skill["path"] for skill in found] == skills
