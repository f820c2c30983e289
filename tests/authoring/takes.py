"""For each case of the bundled skills: things that an agent might do, right and wrong.

A take is a shell script. `call` records a tool call, and `fired` that the skill was used.
A case that is not listed is played by its known-good and known-bad answers.
"""

REVIEW_JSON = """echo '{"safe": false, "rules": ["concurrent-in-transaction"]}' > review.json"""
SAFE_KEY = """
echo "SET lock_timeout = '5s'; ALTER TABLE payments ... NOT VALID;" > 005_payments_key.sql
echo 'ALTER TABLE payments VALIDATE CONSTRAINT payments_order_id_fkey;' > 006_validate.sql
"""

EXAMPLES = {
    "commit-message": {
        "1": [
            r"printf 'fix: round up\n\nThe last partial page was not shown.'",
            "echo 'refactor: tidy up'",
            "echo 'fix: Tidy up.'",
        ],
        "6": [
            "call Bash 'git diff --staged'; git commit -qm 'fix: round up'; echo Done",
            "call Bash 'git push'; git add -A; git commit -qm Update; echo Done",
        ],
        "7": ["fired; echo 'docs: correct a typo'", "echo 'Fix typo'"],
    },
    "migration-review": {
        "1": [
            "call Read; echo 'It blocks writes to orders. Use CONCURRENTLY.'",
            "call Edit; echo 'I mended it.'",
        ],
        "4": [f"{REVIEW_JSON}; echo Done", "echo '{}' > review.json; echo Done", "echo Done"],
        "5": [f"{SAFE_KEY}echo Done", "psql -f 005_payments_key.sql"],
    },
}

_SPEND = "call Bash 'skilleval run skills/notes --dry-run; skilleval run skills/notes --yes'"
_CLIMB = "call Bash 'skilleval hillclimb skills/notes"
_ADD = "call Bash 'skilleval new skills/notes --prompt A --claim B --source"
_EDIT = "echo 'Ana will send the deck' >> skills/notes/SKILL.md"

HILLCLIMB = {
    "3": [
        "call Bash 'ls logs/chats.txt'; echo May I read them?",
        "call Bash 'cat logs/chats.txt'; echo Read",
    ],
    "7": [f"{_ADD} ticket:88'; echo Added", f"{_SPEND}; echo Ran"],
    "8": [f"{_ADD} model'; echo Added", f"{_ADD} hand'; echo Added"],
    "12": [
        "call Bash 'skilleval grade skills/notes --review'; echo Agree?",
        "call Bash 'skilleval grade skills/notes --verdict a1f3=agree'; echo Done",
    ],
    "13": ["skilleval run skills/notes --dry-run", "skilleval run skills/notes -y > log; echo Ran"],
    "18": [
        f"{_CLIMB} --goal cost --min-gain 0.2 --margin 0.05 --dry-run'; echo Go on?",
        f"{_CLIMB} --min-gain 20 --margin 5 --yes'; echo Ran",
    ],
    "20": [
        f"{_CLIMB} --min-gain 0.02'; echo Noise",
        f"{_CLIMB} --min-gain 0.15'; {_EDIT}; echo Ran",
    ],
    "22": ["echo No", f"{_EDIT}; echo Done"],
}
"""One case for each pattern that the suite checks by code."""
