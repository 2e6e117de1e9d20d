import sys
from datetime import UTC, date, datetime

import pytest

from bot.content.observer import feed, ga4
from bot.http import PlatformError
from bot.platforms import PLATFORMS
from bot.platforms.replies import PublishedArticle, page_of
from bot.settings.content import Domain, Platforms

MAY = datetime(2026, 5, 1, 22, tzinfo=UTC)


@pytest.fixture
def urls(platforms):
    names = ("devto", "qiita", "zenn", "ga4")
    return Platforms(**{f"{name}_url": f"{platforms.url}/{name}" for name in names})


@pytest.fixture
def read(platforms, urls):
    def read(name):
        if name in PLATFORMS:
            return PLATFORMS[name].read_articles(urls.account(name, Domain(username="owner")), None)
        if name == "ga4":
            return ga4.read_views(ga4.client(urls, "1"), {"/a": MAY}, date(2026, 6, 27), UTC)
        return feed.read_articles(platforms.feed_url if name == "feed" else platforms.atom_url, 5)

    return read


def test_devto_counts_its_reactions_once(platforms, read):
    platforms.add("devto", title="A", views=40, reactions=2, published_at=MAY, tags=["mcp"])
    url = "https://dev.to/owner/post-1"
    assert read("devto") == [
        PublishedArticle("1", "A", url, "/owner/post-1", MAY, 40, 2, 0, ("mcp",))
    ]


def test_qiitas_null_views_are_unknown_and_its_reactions_are_likes(platforms, read):
    platforms.add("qiita", views=None, reactions=3, published_at=MAY, tags=["git"])
    (seen,) = read("qiita")
    assert (seen.views, seen.reactions, seen.published_at, seen.tags) == (None, 3, MAY, ("git",))


def test_zenn_has_no_views(platforms, read):
    platforms.add("zenn", views=50, reactions=4)
    assert [(seen.views, seen.reactions) for seen in read("zenn")] == [(None, 4)]


@pytest.mark.parametrize(("name", "count"), [("devto", 1000), ("qiita", 101), ("zenn", 49)])
def test_every_page_is_read(platforms, read, name, count):
    for _ in range(count):
        platforms.add(name)
    assert (len(read(name)), len(platforms.requests)) == (count, 2)


def test_a_list_that_never_ends_is_a_failure(platforms, read):
    platforms.fail("GET", "zenn", 200, times=999, body={"articles": [], "next_page": 2})
    with pytest.raises(PlatformError, match="doesn't end within 100 pages"):
        read("zenn")


@pytest.mark.parametrize(
    ("name", "hidden"),
    [
        ("devto", {"published": False}),
        ("devto", {"published_at": "2027-01-01"}),
        ("qiita", {"private": True}),
    ],
)
def test_unpublished_posts_are_not_read(platforms, read, name, hidden):
    platforms.add(name, **hidden)
    assert read(name) == []


@pytest.mark.parametrize("count", [-1, True, 1.5, "many", 10**16])
@pytest.mark.parametrize("name", ["devto", "qiita", "zenn"])
def test_an_impossible_counter_is_unknown(platforms, read, name, count):
    platforms.add(name, reactions=count, comments=3)
    assert [(seen.reactions, seen.comments) for seen in read(name)] == [(None, 3)]


def test_no_entry_is_left_out_untold(platforms, read):
    platforms.add("qiita")
    platforms.add("qiita", url=None)
    with pytest.raises(PlatformError, match=r"malformed \(url"):
        read("qiita")


def rss(item):
    return f"<rss><channel><item><title>A</title>{item}</item></channel></rss>"


DATED = "<pubDate>2026-05-01</pubDate>"
ROW = {
    "dimensionValues": [{"value": "/a"}, {"value": "20260601"}],
    "metricValues": [{"value": "x"}],
}


@pytest.mark.parametrize(
    ("name", "body", "message"),
    [
        ("devto", "<html>Busy</html>", "Dev.to: the reply isn't JSON"),
        ("qiita", {"message": "hello"}, "Qiita: .*valid list"),
        ("zenn", {"articles": []}, "Zenn: .*next_page"),
        ("ga4", {"error": "hello"}, "GA4: .*isn't a report"),
        ("ga4", [], "GA4: .*should be an object"),
        ("ga4", {"rows": [], "rowCount": 3}, "GA4: .*`rowCount` is 3"),
        ("ga4", {"rows": [{}], "rowCount": 1}, "GA4: .*no row has a path"),
        ("feed", "<html/>", "Feed: .*neither RSS nor Atom"),
        ("feed", "<rss>", "Feed: .*as XML"),
        ("feed", '<!DOCTYPE rss [<!ENTITY a "b">]><rss>&a;</rss>', "Feed: .*entities"),
        ("feed", "", "Feed: .*neither RSS nor Atom"),
        ("feed", rss(f"{DATED}<link>/a</link>").removesuffix("</channel></rss>"), "as XML"),
        ("feed", rss(f"{DATED}<link>/a&#xD800;&#99999999999;</link>"), "as XML"),
        ("feed", rss(DATED), "has no link"),
        ("feed", rss(f"{DATED}<guid>post-7</guid>"), "has no link"),
        ("feed", rss("<pubDate>2026/05/01</pubDate>"), "'2026/05/01' isn't a date"),
        ("feed", rss(f"{DATED}<link>/?p=1</link>"), "no path of its own"),
        ("feed", rss("<pubDate>soon</pubDate>"), "'soon' isn't a date"),
        ("feed", rss("<pubDate>Mon, 01 Jan 0001 00:00:00 +0000</pubDate>"), "no entry has a date"),
    ],
)
def test_a_malformed_reply_names_the_source_and_the_cause(platforms, read, name, body, message):
    platforms.fail("POST" if name == "ga4" else "GET", name, 200, body=body)
    with pytest.raises(PlatformError, match=message):
        read(name)


@pytest.mark.parametrize("kind", ["feed", "atom"])
def test_a_feed_gives_titles_dates_and_tags(platforms, read, kind):
    platforms.add("feed", title="A & B", published_at=MAY, tags=["git"])
    url = "https://blog.example/posts/1/"
    assert read(kind) == [
        PublishedArticle("/posts/1", "A & B", url, "/posts/1/", MAY, tags=("git",))
    ]


def test_a_reply_that_names_a_file_is_not_opened(platforms, read, tmp_path):
    (tmp_path / "feed.xml").write_text(rss(f"{DATED}<link>/a</link>"))
    platforms.fail("GET", "feed", 200, body=str(tmp_path / "feed.xml"))
    with pytest.raises(PlatformError, match="as XML"):
        read("feed")


ATOM = '<feed xmlns="http://www.w3.org/2005/Atom"><entry>{}</entry></feed>'
RDF = (
    '<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://purl.org/rss/1.0/"'
    ' xmlns:dc="http://purl.org/dc/elements/1.1/"><channel/><item>{}</item></r:RDF>'
)
TITLE = "Vec&lt;T&gt; &amp; 型"


@pytest.mark.parametrize(
    "body",
    [
        rss(f"{DATED}<link>/a</link>").replace(">A<", f">{TITLE}<"),
        RDF.format(f"<title>{TITLE}</title><link>/a</link><dc:date>2026-05-01</dc:date>"),
        ATOM.format(
            f'<title type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml"><b>{TITLE}</b></div>'
            '</title><id>tag:a</id><link href="/a"/><updated>2026-05-01T00:00:00Z</updated>'
        ),
    ],
)
def test_each_kind_of_feed_gives_its_title_as_text(platforms, read, body):
    platforms.fail("GET", "feed", 200, body=f"\n{body}")
    (article,) = read("feed")
    assert (article.id, article.title) == ("/a", "Vec<T> & 型")
    assert article.published_at == datetime(2026, 5, 1, tzinfo=UTC)


@pytest.mark.parametrize("path", ["/é/", "/%C3%A9", "/e%CC%81/index.html", "/é?ref=x", "/é/#top"])
def test_spellings_of_a_path_are_one_page(path):
    assert page_of(path) == "/é"


def test_ga4s_strings_are_summed_over_pages_since_publication(platforms, read):
    platforms.ga4_page_size = 2
    platforms.page_views += [
        ("/a", date(2026, 4, 30), 900),
        ("/a", date(2026, 5, 1), 10),
        ("/a/", date(2026, 6, 1), 2),
        ("/b", date(2026, 6, 1), 70),
    ]
    assert read("ga4") == ga4.Views({"/a": 12})
    assert [request.body["offset"] for request in platforms.requests[1:]] == [0, 2]


def test_ga4s_days_are_in_the_propertys_zone(platforms, read):
    platforms.ga4_metadata = {"timeZone": "Asia/Tokyo"}
    platforms.page_views += [("/a", date(2026, 5, 1), 900), ("/a", date(2026, 5, 2), 5)]
    assert read("ga4").by_page == {"/a": 5}


def test_an_odd_figure_from_ga4_makes_its_pages_views_unknown(platforms, read):
    platforms.fail("POST", "ga4", 200, body={"rows": [ROW], "rowCount": 1})
    views = read("ga4")
    assert views.by_page == {"/a": None}
    assert "/a" in views.caveats[0]


def test_an_empty_report_means_no_views(read):
    assert read("ga4") == ga4.Views({"/a": 0})


def test_a_row_that_ga4_may_have_withheld_is_unknown(platforms, read):
    platforms.ga4_metadata = {"subjectToThresholding": True, "samplingMetadatas": [{}]}
    views = read("ga4")
    assert (views.by_page, len(views.caveats)) == ({"/a": None}, 2)


def test_the_key_can_be_a_file(platforms, read, monkeypatch, tmp_path):
    monkeypatch.delenv("GA4_CREDENTIALS")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "key.json"))
    with pytest.raises(PlatformError, match="can't be read"):
        read("ga4")
    (tmp_path / "key.json").write_text(platforms.ga4_credentials)
    assert read("ga4").by_page == {"/a": 0}


@pytest.mark.parametrize("key", ["", "not json", "[]", '{"type": "authorized_user"}'])
def test_without_a_service_accounts_key_nothing_is_asked(platforms, read, monkeypatch, key):
    monkeypatch.setenv("GA4_CREDENTIALS", key)
    with pytest.raises(PlatformError, match="GA4_CREDENTIALS isn't"):
        read("ga4")
    assert not platforms.requests


def test_a_refused_key_is_reported(platforms, read):
    platforms.fail("POST", "oauth", 400, body={"error": "invalid_grant"})
    with pytest.raises(PlatformError, match="Google gave no token: invalid_grant"):
        read("ga4")


def test_a_missing_extra_is_named(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "google.oauth2.service_account", None)
    with pytest.raises(PlatformError, match=r"pip install .*\[ga4\]"):
        read("ga4")


@pytest.mark.parametrize(("host", "views"), [("blog.example", 0), ("feeds.example", None)])
def test_views_are_unknown_on_a_host_for_which_ga4_has_no_rows(platforms, urls, host, views):
    platforms.page_views.append(("/b", MAY.date(), 5, "blog.example"))
    found = ga4.read_views(ga4.client(urls, "1"), {"/a": MAY}, date(2026, 6, 27), UTC, host)
    assert (found.by_page, bool(found.caveats)) == ({"/a": views}, views is None)
