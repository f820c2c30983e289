"""The replay of a repository's history."""

from benchmarks import history
from tests.support.project import case, skill, suite

TOPICS = [f"topic{number}" for number in range(30)]


def test_replay_counts_each_commit_cold_and_with_the_store_carried_along(project):
    def commit(version, more=""):
        ((name, text),) = skill(version).items()
        project.repo.commit({name: text.replace("name:", f"{more}name:")})

    project.repo.commit(suite(*map(case, TOPICS)))
    commit(2)
    commit(2, more="license: MIT\n")
    commit(3)
    first, bump, second = history.replay(project.repo.root, "HEAD", 3)
    assert (bump.cold, bump.fixed) == (0, 3 * 2 * 30)
    assert 20 + first.probes < first.cold == first.warm < 60
    assert first.probes > 0
    assert second.warm < second.cold == first.cold
    assert history.summary([first, bump, second])["Finished at the default cap"] == 2
