"""How long a report takes to write, to read back and to open. Needs chromium on PATH.

python -m benchmarks.report_speed
"""

import os
import random
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from skilleval_action.core.outcome import Step
from skilleval_action.report import output_folder
from tests.report import samples

SHAPES = [(1, 4, 2), (1, 96, 7), (10, 20, 4), (200, 4, 1)]
"""Skills, cases of each, and repeats in each of the three arms."""
WORDS = Path(statistics.__file__).read_text().split()
PAINTED = """() => new Promise((done) =>
    requestAnimationFrame(() => setTimeout(() => done(performance.now() / 1000))))"""


def made_up(skills, cases, repeats):
    """Each session has about 2 kB of answer and 20 kB of transcript, all different."""
    chance = random.Random(0)

    def text(words):
        return " ".join(chance.choices(WORDS, k=words))

    def talkative(session):
        steps = tuple(Step(kind="tool", tool="Read", text=text(330)) for _ in range(10))
        return samples.changed(session, answer=text(330), steps=steps)

    def row(name):
        marks = {
            (str(case), ""): {
                arm: chance.choices(["111", "110", "010"], k=repeats)
                for arm in ("base", "head", "none")
            }
            for case in range(cases)
        }
        made = samples.measured(name, "no_drop", marks, change=samples.delta(1, -9, 11))
        return samples.changed(made, sessions=tuple(map(talkative, made.sessions)))

    return samples.report(*(row(f"skill-{number}") for number in range(skills)))


def cpu_seconds(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def browse(browser, path):
    with browser.new_page() as tab:
        tools = tab.context.new_cdp_session(tab)
        tools.send("Performance.enable")
        tab.goto(path.as_uri())
        opened = tab.evaluate(PAINTED)
        metrics = tools.send("Performance.getMetrics")["metrics"]
        cpu = next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")
        start = tab.evaluate("() => (document.querySelector('.case').click(), performance.now())")
        tab.wait_for_function("() => document.querySelector('dialog').open")
        return opened, cpu, tab.evaluate(PAINTED) - start / 1000


def main():
    print(f"Load: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores\n")
    print("| Skills | Sessions | Write (CPU) | Read (CPU) | Page | Opens | Opens (CPU) | Click |")
    print("|--:|--:|--:|--:|--:|--:|--:|--:|")
    smallest = None
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as name:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        folder = Path(name)
        for shape in SHAPES:
            report = made_up(*shape)
            write, read = (
                cpu_seconds(output_folder.write, report, folder),
                cpu_seconds(output_folder.read, folder),
            )
            times = [browse(browser, folder / output_folder.PAGE) for _ in range(3)]
            opened, cpu, click = map(statistics.median, zip(*times, strict=True))
            smallest = smallest or cpu
            size = (folder / output_folder.PAGE).stat().st_size / 1e6
            print(
                f"| {shape[0]} | {report.sessions.run:,} | {write:.2f} s | {read:.2f} s | "
                f"{size:.1f} MB | {opened:.2f} s | {cpu:.2f} s, {cpu / smallest:.1f}× | "
                f"{click:.2f} s |"
            )


if __name__ == "__main__":
    main()
