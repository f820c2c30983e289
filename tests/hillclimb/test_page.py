import pytest
from playwright.sync_api import expect

from skilleval_action.hillclimb import output_files
from skilleval_action.hillclimb.keep_rule import Objective
from skilleval_action.hillclimb.types import Allowed, CaseFailure, Climb, Final, Measured, Round
from skilleval_action.report.schema import ModelReport
from skilleval_action.stats.intervals import Interval
from tests.hillclimb.support import TRAIN, adding

HOSTILE = '</pre><img src="https://example.com/x" onerror="alert(1)"> @team'


def finished(text, goal="quality", gain=0.2):
    split = Measured(before=0.6, after=0.8, gain=Interval(gain, gain - 0.1, gain + 0.1))
    splits, model = {"train": split, "holdout": split}, ModelReport(kind="pi", version="1")
    words = {"why": text, "cause": text, "change": text, "diff": f"+{text}\n"}
    return Climb(
        skill=text,
        path="skills/x",
        aim=Objective(goal=goal),
        allowed=Allowed(),
        branch="hillclimb/x",
        start="a" * 40,
        agent=model,
        proposer=model,
        cases={"train": 20, "holdout": 10},
        rounds=(
            Round(number=1, verdict="refused", **words),
            Round(number=2, verdict="kept", commit="b" * 40, splits=splits, **words),
        ),
        final=Final(commit="b" * 40, runs={"train": 3, "holdout": 4}, splits=splits),
        failures=(CaseFailure(kind="real_gap", case=text, check=text, why=text),),
    )


def test_what_a_model_wrote_stays_text(tmp_path):
    output_files.write(finished(HOSTILE), tmp_path)
    assert "<img" not in (tmp_path / output_files.PAGE).read_text()
    outside_fences = "".join((tmp_path / output_files.LOG).read_text().split("```")[::2])
    assert "<img" not in outside_fences
    assert " @team" not in outside_fences


def test_a_cost_that_grew_many_times_over_is_reported_whole(tmp_path):
    climb = finished("Plain", "cost", gain=-4)
    output_files.write(climb, tmp_path)
    assert "−400% saved (−410 to −390)" in (tmp_path / output_files.PAGE).read_text()
    assert Climb.model_validate_json((tmp_path / output_files.RECORD).read_text()) == climb


@pytest.mark.slow
def test_the_page_loads_nothing_and_fits_a_phone(tmp_path, browser):
    output_files.write(finished(HOSTILE), tmp_path)
    address = (tmp_path / output_files.PAGE).as_uri()
    page, events = browser.new_page(viewport={"width": 375, "height": 700}), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.goto(address)
    assert events == [address]
    assert page.locator("circle").count() == 4
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


@pytest.mark.slow
def test_the_page_explains_its_terms_and_links_to_the_answers_on_train(hill, browser):
    hill.proposes(*(adding(f"Be {how}.") for how in ("nice", "kind", "calm")), {"failures": []})
    hill.climb()
    with browser.new_page(viewport={"width": 375, "height": 700}) as page:
        page.goto((hill.out / output_files.PAGE).as_uri())
        page.get_by_role("link", name="What the terms mean").click()
        expect(page.locator("dt").get_by_text("Holdout")).to_be_in_viewport()
        page.get_by_role("link", name="before and after").first.click()
        expect(page.locator(".diff .added")).to_have_text("+Be nice.")
        expect(page.locator(".case")).to_have_count(len(TRAIN))
        page.go_back()
        failure = page.locator("li").last
        case = failure.inner_text().partition(":")[0]
        failure.get_by_role("link").click()
        expect(page.locator("#compare-title")).to_have_text(case)
        expect(page.locator(".answer").first).to_contain_text("Note:")
