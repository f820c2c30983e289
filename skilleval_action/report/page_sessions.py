"""Packs the sessions of a case or a probe, which a browser reads only when they are opened."""

import base64
import json
import zlib
from collections.abc import Sequence
from typing import Any

from skilleval_action.report import diagnostics
from skilleval_action.report.number_format import dollars, duration, percent
from skilleval_action.report.rows import ARM_NAMES, Row
from skilleval_action.report.rule_text import Entry
from skilleval_action.report.schema import CaseReport, SessionReport

_AS_THEY_ARE = {"arm", "checks", "answer", "detail", "steps", "files", "binary_files", "answer_id"}


def of_case(row: Row, case: CaseReport) -> str:
    return _pack(
        row,
        title=f"Case {row.case_title(case.id, or_prompt=False)}",
        prompt=case.prompt,
        given={},
        checks=case.checks,
        arms=row.arms,
        sessions=[_session(session) for session in row.sessions[case.id]],
    )


def of_probe(entry: Entry) -> str:
    rule = entry.rule
    return _pack(
        entry.row,
        title=str(entry.text),
        prompt=rule.prompt,
        given=dict(rule.files),
        checks=rule.claims,
        arms=ARM_NAMES,
        sessions=[_probe_session(session) for session in rule.sessions],
    )


def follows_rule(session: SessionReport) -> bool:
    return all(check.met for check in session.checks)


def positions(shown: Sequence[SessionReport], among: Sequence[SessionReport]) -> str:
    found = {id(session): at for at, session in enumerate(among)}
    return " ".join(str(found[id(session)]) for session in shown)


def level(rate: float | None) -> str:
    if rate is None:
        return "absent"
    return "high" if rate >= 0.9 else "middle" if rate >= 0.5 else "low"


def _pack(row: Row, **data: object) -> str:
    text = json.dumps({"skill": str(row.label), "path": row.skill.path, **data})
    return base64.b64encode(zlib.compress(text.encode(), 1)).decode()


def _probe_session(session: SessionReport) -> dict[str, Any]:
    """Describe a session by the rule alone. A probe has no score, and `grade` does not know it."""
    shown = _session(session) | {"answer_id": "", "scored": False}
    if session.reason:
        return shown
    followed = follows_rule(session)
    return shown | {"label": "followed" if followed else "not followed", "level": level(followed)}


def _session(session: SessionReport) -> dict[str, Any]:
    tokens, cost = session.usage.tokens, session.usage.cost_usd
    facts = [
        session.model,
        duration(session.seconds),
        f"{tokens:,} tokens" if tokens else None,
        "cost unknown" if cost is None else dollars(cost),
        {True: "the skill fired", False: "the skill did not fire", None: None}[session.triggered],
        "reused from an earlier run" if session.reused else None,
    ]
    return session.model_dump(include=_AS_THEY_ARE) | {
        "scored": True,
        "label": "invalid" if session.reason else percent(session.score),
        "level": "invalid" if session.reason else level(session.score),
        "reason": session.reason and diagnostics.reason_text(session.reason),
        "facts": " · ".join(filter(None, facts)),
    }
