from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from skilleval_action.authoring.holdout_sampling import SplitCandidate, hold_out

strata = st.tuples(st.sampled_from("abcd"), st.sampled_from("xyz"))
seeds = st.integers(0, 1000)


def items(groups, states=None):
    states = states or [None] * len(groups)
    return [
        SplitCandidate(str(n), *pair) for n, pair in enumerate(zip(groups, states, strict=True))
    ]


@given(st.lists(strata, max_size=80), seeds)
def test_a_third_is_held_out_overall_and_within_a_case_of_it_in_each_stratum(groups, seed):
    chosen = hold_out(items(groups), seed)

    assert len(chosen) == round(len(groups) / 3)
    for depth in (1, 2):
        sizes = Counter(group[:depth] for group in groups)
        held = Counter(groups[int(key)][:depth] for key in chosen)
        assert all(abs(held[name] - size / 3) < 1 for name, size in sizes.items())


@given(st.lists(st.tuples(strata, st.sampled_from([None, None, True, False])), min_size=1), seeds)
def test_only_unassigned_items_are_chosen_and_no_other_count_is_nearer_a_third(pairs, seed):
    given_items = items(*zip(*pairs, strict=True))
    free = {item.key for item in given_items if item.held_out is None}
    held = sum(item.held_out is True for item in given_items)

    chosen = hold_out(given_items, seed)

    assert chosen <= free
    distances = [abs(held + more - len(pairs) / 3) for more in range(len(free) + 1)]
    assert distances[len(chosen)] == min(distances)


@given(st.lists(strata, max_size=40), seeds, st.randoms())
def test_the_order_of_the_cases_makes_no_difference(groups, seed, random):
    shuffled = random.sample(items(groups), len(groups))
    assert hold_out(shuffled, seed) == hold_out(items(groups), seed)


@given(st.lists(strata, max_size=30), seeds)
def test_a_suite_that_grows_a_case_at_a_time_stays_at_a_third(groups, seed):
    placed = []
    for item in items(groups):
        placed.append(item._replace(held_out=item.key in hold_out([*placed, item], seed)))
        assert sum(item.held_out for item in placed) == round(len(placed) / 3)


def test_over_seeds_each_case_is_held_out_about_a_third_of_the_time():
    groups = [("a", "x")] * 6 + [(source, "x") for source in "bcd"]
    held = Counter(key for seed in range(300) for key in hold_out(items(groups), seed))
    assert all(70 < held[str(number)] < 130 for number in range(9))


def test_new_cases_fill_the_stratum_that_is_short():
    groups = [("a", "")] * 4 + [("b", "")] * 2 + [("a", ""), ("a", ""), ("b", "")]
    states = [True, True, False, False, False, False, None, None, None]
    assert hold_out(items(groups, states), 0) == {"8"}
