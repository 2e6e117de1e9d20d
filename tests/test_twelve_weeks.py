"""A season of the content pipeline, through the real clients against loopback platforms."""

import json
from collections import Counter
from datetime import UTC, datetime

from tests.support import content
from tests.support.content import planner, stock, writer

GOOD_WEEKS = 3


def scripted(request):
    """A Strategist that would always rather wait, until it is told that it can't."""
    if "You are the Marketer" in json.dumps(request["system"]):
        return writer()(request)
    return planner(4 if len(request["messages"]) > 1 else 0)(request)


def read(platforms, week):
    for article in platforms.devto:
        if not article["page_views_count"]:
            article["page_views_count"] = 200
            article["public_reactions_count"] = 4 if week < GOOD_WEEKS else 0


def test_a_rule_fires_on_time_and_changes_what_is_published(make_site, model, platforms):
    more = '[schedule]\npublisher = "tuesday 08:00 10:00 12:00 14:00 16:00"\n'
    settings = content.settings(platforms, more, platform="devto", publish="live")
    site = make_site(settings=settings, files=stock(60, 30), state={})
    site.now = datetime(2026, 1, 5, 9, 10, tzinfo=UTC)  # a Monday
    platforms.now = lambda: site.now
    model.always(scripted)

    plans = []
    for week in range(12):
        plans.append(site("plan", "--json").run)
        assert site("write").code == 0
        site.wait(hours=22)
        for _ in range(5):
            site.wait(hours=2)
            assert site("publish").code == 0
        read(platforms, week)
        site.wait(days=5)
        assert site("observe").code == 0
        site.wait(hours=16)

    audit = site("audit", "domains/blog", "--json").json
    weeks = [week["state"] for week in audit["rules"][0]["weeks"]]
    assert weeks == ["ok"] * 4 + ["breached"] * 3 + ["fired"] * 5
    stories = [sum(t["format"] == "failure-story" for t in p["result"]["topics"]) for p in plans]
    assert stories == [0] * 8 + [4] * 4
    assert [plan["usage"]["calls"] for plan in plans] == [1] * 8 + [2] * 4
    assert [plan["result"]["rules"][0]["decision"] for plan in plans[7:9]] == ["not-due", "met"]
    assert list(Counter(article["title"] for article in platforms.devto).values()) == [1] * 60
    assert "ignored" not in [finding["kind"] for finding in audit["findings"]]
