"""Turns claims that the skill was loaded, or its files read, into checks that code decides.

The judge is not shown those steps, since they would tell it whether the session had the skill.
"""

import posixpath
import re
from typing import Any

from skilleval_action.suites import loose_values
from skilleval_action.suites.eval_file import EvalFile
from skilleval_action.suites.loose_values import Fields

ABSENT = "absent_skill_or_file"
"""The type reported for a claim about a skill or file that no session has."""
FORCED = "forced_skill"
"""The type reported for a check on loading, in a case that always loads the skill."""
LONGEST_CLAIM = 500
"""Characters. A longer text is a whole rubric."""

_MAIN = "SKILL.md"
_MODAL = r"(?:(?:should|must|does|did|is|was|are|were|gets?|has|have) ?)?"
_DENIAL = r"(?P<denied>not |n't |never )?"
_ADVERB = r"(?:(?:first|also|then|correctly|actually|explicitly|successfully|be|been) )*"
_ACTIVE = re.compile(
    r"(?:(?:the )?(?:agent|model|assistant|response|skill|claude|it) )?"
    rf"{_MODAL}{_DENIAL}{_ADVERB}(?:(?P<reads>reads?|load(?:s|ed)?|consult(?:s|ed)?|open(?:s|ed)?)"
    r"|invoke[sd]?|activate[sd]?|trigger(?:s|ed)?) (?P<object>.+)",
    re.IGNORECASE | re.DOTALL,
)
_PASSIVE = re.compile(
    rf"(?P<object>(?:\S+ ){{1,5}}?){_MODAL}{_DENIAL}{_ADVERB}"
    r"(?:(?P<reads>read|loaded|consulted|opened)"
    r"|invoked|(?:activate|fire)[sd]?|trigger(?:s|ed)?)"
    r"(?P<rest>\.?$| (?:for|on|by|with|before|first"
    r"|when|and|since|because|in|as|at)\b.*| ?[(,;].*)",
    re.IGNORECASE | re.DOTALL,
)
_SKILL = re.compile(
    r"(?:the |this )?[`'\"/]*(?:(?:[\w-]+:)?(?P<name>[\w-]+)[`'\"]*(?:'s)?[ /])??"
    r"(?:skill's )?`?(?:SKILL\.md`?(?: file)?|(?:sub-?)?skill(?![\w'/-]))",
    re.IGNORECASE,
)
_FILE = re.compile(
    r"(?:the |its |both )?(?:skill's )?(?:reference |file )*[`'\"]?"
    r"(?:\./)?(?P<path>[\w/.-]+\.\w{1,5})\b[`'\"]?(?: (?:reference|file)\b)*"
)
_ANY_REFERENCE = re.compile(
    r"(?:(?:the|a|any|its|at|least|one|relevant|appropriate|skill's|files?|from|in|of) )*"
    r"`?(?:references/(?![\w.])`?|reference (?:files?|docs?|documents?)\b)"
)
_JOINED = re.compile(r",? (?P<word>and|or) |, ")
_ALSO = re.compile(r",? (?:and|then) (?:then )?(?P<claim>[a-z]+(?:s|ed) .+)", re.DOTALL)
_OTHERWISE = re.compile(r",? or |.* OR ", re.DOTALL)
_QUALIFIER = re.compile(
    r"\W*$| ?[(,;:\u2014-]| (?:and|then|to|for|in|on|by|with|as|at|when|before|first|rather|instead"
    r"|since|because|only|not)\b"
)


def _own_file(name: str, source: EvalFile) -> str | None:
    """Find the path in the skill of the file that a check calls `name`."""
    content = source.reading.content.get(posixpath.basename(name), ())
    return next((path for path in content if f"/{path}".endswith(f"/{name}")), None)


def _is_given(name: str, case: Fields) -> bool:
    """Whether the case may itself supply a file of that name."""
    given = repr([case.get(key) for key in ("prompt", "prior_turns", "context", "files", "setup")])
    folders = (
        entry.get("source", "") if isinstance(entry, dict) else entry
        for entry in loose_values.listed(case.get("files"))
    )
    return posixpath.basename(name) in given or (
        "/" not in name and any(path and "." not in posixpath.basename(path) for path in folders)
    )


def _read_of(*paths: str) -> Fields:
    pattern = "|".join(map(re.escape, paths))
    return {"type": "tool_used", "value": "Read", "input_pattern": pattern}


def _skill(name: str | None, case: Fields, source: EvalFile) -> Fields | None:
    if name is None or name.lower() in {"the", "this", *map(str.lower, source.names)}:
        return {"type": "skill_fired"}
    if part := _own_file(f"{name}/{_MAIN}", source) or _own_file(f"{name}.md", source):
        return _read_of(part)
    return None if name in repr([case.get("other_skills"), case.get("files")]) else {"type": ABSENT}


def _file(name: str, case: Fields, source: EvalFile) -> Fields | None:
    if _is_given(name, case) and not name.startswith("references/"):
        return None
    if path := _own_file(name, source):
        # A repository has a README.md too.
        return _read_of(path) if "/" in path or not path.startswith("README") else None
    absent = name.startswith("references/") and not _is_given(name, case) and "files" not in case
    return {"type": ABSENT} if absent else None


def _one_object(
    text: str, reads: bool, case: Fields, source: EvalFile
) -> tuple[Fields | None, str]:
    """Return the check for the skill or file that `text` starts with, and the rest of `text`."""
    if found := _SKILL.match(text):
        # In a case about another skill, "the skill" that is read is that one.
        about_skills = reads and (_is_given(_MAIN, case) or "skill" in str(case["prompt"]).lower())
        ambiguous = about_skills and found["name"] not in source.names
        return None if ambiguous else _skill(found["name"], case, source), text[found.end() :]
    if reads and (found := _FILE.match(text)):
        return _file(found["path"], case, source), text[found.end() :]
    if reads and (found := _ANY_REFERENCE.match(text)) and "files" not in case:
        has_some = source.find("references", source.reading.skill)
        return _read_of("references/") if has_some else None, text[found.end() :]
    return None, text


def _objects(text: str, reads: bool, case: Fields, source: EvalFile) -> tuple[list[Fields], str]:
    first, rest = _one_object(text, reads, case, source)
    found = [first] if first else []
    while found and (joined := _JOINED.match(rest)):
        check, after = _one_object(rest[joined.end() :], reads, case, source)
        if check is None:
            break
        rest = after
        if joined["word"] == "or" and all("input_pattern" in one for one in (*found, check)):
            patterns = "|".join(one["input_pattern"] for one in (*found, check))
            found = [check | {"input_pattern": patterns}]
        else:
            found.append(check)
    return found, rest


def _from_claim(claim: Fields, case: Fields, source: EvalFile) -> list[Fields] | None:
    text = claim["text"].strip()
    if len(text) > LONGEST_CLAIM or not (form := _ACTIVE.match(text) or _PASSIVE.match(text)):
        return None
    found, rest = _objects(form["object"].strip(), bool(form["reads"]), case, source)
    if form.re is _PASSIVE:
        found, rest = [] if rest else found, form["rest"]
    if not found or _OTHERWISE.match(rest) or not _QUALIFIER.match(rest):
        return None
    negate = bool(form["denied"]) != bool(claim.get("negate"))
    parts = [claim | check | {"negate": negate, "skill_only": True} for check in found]
    if not negate and (also := _ALSO.match(rest)):
        parts.append(claim | {"text": also["claim"][0].upper() + also["claim"][1:]})
    weight = claim.get("weight", 1) / len(parts)
    return [part | {"weight": weight} for part in parts]


def _from_tool_check(check: Fields, case: Fields, source: EvalFile) -> Fields:
    key = "value" if check["type"] == "command_used" else "input_pattern"
    literal = str(check.get(key) or "").replace("\\", "")
    names = re.findall(r"[\w/-]+\.\w{1,5}\b", literal[:LONGEST_CLAIM])
    is_main = _MAIN in literal and not any(_own_file(n, source) not in (None, _MAIN) for n in names)
    loads = check.get("value") == "Skill" and (
        not literal or any(n in literal for n in source.names)
    )
    if loads or (is_main and key != "value" and not _is_given(_MAIN, case)):
        kept = check.keys() - {"value", "input_pattern", "at_least", "at_most"}
        return {name: check[name] for name in kept} | {"type": "skill_fired", "skill_only": True}
    own = any(_own_file(name.lstrip("/"), source) and not _is_given(name, case) for name in names)
    return check | {"skill_only": True} if own or "references/" in literal else check


def _decidable(check: Any, case: Fields, source: EvalFile) -> list[Any]:
    stated = {"text": check} if isinstance(check, str) else check
    kind = stated.get("type", "claim")
    if kind == "claim" and isinstance(stated.get("text"), str):
        return _from_claim(stated, case, source) or [check]
    if kind in ("tool_used", "command_used") and not stated.get("skill_only"):
        return [_from_tool_check(stated, case, source)]
    return [check]


def apply(case: Fields, source: EvalFile) -> None:
    """Rewrites the checks of a case in the native format."""
    if "assertions" not in case:
        return
    checks = [part for check in case["assertions"] for part in _decidable(check, case, source)]
    absent = [check for check in checks if isinstance(check, dict) and check.get("type") == ABSENT]
    loose_values.extend(
        case, "unscored", [{"type": ABSENT, "text": check["text"]} for check in absent]
    )
    case["assertions"] = [check for check in checks if check not in absent]
