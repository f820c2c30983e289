"""What is wrong or unusual in a skill and its suite, as far as reading them can tell."""

import posixpath
from collections.abc import Iterator
from typing import Literal

from skilleval_action.core import documents
from skilleval_action.core.errors import InputError
from skilleval_action.core.problem import Problem
from skilleval_action.core.settings import FILE_NAME, Settings
from skilleval_action.core.tree import SUBMODULE, Tree
from skilleval_action.skills import catalog, contents, frontmatter
from skilleval_action.suites import case_builder, discovery, raw_cases
from skilleval_action.suites.types import Case, Suite

MAX_DESCRIPTION = 1024
SHORTEST_COPY = 60
"""Characters. A shorter text is in a skill by chance, or as a fact that the skill teaches."""

NO_NAME = "the frontmatter has no `name`."
OTHER_NAME = "its `name` ({name}) is not its folder's. Agents differ in which they use."
LONG_DESCRIPTION = f"the description is longer than the {MAX_DESCRIPTION:,} characters allowed."
EMPTY_BODY = "there is nothing after the frontmatter."
NOT_LOADED = "{cause} {agents} would not load the skill."
NOT_EVERYWHERE = "{cause} As it is, {agents} would not load the skill."
DESCRIPTION_LOST = " Claude Code loads it with no description, so it never picks it by itself."
UNFOLLOWED = (
    "it names a folder ({folder}) of which no file is taken as part of the skill. If the skill "
    "reads it, list it in `depends_on`."
)
ABSENT_SUBMODULE = (
    "the skill uses a submodule ({folder}) that is not checked out. Run `git submodule update "
    "--init`, or give actions/checkout `submodules: recursive`."
)
NO_SUCH_EVALS = "suite.evals: `{pattern}` names no eval file."
COPIED = "its {what} is copied into the skill, so it measures recall of that text."

_EXPECTED_AS_CLAIM = case_builder.MATCHES_EXPECTED.format(text="")


def about(case: Case, message: str, *, error: bool = False) -> Problem:
    level: Literal["error", "warning"] = "error" if error else "warning"
    message = f"{raw_cases.label(case.id, case.split)}: {message}"
    return Problem(level=level, file=case.file, line=case.line, case=case.id, message=message)


def _line(text: str, position: int) -> int:
    return text.count("\n", 0, max(position, 0)) + 1


def _unusual(text: str, header: frontmatter.Frontmatter, skill: str) -> Iterator[tuple[str, int]]:
    folder = posixpath.basename(skill)
    if not header.name and not header.error:
        yield NO_NAME, 1
    elif header.name and skill != "." and header.name != folder:
        message = OTHER_NAME.format(name=header.name[:100])
        yield message, _line(text, text.find("\nname:") + 1)
    if len(header.description) > MAX_DESCRIPTION:
        yield LONG_DESCRIPTION, _line(text, text.find("\ndescription:") + 1)
    if not header.body.strip():
        yield EMPTY_BODY, 1


def _main_file(tree: Tree, skill: str, settings: Settings) -> list[Problem]:
    path = catalog.main_file(skill)
    try:
        text = documents.decode(data := tree.file(path).data)
    except InputError as error:
        line = documents.line_of(error)
        return [Problem(level="error", file=path, message=str(error), line=line)]
    header = frontmatter.read(data.decode())
    unusual = _unusual(text, header, skill)
    found = [Problem(level="warning", file=path, message=says, line=line) for says, line in unusual]
    kinds = sorted({agent.kind for agent in settings.agent})
    if not any(map(header.loads_in, kinds)):
        message = NOT_LOADED.format(cause=header.flaw, agents=" and ".join(kinds))
        found.append(Problem(level="error", file=path, message=message, line=header.line))
    elif refusing := header.refused_by:
        message = NOT_EVERYWHERE.format(cause=header.flaw, agents=", ".join(refusing))
        message += "" if header.has_usable_description else DESCRIPTION_LOST
        found.append(Problem(level="warning", file=path, message=message, line=header.line))
    return found


def _out_of_reach(tree: Tree, skill: str, suite: Suite, settings: Settings) -> Iterator[Problem]:
    """Warn of what the skill refers to and its sessions will not have."""
    found = contents.find(tree, skill, settings, suite.files)
    for folder, file in sorted(found.unfollowed.items()):
        yield Problem(level="warning", file=file, message=UNFOLLOWED.format(folder=folder))
    main = catalog.main_file(skill)
    for real in sorted(set(found.files.values())):
        if tree.with_submodules.entries[real].mode == SUBMODULE:
            yield Problem(level="warning", file=main, message=ABSENT_SUBMODULE.format(folder=real))


def _folded(text: str) -> str:
    text = text.lower().strip()
    return " ".join(text.split()) if "\n" in text or "  " in text else text


def _answers(case: Case) -> Iterator[tuple[str, str]]:
    for answer in case.good_answers:
        yield "known-good answer", answer
    for check in case.rubric.checks:
        if check.judged:
            yield "check", check.text.removeprefix(_EXPECTED_AS_CLAIM)
        elif check.expected_answer is not None:
            yield "expected answer", check.expected_answer
    yield "expected output", case.rubric.context.partition("\n")[2].partition("\n\n")[0]
    yield "prompt", case.task.prompt


def _copied(tree: Tree, skill: str, suite: Suite) -> Iterator[Problem]:
    own = (p for p in tree.under(skill) if p.endswith((".md", ".txt")) and p not in suite.files)
    no_tests = (p for p in own if not contents.TEST_FOLDER.match(p.removeprefix(f"{skill}/")))
    prose = filter(tree.is_file, no_tests)
    taught = _folded("\n".join(tree.file(path).text for path in prose)) if suite.cases else ""
    for case in suite.cases:
        for what, text in _answers(case):
            if len(text) >= SHORTEST_COPY and _folded(text) in taught:
                yield about(case, COPIED.format(what=what))
                break


def unmatched_patterns(tree: Tree, patterns: tuple[str, ...]) -> list[Problem]:
    errors = (NO_SUCH_EVALS.format(pattern=p) for p in patterns if not discovery.named_by(tree, p))
    return [Problem(level="error", file=FILE_NAME, message=message) for message in errors]


def problems(tree: Tree, skill_path: str, suite: Suite, settings: Settings) -> list[Problem]:
    """List the suite's own problems, and those of the skill."""
    found = [*_main_file(tree, skill_path, settings), *suite.problems]
    own = settings.overrides(skill_path)
    if own and own.suite.evals:
        found += unmatched_patterns(tree, own.suite.evals)
    elif not suite.files:
        found += unmatched_patterns(tree, settings.suite.evals)
    try:
        found += _copied(tree, skill_path, suite)
        if suite.files:
            found += _out_of_reach(tree, skill_path, suite, settings)
    except InputError as error:
        found.append(Problem(level="error", file=skill_path, message=str(error)))
    return found
