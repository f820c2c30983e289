"""The `local` agent: a small model with no tools, which gets the skill as its system prompt."""

from skilleval_action.agents import local_model, skill_layout
from skilleval_action.agents.conversation import AgentSession, SessionSetup
from skilleval_action.core.outcome import Fault, Reason, Step
from skilleval_action.skills import frontmatter

FIXTURE = "The file {path}:\n{text}"


class LocalSession(AgentSession):
    def __init__(self, setup: SessionSetup) -> None:
        super().__init__(setup)
        local_model.load(str(self.model))  # before the session's clock starts
        main = setup.skill and setup.skill.files.get(skill_layout.MAIN_FILE)
        body = frontmatter.read(main.text).body.strip() if main else ""
        files = (FIXTURE.format(path=p, text=f.text) for p, f in setup.task.fixtures.items())
        self._system = "\n\n".join(filter(None, (setup.system, body, *files)))

    def answer(self, prompt: str, *, first: bool) -> Fault | None:
        messages = [{"role": "system", "content": self._system}] if self._system else []
        messages += [{"role": step.kind, "content": step.text} for step in self.steps]
        try:
            text, usage = local_model.reply(str(self.model), messages)
        except ValueError as error:
            too_long = "length" in str(error)
            return Fault(Reason.PROMPT_TOO_LONG if too_long else Reason.UNKNOWN, str(error))
        self.usage += usage
        self.steps.append(Step(kind="assistant", text=text))
        return None
