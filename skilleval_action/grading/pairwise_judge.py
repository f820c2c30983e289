"""The judge's blind choice between two sessions of one case."""

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator

from skilleval_action.checks.document_reader import DocumentReader
from skilleval_action.core import excerpts, json_reply
from skilleval_action.core.content import Frozen
from skilleval_action.core.work import Work
from skilleval_action.grading import document_conversion, judge, judge_input
from skilleval_action.suites.types import Rubric, Task

SYSTEM = f"""\
You compare two sessions of an AI agent on one case. You get claims that good work meets, the \
case, and the records of session A and session B. Say which serves the request better.

- Go by the claims first, and then by how correct and useful the work is.
- The order of the two is random and means nothing. Length and confidence earn nothing.
- Which instructions or skills the agent had is no evidence of quality.
- When neither is clearly better, it is a tie.

{judge_input.FENCING}

Reply with one JSON object and nothing else, where "better" is "A", "B" or "tie":
{{"reason": "...", "better": "tie"}}"""
CLOSING = "The records have ended. Reply with the JSON object."
NEGATED = "This is not so: {claim}"


def _side(value: object) -> object:
    named = str(value).strip().upper().removeprefix("SESSION ")
    return "tie" if named == "TIE" else named


class Preference(Frozen):
    better: Annotated[Literal["A", "B", "tie"], BeforeValidator(_side)]
    reason: Annotated[str, AfterValidator(lambda text: excerpts.clip(text))] = ""


def _read(reply: str) -> Preference | None:
    found = list(json_reply.read_all(reply, Preference))
    return json_reply.unanimous(reversed(found), lambda preference: preference.better)


def choose(
    judged_by: judge.Judge,
    task: Task,
    rubric: Rubric,
    a: Work,
    b: Work,
    new_reader: Callable[[], DocumentReader],
) -> Preference:
    """Ask the judge which session is better. May raise CannotGrade."""
    claims = [
        NEGATED.format(claim=check.text) if check.negate and check.judged else check.text
        for check in rubric.checks
    ]

    def ask(no_images: str) -> Preference:
        first = document_conversion.of(task, a, new_reader(), no_images=no_images)
        second = document_conversion.of(
            task, b, new_reader(), no_images=no_images, earlier=len(first.images)
        )

        def prompt(room: int) -> str:
            parts = (
                judge.shared_prompt(claims, task, rubric),
                judge_input.session(first.task, first.work, room // 2, "Session A"),
                judge_input.session(second.task, second.work, room // 2, "Session B"),
                CLOSING,
            )
            return "\n\n".join(parts)

        return judged_by.consult(SYSTEM, prompt, _read, first.images | second.images)

    return judged_by.showing_images(ask)
