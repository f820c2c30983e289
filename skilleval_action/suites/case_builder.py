"""Builds a `Case` from a case as the native format writes it."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter, ValidationError

from skilleval_action.checks.base import BaseCheck
from skilleval_action.checks.claim import Claim
from skilleval_action.checks.registry import BY_TYPE, Check
from skilleval_action.core.content import File
from skilleval_action.core.documents import CannotRun, DocumentError
from skilleval_action.core.errors import InputError
from skilleval_action.skills import frontmatter
from skilleval_action.suites import (
    commit_dates,
    fixtures,
    loose_values,
    native_format,
    prompts,
    types,
)
from skilleval_action.suites.eval_file import EvalFile
from skilleval_action.suites.formats import skill_read_checks, unknown_keys

EXPECTED = "The expected output, as the case's author describes it:\n{text}"
MATCHES_EXPECTED = "The response does what this describes: {text}"
EMPTY_PROMPT = "`prompt` is empty."
NO_CHECKS = "it has no check that can be scored. Add `assertions` or `expected_output`."
NO_WEIGHT = "its checks' weights must be 0 or more, and not all 0."
UNRESOLVED = "its prompt has a placeholder with no value. Set it in [suite.placeholders]"
NO_SET_UP = (
    "its set-up was not understood, or names no folder in the repository. State it in `files` or "
    "`setup`, or move the key under `metadata`"
)
BAD_STUB = "a stub's name must be a program's name, without a folder"
BAD_TOOL = "a name in `tool_stubs` must be such as `mcp__tracker__create_issue`"
NO_REPLIES = "a tool in `tool_stubs` has no `replies`"
NOT_A_SKILL = "one of `other_skills` has no SKILL.md"

CHECK_NOTES = frozenset({"id", "name", "metadata", "written_type"})
_SCRIPT = re.compile(r"(?<![\w./-])[\w./-]+\.(?:py|sh|[mc]?js|ts|rb|pl)\b")
_MCP_TOOL = re.compile(r"mcp__([\w-]+?)__([\w.-]+)", re.ASCII)
_CHECK: TypeAdapter[Check] = TypeAdapter(Check)
_FILES: TypeAdapter[tuple[native_format.FileEntry, ...]] = TypeAdapter(native_format.FileEntries)
_NOT_FOR_GRADERS = {"assertions", "files", "git", "stubs", "other_skills", "split", "tags"}
_NOT_FOR_GRADERS |= {"good_answers", "bad_answers", "tool_stubs"}
_NO_NEEDS = types.Needs()


@dataclass
class RawCase:
    """A case in the native format, and where it was read."""

    source: EvalFile
    line: int | None
    fields: loose_values.Fields
    id: str = ""
    split: types.Split | None = None
    split_file: str = ""
    presumed_holdout: bool = False
    """No file gives it a split, and it may be a holdout case that was reworded."""
    fault: InputError | None = None
    """Why it could not be translated."""
    known_answers: Mapping[str, list[str]] = field(default_factory=dict)
    """More good and bad answers, from known-answers.json."""
    unknown_keys: list[str] = field(default_factory=list)
    judged_types: list[str] = field(default_factory=list)
    """The types of its checks that hold only a sentence, which the judge gets."""
    unscored_types: list[str] = field(default_factory=list)
    """Why checks that were understood are still not scored."""


def check_entries(
    check: loose_values.Fields, source: EvalFile
) -> tuple[native_format.FileEntry, ...]:
    """List a check's own files: those that it states, or else the scripts that it names."""
    if "files" in check:
        return _FILES.validate_python(check["files"])
    named = _SCRIPT.findall(loose_values.text(check.get("command"), "command"))
    found = {name: source.find(name, source.reading.skill, source.folder) for name in named}
    return tuple(
        native_format.FileEntry(path=name, source=source.from_skill(path))
        for name, path in found.items()
        if path and ".." not in name and fixtures.TEST_FOLDER.search(source.from_skill(path))
    )


def takes(check: loose_values.Fields, key: str) -> bool:
    """Whether the type of a written check has this key."""
    return key in BY_TYPE.get(check.get("type", ""), BaseCheck).model_fields


def _check(written: Any, raw: RawCase, placeholders: Mapping[str, str]) -> Check:
    if isinstance(written, str):
        return Claim(text=prompts.fill(written, placeholders))
    check = {"type": "claim", **written}
    if takes(check, "files"):
        entries = check_entries(check, raw.source)
        command = loose_values.text(check.get("command"), "command")
        check["files"] = fixtures.place(entries, command, raw.source, by_arm=False).files
    if takes(check, "case") and "case" not in check:
        case = native_format.Case.model_validate(raw.fields)
        stated = case.model_dump(mode="json", exclude_defaults=True, exclude=_NOT_FOR_GRADERS)
        check["case"] = stated | {"id": raw.id}
    if "text" not in check and not (cls := BY_TYPE.get(check["type"], BaseCheck)).judged:
        check["text"] = cls.describe(check)
    for key in ("text", "value") if placeholders else ():
        if isinstance(check.get(key), str):
            check[key] = prompts.fill(check[key], placeholders)
    try:
        built = _CHECK.validate_python(check)
    except ValidationError as error:
        raise DocumentError(
            f"in a `{check['type']}` check, {native_format.fault(error, skip=1)}"
        ) from None
    raw.unknown_keys += sorted(check.keys() - built.__dict__.keys() - CHECK_NOTES)
    if "written_type" in check:
        raw.judged_types.append(str(check["written_type"]))
    if cause := built.load_error():
        raise DocumentError(cause)
    return built


def _is_settled_by_forcing(check: Check) -> bool:
    return check.asks_if_fired and (check.negate or check.skill_only)


def _rubric(
    case: native_format.Case, raw: RawCase, placeholders: Mapping[str, str], mode: types.Mode
) -> types.Rubric:
    checks = [_check(written, raw, placeholders) for written in case.assertions]
    if mode == "forced" and any(map(_is_settled_by_forcing, checks)):
        raw.unscored_types.append(skill_read_checks.FORCED)
        checks = [check for check in checks if not _is_settled_by_forcing(check)]
    checks = [
        check.model_copy(update={"skill_only": True}) if check.asks_if_fired else check
        for check in checks
    ]
    expected = prompts.fill(case.expected_output, placeholders).strip()
    if not checks and expected:
        checks, expected = [Claim(text=MATCHES_EXPECTED.format(text=expected))], ""
    if not checks and case.eval_type != "analyzer_regression":
        raise CannotRun(NO_CHECKS)
    weights = [check.weight for check in checks]
    if weights and not (min(weights) >= 0 and 0 < sum(weights) < float("inf")):
        raise DocumentError(NO_WEIGHT)
    context = loose_values.paragraphs(
        expected and EXPECTED.format(text=expected), case.judge_context
    )
    return types.Rubric(checks=tuple(checks), context=context, instructions=case.judge_instructions)


def _other_skill(name: str, source: EvalFile) -> tuple[str, dict[str, File]]:
    folder = source.find(name.removesuffix("SKILL.md"))
    walked = source.reading.tree.walk(folder) if folder else {}
    files = {
        path: source.reading.file(real)
        for seen_at, real in walked.items()
        if not fixtures.TEST_FOLDER.match(path := seen_at.removeprefix(f"{folder}/"))
    }
    if "SKILL.md" not in files:
        raise DocumentError(NOT_A_SKILL, quote=name)
    return frontmatter.read(files["SKILL.md"].text).name or posixpath.basename(name), files


def _tool_stubs(case: native_format.Case, source: EvalFile) -> dict[str, dict[str, types.ToolStub]]:
    servers: dict[str, dict[str, types.ToolStub]] = {}
    for name, stub in (case.tool_stubs or {}).items():
        if not (found := _MCP_TOOL.fullmatch(name)):
            raise DocumentError(BAD_TOOL, quote=name)
        if not stub.replies:
            raise DocumentError(NO_REPLIES, quote=name)
        source.reading.spend(sum(len(canned.reply) for canned in stub.replies))
        servers.setdefault(found[1], {})[found[2]] = types.ToolStub(**stub.model_dump())
    return servers


def _workspace(case: native_format.Case, source: EvalFile) -> loose_values.Fields:
    """Build the task's git history, stubs and other skills."""
    stated: loose_values.Fields = {}
    if case.git:
        ages = commit_dates.ages([commit.date for commit in case.git.history])
        history = tuple(
            types.Commit(
                message=commit.message,
                files=fixtures.place(commit.files, "", source, by_arm=False).files,
                age=age,
            )
            for commit, age in zip(case.git.history, ages, strict=True)
        )
        stated["git"] = types.GitWorkspace(**dict(case.git) | {"history": history})
    for name, stub in (case.stubs or {}).items():
        if not re.fullmatch(r"\w[\w.+-]*", name):
            raise DocumentError(BAD_STUB, quote=name)
        entries = [native_format.FileEntry(path=name, source=stub.source)] if stub.source else []
        program = fixtures.place(entries, "", source, by_arm=False).files.get(name)
        if stub.script:
            shebang = "" if stub.script.startswith("#!") else "#!/bin/sh\n"
            program = File(data=f"{shebang}{stub.script}".encode(), executable=True)
        stated.setdefault("stubs", {})[name] = types.Stub(
            stdout=stub.stdout, exit_code=stub.exit_code, program=program
        )
    if case.tool_stubs:
        stated["tool_stubs"] = _tool_stubs(case, source)
    if case.other_skills:
        stated["other_skills"] = dict(_other_skill(name, source) for name in case.other_skills)
    return stated


def _is_trigger(case: native_format.Case) -> bool:
    graded = case.assertions or case.expected_output
    return case.eval_type == "routing_trigger" or (case.should_trigger is not None and not graded)


def user_turns(case: native_format.Case, placeholders: Mapping[str, str]) -> list[str]:
    turns = [*case.prior_turns, case.prompt]
    return turns if case.verbatim else [prompts.fill(turn, placeholders) for turn in turns]


def _task(
    case: native_format.Case, source: EvalFile, placeholders: Mapping[str, str]
) -> types.Task:
    source.reading.spend(len(case.prompt))
    turns = user_turns(case, placeholders)
    mode: types.Mode = "forced"
    if _is_trigger(case):
        mode = "trigger"
    elif case.should_trigger is False:
        mode = "installed"
    else:
        bare = [prompts.without_invocation(turn, source.names) for turn in turns]
        mode = "installed" if case.eval_type == "blind_e2e" and bare == turns else "forced"
        turns = bare
    placed = fixtures.Placed()
    if case.files:
        placed = fixtures.place(case.files, "\n".join(turns), source)
    if case.inline_files:
        source.reading.spend(sum(len(file.data) for file in placed.files.values()))
    all_text = "\n".join((case.user, case.preamble, case.context, *case.prior_turns, case.prompt))
    if not case.verbatim and (missing := prompts.unresolved(all_text, placeholders)):
        raise CannotRun(UNRESOLVED, quote=", ".join(missing))
    if placeholders:
        filled = {
            key: prompts.fill(getattr(case, key), placeholders) for key in ("preamble", "context")
        }
        case = case.model_copy(update=filled)
    *prior_turns, prompt = prompts.compose(turns, case, placed)
    return types.Task(
        prompt=prompt,
        prior_turns=tuple(prior_turns),
        user=prompts.fill(case.user, placeholders).strip(),
        mode=mode,
        fixtures=placed.files,
        skill_fixtures=placed.from_skill,
        setup_commands=case.setup,
        no_tools=case.no_tools,
        tools=case.allowed_tools,
        denial_is_invalid=case.denial_is_invalid,
        timeout=case.timeout,
        max_turns=case.max_turns,
        **{"stubs": {}, "tool_stubs": {}, "other_skills": {}, **_workspace(case, source)},
    )


def _needs(case: native_format.Case, rubric: types.Rubric) -> types.Needs:
    """Add the tools that the checks need to the needs that the case states."""
    implied = [tool for check in rubric.checks if not check.negate for tool in check.needed_tools()]
    implied.sort(key=lambda tool: tool not in ("write", "shell"))  # General tools first.
    if not (case.needs or implied):
        return _NO_NEEDS
    stated = dict(case.needs or native_format.Needs())
    return types.Needs(**stated | {"tools": tuple(dict.fromkeys([*stated["tools"], *implied]))})


def build(raw: RawCase, placeholders: Mapping[str, str]) -> types.Case:
    if raw.fault:
        raise raw.fault
    try:
        case = native_format.Case.model_validate(raw.fields)
        placeholders = {} if case.verbatim else placeholders
        extra = case.model_extra or {}
        set_up = [key for key in extra if unknown_keys.is_set_up(key) and extra[key]]
        raw.unknown_keys += [
            key for key in extra if key not in set_up and extra[key] not in ([], {}, "")
        ]
        if not case.prompt.strip() and case.eval_type != "analyzer_regression":
            raise DocumentError(EMPTY_PROMPT)
        if set_up and not _is_trigger(case):
            raise CannotRun(NO_SET_UP, quote=", ".join(f"`{key}`" for key in set_up))
        raw.unknown_keys += set_up
        task = _task(case, raw.source, placeholders)
        should_trigger = case.should_trigger
        if task.mode == "trigger":
            should_trigger = should_trigger is not False
            raw.unknown_keys += ["assertions"] if case.assertions else []
            fired = _check({"type": "skill_fired", "negate": not should_trigger}, raw, {})
            rubric = types.Rubric(checks=(fired,))
        else:
            rubric = _rubric(case, raw, placeholders, task.mode)
        return types.Case(
            id=raw.id,
            name=case.name,
            file=raw.source.path,
            line=raw.line,
            split=raw.split or "dev",
            split_stated=raw.split is not None and not raw.presumed_holdout,
            split_file=raw.split_file,
            tags=case.tags,
            task=task,
            rubric=rubric,
            should_trigger=should_trigger,
            needs=_needs(case, rubric),
            good_answers=(*case.good_answers, *raw.known_answers.get("good_answers", ())),
            bad_answers=(*case.bad_answers, *raw.known_answers.get("bad_answers", ())),
            ground_truth=case.ground_truth,
            why_hard=case.why_hard,
            source=case.source,
        )
    except ValidationError as error:
        raise native_format.fault(error) from None
