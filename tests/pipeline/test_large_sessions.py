"""Sessions that write or say megabytes are graded whole, and kept in memory only abridged."""

import functools
import tracemalloc

import pytest

from skilleval_action.pipeline import evaluate
from skilleval_action.runner.store import Store
from tests.support.project import case, skill, suite

SIZE = 1_000_000
FILLER = f"yes filler | head -c {SIZE // 2}"
TEXT = f"{{ {FILLER}; echo needle $$; {FILLER}; }}"
AGENTS = {"file": f"{TEXT} > big.txt; echo done", "answer": TEXT}


def prepare(project, where, word="needle", cases=4):
    check = {"type": "contains", "value": word}
    if where == "file":
        check = {"type": "file_contains", "path": "big.txt", "value": word}
    agent = f'echo >> "$STAGE/served"; {AGENTS[where]}'
    entries = (case(f"topic{number}", assertions=[check]) for number in range(cases))
    project.on_main({"agent.sh": agent, **suite(*entries)})


@pytest.fixture
def small_store(monkeypatch):
    monkeypatch.setattr(evaluate, "Store", functools.partial(Store, max_bytes=3 * SIZE))


@pytest.mark.parametrize("where", AGENTS)
def test_verdict_repeats_for_free_though_the_sessions_outgrow_the_store(
    project, small_store, where
):
    prepare(project, where)
    project.repo.write(skill(2))
    first = project.check()
    assert (first.row["arms"]["head"]["pass_rate"], len(project.served()) > 6) == (1, True)
    second = project.check()
    assert (second.row["arms"], project.served()) == (first.row["arms"], [])
    assert sum(path.stat().st_size for path in project.cache.rglob("*.json")) <= 3 * SIZE


@pytest.mark.parametrize("where", AGENTS)
def test_new_check_reads_the_whole_stored_session_or_runs_it_again(project, where):
    def pass_rate(word):
        prepare(project, where, word, cases=1)
        return project.run("run", "demo", "--runs", "1").row["arms"]["head"]["pass_rate"]

    assert (pass_rate("needle"), len(project.served())) == (1, 2)
    assert (pass_rate("needl"), len(project.served())) == (1, 0)
    lost, damaged = project.cache.glob("*/whole/*")
    lost.unlink()
    damaged.write_bytes(b"")
    assert (pass_rate("need"), len(project.served())) == (1, 2)


def test_report_states_the_true_size_of_a_file_that_it_cuts(project):
    prepare(project, "file", cases=1)
    project.run("run", "demo", "--runs", "1")
    assert "[cut: 1,000,0" in (project.out / "sessions.jsonl").read_text()


def test_memory_does_not_grow_with_the_size_of_all_sessions(project):
    prepare(project, "file", cases=1)

    def peak(runs):
        tracemalloc.start()
        try:
            project.run("run", "demo", "--runs", runs, "--jobs", "1", "--no-cache")
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    project.run("run", "demo", "--runs", "1")  # loads the modules
    assert peak(17) - peak(2) < 8 * SIZE
