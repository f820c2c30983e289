from pathlib import Path

from tests.support.repo import skilleval

SKILL = Path(__file__).parents[2] / "skills" / "eval-hillclimb"


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_the_skill_is_installed_whole_and_without_its_evals(repo):
    for _ in range(2):
        assert skilleval("new", "--install-skill", ".claude/skills").exit_code == 0
    expected = {
        name: data for name, data in contents(SKILL).items() if not name.startswith("evals")
    }
    assert contents(repo.root / ".claude/skills/eval-hillclimb") == expected


def test_a_copy_that_was_edited_is_left_alone(repo):
    repo.write({"skills/eval-hillclimb/SKILL.md": "Mine"})
    assert "differs" in skilleval("new", "--install-skill", "skills").stderr
    assert contents(repo.root / "skills/eval-hillclimb") == {"SKILL.md": b"Mine"}
