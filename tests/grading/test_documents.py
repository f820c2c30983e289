"""Documents and pictures, read by the real library and shown to real judges."""

import base64
import io
import json
import random
import zipfile
from pathlib import Path
from xml.sax.saxutils import quoteattr

import pytest

from skilleval_action.checks import document_reader
from skilleval_action.core.content import File
from skilleval_action.sandbox import visible_programs
from tests.agents import support
from tests.grading.test_sessions import Player, check, head_session
from tests.support import downloads, judge
from tests.support.model_server import ModelServer, Reply
from tests.support.project import SETTINGS, suite
from tests.support.repo import skill_md

pytestmark = pytest.mark.slow

SAMPLES = {
    path.name: File(data=path.read_bytes())
    for path in Path(__file__).with_name("testdata").glob("*.*")
}
PHRASE = "R&D_total is <1,250 in the café"
MORE = {
    "report.docx": ["Quarter", "A comment", "A cell", "A footer"],
    "report.xlsx": ["=SUM(B1:B1)", "Second", "Another sheet"],
    "report.pptx": ["A note"],
    "report.pdf": ["Another page"],
}
PLACES = {
    "styled.docx": "Heading Body Comment Item Cell Inner Footer Hidden",
    "styled.pptx": "Title Body Note Cell Box Chart",
    "styled.xlsx": "Cell Comment Footer Box Hint Chart",
    "styled.pdf": "Body Wrapped Note Field",
}
STRUCTURE = {
    "styled.docx": [
        "[heading 1] Heading revenue grew 12%\nBody revenue grew 12%\n[bullet] Item",
        "[row] Cell revenue grew 12% | Inner",
        "[comment (Ann)] Comment",
        "[tracked deletion] Struck",
    ],
    "styled.pptx": [
        "[slide 1]\n[title] Title",
        "[speaker notes] Note revenue grew 12%\n[slide 2]\n[slide 3]",
        "[row] Cell revenue grew 12% | Next",
    ],
    "styled.xlsx": [
        "[sheet] Sales\nB2: Cell revenue grew 12% | C2: 1200.5 [format $#,##0.00]",
        "C4: #DIV/0! [=1/0]",
        "C255: 1200.5 [=SUM(C2:C3)]",
        "[comment B2] Comment",
    ],
    "uncalculated.xlsx": ["A1: Total | B1: (not calculated) [=1/0]"],
    "styled.pdf": ["[page 1]\nBody", "[annotation] Note", "[page 2]"],
}
NUMBERS = [
    (-77, "$#,##0_);($#,##0)", "($77)"),
    (-77, '_($* #,##0_);_($* (#,##0);_($* "-"_);_(@_)', "$(77)"),
    (-77, 44, "$(77.00)"),
    (0, 41, "-"),
    (-31.5, "$#,##0.00", "-$31.50"),
    (1234.5, "#,##0.00 [$€-407]", "1,234.50 €"),
    (1.5, "[h]:mm", "36:00"),
    (0.75, "h:mm AM/PM", "6:00 PM"),
    (0.001, 47, "01:26.4"),
    (2134, "00000", "02134"),
    (5551234567, "(000) 000-0000", "(555) 123-4567"),
    (1.5, "# ?/?", "1 1/2"),
    (45352, 14, "3/1/2024"),
    (45352, "[$-409]mmmm d, yyyy;@", "March 1, 2024"),
    (45352, "[$-407]d. mmmm", "2024-03-01"),
    (-0.5, "h:mm", "########"),
]
WRITE_LETTER = """\
import sys, zipfile
space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
root = "http://schemas.openxmlformats.org"
types = f'''<Types xmlns="{root}/package/2006/content-types"><Default Extension="xml"
ContentType="application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"/>
</Types>'''
relations = f'''<Relationships xmlns="{root}/package/2006/relationships"><Relationship Id="a"
Type="{root}/officeDocument/2006/relationships/officeDocument" Target="word/document.xml"/>
</Relationships>'''
body = "<w:p><w:r><w:t>%s</w:t></w:r></w:p>" % sys.argv[1].upper()[::-1]
with zipfile.ZipFile("letter.docx", "w", zipfile.ZIP_DEFLATED) as letter:
    xml = '<w:document xmlns:w="%s"><w:body>%s</w:body></w:document>' % (space, body)
    letter.writestr("word/document.xml", xml)
    letter.writestr("[Content_Types].xml", types)
    letter.writestr("_rels/.rels", relations)
"""


@pytest.fixture(autouse=True)
def library(clean_environment, monkeypatch, tmp_path_factory):
    """The tests share one installation, from a local folder."""
    wheels = downloads.wheel_folder(
        *(one.removeprefix("pypi:") for one in document_reader.LIBRARIES)
    )
    monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(wheels))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "documents"))


@pytest.fixture
def player(project, monkeypatch):
    return Player(project, monkeypatch)


def edited(sample, before=b"", after=b"", without=None):
    made, file = io.BytesIO(), SAMPLES[sample] if isinstance(sample, str) else sample
    with (
        zipfile.ZipFile(io.BytesIO(file.data)) as old,
        zipfile.ZipFile(made, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            if name != without:
                new.writestr(name, old.read(name).replace(before, after))
    return File(data=made.getvalue())


def with_body(text):
    """The sample Word file, with this in place of its table cell's text."""
    return edited("report.docx", b"A cell", text)


@pytest.mark.parametrize("name", MORE)
def test_checks_and_the_judge_read_a_document(player, name):
    present = [check("contains", text, path=name) for text in (PHRASE, *MORE[name])]
    checks = [*present, f'It has "{PHRASE}"', check("contains", "Absent", path=name), '"Absent"']
    met = player.met(checks, "Done.", written={name: SAMPLES[name]})

    assert met == [True] * (len(present) + 1) + [False, False]


@pytest.mark.parametrize("name", PLACES)
def test_a_phrase_is_found_in_every_place_however_it_is_styled(player, name):
    phrases = [f"{place} revenue grew 12%" for place in PLACES[name].split()]
    checks = [check("contains", phrase, path=name) for phrase in phrases]
    absent = check("not_regex", r"\*\*|\[(slide|row|page|sheet)|Struck|(?m:^0$)", path=name)

    assert all(player.met([*checks, absent], "Done.", written={name: SAMPLES[name]}))


@pytest.mark.parametrize("name", STRUCTURE)
def test_the_judge_sees_a_documents_structure(player, name):
    player.run(["It is tidy"], "Done.", written={name: SAMPLES[name]})

    assert [part for part in STRUCTURE[name] if part not in player.requests[0]] == []


def test_a_workbook_gives_its_errors_its_numbers_and_every_formula(player):
    texts = ["#DIV/0!", "#REF!", "$1,200.50", "1200.5", "=SUM("]
    checks = [check("contains", text, path="a.xlsx") for text in texts]
    checks.append(check("not_contains", "#NAME?", path="a.xlsx"))

    assert all(player.met(checks, "Done.", written={"a.xlsx": SAMPLES["styled.xlsx"]}))


def with_number(value, code):
    """The sample workbook, with this value and format in C2. A number is a built-in format's id."""
    built_in = isinstance(code, int)
    edits = {
        b'<v>1200.5</v></c></row><row r="4"': f'<v>{value}</v></c></row><row r="4"',
        b'<xf numFmtId="164"': f'<xf numFmtId="{code if built_in else 164}"',
        b'"$#,##0.00"': quoteattr(str(code)),
    }
    book = SAMPLES["styled.xlsx"]
    for before, after in edits.items():
        book = edited(book, before, after.encode())
    return book


def test_a_number_reads_as_excel_shows_it(player):
    written = {f"{at}.xlsx": with_number(*cell[:2]) for at, cell in enumerate(NUMBERS)}
    checks = [
        check("contains", f"grew 12%\t{shown}\n", path=name)
        for name, (_, _, shown) in zip(written, NUMBERS, strict=True)
    ]
    met = player.met(checks, "Done.", written=written)

    assert [cell for cell, found in zip(NUMBERS, met, strict=True) if not found] == []


def test_a_formatted_cell_also_gives_what_it_stores_and_nothing_else(player):
    written = {
        "date.xlsx": with_number(45352, "mmm-yy"),
        "hours.xlsx": with_number(1.5, "[h]:mm"),
        "late.xlsx": with_number(10**9, "yyyy-mm-dd"),
    }
    checks = [
        check("contains", "2024-03-01", path="date.xlsx"),
        check("not_regex", "1900|1 day|#VALUE!|Chart 1", path="*.xlsx"),
        "It is tidy",
    ]

    assert player.met(checks, "Done.", written=written)[:2] == [True, True]
    assert "C2: 1.5 [format [h]:mm] [shown as 36:00]" in player.requests[0]


def test_the_place_that_libreoffice_gives_a_comment_is_not_text(player):
    place = b'<commentPr xmlns:xdr="a"><anchor><xdr:col>987</xdr:col></anchor></commentPr>'
    written = {"a.xlsx": edited("styled.xlsx", b"</comment>", place + b"</comment>")}

    assert player.met([check("contains", "987", path="a.xlsx")], "Done.", written=written) == [
        False
    ]


@pytest.mark.parametrize(
    ("markup", "left"),
    [
        (b'<p:sldId id="256" r:id="rId7"/>', "Cell Box Chart"),
        (b'<p:sldId id="258" r:id="rId10"/>', "Title Body Note"),
        (b'r:id="rId2"/></a:graphicData>', "Title Body Note Cell Box"),
    ],
)
def test_what_was_deleted_from_a_deck_but_is_still_in_the_zip_is_not_text(player, markup, left):
    places = PLACES["styled.pptx"].split()
    checks = [check("contains", f"{place} reve", path="a.pptx") for place in places]
    rest = b"" if b"sldId" in markup else b"/></a:graphicData>"
    met = player.met(checks, "Done.", written={"a.pptx": edited("styled.pptx", markup, rest)})

    assert met == [place in left for place in places]


@pytest.mark.parametrize(
    ("change", "is_text"), [("moveFrom", False), ("del", False), ("moveTo", True), ("ins", True)]
)
def test_a_tracked_change_counts_as_accepted(player, change, is_text):
    run = f'<w:{change} w:id="1" w:author="Ann"><w:r><w:t>Clause</w:t></w:r></w:{change}>'
    written = {"a.docx": with_body(f"A </w:t></w:r>{run}<w:r><w:t>".encode())}
    checks = [check("contains", "Clause", path="a.docx"), "It is tidy"]

    assert player.met(checks, "Done.", written=written)[0] is is_text
    assert "[tracked " in player.requests[0]


@pytest.mark.parametrize("style", ["", "<w:rPr><w:vanish/></w:rPr>"])
def test_a_positional_tab_parts_words(player, style):
    tab = '<w:ptab w:relativeTo="margin" w:alignment="right" w:leader="dot"/>'
    body = f"</w:t></w:r><w:r>{style}<w:t>Left</w:t>{tab}<w:t>Right"
    checks = [check("regex", value, path="a.docx") for value in (r"Left\sRight", "LeftRight")]

    assert player.met(checks, "Done.", written={"a.docx": with_body(body.encode())}) == [
        True,
        False,
    ]


def test_a_pattern_matches_a_pdf_by_its_lines_and_across_a_wrap(player):
    patterns = [r"Wrapped revenue grew \d+%", r"(?m)^Body .* H2O$", "Body.*Wrapped"]
    checks = [check("regex", pattern, path="a.pdf") for pattern in patterns]
    met = player.met(checks, "Done.", written={"a.pdf": SAMPLES["styled.pdf"]})

    assert met == [True, True, False]


@pytest.mark.parametrize(
    ("name", "make", "present", "unknown", "cause"),
    [
        ("a.xlsx", lambda: SAMPLES["uncalculated.xlsx"], "Total", "#DIV/0!", "never calculated"),
        (
            "a.docx",
            lambda: with_body(b"A</w:t></w:r></w:p><w:altChunk/><w:p><w:r><w:t>"),
            PHRASE,
            "TODO",
            "embedded",
        ),
    ],
)
def test_only_a_check_that_rests_on_an_unread_part_is_undecided(
    player, name, make, present, unknown, cause
):
    written = {name: make()}
    assert player.met([check("contains", present, path=name)], "Done.", written=written) == [True]

    found = player.run([check("not_contains", unknown, path=name)], "Done.", written=written)
    assert found["score"] is None and cause in found["detail"]


def test_the_judge_sees_an_edit_to_a_given_document(player):
    player.project.repo.write({"skills/demo/evals/a.docx": SAMPLES["report.docx"].data})
    case = {"files": [{"path": "a.docx", "source": "evals/a.docx"}]}
    player.run(['Has "Mended"'], "Done.", case=case, written={"a.docx": with_body(b"Mended")})

    edit = dict(judge.sections(player.requests[0]))["file-edit"]
    assert "-[row]  | A cell\n+[row]  | Mended" in edit


@pytest.mark.parametrize("claim", [False, True])
@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.docx", lambda: File(data=SAMPLES["report.docx"].data[:900]), "damaged"),
        ("a.pdf", lambda: File(data=SAMPLES["report.pdf"].data[:500]), "damaged"),
        ("a.docx", lambda: SAMPLES["report.pdf"], "damaged"),
        ("a.docx", lambda: SAMPLES["report.xlsx"], "damaged"),
        ("a.pptx", lambda: SAMPLES["report.docx"], "not a .pptx file"),
        ("a.pptx", lambda: edited("styled.pptx", without="ppt/slides/slide3.xml"), "slide 3 is"),
        ("a.pptx", lambda: edited("styled.pptx", b'r:id="rId9"', b'r:id="no"'), "slide 2 is"),
        ("a.pptx", lambda: edited("styled.pptx", without="ppt/charts/chart1.xml"), "missing"),
        ("a.xlsx", lambda: edited("report.xlsx", without="xl/worksheets/sheet2.xml"), "missing"),
        ("a.pdf", lambda: SAMPLES["locked.pdf"], "encrypted"),
        ("a.pdf", lambda: SAMPLES["scan.pdf"], "pictures and no text"),
        ("a.docx", lambda: with_body(b"a" * 30_000_000), "too large"),
        ("a.pdf", lambda: File(data=b"%PDF-" + bytes(25_000_000)), "25,000,000 bytes"),
    ],
)
def test_a_document_that_cannot_be_read_says_why(player, name, make, cause, claim):
    kind = {"a.pptx": "deck", "a.xlsx": "workbook"}.get(name, "document")
    asked = f"The {kind} has a total" if claim else check("not_contains", "TODO", path=name)
    found = player.run([asked], "It has a total.", written={name: make()})

    assert (found["score"], found["reason"]) == (None, "unreadable_document")
    assert name in found["detail"] and cause in found["detail"]


def test_a_zip_that_holds_more_than_it_declares_is_damaged(player):
    data = with_body(b"a" * 3_000_000).data
    size = zipfile.ZipFile(io.BytesIO(data)).getinfo("word/document.xml").file_size
    data = data.replace(size.to_bytes(4, "little"), (1000).to_bytes(4, "little"))
    asked = check("not_contains", "TODO", path="a.docx")

    found = player.run([asked], "Done.", written={"a.docx": File(data=data)})
    assert "does not match its stated size" in found["detail"]


def test_randomly_damaged_documents_leave_other_claims_graded(player):
    chance, written = random.Random(0), {}
    for name in MORE:
        for number in range(3):
            data = bytearray(SAMPLES[name].data)
            for at in chance.sample(range(8, len(data)), 4**number):
                data[at] = chance.randrange(256)
            written[f"{number}{name}"] = File(data=bytes(data))

    assert player.met(['Says "Done"'], "Done.", written=written) == [True]


def test_a_claim_about_a_documents_looks_is_undecided(player):
    player.reply = lambda _: json.dumps([{"id": 1, "met": False, "needs_binary": True}])
    found = player.run(["The title is blue"], "Done.", written={"a.docx": SAMPLES["report.docx"]})

    assert (found["score"], found["reason"]) == (None, "not_granted")
    assert "more than the judge was shown of a.docx" in found["detail"]


def draw(project, monkeypatch, kind, script):
    """Run a session that makes a picture, with a real agent as its judge."""
    picture = base64.b64encode(SAMPLES["chart.png"].data).decode()
    project.repo.write(
        {
            "agent.sh": f"echo {picture} | base64 -d > chart.png; echo Done.",
            "skilleval.toml": f'{SETTINGS}[judge]\nkind = "{kind}"\n',
            **suite({"id": 1, "prompt": "Draw", "assertions": ['The chart is "attached"']}),
        }
    )
    with ModelServer(lambda request: script(request, picture in request.text)) as server:
        for name, value in server.environ().items():
            monkeypatch.setenv(name, value)
        result = project.run("run", "demo", "--runs", "1")
    assert result.report, result.output
    return head_session(project)


@pytest.mark.parametrize("kind", ["claude", "codex", "pi"])
def test_a_judge_that_can_see_gets_the_picture(project, monkeypatch, kind):
    found = draw(project, monkeypatch, kind, lambda _, seen: judge.verdicts(seen))

    assert found["score"] == 1


def test_a_picture_that_the_provider_refuses_leaves_its_claim_undecided(project, monkeypatch):
    def script(_, seen):
        return Reply("No image input here", status=400) if seen else judge.verdicts(False)

    found = draw(project, monkeypatch, "claude", script)

    assert (found["score"], found["reason"]) == (None, "not_granted")
    assert "chart.png" in found["detail"] and "No image input here" in found["detail"]


def test_an_edit_that_damages_the_document_is_red_and_other_sessions_are_graded(project):
    asked = [check("contains", "RAED", path="letter.docx")]
    project.on_main(
        {
            "agent.sh": '/usr/bin/python3 "$SKILLEVAL_SKILL_DIR/write.py" dear; echo Done.',
            "skills/demo/write.py": WRITE_LETTER,
            **suite(*({"id": n, "prompt": f"Letter {n}", "assertions": asked} for n in range(3))),
        }
    )
    script = WRITE_LETTER.replace('("word/', '("lost/').replace("sys, zipfile", "zipfile, sys")
    project.repo.write({"skills/demo/write.py": script})
    result = project.check()

    assert result.exit_code == 1, result.output
    assert result.row["arms"]["base"]["pass_rate"] == 1
    assert "It is damaged" in head_session(project)["detail"]
    assert "now make a damaged or unreadable document more often" in result.output
    assert [(one["file"], one["line"]) for one in result.row["blame"]] == [
        ("skills/demo/write.py", 13)
    ]


def test_a_skill_can_have_libreoffice_calculate_its_formulas(project):
    if not visible_programs.in_system("localc"):
        pytest.skip("LibreOffice Calc is not installed")
    checks = [
        check("contains", "Total\t#DIV/0!", path="out/a.xlsx"),
        check("not_contains", "#REF!", path="out/a.xlsx"),
    ]
    convert = 'soffice --headless --convert-to xlsx --outdir out "$SKILLEVAL_SKILL_DIR/a.xlsx"'
    project.repo.write(
        {
            "agent.sh": f"{convert}; echo Done.",
            "skills/demo/a.xlsx": SAMPLES["uncalculated.xlsx"].data,
            **suite({"id": 1, "prompt": "Calculate", "assertions": checks}),
        }
    )
    project.run("run", "demo", "--runs", "1")

    assert head_session(project)["score"] == 1, head_session(project)


def test_an_edit_that_empties_the_document_is_red(project, monkeypatch):
    def script(request):
        if judge.is_request(request.text):
            return judge.reply(request.text)
        if "tool_result" in request.text:
            return "Done."
        return support.shell("claude", "python3 /session/library/skills/demo/write.py dear")

    claims = ['The document says "RAED"']
    project.on_main(
        {
            "skilleval.toml": '[agent]\nkind = "claude"\n[probes]\nenabled = false\n',
            "skills/demo/SKILL.md": skill_md("demo", "Run write.py to write a letter."),
            "skills/demo/write.py": WRITE_LETTER,
            **suite(*({"id": n, "prompt": f"Letter {n}", "assertions": claims} for n in range(2))),
        }
    )
    project.repo.write({"skills/demo/write.py": WRITE_LETTER.replace("[::-1]", "[:0]")})
    with ModelServer(script) as server:
        for name, value in server.environ().items():
            monkeypatch.setenv(name, value)
        result = project.check()

    assert (result.exit_code, result.row["verdict"]) == (1, "regressed"), result.output
    assert result.row["arms"]["base"]["pass_rate"] == 1
