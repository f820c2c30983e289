import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from skilleval_action.core import settings
from skilleval_action.core.errors import InputError

FILE = b"""
[agent]
model = "one"
timeout = 60
[gate]
margin = 0.05
[skills."./skills/slow/"]
agent.timeout = 900
agent.model = "two"
gate.max_sessions = 40
"""


def test_overrides_change_only_what_they_state():
    parsed = settings.parse(FILE)
    slow, other = parsed.for_skill("skills/slow"), parsed.for_skill("skills/other")
    assert (slow.agent[0].timeout, slow.gate.max_sessions, slow.gate.margin) == (900, 40, 0.05)
    assert (other.agent[0].timeout, other.gate.max_sessions) == (60, None)


def test_options_win_over_the_file_and_its_overrides():
    given_ = settings.from_options(model="three", max_cost=0)
    slow = settings.commanded(settings.parse(FILE), given_).for_skill("skills/slow")
    assert (slow.agent[0].model, slow.agent[0].timeout, slow.max_cost) == ("three", 900, 0)


def test_another_agent_does_not_inherit_the_model():
    merged = settings.commanded(settings.parse(FILE), settings.from_options(agent="Codex"))
    assert [(agent.kind, agent.model) for agent in merged.agent] == [("codex", None)]


def test_file_saved_on_windows_reads_the_same():
    assert settings.parse(b"\xef\xbb\xbf" + FILE.replace(b"\n", b"\r\n")) == settings.parse(FILE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"max-cost = 1", "unknown key 'max-cost'. Did you mean 'max_cost'?"),
        (b"[skills.a.gate]\nseeed = 1", "skills.a.gate: unknown key 'seeed'. Did you mean 'seed'?"),
        (b"[gate]\nmargin = 5", "gate.margin: Input should be less than 1"),
        (b"max_cost = nan", "max_cost: Input should be a finite number"),
        (b'[agent]\ncommand = "sh agent.sh"', "agent.command: write a list"),
        ("jobs = 1".encode("utf-16"), "Save it as UTF-8"),
        (b"a = " + b"[" * 5000, "nested too deeply"),
        (b"#" * 1_000_001, "larger than the limit"),
    ],
    ids=range(8),
)
def test_mistakes_are_named(text, message):
    with pytest.raises(InputError) as error:
        settings.parse(text)
    assert message in str(error.value)


KEYS = st.sampled_from([*settings.Settings.model_fields, *settings.AgentSettings.model_fields])
VALUES = st.recursive(
    st.one_of(st.booleans(), st.integers(), st.floats(), st.text(max_size=5)),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
)


@given(st.dictionaries(KEYS, VALUES, max_size=2))
def test_any_file_is_read_or_refused_by_name(data):
    try:
        parsed = settings.parse(tomli_w.dumps(data).encode())
    except InputError as error:
        assert str(error).startswith("skilleval.toml: ")
    else:
        assert parsed.model_fields_set == set(data)
