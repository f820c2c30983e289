"""Made-up reports, one for each state that a view must handle."""

from collections import Counter

from skilleval_action.core.outcome import Reason, Step, Usage
from skilleval_action.core.problem import Problem
from skilleval_action.report.schema import (
    Acceptance,
    ArmSummary,
    Blame,
    Break,
    CaseArm,
    CaseReport,
    CheckResult,
    Count,
    Delta,
    Lines,
    ModelReport,
    Rate,
    Report,
    Routing,
    RuleReport,
    SessionCounts,
    SessionReport,
    SkillReport,
    overall,
)

AGENT = ModelReport(kind="claude", version="2.1.0", model="model-small-20260101")
JUDGE = ModelReport(kind="claude", version="2.1.0", model="model-large-20260101")
CHECKS = (
    "Recommends an index on orders.customer_id",
    "Explains why the query scans the whole table",
    "Does not rewrite the query",
)
GOOD = (
    "The query filters on orders.customer_id, which has no index, so it scans the whole table.\n\n"
    "```sql\nCREATE INDEX CONCURRENTLY orders_customer ON orders (customer_id);\n```"
)
POOR = "The query reads every row of orders. It is correct, and its style is fine."
DIFF = """\
--- a/SKILL.md
+++ b/SKILL.md
@@ -6,5 +6,4 @@
 Review the query for correctness first.
-Check that every filtered column has an index.
-Give the CREATE INDEX statement for any that is missing.
+Keep the review short.
 Do not rewrite the query.
"""
EVIDENCE = ("The answer does not say this.", "The answer says so in its first sentence.")


def session(case, arm, repeat, marks):
    """`marks` is one digit for each check, or a reason for an invalid session."""
    common = {"case": case, "arm": arm, "repeat": str(repeat), "seconds": 40 + repeat}
    if isinstance(marks, Reason):
        return SessionReport(**common, reason=marks, detail="No answer after 300 seconds.")
    met = [mark == "1" for mark in marks]
    answer = GOOD if met[0] else POOR
    return SessionReport(
        **common,
        score=sum(met) / len(met),
        checks=tuple(CheckResult(met=each, evidence=EVIDENCE[each]) for each in met),
        answer=answer,
        steps=(
            Step(kind="user", text="Review this query."),
            Step(kind="tool", tool="Bash", command="cat schema.sql", text="CREATE TABLE orders"),
            Step(kind="assistant", text=answer),
        ),
        files={"review.md": f"# Review\n{answer}"},
        model=AGENT.model,
        usage=Usage(input_tokens=3000 if arm == "none" else 5000, output_tokens=400, cost_usd=0.04),
    )


def measured(name, verdict, cases, **fields):
    """A row whose summaries agree with its sessions. `cases` maps (id, name) to marks by arm."""
    sessions, reports = [], []
    for (case, title), by_arm in cases.items():
        arms = {}
        for arm, repeats in by_arm.items():
            ran = [session(case, arm, repeat, marks) for repeat, marks in enumerate(repeats)]
            valid = [each for each in ran if each.score is not None]
            rates = [sum(s.checks[i].met for s in valid) / len(valid) for i in range(3) if valid]
            scores = [each.score for each in valid]
            arms[arm] = CaseArm(scores=scores, check_rates=rates, invalid=len(ran) - len(valid))
            sessions += ran
        prompt = f"Review this query ({title}):\nSELECT * FROM orders WHERE customer_id = 42"
        reports.append(CaseReport(id=case, name=title, prompt=prompt, checks=CHECKS, arms=arms))
    summaries = {}
    for arm in dict.fromkeys(each.arm for each in sessions):
        means = [mean for case in reports if (mean := case.mean(arm)) is not None]
        reasons = Counter(each.reason for each in sessions if each.arm == arm and each.reason)
        summaries[arm] = ArmSummary(
            pass_rate=sum(means) / len(means) if means else None,
            sessions=sum(each.arm == arm for each in sessions),
            invalid=reasons.total(),
            invalid_by_reason=reasons,
            mean_tokens=3400 if arm == "none" else 5400,
        )
    defaults = {"agent": AGENT, "judge": JUDGE, "cost_usd": 0.04 * len(sessions), "diff": DIFF}
    fields = defaults | {"head_hash": "b" * 32, "base_hash": "a" * 32} | fields
    return bare(name, verdict, arms=summaries, cases=reports, sessions=sessions, **fields)


def bare(name, verdict, **fields):
    return SkillReport(**{"name": name, "path": f"skills/{name}", "verdict": verdict} | fields)


def delta(value, low, high):
    return Delta(delta=value / 100, low=low / 100, high=high / 100)


def report(*skills, **fields):
    ran = [each for skill in skills for each in skill.sessions]
    costs = [skill.cost_usd for skill in skills]
    defaults = {
        "verdict": overall(skills),
        "created": "2026-05-04T10:30:00Z",
        "head": "abc1234" + "0" * 33,
        "base": "def5678" + "0" * 33,
        "cost_usd": None if None in costs else sum(costs),
        "seconds": 312,
        "sessions": SessionCounts(run=len(ran), cached=4, invalid=sum(not s.checks for s in ran)),
    }
    return Report(skills=skills, **defaults | fields)


def changed(row, **fields):
    return row.model_copy(update=fields)


STEADY = {"base": ["111", "111"], "head": ["111", "111"], "none": ["001"]}
BROKE = measured(
    "sql-review",
    "regressed",
    {
        ("2", "n+1 queries"): {"base": ["111", "101"], "head": ["111", "101"], "none": ["001"]},
        ("5", "unsafe migration"): STEADY,
        ("7", "missing index"): {
            "base": ["111"] * 5 + ["101"],
            "head": ["011", "001", Reason.TIMEOUT, "011", "011", "011", "011"],
            "none": ["001"],
        },
        ("9", "lock order"): {"base": ["000"], "head": ["000"], "none": ["000"]},
    },
    change=delta(-8.3, -16, -2),
    lift=delta(36, 19, 53),
    causes=("case",),
    regressed_cases=("7",),
    breaks=(Break(case="7", before=17 / 18, after=11 / 18, checks=(0,), sessions=12),),
)
FINE = measured(
    "changelog",
    "no_drop",
    {("1", "breaking change"): STEADY, ("2", "empty release"): STEADY},
    change=delta(0, -11, 11),
    lift=delta(66.7, 42, 81),
    detectable_drop=0.18,
)
FIRST = measured(
    "commit-style",
    "new",
    {("1", "scope"): {"head": ["111", "110", "111"], "none": ["001", "001", "011"]}},
    lift=delta(44, 12, 70),
    base_hash=None,
)
OUTAGE = measured(
    "deploy",
    "unmeasured",
    {("1", "rollback"): {"base": [Reason.SERVER_ERROR] * 2, "head": [Reason.SERVER_ERROR] * 2}},
    why="The provider answered 529 to every session. Run again when it is back.",
)
FAULTY = measured(
    "deploy",
    "regressed",
    {("1", "rollback"): {"base": ["111"] * 6, "head": ["111"] + [Reason.TIMEOUT] * 5}},
    change=delta(0, -30, 30),
    causes=("faults",),
    regressed_cases=("1",),
    breaks=(Break(case="1", before=1, after=1, checks=(), sessions=12, by_faults=True),),
)
SKIPPED = bare("notes", "skipped", why="It has no evals. Add some with `skilleval new notes`.")
HOLDOUT = changed(FINE, split="holdout", cases=(), sessions=(), holdout_looks=2)
RATE = Rate(value=0.9, low=0.6, high=0.98)
TRIGGERS = changed(
    FINE,
    split="triggers",
    lift=None,
    routing=Routing(recall=RATE, f1=RATE, false_trigger_rate=Rate(value=0.1, low=0.02, high=0.4)),
)
ACCEPTANCE = Acceptance(by="maintainer", reason="Index advice moved to its own skill")
PROBLEMS = (
    Problem(level="error", file="skills/lint/evals/evals.json", line=4, message="not valid JSON"),
    Problem(level="warning", file="skills/lint/SKILL.md", message="The name is not the folder's."),
)
FLOOR = "The pass rate is confirmed below `min_pass_rate`, 90%."


def rule(text, outcome, asked_by, line, before, after, skill="kafka-client"):
    """`before` and `after` have one digit for each session of the probe."""
    marks = {"base": before, "head": after}
    return RuleReport(
        rule=text,
        outcome=outcome,
        asked_by=asked_by,
        file=f"skills/{skill}/SKILL.md",
        line=line,
        side="base" if asked_by == "base" else "head",
        before=Count(met=before.count("1"), sessions=len(before)),
        after=Count(met=after.count("1"), sessions=len(after)),
        prompt="Write a consumer for the orders topic.",
        claims=(text,),
        sessions=[session("probe", arm, *each) for arm in marks for each in enumerate(marks[arm])],
    )


RULES = (
    rule("Confirms the plan before writing files", "gained", "head", 41, "00", "11"),
    rule("Closes the consumer on shutdown", "kept", "both", 12, "", "11"),
    rule("Skips questions already answered", "not_followed", "head", 39, "00", "00"),
    rule("Warns about auto-commit", "dropped", "base", 77, "11", "00"),
)
UNTESTED = (Lines(file="skills/kafka-client/references/tls.md", line=8, end_line=12),)
PROBED = bare(
    "kafka-client",
    "skipped",
    agent=AGENT,
    judge=JUDGE,
    cost_usd=0.6,
    rules=RULES,
    untested=UNTESTED,
)
SAMPLED = changed(
    FINE,
    name=PROBED.name,
    path=PROBED.path,
    rules=RULES,
    untested=UNTESTED,
    case_count=10,
    suite_cases=81,
)
UNDONE = Count(met=3, sessions=3)
LOST = changed(
    PROBED,
    verdict="regressed",
    causes=("rule_lost",),
    rules=(RULES[0], rule("Closes the consumer on shutdown", "lost", "both", 12, "1111", "0000")),
    blame=(Blame(file="skills/kafka-client/SKILL.md", line=41, undone=UNDONE),),
)
BLAMED = changed(
    BROKE,
    change=delta(-8, -19, 3),
    blame=(Blame(file="skills/sql-review/SKILL.md", line=41, end_line=43, undone=UNDONE),),
    unconfirmed_cases=("2",),
)
REWRITTEN = changed(
    BROKE.cases[2],
    id="7 (edited)",
    origin="edited",
    checks=("Leaves indexes to the index-advice skill", *CHECKS[1:]),
    arms={"head": CaseArm(scores=(1, 1), check_rates=(1, 1, 1))},
)
INTENDED = changed(BROKE, cases=(*BROKE.cases, REWRITTEN))

STATES = {
    "probes": report(SAMPLED),
    "probes_only": report(PROBED),
    "lost": report(LOST),
    "blamed": report(BLAMED),
    "intended": report(INTENDED),
    "advisory": report(changed(BLAMED, advisory=True)),
    "case": report(FINE, BROKE),
    "case_alone": report(changed(BROKE, change=delta(4, -3, 11))),
    "suite": report(changed(BROKE, causes=("suite",), breaks=(), regressed_cases=())),
    "faults": report(FAULTY),
    "floor": report(changed(FINE, verdict="regressed", causes=("min_pass_rate",), why=FLOOR)),
    "harmful_new": report(
        changed(FIRST, verdict="regressed", causes=("lift",), lift=delta(-20, -35, -5))
    ),
    "improved": report(changed(FINE, verdict="improved", change=delta(14, 5, 23))),
    "no_drop": report(FINE),
    "new": report(FIRST),
    "evals_only": report(changed(FIRST, verdict="no_drop", base_hash=FIRST.head_hash)),
    "outage": report(OUTAGE),
    "mixed": report(SKIPPED, FINE, FIRST, OUTAGE, BROKE, notes=("This PR edits the workflow.",)),
    "skipped": report(SKIPPED),
    "nothing": report(),
    "no_rows_error": report(verdict="error", notes=("`ANTHROPIC_API_KEY` is not set.",)),
    "broken": report(bare("lint", "unmeasured", problems=PROBLEMS, not_understood=("retries",))),
    "accepted": report(changed(BROKE, accepted=ACCEPTANCE), FINE),
    "waived": report(changed(OUTAGE, accepted=ACCEPTANCE)),
    "holdout": report(FINE, HOLDOUT),
    "verdict_only": report(bare("changelog", "regressed", split="holdout", agent=AGENT)),
    "routing": report(FINE, TRIGGERS),
    "models": report(FINE, changed(FINE, agent=JUDGE, judge=AGENT)),
    "unknown_cost": report(changed(FINE, cost_usd=None, lift=None), FIRST),
    "run": report(FIRST, command="run", base=None),
    "triggers": report(changed(TRIGGERS, change=None), command="triggers", base=None),
}


def saying(text):
    """A report in which all that a pull request, a skill or a model can write is `text`."""
    step = Step(kind="tool", tool=text, input=text, command=text, text=text)
    said = {"answer": text, "detail": text, "model": text, "steps": (step,), "files": {text: text}}
    sessions = tuple(
        changed(
            each, case=text, checks=tuple(changed(c, evidence=text) for c in each.checks), **said
        )
        for each in BROKE.sessions
        if each.case == "7"
    )
    model = ModelReport(kind=text, version=text, model=text, thinking=text)
    lines = Lines(file=text, line=1)
    probed = {"rule": text, "file": text, "prompt": text, "claims": (text,), "sessions": sessions}
    case = changed(BROKE.cases[2], id=text, name=text, prompt=text, checks=(text,) * 3)
    row = changed(
        BROKE,
        rules=tuple(changed(each, quotation=text, **probed) for each in LOST.rules),
        probes_note=text,
        untested=(lines,),
        blame=(Blame(**dict(lines)),),
        unconfirmed_cases=(text,),
        causes=("case", "rule_lost"),
        name=text,
        path=text,
        agent=model,
        judge=model,
        why=text,
        against=text,
        notes=(text,),
        diff=text,
        problems=tuple(changed(problem, file=text, message=text) for problem in PROBLEMS),
        not_understood=(text,),
        regressed_cases=(text,),
        breaks=(changed(BROKE.breaks[0], case=text),),
        cases=(case, changed(REWRITTEN, id=f"{text} (edited)", checks=(f"{text}?",) * 3)),
        sessions=sessions,
    )
    waived = changed(OUTAGE, accepted=Acceptance(by=text, reason=text))
    return report(row, waived, notes=(text,), head=text, base=text), report(row)


def many(skills):
    """One red row, last, among rows that passed."""
    rows = [changed(FINE, name=f"skill-{n:03}", path=f"skills/{n}") for n in range(skills - 1)]
    return report(*rows, BROKE)
