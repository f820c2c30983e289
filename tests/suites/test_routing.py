from tests.suites.reading import SKILL, case, checks, evals, only, read
from tests.support.repo import skill_md


def test_a_routing_table_gives_each_skill_its_queries():
    rows = [
        {"prompt": "Why slow?", "expected_skill": "sql-review", "reasoning": "Speed"},
        {"prompt": "Design it", "expected_skill": "design", "should_not_trigger": "sql-review"},
        {"prompt": "Draw it", "expected_skill": "design"},
        {"prompt": "Sing", "expected_skill": "neither"},
        {"prompt": "Dance", "expected_skill": None},
    ]
    suite = read(
        {
            "skills/design/SKILL.md": skill_md("design", "Design."),
            "testing/skill-boundaries/both.json": {"test_suite": "Both", "test_cases": rows},
        }
    )
    assert {one.task.prompt: one.should_trigger for one in suite.triggers} == {
        "Why slow?": True,
        "Design it": False,
        "Sing": False,
        "Dance": False,
    }
    assert (suite.cases, suite.problems) == ((), ())


def test_a_case_with_an_expected_skill_and_an_answer_is_still_graded():
    answered = {"question": "Why?", "expected_skill": "sql-review", "ground_truth": "A join"}
    assert only(evals(answered)).task.mode == "forced"


def test_a_text_grader_may_list_forbidden_patterns():
    one = only(evals(case(assertions=[{"type": "text", "config": {"forbidden_match": ["a|b"]}}])))
    assert checks(one) == [("regex", {"value": "a|b", "negate": True})]


def test_a_stimulus_may_set_its_timeout_under_config():
    stimulus = case(config={"timeout": "20m", "runs": 1})
    suite = read({f"{SKILL}/evals/eval.yaml": {"stimuli": [stimulus]}})
    assert (suite.cases[0].task.timeout, suite.problems) == (1200, ())
