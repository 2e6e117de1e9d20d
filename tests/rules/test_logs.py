import contextlib
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.errors import InputError
from bot.rules.logs import LoggedRule, LoggedTopic, PlanLog, is_log_name, parse_log
from bot.text import frontmatter
from tests.rules.samples import rule

NAME = "data/strategist-2026-05-14.md"
ENTRY = {"id": "floor", "hash": rule().hash, "state": "fired", "in_force": True, "decision": "met"}


def test_a_plan_round_trips():
    plan = PlanLog(
        date=date(2026, 5, 14),
        topics=[LoggedTopic(title="No: ---", format="how-to", tags=["a"], source="stock/a.md")],
        rules=[LoggedRule(**ENTRY, require=rule().require), LoggedRule(**ENTRY)],
    )
    log = parse_log(NAME, frontmatter.join(plan.model_dump(mode="json"), "Why."))
    assert (log.plan, log.date) == (plan, plan.date)
    assert [log.lines[line - 1].strip() for line in log.decision_lines] == ["decision: met"] * 2


def test_a_plan_as_a_person_would_type_it():
    plan = parse_log(NAME, "---\nDate: 14 May 2026\nTopics: [One, Two]\nRules:\n---\n").plan
    assert [topic.title for topic in plan.topics] == ["One", "Two"]


@pytest.mark.parametrize(
    "text", ["", "Notes\ntopics: five", "---\nauthor: me\n---\nNotes", "---\nNote: a: b"]
)
def test_anything_else_is_free_text(text):
    assert parse_log(NAME, text).plan is None


def test_a_broken_plan_gets_its_line():
    text = frontmatter.join({"rules": [ENTRY | {"decision": "maybe"}]}, "")
    with pytest.raises(InputError, match=rf"{NAME}:7: `rules.0.decision` is wrong.*not-due"):
        parse_log(NAME, text)


@pytest.mark.parametrize("name", ["strategist-notes.md", "strategist-2026-13-01.md"])
def test_the_name_must_hold_a_date(name):
    with pytest.raises(InputError, match=name):
        parse_log(name, "")


def test_names():
    assert is_log_name(NAME)
    assert not is_log_name("marketer-2026-05-14.md")


anything = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner) | st.dictionaries(st.sampled_from(["tag", "title", "at_most"]), inner)
    ),
    max_leaves=5,
)


@given(st.sampled_from([*ENTRY, "require", "date", "topics", "rules"]), anything)
def test_any_front_matter_gives_a_log_or_a_clear_error(key, value):
    fields = {"rules": [ENTRY | {key: value}], key: value}
    with contextlib.suppress(InputError):
        parse_log(NAME, frontmatter.join(fields, ""))
