"""Reads the writer's reply, checks its quotations, and makes cases of its probes."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

from pydantic import Field, ValidationError

from skilleval_action.changes.edit import Edit
from skilleval_action.checks.claim import Claim
from skilleval_action.core import json_reply
from skilleval_action.core.content import File, Frozen
from skilleval_action.probes import quotations
from skilleval_action.probes.quotations import Locator, Place
from skilleval_action.probes.types import MAX_QUOTATION, Reply, WrittenRule
from skilleval_action.suites.types import Case, Rubric, Task

MAX_REPLY_CHARACTERS = 1_000_000
MAX_RULES_READ = 50
MOST_WORDS = 0.6

FALSE_QUOTATION = "with a quotation that is not in the skill"
MALFORMED = "incomplete, too large or with a path that is not allowed"
OVER_THE_LIMIT = "over `max_rules`"


class _Document(Frozen):
    rules: list[Any]


_BareList = Annotated[list[dict[str, Any]], Field(min_length=1)]


@dataclass(frozen=True)
class Probe:
    """A rule whose quotations were found, and the case that tests it."""

    written: WrittenRule
    before: Place | None
    after: Place | None
    case: Case
    """A dev case, or one that all rules with the same prompt and files share."""
    checks: tuple[int, ...]
    """The positions of the case's checks that must all be met."""
    was_lost: bool = False
    """An earlier push was confirmed to have broken it."""
    still_at: Place | None = None
    """For a rule that the edit overrides rather than deletes: where head has its words."""


class Probes(NamedTuple):
    found: list[Probe]
    left_out: Counter[str]
    """How many rules were left out, by the reason."""


def read(answer: str) -> Reply | None:
    """Return None if the answer holds no list of rules. One bad rule does not spoil the rest."""
    if len(answer) > MAX_REPLY_CHARACTERS:
        return None
    document = json_reply.read(answer, _Document)
    listed = document.rules if document else json_reply.read(answer, _BareList)
    if listed is None:
        return None
    rules = []
    for fields in listed[:MAX_RULES_READ]:
        with suppress(ValidationError):
            rules.append(WrittenRule.model_validate_json(json.dumps(fields)))
    return Reply(rules=tuple(rules), malformed=len(listed) - len(rules))


def checked(
    reply: Reply, edit: Edit, cases: Sequence[Case], most: int, lost: Sequence[WrittenRule] = ()
) -> Probes:
    """Keep the first `most` sound rules, and add those that an earlier push `lost`."""
    base = Locator(edit.base, [Place(hunk.file, hunk.base_lines) for hunk in edit.hunks])
    head = Locator(edit.head, [Place(hunk.file, hunk.head_lines) for hunk in edit.hunks])
    by_id = {case.id: case for case in cases}
    rules: list[WrittenRule] = []
    left_out = Counter({MALFORMED: reply.malformed})
    for rule in (_with_known_case(rule, by_id) for rule in reply.rules):
        sides = [(side, text) for side, text in ((base, rule.before), (head, rule.after)) if text]
        if not sides or not (rule.case or (rule.prompt and rule.claims)):
            left_out[MALFORMED] += 1
        elif not all(side.find(text) for side, text in sides):
            left_out[FALSE_QUOTATION] += 1
        elif len(rules) >= most:
            left_out[OVER_THE_LIMIT] += 1
        elif rule not in rules:
            rules.append(rule)
    again = [_requoted(_with_known_case(rule, by_id), rules, edit, base, head) for rule in lost]
    again = [rule for rule in again if (rule.case or rule.prompt) and (rule.before or rule.after)]
    rules += [rule for rule in again if rule not in rules]
    found = []
    for rule, (case, checks) in zip(rules, _cases(rules, by_id), strict=True):
        before, after = base.find(rule.before), head.find(rule.after)
        is_untouched = before and not (after or base.is_changed(before))
        still_at = head.find(rule.before) if is_untouched else None
        found.append(Probe(rule, before, after, case, checks, rule in again, still_at))
    return Probes(found, +left_out)


def _with_known_case(rule: WrittenRule, cases: dict[str, Case]) -> WrittenRule:
    return rule if rule.case in cases else rule.model_copy(update={"case": ""})


def _requoted(
    rule: WrittenRule, current: Sequence[WrittenRule], edit: Edit, base: Locator, head: Locator
) -> WrittenRule:
    """Find the words in which head now asks for a rule that an earlier push lost, if it does."""
    was = base.find(rule.before)
    by_writer = [
        other.after
        for other in current
        if was and (place := base.find(other.before)) and place.overlaps(was)
    ]
    # Only the writer can tell a reversed rule from a reworded one. If it is silent, the rule stays.
    reworded = by_writer or [_most_like(rule.before, was, edit)]
    after = next(filter(head.find, (rule.after, rule.before, *reworded)), "")
    return rule.model_copy(update={"before": rule.before if was else "", "after": after})


def _most_like(quotation: str, was: Place | None, edit: Edit) -> str:
    """Return the nearest of the lines that replace a quotation, if they keep most of its words."""
    hunks = (hunk for hunk in edit.hunks if was and was.overlaps(Place(hunk.file, hunk.base_lines)))
    wanted = quotations.words(quotation)
    kept = {line: wanted & quotations.words(line) for hunk in hunks for line in hunk.added}
    if not kept or len(set().union(*kept.values())) < MOST_WORDS * len(wanted):
        return ""
    return max(kept, key=lambda line: len(kept[line]))[:MAX_QUOTATION]


def _cases(
    rules: Sequence[WrittenRule], named: dict[str, Case]
) -> Iterator[tuple[Case, tuple[int, ...]]]:
    """Yield each rule's case, and the positions of the checks that decide the rule."""
    claims: dict[str, list[str]] = {}
    for rule in (rule for rule in rules if not rule.case):
        shared = claims.setdefault(_task(rule).key, [])
        shared += [claim for claim in dict.fromkeys(rule.claims) if claim not in shared]
    for rule in rules:
        if rule.case:
            yield named[rule.case], _deciding_checks(rule, named[rule.case])
            continue
        task = _task(rule)
        rubric = Rubric(checks=tuple(Claim(text=claim) for claim in claims[task.key]))
        name = f"probe {list(claims).index(task.key) + 1}"
        case = Case(id=name, file="", task=task, rubric=rubric)
        yield case, tuple(map(claims[task.key].index, rule.claims))


def _task(rule: WrittenRule) -> Task:
    fixtures = {path: File(data=text.encode()) for path, text in rule.files.items()}
    return Task(prompt=rule.prompt, fixtures=fixtures)


def _deciding_checks(rule: WrittenRule, case: Case) -> tuple[int, ...]:
    checks = dict(enumerate(case.rubric.checks))
    stated = [number - 1 for number in rule.checks if number - 1 in checks]
    counted = [at for at, c in checks.items() if (c.weight or c.hard) and not c.is_about_skill]
    return tuple(stated or counted or checks)
