import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.errors import InputError
from bot.text.frontmatter import join, split

AWKWARD = ["---", "...", "\n", "\r", " ", ": ", "#", "'", '"', "null", "1", "\x85", "\ud800", "<<"]
texts = st.text() | st.lists(st.sampled_from(AWKWARD)).map("".join)


@pytest.mark.parametrize(
    "text", ["---\na: 1\n---\nBody", "\n--- \n# note\na: 1\n...\n\nBody", "---\na:\t1\n---\n\nBody"]
)
def test_split(text):
    assert split(text, "f") == ({"a": 1}, "Body")


@pytest.mark.parametrize("text", ["", "# Title\n---\na: 1\n---\n", "---\nJust prose.\n---\nMore."])
def test_a_page_without_front_matter_is_all_body(text):
    assert split(text, "f") == ({}, text)


def test_errors_count_lines_from_the_top_of_the_file():
    with pytest.raises(InputError, match="f:3: the key `a` appears twice"):
        split("---\na: 1\na: 2\n---\n", "f")
    with pytest.raises(InputError, match="f:1: the front matter is never closed"):
        split("---\na: 1\n", "f")


@settings(max_examples=500)
@given(st.dictionaries(texts, texts | st.lists(texts) | st.integers() | st.none()), texts)
def test_anything_round_trips(fields, body):
    assert split(join(fields, body), "f") == (fields, body)
