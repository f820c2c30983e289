"""Keeps the sessions of one run to one model, whatever name the provider answers under."""

import threading

from skilleval_action.agents import registry
from skilleval_action.agents.proxy import token_prices
from skilleval_action.core.outcome import AgentInfo, Reason
from skilleval_action.core.work import Work

OTHER_SESSIONS = "{actual} answered, but {usual} answered the run's other sessions."


def same_model(one: str, other: str) -> bool:
    """Whether two names differ by no more than a provider's prefix or a date."""
    return (one in other or other in one) and not token_prices.differ(one, other)


class AnsweringModels:
    """The model that answers for each agent in this run. Thread-safe."""

    def __init__(self) -> None:
        self._models: dict[str, str] = {}
        self._lock = threading.Lock()

    def checked(self, agent: AgentInfo, work: Work) -> Work:
        """Make a session invalid if another model answered the earlier ones.

        The model that was asked for replaces one that stood in for it at the start.
        """
        actual = work.outcome.model
        if work.outcome.reason or not actual or not registry.get(agent.kind).uses_proxy:
            return work
        with self._lock:
            if agent.model and same_model(agent.model, actual):
                self._models[agent.key] = actual
            usual = self._models.setdefault(agent.key, actual)
        if same_model(usual, actual):
            return work
        detail = OTHER_SESSIONS.format(actual=actual, usual=usual)
        invalid = {"reason": Reason.WRONG_MODEL, "detail": detail}
        return Work(outcome=work.outcome.model_copy(update=invalid))
