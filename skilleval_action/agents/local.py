"""The `local` agent: a small model with no tools, which gets the skill as its system prompt."""

from contextlib import ExitStack

from skilleval_action.agents import local_model, skill_layout
from skilleval_action.agents.agent_config import AgentConfig, AgentRequest
from skilleval_action.agents.base import Agent
from skilleval_action.agents.conversation import AgentSession, SessionSetup
from skilleval_action.core.content import digest
from skilleval_action.core.outcome import AgentInfo, Fault, Reason, Step
from skilleval_action.skills import frontmatter

FIXTURE = "The file {path}:\n{text}"


class Local(Agent):
    kind = "local"
    default_model = "HuggingFaceTB/SmolLM2-360M-Instruct"
    confined = free = True
    cannot_judge = "The local model is too small to judge. Choose another kind for [judge]."

    @classmethod
    def info(cls, request: AgentRequest) -> AgentInfo:
        return AgentInfo(
            kind=cls.kind,
            version=local_model.version(),
            model=request.settings.model or cls.default_model,
            key=digest(local_model.MAX_TOKENS, local_model.TEMPERATURE),
            detects_triggers=False,
            max_jobs=1,
        )

    @classmethod
    def start(cls, setup: SessionSetup, stack: ExitStack) -> AgentSession:
        return LocalSession(setup)

    @classmethod
    def fetch(cls, config: AgentConfig) -> None:
        local_model.load(str(config.info.model))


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
