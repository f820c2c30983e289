"""Writes the one request that asks the writer for an edit's probes."""

import json
from collections.abc import Iterator, Sequence
from importlib import resources
from typing import NamedTuple

from skilleval_action.changes import line_diff
from skilleval_action.changes.edit import Edit, Hunk
from skilleval_action.changes.visible import is_text
from skilleval_action.core import excerpts
from skilleval_action.core.content import Files, digest
from skilleval_action.core.text import count
from skilleval_action.skills.references import MAIN_FILE
from skilleval_action.suites.types import Case

SYSTEM = resources.files(__package__).joinpath("writer_prompt.md").read_text("utf-8")
EDIT_ROOM, SKILL_ROOM, CASE_ROOM = 50_000, 90_000, 3000
"""In characters."""
MAX_CASES, MAX_HUNKS, MAX_NAMES = 6, 100, 100
CONTEXT_LINES, CONTEXT_WORDS = 3, 4
LONG_PASSAGE_WORDS, MAX_WORD_CHANGES = 25, 6
LARGE_REWRITE_LINES = 40
MOST_PROMPTS = 2
"""For added and removed rules. The writer is asked to keep to it."""

CHANGED = (
    "Above are head's files, and the edit that made them from base: a line with - is only in "
    "base, a line with + only in head, and all else is in both. Write probes for at most {rules}."
)
STAYED = (
    "An edit can also break a rule by accident. So if there is room, end the list with {rules} "
    "that both versions state, with both quotations. Take what is important, what the edit could "
    "most easily disturb, and what an agent with base would follow every time."
)
NEW = (
    "This skill is new, and base is the agent with no skill. Write probes for its main rules, at "
    'most {rules}: those that most change what an agent does. "before" is always null.'
)


class Wanted(NamedTuple):
    """How many rules to ask for."""

    most: int
    stayed: int
    """How many of them may be rules that the edit did not touch."""
    likely_prompts: int
    """For the rules that the edit adds or removes."""


def wanted(edit: Edit, max_rules: int, *, has_suite: bool) -> Wanted:
    if not edit.base:
        return Wanted(max_rules, 0, min(max_rules, MOST_PROMPTS))
    large = edit.size >= LARGE_REWRITE_LINES
    stayed = max_rules // 2 if large else min(max_rules - 1, int(not has_suite))
    return Wanted(max_rules, stayed, min(max_rules - stayed, 1 + edit.size // 8, MOST_PROMPTS))


def write(edit: Edit, rules: Wanted, cases: Sequence[Case]) -> str:
    """`cases` are the dev cases, nearest to the edit first."""
    parts = list(skill_sections(edit.head, [hunk.file for hunk in edit.hunks]))
    if edit.base:
        hunks = [_as_diff(hunk, edit.head) for hunk in edit.hunks[:MAX_HUNKS]]
        parts.append(section("edit", "base to head", "\n\n".join(excerpts.share(hunks, EDIT_ROOM))))
    parts += [section("case", case.id, described(case)) for case in cases[:MAX_CASES]]
    task = [(CHANGED if edit.base else NEW).format(rules=count(rules.most, "rule"))]
    if rules.stayed:
        task.append(STAYED.format(rules=count(rules.stayed, "other rule")))
    return "\n\n".join([*parts, " ".join(task)])


def section(kind: str, name: str, text: str) -> str:
    """Fence a text. It cannot hold its own hash, so it cannot close its section."""
    tag = f"{kind}-{digest(name, text)[:12]}"
    return f"<{tag} name={json.dumps(name, ensure_ascii=False)}>\n{text}\n</{tag}>"


def skill_sections(files: Files, others: Sequence[str]) -> Iterator[str]:
    """Yield SKILL.md, as many of the `others` as fit, and the names of the remaining files."""
    main = excerpts.clip(files[MAIN_FILE].text, SKILL_ROOM)
    yield section("skill-file", MAIN_FILE, main)
    room, rest = SKILL_ROOM - len(main), files.keys() - {MAIN_FILE}
    for name in others:
        if name in rest and is_text(files[name]) and len(files[name].data) <= room:
            room -= len(files[name].data)
            rest.remove(name)
            yield section("skill-file", name, files[name].text)
    if rest:
        yield section("file-names", "not shown", "\n".join(sorted(rest)[:MAX_NAMES]))


def _as_diff(hunk: Hunk, head: Files) -> str:
    title = f"@@ {hunk.file}" + (f", under the heading: {hunk.heading}" if hunk.heading else "")
    if not (hunk.removed or hunk.added):
        return f"{title}\n(binary, empty or very large)"
    lines = [] if hunk.whole_file else head[hunk.file].text.split("\n")
    start, stop = hunk.head_lines.start - 1, hunk.head_lines.stop - 1
    marked = (
        (" ", lines[max(0, start - CONTEXT_LINES) : start]),
        ("-", hunk.removed),
        ("+", hunk.added),
        (" ", lines[stop : stop + CONTEXT_LINES]),
    )
    diff = (f"{mark} {line}" for mark, part in marked for line in part)
    return "\n".join([title, *diff, *_changed_words(hunk)])


def _changed_words(hunk: Hunk) -> Iterator[str]:
    """Point out a few changed words in a long passage, where they are easy to overlook."""
    old, new = (" ".join(lines).split() for lines in (hunk.removed, hunk.added))
    if not LONG_PASSAGE_WORDS <= min(len(old), len(new)) <= 20 * LONG_PASSAGE_WORDS:
        return
    changes = list(line_diff.differences(old, new))
    for was, now in changes if len(changes) <= MAX_WORD_CHANGES else ():
        lead = new[max(0, now.start - CONTEXT_WORDS) : now.start]
        parts = (lead, old[was.start : was.stop], new[now.start : now.stop])
        yield "(after «{}», «{}» became «{}»)".format(*map(" ".join, parts))


def described(case: Case) -> str:
    checks = (f"{number}. {check.text}" for number, check in enumerate(case.rubric.checks, 1))
    prompt, listed = excerpts.share([case.task.prompt, "\n".join(checks)], CASE_ROOM)
    return f"Prompt:\n{prompt}\n\nChecks:\n{listed}"
