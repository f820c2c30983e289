"""Verdicts that change when the same session is graded twice."""

from collections import defaultdict

from skilleval_action.checks.base import CheckVerdict
from skilleval_action.regrade.pass_rates import Grades
from skilleval_action.regrade.stored_sessions import StoredAnswer
from skilleval_action.regrade.types import Flip, Twice, tally


def can_flip(item: StoredAnswer) -> bool:
    return any(check.can_vary for check in item.case.rubric.checks)


def compare(first: Grades, second: Grades) -> Twice:
    pairs: dict[tuple[str, str], list[tuple[CheckVerdict, CheckVerdict]]] = defaultdict(list)
    for item in (item for item in second if item in first):
        both = zip(first[item].verdicts, second[item].verdicts, strict=True)
        for check, (one, two) in zip(item.case.rubric.checks, both, strict=True):
            if check.can_vary and None not in (one.met, two.met):
                pairs[item.case.id, check.text].append((one, two))
    flips = []
    for (case, text), verdicts in pairs.items():
        if changed := [pair for pair in verdicts if pair[0].credit != pair[1].credit]:
            missed, met = sorted(changed[0], key=lambda verdict: verdict.credit)
            flips.append(
                Flip(
                    case=case,
                    check=text,
                    flips=len(changed),
                    sessions=len(verdicts),
                    evidence_met=met.evidence,
                    evidence_missed=missed.evidence,
                )
            )
    flipped = tally([one.credit != two.credit for seen in pairs.values() for one, two in seen])
    return Twice(flipped=flipped, flips=tuple(sorted(flips, key=lambda f: -f.flips / f.sessions)))
