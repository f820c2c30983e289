"""What is wrong or unusual in a skill and its suite, as far as reading them can tell."""

import posixpath
import re
from collections.abc import Iterator

from skilleval_action import settings as settings_file
from skilleval_action.errors import InputError
from skilleval_action.settings import Settings
from skilleval_action.suites import (
    cases,
    discovery,
    documents,
    drafts,
    fixtures,
    frontmatter,
    skills,
)
from skilleval_action.suites.model import Case, Problem, Suite, TextMatch
from skilleval_action.suites.tree import Tree

MAX_DESCRIPTION = 1024
SHORTEST_COPY = 60
"""Characters. A shorter text is in a skill by chance, or as a fact that the skill teaches."""

NO_NAME = "the frontmatter has no `name`."
OTHER_NAME = "its name, `{name}`, is not its folder's, `{folder}`. Agents differ in which they use."
NO_DESCRIPTION = "the frontmatter has no `description`, so an agent cannot tell when to use it."
LONG_DESCRIPTION = f"the description is longer than the {MAX_DESCRIPTION:,} characters allowed."
EMPTY_BODY = "there is nothing after the frontmatter."
OWN_MODEL = "`model:` makes Claude Code switch models, and a session on another is not graded."
POSITIONAL = "Claude Code replaces `{token}` with a word of the prompt when the skill is invoked."
NO_SUCH_EVALS = "suite.evals: `{pattern}` names no eval file."
COPIED = "its {what} is copied into the skill, so it measures recall of that text."

_POSITIONAL = re.compile(r"\$(?<!\\\$)\d+\b")
_EXPECTED_AS_CLAIM = cases.MATCHES_EXPECTED.format(text="")


def about(case: Case, message: str, *, error: bool = False) -> Problem:
    return Problem(
        level="error" if error else "warning",
        file=case.file,
        line=case.line,
        message=f"{drafts.label(case.id, case.split)}: {message}",
    )


def _line(text: str, position: int) -> int:
    return text.count("\n", 0, max(position, 0)) + 1


def _unusual(text: str, header: frontmatter.Frontmatter, skill: str) -> Iterator[tuple[str, int]]:
    folder = posixpath.basename(skill)
    if not header.name:
        yield NO_NAME, 1
    elif skill != "." and header.name != folder:
        message = OTHER_NAME.format(name=header.name[:100], folder=folder)
        yield message, _line(text, text.find("\nname:") + 1)
    if not header.description:
        yield NO_DESCRIPTION, 1
    elif len(header.description) > MAX_DESCRIPTION:
        yield LONG_DESCRIPTION, _line(text, text.find("\ndescription:") + 1)
    if header.fields.get("model") not in (None, "inherit"):
        yield OWN_MODEL, _line(text, text.find("\nmodel:") + 1)
    if not header.body.strip():
        yield EMPTY_BODY, 1
    if found := _POSITIONAL.search(text, len(text) - len(header.body)):
        yield POSITIONAL.format(token=found[0][:20]), _line(text, found.start())


def _main_file(tree: Tree, skill: str) -> list[Problem]:
    path = posixpath.normpath(f"{skill}/{skills.MAIN_FILE}")
    try:
        text = documents.decode(tree.file(path).data)
    except InputError as error:
        line = documents.line_of(error)
        return [Problem(level="error", file=path, message=str(error), line=line)]
    header = frontmatter.read(text)
    if header.error:
        return [Problem(level="error", file=path, message=header.error, line=header.line)]
    return [
        Problem(level="warning", file=path, message=message, line=line)
        for message, line in _unusual(text, header, skill)
    ]


def _folded(text: str) -> str:
    text = text.lower().strip()
    return " ".join(text.split()) if "\n" in text or "  " in text else text


def _answers(case: Case) -> Iterator[tuple[str, str]]:
    for answer in case.good_answers:
        yield "known-good answer", answer
    for check in case.rubric.checks:
        if check.type == "claim":
            yield "check", check.text.removeprefix(_EXPECTED_AS_CLAIM)
        elif isinstance(check, TextMatch) and not check.negate:
            yield "expected answer", check.value
    yield "expected output", case.rubric.context.partition("\n")[2].partition("\n\n")[0]
    yield "prompt", case.task.prompt


def _copied(tree: Tree, skill: str, suite: Suite) -> Iterator[Problem]:
    prose = (
        path
        for path in tree.under(skill)
        if path.endswith((".md", ".txt"))
        and path not in suite.files
        and not fixtures.TEST_FOLDER.match(path.removeprefix(f"{skill}/"))
        and tree.is_file(path)
    )
    taught = _folded("\n".join(tree.file(path).text for path in prose)) if suite.cases else ""
    for case in suite.cases:
        for what, text in _answers(case):
            if len(text) >= SHORTEST_COPY and _folded(text) in taught:
                yield about(case, COPIED.format(what=what))
                break


def unmatched_patterns(tree: Tree, patterns: tuple[str, ...]) -> list[Problem]:
    return [
        Problem(
            level="error", file=settings_file.FILE_NAME, message=NO_SUCH_EVALS.format(pattern=p)
        )
        for p in patterns
        if not discovery.named_by(tree, p)
    ]


def problems(tree: Tree, skill_path: str, suite: Suite, settings: Settings) -> list[Problem]:
    """The suite's own problems, and those of the skill."""
    found = [*_main_file(tree, skill_path), *suite.problems]
    own = settings.overrides(skill_path)
    if own and own.suite.evals:
        found += unmatched_patterns(tree, own.suite.evals)
    elif not suite.files:
        found += unmatched_patterns(tree, settings.suite.evals)
    try:
        found += _copied(tree, skill_path, suite)
    except InputError as error:
        found.append(Problem(level="error", file=skill_path, message=str(error)))
    return found
