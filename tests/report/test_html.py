import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from skilleval_action.report import output_folder
from tests.report import samples
from tests.report.samples import STATES

pytestmark = pytest.mark.slow

HOSTILE = (
    "</script></style></title></pre><script>window.hit=1</script>"
    "\"'><img src=x onerror=window.hit=1><a href=javascript:window.hit=1>x</a><!--"
)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report's page, and fails the test on any request, console message or error."""
    trouble, pages = [], []
    url = (tmp_path / "report.html").as_uri()

    def open_page(report, width=1200, **options):
        output_folder.write(report, tmp_path)
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
        page.on("request", lambda request: request.url == url or trouble.append(request.url))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.goto(url)
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert trouble == []


def overflows(page):
    return page.evaluate(
        """() => [...document.querySelectorAll('html, .card, .verdict, #compare-body')]
            .some((each) => each.scrollWidth > each.clientWidth + 1)"""
    )


def visible_lines(page):
    return page.locator(".grid tbody tr:visible button").all_inner_texts()


@pytest.mark.parametrize("state", STATES)
def test_every_state_opens_cleanly_at_phone_width(opened, state):
    page = opened(STATES[state], width=360)
    expect(page.locator("h1")).not_to_be_empty()
    assert "None" not in page.inner_text("main")
    assert not overflows(page)


def test_the_page_leads_with_the_verdict_then_chart_diff_and_grid(opened):
    page = opened(STATES["case"])
    expect(page.locator("h1")).to_have_text("sql-review got worse")
    parts = ("h1", ".plot", ".diff .removed", ".grid", ".diagnostics")
    tops = [page.locator(part).first.bounding_box()["y"] for part in parts]
    assert tops == sorted(tops)


def test_the_chart_draws_intervals_to_scale(opened):
    plot = opened(STATES["case"]).locator(".plot.bad")
    low, high, zero = (
        float(plot.locator(part).get_attribute(end).rstrip("%"))
        for part, end in ((".range", "x1"), (".range", "x2"), (".zero", "x1"))
    )
    assert (zero - low) / (zero - high) == pytest.approx(16 / 2, rel=0.01)


@pytest.mark.parametrize("start", [".check.broke", ".shortcuts button"])
def test_one_click_shows_both_answers_with_evidence_files_and_transcript(opened, start):
    page = opened(STATES["case"])
    page.click(start)
    before, after = page.locator(".pane").first, page.locator(".pane").last
    expect(before.locator(".answer")).to_have_text(samples.GOOD)
    expect(after.locator(".answer")).to_have_text(samples.POOR)
    expect(after.locator(".chosen")).to_contain_text(samples.EVIDENCE[False])
    expect(after.get_by_text("# Review")).to_be_visible()
    expect(after.get_by_text("cat schema.sql")).to_be_visible()
    assert before.bounding_box()["y"] == after.bounding_box()["y"]


def test_any_session_of_any_arm_can_be_chosen(opened):
    page = opened(STATES["case"], width=360)
    page.click(".check.broke")
    pane = page.locator(".pane").last
    pane.get_by_role("button", name="invalid").click()
    expect(pane).to_contain_text("No gradable answer: timed out")
    pane.get_by_role("button", name="No skill").click()
    expect(pane.locator(".repeats button")).to_have_text(["33%"])
    assert not overflows(page)


def test_filters_narrow_the_grid(opened):
    page = opened(STATES["case"])
    page.get_by_text("Scored lower").click()
    assert visible_lines(page) == ["Case 7, missing index", samples.CHECKS[0]]
    page.get_by_text("All", exact=True).click()
    page.fill("#search", "LOCK rewrite")
    assert visible_lines(page) == ["Case 9, lock order", samples.CHECKS[2]]
    page.fill("#search", "no such thing")
    expect(page.locator("#no-match")).to_be_visible()


def test_the_keyboard_is_enough(opened):
    page = opened(STATES["case"])
    for key in ("j", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".chosen").first).to_contain_text(samples.CHECKS[0])
    page.keyboard.press("j")
    expect(page.locator("#compare-title")).to_have_text("Case 2, n+1 queries")
    page.keyboard.press("Escape")
    expect(page.locator(".check.broke button")).to_be_focused()
    page.keyboard.type("/lock")
    assert visible_lines(page)[0] == "Case 9, lock order"


def test_dark_mode_follows_the_system(opened):
    light, dark = (
        opened(STATES["case"], color_scheme=scheme).evaluate(
            "() => Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"
        )
        for scheme in ("light", "dark")
    )
    assert dark < 50 < 200 < light


@pytest.mark.parametrize("without_policy", [False, True])
def test_hostile_text_is_inert_even_without_the_policy(opened, without_policy):
    page = opened(samples.saying(HOSTILE)[0], width=360, bypass_csp=without_policy)
    page.click(".shortcuts button")
    expect(page.locator(".answer").first).to_have_text(HOSTILE)
    assert page.evaluate("() => window.hit") is None
    assert page.locator("img, a[href^=javascript], script:not([type])").count() == 1
    assert not overflows(page)


def test_the_pictures_can_be_drawn_again(browser, tmp_path):
    here = Path(__file__).parent
    script = here.parent.parent / "docs" / "images" / "render.py"
    subprocess.run([sys.executable, script, here / "version-1", tmp_path], check=True)
    assert {path.name for path in tmp_path.iterdir()} == {"answers.png", "comment.png", "page.png"}


def test_the_policy_stops_a_script_that_is_not_ours(browser, tmp_path):
    output_folder.write(STATES["case"], tmp_path)
    path = tmp_path / "report.html"
    path.write_text(path.read_text().replace("<main>", "<script>window.hit=1</script><main>"))
    with browser.new_page() as page:
        page.goto(path.as_uri())
        assert page.evaluate("() => window.hit") is None
