"""Adds the telling probes of a report to a skill's suite. The report is untrusted input."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pydantic import JsonValue, ValidationError

from skilleval_action.authoring import add_cases, secret_detection, suite_editor
from skilleval_action.authoring.new_cases import Entry, Fixture, NewCase
from skilleval_action.authoring.working_copy import WorkingCopy
from skilleval_action.core.errors import InputError
from skilleval_action.probes.types import WrittenRule
from skilleval_action.report import output_folder, probe_cases
from skilleval_action.report.probe_cases import ProbeCase
from skilleval_action.report.rich_text import clip
from skilleval_action.report.schema import RuleReport

MAX_RULES = 100

NOT_IN_REPORT = "{report} has no probes of {path}. Run `skilleval check`, or name another --report."
TOO_MANY = f"{{report}}: more than the limit of {MAX_RULES} probes for one skill."
NONE_TELLING = "Nothing to keep: no probe of {path} showed a rule newly followed, or lost."
NOT_ALLOWED = "too large, or with a path that is not allowed"


class KeptCase(NewCase):
    """A probe, which is written to the suite just as the comment shows it."""

    id: str
    as_shown: JsonValue

    def written(self, number: int) -> JsonValue:
        return self.as_shown


def keep(working: WorkingCopy, report: Path, *, dry_run: bool) -> None:
    suite_editor.plan_edit(working, [])
    telling = [rule for rule in _rules(working, report) if probe_cases.of([rule])]
    if not telling:
        add_cases.say(NONE_TELLING.format(path=working.path))
        return
    allowed = list(filter(_is_allowed, telling))
    cases = list(map(_entry, probe_cases.of(allowed)))
    clean = [case for case in cases if not _has_secret(case, working)]
    left_out = Counter({NOT_ALLOWED: len(telling) - len(allowed)})
    left_out[secret_detection.LEFT_OUT] = len(cases) - len(clean)
    # Its id comes from its prompt and files, so this also finds a kept case that was since edited.
    ids = {case.id.removeprefix("added/") for case in working.suite.counted}
    new = [case for case in clean if case.id not in ids]
    left_out[suite_editor.ALREADY_THERE] = len(clean) - len(new)
    if entries := suite_editor.acceptable(working, [], new, left_out):
        stored = add_cases.store(working, entries, dry_run=dry_run)
        add_cases.say(*(f"  {clip(case.name)}" for case in new if case in entries))
        if not dry_run:
            add_cases.summarize(stored)
            add_cases.say(add_cases.UNREVIEWED)
    add_cases.say_left_out(left_out)


def _rules(working: WorkingCopy, report: Path) -> Sequence[RuleReport]:
    rows = output_folder.read(report).skills
    rules = [rule for row in rows if row.path == working.path for rule in row.rules]
    if not rules:
        raise InputError(NOT_IN_REPORT.format(report=report, path=working.path))
    if len(rules) > MAX_RULES:
        raise InputError(TOO_MANY.format(report=report))
    return rules


def _is_allowed(rule: RuleReport) -> bool:
    """Hold a report's probe to the limits that the writer's reply was held to."""
    fields = {"rule": rule.rule, "prompt": rule.prompt, "claims": rule.claims}
    try:
        WrittenRule.model_validate_json(json.dumps({**fields, "files": dict(rule.files)}))
    except ValidationError:
        return False
    return True


def _entry(case: ProbeCase) -> KeptCase:
    return KeptCase(
        id=case.id,
        name=case.name,
        prompt=case.prompt,
        files=tuple(Fixture(path=path, content=text) for path, text in case.files.items()),
        claims=case.claims,
        as_shown=case.written(),
    )


def _has_secret(case: Entry, working: WorkingCopy) -> bool:
    return any(secret_detection.found_in(text, working.environ) for _, text in case.texts())
