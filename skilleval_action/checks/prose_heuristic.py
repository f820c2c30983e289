"""The `prose_heuristic` check.

The expectation's opening words choose a rule. Any other is met when enough of its words occur.
"""

import re
from collections.abc import Callable, Sequence
from typing import Literal

from skilleval_action.checks.base import AnswerCheck, CheckVerdict
from skilleval_action.checks.claim import FORBIDS
from skilleval_action.checks.plain_text import as_typed
from skilleval_action.core import excerpts

MOST, HALF, SOME = 0.6, 0.5, 0.4
MAX_EXPECTATION = 1000

_NEGATED = r"(?:\b(?:no|not|non|never|zero|0|without|none|nothing)|n't)\b"
_FAULTS = (
    r"(?:issue|problem|finding|violation|defect|bug|weak\w*|missing|unsafe|breaking|incompatible"
    r"|slop|fail\w*|warning|flagged)s?\b"
)
_DENIED_FAULT = re.compile(rf"{_NEGATED}(?: \w+){{0,3}} {_FAULTS}|\b{_FAULTS}:? (?:0|none)\b")
_FAULT = re.compile(rf"\b{_FAULTS}|[❌⚠]")
_PRAISE = r"(?:clean|safe|fine|correct|good|proper\w*|compatible|well written|well structured)\b"
_DENIED_PRAISE = re.compile(rf"{_NEGATED}(?: \w+)? {_PRAISE}")
_ALL_CLEAR = re.compile(rf"\b{_PRAISE}|\bnot (?:found|detected|present)\b|✅")
_QUOTED = re.compile(r"""(?<!\w)(['"`])(.+?)\1(?!\w)""")
_FILLER = frozenset({"the", "and", "for", "any", "that", "this", "with", "from", "its", "are"})


def _plain(text: str) -> str:
    return re.sub(r"[ \t_-]+", " ", re.sub(r"[*`]", "", text.lower().replace("’", "'")))


def _words(text: str, longer_than: int = 2) -> list[str]:
    words = dict.fromkeys(re.findall(r"\w+", _plain(text)))
    kept = [word for word in words if len(word) > longer_than and word not in _FILLER]
    return kept or list(words)


def _mentions(words: list[str], text: str, share: float) -> bool:
    return bool(words) and sum(word in text for word in words) / len(words) >= share


def _overlap(words: list[str], answer: str, share: float) -> CheckVerdict:
    found = [word for word in words if word in answer]
    evidence = f"Has {len(found)} of {len(words)} words: {', '.join(found)}"
    return CheckVerdict(met=_mentions(words, answer, share), evidence=evidence)


def _faults(line: str) -> bool:
    return bool(_FAULT.search(_DENIED_FAULT.sub("", line)) or _DENIED_PRAISE.search(line))


def _clears(line: str) -> bool:
    return not _faults(line) and bool(_ALL_CLEAR.search(line) or _DENIED_FAULT.search(line))


def _quote(met: bool, line: str) -> CheckVerdict:
    return CheckVerdict(met=met, evidence=f"Says `{excerpts.clip(line.strip())}`")


def _names_on(asked: re.Match[str], answer: str) -> CheckVerdict:
    if _plain(asked["target"]) not in answer:
        return CheckVerdict(met=False, evidence=f"Does not name `{asked['target']}`")
    return _overlap(_words(asked["what"]), answer, MOST)


def _is_clean(_asked: re.Match[str], answer: str) -> CheckVerdict:
    # A heading such as "Findings" says nothing by itself.
    lines = [line for line in answer.splitlines() if not line.lstrip().startswith("#")]
    if fault := next(filter(_faults, lines), None):
        return _quote(False, fault)
    if clear := next(filter(_clears, answer.splitlines()), None):
        return _quote(True, clear)
    return CheckVerdict(met=False, evidence="Does not say that all is well")


def _leaves_alone(asked: re.Match[str], answer: str) -> CheckVerdict:
    quoted = _QUOTED.search(asked["what"])
    if not quoted and re.match(r"any|false positive", asked["what"], re.IGNORECASE):
        return _is_clean(asked, answer)
    topic = quoted[2] if quoted else re.split(r" (?:on|in|as) ", asked["what"])[0]
    words = _words(topic)
    for line in answer.splitlines():
        if quoted and _plain(topic) in line and _faults(line.replace(_plain(topic), "")):
            return _quote(False, line)
        if not quoted and _mentions(words, line, 1) and not _clears(line):
            return _quote(False, line)
    return CheckVerdict(met=True, evidence=f"Does not flag `{topic}`")


def _classifies(asked: re.Match[str], answer: str) -> CheckVerdict:
    """Look for the class beside the topic, or else in the heading above it."""
    kind, topic = _plain(asked["kind"]), _words(asked["what"])
    known = {"safe": (_clears, _faults), "breaking": (_faults, _clears)}
    agrees, differs = known.get(kind, (lambda line: kind in line, lambda line: False))
    lines = answer.splitlines()
    about = [number for number, line in enumerate(lines) if _mentions(topic, line, HALF)]
    if not about:
        return CheckVerdict(met=False, evidence=f"Does not name `{asked['what']}`")
    best = max(about, key=lambda number: sum(word in lines[number] for word in topic))
    for number in (best, best + 1, best + 2, *range(best - 1, best - 6, -1)):
        if 0 <= number < len(lines) and (agrees(lines[number]) or differs(lines[number])):
            return _quote(agrees(lines[number]), lines[number])
    return _quote(False, lines[best])


def _discusses(asked: re.Match[str], answer: str) -> CheckVerdict:
    return _overlap(_words(asked["what"], longer_than=3), answer, HALF)


def _avoids(asked: re.Match[str], answer: str) -> CheckVerdict:
    quoted = _QUOTED.search(asked["what"])
    said = _overlap(_words(quoted[2] if quoted else asked["what"]), answer, 1 if quoted else MOST)
    return CheckVerdict(met=not said.met, evidence=said.evidence)


_RULES: dict[str, Callable[[re.Match[str], str], CheckVerdict]] = {
    r"\b(?:does not|doesn't|never) (?:flag|report|produce) (?P<what>.+)": _leaves_alone,
    r"^(?:does not|doesn't|never) \w+ (?P<what>.+)": _avoids,
    r"\b(?:identifies|flags|detects) (?P<what>.+?) on ['\"`](?P<target>.+?)['\"`](?!\w)": _names_on,
    r"^(?:reports|states|says) .*\b(?:zero findings|no (?:issues|findings|problems)|is clean)"
    r"|^(?:reports|identifies) .*\bas (?:a )?(?:fully )?(?:safe|clean|backward)": _is_clean,
    r"\bclassifies (?P<what>.+?) as (?:an? )?(?P<kind>\w[\w-]*)": _classifies,
    r"^(?:identifies|explains|notes|mentions|recommends|suggests) (?P<what>.+)": _discusses,
}


class ProseHeuristic(AnswerCheck):
    """`text`, matched against the answer by its words, with no judge."""

    type: Literal["prose_heuristic"] = "prose_heuristic"

    runs_code = False

    def grade_text(self, messages: Sequence[str]) -> CheckVerdict:
        expectation = " ".join(as_typed(self.text)[:MAX_EXPECTATION].split())
        answer = _plain(as_typed("\n\n".join(messages)))
        for opening, rule in _RULES.items():
            if asked := re.search(opening, expectation, re.IGNORECASE):
                return rule(asked, answer)
        return _overlap(_words(expectation, longer_than=4), answer, SOME)

    def met_by_empty_answer(self) -> bool:
        return self.negate or bool(FORBIDS.search(self.text))
