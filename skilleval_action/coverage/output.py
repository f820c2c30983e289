"""What `skilleval coverage` prints, as text or as JSON."""

from collections.abc import Iterator, Sequence

from skilleval_action.core.content import Frozen
from skilleval_action.core.text import count
from skilleval_action.coverage.proof import Finding, Proof
from skilleval_action.coverage.reading import Reading
from skilleval_action.pipeline.cost_estimate import CHARACTERS_A_TOKEN
from skilleval_action.report.number_format import percent
from skilleval_action.report.rich_text import clip

SHARE = "{name}: dev cases test {tested} of {rules} ({share}). This is a model's reading ({model})."
LEFT_OUT = "Left out: {rules} that the model garbled, or quoted wrongly."
UNREAD = "Not read, for lack of room or as holding a secret: {names}."
NEXT_STEP = "`skilleval new {path} --draft` drafts cases for the untested rules."
TITLES: dict[Finding, str] = {
    "guarded": "Guarded: a case breaks without it, confirmed on fresh sessions",
    "not_needed": "Earns nothing here: the cases that test it do as well without it",
    "unguarded": "Unguarded: no case tests it, and the nearest do as well without it",
    "unclear": "Unclear: a drop was not confirmed, or the cases fail with the whole skill too",
    "unmeasured": "Not measured: the cap ran out, or sessions could not run",
}


class RuleRow(Frozen):
    rule: str
    quotation: str
    file: str
    """From the skill's folder."""
    line: int
    case: str | None


class SectionRow(Frozen):
    heading: str
    file: str
    line: int
    end_line: int
    tokens: int
    """A guess from its length."""
    finding: Finding
    cases: tuple[str, ...]


class Coverage(Frozen):
    name: str
    path: str
    read_by: str
    share: float
    rules: tuple[RuleRow, ...]
    left_out: int
    unread: tuple[str, ...]
    sections: tuple[SectionRow, ...]
    cost_usd: float | None


def rule_rows(reading: Reading) -> Iterator[RuleRow]:
    for rule in reading.rules:
        file, lines = rule.place
        case = rule.case.id if rule.case else None
        yield RuleRow(rule=rule.text, quotation=rule.quotation, file=file, line=lines[0], case=case)


def section_rows(proofs: Sequence[Proof]) -> Iterator[SectionRow]:
    for proof in proofs:
        file, lines = proof.section.place
        yield SectionRow(
            heading=proof.section.heading,
            file=file,
            line=lines[0],
            end_line=lines[-1],
            tokens=round(len(proof.section.text) / CHARACTERS_A_TOKEN),
            finding=proof.finding,
            cases=tuple(case.id for case in proof.cases),
        )


def as_text(coverage: Coverage) -> str:
    tested = [rule for rule in coverage.rules if rule.case]
    untested = [rule for rule in coverage.rules if not rule.case]
    share = SHARE.format(
        name=clip(coverage.name),
        tested=len(tested),
        rules=count(len(coverage.rules), "rule"),
        share=percent(coverage.share),
        model=coverage.read_by,
    )
    notes = [
        coverage.left_out and LEFT_OUT.format(rules=count(coverage.left_out, "rule")),
        coverage.unread and UNREAD.format(names=clip(", ".join(coverage.unread))),
        untested and NEXT_STEP.format(path=coverage.path),
    ]
    blocks = [
        _table("Tested", [(f"{r.file}:{r.line}", f"{r.rule} (case {r.case})") for r in tested]),
        _table("No case, most important first", [(f"{r.file}:{r.line}", r.rule) for r in untested]),
        *(
            _table(title, [_section(row) for row in coverage.sections if row.finding == finding])
            for finding, title in TITLES.items()
        ),
        "\n".join([share, *(note for note in notes if isinstance(note, str))]),
    ]
    return "\n\n".join(filter(None, blocks))


def _section(row: SectionRow) -> tuple[str, str]:
    cases = f"{'case' if len(row.cases) == 1 else 'cases'} {', '.join(row.cases)}"
    about = f"about {count(row.tokens, 'token')}; {cases}"
    return f"{row.file}:{row.line}-{row.end_line}", f"{row.heading} ({about})".strip()


def _table(title: str, rows: Sequence[tuple[str, str]]) -> str:
    width = max((len(clip(place)) for place, _ in rows), default=0)
    lines = [f"  {clip(place):<{width}}  {clip(text)}" for place, text in rows]
    return "\n".join([title, *lines]) if rows else ""
