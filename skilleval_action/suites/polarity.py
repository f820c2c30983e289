"""Reads whether a case should trigger the skill from its keys, its labels and its sentences."""

import functools
import re
from collections.abc import Collection, Sequence
from typing import Any

from skilleval_action.suites.loose_values import TRUTH, snake

EXPECTED_KEYS = frozenset(
    {"expect", "expects", "expected", "expectation", "expected_behavior", "expected_behaviour"}
    | {"expected_output", "expected_outcome", "expected_result", "expected_label", "outcome"}
)
LABEL_KEYS = frozenset({"type", "kind", "label", "polarity", "case_type", "test_type", "class"})
TAG_KEYS = ("category", "group", "topic", "case_set")
ABOUT_TRIGGERS = re.compile(r"trigger|activation|firing", re.IGNORECASE)
LONGEST_LABEL = 40

_LABEL = re.compile(
    r"(?P<modal>(?:(?:skill|should|must|expect(?:s|ed)?|will|do(?:es)?|is|positive|auto)_)*)"
    r"(?P<denied>(?:not?|non|never|negative|anti|(?:should|must|do|does)n'?t)_?)?(?:(?:be|to)_)?"
    r"(?:skill_)?(?:(?P<own>trigger|activat)|fir|invo[kc]|load|match|select|use(?=_skill))"
    r"(?:e?[sd]?|ing|(?:at)?ion)(?:_skill)?(?:_expected)?(?P<negative>_negative)?(?:_positive)?"
)
_WORDS = dict.fromkeys(("positive", "pos", "true", "yes", "fire", "invoke", "load"), True)
_WORDS |= dict.fromkeys(
    ("negative", "neg", "false", "no", "none", "skip", "ignore", "near_miss", "near_misses"), False
)
_WORDS |= {"positives": True, "negatives": False, "hard_negative": False, "hard_negatives": False}
_LIST_ENDING = re.compile(r"_(?:prompts|queries|cases|examples|tests|phrases|on|for)$")
_OF_SETTINGS = frozenset({"skip", "ignore", "none", "load", "invoke"})
_ASKS = re.compile(r"should|must|expect|skill")

_START = r"(?:^|[.;:!?,(\u2013\u2014] ?|\b(?:so|and|but|therefore) | - )"
_NOT = r"(?:(?:should|must|does|do|did|is|was|will|shall) ?)?(?:not|n't|never) (?:be |get )?"
_END = r"(?= ?(?:$|[.,;:!(\u2013\u2014]|- ))"
_REASON = r"(?= (?:for|on|here|because|since|as|in|at all|and|but|when|by)\b)"
_THE_SKILL = r"(?:(?:the |this )?(?:@ )?skill|(?:the )?skill @)"
_FIRES = r"(?:trigger(?:ed)?|activated?|fired?)"
_ZH_NOT = r"不[应應该該要会會得需能被]{0,3}"
_ZH_FIRES = r"(?:触发|觸發|激活|启用|啟用|啟動|启动|调用|調用|加载|載入|使用)"
_ZH_SKILL = r"(?:本|该|該|此|这个|這個)? ?(?:技能|skill|@)"
_STAYS_OUT = re.compile(
    "|".join(
        (
            rf"{_START}(?:{_THE_SKILL} {_NOT}(?:{_FIRES}|invoked|loaded|used)|@ {_NOT}{_FIRES}"
            r"|no skill (?:(?:should|must) (?:be )?|is )?(?:trigger|activate|fire)(?:e?d|s)?"
            rf"|(?:(?:the )?(?:agent|model|assistant|claude|it) )?{_NOT}"
            rf"(?:(?:trigger|activate|fire|invoke|load|use) {_THE_SKILL}|(?:trigger|activate) @))"
            rf"(?:{_END}|{_REASON})",
            rf"^{_NOT}(?:trigger|activate)(?:e?d)?{_END}",
            rf"^(?:should )?(?:triggers?|activates?|routes? to) [^.]{{1,100}}, not (?:the )?@"
            rf"(?: skill)?{_END}",
            rf"(?:^|\W){_ZH_NOT}{_ZH_FIRES}{_ZH_SKILL}(?: ?(?:技能|skill))?(?! ?[\w@])",
            rf"(?:^|\W){_ZH_SKILL} ?{_ZH_NOT}{_ZH_FIRES}(?!\w)",
            rf"^{_ZH_NOT}(?:触发|觸發|激活)(?! ?\w)",
            r"(?:^|\W)(?:この|本)?スキル[はをが]?(?:発動|起動|発火|トリガー)(?:しない|されない|すべきで)",
            r"(?:^|[.,] )(?:이 )?스킬[이은을]? ?(?:트리거|발동|활성화)"
            r"(?:[되하]지 (?:않|말)|[되하]면 안)",
        )
    ),
    re.MULTILINE,
)
_HINTS = ("trigger", "activat", "fire", "skill", "route", "不", "スキル", "스킬")


@functools.lru_cache(maxsize=1024)
def of_label(label: str, *, routing: bool = False) -> bool | None:
    """Read a label such as `no_trigger`. Words such as `negative` count only in `routing` tests."""
    if len(label) > LONGEST_LABEL:
        return None
    if found := _LABEL.fullmatch(word := snake(label)):
        denied = found["denied"] or found["negative"]
        if routing or found["own"] or "skill" in word or (found["modal"] and "fir" in word):
            return not denied
    return _WORDS.get(word) if routing else None


@functools.lru_cache(maxsize=1024)
def of_flag(key: str, *, routing: bool) -> bool | None:
    """Whether a key such as `should_fire` is true of cases that should trigger, or of others."""
    asks = bool(_ASKS.search(key))
    return of_label(key, routing=asks and (routing or "invoke" in key))


def of_group(key: str, *, routing: bool) -> bool | None:
    """Read the name of a list of queries, such as `should_not_fire` or `positive_prompts`."""
    name = _LIST_ENDING.sub("", snake(key))
    fires = of_label(name, routing=routing) if name not in _OF_SETTINGS else None
    # A list of `triggers` may hold both kinds.
    return fires if fires is False or name in _WORDS or _ASKS.search(name) else None


def stated(case: Any, *, routing: bool = False) -> bool | None:
    """Whether a case should trigger, where one of its keys says so."""
    for key, value in case.items() if isinstance(case, dict) else ():
        if (fires := of_entry(snake(key), value, routing=routing)) is not None:
            return fires
    return None


def of_entry(key: str, value: Any, *, routing: bool = False) -> bool | None:
    """Read one key of a case, with its value."""
    if not isinstance(value, str | int):
        return None
    if key in EXPECTED_KEYS or key in LABEL_KEYS or key in TAG_KEYS:
        fires = of_label(str(value), routing=routing)
        # `type: trigger` says what is tested, and not how it should go.
        names_the_test = key not in EXPECTED_KEYS and snake(str(value)) not in _WORDS
        is_bare = fires and names_the_test and not re.search("should|must|pos", str(value), re.I)
        return None if is_bare else fires
    if (meaning := of_flag(key, routing=routing)) is None:
        return None
    truth = TRUTH.get(str(value).lower(), of_label(str(value)))
    return None if truth is None else truth == meaning


def says_stays_out(texts: Sequence[str], names: Collection[str]) -> bool:
    """Whether any of the texts says that the skill with these names must not trigger."""
    # The words first, since the pattern is slow.
    return _has_hint("\n".join(texts)) and any(_stays_out(t, names) for t in texts if _has_hint(t))


def _has_hint(text: str) -> bool:
    return any(map(text.lower().__contains__, _HINTS))


def says_only_that(text: str, names: Collection[str]) -> bool:
    """Whether prose says that the skill must not trigger, and nothing more."""
    found = _stays_out(text, names)
    return bool(found and not found.start() and not re.search(r"\w", found.string[found.end() :]))


def _stays_out(text: str, names: Collection[str]) -> re.Match[str] | None:
    text = text.lower()
    text = re.sub(r"[`*\"@]", "", text).replace("\u2019", "'").strip()
    for name in sorted(names, key=len, reverse=True):
        if name.lower() in text and name.lower() != "skill":
            text = re.sub(rf"(?<![a-z\d-])[/$]?{re.escape(name.lower())}(?![a-z\d-])", "@", text)
    return _STAYS_OUT.search(text)
