"""The text that the agent gets, which is the same in every arm."""

import re
from collections.abc import Mapping

from skilleval_action.suites import fixtures, loose_values, native_format

FILES_NOTE = "Files in the working directory: {paths}"
CONTEXT = "Context: {context}"
NOTHING_ELSE = "Go ahead."
"""Stands for a prompt that was only an invocation."""

_FENCED = re.compile(r"(```.*?(?:```|\Z))", re.DOTALL)
_PLACEHOLDER = re.compile(r"(?<![$\\{])\{\{( ?)([A-Za-z_][\w-]{0,80}) ?\}\}")
_DOTTED = re.compile(r"\{\{ ?[a-z]\w*\.[\w.-]+ ?\}\}")
_FIXTURE_PLACEHOLDER = re.compile(r"\{FIXTURE:([^{}\n]+)\}")
_CALL = r"`?[/$](?:[\w-]{1,64}:)?(?P<name>[\w-]{1,64}+)(?![\w/-]|\.\w)`?"
_NOUN = r" (?:skill|command)\b"
_OPENING = re.compile(rf"\A\s*{_CALL}[ \t]*[:,]?\s*")
_INSTRUCTION = re.compile(
    rf"(?:^|(?<=[.!?] ))(?:please )?(?:use|run|invoke) (?:the )?{_CALL}(?:{_NOUN})?"
    r"(?: to | and |[.,:]\s*|\s*\Z)",
    re.IGNORECASE | re.MULTILINE,
)
_USING = re.compile(rf",? (?:using|with|via) (?:the )?{_CALL}{_NOUN}")
# In other places `/data` may be a path, and `$data` a variable.
_MENTION = re.compile(
    r"(?<![\w/.~}:*-])"
    rf"(?=`?[/$]\w{{1,64}}-|\S{{1,130}}{_NOUN}|(?<=[Rr]un )|(?<=[Uu]se )|(?<=sing )){_CALL}"
)
_TEMPLATE_WORDS = frozenset({"else", "end", "this"})


def fill(text: str, known: Mapping[str, str]) -> str:
    if "{" not in text:
        return text
    text = _FIXTURE_PLACEHOLDER.sub(r"\1", text)
    return _PLACEHOLDER.sub(lambda match: known.get(match[2], match[0]), text)


def unresolved(text: str, known: Mapping[str, str]) -> list[str]:
    """List placeholders with no value, as distinct from template code that the prompt is about."""
    if "{{" not in text:
        return []
    found, in_template = [], _DOTTED.search(text)
    for index, part in enumerate(_FENCED.split(text)):
        for match in _PLACEHOLDER.finditer(part):
            spaced, name = match.groups()
            line = part[max(0, match.start() - 1000) : match.start()].rpartition("\n")[2]
            quoted = line.count("`") % 2
            in_prose = not (index % 2 or in_template or spaced or (quoted and "_" not in name))
            if name not in known and (name.isupper() or (in_prose and name not in _TEMPLATE_WORDS)):
                found.append(name)
    return list(dict.fromkeys(found))


def without_invocation(text: str, names: frozenset[str]) -> str:
    """Remove the skill's invocation from a prompt. The runner adds it where the skill is."""
    if not any(f"{sign}{name}" in text for name in names for sign in "/$:"):
        return text

    def removed(match: re.Match[str]) -> str:
        if match["name"] not in names:
            return match[0]
        return match["name"] if match.re is _MENTION else ""

    parts = _FENCED.split(text)
    for pattern in (_OPENING, _INSTRUCTION, _USING, _MENTION):
        parts[::2] = [pattern.sub(removed, part) for part in parts[::2]]
    return "".join(parts) if "".join(parts).strip() else NOTHING_ELSE


def _quoted(path: str, text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"File: {path}\n{fence}\n{text.removesuffix(chr(10))}\n{fence}"


def compose(turns: list[str], case: native_format.Case, placed: fixtures.Placed) -> list[str]:
    """Compose the user's turns, with the case's preamble, context, files and suffix."""
    for path in placed.listed:
        if any(f"/{path}" in turn for turn in turns):
            rooted = re.compile(rf"(?<![\w./~-]){fixtures.ROOTED}(?={re.escape(path)})", re.ASCII)
            turns = [rooted.sub("", turn) for turn in turns]
    if case.inline_files:
        files = [_quoted(path, file.text) for path, file in placed.files.items()]
    else:
        unnamed = [path for path in placed.listed if not any(path in turn for turn in turns)]
        files = [FILES_NOTE.format(paths=", ".join(unnamed))] if unnamed else []
    if case.preamble or case.context or files:
        context = case.context and CONTEXT.format(context=case.context)
        turns = [loose_values.paragraphs(case.preamble, context, turns[0], *files), *turns[1:]]
    if case.prompt_suffix:
        turns = [*turns[:-1], loose_values.paragraphs(turns[-1], case.prompt_suffix)]
    return turns
