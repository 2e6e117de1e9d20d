from fractions import Fraction

from bot.rules.performance import by_tag, overall, top_items
from tests.rules.samples import history, row, sunday

METRICS = history(
    [
        row(sunday(20), "a", views=100, reactions=2, comments=1, tags=["Go", "go", "web"]),
        row(sunday(20), "b", views=300, reactions=None, tags=["go"]),
        row(sunday(20), "unknown", views=None),
        row(sunday(20), "old", sunday(1), views=9000),
        row(sunday(21), "a", sunday(20), views=5000),
    ]
)


def test_by_tag_leaves_unknown_counters_out_of_its_rates():
    go, web = by_tag(METRICS, sunday(20))
    assert (go.name, go.articles, go.views, go.engagement) == ("go", 2, 400, Fraction(3, 100))
    assert web.describe() == (
        "web: 1 article, 100 views, 2 reactions, 1 comment, 3% engagement, 2% reaction rate"
    )


def test_top_items_are_recent_and_few():
    (best,) = top_items(METRICS, sunday(20), limit=1)
    assert (best.name, best.reactions, best.engagement) == ("Article b", None, None)
    assert top_items(METRICS, sunday(20), days=None)[0].name == "Article old"


def test_nothing_recent():
    assert overall(METRICS, sunday(50)) is None
    assert by_tag(METRICS, sunday(50)) == []
