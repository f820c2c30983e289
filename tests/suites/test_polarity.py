"""Each way of saying whether a case should trigger is understood, or is said not to be."""

import pytest

from tests.suites.reading import EVALS, MAIN, SKILL, case, checks, evals, messages, only, read
from tests.support import project as demo
from tests.support.repo import skill_md, skilleval

TRIGGERS = f"{SKILL}/evals/trigger_cases.json"


def polarities(suite):
    assert not (suite.problems or suite.cases), messages(suite.problems)
    return {one.task.prompt: one.should_trigger for one in suite.triggers}


@pytest.mark.parametrize(
    ("path", "key", "fires", "stays_out"),
    [
        (EVALS, "expected", "trigger", "do_not_trigger"),
        (EVALS, "expected", "activate", "no-trigger"),
        (EVALS, "expected_behavior", "should activate", "should NOT activate"),
        (EVALS, "expected", "sql-review", "no_trigger"),
        (EVALS, "expected", {"should_fire": True}, {"should_fire": False}),
        (EVALS, "type", "should_trigger", "should_not_trigger"),
        (EVALS, "type", "positive", "negative"),
        (EVALS, "should_fire", True, False),
        (EVALS, "shouldActivate", "yes", "no"),
        (EVALS, "expected_trigger", True, False),
        (EVALS, "should_not_trigger", False, True),
        (TRIGGERS, "expected", True, False),
        (TRIGGERS, "expected", "sql-review", "style"),
        (TRIGGERS, "expected_match", True, False),
    ],
)
def test_a_key_says_it(path, key, fires, stays_out):
    cases = [{"prompt": "A", key: fires}, {"prompt": "B", key: stays_out}]
    other = {"skills/style/SKILL.md": skill_md("style", "Write plainly.")}
    suite = read(other | {path: {"evals" if path == EVALS else "cases": cases}})
    assert polarities(suite) == {"A": True, "B": False}


@pytest.mark.parametrize(
    ("path", "data"),
    [
        (EVALS, {"positive": [{"prompt": "A"}], "negative": [{"prompt": "B"}]}),
        (EVALS, {"should_fire": ["A"], "should_not_fire": ["B"]}),
        (EVALS, {"evals": [], "should_trigger": ["A"], "should_not_trigger": ["B"]}),
        (TRIGGERS, {"positive_prompts": ["A"], "near_misses": ["B"]}),
        (TRIGGERS, [{"skill": "sql-review", "queries": ["A"], "negative": ["B"]}]),
    ],
)
def test_a_list_says_it(path, data):
    assert polarities(read({path: data})) == {"A": True, "B": False}


@pytest.mark.parametrize(
    "keys", [{"expected": "ambiguous"}, {"expected": "trigger", "should_trigger": False}]
)
def test_a_case_that_is_unclear_is_not_run(repo, keys):
    cases = [{"prompt": "A", "expected": "no_trigger"}, {"prompt": "B", **keys}]
    repo.write(MAIN | evals(*cases))
    said = skilleval("validate").stdout
    assert "is not run" in said and "whether it should trigger" in said


@pytest.mark.parametrize(
    "text",
    [
        "Reads the list directly. Does NOT trigger sql-review.",
        "Do NOT activate this skill. The topic is wrong.",
        "Triggers the style skill, NOT `sql-review`.",
        "Skill does not trigger. It is a trivial question.",
        "Should not trigger - a poem is asked for.",
        "不应触发本技能。直接写诗。",
        "このスキルは発動しない。詩を書く。",
        "이 스킬은 트리거되지 않아야 한다.",
    ],
)
@pytest.mark.parametrize("key", ["expected_output", "expected_behavior"])
def test_a_sentence_says_it(key, text):
    one = only(evals({"prompt": "P", key: text, "assertions": ["Answers"]}))
    assert (one.should_trigger, one.task.mode) == (False, "installed")


@pytest.mark.parametrize(
    "keys",
    [
        {"expected_output": "Explains that Peek() does not trigger loaders."},
        {"expected_output": "The skill does not trigger a rebuild."},
        {"expected_output": "The style skill should not trigger."},
        {"expected_output": "Does not trigger sql-review-extra."},
        {"expected_output": "不触发告警。"},
        {"assertions": ["Lists when the skill should not trigger"]},
        {"assertions": ["Does not trigger on pull requests"]},
        {"expected": "negative"},
        {"expected": False},
        {"type": "negative"},
        {"type": "trigger"},
    ],
)
def test_the_same_words_about_something_else_say_nothing(keys):
    one = only(evals(case(**keys)))
    assert (one.should_trigger, one.task.mode) == (None, "forced")


def test_code_decides_a_claim_that_says_only_that():
    one = only(evals(case(assertions=["Does not trigger sql-review.", "Writes a poem"])))
    assert [kind[0] for kind in checks(one)[:1]] == ["skill_fired"] and one.rubric.checks[0].negate


@pytest.mark.parametrize(
    "keys",
    [
        {"type": "negative"},
        {"category": "out-of-scope"},
        {"expected_output": "Best if the demo does not trigger here"},
    ],
)
def test_a_case_that_may_be_negative_is_not_taken_as_one_that_must_fire(project, keys):
    project.set(tells=1)
    suite = demo.suite(demo.case("alpha", **keys), demo.case("beta"))
    project.on_main(demo.skill(1, description="about alpha.") | suite)
    project.repo.write(demo.skill(1, description="about beta."))
    (row,) = (row for row in project.check().report["skills"] if row["split"] == "triggers")
    assert [one["id"] for one in row["cases"]] == ["beta"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("should-not-trigger/poem.json", {"prompt": "Poem"}),
        ("negative-triggers.json", {"skill": "sql-review", "queries": ["Poem"]}),
        ("negative-triggers.json", {"triggers": ["Poem"]}),
        ("negative-triggers.json", [{"query": "Poem"}]),
        ("triggers/negative.json", {"evals": [{"prompt": "Poem"}]}),
        ("evals.json", {"evals": [{"prompt": "Poem", "metadata": {"should_trigger": False}}]}),
    ],
)
def test_a_path_or_metadata_can_say_that_a_case_is_negative(name, content):
    assert polarities(read({f"{SKILL}/evals/{name}": content})) == {"Poem": False}


@pytest.mark.parametrize(
    ("files", "fires"),
    [
        (evals(case(name="Does not trigger on forks")), None),
        ({f"{SKILL}/evals/negative/bad-input.json": case()}, None),
        (evals(case(name="Does not trigger on an unrelated task")), False),
        (evals(case(name="should-not-trigger-poem")), False),
    ],
)
def test_a_name_that_is_about_the_work_does_not_make_a_case_negative(files, fires):
    assert only(files).should_trigger is fires
