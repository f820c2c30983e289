"""Prints docs/reference.md. Run `make docs`.

The prose is in docs/reference/. Each `<!-- table: NAME -->` there is filled in from the code by the
function of that name.
"""

import ast
import inspect
import itertools
import json
import pkgutil
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

import typer
import yaml
from pydantic import BaseModel

from skilleval_action import cli
from skilleval_action.agents import registry
from skilleval_action.core import outcome, retry, settings
from skilleval_action.pipeline.gate_inputs import UNGRADABLE
from skilleval_action.report.schema import Report

PACKAGE = "skilleval_action"
ROOT = Path(__file__).parent.parent
SUITE_SCHEMA = ROOT / PACKAGE / "suites" / "evals.schema.json"
TABLES: dict[str, type[settings.Table]] = {
    "Top level": settings.Settings,
    "`[agent]`": settings.AgentSettings,
    "`[judge]`": settings.ModelSettings,
    "`[probes]`": settings.ProbeSettings,
    "`[gate]`": settings.GateSettings,
    "`[grants]`": settings.Grants,
    "`[grants.mcp_servers.NAME]`": settings.McpServer,
    "`[suite]`": settings.SuiteSettings,
    "`[release]`": settings.ReleaseSettings,
    "`[forks]`": settings.ForkSettings,
    "`[skills.NAME]`": settings.SkillOverrides,
}
INTRODUCTION = """\
This page is for looking things up, and uses the terms of [getting started](getting-started.md).
A session runs one *version* of a skill: head, base, or no skill at all.
"""
PARTS = (
    *("commands-and-settings", "suite-files", "checks", "adding-cases", "agents", "sessions"),
    *("gate", "github", "reports", "hillclimb", "limits"),
)
REASONS = {
    "timeout": "It ran for over `timeout` seconds.",
    "turn_limit": "It made over `max_turns` model requests.",
    "tool_denied": """A denial kept the skill from loading or a granted tool from running, or the
        case makes any denial invalid. Other denials are graded.""",
    "skill_not_loaded": "The model request lacked the skill.",
    "wrong_model": """The agent asked for another model, or another model answered than in the
        run's other sessions.""",
    "crash": "The agent crashed.",
    "empty_answer": "The answer was empty.",
    "refusal": "The model refused.",
    "cut_off": "The answer was cut off.",
    "prompt_too_long": "The request was too long for the model.",
    "output_limit": "A command or the agent printed [too much](#limits).",
    "workspace_limit": "It used [too much](#limits) disk or memory, or too many processes.",
    "rate_limit": "The provider kept refusing requests.",
    "server_error": "The provider kept failing.",
    "connection": "The provider could not be reached, or was silent for over half of `timeout`.",
    "setup_failed": "A set-up command, an MCP server or the agent itself did not start.",
    "judge_failed": """The judge or a grader gave no verdict on the answer. Within the try, a
        judge is asked three times.""",
    "unreadable_document": "A check rests on a [document](#documents) that cannot be read.",
    "unknown_error": "Any other error. Its text is shown.",
    "bad_key": "The provider answered 401 or 403.",
    "no_credit": "The account has no credit or quota.",
    "unknown_model": "The provider answered 404.",
    "disk_full": "Under 1 MB is free where sessions run.",
    "not_granted": "The case needs something that is not granted.",
    "budget_spent": "The cap was reached.",
    "cancelled": "The run was cancelled.",
}
# Each limit: what it bounds, the constant that holds it, its unit, and what happens past it.
LIMITS = (
    ("A skill", "skills.contents:MAX_FILES", "files", "Refused"),
    ("A skill", "skills.catalog:MAX_BYTES", "MB", "Refused"),
    ("A file of a skill", "core.git:MAX_FILE_BYTES", "MB", "Refused"),
    ("A chain of symlinks", "core.tree:MAX_LINK_HOPS", "links", "Not followed"),
    ("skilleval.toml", "core.settings:MAX_BYTES", "MB", "Refused"),
    ("An eval file, with `defaults` for each case", "core.documents:MAX_BYTES", "MB", "Refused"),
    ("Nesting in an eval file", "core.documents:MAX_DEPTH", "levels", "Refused"),
    ("What YAML aliases expand to", "core.documents:MAX_ALIASED", "characters", "Refused"),
    ("An eval file", "suites.raw_cases:MAX_CASES", "cases", "Refused"),
    ("A case's fixtures", "suites.fixtures:MAX_FILES", "files", "Refused"),
    ("A suite's prompts and fixtures", "suites.eval_file:MAX_SUITE_BYTES", "MB", "Refused"),
    ("A session's zip files, unpacked", "core.redaction:MAX_UNPACKED_BYTES", "MB", "Not redacted"),
    ("A command's output", "sandbox.process:MAX_OUTPUT_BYTES", "MB", "Invalid"),
    ("An agent's events", "agents.cli_session:MAX_EVENT_BYTES", "MB", "Invalid"),
    ("A session's folders", "sandbox.resource_limits:MAX_FOLDER_BYTES", "MB", "Invalid"),
    ("A session's folders", "sandbox.resource_limits:MAX_FOLDER_FILES", "files", "Invalid"),
    ("A session's processes", "sandbox.resource_limits:MAX_THREADS", "threads", "Invalid"),
    ("What a session changes", "workspace.untrusted_files:MAX_CHANGED_FILES", "files", "Invalid"),
    ("What a session changes", "workspace.untrusted_files:MAX_CHANGED_BYTES", "MB", "Invalid"),
    ("A skill's packages", "packages.installation:MAX_PACKAGES", "packages", "Not installed"),
    ("A step of installing them", "packages.base:INSTALL_SECONDS", "s", "Not installed"),
    ("A writer's reply", "probes.reply:MAX_REPLY_CHARACTERS", "characters", "No probes"),
    ("A document", "checks.document_reader:MAX_BYTES", "MB", "Undecided"),
    ("A document, unzipped", "checks.document_reader:MAX_UNPACKED_BYTES", "MB", "Undecided"),
    ("Reading a document", "checks.document_reader:MAX_SECONDS", "s", "Undecided"),
    ("A session's documents", "checks.document_reader:MAX_DOCUMENTS", "files", "Undecided"),
    ("What a judge sees", "grading.document_conversion:MAX_IMAGES", "pictures", "Not shown"),
    ("A set-up command", "workspace.workspace:COMMAND_SECONDS", "s", "Invalid"),
    ("A check's command", "workspace.workspace:COMMAND_SECONDS", "s", "Missed"),
    ("A custom grader", "workspace.workspace:COMMAND_SECONDS", "s", "Undecided"),
    ("A regex or a JSON Schema", "checks.safe_regex:SECONDS", "s", "Undecided"),
    ("A regex, written out", "checks.safe_regex:MAX_REPEATS", "repeats", "Undecided"),
)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    yield f"| {' | '.join(headings)} |"
    yield "|---" * len(headings) + "|"
    for row in rows:
        cells = (" ".join(str(cell).split()).replace("|", "\\|") for cell in row)
        yield f"| {' | '.join(cells)} |"
    yield ""


def shown(default: object) -> str:
    if default is None or default is False or default in ("", (), [], {}):
        return ""
    return f"`{default if isinstance(default, str | Path) else json.dumps(default)}`"


def parameter_name(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return f"`{parameter.metavar or parameter.name.upper()}`"
    return f"`{' '.join(filter(None, (parameter.opts[0], parameter.metavar)))}`"


def commands() -> Iterator[str]:
    group: Any = typer.main.get_command(cli.build())
    yield f"{cli.EXIT_HELP} `skilleval --install-completion` sets up your shell.\n"
    yield "Every command takes `--verbose`, which says on stderr what is done, and why.\n"
    for name, command in group.commands.items():
        yield f"### `skilleval {name}`\n\n{command.help}\n"
        rows = [
            (parameter_name(p), shown(p.default), p.help or "")
            for p in command.params
            if p.name != "verbose"
        ]
        yield from table(("Argument", "Default", "Meaning"), rows) if rows else ()


def meanings(model: type) -> dict[str, str]:
    """Each key's docstring. pydantic can read them too, but would at every start of the program."""
    tables = [owner for owner in reversed(model.__mro__) if owner.__module__.startswith(PACKAGE)]
    return {
        key.target.id: inspect.cleandoc(after.value.value)
        for owner in tables
        for key, after in itertools.pairwise(ast.parse(inspect.getsource(owner)).body[0].body)
        if isinstance(key, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


def settings_keys() -> Iterator[str]:
    for title, model in TABLES.items():
        yield f"### {title}\n"
        yield from table(
            ("Key", "Default", "Meaning"),
            (
                (f"`{name}`", shown(model.model_fields[name].default), meaning)
                for name, meaning in meanings(model).items()
                if name != "skills"
            ),
        )


def action() -> Iterator[str]:
    metadata = yaml.safe_load((ROOT / "action.yml").read_text(encoding="utf-8"))
    inputs, outputs = metadata["inputs"].items(), metadata["outputs"].items()
    yield from table(
        ("Input", "Default", "Meaning"),
        ((f"`{name}`", shown(spec.get("default")), spec["description"]) for name, spec in inputs),
    )
    yield from table(
        ("Output", "Meaning"), ((f"`{name}`", spec["description"]) for name, spec in outputs)
    )


def suite_types() -> dict[str, Any]:
    return json.loads(SUITE_SCHEMA.read_text(encoding="utf-8"))["$defs"]


def suite_keys() -> Iterator[str]:
    keys = json.loads(SUITE_SCHEMA.read_text(encoding="utf-8"))["properties"].items()
    undescribed = {"evals": "The cases.", "skill_name": "The skill.", "metadata": "Anything."}
    yield from table(
        ("Key", "Meaning"),
        ((f"`{name}`", key.get("description") or undescribed[name]) for name, key in keys),
    )


def case_keys() -> Iterator[str]:
    keys = suite_types()["Case"]["properties"].items()
    yield from table(
        ("Key", "Default", "Meaning"),
        ((f"`{n}`", shown(key.get("default")), key.get("description", "")) for n, key in keys),
    )


def listed(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def check_types() -> Iterator[str]:
    checks = [spec for spec in suite_types().values() if "type" in spec.get("properties", ())]
    shared = set.intersection(*(set(check["properties"]) for check in checks))
    yield from table(
        ("Type", "Keys", "Meaning"),
        (
            (
                listed(check["properties"]["type"]["enum"]),
                listed(key for key in check["properties"] if key not in shared),
                check.get("description", ""),
            )
            for check in checks
        ),
    )


def agents() -> Iterator[str]:
    yield from table(
        ("`kind`", "Tested version", "Default model", "Default judge", "`thinking`"),
        (
            (
                shown(agent.kind),
                next(iter(agent.packages.values()), ""),
                shown(agent.default_model),
                shown(agent.judge_for(agent.default_model)),
                listed(getattr(agent, "thinking_levels", ())),
            )
            for agent in registry.agents()
        ),
    )


def tries(reason: outcome.Reason) -> int:
    if reason in outcome.SKILL_FAULTS - retry.LIMITS:
        return retry.MAX_SKILL_FAULTS
    return retry.MAX_ATTEMPTS.get(reason, 1)


def consequence(reason: outcome.Reason) -> str:
    if reason in outcome.FATAL:
        return "The run stops"
    return "Counts against that version" if reason in UNGRADABLE else "Not measured"


def invalid_sessions() -> Iterator[str]:
    yield from table(
        ("Reason", "When", "Tries", "Then"),
        ((f"`{r}`", REASONS[r], tries(r), consequence(r)) for r in outcome.Reason),
    )


def json_type(schema: dict[str, Any]) -> str:
    """Describe a JSON Schema in a few words."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return "a [reason](#invalid-sessions)" if name == "Reason" else name
    if "anyOf" in schema:
        return " or ".join(dict.fromkeys(map(json_type, schema["anyOf"])))
    if "enum" in schema or "const" in schema:
        return listed(schema.get("enum") or [schema["const"]])
    if "items" in schema:
        return f"list of {json_type(schema['items'])}"
    if isinstance(values := schema.get("additionalProperties"), dict):
        return f"map of {json_type(values)}"
    return schema["type"]


def records_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from records_in(argument)


def report_fields() -> Iterator[str]:
    models: list[type[BaseModel]] = [Report]
    for model in models:  # grows as the fields name more records
        for field in model.model_fields.values():
            models += [record for record in records_in(field.annotation) if record not in models]
        fields, notes = model.model_json_schema()["properties"].items(), meanings(model)
        yield f"**{model.__name__}.** {inspect.cleandoc(model.__doc__ or '')}".strip() + "\n"
        yield from table(
            ("Field", "Type", "Notes"),
            ((f"`{name}`", json_type(spec), notes.get(name, "")) for name, spec in fields),
        )


def limits() -> Iterator[str]:
    rows = []
    for what, constant, unit, then in LIMITS:
        value = pkgutil.resolve_name(f"{PACKAGE}.{constant}")
        rows.append((what, f"{value // 1_000_000 if unit == 'MB' else value:,} {unit}", then))
    yield from table(("What", "Limit", "Past it"), rows)


def page() -> str:
    folder = ROOT / "docs" / "reference"
    prose = "\n".join((folder / f"{part}.md.in").read_text(encoding="utf-8") for part in PARTS)
    body = re.sub(
        r"<!-- table: (\w+) -->\n\n?", lambda m: "\n".join([*globals()[m[1]](), ""]), prose
    )
    titles = re.findall(r"^## (.*)", body, re.MULTILINE)
    contents = "".join(f"- [{title}](#{title.lower().replace(' ', '-')})\n" for title in titles)
    note = "<!-- Generated by `make docs`, from the code and docs/reference/. -->"
    return f"# Reference\n\n{note}\n\n{INTRODUCTION}\n{contents}\n{body}"


if __name__ == "__main__":
    print(page(), end="")
