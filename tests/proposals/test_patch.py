"""Edits become exact bytes, and the traps of `git apply --check` are closed."""

import pytest

from bot.errors import Refused
from bot.proposals import patch as patches
from bot.proposals.patch import Patch, Stale
from tests.proposals.drafts import KIND, REPAIR, TITLES, change_of, edited
from tests.support.samples import PATH, STRATEGY


def staleness(change, current):
    with pytest.raises(Stale) as stale:
        KIND.rebase(change, current)
    return stale.value.reason


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a\nb\nc\n", b"a\nx\ny\nc\n"),
        (b"a\r\nb\r\nc\r\n", b"a\r\nx\r\ny\r\nc\r\n"),
        (b"\xef\xbb\xbfb\r\nc", b"\xef\xbb\xbfx\r\ny\r\nc"),
        (b"a\nb\r\nc\r\nd\r\n", b"a\nx\r\ny\r\nc\r\nd\r\n"),
        (b"a  \n\n-- \nb", b"a  \n\n-- \nx\ny"),
    ],
)
def test_an_edit_keeps_the_bom_and_every_line_end(before, after):
    change = change_of(("b", "x\ny"), text=before)
    patch = Patch.of(change)
    assert (change.after, patch.size) == (after, 3)
    assert patches.apply_patch(patch.content, PATH, before) == after
    assert patches.apply_patch(patch.content, PATH, after, reverse=True) == before


@pytest.mark.parametrize("old", ["", "Not there", "Keep"])
def test_the_old_text_must_stand_exactly_once(old):
    with pytest.raises(Refused, match="the old text"):
        change_of((old, "new"))


def test_a_strategy_that_is_not_utf8_is_refused_with_the_remedy():
    with pytest.raises(Refused, match="Save it as UTF-8"):
        change_of(REPAIR, text=STRATEGY.encode("utf-16"))


@pytest.mark.slow
def test_a_hunk_that_undercounts_loses_no_line():
    change = change_of(("b\n", "x\ny\nz\n"), text="a\nb\n")
    honest = Patch.of(change).content
    miscounted = honest.replace(b"+1,4 @@", b"+1,2 @@")
    assert miscounted != honest
    assert patches.apply_patch(miscounted, PATH, change.before) == change.after


@pytest.mark.slow
def test_a_hunk_never_lands_on_the_same_context_in_another_section():
    body = "\na\nb\nc\nBe brief.\nd\ne\nf\n\n"
    twins = f"## One\n{body}## Two\n{body}"
    first = "## One\n\na\nb\nc\nBe brief."
    change = change_of((first, first.replace("brief", "bold")), text=twins)
    current = twins.replace("brief", "kind", 1).encode()
    assert patches.apply_patch(Patch.of(change).content, PATH, current), "git alone would take it"
    assert staleness(change, current) == "lands-elsewhere"


@pytest.mark.slow
def test_a_patch_is_never_forced_on_a_file_whose_line_ends_have_changed():
    current = STRATEGY.replace("\n", "\r\n").encode()
    assert staleness(change_of(REPAIR), current) == "does-not-apply"


@pytest.mark.slow
def test_a_rule_that_changed_beyond_the_hunks_context_is_stale():
    assert staleness(change_of(REPAIR), edited(("at_least: 4", "at_least: 2"))) == "rule-changed"


@pytest.mark.slow
def test_an_unrelated_edit_on_the_base_is_kept():
    assert KIND.rebase(change_of(REPAIR), edited(TITLES)).after == edited(REPAIR, TITLES)
