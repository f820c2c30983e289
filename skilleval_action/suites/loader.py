"""A skill's eval files as one suite. Bad input becomes problems, and is never raised."""

import contextlib
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence

from skilleval_action.core.errors import InputError
from skilleval_action.core.problem import Problem
from skilleval_action.core.settings import Settings, SuiteSettings
from skilleval_action.core.text import count
from skilleval_action.core.tree import Tree, inside
from skilleval_action.skills import catalog, frontmatter
from skilleval_action.suites import case_builder, discovery, eval_paths, raw_cases
from skilleval_action.suites.case_builder import RawCase
from skilleval_action.suites.eval_file import Reading
from skilleval_action.suites.formats import implied_setup, skill_read_checks, unknown_keys
from skilleval_action.suites.loose_values import listed, prose, snake
from skilleval_action.suites.types import Case, Suite

UNKNOWN_KEY = "not understood, so with no effect: {names}."
UNSCORED = "not understood, so not scored: {names}."
JUDGED = "only a sentence, so the judge decides: {names}."
ABSENT = "a claim asks for a skill or a file that no session has, so it is not scored ({cases})."
FORCED = "the skill is forced, so a check on whether it was loaded is not scored ({cases})."
UNCLEAR = (
    "a negative case has claims that positive cases have too, so it is unclear whether they "
    "must hold or fail. They are not scored ({cases}). Word them as what must be true."
)
UNUSED_CHECKS = (
    "it looks like checks, but no case uses it, so none of them is scored. Move them into the "
    "cases' `assertions`."
)
HIDDEN = "(of a holdout case)"
NOTHING_RUNS = "none of the skill's cases can run, so nothing would be measured."


_WARNINGS = {"key": UNKNOWN_KEY, "check": UNSCORED, "type": JUDGED}
_OWN_WARNINGS = {
    implied_setup.UNCLEAR_POLARITY: UNCLEAR,
    skill_read_checks.ABSENT: ABSENT,
    skill_read_checks.FORCED: FORCED,
}
_NOUNS = {"key": "key", "check": "check type", "type": "check type"}


def start(tree: Tree, skill_path: str, eval_files: Sequence[str]) -> Reading:
    names = {posixpath.basename(skill_path)}
    with contextlib.suppress(InputError):  # Validation reports it.
        names.add(frontmatter.read(tree.file(f"{skill_path}/{catalog.MAIN_FILE}").text).name)
    return Reading(tree, skill_path, frozenset(names - {"", "."}), frozenset(eval_files))


def _is_excluded(raw: RawCase, settings: SuiteSettings, files: set[str]) -> bool:
    by_tag = any(tag in settings.exclude_tags for tag in raw.fields.get("tags", ()))
    return by_tag or raw.id in settings.exclude_ids or raw.source.path in files


def _left_out(raw: RawCase) -> Iterator[tuple[str, str]]:
    unscored = listed(raw.fields.get("unscored"))
    types = [str(check.get("type")) if isinstance(check, dict) else "" for check in unscored]
    # In YAML a claim that holds a colon turns into a key or a type, which can give a case away.
    hidden = raw.split == "holdout"
    unknown = [key for key in raw.unknown_keys if not unknown_keys.is_note(key)]
    unknown = [key for key in unknown if not (hidden and unknown_keys.is_runner_setting(key))]
    named = {"key": unknown, "check": types + raw.unscored_types, "type": raw.judged_types}
    for noun, names in named.items():
        yield from dict.fromkeys(
            (noun, HIDDEN if hidden and name not in _OWN_WARNINGS else name[:80]) for name in names
        )


def _not_understood(found: raw_cases.RawCases, read: list[RawCase]) -> list[str]:
    """List the keys and check types that were left out. Warn once for each kind in each file."""
    places: dict[tuple[str, str, str], list[int | None]] = defaultdict(list)
    for path, names in found.unknown_keys.items():
        places |= {("key", key[:80], path): [] for key in names if not unknown_keys.is_note(key)}
    for raw in read:
        odd = raw.unknown_keys or raw.judged_types or raw.unscored_types
        for noun, name in _left_out(raw) if odd or "unscored" in raw.fields else ():
            places[noun, name, raw.source.path].append(raw.line)
    grouped: dict[tuple[str, str], list[str]] = defaultdict(list)
    first: dict[tuple[str, str], int | None] = {}
    for (noun, name, path), lines in places.items():
        if noun == "key" and unknown_keys.is_runner_setting(name):
            continue
        cases = count(len(lines), "case")
        form = _OWN_WARNINGS[name].format(cases=cases) if name in _OWN_WARNINGS else _WARNINGS[noun]
        grouped[path, form].append(f"{_NOUNS[noun]} `{name}`" + (f" ({cases})" if lines else ""))
        first.setdefault((path, form), next(iter(lines), None))
    for (path, form), names in grouped.items():
        found.warn(path, form.format(names=", ".join(names)), first[path, form])
    return list(dict.fromkeys(f"{noun} {name}" for noun, name, _ in places))


def _built(raw: RawCase, settings: SuiteSettings) -> Case | InputError:
    try:
        return case_builder.build(raw, settings.placeholders)
    except InputError as error:
        return error


def _mistaken_for_suites(reading: Reading) -> set[str]:
    """Select the files that were found as suites, and turn out to be another suite's fixtures."""
    return {
        path
        for path in reading.used & reading.eval_files
        if not eval_paths.is_main(path, reading.names)
        and posixpath.basename(path) not in eval_paths.PROMPT_FILES
    }


def _not_read(found: raw_cases.RawCases) -> list[Problem]:
    """Warn of each of the skill's eval folders and files that has cases in no known format."""
    reading = found.reading
    read = reading.eval_files | reading.used
    stems = {posixpath.splitext(path)[0] for path in read}
    places = discovery.own_eval_folders(reading.tree, reading.skill)
    if found.sources or found.problems:
        unread = (
            path
            for folder in places
            for path in reading.tree.under(folder)
            if posixpath.splitext(path)[0] not in stems
            and eval_paths.suggests_cases(path.removeprefix(f"{reading.skill}/"), reading.names)
        )
        places = sorted(unread)[:1]
    else:
        places = places or sorted(reading.eval_files)[:1]
    places += [
        path
        for path in reading.tree.under(reading.skill)
        if eval_paths.is_prose_suite(path.removeprefix(f"{reading.skill}/"))
        and posixpath.splitext(path)[0] not in stems
        and not any(inside(path, place) for place in places)
    ]
    return [Problem(level="warning", file=p, message=discovery.NOT_UNDERSTOOD) for p in places]


def _warn_of_unused_checks(found: raw_cases.RawCases) -> None:
    """Warn of each file such as graders.json that lies beside an eval file and was not read."""
    known = found.reading.used | {source.path for source in found.sources}
    known |= {problem.file for problem in found.problems}
    beside = {source.beside(name) for source in found.sources for name in eval_paths.CHECK_FILES}
    for path in sorted(filter(None, beside - known)):
        found.warn(path, UNUSED_CHECKS)


def build(found: raw_cases.RawCases, settings: SuiteSettings) -> Suite:
    # Excluded cases are built too, since their fixtures are still no part of the skill.
    built = [(raw, _built(raw, settings)) for raw in found.cases]
    mistaken = _mistaken_for_suites(found.reading)
    built = [(r, c) for r, c in built if not _is_excluded(r, settings, mistaken)]
    graded, triggers, without_model, faulty = list[Case](), list[Case](), [], []
    for raw, case in built:
        if isinstance(case, InputError):
            faulty.append((raw, case))
        elif snake(str(raw.fields.get("eval_type"))) == "analyzer_regression":
            without_model.append(case)
        else:
            (triggers if case.task.mode == "trigger" else graded).append(case)
    found.leave_out(faulty)
    left_out = _not_understood(found, [raw for raw, _ in built])
    _warn_of_unused_checks(found)
    problems = [p for p in found.problems if p.file not in mistaken]
    problems += _not_read(found)
    is_empty = not (graded or triggers)
    if found.skipped and is_empty and all(problem.level == "warning" for problem in problems):
        problems.append(Problem(level="error", file=found.skipped[0].file, message=NOTHING_RUNS))
    questions = (prose(source.top.get("benchmark_question")) for source in found.sources)
    return Suite(
        cases=tuple(graded),
        triggers=tuple(triggers),
        ground_truth_cases=tuple(without_model),
        skipped=tuple(found.skipped),
        problems=tuple(problems),
        not_understood=tuple(left_out),
        question=next(filter(None, questions), ""),
        files=found.reading.eval_files | found.reading.used,
    )


def load(tree: Tree, skill_path: str, eval_files: Sequence[str], settings: Settings) -> Suite:
    found = raw_cases.read(start(tree, skill_path, eval_files), eval_files)
    return build(found, settings.for_skill(skill_path).suite)
