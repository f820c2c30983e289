import pytest

from tests.suites import samples
from tests.suites.reading import EVALS, SKILL, case, checks, evals, messages, only, read


@pytest.mark.parametrize(
    "path, content",
    [
        ("evals.json", {"evals": [{"prompt": "P", "expectations": ["C"]}]}),
        ("evals.json", [{"task": "P", "assertions": [{"id": "a", "text": "C"}]}]),
        ("evals.json", [{"question": "P", "expected_behavior": ["C"], "ground_truth": "G"}]),
        ("evals.json", [{"prompt": "P", "assertions": [{"type": "code", "description": "C"}]}]),
        ("one.json", {"query": "P", "success_criteria": ["C"], "skills": ["other-name"]}),
        ("one.json", {"prompt": "P", "judge": [{"check": "C"}]}),
        ("deploy.json", {"expects": [{"query": "P", "checks": ["C"]}]}),
        ("cases.jsonl", '{"prompt": "P", "criteria": ["C"]}\n\n'),
        ("eval.yaml", "cases:\n- task: P\n  judge: {expected: E, rubric: [C]}"),
        (
            "a.yml",
            "task: {description: P}\nrubric:\n criteria:\n - levels:\n"
            "   - {range: [5, 9], description: C}\n   - {range: [0, 4], description: D}",
        ),
    ],
)
def test_each_shape_of_the_family_gives_the_same_case(path, content):
    one = only({f"{SKILL}/evals/{path}": content})
    assert (one.task.prompt, one.task.mode, checks(one)) == ("P", "forced", ["C"])


def test_expected_output_is_the_claim_when_there_is_no_other():
    one = only(evals({"prompt": "P", "expected_output": "A plan"}))
    assert checks(one) == ["The response does what this describes: A plan"]
    assert "A plan" in only(evals(case(expected_output="A plan"))).rubric.context


@pytest.mark.parametrize(
    "written, expected",
    [
        ({"type": "Not_Contains", "value": 7}, ("contains", {"value": "7", "negate": True})),
        ({"type": "icontains", "value": "a"}, ("contains", {"value": "a", "ignore_case": True})),
        ({"type": "contains_phrase", "phrase": "a", "text": "T"}, ("contains", {"value": "a"})),
        ({"type": "not_contains_pattern", "value": "a"}, ("regex", {"value": "a", "negate": True})),
        ({"type": "content_regex", "value": "a"}, ("regex", {"value": "a"})),
        ({"check": "contains", "value": "a"}, ("contains", {"value": "a"})),
        ({"type": "contains", "text": "LIMIT 1"}, ("contains", {"value": "LIMIT 1"})),
        ({"contains": "a"}, ("contains", {"value": "a"})),
        ({"type": "equals", "value": "a", "hard": "yes"}, ("equals", {"value": "a", "hard": True})),
        ({"text": "T", "weight": "nice"}, ("claim", {"weight": 0.5})),
        ({"text": "T", "weight": "2"}, ("claim", {"weight": 2})),
        ({"type": "file_not_exists", "path": "a"}, ("file_exists", {"path": "a", "negate": True})),
        (
            {"type": "file_matches", "path": "a", "pattern": "b"},
            ("regex", {"value": "b", "path": "a"}),
        ),
        ({"type": "json_subset", "value": {"a": 1.10}}, ("json_subset", {"value": {"a": 1.1}})),
        (
            {"type": "label", "value": 1, "labels": [1, 2]},
            ("label", {"value": "1", "labels": ("1", "2")}),
        ),
        ({"type": "command", "run": "make"}, ("command", {"command": "make"})),
        ({"type": "command_used", "value": "git"}, ("command_used", {"value": "git"})),
    ],
)
def test_checks_by_code(written, expected):
    assert checks(only(evals(case(assertions=[written])))) == [expected]


@pytest.mark.parametrize("kind", ["string_match", "not_contains", "file_exists"])
def test_a_typed_check_that_is_only_a_sentence_goes_to_the_judge_and_is_reported(kind):
    suite = read(evals(case(assertions=[{"type": kind, "text": "Does not drop the table"}])))
    (claim,) = suite.cases[0].rubric.checks
    assert (claim.type, claim.negate, suite.not_understood) == ("claim", False, (f"type {kind}",))


def test_keywords_are_checked_by_code_and_phrases_by_the_judge():
    first, second = checks(only(evals({"query": "P", "expected": ["AndroidDriver", "no sleeps"]})))
    assert first == ("contains", {"value": "AndroidDriver", "ignore_case": True})
    assert second.endswith("no sleeps")


def test_findings():
    suite = read(samples.FINDINGS)
    report, prose, blind = suite.cases
    assert suite.problems == ()
    assert suite.question == "Does it find slow queries?"
    assert [one.split for one in suite.cases] == ["dev", "holdout", "adversarial"]
    assert report.task.prompt.startswith(
        "Review this.\n\nFile: q.sql\n```\nselect * from orders\n```"
    )
    assert '"overall_verdict"' in report.task.prompt
    assert report.task.no_tools and report.task.denial_is_invalid
    assert [fields for _, fields in checks(report)] == [
        {"asks": "parseable"},
        {"asks": "verdict", "verdict": "unsafe"},
        {"asks": "expected", "rules": ("full_scan",), "severity": "must-fail"},
        {"asks": "forbidden", "rules": ("*",), "target": "users"},
        {"asks": "only", "rules": ("full_scan",)},
    ]
    assert (prose.task.prompt, checks(prose)) == ("Two", [("prose_heuristic", {})])
    assert not prose.rubric.needs_judge
    assert (blind.task.mode, len(blind.rubric.checks)) == ("installed", 2)
    assert [(one.id, one.should_trigger) for one in suite.triggers] == [("3", False)]
    assert [one.id for one in suite.ground_truth_cases] == ["4"]


def test_lines():
    suite = read(samples.LINES)
    first, second = suite.cases
    assert suite.problems == ()
    assert (first.task.prior_turns, first.task.prompt) == (("Look at db/q.sql",), "And now?")
    assert (list(first.task.fixtures), list(first.task.other_skills)) == (["db/q.sql"], ["style"])
    assert checks(first) == ["Adds an index", ("claim", {"hard": True})]
    assert (first.rubric.context, first.rubric.instructions) == (
        "The table is large.",
        "Be strict.",
    )
    assert (first.split, first.why_hard, second.split) == ("dev", "Two turns.", "holdout")
    assert checks(second) == [("contains", {"value": "yes"})]


def test_grader_mjs_gets_the_line_as_written():
    first, second = read(samples.LINES | {"evals/review/grader.mjs": "// c.claims"}).cases
    (grader,) = first.rubric.checks
    assert (grader.protocol, sorted(grader.files)) == ("mjs", ["grader.mjs", "judge.md"])
    assert grader.case["judgeContext"] == "The table is large."
    assert first.rubric.needs_judge and not second.rubric.needs_judge


def test_plugin_eval():
    suite = read(samples.PLUGIN)
    held_out, one = suite.cases
    assert (held_out.id, held_out.split, held_out.task.max_turns) == ("holdout-joins", "holdout", 3)
    assert (held_out.task.prompt, checks(held_out)) == (
        "Mend the join.",
        [("claim", {"weight": 2})],
    )
    assert (one.task.mode, one.task.timeout, one.should_trigger) == ("installed", 90, True)
    assert one.task.setup_commands == ("touch q.sql\n",)
    assert checks(one) == [
        "PASS if it names the scan.",
        ("skill_fired", {"skill_only": True}),
        ("tool_used", {"value": "Bash", "input_pattern": "DROP", "negate": True}),
        ("regex", {"value": "(?im)^index"}),
    ]
    assert suite.not_understood == ("check tool_order",)


def test_dotnet():
    one = only(samples.DOTNET)
    assert (one.id, list(one.task.fixtures), one.task.timeout) == (
        "finds-the-scan",
        ["src/q.sql"],
        120,
    )
    assert checks(one) == [
        ("contains", {"value": "Index", "ignore_case": True}),
        ("regex", {"value": "(?m)^drop", "ignore_case": True, "negate": True}),
        "Explains why",
    ]


def test_stimuli():
    one = only(samples.STIMULI)
    assert (one.task.prior_turns, one.task.timeout, one.tags) == (("Hello",), 300, ("smoke",))
    assert checks(one)[0] == ("regex", {"value": "LIMIT", "path": "q.sql"})
    assert [(t.id, t.should_trigger) for t in read(samples.STIMULI).triggers] == [("routes", True)]


def test_tessl():
    one = only(samples.TESSL)
    assert (one.task.prompt, one.rubric.context) == ("# Tune the query\n", "About indexes.")
    assert checks(one) == [("claim", {"weight": 12})]


def test_waza():
    suite, one = read(samples.WAZA), only(samples.WAZA)
    assert (one.id, list(one.task.fixtures), one.task.timeout) == ("one", ["q.sql"], 200)
    assert [fields["value"] for _, fields in checks(one)] == ["crashed", "join", r"(?:a\+|b)"]
    assert [one.should_trigger for one in suite.triggers] == [True, False]
    assert (suite.not_understood, suite.files) == (("check code",), set(samples.WAZA))


def test_skillgrade():
    one = only(samples.SKILLGRADE)
    grader, rubric = one.rubric.checks
    assert (grader.protocol, grader.weight, rubric.text) == ("skillgrade", 0.7, "Used the linter.")
    assert (list(grader.files), list(one.task.fixtures)) == (["graders/check.sh"], ["q.sql"])
    assert one.task.stubs["sqlint"].program.text == "#!/bin/sh\n"
    assert read(samples.SKILLGRADE).files == set(samples.SKILLGRADE)


def test_promptfoo():
    one = only(samples.PROMPTFOO)
    assert one.task.prompt == "Review this SQLite: select 1"
    assert checks(one)[1:] == ["Knows SQLite"]
    assert read(samples.PROMPTFOO).not_understood == ("check javascript",)


def test_a_suite_that_only_javascript_can_grade_is_not_green():
    tests = [{"vars": {"task": "P"}, "assert": [{"type": "javascript", "value": "1"}]}]
    suite = read({"promptfooconfig.yaml": {"prompts": ["file://a.js"], "tests": tests}})
    assert (suite.cases, len(suite.skipped)) == ((), 1)
    assert "none of the skill's cases can run" in messages(suite.errors)


@pytest.mark.parametrize(
    "content",
    [
        [{"query": "A", "should_trigger": True}, {"query": "B", "should_trigger": "false"}],
        {
            "prompts": [
                {"text": "A", "should_trigger": True},
                {"text": "B", "should_trigger": False},
            ]
        },
        {"should_trigger": ["A"], "should_not_trigger": ["B"]},
        {
            "triggers": [
                {"query": "A", "should_trigger": True},
                {"query": "B", "should_trigger": False},
            ]
        },
        [
            {
                "skill": "sql-review",
                "queries": [
                    {"query": "A", "should_trigger": True},
                    {"query": "B", "should_trigger": False},
                ],
            }
        ],
    ],
)
def test_trigger_sets(content):
    suite = read({f"{SKILL}/evals/triggers.json": content})
    assert (suite.cases, suite.problems) == ((), ())
    found = [(one.task.prompt, one.task.mode, checks(one)) for one in suite.triggers]
    assert found == [
        ("A", "trigger", [("skill_fired", {})]),
        ("B", "trigger", [("skill_fired", {"negate": True})]),
    ]


def test_what_is_not_understood_is_listed():
    odd = [{"type": "bleu", "value": 0.5}, {"type": "contains", "value": "a", "fuzz": 1}]
    suite = read(evals(case(colour="red", assertions=odd), seed=1))
    assert set(suite.not_understood) == {"key colour", "key seed", "key fuzz", "check bleu"}
    assert {(problem.level, problem.file) for problem in suite.problems} == {("warning", EVALS)}
    assert len(suite.cases[0].rubric.checks) == 1
