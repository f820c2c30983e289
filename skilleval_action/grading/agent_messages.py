"""Reads the agent's messages out of a session's steps."""

from skilleval_action.core.outcome import Outcome
from skilleval_action.suites.types import Task


def after_prompt(task: Task, outcome: Outcome) -> list[str]:
    """List the agent's messages since the case's prompt, in order. There is at least one."""
    prompts = [at for at, step in enumerate(outcome.steps) if step.kind == "user"]
    start = max(prompts[: len(task.prior_turns) + 1], default=0)
    messages = [step.text.strip() for step in outcome.steps[start:] if step.kind == "assistant"]
    # With one message the answer is that message, and may be cut less than its step.
    return messages if len(messages) > 1 else [outcome.answer]
