"""JSON, JSON Lines and YAML as plain data that remembers its lines, within limits."""

import csv
import io
import json
import math
import re
from typing import Any

import yaml

from skilleval_action.core.errors import InputError

MAX_BYTES = 20_000_000
MAX_DEPTH = 64
MAX_ALIASED = 20_000_000
"""Characters that YAML aliases may expand to."""
SUFFIXES = (".json", ".jsonl", ".yaml", ".yml", "prompts.csv")

TOO_LARGE = f"larger than the limit of {MAX_BYTES:,} bytes. Split it into several files."
TOO_DEEP = f"nested more than the limit of {MAX_DEPTH} levels deep."
TOO_ALIASED = f"its YAML aliases expand past the limit of {MAX_ALIASED:,} characters."
NOT_UTF8 = "not UTF-8 text. Save it as UTF-8."
HALF_A_CHARACTER = "a `\\u` escape is half of a character. Complete it or remove it."
TOO_MANY_CELLS = "a row has more cells than the header. Put quotes around text that has a comma."
REPEATED_KEY = "an object that starts here has the same key twice. Keep one."

_JSON_STRING = re.compile(r'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"?')
_ESCAPE = re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]))", re.IGNORECASE)
_BRACKET = re.compile(r"[\[\]{}]")
_SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class DocumentError(InputError):
    """What is wrong in an eval file. The text quotes nothing that a holdout case must hide."""

    def __init__(self, cause: str, line: int | None = None, *, quote: str = "") -> None:
        super().__init__(cause)
        self.line = line
        self.quote = quote
        """The offending text, to show unless the case is holdout."""


class CannotRun(DocumentError):
    """The case is well formed, and is left out."""


class Located(dict[str, Any]):
    """An object that knows the line on which it starts."""

    __slots__ = ("line",)
    line: int | None


class Spelled(str):
    """A scalar such as `1.10` or `no`: text where text is wanted, else its `value`."""

    value: Any


def _spelled(text: str, value: Any = None) -> Any:
    value = float(text) if value is None else value
    if isinstance(value, float) and not math.isfinite(value):
        return text
    if json.dumps(value) == text:
        return value
    spelled = Spelled(text)
    spelled.value = value
    return spelled


def plain(value: Any) -> Any:
    """Convert parsed data to ordinary JSON values."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value.value if isinstance(value, Spelled) else value


def line_of(value: object) -> int | None:
    return getattr(value, "line", None)


def decode(data: bytes) -> str:
    if len(data) > MAX_BYTES:
        raise DocumentError(TOO_LARGE)
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise DocumentError(NOT_UTF8, data.count(b"\n", 0, error.start) + 1) from None


def parse(path: str, data: bytes) -> Any:
    text = decode(data)
    if path.endswith(".csv"):
        return _parse_csv(text)
    if path.endswith(".jsonl"):
        lines = enumerate(text.split("\n"), 1)
        return [_parse_json(line, number) for number, line in lines if line.strip()]
    return _parse_json(text, 1) if path.endswith(".json") else parse_yaml(text)


def _parse_csv(text: str) -> list[Located]:
    """Parse each row into an object, without its empty cells."""
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, line = [], 1
    try:
        header = [name.strip() for name in next(reader, [])]
        line = reader.line_num + 1
        for written in reader:
            cells = [cell.strip() for cell in written]
            if any(cells[len(header) :]):
                raise DocumentError(TOO_MANY_CELLS, line)
            row = Located((key, cell) for key, cell in zip(header, cells, strict=False) if cell)
            row.line, line = line, reader.line_num + 1
            if row:
                rows.append(row)
    except csv.Error as error:
        raise DocumentError(f"not valid CSV: {error}.", line) from None
    return rows


def _advice(text: str, line: int, column: int) -> str:
    """Name the usual mistake behind a syntax error, which the parser's message does not."""
    *before, rest = text.split("\n", line - 1)
    rest = rest.partition("\n")[0]
    at, previous = rest[column - 1 :], "".join([*before[-3:], rest[: column - 1]]).rstrip()
    nearby = "".join([*before[-1:], rest])
    mistakes = {
        " The file is empty.": not text.strip(),
        " JSON Lines has one whole case on each line.": text.strip() in ("[", "{"),
        " Remove the Markdown fence around it.": at.startswith("```"),
        " JSON has no comments.": at.startswith(("//", "/*", "#")),
        " Remove the last comma.": previous.endswith(",") and at.startswith(("]", "}")),
        " Indent with spaces, not tabs.": at.startswith("\t"),
        " Use straight double quotes.": at.startswith(("\u201c", "\u201d")),
        " Retype the no-break space on or above this line.": "\xa0" in nearby,
    }
    return next((advice for advice, made in mistakes.items() if made), "")


def _object_lines(text: str, line: int) -> list[int]:
    """List the line that each object opens on, in the order in which they close."""
    bare = _JSON_STRING.sub("", text)
    opened, closed, position = [], [], 0
    for match in _BRACKET.finditer(bare):
        bracket = match[0]
        if bracket in "[{":
            line += bare.count("\n", position, match.start())
            position = match.start()
            opened.append(line)
            if len(opened) > MAX_DEPTH:
                raise DocumentError(TOO_DEEP, line)
        elif opened:
            start = opened.pop()
            if bracket == "}":
                closed.append(start)
    return closed


def _parse_json(text: str, first_line: int) -> Any:
    lines = iter(_object_lines(text, first_line))
    for escape in _ESCAPE.finditer(text) if "\\u" in text else ():
        if escape[1]:
            raise DocumentError(HALF_A_CHARACTER, first_line + text.count("\n", 0, escape.start()))

    def locate(pairs: list[tuple[str, Any]]) -> Located:
        located = Located(pairs)
        located.line = next(lines)
        if len(located) < len(pairs):
            raise DocumentError(REPEATED_KEY, located.line)
        return located

    try:
        return json.loads(text, object_pairs_hook=locate, parse_float=_spelled, parse_constant=str)
    except json.JSONDecodeError as error:
        cause = f"not valid JSON at column {error.colno}: {error.msg.removesuffix(' at')}."
        cause += _advice(text, error.lineno, error.colno)
        raise DocumentError(cause, first_line + error.lineno - 1) from None
    except ValueError:
        raise DocumentError("not valid JSON: a number is too long.") from None


class _Loader(_SafeLoader):  # type: ignore[misc]
    def located(self, node: yaml.MappingNode) -> Located:
        located = Located()
        located.line = node.start_mark.line + 1
        keys = [self.construct_scalar(key) for key, _ in node.value]
        if len(set(keys)) < len(keys):
            raise DocumentError(REPEATED_KEY, located.line)
        self.flatten_mapping(node)
        located.update((key.value, self.construct_object(value)) for key, value in node.value)
        return located

    def spelled(self, node: yaml.ScalarNode) -> Any:
        text = self.construct_scalar(node)
        # YAML 1.1 alone reads `no`, `12:30` and `010` as false, 750 and 8.
        if text.lower() in ("true", "false"):
            return _spelled(text, text.lower() == "true")
        if not re.fullmatch(r"[-+]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})([eE][-+]?\d+)?", text):
            return text
        return _spelled(text, int(text) if text.lstrip("+-").isdigit() else float(text))


_Loader.add_constructor("tag:yaml.org,2002:map", _Loader.located)
for _tag in ("bool", "int", "float", "timestamp", "value", "binary", "set", "omap", "pairs"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.spelled)


def _refuse_bombs(text: str) -> None:
    """Check depth and alias growth on the events: building would overflow libyaml's stack."""
    anchored: dict[str, tuple[int, int]] = {}
    opened: list[tuple[str | None, int]] = []
    deepest = [0]
    size = 0
    for event in yaml.parse(text, _SafeLoader):
        line = event.start_mark.line + 1 if event.start_mark else None
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            deepest.append(len(opened))
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, start), depth = opened.pop(), deepest.pop()
            anchored[anchor or ""] = (size - start, depth - len(opened))
            deepest[-1] = max(deepest[-1], depth)
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor or ""] = (len(event.value) + 8, 0)
            size += len(event.value) + 8
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise DocumentError(TOO_DEEP, line)
            length, height = anchored.get(event.anchor or "", (0, 0))
            size += length
            deepest[-1] = max(deepest[-1], len(opened) + height)
            if size > MAX_ALIASED:
                raise DocumentError(TOO_ALIASED, line)
        if deepest[-1] > MAX_DEPTH:
            raise DocumentError(TOO_DEEP, line)


def parse_yaml(text: str) -> Any:
    try:
        _refuse_bombs(text)
        documents = [found for found in yaml.load_all(text, _Loader) if found is not None]
    except yaml.MarkedYAMLError as error:
        cause, line = f"not valid YAML: {error.problem}.", None
        if mark := error.problem_mark:
            line = mark.line + 1
            cause += _advice(text, line, mark.column + 1)
        raise DocumentError(cause, line) from None
    except (yaml.YAMLError, UnicodeError):
        raise DocumentError("not valid YAML: it holds a control character.") from None
    return documents[0] if len(documents) == 1 else documents
