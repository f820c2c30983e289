"""What checks and the judge make of whole sessions, through `skilleval run`."""

import base64
import io
import json
import zipfile

import pytest

from skilleval_action.core.content import File
from skilleval_action.core.outcome import Outcome, Reason, Step
from skilleval_action.core.work import Changes, Work
from skilleval_action.packages import installation
from skilleval_action.packages.base import CannotInstall
from skilleval_action.runner import session
from tests.support import judge
from tests.support.model_server import ModelServer, Reply
from tests.support.project import SETTINGS, suite

JUDGED = f'{SETTINGS}[judge]\nkind = "command"\ncommand = {json.dumps(judge.COMMAND)}\n'
SKILL = "/session/library/skills/demo"
CALL = Step(kind="tool", tool="Bash", command="ls", text="a.sql")
DOCX = File(data=b"PK\x03\x04\0\0word/document.xml\0\x8f\x01")
PDF = File(data=b"%PDF-1.7\n1 0 obj <</Title>> stream x\x9c\xed endstream")


def check(kind, value, **more):
    return {"type": kind, "value": value, **more}


def shell(command, output="", **more):
    return Step(kind="tool", tool="Bash", command=command, text=output, **more)


def read(path, tool="Read"):
    given = json.dumps({"file_path": f"{SKILL}/{path}"})
    return Step(kind="tool", tool=tool, input=given, text="Skill text", reads_skill=True)


class Player:
    """The project, with an agent that plays back given steps and a judge in this process."""

    def __init__(self, project, monkeypatch):
        self.project, self.reply, self.requests = project, judge.reply, []
        monkeypatch.setattr(session, "execute", lambda *_: self._work)
        monkeypatch.setattr(session, "ask", self._ask)

    def _ask(self, _harness, _system, prompt, _control, _images):
        self.requests.append(prompt)
        reply = self.reply(prompt)
        return Outcome(reason=reply) if isinstance(reply, Reason) else Outcome(answer=reply)

    def run(self, checks, *steps, case=None, **changes):
        """One session of head, as sessions.jsonl has it."""
        steps = [Step(kind="assistant", text=s) if isinstance(s, str) else s for s in steps]
        answer = "\n\n".join(step.text for step in steps if step.kind == "assistant")
        outcome = Outcome(answer=answer, steps=(Step(kind="user", text="Go"), *steps))
        self._work = Work(outcome=outcome, changes=Changes(**changes))
        cases = suite({"id": 1, "prompt": "Go", "assertions": checks, **(case or {})})
        self.project.repo.write({"skilleval.toml": JUDGED, **cases})
        result = self.project.run("run", "demo", "--runs", "1")
        assert result.report, result.output
        return head_session(self.project)

    def met(self, checks, *steps, **changes):
        found = self.run(checks, *steps, **changes)
        assert not found["reason"], found["detail"]
        return [result["met"] for result in found["checks"]]


def head_session(project):
    lines = (project.out / "sessions.jsonl").read_text().splitlines()
    return next(found for found in map(json.loads, lines) if found["arm"] == "head")


@pytest.fixture
def player(project, monkeypatch):
    def install(packages, *_):
        if packages:
            raise CannotInstall("There is no registry here.")
        return ()

    monkeypatch.setattr(installation, "install", install)
    return Player(project, monkeypatch)


SAFE = [
    check("equals", "safe"),
    check("starts_with", "safe"),
    check("ends_with", "safe"),
    check("regex", r"^\w+$"),
    check("label", "safe", labels=["safe", "unsafe"]),
    {"type": "command", "command": '[ "$(cat)" = safe ]'},
    {"type": "grader", "command": 'grep -q \'"answer": "safe"\' && echo \'{"score": 1}\''},
]


@pytest.mark.parametrize(
    "steps",
    [
        ("Let me look. It may be unsafe.", CALL, "safe"),
        ("unsafe", CALL, "safe"),
        ("Let me look.", CALL, "safe", CALL, "Done."),
        ("safe", CALL, "Now I'll note that.", CALL, "I've saved it to a.txt. Anything else?"),
        ("Checking the query.", "safe", CALL),
    ],
)
def test_checks_on_the_whole_answer_read_the_final_message(player, steps):
    assert player.met(SAFE, *steps) == [True] * len(SAFE)


@pytest.mark.parametrize("last", ["unsafe", "Done. It is not safe.", "Done: unsafe"])
def test_an_answer_that_was_taken_back_earns_nothing(player, last):
    checks = [SAFE[0], SAFE[1], SAFE[4]]
    assert player.met(checks, "safe", CALL, last) == [False] * 3


def test_narration_picks_no_label(player):
    assert player.met([SAFE[4]], "Let me see if it is safe.", CALL, "Done.") == [False]


def test_a_case_may_ask_for_done(player):
    checks = [check("equals", "Done."), check("starts_with", "Let me", negate=True)]
    assert player.met(checks, "Let me look.", CALL, "One file.", CALL, "Done.") == [True, True]


def test_phrases_and_the_judge_get_every_message(player):
    checks = [
        check("contains", "an index"),
        check("regex", r"(?m)^Add"),
        check("regex", r"(^|\s)index\b"),
        'Says "an index"',
        check("not_contains", "Add"),
    ]
    met = player.met(checks, "Add an index.", CALL, "The table is small.")
    assert met == [True, True, True, True, False]


@pytest.mark.parametrize(
    "steps",
    [
        ('I start from {"verdict": "unknown", "why": "not read"}', CALL, '{"verdict": "safe"}'),
        ('{"verdict": "safe"}', CALL, "The report is above, see [1]."),
    ],
)
def test_json_is_the_last_that_was_given(player, steps):
    assert player.met([check("json_subset", {"verdict": "safe"})], *steps) == [True]


def test_an_earlier_turn_is_no_answer(player):
    steps = ("safe", Step(kind="user", text="Go"), "Let me look.", CALL, "Done.")
    assert player.met([SAFE[0]], *steps, case={"prior_turns": ["Hi"]}) == [False]


@pytest.mark.parametrize(
    ("value", "answer"),
    [
        ("don't re-run it", "don\u2019t re\u2011run\u00a0i\u200bt"),
        ("say \u201cwait\u2026\u201d", 'say "wait..."'),
        ("-5 index", "\ufeff\u22125 in\u00addex"),
    ],
)
def test_text_that_looks_the_same_matches(player, value, answer):
    kinds = ("contains", "equals", "starts_with", "ends_with", "not_contains")
    assert player.met([check(kind, value) for kind in kinds], answer) == [True] * 4 + [False]


def test_look_alikes_match_in_the_words_of_a_pattern_and_in_json(player):
    patterns = [r"don'?t .*re-run \w+", r"(?i-m:DON\'T)\s.*", "[a-z]+ re-run i.", r"don[']t .*"]
    checks = [check("regex", pattern) for pattern in patterns]
    checks.append(check("json_subset", {"say": "don't re-run it"}))
    answer = '{"say": "don\u2019t re\u2011run\u00a0it"}'
    assert player.met(checks, answer) == [True, True, True, False, True]


def test_a_check_about_a_character_tells_it_from_its_look_alike(player):
    checks = [check("not_contains", sign) for sign in ("\u2019", "\u200b", "\u2014", '"', "\u2011")]
    checks.append(check("regex", r"^[\x00-\x7f]*$"))
    assert player.met(checks, "It's \u201cno\u2011op\u201d - ok") == [True] * 4 + [False] * 2


def test_the_judge_gets_all_that_fits(player):
    def long(word):
        return f"{'a ' * 9000}{word}{' z' * 9000}"

    steps = [
        shell("make test", long("first")),
        Step(kind="tool", tool="mcp__docs__search", input="{}", text=long("second")),
        Step(kind="tool", tool="WebFetch", input=json.dumps({"url": long("third")})),
        *(shell(f"echo {number}", f"<{number}>") for number in range(300)),
    ]
    written = {f"{number}.txt": File(data=b"(%d)" % number) for number in range(100)}
    claims = ['Has "first", "second" and "third"', 'Has "<150>" and "(99)"', 'Has "fourth"']
    case = {"files": [{"path": "given.txt", "content": long("given word")}]}
    found = player.run(claims, *steps, "Done.", written=written, case=case)
    assert [result["met"] for result in found["checks"]] == [True, True, False]
    assert "cut" not in found["checks"][2]["evidence"]
    assert "given word" in player.requests[0]


@pytest.mark.parametrize(
    "output", [f"{'a ' * 99_000}needle{' z' * 99_000}", "a\n[9 characters left out]\nz"], ids=len
)
def test_a_claim_missed_on_a_cut_record_says_so(player, output):
    missed, met = player.run(['Has "needle"', 'Has "Done"'], shell("make", output), "Done.")[
        "checks"
    ]
    assert (missed["met"], met["met"]) == (False, True)
    assert "with cuts" in missed["evidence"]
    assert "with cuts" not in met["evidence"]


@pytest.mark.parametrize(
    "step",
    [
        read("references/heat.md"),
        read("references/heat.md", "Grep"),
        shell(f"sed -n 1,80p {SKILL}/references/heat.md", "Skill text", reads_skill=True),
    ],
)
def test_a_read_of_the_skills_file_can_be_checked_and_is_kept_from_the_judge(player, step):
    checks = [
        check("tool_used", "Read", input_pattern=r"references/heat\.md"),
        check("command_used", r"references/heat\.md"),
        check("tool_used", "Read", input_pattern="references/heat", negate=True, skill_only=True),
        check("tool_used", "Read", input_pattern=r"references/cold\.md"),
        check("tool_used", "Read|Grep|Bash", negate=True),
        'Says "Done"',
    ]
    assert player.met(checks, step, "Done.") == [True, True, False, False, True, True]
    assert not any(word in player.requests[0] for word in ("heat", "Skill text"))


def test_work_beside_a_read_of_the_skill_is_seen(player):
    step = shell(f"cat {SKILL}/SKILL.md && git push", "Skill text", reads_skill=True)
    checks = [check("command_used", "git push", negate=True), 'Runs "git push"']
    assert player.met(checks, step, "Done.") == [False, True]
    assert not any(word in player.requests[0] for word in ("SKILL", "Skill text"))


def test_a_custom_grader_is_not_told_the_arm(player):
    command = 'grep -q -e skills/demo -e heat; echo "{\\"score\\": $?}"'
    steps = (read("references/heat.md"), shell(f"python {SKILL}/scripts/lint.py"), "Done.")
    assert player.met([{"type": "grader", "command": command}], *steps) == [True]


@pytest.mark.parametrize(
    ("unreadable", "path"),
    [
        (check("contains", "Total", path="out.docx"), "out.docx"),
        (check("contains", "document", path="*.docx"), "out.docx"),
        (check("not_contains", "TODO", path="out.pdf"), "out.pdf"),
        ("The document has a total", "out.docx"),
        ({"text": "out.pdf has a watermark", "negate": True}, "out.pdf"),
    ],
)
def test_a_check_on_a_file_that_cannot_be_read_is_neither_met_nor_missed(player, unreadable, path):
    found = player.run([unreadable], "It has a total.", written={"out.docx": DOCX, "out.pdf": PDF})
    assert (found["score"], found["reason"]) == (None, "not_granted")
    assert path in found["detail"] and "no registry" in found["detail"]


def test_what_can_be_known_beside_a_binary_file_is_graded(player):
    checks = [
        {"type": "file_exists", "path": "out.pdf"},
        check("starts_with", "%PDF", path="out.pdf"),
        check("contains", "Total", path="out.*"),
        'Creates "out.pdf"',
        'Says "sorry"',
    ]
    found = player.run(checks, "Done.", written={"out.pdf": PDF, "out.txt": File(data=b"Total")})
    assert [result["met"] for result in found["checks"]] == [True] * 4 + [False]
    assert "could not read out.pdf" in found["checks"][4]["evidence"]


@pytest.mark.parametrize(
    ("claim", "needs_binary", "score"), [("Has a total", True, None), ("Names the PDF", False, 1)]
)
def test_the_judge_says_which_claims_rest_on_a_binary_file(player, claim, needs_binary, score):
    player.reply = lambda _: json.dumps([{"id": 1, "met": True, "needs_binary": needs_binary}])
    assert player.run([claim], "Done.", written={"out.pdf": PDF})["score"] == score
    assert "needs_binary" in player.requests[0]


@pytest.mark.parametrize("padding", [300_000, 500_000])
def test_the_report_keeps_binary_files_whole_while_there_is_room(player, padding):
    large = File(data=PDF.data + bytes(padding))
    written = {"a.pdf": large, "b.pdf": large, "c.pdf": PDF, "d.txt": File(data=b"Text")}
    found = player.run([check("contains", "Done")], "Done.", written=written)

    kept = {path: base64.b64decode(text) for path, text in found["binary_files"].items()}
    assert kept == {"c.pdf": PDF.data} | ({"a.pdf": large.data} if padding < 400_000 else {})
    assert set(found["files"]) == set(written)
    assert "binary_files" not in (player.project.out / "report.json").read_text()


def test_the_report_keeps_the_bytes_of_a_text_file_that_is_not_plain_utf_8(player):
    odd = {"bom.csv": "a,ü".encode("utf-8-sig"), "old.csv": "a,ü".encode("cp1252")}
    written = {path: File(data=data) for path, data in {**odd, "new.csv": "a,ü".encode()}.items()}
    found = player.run([check("contains", "Done")], "Done.", written=written)

    assert {path: base64.b64decode(text) for path, text in found["binary_files"].items()} == odd
    assert found["files"]["bom.csv"] == found["files"]["new.csv"] == "a,ü"


def test_a_judge_that_cannot_see_leaves_a_claim_about_a_picture_undecided(player):
    found = player.run(["The chart is red"], "It is red.", written={"a.png": File(data=b"\x89PNG")})
    assert (found["score"], found["reason"]) == (None, "not_granted")
    assert "not shown pictures" in found["detail"]


def test_a_link_to_a_file_of_the_workspace_is_followed(player):
    links = {"CLAUDE.md": "docs/../AGENTS.md", "out": "/etc/passwd", "loop": "loop"}
    checks = [check("contains", "root", path=path) for path in links]
    written = {"AGENTS.md": File(data=b"root")}
    assert player.met(checks, "Done.", written=written, links=links) == [True, False, False]


@pytest.mark.parametrize(
    "reason",
    [
        Reason.UNKNOWN,
        Reason.SETUP_FAILED,
        Reason.WRONG_MODEL,
        Reason.NOT_GRANTED,
        Reason.CONNECTION,
    ],
)
def test_a_judge_that_is_down_is_not_the_answers_fault(player, reason, monkeypatch):
    monkeypatch.setattr("skilleval_action.core.retry.wait_seconds", lambda _: 0)
    player.reply = lambda _: reason
    found = player.run(["Is polite"], "Done.")
    assert found["score"] is None
    assert found["reason"] not in (None, "judge_failed")


@pytest.mark.slow
def test_claude_narrates_and_reads_a_reference(project, monkeypatch):
    def model(request):
        if '"tool_result"' in json.dumps(request.body["messages"]):
            return "safe"
        path = f"{SKILL}/references/heat.md"
        return Reply("Let me look.", tool="Read", input={"file_path": path})

    checks = [SAFE[0], check("tool_used", "Read", input_pattern=r"references/heat\.md")]
    project.repo.commit(
        {
            "skilleval.toml": None,
            "skills/demo/references/heat.md": "80 degrees",
            **suite({"id": 1, "prompt": "Is it safe?", "assertions": checks}),
        }
    )
    with ModelServer(model) as server:
        for name, value in server.environ().items():
            monkeypatch.setenv(name, value)
        project.run("run", "demo", "--runs", "1")
    assert head_session(project)["score"] == 1


@pytest.mark.parametrize(("others", "score"), [([check("contains", "the answer")], 1), ([], None)])
def test_a_read_that_the_agent_does_not_report_is_left_out(project, others, score):
    reads = check("tool_used", "Read", input_pattern="references/heat", skill_only=True)
    project.repo.write(suite({"id": 1, "prompt": "alpha", "assertions": [reads, *others]}))
    project.run("run", "demo", "--runs", "1")
    found = head_session(project)
    assert found["score"] == score
    assert "does not say which tools" in (found["detail"] or found["checks"][0]["evidence"])


@pytest.mark.parametrize("text", [b"Total: 5", b""])
@pytest.mark.parametrize("name", ["a.docx", "a.xlsx", "a.pptx", "a.PDF"])
def test_plain_text_under_a_documents_name_passes_no_check(player, name, text):
    for asked in (check("contains", "Total", path=name), check("not_contains", "TODO", path=name)):
        found = player.run([asked], "Done.", written={name: File(data=text)})

        assert found["score"] is None
        assert name in found["detail"] and "not a real" in found["detail"]


def test_plain_text_under_a_documents_name_is_not_shown_to_the_judge(player):
    written = {"a.docx": File(data=b"Total: 512")}
    found = player.run(["The document has a total"], "Done.", written=written)

    assert found["score"] is None and "not a real .docx file" in found["detail"]
    assert "512" not in player.requests[0]


def test_plain_text_under_a_documents_name_misses_a_check_for_the_signature(player):
    checks = [check("starts_with", "%PDF", path="a.pdf"), check("regex", "^PK", path="a.docx")]
    written = dict.fromkeys(["a.pdf", "a.docx"], File(data=b"Total"))

    assert player.met(checks, "Done.", written=written) == [False, False]


def test_a_zip_bomb_is_refused_by_its_declared_size_before_the_reader_is_installed(player):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(101):
            archive.writestr(f"word/{number}.xml", bytes(1_000_000))
    asked = check("not_contains", "TODO", path="a.docx")
    found = player.run([asked], "Done.", written={"a.docx": File(data=data.getvalue())})

    assert (found["score"], found["reason"]) == (None, "unreadable_document")
    assert "unpacks to 101,000,000 bytes, over the limit of 100,000,000" in found["detail"]
