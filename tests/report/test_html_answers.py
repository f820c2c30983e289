"""What the page does with a session: its answer, evidence, score, files and verdicts."""

import base64

import pytest
from playwright.sync_api import expect

from skilleval_action.regrade import human_review
from tests.report import page_samples, samples

pytestmark = pytest.mark.slow

BROKEN_CHECK = "#view=skill-1-case-3&check=1&side=left"
HOSTILE_FILES = {
    "page.html": (
        "<meta http-equiv=refresh content='0;url=http://localhost:1/'><h1>Hello</h1>"
        "<script>top.hit=1</script><img src=http://localhost:1/a onerror=top.hit=1>"
        "<link rel=stylesheet href=http://localhost:1/b><a href=http://localhost:1/c>Go</a>"
        "<iframe src=http://localhost:1/d></iframe><video poster=http://localhost:1/e></video>"
    ),
    "rows.csv": "<img src=x onerror=top.hit=1>,b\n1,2",
    "art.svg": "<svg xmlns='http://www.w3.org/2000/svg' onload='top.hit=1'/>",
}


def saved(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.suggested_filename, download.value.path().read_bytes()


def test_an_answer_is_rendered_with_its_source_a_click_away(opened, width):
    page = opened(page_samples.rich(), width, BROKEN_CHECK)
    answer = page.locator(".answer").first
    expect(answer.locator("td")).to_have_text(["customer_id", "no"])
    expect(answer.locator("pre code")).to_have_text("CREATE INDEX ON orders (customer_id);")
    page.get_by_role("button", name="Source").click()
    expect(answer).to_have_text(page_samples.BEFORE)


def test_what_differs_is_marked_and_evidence_is_shown_in_place(opened, width):
    page = opened(page_samples.rich(), width, BROKEN_CHECK)
    before, after = page.locator(".answer").first, page.locator(".answer").last
    expect(after.locator(".differs")).to_have_text(["Its style is fine."])
    assert "reads every row" not in "".join(before.locator(".differs").all_inner_texts())
    assert "".join(before.locator(".evidence").all_inner_texts()) == "Add an index on customer_id"
    page.get_by_role("button", name="Show in place").click()
    expect(before.locator(".evidence:focus")).to_be_in_viewport()
    page.get_by_role("button", name="Mark differences").click()
    expect(page.locator(".differs")).to_have_count(0)


def test_weights_add_up_to_the_score(opened, width):
    page = opened(page_samples.rich(), width, "#view=skill-1-case-3&check=1")
    after = page.locator(".pane").last
    expect(after.locator(".points")).to_have_text(["0 of 2", "1 of 1", "1 of 1"])
    expect(after.locator(".total")).to_have_text("Score 50%: 2 of 4 points")
    expect(page.locator(".check.broke")).to_contain_text("weight 2")


def test_files_are_shown_as_what_they_are_and_can_be_saved(opened, width):
    page = opened(page_samples.rich(), width, BROKEN_CHECK)
    files = page.locator(".pane").first.locator(".file")
    picture, sheet, html, long, cut, huge = (files.nth(at) for at in range(6))
    for each in (picture, sheet, html, long, cut, huge):
        each.locator("summary").click()
    expect(picture.locator("img")).to_have_js_property("naturalWidth", 1)
    expect(sheet.locator("td")).to_have_text(["ann", "one, two"])
    expect(html.frame_locator("iframe").locator("h1")).to_have_css("color", "rgb(1, 2, 3)")
    dot = base64.b64decode(page_samples.DOT)
    assert saved(page, picture.get_by_text("Save")) == ("chart.png", dot)
    assert saved(page, long.get_by_text("Save")) == ("long.txt", page_samples.LONG.encode())
    assert saved(page, cut.get_by_text("Save the start")) == ("cut.txt", b"start")
    expect(huge).to_contain_text("9,000,000 bytes, too large")
    expect(huge.get_by_role("button")).to_have_count(0)


@pytest.mark.parametrize("without_policy", [False, True])
def test_hostile_files_run_nothing_and_load_nothing(opened, width, without_policy):
    report, blocked = page_samples.rich(HOSTILE_FILES), []
    page = opened(report, width, BROKEN_CHECK, blocked, bypass_csp=without_policy)
    frame = page.frame_locator("iframe").first
    frame.get_by_text("Go").click()
    expect(frame.locator("h1")).to_have_text("Hello")
    expect(frame.locator("script, link, meta, iframe, [src], [href], [poster]")).to_have_count(0)
    expect(page.locator(".sheet th").first).to_have_text("<img src=x onerror=top.hit=1>")
    assert page.evaluate("() => window.hit") is None
    assert all("inline event handler" in message for message in blocked)


def test_a_verdict_marked_as_wrong_is_kept_and_exported_as_grade_takes_it(opened, width):
    report = page_samples.rich()
    page = opened(report, width, "#view=skill-1-case-3&right=8")
    checks = page.locator(".pane").last.locator(".checks li")
    for at in (2, 1, 0):
        checks.nth(at).get_by_role("button", name="Mark as wrong").click()
    page.keyboard.type("just\u2028ffff=1 ok\n")
    checks.nth(1).get_by_role("button", name="Marked as wrong").click()
    page.reload()
    page.locator("dialog").get_by_role("link", name="Export your verdicts (2)").click()
    expect(page.locator("dialog")).to_contain_text("grade skills/sql-review --verdicts")
    name, data = saved(page, page.get_by_role("button", name="Save verdicts.txt"))
    marked = [each for each in report.skills[0].sessions if each.case == "7"][7]
    assert name == "verdicts.txt"
    assert human_review.entries(data.decode().splitlines()) == {marked.answer_id: "1,3"}
    assert f"# 1. {samples.CHECKS[0]}: just ffff=1 ok" in data.decode()
