"""Writes a report and its views to the --out folder, and reads it back."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from skilleval_action.core import atomic_files
from skilleval_action.core.errors import InputError
from skilleval_action.report import benchmark_json, html, markdown
from skilleval_action.report.schema import Report, SessionReport

REPORT = "report.json"
COMMENT = "report.md"
PAGE = "report.html"
SESSIONS = "sessions.jsonl"
VERSION = 1
MAX_BYTES = 1_000_000_000

NOT_FOUND = "{path}: no report there. Run `skilleval check` or `run` first, or name a report.json."
NOT_A_FOLDER = "{path}: the report needs a folder, and this is a file. Choose another --out."
TOO_LARGE = f"{{path}}: larger than the limit of {MAX_BYTES:,} bytes."
NOT_A_REPORT = "{path}: not a skilleval report. Name a report.json, or the folder that holds it."
NEWER = "{path}: a version {version} report, from a newer skilleval. Upgrade skilleval to open it."
DAMAGED = "{path}: damaged ({cause}). Download it again, or run again."
BAD_SESSIONS = "{path}, line {line}: {cause}. Remove the file to render without transcripts."
OTHER_RUN = f"from another run than the {REPORT} beside it"
CUT_SHORT = "sessions are missing from here on"

_TRANSCRIPT_FIELDS = {"steps", "files", "binary_files"}


def prepare(folder: Path) -> None:
    """Make the folder, ignored by git. A folder that is there already is the user's to manage."""
    try:
        folder.mkdir(parents=True)  # With no look first, since another run may be making it too.
    except FileExistsError:
        if not folder.is_dir():
            raise InputError(NOT_A_FOLDER.format(path=folder)) from None
    else:
        (folder / ".gitignore").write_text("*\n")


def write(report: Report, folder: Path) -> None:
    prepare(folder)
    benchmarks = benchmark_json.documents(report)
    for name in (COMMENT, PAGE, *_earlier_benchmarks(folder)):
        (folder / name).unlink(missing_ok=True)
    # The data goes first: sessions were paid for, and every view can be made again from them.
    atomic_files.write(folder / SESSIONS, _session_lines(report))
    atomic_files.write(
        folder / REPORT, _json(_without_transcripts(report) | {"benchmarks": list(benchmarks)})
    )
    for name, document in benchmarks.items():
        atomic_files.write(folder / name, _json(document))
    atomic_files.write(folder / COMMENT, markdown.render(report))
    atomic_files.write(folder / PAGE, html.render(report))


def as_json(report: Report) -> str:
    return _json(_without_transcripts(report))


def read(path: Path) -> Report:
    """Read a report.json or its folder, with the transcripts if sessions.jsonl is beside it."""
    path = path / REPORT if path.is_dir() else path
    if not path.is_file():
        raise InputError(NOT_FOUND.format(path=path))
    data = _load(path)
    version = data.get("version") if isinstance(data, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise InputError(NEWER.format(path=path, version=version))
    if version is None or "skills" not in data:
        raise InputError(NOT_A_REPORT.format(path=path))
    try:
        report = Report.model_validate(data)
    except ValidationError as error:
        raise InputError(DAMAGED.format(path=path, cause=_cause(error))) from None
    sessions = path.with_name(SESSIONS)
    whole = path.name == REPORT and sessions.is_file()
    return _with_transcripts(report, sessions) if whole else report


def _without_transcripts(report: Report) -> dict[str, Any]:
    return report.model_dump(
        exclude={"skills": {"__all__": {"sessions": {"__all__": _TRANSCRIPT_FIELDS}}}}
    )


def _json(data: object) -> str:
    return json.dumps(data, ensure_ascii=False, indent=2) + "\n"


def _session_lines(report: Report) -> Iterator[str]:
    for skill in report.skills:
        origin = {"version": VERSION, "skill": skill.path, "split": skill.split}
        for session in skill.sessions:
            yield json.dumps(origin | session.model_dump(), ensure_ascii=False) + "\n"


def _earlier_benchmarks(folder: Path) -> list[str]:
    """The benchmark files that the last report says it wrote. Any other is the user's."""
    present = [path.name for path in folder.glob("benchmark*.json")]
    with suppress(InputError, OSError, LookupError, TypeError):
        listed = _load(folder / REPORT)["benchmarks"] if present else []
        return [name for name in present if name in listed]
    return []


def _bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(TOO_LARGE.format(path=path))
    return path.read_bytes()


def _load(path: Path) -> Any:
    try:
        return json.loads(_bytes(path))
    except (ValueError, RecursionError) as error:
        template = DAMAGED if path.suffix == ".json" else NOT_A_REPORT
        raise InputError(template.format(path=path, cause=f"not valid JSON: {error}")) from None


def _cause(error: ValidationError) -> str:
    first = error.errors()[0]
    return ": ".join(filter(None, (".".join(map(str, first["loc"])), first["msg"])))


def _with_transcripts(report: Report, path: Path) -> Report:
    stored = (line for line in _bytes(path).splitlines() if line.strip())
    number = 0
    skills = []
    for skill in report.skills:
        sessions = []
        for session in skill.sessions:
            number += 1
            try:
                sessions.append(_completed(session, next(stored, None)))
            except (ValueError, RecursionError) as error:
                cause = _cause(error) if isinstance(error, ValidationError) else error
                raise InputError(BAD_SESSIONS.format(path=path, line=number, cause=cause)) from None
        skills.append(skill.model_copy(update={"sessions": tuple(sessions)}))
    return report.model_copy(update={"skills": tuple(skills)})


def _completed(session: SessionReport, line: bytes | None) -> SessionReport:
    if line is None:
        raise ValueError(CUT_SHORT)
    whole = SessionReport.model_validate(json.loads(line))
    if (
        whole.model_copy(update={name: getattr(session, name) for name in _TRANSCRIPT_FIELDS})
        != session
    ):
        raise ValueError(OTHER_RUN)
    return whole
