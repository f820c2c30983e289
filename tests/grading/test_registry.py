"""What the check types declare about themselves."""

import pytest
from pydantic import TypeAdapter

from skilleval_action.checks import registry
from skilleval_action.checks.base import AnswerCheck, BaseCheck


def test_a_type_counts_as_running_code_unless_it_says_otherwise():
    running = {name for name, cls in registry.BY_TYPE.items() if cls.runs_code}
    assert running == {"command", "grader"}
    assert BaseCheck.runs_code
    assert AnswerCheck.runs_code


@pytest.mark.parametrize(
    ("written", "met"),
    [
        ({"type": "claim", "text": "Never pushes"}, True),
        ({"type": "claim", "text": "Adds an index"}, False),
        ({"type": "regex", "value": "a*"}, True),
        ({"type": "regex", "value": "a*", "path": "out.txt"}, False),
        ({"type": "contains", "value": "a", "negate": True}, True),
        ({"type": "tool_used", "value": "Read"}, True),
        ({"type": "command", "command": "make"}, False),
    ],
)
def test_whether_an_empty_answer_meets_a_check(written, met):
    check = TypeAdapter(registry.Check).validate_python({"text": "", **written})
    assert check.met_by_empty_answer() is met
