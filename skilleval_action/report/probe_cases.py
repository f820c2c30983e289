"""Turns the probes that told two versions of a skill apart into cases for its suite."""

import json
import re
from collections.abc import Iterable, Mapping

from pydantic import JsonValue

from skilleval_action.core.content import Frozen, digest
from skilleval_action.core.text import printable
from skilleval_action.report.schema import RuleReport, SkillReport

TELLING = {
    "gained": "Before the skill said this, the agent did not do it.",
    "lost": "An edit elsewhere in the skill once made the agent stop doing this.",
}
"""The outcomes that are worth keeping, each with why its case is hard."""
TAGS = ("probe", "model-written")

# Some eval files would read this file in place of the claim.
_FILE_NAME = re.compile(r"\s*\S+\.(md|txt)\s*")
_PLACEHOLDER = re.compile(r"\{\{|\{FIXTURE:")
# What a comment would alter: a hidden comment's start, a long fence, or a workflow command.
_NOT_AS_IT_IS = re.compile(r"<(?=!--)|`(?=`{9})|#(?=#\[)|[^ -~\n]")


class ProbeCase(Frozen):
    """One prompt, with the claims of every telling rule that it tests."""

    name: str
    prompt: str
    files: Mapping[str, str]
    claims: tuple[str, ...]
    why_hard: str

    @property
    def id(self) -> str:
        return f"probe-{digest(self.prompt, self.files)[:6]}"

    def written(self) -> dict[str, JsonValue]:
        """The case in the native format. Its claims are typed, so that none is read as code."""
        files: list[JsonValue] = [{"path": at, "content": text} for at, text in self.files.items()]
        is_template = any(map(_PLACEHOLDER.search, (self.prompt, *self.claims)))
        return {
            "id": self.id,
            "name": self.name,
            "prompt": self.prompt,
            **({"verbatim": True} if is_template else {}),
            **({"files": files} if files else {}),
            "assertions": [{"type": "claim", "text": claim} for claim in self.claims],
            "why_hard": self.why_hard,
            "source": "model: probe",
            "tags": list(TAGS),
            "split": "dev",  # it has been shown, so it can never be held out
        }


def of(rules: Iterable[RuleReport]) -> list[ProbeCase]:
    cases: dict[str, ProbeCase] = {}
    for rule in rules:
        has_claims = rule.claims and not any(map(_FILE_NAME.fullmatch, rule.claims))
        if rule.outcome in TELLING and rule.prompt and has_claims and not rule.case:
            first = cases.get(key := digest(rule.prompt, rule.files))
            cases[key] = ProbeCase(
                name=first.name if first else rule.rule,
                prompt=rule.prompt,
                files=rule.files,
                claims=tuple(dict.fromkeys((*(first.claims if first else ()), *rule.claims))),
                why_hard=TELLING[rule.outcome],
            )
    return list(cases.values())


def not_kept(skill: SkillReport) -> list[ProbeCase]:
    """A row's telling probes, less those that are among its cases already."""
    kept = {case.id for case in skill.cases}
    return [case for case in of(skill.rules) if case.id not in kept]


def as_text(skill: SkillReport) -> str:
    """The JSON of an eval file with the skill's telling probes, or "" if it has none."""
    cases = [case.written() for case in not_kept(skill)]
    text = json.dumps({"skilleval": 1, "evals": cases}, indent=2, ensure_ascii=False)
    return _NOT_AS_IT_IS.sub(_escaped, text) if cases else ""


def _escaped(match: re.Match[str]) -> str:
    is_safe = not match[0].isascii() and printable(match[0]) == match[0]
    return match[0] if is_safe else f"\\u{ord(match[0]):04x}"
