"""What a climb says that it will cost."""

import re


def test_at_most_is_the_cap_since_any_price_can_prove_too_low(hill, monkeypatch, tmp_path):
    monkeypatch.setenv("SKILLEVAL_TOOLS", str(tmp_path / "tools"))
    hill.repo.commit({"skilleval.toml": None})
    estimate = hill.climb("--dry-run", "--proposer", "claude", "--max-cost", "500").output

    assert re.search(r"At most: +\d+ sessions, \$500\.00", estimate)
    assert re.search(r"all \d+ would cost \$\d\d\.", estimate)
