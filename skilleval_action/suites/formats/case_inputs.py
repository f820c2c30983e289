"""A case's files, set-up and time-out as any tool spells them, in the native format."""

import posixpath
import re
from typing import Any

from skilleval_action.core.documents import DocumentError
from skilleval_action.core.tree import inside, parent
from skilleval_action.suites import loose_values, native_format
from skilleval_action.suites.eval_file import EvalFile
from skilleval_action.suites.formats import unknown_keys
from skilleval_action.suites.loose_values import (
    Fields,
    extend,
    has_key,
    listed,
    paragraphs,
    prefixed,
    take,
    texts,
)

INPUT_NOTES = "Inputs:\n{notes}"
BAD_TIMEOUT = "`timeout` must be a number of seconds, or such as `5m`."

_STARTER_FOLDERS = ("fixtures", "templates", "scaffolds", "starters", "projects", "workspaces")
_TARGET_KEYS = ("path", "dest", "destination", "target", "to", "workspace_path", "name", "filename")
_UNITS = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600}
_LONGEST_TIMEOUT = 10_000
"""Seconds. A larger bare number is in milliseconds."""
_SENTENCE = re.compile(r"\s*(?:[A-Z][\w'-]*+[ ,:]|[^\x00-\x7f])")


def _file_entry(entry: Any) -> Any:
    if not isinstance(entry, dict):
        return loose_values.text(entry, "files")
    found = loose_values.fields(entry, "files")
    names = {"path": _TARGET_KEYS, "source": ("source", "src", "from")}
    stated = {key: take(found, *others) for key, others in names.items()}
    if "x" in str(found.pop("chmod", "")):
        found["executable"] = True
    if "content" in found:
        found["content"] = loose_values.text(found["content"], "content")
    return {key: value for key, value in stated.items() if value is not None} | found


def _is_remark(entry: Any, source: EvalFile) -> bool:
    """Whether an entry of `files` is a sentence or an address, and not a file's name."""
    if source.is_native or not isinstance(entry, str):
        return False
    wordy = entry.count(" ") > 1 and not re.search(r"\.\w{1,6}$", entry.strip())
    return entry.startswith(("http://", "https://")) or (wordy and source.find(entry) is None)


def _files(case: Fields, source: EvalFile) -> None:
    stated = case.pop("files")
    if isinstance(stated, dict) and not has_key(stated, "path", "source", "src"):
        stated = [{"path": path, "content": content} for path, content in stated.items()]
    files, notes = list[Any](), list[str]()
    for entry in map(_file_entry, listed(stated)):
        (notes if _is_remark(entry, source) else files).append(entry)
    if notes:
        suffix = loose_values.text(case.get("prompt_suffix"), "prompt_suffix")
        case["prompt_suffix"] = paragraphs(INPUT_NOTES.format(notes="\n".join(notes)), suffix)
    extend(case, "files", files)


def _setup(case: Fields, source: EvalFile) -> None:
    commands = []
    for step in listed(case.pop("setup")):
        if isinstance(step, dict):
            parts = loose_values.fields(step, "setup")
            parts.pop("action", None)
            commands += listed(take(parts, "command", "commands", "run"))
            extend(case, "files", listed(parts.pop("files", None)))
            case |= prefixed("setup", parts)
        elif isinstance(step, str) and _SENTENCE.match(step) and not source.is_native:
            case["context"] = paragraphs(case.get("context", ""), step)
        else:
            commands.append(step)
    extend(case, "setup", commands)


def _starter_folder(name: str, source: EvalFile) -> str | None:
    """Find the folder of that name near the suite, or else the only one in the repository."""
    tree, homes = source.reading.tree, (source.folder, source.reading.skill)
    usual = (f"{home}/{folder}" for home in homes for folder in _STARTER_FOLDERS)
    found = source.find(name, *usual) or source.find(name)
    if found is None:
        named = source.reading.folders.get(name, ())
        places = [path for path in named if posixpath.basename(parent(path)) in _STARTER_FOLDERS]
        found = places.pop() if len(places) == 1 else None
    # The skill itself and its evals must stay out of the workspace.
    if found is None or any(inside(home, found) for home in homes):
        return None
    return found if tree.resolve(found) else None


def _starter(case: Fields, key: str, source: EvalFile) -> None:
    """Start the workspace as the folder that `key` names. If there is none, the key stays."""
    name = case[key]
    if not isinstance(name, str) or not name.strip():
        return
    if folder := _starter_folder(name.strip().rstrip("/"), source):
        entry = source.starter_entry(folder) | {"every_arm": True}
        case["files"] = [entry, *listed(case.get("files"))]
        del case[key]
    elif f"{{{{{key.upper()}_" in case["prompt"]:
        # It names something that the settings supply, through a placeholder.
        case[f"_{key}"] = case.pop(key)


def _tool_names(stated: Any) -> list[str]:
    """Read tool names from a list, or from text such as `Read, Bash(git status)`."""
    parts = texts(stated, "allowed_tools")
    return [name for text in parts for name in re.findall(r"[^\s,(]+(?:\([^()]*\))?", text)]


def _timeout(case: Fields, source: EvalFile) -> None:
    stated = case.pop("timeout") if "timeout" in case else f"{case.pop('timeout_ms')}ms"
    if not (match := re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?(ms|s|m|h|)", str(stated).strip())):
        raise DocumentError(BAD_TIMEOUT)
    seconds = float(match[1]) * _UNITS[match[2]]
    in_ms = seconds >= _LONGEST_TIMEOUT and not match[2] and not source.is_native
    case["timeout"] = seconds / 1000 if in_ms else seconds


def normalise(case: Fields, source: EvalFile) -> None:
    if "setup" in case:
        _setup(case, source)
    if "files" in case:
        _files(case, source)
    for key in [key for key in case if key not in native_format.Case.model_fields]:
        name = key.rpartition(".")[2]
        if unknown_keys.STARTER.fullmatch(name) or name in unknown_keys.MAYBE_STARTER:
            _starter(case, key, source)
    if "allowed_tools" in case:
        barred = _tool_names(case.pop("disallowed_tools", None))
        case["allowed_tools"] = [t for t in _tool_names(case["allowed_tools"]) if t not in barred]
    if "timeout" in case or "timeout_ms" in case:
        _timeout(case, source)
