"""`claude plugin eval`: a folder for each case, with case.yaml or prompt.md, and graders."""

import posixpath
import re
from typing import Any

from skilleval_action.core.documents import DocumentError
from skilleval_action.core.tree import inside, parent
from skilleval_action.skills import frontmatter
from skilleval_action.suites import loose_values
from skilleval_action.suites.eval_file import EvalFile
from skilleval_action.suites.formats import check_translation, evals_json, tool_mocks
from skilleval_action.suites.loose_values import Fields, extend, listed, prefixed, snake, texts

PROMPT_FILE = "prompt.md"
TOP_KEYS: frozenset[str] = frozenset()
entries = evals_json.one_case


def matches(data: Any) -> bool:
    keys = loose_values.keys(data)
    own = "execution" in keys or ("schema_version" in keys and "name" in keys)
    return own and keys.isdisjoint(evals_json.CONTAINERS)


def _markdown(path: str, body_key: str, source: EvalFile) -> Fields:
    header = frontmatter.read(source.text(path))
    if header.error and header.error != frontmatter.MISSING:
        raise DocumentError(f"{path}: {header.error}")
    body = header.body.strip()
    return ({body_key: body} if body else {}) | loose_values.fields(header.fields, path)


def _regex(grader: Fields) -> Fields:
    target, match = grader.pop("target", "last_message"), grader.pop("match", "contains")
    if in_file := isinstance(target, dict) and "path" in target:
        grader["path"] = target["path"]
    if not (in_file or target == "last_message") or match not in ("contains", "not_contains"):
        raise check_translation.NoEquivalent
    if "pattern" not in grader:
        grader["pattern"] = grader.pop("criteria", None)
    return grader | {"negate": match == "not_contains"}


def _tool_used(grader: Fields, source: EvalFile) -> Fields:
    tool = loose_values.text(grader.pop("tool", None), "tool")
    given = loose_values.text(grader.pop("input_match", None), "input_match")
    least, most = grader.pop("min", None), grader.pop("max", None)
    never = most is not None and loose_values.number(most, "max") == 0
    if tool == "Skill":
        if re.search(r"[a-z]{3}", given) and not any(name in given for name in source.names):
            raise check_translation.NoEquivalent
        return grader | check_translation.skill_use(fires=not never)
    bounds = {"negate": True} if never else {"at_least": least, "at_most": most}
    return grader | {"value": re.escape(tool), "input_pattern": given or None} | bounds


def _grader(grader: Fields, source: EvalFile) -> Fields:
    kind = snake(str(grader.get("type")))
    if kind == "regex":
        return _regex(grader)
    if kind == "tool_used":
        return _tool_used(grader, source)
    if kind == "file_exists":
        return grader | {"negate": not loose_values.flag(grader.pop("exists", True), "exists")}
    if kind == "baseline":
        raise check_translation.NoEquivalent
    return grader


def _workspace(case: Fields, source: EvalFile) -> None:
    context = loose_values.fields(case.pop("context", None), "context")
    for folder in texts(context.pop("add_dirs", None), "add_dirs"):
        found = source.require(folder)
        # The case's own folder is left out of the path, since its name often gives the answer.
        own = inside(found, source.folder) and found != source.folder
        target = {"path": posixpath.relpath(found, source.folder)} if own else {}
        extend(case, "files", [target | {"source": source.from_skill(found)}])
    if script := loose_values.text(context.pop("scaffold_script", None), "scaffold_script"):
        extend(case, "setup", [source.text(source.require(script))])
    case |= prefixed("context", context)


def _mocks(case: Fields, graders: str, source: EvalFile) -> None:
    """Make stubs of the suite's and the case's mocks. A needed one that cannot be, stays."""
    shared, own = (source.find("mocks", at) for at in (parent(source.folder), source.folder))
    left = tool_mocks.from_folders(case, list(filter(None, (shared, own))), source)
    if left and (own or any(name in graders for name in (*left, "mock_calls"))):
        case["mocks"] = sorted(left)


def translate(entry: Any, source: EvalFile) -> Fields:
    case = evals_json.fields(entry)
    case |= loose_values.fields(case.pop("execution", None), "execution")
    if prompt := source.beside(PROMPT_FILE):
        case |= _markdown(prompt, "prompt", source)
    graders = [loose_values.fields(item, "graders") for item in listed(case.pop("graders", None))]
    files = source.reading.tree.under(posixpath.join(source.folder, "graders"))
    graders += [_markdown(path, "criteria", source) for path in files if path.endswith(".md")]
    for grader in graders:
        try:
            extend(case, "assertions", [_grader(dict(grader), source)])
        except check_translation.NoEquivalent:
            extend(case, "unscored", [grader])
    _workspace(case, source)
    for key in ("schema_version", "plugins"):
        case.pop(key, None)
    if "allowed_tools" in case and not case["allowed_tools"]:
        case["allowed_tools"] = ["Skill"]
    _mocks(case, repr(graders), source)
    return evals_json.normalise(case | {"eval_type": "blind_e2e"}, source)
