"""Made-up sessions, and a short way to grade them."""

import os

from skilleval_action.checks.document_reader import DocumentReader
from skilleval_action.core.content import File
from skilleval_action.core.outcome import Outcome, Step, Usage
from skilleval_action.core.settings import Grants
from skilleval_action.core.work import Changes, Work
from skilleval_action.grading import grade
from skilleval_action.grading import judge as grading_judge
from skilleval_action.suites.types import Rubric, Task
from skilleval_action.workspace import workspace
from tests.support import judge

TASK = Task(prompt="Review the query.")


def files(texts):
    return {path: File(data=text.encode()) for path, text in texts.items()}


def work(answer="Done.", *, written=None, changes=None, **outcome):
    changes = changes or Changes(written=files(written or {}))
    return Work(outcome=Outcome(answer=answer, **outcome), changes=changes)


def bash(command, **more):
    return Step(kind="tool", tool="Bash", command=command, **more)


def graded(checks, session, *, task=TASK, ask=None, skill=None, grants=None, **rubric):
    session = work(session) if isinstance(session, str) else session
    checks = [{"text": "The check", **check} for check in checks]
    with workspace.shell(task, skill, session, grants or Grants(), os.environ) as shell:
        tools = {
            "judge": grading_judge.Judge(ask),
            "documents": DocumentReader(Grants(), os.environ),
        }
        return grade.grade(task, Rubric(checks=checks, **rubric), session, shell=shell, **tools)


def met(check, session, **more):
    result = graded([check], session, **more)
    assert result.reason is None, result.detail
    return result.verdicts[0].met


class Judge:
    """Gives these replies in turn, and then goes by words. Each call costs a cent."""

    def __init__(self, *replies):
        self.replies, self.requests = list(replies), []

    def __call__(self, system, prompt, _images):
        self.requests.append(f"{system}\n\n{prompt}")
        reply = self.replies.pop(0) if self.replies else judge.reply(prompt)
        said = {"answer": reply} if type(reply) is str else {"reason": reply, "detail": "Why."}
        return Outcome(**said, model="judge-1", usage=Usage(input_tokens=100, cost_usd=0.01))
