"""What a path alone says of an eval file."""

import posixpath
import re

from skilleval_action.core import documents

SPLIT_FILE = "split.json"
SPLIT_FILES = [f"{name}.{end}" for name in ("split", "splits") for end in ("json", "yaml", "yml")]
KNOWN_ANSWERS_FILE = "known-answers.json"
EVAL_FOLDER = re.compile(r"\.?(?:[\w-]+[-_])?eval(?:s|uations?)?")
TEST_FOLDER = re.compile(r"tests?|testing|tasks|benchmarks?|test[-_](?:prompts|cases|scenarios)")
PROMPT_FILES = ("prompt.md", "prompt.txt", "task.md")
RUBRIC_FILES = ("rubric.md", "criteria.md", "scenario.md", "expected.md")
CHECK_FILES = [f"{n}.{end}" for n in ("graders", "assertions") for end in ("json", "yaml", "yml")]
CASE_FILES = frozenset({"case.yaml", "case.yml", "criteria.json", *PROMPT_FILES})
"""A folder with one of these is one case."""

_DATA_FOLDER = re.compile(
    r"[\w-]*fixtures?_*|files|inputs|outputs?|expected|testdata|graders|mocks|node_modules"
    r"|[\w-]*results|runs|reports?|iteration[-_]?\d+|[\w-]*workspaces?|with(?:out)?_skill"
    r"|\d{4}-?\d\d-?\d\d.*|\.github|skilleval-report"
)
_DATA_AMONG_EVALS = re.compile(
    r"(?:(?:run|eval|test|skill)[-_])?"
    r"(?:samples?|snapshots?|artifacts?|transcripts?|logs|backups?|archived?)"
    r"|(?:mock|sample|fake|dummy)[-_][\w-]+|old|baselines|notes|templates?|scaffolds?|src|run[-_]?\d+"
)
_COPY = re.compile(
    r".+(?:[-_. ](?:copy(?: \d+)?|bak|orig)|\.(?:old|backup|example|sample|template)| \(\d+\))"
    r"|evals[-_](?:old|backup|example|sample|template)"
)
_DATA_FILE = re.compile(
    r"splits?|known-answers|benchmark|grading.*|timing|eval_metadata|evals-snapshot|summary|report"
    r"|feedback|history|metrics|(?:.*[-_.])?(?:results?|schema|baseline|config|lock)|package"
    r"|tsconfig|hillclimb|\..*"
)
_MAIN_STEM = re.compile(r"evals?|cases|promptfooconfig|.+[-_.]evals?")
_EVAL_STEM = re.compile(r"evals[-_.].+|(?:eval|train|validation)_queries|.*trigger.*")
_TEST_STEM = re.compile(
    r"(?:.+[-_.])?(?:tests?|testcases|eval|evaluations?|benchmarks?|regression)(?:[-_.].+)?", re.I
)
_CASES_STEM = re.compile(r"(?:.+[-_.])?(?:prompts|queries|cases|scenarios|golden)(?:[-_.].+)?")
_PROSE_SUITE = re.compile(
    r"(?:(?:tests?|testing)/(?:prompts|scenarios|cases|[\w-]*triggers?)"
    r"|(?:(?:tests?|testing|evals?|evaluations)/)?"
    r"(?:evals|(?:test|eval|trigger)[-_](?:prompts|queries|scenarios|cases|tests)))"
    r"\.(?:md|txt|toml|xml|tsv)",
    re.IGNORECASE,
)
_OUTPUT_TESTS = re.compile(r"(?:^|/)evals?/output/[^/]+$")
_ABOUT_SKILLS = re.compile(r"skill|trigger|routing|prompts|scenarios")
_AFFIX = re.compile(r"^(?:evals?|triggers?)[-_.]|(?:[-_.](?:evals?|triggers?|tests?|cases))+$")


def stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def without_affix(name: str) -> str:
    """Turn `sql-review-evals` into `sql-review`."""
    return _AFFIX.sub("", name)


def skill_name(path: str) -> str:
    """Take a skill's name from the path of its folder or its SKILL.md."""
    return posixpath.basename(path.removesuffix("SKILL.md").rstrip("/"))


def first_eval_folder(folders: list[str]) -> int:
    """Find the index of the first name that is an eval folder's, or else the list's length."""
    return next((at for at, f in enumerate(folders) if EVAL_FOLDER.fullmatch(f)), len(folders))


def is_named_as_evals(path: str) -> bool:
    name = stem(path)
    named = _MAIN_STEM.fullmatch(name) or _EVAL_STEM.fullmatch(name)
    return bool(named) or posixpath.basename(path) in CASE_FILES


def suggests_cases(path: str, skill_names: frozenset[str]) -> bool:
    """Whether a path from the skill's folder, of any file type, suggests a suite or a case."""
    as_data = f"{posixpath.splitext(path)[0]}.json"
    named = posixpath.basename(path) in PROMPT_FILES or (
        _MAIN_STEM.fullmatch(stem(path)) and path.endswith((".md", ".txt", ".csv", ".toml", ".xml"))
    )
    return bool(named) and may_hold_cases(as_data, skill_names)


def is_prose_suite(path: str) -> bool:
    """Whether a path from the skill's folder names test prompts, in a type that is not read."""
    return bool(_PROSE_SUITE.fullmatch(path))


def is_named_as_test_cases(path: str) -> bool:
    return bool(_TEST_STEM.fullmatch(stem(path)) and _CASES_STEM.fullmatch(stem(path)))


def may_be_skill_data(path: str) -> bool:
    """Whether a name such as prompts.json fits what a skill works with, as well as its tests."""
    return not (is_named_as_evals(path) or _TEST_STEM.fullmatch(stem(path)))


def is_among_output(path: str) -> bool:
    """Whether a file is in evals/output/, which may hold tests of output or what a run put out."""
    return bool(_OUTPUT_TESTS.search(path))


def is_main(path: str, names: frozenset[str]) -> bool:
    """Whether a file is named as a suite's only file usually is."""
    name = stem(path)
    about = re.sub(r"[-_.]evals?$", "", name)
    return name in names or bool(_MAIN_STEM.fullmatch(name) and (about == name or about in names))


def may_hold_cases(path: str, skill_names: frozenset[str]) -> bool:
    """Whether a path, from its skill or else the root, is not that of a fixture, result or copy."""
    *folders, name = path.split("/")
    if not name.endswith(documents.SUFFIXES) and name not in PROMPT_FILES:
        return False
    if any(_DATA_FOLDER.fullmatch(folder) and folder not in skill_names for folder in folders):
        return False
    # A folder that is itself one case may have any name.
    among = folders[first_eval_folder(folders) + 1 : -1 if name in CASE_FILES else None]
    if any(_DATA_AMONG_EVALS.fullmatch(folder) and folder not in skill_names for folder in among):
        return False
    plain = stem(name)
    return plain in skill_names or not (_DATA_FILE.fullmatch(plain) or _COPY.fullmatch(plain))


def holds_cases(path: str, skill: str | None, skill_names: frozenset[str]) -> bool | None:
    """Whether a file in `skill`, or in none, holds cases. None if only its content can tell."""
    local = path.removeprefix(f"{skill}/")
    if not may_hold_cases(local, skill_names):
        beside = local.replace("/output/", "/")
        return None if is_among_output(local) and holds_cases(beside, ".", skill_names) else False
    folders, named = local.split("/")[:-1], is_named_as_evals(path)
    places = folders[:1] if skill else folders  # In a skill, references/evals/ is ordinary content.
    if any(map(EVAL_FOLDER.fullmatch, places)):
        return True
    if path.endswith(PROMPT_FILES):
        return False
    if any(map(TEST_FOLDER.fullmatch, places)):
        last = folders[-1]
        likely = named or last in skill_names or _ABOUT_SKILLS.search(last)
        if likely or TEST_FOLDER.fullmatch(last) or is_named_as_test_cases(path):
            return (named and stem(path).startswith("eval")) or None
    elif named and not (skill and folders):
        return (bool(skill) and stem(path) in ("eval", "evals")) or None
    elif not (skill and folders):
        hinted = _TEST_STEM.fullmatch(stem(path)) or _CASES_STEM.fullmatch(stem(path))
        return None if hinted and (not folders or is_named_as_test_cases(path)) else False
    return False
