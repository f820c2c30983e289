import re
from html.parser import HTMLParser

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from hypothesis import example, given, settings
from hypothesis import strategies as st

from skilleval_action.core.outcome import Reason
from skilleval_action.report import markdown
from tests.report import samples
from tests.report.samples import BROKE, FINE, OUTAGE, STATES, changed, delta, report


class Rendered(HTMLParser):
    """A comment as GitHub's Markdown parser sees it."""

    def __init__(self, text):
        super().__init__()
        self.tags, self.open, self.text, self.outside_code = [], [], "", ""
        options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
        self.feed(cmarkgfm.github_flavored_markdown_to_html(text, options))

    def handle_starttag(self, tag, attributes):
        if tag != "code":
            self.tags.append(tag)
        if tag != "br":
            self.open.append(tag)
        self.outside_code += " "

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.text += data
        self.outside_code += "" if "code" in self.open else data


def unfolded(state):
    return markdown.render(STATES[state]).partition("<details>")[0].replace("\u00a0", " ")


HEADINGS = {
    "case": "❌ `sql-review` got worse: action needed",
    "floor": "❌ `changelog` fell short of the minimum pass rate: action needed",
    "harmful_new": "❌ `commit-style` did worse than no skill: action needed",
    "mixed": "❌ `sql-review` got worse, and `deploy` could not be measured: action needed",
    "improved": "✅ `changelog` improved: no action needed",
    "no_drop": "✅ No drop found in `changelog`: no action needed",
    "new": "✅ Measured `commit-style` for the first time: no action needed",
    "evals_only": "✅ Only the evals of `commit-style` changed: no action needed",
    "outage": "⚠️ Could not measure `deploy`: action needed",
    "no_rows_error": "⚠️ Could not measure: action needed",
    "broken": "⚠️ Could not measure `lint`, because of errors in the files: action needed",
    "accepted": "🟡 `sql-review` got worse, and that was accepted: no action needed",
    "waived": "🟡 Could not measure `deploy`, and that was waived: no action needed",
    "skipped": "⏭️ Skipped `notes`: no action needed",
    "nothing": "⏭️ No skill changed: no action needed",
    "probes": "✅ No drop found in `kafka-client`, and 2 behaviours changed: "
    "worth a look, but not blocking",
    "probes_only": "✅ 2 behaviours changed in `kafka-client`: worth a look, but not blocking",
    "lost": "❌ `kafka-client` got worse: action needed",
    "intended": "❌ The expected behaviour of `sql-review` changed: a maintainer must confirm",
    "advisory": "❌ `sql-review` got worse: advisory, so this does not block",
    "run": "📊 Results for `commit-style`",
}


@pytest.mark.parametrize(("state", "heading"), HEADINGS.items())
def test_the_heading_gives_the_result_and_whether_to_act(state, heading):
    assert unfolded(state).splitlines()[0] == f"### {heading}"


@pytest.mark.parametrize(
    ("state", "said"),
    [
        ("case", "Case **7, missing index** fell from 94% to 61%, confirmed on 12 fresh sessions."),
        ("case", "It now misses “Recommends an index on orders.customer_id”."),
        ("case", "| 69% → 61% | **−8** (−16 to −2) | +36 (+19 to +53) | 1 of 27 | $1.08 |"),
        ("suite", "The pass rate fell from 69% to 61%"),
        ("suite", "fell most: “Recommends an index on orders.customer_id” (75% → 50%, 4 cases)."),
        ("case", "a maintainer can comment `/eval accept <reason>`"),
        ("no_drop", "A green here rules out a drop of 18 points or more across the suite."),
        ("probes", "<sub>10 of 81 cases</sub>"),
        ("probes", "To run the rest, comment `/eval all` or pass `--all-cases`."),
        ("probes_only", "model-written"),
        ("probes_only", "No probe tested references/tls.md:8–12."),
        ("lost", "still asks for “Closes the consumer on shutdown” (SKILL.md:12)"),
        ("lost", "0 of 4 now. Undoing **SKILL.md:41** brings it back (3 of 3 sessions)."),
        ("blamed", "customer_id”. Undoing **SKILL.md:41–43** brings it back"),
        ("blamed", "Lower in this run, but not confirmed: case 2."),
        ("intended", "and now expects “Leaves indexes to the index-advice skill”."),
        ("intended", "On its own version of that case it scores **100%**."),
        ("intended", "To confirm the change, a maintainer comments `/eval accept <reason>`."),
        ("faults", "now ends without an answer more often"),
        ("outage", "The provider answered 529 to every session."),
        ("no_rows_error", "`ANTHROPIC_API_KEY` is not set."),
        ("broken", "`skills/lint/evals/evals.json:4`: not valid JSON."),
        ("mixed", "> `notes`: Skipped. It has no evals. Add some with `skilleval new notes`."),
        ("mixed", "> This PR edits the workflow."),
        ("accepted", "Accepted by `maintainer`: “Index advice moved to its own skill”."),
        ("waived", "This is not a pass."),
        ("holdout", "`changelog` (holdout)"),
        ("verdict_only", "Only the verdict is shown"),
        ("routing", "recall 90% (60 to 98)"),
        ("triggers", "| Recall (95%) | F1 (95%) | False triggers (95%) |"),
        ("triggers", "fired in 90% of the sessions that call for it, and 10% of the rest"),
        ("models", "`changelog` (`model-large-20260101`)"),
        ("unknown_cost", "| 0 (−11 to +11) | – | unknown |"),
        ("new", "| 89% | +44 (+12 to +70) | $0.24 |"),
    ],
)
def test_what_matters_is_not_folded(state, said):
    assert said in unfolded(state)


@pytest.mark.parametrize(
    ("state", "remark"),
    [
        ("case_alone", "case 7 broke, though the suite's mean is within noise"),
        ("faults", "case 1 broke, more sessions are invalid"),
        ("floor", "below the minimum pass rate"),
    ],
)
def test_a_red_row_with_harmless_numbers_gives_its_reason(state, remark):
    (row,) = [line for line in unfolded(state).splitlines() if line.startswith("| ❌")]
    assert f"<sub>{remark}</sub>" in row


def test_a_green_row_with_a_negative_interval_gives_its_reason():
    assert "drop not confirmed" in markdown.render(report(changed(FINE, change=delta(-5, -9, -1))))


@pytest.mark.parametrize("state", ["waived", "outage", "broken", "no_rows_error"])
def test_what_was_not_measured_is_never_green_or_worse(state):
    assert not re.search("✅|❌|worse|0%", unfolded(state))


@pytest.mark.parametrize("state", STATES)
def test_every_state_fits_a_screen_with_one_table_of_rules_and_one_of_skills(state):
    has_rules = any(skill.rules for skill in STATES[state].skills)
    assert Rendered(unfolded(state)).tags.count("table") <= 1 + has_rules
    assert len(Rendered(unfolded(state)).text) < 1000
    whole = Rendered(markdown.render(STATES[state]))
    assert not whole.open
    assert "None" not in whole.text


def test_the_folds_hold_both_answers_the_evidence_and_the_commands():
    text = Rendered(markdown.render(STATES["case"])).text
    in_order = [
        "Before: scored 100%",
        samples.EVIDENCE[True],
        "CREATE INDEX CONCURRENTLY",
        "After: scored 67%",
        samples.EVIDENCE[False],
        samples.POOR,
        "All cases",
        "1 × timed out",
        "Case 9 scored 0 in every session",
        f"skilleval check skills/sql-review --base {STATES['case'].base} --agent claude",
        "skilleval run skills/sql-review --ids=7",
    ]
    assert re.search(".*".join(map(re.escape, in_order)), text, re.DOTALL)


def test_a_drop_by_faults_shows_a_session_that_failed():
    assert "**After**: no gradable answer, timed out" in markdown.render(STATES["faults"])


@pytest.mark.parametrize(
    ("reason", "words"),
    [
        (Reason.TIMEOUT, "Its sessions end without an answer more often"),
        (Reason.UNREADABLE_DOCUMENT, "Its documents are damaged or unreadable more often"),
        (Reason.JUDGE_FAILED, "Its answers are ungradable more often"),
    ],
)
def test_a_suite_with_more_invalid_sessions_says_of_what_kind(reason, words):
    cases = {("1", "letter"): {"base": ["111"] * 6, "head": ["111"] + [reason] * 5}}
    row = samples.measured("letters", "regressed", cases, causes=("faults",))

    assert words in markdown.render(report(row))


def test_the_footer_says_what_was_compared():
    footer = markdown.render(STATES["holdout"], report_url="https://example.com/a (1)")
    for part in (
        "abc1234 against def5678",
        "dev and holdout splits",
        "2 looks at holdout so far",
        "agent `model-small-20260101` (claude 2.1.0)",
        "judge `model-large-20260101`",
        "10 sessions run, 4 reused",
        "[full report](https://example.com/a%20%281%29)",
    ):
        assert part in footer.splitlines()[-1]


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        (delta(-3, -6, -0.3), "−3 (−6 to −0.3)"),
        (delta(0, -0.02, 0.02), "0 (−0.1 to +0.1)"),
        (delta(5, 4.8, 5.3), "+5 (+4.8 to +5.3)"),
    ],
)
def test_rounding_keeps_an_intervals_sign_and_width(change, shown):
    assert shown.replace(" to ", "\u00a0to\u00a0") in markdown.render(
        report(changed(FINE, change=change))
    )


def test_skills_that_share_a_name_are_shown_by_path():
    text = markdown.render(report(FINE, changed(FINE, path="other/changelog")))
    assert "`other/changelog`" in text
    assert "`skills/changelog`" in text


def test_rows_against_another_base_say_so():
    text = markdown.render(report(FINE, changed(FINE, against="v1.2")))
    assert "`changelog` (against v1.2)" in text


def test_a_case_with_only_a_number_is_named_by_its_prompt():
    cases = tuple(changed(case, name="") for case in BROKE.cases)
    text = markdown.render(report(changed(BROKE, cases=cases)))
    assert "Case **7, “Review this query (missing index): SELE…”** fell" in text


def test_cases_that_broke_alike_are_told_once_and_the_largest_fall_first():
    (seven,) = BROKE.breaks
    five = changed(seven, case="5", before=1, after=0.5, sessions=8)
    two = changed(seven, case="2", before=1, after=0, checks=(1,))
    text = markdown.render(report(changed(BROKE, breaks=(seven, five, two))))
    first, second = text.split("\n\n")[1:3]
    assert first.startswith("Case **2, n+1 queries** fell from 100% to 0%")
    assert second.startswith(
        "Cases **5** and **7** fell from 97% to 56% on average, confirmed on 20 fresh sessions."
    )
    assert text.count("#### Case") == 2


def test_one_cause_is_given_once_for_all_the_skills_that_share_it():
    rows = [changed(OUTAGE, name=f"s{n}", path=f"s{n}") for n in range(20)]
    text = markdown.render(report(*rows))
    assert text.count("answered 529") == 1
    assert "`s0`, `s1`, `s10` and 17 more: The provider" in text


@pytest.mark.parametrize("max_bytes", [60_000, 20_000, 3_000])
def test_200_skills_fit_and_keep_the_verdict_with_the_worst_row_first(max_bytes):
    text = markdown.render(samples.many(200), max_bytes=max_bytes)
    assert len(text.encode()) <= max_bytes
    assert text.startswith("### ❌ `sql-review` got worse")
    assert "`sql-review`" in next(line for line in text.splitlines() if "→" in line)
    assert not Rendered(text).open
    assert "skill-198" in text or "more rows" in text


def test_200_red_skills_with_endless_text_fit():
    _, alone = samples.saying("<&é|" * 1000)
    rows = [changed(alone.skills[0], name=f"{n}{'é' * 500}", path=str(n)) for n in range(200)]
    text = markdown.render(report(*rows))
    assert len(text.encode()) <= 60_000
    assert text.startswith("### ❌ 200 skills got worse")
    assert "table" in Rendered(text).tags


def test_a_limit_too_small_for_anything_keeps_the_start_of_the_verdict():
    assert markdown.render(STATES["case"], max_bytes=30) == "### ❌ `sql-review` got worse"


def test_ordinary_punctuation_reads_as_it_was_written():
    why = "Use <b>, a*b*c, [x](y), __init__, C:\\dir\\, R&D &amp; ~50% of #7 for me@example.com."
    assert why in Rendered(markdown.render(report(changed(BROKE, why=why)))).text


ATTACKS = [
    *"`|\\*_<>[]()!#@&~$-+=:. \n\r\t\x00\x1b\u202e\u2028\u00a0\ud800",
    *("```", "````", "`" * 300, "~~~", "**", "    ", "\n\n", "---", "1.", "1)", "- [ ] ", "[^1]"),
    *("<!--", "-->", "<!-", "</details>", "</summary>", "<img src=x>", "<script>", "&#64;", "&lt;"),
    *("@octocat", "@org/team", "#1", "GH-1", "o/r#1", "a@b.co", "deadbeef1", "mailto:", "xmpp:"),
    *("https://x.co", "http", "://", "www.", "x.co", "![a](b)", "[a]: b", "[!NOTE]", "a", "é", "7"),
    *("::error::", "\n::stop-commands::", "##[error]", "{name}", "{{ 1 }}"),
]
hostile = st.lists(st.sampled_from(ATTACKS), min_size=1, max_size=6).map("".join).filter(str.strip)
HARMLESS = [Rendered(markdown.render(each)).tags for each in samples.saying("word")]
LINKED = r"@\w|\w@|#\d|GH-\d|\w://|www\.\w|\bdeadbeef1\b"


@settings(max_examples=150)
@given(hostile)
@example("`" * 300 + "\n<img src=x>")
@example("<!-- skilleval: {} -->")
@example("a\\|b")
@example("`@a`@b")
def test_text_from_a_pull_request_or_a_model_stays_text(text):
    for made, tags in zip(samples.saying(text), HARMLESS, strict=True):
        comment = markdown.render(made)
        rendered = Rendered(comment)
        assert rendered.tags == tags
        assert not re.search(LINKED, rendered.outside_code)
        assert not re.search(r"<!--|^\s*::|##\[|[\x00\x1b\r\u202e]", comment, re.MULTILINE)
