import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from skilleval_action.report import output_folder
from tests.report import page_samples, samples
from tests.report.samples import STATES

pytestmark = pytest.mark.slow

HOSTILE = (
    "</script></style></title></pre><script>window.hit=1</script>"
    "\"'><img src=x onerror=window.hit=1><a href=javascript:window.hit=1>x</a>"
    "</template>[x](javascript:window.hit=1) ![x](http://localhost:1/x) <http://localhost:1><!--"
)


def overflows(page):
    return page.evaluate(
        """() => [...document.querySelectorAll('html, .card, .verdict, #compare-body')]
            .some((each) => each.scrollWidth > each.clientWidth + 1)"""
    )


def visible_lines(page):
    return page.locator(".grid tbody tr:visible a").all_inner_texts()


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


@pytest.mark.parametrize("start", [".check.broke", ".shortcuts a"])
def test_one_click_shows_both_answers_with_evidence_files_and_transcript(opened, start):
    page = opened(STATES["case"])
    page.click(start)
    before, after = page.locator(".pane").first, page.locator(".pane").last
    expect(before.locator(".answer")).to_contain_text("CREATE INDEX CONCURRENTLY")
    expect(after.locator(".answer")).to_have_text(samples.POOR)
    expect(after.locator(".chosen")).to_contain_text(samples.EVIDENCE[False])
    expect(after.get_by_role("heading", name="Review")).to_be_visible()
    expect(after.get_by_text("cat schema.sql")).to_be_visible()
    assert before.bounding_box()["y"] == after.bounding_box()["y"]


def test_any_session_of_any_arm_can_be_chosen(opened, width):
    page = opened(STATES["case"], width)
    page.click(".check.broke")
    pickers = page.locator(".pickers").last
    pickers.get_by_role("button", name="invalid").click()
    expect(page.locator(".pane").last).to_contain_text("No gradable answer: timed out")
    pickers.get_by_role("button", name="No skill").click()
    expect(pickers.locator(".repeats button")).to_have_text(["33%"])
    expect(pickers.get_by_role("button", name="No skill")).to_be_focused()
    assert not overflows(page)


def test_a_phone_switches_between_the_sides_in_place(opened):
    page = opened(page_samples.rich(), 360)
    page.click(".check.broke")
    answer = page.locator(".answer:visible")
    expect(answer).to_contain_text("Its style is fine")
    page.evaluate("() => { document.querySelector('#compare-body').scrollTop = 600 }")
    expect(page.locator(".sides")).to_be_in_viewport()
    page.get_by_role("button", name="Before: 100%").click()
    expect(answer).to_contain_text("Add an index")
    assert page.evaluate("() => document.querySelector('#compare-body').scrollTop") > 400


def test_filters_narrow_the_grid_but_never_hide_the_cause_or_break_a_link(opened, width):
    page = opened(page_samples.rich(), width)
    broken = ["Case 7, missing index", samples.CHECKS[0]]
    page.get_by_text("Scored lower").click()
    assert visible_lines(page) == broken
    page.get_by_text("All", exact=True).click()
    page.fill("#search", "LOCK rewrite")
    assert visible_lines(page) == [*broken, "Case 9, lock order", samples.CHECKS[2]]
    page.fill("#search", "no such thing")
    expect(page.locator("#matches")).to_contain_text("No case or check matches.")
    expect(page.locator(".blame")).to_be_visible()
    expect(page.locator("#skill-1 details .diff")).to_be_visible()
    expect(page.locator("#skill-2")).to_be_hidden()
    page.locator(".results").get_by_role("link", name="changelog").click()
    expect(page.locator("#skill-2 > summary")).to_be_in_viewport()


def test_every_view_has_a_link_and_reload_back_and_forward_work(opened, width):
    page = opened(STATES["case"], width)
    dialog, pane = page.locator("dialog"), page.locator(".pane").last
    page.locator("#search").press_sequentially("index")
    page.click(".check.broke")
    page.locator(".pickers").last.get_by_role("button", name="invalid").click()
    page.reload()
    expect(pane).to_contain_text("timed out")
    expect(page.locator("#search")).to_have_value("index")
    page.go_back()
    expect(pane).to_contain_text(samples.POOR)
    page.go_back()
    expect(dialog).to_be_hidden()
    page.go_back()
    expect(page.locator("#search")).to_have_value("")
    page.go_forward()
    page.go_forward()
    expect(pane).to_contain_text(samples.POOR)


@pytest.mark.parametrize("at", ['#view=x"]&skill=]&show=%', "#view=skill-1-case-1&left=99&check=x"])
def test_a_mangled_link_still_opens_the_page(opened, at):
    page = opened(STATES["case"], at=at)
    expect(page.locator(".pane")).to_have_count(2 if "left" in at else 0)
    assert len(visible_lines(page)) == 24


def test_the_keyboard_is_enough_and_never_dead_ends(opened):
    page = opened(STATES["case"])
    title = page.locator("#compare-title")
    for key in ("j", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".chosen").first).to_contain_text(samples.CHECKS[0])
    page.keyboard.press("k")
    expect(title).to_have_text("Case 2, empty release")
    page.keyboard.type("jj")
    expect(title).to_have_text("Case 2, n+1 queries")
    page.keyboard.press("Escape")
    expect(page.locator(":focus")).to_have_text("Case 2, n+1 queries")
    page.keyboard.type("/lock\njj\n")
    expect(title).to_have_text("Case 9, lock order")


def test_the_keyboard_reaches_into_a_folded_skill(opened):
    page = opened(samples.many(6))
    page.keyboard.press("k")
    expect(page.locator(".skill").last.locator(":focus")).to_be_in_viewport()


def test_the_grids_heading_stays_in_sight(opened, width):
    marks = {(str(case), ""): samples.STEADY for case in range(30)}
    page = opened(samples.report(samples.measured("long", "no_drop", marks)), width)
    page.locator(".case").nth(20).scroll_into_view_if_needed()
    heading = page.locator(".grid thead").get_by_text("After", exact=True)
    expect(heading).to_be_in_viewport()
    heading.click(trial=True, timeout=5000)
    expect(page.locator(".case").nth(20)).to_be_in_viewport()


def test_probes_lead_and_open_on_their_answers_beside_the_changed_line(opened, width):
    page = opened(page_samples.probed(), width)
    expect(page.locator(".probes .result:visible")).to_have_text(
        ["no longer followed", "now followed"]
    )
    expect(page.locator("main")).to_contain_text("No probe tested references/tls.md:8–12.")
    page.get_by_role("link", name="Confirms the plan").click()
    expect(page.locator("dialog .cause .added")).to_have_text("+Confirm the plan first.")
    expect(page.locator(".repeats [aria-pressed=true]")).to_have_text(["not followed", "followed"])
    expect(page.locator(".answer").first).to_have_text(samples.POOR)
    expect(page.locator("dialog .blame")).to_have_count(0)
    page.click("#previous")
    expect(page.locator("dialog .blame")).to_contain_text("+Confirm the plan first.")
    assert not overflows(page)


def test_the_blamed_lines_stand_beside_the_answers_that_they_broke(opened, width):
    page = opened(page_samples.rich(), width)
    page.click(".shortcuts a")
    lines = page.locator("dialog .blame .removed")
    expect(lines).to_contain_text(["every filtered column", "Give the CREATE INDEX"])
    expect(lines.first).to_have_attribute("data-number", "7")
    page.click("#next")
    expect(lines).to_have_count(0)


def test_a_benchmark_ranks_by_lift_for_cost_and_lists_doubtful_checks(opened, width):
    page = opened(page_samples.benchmark(), width)
    expect(page.locator(".ranking tbody a")).to_have_text(["thrifty", "costly", "noisy"])
    expect(page.locator(".ranking tbody b")).to_have_text(["+30.0", "+12.0", "+50.0"])
    doubts = page.locator(".doubts")
    expect(doubts.locator("h2")).to_have_text(
        ["Never met: 3 checks", "Flaky: 3 checks", "Useless for lift: 3 checks"]
    )
    assert not overflows(page)
    doubts.nth(1).get_by_role("link").first.click()
    expect(page.locator(".chosen .icon")).to_have_text(["✓", "✕"])
    expect(page.locator(".arms [aria-pressed=true]")).to_have_text(["With skill"] * 2)


def test_a_benchmark_with_an_unknown_cost_ranks_by_tokens(opened):
    page = opened(page_samples.benchmark(costs=(0.09, None, 0.041)))
    expect(page.locator(".ranking thead")).to_contain_text("1,000 tokens")
    expect(page.locator(".ranking tbody b")).to_have_text(["+30.0", "+15.0", "+2.5"])


def test_dark_mode_follows_the_system(opened):
    light, dark = (
        opened(STATES["case"], color_scheme=scheme).evaluate(
            "() => Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"
        )
        for scheme in ("light", "dark")
    )
    assert dark < 50 < 200 < light


@pytest.mark.parametrize("without_policy", [False, True])
@pytest.mark.parametrize("start", [".shortcuts a", ".probes a", ".doubts a"])
def test_hostile_text_is_inert_even_without_the_policy(opened, width, start, without_policy):
    command = "run" if start == ".doubts a" else "check"
    report = samples.changed(samples.saying(HOSTILE)[0], command=command)
    page = opened(report, width, bypass_csp=without_policy)
    page.click(start)
    expect(page.locator(".answer").first).to_have_text(HOSTILE)
    assert page.evaluate("() => window.hit") is None
    assert page.locator("img, a:not([href^='#']), script").count() == 1
    assert not overflows(page)


def test_the_pictures_can_be_drawn_again(browser, tmp_path):
    here = Path(__file__).parent
    script = here.parent.parent / "docs" / "images" / "render.py"
    report = here / "version-1"
    subprocess.run([sys.executable, script, report, report, tmp_path], check=True)
    assert {path.stem for path in tmp_path.iterdir()} == {"answers", "comment", "page", "probes"}


def test_the_policy_stops_a_script_that_is_not_ours(browser, tmp_path):
    output_folder.write(STATES["case"], tmp_path)
    path = tmp_path / "report.html"
    path.write_text(path.read_text().replace("<body>", "<body><script>window.hit=1</script>"))
    with browser.new_page() as page:
        page.goto(path.as_uri())
        assert page.evaluate("() => window.hit") is None
