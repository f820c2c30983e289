"""Checks on a JSON report of findings."""

import re

from pydantic import ValidationError

from skilleval_action.core.content import Frozen
from skilleval_action.grading import excerpts, json_values
from skilleval_action.grading.types import CheckVerdict
from skilleval_action.suites.types import Findings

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


def _report(answer: str) -> _Report | None:
    for value in json_values.values(answer):
        try:
            return _Report.model_validate(value)
        except ValidationError:
            continue
    return None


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


def verdict(check: Findings, answer: str) -> CheckVerdict:
    report = _report(answer)
    if report is None:
        return CheckVerdict(met=False, evidence=UNREADABLE)
    if check.asks == "parseable":
        return CheckVerdict(met=True, evidence=_listed(report.findings))
    if check.asks == "verdict":
        evidence = f"The verdict is `{excerpts.clip(report.overall_verdict)}`"
        return CheckVerdict(met=report.overall_verdict == check.verdict, evidence=evidence)
    if check.asks == "only":
        found = [finding for finding in report.findings if not _among(finding.rule, check.rules)]
    else:
        found = [finding for finding in report.findings if _fits(finding, check)]
    wanted = check.asks == "expected"
    return CheckVerdict(met=bool(found) == wanted, evidence=_listed(found or report.findings))
