"""Divides a skill into the parts that `--prove` takes out, one at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from skilleval_action.changes import visible
from skilleval_action.core.content import Files
from skilleval_action.core.outcome import SkillCopy
from skilleval_action.probes.quotations import Place
from skilleval_action.skills import frontmatter
from skilleval_action.skills.references import MAIN_FILE


@dataclass(frozen=True)
class Section:
    place: Place
    heading: str
    text: str

    def taken_from(self, skill: SkillCopy) -> SkillCopy:
        name, lines = self.place
        rest = skill.files[name].data.split(b"\n")
        del rest[lines.start - 1 : lines.stop - 1]
        file = skill.files[name].model_copy(update={"data": b"\n".join(rest)})
        return skill.model_copy(update={"files": {**skill.files, name: file}})


def of(files: Files) -> list[Section]:
    """Return the text under each heading of SKILL.md, and then each other Markdown file whole."""
    others = [
        Section(Place(name, range(1, file.text.rstrip().count("\n") + 2)), "", file.text)
        for name, file in other_documents(files).items()
    ]
    return [*_under_headings(files), *others]


def other_documents(files: Files) -> Files:
    """Select the Markdown files, besides SKILL.md, that an agent could read."""
    return {
        name: file
        for name, file in sorted(files.items())
        if name != MAIN_FILE and name.lower().endswith(visible.MARKDOWN)
        if visible.is_text(file) and visible.is_seen(name, files) and file.text.strip()
    }


def _under_headings(files: Files) -> Iterator[Section]:
    main = files[MAIN_FILE]
    block = frontmatter.read(main.text).block
    first = block.count("\n") + 2 if block else 1  # past the closing `---`
    body = (line for line in visible.lines(MAIN_FILE, main, frozenset()) if line.number >= first)
    for heading, group in groupby(body, key=lambda line: line.heading):
        lines = [line for line in group if line.text.strip()]
        if len(lines) > bool(heading):
            place = Place(MAIN_FILE, range(lines[0].number, lines[-1].number + 1))
            yield Section(place, heading, "\n".join(line.text for line in lines))
