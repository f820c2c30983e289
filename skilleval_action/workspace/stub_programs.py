"""Stand-in programs that record their calls."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from skilleval_action.core.content import File
from skilleval_action.suites.types import Stub
from skilleval_action.workspace import untrusted_files

BIN, PROGRAMS, CALLS = "bin", "programs", "calls"
BAD_NAME = "{name!r} is not a program's name, so it cannot be a stub."

# Each call is its number of words and then the words, all ended by NUL.
_SCRIPT = """\
#!/bin/sh
printf '%s\\0' "$(($# + 1))" {name} "$@" >> "${{0%/*}}/../{calls}"
{answer}
"""


def _answer(name: str, stub: Stub) -> str:
    if stub.program:
        return f'exec "${{0%/*}}"/../{PROGRAMS}/{shlex.quote(name)} "$@"'
    stdout = stub.stdout.removesuffix("\n") + "\n" if stub.stdout else ""
    return f"printf %s {shlex.quote(stdout)}\nexit {stub.exit_code}"


def install(folder: Path, stubs: Mapping[str, Stub]) -> None:
    """Write the stubs afresh, with no calls on record."""
    files = {CALLS: File(data=b"")}
    for name, stub in stubs.items():
        if untrusted_files.parts(name) != [name]:
            raise untrusted_files.SetupFailed(BAD_NAME.format(name=name))
        script = _SCRIPT.format(name=shlex.quote(name), calls=CALLS, answer=_answer(name, stub))
        if stub.program:
            files[f"{PROGRAMS}/{name}"] = File(data=stub.program.data, executable=True)
        files[f"{BIN}/{name}"] = File(data=script.encode(), executable=True)
    folder.mkdir(exist_ok=True)
    untrusted_files.write(folder, files)


def calls(folder: Path) -> tuple[str, ...]:
    record = untrusted_files.read(folder, CALLS)
    words = record.text.split("\0") if record else []
    found, at = [], 0
    while at < len(words) and words[at].isdecimal() and len(words[at]) < 9:
        end = at + 1 + int(words[at])
        found.append(shlex.join(words[at + 1 : end]))
        at = end
    return tuple(found)
