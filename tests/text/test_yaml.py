import contextlib
from datetime import UTC, date, datetime
from enum import StrEnum

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.errors import InputError
from bot.text.yaml import dump, load_mapping

PIECES = [*"a1:-?[]{},&*!|>'\"%#\\\t\n ", ": ", "!!int ", "!!bool ", "\\U", "2026-13-01", "%YAML "]
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9))


def test_keys_know_their_lines():
    found = load_mapping("a: 1\n\nb:\n  c: [x, y]\n", "f", first_line=10)
    assert found.data == {"a": 1, "b": {"c": ["x", "y"]}}
    assert [found.line_of("b"), found.line_of("b", "c"), found.line_of("z")] == [12, 13, 10]


def test_values_can_stay_as_typed():
    found = load_mapping("a: 1.000\nb: 007\nc:", "f", as_text=True)
    assert found.data == {"a": "1.000", "b": "007", "c": None}


def test_tabs_aliases_and_nothing_at_all():
    assert load_mapping("a:\t&x 1\nb:\n\tc: *x", "f").data == {"a": 1, "b": {"c": 1}}
    assert load_mapping("# only a comment", "f").data == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\na: 2", "f:2: the key `a` appears twice"),
        ("a: 1\nb: c: d", "f:2: this isn't valid YAML"),
        ("a: 1\nb: \x07", "f:2: this isn't valid YAML"),
        ("- a", "f:1: expected keys"),
        ("a: !!python/name:os.getcwd", "tags aren't supported"),
        ("a: 2026-02-30", "not a valid date"),
        ("a: " + "[" * 30 + "]" * 30, "nested"),
        ("a:\n" + "- " * 5000, "nested"),
        ("a: &a [*a]", "nested"),
        (BOMB, "aliases"),
        (f"a: &a {'x' * 1000}\nb: [{'*a,' * 1000}]", "500,000 characters, with aliases"),
        ("b: [" + "x," * 20_001 + "\n]]", "f:1: there are over 20,000 values"),
        ("a: " + "x" * 500_000, "characters long"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        load_mapping(text, "f")


def test_dump_is_plain_and_in_order():
    status = StrEnum("Status", ["open"]).open
    tags = ("戦略", "no")
    assert dump({"z": status, "a": tags, "b": tags}) == (
        'z: open\na:\n- 戦略\n- "no"\nb:\n- 戦略\n- "no"\n'
    )


def test_dates_round_trip():
    data = {"day": date(2026, 5, 14), "at": datetime(2026, 5, 14, 9, 30, tzinfo=UTC)}
    assert load_mapping(dump(data), "f").data == data


@settings(max_examples=500)
@given(st.text() | st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_gives_a_mapping_or_a_clear_error(text):
    for candidate in (text, f"key: {text}"):
        with contextlib.suppress(InputError):
            assert isinstance(load_mapping(candidate, "f").data, dict)
