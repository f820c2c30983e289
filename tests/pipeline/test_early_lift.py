"""The lift's sessions start on idle workers, before the verdict is in."""

import pytest

from tests.support.project import case, skill, suite


@pytest.mark.parametrize("jobs", ["1", "12"])
def test_they_run_beside_the_first_look_and_are_counted_once(project, jobs):
    project.set(cost=0.001)
    project.repo.commit(skill(2))
    project.check()  # Until a price is known, any budget counts as tight.
    project.served()
    project.on_main({**skill(3, knows="abcd"), **suite(*map(case, "abcd"))})
    project.repo.commit(skill(4, knows="acd"))
    result = project.check("--jobs", jobs, "--max-cost", "1000")
    served = project.served()
    versions = [line.split()[0] for line in served]
    assert "4" in versions[versions.index("none") :]
    assert (result.row["verdict"], result.row["regressed_cases"]) == ("regressed", ["b"])
    assert (result.report["sessions"]["run"], result.report["sessions"]["cached"]) == (
        len(served),
        0,
    )
    assert result.row["arms"]["none"]["sessions"] == sum("none" in line for line in served)
