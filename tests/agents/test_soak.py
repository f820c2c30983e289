"""A small cut of benchmarks/session_faults.py."""

import pytest

from tests.agents import soak

pytestmark = pytest.mark.slow


def test_random_faults_change_no_verdict_and_every_request_is_paid_for(tmp_path):
    root = soak.repository(tmp_path / "repo", skills=2, cases=3)
    result = soak.check(root, tmp_path / "run", 0.2, "--max-cost", "100")

    assert result.verdicts == {"skill-0": "regressed", "skill-1": "no_drop"}
    assert result.failed > 0
    assert result.report["cost_usd"] == pytest.approx(result.server_usd)
    assert result.left_behind == []


def test_the_cap_holds_through_faults_and_dear_requests(tmp_path):
    root = soak.repository(tmp_path / "repo", skills=1, cases=3)
    options = ("--max-cost", "2.5", "--jobs", "4")
    result = soak.check(root, tmp_path / "run", 0.2, *options, input_tokens=150_000)

    assert result.report["verdict"] == "error"
    assert 1 < result.server_usd <= 2.5
    assert result.left_behind == []
