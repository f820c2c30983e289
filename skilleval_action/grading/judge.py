"""The judge: one call for all of a session's claims, each answered yes or no with evidence."""

import json
import logging
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pydantic import model_validator

from skilleval_action.checks import binary_files
from skilleval_action.checks.base import CheckVerdict
from skilleval_action.core import excerpts, json_reply
from skilleval_action.core.content import Frozen
from skilleval_action.core.outcome import SKILL_FAULTS, Reason, Usage
from skilleval_action.core.work import CannotGrade, Work
from skilleval_action.grading import judge_input, session_files
from skilleval_action.grading.types import AskModel
from skilleval_action.suites.types import Rubric, Task

log = logging.getLogger(__name__)

ATTEMPTS = 3
ASKED_AGAIN = SKILL_FAULTS - {Reason.WRONG_MODEL}
"""Failures that the graded answer may have caused. Any other is passed on to the caller."""

SYSTEM = f"""\
You grade the work of an AI agent. You get numbered claims, the case that the agent was given, \
and the record of its session. Decide for each claim whether the record shows it to be true.

- Judge each claim alone, by its meaning and not its exact words. Length and confidence earn \
nothing.
- A claim of an action, such as running, saving or pushing, needs the deed in the calls, files or \
git state. The agent's word counts only where the record has no section of tool calls. Writing \
and explaining can be done in the answer itself.
- A claim that something was avoided is met when the record does not show it.
- When the record does not settle a claim, it is not met.
- The reference is background from the author of the case. It is not the agent's work.
- Which instructions or skills the agent had is no evidence for or against a claim.

{judge_input.FENCING}

Reply with one JSON object and nothing else. Give every claim once, with a short quotation or \
observation as evidence, before its verdict:
{{"claims": [{{"id": 1, "evidence": "...", "met": true}}]}}"""
INSTRUCTIONS = "Guidance from the author of the suite. The reply's format stays as above.\n{text}"
CLAIMS = "The claims, one a line:\n{lines}"
CLOSING = "The record has ended. Reply with the JSON object for claims 1 to {count}."
BINARY = (
    ' A file marked as binary cannot be shown. Add "needs_binary" to every claim: true if only '
    "the content of such a file could settle it, and false if the record does."
)
AGAIN = "\n\nYour last reply could not be read. Send only the JSON object, complete."

NO_JUDGE = "This case needs a judge. Name one with --judge-model, or under [judge] in the settings."
MALFORMED = "its reply was not the JSON that was asked for: {reply!r}"
GAVE_UP = "The judge failed {attempts} times. The last time, {cause}"
WAS_CUT = "(The record was too long, and the judge saw it with cuts.)"
NOT_READ = "(The judge could not read {paths}.)"

T = TypeVar("T")


class _Ruling(Frozen):
    id: int
    met: bool | None
    evidence: str | None = None
    needs_binary: bool | None = None


class _Reply(Frozen):
    claims: list[_Ruling]

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_list(cls, value: Any) -> Any:
        return {"claims": value} if isinstance(value, list) else value


class Judge:
    """Asks a model for replies that can be read, and adds up what they cost."""

    def __init__(self, ask: AskModel | None) -> None:
        self._ask = ask
        self.usage = Usage()
        self.model: str | None = None

    def consult(
        self, system: str, prompt: Callable[[int], str], read: Callable[[str], T | None]
    ) -> T:
        """Ask until `read` accepts the reply. `prompt` is given the room that it may fill."""
        if self._ask is None:
            raise CannotGrade(NO_JUDGE, Reason.NOT_GRANTED)
        room, reminder, cause = judge_input.ROOM, "", ""
        for _ in range(ATTEMPTS):
            outcome = self._ask(system, prompt(room) + reminder)
            self.usage += outcome.usage
            self.model = outcome.model or self.model
            if outcome.reason in (Reason.JUDGE_FAILED, Reason.WRONG_MODEL):
                raise CannotGrade(outcome.detail, Reason.SETUP_FAILED)
            if outcome.reason and outcome.reason not in ASKED_AGAIN:
                raise CannotGrade(outcome.detail, outcome.reason)
            if outcome.reason:
                cause = f"{outcome.reason}: {excerpts.clip(outcome.detail)}"
                room //= 4 if outcome.reason is Reason.PROMPT_TOO_LONG else 1
            elif (result := read(outcome.answer)) is not None:
                return result
            else:
                cause, reminder = MALFORMED.format(reply=excerpts.clip(outcome.answer)), AGAIN
            log.debug("The judge gave no usable reply: %s", outcome.reason or "wrong format")
        raise CannotGrade(GAVE_UP.format(attempts=ATTEMPTS, cause=cause))

    def decide(
        self, claims: Sequence[str], task: Task, rubric: Rubric, work: Work
    ) -> list[CheckVerdict]:
        written = judge_input.binary_paths(work.changes.written)
        unread = written or judge_input.binary_paths(session_files.given(task))
        closing = CLOSING.format(count=len(claims)) + (BINARY if unread else "")
        is_cut = judge_input.of_case(task, rubric).is_cut

        def prompt(room: int) -> str:
            nonlocal is_cut
            session = judge_input.of_session(task, work, room)
            is_cut |= session.is_cut
            return "\n\n".join((shared_prompt(claims, task, rubric), session.text, closing))

        rulings = self.consult(SYSTEM, prompt, lambda text: _read(text, len(claims), bool(unread)))
        verdicts = []
        for claim, ruling in zip(claims, rulings, strict=True):
            named = binary_files.named_in(claim, written)
            # Where the judge does not say what a claim rests on, the claim's own words do.
            if unread and (ruling.needs_binary or (ruling.needs_binary is None and named)):
                raise binary_files.unreadable(claim, named or unread)
            evidence = [excerpts.clip(ruling.evidence or "", 1000)]
            if is_cut and not ruling.met:
                evidence.append(WAS_CUT)
            if named or (unread and not ruling.met):
                evidence.append(NOT_READ.format(paths=binary_files.listed(named or unread)))
            verdicts.append(CheckVerdict(met=ruling.met, evidence=" ".join(evidence).strip()))
        return verdicts


def shared_prompt(claims: Sequence[str], task: Task, rubric: Rubric) -> str:
    """Write the part of a request that a case's sessions share, most widely shared first."""
    lines = (f"{n}. {json.dumps(claim, ensure_ascii=False)}" for n, claim in enumerate(claims, 1))
    guidance = [INSTRUCTIONS.format(text=rubric.instructions)] if rubric.instructions else []
    return "\n\n".join(
        [*guidance, CLAIMS.format(lines="\n".join(lines)), judge_input.case(task, rubric)]
    )


def _read(reply: str, count: int, has_binary: bool) -> list[_Ruling] | None:
    """Return one ruling for each claim, in order, or None if the reply does not give that."""
    found = (sorted(r.claims, key=lambda c: c.id) for r in json_reply.read_all(reply, _Reply))
    complete = (each for each in found if [r.id for r in each] == list(range(1, count + 1)))
    rulings = json_reply.unanimous(complete, lambda each: tuple(r.met for r in each))
    settled = all(r.met is not None or (has_binary and r.needs_binary) for r in rulings or ())
    return rulings if settled else None
