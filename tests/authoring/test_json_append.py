import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilleval_action.authoring import json_append

texts = st.text('ab"\\]},:\n\u2028é ', max_size=6) | st.just("evals")
values = st.recursive(
    st.none() | st.integers() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


@given(
    st.dictionaries(texts.filter(lambda key: key != "evals"), values, max_size=3),
    st.none() | st.lists(values, max_size=2),
    st.lists(values, min_size=1, max_size=2),
    st.sampled_from([None, 2, 4, "\t"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_items_are_added_and_the_old_text_stays(others, old, new, indent, newline):
    document = others if old is None else {"evals": old, **others}
    text = json.dumps(document, indent=indent, sort_keys=True).replace("\n", newline)

    result = json_append.append(text, "evals", new)

    assert json.loads(result) == {**others, "evals": [*(old or ()), *new]}
    remaining = iter(result)
    assert all(character in remaining for character in text)


@pytest.mark.parametrize("indent", [2, 4, "\t"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_new_items_follow_the_files_own_layout(indent, newline):
    def saved(*ids):
        text = json.dumps({"evals": [{"id": n} for n in ids], "name": "x"}, indent=indent)
        return "\ufeff" + f"{text}\n".replace("\n", newline)

    assert json_append.append(saved(1), "evals", [{"id": 2}]) == saved(1, 2)


@pytest.mark.parametrize("text", ['{"evals": {}}', "3", '{"evals": [],}'])
def test_anything_but_a_list_is_refused(text):
    with pytest.raises(ValueError):
        json_append.append(text, "evals", [1])
