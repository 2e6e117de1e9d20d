import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bot.text import escape

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])
MARKUP = [*"\\`*_[]()|~$#+-=<>&!:.1a \t\n\r", "```", "---", "<b>", "&amp;", "    ", "1. ", "\u2028"]
texts = st.text() | st.lists(st.sampled_from(MARKUP)).map("".join)


def words(text):
    return text.replace("\u2060", "").split()


@settings(max_examples=500)
@given(texts)
def test_markdown_shows_what_was_typed_and_nothing_else(text):
    tokens = GITHUB.parse(escape.markdown(text))
    children = [child for token in tokens for child in token.children or []]
    assert {token.type for token in tokens} <= {"paragraph_open", "inline", "paragraph_close"}
    assert {child.type for child in children} <= {"text", "softbreak"}
    assert words(" ".join(child.content for child in children)) == words(escape.plain(text))


@given(texts)
def test_a_line_stays_in_its_cell(text):
    tokens = GITHUB.parse(f"| a | b |\n|-|-|\n| {escape.markdown_line(text)} | end |")
    assert [token.content for token in tokens if token.type == "inline"][3:] == ["end"]


@given(texts)
def test_nothing_closes_a_code_block(text):
    (token,) = GITHUB.parse(escape.code_block(text, "diff"))
    assert (token.type, token.content) == ("fence", escape.plain(text).rstrip("\n") + "\n")


@pytest.mark.parametrize(
    "text",
    ["@octocat", "fixes #12", "GH-12", "https://example.com", "www.example.com", "o/r/pull/1"],
)
def test_nothing_pings_or_links(text):
    for escaped in (escape.unlinked(text), escape.markdown(text)):
        assert not re.search(r"@\w|#\d|GH-\d|://|www\.|/pull/\d", escaped)
        assert words(escaped) == words(text)


def test_only_a_web_address_becomes_a_link():
    assert escape.markdown_link("https://example.com/a?b=1") == "<https://example.com/a?b=1>"
    for text in ("javascript:alert(1)", "https://a.com/>[x](y)", "https://github.com/o/r/pull/1"):
        assert "<a" not in GITHUB.render(escape.markdown_link(text))


def test_a_terminal_gets_no_codes_or_commands():
    assert escape.terminal("\x1b[2J\u202e\r") == r"\x1b[2J\u202e\r"
    assert not re.search(r"::|##\[", escape.terminal("a\n  ::error x\n##[group]"))


def test_line():
    assert escape.line(" a\r\n\tb ") == "a b"
    assert escape.line("abcdef", 4) == "abc…"


@pytest.mark.parametrize(
    "directive",
    [
        *("[skip ci]", "[CI SKIP]", "[no ci]", "[skip actions]", "[actions skip]", "[skip-ci]"),
        *("[skip netlify]", "[CF-Pages-Skip]", "***NO_CI***", "skip-checks: true"),
        *("skip-checks:true", "Co-authored-by: A <a.b>", "Signed-off-by: A", "Release-As: 9.0.0"),
        "BREAKING CHANGE: all",
    ],
)
def test_a_directive_in_a_commit_message_stays_text(directive):
    shown = escape.unlinked(f"Fix it\n\n{directive}")

    assert directive not in shown
    assert escape.unlinked(shown) == shown
    assert shown.replace("\u2060", "") == f"Fix it\n\n{directive}"
