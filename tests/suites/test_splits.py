"""However another tool marks a case as held out, it does not run as dev."""

import pytest

from tests.suites.reading import SKILL, case, evals, messages, read

HERE = f"{SKILL}/evals"
SEEN, UNSEEN = case(id="a", prompt="Seen"), case(id="b", prompt="Unseen")
BOTH = evals(SEEN, UNSEEN)


def splits(files):
    suite = read(files)
    assert not suite.problems, messages(suite.problems)
    return sorted((one.task.prompt, one.split) for one in suite.cases)


@pytest.mark.parametrize(
    "files",
    [
        BOTH | {f"{HERE}/split.json": {"dev_ids": ["a"], "holdout": ["b"]}},
        BOTH | {f"{HERE}/split.json": {"train_ids": ["a"], "test_ids": ["b"]}},
        BOTH | {f"{HERE}/split.json": {"ids": ["a", "b"], "held_out": ["b"]}},
        BOTH | {f"{HERE}/split.json": {"splits": {"train": ["a"], "test": ["b"]}}},
        BOTH | {f"{HERE}/split.json": {"a": "train", "b": "test"}},
        BOTH | {f"{HERE}/splits.json": {"train": ["a"], "test": ["b"]}},
        BOTH | {f"{HERE}/split.yaml": "train: [a]\ntest: [b]\n"},
        BOTH | {f"{HERE}/holdout.json": ["b"]},
        BOTH | {f"{HERE}/holdout-ids.json": {"ids": ["b"]}},
        evals(SEEN, UNSEEN | {"metadata": {"split": "holdout"}}),
        evals(SEEN, UNSEEN | {"tags": ["sql", "held-out"]}),
        evals(SEEN) | {f"{HERE}/behavior-holdout.json": [UNSEEN]},
        BOTH | {f"{HERE}/holdout.json": [UNSEEN | {"name": "A copy"}]},
        {f"{HERE}/train.json": [SEEN], f"{HERE}/test.json": [UNSEEN]},
        {f"{HERE}/train_queries.json": [SEEN], f"{HERE}/validation_queries.json": [UNSEEN]},
        {f"{HERE}/train/a.json": SEEN, f"{HERE}/test/b.json": UNSEEN},
        {
            "evals/cases/sql-review/evals.json": [SEEN, UNSEEN],
            "evals/split.json": {"dev": ["sql-review/a"], "holdout": ["sql-review/b", "other/a"]},
        },
        {
            f"{HERE}/cases/a.json": SEEN,
            f"{HERE}/cases/b.json": UNSEEN,
            f"{HERE}/split.json": {"test": ["b"]},
        },
    ],
)
def test_a_case_that_is_marked_as_held_out_is_holdout(files):
    assert splits(files) == [("Seen", "dev"), ("Unseen", "holdout")]


@pytest.mark.parametrize(
    "files",
    [
        {f"{HERE}/test.json": [SEEN]},
        {f"{HERE}/non-holdout.json": [SEEN]},
        {f"{HERE}/churn-holdout.json": SEEN},
        evals(SEEN | {"tags": ["holdout"]}, skilleval=1),
        evals(SEEN) | {f"{HERE}/splits.json": {"ratio": 0.3}},
    ],
)
def test_a_name_that_only_looks_like_it_holds_nothing_out(files):
    assert splits(files) == [("Seen", "dev")]


def test_a_plain_id_in_split_json_is_not_that_of_a_suite_in_a_folder_below():
    below = {f"{HERE}/more/evals.json": [SEEN | {"id": "b"}], f"{HERE}/split.json": {"test": ["b"]}}
    assert splits(evals(UNSEEN) | below) == [("Seen", "dev"), ("Unseen", "holdout")]
