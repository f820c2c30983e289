"""JUnit XML. A test fails only where the gate did: a low score alone is not a failure."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from skilleval_action.core.text import printable
from skilleval_action.report import headline, rich_text, rows, rule_text
from skilleval_action.report.number_format import interval, percent
from skilleval_action.report.rows import Row, State
from skilleval_action.report.schema import Report

OUTCOMES = {
    State.REGRESSED: "failure",
    State.BROKEN: "error",
    State.UNMEASURED: "error",
    State.WAIVED: "skipped",
    State.ACCEPTED: "skipped",
    State.SKIPPED: "skipped",
}
COUNTS = {
    "tests": ".//testcase",
    "failures": ".//failure",
    "errors": ".//error",
    "skipped": ".//skipped",
}
BROKE = "Confirmed to have got worse."
NOT_SCORED = "No valid session."

_NOT_XML = dict.fromkeys((0xFFFE, 0xFFFF), "\ufffd")


def render(report: Report) -> str:
    ordered = rows.of(report)
    root = Element("testsuites", name="skilleval", time=f"{report.seconds:.3f}")
    root.extend(_suite(row) for row in ordered)
    blocking = {"fail": "failure", "error": "error"}.get(report.verdict)
    if blocking and root.find(f".//{blocking}") is None:
        said = [headline.heading(report, ordered).line, *headline.notes(report, ordered)]
        suite = SubElement(root, "testsuite", name="skilleval")
        _test(suite, "verdict", blocking, str(rich_text.join(". ", said)))
    for element in (root, *root):
        element.attrib |= {name: str(len(element.findall(path))) for name, path in COUNTS.items()}
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="unicode")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{printable(text).translate(_NOT_XML)}\n'


def _suite(row: Row) -> Element:
    skill = row.skill
    suite = Element("testsuite", name=str(row.label))
    outcome = OUTCOMES.get(row.state)
    if outcome and skill.advisory:
        outcome = "skipped"
    message = str(rich_text.join(" ", headline.explain(row))) or row.state.word
    deltas = f"change {interval(skill.change)}, lift {interval(skill.lift)}"
    said = ["" if row.only_probed else deltas, row.sample, *map(str, rule_text.gaps(row))]
    verdict = _test(suite, "verdict", outcome, message)
    SubElement(verdict, "system-out").text = "\n".join(filter(None, said))
    for entry in rule_text.entries([row]):
        told = f"{entry.result} ({entry.counts}), on a model-written probe"
        doubtful = entry.rule.outcome in (*rule_text.TO_LOOK_AT, "unclear")
        shown = outcome if entry.blocks else "skipped" if doubtful else None
        test = _test(suite, f"rule {entry.text} ({entry.place})", shown, told)
        test.attrib |= {"file": entry.rule.file, "line": str(entry.rule.line)}
        SubElement(test, "system-out").text = told
    for case in skill.cases:
        if case.id in skill.regressed_cases:
            result = outcome, BROKE
        else:
            result = "skipped" if case.mean("head") is None else None, NOT_SCORED
        test = _test(suite, f"case {row.case_title(case.id)}", *result)
        test.set("time", f"{sum(session.seconds for session in row.sessions[case.id]):.3f}")
        scores = (f"{name}: {percent(case.mean(arm))}" for arm, name in row.arms.items())
        SubElement(test, "system-out").text = ", ".join(scores)
    return suite


def _test(suite: Element, name: str, outcome: str | None, message: str) -> Element:
    test = SubElement(suite, "testcase", classname=suite.attrib["name"], name=name)
    if outcome:
        SubElement(test, outcome, message=message).text = message
    return test
