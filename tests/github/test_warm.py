"""After a merge, a pull request's sessions reach the default branch's cache."""

import io
import os
import zipfile

import pytest

from tests.support.github_project import skill, text
from tests.support.github_runner import Runner, run

EDIT, NEXT = text("sql", "GOOD, merged"), text("sql", "GOOD, merged, and reworded")


def stored_on_main(project):
    return {p.name for p in project.folder.glob("caches/refs/heads/main/v1/*") if p.is_dir()}


def checked(project, files, **options):
    pull = project.open(files, **options)
    return pull, run(project, project.check(pull))


def test_the_next_pull_request_starts_warm_and_the_merge_asks_no_model(project):
    pull, cold = checked(project, EDIT)
    project.push(pull, {"README.md": "A last push that measures nothing"})
    run(project, project.check(pull))
    merged = run(project, project.merge(pull), api_key="")
    assert (merged.status, merged.sessions, merged.outputs["restore"]) == (0, [], "true")
    assert stored_on_main(project) == {"sessions", "grades"}

    _, warm = checked(project, NEXT)
    assert warm.status == 0 and len(warm.sessions) < len(cold.sessions)
    reused = {one["arm"] for one in warm.report["skills"][0]["sessions"] if one["reused"]}
    assert reused == {"base", "none"}
    assert checked(project, text("sql", "Bad"))[1].status == 1


def test_a_merge_keeps_what_the_cache_has_unless_it_is_long_unused(project):
    folder = project.folder / "caches/refs/heads/main/v1/grades"
    folder.mkdir(parents=True)
    for name in ("old.json", "recent.json"):
        (folder / name).write_text("{}")
    os.utime(folder / "old.json", (0, 0))
    merge = Runner(project, project.merge(checked(project, EDIT)[0]))
    assert merge.stage() == 0
    assert [p.name for p in merge.cache.glob("v1/grades/*") if len(p.stem) < 32] == ["recent.json"]


def test_nothing_of_a_forks_is_taken(project):
    honest, _ = checked(project, EDIT)
    fork = project.open(EDIT, fork=True)
    check = project.check(fork)
    run(project, check)
    project.github.artifacts[0]["run"] = check.id
    run(project, project.say(fork, f"/eval {fork['head']['sha']}"))
    assert len(project.github.artifacts) == 1
    assert run(project, project.merge(fork)).status == 0
    assert stored_on_main(project) == set()

    # Nor when its branch has the name of a branch that is merged.
    project.commit("main", text("sql", "GOOD"))
    project.rebase(honest)
    project.github.runs[-1]["head_branch"] = honest["head"]["ref"]
    run(project, project.merge(honest))
    assert stored_on_main(project) == set()


def test_a_run_under_an_edited_workflow_is_not_believed_even_once_that_is_undone(project):
    path = ".github/workflows/skilleval.yml"
    pull, _ = checked(project, EDIT | {path: project.workflows[path] + "# edited\n"})
    project.push(pull, {path: project.workflows[path]})
    project.github.comments.clear()
    project.github.statuses.clear()
    assert run(project, project.check(pull)).report["sessions"]["cached"] > 0
    run(project, project.merge(pull))
    assert stored_on_main(project) == set()


def test_only_sessions_of_the_merged_version_are_taken(make_project):
    project = make_project(skill("sql") | skill("docs"))
    pull, _ = checked(project, EDIT | text("docs", "GOOD, and never merged"))
    project.push(pull, text("docs", "GOOD"))
    data = io.BytesIO(project.github.artifacts[0]["zip"])
    with zipfile.ZipFile(data, "a") as archive:
        for name in ("v1/marks/0123.json", "v1/sessions/0123/a.json", "v1/grades/../../x.json"):
            archive.writestr(name, "{}")
    project.github.artifacts[0]["zip"] = data.getvalue()
    run(project, project.merge(pull))
    assert stored_on_main(project) == {"sessions", "grades"}
    main = project.folder / "caches/refs/heads/main"
    sessions = [path.read_text() for path in main.glob("v1/sessions/*/*")]
    assert sessions and all("Answer to sql" in one for one in sessions)
    assert not list(main.rglob("x.json"))


@pytest.mark.parametrize("fault", ["damaged", "no permission"])
def test_a_merge_that_cannot_be_warmed_is_only_a_warning(project, fault):
    pull, _ = checked(project, EDIT)
    project.github.artifacts[0]["zip"] = b"not a zip"
    permissions = None if fault == "damaged" else {"contents": "read", "pull-requests": "read"}
    ended = run(project, project.merge(pull), permissions=permissions)
    assert ended.status == 0 and "::warning" in ended.log
    assert ("damaged" if fault == "damaged" else "actions: read") in ended.log
