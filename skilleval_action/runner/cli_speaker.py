"""A session with claude, pi or codex: in the sandbox, behind the relay."""

import contextlib
import json
import threading
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from skilleval_action.agents import adapters, prices, tools, wire
from skilleval_action.agents.adapter import Brief, InstalledSkill, Program
from skilleval_action.agents.model import Fault, Reason
from skilleval_action.runner import (
    conversation,
    library,
    limits,
    listener,
    needs,
    process,
    relay,
    sandbox,
)
from skilleval_action.runner.conversation import Speaker, Stage
from skilleval_action.settings import Grants
from skilleval_action.suites import frontmatter

RELAY_PORT = 18_417
AGENT_FOLDER = Path("/opt/agent")
MAX_EVENT_BYTES = 100_000_000
CATCH_UP_SECONDS = 1

NOT_LOADED = "{agent} did not load the skill{cause}"
NOT_LOADED_HINT = ". It needs valid frontmatter with a name and a description."
WRONG_MODEL = "The session went to {actual}, not {wanted}."
WRONG_MODEL_HINT = " Remove `model:` from the skill's frontmatter."
TURN_LIMIT = "No result after {turns} model requests. Raise `max_turns` if it needs more."
SILENT = "The provider sent nothing for {seconds:.0f} s."
NO_REQUEST = "{agent} ended without asking the model: {said}"
DENIED = "{tool} was denied, and in this suite's format any denial makes a session invalid."


class CliSpeaker(Speaker):
    def __init__(self, stage: Stage, stack: contextlib.ExitStack) -> None:
        super().__init__(stage)
        harness = stage.harness
        kind, self._wanted = adapters.BY_KIND[harness.settings.kind], str(harness.info.model)
        endpoint = kind.endpoint(self._wanted, harness.environ)
        program = kind.program(harness.environ)  # may install it, so before the clock starts
        self._confined = sandbox.available()
        self._tools = self._usable_tools()
        self._requests, self._counting = 0, threading.Lock()
        self._caught_up = threading.Event()
        self._reported = 0.0

        search = "web" in tools.kinds(self._tools)
        self._relay = relay.Relay(endpoint, self, stage.watch, self._admit, search=search)
        stack.callback(self._relay.close)
        socket = stage.folder / "relay" if self._confined else None
        port = stack.enter_context(listener.serving(self._relay.serve, socket)) or RELAY_PORT
        url = f"http://127.0.0.1:{port}{self._relay.path}"
        self._adapter = kind(self._brief(url, oauth=endpoint.oauth))
        self._adapter.steps = self.steps
        self._box, self._argv = stack.enter_context(self._place(program, socket))

    def stopped(self) -> Reason | None:
        return self.stage.control.stopped()

    def throttled(self, retry_after: float | None) -> None:
        self.stage.control.throttled(retry_after)

    def spent(self, usd: float) -> None:
        self._reported += usd
        self.stage.control.spent(usd)

    def close(self) -> None:
        """Requests that were in flight when the agent was ended are paid for too."""
        self._relay.close()
        self.usage = self._relay.usage
        if self.usage.cost_usd is None and (own := self._adapter.cost_usd):
            self.spent(max(0, own - self._reported))
            self.usage = self.usage.model_copy(update={"cost_usd": self._reported})

    def _usable_tools(self) -> tuple[str, ...]:
        task, harness = self.stage.task, self.stage.harness
        kind = adapters.BY_KIND[harness.settings.kind]
        usable = kind.usable(tools.granted(harness.grants.tools), confined=self._confined)
        if not task.no_tools:
            return usable
        loader = None if task.mode == "forced" else kind.loads_skills_with
        return tuple(name for name in usable if loader and tools.kind(name) == loader)

    def _inside(self, path: Path) -> Path:
        return self.stage.contents.inside(path) if self._confined else path

    def _brief(self, relay_url: str, *, oauth: bool) -> Brief:
        stage, harness = self.stage, self.stage.harness
        program = self._inside(stage.program_folder)
        servers = {
            name: server.model_copy(
                update={"command": tuple(stage.with_private_files(server.command, program))}
            )
            for name, server in harness.grants.mcp_servers.items()
            if not stage.task.no_tools
        }
        return Brief(
            model=self._wanted,
            thinking=harness.settings.thinking,
            system=stage.system,
            judging=stage.judge_system is not None,
            tools=self._tools,
            mcp_servers=servers,
            confined=self._confined,
            workspace=self._inside(stage.contents.workspace),
            config=self._inside(stage.folder / "config"),
            skills=self._inside(stage.library.skills),
            skill=self._installed_skill(),
            other_skills=tuple(map(self._inside, stage.library.others)),
            forced=stage.task.mode == "forced",
            relay_url=relay_url,
            oauth=oauth,
            environ=harness.environ,
            variables=(*needs.variables(harness), *sandbox.PROXY_VARIABLES),
        )

    def _installed_skill(self) -> InstalledSkill | None:
        skill, folder = self.stage.skill, self.stage.library.skill
        if not skill or not folder:
            return None
        main = skill.files.get(library.MAIN_FILE)
        stated = frontmatter.read(main.text if main else "")
        offered = not stated.fields.get("disable-model-invocation") and "paths" not in stated.fields
        return InstalledSkill(self._inside(folder), stated.name or folder.name, offered)

    @contextlib.contextmanager
    def _place(
        self, program: Program, socket: Path | None
    ) -> Iterator[tuple[sandbox.Box, list[str]]]:
        stage, harness = self.stage, self.stage.harness
        settings = self._write_settings()
        grants = self._grants()
        if socket is None:
            box = sandbox.unconfined(stage.contents, grants, harness.environ)
            yield box, list(map(str, program.argv))
            return
        mounted = {AGENT_FOLDER / name: path for name, path in program.files.items()}
        own_files = {self._inside(stage.program_folder): stage.program_folder}
        contents = replace(
            stage.contents,
            writable=(*stage.contents.writable, stage.folder / "config", stage.library.root),
            read_only=mounted | own_files | settings,
            ports={RELAY_PORT: socket},
        )
        with sandbox.confined(contents, grants, harness.environ) as box:
            yield box, [_mounted_at(path, mounted) for path in program.argv]

    def _grants(self) -> Grants:
        harness = self.stage.harness
        return harness.grants.model_copy(update={"env": needs.variables(harness)})

    def _write_settings(self) -> dict[Path, Path]:
        """Gives the files by their path inside, where they are read-only from turn to turn."""
        written = {}
        for inside, content in self._adapter.files().items():
            path = self.stage.folder / inside.relative_to(self._inside(self.stage.folder))
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                path.symlink_to(content)
            else:
                path.write_text(content, encoding="utf-8", errors="replace")
                written[inside] = path
        return written

    def answer(self, prompt: str, *, first: bool) -> Fault | None:
        agent, brief = self._adapter, self._adapter.brief
        if first and brief.forced and brief.skill:
            prompt = f"{agent.invocation(brief.skill)} {prompt}"
        elif prompt.startswith("/"):  # or the agent would take it for one of its own commands
            prompt = f" {prompt}"
        agent.finished, requests_before = False, self._requests
        argv = [*self._argv, *agent.arguments(resume=not first)]
        command = self._box.command(argv, agent.environ())
        done = process.run(
            command, prompt, self._must_end, on_line=self._read, max_bytes=MAX_EVENT_BYTES
        )
        self.model = self._relay.models[0][1] if self._relay.models else self.model
        self.triggered = bool(brief.skill and (agent.fired or (brief.forced and self._requests)))
        fault = self._fault(done, asked=self._requests > requests_before)
        if self.stage.task.mode == "trigger":
            # A session that used all its turns without the skill has not fired it.
            gave_up = bool(fault and fault.reason == Reason.TURN_LIMIT)
            last = sum(step.kind == "user" for step in self.steps) > len(
                self.stage.task.prior_turns
            )
            self.decided = agent.fired or gave_up or (last and not fault)
        return None if self.decided else fault

    def _read(self, line: bytes) -> None:
        # A line of a shape that we do not know is passed over: a missing result is noticed later.
        with contextlib.suppress(
            ValueError, LookupError, TypeError, AttributeError, RecursionError
        ):
            self._adapter.read(json.loads(line))

    def _has_fired(self) -> bool:
        return self.stage.task.mode == "trigger" and self._adapter.fired

    def _must_end(self) -> object:
        self._caught_up.set()
        return self._has_fired() or self._relay.fault or self.stage.watch.check()

    def _admit(self, request: wire.Request) -> Fault | None:
        """Runs in the relay's threads, before a request is paid for."""
        with self._counting:
            self._requests += not request.counts_tokens
            number = self._requests
        if self.stage.task.mode == "trigger" and number > 1:
            self._caught_up.clear()
            self._caught_up.wait(CATCH_UP_SECONDS)
            if self._has_fired():
                return Fault(Reason.CANCELLED)
        if number > self.stage.max_turns:
            return Fault(Reason.TURN_LIMIT, TURN_LIMIT.format(turns=self.stage.max_turns))
        if request.counts_tokens:
            return None
        agent, skill = self._adapter, self._adapter.brief.skill
        # Requests without tools are an agent's side jobs, for which it has a smaller model.
        if (number == 1 or request.offers_tools) and not agent.is_tested_model(request.model):
            text = WRONG_MODEL.format(actual=request.model, wanted=self._wanted)
            return Fault(Reason.WRONG_MODEL, text + WRONG_MODEL_HINT)
        expected = number == 1 and skill and (agent.brief.forced or skill.offered)
        if expected and skill and not request.mentions(agent.proof(skill)):
            text = NOT_LOADED.format(agent=agent.kind, cause=NOT_LOADED_HINT)
            return Fault(Reason.SKILL_NOT_LOADED, text)
        return None

    def _fault(self, done: process.Finished, *, asked: bool) -> Fault | None:
        agent, watch = self._adapter, self.stage.watch
        silent = self._relay.silent_seconds
        if watch.fault and watch.fault.reason == Reason.TIMEOUT and silent > watch.seconds / 2:
            return Fault(Reason.SERVER_ERROR, SILENT.format(seconds=silent))
        if done.overflowed:
            return limits.too_much_output(MAX_EVENT_BYTES)
        if fault := watch.fault or self._relay.fault or self._relay.last_fault or agent.fault:
            return fault
        if done.exit_code or not agent.finished:
            return conversation.crash(agent.kind, done.exit_code or 0, done.stderr)
        if not asked:
            said = self.steps[-1].text if self.steps[-1].kind == "assistant" else done.stderr
            forced = agent.brief.forced and agent.brief.skill
            reason = Reason.SKILL_NOT_LOADED if forced else Reason.UNKNOWN
            return Fault(reason, NO_REQUEST.format(agent=agent.kind, said=said))
        for wanted, actual in dict.fromkeys(self._relay.models):
            if prices.differ(wanted, actual):
                return Fault(Reason.WRONG_MODEL, WRONG_MODEL.format(actual=actual, wanted=wanted))
        denied = next((step.tool for step in self.steps if step.denied), None)
        if denied and self.stage.task.denial_is_invalid:
            return Fault(Reason.DENIED, DENIED.format(tool=denied))
        return None


def _mounted_at(path: Path, mounted: Mapping[Path, Path]) -> str:
    holders = [(inside, root) for inside, root in mounted.items() if path.is_relative_to(root)]
    inside, root = holders[0]
    return str(inside / path.relative_to(root))
