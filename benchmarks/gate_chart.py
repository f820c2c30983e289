"""Draws docs/gate.svg: python -m benchmarks.gate_chart [--pulls N] [--out FILE...]"""

import argparse
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np

from benchmarks import gate

DROPS = ("all-10", "all-20", "some-10", "one-case")
REPEATS = (1, 2, 3, 5)
GATE_COLOUR = "#0b62d6"
RULE_COLOURS = {"2 standard errors": "#b3590a", "permutation": "#444444", "sign test": "#8a8a8a"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pulls", type=int, default=50)
    parser.add_argument("--out", nargs="+", default=["docs/gate.svg"])
    arguments = parser.parse_args()
    pulls = arguments.pulls

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "gate", "font.size": 10})
    figure, axes = plt.subplots(figsize=(7.5, 4.2), layout="constrained")
    fixed = [[gate.fixed_rule_reds(s, n, pulls, 0) for s in DROPS] for n in REPEATS]
    for rule, colour in RULE_COLOURS.items():
        caught = [100 * np.mean([reds[rule] for reds in row]) for row in fixed]
        axes.plot([2 * n for n in REPEATS], caught, "o-", color=colour, markersize=4)
        nudge = {"2 standard errors": -2, "permutation": 1}.get(rule, 0)
        axes.text(2 * REPEATS[-1] + 0.2, caught[-1] + nudge, rule, color=colour, va="center")

    for cached, name in ((3, "skilleval, base cached"), (0, "skilleval, no cache")):
        suites = [replace(suite, cached=cached) for suite in gate.SUITES]
        harmless = np.mean([gate.measure(suite, "same", pulls).sessions for suite in suites])
        cells = [gate.measure(suite, drop, pulls) for suite in suites for drop in DROPS]
        harmful = gate.Figures(*np.mean(cells, axis=0))
        height = 100 * harmful.red
        axes.plot([harmless, harmful.sessions], [height] * 2, ":", color=GATE_COLOUR)
        axes.plot(harmless, height, "o", color=GATE_COLOUR, markersize=8)
        axes.plot(harmful.sessions, height, "o", color=GATE_COLOUR, markerfacecolor="white")
        axes.text(harmless, height + (3 if cached else -7), name, color=GATE_COLOUR, weight="bold")

    axes.plot([], [], "o", color=GATE_COLOUR, markersize=8, label="on a harmless pull request")
    axes.plot([], [], "o", color=GATE_COLOUR, markerfacecolor="white", label="on a harmful one")
    axes.legend(title="skilleval spends", frameon=False, loc="lower right", alignment="left")
    axes.set(xlim=(0, 13), ylim=(0, 100), xticks=range(0, 11, 2))
    axes.set(xlabel="Sessions a case", ylabel="Drops caught, %")
    axes.set_title("Drops caught against sessions spent, beside fixed repeats", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e6e6e6")
    for path in arguments.out:
        figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    main()
