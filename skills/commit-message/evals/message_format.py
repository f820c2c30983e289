"""A custom grader: the share of the layout rules that the answer, a commit message, keeps."""

import json
import re
import sys

subject, *rest = json.load(sys.stdin)["answer"].strip().splitlines()
rules = {
    "the subject starts with a type": bool(re.match(r"[a-z]+(\([\w-]+\))?!?: \S", subject)),
    "the subject has at most 50 characters": len(subject) <= 50,
    "the subject has no full stop": not subject.endswith("."),
    "a blank line follows the subject": not rest or not rest[0],
    "the body is wrapped at 72 columns": all(len(line) <= 72 for line in rest),
}
broken = [rule for rule, kept in rules.items() if not kept]
evidence = "Not so: " + "; ".join(broken) if broken else "The layout is right."
print(json.dumps({"score": 1 - len(broken) / len(rules), "evidence": evidence}))
