from textwrap import indent

import pytest

from bot.rules.repair import find_amendments
from tests.rules.samples import back_catalogue, block, history, row, strategy, sunday, weekly

BRACED = "```rule\n{id: floor, metric: reactions / views, below: 1%}\n```\n"


@pytest.mark.parametrize(
    ("before", "old", "new"),
    [
        (block(basis="published  # as agreed"), "published", "gained"),
        (block(Basis="'Published'"), "Published", "gained"),
        (block(), "below", "basis: gained\nbelow"),
        (block().replace("\n", "\r\n"), "below", "basis: gained\r\nbelow"),
        (indent(block(), "> "), "below", "basis: gained\n> below"),
        (BRACED, "below", "basis: gained, below"),
    ],
)
def test_only_the_changed_key_is_edited(before, old, new):
    (best,) = find_amendments(
        strategy(f"# Exit\n\n{before}"), "floor", back_catalogue(10), sunday(10)
    )
    assert best.changes == {"basis": "gained"}
    assert best.text == f"# Exit\n\n{before.replace(old, new)}"
    assert best.evaluation.judged == 9


def test_fewest_keys_come_first_and_then_most_weeks():
    found = find_amendments(strategy(min_sample="1,000"), "floor", weekly(*[0] * 12), sunday(12))
    assert [each.changes for each in found] == [{"min_views": "100"}]
    assert "min_sample: 100\n" in found[0].text

    found = find_amendments(strategy(min_views=500), "floor", weekly(*[0] * 12), sunday(12))
    assert [each.changes for each in found] == [{"min_views": "67"}, {"window_weeks": "5"}]


def test_a_sample_is_never_so_small_that_one_reaction_decides():
    rows = [row(sunday(week), str(week), views=5) for week in range(1, 13)]
    assert find_amendments(strategy(min_views=100), "floor", history(rows), sunday(12)) == []


def test_no_amendment_makes_up_for_a_dead_observer():
    assert find_amendments(strategy(), "floor", back_catalogue(10), sunday(20)) == []
