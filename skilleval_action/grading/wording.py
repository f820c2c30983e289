"""Checks on plain text: equals, contains, regex and label."""

import re
import unicodedata

from skilleval_action.grading import excerpts, patterns
from skilleval_action.grading.model import Verdict
from skilleval_action.suites.model import Label, TextMatch

_DENIAL = re.compile(r"(?:\bnot|\bno|\bnon|\bnever|n['’]t|\brather than)(?: an?)?[\s*_`'\"-]*$")


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n"))


def match(check: TextMatch, text: str) -> Verdict:
    text, value = _plain(text), _plain(check.value)
    if check.type == "equals":
        got, wanted = text.strip(), value.strip()
        same = got.casefold() == wanted.casefold() if check.ignore_case else got == wanted
        return Verdict(met=same, evidence=f"Got `{excerpts.clip(got)}`")
    if check.type == "regex":
        found = patterns.search(value, text, ignore_case=check.ignore_case)
        start, end = found.span() if found else (-1, -1)
    else:
        start = text.casefold().find(value.casefold()) if check.ignore_case else text.find(value)
        end = start + len(value)
    if start < 0:
        return Verdict(met=False, evidence=f"No match for `{excerpts.clip(value)}`")
    return Verdict(met=True, evidence=f"Found {excerpts.around(text, start, end)}")


def _folded(text: str) -> str:
    return re.sub(r"[ _-]+", " ", _plain(text).casefold())


def label(check: Label, answer: str) -> Verdict:
    labels = {_folded(name): name for name in (*check.labels, check.value)}
    text = _folded(answer)
    # A label that stands alone on a line, or after a colon, outranks those in the reasoning.
    ends = (line.rpartition(":")[2].strip(" \t*`'\".!#>") for line in text.splitlines())
    picked = {end for end in ends if end in labels}
    if not picked:
        longest_first = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
        picked = {
            found[0]
            for found in re.finditer(rf"(?<!\w)(?:{longest_first})(?!\w)", text)
            if not _DENIAL.search(text, max(0, found.start() - 24), found.start())
        }
    names = ", ".join(sorted(labels[name] for name in picked)) or "none of the labels"
    return Verdict(met=picked == {_folded(check.value)}, evidence=f"Picked {names}")
