import contextlib
from textwrap import indent

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.errors import InputError
from tests.rules.samples import block, rule, strategy

RULE = block()


def test_sections_and_blocks_know_their_lines():
    found = strategy(
        f"Intro\n\n# Plan\n\n## Exit\n\n{RULE}\n### Notes\n\nQuality\n---\n> # Quote\n"
    )
    assert [(s.path, s.level, s.first_line, s.last_line) for s in found.sections] == [
        ((), 0, 1, 2),
        (("Plan",), 1, 3, 18),
        (("Plan", "Exit"), 2, 5, 15),
        (("Plan", "Exit", "Notes"), 3, 14, 15),
        (("Plan", "Quality"), 2, 16, 18),
    ]
    assert (found.blocks[0].first_line, found.blocks[0].last_line) == (7, 12)
    assert found.section_at(8).title == "Exit"


@pytest.mark.parametrize(
    "text",
    [
        RULE.rstrip(),
        RULE.replace("rule", "Rule"),
        RULE.replace("rule", " rules "),
        RULE.replace("rule", "yaml rule"),
        RULE.replace("```", "~~~"),
        RULE.replace("\n", "\r\n"),
        indent(RULE, "> "),
        "- An item\n\n" + indent(RULE, "  "),
        f"<!-- locked -->\n{RULE}",
        f"Write `<!--` to open a comment.\n{RULE}",
        f"<details>\n\n{RULE}\n</details>",
    ],
)
def test_what_is_read_as_a_rule(text):
    assert strategy(text).rules == (rule(),)


@pytest.mark.parametrize(
    "text",
    [
        "",
        f"<!--\n{RULE}-->",
        f"<!-- off for now\n\n{RULE}\n-->",
        f"````markdown\n{RULE}````",
        f"~~~\n{RULE}~~~",
        RULE.replace("rule", "text"),
        "``rule`` is the label.",
    ],
)
def test_what_is_set_aside_on_purpose(text):
    assert strategy(text).rules == ()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RULE.removesuffix("```\n"), ":1: the rule block is never closed"),
        (RULE.removesuffix("```\n") + RULE, ":6: this rule is inside the block opened on line 1"),
        (f"```sh\nls\n\n{RULE}", ":4: this rule is inside the block opened on line 1"),
        (f"<!--\n{RULE}", ":2: .*comment that isn't closed"),
        (f"Off: <!--\n{RULE}-->", ":2: it isn't clear whether"),
        (f"<details>\n{RULE}", ":2: .*part of the HTML"),
        (indent(RULE, "    "), ":1: Markdown doesn't read this as a rule"),
        (RULE.replace("```", "``"), ":1: Markdown doesn't read this as a rule"),
        (RULE.replace("rule", "ruel"), ":1: this block reads like a rule"),
        (RULE + RULE, ":8: the id `floor` is already used on line 2"),
    ],
)
def test_a_near_miss_is_never_skipped(text, message):
    with pytest.raises(InputError, match=message):
        strategy(text)


def test_asking_for_a_rule_that_is_not_there():
    with pytest.raises(InputError, match="Did you mean `floor`"):
        strategy().rule("flor")


PIECES = [RULE, "```rule", "```", "\n", "\r", "> ", "- ", "\t", "# ", "<!--", "-->", "a|b\n-|-\n"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join))
def test_any_text_gives_a_strategy_or_a_clear_error(text):
    with contextlib.suppress(InputError):
        found = strategy(text)
        assert all(found.section_at(each.first_line) for each in found.blocks + found.sentences)
