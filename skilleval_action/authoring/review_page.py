"""The page on which a person reads a suite's inputs before anything is run."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from skilleval_action.authoring import secret_detection
from skilleval_action.authoring.working_copy import WorkingCopy
from skilleval_action.core.content import File
from skilleval_action.core.text import count, printable
from skilleval_action.report.escaping import plain
from skilleval_action.suites.types import Case

PATH = "evals/inputs.md"
MARKER = "<!-- Written by `skilleval new --review`. Edit the suite, not this page. -->"
ENOUGH_CASES = 20
MAX_FIXTURE_BYTES = 2_000

QUESTIONS = """\
Ask of each case:

- Would a real user send this?
- Is all that the checks demand stated or implied by the request?
- Would two people who know the subject grade an answer alike?
- If it is meant to be hard, does it say why?"""
TOO_FEW = f"Aim for {ENOUGH_CASES} to 60 cases: with fewer, noise hides all but large changes."
WITHHELD = "Not shown: it holds what looks like a secret."
WRITTEN = "Inputs to review: {path}"
HAS_SECRETS = "Warning: the suite holds what looks like a secret. That page says in which cases."
NOT_OURS = "{path} was not written by skilleval, so it is left alone. Move it to get a review page."
HIDDEN = "Not shown: {inputs}."


def source_kind(case: Case) -> str:
    """Return the first word of the case's source, such as `ticket` for "Ticket #12"."""
    word = re.search(r"[^\W\d_]+", case.source)
    return word[0].lower() if word else ""


def write(working: WorkingCopy, *, create: bool = True) -> str:
    """Brings the page up to date, and returns what to tell the user."""
    path = working.in_skill(PATH)
    old = working.read(path)
    if old is None and not create:
        return ""
    if old is not None and MARKER not in old.partition("\n")[0]:
        return NOT_OURS.format(path=path)
    page = _render(working)
    working.write(path, page)
    return "\n".join([WRITTEN.format(path=path), *[HAS_SECRETS] * (WITHHELD in page)])


def _render(working: WorkingCopy) -> str:
    suite, environ = working.suite, working.environ
    cases = [case for case in suite.cases if case.split != "holdout"]
    triggers = [case for case in suite.triggers if case.split != "holdout"]
    blocks = [MARKER, f"# Inputs of {plain(working.name)}"]
    sources = Counter(source_kind(case) or "not stated" for case in cases)
    by_source = ", ".join(f"{kind} {number}" for kind, number in sources.most_common())
    blocks.append(count(len(cases), "case") + (f". By source: {by_source}." if cases else "."))
    if held_out := len(suite.cases) + len(suite.triggers) - len(cases) - len(triggers):
        blocks.append(HIDDEN.format(inputs=count(held_out, "holdout input")))
    if len(suite.cases) < ENOUGH_CASES:
        blocks.append(TOO_FEW)
    blocks.append(QUESTIONS)
    for case in cases:
        withheld = [f"## Case {plain(case.id)}", WITHHELD]
        blocks += withheld if _has_secret(case, environ) else _case(case)
    for title, wanted in (("Should trigger", True), ("Should not trigger", False)):
        if queries := [_query(case, environ) for case in triggers if case.should_trigger is wanted]:
            blocks += [f"## {title}", "\n".join(queries)]
    return printable("\n\n".join(blocks)) + "\n"


def _has_secret(case: Case, environ: Mapping[str, str]) -> bool:
    texts = [case.name, case.source, case.why_hard, *case.tags, *case.task.prior_turns]
    texts += [case.task.prompt, *(check.text for check in case.rubric.checks)]
    texts += [file.text for file in case.task.fixtures.values() if _is_shown(file)]
    return secret_detection.found_in("\n".join(texts), environ)


def _is_shown(file: File) -> bool:
    return len(file.data) <= MAX_FIXTURE_BYTES and b"\0" not in file.data


def _case(case: Case) -> Iterator[str]:
    yield f"## Case {plain(case.id)}" + (f": {plain(case.name)}" if case.name else "")
    facts = {
        "Source": case.source or "not stated",
        "Why it is hard": case.why_hard or "not stated",
        "Tags": ", ".join(case.tags),
        "Split": "" if case.split == "dev" else case.split,
    }
    yield "\n".join(f"- **{label}:** {plain(fact)}" for label, fact in facts.items() if fact)
    yield from map(_fenced, (*case.task.prior_turns, case.task.prompt))
    for path, file in case.task.fixtures.items():
        if not _is_shown(file):
            yield f"File {plain(path)}: {count(len(file.data), 'byte')}, not shown."
        else:
            yield from (f"File {plain(path)}:", _fenced(file.text))
    yield "Checks:"
    yield "\n".join(
        f"- {plain(check.text)}" + (" (hard)" if check.hard else "") for check in case.rubric.checks
    )


def _query(case: Case, environ: Mapping[str, str]) -> str:
    if _has_secret(case, environ):
        return f"- {WITHHELD}"
    return f"- {plain(case.task.prompt)}" + (f" ({plain(case.source)})" if case.source else "")


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text.rstrip()}\n{fence}"
