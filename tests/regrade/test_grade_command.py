"""`skilleval grade`, on sessions that `run` and `check` have stored."""

import json

import pytest
from typer.testing import _NamedTextIOWrapper

from skilleval_action.core.outcome import Outcome, Reason, Usage
from skilleval_action.runner import session
from tests.support import judge
from tests.support.project import SETTINGS, TOPICS, but, skill, suite
from tests.support.repo import skilleval

JUDGED = f'{SETTINGS}[judge]\nkind = "command"\ncommand = {json.dumps(judge.COMMAND)}\n'
KNOWN_FILE = "skills/demo/evals/known-answers.json"
ANSWERS = 'Gives "the answer"'


def cases(*checks, **more):
    return suite(*({"id": t, "prompt": t, "assertions": list(checks), **more} for t in TOPICS))


class Grader:
    """The project, with a judge in this process whose every call costs a cent."""

    def __init__(self, project, monkeypatch):
        self.project, self.repo = project, project.repo
        self.reply, self.requests = judge.reply, []
        monkeypatch.setattr(session, "ask", self._ask)
        project.on_main({"skilleval.toml": JUDGED, **cases(ANSWERS)})

    def _ask(self, _harness, _system, prompt, _control, _images):
        self.requests.append(prompt)
        reply = self.reply(prompt)
        if isinstance(reply, Reason):
            return Outcome(reason=reply, detail="The provider said no.")
        return Outcome(answer=reply, usage=Usage(cost_usd=0.01))

    def store(self, *args, command="run"):
        self.project.run(command, *(["demo", "--runs", "1"] if command == "run" else []), *args)
        assert self.project.served()
        self.requests.clear()

    def grade(self, *args, stdin=None):
        result = skilleval("grade", "demo", "--cache", self.project.cache, *args, stdin=stdin)
        assert self.project.served() == []
        return result

    def found(self, *args):
        return json.loads(self.grade("--json", *args).stdout)["skills"][0]

    def recorded(self):
        return json.loads((self.repo.root / KNOWN_FILE).read_text())["answers"]


@pytest.fixture
def empty(project, monkeypatch):
    return Grader(project, monkeypatch)


@pytest.fixture
def grader(empty):
    empty.store()
    return empty


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setattr(_NamedTextIOWrapper, "isatty", lambda self: self.name == "<stdin>")


def test_a_new_check_regrades_without_an_agent_and_is_paid_for_once(grader):
    assert grader.found()["arms"]["head"]["pass_rate"] == 1
    assert grader.requests == []

    grader.repo.write(cases(ANSWERS, "Speaks of alpha"))
    result = grader.grade()
    assert (result.exit_code, len(grader.requests)) == (0, 8)
    assert "8 judge calls: $0.08" in result.stderr
    assert "Pass rate 62% 12%" in " ".join(result.stdout.split())
    assert "Lift: +50 (" in result.stdout
    assert "Spent $0.08." in result.stdout

    assert "Spent $0.00." in grader.grade().stdout
    assert grader.project.run("run", "demo", "--runs", "1").report["cost_usd"] == 0
    assert len(grader.requests) == 8


def test_with_nothing_stored_it_says_what_to_run(empty):
    result = empty.grade()
    assert result.exit_code == 3
    assert "skilleval run skills/demo" in result.stdout


def test_it_spends_nothing_on_a_dry_run_over_the_cap_or_when_declined(grader, terminal):
    grader.repo.write(cases("Speaks of alpha"))
    assert "8 judge calls" in grader.grade("--dry-run").stdout
    over = grader.grade("--max-cost", "0.05", "--yes")
    assert (over.exit_code, "over the cap" in over.stderr) == (3, True)
    assert grader.grade(stdin="n\n").exit_code == 3
    assert grader.requests == []
    assert grader.grade("--yes", "--ids", "beta").exit_code == 0
    assert len(grader.requests) == 2


@pytest.mark.parametrize(
    ("reply", "reason"), [("Hm.", "judge_failed"), (Reason.BAD_KEY, "bad_key")]
)
def test_a_failing_judge_gives_no_pass_rate(grader, reply, reason):
    grader.repo.write(cases("Speaks of alpha"))
    grader.reply = lambda _: reply
    result = grader.grade()
    assert result.exit_code == 3
    assert f"Not graded: 8 ({reason})" in result.stdout
    assert "%" not in result.stdout


def test_holdout_is_never_shown_even_if_it_was_stored_as_dev(grader):
    hidden = cases(ANSWERS, good_answers=["the answer"])
    hidden["skills/demo/evals/evals.json"]["evals"][0]["split"] = "holdout"
    grader.repo.write(hidden)
    result = grader.grade("--twice", "--pairwise", "--review", "--known", "--json")
    assert "beta" in result.stdout
    assert "alpha" not in result.output + "".join(grader.requests)
    assert grader.grade("--ids", "alpha").exit_code == 2


def test_twice_lists_the_claims_that_flip(empty):
    empty.repo.write(cases(ANSWERS, "Is friendly"))
    empty.store()
    assert "none of 16 verdicts flipped" in empty.grade("--twice").stdout

    def moody(request):
        return judge.reply(request).replace("false}]", "true}]" if "beta" in request else "false}]")

    empty.reply = moody
    twice = empty.found("--twice")["twice"]
    assert [(f["case"], f["check"], f["flips"]) for f in twice["flips"]] == [
        ("beta", "Is friendly", 2)
    ]
    assert "case beta, 2 of 2: Is friendly" in empty.grade("--twice").stdout
    assert empty.found()["arms"]["head"]["pass_rate"] == 0.5


def test_pairwise_is_blind_balanced_seeded_and_paid_for_once(grader):
    found = grader.found("--pairwise")["pairwise"]
    assert (found["against"], found["head_preferred"]["hits"]) == ("none", 4)
    assert sorted(match["head_position"] for match in found["matches"]) == list("AABB")
    assert found["first_preferred"]["rate"]["low"] < 0.5 < found["first_preferred"]["rate"]["high"]
    assert not any(word in r for r in grader.requests for word in ("head", "none", "demo"))
    assert grader.found("--pairwise")["pairwise"] == found
    assert len(grader.requests) == 4

    orders = set()
    for seed in range(4):
        grader.repo.write({"skilleval.toml": f"{JUDGED}[gate]\nseed = {seed}\n"})
        matches = grader.found("--pairwise")["pairwise"]["matches"]
        orders.add(frozenset((match["case"], match["head_position"]) for match in matches))
    assert len(orders) > 1


def test_pairwise_reports_a_judge_that_prefers_the_first(empty):
    empty.store("--runs", "2")
    empty.reply = lambda _: '{"better": "a"}'
    output = empty.grade("--pairwise").stdout
    assert "head won 4, lost 4 and tied 0" in output
    assert "8 of 8, 100% (68 to 100): the judge is biased by position" in output


def test_base_is_graded_and_compared_after_a_check(empty):
    empty.repo.write(skill(2, knows=but("alpha")))
    empty.store(command="check")
    found = empty.found("--pairwise")
    assert (found["change"]["delta"], found["pairwise"]["against"]) == (-0.25, "base")
    decided = [match for match in found["pairwise"]["matches"] if match["better"] != "tie"]
    assert {match["case"] for match in decided} == {"alpha"}
    assert found["pairwise"]["head_preferred"]["hits"] == 0


def test_review_records_verdicts_and_reports_agreement_until_the_check_is_mended(empty):
    empty.repo.write({**skill(1, knows=but("alpha")), **cases('Says "about"')})
    empty.store()
    shown = {answer["answer"].strip(): answer for answer in empty.found("--review")["review"]}
    good, bad = shown["the answer about beta"]["id"], shown["no idea about beta"]["id"]
    assert len(shown) == 7
    assert shown["no idea about beta"]["verdicts"][0]["evidence"] == "It is there."

    (file := empty.project.stage / "mine").write_text(f"\ufeff# mine\r\n{bad.upper()} = 1\r\n")
    output = empty.grade("--verdict", f"{good}=agree", "--verdicts", file).stdout
    assert "agrees with you on 1 of 2 answers, 50% (9 to 91)" in output
    assert 'case beta: Says "about"' in output
    assert [(a["answer"].strip(), a["good"]) for a in empty.recorded()] == [
        ("no idea about beta", False),
        ("the answer about beta", True),
    ]
    assert len(empty.found("--review")["review"]) == 5
    known = empty.grade("--known")
    assert (known.exit_code, "This bad answer passes" in known.stdout) == (2, True)

    empty.repo.write(cases(ANSWERS))
    mended = empty.grade("--known")
    assert (mended.exit_code, "2 of 2 answers" in mended.stdout) == (0, True)


def test_validate_uses_the_recorded_answers(grader):
    grader.repo.write(cases({"type": "contains", "value": "about"}))
    assert skilleval("validate").exit_code == 0
    bad = next(a["id"] for a in grader.found("--review")["review"] if "no idea" in a["answer"])
    grader.grade("--verdict", f"{bad}=bad")
    assert skilleval("validate").exit_code == 2
    grader.repo.write(cases({"type": "contains", "value": "the answer"}))
    assert skilleval("validate").exit_code == 0


def test_review_asks_on_a_terminal(grader, terminal):
    result = grader.grade("--review", stdin="maybe\nagree\nskip\n7\n1\nquit\n")
    assert "'maybe' is not a verdict" in result.stdout
    assert "no verdict number 7" in result.stdout
    assert "1 of 2 answers" in result.stdout
    assert len(grader.recorded()) == 2


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("agree", "write ID=VERDICT"),
        ("00000000=good", "No graded answer"),
        ("{id}=", "not a verdict"),
    ],
)
def test_one_bad_verdict_records_none(grader, entry, message):
    first, second, *_ = (answer["id"] for answer in grader.found("--review")["review"])
    result = grader.grade("--verdict", f"{first}=good", "--verdict", entry.format(id=second))
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert not (grader.repo.root / KNOWN_FILE).exists()


def test_recording_keeps_what_the_file_holds_and_replaces_an_earlier_verdict(grader):
    own = {"case": "beta", "answer": "Eh", "good": False, "note": "Mine"}
    grader.repo.write({KNOWN_FILE: {"answers": [own]}})
    name = grader.found("--review")["review"][0]["id"]
    for said in ("good", "bad"):
        grader.grade("--verdict", f"{name}={said}")
    kept, new = grader.recorded()
    assert (kept, new["good"]) == (own, False)

    grader.repo.write({KNOWN_FILE: '{"answers": ['})
    assert grader.grade("--verdict", f"{name}=good").exit_code == 2
    assert (grader.repo.root / KNOWN_FILE).read_text() == '{"answers": ['


def test_known_answers_go_through_the_judge_with_no_stored_session(empty):
    checks = (ANSWERS, {"type": "file_exists", "path": "out"})
    empty.repo.write(cases(*checks, good_answers=["the answer", "Eh"], bad_answers=["the answer?"]))
    known = empty.found("--known", "--ids", "beta")["known"]
    assert (known["right"], known["undecided"]) == (1, 1)
    assert [wrong["answer"] for wrong in known["wrong"]] == ["Eh"]


@pytest.mark.parametrize(
    ("strong", "meaning"), [("big", "higher, as"), ("small", "lower: suspect")]
)
def test_a_stronger_model_should_score_higher(empty, strong, meaning):
    weak = {"big": "small", "small": "big"}[strong]
    script = 'cat >/dev/null; echo >> "$STAGE/served"; cat "$STAGE/says"'
    empty.repo.write({"agent.sh": script})
    empty.project.set(says="the answer")
    empty.store("--model", "big", "--runs", "2")
    assert "--model small" in empty.grade("--model", "big", "--stronger", "small").stdout
    empty.project.set(says="no idea")
    empty.store("--model", "small", "--runs", "2")
    assert meaning in empty.grade("--model", weak, "--stronger", strong).stdout


def test_text_from_a_model_stays_text(empty):
    empty.repo.write({"agent.sh": 'echo >> "$STAGE/served"; printf "\\033[2J\\n::error::x"'})
    empty.store()
    for options in (["--review"], ["--review", "--json"]):
        output = empty.grade(*options).stdout
        assert "error" in output
        assert "\x1b" not in output
        assert "\n::" not in output


def test_a_broken_suite_hides_no_other_and_is_not_green(grader):
    grader.repo.write({**skill(1, path="skills/bad"), "skills/bad/evals/evals.json": "{"})
    result = grader.grade("bad")
    assert (result.exit_code, "Pass rate" in result.stdout) == (2, True)
    assert "skilleval validate skills/bad" in result.stderr


def test_overruling_a_hard_check_does_not_vouch_for_those_never_made(grader):
    grader.repo.write(cases({"type": "contains", "value": "zebra", "hard": True}, ANSWERS))
    name = grader.found("--review")["review"][0]["id"]
    assert "Say good or bad" in grader.grade("--verdict", f"{name}=1").stderr


def test_review_shows_the_files_and_keeps_the_session_as_the_known_answer(empty):
    agent = 'echo >> "$STAGE/served"; echo "the answer" > notes.md; echo Saved.'
    empty.repo.write({"agent.sh": agent})
    empty.store("--ids", "beta")
    assert "File written:\n  | notes.md\n  | the answer" in empty.grade("--review").stdout
    empty.grade("--verdict", f"{empty.found('--review')['review'][0]['id']}=good")
    assert empty.found("--known")["known"]["right"] == 1
    empty.project.cache /= "another"
    assert empty.found("--known")["known"] == {"right": 0, "undecided": 1, "wrong": []}


@pytest.mark.parametrize("hard", [None, False, True])
def test_run_and_grade_agree_on_the_same_sessions(empty, hard):
    more = [] if hard is None else [{"type": "skill_fired", "hard": hard}, 'Has "about"']
    empty.project.set(tells=1)
    fires = {"knows": but("delta"), "description: about": but("beta")}
    empty.repo.write({**skill(2, **fires), **cases(ANSWERS, *more)})
    row = empty.project.run("run", "demo", "--runs", "2").row
    assert empty.project.served()
    empty.requests.clear()
    found = empty.found()
    assert empty.requests == []
    assert found["lift"] == pytest.approx(row["lift"])
    for arm in ("head", "none"):
        assert found["arms"][arm]["pass_rate"] == pytest.approx(row["arms"][arm]["pass_rate"])


@pytest.mark.parametrize("command", ["run", "check"])
def test_the_ids_of_a_report_are_those_that_verdicts_takes(empty, command):
    empty.repo.write(skill(2, knows=but("alpha")))
    ran = empty.project.run(command, *(["demo", "--runs", "1"] if command == "run" else []))
    assert empty.project.served()
    sessions = [each for each in ran.report["skills"][0]["sessions"] if each["score"] is not None]
    assert {check["weight"] for each in sessions for check in each["checks"]} == {1}
    lines = [f"{each['answer_id']}=1  # check 1: my note\n" for each in sessions]
    (file := empty.project.stage / "verdicts.txt").write_text("".join(lines))
    assert "agrees with you on 0 of" in empty.grade("--verdicts", file).stdout
