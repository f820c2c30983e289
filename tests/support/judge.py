"""A judge for tests, which goes by words.

A claim is met when its "quoted" phrases, or else its last word, occur in the session's record.
Of two sessions, the one that meets more claims is the better.
Give `reply` a request from a model server, or use COMMAND as a `command` judge.
"""

import json
import re
import sys

COMMAND = [sys.executable, "-I", "-S", __file__]
CLAIMS = "The claims, one a line:\n"


def is_request(text):
    return CLAIMS in text


def claims(request):
    lines = request.split(CLAIMS, 1)[1].split("\n\n", 1)[0].split("\n")
    return [json.loads(line.split(". ", 1)[1]) for line in lines]


def sections(request, title="The session"):
    """The (name, text) pairs of "The case", "The session", "Session A" or "Session B"."""
    tag = re.search(rf"^{title}\. Its sections have the code (\w+)\.$", request, re.MULTILINE)[1]
    own = request.split(f"{title}. Its sections have the code {tag}.", 1)[1]
    return re.findall(rf"<([a-z-]+)-{tag}>\n(.*?)\n</\1-{tag}>", own, re.DOTALL)


def _met(request, title):
    record = "\n".join(text for _, text in sections(request, title)).lower()
    phrases = (
        re.findall(r'"([^"]+)"', claim) or [claim.split()[-1].strip(".")]
        for claim in claims(request)
    )
    return [all(phrase.lower() in record for phrase in wanted) for wanted in phrases]


def verdicts(*met):
    rulings = [
        {"id": number, "evidence": "It is there." if yes else "It is not there.", "met": yes}
        for number, yes in enumerate(met, 1)
    ]
    return json.dumps({"claims": rulings})


def reply(request):
    if "\nSession A. Its sections" not in request:
        return verdicts(*_met(request, "The session"))
    a, b = (sum(_met(request, f"Session {side}")) for side in "AB")
    better = "A" if a > b else "B" if b > a else "tie"
    return json.dumps({"reason": f"A meets {a} and B meets {b}.", "better": better})


if __name__ == "__main__":
    print(reply(sys.stdin.read()))
