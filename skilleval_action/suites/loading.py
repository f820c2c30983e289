"""A skill's eval files as one suite. Bad input becomes problems, and is never raised."""

import contextlib
import posixpath
from collections import defaultdict
from collections.abc import Sequence

from skilleval_action.errors import InputError
from skilleval_action.settings import Settings, SuiteSettings
from skilleval_action.suites import cases, drafts, frontmatter, layouts, skills, values
from skilleval_action.suites.cases import Draft
from skilleval_action.suites.formats import hints
from skilleval_action.suites.model import Case, Problem, Suite
from skilleval_action.suites.source import Reading
from skilleval_action.suites.tree import Tree
from skilleval_action.text import count

UNKNOWN_KEY = "key `{key}` was not understood, and has no effect{where}."
UNSCORED = "a check of type `{type}` was not understood, and is not scored{where}."
UNCLEAR = (
    "a negative case has claims that positive cases have too, so it is unclear whether they "
    "must hold or fail. They are not scored{where}. Word them as what must be true."
)
NOTHING_RUNS = "none of the skill's cases can run, so nothing would be measured."


def start(tree: Tree, skill_path: str, eval_files: Sequence[str]) -> Reading:
    names = {posixpath.basename(skill_path)}
    with contextlib.suppress(InputError):  # Validation reports it.
        names.add(frontmatter.read(tree.file(f"{skill_path}/{skills.MAIN_FILE}").text).name)
    return Reading(tree, skill_path, frozenset(names - {"", "."}), frozenset(eval_files))


def _is_excluded(draft: Draft, settings: SuiteSettings) -> bool:
    tags = draft.fields.get("tags", ())
    return draft.id in settings.exclude_ids or any(tag in settings.exclude_tags for tag in tags)


def _not_understood(found: drafts.Drafts, built: list[Draft]) -> dict[str, list[Problem]]:
    """Warnings, by the key or check type that they are about."""
    keys: dict[tuple[str, str], list[int | None]] = defaultdict(list)
    checks: dict[tuple[str, str], list[int | None]] = defaultdict(list)
    for path, unknown in found.unknown_keys.items():
        keys.update({(path, key): [] for key in unknown})
    for draft in built:
        for key in dict.fromkeys(draft.unknown_keys):
            # In YAML a claim that holds a colon turns into a key.
            shown = (
                key[:80] if (" " not in key and len(key) < 40) or draft.split != "holdout" else "…"
            )
            keys[draft.source.path, shown].append(draft.line)
        unscored = values.listed(draft.fields.get("unscored"))
        for kind in {
            str(item.get("type"))[:80] if isinstance(item, dict) else "" for item in unscored
        }:
            checks[draft.source.path, kind].append(draft.line)
    warnings = defaultdict(list)
    for table, noun in ((keys, "key"), (checks, "check")):
        for (path, name), lines in sorted(table.items()):
            where = f" ({count(len(lines), 'case')})" if lines else ""
            message = UNKNOWN_KEY.format(key=name, where=where)
            if table is checks:
                form = UNCLEAR if name == hints.UNCLEAR_POLARITY else UNSCORED
                message = form.format(type=name, where=where)
            line = lines[0] if lines else None
            problem = Problem(level="warning", file=path, message=message, line=line)
            warnings[f"{noun} {name}"].append(problem)
    return warnings


def build(found: drafts.Drafts, settings: SuiteSettings) -> Suite:
    reading = found.reading
    built: list[tuple[Draft, Case | InputError]] = []
    for draft in found.cases:
        try:
            built.append((draft, cases.build(draft, settings.placeholders)))
        except InputError as error:
            built.append((draft, error))
    # Excluded cases are built too, since their fixtures are still no part of the skill.
    data = {path for path in reading.used if not layouts.is_main(path, reading.names)}
    built = [
        (draft, case)
        for draft, case in built
        if not _is_excluded(draft, settings)
        and (draft.source.path not in data or draft.source.path.endswith(".md"))
    ]
    groups: dict[str, list[Case]] = defaultdict(list)
    for draft, case in built:
        if isinstance(case, InputError):
            found.leave_out(draft, case)
        elif values.snake(str(draft.fields.get("eval_type"))) == "analyzer_regression":
            groups["ground_truth_cases"].append(case)
        else:
            groups["triggers" if case.task.mode == "trigger" else "cases"].append(case)
    warnings = _not_understood(found, [draft for draft, _ in built])
    problems = [
        problem
        for problem in found.problems
        if problem.file not in data
        or problem.file not in reading.eval_files
        or problem.file.endswith(".md")
    ]
    if found.skipped and not groups["cases"] and all(p.level == "warning" for p in problems):
        problems.append(Problem(level="error", file=found.skipped[0].file, message=NOTHING_RUNS))
    questions = (values.prose(source.top.get("benchmark_question")) for source in found.sources)
    return Suite(
        cases=tuple(groups["cases"]),
        triggers=tuple(groups["triggers"]),
        ground_truth_cases=tuple(groups["ground_truth_cases"]),
        skipped=tuple(found.skipped),
        problems=(*problems, *(problem for group in warnings.values() for problem in group)),
        not_understood=tuple(warnings),
        question=next(filter(None, questions), ""),
        files=reading.eval_files | reading.used,
    )


def load(tree: Tree, skill_path: str, eval_files: Sequence[str], settings: Settings) -> Suite:
    found = drafts.read(start(tree, skill_path, eval_files), eval_files)
    return build(found, settings.for_skill(skill_path).suite)
