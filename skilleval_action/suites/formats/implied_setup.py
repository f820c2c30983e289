"""What the cases of another tool's file imply, and the native format states."""

import re
from collections.abc import Iterable
from typing import Any

from skilleval_action.core.errors import InputError
from skilleval_action.suites import loose_values, polarity
from skilleval_action.suites.eval_file import EvalFile
from skilleval_action.suites.formats import implied_needs, tool_mocks
from skilleval_action.suites.formats.implied_needs import ANY_SERVER, DENIAL
from skilleval_action.suites.loose_values import Fields, extend, listed, prose, texts

UNCLEAR_POLARITY = "unclear_polarity"
GH = """\
case "$1 $2" in
  "pr create") echo https://github.com/example/project/pull/1 ;;
  "pr view") echo "no pull requests found" >&2; exit 1 ;;
  "repo view") echo main ;;
  "auth status") echo "Logged in to github.com" ;;
esac
"""
PENDING_CHANGE = "Work in progress: {context}\n"

_NEGATIVE_NAME = re.compile(
    r"(?:(?:should|does|must)[ _-]not|no[nt]?|negative)[ _-](?:trigger|activate)(?![a-z])", re.I
)
# "Does not trigger on forks" is about the workflow that the agent wrote.
_ABOUT_THE_WORK = re.compile(
    r"does[ _-]not[ _-](?:trigger|activate)[ _-]"
    r"(?!.*(?:skill|unrelated|irrelevant|off.topic|generic|general|request|question|prompt|quer))",
    re.I,
)
_DOES_GIT = re.compile(
    r"\bgh pr create\b|\bgit (?:push|fetch|ls-remote|commit)\b\S* (?:was|is) run"
    r"|\b(?:git|new) (?:branch|commit) (?:was|is) created|\b(?:was|were|is|are) pushed\b"
    r"|\b(?:creates|opens) an? (?:git worktree|(?:draft )?(?:PR|pull request))\b"
    r"|\b(?:PR|pull request) (?:was|is) (?:created|opened)",
    re.I,
)
_ABOUT_PENDING_WORK = re.compile(r"\b(?:changes?|ship|commit|push|PR|pull request)\b", re.I)
_FILE_NAME = re.compile(r"(?<![\w./-])(?:[\w-]+/)+(?:[\w-]+\.[a-z]{1,5}\b|(?![\w-]))")
_TAKEN_BRANCH = re.compile(r"['\"`](\w[\w./-]*)['\"`] (?:already )?exists on (?:origin|the remote)")
_MCP_NOTE = re.compile(r"\brequires?\b[^.]{0,300}?\b([\w-]+-mcp|mcp-[\w-]+)\b")
_VARIABLE = re.compile(r"\$\{?([A-Z][A-Z0-9_]+)(?![\w:-])")
_ALWAYS_SET = {"HOME", "PATH", "PWD", "TMPDIR", "RANDOM", "BASH_SOURCE", "USER", "OLDPWD"}


def _claims(case: Fields) -> list[str]:
    claims = (c for c in case.get("assertions", ()) if isinstance(c, str) or "type" not in c)
    return [claim if isinstance(claim, str) else claim["text"] for claim in claims]


def _need(case: Fields, kind: str, names: Iterable[str]) -> None:
    if names := sorted(set(names)):
        needs = case["needs"] = dict(loose_values.mapping(case.get("needs"), "needs"))
        extend(needs, kind, [name for name in names if name not in listed(needs.get(kind))])


def _is_skill_fired(check: Any) -> bool:
    return isinstance(check, dict) and check.get("type") == "skill_fired"


def _is_skill_check(check: Any) -> bool:
    return _is_skill_fired(check) and (bool(check.get("negate")) or check.get("weight") == 0)


def _stays_out(case: Fields, source: EvalFile) -> bool:
    """Whether the case's name, a tag, a claim or its expected output says that it is negative."""
    unscored = (c for c in listed(case.get("unscored")) if isinstance(c, dict) and "text" in c)
    texts = (case.get("expected_output", ""), *_claims(case), *(str(c["text"]) for c in unscored))
    labels = [str(case.get(key)) for key in ("name", "id")]
    if "assertions" in case and not source.tests_routing:
        labels = [label for label in labels if not _ABOUT_THE_WORK.match(label)]
    return (
        any(map(_NEGATIVE_NAME.match, labels))
        or any(polarity.of_label(tag) is False for tag in case.get("tags", ()))
        or polarity.says_stays_out(texts, source.names)
    )


def _as_skill_check(check: Any, names: frozenset[str]) -> Any:
    """Give code a claim that the skill stays out, since the judge is not shown whether it did."""
    if isinstance(check, dict) and ("type" in check or check.get("negate")):
        return check
    claim = {"text": check} if isinstance(check, str) else check
    only_that = polarity.says_only_that(claim["text"], names)
    return claim | {"type": "skill_fired", "negate": True} if only_that else check


def _routing(case: Fields, some_forced: bool, source: EvalFile) -> None:
    if some_forced and not loose_values.flag(case.pop("force_skill_invocation", False), "force"):
        case.setdefault("eval_type", "blind_e2e")
    expected = case.get("expected_output", "")
    if source.is_negative or _stays_out(case, source):
        case.setdefault("should_trigger", False)
    if case.get("should_trigger") is False and "assertions" in case:
        case["assertions"] = [_as_skill_check(check, source.names) for check in case["assertions"]]
    checks = case.get("assertions", ())
    for check in filter(_is_skill_check, checks):
        case.setdefault("eval_type", "blind_e2e")
        case.setdefault("should_trigger", not check.get("negate"))
    if checks and all(map(_is_skill_check, checks)):
        del case["assertions"]
    elif checks and all(map(_is_skill_fired, checks)) and not expected:
        case.setdefault("should_trigger", True)
        del case["assertions"]
    for check in filter(_is_skill_check, checks):
        if check.get("weight") == 0:
            # Beside checks such as "no fatal error", nothing else shows that it stopped firing.
            del check["weight"]


def _polarity(cases: list[Fields]) -> None:
    """Leave unscored a negative case that shares a positive claim: some runners invert it."""
    negative = [case for case in cases if case.get("should_trigger") is False]
    if not negative:
        return
    positive = [case for case in cases if case.get("should_trigger") is not False]
    shared = {claim for case in positive for claim in _claims(case) if not DENIAL.search(claim)}
    for case in negative:
        if shared.isdisjoint(claims := _claims(case)):
            continue
        # Once some are inverted, the rest may be too.
        unclear = [{"type": UNCLEAR_POLARITY, "text": claim} for claim in claims]
        extend(case, "unscored", unclear)
        case["assertions"] = [c for c in case["assertions"] if isinstance(c, dict) and "type" in c]


def _pending_files(context: str) -> list[Fields]:
    """Make stand-ins for the uncommitted work that a case describes and does not supply."""
    names = [name + "notes.md" * name.endswith("/") for name in _FILE_NAME.findall(context)]
    content = PENDING_CHANGE.format(context=context)
    return [{"path": name, "content": content} for name in dict.fromkeys(names or ["notes.md"])]


def _git_workspace(case: Fields) -> None:
    staged = loose_values.flag(case.pop("stage_files", False), "stage_files")
    if "git" in case or case.keys().isdisjoint(("assertions", "expected_output")):
        return
    pending, context = _ABOUT_PENDING_WORK.search(case["prompt"]), case.get("context", "")
    case["git"] = {"fixtures": "staged" if staged else "untracked" if pending else "committed"}
    case["stubs"] = {"gh": {"script": GH}} | loose_values.mapping(case.get("stubs"), "stubs")
    if pending and context and "files" not in case:
        case["files"] = _pending_files(context)
    taken = _TAKEN_BRANCH.findall(context)
    extend(case, "setup", [f"git push -q origin HEAD:refs/heads/{name}" for name in taken])


def _does_git(claims: str) -> bool:
    # The words first, since the pattern is slow.
    lower = claims.lower()
    named = "PR" in claims or any(word in lower for word in ("git", "push", "pull r", "new "))
    return named and bool(_DOES_GIT.search(claims))


def _needs(case: Fields, servers: list[str]) -> None:
    claims = _claims(case)
    if claims or "expected_output" in case:
        named = implied_needs.servers(claims)
        _need(
            case, "mcp_servers", servers if named == [ANY_SERVER] and servers else servers + named
        )
        supplied = not case.keys().isdisjoint(("files", "stubs", "setup", "context"))
        _need(case, "hosts", implied_needs.hosts(claims, "" if supplied else case["prompt"]))
    if "setup" in case:
        script = "\n".join(texts(case["setup"], "setup"))
        used = set(_VARIABLE.findall(script)) - _ALWAYS_SET
        if "<<" not in script:
            _need(case, "env", used - set(re.findall(r"\b(\w+)(?:=| in )", script)))
    if not tool_mocks.from_inline_tools(case):
        _need(case, "mcp_servers", [tool_mocks.INLINE_SERVER])


def apply(cases: list[Fields], source: EvalFile) -> dict[int, InputError]:
    """Add what is implied to each case, and return the errors by position."""
    notes = prose([source.top.get(key) for key in ("note", "notes", "description")])
    servers = _MCP_NOTE.findall(notes)
    claims = ["\n".join(_claims(case)) for case in cases]
    some_forced = any("force_skill_invocation" in case for case in cases)
    in_git = 2 * sum(map(_does_git, claims)) >= len(cases) or any("stage_files" in c for c in cases)
    faults = {}
    for at, case in enumerate(cases):
        try:
            _routing(case, some_forced, source)
            if in_git:
                _git_workspace(case)
            _needs(case, servers)
        except InputError as error:
            faults[at] = error
    _polarity(cases)
    return faults
