"""Through the CLI: commits with a relative `date`."""

import time

import pytest

from tests.support.project import suite
from tests.support.repo import skilleval

AGENT = """\
echo run >> "$STAGE/served"
echo "[$(git log --since='1 week ago' --format=%s | tr '\\n' ' ')]"
git commit -q --allow-empty -m mine
"""


def dated(*dates, checks=("Is short",)):
    history = [{"message": f"c{at}", "date": date} for at, date in enumerate(dates)]
    return suite({"prompt": "This week?", "git": {"history": history}, "assertions": checks})


def test_dates_count_from_the_session_and_keep_it_valid_later(project, monkeypatch):
    dates = (None, "3 weeks ago", "2 days ago", None, "An hour ago")
    recent = {"type": "contains", "value": "[c4 c3 c2 ]"}
    project.on_main({"agent.sh": AGENT} | dated(*dates, checks=[recent]))
    assert project.run("run", "demo", "--runs", "1").row["arms"]["head"]["pass_rate"] == 1
    assert project.served()

    # The stored session's own commit needs the very commits that it was made on.
    later = time.time() + 3 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    whole = {"type": "command", "command": 'git fsck && test "$(git rev-list --count HEAD)" = 6'}
    project.repo.commit(dated(*dates, checks=[recent, whole]))
    assert project.run("run", "demo", "--runs", "1").row["arms"]["head"]["pass_rate"] == 1
    assert project.served() == []


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (["last spring"], "such as `3 days ago`"),
        (["900 years ago"], "within 50 years"),
        (["now", "yesterday"], "oldest first"),
    ],
)
def test_a_bad_date_is_named(project, dates, message):
    project.repo.commit(dated(*dates))
    result = skilleval("validate")
    assert message in result.stdout + result.stderr
