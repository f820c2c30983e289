"""Tells an edit of an MCP server's tool descriptions from an edit of its code."""

import ast
import re

_STRING = r"""(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`(?:[^`\\$]|\\.|\$(?!\{))*`)"""
_LEAD = (
    r"""description["']?\s*[:=]\s*"""  # a key or an argument
    r"|(?:describe|description)\(\s*"  # zod, mcp-go
    rf"|\.tool\(\s*{_STRING}\s*,\s*"  # the TypeScript SDK: name, then description
)
_DESCRIPTION = re.compile(rf"({_LEAD}){_STRING}(?:\s*\+\s*{_STRING})*", re.IGNORECASE)
_YAML_DESCRIPTION = re.compile(r"^(( *(?:- )?)description:).*(?:\n\2 +.*)*", re.MULTILINE)


def _python_descriptions(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        # A docstring may be added or dropped, not only reworded.
        node.body = node.body[ast.get_docstring(node) is not None :]
    if isinstance(node, ast.keyword) and node.arg == "description":
        return [node.value]
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return [value for key, value in pairs if getattr(key, "value", None) == "description"]
    return []


def _without_descriptions(path: str, text: str) -> str:
    if path.endswith((".yaml", ".yml")):
        return _YAML_DESCRIPTION.sub(r"\1", text)
    if not path.endswith(".py"):
        return _DESCRIPTION.sub(r"\1", text)
    module = ast.parse(text.encode())
    for node in ast.walk(module):
        for description in _python_descriptions(node):
            if isinstance(description, ast.Constant) and isinstance(description.value, str):
                description.value = ""
    return ast.dump(module)


def only_changed(path: str, before: str, after: str) -> bool:
    try:
        return _without_descriptions(path, before) == _without_descriptions(path, after)
    except (SyntaxError, ValueError, RecursionError):
        return False
