import pytest

from skilleval_action.core import settings
from skilleval_action.demo import repository as bundled
from skilleval_action.pipeline import plan
from tests.support.repo import skilleval


@pytest.mark.parametrize("pull", bundled.PULL_REQUESTS, ids=lambda pull: pull.branch)
def test_each_pull_request_edits_the_skill(tmp_path, pull):
    repository = bundled.create(tmp_path)
    planned = plan.plan_check(
        repository.at("main"), repository.at(pull.branch), settings.Settings()
    )
    [comparison] = [one for one in planned.comparisons if one.split == "dev"]
    assert (comparison.question, len(comparison.cases)) == ("change", 4)
    assert all(new.strip() in comparison.diff for new in pull.edits.values())
    assert (len(comparison.edit.hunks) > 2) == (pull.branch == "tidy")


@pytest.mark.slow
def test_real_model_passes_the_harmless_one_and_fails_the_harmful_one(tmp_path):
    result = skilleval("demo", "--out", tmp_path)
    assert result.exit_code == 0, result.output
    assert result.stdout.index("check is green") < result.stdout.index("check is red")
    assert "Undoing **SKILL.md:8" in result.stdout
