import json
from collections import Counter

import pytest


def held_out(notes):
    return {case for case, split in notes.splits.items() if split == "holdout"}


def test_a_third_is_held_out_with_a_recorded_seed_and_the_suite_is_untouched(notes):
    notes.write_cases(range(12))
    before = notes.snapshot()

    result = notes.split("--seed", 7)

    assert result.exit_code == 0
    assert "8 dev, 4 holdout" in result.stdout
    record = notes.json("split.json")
    assert (record["version"], record["seed"], len(record["train"])) == (1, 7, 8)
    assert held_out(notes) == set(record["test"])
    assert before.items() < notes.snapshot().items()


def test_the_seed_decides_the_draw(notes):
    notes.write_cases(range(12))
    draws = []
    for seed in (1, 2, 1):
        notes.split("--seed", seed)
        draws.append(held_out(notes))
        notes.write({"split.json": None})
    assert draws[0] == draws[2] != draws[1]


def test_it_is_stratified_by_the_kind_of_source_then_by_tags(notes):
    cases = [
        {"id": f"{kind}-{tag}-{n}", "source": f"{kind} #{tag}{n}", "tags": [tag]}
        for kind in ("Ticket", "hand", "model:")
        for tag in "ab"
        for n in range(3)
    ]
    notes.write(
        {"evals.json": {"evals": [c | {"prompt": c["id"], "claims": ["A"]} for c in cases]}}
    )
    notes.split()
    assert list(Counter(case[:-2] for case in held_out(notes)).values()) == [1] * 6


@pytest.mark.parametrize("with_ids", [True, False])
def test_adding_and_removing_cases_never_moves_an_old_one(notes, with_ids):
    seen = {}
    for numbers in (range(6), range(9, -1, -1), range(5, 12), range(15)):
        cases = [{"prompt": f"Request {n}.", "assertions": ["Is right"]} for n in numbers]
        cases = [case | {"id": case["prompt"]} for case in cases] if with_ids else cases
        notes.write({"evals.json": {"evals": cases}})
        assert notes.split().exit_code == 0
        for case in notes.suite.cases:
            assert seen.setdefault(case.task.prompt, case.split) == case.split
    assert 4 <= list(seen.values()).count("holdout") <= 6


def test_a_second_run_changes_nothing(notes):
    notes.write_cases(range(9))
    notes.split()
    before = notes.snapshot()
    assert "has a split already" in notes.split().stdout
    assert notes.snapshot() == before


def test_splits_that_cases_state_are_kept_and_counted(notes):
    stated = ["holdout", "holdout", "dev", "adversarial", None, None, None]
    cases = [
        {"id": n, "prompt": f"Request {n}.", "assertions": ["Is right"], "split": split}
        for n, split in enumerate(stated)
    ]
    notes.write({"evals.json": {"evals": cases}})
    notes.split()
    assert list(notes.splits.values()) == [split or "dev" for split in stated]


def test_cases_with_the_same_input_stay_together(notes):
    cases = [{"id": n, "prompt": f"Request {n % 6}.", "assertions": [f"Is {n}"]} for n in range(12)]
    notes.write({"evals.json": {"evals": cases}})
    notes.split()
    splits = list(notes.splits.values())
    assert splits[:6] == splits[6:]
    assert splits.count("holdout") == 4


def test_a_case_that_the_settings_exclude_gets_a_split_too(notes):
    notes.write_cases(range(6))
    notes.repo.write({"skilleval.toml": '[suite]\nexclude_ids = ["0"]\n'})
    notes.split()
    record = notes.json("split.json")
    assert "0" in record["train"] + record["test"]


FOREIGN = {
    "yaml": {
        "skills/notes/evals/eval.yaml": "# Keep me.\nscenarios:\n"
        + "".join(f"- {{name: s{n}, prompt: Do {n}, rubric: [Is right]}}\n" for n in range(6))
    },
    "jsonl": {
        "evals/notes/cases.jsonl": "".join(
            json.dumps({"id": f"c{n}", "input": f"Do {n}", "claims": ["Is right"]}) + "\n"
            for n in range(6)
        )
    },
    "a file a case": {
        f"skills/notes/evaluations/c{n}.json": {
            "query": f"Do {n}",
            "expected_behavior": ["Is right"],
        }
        for n in range(6)
    },
}


@pytest.mark.parametrize("name", FOREIGN)
def test_other_formats_are_split_without_being_rewritten(notes, name):
    notes.repo.commit(FOREIGN[name])
    assert notes.split().exit_code == 0
    assert len(held_out(notes)) == 2
    [change] = notes.repo.git("status", "--porcelain").splitlines()
    assert change.startswith("??") and change.endswith("/split.json")


def test_an_existing_split_file_keeps_its_names_and_its_seed(notes):
    notes.write_cases(range(6))
    notes.write({"split.json": {"dev": [0, 1], "holdout": [2], "seed": 5, "note": "ours"}})
    assert "records seed 5" in notes.split("--seed", 6).stderr

    assert "with seed 5" in notes.split().stdout
    record = notes.json("split.json")
    assert list(record) == ["dev", "holdout", "seed", "note"]
    assert (record["dev"][:2], record["holdout"][0], len(record["holdout"])) == ([0, 1], 2, 2)


@pytest.mark.parametrize(("size", "held", "warned"), [(3, 1, True), (7, 2, True), (8, 3, False)])
def test_a_small_holdout_is_said_to_be_small(notes, size, held, warned):
    notes.write_cases(range(size))
    assert ("fewer than 3 cases" in notes.split().stdout) == warned
    assert len(held_out(notes)) == held


@pytest.mark.parametrize(
    ("size", "files", "cause"),
    [
        (2, {}, "needs at least 3"),
        (6, {"split.json": "{"}, "split.json"),
        (6, {"evals.json": '{"evals": [{"id": 1}]}'}, "mend the suite first"),
        (6, {".gitignore": "split.json"}, "git ignores"),
    ],
)
def test_what_cannot_be_split_is_left_alone(notes, size, files, cause):
    notes.write_cases(range(size))
    notes.write(files)
    before = notes.snapshot()
    result = notes.split()
    assert (result.exit_code, notes.snapshot()) == (2, before)
    assert cause in result.stderr


def test_a_dry_run_writes_nothing(notes):
    notes.write_cases(range(6))
    assert "4 dev, 2 holdout" in notes.split("--dry-run").stdout
    assert not held_out(notes)


def test_the_review_page_loses_the_cases_that_are_held_out(notes):
    notes.write_cases(range(6))
    notes.new("--review")
    output = notes.split().stdout
    for case in notes.suite.cases:
        assert (case.task.prompt in notes.page) == (case.split == "dev")
        assert case.task.prompt not in output
