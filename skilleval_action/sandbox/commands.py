"""Runs one command of a repository in the sandbox, within the limits."""

from collections.abc import Mapping, Sequence

from skilleval_action.core import redaction
from skilleval_action.core.outcome import Reason
from skilleval_action.core.settings import Grants
from skilleval_action.core.work import CommandResult
from skilleval_action.sandbox import process, registry, resource_limits
from skilleval_action.sandbox.base import SandboxContents


def run(
    argv: Sequence[str],
    contents: SandboxContents,
    grants: Grants,
    environ: Mapping[str, str],
    *,
    stdin: str = "",
    timeout: float,
) -> CommandResult:
    """Return its result with secrets redacted. With no sandbox, run nothing and say why."""
    backend = registry.current()
    if backend.problem():
        why = registry.problem() or ""
        return CommandResult(exit_code=None, stderr=why, reason=Reason.NOT_GRANTED)
    monitor = resource_limits.ResourceMonitor(contents.workspace.parent, timeout)
    with backend.start(contents, grants, environ) as sandbox:
        done = process.run(sandbox.command(argv, {}), stdin, monitor.check)
    fault = monitor.fault
    if done.overflowed:
        fault = resource_limits.too_much_output(process.MAX_OUTPUT_BYTES)
    stderr = f"{fault.detail}\n{done.stderr}".strip() if fault else done.stderr
    redactor = redaction.Redactor(environ, grants.env)
    return CommandResult(
        exit_code=done.exit_code,
        stdout=redactor.text(done.stdout),
        stderr=redactor.text(stderr),
        reason=fault.reason if fault else None,
    )
