"""Other tools' mocks of MCP tools, as the native format's `tool_stubs`."""

import json
import posixpath
import re
from collections.abc import Iterator
from typing import Any

from skilleval_action.core import documents
from skilleval_action.core.documents import DocumentError
from skilleval_action.core.tree import join, parent
from skilleval_action.skills import frontmatter
from skilleval_action.skills.plugin_files import MANIFEST
from skilleval_action.suites import loose_values
from skilleval_action.suites.eval_file import EvalFile
from skilleval_action.suites.loose_values import Fields, listed

INLINE_SERVER = "eval-tools"
"""The server of tools that a suite fakes without naming one."""
JSON_TYPES = ("string", "number", "integer", "boolean", "array", "object")

_FILE = re.compile(r"\{\{file:([^{}]*)(?:\{input\.([\w-]+)\}([^{}]*))?\}\}")


class NotCanned(Exception):
    """A mock's replies are computed in a way that a stub cannot follow."""


def _name(server: Any, tool: Any) -> str:
    return f"mcp__{server}__{tool}"


def _add(case: Fields, stubs: Fields) -> None:
    if stubs:
        case["tool_stubs"] = stubs | loose_values.mapping(case.get("tool_stubs"), "tool_stubs")


def _schema(types: Fields) -> Fields:
    """Write arguments' names and types as a JSON Schema, without any value that is expected."""
    names: Fields = {name.partition(".")[0]: {} for name in types}
    typed = {n: {"type": kind} for n, kind in types.items() if n in names and kind in JSON_TYPES}
    return {"properties": names | typed} if types else {}


def from_inline_tools(case: Fields) -> bool:
    """Translate a case's `tools` that state what they `returns`. False if some cannot be."""
    tools = listed(case.get("tools"))
    if not any(loose_values.has_key(tool, "returns") for tool in tools):
        return True
    known = {"name", "description", "parameters", "input_schema", "returns"}
    if not all("name" in (keys := loose_values.keys(t)) and keys <= known for t in tools):
        return False
    stubs = {}
    for tool in (loose_values.fields(tool, "tools") for tool in tools):
        if isinstance(tool.get("returns"), list):
            return False
        parameters = loose_values.mapping(tool.get("parameters"), "parameters")
        stubs[_name(INLINE_SERVER, tool.get("name"))] = {
            "description": tool.get("description", ""),
            "input_schema": tool.get("input_schema") or _schema(parameters),
            "replies": [{"reply": tool.get("returns", "")}],
        }
    del case["tools"]
    _add(case, stubs)
    return True


def _waza_replies(response: Any) -> Iterator[Fields]:
    stated = loose_values.fields(response, "responses")
    when = stated.pop("match", {})
    for step in listed(stated.pop("sequence")) if stated.keys() == {"sequence"} else [stated]:
        parts = loose_values.fields(step, "sequence")
        if parts.keys() - {"return", "error"}:
            raise NotCanned
        reply = parts.get("error", parts.get("return", ""))
        yield {"when": when, "reply": reply, "error": "error" in parts}


def _waza_stubs(server: Any) -> Iterator[tuple[str, Fields]]:
    stated = loose_values.fields(server, "mcp_mocks")
    if stated.keys() != {"name", "tools"}:
        raise NotCanned
    for name, tool in loose_values.mapping(stated["tools"], "tools").items():
        stub = loose_values.fields(tool, "tools")
        replies = [r for one in listed(stub.pop("responses", None)) for r in _waza_replies(one)]
        if not replies or stub.keys() - {"description", "input_schema"}:
            raise NotCanned
        yield _name(stated["name"], name), stub | {"replies": replies}


def from_waza(case: Fields, source: EvalFile) -> None:
    """Translate a task's `mcp_mocks`, or else the suite's. Those that cannot be, stay."""
    servers = listed(case.pop("mcp_mocks", source.top.get("mcp_mocks")))
    try:
        _add(case, dict(pair for server in servers for pair in _waza_stubs(server)))
    except NotCanned:
        case["mcp_mocks"] = servers


def _plugin_prefix(source: EvalFile) -> str:
    """Return what Claude Code puts before the names of the servers of the suite's plugin."""
    folder = source.folder
    while not source.reading.tree.is_file(path := posixpath.normpath(f"{folder}/{MANIFEST}")):
        if folder in (".", ""):
            return ""
        folder = parent(folder)
    # Not through `source`, which would take the manifest for one of the suite's files.
    try:
        name = json.loads(source.reading.tree.file(path).text)["name"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return ""
    return re.sub(r"[^A-Za-z0-9_-]", "_", f"plugin_{name}_")


def _with_files(body: str, folder: str, source: EvalFile) -> list[Fields]:
    """Fill in the files that a mock quotes. One chosen by an argument gives a reply for each."""

    def text(name: str) -> str:
        if not source.reading.tree.is_file(path := join(folder, name) or ""):
            raise NotCanned
        return source.text(path)

    body = _FILE.sub(lambda found: found[0] if found[2] else text(found[1]), body)
    if body.count("{{file:") != len(chosen := _FILE.findall(body)) or len(chosen) > 1:
        raise NotCanned
    if not chosen:
        return [{"reply": body}]
    [(start, argument, end)] = chosen
    before, after = _FILE.split(body)[::4]
    pattern = re.compile(f"{re.escape(start)}([^/]+){re.escape(end)}")
    names = (path.removeprefix(f"{folder}/") for path in source.reading.tree.under(folder))
    replies = [
        {"when": {argument: found[1]}, "reply": before + text(found[0]) + after}
        for found in filter(None, map(pattern.fullmatch, names))
    ]
    if not replies:
        raise NotCanned
    return replies


def _declared(folder: str, source: EvalFile) -> dict[str, Fields]:
    """Read a server's saved list of tools, by name."""
    if not source.reading.tree.is_file(path := f"{folder}/_tools.json"):
        return {}
    try:
        saved = json.loads(source.text(path))
    except (ValueError, RecursionError):
        raise DocumentError(f"{path} is not valid JSON.") from None
    tools = listed(saved.get("tools") if isinstance(saved, dict) else saved)
    return {str(t.get("name")): t for t in (loose_values.fields(tool, path) for tool in tools)}


def _mock_file(path: str, declared: Fields, case: Fields, source: EvalFile) -> Fields:
    header = frontmatter.read(source.text(path))
    if header.error and header.error != frontmatter.MISSING:
        raise DocumentError(f"{path}: {header.error}")
    stated = documents.plain(loose_values.fields(header.fields, path))
    if stated.get("type", "fixed") != "fixed":
        raise NotCanned
    if expected := loose_values.mapping(stated.get("expect"), "expect"):
        case["mocks.expect"] = True  # reported as a key with no effect
    error = loose_values.flag(stated.get("error", False), "error")
    replies = _with_files(header.body.strip(), parent(path), source)
    return {
        "description": declared.get("description", ""),
        "input_schema": declared.get("input_schema") or _schema(expected),
        "replies": [reply | {"error": error} for reply in replies],
    }


def from_folders(case: Fields, folders: list[str], source: EvalFile) -> set[str]:
    """Translate `<server>/<tool>.md` files, of which the last wins. Return the servers left."""
    files: dict[tuple[str, str], str] = {}
    declared: dict[str, Fields] = {}
    for folder in folders:
        paths = (path.removeprefix(f"{folder}/") for path in source.reading.tree.under(folder))
        found = [m for p in paths if (m := re.fullmatch(r"([^./][^/]*)/([^/]+)\.md", p))]
        files |= {(m[1], m[2]): f"{folder}/{m[0]}" for m in found}
    for server in sorted({server for server, _ in files}):
        lists = [_declared(f"{folder}/{server}", source) for folder in folders]
        declared[server] = {name: tool for tools in lists for name, tool in tools.items()}
    prefix, stubs, left = _plugin_prefix(source) if files else "", {}, set()
    for (server, tool), path in files.items():
        try:
            stub = _mock_file(path, declared[server].get(tool, {}), case, source)
            stubs[_name(prefix + server, tool)] = stub
        except NotCanned:
            left.add(server)
    _add(case, stubs)
    return left
