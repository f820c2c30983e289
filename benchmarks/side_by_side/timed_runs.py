"""The real runs: one tool at a time takes one pull request through its pushes."""

import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.side_by_side import checkout, scenarios, scripted_model, tools
from benchmarks.side_by_side.checkout import Checkout
from tests.support.model_server import ModelServer

PUSHES = {
    "edit 1": checkout.edition("one", "same"),
    "edit 2": checkout.edition("two", "same"),
    "readme": {"README.md": "No skill reads this."},
}
COLD = ("cold baseline", "cold")
"""The steps of a push with nothing stored. skilleval needs only the second."""
HARM: scenarios.Quality = "all-20"
EDITIONS_NEWEST_FIRST = ("worse", "two", "one", "main")


@dataclass(frozen=True)
class Step:
    """One run of one tool, as the server and the clock saw it."""

    tool: str
    suite: str
    name: str
    """`baseline`, `harm`, or one of COLD or PUSHES."""
    workers: int
    started: float
    seconds: float
    tally: scripted_model.Tally
    red: bool | None


@dataclass
class Lane:
    tool: tools.Tool
    suite: scenarios.Suite
    scale: float
    widths: tuple[int, ...]
    """The numbers of workers at which the pushes are run."""
    cold: bool = False
    """Run one push with nothing stored, at the tool's default workers, and nothing else."""
    harm: bool = False

    def run(self, folder: Path) -> list[Step]:
        place = Checkout(folder / "main")
        place.create(self.tool.files(self.suite))
        self._steps: list[Step] = []
        if self.cold:
            self._cold_push(place)
        else:
            self._warm_pushes(place)
        return self._steps

    def _cold_push(self, place: Checkout) -> None:
        workers = self.tool.default_workers
        if self.tool.stores_baseline and not isinstance(self.tool, tools.Skilleval):
            self._step(place, "cold baseline", workers)
        self._pull_request(place, {"cold": PUSHES["edit 1"]}, workers)

    def _warm_pushes(self, warm: Checkout) -> None:
        if self.tool.stores_baseline:
            self._step(warm, "baseline", scenarios.WORKERS)
        for workers in self.widths:
            self._pull_request(warm.copy(f"{workers} workers"), PUSHES, workers)
        if self.harm:
            self._pull_request(warm, {"harm": checkout.edition("worse", HARM)}, scenarios.WORKERS)

    def _pull_request(self, place: Checkout, pushes: dict[str, tools.Files], workers: int) -> None:
        place.git("checkout", "-q", "-b", "change")
        for name, files in pushes.items():
            place.commit(files)
            self._step(place, name, workers)

    def _step(self, place: Checkout, name: str, workers: int) -> None:
        tool, size = self.tool, len(self.suite.cases)
        brain = scripted_model.Model(self.suite, name, self.scale, tool.ruling)
        with ModelServer(brain) as server:
            place.connect(server.url, launcher=tool.needs_launcher)
            started = time.monotonic()
            if name.endswith("baseline"):
                red = tool.baseline(place, workers)
            else:
                red = tool.is_red(place, workers, size)
            seconds = time.monotonic() - started
        step = Step(tool.name, self.suite.name, name, workers, started, seconds, brain.tally, red)
        self._steps.append(step)
        self._audit(step)
        done = f"{len(step.tally.sessions)} sessions in {seconds:.1f} s"
        print(f"{tool.name}, {step.suite}, {name}, {workers} workers: {done}", file=sys.stderr)

    def _audit(self, step: Step) -> None:
        """Stop if skilleval ran no probe, or a peer loaded no skill or broke its simulated rule."""
        if step.red is None:
            return
        if isinstance(self.tool, tools.Skilleval):
            if step.name == "cold" and bool(step.tally.probe_sessions) != self.tool.probes:
                sys.exit(f"{step.tool} did not probe as expected: {step}")
            return
        head, *others = self._arms(step)
        base = next(self._arms(self._steps[0])) if self.tool.stores_baseline else others[0]
        whole = all(len(sessions) == scenarios.REPEATS for sessions in (*base, *head))
        if not whole or self.tool.rule(base, head) != step.red:
            sys.exit(f"{step.tool} did not run or decide as expected on {step.name}: {step}")

    def _arms(self, step: Step) -> Iterator[list[list[scenarios.Checks]]]:
        calls = step.tally.sessions
        for edition in EDITIONS_NEWEST_FIRST:
            if own := [call for call in calls if call.edition == edition]:
                yield [[c.checks for c in own if c.case == case] for case in self.suite.cases]
