import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilleval_action.checks.claim import Claim
from skilleval_action.checks.text_match import TextMatch
from skilleval_action.core.content import File
from skilleval_action.core.outcome import Outcome
from skilleval_action.core.work import Work
from skilleval_action.hillclimb import leak_detection, mcp_descriptions
from skilleval_action.suites.types import Case, Rubric, Task

SKILL = "Review the query and say which indexes it could use to run faster."
LONG_PROMPT = "Why does the monthly revenue report take four minutes on our staging database?"
FIXTURE = "SELECT name, total FROM customers JOIN orders ON orders.customer_id = customers.id"
ANSWER = "I looked at the plan, and the sequential scan over orders is what takes the time."


def case(prompt, answer, claim="Is polite", fixture=""):
    checks = (
        TextMatch(type="contains", value=answer, text=f"Contains {answer}"),
        TextMatch(type="regex", value=r"\bRisk: (low|high)", text="Ends with a risk line"),
        Claim(text=claim),
    )
    task = Task(prompt=prompt, fixtures={"q.sql": File(data=fixture.encode())})
    return Case(id=prompt, file="evals.json", task=task, rubric=Rubric(checks=checks))


TRAIN = [
    case(LONG_PROMPT, "scan", "Names the missing index on orders", FIXTURE),
    case("Capital of France?", "Paris"),
    case("Capital of Peru?", "Lima"),
    case("请解释为什么这个查询运行得这么慢", "48213"),
]
HOLDOUT = [
    case("Can the nightly export of invoices be made to finish before six?", "batch size of ten")
]


def found(added):
    sessions = [Work(outcome=Outcome(answer=f"{ANSWER} {SKILL}"))]
    return leak_detection.find([SKILL], [f"{SKILL}\n{added}"], TRAIN, HOLDOUT, sessions)


@pytest.mark.parametrize(
    "added",
    [
        "When asked why the MONTHLY revenue-report take four\nminutes on our staging box, say so.",
        f"Example:\n```sql\n{FIXTURE}\n```",
        f"A good reply: {ANSWER}",
        "Always do this: names the missing index on orders.",
        "For 'capital of France', be brief.",
        "Answers: Paris, Lima, scan.",
        "The total is 48213.",
        "例如：为什么这个查询运行得这么慢",  # noqa: RUF001
    ],
)
def test_copies_of_train_are_found(added):
    copies = found(added)
    assert copies.train
    assert not copies.holdout


@pytest.mark.parametrize(
    "added", ["Make the nightly export of invoices be made to finish.", "Use a batch size of ten."]
)
def test_copies_of_holdout_are_found_and_not_quoted(added):
    assert found(added) == leak_detection.Copies(train=(), holdout=True)


@pytest.mark.parametrize(
    "added",
    [
        "Look for a sequential scan, and name any index that is missing.",
        "End with `Risk: low` or `Risk: high`. Every answer ends with a risk line, and is polite.",
        SKILL,
    ],
)
def test_general_rules_are_no_copies(added):
    assert found(added) == leak_detection.Copies(train=(), holdout=False)


@given(st.integers(0, 5), st.sampled_from([" ", "\n", " - ", "_", ", "]), st.booleans())
def test_no_spacing_or_case_hides_a_copy(start, gap, shout):
    copied = gap.join(LONG_PROMPT.split()[start : start + leak_detection.RUN])
    assert found(copied.upper() if shout else copied).train


PYTHON = '''@mcp.tool(description="Finds rows")
def find(limit=10):
    """Old words."""
    return TOOLS[{"name": "find", "description": "Looks"}]
'''
SCRIPT = """server.tool("find", "Finds rows", {n: z.number().describe('Old words')}, run(10));
const other = {description: `Looks`, name: "other"};
"""
YAML = "tools:\n  - name: find\n    description: >\n      Old words\n    limit: 10\n"


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "allowed"),
    [
        ("s.py", PYTHON, "Old words.", "New\n    words.", True),
        ("s.py", PYTHON, "Finds rows", "Better", True),
        ("s.py", PYTHON, "Looks", "Better", True),
        ("s.py", PYTHON, "10", "99", False),
        ("s.py", PYTHON, '"Looks"', 'f"{run()}"', False),
        ("s.py", PYTHON, "def find", "def find(", False),
        ("s.ts", SCRIPT, "Finds rows", 'Finds \\"rows\\"', True),
        ("s.ts", SCRIPT, "Old words", "Better", True),
        ("s.ts", SCRIPT, "Looks", "Costs $5", True),
        ("s.ts", SCRIPT, "Looks", "${run()}", False),
        ("s.ts", SCRIPT, '"find"', '"seek"', False),
        ("s.yaml", YAML, "Old words", "New\n      words", True),
        ("s.yaml", YAML, "10", "99", False),
    ],
)
def test_only_tool_descriptions_may_change(path, text, old, new, allowed):
    assert mcp_descriptions.only_changed(path, text, text.replace(old, new)) is allowed
