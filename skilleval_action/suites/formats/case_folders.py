"""A folder for each case, with the prompt in one text file and the criteria in another."""

import re
from typing import Any

from skilleval_action.core import documents
from skilleval_action.core.documents import CannotRun
from skilleval_action.core.errors import InputError
from skilleval_action.core.tree import Tree, parent
from skilleval_action.suites import eval_paths, loose_values
from skilleval_action.suites.eval_file import EvalFile
from skilleval_action.suites.formats import evals_json
from skilleval_action.suites.loose_values import Fields, extend, listed, paragraphs, texts

SEVERAL_RUNS = "its task.md has several prompts. Give each its own folder."
SETUP_IN_WORDS = "its task.md describes a set-up, and there is no fixture/ folder beside it."

SETS_FILE = "skill-sets.yaml"
"""The configurations that the case is run in, each with its skills and servers."""
WORKSPACES = ("input", "inputs", "context", "fixture", "fixtures", "files")
TOP_KEYS: frozenset[str] = frozenset()
entries = evals_json.one_case

_HEADING = re.compile(r"^#{1,6} +(.*)\n?", re.MULTILINE)
_PROMPT_HEADING = re.compile(r"(?:user )?prompt\b")
_QUOTED = re.compile(r'(["`])((?:(?!\1).)*+)\1(?:\s*\(.*\))?', re.DOTALL)
"""A prompt in quotes, and perhaps a remark on it in brackets."""
_SERVER = re.compile(r"\b[Tt]he `?([\w-]+)`? MCP server is connected")
_ITEM = re.compile(r"^(?:[-*+]|\d+[.)]) +(?:\[[ xX]\] +)?(.*(?:\n+[ \t]+\S.*)*)", re.MULTILINE)
_CRITERIA_HEADINGS = ("criteri|rubric|checklist", "expect")


def _skill_sets(data: Any) -> list[Fields]:
    stated = listed(loose_values.fields(data, SETS_FILE).get("sets"))
    return [loose_values.fields(item, "sets") for item in stated]


def stated_skills(tree: Tree, path: str) -> Fields:
    """Read which skills a case folder tests, as a suite's top-level keys."""
    if (sets := f"{parent(path)}/{SETS_FILE}") not in tree.entries:
        return {}
    try:
        found = _skill_sets(documents.parse(sets, tree.file(sets).data))
    except InputError:
        return {}
    return {"skills": [skill for item in found for skill in listed(item.get("skills"))]}


def sections(text: str) -> list[tuple[str, str]]:
    """Split Markdown into headings, in lower case, each with the text below it."""
    before, *rest = _HEADING.split(text)
    return [("", before), *zip(map(str.lower, rest[::2]), rest[1::2], strict=True)]


def _claims(rubric: str) -> list[str]:
    """Find the list items under the heading that names the criteria, or else those under none."""
    parts = sections(rubric)
    for wanted in _CRITERIA_HEADINGS:
        named = [body for heading, body in parts if re.search(wanted, heading)]
        if items := [item for body in named for item in _ITEM.findall(body)]:
            return items
    # Under other headings a list may be of faults, so the judge gets the text whole.
    return _ITEM.findall(rubric) if len(parts) <= 2 else []


def workspace(source: EvalFile) -> list[Fields]:
    """List the entries of `files` that make the case's input folder the workspace."""
    return [source.file_entry(".", path) for path in map(source.beside, WORKSPACES) if path]


def task(text: str, source: EvalFile) -> Fields:
    """Read a task.md as a case's keys, and keep its expected behaviour from the agent."""
    parts = sections(text)
    prompts = [body.strip() for heading, body in parts if _PROMPT_HEADING.match(heading)]
    if not prompts or not any(heading.startswith("expected") for heading, _ in parts):
        return {"prompt": text}
    if len(prompts) > 1:
        raise CannotRun(SEVERAL_RUNS)
    quoted = _QUOTED.fullmatch(prompts[0])
    case: Fields = {"prompt": quoted[2] if quoted else prompts[0], "judge_context": text}
    extend(case, "files", workspace(source))
    setup = "".join(body for heading, body in parts if heading.startswith("setup")).strip()
    if servers := _SERVER.findall(setup):
        case |= {"needs": {"mcp_servers": servers}, "context": setup}
    elif setup and "files" not in case:
        raise CannotRun(SETUP_IN_WORDS)
    return case


def _configuration(source: EvalFile) -> Fields:
    """Read the case's keys from the first configuration that has this skill."""
    path = source.beside(SETS_FILE)
    for item in _skill_sets(source.document(path)) if path else ():
        skills = texts(item.pop("skills", None), "skills")
        others = [s for s in skills if eval_paths.skill_name(s) not in source.names]
        if others == skills:
            continue
        item.pop("name", None)
        extend(item, "other_skills", others)
        if servers := loose_values.mapping(item.pop("mcp_servers", None), "mcp_servers"):
            item["needs"] = {"mcp_servers": list(servers)}
        if "extra_prompt" in item:
            item["prompt_suffix"] = item.pop("extra_prompt")
        return item
    return {}


def matches(data: Any) -> bool:
    """Match no document: such a case is known by its files' names."""
    return False


def translate(entry: Any, source: EvalFile) -> Fields:
    paths = filter(None, map(source.beside, eval_paths.RUBRIC_FILES))
    rubric = paragraphs(*map(source.text, paths))
    case = _configuration(source) | {"prompt": source.text(source.path).strip()}
    if claims := [" ".join(claim.split()) for claim in _claims(rubric) if claim.strip()]:
        case |= {"assertions": claims, "judge_context": rubric}
    else:
        case["expected_output"] = rubric
    extend(case, "files", workspace(source))
    return evals_json.normalise(case, source)
