"""A session of a coding agent, in the sandbox and behind the model proxy."""

import contextlib
import json
import logging
import shlex
import threading
import time

from skilleval_action.agents import conversation, tool_names
from skilleval_action.agents.cli_agent import CliAgent
from skilleval_action.agents.conversation import AgentSession, SessionSetup
from skilleval_action.agents.hidden_settings import HiddenSettings
from skilleval_action.agents.launch import Launcher
from skilleval_action.agents.model_consistency import same_model
from skilleval_action.agents.proxy import model_proxy, protocols
from skilleval_action.core.outcome import Fault, Reason
from skilleval_action.sandbox import process, resource_limits, socket_server

log = logging.getLogger(__name__)

MAX_EVENT_BYTES = 100_000_000
CATCH_UP_SECONDS = 1
BACKGROUND_SHARE = 0.25
"""The share of `timeout` for which an agent that has answered may wait for background commands."""
MALFORMED_EVENT = (ValueError, LookupError, TypeError, AttributeError, RecursionError)

NOT_LOADED = "{agent} did not load the skill. SKILL.md: {flaw}"
USUAL_FLAW = "check that its frontmatter has a name and a description that the agent accepts."
WRONG_MODEL = "The session went to {actual}, not {wanted}."
TWO_MODELS = "Both {one} and {other} answered in this session."
NO_SERVER = "The MCP server {name} did not start, or offers no tools."
TURN_LIMIT = "No result after {turns} model requests. Raise `max_turns` if it needs more."
SILENT = "The provider sent nothing for {seconds:.0f} s."
NO_START = (
    "\nIt never asked the model. If it is a wrapper script or an old version, set "
    "SKILLEVAL_TOOLS to a folder, and skilleval installs the tested version there."
)
NO_REQUEST = "{agent} ended without asking the model: {said}"
DENIED = "{tool} was denied, and in this suite's format any denial makes a session invalid."


class CliSession(AgentSession):
    def __init__(
        self, agent: type[CliAgent], setup: SessionSetup, stack: contextlib.ExitStack
    ) -> None:
        super().__init__(setup)
        config = setup.config
        self._wanted = str(config.info.model)
        endpoint = agent.endpoint(self._wanted, config.environ)
        program = agent.program(config.environ)  # may install it, so before the clock starts
        launcher = Launcher(setup, agent)
        self._requests, self._counting = 0, threading.Lock()
        self._caught_up = threading.Event()
        self._last_event_at, self._left_waiting = 0.0, False
        self._variables = launcher.skill_variables

        self._hidden = HiddenSettings(setup.contents.workspace, agent.hidden_at_start)

        search = "web" in tool_names.kinds(launcher.tools)
        self._proxy = model_proxy.ModelProxy(
            endpoint, setup.control, setup.monitor, self._admit, search=search
        )
        stack.callback(self._proxy.close)
        port = stack.enter_context(socket_server.serving(self._proxy.serve, launcher.socket))
        launcher.serve_tool_stubs(stack)
        self._adapter = agent(
            launcher.launch_config(program, port, self._proxy.path, oauth=endpoint.oauth)
        )
        self.steps, self.plugin_failures = self._adapter.steps, self._adapter.plugin_failures
        self._sandbox, self._argv = stack.enter_context(launcher.opened(program, self._adapter))

    def close(self) -> None:
        """Close the proxy and total the usage, counting requests that were still in flight."""
        self._proxy.close()
        self.usage = self._proxy.usage
        if self.usage.cost_usd is None and (own := self._adapter.cost_usd):
            rest = max(0, own - self._proxy.paid_usd)
            self.setup.control.spent(rest)
            self.usage = self.usage.model_copy(update={"cost_usd": self._proxy.paid_usd + rest})

    def answer(self, prompt: str, *, first: bool) -> Fault | None:
        agent, launch = self._adapter, self._adapter.launch
        more, prompt = agent.turn(prompt, launch.skill if first and launch.forced else None)
        argv = [*self._argv, *agent.arguments(resume=not first), *more]
        agent.finished, self._left_waiting, requests_before = False, False, self._requests
        variables = agent.environ() | self._variables
        log.debug("Starting %s with the variables %s", shlex.join(argv), ", ".join(variables))
        command = self._sandbox.command(argv, variables)
        with self._hidden.moved_aside():
            done = process.run(
                command, prompt, self._should_stop, on_line=self._read, max_bytes=MAX_EVENT_BYTES
            )
        self.model = self._proxy.models[0][1] if self._proxy.models else self.model
        self.triggered = bool(launch.skill and (agent.fired or (launch.forced and self._requests)))
        fault = self._fault(done, asked=self._requests > requests_before)
        if self.setup.task.mode == "trigger":
            # A session that used all its turns without the skill has not fired it.
            gave_up = bool(fault and fault.reason == Reason.TURN_LIMIT)
            turn = sum(step.kind == "user" for step in self.steps)
            last = turn > len(self.setup.task.prior_turns)
            self.decided = agent.fired or gave_up or (last and not fault)
        return None if self.decided else fault

    def _read(self, line: bytes) -> None:
        self._last_event_at = time.monotonic()
        # A line of a shape that we do not know is passed over: a missing result is noticed later.
        with contextlib.suppress(*MALFORMED_EVENT):
            self._adapter.read(json.loads(line))

    def _has_fired(self) -> bool:
        return self.setup.task.mode == "trigger" and self._adapter.fired

    def _should_stop(self) -> object:
        self._caught_up.set()
        # claude does not exit while a server that it started is running.
        idle = time.monotonic() - self._last_event_at
        self._left_waiting = self._adapter.finished and idle > BACKGROUND_SHARE * self.setup.timeout
        ended = self._has_fired() or self._left_waiting
        return ended or self._proxy.fault or self.setup.monitor.check()

    def _admit(self, request: protocols.ModelRequest) -> Fault | None:
        """Return why a request must not be sent, if it must not. Runs in the proxy's threads."""
        self._hidden.put_back()
        with contextlib.suppress(*MALFORMED_EVENT):
            self._adapter.read_request(request)
        with self._counting:
            self._requests += not request.counts_tokens
            number = self._requests
        if self.setup.task.mode == "trigger" and number > 1:
            # The event that shows the skill firing may still be in the pipe.
            self._caught_up.clear()
            self._caught_up.wait(CATCH_UP_SECONDS)
            if self._has_fired():
                return Fault(Reason.CANCELLED)
        if number > self.setup.max_turns:
            return Fault(Reason.TURN_LIMIT, TURN_LIMIT.format(turns=self.setup.max_turns))
        if request.counts_tokens:
            return None
        agent, skill = self._adapter, self._adapter.launch.skill
        # Requests without tools are an agent's side jobs, for which it has a smaller model.
        if (number == 1 or request.offers_tools) and not agent.is_tested_model(request.model):
            text = WRONG_MODEL.format(actual=request.model, wanted=self._wanted)
            return Fault(Reason.WRONG_MODEL, text)
        expected = number == 1 and skill and (agent.launch.forced or skill.offered)
        if expected and skill and not request.mentions(agent.skill_marker(skill)):
            text = NOT_LOADED.format(agent=agent.kind, flaw=skill.flaw or USUAL_FLAW)
            return Fault(Reason.SKILL_NOT_LOADED, text)
        return self._absent_server(request) if number == 1 else None

    def _absent_server(self, request: protocols.ModelRequest) -> Fault | None:
        agent = self._adapter
        for name in agent.launch.mcp_servers:
            if not agent.has_started(name, request):
                return Fault(Reason.SETUP_FAILED, NO_SERVER.format(name=name))
        for name in agent.launch.plugin.needed_servers:
            if not agent.has_started(name, request):  # the plugin's own fault, unlike a granted one
                return Fault(Reason.CRASH, NO_SERVER.format(name=name))
        return None

    def _fault(self, done: process.Finished, *, asked: bool) -> Fault | None:
        agent, monitor = self._adapter, self.setup.monitor
        silent = self._proxy.silent_seconds
        if (
            monitor.fault
            and monitor.fault.reason == Reason.TIMEOUT
            and silent > monitor.seconds / 2
        ):
            return Fault(Reason.SERVER_ERROR, SILENT.format(seconds=silent))
        if done.overflowed:
            return resource_limits.too_much_output(MAX_EVENT_BYTES)
        if fault := monitor.fault or self._proxy.fault or self._proxy.last_fault or agent.fault:
            return fault
        if (done.exit_code and not self._left_waiting) or not agent.finished:
            crash = conversation.crash(agent.kind, done.exit_code or 0, done.stderr)
            return crash if self._requests else Fault(Reason.SETUP_FAILED, crash.detail + NO_START)
        if not asked:
            said = self.steps[-1].text if self.steps[-1].kind == "assistant" else done.stderr
            forced = agent.launch.forced and agent.launch.skill
            reason = Reason.SKILL_NOT_LOADED if forced else Reason.UNKNOWN
            return Fault(reason, NO_REQUEST.format(agent=agent.kind, said=said))
        return self._fault_in_answer()

    def _fault_in_answer(self) -> Fault | None:
        """Return why a finished turn is invalid: two models answered, or a tool was denied."""
        first_answers: dict[str, str] = {}
        for wanted, actual in dict.fromkeys(self._proxy.models):
            if not same_model(one := first_answers.setdefault(wanted, actual), actual):
                return Fault(Reason.WRONG_MODEL, TWO_MODELS.format(one=one, other=actual))
        denied = next((step.tool for step in self.steps if step.denied), None)
        if denied and self.setup.task.denial_is_invalid:
            return Fault(Reason.DENIED, DENIED.format(tool=denied))
        return None
