"""The `findings` check."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

from skilleval_action.checks.base import AnswerCheck, CheckVerdict
from skilleval_action.core import excerpts, json_reply
from skilleval_action.core.content import Frozen

ANY_RULE = "*"
UNREADABLE = "There is no JSON report with a summary, an overall_verdict and complete findings"


class _Finding(Frozen):
    rule: str
    target: str
    severity: str
    reason: str


class _Report(Frozen):
    summary: str
    overall_verdict: str
    findings: list[_Finding]


class Findings(AnswerCheck):
    """One check on a JSON report of findings (`expected_json`)."""

    type: Literal["findings"] = "findings"
    asks: Literal["parseable", "verdict", "expected", "forbidden", "only"]
    verdict: str | None = None
    rules: tuple[str, ...] = ()
    """One rule, or for `only` all that are allowed. `*` is any rule."""
    target: str | None = None
    severity: str | None = None

    runs_code = False

    def grade_text(self, messages: Sequence[str]) -> CheckVerdict:
        report = json_reply.read(json_reply.latest(messages), _Report)
        if report is None:
            return CheckVerdict(met=False, evidence=UNREADABLE)
        if self.asks == "parseable":
            return CheckVerdict(met=True, evidence=_listed(report.findings))
        if self.asks == "verdict":
            evidence = f"The verdict is `{excerpts.clip(report.overall_verdict)}`"
            return CheckVerdict(met=report.overall_verdict == self.verdict, evidence=evidence)
        if self.asks == "only":
            found = [finding for finding in report.findings if not _among(finding.rule, self.rules)]
        else:
            found = [finding for finding in report.findings if _fits(finding, self)]
        wanted = self.asks == "expected"
        return CheckVerdict(met=bool(found) == wanted, evidence=_listed(found or report.findings))

    def expected_texts(self) -> Iterable[str]:
        return [self.target or ""]  # Not the rules' names: a skill has to teach those.


def _among(rule: str, rules: tuple[str, ...]) -> bool:
    own, *listed = (re.sub(r"[\s_-]", "", name.lower()) for name in (rule, *rules))
    return ANY_RULE in listed or own in listed


def _fits(finding: _Finding, check: Findings) -> bool:
    severity = check.severity if check.asks == "expected" else None
    return (
        _among(finding.rule, check.rules)
        and (check.target or "").lower() in finding.target.lower()
        and (not severity or severity.lower() == finding.severity.lower())
    )


def _listed(findings: list[_Finding]) -> str:
    names = (f"{found.rule} on `{found.target}` ({found.severity})" for found in findings)
    return excerpts.clip(f"Reports {', '.join(names) or 'nothing'}")
