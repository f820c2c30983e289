"""The `skill_fired` check."""

from typing import ClassVar, Literal

from skilleval_action.checks.base import BaseCheck, CheckVerdict, GradedSession, NotReported

FIRING_UNKNOWN = (
    "This agent does not say whether the skill fired. Use another agent, or have a "
    '`command` agent write "triggered" to $SKILLEVAL_USAGE_FILE.'
)


class SkillFired(BaseCheck):
    """The agent loaded the skill."""

    type: Literal["skill_fired"] = "skill_fired"

    runs_code = False
    asks_if_fired = True
    verbs: ClassVar = {"skill_fired": ("uses the skill", "does not use the skill")}

    def grade(self, session: GradedSession) -> CheckVerdict:
        if (fired := session.work.outcome.triggered) is None:
            raise NotReported(FIRING_UNKNOWN)
        evidence = "The skill fired" if fired else "The skill did not fire"
        return CheckVerdict(met=fired, evidence=evidence)
