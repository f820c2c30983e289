"""Adds to a row the hooks and servers that failed in its sessions."""

from collections import Counter
from collections.abc import Sequence

from skilleval_action.core.outcome import Outcome
from skilleval_action.core.text import count
from skilleval_action.pipeline import plugin_obstacles, unrunnable_cases, verdict_text
from skilleval_action.pipeline.comparison_run import ComparisonRun
from skilleval_action.pipeline.probe_run import ProbeRun
from skilleval_action.pipeline.types import Comparison
from skilleval_action.report.schema import SkillReport

FAILED = {
    "hook": "A {name} hook failed in {failed} of {sessions}. {detail}",
    "server": "The plugin's MCP server {name} failed to start in {failed} of {sessions}.",
}
EDITED = "This change edits what failed, so it cannot be measured."


def add_to(row: SkillReport, suite: ComparisonRun | None, probes: ProbeRun | None) -> SkillReport:
    """Note each failure, or make a passing row unmeasured if the change edits what failed."""
    if not (run := suite or probes) or row.verdict == "skipped":
        return row
    results = [(seen.arm, seen.result) for seen in suite.observations] if suite else []
    results += [one for rule in probes.rules for one in rule.sessions] if probes else []
    head = [one.attempts[-1].outcome for arm, one in results if arm == "head" and one.attempts]
    said, blocks = _describe(run.comparison, head)
    if not suite and run.agent:  # A suite has said this before it ran.
        not_run = unrunnable_cases.find(run.comparison, run.agent)
        said, blocks = f"{not_run.note} {said}".strip(), blocks or not_run.blocks
    if blocks and row.verdict not in ("regressed", "unmeasured"):
        return row.model_copy(update={"verdict": "unmeasured", "why": said})
    return row.model_copy(update={"notes": (*row.notes, said)}) if said else row


def _describe(comparison: Comparison, outcomes: Sequence[Outcome]) -> tuple[str, bool]:
    """Return what to say of the failures, and whether the change may lie in what failed."""
    failures = [one for outcome in outcomes for one in outcome.plugin_failures]
    counts = Counter((one.kind, one.name) for one in failures)
    sentences = [
        FAILED[kind].format(
            name=verdict_text.quoted(name),
            failed=counts[kind, name],
            sessions=count(len(outcomes), "session"),
            # A hook's output may quote the prompt.
            detail="" if comparison.private else verdict_text.quoted(last.detail),
        )
        for (kind, name), last in {(one.kind, one.name): one for one in failures}.items()
    ]
    blocks = any(_is_edited(comparison, kind) for kind, _ in counts)
    said = [*sentences[: plugin_obstacles.MOST_NAMED], *[EDITED] * blocks]
    return " ".join(map(str.strip, said)), blocks


def _is_edited(comparison: Comparison, kind: str) -> bool:
    if not (plugin_obstacles.edits_hooks_or_servers(comparison) and comparison.edit):
        return False
    plugin = comparison.head.plugin
    of_servers = {*plugin.servers, *plugin.server_code} if plugin else set()
    return kind == "hook" or any(hunk.file in of_servers for hunk in comparison.edit.hunks)
