"""Made-up reports with what only the page shows: rich answers, files, weights and blamed lines."""

from skilleval_action.report.schema import Blame, CheckResult
from tests.report import samples
from tests.report.samples import changed

DOT = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJ"
    "AAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
BEFORE = (
    "## Review\nThe query reads every row of orders. Add an **index on customer_id** first.\n\n"
    "| Column | Indexed |\n|---|---|\n| customer_id | no |\n\n"
    "```sql\nCREATE INDEX ON orders (customer_id);\n```"
)
AFTER = "## Review\nThe query reads every row of orders. Its style is fine."
LONG = "line\n" * 5000
FILES = {
    "out/chart.png": "\n[cut: 70 bytes in all]",
    "rows.csv": 'name,note\nann,"one, two"\n',
    "page.html": "<style>h1 { color: rgb(1, 2, 3) }</style><h1>Sales</h1>",
    "long.txt": LONG,
    "cut.txt": "start\n[cut: 900,000 bytes in all]",
    "huge.bin": "\n[cut: 9,000,000 bytes in all]",
}
WHOLE = {"out/chart.png": DOT}
WEIGHTS = (2, 1, 1)


def _rich(number, session, files):
    if session.reason:
        return session
    good = session.checks[0].met
    quotes = ('It says "add an index on customer_id".' if good else "No index is named.", "", "")
    checks = tuple(
        CheckResult(met=check.met, evidence=quote, weight=weight)
        for check, quote, weight in zip(session.checks, quotes, WEIGHTS, strict=True)
    )
    return changed(
        session,
        answer=BEFORE if good else AFTER,
        checks=checks,
        score=sum(check.weight * check.met for check in checks) / sum(WEIGHTS),
        files=files,
        binary_files=WHOLE,
        answer_id=f"{number:08x}",
    )


def rich(files=FILES):
    """A broken case whose blamed lines are the two that its diff removes."""
    sessions = tuple(_rich(*each, files) for each in enumerate(samples.BROKE.sessions))
    hunk = Blame(
        file="skills/sql-review/SKILL.md", line=7, end_line=8, side="base", undone=samples.UNDONE
    )
    return samples.report(changed(samples.BROKE, sessions=sessions, blame=(hunk,)), samples.FINE)


def probed():
    diff = "--- a/SKILL.md\n+++ b/SKILL.md\n@@ -40 +40,2 @@\n Plan.\n+Confirm the plan first."
    return samples.report(changed(samples.LOST, diff=diff))


def benchmark(costs=(0.09, 0.05, 0.041)):
    """Three skills with lifts of 60, 30 and 5 points, where a session with none costs 4 cents."""
    marks = {("1", "scope"): {"head": ["011", "001"], "none": ["001", "001"]}}
    lifts = {"costly": (60, 40, 80), "thrifty": (30, 10, 50), "noisy": (5, -10, 20)}
    rows = []
    for (name, lift), cost in zip(lifts.items(), costs, strict=True):
        row = samples.measured(name, "new", marks, lift=samples.delta(*lift), diff="")
        by_arm = {"head": cost, "none": 0.04}
        arms = {arm: changed(row.arms[arm], mean_cost_usd=by_arm[arm]) for arm in by_arm}
        rows.append(changed(row, arms=arms))
    return samples.report(*rows, command="run", base=None)
