"""A small repository to climb in."""

import json
import shlex

from tests.support.repo import skill_md, skilleval

SKILL = "skills/notes/SKILL.md"
EVALS = "skills/notes/evals/evals.json"
BODY = "Write a release note."
TRAIN = [
    "Announce that the apricot importer now reads spreadsheets with merged header cells",
    "Announce that the blueberry scheduler no longer skips jobs at midnight in winter",
    "Announce that the cranberry viewer opens very large drawings twice as fast as before",
]
HOLDOUT = [
    "Announce that the zeppelin exporter keeps the colours of nested charts in print",
    "Announce that the yodelling client retries uploads after a laptop wakes from sleep",
    "Announce that the xylophone editor can undo a rename across many open projects",
]
HOLDOUT_WORDS = ("zeppelin", "yodelling", "xylophone")

# It obeys a few rules that a skill may state, and logs each session.
AGENT = """\
read -r prompt
echo "$prompt" >> "$SESSION_LOG"
while read -r line; do skill="$skill $line"; done < "$SKILLEVAL_SKILL_DIR/SKILL.md"
echo "Note: $prompt"
case $skill in *"sign off"*) echo Regards ;; esac
case $skill$prompt in *"when it is about fruit"*berry*) echo Regards ;; esac
case $skill in *"at length"*) echo "$prompt $prompt $prompt" ;; esac
echo '{"cost_usd": 0.01}' > "$SKILLEVAL_USAGE_FILE"
"""
SETTINGS = """\
jobs = 4  # keep this comment

[agent]
kind = "command"
command = ["sh", "agent.sh"]
env = ["SESSION_LOG"]
"""
# Its replies are the files 1, 2, ... of a folder, where it keeps each request too.
PROPOSER = 'n=$(($(ls "$0" | grep -c request) + 1)); cat > "$0/request-$n"; cat "$0/$n"'


def suite(train=TRAIN, holdout=HOLDOUT, expected=("Note:", "Regards")):
    checks = [{"type": "contains", "value": value} for value in expected]
    splits = [(p, "dev") for p in train] + [(p, "holdout") for p in holdout]
    return {
        "evals": [
            {"id": number, "prompt": prompt, "split": split, "assertions": checks}
            for number, (prompt, split) in enumerate(splits, 1)
        ]
    }


def adding(text, old=BODY, change="Add a rule"):
    edit = {"path": SKILL, "old": old, "new": f"{old}\n{text}"}
    return {"cause": "A rule is missing.", "change": change, "edits": [edit]}


class Hill:
    """A skill that misses one check of two in every case, an agent, and a scripted proposer."""

    def __init__(self, repo, folder):
        self.repo, self.folder = repo, folder
        self.log = folder / "sessions.log"
        self.cache = folder / "cache"
        self.replies = folder / "proposer"
        self.replies.mkdir()
        self.log.touch()
        repo.commit(
            {
                SKILL: skill_md("notes", BODY),
                EVALS: suite(),
                "agent.sh": AGENT,
                "skilleval.toml": SETTINGS,
            }
        )

    def proposes(self, *replies):
        for number, reply in enumerate(replies, 1):
            text = reply if isinstance(reply, str) else json.dumps(reply)
            (self.replies / str(number)).write_text(text)

    def arguments(self, *more):
        proposer = shlex.join(["sh", "-c", PROPOSER, str(self.replies)])
        chosen = () if "--proposer" in more else ("--proposer-command", proposer)
        return ["hillclimb", "notes", "--cache", str(self.cache), *chosen, *map(str, more)]

    def climb(self, *more):
        return skilleval(*self.arguments(*more))

    @property
    def out(self):
        return self.repo.root / "skilleval-report"

    @property
    def record(self):
        return json.loads((self.out / "hillclimb.json").read_text())

    @property
    def verdicts(self):
        return [round_["verdict"] for round_ in self.record["rounds"]]

    @property
    def sessions(self):
        return self.log.read_text().splitlines()

    @property
    def requests(self):
        return [path.read_text() for path in sorted(self.replies.glob("request-*"))]
