import json
from datetime import date

import pytest

from bot.content.observer.observer import observe
from bot.schedule import runner
from tests.support import samples

DATA = "domains/blog/data"
DEVTO = 'platform = "devto"'
ZENN = 'platform = "zenn"\nusername = "owner"\nga4_property = "1"'
BLOG = 'ga4_property = "1"\nfeed = "{feed}"'
TODAY = date(2026, 6, 27)


@pytest.fixture
def blog(make_site, platforms):
    def make(domain, state=(), zone="UTC"):
        table = "[domains.blog]\n" + domain.format(feed=platforms.feed_url)
        settings = f'timezone = "{zone}"\n{samples.NO_MODEL}{platforms.settings}{table}\n'
        site = make_site(settings=settings, state=dict(state))
        platforms.now = lambda: site.now
        return site

    return make


def run(site, **options):
    return runner.run_once(site.open(), "observer", "blog", observe, runner.RunOptions(**options))


def rows(site, *keys):
    content = site.state.read(f"{DATA}/article-performance-2026-06.jsonl") or b""
    return [tuple(json.loads(line)[key] for key in keys) for line in content.splitlines()]


def snapshot(site, name=TODAY):
    return json.loads(site.state.read(f"{DATA}/snapshot-{name}.json"))


@pytest.mark.journey("observer")
def test_it_appends_rows_and_writes_the_morning_snapshot(blog, platforms):
    site = blog(DEVTO)
    for views in (10, 40, 20, 30):
        platforms.add("devto", views=views)
    assert run(site).outcome == "done"
    assert run(site).result["rows"] == 0
    assert rows(site, "date", "views") == [("2026-06-27", views) for views in (10, 40, 20, 30)]
    written = snapshot(site)
    assert (written["total_views"], written["errors_yesterday"]) == (100, [])
    assert [each["views"] for each in written["top_performers_3"]] == [40, 30, 20]


def test_evening_begins_at_local_noon(blog):
    site = blog(DEVTO, zone="Europe/Helsinki")
    assert run(site).result["snapshots"] == [f"{DATA}/snapshot-2026-06-27-pm.json"]


def test_a_late_run_dates_its_rows_by_the_day_it_read_them(blog, platforms):
    site = blog(DEVTO)
    platforms.add("devto")
    site.wait(hours=16)
    assert run(site, scheduled=True).date == TODAY
    assert rows(site, "date") == [("2026-06-28",)]
    assert snapshot(site, "2026-06-28")["errors_yesterday"] == []


def test_a_total_that_is_partly_unknown_is_null(blog, platforms):
    site = blog('platform = "qiita"')
    platforms.add("qiita", views=None)
    platforms.add("qiita", views=7)
    run(site)
    expected = {"total_views": None, "known_views": 7, "articles_without_views": 1}
    assert snapshot(site).items() >= expected.items()


def test_a_failure_is_named_and_never_stored_as_zeros(blog, platforms):
    site = blog(DEVTO)
    platforms.add("devto", views=5)
    run(site)
    site.wait(days=1)
    platforms.fail("GET", "devto", 200, body="<html>")
    assert run(site).exit_code == 1
    assert rows(site, "views") == [(5,)]
    written = snapshot(site, "2026-06-28")
    assert (written["total_views"], written["read_on"]) == (None, "2026-06-27")
    assert [error["source"] for error in written["errors_yesterday"]] == ["devto"]


def test_zenn_and_ga4_are_joined_and_each_survives_the_other(blog, platforms):
    site = blog(ZENN)
    platforms.add("zenn", views=50, reactions=4)
    assert run(site).exit_code == 0
    for method, source in (("POST", "ga4"), ("GET", "zenn")):
        site.wait(days=1)
        platforms.fail(method, source, 403)
        assert run(site).exit_code == 1
    assert rows(site, "id", "views", "reactions") == [("1", 50, 4), ("1", None, 4), ("1", 50, None)]


def test_a_blog_follows_an_article_that_left_its_feed(blog, platforms):
    site = blog(BLOG)
    platforms.add("feed", title="Old", views=9, published_at="2026-01-05", path="/%C3%A9/")
    run(site)
    platforms.feed.clear()
    platforms.page_views += [("/é", TODAY, 3), ("/é", date(2026, 1, 4), 500)]
    site.wait(days=1)
    run(site)
    assert rows(site, "id", "title", "views") == [("/é", "Old", 9), ("/é", "Old", 12)]


def test_a_blog_continues_its_imported_history(blog, platforms):
    imported = {f"{DATA}/article-performance.jsonl": '{"date":"2026-05-01","id":"/a/","views":1}'}
    site = blog(BLOG, imported)
    platforms.add("feed", views=9, path="/a")
    platforms.add("feed", published_at="2026-08-01")
    run(site)
    assert rows(site, "id", "views") == [("/a/", 9)]


def test_a_blog_without_ga4_stores_no_rows(blog, platforms):
    site = blog(BLOG)
    platforms.add("feed", views=9)
    platforms.fail("POST", "ga4", 403)
    assert (run(site).exit_code, rows(site)) == (1, [])


def test_a_vanished_article_leaves_the_total(blog, platforms):
    site = blog(DEVTO)
    platforms.add("devto", views=5)
    platforms.add("devto", views=7)
    run(site)
    platforms.devto.pop()
    site.wait(days=1)
    assert run(site).result["total_views"] == 5


def test_yesterdays_failed_runs_are_listed(blog):
    records = {
        "2026-06-26-marketer-blog-1": '{"outcome":"failed","reason":"search-failed"}',
        "2026-06-26-marketer-blog-2": '{"outcome":"done"}',
        "2026-06-26-marketer-blog-3": '{"outcome":"failed","dry_run":true}',
        "2026-06-26-marketer-blog-2-1": '{"outcome":"failed"}',
        "2026-06-26-gate-1": '{"outcome":"running"}',
        "2026-06-26-publisher-blog-1": "{",
        "2026-06-25-marketer-blog-1": '{"outcome":"failed"}',
    }
    site = blog(DEVTO, {f"runs/2026-06/{name}.json": text for name, text in records.items()})
    run(site)
    reasons = [error["reason"] for error in snapshot(site)["errors_yesterday"]]
    assert reasons == ["unfinished", "search-failed", "unreadable-record"]


def test_a_past_date_only_rebuilds_its_snapshots(blog, platforms):
    site = blog(ZENN)
    platforms.add("zenn", views=5)
    platforms.fail("POST", "ga4", 403)
    run(site)
    first = snapshot(site)
    site.wait(days=1)
    run(site)
    platforms.requests.clear()
    assert run(site, day=TODAY).outcome == "done"
    assert (snapshot(site), len(rows(site)), platforms.requests) == (first, 2, [])


def test_a_future_date_is_bad_input(blog, platforms):
    assert (run(blog(DEVTO), day=date(2026, 6, 28)).exit_code, platforms.requests) == (2, [])


def test_without_sources_it_needs_metrics(blog):
    site = blog("")
    assert run(site).reason == "no-sources"
    site.put({f"{DATA}/article-performance.jsonl": '{"date":"2026-05-01","id":"1","views":8}'})
    assert run(site).outcome == "done"
    assert snapshot(site).items() >= {"total_views": 8, "read_on": "2026-05-01"}.items()


def test_older_history_is_not_read(blog, platforms):
    site = blog(DEVTO, {f"{DATA}/article-performance{n}.jsonl": "junk" for n in ("", "-2026-05")})
    platforms.add("devto", views=5)
    assert run(site).result["total_views"] == 5


def test_a_dry_run_reports_and_changes_nothing(blog, platforms):
    site = blog(ZENN)
    platforms.add("zenn", views=5)
    before = site.state.commit
    assert run(site, dry_run=True).result["total_views"] == 5
    assert site.state.commit == before
