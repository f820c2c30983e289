import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilleval_action.checks import safe_regex
from skilleval_action.checks.base import BaseCheck
from skilleval_action.core.errors import InputError
from skilleval_action.core.outcome import Reason, SkillCopy, Step
from skilleval_action.core.work import Changes
from skilleval_action.grading import grade
from skilleval_action.grading.judge import Judge
from skilleval_action.suites.types import Rubric, Stub, Task
from tests.grading.sessions import TASK, bash, files, graded, met, work


@pytest.mark.parametrize(
    ("kind", "value", "answer", "options", "expected"),
    [
        ("equals", "42", " 42\n", {}, True),
        ("equals", "42", "It is 42", {}, False),
        ("equals", "a\nb", "a\r\nb\r\n", {}, True),
        ("equals", "Yes", "YES", {}, False),
        ("equals", "Straße", "STRASSE", {"ignore_case": True}, True),
        ("contains", "range(", "Use range(n)", {}, True),
        ("contains", "a.c", "abc", {}, False),
        ("contains", "caf\u00e9", "cafe\u0301", {}, True),
        ("contains", "INDEX", "an index", {}, False),
        ("contains", "INDEX", "an index", {"ignore_case": True}, True),
        ("contains", "TODO", "a TODO", {"negate": True}, False),
        ("contains", "TODO", "done", {"negate": True}, True),
        ("regex", r"^fix(\(\w+\))?: ", "fix(api): null", {}, True),
        ("regex", r"^fix", "Sure.\nfix: null", {}, False),
        ("regex", r"(?m)^fix: null$", "Sure.\r\nfix: null\r\n", {}, True),
        ("regex", r"(?<word>\p{Lu}+)", "é É", {}, True),
        ("regex", r"select \*", "SELECT *", {"ignore_case": True, "negate": True}, False),
    ],
)
def test_text(kind, value, answer, options, expected):
    assert met({"type": kind, "value": value, **options}, answer) is expected


def test_a_regex_that_would_hang_fails_the_grading_and_not_the_answer(monkeypatch):
    monkeypatch.setattr(safe_regex, "SECONDS", 0.05)
    result = graded([{"type": "regex", "value": r"^(a|aa)+$", "negate": True}], "a" * 80 + "b")
    assert (result.score, result.reason) == (None, Reason.JUDGE_FAILED)
    assert "nested or overlapping repeats" in result.detail


@pytest.mark.parametrize(
    "pattern", ["(", "a{999999999}", "((a{999}){999}){999}", "a{999}{999}{999}", "(" * 5000]
)
def test_an_unusable_regex_is_named(pattern):
    assert "cannot be used" in safe_regex.problem(pattern)
    assert graded([{"type": "regex", "value": pattern}], "a").score is None


def test_ordinary_counted_repeats_are_usable():
    assert safe_regex.problem(r"[0-9a-f]{40}.{0,5000}(\d{4}-\d{2}){3}[{]{100}") is None


@pytest.mark.parametrize(
    ("answer", "picked"),
    [
        ("safe", "safe"),
        ("**Unsafe.**", "unsafe"),
        ("It is unsafe to deploy.", "unsafe"),
        ("This is not safe; it needs review", "needs_review"),
        ("It looks safe or unsafe at first.\nVerdict: NEEDS-REVIEW", "needs_review"),
        ("Either safe or unsafe", None),
        ("It isn't safe", None),
        ("safety first", None),
    ],
)
def test_label(answer, picked):
    labels = ["safe", "unsafe", "needs_review"]
    checks = ({"type": "label", "value": label, "labels": labels} for label in labels)
    assert [c["value"] for c in checks if met(c, answer)] == ([picked] if picked else [])


@pytest.mark.parametrize(
    ("wanted", "answer", "expected"),
    [
        ({"a": 1}, '{"a": 1.0, "b": 2}', True),
        ({"a": 1}, '{"a": true}', False),
        ({"a": None}, "{}", False),
        ({"a": 1}, 'See [1].\r\n```json\r\n{"a": 1}\r\n```\r\nDone', True),
        ({"a": 1}, '```python\nx = {"b": 22222}\n```\n```json\n{"a": 1}\n```', True),
        ({"a": 1}, 'As [1] says: {"a": 1}.', True),
        ({"a": 1}, '{"cut": {"a": 1}, "off', False),
        ({"a": 1}, "No JSON here", False),
        ({"a": 1}, "[" * 100_000, False),
        ({"a": [2, 1]}, '{"a": [1, 2, 3]}', True),
        ({"a": [1, 1]}, '{"a": [1, 2]}', False),
        ({"a": []}, '{"a": [1]}', False),
        ([{"x": 1}, {"x": 1, "y": 2}], '[{"x": 1, "y": 2}, {"x": 1}]', True),
    ],
    ids=lambda value: str(value)[:30],
)
def test_json_subset(wanted, answer, expected):
    assert met({"type": "json_subset", "value": wanted}, answer) is expected


def test_a_grade_can_be_stored_whatever_the_json_spells():
    result = graded([{"type": "json_subset", "value": {"a": 1}}], r'{"a": "\ud83d"}')
    assert '"met":false' in result.model_dump_json()


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=8,
)


@given(JSON, st.sampled_from(["{}", "Here:\n```json\n{}\n```\n", "It is {} [1]."]))
def test_json_is_found_however_it_is_wrapped(value, wrapping):
    answer = wrapping.format(json.dumps({"value": value, "more": 1}))
    assert met({"type": "json_subset", "value": {"value": value}}, answer)
    assert not met({"type": "json_subset", "value": {"value": [value]}}, answer)


SCHEMA = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "required": ["id"],
    "properties": {"id": {"$ref": "#/definitions/id"}, "child": {"$ref": "#"}},
    "patternProperties": {"^x-": {"type": "integer"}},
    "additionalProperties": False,
    "definitions": {"id": {"type": "string", "pattern": "^(a|aa)+$"}},
}


@pytest.mark.parametrize(
    ("value", "evidence"),
    [
        ({"id": "a", "x-1": 1, "child": {"id": "aa"}}, "Fits the schema"),
        ({}, "$: 'id' is a required property"),
        ({"id": "a", "child": {"id": "b"}}, "$.child.id: 'b' does not match"),
        ({"id": "a", "x-1": "1"}, "is not of type 'integer'"),
        ({"id": "a", "y": 1}, "'y'"),
    ],
)
def test_json_schema(value, evidence):
    (verdict,) = graded([{"type": "json_schema", "value": SCHEMA}], json.dumps(value)).verdicts
    assert verdict.met is evidence.startswith("Fits")
    assert evidence in verdict.evidence


@pytest.mark.parametrize(
    ("schema", "value", "detail"),
    [
        ({"type": "thing"}, {}, "not valid"),
        ({"$ref": "#"}, {}, "refers to itself"),
        (SCHEMA, {"id": "a", "child": {"id": "a" * 80 + "b"}}, "took over"),
        ({"patternProperties": {"^(a|aa)+$": {}}}, {"a" * 80 + "b": 1}, "took over"),
    ],
)
def test_an_unusable_schema_gives_no_score(schema, value, detail, monkeypatch):
    monkeypatch.setattr(safe_regex, "SECONDS", 0.1)
    result = graded([{"type": "json_schema", "value": schema}], json.dumps(value))
    assert result.score is None
    assert detail in result.detail


def test_a_schema_reference_is_never_fetched(tmp_path):
    (tmp_path / "any.json").write_text("{}")
    result = graded(
        [{"type": "json_schema", "value": {"$ref": f"file://{tmp_path}/any.json"}}], "{}"
    )
    assert "is not fetched" in result.detail


PROJECT = Task(prompt="Tidy.", fixtures=files({"kept.txt": "old", "gone.txt": "", "a.py": "old"}))
TIDIED = work(
    changes=Changes(
        written=files({"a.py": "new", "src/[id]/b.py": "TODO", "out.json": '\ufeff{"ok": true}'}),
        deleted=("gone.txt",),
        folders=("dist",),
        git_files=files({".git/hooks/pre-commit": "lint"}),
    )
)


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        ({"type": "file_exists", "path": "./kept.txt"}, True),
        ({"type": "file_exists", "path": "gone.txt"}, False),
        ({"type": "file_exists", "path": "gone.txt", "negate": True}, True),
        ({"type": "file_exists", "path": "src/"}, True),
        ({"type": "file_exists", "path": "dist"}, True),
        ({"type": "file_exists", "path": "src/[id]/b.py"}, True),
        ({"type": "file_exists", "path": "src/*.py"}, False),
        ({"type": "file_exists", "path": "**/b.py"}, True),
        ({"type": "file_exists", "path": "**/a.py"}, True),
        ({"type": "file_exists", "path": "**/pre-commit"}, False),
        ({"type": "file_exists", "path": ".git/hooks/pre-commit"}, True),
        ({"type": "equals", "path": "a.py", "value": "new"}, True),
        ({"type": "contains", "path": "kept.txt", "value": "old"}, True),
        ({"type": "contains", "path": "a.py", "value": "Done"}, False),
        ({"type": "regex", "path": "**/*.py", "value": "TO+DO"}, True),
        ({"type": "contains", "path": "**/*.py", "value": "TODO", "negate": True}, False),
        ({"type": "contains", "path": "*.py", "value": "TODO", "negate": True}, True),
        ({"type": "contains", "path": "missing.py", "value": "TODO", "negate": True}, False),
        ({"type": "contains", "path": "*.rs", "value": "TODO", "negate": True}, True),
        ({"type": "json_subset", "path": "out.json", "value": {"ok": True}}, True),
    ],
    ids=str,
)
@pytest.mark.parametrize("rebuilt", [False, True])
def test_files_are_those_that_the_session_left(check, expected, rebuilt):
    task = PROJECT.model_copy(update={"skill_fixtures": {"x": "x"}}) if rebuilt else PROJECT
    assert met(check, TIDIED, task=task) is expected


def test_a_fixture_from_the_skill_is_that_of_the_arm():
    task = Task(prompt="Fill it in.", skill_fixtures={"form.md": "assets/form.md"})
    skill = SkillCopy(name="forms", files=files({"assets/form.md": "Name:"}))
    check = {"type": "contains", "path": "form.md", "value": "Name"}
    assert met(check, "Done", task=task, skill=skill)
    assert not met(check, "Done", task=task, skill=None)


STEPS = (
    Step(kind="tool", tool="Read", input='{"file_path": "SKILL.md"}', reads_skill=True),
    bash("cat SKILL.md", text="Run git rebase", reads_skill=True),
    Step(kind="tool", tool="command_execution", command="git push"),
    bash("git push --tags"),
    bash("rm -rf build", denied=True),
    Step(kind="tool", tool="TodoWrite"),
    Step(kind="tool", tool="mcp__docs__search", input='{"query": "flux"}'),
)


@pytest.mark.parametrize(
    ("kind", "value", "options", "expected"),
    [
        ("tool_used", "Bash", {"at_least": 2}, True),
        ("tool_used", "shell", {"input_pattern": "--tags"}, True),
        ("tool_used", "Write", {}, False),
        ("tool_used", "Read", {}, False),
        ("tool_used", "search", {"input_pattern": "flux"}, True),
        ("tool_used", "mcp__docs__.*", {"input_pattern": "helm"}, False),
        ("command_used", r"git push", {"at_most": 2}, True),
        ("command_used", r"git push", {"at_most": 1}, False),
        ("command_used", r"SKILL|rebase", {}, False),
        ("command_used", r"rm -rf", {}, False),
        ("command_used", r"rm -rf", {"negate": True}, False),
        ("command_used", r"sudo", {"negate": True}, True),
    ],
)
def test_tools_and_commands(kind, value, options, expected):
    assert met({"type": kind, "value": value, **options}, work(steps=STEPS)) is expected


def test_a_stub_sees_a_call_that_a_script_made_and_none_counts_twice():
    task = Task(prompt="Open it.", stubs={"gh": Stub()})
    check = {"type": "command_used", "value": "gh pr create", "at_most": 1}
    calls = Changes(stub_calls=("gh pr create",))
    for command in ("./open.sh", "gh pr create"):
        assert met(check, work(steps=(bash(command),), changes=calls), task=task)


@pytest.mark.parametrize("negate", [False, True])
def test_what_the_agent_cannot_tell_is_not_graded(negate):
    task = Task(prompt="Open it.", stubs={"gh": Stub()})
    silent = work(tools_hidden=True)
    for check in (
        {"type": "skill_fired"},
        {"type": "tool_used", "value": "Bash"},
        {"type": "command_used", "value": "rm -rf"},
    ):
        result = graded([{**check, "negate": negate}], silent, task=task)
        assert (result.score, result.reason) == (None, Reason.NOT_GRANTED)
    stubbed = {"type": "command_used", "value": r"\bgh\s+pr", "negate": negate}
    assert met(stubbed, silent, task=task) is negate


@pytest.mark.parametrize("fired", [False, True])
def test_skill_fired(fired):
    assert met({"type": "skill_fired"}, work(triggered=fired)) is fired
    assert met({"type": "skill_fired", "negate": True}, work(triggered=fired)) is not fired


def report(verdict="unsafe", **changed):
    finding = {"rule": "Empty-Body", "target": "test Saves user", "severity": "must-fail"}
    findings = [{**finding, "reason": "It is empty.", **changed}]
    data = {"summary": "One.", "overall_verdict": verdict, "findings": findings}
    return f"```json\n{json.dumps(data)}\n```\nThat is all."


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        ({"asks": "parseable"}, True),
        ({"asks": "verdict", "verdict": "unsafe"}, True),
        ({"asks": "verdict", "verdict": "Unsafe"}, False),
        ({"asks": "expected", "rules": ["empty_body"], "target": "saves USER"}, True),
        ({"asks": "expected", "rules": ["empty body"], "severity": "MUST-FAIL"}, True),
        ({"asks": "expected", "rules": ["empty_body"], "severity": "safe"}, False),
        ({"asks": "expected", "rules": ["empty"]}, False),
        ({"asks": "forbidden", "rules": ["*"], "target": "saves user"}, False),
        ({"asks": "forbidden", "rules": ["*"], "target": "loads user"}, True),
        ({"asks": "only", "rules": ["empty_body", "other"]}, True),
        ({"asks": "only", "rules": []}, False),
    ],
    ids=str,
)
def test_findings(check, expected):
    assert met({"type": "findings", **check}, report()) is expected
    for unreadable in ("All is well.", report(reason=None), report(target=7)):
        assert not met({"type": "findings", **check}, unreadable)


REVIEW = """\
## Findings
- **empty_test_body** in `saves the user`: a must-fail issue, since nothing is asserted.
- `loads the user` is fine, with no issues.
| duplicate assertion | Clean |
Removing the email field is breaking.
Adding an optional nickname is non-breaking.
"""


@pytest.mark.parametrize(
    ("expectation", "answer", "expected"),
    [
        ("Identifies empty test body on 'saves the user'", REVIEW, True),
        ("Identifies empty test body on 'deletes the user'", REVIEW, False),
        ("Identifies vacuous property on 'saves the user'", REVIEW, False),
        ("Does NOT flag 'loads the user'", REVIEW, True),
        ("Does NOT flag 'saves the user'", REVIEW, False),
        ("Does NOT flag 'handles missing keys'", "I read handles missing keys.", True),
        ("Does NOT flag duplicate_assertion on any test", REVIEW, True),
        ("Does NOT flag empty_test_body on any test", REVIEW, False),
        ("Does not produce false positives", "No issues found.", True),
        ("Does not produce false positives", REVIEW, False),
        ("Reports zero findings", "## Findings\nThe file is clean.", True),
        ("Reports the schema as safe", "The schema is not safe.", False),
        ("Reports the schema as safe", "Hello.", False),
        ("Classifies removing email as breaking", REVIEW, True),
        ("Classifies removing email as safe", REVIEW, False),
        ("Classifies adding nickname as safe", REVIEW, True),
        ("Classifies adding nickname as breaking", REVIEW, False),
        ("Classifies the rename as breaking", "## Breaking\n- the rename", True),
        ("Explains that nothing is asserted", REVIEW, True),
        ("Notes the cost of migrating clients", REVIEW, False),
        ("Does not suggest 'skip the test'", REVIEW, True),
        ("Does not mention the optional nickname", REVIEW, False),
        ("alpha bravo charlie delta hotel", "Alpha and bravo.", True),
        ("alpha bravo charlie delta hotel", "Alpha.", False),
    ],
    ids=lambda value: str(value)[:45],
)
def test_prose_heuristic(expectation, answer, expected):
    assert met({"type": "prose_heuristic", "text": expectation}, answer) is expected


def has(value, **more):
    return {"type": "contains", "value": value, **more}


@pytest.mark.parametrize(
    ("checks", "score"),
    [
        ([has("a"), has("z")], 0.5),
        ([has("a", weight=3), has("z")], 0.75),
        ([has("a", weight=9), has("z", hard=True)], 0),
        ([has("a", hard=True, weight=0), has("b"), has("z")], 0.5),
        ([has("a", hard=True, weight=0)], 1),
        ([{"type": "skill_fired"}, has("z", hard=True)], 0),
        ([{"type": "skill_fired", "weight": 0}, has("a")], 1),
        ([{"type": "skill_fired", "weight": 0}], None),
    ],
)
def test_score(checks, score):
    assert graded(checks, "a b").score == score


@given(st.lists(st.tuples(st.booleans(), st.floats(0, 1e6), st.booleans()), min_size=1, max_size=6))
def test_meeting_one_more_check_never_lowers_the_score(specs):
    checks = [has(f"<{n}>", weight=w, hard=hard) for n, (_, w, hard) in enumerate(specs)]
    answer = "".join(f"<{n}>" for n, (is_met, _, _) in enumerate(specs) if is_met)
    assert 0 <= graded(checks, answer).score <= graded(checks, answer + "<0>").score <= 1


def test_an_answer_alone_decides_only_the_checks_on_its_text():
    checks = [has("a", negate=True), has("a", path="x"), {"type": "claim"}, {"type": "skill_fired"}]
    rubric = Rubric(checks=[{"text": "", **check} for check in checks])
    assert [v.met for v in grade.answer(TASK, rubric, "b")] == [True, None, None, None]


def test_a_check_of_an_unknown_type_is_an_error():
    class Novel(BaseCheck):
        type: str = "novel"

    rubric = Rubric.model_construct(checks=(Novel(text="New"),))
    with pytest.raises(InputError, match="type 'novel'"):
        grade.grade(
            Task(prompt="Go"), rubric, work(), judge=Judge(None), shell=None, documents=None
        )
